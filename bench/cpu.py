"""The CPU figures of docs/cpu.md: each operation beside its peers from PyPI, and how it scales.

Times are in milliseconds, and a gain is the peer's time over Rafter's. Every library gets the
threads that Rafter has: set OMP_NUM_THREADS to choose them.
"""

import argparse
import os
import sys

import torch

import cpu_dense
import cpu_nufft
import cpu_scaling
import cpu_vpq
import rafter
from cpu_table import Settings
from timing import add_parts

PARTS = {
    "index": cpu_dense.print_index,
    "float32": cpu_dense.print_float32,
    "bfloat16": cpu_dense.print_bfloat16,
    "vpq": cpu_vpq.print_vpq,
    "nufft": cpu_nufft.print_nufft,
    "threads": cpu_scaling.print_threads,
    "growth": cpu_scaling.print_growth,
}


def main() -> None:
    sys.stdout.reconfigure(line_buffering=True)
    parser = argparse.ArgumentParser(description=__doc__)
    add_parts(parser, PARTS)
    parser.add_argument("--quick", action="store_true", help="run a few small cases, once")
    parser.add_argument("--match", default="", help="run only the cases whose names hold this")
    arguments = parser.parse_args()
    if "RAFTER_NUM_THREADS" in os.environ:
        parser.error("set OMP_NUM_THREADS, which NumPy follows too, and not RAFTER_NUM_THREADS")
    own = next(found for found in rafter.devices() if found.id == "cpu")
    print(f"{own.name}, {own.path} path, {own.processors} threads")
    print(f"Rafter {rafter.__version__}, PyTorch {torch.__version__}")
    torch.set_num_threads(own.processors)
    for name in arguments.parts or PARTS:
        torch.manual_seed(0)
        PARTS[name](Settings(own.processors, arguments.quick, arguments.match))


if __name__ == "__main__":
    main()
