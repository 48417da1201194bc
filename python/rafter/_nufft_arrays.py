"""Checks the arrays of a Fourier sum, under the names that the caller knows them by.

A wrong element type is a `TypeError`, as in the peers, and not the other operations' `ValueError`.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from ._arguments import INTEGER_TYPES, type_name, wrong_shape
from ._frameworks import Framework

Shape = tuple[int, ...]

POINTS, TARGETS = "xyz", "stu"

_DOUBLE_TYPES = {"float64", "complex128"}
_WHOLE_TYPES = INTEGER_TYPES | {"bool"}
_REAL_TYPES = _WHOLE_TYPES | {"float16", "bfloat16", "float32", "float64"}
_COMPLEX_TYPES = {"complex32", "complex64", "complex128"}


def read(framework: Framework, name: str, array: Any) -> Any:
    (array,) = framework.inputs((array,), (name,))
    # Astronomers' FITS files give big-endian arrays.
    if not getattr(array.dtype, "isnative", True):
        return array.astype(array.dtype.newbyteorder("="))
    return array


def coordinates(
    framework: Framework, given: Mapping[str, Any], nufft_type: int, dim: int
) -> dict[str, Any]:
    """Those that the plan takes, points before targets, as vectors of real numbers."""
    groups = (POINTS[:dim], TARGETS[:dim]) if nufft_type == 3 else (POINTS[:dim],)
    names = tuple("".join(groups))
    for name in POINTS + TARGETS:
        array = given.get(name)
        absent = array is None or (name not in names and 0 in getattr(array, "shape", ()))
        if absent == (name in names):
            raise TypeError(
                f"{name} is {'missing' if absent else 'given'}, but a type {nufft_type} plan in "
                f"{dim}D takes {', '.join(names)}"
            )
    arrays = {name: read(framework, name, given[name]) for name in names}
    for group in groups:
        for name in group:
            _check_vector(name, arrays[name], group[0], arrays[group[0]])
    return arrays


def _check_vector(name: str, array: Any, first_name: str, first: Any) -> None:
    if type_name(array) not in _REAL_TYPES:
        raise TypeError(f"{name} is {type_name(array)}, but it must hold real numbers")
    if array.ndim != 1:
        raise wrong_shape(name, array, "it must be a vector")
    if len(array) != len(first):
        raise ValueError(f"{name} has {len(array)} values, but {first_name} has {len(first)}")


def call_for_double(*arrays: Any) -> bool:
    """Integers take the precision of the other arrays, and are double if there are none."""
    inexact = set(map(type_name, arrays)) - _WHOLE_TYPES
    return not inexact or not inexact.isdisjoint(_DOUBLE_TYPES)


def of_one_type(framework: Framework, arrays: list[Any]) -> list[Any]:
    """Coordinates are never rounded, whatever the plan's precision."""
    if all(type_name(array) == "float32" for array in arrays):
        return arrays
    return [_converted(framework, array, "float64") for array in arrays]


def _converted(framework: Framework, array: Any, dtype: str) -> Any:
    return array if type_name(array) == dtype else framework.converted(array, dtype)


def _as_complex(framework: Framework, name: str, array: Any, dtype: str) -> Any:
    found = type_name(array)
    if found not in _REAL_TYPES and found not in _COMPLEX_TYPES:
        raise TypeError(f"{name} is {found}, but it must be {dtype}")
    if found in _DOUBLE_TYPES and dtype not in _DOUBLE_TYPES:
        raise TypeError(
            f"{name} is {found}, but the plan is {dtype}: convert it, or make the plan with "
            "dtype='complex128'"
        )
    return _converted(framework, array, dtype)


def batch_of(name: str, array: Any, shape: Shape, n_trans: int | None) -> Shape:
    """The axes in front of `shape`, which hold `n_trans` transforms unless that is None."""
    found = tuple(array.shape)
    batch = found[: -len(shape)]
    if found[-len(shape) :] == shape and n_trans in (None, math.prod(batch)):
        return batch
    wanted = f"end in {[*shape]}" if n_trans is None else f"be {[n_trans, *shape]}"
    alone = f" or {[*shape]}" if n_trans == 1 else ""
    raise wrong_shape(name, array, f"it must {wanted}{alone}")


def checked_data(
    framework: Framework, name: str, data: Any, dtype: str, shape: Shape, n_trans: int
) -> tuple[Any, Shape]:
    """The data as `dtype`, and the axes of its batch."""
    data = _as_complex(framework, name, read(framework, name, data), dtype)
    # cuFINUFFT takes modes that were flattened.
    if n_trans == 1 and data.shape == (math.prod(shape),):
        return shaped(data, shape), ()
    return data, batch_of(name, data, shape, n_trans)


def checked_out(framework: Framework, out: Any, dtype: str, shape: Shape, n_trans: int) -> Any:
    (out,) = framework.outputs((out,), ("out",))
    if type_name(out) != dtype:
        raise TypeError(f"out is {type_name(out)}, but the result is {dtype}")
    batch_of("out", out, shape, n_trans)
    return out


def shaped(array: Any, shape: Shape) -> Any:
    """Adding or dropping an axis of length 1 never copies."""
    return array if array.shape == shape else array.reshape(shape)
