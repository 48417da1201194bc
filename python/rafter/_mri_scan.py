"""A scan's arithmetic on either device. It needs no mri-nufft, which `mri` adapts it to."""

from __future__ import annotations

import importlib.util
import math
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np

from ._arguments import type_name
from ._frameworks import Framework, framework_named, framework_of
from ._nufft import _run
from ._nufft_arrays import POINTS, read
from .cufinufft import Plan

# Density weights depend on the kernel, so it is made to resemble the one that FINUFFT 2.6 has by
# default. At an upsampling of 2 this tolerance gives the same 7 cells, in either precision.
_DENSITY_TOLERANCE = 2e-6
# Both are prolate functions, of bandwidth pi width (1 - 1 / (2 upsampling)) less a margin. Taking
# this from 1 / upsampling makes up for Rafter's margin at that width, which is larger by 0.321.
_DENSITY_SHIFT = 2 * 0.321 / (7 * math.pi)


class Place(NamedTuple):
    """A framework and a device."""

    package: str
    device: str

    @staticmethod
    def of(array: Any) -> Place:
        package = framework_of(array).package
        if package == "cupy":
            return Place(package, f"cuda:{array.device.id}")
        return Place(package, str(array.device) if package == "torch" else "cpu")

    @property
    def framework(self) -> Framework:
        return framework_named(self.package)

    def on(self, device: str | None) -> Place:
        """The same framework if it reaches that device, and otherwise one that does."""
        if device is None:
            return self
        if self.package == "torch" or (self.package == "cupy" and device != "cpu"):
            return Place(self.package, device)
        return Place("numpy" if device == "cpu" else _gpu_package(device), device)

    def current(self) -> AbstractContextManager[object]:
        """CuPy computes on its current device, wherever the arrays are."""
        if self.package != "cupy":
            return nullcontext()
        number = int(self.device.removeprefix("cuda:"))
        context: AbstractContextManager[object] = self.framework.module.cuda.Device(number)
        return context

    def take(self, array: Any, dtype: str) -> Any:
        """The array itself if it is here with that type, and otherwise a copy."""
        framework = self.framework
        if Place.of(array) != self:
            # PyTorch takes neither negative strides nor another byte order.
            array = framework.from_numpy(np.ascontiguousarray(on_host(array), dtype), self.device)
        elif self.package == "torch":
            array = array.detach()
        return array if type_name(array) == dtype else framework.converted(array, dtype)


def _gpu_package(device: str) -> str:
    for package in ("cupy", "torch"):
        if importlib.util.find_spec(package):
            return package
    raise ImportError(f"device is {device}, but moving NumPy's arrays there needs CuPy or PyTorch")


def on_host(array: Any) -> Any:
    return np.asarray(framework_of(array).to_numpy(array))


class _Plan(Plan):
    """Unlike the peers' plans it takes a batch of any length, since the coils can change."""

    def take(self, place: Place, samples: Any) -> None:
        axes = place.take(samples.T, str(samples.dtype))
        self._set_points(place.framework, dict(zip(POINTS, axes, strict=False)))

    def run(self, data: Any, out: Any, adjoint: bool) -> None:
        assert self._state
        framework = framework_of(data)
        _run(framework, self._state, "data", read(framework, "data", data), out, adjoint)


