"""Importing this gives mri-nufft the backend `"rafter"`, on the CPU and on GPUs."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from ._arguments import integer, integers, optional, type_name, wrong_shape
from ._frameworks.base import package_of
from ._mri_arguments import are_cycles, check_shape, choose_device, read_samples, require_array
from ._mri_scan import Place, Scan, density_weights
from ._optional import require
from ._pickles import State, check_version, if_present, state_of

__all__ = ["Operator"]

_Base: Any = require("mrinufft.operators", __name__, "mri-nufft").FourierOperatorBase

# These tune the cufinufft backend alone.
_IGNORED = ("smaps_cached", "verbose")

# A pickle holds the arguments that make these attributes.
_OWN = (
    *("_shape", "_dtype", "_samples", "_n_coils", "_n_batchs", "_smaps", "squeeze_dims"),
    *("_density", "_density_method", "_n_trans", "_device", "_options", "_scan", "_mirrored"),
)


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
        place = Place.of(samples).on(choose_device(device, samples, options))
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
        self.shape = tuple(integers("shape", list(shape), 1))
        self.n_coils, self.n_batchs, self.squeeze_dims = n_coils, n_batchs, squeeze_dims
        points = read_samples(samples, self.ndim)
        self.dtype, self._mirrored = points.dtype, False
        self._device = choose_device(device, samples, options)
        self._n_trans, self._options = optional("n_trans", n_trans, 1) or None, options
        self._scan = Scan(self.shape, str(self.cpx_dtype), self._n_trans, options)
        self.update_samples(points)
        self.compute_density(density)
        self.compute_smaps(smaps)

    def update_samples(self, new_samples: Any, *, unsafe: bool = False) -> None:
        """Take a copy of any number of new samples. With `unsafe` they are always radians.

        A density that was estimated is estimated again, and one that was given is dropped.
        """
        samples = read_samples(new_samples, self.ndim)
        if not unsafe and are_cycles(samples):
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
            require_array("density", weights)
            if tuple(weights.shape) != (self.n_samples,):
                raise wrong_shape("density", weights, f"it must be [{self.n_samples}]")
        self._density = weights
        self._scan.set_factor("weights", weights)

    @property
    def smaps(self) -> Any:
        """[coils, *shape], or None."""
        return self._smaps

    @smaps.setter
    def smaps(self, maps: Any) -> None:
        if maps is not None:
            require_array("smaps", maps)
            if tuple(maps.shape)[1:] != self.shape or not len(maps):
                raise wrong_shape("smaps", maps, f"each coil's must be {list(self.shape)}")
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
    def pipe(
        cls,
        kspace_loc: Any,
        volume_shape: Any,
        max_iter: int = 10,
        osf: float = 2,
        normalize: bool = True,
        *,
        device: object = None,
        **kwargs: Any,
    ) -> Any:
        """Estimate density weights, as a NumPy array. `mrinufft.density.pipe` calls this.

        Other options are those of `rafter.finufft.Plan`.
        """
        samples = read_samples(kspace_loc, len(volume_shape))
        samples = samples * 2 * np.pi if are_cycles(samples) else samples
        device = choose_device(device, kspace_loc, kwargs)
        return _pipe(
            samples, tuple(volume_shape), max_iter, osf, normalize, device=device, **kwargs
        )

    def __getstate__(self) -> State:
        names = ("shape", "n_coils", "n_batchs", "smaps", "squeeze_dims")
        settings = {name: getattr(self, name) for name in names} | self._options
        method = self._density_method
        return state_of(
            self,
            _OWN,
            settings=settings | {"n_trans": self._n_trans},
            device=self._device,
            samples=self.samples,
            density=self.density,
            density_method=method.keywords if getattr(method, "func", None) is _pipe else method,
        )

    def __setstate__(self, state: State) -> None:
        """The samples come last, since they are radians however small they are."""
        check_version(state)
        samples, method = state["samples"], state["density_method"]
        Operator.__init__(
            self, samples[:0], **state["settings"], device=if_present(state["device"])
        )
        Operator.update_samples(self, samples, unsafe=True)
        if isinstance(method, dict):
            method = partial(_pipe, **method | {"device": if_present(method["device"])})
        self.density, self._density_method = state["density"], method
        self.__dict__.update(state["attributes"])

    def _place_for(self, name: str, array: Any) -> Place:
        require_array(name, array)
        return Place.of(array).on(self._device)

    def _images(self, name: str, array: Any, place: Place) -> Any:
        check_shape(name, array, self.img_full_shape)
        return place.take(array, str(self.cpx_dtype)).reshape(self.img_full_shape)

    def _values(self, name: str, array: Any, place: Place) -> Any:
        check_shape(name, array, self.ksp_full_shape)
        return place.take(array, str(self.cpx_dtype)).reshape(self.ksp_full_shape)

    def _result(self, result: Any, like: Any, out: Any) -> Any:
        if out is not None:
            check_shape("the output", out, tuple(result.shape))
            if (found := type_name(out)) != str(self.cpx_dtype):
                raise ValueError(f"the output is {found}, but the result is {self.cpx_dtype}")
            out[...] = Place.of(out).take(result, str(self.cpx_dtype)).reshape(out.shape)
        return self._safe_squeeze(Place.of(like).take(result, str(self.cpx_dtype)))
