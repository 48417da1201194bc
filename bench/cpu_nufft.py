"""nufft on the CPU, beside FINUFFT and ducc0. A time is that of setting the points and executing.

FINUFFT is asked for the case's tolerance. Rafter and ducc0 are each asked for the loosest tolerance
at which their measured error is no more than FINUFFT's. It is the relative L2 error of all outputs,
against FINUFFT in float64 at a far tighter tolerance: direct sums would take minutes here.
ducc0 makes its plan along with its points, so its time has that too.
"""

import copy
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

import nufft
from cpu_table import CPU, Settings, Table, find_peer
from nufft_problems import Case, Problem
from rafter import finufft as own
from timing import Work

# Of the points and the modes, in three dimensions. The others take about a second as they are.
SHRINK_3D = 8
# Times the case's tolerance, from the loosest.
LOOSENESS = [2 ** (step / 2) for step in range(10, -9, -1)]
# An error this many times the tolerance is not FINUFFT's kernel's, but comes of folding in float32.
# It would be no slower at a looser tolerance, so the others then keep the case's.
FOLDING_ERROR = 10
REFERENCE_GAIN = 1000


def planned(module: Any, problem: Problem, tolerance: float, **options: int) -> Work:
    case = problem.case
    modes = len(case.modes) if problem.type == 3 else case.modes
    plan = module.Plan(problem.type, modes, case.coils, tolerance, dtype=case.dtype, **options)
    points = {name: values.numpy() for name, values in problem.coordinates.items()}
    data, out = problem.data.numpy(), problem.out.numpy()

    def work() -> None:
        plan.setpts(**points)
        plan.execute(data, out)

    return work


def with_ducc(ducc: Any, problem: Problem, threads: int, tolerance: float) -> Work:
    points, data, out = problem.points.T.contiguous().numpy(), problem.data, problem.out
    options = {"forward": problem.type == 2, "epsilon": tolerance, "nthreads": threads}
    data, out = data.numpy(), out.numpy()
    if problem.type == 1:
        return partial(ducc.nufft.nu2u, points=data, coord=points, out=out, **options)
    if problem.type == 2:
        return partial(ducc.nufft.u2nu, grid=data, coord=points, out=out, **options)
    options |= {"coord_in": points, "coord_out": problem.frequencies.T.contiguous().numpy()}
    return partial(ducc.nufft.experimental.nu2nu, points_in=data, points_out=out, **options)


def reference(finufft: Any, problem: Problem) -> Tensor:
    wide = copy.copy(problem)
    wide.case = replace(problem.case, double=True)
    wide.coordinates = {name: values.double() for name, values in problem.coordinates.items()}
    wide.data, wide.out = problem.data.cdouble(), problem.out.to(torch.complex128, copy=True)
    tolerance = problem.case.tolerance / REFERENCE_GAIN
    planned(finufft, wide, tolerance, allow_tol_too_small=1, showwarn=0)()
    return wide.out


def error_of(problem: Problem, exact: Tensor, work: Work) -> float:
    problem.out.fill_(math.nan)
    work()
    return float((problem.out - exact).norm() / exact.norm())


def matched(
    problem: Problem, exact: Tensor, goal: float, make: Callable[[float], Work]
) -> tuple[Work, float]:
    """The work, and its error. Errors follow tolerances closely enough to skip most steps."""
    tolerance, skip_above = problem.case.tolerance, math.inf
    for factor in [1] if goal > FOLDING_ERROR * tolerance else LOOSENESS:
        if factor > skip_above and factor != LOOSENESS[-1]:
            continue
        work = make(factor * tolerance)
        error = error_of(problem, exact, work)
        if error <= goal:
            break
        skip_above = 4 * factor * goal / error
    return work, error


def sized(case: Case, nufft_type: int, quick: bool) -> Case:
    if quick:
        return case.shrunk(nufft.QUICK_SHRINK)
    return case.shrunk(SHRINK_3D) if len(case.modes) == 3 and nufft_type != 3 else case


def print_nufft(settings: Settings) -> None:
    finufft, ducc = find_peer("finufft"), find_peer("ducc0")
    if not finufft:
        return
    cases = {}
    for full, (_, types) in nufft.RECORDED.items():
        for nufft_type in types:
            case = sized(full, nufft_type, settings.quick)
            cases[f"type {nufft_type}, {case}"] = case, nufft_type
    with Table("nufft, with the errors in the same order") as table:
        for name in settings.chosen(cases):
            problem = Problem(*cases[name], CPU)
            options = {"nthreads": settings.threads, "allow_tol_too_small": 1, "showwarn": 0}
            peer = planned(finufft, problem, problem.case.tolerance, **options)
            exact = reference(finufft, problem)
            goal = error_of(problem, exact, peer)
            found = {"rafter": matched(problem, exact, goal, partial(planned, own, problem))}
            if not found["rafter"][1] <= goal <= nufft.MOST_PEER_ERROR:
                raise SystemExit(f"{name}: the errors are {found['rafter'][1]} and {goal}")
            found["finufft"] = peer, goal
            if ducc:
                make = partial(with_ducc, ducc, problem, settings.threads)
                found["ducc0"] = matched(problem, exact, goal, make)
            seconds = settings.time({library: work for library, (work, _) in found.items()})
            errors = " ".join(f"{error:.1e}" for _, error in found.values())
            table.add(name, seconds, ["finufft"], errors)
