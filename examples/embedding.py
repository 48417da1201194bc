"""An embedding lookup and its backward pass, with one table for each file of indices.

A gradient of ones counts how often each row was looked up, which the program checks. With PyTorch
it runs on the best device, in float32 and bfloat16; with NumPy alone, on the CPU in float32.
"""

import argparse
import importlib
import importlib.util
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

import rafter

WIDTH = 64


def read_ids(path: str) -> Any:
    try:
        ids = np.load(path)
    except (OSError, ValueError, EOFError) as error:
        sys.exit(f"{path}: {error}")
    if getattr(ids, "ndim", 0) != 1 or ids.dtype not in (np.int32, np.int64) or not len(ids):
        sys.exit(f"{path}: does not hold a vector of int32 or int64")
    if ids.min() < 0:
        sys.exit(f"{path}: holds an id that is negative")
    return ids


def run(
    paths: list[str], host_ids: list[Any], dtype: str, convert: Callable[[Any, str], Any]
) -> None:
    """`convert` puts a NumPy array on the device, as the type that it names."""
    rows = [int(ids.max()) + 1 for ids in host_ids]
    random = np.random.default_rng(0)
    indices = [convert(ids, ids.dtype.name) for ids in host_ids]
    tables = [convert(random.standard_normal((count, WIDTH)), dtype) for count in rows]
    ones = [convert(np.ones((len(ids), WIDTH)), dtype) for ids in host_ids]

    vectors = rafter.group_index_select(tables, indices)
    gradients = rafter.group_index_add(ones, indices, rows)
    rafter.synchronize()

    for i, path in enumerate(paths):
        uses = np.bincount(host_ids[i])
        looked_up = (vectors[i] == tables[i][indices[i]]).all()
        if not looked_up or not (gradients[i] == convert(uses[:, None], dtype)).all():
            sys.exit(f"{path}: a result is wrong")
        busiest = int(uses.argmax())
        print(
            f"{path}, {dtype}: all {rows[i]} rows are right; id {busiest} is used "
            f"{uses[busiest]} times, and its gradient is {float(gradients[i][busiest, 0]):.0f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", metavar="FILE.npy")
    parser.add_argument("--device", help="cpu, cuda or cuda:N")
    arguments = parser.parse_args()
    files = arguments.files, [read_ids(path) for path in arguments.files]
    if importlib.util.find_spec("torch") is None:
        if arguments.device not in (None, "cpu"):
            sys.exit("this example needs PyTorch to put its arrays on a GPU")
        print("On cpu")
        run(*files, "float32", lambda array, name: array.astype(name))
        return
    torch = importlib.import_module("torch")
    device = arguments.device or ("cuda" if torch.cuda.is_available() else "cpu")
    print(f"On {device}")
    for dtype in ("float32", "bfloat16"):
        run(
            *files,
            dtype,
            lambda array, name: torch.from_numpy(array).to(device, getattr(torch, name)),
        )


if __name__ == "__main__":
    main()
