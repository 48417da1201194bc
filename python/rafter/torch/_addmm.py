"""The matrix product's operators, with their shapes and their kernels."""

from __future__ import annotations

import re
from typing import Any

import torch
from torch import Tensor

from .. import _native
from .._addmm import ACTIVATIONS
from .._arguments import choice
from .._scratch import run_with_scratch
from ._operators import FRAMEWORK, define

_ARGUMENTS = (
    "Tensor? input, Tensor mat1, Tensor mat2, float beta=1., float alpha=1., "
    "str? activation=None, SymInt? activation_cols=None"
)
ADDMM = define(f"addmm({_ARGUMENTS}) -> Tensor")
# It also gives the activated columns as they were before the activation.
WITH_PREACT = define(f"_addmm_with_preact({_ARGUMENTS}) -> (Tensor, Tensor)")

# The library's names for the inputs, in the order that the extension reads them, and PyTorch's.
_RENAMED = {"x": "mat1", "w": "mat2", "bias": "input"}
_INPUTS = tuple(_RENAMED.values())
_OUTPUTS = ("out", "preact_out")
_MATMUL = torch.backends.cuda.matmul


def shapes(bias: Tensor | None, x: Tensor, w: Tensor, *options: Any) -> Tensor:
    if x.dim() != 2 or w.dim() != 2 or x.shape[1] != w.shape[0]:
        raise ValueError(
            f"mat1 has shape {list(x.shape)} and mat2 has shape {list(w.shape)}, "
            "but they must be [m, k] and [k, n]"
        )
    return x.new_empty(x.shape[0], w.shape[1])


def shapes_with_preact(
    bias: Tensor | None,
    x: Tensor,
    w: Tensor,
    beta: float = 1,
    alpha: float = 1,
    activation: str | None = None,
    cols: int | None = None,
) -> tuple[Tensor, Tensor]:
    out = shapes(bias, x, w)
    _check_cols(cols, w)
    return out, x.new_empty(x.shape[0], w.shape[1] if cols is None else cols)


def _check_cols(cols: int | None, w: Tensor) -> None:
    if cols is not None and not 0 <= cols <= w.shape[1]:
        raise ValueError(
            f"activation_cols is {cols}, but it must be from 0 to mat2's {w.shape[1]} columns"
        )


def _renamed(error: ValueError) -> ValueError:
    return ValueError(re.sub(r"\b(x|w|bias)\b", lambda name: _RENAMED[name[0]], str(error)))


def multiply(
    bias: Tensor | None,
    x: Tensor,
    w: Tensor,
    beta: float = 1,
    alpha: float = 1,
    activation: str | None = None,
    cols: int | None = None,
    outputs: tuple[Tensor, ...] = (),
) -> Tensor:
    """`outputs` are places for the result and, if there are two, its value before activation."""
    inputs = FRAMEWORK.views((x, w) if bias is None else (x, w, bias), _INPUTS)
    outputs = outputs or (x.new_empty(_native.product_shape(inputs)),)
    queue = FRAMEWORK.queue(_native.first_device(inputs))
    # This setting follows the older allow_tf32, which may raise if both have been used.
    tf32 = x.dtype is torch.float32 and _MATMUL.fp32_precision == "tf32"
    views = inputs, FRAMEWORK.views(outputs, _OUTPUTS, written=True)
    call = (queue, *views, alpha, beta, choice("activation", activation, ACTIVATIONS), cols, tf32)
    try:
        run_with_scratch(_native.addmm, call, FRAMEWORK, x)
    except ValueError as error:
        raise _renamed(error) from None
    return outputs[0]


def multiply_with_preact(
    bias: Tensor | None,
    x: Tensor,
    w: Tensor,
    beta: float = 1,
    alpha: float = 1,
    activation: str | None = None,
    cols: int | None = None,
) -> tuple[Tensor, Tensor]:
    out, preact = shapes_with_preact(bias, x, w, beta, alpha, activation, cols)
    cols, n = preact.shape[1], out.shape[1]
    if cols == n:
        return multiply(bias, x, w, beta, alpha, activation, None, (out, preact)), preact
    # One product would write every column twice, and keep them all until the backward pass.
    biases = _split_bias(bias, out, cols)
    (w_head, w_tail), (head, tail) = _split(w, cols), _split(out, cols)
    multiply(biases[0], x, w_head, beta, alpha, activation, None, (head, preact))
    multiply(biases[1], x, w_tail, beta, alpha, None, None, (tail,))
    return out, preact


def _split(matrix: Tensor, cols: int) -> Any:
    return matrix.unsafe_split_with_sizes((cols, matrix.shape[-1] - cols), -1)


def _split_bias(bias: Tensor | None, out: Tensor, cols: int) -> Any:
    if bias is None:
        return None, None
    m, n = out.shape
    if bias.shape not in ((n,), (m, n), (1, n), (m, 1), (1, 1), (1,), ()):
        raise ValueError(
            f"input has shape {list(bias.shape)}, which does not broadcast to the product's "
            f"{[m, n]}"
        )
    return _split(bias, cols) if bias.shape[-1:] == (n,) else (bias, bias)
