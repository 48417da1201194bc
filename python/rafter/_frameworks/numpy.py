from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

from .. import _native
from .base import Framework, Names, has_whole_strides, name_of

# The types that DLPack carries, by NumPy's character codes. Before NumPy 1.25, bool is not one.
_PLAIN_TYPES = "bBhHiIlLqQefdFD"
_STAND_INS = {1: "|u1", 2: "<u2", 4: "<u4", 8: "<u8", 16: "<c16"}
_DLPACK_CPU = (1, 0)


class _Alias:
    """An array's memory under another type, and without two marks that DLPack would act on.

    One is read-only. The other is that of CUDA's managed memory, which NumPy uses from the CPU.
    """

    def __init__(self, array: Any, typestr: str | None) -> None:
        self.owner = array
        as_bytes = typestr is None
        self.__array_interface__ = {
            "version": 3,
            "data": (array.__array_interface__["data"][0], False),
            "typestr": typestr or "|u1",
            "shape": (*array.shape, array.itemsize) if as_bytes else array.shape,
            "strides": (*array.strides, 1) if as_bytes else array.strides,
        }


def _is_plain(dtype: Any) -> bool:
    return bool(dtype.isbuiltin != 2 and dtype.char in _PLAIN_TYPES and dtype.isnative)


def _is_bfloat16(dtype: Any) -> bool:
    """NumPy's bfloat16 comes from the ml_dtypes package."""
    return bool(dtype.type.__name__ == "bfloat16" and dtype.isnative)


class NumPy(Framework):
    package = "numpy"

    def inputs(self, arrays: Sequence[Any], names: Names) -> Sequence[Any]:
        return [self._as_array(array, name_of(names, item)) for item, array in enumerate(arrays)]

    def _as_array(self, array: Any, name: str) -> Any:
        if isinstance(array, (list, tuple, range)):
            return self.module.asarray(array, dtype=None if len(array) else "int64")
        if not isinstance(array, self.array_type):
            raise self.foreign(array, name)
        return array

    def views(
        self, arrays: Sequence[Any], names: Names, *, any_type: bool = False, written: bool = False
    ) -> _native._Views:
        capsules = [
            self._exportable(array, name_of(names, item), any_type, written).__dlpack__()
            for item, array in enumerate(arrays)
        ]
        views = _native.make_views(capsules, names, any_type)
        for item, array in enumerate(arrays):
            if _is_bfloat16(array.dtype):
                _native.mark_bfloat16(views, item)
        return views

    def _exportable(self, array: Any, name: str, any_type: bool, written: bool) -> Any:
        dtype = array.dtype
        if isinstance(array, getattr(sys.modules.get("numpy.ma"), "MaskedArray", ())):
            raise TypeError(f"{name} is a masked array, whose mask would be lost: fill it first")
        if written and not array.flags.writeable:
            raise ValueError(f"{name} is read-only")
        typestr: str | None = dtype.str
        if not _is_plain(dtype):
            if dtype.hasobject or not (any_type or _is_bfloat16(dtype)):
                advice = "" if dtype.isnative else ": convert it to this machine's byte order"
                raise ValueError(f"{name} is {dtype}, which this call cannot take{advice}")
            typestr = _STAND_INS.get(dtype.itemsize)
        if typestr and not has_whole_strides(array):
            if written:
                raise ValueError(f"{name} has strides that are not whole elements")
            array = array.copy()
        if _is_plain(dtype) and array.flags.writeable and array.__dlpack_device__() == _DLPACK_CPU:
            return array
        return self.module.asarray(_Alias(array, typestr))

    def empty_rows(
        self, arrays: Sequence[Any], views: _native._Views, lengths: list[int]
    ) -> list[Any]:
        return [
            self.module.empty((length, *array.shape[1:]), array.dtype)
            for array, length in zip(arrays, lengths, strict=True)
        ]

    def empty_like(self, array: Any, shape: tuple[int, ...]) -> Any:
        return self.module.empty(shape, array.dtype)

    def one_like(self, array: Any) -> Any:
        return self.module.ones((), array.dtype)

    def empty(self, beside: Any, shape: tuple[int, ...], dtype: str) -> Any:
        return self.module.empty(shape, dtype)

    def converted(self, array: Any, dtype: str) -> Any:
        return array.astype(dtype)

    def from_numpy(self, array: Any, device: str) -> Any:
        return array

    def to_numpy(self, array: Any) -> Any:
        return array
