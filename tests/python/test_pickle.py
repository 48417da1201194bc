"""Pickling and copying quantisers and plans."""

import copy
import gc
import pickle
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nufft_support import Sum, error
from rafter import VPQ, cufinufft, finufft
from rafter._nufft_pickling import agree
from vpq_support import file_of, small

DUPLICATES = {
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "oldest": lambda thing: pickle.loads(pickle.dumps(thing, 0)),
    "newest": lambda thing: pickle.loads(pickle.dumps(thing, pickle.HIGHEST_PROTOCOL)),
}


@pytest.fixture(params=DUPLICATES)
def duplicate(request):
    return DUPLICATES[request.param]


@pytest.fixture
def x(random):
    return random.standard_normal((300, 10), "float32")


@pytest.fixture
def without_gpus(run, tmp_path):
    """Calls a pickled object's method in a new process that sees no GPU."""

    def call(thing, method, *arguments):
        path = tmp_path / "call.pickle"
        path.write_bytes(pickle.dumps((thing, method, arguments)))
        program = (
            "import pathlib, pickle, sys; path = pathlib.Path(sys.argv[1]); "
            "thing, method, arguments = pickle.loads(path.read_bytes()); "
            "path.write_bytes(pickle.dumps(getattr(thing, method)(*arguments)))"
        )
        run(sys.executable, "-c", program, path, CUDA_VISIBLE_DEVICES="")
        return pickle.loads(path.read_bytes())

    return call


class Named(VPQ):
    def __init__(self, name, other):
        super().__init__(other.centers, other.codebooks)
        self.name = name


@pytest.mark.parametrize("ids", [None, range(300), range(2**40, 2**40 + 900, 3)])
@pytest.mark.parametrize(
    "options",
    # The last has a pq_dim that its codebook's shape does not imply.
    [{}, {"metric": "cosine"}, {"metric": "inner_product"}, {"shared_codebook": True, "pq_dim": 7}],
)
def test_a_quantiser_comes_back_whole(device, x, duplicate, options, ids):
    quantiser = small(x, device=device, **options)
    assert file_of(duplicate(quantiser)) == file_of(quantiser)
    quantiser.add(x, ids)
    twin = duplicate(quantiser)
    assert repr(twin) == repr(quantiser)
    assert file_of(twin) == file_of(quantiser)
    assert_array_equal(twin.encode(x), quantiser.encode(x))
    assert_array_equal(twin.search(x, 3)[1], quantiser.search(x, 3)[1])


def test_a_duplicate_has_its_own_rows(x, duplicate):
    quantiser = small(x)
    quantiser.add(x[:100])
    twin = duplicate(quantiser)
    twin.add(x[100:])
    assert_array_equal(quantiser.ids, range(100))
    assert_array_equal(twin.ids, range(300))


def test_ids_that_are_positions_take_no_room(x):
    quantiser = small(x)
    empty = len(pickle.dumps(quantiser))
    quantiser.add(x)
    assert len(pickle.dumps(quantiser)) - empty < len(x) * (quantiser.row_bytes + 1)


def test_a_subclass_keeps_its_type_and_attributes(x, duplicate):
    twin = duplicate(Named("base", small(x)))
    assert (type(twin), twin.name, twin.dim) == (Named, "base", 10)


def test_a_plan_keeps_its_callers_attributes(duplicate):
    plan = finufft.Plan(1, 4)
    plan.notes = ["radial"]
    twin = duplicate(plan)
    assert twin.notes == ["radial"]
    assert (twin.notes is plan.notes) == (duplicate is copy.copy)


def test_a_quantiser_is_pickled_while_rows_are_added(x):
    quantiser = small(x)
    codes = quantiser.encode(x)
    with ThreadPoolExecutor(1) as thread:
        adds = [thread.submit(quantiser.add, x[row : row + 1], [2 * row]) for row in range(300)]
        twins = [copy.copy(quantiser) for _ in range(100)]
    assert not any(add.exception() for add in adds)
    for twin in twins:
        assert_array_equal(twin.codes, codes[: len(twin)])
        assert_array_equal(twin.ids, 2 * np.arange(len(twin)))


