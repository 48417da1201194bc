"""Times several ways of doing one job, in turn, each from a cold cache."""

import argparse
import functools
import math
import statistics
import sys
import time
from collections.abc import Callable, Collection, Iterable

import torch

import rafter

Work = Callable[[], object]

FLUSH_BYTES = 256 << 20
IDLE_SECONDS, IDLE_CHECKS = 0.01, 50


def add_parts(parser: argparse.ArgumentParser, parts: Collection[str]) -> None:
    """Let the command line name which of a script's parts to run."""

    def part(word: str) -> str:
        if word not in parts:
            raise argparse.ArgumentTypeError(f"{word} is none of {', '.join(parts)}")
        return word

    parser.add_argument("parts", nargs="*", type=part, help=f"{', '.join(parts)}; all by default")


def describe(device: torch.device) -> rafter.Device:
    return next(found for found in rafter.devices() if found.id == str(device))


def parse_arguments(parser: argparse.ArgumentParser, gpu_sized: bool = True) -> argparse.Namespace:
    """Read the command line, which gains --device and --quick, and name the device.

    A CPU runs a script whose cases are `gpu_sized` only with --quick, which checks the script.
    """
    sys.stdout.reconfigure(line_buffering=True)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--quick", action="store_true", help="run smaller cases")
    arguments = parser.parse_args()
    device = arguments.device = torch.empty(0, device=arguments.device).device
    if device.type == "cuda":
        torch.cuda.set_device(device)
    elif gpu_sized and not arguments.quick:
        parser.error("these cases are for a GPU: add --quick, or time the CPU with cpu.py")
    own = describe(device)
    print(f"{own.name}, {own.path} path; Rafter {rafter.__version__}, PyTorch {torch.__version__}")
    return arguments


def parse_device(description: str | None, gpu_sized: bool = True) -> tuple[torch.device, bool]:
    """For a script with no arguments of its own: the device, and whether to be quick."""
    arguments = parse_arguments(argparse.ArgumentParser(description=description), gpu_sized)
    return arguments.device, arguments.quick


class Checks:
    """Counts wrong results. The other cases still run, and the exit status tells."""

    wrong = 0

    def require(self, right: bool, fault: str) -> None:
        if not right:
            print(f"WRONG: {fault}")
            self.wrong += 1

    def finish(self) -> None:
        if self.wrong:
            sys.exit(f"{self.wrong} of the results were wrong")


def replayed(work: Work, device: torch.device) -> Work:
    """On a GPU, the work as a CUDA graph, which takes its host time out of the comparison."""
    if device.type != "cuda":
        return work
    work()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    return graph.replay


def wait_for_idle_threads() -> None:
    """OpenMP's and OpenBLAS's threads spin after a call, and would slow the next library's."""
    for _ in range(IDLE_CHECKS):
        before = time.process_time()
        time.sleep(IDLE_SECONDS)
        if time.process_time() - before < IDLE_SECONDS / 4:
            return


@functools.cache
def _flush_buffer(device: torch.device) -> torch.Tensor:
    return torch.ones(FLUSH_BYTES // 4, device=device)


def _lap(work: Work, flush: torch.Tensor, by_host: bool) -> Callable[[], float]:
    if by_host or not flush.is_cuda:
        flush.sum().item()
        if not flush.is_cuda:
            wait_for_idle_threads()
        start = time.perf_counter()
        work()
        if flush.is_cuda:
            torch.cuda.synchronize()
        seconds = time.perf_counter() - start
        return lambda: seconds
    # The flushes also keep the GPU busy while the host enqueues the work.
    for _ in range(4):
        flush.sum()
    before, after = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    before.record()
    work()
    after.record()
    return lambda: before.elapsed_time(after) * 1e-3


def median_seconds(
    works: dict[str, Work],
    device: torch.device,
    repeats: int | None = None,
    by_host: bool = False,
    warm: bool = False,
) -> dict[str, float]:
    """`by_host` is for calls that wait: CUDA events would miss what they do before launching.

    Each work first runs once untimed, unless all are `warm` already.
    """
    flush = _flush_buffer(device)
    for work in () if warm else works.values():
        work()
    repeats = repeats or (21 if device.type == "cuda" else 5)
    laps = [
        {name: _lap(work, flush, by_host) for name, work in works.items()} for _ in range(repeats)
    ]
    if device.type == "cuda":
        torch.cuda.synchronize()
    return {name: statistics.median(lap[name]() for lap in laps) for name in works}


def host_seconds(work: Work) -> tuple[float, float]:
    """What a call costs the host, and what it costs to free its results."""
    calls, frees = [], []
    for _ in range(50):
        # Few enough that no launch waits for room in the stream.
        for _ in range(20):
            start = time.perf_counter()
            results = work()
            returned = time.perf_counter()
            del results
            frees.append(time.perf_counter() - returned)
            calls.append(returned - start)
        rafter.synchronize()
    return statistics.median(calls), statistics.median(frees)


def geometric_mean(values: Iterable[float]) -> float:
    return math.exp(statistics.fmean(map(math.log, values)))
