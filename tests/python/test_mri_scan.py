"""The arithmetic of rafter.mri on each kind of array. It needs no mri-nufft."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from mri_support import Direct, spokes
from nufft_support import error
from rafter._mri_scan import Place, Scan, density_weights


def scan_of(case, n_trans=None, put=np.asarray):
    scan = Scan(case.shape, case.dtype, n_trans, {"eps": case.eps})
    scan.set_samples(case.samples)
    scan.set_factor("maps", None if case.maps is None else put(case.maps))
    scan.set_factor("weights", put(case.weights))
    return scan


def check(scan, case, kind):
    images, values = kind.put(case.images), kind.put(case.values)
    place = Place.of(images)
    with place.current():
        assert error(kind.get(scan.forward(images, place)), case.forward()) <= 2 * case.eps
        assert error(kind.get(scan.adjoint(values, place)), case.adjoint()) <= 2 * case.eps
    assert_array_equal(kind.get(images), case.images)
    assert_array_equal(kind.get(values), case.values)


@pytest.mark.parametrize("sense", [False, True])
@pytest.mark.parametrize(
    ("dim", "dtype", "n_trans"), [(2, "complex64", None), (3, "complex128", 2)]
)
def test_both_directions_match_the_direct_sums(kind, random, dim, dtype, n_trans, sense):
    case = Direct(random, dim, dtype, sense)
    check(scan_of(case, n_trans), case, kind)


@pytest.mark.parametrize("real_maps", [False, True])
def test_maps_and_weights_of_the_scans_precision_are_not_converted(
    kind, random, monkeypatch, real_maps
):
    case = Direct(random)
    case.maps = case.maps.real if real_maps else case.maps
    scan = scan_of(case, put=kind.put)
    framework = type(Place.of(kind.put([0])).framework)
    monkeypatch.setattr(framework, "converted", lambda *_: pytest.fail("an array was converted"))
    check(scan, case, kind)


def test_lazily_conjugated_data_is_resolved(kind, random):
    case = Direct(random, sense=False)
    images = kind.put(case.images.conj()).conj()
    found = kind.get(scan_of(case).forward(images, Place.of(images)))
    assert error(found, case.forward()) <= 2 * case.eps


def test_every_device_sees_new_samples_maps_and_weights(kind, random):
    first, second = Direct(random), Direct(random)
    scan, host = scan_of(first, put=kind.put), Place("numpy", "cpu")
    for case in (first, second):
        scan.set_samples(case.samples)
        scan.set_factor("maps", kind.put(case.maps))
        scan.set_factor("weights", kind.put(case.weights))
        check(scan, case, kind)
        assert error(scan.adjoint(case.values, host), case.adjoint()) <= 2 * case.eps


def test_arrays_go_to_either_device_and_back(kind, device):
    values = np.arange(6.0).reshape(2, 3)
    given, wanted = kind.put(values), "cuda:0" if device == "cuda" else "cpu"
    there = Place.of(given).on(wanted).take(given, "complex64")
    assert Place.of(there).device == wanted
    assert_array_equal(kind.get(Place.of(given).take(there, "complex64")), values)
    awkward = values.astype(">f8")[::-1]
    assert_array_equal(kind.get(Place.of(given).take(awkward, "complex64")), awkward)


def weights_of(samples, shape, place):
    return density_weights(samples, shape, place, 10, 2, True, {})


def test_a_full_grid_taken_twice_has_the_weights_that_invert_it(kind):
    grid = 2 * np.pi * (np.indices((16, 20)).reshape(2, -1).T / [16, 20] - 0.5)
    weights = weights_of(np.tile(grid, (2, 1)), (16, 20), Place.of(kind.put([0])))
    # Both directions together divide by 4, as well as by the number of pixels.
    assert error(weights, np.full(640, 4 / 2)) <= 4e-6


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_weights_of_spokes_rise_with_the_radius(kind, dtype):
    samples = (2 * np.pi * spokes(100, 128).reshape(-1, 2)).astype(dtype)
    weights = weights_of(samples, (64, 64), Place.of(kind.put([0])))
    assert weights.dtype == dtype
    rings = weights.reshape(100, 8, 16).mean((0, 2))
    assert (np.diff(rings[4:]) > 0).all()
    assert error(weights, weights_of(samples, (64, 64), Place("numpy", "cpu"))) <= 1e-4
