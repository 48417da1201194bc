"""Fourier sums at scattered points, with the interface of the `finufft` package.

An axis of n modes has the integers k from -(n // 2) to (n - 1) // 2, and `x` goes with the first
axis. The period is 2π. The exponent is positive unless `isign` is negative. The relative L2 error
is at most twice `eps`, or four times for type 3; a tighter request than the precision allows runs
at its best. Data may have an axis in front, for a batch that shares its points.

Arrays are NumPy's, PyTorch's or CuPy's, and the work runs on their device. A function works in
double precision if any of its inputs is double, or if all are integers. Type 1 takes its modes from
`n_modes`, where one number stands for every axis, or else from `out`.

Options, by keyword:

- `modeord=1` orders each axis as an FFT does: k from 0 up, and then the negative.
- `spreadinterponly=1`, or `gpu_spreadinterponly=1`, makes type 1 only spread and type 2 only
  interpolate, on a grid of `n_modes` cells from -π. `eps` and `upsampfac` choose the kernel.
- `gpu_device_id` is the GPU that the arrays must be on.
- `gpu_stream` is the address of the CUDA stream to work on, in place of the current one.
- Those that only tune FINUFFT or cuFINUFFT, such as `nthreads` and `gpu_method`, are ignored. Any
  other is refused.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ._nufft import BasePlan
from ._nufft_once import once
from ._nufft_options import plan_arguments

__all__ = [
    "Plan",
    "nufft1d1",
    "nufft1d2",
    "nufft1d3",
    "nufft2d1",
    "nufft2d2",
    "nufft2d3",
    "nufft3d1",
    "nufft3d2",
    "nufft3d3",
]

# The release whose interface this is, for programs that look before they use a feature.
__version__ = "2.6.0"


class Plan(BasePlan):
    """A transform that takes its points once, with `setpts`, and executes many times.

    `n_modes_or_dim` is the shape of the modes, or for type 3 the number of dimensions. `isign` is
    by default -1 for type 2, and otherwise 1. Several threads may execute a plan at once.
    """

    def __init__(
        self,
        nufft_type: int,
        n_modes_or_dim: int | Iterable[int],
        n_trans: int = 1,
        eps: float = 1e-6,
        isign: int | None = None,
        dtype: Any = "complex128",
        **kwargs: Any,
    ) -> None:
        modes = ("n_modes_or_dim", n_modes_or_dim)
        super().__init__(*plan_arguments(nufft_type, modes, n_trans, eps, isign, dtype, kwargs))
        # The CPU is the likely device, so a grid that is too large for it is refused now.
        self._make_early()


def nufft1d1(
    x: Any,
    c: Any,
    n_modes: int | Iterable[int] | None = None,
    out: Any = None,
    eps: float = 1e-6,
    isign: int = 1,
    **kwargs: Any,
) -> Any:
    """Points to modes: out[k] = Σ c[j] exp(±i k x[j])."""
    return once(1, (x,), ("c", c), out, eps, isign, kwargs, n_modes=n_modes)


def nufft1d2(
    x: Any, f: Any, out: Any = None, eps: float = 1e-6, isign: int = -1, **kwargs: Any
) -> Any:
    """Modes to points: out[j] = Σ f[k] exp(±i k x[j])."""
    return once(2, (x,), ("f", f), out, eps, isign, kwargs)


def nufft1d3(
    x: Any, c: Any, s: Any, out: Any = None, eps: float = 1e-6, isign: int = 1, **kwargs: Any
) -> Any:
    """Points to frequencies: out[k] = Σ c[j] exp(±i s[k] x[j])."""
    return once(3, (x,), ("c", c), out, eps, isign, kwargs, targets=(s,))


def nufft2d1(
    x: Any,
    y: Any,
    c: Any,
    n_modes: int | Iterable[int] | None = None,
    out: Any = None,
    eps: float = 1e-6,
    isign: int = 1,
    **kwargs: Any,
) -> Any:
    """Points to modes: out[k1, k2] = Σ c[j] exp(±i (k1 x[j] + k2 y[j]))."""
    return once(1, (x, y), ("c", c), out, eps, isign, kwargs, n_modes=n_modes)


def nufft2d2(
    x: Any, y: Any, f: Any, out: Any = None, eps: float = 1e-6, isign: int = -1, **kwargs: Any
) -> Any:
    """Modes to points: out[j] = Σ f[k1, k2] exp(±i (k1 x[j] + k2 y[j]))."""
    return once(2, (x, y), ("f", f), out, eps, isign, kwargs)


def nufft2d3(
    x: Any,
    y: Any,
    c: Any,
    s: Any,
    t: Any,
    out: Any = None,
    eps: float = 1e-6,
    isign: int = 1,
    **kwargs: Any,
) -> Any:
    """Points to frequencies: out[k] = Σ c[j] exp(±i (s[k] x[j] + t[k] y[j]))."""
    return once(3, (x, y), ("c", c), out, eps, isign, kwargs, targets=(s, t))


def nufft3d1(
    x: Any,
    y: Any,
    z: Any,
    c: Any,
    n_modes: int | Iterable[int] | None = None,
    out: Any = None,
    eps: float = 1e-6,
    isign: int = 1,
    **kwargs: Any,
) -> Any:
    """Points to modes: out[k1, k2, k3] = Σ c[j] exp(±i (k1 x[j] + k2 y[j] + k3 z[j]))."""
    return once(1, (x, y, z), ("c", c), out, eps, isign, kwargs, n_modes=n_modes)


def nufft3d2(
    x: Any,
    y: Any,
    z: Any,
    f: Any,
    out: Any = None,
    eps: float = 1e-6,
    isign: int = -1,
    **kwargs: Any,
) -> Any:
    """Modes to points: out[j] = Σ f[k1, k2, k3] exp(±i (k1 x[j] + k2 y[j] + k3 z[j]))."""
    return once(2, (x, y, z), ("f", f), out, eps, isign, kwargs)


def nufft3d3(
    x: Any,
    y: Any,
    z: Any,
    c: Any,
    s: Any,
    t: Any,
    u: Any,
    out: Any = None,
    eps: float = 1e-6,
    isign: int = 1,
    **kwargs: Any,
) -> Any:
    """Points to frequencies: out[k] = Σ c[j] exp(±i (s[k] x[j] + t[k] y[j] + u[k] z[j]))."""
    return once(3, (x, y, z), ("c", c), out, eps, isign, kwargs, targets=(s, t, u))
