"""addmm, on every framework."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rafter

pytestmark = pytest.mark.usefixtures("capability_8")

ACTIVATIONS = {
    "relu": lambda z: np.maximum(z, 0),
    "silu": lambda z: z / (1 + np.exp(-z)),
    "gelu": lambda z: z * (1 + np.vectorize(math.erf)(z / math.sqrt(2))) / 2,
}

# On a GPU the first needs no scratch, the second is split along k, and the third's rows are not
# aligned.
on_each_route = pytest.mark.parametrize(
    ("m", "n", "k"), [(2048, 256, 64), (64, 64, 16384), (1031, 257, 515)]
)


def whole(random, *shape, dtype="float32"):
    """Small whole numbers sum exactly in float32, so a right result is known to the bit."""
    return np.asarray(random.integers(-4, 5, shape)).astype(dtype)


def exact(bias, x, w, beta=1, alpha=1):
    product = alpha * (x.astype(float) @ w.astype(float))
    return (product + beta * np.asarray(bias).astype(float)).astype(x.dtype)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("shape", [(), (1,), (45,), (1, 45), (70, 1), (70, 45)], ids=str)
def test_each_shape_of_bias_is_scaled_and_added(kind, random, dtype, shape):
    arrays = [whole(random, *each, dtype=dtype) for each in (shape, (70, 33), (33, 45))]
    result = rafter.addmm(*map(kind.put, arrays), beta=-0.5, alpha=2)
    assert_array_equal(kind.get(result), exact(*arrays, beta=-0.5, alpha=2), strict=True)
    assert result.is_contiguous() if kind.is_torch else result.flags.c_contiguous


def test_a_number_is_a_bias_that_is_not_rounded_first(kind):
    x, w = kind.put(np.full((3, 1), -64, "float16")), kind.put(np.full((1, 2), 64, "float16"))
    for bias, beta, expected in [
        (None, 5, -4096),
        (4097, 1, 1),
        (2048.25, 2, 0.5),
        (np.float32(96), 1, -4000),
        (math.nan, 0, -4096),
        (2.0**200, 2.0**-200 * 96, -4000),
        (-math.inf, 2, -math.inf),
    ]:
        assert kind.get(rafter.addmm(bias, x, w, beta=beta)).tolist() == [[expected] * 2] * 3


@pytest.mark.parametrize("columns", [None, 0, 13])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_leading_columns_are_activated_and_the_value_before_is_kept(
    kind, random, activation, columns
):
    arrays = whole(random, 40), whole(random, 37, 16), whole(random, 16, 40)
    before = kind.put(np.full((37, 40), np.nan, "float32"))
    result = rafter.addmm(
        *map(kind.put, arrays),
        alpha=1 / 16,
        activation=activation,
        activation_cols=columns,
        preact_out=before,
    )
    expected = exact(*arrays, alpha=1 / 16).astype(float)
    assert_array_equal(kind.get(before), expected)
    expected[:, :columns] = ACTIVATIONS[activation](expected)[:, :columns]
    assert_allclose(kind.get(result), expected, rtol=1e-5, atol=1e-5, equal_nan=False)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize(("m", "n", "k"), [(520, 136, 72), (512, 34, 33)])
def test_transposed_operands_give_both_gradients(kind, random, dtype, m, n, k):
    x, w, dz = (whole(random, *shape, dtype=dtype) for shape in ((m, k), (k, n), (m, n)))
    dx = rafter.addmm(None, kind.put(dz), kind.put(w).T)
    dw = rafter.addmm(None, kind.put(x).T, kind.put(dz))
    assert_array_equal(kind.get(dx), exact(0, dz, w.T))
    assert_array_equal(kind.get(dw), exact(0, x.T, dz))


@on_each_route
def test_the_bias_may_be_the_output(kind, random, m, n, k):
    arrays = [whole(random, *shape, dtype="float16") for shape in ((m, n), (m, k), (k, n))]
    total, x, w = map(kind.put, arrays)
    assert rafter.addmm(total, x, w, beta=2, out=total) is total
    assert_array_equal(kind.get(total), exact(*arrays, beta=2))


def test_slices_are_read_and_written_in_place(kind, random):
    arrays = [whole(random, *shape, dtype="float16") for shape in ((25,), (40, 19), (16, 48))]

    def sliced(bias, x, w):
        return bias[1:], x[::2, 3:], w[:, ::2]

    joined = kind.put(np.full((20, 50), -1, "float16"))
    rafter.addmm(
        *sliced(*map(kind.put, arrays)),
        activation="relu",
        out=joined[:, 1:25],
        preact_out=joined[:, 25:49],
    )
    z, edge = exact(*sliced(*arrays)), np.full((20, 1), -1)
    assert_array_equal(kind.get(joined), np.hstack([edge, np.maximum(z, 0), z, edge]))


def test_what_a_zero_multiplies_is_not_read(kind):
    ones, nans = (kind.put(np.full((8, 8), value, "float32")) for value in (1, np.nan))
    assert (kind.get(rafter.addmm(nans, ones, ones, beta=0)) == 8).all()
    assert (kind.get(rafter.addmm(ones, nans, nans, alpha=0)) == 1).all()


@pytest.mark.parametrize(("m", "n", "k"), [(0, 3, 4), (2, 0, 4), (2, 3, 0)])
def test_an_axis_may_be_empty(kind, m, n, k):
    arrays = [kind.put(np.ones(shape, "float32")) for shape in ((n,), (m, k), (k, n))]
    result = kind.get(rafter.addmm(*arrays, beta=2))
    assert_array_equal(result, np.full((m, n), 2, "float32"), strict=True)


def test_float32_keeps_every_bit_unless_tf32_is_allowed(kind, random):
    x = random.standard_normal((256, 128), "float32")
    arguments = None, kind.put(x), kind.put(np.eye(128, dtype="float32"))
    assert_array_equal(kind.get(rafter.addmm(*arguments)), x)
    assert_allclose(kind.get(rafter.addmm(*arguments, allow_tf32=True)), x, rtol=2**-10)


def test_a_number_may_be_a_bfloat16_scalar():
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    ones = np.ones((1, 1), bfloat16)
    assert rafter.addmm(bfloat16(0.75), ones, ones, alpha=bfloat16(2), beta=bfloat16(4)) == 5


def test_a_number_counts_as_float32_rounds_it():
    ones, zeros = np.ones((1, 1), "float32"), np.zeros((1, 1), "float32")
    printed, largest = 3.4028235e38, np.finfo("float32").max
    assert rafter.addmm(None, ones, ones, alpha=printed) == largest
    assert rafter.addmm(printed, zeros, zeros) == largest
    assert rafter.addmm(ones * np.nan, ones, ones, beta=1e-60) == 1


def test_numpy_arrays_may_be_bfloat16_reversed_or_read_only(random):
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    x, w = whole(random, 9, 700, dtype=bfloat16)[::-1], whole(random, 700, 5, dtype=bfloat16)
    frozen = np.broadcast_to(w[0], (9, 5))
    for bias in (frozen, 0.5):
        assert_array_equal(rafter.addmm(bias, x, w), exact(bias, x, w), strict=True)
    with pytest.raises(ValueError, match=r"^preact_out is read-only"):
        rafter.addmm(None, x, w, preact_out=frozen)


def test_calls_work_from_threads():
    def is_right(seed):
        random = np.random.default_rng(seed)
        arrays = whole(random, 150), whole(random, 200, 300), whole(random, 300, 150)
        return (rafter.addmm(*arrays) == exact(*arrays)).all()

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(is_right, range(16)))


def whole_tensors(torch, device, m, n, k):
    shapes = (n,), (m, k), (k, n)
    return [torch.randint(-4, 5, shape, device=device).bfloat16() for shape in shapes]


def exact_tensor(bias, x, w):
    return (x.double() @ w.double() + bias).to(x.dtype)


@on_each_route
def test_bfloat16_is_rounded_once(torch, device, m, n, k):
    tensors = whole_tensors(torch, device, m, n, k)
    result = rafter.addmm(*tensors)
    assert result.dtype == torch.bfloat16
    assert torch.equal(result, exact_tensor(*tensors))


@pytest.mark.usefixtures("gpu")
def test_a_cuda_call_takes_no_cpu_bias(torch):
    bias, x, w = whole_tensors(torch, "cuda", 8, 8, 8)
    with pytest.raises(ValueError, match="bias is on cpu, but the call runs on cuda:0"):
        rafter.addmm(bias.cpu(), x, w)


@pytest.mark.usefixtures("gpu")
@on_each_route
def test_work_goes_on_the_current_stream(torch, m, n, k):
    bias, x, w = whole_tensors(torch, "cuda", m, n, k)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            torch.cuda._sleep(50_000_000)
            x.random_(-4, 5)
            assert torch.equal(rafter.addmm(bias, x, w), exact_tensor(bias, x, w))


@pytest.mark.usefixtures("gpu")
@on_each_route
def test_a_graph_replays_on_new_values(torch, m, n, k):
    bias, x, w = whole_tensors(torch, "cuda", m, n, k)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        first = rafter.addmm(bias, x, w)
        second = rafter.addmm(0.5, x, w, activation="relu")
    for _ in range(3):
        for tensor in (bias, x, w):
            tensor.random_(-4, 5)
        graph.replay()
        assert torch.equal(first, exact_tensor(bias, x, w))
        assert torch.equal(second, exact_tensor(0.5, x, w).relu())


@pytest.mark.usefixtures("gpu")
@on_each_route
def test_a_graph_captures_cupys_current_stream(random, m, n, k):
    cupy = pytest.importorskip("cupy")
    arrays = [whole(random, *shape, dtype="float16") for shape in ((n,), (m, k), (k, n))]
    with cupy.cuda.Stream(non_blocking=True) as stream:
        bias, x, w = map(cupy.asarray, arrays)
        # This also leaves the scratch in CuPy's pool, which cannot grow during a capture.
        out = rafter.addmm(bias, x, w)
        stream.synchronize()
        stream.begin_capture()
        try:
            rafter.addmm(bias, x, w, alpha=-1, out=out)
        finally:
            graph = stream.end_capture()
        assert_array_equal(out.get(), exact(*arrays))
        graph.launch(stream)
        assert_array_equal(out.get(), exact(*arrays, alpha=-1))