class Scan:
    """Maps images to coils' samples and back, wherever the arrays are.

    Arrays have all their axes, and the scan's type: [batch, coils, *shape], with one coil if there
    are maps, and [batch, coils, samples]. Each device gets its plan, and a copy of any maps and
    weights that are elsewhere, when it is first used.
    """

    def __init__(
        self, shape: tuple[int, ...], dtype: str, n_trans: int | None, options: Mapping[str, Any]
    ) -> None:
        self._shape, self._dtype, self._n_trans, self._options = shape, dtype, n_trans, options
        self._given: dict[str, Any] = {}
        self._copies: dict[str, dict[Place, Any]] = {}
        self._plans: dict[str, _Plan] = {}
        self._with_samples: set[str] = set()
        # As mri-nufft scales each direction.
        self._scale = 1 / math.sqrt(math.prod(shape) * 2 ** len(shape))
        # A bad option is refused now.
        self._new_plan()

    def set_samples(self, samples: Any) -> None:
        """NumPy's [samples, dim], in radians a pixel."""
        self._samples, self._with_samples = samples, set()

    def set_factor(self, name: str, array: Any) -> None:
        """`"maps"` is [coils, *shape], and `"weights"` is [samples]. Either may be None."""
        self._given[name], self._copies[name] = array, {}

    def forward(self, images: Any, place: Place) -> Any:
        plan, maps = self._plan(place), self._factor("maps", place)
        shape = (len(images), images.shape[1] if maps is None else len(maps), len(self._samples))
        out = place.framework.empty_like(images, shape)
        if maps is None:
            images, flat = _as_one_batch(images), _as_one_batch(out)
            for coils in self._passes(len(images)):
                plan.run(images[coils], flat[coils], adjoint=False)
        else:
            for batch in range(len(images)):
                for coils in self._passes(len(maps)):
                    plan.run(maps[coils] * images[batch], out[batch, coils], adjoint=False)
        out *= self._scale
        return out

    def adjoint(self, values: Any, place: Place) -> Any:
        plan, maps = self._plan(place), self._factor("maps", place)
        weights, empty = self._factor("weights", place), place.framework.empty_like

        def grid(coils: Any, out: Any) -> Any:
            plan.run(coils if weights is None else coils * weights, out, adjoint=True)
            return out

        out = empty(values, (len(values), values.shape[1] if maps is None else 1, *self._shape))
        if maps is None:
            values, flat = _as_one_batch(values), _as_one_batch(out)
            for coils in self._passes(len(values)):
                grid(values[coils], flat[coils])
        else:
            out[...] = 0
            for batch in range(len(values)):
                for coils in self._passes(len(maps)):
                    seen = grid(values[batch, coils], empty(values, tuple(maps[coils].shape)))
                    seen *= maps[coils].conj()
                    out[batch, 0] += seen.sum(0)
        out *= self._scale
        return out

    def _passes(self, count: int) -> Iterator[slice]:
        step = self._n_trans or count
        return (slice(first, first + step) for first in range(0, count, step))

    def _new_plan(self) -> _Plan:
        return _Plan(2, self._shape, dtype=self._dtype, **self._options)

    def _plan(self, place: Place) -> _Plan:
        """Samples are set at first use, so that a device which is no longer used costs nothing."""
        if place.device not in self._plans:
            self._plans[place.device] = self._new_plan()
        plan = self._plans[place.device]
        if place.device not in self._with_samples:
            plan.take(place, self._samples)
            self._with_samples.add(place.device)
        return plan

    def _factor(self, name: str, place: Place) -> Any:
        if (given := self._given.get(name)) is None:
            return None
        # Weights are real, and making them complex would copy them at each call.
        dtype = self._dtype if "complex" in type_name(given) else str(np.finfo(self._dtype).dtype)
        # A converted copy would miss a change to the caller's array.
        if Place.of(given).device == place.device == "cpu" or Place.of(given) == place:
            return place.take(given, dtype)
        if place not in self._copies[name]:
            self._copies[name][place] = place.take(given, dtype)
        return self._copies[name][place]


def _as_one_batch(array: Any) -> Any:
    return array.reshape(array.shape[0] * array.shape[1], *array.shape[2:])


def density_weights(
    samples: Any,
    shape: tuple[int, ...],
    place: Place,
    iterations: int,
    upsampling: float,
    normalize: bool,
    options: Mapping[str, Any],
) -> Any:
    """Pipe and Menon's iteration: divide the weights by their own blur, until that is flat."""
    dtype = str(np.result_type(samples.dtype, "complex64"))
    if not 1 < upsampling < math.inf:
        raise ValueError(f"osf is {upsampling}, but it must be finite and above 1")
    # No kernel is made for more than 3.
    shifted = 1 / (1 / min(upsampling, 3) - _DENSITY_SHIFT)
    kernel = {"eps": _DENSITY_TOLERANCE, "spreadinterponly": 1, "upsampfac": shifted}
    blur, scan = Scan(shape, dtype, None, {**kernel, **options}), Scan(shape, dtype, None, options)
    blur.set_samples(samples)
    scan.set_samples(samples)
    with place.current():
        weights = place.take(np.ones((1, 1, len(samples))), dtype)
        for _ in range(iterations):
            weights /= abs(blur.forward(blur.adjoint(weights, place), place))
        if normalize:
            # A flat image then keeps its brightness.
            flat = place.take(np.ones((1, 1, *shape)), dtype)
            weights /= abs(scan.adjoint(weights * scan.forward(flat, place), place)).mean()
        return on_host(weights)[0, 0].real.copy()
