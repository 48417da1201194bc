"""Runs all five operations from an installed package, with NumPy alone, and checks each result."""

import sys

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import rafter
from rafter import finufft

random = np.random.default_rng(0)


def bandwidth() -> None:
    copy = rafter.bandwidth().copy
    assert 0 < copy.min <= copy.median <= copy.max


def index() -> None:
    table, ids = random.normal(size=(50, 8)), random.integers(50, size=200)
    (rows,) = rafter.group_index_select([table], [ids])
    assert_array_equal(rows, table[ids])
    (sums,) = rafter.group_index_add([rows], [ids], [50])
    assert_allclose(sums, np.bincount(ids, minlength=50)[:, None] * table)


def addmm() -> None:
    bias, x, w = random.integers(-8, 8, (3, 40, 40)).astype("float32")
    assert_array_equal(rafter.addmm(bias, x, w, activation="relu"), np.maximum(bias + x @ w, 0))


def vpq() -> None:
    x = random.normal(size=(1000, 64)).astype("float32")
    quantiser = rafter.VPQ.train(x)
    quantiser.add(x)
    _, ids = quantiser.search(x[:10], k=1)
    assert_array_equal(ids[:, 0], range(10))


def nufft() -> None:
    x, c = random.uniform(-np.pi, np.pi, 300), random.normal(size=300) + 1j
    exact = np.exp(1j * np.outer(np.arange(-32, 32), x)) @ c
    found = finufft.nufft1d1(x, c, 64, eps=1e-9)
    assert np.linalg.norm(found - exact) <= 2e-9 * np.linalg.norm(exact)


assert rafter.__file__.startswith(sys.prefix), f"{rafter.__file__} is not this environment's"
for operation in (bandwidth, index, addmm, vpq, nufft):
    operation()
print(f"Five operations are right on Python {sys.version.split()[0]} and NumPy {np.__version__}")
