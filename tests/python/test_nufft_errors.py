"""A bad argument is named as the caller knows it, and spoils nothing."""

import numpy as np
import pytest

from nufft_support import Sum, error
from rafter import cufinufft, finufft

X, C = np.linspace(-3, 3, 5), np.ones(5, complex)


def refused(exception, message):
    return pytest.raises(exception, match=message.replace("[", r"\["))


@pytest.mark.parametrize("module", [finufft, cufinufft])
@pytest.mark.parametrize(
    ("arguments", "exception", "message"),
    [
        ((4, 8), ValueError, "nufft_type is 4, but it must be from 1 to 3"),
        ((1, ()), ValueError, "n_modes.* has 0 axes, but it must have 1 to 3"),
        ((1, (2, 2, 2, 2)), ValueError, "n_modes.* has 4 axes"),
        ((1, (8, -1)), ValueError, "n_modes.*[1] is -1"),
        ((1, (8, 2.5)), TypeError, "n_modes.*[1] is 2.5, but it must be an integer"),
        ((1, 2**70), ValueError, f"n_modes.* is {2**70}"),
        ((3, 4), ValueError, "n_modes.* is 4, but for type 3 it must be 1, 2 or 3"),
        ((3, (8, 8)), TypeError, "for type 3 it must be the number of dimensions"),
        ((1, 8, 0), ValueError, "n_trans is 0, but it must be at least 1"),
        ((1, 8, 1e-6), TypeError, "n_trans is 1e-06, but it must be an integer"),
        ((1, 8, 1, -1), ValueError, "eps is -1.0, but it must be finite and not negative"),
        ((1, 8, 1, np.nan), ValueError, "eps is nan"),
        ((1, 8, 1, "1e-6"), TypeError, "eps is '1e-6', but it must be a real number"),
        ((1, 8, 1, 1e-6, 1j), TypeError, "isign is 1j"),
        ((1, 8, 1, 1e-6, np.nan), ValueError, "isign is nan"),
        ((1, 8, 1, 1e-6, 1, "float32"), TypeError, "dtype is 'float32', but it must be complex64"),
        ((1, 8, 1, 1e-6, 1, "fast"), TypeError, "dtype is 'fast'"),
    ],
)
def test_a_bad_plan(module, arguments, exception, message):
    with refused(exception, message):
        module.Plan(*arguments)


@pytest.mark.parametrize(
    ("points", "exception", "message"),
    [
        ({"x": X}, TypeError, "y is missing, but a type 1 plan in 2D takes x, y"),
        ({}, TypeError, "x is missing"),
        ({"x": X, "y": X, "z": X}, TypeError, "z is given, but a type 1 plan in 2D takes x, y"),
        ({"x": X, "y": X, "s": X}, TypeError, "s is given"),
        ({"x": X, "y": X[1:]}, ValueError, "y has 4 values, but x has 5"),
        ({"x": X[None], "y": X}, ValueError, "x has shape [1, 5], but it must be a vector"),
        ({"x": X, "y": C}, TypeError, "y is complex128, but it must hold real numbers"),
        ({"x": X, "y": 1.0}, TypeError, "y is a builtins.float"),
        ({"x": X, "y": np.ma.masked_less(X, 0)}, TypeError, "y is a masked array"),
        ({"x": X, "y": np.where(X > 1, np.nan, X)}, ValueError, "y holds a NaN .* position 3"),
    ],
)
def test_bad_points_leave_the_earlier_ones(random, points, exception, message):
    case = Sum(random, 1, 2)
    plan = case.plan(finufft)
    with refused(exception, message):
        plan.setpts(**points)
    assert error(plan.execute(case.data), case.exact()) <= case.most_error


@pytest.mark.parametrize(
    ("name", "value"), list(zip("xyzstu", [np.nan, np.inf, -np.inf] * 2, strict=True))
)
def test_a_coordinate_that_is_not_finite_is_located(kind, random, name, value):
    case = Sum(random, 3, 3)
    (case.points + case.targets)["xyzstu".index(name)][47] = value
    with refused(ValueError, f": {name} holds a NaN or an infinity at position 47"):
        case.call(finufft, kind.put)


