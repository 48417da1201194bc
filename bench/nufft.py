"""The nufft cases of docs/performance.md, beside cufinufft.

Times are in milliseconds, and a ratio is the peer's time over Rafter's. The peer runs if it is
installed, and cufinufft is given the fastest of its methods. "recorded" is that method of
cuFINUFFT 2.6.0-dev on an H100, or on an H200 if this is one. "error" is the relative L2 error of
256 outputs against the direct sum in float64; the tolerance is 1e-4 in f32 and 1e-9 in f64. "MB" is
the plan and its scratch. With --quick on a CPU, finufft stands in for the peer.
"""

import argparse
import importlib
import math
from pathlib import Path
from typing import Any

import torch

import plot
import rafter
from nufft_problems import Case, Problem
from rafter import finufft
from timing import Checks, describe, geometric_mean, median_seconds, parse_arguments

# --quick has one in this many of the points and modes.
QUICK_SHRINK = 4096
CUFINUFFT_METHODS = {1: (1, 2, 3), 2: (1, 2), 3: (1, 2, 3)}
# Transforms that it runs together. 0 is its own choice.
CUFINUFFT_BATCHES = (0, 1, 32)
# The peer is only checked for doing the same job: in float32 it can be several percent wrong.
MOST_PEER_ERROR = 0.5

COILS = Case((320,) * 2, points=512 * 640, spokes=512, coils=32)
RADIAL = Case((192,) * 3, points=20_000 * 384, spokes=20_000)

# cuFINUFFT's megabytes, and for each type its milliseconds on an H100 and an H200.
RECORDED = {
    Case((10**6,)): (112, {1: (0.62, 0.50), 2: (1.00, 0.82)}),
    Case((1024,) * 2): (128, {1: (1.12, 1.09), 2: (1.32, 1.07)}),
    Case((128,) * 3): (224, {1: (3.79, 3.69), 2: (2.30, 2.09)}),
    Case((256,) * 3): (1120, {1: (10.2, 9.31), 2: (6.17, 5.01)}),
    COILS: (32, {1: (4.05, 3.53), 2: (0.91, 0.87)}),
    RADIAL: (512, {1: (4.50, 4.24), 2: (2.74, 2.50)}),
    Case((10**6,), double=True): (160, {1: (1.21, 1.19), 2: (1.12, 0.93)}),
    Case((1024,) * 2, double=True): (160, {1: (3.33, 3.30), 2: (1.75, 1.67)}),
    Case((128,) * 3, double=True): (352, {1: (23.9, 23.7), 2: (15.2, 15.0)}),
    Case((256,) * 3, double=True): (2144, {1: (45.1, 41.4), 2: (24.9, 23.3)}),
    Case((128,) * 3, points=10**6): (224, {3: (2.06, 1.97)}),
}
# Each has the number of digits that its tolerances run to.
PLOTTED = {Case((128,) * 3): 5, Case((128,) * 3, double=True): 12}


class Runner:
    """One library's plan for a problem, and once it is timed, its milliseconds."""

    def __init__(self, module: Any, problem: Problem, tolerance: float, **options: int) -> None:
        def given(tensor: torch.Tensor) -> Any:
            return tensor if tensor.is_cuda else tensor.numpy()

        case = problem.case
        modes = len(case.modes) if problem.type == 3 else case.modes
        plan = module.Plan(problem.type, modes, case.coils, tolerance, dtype=case.dtype, **options)
        points = {name: given(values) for name, values in problem.coordinates.items()}
        data, out = given(problem.data), given(problem.out.fill_(math.nan))
        self.plan, self.ms, self.setpts_ms = plan, math.nan, math.nan
        self.setpts, self.execute = lambda: plan.setpts(**points), lambda: plan.execute(data, out)
        self.setpts()
        self.execute()
        self.error = problem.error(problem.out)


class Bench(Checks):
    """Sizes the cases, times them and checks them."""

    def __init__(self, device: torch.device, quick: bool) -> None:
        self.device, self.quick, self.on_gpu = device, quick, device.type == "cuda"
        self.own = describe(device)
        self.peer_name = "cufinufft" if self.on_gpu else "finufft"
        try:
            self.peer = importlib.import_module(self.peer_name)
            print(f"The peer is {self.peer_name} {self.peer.__version__}")
        except ImportError:
            self.peer = None
            print(f"SKIPPED the peer: {self.peer_name} is not installed")

    def problem(self, case: Case, nufft_type: int) -> Problem:
        return Problem(case.shrunk(QUICK_SHRINK) if self.quick else case, nufft_type, self.device)

    def peers(self, problem: Problem, tolerance: float) -> list[Runner]:
        choices = [{"allow_tol_too_small": 1, "showwarn": 0}]
        if self.on_gpu:
            device = self.device.index
            batches = CUFINUFFT_BATCHES if problem.case.coils > 1 else (0,)
            choices = [
                {"gpu_method": way, "gpu_maxbatchsize": batch, "gpu_device_id": device}
                for way in CUFINUFFT_METHODS[problem.type]
                for batch in batches
            ]
        runners = []
        for options in choices:
            try:
                runners.append(Runner(self.peer, problem, tolerance, **options))
            except RuntimeError as error:
                print(f"SKIPPED {self.peer_name} with {options} in the next line: {error}")
        right = [runner for runner in runners if runner.error <= MOST_PEER_ERROR]
        self.require(bool(right) or not runners, "the peer's results for the next line are wrong")
        return right

    def time(self, problem: Problem, tolerance: float) -> tuple[Runner, Runner | None]:
        """Rafter, and the peer at its fastest. They take turns."""
        own, most = Runner(finufft, problem, tolerance), problem.most_error(tolerance)
        self.require(own.error <= most, f"the next line's error is over {most:.1e}")
        peers = self.peers(problem, tolerance) if self.peer else []
        runners = {str(place): runner for place, runner in enumerate([own, *peers])}
        repeats = 1 if self.quick else None
        works = {name: runner.setpts for name, runner in runners.items()}
        for name, seconds in median_seconds(works, self.device, repeats, by_host=True).items():
            runners[name].setpts_ms = seconds * 1e3
        works = {name: runner.execute for name, runner in runners.items()}
        for name, seconds in median_seconds(works, self.device, repeats).items():
            runners[name].ms = seconds * 1e3
        rafter.synchronize()
        return own, min(peers, key=lambda runner: runner.ms, default=None)


