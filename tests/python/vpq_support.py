"""Small quantisers, and the files that they write."""

import copy
import tempfile
from pathlib import Path

from rafter import VPQ


def small(x, **options):
    return VPQ.train(x, **{"pq_dim": 4, "pq_bits": 5, "n_centers": 6, "iterations": 3} | options)


def file_of(quantiser, x=None, ids=None):
    """The bytes that one process saves, with `x` added to a copy of the quantiser."""
    if x is not None:
        quantiser = copy.copy(quantiser)
        quantiser.add(x, ids)
    with tempfile.TemporaryDirectory() as folder:
        quantiser.save(Path(folder, "saved.vpq"))
        return Path(folder, "saved.vpq").read_bytes()
