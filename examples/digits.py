"""Compresses scikit-learn's handwritten digits, and searches them. It needs scikit-learn.

The last images are held out as queries. Each is looked up among the rest, by their codes alone and
then with re-ranking, and is read as the digit that its nearest neighbour shows.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

import rafter

QUERIES = 200
K = 10
PROBES = 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", help="cpu, cuda or cuda:N")
    device = parser.parse_args().device
    images, digits = load_digits(return_X_y=True)
    images = images.astype("float32")
    base, queries = images[:-QUERIES], images[-QUERIES:]

    quantiser = rafter.VPQ.train(base, device=device)
    codes = quantiser.encode(base)
    error = np.square(quantiser.decode(codes) - base).sum() / np.square(base - base.mean(0)).sum()
    print(f"On {quantiser.device}")
    print(
        f"{len(base)} images of {base[0].nbytes} bytes take {quantiser.row_bytes} bytes each, "
        f"and lose {error:.1%} of their variance"
    )

    quantiser.add_codes(codes)
    with tempfile.TemporaryDirectory() as folder:
        quantiser.save(Path(folder, "digits.vpq"))
        index = rafter.VPQ.load(Path(folder, "digits.vpq"), device)

    exact = np.array([np.square(base - query).sum(1) for query in queries])
    kth_distance = np.sort(exact)[:, K - 1, None]
    for name, refine in (("By codes", None), ("Re-ranked", base)):
        _, ids = index.search(queries, K, PROBES, refine)
        recall = (np.take_along_axis(exact, ids, 1) <= kth_distance).mean()
        read = (digits[ids[:, 0]] == digits[-QUERIES:]).mean()
        print(f"{name}: {recall:.1%} of the {K} nearest are found, and {read:.1%} are read rightly")


if __name__ == "__main__":
    main()