def print_row(bench: Bench, case: Case, nufft_type: int) -> dict[str, float]:
    """Returns the row's ratios."""
    problem = bench.problem(case, nufft_type)
    own, peer = bench.time(problem, case.tolerance)
    megabytes = (own.plan.info.plan_bytes + own.plan.info.scratch_bytes) / 2**20
    line = f"{problem.case!s:42}{nufft_type:5}{own.ms:9.2f}{own.error:9.1e}{own.setpts_ms:8.2f}"
    line += f"{megabytes:7.0f}"
    ratios = {}
    if peer:
        ratio, whole = peer.ms / own.ms, (peer.ms + peer.setpts_ms) / (own.ms + own.setpts_ms)
        line += f"{peer.ms:11.2f}{peer.error:9.1e}{peer.setpts_ms:8.2f}{ratio:7.2f}x{whole:12.2f}x"
        ratios |= {f"{bench.peer_name}'s time": ratio, "the same with setpts": whole}
    if not bench.quick:
        peer_megabytes, times = RECORDED[case]
        ms = times[nufft_type]["H200" in bench.own.name]
        line += f"{ms:10.2f}{ms / own.ms:7.2f}x{peer_megabytes:7}"
        ratios |= {"recorded time": ms / own.ms, "recorded memory": peer_megabytes / megabytes}
    print(line)
    return ratios


def print_cases(bench: Bench) -> None:
    heading = f"\n{'modes':42}{'type':>5}{'rafter':>9}{'error':>9}{'setpts':>8}{'MB':>7}"
    if bench.peer:
        heading += f"{bench.peer_name:>11}{'error':>9}{'setpts':>8}{'':8}{'with setpts':>13}"
    print(heading + f"{'recorded':>10}{'':8}{'MB':>7}" * (not bench.quick))
    rows = [print_row(bench, case, kind) for case, (_, times) in RECORDED.items() for kind in times]
    for name in dict.fromkeys(name for row in rows for name in row):
        ratios = [row[name] for row in rows if name in row]
        print(
            f"Over Rafter's, {name} is {geometric_mean(ratios):.2f}x in geometric mean, "
            f"from {min(ratios):.2f}x to {max(ratios):.2f}x"
        )


def sweep(bench: Bench, problem: Problem, digits: int) -> plot.Curves:
    curves: plot.Curves = {}
    for digit in (1, digits) if bench.quick else range(1, digits + 1):
        tolerance = 10.0**-digit
        own, peer = bench.time(problem, tolerance)
        results = {"Rafter": own} | ({bench.peer_name: peer} if peer else {})
        line = f"{problem.case!s:42}{problem.type:5}{tolerance:11.0e}"
        for name, result in results.items():
            line += f"{result.ms:11.2f}{result.error:9.1e}"
            if math.isfinite(result.error):
                curves.setdefault(name, []).append((result.error, result.ms))
        print(line)
    return curves


def draw(bench: Bench, path: Path) -> None:
    heading = f"\n{'modes':42}{'type':>5}{'tolerance':>11}{'rafter':>11}{'error':>9}"
    print(heading + f"{bench.peer_name:>11}{'error':>9}" * bool(bench.peer))
    panels = {}
    for case, digits in PLOTTED.items():
        for nufft_type in (1, 2):
            problem = bench.problem(case, nufft_type)
            panels[f"Type {nufft_type}, {problem.case}"] = sweep(bench, problem, digits)
    plot.write(path, bench.own.name, panels, "Relative L2 error", "Milliseconds")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--plot", type=Path, metavar="SVG", help="instead, draw time against error in this file"
    )
    arguments = parse_arguments(parser)
    if arguments.plot and not arguments.plot.parent.is_dir():
        parser.error(f"there is no folder {arguments.plot.parent}")
    bench = Bench(arguments.device, arguments.quick)
    if arguments.plot:
        draw(bench, arguments.plot)
    else:
        print_cases(bench)
    bench.finish()


if __name__ == "__main__":
    main()
