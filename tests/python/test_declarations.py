"""Rafter declares other libraries' interfaces by hand. The compiler checks them against theirs."""

import importlib.util
import re
import shutil
import sys
from pathlib import Path

import pytest

# A vendor's header, and ours.
HEADERS = {
    "cuda": "src/gpu/driver.h",
    "cufft": "src/nufft/cufft.h",
    "fftw3": "src/nufft/fftw.h",
    "dlpack": "python/extension/dlpack.h",
}


def vendors_folders(run, root):
    folders = [Path("/usr/include")]
    if nvcc := run("sh", root / "scripts/find-nvcc.sh", sys.executable).stdout.strip():
        folders.insert(0, Path(nvcc).parents[1] / "include")
    if torch := importlib.util.find_spec("torch"):
        folders.append(Path(torch.origin).parent / "include/ATen")
    return folders


@pytest.mark.parametrize("vendor", HEADERS)
def test_our_declarations_match_the_vendors(run, root, vendor):
    found = [folder for folder in vendors_folders(run, root) if (folder / f"{vendor}.h").exists()]
    if not found or not shutil.which("c++"):
        pytest.skip(f"it needs {vendor}.h and c++")
    includes = [f"-I{folder}" for folder in (found[0], root / "include", root / "src")]
    source = root / f"tests/declarations/{vendor}.cpp"
    run("c++", "-std=c++17", "-fsyntax-only", *includes, f"-I{root / 'python'}", source)


@pytest.mark.parametrize(("vendor", "ours"), HEADERS.items())
def test_every_constant_is_compared(root, vendor, ours):
    declared = set(re.findall(r"\b([A-Z]\w+) = ", (root / ours).read_text()))
    compared = set(re.findall(r"\w+", (root / f"tests/declarations/{vendor}.cpp").read_text()))
    assert declared
    assert declared - compared == set()
