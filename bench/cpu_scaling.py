"""How each operation's time follows the threads, and how its time and memory follow its input."""

import ctypes
import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import torch

import rafter
from cpu_table import Settings
from rafter import finufft
from timing import Work

# A job makes its inputs at a scale, and gives Rafter's work and perhaps PyTorch's for the same.
Works = dict[str, Work]
THREADS_SCALE, GROWTH_SCALE, QUICK_SCALE = 10, 1, 1 / 64
GROWTH = 10
# Ratios of short times need many.
THREADS_REPEATS, GROWTH_REPEATS = 5, 15
TABLES, DIM, PQ_DIM, CENTERS = 4, 128, 32, 1024
# Centres from few rows each give very uneven lists, so a search has fewer.
SAMPLE_ROWS, SEARCH_CENTERS, QUERIES = 10_000, 64, 1000


def index_job(adding: bool, table_count: int, scale: float) -> Works:
    rows, count = (round(in_all * scale / table_count) for in_all in (320_000, 208_000))
    tables = [torch.ones(rows, DIM) for _ in range(table_count)]
    indices = [torch.randint(rows, (count,)) for _ in tables]
    picked = [torch.ones(count, DIM) for _ in tables]
    groups = list(zip(tables, indices, picked, strict=True))
    if adding:
        heights = [rows] * table_count
        return {
            "rafter": lambda: rafter.group_index_add(picked, indices, heights, out=tables),
            "pytorch": lambda: [t.zero_().index_add_(0, i, p) for t, i, p in groups],
        }
    return {
        "rafter": lambda: rafter.group_index_select(tables, indices, out=picked),
        "pytorch": lambda: [torch.index_select(t, 0, i, out=p) for t, i, p in groups],
    }


def addmm_job(dtype: torch.dtype, scale: float) -> Works:
    m, n, k = round(5000 * scale), 1024, 1024
    bias, x, w, out = (torch.rand(size, dtype=dtype) for size in (n, (m, k), (k, n), (m, n)))
    return {
        "rafter": lambda: rafter.addmm(bias, x, w, out=out),
        "pytorch": lambda: torch.addmm(bias, x, w, out=out),
    }


def train(x: torch.Tensor, centers: int) -> rafter.VPQ:
    return rafter.VPQ.train(x, PQ_DIM, 8, min(centers, len(x)), iterations=8, device="cpu")


def train_job(scale: float) -> Works:
    x = torch.randn(round(10_000 * scale), DIM)
    return {"rafter": lambda: train(x, CENTERS)}


def encode_job(scale: float) -> Works:
    x = torch.randn(round(20_000 * scale), DIM)
    quantiser = train(x[:SAMPLE_ROWS], CENTERS)
    return {"rafter": lambda: quantiser.encode(x)}


def search_job(scale: float) -> Works:
    # Other centres or queries would scan another share of the rows, so every scale has the same.
    torch.manual_seed(0)
    queries = torch.randn(QUERIES, DIM)
    quantiser = train(torch.randn(SAMPLE_ROWS, DIM), SEARCH_CENTERS)
    quantiser.add(torch.randn(round(40_000 * scale), DIM))
    return {"rafter": lambda: quantiser.search(queries, 10, 16)}


def nufft_job(nufft_type: int, scale: float) -> Works:
    """In three dimensions and float64, with the setting of the points."""
    count, modes = round(200_000 * scale), (round(36 * scale ** (1 / 3)),) * 3
    points = torch.rand(3, count, dtype=torch.float64).sub_(0.5).mul_(2 * torch.pi)
    arrays = [torch.randn(shape, dtype=torch.complex128) for shape in (count, modes)]
    plan = finufft.Plan(nufft_type, modes, eps=1e-9)
    data, out = arrays if nufft_type == 1 else arrays[::-1]
    return {"rafter": lambda: (plan.setpts(*points), plan.execute(data, out))}


JOBS: dict[str, Callable[[float], Works]] = {
    "index select": partial(index_job, False, TABLES),
    "one table's select": partial(index_job, False, 1),
    "index add": partial(index_job, True, TABLES),
    "addmm float32": partial(addmm_job, torch.float32),
    "addmm bfloat16": partial(addmm_job, torch.bfloat16),
    "vpq train": train_job,
    "vpq encode": encode_job,
    "vpq search": search_job,
    "nufft type 1": partial(nufft_job, 1),
    "nufft type 2": partial(nufft_job, 2),
}


def use_threads(count: int) -> None:
    os.environ["RAFTER_NUM_THREADS"] = str(count)
    torch.set_num_threads(count)


def time_on(count: int, works: Works, settings: Settings) -> dict[str, float]:
    use_threads(count)
    return settings.time(works, THREADS_REPEATS)


def print_threads(settings: Settings) -> None:
    counts = sorted({min(2**power, settings.threads) for power in range(11)})
    print(f"\n{'threads':26}{'ms on 1':>9}" + "".join(f"{count:8}" for count in counts[1:]))
    for name in settings.chosen(JOBS):
        works = JOBS[name](QUICK_SCALE if settings.quick else THREADS_SCALE)
        times = [time_on(count, works, settings) for count in counts]
        for library in works:
            alone, *others = (seconds[library] for seconds in times)
            gains = "".join(f"{alone / seconds:7.2f}x" for seconds in others)
            print(f"{f'{name}, {library}':26}{alone * 1e3:9.1f}{gains}")


def status_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) << 10 for line in lines if line.startswith(field))


def peak_bytes(name: str, scale: float) -> tuple[int, int]:
    """What a process gains at the call's height: with the job's arrays, and beyond them."""
    empty = status_bytes("VmRSS")
    work = JOBS[name](scale)["rafter"]
    # The call must not hide in memory that was freed, and the peak starts again from here.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    ready = status_bytes("VmRSS")
    work()
    return status_bytes("VmHWM") - empty, status_bytes("VmHWM") - ready


def in_new_process(name: str, scale: float) -> tuple[int, int]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(peak_bytes, name, scale).result()


def print_growth(settings: Settings) -> None:
    first = QUICK_SCALE if settings.quick else GROWTH_SCALE
    scales = (first, GROWTH * first)
    headings = "".join(f"{heading:>18}{'':8}" for heading in ("ms", "MB in all", "the call's MB"))
    print(f"\n{f'{GROWTH} times the input':26}{headings}")
    for name in settings.chosen(JOBS):
        works = {str(scale): JOBS[name](scale)["rafter"] for scale in scales}
        times = [seconds * 1e3 for seconds in settings.time(works, GROWTH_REPEATS).values()]
        peaks = [[size / 2**20 for size in in_new_process(name, scale)] for scale in scales]
        columns = (times, *zip(*peaks, strict=True))
        pairs = "".join(f"{a:9.1f}{b:9.1f}{b / max(a, 0.1):7.1f}x" for a, b in columns)
        print(f"{name:26}{pairs}")