@pytest.mark.parametrize(
    ("data", "out", "exception", "message"),
    [
        (C[1:], None, ValueError, "data has shape [4], but it must be [1, 5] or [5]"),
        (np.stack([C, C]), None, ValueError, "data has shape [2, 5], but it must be [1, 5]"),
        (np.array(1j), None, ValueError, "data has shape [], but"),
        (C.astype(str), None, TypeError, "data is <U.*, but it must be complex128"),
        (
            C,
            np.zeros((4, 3), complex),
            ValueError,
            "out has shape [4, 3], but it must be [1, 3, 4]",
        ),
        (C, np.zeros((3, 4), "complex64"), TypeError, "out is complex64, but the result is comp"),
        (C, np.broadcast_to(0j, (3, 4)), ValueError, "out is read-only"),
        (C, [0j] * 12, TypeError, "out is a builtins.list"),
    ],
)
def test_bad_data(data, out, exception, message):
    plan = finufft.Plan(1, (3, 4))
    plan.setpts(X, X)
    with refused(exception, message):
        plan.execute(data, out)


def test_a_batch_must_have_the_plans_length():
    plan = finufft.Plan(2, (3, 4), n_trans=2)
    plan.setpts(X, X)
    with refused(ValueError, "data has shape [5], but it must be [2, 5]$"):
        plan.execute_adjoint(C)


def test_a_single_plan_does_not_round_double_data():
    plan = cufinufft.Plan(1, 8)
    plan.setpts(X)
    with refused(TypeError, "data is complex128, but the plan is complex64"):
        plan.execute(C)


def test_out_must_not_overlap_the_data():
    data = C.copy()
    with refused(ValueError, "out shares memory with data,"):
        cufinufft.nufft1d1(X, data, out=data)
    np.testing.assert_array_equal(data, C)


@pytest.mark.parametrize("module", [finufft, cufinufft])
def test_a_plan_needs_points(module):
    with refused(RuntimeError, "the plan has no points: call setpts first"):
        module.Plan(1, 8).execute(C)


@pytest.mark.parametrize(
    ("call", "exception", "message"),
    [
        (lambda: finufft.nufft1d1(X, C), TypeError, "needs n_modes or out"),
        (lambda: finufft.nufft2d1(X, X, C, (8,)), ValueError, "n_modes has 1 axes, but it must"),
        (lambda: finufft.nufft1d1(X, C, 8, C.copy()), ValueError, "out has shape [5], but"),
        (lambda: finufft.nufft1d1(X, C[1:], 8), ValueError, "c has shape [4], but it must end"),
        (lambda: finufft.nufft2d2(X, X, C), ValueError, "f has shape [5], but the modes have 2"),
        (lambda: cufinufft.nufft2d2(X, X, C), ValueError, "data has shape [5]"),
        (lambda: finufft.nufft2d3(X, X, C, X, X[1:]), ValueError, "t has 4 values, but s has 5"),
    ],
)
def test_a_bad_call_of_a_function(call, exception, message):
    with refused(exception, message):
        call()


def test_a_grid_too_large_for_memory_says_what_it_needs(kind):
    x, c = kind.put(X), kind.put(C)
    for call in (
        lambda: finufft.Plan(1, (50_000,) * 3),
        lambda: cufinufft.nufft3d1(x, x, x, c, 50_000),
        lambda: finufft.nufft3d3(x, x, x, c, x * 1e4, x * 1e4, x * 1e4),
    ):
        with pytest.raises(MemoryError, match=r"needs \S+ bytes"):
            call()


def test_tensors_are_not_mixed_with_arrays_or_tracked(torch):
    x, c = torch.from_numpy(X), torch.from_numpy(C)
    with refused(TypeError, "c is a numpy.ndarray, but this call takes torch.Tensor"):
        finufft.nufft1d1(x, C, 8)
    with refused(ValueError, "c requires grad"):
        finufft.nufft1d1(x, c.clone().requires_grad_(), 8)
    with refused(ValueError, "out is a lazily conjugated"):
        finufft.nufft1d1(x, c, out=torch.zeros(8, dtype=c.dtype).conj())


def test_data_must_be_on_the_points_device(gpu, torch):
    plan = finufft.Plan(1, 8)
    plan.setpts(X)
    with refused(ValueError, "data is on cuda:0, but the points are on cpu"):
        plan.execute(torch.from_numpy(C).cuda())
