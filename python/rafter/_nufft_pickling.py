"""A plan's points in a form that any machine can read, and a check that they are still its own."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from . import _nufft_arrays as arrays
from ._devices import device_id
from ._frameworks import framework_named, framework_of
from ._nufft_options import Transform
from ._pickles import if_present

# Each makes a transform round differently. One alone could by chance leave a lone output the same.
_SCALES = (3, 5, 7)
_ROUNDING_MARGIN = 16


class Packed(NamedTuple):
    """NumPy's arrays, and where they came from. PyTorch's own pickles need their GPU."""

    axes: dict[str, Any]
    device: str
    package: str

    def has_gpu(self) -> bool:
        """Whether they came from a GPU, and it is here."""
        return if_present(self.device) not in (None, "cpu")

    def at_home(self) -> dict[str, Any]:
        framework = framework_named(self.package)
        return {name: framework.from_numpy(axis, self.device) for name, axis in self.axes.items()}


def pack(given: Mapping[str, Any], transform: Transform, device: int) -> Packed:
    """A copy of what the caller's arrays hold now."""
    framework = framework_of(given["x"])
    if framework.package == "torch":
        given = {name: tensor.detach() for name, tensor in given.items()}
    named = arrays.coordinates(framework, given, transform.type, len(transform.modes))
    axes = [
        framework.to_numpy(one).copy() for one in arrays.of_one_type(framework, [*named.values()])
    ]
    return Packed(dict(zip(named, axes, strict=True)), device_id(device), framework.package)


def agree(
    first: Callable[[Any], Any], second: Callable[[Any], Any], shape: arrays.Shape, dtype: str
) -> bool:
    """Whether two linear maps of NumPy's arrays differ only by rounding, at every output.

    A GPU adds in another order each time, and a coarse grid magnifies that. So the rounding is
    measured, as the change that comes of scaling the input and scaling the output back.
    """
    numpy = importlib.import_module("numpy")
    parts = numpy.random.default_rng(0).random((*shape, 2), numpy.finfo(dtype).dtype) - 0.5
    probe = parts.view(dtype)[..., 0]
    expected = first(probe)

    def distance(found: Any) -> float:
        return float(abs(found - expected).max(initial=0))

    apart = distance(second(probe))
    roundings = (distance(first(probe * scale) / scale) for scale in _SCALES)
    return apart == 0 or any(apart <= _ROUNDING_MARGIN * rounding for rounding in roundings)
