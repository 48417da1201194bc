"""Fourier sums at scattered points, with the interface of the `cufinufft` package.

All that `rafter.finufft` says holds here. The differences are those between the peers: the values
are called `data`, a plan's second argument is `n_modes`, and a plan is complex64 by default. Arrays
on the host, which cuFINUFFT refuses, are transformed on the CPU.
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
__version__ = "2.5.1"


class Plan(BasePlan):
    """A transform that takes its points once, with `setpts`, and executes many times.

    `n_modes` is the shape of the modes, or for type 3 the number of dimensions. `isign` is by
    default -1 for type 2, and otherwise 1. Nothing is allocated until the points say on which
    device. Several threads may execute a plan at once.
    """

    def __init__(
        self,
        nufft_type: int,
        n_modes: int | Iterable[int],
        n_trans: int = 1,
        eps: float = 1e-6,
        isign: int | None = None,
        dtype: Any = "complex64",
        **kwargs: Any,
    ) -> None:
        modes = ("n_modes", n_modes)
        super().__init__(*plan_arguments(nufft_type, modes, n_trans, eps, isign, dtype, kwargs))


def nufft1d1(
    x: Any,
    data: Any,
    n_modes: int | Iterable[int] | None = None,
    out: Any = None,
    eps: float = 1e-6,
    isign: int = 1,
    **kwargs: Any,
) -> Any:
    """Points to modes: out[k] = Σ data[j] exp(±i k x[j])."""
    return once(1, (x,), ("data", data), out, eps, isign, kwargs, n_modes=n_modes)


def nufft1d2(
    x: Any, data: Any, out: Any = None, eps: float = 1e-6, isign: int = -1, **kwargs: Any
) -> Any:
    """Modes to points: out[j] = Σ data[k] exp(±i k x[j])."""
    return once(2, (x,), ("data", data), out, eps, isign, kwargs)


def nufft1d3(
    x: Any, data: Any, s: Any, out: Any = None, eps: float = 1e-6, isign: int = 1, **kwargs: Any
) -> Any:
    """Points to frequencies: out[k] = Σ data[j] exp(±i s[k] x[j])."""
    return once(3, (x,), ("data", data), out, eps, isign, kwargs, targets=(s,))


def nufft2d1(
    x: Any,
    y: Any,
    data: Any,
    n_modes: int | Iterable[int] | None = None,
    out: Any = None,
    eps: float = 1e-6,
    isign: int = 1,
    **kwargs: Any,
) -> Any:
    """Points to modes: out[k1, k2] = Σ data[j] exp(±i (k1 x[j] + k2 y[j]))."""
    return once(1, (x, y), ("data", data), out, eps, isign, kwargs, n_modes=n_modes)


def nufft2d2(
    x: Any, y: Any, data: Any, out: Any = None, eps: float = 1e-6, isign: int = -1, **kwargs: Any
) -> Any:
    """Modes to points: out[j] = Σ data[k1, k2] exp(±i (k1 x[j] + k2 y[j]))."""
    return once(2, (x, y), ("data", data), out, eps, isign, kwargs)


def nufft2d3(
    x: Any,
    y: Any,
    data: Any,
    s: Any,
    t: Any,
    out: Any = None,
    eps: float = 1e-6,
    isign: int = 1,
    **kwargs: Any,
) -> Any:
    """Points to frequencies: out[k] = Σ data[j] exp(±i (s[k] x[j] + t[k] y[j]))."""
    return once(3, (x, y), ("data", data), out, eps, isign, kwargs, targets=(s, t))


def nufft3d1(
    x: Any,
    y: Any,
    z: Any,
    data: Any,
    n_modes: int | Iterable[int] | None = None,
    out: Any = None,
    eps: float = 1e-6,
    isign: int = 1,
    **kwargs: Any,
) -> Any:
    """Points to modes: out[k1, k2, k3] = Σ data[j] exp(±i (k1 x[j] + k2 y[j] + k3 z[j]))."""
    return once(1, (x, y, z), ("data", data), out, eps, isign, kwargs, n_modes=n_modes)


def nufft3d2(
    x: Any,
    y: Any,
    z: Any,
    data: Any,
    out: Any = None,
    eps: float = 1e-6,
    isign: int = -1,
    **kwargs: Any,
) -> Any:
    """Modes to points: out[j] = Σ data[k1, k2, k3] exp(±i (k1 x[j] + k2 y[j] + k3 z[j]))."""
    return once(2, (x, y, z), ("data", data), out, eps, isign, kwargs)


def nufft3d3(
    x: Any,
    y: Any,
    z: Any,
    data: Any,
    s: Any,
    t: Any,
    u: Any,
    out: Any = None,
    eps: float = 1e-6,
    isign: int = 1,
    **kwargs: Any,
) -> Any:
    """Points to frequencies: out[k] = Σ data[j] exp(±i (s[k] x[j] + t[k] y[j] + u[k] z[j]))."""
    return once(3, (x, y, z), ("data", data), out, eps, isign, kwargs, targets=(s, t, u))
