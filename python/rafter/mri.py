"""Importing this gives mri-nufft the backend `"rafter"`, on the CPU and on GPUs."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from . import _native
from ._arguments import integer, optional
from ._devices import device_id
from ._frameworks.base import package_of
from ._mri_scan import Place, Scan, density_weights, on_host
from ._optional import require

__all__ = ["Operator"]

_Base: Any = require("mrinufft.operators", __name__, "mri-nufft").FourierOperatorBase

# mri-nufft takes samples that are all nearer to 0 than this for cycles, and others for radians.
_MOST_CYCLES = 0.5 + 1e-4

# These tune the cufinufft backend alone.
_IGNORED = ("smaps_cached", "verbose")


def _require_array(name: str, value: Any) -> None:
    if package_of(value) is None:
        raise TypeError(
            f"{name} is a {type(value).__name__}, but it must be a NumPy, PyTorch or CuPy array"
        )


def _read_samples(samples: Any, dim: int) -> Any:
    """A copy on the host, as [samples, dim]."""
    _require_array("samples", samples)
    values = on_host(samples)
    if values.ndim < 2 or values.shape[-1] != dim:
        raise ValueError(f"samples has shape {values.shape}, but in {dim}D it must be [..., {dim}]")
    if values.dtype.kind not in "fiu":
        raise TypeError(f"samples is {values.dtype}, but it must hold real numbers")
    single = values.dtype.kind == "f" and values.itemsize <= 4
    values = np.array(values.reshape(-1, dim), "float32" if single else "float64", order="F")
    if not np.isfinite(values).all():
        sample = np.isfinite(values).all(1).argmin()
        raise ValueError(f"sample {sample} is {values[sample].tolist()}, but it must be finite")
    return values


def _are_cycles(samples: Any) -> bool:
    return bool(samples.size and abs(samples).max() < _MOST_CYCLES)


def _choose_device(device: object, samples: Any, options: dict[str, Any]) -> str | None:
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


def _pipe(
    samples: Any,
    shape: tuple[int, ...],
    max_iter: int = 10,
    osf: float = 2,
    normalize: bool = True,
    *,
    device: object,
    **options: Any,
) -> Any:
    try:
        place = Place.of(samples).on(_choose_device(device, samples, options))
        iterations = integer("max_iter", max_iter, 0)
        return density_weights(samples, shape, place, iterations, osf, normalize, options)
    except ValueError as error:
        raise ValueError(f"cannot estimate the density for shape {shape}: {error}") from None


class Operator(_Base):  # type: ignore[misc]
    """What `mrinufft.get_operator("rafter")` returns. It takes the finufft backend's arguments.

    Arrays are NumPy's, PyTorch's or CuPy's, and a result is of its input's kind and on its device.
    The work runs on `device`. None is the samples' GPU if they are on one, and otherwise wherever
    each call's data is. `n_trans` is the most coils to transform at once, by default all of them.
    Other options, such as `eps`, are those of `rafter.finufft.Plan`.
    """

    backend = "rafter"
    available = True
    autograd_available = True

    _density_method: Any

    def __init__(
        self,
        samples: Any,
        shape: Any,
        density: Any = False,
        n_coils: int = 1,
        n_batchs: int = 1,
        n_trans: int | None = None,
        smaps: Any = None,
        squeeze_dims: bool = True,
        *,
        device: object = None,
        **kwargs: Any,
    ) -> None:
        super().__init__()
        options = {name: value for name, value in kwargs.items() if name not in _IGNORED}
        self.shape = tuple(integer(f"shape[{i}]", size, 1) for i, size in enumerate(shape))
        self.n_coils, self.n_batchs, self.squeeze_dims = n_coils, n_batchs, squeeze_dims
        points = _read_samples(samples, self.ndim)
        self.dtype, self._mirrored = points.dtype, False
        self._device = _choose_device(device, samples, options)
        self._n_trans = optional("n_trans", n_trans, 1) or None
        self._scan = Scan(self.shape, str(self.cpx_dtype), self._n_trans, options)
        self.update_samples(points)
        self.compute_density(density)
        self.compute_smaps(smaps)

    def update_samples(self, new_samples: Any, *, unsafe: bool = False) -> None:
        """Take a copy of any number of new samples. With `unsafe` they are always radians.

        A density that was estimated is estimated again, and one that was given is dropped.
        """
        samples = _read_samples(new_samples, self.ndim)
        if not unsafe and _are_cycles(samples):
            warnings.warn("Samples will be rescaled by 2 pi: all lie within 0.5", stacklevel=2)
            samples = samples * 2 * np.pi
        samples = samples.astype(self.dtype, copy=False)
        density = self._density_method(samples, self.shape) if self._density_method else None
        self._samples = samples
        self._scan.set_samples(samples)
        self.density = density

    def compute_density(self, method: Any = None) -> None:
        """As for any backend, and `"pipe"` is this one's unless another is named."""
        if method is None or method is False or package_of(method):
            self.density = None if method is False else method
            self._density_method = None
            return
        method = {"name": "pipe"} if method is True or method == "pipe" else method
        if isinstance(method, dict) and method.get("name") == "pipe":
            options = {name: value for name, value in method.items() if name != "name"}
            if options.pop("backend", self.backend) == self.backend:
                options.setdefault("device", self._device)
                method = partial(_pipe, **options)
        # The base class would keep the first method for ever.
        earlier, self._density_method = self._density_method, None
        try:
            super().compute_density(method)
        finally:
            self._density_method = self._density_method or earlier

    def compute_smaps(self, method: Any = None) -> None:
        if package_of(method):
            fits = math.prod(method.shape) == self.n_coils * math.prod(self.shape)
            bare = fits and method.ndim != self.ndim + 1
            self.smaps = method.reshape(self.n_coils, *self.shape) if bare else method
        else:
            super().compute_smaps(method)

    @property
    def n_trans(self) -> int:
        """The most coils that are transformed at once."""
        return self._n_trans or int(self.n_batchs * self.n_coils)

    @property
    def density(self) -> Any:
        """[samples], or None. `adj_op` weights its input by it."""
        return self._density

    @density.setter
    def density(self, weights: Any) -> None:
        if weights is not None:
            _require_array("density", weights)
            if (found := tuple(weights.shape)) != (self.n_samples,):
                raise ValueError(f"density has shape {found}, but it must be {(self.n_samples,)}")
        self._density = weights
        self._scan.set_factor("weights", weights)

    @property
    def smaps(self) -> Any:
        """[coils, *shape], or None."""
        return self._smaps

    @smaps.setter
    def smaps(self, maps: Any) -> None:
        if maps is not None:
            _require_array("smaps", maps)
            if (found := tuple(maps.shape))[1:] != self.shape or not len(maps):
                raise ValueError(f"smaps has shape {found}, but each coil's must be {self.shape}")
            if len(maps) != self.n_coils:
                warnings.warn(f"n_coils becomes {len(maps)}, to match smaps", stacklevel=2)
                self.n_coils = len(maps)
        self._smaps = maps
        self._scan.set_factor("maps", maps)

    def op(self, data: Any, ksp: Any = None) -> Any:
        """From images to each coil's samples, which are also written to `ksp` if it is given."""
        place = self._place_for("data", data)
        with place.current():
            images = self._images("data", data, place)
            if self._mirrored:
                return self._result(self._scan.forward(images.conj(), place).conj(), data, ksp)
            return self._result(self._scan.forward(images, place), data, ksp)

    def adj_op(self, coeffs: Any, img: Any = None) -> Any:
        """From each coil's samples to images, which are also written to `img` if it is given."""
        place = self._place_for("coeffs", coeffs)
        with place.current():
            images = self._scan.adjoint(self._values("coeffs", coeffs, place), place)
            return self._result(images, coeffs, img)

    def data_consistency(self, image_data: Any, obs_data: Any) -> Any:
        """`adj_op(op(image_data) - obs_data)`, with the samples kept on the device."""
        place = self._place_for("image_data", image_data)
        with place.current():
            residual = self._scan.forward(self._images("image_data", image_data, place), place)
            residual -= self._values("obs_data", obs_data, place)
            return self._result(self._scan.adjoint(residual, place), image_data, None)

    @contextmanager
    def grad_traj_plan(self) -> Iterator[None]:
        """Within it, `op` has the other sign and conjugate maps, as mri-nufft's autograd asks."""
        self._mirrored = True
        try:
            yield
        finally:
            self._mirrored = False

    @classmethod
    def pipe(cls, kspace_loc: Any, volume_shape: Any, *args: Any, **kwargs: Any) -> Any:
        """Estimate density weights, as a NumPy array. `mrinufft.density.pipe` calls this.

        It takes `max_iter=10`, `osf=2`, `normalize=True`, `device`, and a plan's options.
        """
        samples = _read_samples(kspace_loc, len(volume_shape))
        samples = samples * 2 * np.pi if _are_cycles(samples) else samples
        device = _choose_device(kwargs.pop("device", None), kspace_loc, kwargs)
        return _pipe(samples, tuple(volume_shape), *args, device=device, **kwargs)

    def _place_for(self, name: str, array: Any) -> Place:
        _require_array(name, array)
        return Place.of(array).on(self._device)

    def _images(self, name: str, array: Any, place: Place) -> Any:
        _check_shape(name, array, self.img_full_shape)
        return place.take(array, str(self.cpx_dtype)).reshape(self.img_full_shape)

    def _values(self, name: str, array: Any, place: Place) -> Any:
        _check_shape(name, array, self.ksp_full_shape)
        return place.take(array, str(self.cpx_dtype)).reshape(self.ksp_full_shape)

    def _result(self, result: Any, like: Any, out: Any) -> Any:
        if out is not None:
            _check_shape("the output", out, tuple(result.shape))
            if not str(out.dtype).endswith(str(self.cpx_dtype)):
                raise TypeError(f"the output is {out.dtype}, but the result is {self.cpx_dtype}")
            out[...] = Place.of(out).take(result, str(self.cpx_dtype)).reshape(out.shape)
        return self._safe_squeeze(Place.of(like).take(result, str(self.cpx_dtype)))


def _check_shape(name: str, array: Any, full: tuple[int, ...]) -> None:
    """The axes of the batch and the coils may be merged, or left out if their length is 1."""
    _require_array(name, array)
    found, tail = tuple(array.shape), full[2:]
    front = [size for size in found[: -len(tail)] if size != 1]
    allowed = ([size for size in full[:2] if size != 1], [full[0] * full[1]])
    if found[-len(tail) :] != tail or front not in allowed:
        raise ValueError(f"{name} has shape {found}, but it must be {full}")
