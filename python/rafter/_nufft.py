"""Fourier sums at scattered points: the plan that `finufft` and `cufinufft` share."""

from __future__ import annotations

import copy
import importlib
import re
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from . import _native
from . import _nufft_arrays as arrays
from . import _nufft_options as options
from ._devices import device_id
from ._frameworks import Framework, framework_of
from ._nufft_arrays import POINTS, TARGETS, Shape
from ._nufft_pickling import Packed, agree, pack
from ._pickles import State, check_version, state_of
from ._queues import queue_for
from ._scratch import run_with_scratch

# How the library's messages name its arguments.
_INPUT = r"^in\b|\bin(?=,)"
_COORDINATES = {
    rf"{member}\[{axis}\]": name
    for member, names in (("points", POINTS), ("targets", TARGETS))
    for axis, name in enumerate(names)
}
_ANYWHERE = options.Placement(None, None)
_OWN = ("_transform", "_n_trans", "_placement", "_dtype", "_state")
_CHANGED = (
    "the plan cannot be pickled or copied, since the arrays that setpts took have changed: call "
    "setpts again, or give it copies"
)


@dataclass(frozen=True, kw_only=True)
class NufftInfo:
    """What a plan has chosen. It can change with the points."""

    device: str
    tolerance: float
    """The one that is met: `eps`, or else the best that the precision allows."""
    plan_bytes: int
    """That the plan holds on its device, apart from the arrays that `setpts` was given."""
    scratch_bytes: int
    """That a transform takes besides: enough for `execute` and for `execute_adjoint`."""
    grid: tuple[int, ...]
    upsampling: float
    kernel_width: int
    fft: str
    """`"fftw"`, `"builtin"` or `"cufft"`; empty while the plan has no use for one."""


class _State(NamedTuple):
    """It is replaced whole, so that other threads never see half of a change."""

    handle: _native._Plan
    device: int
    shapes: tuple[Shape, Shape] | None
    """Of one transform's input and output, once there are points."""
    points: Mapping[str, Any] = {}
    """The caller's own arrays, for pickling: the library keeps them only sorted and folded."""


def _renamed(error: ValueError, names: Mapping[str, str]) -> ValueError:
    """The library's message, with the caller's name for what each pattern finds."""
    message = str(error)
    for pattern, name in names.items():
        message = re.sub(pattern, name, message)
    return ValueError(message)


def on_stream(
    placement: options.Placement, framework: Framework, array: Any
) -> AbstractContextManager[object]:
    """Conversions and allocations must be ordered with the work, so they follow gpu_stream."""
    if placement.stream is None or not isinstance(array, framework.array_type):
        return nullcontext()
    return framework.on_stream(array, placement.stream)


def set_points(queue: _native._Queue, plan: _native._Plan, views: _native._Views, dim: int) -> None:
    """The first points on a GPU make the library look for cuFFT, but it knows no `sys.path`."""
    try:
        _native.nufft_set_points(queue, plan, views, dim)
    except RuntimeError as error:
        if "nufft needs cuFFT" not in str(error):
            raise
        from . import _cufft

        if not _cufft.load():
            raise
        _native.nufft_set_points(queue, plan, views, dim)


