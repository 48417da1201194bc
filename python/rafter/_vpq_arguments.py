"""Checks a quantiser's arguments, and finds the device and the queue that they call for."""

from __future__ import annotations

from typing import Any, Literal

from . import _native
from ._arguments import INT64_MIN, INTEGER_TYPES, integers, out_of_range, type_name
from ._devices import device_id, devices
from ._frameworks import framework_of
from ._queues import queue_for

Metric = Literal["l2", "inner_product", "cosine"]

# As rafter_metric numbers them.
METRICS: dict[Metric, int] = {"l2": 0, "inner_product": 1, "cosine": 2}

# The library's limits. It would take a 0 for a default, so ranges are checked here.
MIN_BITS, MAX_BITS = 4, 8
MAX_DIM = 8192
MAX_CENTERS = 2**20
MAX_ROWS = 2**31 - 1
MAX_K = 1024
MAX_CANDIDATES = 2048

_OLDEST_CAPABILITY = (8, 0)

_VECTOR_TYPES = {"float32", "float16", "bfloat16", "int8", "uint8"}
_REAL_TYPES = _VECTOR_TYPES | INTEGER_TYPES | {"float64", "bool"}


class Operand:
    """An array that a call reads."""

    def __init__(self, array: Any, name: str) -> None:
        self.name = name
        self.framework = framework_of(array)
        self._view(self.framework.real_inputs((array,), (name,))[0])
        self.device = _native.first_device(self.views)

    def _view(self, array: Any) -> None:
        self.array = array
        self.views = self.framework.views((array,), (self.name,))

    def as_float32(self, unless: set[str]) -> Operand:
        """What is not a real number stays, for the library to refuse."""
        name = type_name(self.array)
        if name in _REAL_TYPES and name not in unless:
            self._view(self.framework.converted(self.array, "float32"))
        return self

    def rows(self, columns: int) -> int:
        """An array that does not fit gets an empty result, and the library then says why."""
        shape = self.array.shape
        return int(shape[0]) if len(shape) == 2 and shape[1] == columns else 0

    def result(self, name: str, shape: tuple[int, ...], dtype: str) -> tuple[Any, _native._Views]:
        """A new array of this one's kind and on its device, and its views."""
        array = self.framework.empty(self.array, shape, dtype)
        return array, self.framework.views((array,), (name,), written=True)


def parameters(array: Any, name: str) -> Operand:
    return Operand(array, name).as_float32(unless={"float32"})


def vectors(array: Any, name: str) -> Operand:
    return Operand(array, name).as_float32(unless=_VECTOR_TYPES)


def sampled_vectors(array: Any, name: str) -> Operand:
    """For a call that reads few rows. The extension converts those of float64 on the host."""
    operand = Operand(array, name)
    by_row = operand.device == _native.CPU and operand.array.ndim == 2 and len(operand.array)
    return operand.as_float32(unless=_VECTOR_TYPES | {"float64"} if by_row else _VECTOR_TYPES)


def ids_on_host(ids: Any) -> Any:
    """As NumPy's int64, since the library keeps them on the host."""
    # NumPy would turn a list that no one integer type can hold into floats, and round it.
    if isinstance(ids, (list, tuple, range)):
        ids = integers("ids", ids, INT64_MIN)
    given = Operand(ids, "ids")
    if (name := type_name(given.array)) not in INTEGER_TYPES:
        raise ValueError(f"ids is {name}, but it must hold integers")
    values = given.framework.to_numpy(given.array)
    signed = values.astype("int64", copy=False)
    if name == "uint64" and (signed < 0).any():
        position = int((signed < 0).argmax())
        raise out_of_range(f"ids[{position}]", int(values.flat[position]), INT64_MIN)
    return signed


def host_ids(ids: Any) -> _native._Views | None:
    return None if ids is None else Operand(ids_on_host(ids), "ids").views


def usable_devices() -> list[str]:
    """The GPUs that are new enough, then the CPU."""
    gpus = [d.id for d in devices() if (d.compute_capability or (0, 0)) >= _OLDEST_CAPABILITY]
    return [*gpus, "cpu"]


def choose_device(device: object, *operands: Operand) -> int:
    if device is None:
        for operand in operands:
            if operand.device != _native.CPU:
                return operand.device
        device = usable_devices()[0]
    return _native.find_device(str(device))


def choose_queue(device: int, *operands: Operand | None) -> _native._Queue:
    """The current stream of the arrays that are on the GPU, or the default one if none is."""
    on_gpu = [operand for operand in operands if operand and operand.device != _native.CPU]
    for operand in on_gpu:
        if operand.device != device:
            raise ValueError(
                f"{operand.name} is on {device_id(operand.device)}, but the quantiser is on "
                f"{device_id(device)}: it takes arrays that are there or on the host"
            )
        # Nothing orders the streams of two frameworks.
        if operand.framework.package != on_gpu[0].framework.package:
            raise TypeError(
                f"{operand.name} is from {operand.framework.package}, but {on_gpu[0].name} is from "
                f"{on_gpu[0].framework.package}: a call's GPU arrays must be of one framework"
            )
    return on_gpu[0].framework.queue(device) if on_gpu else queue_for(device)
