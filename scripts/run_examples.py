"""Runs an example of each operation, on real data that Python and its packages ship.

The inputs and the pictures are left in BUILD/examples.
"""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
from matplotlib.cbook import get_sample_data

EXAMPLES = Path(os.path.relpath(Path(__file__).resolve().parents[1] / "examples"))
SCAN_SIDE = 256
SPOKES = 96


def word_ids() -> np.ndarray:
    words = re.findall("[a-z]+", " ".join(topics.values()).lower())
    return np.unique(words, return_inverse=True)[1]


def head_scan() -> np.ndarray:
    with get_sample_data("s1045.ima.gz") as file:
        return np.frombuffer(file.read(), ">u2").reshape(SCAN_SIDE, SCAN_SIDE)


def golden_angle_spokes() -> np.ndarray:
    angles = np.arange(SPOKES) * np.pi * (np.sqrt(5) - 1) / 2
    radii = np.linspace(-0.5, 0.5, 2 * SCAN_SIDE, endpoint=False)
    return np.stack([np.outer(np.cos(angles), radii), np.outer(np.sin(angles), radii)], -1)


def show(title: str, program: Path, *words: str | Path) -> None:
    print(f"\n== {title}\n$", program, *words, flush=True)
    interpreter = [sys.executable] if program.suffix == ".py" else []
    if status := subprocess.call([*interpreter, program, *words]):
        sys.exit(f"{program} failed, with status {status}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, metavar="BUILD")
    folder = parser.parse_args().build / "examples"

    def saved(name: str, array: np.ndarray) -> Path:
        np.save(folder / name, array)
        return folder / name

    show(
        "index: an embedding of the words of Python's manual, from C",
        folder / "embedding",
        saved("words.npy", word_ids()),
    )
    show("addmm: a network learns scikit-learn's digits", EXAMPLES / "classifier.py")
    show("vpq: the same digits, compressed and searched", EXAMPLES / "digits.py")
    show(
        "nufft: matplotlib's MRI scan of a head, from radial samples",
        EXAMPLES / "radial_mri.py",
        saved("head.npy", head_scan()),
        saved("spokes.npy", golden_angle_spokes()),
        "--picture",
        folder / "head.png",
    )


if __name__ == "__main__":
    main()
