"""Both modules against the direct sum, on each framework."""

import gc
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rafter
from nufft_support import POINTS, Sum, error, normal
from rafter import cufinufft, finufft
from rafter._frameworks import framework_of

each_module = pytest.mark.parametrize("module", [finufft, cufinufft], ids=["finufft", "cufinufft"])
each_type = pytest.mark.parametrize("nufft_type", [1, 2, 3])
each_dim = pytest.mark.parametrize("dim", [1, 2, 3])
each_dtype = pytest.mark.parametrize("dtype", ["complex64", "complex128"])


@each_module
@each_type
@each_dim
@each_dtype
def test_each_function_gives_the_direct_sum(kind, random, module, nufft_type, dim, dtype):
    for batch, sign, modeord in (((), None, 0), ((3,), 1, 1), ((1,), -1, 1)):
        case = Sum(random, nufft_type, dim, dtype, batch)
        options = {"isign": sign, "modeord": modeord} if sign else {}
        found = kind.get(case.call(module, kind.put, **options))
        assert found.dtype == dtype
        assert error(found, case.exact(sign, modeord)) <= case.most_error


@each_module
@each_type
@each_dim
@each_dtype
def test_a_plan_runs_both_ways(kind, random, module, nufft_type, dim, dtype):
    put, get = kind.put, kind.get
    for batch, sign, modeord in (((), None, 0), ((2,), -1, 1)):
        case = Sum(random, nufft_type, dim, dtype, batch)
        plan = case.plan(module, put, isign=sign, modeord=modeord)
        forward, back = plan.execute(put(case.data)), plan.execute_adjoint(put(case.back))
        assert error(get(forward), case.exact(sign, modeord)) <= case.most_error
        assert error(get(back), case.exact_adjoint(sign, modeord)) <= case.most_error


@each_type
def test_out_is_filled_and_returned_whatever_its_strides(kind, random, nufft_type):
    case = Sum(random, nufft_type, 2, batch=(3,))
    whole = kind.put(np.full((3, *case.out_shape, 2), np.nan, complex))
    out = whole[..., 1]
    assert case.call(finufft, kind.put, out=out) is out
    assert error(kind.get(whole)[..., 1], case.exact()) <= case.most_error
    assert np.isnan(kind.get(whole)[..., 0]).all()


@each_module
def test_type_1_takes_its_modes_from_out(kind, random, module):
    case = Sum(random, 1, 3, batch=(2,))
    out = kind.put(np.zeros((2, *case.modes), complex))
    case.call(module, kind.put, n_modes=None, out=out)
    assert error(kind.get(out), case.exact()) <= case.most_error


@pytest.mark.parametrize(
    ("batch", "out_batch"), [((), (1,)), ((1,), ()), ((2, 3), None), ((6,), (3, 2))]
)
def test_a_batch_may_have_any_axes(kind, random, batch, out_batch):
    case = Sum(random, 2, 2, batch=batch)
    out = None
    if out_batch is not None:
        out = kind.put(np.zeros((*out_batch[::-1], POINTS), complex))
        out = out.swapaxes(0, 1) if len(out_batch) == 2 else out
    found = case.plan(cufinufft, kind.put).execute(kind.put(case.data), out)
    exact = case.exact() if out is None else case.exact().reshape(*out_batch, POINTS)
    assert error(kind.get(found), exact) <= case.most_error


def test_modes_may_be_flattened(random):
    case = Sum(random, 2, 3)
    assert error(case.plan(cufinufft).execute(case.data.ravel()), case.exact()) <= case.most_error


@pytest.mark.parametrize(
    "change",
    [
        np.asfortranarray,
        lambda array: np.flip(np.flip(array).copy()),
        lambda array: np.broadcast_to(array, array.shape),
        lambda array: array.astype(array.dtype.newbyteorder()),
        np.ndarray.tolist,
    ],
    ids=["column-major", "reversed", "read-only", "byte-swapped", "list"],
)
@each_type
def test_inputs_may_have_any_layout(random, change, nufft_type):
    case = Sum(random, nufft_type, 2, batch=(2,))
    assert error(case.call(finufft, change), case.exact()) <= case.most_error


def test_lazily_conjugated_data_is_resolved(torch, random):
    case = Sum(random, 1, 1)
    data = torch.from_numpy(case.data.conj()).conj()
    found = case.plan(finufft, torch.from_numpy).execute(data)
    assert error(found.numpy(), case.exact()) <= case.most_error


