"""Turns the arguments of FINUFFT's and cuFINUFFT's plans into the library's."""

from __future__ import annotations

import importlib
import math
import operator
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ._arguments import flag, integer, wrong_type

MAX_DIM = 3

# These change only the peers' speed, their printing, or whether they refuse a tolerance.
_IGNORED = {
    *("debug", "spread_debug", "showwarn", "chkbnds", "allow_eps_too_small", "allow_tol_too_small"),
    *("nthreads", "fftw", "maxbatchsize", "spread_thread", "spread_nthr_atomic"),
    *("spread_sort", "spread_kerevalmeth", "spread_kerpad", "spread_max_sp_size"),
    *("gpu_method", "gpu_sort", "gpu_kerevalmeth", "gpu_np", "gpu_nstreams"),
    *("gpu_maxsubprobsize", "gpu_maxbatchsize"),
    *(f"gpu_{size}{axis}" for size in ("binsize", "obinsize") for axis in "xyz"),
}
# These shape the kernel, which shows in the result only when spreading or interpolating alone.
_OF_THE_KERNEL = {"upsampfac", "spread_kerformula"}
_SPREAD_ONLY = ("spreadinterponly", "gpu_spreadinterponly")
_HONOURED = ("modeord", *_SPREAD_ONLY, "gpu_device_id", "gpu_stream")


class Transform(NamedTuple):
    """In the order that the extension reads it."""

    type: int
    modes: tuple[int, ...]
    tolerance: float
    is_double: bool
    sign: int
    fft_order: bool
    spread_only: bool
    upsampling: float


class Placement(NamedTuple):
    """None leaves it to the arrays."""

    device: int | None
    stream: int | None


def _real(name: str, value: Any) -> float:
    try:
        if not isinstance(value, (str, bytes)):
            return float(value)
    except (TypeError, ValueError):
        pass
    raise wrong_type(name, value, "a real number")


def mode_counts(name: str, value: Any, dim: int | None = None) -> tuple[int, ...]:
    """One number stands for each of `dim` axes."""
    if isinstance(value, Iterable) and getattr(value, "ndim", None) != 0:
        counts = tuple(value)
        if len(counts) not in ((dim,) if dim else range(1, MAX_DIM + 1)):
            raise ValueError(f"{name} has {len(counts)} axes, but it must have {dim or '1 to 3'}")
        return tuple(_count(f"{name}[{axis}]", count) for axis, count in enumerate(counts))
    return (_count(name, value),) * (dim or 1)


def _whole(value: Any) -> Any:
    """FINUFFT's plans take 1e6 for a million, in any type of float."""
    number = value.item() if getattr(value, "ndim", None) == 0 else value
    return int(number) if isinstance(number, float) and number.is_integer() else value


def _count(name: str, value: Any) -> int:
    return integer(name, _whole(value), 0)


def _dimensions(name: str, value: Any) -> int:
    try:
        dim = operator.index(_whole(value))
    except TypeError:
        raise TypeError(
            f"{name} is {value!r}, but for type 3 it must be the number of dimensions"
        ) from None
    if not 1 <= dim <= MAX_DIM:
        raise ValueError(f"{name} is {dim}, but for type 3 it must be 1, 2 or 3 dimensions")
    return dim


def _is_double(dtype: Any) -> bool:
    name = str(dtype).removeprefix("torch.")
    if name == str(dtype):
        try:
            name = str(importlib.import_module("numpy").dtype(dtype))
        except TypeError:
            name = ""
    if name not in ("complex64", "complex128"):
        raise wrong_type("dtype", dtype, "complex64 or complex128")
    return name == "complex128"


def checked_tolerance(eps: Any) -> float:
    tolerance = _real("eps", eps)
    if not 0 <= tolerance < math.inf:
        raise ValueError(f"eps is {tolerance}, but it must be finite and not negative")
    # No error at all is a request for the best, where the library would take 0 for its default.
    return tolerance or math.ulp(0)


def _sign(isign: Any, nufft_type: int) -> int:
    if isign is None:
        return -1 if nufft_type == 2 else 1
    if math.isnan(value := _real("isign", isign)):
        raise ValueError("isign is nan, but it must be positive or negative")
    return -1 if value < 0 else 1


def _upsampling(options: Mapping[str, Any]) -> float:
    """That of the kernel which spreads or interpolates alone."""
    if formula := options.get("spread_kerformula"):
        raise ValueError(
            f"spread_kerformula is {formula!r}, which would change what spreadinterponly gives: "
            "Rafter has one kernel, so leave it out"
        )
    factor = _real("upsampfac", options.get("upsampfac", 0))
    if factor != 0 and not 1 < factor < math.inf:
        raise ValueError(
            f"upsampfac is {factor}, but with spreadinterponly it must be above 1, or 0 for 2"
        )
    return factor


def transform(
    nufft_type: int,
    modes: tuple[int, ...],
    eps: Any,
    isign: Any,
    double: bool,
    options: Mapping[str, Any],
) -> Transform:
    for name in options:
        if name not in _IGNORED and name not in _OF_THE_KERNEL and name not in _HONOURED:
            raise TypeError(
                f"{name} is not an option that Rafter takes: it honours {', '.join(_HONOURED)}, "
                "and ignores those that only tune FINUFFT or cuFINUFFT"
            )
    fft_order = bool(integer("modeord", options.get("modeord", 0), 0, 1))
    spread_only = sum(flag(name, options.get(name, False)) for name in _SPREAD_ONLY) > 0
    if nufft_type == 3:
        # The peers document that neither has an effect there.
        fft_order = spread_only = False
    upsampling = _upsampling(options) if spread_only else 0
    tolerance, sign = checked_tolerance(eps), _sign(isign, nufft_type)
    return Transform(nufft_type, modes, tolerance, double, sign, fft_order, spread_only, upsampling)


def placement(options: Mapping[str, Any]) -> Placement:
    device, stream = options.get("gpu_device_id"), options.get("gpu_stream")
    # A ctypes.c_void_p holds None for the address 0.
    if stream is not None and hasattr(stream, "value"):
        stream = stream.value or 0
    return Placement(
        None if device is None else integer("gpu_device_id", device, 0, 2**31 - 1),
        None if stream is None else integer("gpu_stream", stream, 0),
    )


def plan_arguments(
    nufft_type: Any,
    named_modes: tuple[str, Any],
    n_trans: Any,
    eps: Any,
    isign: Any,
    dtype: Any,
    options: Mapping[str, Any],
) -> tuple[Transform, int, Placement]:
    number = integer("nufft_type", nufft_type, 1, 3)
    # Type 3 has no modes, and like the peers it reports one on each axis.
    modes = (1,) * _dimensions(*named_modes) if number == 3 else mode_counts(*named_modes)
    described = transform(number, modes, eps, isign, _is_double(dtype), options)
    return described, integer("n_trans", n_trans, 1), placement(options)
