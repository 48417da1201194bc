from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

from .. import _native
from .._queues import queue_for
from .base import Framework, Names, has_whole_strides, name_of

# Asks the exporter not to order anything, since the work goes on its own current stream.
_NO_SYNC = -1


class CuPy(Framework):
    package = "cupy"

    def views(
        self, arrays: Sequence[Any], names: Names, *, any_type: bool = False, written: bool = False
    ) -> _native._Views:
        for item, array in enumerate(arrays):
            # CuPy would export them rounded down.
            if not has_whole_strides(array):
                raise ValueError(f"{name_of(names, item)} has strides that are not whole elements")
        capsules = [array.__dlpack__(stream=_NO_SYNC) for array in arrays]
        return _native.make_views(capsules, names, any_type)

    def empty_rows(
        self, arrays: Sequence[Any], views: _native._Views, lengths: list[int]
    ) -> list[Any]:
        with arrays[0].device:
            return [
                self.module.empty((length, *array.shape[1:]), array.dtype)
                for array, length in zip(arrays, lengths, strict=True)
            ]

    def empty_like(self, array: Any, shape: tuple[int, ...]) -> Any:
        with array.device:
            return self.module.empty(shape, array.dtype)

    def one_like(self, array: Any) -> Any:
        with array.device:
            return self.module.ones((), array.dtype)

    def empty(self, beside: Any, shape: tuple[int, ...], dtype: str) -> Any:
        with beside.device:
            return self.module.empty(shape, dtype)

    def converted(self, array: Any, dtype: str) -> Any:
        with array.device:
            return array.astype(dtype)

    def from_numpy(self, array: Any, device: str) -> Any:
        with self.module.cuda.Device(_native.find_device(device)):
            return self.module.asarray(array)

    def to_numpy(self, array: Any) -> Any:
        with array.device:
            return array.get()

    def queue(self, device: int) -> _native._Queue:
        return queue_for(device, self.module.cuda.get_current_stream(device).ptr, self._wait)

    @contextmanager
    def on_stream(self, beside: Any, stream: int) -> Iterator[None]:
        with beside.device, self._wrapped(stream):
            yield

    def _wrapped(self, stream: int) -> Any:
        cuda = self.module.cuda
        if not stream:
            return cuda.Stream.null
        # From CuPy 14, this replaces ExternalStream.
        if hasattr(cuda.Stream, "from_external"):
            return cuda.Stream.from_external(SimpleNamespace(__cuda_stream__=lambda: (0, stream)))
        return cuda.ExternalStream(stream)

    def _wait(self, device: int) -> None:
        self.module.cuda.Device(device).synchronize()