@each_module
@pytest.mark.parametrize("real", ["float32", "int16"])
def test_real_data_counts_as_complex(kind, random, module, real):
    case = Sum(random, 2, 2, "complex64")
    case.data = (case.data.real * 100).astype(real)
    found = kind.get(case.call(module, kind.put))
    assert found.dtype == "complex64"
    assert error(found, case.exact()) <= case.most_error


@pytest.mark.parametrize("wide", ["points", "targets", "data"])
def test_one_double_input_makes_a_function_double(kind, random, wide):
    case = Sum(random, 3, 2, "complex64")
    if wide == "data":
        case.data = case.data.real.astype("float64")
    else:
        getattr(case, wide)[1] = getattr(case, wide)[1].astype("float64") + 1e-9
    found = kind.get(case.call(finufft, kind.put, eps=1e-11))
    assert error(found, case.exact()) <= 4e-11


@each_type
def test_a_function_of_integers_alone_is_double(kind, random, nufft_type):
    case = Sum(random, nufft_type, 1)
    case.points, case.targets = (
        [axis.astype(int) for axis in one] for one in (case.points, case.targets)
    )
    case.data = (case.data.real * 100).astype(int)
    found = kind.get(case.call(finufft, kind.put))
    assert found.dtype == "complex128"
    assert error(found, case.exact()) <= case.most_error


def test_a_single_plan_does_not_round_double_points(kind, random):
    case = Sum(random, 1, 1, "complex64")
    case.points = [random.uniform(1e5, 2e5, POINTS)]
    found = case.plan(cufinufft, kind.put).execute(kind.put(case.data))
    assert error(kind.get(found), case.exact()) <= case.most_error


@each_module
@pytest.mark.parametrize(
    "n_modes",
    [6, np.int32(6), np.array(6), [6, 6], np.array([6, 6]), 6.0, np.array(6.0), np.float32([6, 6])],
)
def test_mode_counts_take_any_form(random, module, n_modes):
    case = Sum(random, 1, 2)
    case.modes = case.out_shape = (6, 6)
    assert error(case.call(module, n_modes=n_modes), case.exact()) <= case.most_error
    assert module.Plan(1, n_modes).n_modes == (6,) * np.size(n_modes)


def test_type_3s_dimensions_may_be_a_whole_float():
    assert finufft.Plan(3, 2.0).dim == 2


@each_type
def test_no_points_give_zeros(kind, random, nufft_type):
    case = Sum(random, nufft_type, 2, batch=(2,))
    case.points = [axis[:0] for axis in case.points]
    if nufft_type == 2:
        case.out_shape = (0,)
    else:
        case.data = case.data[:, :0]
    found = kind.get(case.call(finufft, kind.put))
    np.testing.assert_array_equal(found, case.exact(), strict=True)


def test_an_empty_batch_gives_an_empty_result():
    assert finufft.nufft1d1(np.ones(3), np.ones((0, 3), complex), 8).shape == (0, 8)


@each_type
def test_points_are_copied_and_can_be_replaced(kind, random, nufft_type):
    case, put = Sum(random, nufft_type, 1), kind.put
    plan = case.plan(finufft, put)
    case.points = [random.uniform(-9, 9, 2 * POINTS)]
    if nufft_type == 2:
        case.out_shape = (2 * POINTS,)
    else:
        case.data = normal(random, 2 * POINTS)
    x = put(case.points[0])
    plan.setpts(x, s=put(case.targets[0]) if nufft_type == 3 else None)
    x[:] = 0
    assert error(kind.get(plan.execute(put(case.data))), case.exact()) <= case.most_error


def test_a_plan_follows_its_points_to_another_device(kind, random):
    case = Sum(random, 1, 1)
    plan = case.plan(cufinufft, kind.put)
    assert plan.info.device.startswith(kind.device)
    plan.setpts(*case.points)
    assert plan.info.device == "cpu"
    assert error(plan.execute(case.data), case.exact()) <= case.most_error


