"""What the command and the package make of each kind of card, as the stand-in driver poses them."""

import sys

import numpy as np
import pytest


@pytest.fixture
def cards(build):
    folder = build / "tests" / "stand_in"
    if not (folder / "libcuda.so.1").exists():
        pytest.skip("this build has no stand-in driver")
    return lambda names: {"LD_LIBRARY_PATH": folder, "STAND_IN_CARDS": names, "RAFTER_GPU_PATH": ""}


def test_info_gives_each_cards_path_or_what_to_do(command, cards):
    lines = command("info", **cards("H100 V100 RTX5090")).stdout.splitlines()
    assert lines[2].startswith("cuda:0: Stand-in H100, hopper path, compute capability 9.0")
    assert lines[3].startswith("cuda:2: Stand-in RTX5090, portable path, compute capability 12.0")
    assert lines[4].startswith("cuda:1: not usable")
    assert lines[4].endswith("use a newer GPU, or the CPU")


def test_the_package_lists_only_usable_cards(run, cards):
    code = "import rafter; print(*(device.id for device in rafter.devices()))"
    assert run(sys.executable, "-c", code, **cards("V100 T4")).stdout == "cpu cuda:1\n"


def test_vpq_passes_over_a_card_that_is_too_old_unless_it_is_named(command, cards, tmp_path):
    np.save(tmp_path / "x.npy", np.eye(20, dtype=np.float32))
    words = ("vpq", "build", tmp_path / "x.npy", "-o", tmp_path / "x.vpq")
    assert "on cpu" in command(*words, **cards("T4")).stdout
    assert "on cuda:1" in command(*words, **cards("T4 A10")).stdout
    done = command(*words, "--device", "cuda", status=1, **cards("T4"))
    assert "vpq needs 8.0 or later: use a newer GPU, or the CPU" in done.stderr
