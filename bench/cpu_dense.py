"""index and addmm on the CPU, beside PyTorch, FBGEMM and NumPy."""

from dataclasses import replace

import numpy as np
import torch

import addmm
import index
from cpu_table import CPU, Settings, Table
from timing import Work

# One in this many of the tables: FBGEMM takes seconds even then.
TABLE_SHRINK = 4
# The most that m n k may be: about a second's work for two cores.
MOST_TERMS = 2**36


def print_index(settings: Settings) -> None:
    cases = [f"{case} {dtype}" for case in index.CASES for dtype in ("float32", "bfloat16")]
    shrink = index.QUICK_SHRINK if settings.quick else TABLE_SHRINK
    if not index.has_fbgemm():
        print("SKIPPED fbgemm_gpu: it is not installed")
    for operation, measure in (("select", index.time_select), ("add", index.time_add)):
        with Table(f"index {operation}") as table:
            for case in settings.chosen(cases):
                letter, dtype = case.split()
                group = index.make_group(letter, getattr(torch, dtype), CPU, shrink)
                seconds = measure(group, CPU, settings.repeats)
                table.add(case, seconds, seconds.keys() - {"rafter"})


def product_peers(problem: addmm.Problem) -> dict[str, Work]:
    """Like Rafter, they write to an array that is there already. They have no activation."""
    bias, x, w, out = problem.bias, problem.x, problem.w, torch.empty_like(problem.out)
    peers: dict[str, Work] = {"pytorch": lambda: torch.addmm(bias, x, w, out=out)}
    if out.dtype == torch.float32:
        b, left, right, total = (tensor.numpy() for tensor in (bias, x, w, out))
        peers["numpy"] = lambda: np.add(np.matmul(left, right, out=total), b, out=total)
    return peers


def print_products(settings: Settings, dtype: torch.dtype) -> None:
    most_terms = addmm.QUICK_TERMS if settings.quick else MOST_TERMS
    cases = [addmm.shrunk(replace(case, dtype=dtype), most_terms) for case in addmm.CASES]
    with Table(f"addmm {dtype}") as table:
        for case in settings.chosen(dict.fromkeys(case for case in cases if not case.silu)):
            problem = addmm.make_problem(case, CPU)
            peers = product_peers(problem)
            seconds = settings.time({"rafter": addmm.own_work(problem)} | peers)
            addmm.check(problem)
            table.add(case, seconds, peers, f"{2e-9 * case.terms / seconds['rafter']:.0f} GFLOP/s")


def print_float32(settings: Settings) -> None:
    print_products(settings, torch.float32)


def print_bfloat16(settings: Settings) -> None:
    print_products(settings, torch.bfloat16)
