"""The matrix product's backward pass, and the layer that is built on it."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

from .._arguments import wrong_shape
from . import _addmm
from ._addmm import ADDMM, WITH_PREACT
from ._operators import LIBRARY, Kernel, follow_autocast, implement

_aten = torch.ops.aten


def _through(activation: str, grad: Tensor, saved: Tensor) -> Tensor:
    """The gradient before an activation, from ReLU's output or another's input."""
    if activation == "relu":
        return _aten.threshold_backward.default(grad, saved, 0)
    if activation == "gelu":
        return _aten.gelu_backward.default(grad, saved)
    if not torch.is_grad_enabled():
        return _aten.silu_backward.default(grad, saved)
    # That operator has no derivative of its own.
    sigmoid = saved.sigmoid()
    return grad * sigmoid * (1 + saved * (1 - sigmoid))


def _joined(blocks: list[Tensor], axis: int) -> Tensor:
    return blocks[0] if len(blocks) == 1 else torch.cat(blocks, axis)


def _preact_grad(ctx: Any, saved: Tensor | None, grad: Tensor, direct: Tensor | None) -> Any:
    """As one or two blocks of columns: joining them would copy those that are not activated."""
    if saved is None:
        return [grad]
    n, cols = grad.shape[1], ctx.cols
    blocks = [grad] if cols is None or cols == n else [*grad.split_with_sizes((cols, n - cols), 1)]
    if ctx.activation == "relu":
        saved = saved[:, :cols]
    blocks[0] = _through(ctx.activation, blocks[0], saved)
    if direct is not None:
        blocks[0] = blocks[0] + direct
    return blocks


def _bias_grad(blocks: list[Tensor], shape: torch.Size, beta: float) -> Tensor:
    if len(blocks) > 1 and len(shape) < 2:
        blocks = [block.sum(0) for block in blocks]
    grad = _joined(blocks, -1).sum_to_size(shape)
    return grad if beta == 1 else grad * beta


def _x_grad(blocks: list[Tensor], w: Tensor, alpha: float) -> Tensor:
    if len(blocks) == 1:
        return ADDMM(None, blocks[0], w.t(), 1.0, alpha)
    head, tail = w.t().split_with_sizes([block.shape[1] for block in blocks])
    return ADDMM(ADDMM(None, blocks[0], head, 1.0, alpha), blocks[1], tail, 1.0, alpha)


def _w_grad(blocks: list[Tensor], x: Tensor, alpha: float, by_columns: bool) -> Tensor:
    """It has the weight's own layout, which autograd would otherwise copy it to."""
    if by_columns:
        return _joined([ADDMM(None, block.t(), x, 1.0, alpha) for block in blocks], 0).t()
    return _joined([ADDMM(None, x.t(), block, 1.0, alpha) for block in blocks], 1)


class Addmm(torch.autograd.Function):
    """Of either operator. Only a second derivative sends a gradient to the second result."""

    @staticmethod
    def forward(ctx: Any, bias: Tensor | None, x: Tensor, w: Tensor, call: tuple[Any, ...]) -> Any:
        run, beta, alpha, activation, cols = call
        results = run(bias, x, w, beta, alpha, activation, cols)
        ctx.beta, ctx.alpha, ctx.activation, ctx.cols = beta, alpha, activation, cols
        ctx.bias_shape = None if bias is None else bias.shape
        ctx.w_by_columns, ctx.n = w.stride(0) == 1, w.shape[1]
        _, for_x, for_w, _ = ctx.needs_input_grad
        saved = results[1] if isinstance(results, tuple) else results if activation else None
        ctx.save_for_backward(x if for_w else None, w if for_x else None, saved)
        ctx.set_materialize_grads(False)
        return results

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None, direct: Tensor | None = None) -> Any:
        x, w, saved = ctx.saved_tensors
        if grad is None:
            if direct is None:
                return None, None, None, None
            grad = direct.new_zeros(direct.shape[0], ctx.n)
        blocks = _preact_grad(ctx, saved, grad, direct)
        for_bias, for_x, for_w, _ = ctx.needs_input_grad
        return (
            _bias_grad(blocks, ctx.bias_shape, ctx.beta) if for_bias else None,
            _x_grad(blocks, w, ctx.alpha) if for_x else None,
            _w_grad(blocks, x, ctx.alpha, ctx.w_by_columns) if for_w else None,
            None,
        )


def _record_with_preact(
    run: Kernel,
    bias: Tensor | None,
    x: Tensor,
    w: Tensor,
    beta: float = 1,
    alpha: float = 1,
    activation: str | None = None,
    cols: int | None = None,
) -> Any:
    return Addmm.apply(bias, x, w, (run, beta, alpha, activation, cols))


def _record(
    run: Kernel,
    bias: Tensor | None,
    x: Tensor,
    w: Tensor,
    beta: float = 1,
    alpha: float = 1,
    activation: str | None = None,
    cols: int | None = None,
) -> Tensor:
    if activation in (None, "relu"):
        return Addmm.apply(bias, x, w, (run, beta, alpha, activation, cols))
    return WITH_PREACT(bias, x, w, beta, alpha, activation, cols)[0]


def linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    activation: str | None = None,
    cols: int | None = None,
) -> Tensor:
    shape = x.shape
    if weight.dim() != 2 or shape[-1:] != weight.shape[1:]:
        raise ValueError(
            f"input has shape {list(shape)} and weight has shape {list(weight.shape)}, "
            "but they must be [..., k] and [n, k]"
        )
    n = weight.shape[0]
    if bias is not None and bias.shape not in ((n,), (1,), ()):
        raise wrong_shape("bias", bias, f"it must be [{n}]")
    if len(shape) == 2:
        return ADDMM(bias, x, weight.t(), 1.0, 1.0, activation, cols)
    rows = x.reshape(math.prod(shape[:-1]), shape[-1])
    return ADDMM(bias, rows, weight.t(), 1.0, 1.0, activation, cols).view(*shape[:-1], n)


implement(ADDMM, _addmm.multiply, _addmm.shapes, _record)
implement(WITH_PREACT, _addmm.multiply_with_preact, _addmm.shapes_with_preact, _record_with_preact)
follow_autocast(ADDMM)

LIBRARY.define(
    "linear(Tensor input, Tensor weight, Tensor? bias=None, str? activation=None, "
    "SymInt? activation_cols=None) -> Tensor",
    tags=(torch.Tag.pt2_compliant_tag,),
)
LIBRARY.impl("linear", linear, "CompositeImplicitAutograd")
