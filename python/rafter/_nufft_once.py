"""What `nufft1d1` to `nufft3d3` share: a plan that is made for one call."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from . import _nufft_arrays as arrays
from . import _nufft_options as options
from ._arguments import wrong_shape
from ._frameworks import Framework, framework_of
from ._nufft import BasePlan, on_stream
from ._nufft_arrays import POINTS, TARGETS, Shape


def _modes_of(name: str, array: Any, dim: int) -> Shape:
    if array.ndim < dim:
        raise wrong_shape(name, array, f"the modes have {dim} axes")
    return tuple(array.shape[-dim:])


def _wanted_modes(framework: Framework, n_modes: Any, out: Any, dim: int) -> Shape:
    if n_modes is not None:
        return options.mode_counts("n_modes", n_modes, dim)
    if out is None:
        raise TypeError("a type 1 transform needs n_modes or out")
    framework.require_own((out,), ("out",))
    return _modes_of("out", out, dim)


def once(
    nufft_type: int,
    points: tuple[Any, ...],
    values: tuple[str, Any],
    out: Any,
    eps: float,
    isign: int,
    given: Mapping[str, Any],
    *,
    n_modes: Any = None,
    targets: tuple[Any, ...] = (),
) -> Any:
    """One transform or batch, in the precision of its inputs. `values` has its name."""
    (name, data), dim, framework = values, len(points), framework_of(points[0])
    coordinates = dict(zip(POINTS, points, strict=False)) | dict(
        zip(TARGETS, targets, strict=False)
    )
    placement = options.placement(given)
    with on_stream(placement, framework, points[0]):
        named = arrays.coordinates(framework, coordinates, nufft_type, dim)
        data = arrays.read(framework, name, data)
        if nufft_type == 2:
            modes = _modes_of(name, data, dim)
        else:
            modes = _wanted_modes(framework, n_modes, out, dim) if nufft_type == 1 else (1,) * dim
        batch = arrays.batch_of(name, data, modes if nufft_type == 2 else (len(named["x"]),), None)
        double = arrays.call_for_double(data, *named.values())
        transform = options.transform(nufft_type, modes, eps, isign, double, given)
        plan = BasePlan(transform, math.prod(batch), placement)
        plan._set_points(framework, named)
        return plan._execute(name, data, out, adjoint=False)
