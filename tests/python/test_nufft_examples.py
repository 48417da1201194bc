"""The examples' figures, on real data and on made-up data whose answer is known."""

import importlib.util
import re
import sys

import numpy as np
import pytest

from rafter import finufft

MICROARCSECOND = np.radians(1e-6 / 3600)


@pytest.fixture
def example(run, root):
    def numbers(name, *words):
        text = run(sys.executable, root / f"examples/{name}.py", *words).stdout
        return [float(number) for number in re.findall(r"-?\d+(?:\.\d+)?(?:e-\d+)?", text)]

    return numbers


@pytest.fixture
def real_example(example, data, tmp_path):
    """Also draws the picture, if matplotlib is there to do it."""

    def numbers(name, *files):
        picture = tmp_path / "picture.png"
        drawing = ["--picture", picture] if importlib.util.find_spec("matplotlib") else []
        found = example(name, *(data / "nufft" / file for file in files), *drawing)
        assert not drawing or picture.read_bytes().startswith(b"\x89PNG")
        return found

    return numbers


def test_the_head_is_reconstructed(real_example):
    files = "head_mri_slice_96x128.npy", "mri_radial_ga_64x512.npy"
    *sizes, transform_error, gridded, _, solved = real_example("radial_mri", *files)
    assert sizes == [32768, 96, 128]
    assert transform_error < 2e-6
    assert solved < 10 < gridded


def test_m87s_peak_is_that_of_the_direct_sum(real_example, data):
    file = "eht_m87_2017_101_lo.csv"
    used, rows, resolution, *peak, _, _ = real_example("dirty_image", file)
    table = np.loadtxt(data / "nufft" / file, delimiter=",", usecols=(3, 4, 5, 6))
    u, v, amplitude, phase = table[np.hypot(*table.T[:2]) > 1e8].T
    assert (used, rows, resolution) == (len(u), 7447, 25.0)
    angles = -2j * np.pi * MICROARCSECOND * np.arange(-128, 128)
    visibilities = amplitude * np.exp(1j * np.radians(phase)) / len(u)
    image = ((np.exp(np.outer(angles, u)) * visibilities) @ np.exp(np.outer(v, angles))).real
    place = np.array(np.unravel_index(image.argmax(), image.shape)) - 128
    assert peak == pytest.approx([image.max(), *place], abs=1e-4)


def test_a_point_source_is_drawn_where_it_is(example, random, tmp_path):
    u, v = random.uniform(-8e9, 8e9, (2, 300))
    phases = 360 * MICROARCSECOND * (40 * u - 17 * v)
    np.savetxt(
        tmp_path / "v.csv", np.c_[u, u, u, u, v, np.full(300, 0.5), phases, u], delimiter=","
    )
    assert example("dirty_image", tmp_path / "v.csv")[3:6] == [0.5, 40, -17]


@pytest.fixture
def m87(example_module, data):
    """The example, and its arguments for self-calibration."""
    module = example_module("dirty_image")
    columns, ends = module.load(data / "nufft/eht_m87_2017_101_lo.csv")
    used = np.hypot(*columns[:2]) > 1e8
    u, v, amplitude, phase = columns[:, used]
    points = 2 * np.pi * MICROARCSECOND * np.stack([v, u])
    return module, points, amplitude * np.exp(1j * np.radians(phase)), ends[:, used]


def places_of(sky):
    """North and east, as the real and imaginary parts of each pixel's place."""
    north, east = np.indices(sky.shape) - len(sky) // 2
    return north + 1j * east


def scrambled(visibilities, ends, random):
    gains = np.exp(2j * np.pi * random.uniform(size=ends.max() + 1))
    return visibilities * gains[ends[0]] * gains[ends[1]].conj()


def test_m87_self_calibrates_to_the_published_ring(m87, random):
    """Its ridge is 42 ± 3 microarcseconds across, and brightest in the south."""
    module, points, visibilities, ends = m87
    sky, _ = module.self_calibrate(points, scrambled(visibilities, ends, random), ends)
    places = places_of(sky)
    offsets = places - np.mean(places[(abs(places) < 20) & (sky == 0)])
    profile = [sky[abs(offsets).round() == radius].mean() for radius in range(1, 30)]
    assert 2 * (1 + np.argmax(profile)) == pytest.approx(42, abs=3)
    assert max(profile[:10]) < max(profile) / 10
    assert sky[offsets.real < 0].sum() > 1.2 * sky[offsets.real > 0].sum()


def test_self_calibration_makes_no_ring_of_a_filled_disc(m87, random):
    module, points, _, ends = m87
    disc = (abs(places_of(np.empty((57, 57)))) <= 28) / 5000
    visibilities = finufft.nufft2d2(*points, disc, isign=1)
    sky, misfit = module.self_calibrate(points, scrambled(visibilities, ends, random), ends)
    assert misfit < 0.01
    np.testing.assert_allclose(sky[abs(places_of(sky)) < 20], disc.max(), rtol=0.3)


def test_the_star_varies_every_2_58_hours(real_example, data):
    count, span, _, period, explained = real_example("light_curve", "linear_11375941.csv")
    assert (count, span, round(period, 2)) == (280, 1962, 2.58)
    assert explained > 70


def test_the_periodogram_is_that_of_least_squares(example_module, random):
    module = example_module("light_curve")
    days, errors = random.uniform(0, 30, 40), random.uniform(0.1, 1, 40)
    values = 15 + np.sin(2 * np.pi * 3.3 * days) + errors * random.normal(size=40)
    frequencies, power = module.periodogram(days, values, errors)
    assert frequencies[power.argmax()] == pytest.approx(3.3, abs=0.01)

    def misfit(*columns):
        return np.linalg.lstsq(np.array(columns).T / errors[:, None], values / errors, None)[1][0]

    for frequency, share in zip(frequencies[::97], power[::97], strict=True):
        angles, ones = 2 * np.pi * frequency * days, np.ones(40)
        exact = 1 - misfit(ones, np.cos(angles), np.sin(angles)) / misfit(ones)
        assert share == pytest.approx(exact, abs=1e-7)


@pytest.mark.parametrize("name", ["radial_mri", "dirty_image", "light_curve"])
def test_a_bad_file_is_named(run, root, tmp_path, name):
    words, wrong = tmp_path / "words", tmp_path / "wrong.npy"
    words.write_text("t,mag,magerr\n1,2,three\n")
    np.save(wrong, np.ones(3))
    for file in (words, wrong, tmp_path / "absent"):
        files = [file] * (2 if name == "radial_mri" else 1)
        done = run(sys.executable, root / f"examples/{name}.py", *files, status=1)
        assert done.stderr.startswith(f"{file}: ")
