"""Pickling and copying quantisers and plans."""

import copy
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nufft_support import Sum, error
from rafter import VPQ, cufinufft, finufft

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
def saved(tmp_path):
    def bytes_of(quantiser):
        quantiser.save(tmp_path / "saved.vpq")
        return (tmp_path / "saved.vpq").read_bytes()

    return bytes_of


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


def small(x, **options):
    return VPQ.train(x, **{"pq_dim": 4, "pq_bits": 5, "n_centers": 6, "iterations": 3} | options)


@pytest.mark.parametrize("ids", [None, range(300), range(2**40, 2**40 + 900, 3)])
@pytest.mark.parametrize(
    "options",
    # The last has a pq_dim that its codebook's shape does not imply.
    [{}, {"metric": "cosine"}, {"metric": "inner_product"}, {"shared_codebook": True, "pq_dim": 7}],
)
def test_a_quantiser_comes_back_whole(device, x, duplicate, saved, options, ids):
    quantiser = small(x, device=device, **options)
    assert saved(duplicate(quantiser)) == saved(quantiser)
    quantiser.add(x, ids)
    twin = duplicate(quantiser)
    assert repr(twin) == repr(quantiser)
    assert saved(twin) == saved(quantiser)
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


def test_a_quantiser_of_an_absent_gpu_goes_to_the_default_device(x, saved):
    quantiser, twin = small(x), VPQ.__new__(VPQ)
    twin.__setstate__(quantiser.__getstate__() | {"device": "cuda:99"})
    assert twin.device == quantiser.device
    assert saved(twin) == saved(quantiser)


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
    x[3] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        plan.setpts(x)
    found = kind.get(duplicate(plan).execute(put(case.data)))
    assert error(found, case.exact()) <= case.most_error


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
