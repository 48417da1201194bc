from __future__ import annotations

import importlib
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from operator import attrgetter, is_
from typing import Any

from .. import _native
from .._queues import queue_for
from .base import Framework, Names, name_of

_requires_grad = attrgetter("requires_grad")
# From this size NumPy asks for huge pages, which are far quicker to map and free. PyTorch does not.
_HUGE_PAGE_SCRATCH = 4 << 20
# Of a slice in its storage. A GPU's addresses are higher, so its calls are spared a loop.
_LARGEST_OFFSET = 1 << 40


def _not_plain(name: str) -> ValueError:
    return ValueError(
        f"{name} is sparse, quantised or has no data, but this call takes plain tensors"
    )


class Torch(Framework):
    """Loops over tensors are left to `map`: a group's call has microseconds for each."""

    package = "torch"

    def __init__(self) -> None:
        super().__init__()
        self.exchanges = _native.has_exchange_api(self.array_type)

    def inputs(self, arrays: Sequence[Any], names: Names) -> Sequence[Any]:
        arrays = self.real_inputs(arrays, names)
        if any(map(self.array_type.is_conj, arrays)):
            return [tensor.resolve_conj() for tensor in arrays]
        return arrays

    def real_inputs(self, arrays: Sequence[Any], names: Names) -> Sequence[Any]:
        self._require_untracked(arrays, names)
        if any(map(self.array_type.is_neg, arrays)):
            return [tensor.resolve_neg() for tensor in arrays]
        return arrays

    def integer_inputs(self, arrays: Sequence[Any], names: Names) -> Sequence[Any]:
        self.require_own(arrays, names)
        return arrays

    def outputs(self, arrays: Sequence[Any], names: Names) -> list[Any]:
        resolved = self.inputs(arrays, names)
        if resolved is not arrays:
            name = name_of(names, list(map(is_, arrays, resolved)).index(False))
            raise ValueError(f"{name} is a lazily conjugated or negated view: resolve it")
        # Autograd must learn that a tensor which it saved is about to change.
        self.module.autograd.graph.increment_version(arrays)
        return list(arrays)

    def _require_untracked(self, tensors: Sequence[Any], names: Names) -> None:
        self.require_own(tensors, names)
        if self.module.is_grad_enabled() and any(map(_requires_grad, tensors)):
            item = list(map(_requires_grad, tensors)).index(True)
            raise ValueError(
                f"{name_of(names, item)} requires grad, but autograd does not record this call: "
                "detach it, or call under torch.no_grad() or in a torch.autograd.Function"
            )

    def views(
        self, arrays: Sequence[Any], names: Names, *, any_type: bool = False, written: bool = False
    ) -> _native._Views:
        try:
            sources = arrays if self.exchanges else list(map(self._capsule, arrays))
            views = _native.make_views(sources, names, any_type)
        except (RuntimeError, BufferError):
            for item, tensor in enumerate(arrays):
                if tensor.layout != self.module.strided or tensor.is_meta or tensor.is_quantized:
                    raise _not_plain(name_of(names, item)) from None
            raise
        # A wrapper such as DTensor has no storage, and FSDP frees a tensor's. DLPack then gives the
        # offset of a slice as its address.
        if _native.lowest_address(views) < _LARGEST_OFFSET:
            for item, tensor in enumerate(arrays):
                if tensor.data_ptr() == tensor.storage_offset() * tensor.element_size() != 0:
                    raise _not_plain(name_of(names, item))
        return views

    def _capsule(self, tensor: Any) -> Any:
        return self.module.utils.dlpack.to_dlpack(tensor.detach())

    def empty_rows(
        self, arrays: Sequence[Any], views: _native._Views, lengths: list[int]
    ) -> list[Any]:
        # An allocation costs five times what a view does, so like rows share one. The parts are
        # disjoint and nothing else sees the whole, so autograd need not tie them together.
        results: list[Any] = [None] * len(arrays)
        for row, items in _native.like_rows(views):
            sizes = [lengths[item] for item in items]
            parts = arrays[items[0]].new_empty((sum(sizes), *row)).unsafe_split_with_sizes(sizes)
            if len(items) == len(arrays):
                return list(parts)
            for item, part in zip(items, parts, strict=True):
                results[item] = part
        return results

    def empty_like(self, array: Any, shape: tuple[int, ...]) -> Any:
        return array.new_empty(shape)

    def one_like(self, array: Any) -> Any:
        return array.new_ones(())

    def empty(self, beside: Any, shape: tuple[int, ...], dtype: str) -> Any:
        return beside.new_empty(shape, dtype=getattr(self.module, dtype))

    def converted(self, array: Any, dtype: str) -> Any:
        return array.to(getattr(self.module, dtype))

    def from_numpy(self, array: Any, device: str) -> Any:
        return self.module.tensor(array, device=device)

    def to_numpy(self, array: Any) -> Any:
        return array.numpy(force=True)

    def scratch(self, beside: Any, count: int) -> _native._Views:
        if count < _HUGE_PAGE_SCRATCH or beside.is_cuda:
            return super().scratch(beside, count)
        memory = importlib.import_module("numpy").empty(count, "uint8")
        return self.views([self.module.from_numpy(memory)], "scratch", written=True)

    def queue(self, device: int) -> _native._Queue:
        if device == _native.CPU:
            return queue_for(device)
        if self.exchanges:
            stream = _native.current_stream(self.array_type, device)
        else:
            stream = self.module.cuda.current_stream(device).cuda_stream
        return queue_for(device, stream, self.module.cuda.synchronize)

    def on_stream(self, beside: Any, stream: int) -> AbstractContextManager[object]:
        if not beside.is_cuda:
            return nullcontext()
        cuda, device = self.module.cuda, beside.device
        own = cuda.ExternalStream(stream, device) if stream else cuda.default_stream(device)
        context: AbstractContextManager[object] = cuda.stream(own)
        return context
