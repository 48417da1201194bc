"""The index cases of docs/performance.md, beside a PyTorch loop and FBGEMM if installed.

Times are in microseconds, and the ratio is the faster peer's time over Rafter's.
"""

import functools
import importlib
import importlib.util
from dataclasses import dataclass

import torch

import rafter
from timing import Work, geometric_mean, host_seconds, median_seconds, parse_device, replayed

# Tables, rows, the columns that the tables cycle through, and indices for each table.
CASES = {
    "A": (32, 4096, [512], 4096),
    "B": (32, 100000, [128], 65536),
    "C": (32, 100000, [128], 65536),
    "D": (64, 2048, [32], 4096),
    "E": (32, 20000, [8, 16, 32, 64, 128, 256, 512], 16384),
    "F": (64, 100000, [8], 65536),
}
QUICK_SHRINK = 16


@dataclass
class Group:
    tables: list[torch.Tensor]
    indices: list[torch.Tensor]
    grads: list[torch.Tensor]


def draw_indices(case: str, device: torch.device) -> torch.Tensor:
    _, rows, _, count = CASES[case]
    if case == "A":
        return torch.randint(rows // 4, (count,), device=device).sort().values.int()
    if case == "C":
        weights = torch.arange(1, rows + 1, dtype=torch.float64, device=device) ** -1.1
        return torch.multinomial(weights, count, replacement=True).int()
    return torch.randint(rows, (count,), device=device).int()


def make_group(case: str, dtype: torch.dtype, device: torch.device, shrink: int) -> Group:
    """With one in `shrink` of the case's tables."""
    tables, rows, columns, count = CASES[case]
    widths = [columns[i % len(columns)] for i in range(tables // shrink)]
    return Group(
        [torch.randn(rows, width, dtype=dtype, device=device) for width in widths],
        [draw_indices(case, device) for _ in widths],
        [torch.randn(count, width, dtype=dtype, device=device) for width in widths],
    )


@functools.cache
def has_fbgemm() -> bool:
    return bool(importlib.util.find_spec("fbgemm_gpu") and importlib.import_module("fbgemm_gpu"))


def select_peers(group: Group, device: torch.device) -> dict[str, Work]:
    out = [torch.empty_like(grad) for grad in group.grads]

    def loop() -> None:
        for table, index, result in zip(group.tables, group.indices, out, strict=True):
            torch.index_select(table, 0, index, out=result)

    # A graph holds addresses, so the default argument keeps their tensors alive.
    replay = replayed(loop, device)
    peers: dict[str, Work] = {"pytorch": lambda held=out: replay()}
    if has_fbgemm():
        select = torch.ops.fbgemm.group_index_select_dim0
        peers["fbgemm"] = lambda: select(group.tables, group.indices)
    return peers


def add_peers(group: Group, device: torch.device) -> dict[str, Work]:
    out = [torch.empty_like(table) for table in group.tables]

    def loop(indices: list[torch.Tensor] = group.indices) -> None:
        for result, index, grad in zip(out, indices, group.grads, strict=True):
            result.zero_().index_add_(0, index, grad)

    replay = replayed(loop, device)
    peers: dict[str, Work] = {"pytorch": lambda held=out: replay()}
    indices = group.indices
    if device.type == "cpu":
        # Only with these does PyTorch's add use several threads.
        indices = [index.long() for index in indices]
        peers["pytorch int64"] = lambda: loop(indices)
    if has_fbgemm():
        tables = [table.detach().requires_grad_() for table in group.tables]
        rows = torch.ops.fbgemm.group_index_select_dim0(tables, indices)
        peers["fbgemm"] = lambda: torch.autograd.grad(rows, tables, group.grads, retain_graph=True)
    return peers


def time_select(group: Group, device: torch.device, repeats: int | None = None) -> dict[str, float]:
    out = [torch.full_like(grad, torch.nan) for grad in group.grads]
    own = {"rafter": lambda: rafter.group_index_select(group.tables, group.indices, out=out)}
    seconds = median_seconds(own | select_peers(group, device), device, repeats)
    for table, index, result in zip(group.tables, group.indices, out, strict=True):
        if not torch.equal(result, table[index]):
            raise SystemExit("a selected row is wrong")
    return seconds


def time_add(group: Group, device: torch.device, repeats: int | None = None) -> dict[str, float]:
    out = [torch.full_like(table, torch.nan) for table in group.tables]
    rows = [len(table) for table in out]
    own = {"rafter": lambda: rafter.group_index_add(group.grads, group.indices, rows, out=out)}
    seconds = median_seconds(own | add_peers(group, device), device, repeats)
    for result, index, grad in zip(out, group.indices, group.grads, strict=True):
        exact, magnitude = (
            torch.zeros_like(result, dtype=torch.float64).index_add_(0, index, terms.double())
            for terms in (grad, grad.abs())
        )
        # One rounding to the type, and a few of float32 for each term.
        allowed = torch.finfo(result.dtype).eps / 2 * exact.abs() + 2**-20 * magnitude
        if not ((result - exact).abs() <= allowed).all():
            raise SystemExit("a sum is wrong")
    return seconds


def print_host_times(group: Group) -> None:
    rows = [len(table) for table in group.tables]
    for name, work in (
        ("select", lambda: rafter.group_index_select(group.tables, group.indices)),
        ("add", lambda: rafter.group_index_add(group.grads, group.indices, rows)),
    ):
        call, free = host_seconds(work)
        print(f"host time of {name} on case A: {call * 1e6:.0f}, and {free * 1e6:.0f} to free")


def print_equal_index_times(device: torch.device) -> None:
    """One hot row must not be much slower than the same work spread over the table."""
    rows, count = 100000, 114688
    for name, index in (
        ("spread", torch.randint(rows, (count,), device=device)),
        ("equal", torch.full((count,), rows // 2, device=device)),
    ):
        grads = torch.randn(count, 64, device=device)
        group = Group([torch.empty(rows, 64, device=device)], [index], [grads])
        print(f"add of {count} {name} indices: {time_add(group, device)['rafter'] * 1e6:.1f}")


def main() -> None:
    device, quick = parse_device(__doc__)
    shrink = QUICK_SHRINK if quick else 1
    repeats = 1 if quick else None
    torch.manual_seed(0)
    for operation, measure in (("select", time_select), ("add", time_add)):
        ratios = []
        for case in CASES:
            for dtype in (torch.float32, torch.bfloat16):
                seconds = measure(make_group(case, dtype, device, shrink), device, repeats)
                peer = min(value for name, value in seconds.items() if name != "rafter")
                ratios.append(peer / seconds["rafter"])
                times = "".join(f"  {name} {value * 1e6:9.1f}" for name, value in seconds.items())
                print(f"{operation:7}{case} {dtype!s:15}{times}  {ratios[-1]:6.2f}x")
        mean = geometric_mean(ratios)
        print(f"{operation}: {mean:.2f}x in geometric mean, and at least {min(ratios):.2f}x")
    print_equal_index_times(device)
    if device.type == "cuda":
        print_host_times(make_group("A", torch.float32, device, shrink))


if __name__ == "__main__":
    main()
