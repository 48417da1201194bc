"""Grouped row gather, and its backward pass."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

from . import _native
from ._arguments import flag, groups, integers, type_name
from ._frameworks import framework_of
from ._scratch import run_with_scratch

Array = TypeVar("Array")


def _check_types(tables: Sequence[Any], out: Sequence[Any]) -> None:
    """The library sees only the size of a type that it does not know."""
    for group, (table, result) in enumerate(zip(tables, out, strict=True)):
        if result.dtype != table.dtype:
            raise ValueError(
                f"out[{group}] is {type_name(result)}, but tables[{group}] is {type_name(table)}"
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
    tables = groups("tables", tables)
    indices = groups("indices", indices, len(tables))
    out = None if out is None else groups("out", out, len(tables))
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
        _check_types(tables, results)
    out_views = framework.views(results, "out", any_type=True, written=True)
    queue = framework.queue(_native.first_device(table_views))
    _native.group_index_select(queue, table_views, index_views, out_views)
    return results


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
    if flag("accumulate", accumulate) and out is None:
        raise ValueError("accumulate adds to out, but out is None")
    grads = groups("grads", grads)
    indices = groups("indices", indices, len(grads))
    out = None if out is None else groups("out", out, len(grads))
    listed = groups("rows", rows.tolist() if hasattr(rows, "tolist") else rows, len(grads))
    counts = integers("rows", listed, 0)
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
    run_with_scratch(_native.group_index_add, call, framework, grads[0])
    return results
