"""Grouped row gather, and its backward pass."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from . import _native
from ._frameworks import framework_of

Array = TypeVar("Array")


def _groups(items: Any, name: str, count: int | None = None) -> Sequence[Any]:
    """An argument as a list, checked to have one item for each of `count` groups."""
    if not isinstance(items, (list, tuple)):
        # An array would iterate over its rows, and a dict over its keys.
        if not isinstance(items, Iterable) or hasattr(items, "shape") or hasattr(items, "keys"):
            raise TypeError(
                f"{name} is of type {type(items).__name__}, but it must be a list "
                "with one item for each group"
            )
        items = list(items)
    if count is not None and len(items) != count:
        raise ValueError(f"{name} has {len(items)} items, but there are {count} groups")
    listed: Sequence[Any] = items
    return listed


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
    as column slices of one matrix. PyTorch results may be parts of one storage, so clone one before
    resizing it or saving it alone.

    An index that is negative or too large gives a row of zeros and an `IndexError`: at once on the
    CPU, and later on a GPU (see `check`).
    """
    tables = _groups(tables, "tables")
    indices = _groups(indices, "indices", len(tables))
    out = None if out is None else _groups(out, "out", len(tables))
    if not tables:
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


def _row_counts(rows: Any, groups: int) -> list[int]:
    listed = _groups(rows.tolist() if hasattr(rows, "tolist") else rows, "rows", groups)
    unread = iter(listed)
    try:
        counts = list(map(operator.index, unread))
    except TypeError:
        group = groups - 1 - len(list(unread))
        raise TypeError(f"rows[{group}] is {listed[group]!r}, but it must be an integer") from None
    if counts and (least := min(counts)) < 0:
        raise ValueError(f"rows[{counts.index(least)}] is {least}, but it cannot be negative")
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
    grads = _groups(grads, "grads")
    indices = _groups(indices, "indices", len(grads))
    out = None if out is None else _groups(out, "out", len(grads))
    counts = _row_counts(rows, len(grads))
    if not grads:
        return []
    framework = framework_of(grads[0])
    grads = framework.real_inputs(grads, "grads")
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
    scratch = framework.scratch(grads[0], _native.group_index_add_scratch(*call))
    _native.group_index_add(*call, scratch)
    return results
