"""Grouped row gather and grouped row sum, each of which is the other's backward pass."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _native
from .._scratch import run_with_scratch
from ._operators import FRAMEWORK, Kernel, define, implement

Group = Sequence[Tensor]

SELECT = define("group_index_select_dim0(Tensor[] input_group, Tensor[] indices_group) -> Tensor[]")
_ADD = define("_group_index_add(Tensor[] grads, Tensor[] indices, SymInt[] rows) -> Tensor[]")


def _check_counts(tensors: Group, indices: Group) -> None:
    if len(tensors) != len(indices):
        raise ValueError(
            f"indices_group has {len(indices)} items, but input_group has {len(tensors)}"
        )


def _with_lengths(tensors: Group, lengths: Sequence[int]) -> list[Tensor]:
    return [t.new_empty(length, *t.shape[1:]) for t, length in zip(tensors, lengths, strict=True)]


def _allocate(tensors: Group, views: _native._Views, lengths: Sequence[int]) -> list[Tensor]:
    """As `_with_lengths`, but faster. An operator's results may not share a storage."""
    results: list[Any] = [None] * len(tensors)
    for row, items in _native.like_rows(views):
        empty = tensors[items[0]].new_empty
        for item in items:
            results[item] = empty((lengths[item], *row))
    return results


def _select_shapes(tables: Group, indices: Group) -> list[Tensor]:
    _check_counts(tables, indices)
    for group, (table, index) in enumerate(zip(tables, indices, strict=True)):
        if table.dim() == 0 or index.dim() != 1:
            raise ValueError(
                f"group {group} has a table of {table.dim()} axes and indices of {index.dim()}, "
                "but a table needs at least one, and indices exactly one"
            )
    return _with_lengths(tables, [index.shape[0] for index in indices])


def _select(tables: Group, indices: Group) -> list[Tensor]:
    _check_counts(tables, indices)
    table_views = FRAMEWORK.views(tables, "tables", any_type=True)
    index_views = FRAMEWORK.views(indices, "indices")
    results = _allocate(tables, table_views, _native.lengths(index_views))
    out_views = FRAMEWORK.views(results, "out", any_type=True, written=True)
    queue = FRAMEWORK.queue(_native.first_device(table_views))
    _native.group_index_select(queue, table_views, index_views, out_views)
    return results


def _add_shapes(grads: Group, indices: Group, rows: Sequence[int]) -> list[Tensor]:
    return _with_lengths(grads, rows)


def _add(grads: Group, indices: Group, rows: Sequence[int]) -> list[Tensor]:
    grad_views = FRAMEWORK.views(grads, "grads")
    results = summed = _allocate(grads, grad_views, rows)
    if any(map(Tensor.is_complex, grads)):
        grad_views, summed = FRAMEWORK.views(_as_real(grads), "grads"), _as_real(results)
    queue = FRAMEWORK.queue(_native.first_device(grad_views))
    views = FRAMEWORK.views(indices, "indices"), FRAMEWORK.views(summed, "out", written=True)
    call = (queue, grad_views, *views, False)
    run_with_scratch(_native.group_index_add, call, FRAMEWORK, grads[0])
    return results


def _as_real(tensors: Group) -> list[Tensor]:
    return [torch.view_as_real(t) if t.is_complex() else t for t in tensors]


class GroupIndex(torch.autograd.Function):
    """A select, or given `rows` an add. Autograd sees only the tensors that are not in a list."""

    @staticmethod
    def forward(
        ctx: Any, call: tuple[Kernel, Group, Sequence[int] | None], *tensors: Tensor
    ) -> tuple[Tensor, ...]:
        run, indices, rows = call
        results = run(tensors, indices) if rows is None else run(tensors, indices, rows)
        ctx.rows = [table.shape[0] for table in tensors] if rows is None else None
        ctx.save_for_backward(*indices)
        # A frozen table, or one whose rows the loss does not use, costs the backward pass nothing.
        ctx.set_materialize_grads(False)
        if not all(needed := ctx.needs_input_grad[1:]):
            ctx.mark_non_differentiable(*(results[g] for g, need in enumerate(needed) if not need))
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        saved, rows, needed = ctx.saved_tensors, ctx.rows, ctx.needs_input_grad[1:]
        groups = [g for g, grad in enumerate(grads) if grad is not None and needed[g]]
        results: list[Tensor | None] = [None] * len(grads)
        if groups:
            given = [grads[g] for g in groups], [saved[g] for g in groups]
            found = SELECT(*given) if rows is None else _ADD(*given, [rows[g] for g in groups])
            for group, result in zip(groups, found, strict=True):
                results[group] = result
        return (None, *results)


def _record(
    run: Kernel, tensors: Group, indices: Group, rows: Sequence[int] | None = None
) -> list[Tensor]:
    return list(GroupIndex.apply((run, indices, rows), *tensors))


implement(SELECT, _select, _select_shapes, _record)
implement(_ADD, _add, _add_shapes, _record)
