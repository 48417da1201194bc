"""Grouped row gather, and its backward pass."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, TypeVar

from . import _native
from ._frameworks import framework_of

Array = TypeVar("Array")


def _count_groups(out: Sequence[Any] | None, **arguments: Sequence[Any]) -> int:
    """Check that each argument has one item for each group."""
    if out is not None:
        arguments["out"] = out
    for name, value in arguments.items():
        if not isinstance(value, (list, tuple)):
            raise TypeError(
                f"{name} is of type {type(value).__name__}, but it must be a list or a tuple, "
                "with one item for each group"
            )
    count, *others = set(map(len, arguments.values()))
    if others:
        found = ", ".join(f"{name} has {len(value)}" for name, value in arguments.items())
        raise ValueError(f"each argument needs one item for each group, but {found}")
    return count


def _check_types(name: str, arrays: Sequence[Any], out: Sequence[Any]) -> None:
    """The library sees only the size of a type that it does not know."""
    for group, (array, result) in enumerate(zip(arrays, out, strict=True)):
        if result.dtype != array.dtype:
            raise ValueError(
                f"out[{group}] is {result.dtype}, but {name}[{group}] is {array.dtype}"
            )


def group_index_select(
    tables: Sequence[Array], indices: Sequence[Any], *, out: Sequence[Array] | None = None
) -> list[Array]:
    """Gather rows from each table: result `g` is `tables[g][indices[g]]`.

    Tables may differ in shape, element type and strides, and indices in length. Indices are int32
    or int64 vectors. Results are contiguous, unless `out` gives other places to write them, such
    as column slices of one matrix.

    An index that is negative or too large gives a row of zeros and an `IndexError`: at once on the
    CPU, and later on a GPU (see `check`).
    """
    if _count_groups(out, tables=tables, indices=indices) == 0:
        return []
    framework = framework_of(tables[0])
    tables = framework.inputs(tables, "tables")
    table_views = framework.views(tables, "tables", any_type=True)
    index_views = framework.views(framework.integer_inputs(indices, "indices"), "indices")
    if out is None:
        results = framework.empty_rows(tables, table_views, _native.lengths(index_views))
    else:
        results = framework.outputs(out, "out")
        _check_types("tables", tables, results)
    out_views = framework.views(results, "out", any_type=True, written=True)
    queue = framework.queue(_native.first_device(table_views))
    _native.group_index_select(queue, table_views, index_views, out_views)
    return results


def _row_counts(rows: Sequence[int]) -> list[int]:
    counts = []
    for group, value in enumerate(rows):
        try:
            counts.append(operator.index(value))
        except TypeError:
            raise TypeError(f"rows[{group}] is {value!r}, but it must be an integer") from None
        if counts[-1] < 0:
            raise ValueError(f"rows[{group}] is {value}, but it cannot be negative")
    return counts


def group_index_add(
    grads: Sequence[Array],
    indices: Sequence[Any],
    rows: Sequence[int],
    *,
    out: Sequence[Array] | None = None,
    accumulate: bool = False,
) -> list[Array]:
    """Sum gradient rows into their tables: the backward pass of `group_index_select`.

    Result `g` has `rows[g]` rows, and its row `r` is the sum of `grads[g][indices[g] == r]`.
    Gradients are float64, float32, float16 or bfloat16. Sums are kept in at least float32 and
    rounded once, and the same input gives the same bits on every run.

    `out` is overwritten, or with `accumulate` added to. An index that is negative or too large adds
    nothing and gives an `IndexError`: at once on the CPU, and later on a GPU (see `check`).
    """
    if accumulate and out is None:
        raise ValueError("accumulate adds to out, but out is None")
    if not isinstance(rows, (list, tuple)) and hasattr(rows, "tolist"):
        rows = rows.tolist()
    if _count_groups(out, grads=grads, indices=indices, rows=rows) == 0:
        return []
    counts = _row_counts(rows)
    framework = framework_of(grads[0])
    grads = framework.inputs(grads, "grads")
    grad_views = framework.views(grads, "grads")
    index_views = framework.views(framework.integer_inputs(indices, "indices"), "indices")
    if out is None:
        results = framework.empty_rows(grads, grad_views, counts)
    else:
        results = framework.outputs(out, "out")
    out_views = framework.views(results, "out", written=True)
    if out is not None:
        for group, found in enumerate(_native.lengths(out_views)):
            if found != counts[group]:
                raise ValueError(
                    f"out[{group}] has {found} rows, but rows[{group}] is {counts[group]}"
                )
    queue = framework.queue(_native.first_device(grad_views))
    call = (queue, grad_views, index_views, out_views, accumulate)
    scratch = framework.empty_bytes(grads[0], _native.group_index_add_scratch(*call))
    _native.group_index_add(*call, framework.views([scratch], "scratch", written=True))
    return results
