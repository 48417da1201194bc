"""Checks the arguments of mri-nufft's operator, and finds the device that they call for."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import _native
from ._arguments import integer, wrong_class, wrong_shape
from ._devices import device_id
from ._frameworks.base import package_of
from ._mri_scan import Place, on_host

# mri-nufft takes samples that are all nearer to 0 than this for cycles, and others for radians.
_MOST_CYCLES = 0.5 + 1e-4


def require_array(name: str, value: Any) -> None:
    if package_of(value) is None:
        raise wrong_class(name, value, "a NumPy, PyTorch or CuPy array")


def read_samples(samples: Any, dim: int) -> Any:
    """A copy on the host, as [samples, dim]."""
    require_array("samples", samples)
    values = on_host(samples)
    if values.ndim < 2 or values.shape[-1] != dim:
        raise wrong_shape("samples", values, f"in {dim}D it must be [..., {dim}]")
    if values.dtype.kind not in "fiu":
        raise ValueError(f"samples is {values.dtype}, but it must hold real numbers")
    single = values.dtype.kind == "f" and values.itemsize <= 4
    values = np.array(values.reshape(-1, dim), "float32" if single else "float64", order="F")
    if not np.isfinite(values).all():
        sample = np.isfinite(values).all(1).argmin()
        raise ValueError(f"sample {sample} is {values[sample].tolist()}, but it must be finite")
    return values


def are_cycles(samples: Any) -> bool:
    return bool(samples.size and abs(samples).max() < _MOST_CYCLES)


def choose_device(device: object, samples: Any, options: dict[str, Any]) -> str | None:
    """None leaves it to each call's arrays."""
    if options.pop("gpu_stream", None) is not None:
        raise TypeError("gpu_stream is not taken here: make it the framework's current stream")
    if (number := options.pop("gpu_device_id", None)) is not None:
        if device is not None:
            raise TypeError("device and gpu_device_id are both given: leave one out")
        device = f"cuda:{integer('gpu_device_id', number, 0)}"
    if device is None and (home := Place.of(samples).device) != "cpu":
        device = home
    return None if device is None else device_id(_native.find_device(str(device)))


def check_shape(name: str, array: Any, full: tuple[int, ...]) -> None:
    """The axes of the batch and the coils may be merged, or left out if their length is 1."""
    require_array(name, array)
    found, tail = tuple(array.shape), full[2:]
    front = [size for size in found[: -len(tail)] if size != 1]
    allowed = ([size for size in full[:2] if size != 1], [full[0] * full[1]])
    if found[-len(tail) :] != tail or front not in allowed:
        raise wrong_shape(name, array, f"it must be {list(full)}")
