"""What a call of rafter.torch costs the host, beside PyTorch's own, on tensors too small to matter.

Times are in microseconds, and each is the least of several runs.
"""

import timeit
from collections.abc import Callable

import torch
import torch.nn.functional as F

import rafter.torch
from timing import parse_device

CALLS = 20


def microseconds(work: Callable[[], object], repeats: int) -> float:
    """So few calls follow a wait that no launch waits for room in the stream."""
    laps = timeit.repeat(work, rafter.synchronize, number=CALLS, repeat=repeats)
    return min(laps) / CALLS * 1e6


def print_times(name: str, work: Callable, inputs: list[torch.Tensor], repeats: int) -> None:
    results = work()
    grads = (
        [result.detach() for result in results] if isinstance(results, list) else results.detach()
    )
    with torch.no_grad():
        plain = microseconds(work, repeats)
    recorded = microseconds(work, repeats)
    both = microseconds(lambda: torch.autograd.grad(work(), inputs, grads), repeats)
    print(f"{name:32}{plain:10.1f}{recorded:10.1f}{both:15.1f}")


def main() -> None:
    device, quick = parse_device(__doc__, gpu_sized=False)
    with device:
        bias, x, w = layer = [torch.randn(s, requires_grad=True) for s in (8, (8, 8), (8, 8))]
        tables = [torch.randn(4, 8 << g % 7, requires_grad=True) for g in range(32)]
        indices = [torch.tensor([1, 2]) for _ in tables]
    cases = {
        "torch.addmm": (lambda: torch.addmm(bias, x, w), layer),
        "rafter.torch.addmm": (lambda: rafter.torch.addmm(bias, x, w), layer),
        "F.linear": (lambda: F.linear(x, w, bias), layer),
        "rafter.torch.linear": (lambda: rafter.torch.linear(x, w, bias), layer),
        "index_select, 32 times": (
            lambda: [t.index_select(0, i) for t, i in zip(tables, indices, strict=True)],
            tables,
        ),
        "group_index_select_dim0 of 32": (
            lambda: rafter.torch.group_index_select_dim0(tables, indices),
            tables,
        ),
    }
    print(f"{'':32}{'no_grad':>10}{'recorded':>10}{'with backward':>15}")
    for name, (work, inputs) in cases.items():
        print_times(name, work, inputs, 2 if quick else 50)


if __name__ == "__main__":
    main()
