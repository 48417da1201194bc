"""Files of format version 1, as the first release wrote them. Every later release must read them
and give these results, so neither the files nor the values may ever be made again.

Each holds 40 rows of 5 values, added in two calls. The second gave ids, except for inner_product.
"""

import hashlib
from typing import NamedTuple

import numpy as np
import pytest

import rafter

QUERIES = np.float32([[1, -2, 0.5, 3, 0], [-2, 3, 1, 2, -1]])
OWN_IDS = [*range(30), *(i * 2**37 - 7 for i in range(-3, 7))]


class Record(NamedTuple):
    settings: tuple[int, int, int, bool]
    """pq_dim, pq_bits, n_centers and shared_codebook."""
    ids: list[int]
    file_digest: str
    decoded_digest: str
    last_row: list[float]
    nearest: list[list[int]]
    """As positions."""
    scores: list[list[float]]


RECORDS = {
    "l2": Record(
        (2, 5, 3, False),
        OWN_IDS,
        "7d5bb1a6afd3ac42",
        "aba23832e7385ed6",
        [-1.9432366, 3.124737, 1.0065353, 1.7008231, -1.170135],
        [[1, 27, 21, 14], [39, 34, 28, 29]],
        [[11.742893, 14.335529, 15.44423, 15.596573], [0.13727689, 7.813877, 8.646254, 8.928503]],
    ),
    "inner_product": Record(
        (5, 8, 2, True),
        list(range(40)),
        "0b63e8dcf96f018e",
        "303317c751916c75",
        [-2.2191224, 3.2341826, 1.3476388, 2.1114695, -1.1230049],
        [[6, 36, 21, 24], [39, 28, 4, 20]],
        [[23.058702, 19.12709, 15.767956, 12.904021], [20.834375, 14.813155, 13.353628, 10.74434]],
    ),
    "cosine": Record(
        (4, 4, 4, True),
        OWN_IDS,
        "839f8cdde580b7ca",
        "f4cd115a243dcb09",
        [-0.33998525, 0.5419477, 0.22418493, 0.55933285, -0.24061567],
        [[21, 6, 17, 1], [39, 28, 29, 34]],
        [[0.7080056, 0.6016183, 0.6016183, 0.5850403], [0.892262, 0.8078575, 0.7379722, 0.7144074]],
    ),
}


def digest(data):
    return hashlib.sha256(data).hexdigest()[:16]


@pytest.mark.parametrize("metric", RECORDS)
def test_a_released_file_loads_decodes_and_searches_as_it_did(root, device, metric):
    record = RECORDS[metric]
    path = root / "tests" / "data" / f"version1_{metric}.vpq"
    assert digest(path.read_bytes()) == record.file_digest

    q = rafter.VPQ.load(path, device=device)
    assert (q.dim, q.metric) == (5, metric)
    assert (q.pq_dim, q.pq_bits, q.n_centers, q.shared_codebook) == record.settings
    assert q.ids.tolist() == record.ids

    decoded = q.decode(q.codes)
    np.testing.assert_array_equal(decoded[-1], np.float32(record.last_row))
    assert digest(decoded.tobytes()) == record.decoded_digest

    scores, ids = q.search(QUERIES, 4)
    np.testing.assert_array_equal(ids, np.take(record.ids, record.nearest))
    np.testing.assert_allclose(scores, record.scores, rtol=1e-5)
