"""Differentiable PyTorch operators, which importing this module registers as `torch.ops.rafter`.

They take CPU and CUDA tensors, and run on the current stream. `torch.compile` traces them without a
break in its graph.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import Tensor

from .._arguments import groups, type_name, wrong_class, wrong_shape
from .._nufft_arrays import call_for_double
from . import _addmm_gradients
from ._addmm import ADDMM
from ._index import SELECT
from ._nufft import NUFFT

__all__ = ["addmm", "group_index_select_dim0", "linear", "nufft"]


def group_index_select_dim0(
    input_group: Sequence[Tensor], indices_group: Sequence[Tensor]
) -> list[Tensor]:
    """Gather rows from each table: result `g` is `input_group[g][indices_group[g]]`.

    Tables may differ in shape, type and strides, and indices in length. Indices are int32 or int64
    vectors. Gradients are dense. They are summed in at least float32, and in a fixed order.

    An index that is negative or too large gives an `IndexError`: at once on the CPU, and later on a
    GPU (see `rafter.check`).
    """
    results: list[Tensor] = SELECT(
        groups("input_group", input_group), groups("indices_group", indices_group)
    )
    return results


def addmm(
    input: Tensor | None,
    mat1: Tensor,
    mat2: Tensor,
    *,
    beta: float = 1,
    alpha: float = 1,
    activation: Literal["relu", "silu", "gelu"] | None = None,
    activation_cols: int | None = None,
) -> Tensor:
    """Return `activation(beta * input + alpha * (mat1 @ mat2))`.

    `mat1` is [m, k], `mat2` is [k, n], and `input` is None or broadcasts to [m, n]. They have one
    type: bfloat16, float16 or float32. Autocast and the TF32 setting apply as to `torch.addmm`.

    The activation applies to the first `activation_cols` columns, or to all if that is None. GELU
    is the exact one.
    """
    # The dispatcher would take a tensor's value, and drop its gradient.
    if isinstance(beta, Tensor) or isinstance(alpha, Tensor):
        raise TypeError("beta and alpha must be real numbers, not tensors")
    return ADDMM(input, mat1, mat2, beta, alpha, activation, activation_cols)


def linear(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    activation: Literal["relu", "silu", "gelu"] | None = None,
    activation_cols: int | None = None,
) -> Tensor:
    """Return `activation(input @ weight.T + bias)`, by `addmm`.

    `input` is [..., k], `weight` is [n, k], and `bias` is None or [n].
    """
    # torch.fx has no shapes to check.
    if isinstance(input, torch.fx.Proxy):
        return torch.ops.rafter.linear.default(input, weight, bias, activation, activation_cols)
    return _addmm_gradients.linear(input, weight, bias, activation, activation_cols)


def nufft(
    nufft_type: Literal[1, 2],
    points: Tensor,
    values: Tensor,
    n_modes: int | Sequence[int] | None = None,
    *,
    eps: float = 1e-6,
    isign: int | None = None,
    modeord: Literal[0, 1] = 0,
) -> Tensor:
    """A Fourier sum at scattered points, which is differentiable in `values` and in `points`.

    `points` is [dim, M], with a row for each of 1 to 3 axes, or in one dimension [M]. Type 1 takes
    `values` from [..., M] to [..., *n_modes], where one count stands for every axis. Type 2 goes
    the other way, and needs no `n_modes`. The result is complex128 if either tensor is in double
    precision or both hold integers, and otherwise complex64.

    As in `rafter.finufft`, `eps` is the tolerance, `isign` is the exponent's sign (by default + for
    type 1 and - for type 2), and a `modeord` of 1 orders the modes as an FFT does.
    """
    for name, tensor in (("points", points), ("values", values)):
        if not isinstance(tensor, Tensor):
            raise wrong_class(name, tensor, "a tensor")
    if points.is_complex():
        raise ValueError(f"points is {type_name(points)}, but it must hold real numbers")
    if modeord not in (0, 1):
        raise ValueError(f"modeord is {modeord!r}, but it must be 0 or 1")
    points = points.unsqueeze(0) if points.dim() < 2 else points
    double = call_for_double(points, values)
    if points.dtype != torch.float64:
        points = points.to(torch.float32 if points.is_floating_point() else torch.float64)
    values = values.to(torch.complex128 if double else torch.complex64)
    counts = _mode_counts(nufft_type, n_modes, values, points.shape[0])
    negative = nufft_type == 2 if isign is None else isign < 0
    return NUFFT(points, values, nufft_type, counts, eps, -1 if negative else 1, modeord == 1)


def _mode_counts(nufft_type: int, n_modes: Any, values: Tensor, dim: int) -> list[int]:
    if n_modes is not None:
        is_one = isinstance(n_modes, (int, torch.SymInt)) or not hasattr(n_modes, "__len__")
        return [n_modes] * dim if is_one else list(n_modes)
    if nufft_type == 1:
        raise TypeError("a type 1 transform needs n_modes")
    if values.dim() < dim:
        raise wrong_shape(
            "values", values, f"it must have an axis of modes for each of the points' {dim} rows"
        )
    return list(values.shape[-dim:])
