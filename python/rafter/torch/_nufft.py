"""Fourier sums at scattered points, with their gradients in the values and in the points."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from .. import _native
from .._arguments import type_name, wrong_shape
from .._nufft import set_points
from .._nufft_options import MAX_DIM, Transform, checked_tolerance
from .._scratch import run_with_scratch
from ._operators import FRAMEWORK, Kernel, define, implement

# Taking the points waits for the device, so a compiler must keep this out of its CUDA graphs.
NUFFT = define(
    "_nufft(Tensor points, Tensor values, int nufft_type, SymInt[] n_modes, float eps, int sign, "
    "bool fft_order) -> Tensor",
    torch.Tag.cudagraph_unsafe,
)

# Enough for two transforms and their backward passes. Each holds a copy of its last points.
_MOST_IDLE_PLANS = 4
_idle_plans: list[tuple[object, _native._Plan]] = []
_POINT_NAMES = tuple(f"points[{axis}]" for axis in range(MAX_DIM))


@contextmanager
def _plan(queue: _native._Queue, transform: Transform) -> Iterator[_native._Plan]:
    """Lends a plan, since making one takes longer than a small transform.

    It stays with its stream, whose last transform may still be reading the points. No lock is
    used, which a fork could leave held: of the threads that want a plan, one alone can remove it.
    """
    key = (queue, transform)
    for entry in _idle_plans[::-1]:
        if entry[0] == key:
            try:
                _idle_plans.remove(entry)
            except ValueError:
                continue
            break
    else:
        entry = (key, _native.nufft_create(queue, *transform))
    yield entry[1]
    _idle_plans.append(entry)
    del _idle_plans[:-_MOST_IDLE_PLANS]


def _check(points: Tensor, values: Tensor, nufft_type: int, n_modes: Sequence[int]) -> None:
    if nufft_type not in (1, 2):
        raise ValueError(f"nufft_type is {nufft_type}, but it must be 1 or 2")
    if points.dtype not in (torch.float32, torch.float64):
        raise ValueError(f"points is {type_name(points)}, but it must be float32 or float64")
    if values.dtype not in (torch.complex64, torch.complex128):
        raise ValueError(f"values is {type_name(values)}, but it must be complex64 or complex128")
    if values.device != points.device:
        raise ValueError(f"values is on {values.device}, but points is on {points.device}")
    if points.dim() != 2 or not 1 <= points.shape[0] <= MAX_DIM:
        raise wrong_shape("points", points, "it must have a row for each of 1 to 3 axes")
    if len(n_modes) != points.shape[0] or any(count < 0 for count in n_modes):
        raise ValueError(
            f"n_modes is {list(n_modes)}, but it must have a count for each of the points' "
            f"{points.shape[0]} axes"
        )
    wanted = (points.shape[1],) if nufft_type == 1 else tuple(n_modes)
    if values.shape[-len(wanted) :] != wanted:
        raise wrong_shape("values", values, f"it must end in {list(wanted)}")


def _shapes(
    points: Tensor, values: Tensor, nufft_type: int, n_modes: Sequence[int], *options: Any
) -> Tensor:
    _check(points, values, nufft_type, n_modes)
    if nufft_type == 1:
        return values.new_empty(*values.shape[:-1], *n_modes)
    return values.new_empty(*values.shape[: -len(n_modes)], points.shape[1])


def _transform(
    points: Tensor,
    values: Tensor,
    nufft_type: int,
    n_modes: Sequence[int],
    eps: float,
    sign: int,
    fft_order: bool,
) -> Tensor:
    result = _shapes(points, values, nufft_type, n_modes)
    precision = (checked_tolerance(eps), values.dtype is torch.complex128)
    if sign not in (1, -1):
        raise ValueError(f"sign is {sign}, but it must be 1 or -1")
    if points.is_cuda and torch.cuda.is_current_stream_capturing():
        raise RuntimeError("a CUDA graph cannot capture nufft, which waits to take its points")
    batch = values.dim() - (1 if nufft_type == 1 else len(n_modes))
    count = math.prod(values.shape[:batch])
    source = FRAMEWORK.views((values.reshape(count, *values.shape[batch:]),), ("values",))
    out = FRAMEWORK.views((result.view(count, *result.shape[batch:]),), ("out",), written=True)
    coordinates = FRAMEWORK.views(points.unbind(), _POINT_NAMES)
    queue = FRAMEWORK.queue(_native.first_device(coordinates))
    transform = Transform(nufft_type, tuple(n_modes), *precision, sign, fft_order, False, 0)
    with _plan(queue, transform) as plan:
        set_points(queue, plan, coordinates, len(n_modes))
        call = (queue, plan, source, out, False)
        run_with_scratch(_native.nufft_execute, call, FRAMEWORK, values)
    return result


def _times_frequencies(modes: Tensor, dim: int, fft_order: bool) -> list[Tensor]:
    """For each axis, the modes times their k on it."""
    products = []
    for axis in range(-dim, 0):
        count = modes.shape[axis]
        k = torch.arange(count, device=modes.device)
        k = torch.where(k < (count + 1) // 2, k, k - count) if fft_order else k - count // 2
        products.append(modes * k.view(count, *[1] * (-1 - axis)))
    return products


def _points_grad(at_points: Tensor, slopes: Tensor, sign: int) -> Tensor:
    """The real part of conj(at_points) sign i slopes, summed over the batch."""
    terms = at_points.imag * slopes.real - at_points.real * slopes.imag
    dim, *batch, count = terms.shape
    return terms.reshape(dim, math.prod(batch), count).sum(1) * sign


class Nufft(torch.autograd.Function):
    """Moving a point multiplies each of its terms by sign i k, so its gradient is a type 2 sum."""

    @staticmethod
    def forward(ctx: Any, points: Tensor, values: Tensor, run: Kernel, *options: Any) -> Tensor:
        ctx.options = options
        ctx.save_for_backward(points, values if ctx.needs_input_grad[0] else None)
        return run(points, values, *options)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        points, values = ctx.saved_tensors
        nufft_type, n_modes, eps, sign, fft_order = ctx.options
        for_points, for_values = ctx.needs_input_grad[:2]
        points_grad = values_grad = None
        if for_values:
            values_grad = NUFFT(points, grad, 3 - nufft_type, n_modes, eps, -sign, fft_order)
        if for_points:
            at_modes, at_points = (grad, values) if nufft_type == 1 else (values, grad)
            sign = -sign if nufft_type == 1 else sign
            weighted = torch.stack(_times_frequencies(at_modes, len(n_modes), fft_order))
            slopes = NUFFT(points, weighted, 2, n_modes, eps, sign, fft_order)
            points_grad = _points_grad(at_points, slopes, sign).to(points.dtype)
        return points_grad, values_grad, None, *[None] * len(ctx.options)


def _record(run: Kernel, points: Tensor, values: Tensor, *options: Any) -> Tensor:
    return Nufft.apply(points, values, run, *options)


implement(NUFFT, _transform, _shapes, _record)