class BasePlan:
    def __init__(
        self, transform: options.Transform, n_trans: int, placement: options.Placement
    ) -> None:
        self._transform, self._n_trans, self._placement = transform, n_trans, placement
        self._dtype = "complex128" if transform.is_double else "complex64"
        self._state: _State | None = None

    @property
    def type(self) -> int:
        return self._transform.type

    @property
    def dtype(self) -> Any:
        """As NumPy's dtype."""
        return importlib.import_module("numpy").dtype(self._dtype)

    @property
    def dim(self) -> int:
        return len(self._transform.modes)

    @property
    def n_modes(self) -> tuple[int, ...]:
        return self._transform.modes

    @property
    def n_trans(self) -> int:
        return self._n_trans

    @property
    def info(self) -> NufftInfo:
        """The tolerance that is met, the memory, and the grid. The peers have no such thing."""
        handle, device, shapes, _ = self._state or self._make_early()
        tolerance, upsampling, grid, held, scratch, width, fft = _native.nufft_describe(handle)
        if shapes:
            double, batches = self._transform.is_double, [(self._n_trans, *one) for one in shapes]
            scratch = _native.nufft_scratch_bytes(
                queue_for(device), handle, device, double, *batches
            )
        return NufftInfo(
            device=device_id(device),
            tolerance=tolerance,
            plan_bytes=held,
            scratch_bytes=scratch,
            grid=grid[: self.dim],
            upsampling=upsampling,
            kernel_width=width,
            fft=fft,
        )

    def setpts(
        self,
        x: Any = None,
        y: Any = None,
        z: Any = None,
        s: Any = None,
        t: Any = None,
        u: Any = None,
    ) -> None:
        """Take the points, and for type 3 the target frequencies `s`, `t` and `u`.

        Each is a vector of real numbers, and `x` goes with the first axis of the modes. They are
        copied, so they may change afterwards. The plan moves to their device. Any finite
        coordinate will do. A NaN or an infinity gives a `ValueError`, and changes nothing.

        The plan also keeps references to the arrays, which only pickling and copying read. Those
        raise a `RuntimeError` if the arrays have changed.
        """
        framework = framework_of(x)
        given = {"x": x, "y": y, "z": z, "s": s, "t": t, "u": u}
        with on_stream(self._placement, framework, x):
            named = arrays.coordinates(framework, given, self.type, self.dim)
            self._set_points(framework, named, {name: given[name] for name in named})

    def execute(self, data: Any, out: Any = None) -> Any:
        """Transform `data`, and return `out`, or else a new array of the same kind.

        Values at points are [M], at type 3's targets [N], and at modes `n_modes`. In front is an
        axis of `n_trans`, which may be left out if that is 1. Real or less precise data is
        converted to the plan's dtype. Both arrays may have any strides, and must not overlap.
        """
        return self._execute("data", data, out, adjoint=False)

    def execute_adjoint(self, data: Any, out: Any = None) -> Any:
        """Apply the conjugate transpose of `execute`, whose shapes it exchanges."""
        return self._execute("data", data, out, adjoint=True)

    def __getstate__(self) -> State:
        state = self._state
        packed = self._packed(state)._asdict() if state and state.points else None
        settings = {"n_trans": self._n_trans, "gpu_device_id": self._placement.device}
        return state_of(self, _OWN, transform=self._transform._asdict(), points=packed, **settings)

    def __setstate__(self, state: State) -> None:
        """The points go back to their GPU if it is here, and otherwise to the CPU."""
        check_version(state)
        placement = options.Placement(state["gpu_device_id"], state.get("gpu_stream"))
        BasePlan.__init__(
            self, options.Transform(**state["transform"]), state["n_trans"], placement
        )
        vars(self).update(state["attributes"])
        packed = state["points"] and Packed(**state["points"])
        if packed and packed.has_gpu():
            BasePlan.setpts(self, **packed.at_home())
        elif packed:
            self._placement = _ANYWHERE
            BasePlan.setpts(self, **packed.axes)

    def __copy__(self) -> BasePlan:
        """It keeps gpu_stream, which a pickle drops: that is an address in this process."""
        twin = object.__new__(self.__class__)
        twin.__setstate__(self.__getstate__() | {"gpu_stream": self._placement.stream})
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> BasePlan:
        twin = memo[id(self)] = self.__copy__()
        vars(twin).update(copy.deepcopy(state_of(self, _OWN)["attributes"], memo))
        return twin

    def _packed(self, state: _State) -> Packed:
        """The caller's arrays, if a plan that is made from them now does what this one does."""
        framework, twin = framework_of(state.points["x"]), BasePlan(self._transform, 1, _ANYWHERE)
        try:
            packed = pack(state.points, self._transform, state.device)
            twin._set_points(framework, packed.at_home())
        except (TypeError, ValueError) as error:
            raise RuntimeError(_CHANGED) from error
        assert twin._state
        assert state.shapes
        if twin._state.shapes != state.shapes:
            raise RuntimeError(_CHANGED)
        # These directions give each point or target an output of its own, so no sum can hide one.
        for adjoint in {1: [True], 2: [False], 3: [True, False]}[self.type]:
            ours, theirs = (
                partial(_probe, framework, one, adjoint) for one in (state, twin._state)
            )
            if not agree(ours, theirs, state.shapes[adjoint], self._dtype):
                raise RuntimeError(_CHANGED)
        return packed

    def _make_early(self) -> _State:
        """Before any points have said where: on the CPU, unless an option names a GPU."""
        device = _native.CPU if self._placement.device is None else self._placement.device
        state = _State(_native.nufft_create(queue_for(device), *self._transform), device, None)
        self._state = self._state or state
        return self._state

    def _check_device(self, device: int) -> None:
        wanted, stream = self._placement
        if wanted not in (None, device):
            raise ValueError(f"x is on {device_id(device)}, but gpu_device_id is {wanted}")
        if stream is not None and device == _native.CPU:
            raise ValueError("x is on cpu, but gpu_stream asks for a GPU")

    def _set_points(
        self, framework: Framework, named: dict[str, Any], kept: Mapping[str, Any] = {}
    ) -> None:
        views = framework.views(arrays.of_one_type(framework, [*named.values()]), tuple(named))
        device, state = _native.first_device(views), self._state
        self._check_device(device)
        queue = framework.queue(device)
        if state and state.device == device:
            handle = state.handle
        else:
            handle = _native.nufft_create(queue, *self._transform)
        try:
            set_points(queue, handle, views, self.dim)
        except ValueError as error:
            raise _renamed(error, _COORDINATES) from None
        points = (len(named["x"]),)
        others = (len(named["s"]),) if self.type == 3 else self.n_modes
        shapes = (others, points) if self.type == 2 else (points, others)
        self._state = _State(handle, device, shapes, kept)

    def _execute(self, name: str, data: Any, out: Any, adjoint: bool) -> Any:
        state, framework, count = self._state, framework_of(data), self._n_trans
        if not (state and state.shapes):
            raise RuntimeError("the plan has no points: call setpts first")
        in_shape, out_shape = state.shapes[::-1] if adjoint else state.shapes
        with on_stream(self._placement, framework, data):
            data, batch = arrays.checked_data(framework, name, data, self._dtype, in_shape, count)
            if out is not None:
                out = arrays.checked_out(framework, out, self._dtype, out_shape, count)
            # Several axes of a caller's batch cannot always be viewed as one.
            direct = out is not None and out.ndim <= len(out_shape) + 1
            result = out if direct else framework.empty_like(data, (*batch, *out_shape))
            flat = () if count == 1 and not batch else (count,)
            ends = arrays.shaped(data, flat + in_shape), arrays.shaped(result, flat + out_shape)
            _run(framework, state, name, *ends, adjoint)
            if out is not None and not direct:
                out[...] = result.reshape(out.shape)
        return result if out is None else out


def _run(
    framework: Framework, state: _State, name: str, data: Any, out: Any, adjoint: bool
) -> None:
    views = framework.views((data,), (name,)), framework.views((out,), ("out",), written=True)
    for what, view in zip((name, "out"), views, strict=True):
        if (device := _native.first_device(view)) != state.device:
            raise ValueError(
                f"{what} is on {device_id(device)}, but the points are on {device_id(state.device)}"
            )
    call = (framework.queue(state.device), state.handle, *views, adjoint)
    try:
        run_with_scratch(_native.nufft_execute, call, framework, data)
    except ValueError as error:
        raise _renamed(error, {_INPUT: name}) from None


def _probe(framework: Framework, state: _State, adjoint: bool, values: Any) -> Any:
    """One transform on the plan's device, from and to NumPy's arrays."""
    assert state.shapes
    data = framework.from_numpy(values, device_id(state.device))
    out = framework.empty_like(data, state.shapes[not adjoint])
    _run(framework, state, "data", data, out, adjoint)
    return framework.to_numpy(out)