def test_a_quantiser_opens_where_there_is_no_gpu(device, x, without_gpus):
    quantiser = small(x, device=device)
    quantiser.add(x)
    assert_array_equal(without_gpus(quantiser, "search", x, 1, None, x)[1][:, 0], range(300))


def test_a_quantiser_of_an_absent_gpu_goes_to_the_default_device(x):
    quantiser, twin = small(x), VPQ.__new__(VPQ)
    twin.__setstate__(quantiser.__getstate__() | {"device": "cuda:99"})
    assert twin.device == quantiser.device
    assert file_of(twin) == file_of(quantiser)


@pytest.mark.parametrize("module", [finufft, cufinufft])
@pytest.mark.parametrize(
    ("nufft_type", "dim", "dtype"), [(1, 3, "complex64"), (2, 2, "complex128"), (3, 2, "complex64")]
)
def test_a_plan_comes_back_with_its_points(kind, random, duplicate, module, nufft_type, dim, dtype):
    case, put, get = Sum(random, nufft_type, dim, dtype, (2,)), kind.put, kind.get
    plan = case.plan(module, put, isign=-1, modeord=1)
    twin = duplicate(plan)
    assert (type(twin), twin.info) == (module.Plan, plan.info)
    assert error(get(twin.execute(put(case.data))), case.exact(-1, 1)) <= case.most_error
    back = get(duplicate(twin).execute_adjoint(put(case.back)))
    assert error(back, case.exact_adjoint(-1, 1)) <= case.most_error


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", ">f8", "int32"])
def test_a_plan_on_the_cpu_gives_the_same_bits_again(random, duplicate, dtype):
    case, plan = Sum(random, 1, 1), finufft.Plan(1, 64, eps=1e-3, spreadinterponly=1, upsampfac=1.5)
    plan.setpts(case.points[0].astype(dtype))
    assert_array_equal(duplicate(plan).execute(case.data), plan.execute(case.data))


def test_a_plan_is_pickled_with_the_points_that_it_took(kind, random, duplicate):
    case, put = Sum(random, 2, 1), kind.put
    plan, x = finufft.Plan(2, case.modes, eps=case.eps), put(case.points[0])
    plan.setpts(put([1.0]))
    plan.setpts(x)
    with pytest.raises(ValueError, match="NaN"):
        plan.setpts(put([np.nan]))
    twin = duplicate(plan)
    x[:] = 0
    assert error(kind.get(duplicate(twin).execute(put(case.data))), case.exact()) <= case.most_error


def refuses(plan, duplicate=pickle.dumps):
    with pytest.raises(RuntimeError, match="the arrays that setpts took have changed"):
        duplicate(plan)


@pytest.mark.parametrize("value", [1.0, np.nan])
def test_a_plan_whose_arrays_have_changed_works_but_is_not_pickled(kind, random, duplicate, value):
    case = Sum(random, 1, 1)
    plan, x = finufft.Plan(1, case.modes, eps=case.eps), kind.put(case.points[0])
    plan.setpts(x)
    x[3] = value
    refuses(plan, duplicate)
    assert error(kind.get(plan.execute(kind.put(case.data))), case.exact()) <= case.most_error
    x[3] = float(case.points[0][3])
    assert duplicate(plan).info == plan.info


@pytest.mark.parametrize("nufft_type", [1, 2, 3])
@pytest.mark.parametrize(
    ("dtype", "eps", "phase"),
    [("complex64", 1e-1, 2e-2), ("complex64", 1e-5, 2e-2), ("complex128", 1e-2, 1e-9)],
)
def test_a_small_move_of_one_point_among_many_is_noticed(
    kind, random, nufft_type, dtype, eps, phase
):
    plan = finufft.Plan(nufft_type, 2 if nufft_type == 3 else (64, 64), eps=eps, dtype=dtype)
    reaches = {"x": np.pi, "y": np.pi} | ({"s": 32, "t": 32} if nufft_type == 3 else {})
    axes = {name: kind.put(random.uniform(-most, most, 50_000)) for name, most in reaches.items()}
    for name, axis in axes.items():
        plan.setpts(**axes)
        pickle.dumps(plan)
        axis[1234] += phase / (32 if name in "xy" else np.pi)
        refuses(plan)