@each_module
def test_a_plan_reports_its_tolerance_and_memory(kind, random, module):
    plan = module.Plan(1, (40, 300), eps=1e-3, dtype="complex64")
    assert plan.info.tolerance == 1e-3
    plan.setpts(*map(kind.put, random.uniform(size=(2, 10_000))))
    info = plan.info
    assert len(info.grid) == 2
    assert all(np.array(info.grid) >= np.array(plan.n_modes) * info.upsampling)
    assert info.plan_bytes >= 10_000 * 2 * 4
    assert info.plan_bytes + info.scratch_bytes >= np.prod(info.grid) * 8
    assert info.fft in ("fftw", "builtin", "cufft")
    assert 2 <= info.kernel_width <= 16


@pytest.mark.parametrize("nufft_type", [1, 2])
def test_the_reported_scratch_is_that_of_the_larger_direction(kind, monkeypatch, nufft_type):
    """On a GPU, spreading crowded points takes side grids, which interpolating does not."""
    modes, count = (16, 16, 16), 20_000
    plan = finufft.Plan(nufft_type, modes, n_trans=2, eps=1e-2, dtype="complex64")
    plan.setpts(*map(kind.put, np.zeros((3, count), np.float32)))
    data = kind.put(np.ones((2, count) if nufft_type == 1 else (2, *modes), np.complex64))
    framework, taken = framework_of(data), []
    allocate = framework.scratch

    def noted(beside, size):
        taken.append(size)
        return allocate(beside, size)

    monkeypatch.setattr(framework, "scratch", noted)
    plan.execute_adjoint(plan.execute(data))
    assert len(taken) == 2
    assert plan.info.scratch_bytes == max(taken)


@pytest.mark.parametrize("eps", [1e-12, 0])
def test_too_tight_a_tolerance_runs_at_the_best_there_is(random, eps):
    case = Sum(random, 1, 2, "complex64")
    case.eps = eps
    plan = case.plan(finufft)
    assert 1e-8 < plan.info.tolerance <= 1e-5
    assert error(plan.execute(case.data), case.exact()) <= 2 * plan.info.tolerance


@each_dtype
@pytest.mark.parametrize("count", [1000, 300_000])
@pytest.mark.parametrize("dim", [1, 2])
def test_the_best_tolerance_is_met_by_equal_strengths_at_one_point(random, dtype, count, dim):
    for _ in range(4):
        point, strength = random.uniform(-3, 3, dim), normal(random, 1, dtype)
        plan = finufft.Plan(1, (4,) * dim, eps=0, dtype=dtype)
        plan.setpts(*np.repeat(point[:, None], count, axis=1))
        waves = np.exp(1j * np.tensordot(point, np.indices(plan.n_modes) - 2, 1))
        found = plan.execute(strength.repeat(count))
        assert error(found, waves * strength * count) <= 2 * plan.info.tolerance


def test_threads_share_a_plan(random):
    case = Sum(random, 1, 3)
    plan = case.plan(finufft)

    def work(scale):
        if scale % 4 == 0:
            plan.setpts(*case.points)
        return plan.execute(case.data * scale) / scale

    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(work, range(1, 33)):
            assert error(found, case.exact()) <= case.most_error


def test_new_points_may_outgrow_the_scratch_of_a_call_under_way(kind, random, monkeypatch):
    """As if another thread set them just as the scratch was being allocated."""
    case, put = Sum(random, 3, 1), kind.put
    plan, data = case.plan(finufft, put), put(case.data)
    case.points = [case.points[0] * 1000]
    framework = framework_of(data)
    allocate = framework.scratch

    def interrupted(beside, count):
        plan.setpts(put(case.points[0]), s=put(case.targets[0]))
        assert plan.info.scratch_bytes > count
        return allocate(beside, count)

    monkeypatch.setattr(framework, "scratch", interrupted)
    assert error(kind.get(plan.execute(data)), case.exact()) <= case.most_error


def test_a_plan_keeps_only_its_last_points_alive(random):
    case = Sum(random, 1, 1)
    counts = sys.getrefcount(case.points[0]), sys.getrefcount(case.data)
    plan = case.plan(finufft)
    plan.execute(case.data)
    plan.setpts(case.points[0].copy())
    gc.collect()
    after = sys.getrefcount(case.points[0]), sys.getrefcount(case.data)
    assert after == counts


def test_importing_the_modules_loads_no_framework_and_no_fft(run):
    program = (
        "import sys; from rafter import finufft, cufinufft\n"
        "assert not {'numpy', 'torch', 'cupy'} & set(sys.modules)\n"
        "assert 'libfftw' not in open('/proc/self/maps').read()"
    )
    run(sys.executable, "-c", program)
    assert rafter.finufft is finufft
