"""rafter.VPQ beside real Faiss: its export, and its quality on real data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rafter import VPQ

K = 10
CENTERS = 64
SEEDS = range(5)


@pytest.fixture
def faiss():
    return pytest.importorskip("faiss")


def opened(faiss, quantiser, folder):
    quantiser.export_faiss(folder / "index.faiss")
    return faiss.read_index(str(folder / "index.faiss"))


def assert_same_neighbours(found, expected):
    """`expected` has more columns, so that a tie for the last place can be seen."""
    (scores, ids), (wanted_scores, wanted_ids) = found, expected
    assert_allclose(scores, wanted_scores[:, :K], rtol=1e-4, atol=1e-4)
    tied = np.isclose(wanted_scores[:, :K, None], wanted_scores[:, None], rtol=1e-5, atol=1e-5)
    assert ((ids[:, :, None] == wanted_ids[:, None]) & tied).any(2).all()
    assert (ids == wanted_ids[:, :K]).mean() > 0.95


@pytest.mark.parametrize("metric", ["l2", "inner_product", "cosine"])
@pytest.mark.parametrize(
    ("dim", "pq_dim", "pq_bits", "shared"),
    [(24, 6, 8, False), (24, 12, 5, True), (23, 6, 4, False), (13, 6, 7, True)],
)
def test_faiss_finds_the_same_neighbours(
    faiss, device, random, tmp_path, metric, dim, pq_dim, pq_bits, shared
):
    base, queries = (random.standard_normal((rows, dim), "float32") + 0.5 for rows in (1500, 30))
    quantiser = VPQ.train(base, pq_dim, pq_bits, 12, shared, metric, iterations=4, device=device)
    quantiser.add(base, 2**40 + 3 * random.permutation(len(base)))
    index = opened(faiss, quantiser, tmp_path)
    wrapped = metric == "cosine" or dim % pq_dim
    assert isinstance(index, faiss.IndexPreTransform if wrapped else faiss.IndexIVFPQ)
    assert (index.d, index.ntotal, index.is_trained) == (dim, len(base), True)
    for n_probes in (3, 12):
        faiss.extract_index_ivf(index).nprobe = n_probes
        assert_same_neighbours(index.search(queries, K), quantiser.search(queries, 2 * K, n_probes))


def test_faiss_adds_to_an_empty_export_and_misses_alike(faiss, random, tmp_path):
    base = random.standard_normal((400, 8), "float32")
    quantiser = VPQ.train(base, n_centers=4, iterations=4)
    index = opened(faiss, quantiser, tmp_path)
    index.nprobe = 4
    for each in (index, quantiser):
        each.add(base[:3])
    (scores, ids), (own_scores, own_ids) = index.search(base, 5), quantiser.search(base, 5)
    assert_array_equal(ids, own_ids)
    assert_allclose(scores, own_scores, rtol=1e-4, atol=1e-4)


def read_rows(path):
    dtype = "int32" if path.suffix in (".ivecs", ".ibin") else "uint8"
    header = np.fromfile(path, "int32", 2)
    if path.suffix.endswith("bin"):
        return np.fromfile(path, dtype, offset=8).reshape(header)
    skipped = 4 // np.dtype(dtype).itemsize
    return np.fromfile(path, dtype).reshape(-1, skipped + header[0])[:, skipped:]


def quality(base, decoded, ids, truth):
    """The mean squared error of a row, and the share of the K nearest that are found."""
    error = np.square(decoded - base).sum(dtype="float64") / len(base)
    return error, (ids[:, :, None] == truth[:, None, :K]).any(2).mean()


# The figures are Faiss 1.10's for "IVF64,PQ{pq_dim}x8np" with every list probed.
@pytest.mark.parametrize(
    ("name", "suffixes", "pq_dim", "faiss_error", "faiss_recall"),
    [
        ("sift5k", ("bvecs", "ivecs"), 32, 3932.15, 0.843),
        ("fashion4k", ("u8bin", "ibin"), 196, 65898.26, 0.930),
    ],
    ids=["sift5k", "fashion4k"],
)
def test_real_data_is_compressed_as_well_as_by_faiss(
    data, device, name, suffixes, pq_dim, faiss_error, faiss_recall
):
    base, queries = (read_rows(data / f"vpq/{name}_{s}.{suffixes[0]}") for s in ("base", "query"))
    truth = read_rows(data / f"vpq/{name}_groundtruth.{suffixes[1]}")
    results = []
    for seed in SEEDS:
        quantiser = VPQ.train(base, pq_dim, 8, CENTERS, seed=seed, device=device)
        quantiser.add(base)
        _, ids = quantiser.search(queries, K, CENTERS)
        results.append(quality(base, quantiser.decode(quantiser.codes), ids, truth))
    error, recall = np.mean(results, axis=0)
    print(f"{name} on {device}: error {error / faiss_error:.4f} of Faiss's, recall {recall:.4f}")
    assert error <= 1.02 * faiss_error
    assert recall >= faiss_recall - 0.02