@pytest.mark.parametrize(("points", "targets"), [(1, 1), (20_000, 1), (1, 20_000), (0, 5)])
@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_rounding_is_not_taken_for_a_change(kind, random, points, targets, dtype):
    for eps in (1e-1, 1e-3, 0):
        plan = finufft.Plan(3, 3, eps=eps, dtype=dtype)
        axes = *random.normal(size=(3, points)), *random.normal(size=(3, targets))
        plan.setpts(*map(kind.put, axes))
        assert copy.copy(plan).info == plan.info


@pytest.mark.parametrize("targets", [1, 500])
@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_sums_in_another_order_agree(random, targets, dtype):
    """As a GPU's are, in a second plan of the same points."""
    x, s = random.normal(size=(2, 5000)), random.normal(size=(2, targets))
    first, second = (finufft.Plan(3, 2, eps=1e-3, dtype=dtype) for _ in range(2))
    first.setpts(*x, None, *s)
    second.setpts(*x[:, ::-1], None, *s)
    assert agree(first.execute, lambda data: second.execute(data[::-1]), (5000,), dtype)
    assert not agree(first.execute, second.execute, (5000,), dtype)


def test_points_that_change_places_or_grow_in_number_are_noticed():
    plan, x = finufft.Plan(1, 8), [0.0, 1.0]
    plan.setpts(x)
    x.reverse()
    refuses(plan)
    x[:] = 0.0, 1.0, 2.0
    refuses(plan)


def test_tensors_that_require_grad_are_pickled_as_values(torch):
    plan, x = finufft.Plan(2, 1), torch.ones(3, dtype=torch.bfloat16, requires_grad=True)
    with torch.no_grad():
        plan.setpts(x)
    np.testing.assert_allclose(copy.copy(plan).execute([2.0]), [2] * 3, rtol=1e-5)


@pytest.mark.parametrize("dtype", ["float32", ">f8", "int32"])
def test_a_plan_keeps_no_copy_for_pickling(dtype):
    plan, x = finufft.Plan(1, 8), np.ones(100_000, dtype)
    tracemalloc.start()
    try:
        plan.setpts(x)
        gc.collect()
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < x.nbytes / 10


def test_a_duplicate_has_its_own_points(random, duplicate):
    case = Sum(random, 2, 1)
    plan = case.plan(finufft)
    duplicate(plan).setpts(case.points[0] + 1)
    assert error(plan.execute(case.data), case.exact()) <= case.most_error


@pytest.mark.parametrize("module", [finufft, cufinufft])
def test_a_plan_without_points_takes_them_later(duplicate, module):
    twin = duplicate(module.Plan(1, 4))
    with pytest.raises(RuntimeError, match="call setpts first"):
        twin.execute([])
    twin.setpts(np.zeros(0))
    assert_array_equal(duplicate(twin).execute(np.zeros(0, "complex64")), np.zeros(4))


def test_a_plan_opens_where_there_is_no_gpu(kind, random, without_gpus):
    case = Sum(random, 3, 2)
    options = {"gpu_device_id": 0, "gpu_stream": 0} if kind.device == "cuda" else {}
    plan = case.plan(cufinufft, kind.put, **options)
    assert error(without_gpus(plan, "execute", case.data), case.exact()) <= case.most_error


def test_a_copy_keeps_gpu_stream_and_a_pickle_does_not():
    plan = cufinufft.Plan(1, 4, gpu_stream=1234)
    for twin in (copy.copy(plan), copy.deepcopy(plan)):
        with pytest.raises(ValueError, match="gpu_stream asks for a GPU"):
            twin.setpts([0.0])
    twin = pickle.loads(pickle.dumps(plan))
    twin.setpts([0.0])
    assert twin.info.device == "cpu"
