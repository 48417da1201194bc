"""The search for cuFFT along sys.path, among small stand-ins for NVIDIA's libraries."""

import os
import shutil
import sys

import numpy as np
import pytest

from rafter import _cufft, _native, finufft

CUDA_13 = "cu13/lib/libcufft.so.12", "cu13/lib/libnvJitLink.so.13"
CUDA_12 = "cufft/lib/libcufft.so.11", "nvjitlink/lib/libnvJitLink.so.12"
ABSENT = "nufft needs cuFFT on a GPU, but found neither"

# It asks for what is loaded by name, as the library does.
SEARCH = """
import ctypes, os, sys
from rafter import _cufft

sys.path[:] = sys.argv[1:]
if _cufft.load():
    for name in ("libcufft.so.12", "libcufft.so.11"):
        try:
            print(name, ctypes.CDLL(name, os.RTLD_NOLOAD).stand_in())
        except OSError:
            pass
"""


@pytest.fixture
def install(run, tmp_path):
    """Builds a release, whose cuFFT needs its nvJitLink, and returns the two packages' folders."""
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler")

    def build(folder, file, code, *needs):
        path, source = folder / "nvidia" / file, tmp_path / "source.c"
        path.parent.mkdir(parents=True)
        source.write_text(code)
        run("cc", "-shared", "-fPIC", f"-Wl,-soname,{path.name}", source, *needs, "-o", path)
        return path

    def folders(release, name, number):
        own, other = tmp_path / name, tmp_path / f"{name}-linker"
        linker = build(other, release[1], f"int number(void) {{ return {number}; }}")
        build(own, release[0], "int number(void); int stand_in(void) { return number(); }", linker)
        return own, other

    return folders


@pytest.fixture
def search(run):
    return lambda *folders: run(sys.executable, "-c", SEARCH, *folders).stdout.split()


@pytest.mark.parametrize("release", [CUDA_13, CUDA_12], ids=["13", "12"])
def test_it_is_loaded_with_an_nvjitlink_from_another_folder(install, search, tmp_path, release):
    folders = install(release, "site", 7)
    assert search(tmp_path / "absent", "", *folders) == [os.path.basename(release[0]), "7"]


def test_only_the_newest_that_loads_is_taken(install, search, tmp_path):
    old, new = install(CUDA_12, "old", 12), install(CUDA_13, "new", 13)
    assert search(*old, *new) == ["libcufft.so.12", "13"]
    (new[0] / "nvidia" / CUDA_13[0]).write_text("a download that was cut short")
    assert search(*old, *new) == ["libcufft.so.11", "12"]
    assert search(new[0], tmp_path) == []


@pytest.fixture
def failing(monkeypatch):
    """Makes the library's first calls fail, and returns a list of what is then done."""

    def arrange(messages, found):
        steps, set_points = [], _native.nufft_set_points

        def attempt(*arguments):
            steps.append("set")
            if messages:
                raise RuntimeError(messages.pop())
            set_points(*arguments)

        monkeypatch.setattr(_native, "nufft_set_points", attempt)
        monkeypatch.setattr(_cufft, "load", lambda: steps.append("load") or found)
        return steps

    return arrange


def test_the_points_are_set_again_once_it_is_found(failing):
    steps = failing([ABSENT], found=True)
    np.testing.assert_allclose(finufft.nufft1d1([0.0], [1.0], 4), 1, atol=1e-5)
    assert steps == ["set", "load", "set"]


def test_pytorchs_operator_looks_for_it_too(failing, torch):
    steps, nufft = failing([ABSENT], found=True), pytest.importorskip("rafter.torch").nufft
    np.testing.assert_allclose(nufft(1, torch.zeros(1), torch.ones(1), 4).numpy(), 1, atol=1e-5)
    assert steps == ["set", "load", "set"]


@pytest.mark.parametrize(
    ("message", "found", "expected"),
    [
        (ABSENT, False, ["set", "load"]),
        (ABSENT, True, ["set", "load", "set"]),
        ("the GPU is lost", True, ["set"]),
    ],
)
def test_a_failure_that_it_cannot_mend_is_raised(failing, message, found, expected):
    steps = failing([message] * 3, found)
    with pytest.raises(RuntimeError, match=message):
        finufft.Plan(1, 4).setpts([0.0])
    assert steps == expected
