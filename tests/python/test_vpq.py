"""rafter.VPQ on each kind of array."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rafter
from rafter import VPQ
from vpq_support import small

pytestmark = pytest.mark.usefixtures("capability_8")

METRICS = ["l2", "inner_product", "cosine"]
DIM = 10


@pytest.fixture
def x(random):
    return random.standard_normal((300, DIM), "float32")


@pytest.fixture
def quantiser(kind, x):
    return small(kind.put(x), device=kind.device)


def unpack(quantiser, encoded):
    bits = np.unpackbits(encoded[:, 4:], axis=1, bitorder="little")
    used = quantiser.pq_dim * quantiser.pq_bits
    assert not bits[:, used:].any()
    fields = bits[:, :used].reshape(len(encoded), quantiser.pq_dim, -1)
    return encoded[:, :4].copy().view("<u4")[:, 0], fields @ 2 ** np.arange(quantiser.pq_bits)


def books(quantiser):
    codebooks = quantiser.codebooks
    return np.broadcast_to(codebooks, (quantiser.pq_dim, *codebooks.shape[-2:]))


def decoded(quantiser, encoded):
    labels, codes = unpack(quantiser, encoded)
    words = books(quantiser)[np.arange(quantiser.pq_dim), codes].reshape(len(codes), -1)
    return quantiser.centers[labels] + words[:, : quantiser.dim]


def squared_distances(points, means):
    return np.square(points[:, None].astype("float64") - means).sum(2)


def exhaustive_error(quantiser, x):
    centers = quantiser.centers.astype("float64")
    residuals = x - centers[squared_distances(x, centers).argmin(1)]
    error = 0
    for j, book in enumerate(books(quantiser)):
        pieces = residuals[:, j * book.shape[1] : (j + 1) * book.shape[1]]
        error += squared_distances(pieces, book[:, : pieces.shape[1]]).min(1).sum()
    return error


def unit(x):
    return x / np.linalg.norm(x.astype("float64"), axis=1, keepdims=True)


def assert_nearest(kind, found, metric, queries, rows):
    scores, ids = map(kind.get, found)
    assert (scores.dtype, ids.dtype) == (np.float32, np.int64)
    if metric == "l2":
        exact = squared_distances(queries, rows)
        best = np.sort(exact)
    else:
        exact = (unit(queries) if metric == "cosine" else queries.astype("float64")) @ rows.T
        best = -np.sort(-exact)
    assert_allclose(scores, best[:, : scores.shape[1]], rtol=1e-4, atol=1e-4)
    assert_allclose(scores, np.take_along_axis(exact, ids, 1), rtol=1e-4, atol=1e-4)
    assert all(len(set(row)) == len(row) for row in ids)


def test_the_defaults_are_those_of_cuvs(kind, x):
    quantiser = VPQ.train(kind.put(x))
    assert (quantiser.dim, quantiser.pq_dim, quantiser.pq_bits) == (DIM, 3, 8)
    assert (quantiser.row_bytes, quantiser.metric, quantiser.shared_codebook) == (8, "l2", False)
    assert 16 <= quantiser.n_centers <= 24
    assert quantiser.centers.shape == (quantiser.n_centers, DIM)
    assert quantiser.codebooks.shape == (3, 256, 4)
    assert (len(quantiser), quantiser.codes.shape, quantiser.ids.shape) == (0, (0, 8), (0,))
    capable = [d.id for d in rafter.devices() if (d.compute_capability or (0, 0)) >= (8, 0)]
    assert quantiser.device == [*capable, "cpu"][0]
    assert repr(quantiser).startswith("<rafter.VPQ with 0 rows: dim=10, pq_dim=3, pq_bits=8")
    with pytest.raises(AttributeError):
        quantiser.pq_bits = 4


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("pq_bits", range(4, 9))
def test_codes_are_the_nearest_and_decode_exactly(kind, x, pq_bits, shared):
    options = {"pq_dim": 7, "pq_bits": pq_bits, "shared_codebook": shared, "device": kind.device}
    quantiser = small(kind.put(x[:280]), **options)
    encoded = quantiser.encode(kind.put(x))
    codes, rows = kind.get(encoded), kind.get(quantiser.decode(encoded))
    assert (codes.dtype, rows.dtype) == (np.uint8, np.float32)
    assert codes.shape == (len(x), 4 + 4 * -(-7 * pq_bits // 32))
    assert_array_equal(rows, decoded(quantiser, codes))
    error = np.square(rows.astype("float64") - x).sum()
    assert error == pytest.approx(exhaustive_error(quantiser, x), rel=1e-3)


@pytest.mark.parametrize("dtype", ["float16", "int8", "uint8", "float64", "int32", "int64"])
def test_each_type_is_read_as_its_values(kind, random, dtype):
    values = random.integers(0, 256, (200, DIM)).astype(dtype)
    given, plain = kind.put(values), kind.put(values.astype("float32"))
    quantiser = small(given, device=kind.device)
    assert_array_equal(quantiser.codebooks, small(plain, device=kind.device).codebooks)
    assert_array_equal(kind.get(quantiser.encode(given)), kind.get(quantiser.encode(plain)))
    quantiser.add(given)
    assert_nearest(kind, quantiser.search(given, 1, refine=given), "l2", values, values)


def test_bfloat16_tensors_are_read_as_their_values(torch, device, x):
    rows = torch.from_numpy(x).to(device, torch.bfloat16)
    quantiser = small(rows, device=device)
    assert torch.equal(quantiser.encode(rows), quantiser.encode(rows.float()))


def test_numpys_bfloat16_is_read_as_its_values(device, x):
    rows = x.astype(pytest.importorskip("ml_dtypes").bfloat16)
    quantiser = small(rows, device=device)
    assert_array_equal(quantiser.encode(rows), quantiser.encode(rows.astype("float32")))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_strides_change_nothing(kind, quantiser, x, dtype):
    codes = kind.get(quantiser.encode(kind.put(x)))
    wide = kind.put(np.repeat(x, 2, axis=1).astype(dtype))
    for rows in (wide[:, 1::2], kind.put(x.T.astype(dtype, order="C")).T):
        assert_array_equal(small(rows, device=kind.device).codebooks, quantiser.codebooks)
        assert_array_equal(kind.get(quantiser.encode(rows)), codes)
    assert_array_equal(
        kind.get(quantiser.decode(kind.put(codes)[::3])), decoded(quantiser, codes)[::3]
    )


def test_no_rows_give_empty_results(kind, quantiser, x):
    none = kind.put(x[:0])
    quantiser.add(none, ids=[])
    assert kind.get(quantiser.decode(quantiser.encode(none))).shape == (0, DIM)
    assert [kind.get(array).shape for array in quantiser.search(none, 3)] == [(0, 3)] * 2


def test_the_seed_and_the_iterations_decide_the_bits(kind, quantiser, x):
    def centers(**options):
        return small(kind.put(x), device=kind.device, **options).centers.tobytes()

    assert centers() == quantiser.centers.tobytes()
    assert len({centers(), centers(seed=1), centers(seed=2**64 - 1), centers(iterations=1)}) == 4


@pytest.mark.parametrize("shared", [False, True])
def test_a_callers_own_quantiser_is_copied(kind, random, x, shared):
    centers = random.standard_normal((3, DIM))
    codebooks = random.standard_normal((16, 2) if shared else (5, 16, 2), "float32")
    given = kind.put(codebooks)
    quantiser = VPQ(kind.put(centers), given, device=kind.device)
    given[...] = 0
    assert (quantiser.pq_dim, quantiser.pq_bits, quantiser.shared_codebook) == (5, 4, shared)
    assert_array_equal(quantiser.centers, centers.astype("float32"))
    assert_array_equal(quantiser.codebooks, codebooks)
    rows = kind.get(quantiser.decode(quantiser.encode(kind.put(x))))
    assert np.square(rows - x).sum() == pytest.approx(exhaustive_error(quantiser, x), rel=1e-3)


@pytest.mark.parametrize("metric", METRICS)
def test_search_finds_the_nearest_decoded_rows_or_refines_them(kind, x, metric):
    base, queries = x[:280], x[280:]
    quantiser = small(kind.put(base), metric=metric, device=kind.device)
    quantiser.add(kind.put(base))
    rows = decoded(quantiser, quantiser.codes)
    assert_nearest(kind, quantiser.search(kind.put(queries), 7), metric, queries, rows)
    for refine in (kind.put(base), base):
        found = quantiser.search(kind.put(queries), 7, refine=refine, n_candidates=len(base))
        assert_nearest(kind, found, metric, queries, unit(base) if metric == "cosine" else base)


def test_one_probe_reads_one_list_and_the_rest_are_missing(kind, quantiser, x):
    quantiser.add(kind.put(x))
    labels, _ = unpack(quantiser, quantiser.codes)
    scores, ids = map(kind.get, quantiser.search(kind.put(quantiser.centers), 300, n_probes=1))
    for label, row in enumerate(ids):
        members = np.flatnonzero(labels == label)
        assert_array_equal(np.sort(row[: len(members)]), members)
        assert (row[len(members) :] == -1).all()
    assert (scores[ids == -1] == np.finfo("float32").max).all()


def test_a_mapped_file_refines(kind, quantiser, x, tmp_path):
    np.save(tmp_path / "x.npy", x.astype("float64"))
    quantiser.add(kind.put(x))
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    scores, ids = map(kind.get, quantiser.search(kind.put(x), 1, refine=mapped))
    assert_array_equal(ids[:, 0], np.arange(len(x)))
    assert not scores.any()


def test_batches_keep_their_ids_through_a_file(kind, quantiser, x, tmp_path):
    extremes = [-(2**63), 2**63 - 1, *range(2**53 + 1, 2**53 + 99)]
    ids = np.array([*range(100), *extremes, *range(1000, 1100)])
    quantiser.add(kind.put(x[:100]))
    quantiser.search(kind.put(x[:1]), 1)
    quantiser.add(kind.put(x[100:200]), extremes)
    codes = quantiser.encode(kind.put(x))
    quantiser.add_codes(codes[200:], kind.put(ids[200:].astype("int32")))
    quantiser.save(tmp_path / "é.vpq")
    for index in (quantiser, *(VPQ.load(str(tmp_path / "é.vpq"), d) for d in (kind.device, "cpu"))):
        assert len(index) == len(x)
        assert_array_equal(index.ids, ids)
        assert_array_equal(index.codes, kind.get(codes))
        assert_array_equal(index.centers, quantiser.centers)
        assert_array_equal(index.codebooks, quantiser.codebooks)
        assert_array_equal(index.search(x, 1, refine=x)[1][:, 0], ids)
    assert os.listdir(tmp_path) == ["é.vpq"]


def test_threads_add_and_search_at_once(device, x):
    def add_and_find(first):
        rows = x[first : first + 10]
        quantiser.add(rows, range(first, first + 10))
        _, ids = quantiser.search(rows[:1], len(x))
        return set(range(first, first + 10)) <= set(ids[0])

    quantiser = small(x, device=device)
    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(add_and_find, range(0, len(x), 10)))
    assert_array_equal(quantiser.codes[quantiser.ids.argsort()], quantiser.encode(x))
