"""What an operation needs from the framework that its arrays belong to."""

from __future__ import annotations

import importlib
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from .. import _native
from .._queues import queue_for

_ARRAY_TYPES = {"numpy": "ndarray", "torch": "Tensor", "cupy": "ndarray"}

# The name of an argument that is a list of arrays, or those of arguments that are one array each.
Names = str | tuple[str, ...]


def name_of(names: Names, item: int) -> str:
    return f"{names}[{item}]" if isinstance(names, str) else names[item]


def package_of(array: object) -> str | None:
    for package, name in _ARRAY_TYPES.items():
        if isinstance(array, getattr(sys.modules.get(package), name, ())):
            return package
    return None


def has_whole_strides(array: Any) -> bool:
    """NumPy and CuPy count strides in bytes, but DLPack counts them in elements."""
    return array.flags.c_contiguous or not any(
        step % array.itemsize
        for step, size in zip(array.strides, array.shape, strict=True)
        if size > 1
    )


class Framework(ABC):
    package: str

    def __init__(self) -> None:
        self.module: Any = importlib.import_module(self.package)
        self.array_type: Any = getattr(self.module, _ARRAY_TYPES[self.package])

    def inputs(self, arrays: Sequence[Any], names: Names) -> Sequence[Any]:
        """Check an argument that is read, and resolve what a view could not express."""
        self.require_own(arrays, names)
        return arrays

    def real_inputs(self, arrays: Sequence[Any], names: Names) -> Sequence[Any]:
        """As `inputs`, for an argument that is refused if it is complex."""
        return self.inputs(arrays, names)

    def integer_inputs(self, arrays: Sequence[Any], names: Names) -> Sequence[Any]:
        """As `inputs`, for an argument that is refused unless it holds integers."""
        return self.inputs(arrays, names)

    def outputs(self, arrays: Sequence[Any], names: Names) -> list[Any]:
        """Check an argument that is about to be written."""
        self.require_own(arrays, names)
        return list(arrays)

    @abstractmethod
    def views(
        self, arrays: Sequence[Any], names: Names, *, any_type: bool = False, written: bool = False
    ) -> _native._Views:
        """With `any_type` the elements are only moved, so their meaning does not matter."""

    @abstractmethod
    def empty_rows(
        self, arrays: Sequence[Any], views: _native._Views, lengths: list[int]
    ) -> list[Any]:
        """Contiguous arrays like these, but with other lengths of the first axis."""

    @abstractmethod
    def empty_like(self, array: Any, shape: tuple[int, ...]) -> Any:
        """A contiguous array with this one's type and device."""

    @abstractmethod
    def one_like(self, array: Any) -> Any:
        """The number 1, with no axes, and with this array's type and device."""

    @abstractmethod
    def empty(self, beside: Any, shape: tuple[int, ...], dtype: str) -> Any:
        """A contiguous array on another's device."""

    @abstractmethod
    def converted(self, array: Any, dtype: str) -> Any:
        """An array's values as another type, on its device."""

    @abstractmethod
    def from_numpy(self, array: Any, device: str) -> Any:
        """A NumPy array's values on a device that this framework has."""

    @abstractmethod
    def to_numpy(self, array: Any) -> Any:
        """An array's values on the host, once the current stream has made them."""

    def scratch(self, beside: Any, count: int) -> _native._Views:
        """Bytes on an array's device, which may be dropped once work is enqueued."""
        return self.views([self.empty(beside, (count,), "uint8")], "scratch", written=True)

    def queue(self, device: int) -> _native._Queue:
        return queue_for(device)

    def on_stream(self, beside: Any, stream: int) -> AbstractContextManager[object]:
        """Makes a CUDA stream, given by its address, current on an array's GPU if it has one."""
        return nullcontext()

    def require_own(self, arrays: Sequence[Any], names: Names) -> None:
        if list(map(type, arrays)).count(self.array_type) == len(arrays):
            return
        for item, array in enumerate(arrays):
            if not isinstance(array, self.array_type):
                raise self.foreign(array, name_of(names, item))

    def foreign(self, array: object, name: str) -> TypeError:
        kind = type(array)
        return TypeError(
            f"{name} is a {kind.__module__}.{kind.__name__}, but this call takes "
            f"{self.package}.{_ARRAY_TYPES[self.package]}: a call's arrays must be all NumPy's, "
            "all PyTorch's or all CuPy's"
        )
