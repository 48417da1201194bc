"""Pickles that users store. Those in pickles/ are of version 1, and are never written again.

Each holds what the function of its name returns.
"""

import io
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rafter
from rafter import VPQ, cufinufft, finufft

X = np.array([0.1, -0.2, 0.4])
ROWS = np.float32([[100, 103], [2, 5]])


def quantiser():
    words = np.arange(16.0)[:, None]
    made = VPQ(np.array([[0, 0], [100, 100]]), words, metric="inner_product", device="cpu")
    made.add(ROWS, ids=[7, -9])
    return made


def plans():
    modes = finufft.Plan(1, 4, n_trans=2, eps=1e-9, isign=-1, modeord=1)
    targets = cufinufft.Plan(3, 1, eps=1e-5)
    modes.setpts(X)
    targets.setpts(X, s=X * 5)
    return modes, targets, cufinufft.Plan(2, (3, 5))


def operator():
    backend = pytest.importorskip("rafter.mri").Operator
    maps = np.ones((2, 16, 16)) * [[[1]], [[2j]]]
    density = {"name": "pipe", "max_iter": 0, "normalize": False}
    made = backend(np.ones((1, 2)), (16, 16), density, 2, smaps=maps, n_trans=1, eps=1e-9)
    made.update_samples(np.c_[X, 0 * X], unsafe=True)
    return made


def stored(make):
    return pickle.loads((Path(__file__).parent / f"pickles/{make.__name__}-1.pickle").read_bytes())


def test_a_stored_quantiser_opens():
    found = stored(quantiser)
    assert (found.metric, found.shared_codebook, found.device) == ("inner_product", True, "cpu")
    assert_array_equal(found.decode(found.codes), ROWS)
    assert [array.tolist() for array in found.search([[1, 1]], 2)] == [[[203, 7]], [[7, -9]]]


def test_stored_plans_open():
    modes, targets, empty = stored(plans)
    assert list(map(type, (modes, targets, empty))) == [finufft.Plan, *[cufinufft.Plan] * 2]
    sums = np.exp(-1j * np.outer([0, 1, -2, -1], X)).sum(1)
    assert_allclose(modes.execute(np.ones((2, 3))), [sums, sums], rtol=1e-8)
    sums = np.exp(5j * np.outer(X, X)).sum(1)
    assert_allclose(targets.execute(np.ones(3, "complex64")), sums, rtol=1e-4)
    assert (empty.type, empty.n_modes, empty.dtype) == (2, (3, 5), "complex64")


def test_a_stored_operator_opens():
    pytest.importorskip("mrinufft")
    found, image = stored(operator), np.zeros((16, 16))
    image[9, 8] = 32
    assert_allclose(found.op(image), np.outer([1, 2j], np.exp(-1j * X)), rtol=1e-8)
    assert (found.n_trans, found.density.tolist()) == (1, [1] * 3)
    found.samples = np.ones((2, 2))
    assert found.density.tolist() == [1] * 2


class Recorder(pickle.Unpickler):
    def __init__(self, thing):
        super().__init__(io.BytesIO(pickle.dumps(thing)))
        self.names = set()
        self.load()

    def find_class(self, module, name):
        self.names.add(f"{module}.{name}")
        return super().find_class(module, name)


@pytest.mark.parametrize(
    ("make", "classes"),
    [
        (quantiser, {"rafter.VPQ"}),
        (plans, {"rafter.finufft.Plan", "rafter.cufinufft.Plan"}),
        (operator, {"rafter.mri.Operator"}),
        (lambda: (rafter.devices(), plans()[0].info), {"rafter.Device", "rafter.NufftInfo"}),
    ],
)
def test_a_pickle_names_only_public_classes(make, classes):
    assert {name for name in Recorder(make()).names if not name.startswith("numpy.")} == classes


@pytest.mark.parametrize("make", [quantiser, lambda: plans()[0], operator])
def test_a_later_version_is_refused_with_advice(make):
    thing = make()
    with pytest.raises(ValueError, match=r"of version 2, but Rafter .* open it with a later"):
        object.__new__(type(thing)).__setstate__(thing.__getstate__() | {"version": 2})
