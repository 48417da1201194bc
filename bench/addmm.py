"""The addmm cases of docs/performance.md, beside PyTorch and cuBLAS.

Times are in microseconds, and a ratio is the peer's time over Rafter's. "pytorch" is what users
write: torch.addmm, then any SiLU in place. "cublas" is the faster of torch.addmm and, for a full
bias, the in-place addmm_, with no activation.
"""

import argparse
import math
import random
import statistics
from collections.abc import Iterable
from dataclasses import dataclass, replace

import torch
from torch.nn.functional import silu

import rafter
from timing import Work, add_parts, geometric_mean, host_seconds, median_seconds, parse_arguments

PARTS = ("targets", "gradients", "float32", "long", "random", "host")

# The most that m n k may be with --quick.
QUICK_TERMS = 2**24
# A longer product takes milliseconds, and a few repeats time it well enough.
LONG_TERMS = 10**12
LONG_REPEATS = 7
# Of each float64 array that a check makes for a chunk of rows.
CHECK_ELEMENTS = 2**25


@dataclass(frozen=True)
class Case:
    m: int
    n: int
    k: int
    bias: str | None = None
    """`"row"` or `"full"`."""
    silu: bool = False
    """On the first quarter of the columns."""
    transposed: str = ""
    """The operands that are column-major: `"x"`, `"w"` or `"xw"`."""
    dtype: torch.dtype = torch.bfloat16
    allow_tf32: bool = False

    def __str__(self) -> str:
        words = [f"{self.m} x {self.n} x {self.k}", self.bias, self.silu and "silu"]
        words += [f"{operand}.T" for operand in self.transposed]
        if self.dtype != torch.bfloat16:
            words.append("tf32" if self.allow_tf32 else str(self.dtype).removeprefix("torch."))
        return " ".join(filter(None, words))

    @property
    def terms(self) -> int:
        return self.m * self.n * self.k

    @property
    def silu_cols(self) -> int:
        return self.n // 4 if self.silu else 0


HSTU_CASES = [
    Case(100003, 2048, 512, "row"),
    Case(100003, 2048, 512, "row", silu=True),
    Case(100003, 512, 1536, "full"),
    Case(20120, 512, 1536, "full"),
    Case(25013, 1024, 256, "row"),
    Case(25013, 1024, 256, "row", silu=True),
]
CASES = [
    *HSTU_CASES,
    Case(25013, 200, 50, "row"),
    Case(128, 4096, 4096, "row"),
    Case(4096, 4096, 4096, "full"),
    Case(8192, 8192, 8192, "row"),
    Case(10007, 1001, 515, "full"),
]
FIRST = CASES[0]
GRADIENT_CASES = [
    Case(FIRST.m, FIRST.k, FIRST.n, transposed="w"),  # dx = dz @ w.T
    Case(FIRST.k, FIRST.n, FIRST.m, transposed="x"),  # dw = x.T @ dz
]
FLOAT32_CASES = [replace(FIRST, dtype=torch.float32, allow_tf32=flag) for flag in (True, False)]
# Neither operand stays in L2.
LONG_CASE = Case(110465, 4624, 3424, "full")
HOST_CASE = Case(64, 64, 64, "row")


def random_cases(draw: random.Random, count: int, multiple: int = 1) -> list[Case]:
    """n and k are rounded to the multiple."""

    def side() -> int:
        return round(draw.randint(64, 8192) / multiple) * multiple

    return [
        Case(draw.randint(1, 200_000), side(), side(), draw.choice(["row", "full"]))
        for _ in range(count)
    ]


def shrunk(case: Case, most_terms: float) -> Case:
    while case.terms > most_terms:
        longest = max("mnk", key=lambda axis: getattr(case, axis))
        case = replace(case, **{longest: getattr(case, longest) // 2})
    return case


@dataclass
class Problem:
    case: Case
    bias: torch.Tensor | None
    x: torch.Tensor
    w: torch.Tensor
    out: torch.Tensor


def make_problem(case: Case, device: torch.device) -> Problem:
    """The product is about as large as the bias, so that the check sees a fault in either."""

    def normal(*shape: int, deviation: float = 1) -> torch.Tensor:
        return torch.empty(shape, dtype=case.dtype, device=device).normal_(std=deviation)

    def operand(name: str, rows: int, columns: int, deviation: float) -> torch.Tensor:
        if name in case.transposed:
            return normal(columns, rows, deviation=deviation).T
        return normal(rows, columns, deviation=deviation)

    m, n, k = case.m, case.n, case.k
    return Problem(
        case,
        normal(*{"row": [n], "full": [m, n]}[case.bias]) if case.bias else None,
        operand("x", m, k, 1),
        operand("w", k, n, k**-0.5),
        torch.full((m, n), torch.nan, dtype=case.dtype, device=device),
    )


def own_work(problem: Problem) -> Work:
    case = problem.case
    return lambda: rafter.addmm(
        problem.bias,
        problem.x,
        problem.w,
        activation="silu" if case.silu else None,
        activation_cols=case.silu_cols,
        allow_tf32=case.allow_tf32,
        out=problem.out,
    )


def peer_works(problem: Problem) -> dict[str, Work]:
    """torch.addmm as "addmm"; and where the case has them, "addmm_" and "addmm, silu"."""
    case, bias, x, w = problem.case, problem.bias, problem.x, problem.w

    def product() -> torch.Tensor:
        torch.backends.cuda.matmul.allow_tf32 = case.allow_tf32
        return torch.mm(x, w) if bias is None else torch.addmm(bias, x, w)

    works: dict[str, Work] = {"addmm": product}
    if case.bias == "full":
        total = bias.clone()
        works["addmm_"] = lambda: total.addmm_(x, w)
    if case.silu:
        works["addmm, silu"] = lambda: silu(product()[:, : case.silu_cols], inplace=True)
    return works


def check(problem: Problem) -> None:
    """Compare every element of out with a float64 product.

    The product of a row's and a column's norms bounds every partial sum. Each of the k float32
    additions errs by at most 2^-23 of that, even if it truncates, and on random data the errors
    grow no faster than the root of k. The worst case, k of them, would let a long sum be anything.
    """
    case = problem.case
    relative = (math.sqrt(case.k) + 4) * 2**-23 + (2 * 2**-10 if case.allow_tf32 else 0)
    rounding = torch.finfo(case.dtype).eps / 2
    w = problem.w.double()
    column_norms = torch.linalg.vector_norm(w, dim=0)
    step = max(1, CHECK_ELEMENTS // max(case.n, case.k))
    for first in range(0, case.m, step):
        rows = slice(first, first + step)
        x = problem.x[rows].double()
        exact = x @ w
        magnitude = torch.outer(torch.linalg.vector_norm(x, dim=1), column_norms)
        if case.bias:
            bias = problem.bias[rows] if case.bias == "full" else problem.bias
            exact += bias
            magnitude += bias.abs()
        silu(exact[:, : case.silu_cols], inplace=True)
        # SiLU's slope is below 1.1, and the rounding to the type applies to the error too.
        allowed = magnitude.mul_(1.11 * relative).add_(exact.abs(), alpha=rounding)
        right = (problem.out[rows] - exact).abs_() <= allowed
        if not right.all():
            row, column = divmod(int(right.byte().argmin()), case.n)
            raise SystemExit(
                f"{case} is wrong at [{first + row}, {column}]: it is "
                f"{problem.out[first + row, column]:g}, and should be {exact[row, column]:g}"
            )


@dataclass(frozen=True)
class Times:
    """Seconds."""

    rafter: float
    pytorch: float
    cublas: float


def measure(case: Case, device: torch.device, repeats: int | None = None) -> Times:
    """Time Rafter and its peers in turn, and check Rafter's result."""
    problem = make_problem(case, device)
    repeats = repeats or (LONG_REPEATS if case.terms > LONG_TERMS else None)
    seconds = median_seconds({"rafter": own_work(problem)} | peer_works(problem), device, repeats)
    check(problem)
    plain = seconds["addmm"]
    return Times(
        seconds["rafter"],
        seconds.get("addmm, silu", plain),
        min(plain, seconds.get("addmm_", plain)),
    )


def print_table(
    title: str, cases: Iterable[Case], device: torch.device, quick: bool = False
) -> list[Times]:
    print(f"\n{title:36}{'rafter':>10}{'TFLOP/s':>9}{'pytorch':>10}{'':8}{'cublas':>10}")
    table = []
    for case in (shrunk(case, QUICK_TERMS) if quick else case for case in cases):
        times = measure(case, device, repeats=1 if quick else None)
        own = f"{times.rafter * 1e6:10.1f}{2e-12 * case.terms / times.rafter:9.3g}"
        peers = "".join(
            f"{peer * 1e6:10.1f}{peer / times.rafter:7.3f}x"
            for peer in (times.pytorch, times.cublas)
        )
        print(f"{case!s:36}{own}{peers}")
        table.append(times)
    return table


def print_targets(device: torch.device, quick: bool = False) -> None:
    table = print_table("m x n x k, bfloat16", CASES, device, quick)
    pytorch = [times.pytorch / times.rafter for times in table]
    cublas = [times.cublas / times.rafter for times in table]
    print(f"of pytorch: {geometric_mean(pytorch):.3f}x in geometric mean")
    print(
        f"of cublas: at least {min(cublas):.3f}x, and on HSTU's {len(HSTU_CASES)} layers "
        f"{geometric_mean(cublas[: len(HSTU_CASES)]):.3f}x in geometric mean"
    )


def print_random(device: torch.device, seed: int, quick: bool = False) -> None:
    draw = random.Random(seed)
    for multiple, title in ((1, "any n and k"), (8, "multiples of 8")):
        cases = random_cases(draw, 2 if quick else 10, multiple)
        table = print_table(f"seed {seed}, {title}", cases, device, quick)
        ratios = [times.cublas / times.rafter for times in table]
        print(
            f"of cublas: {statistics.fmean(ratios):.3f}x in mean, "
            f"{geometric_mean(ratios):.3f}x in geometric mean, and at least {min(ratios):.3f}x"
        )


def print_host_times(device: torch.device) -> None:
    problem = make_problem(HOST_CASE, device)
    bias, x, w, out = problem.bias, problem.x, problem.w, problem.out
    print(f"\n{f'host time of {HOST_CASE}':36}{'new out':>10}{'given out':>11}")
    for name, addmm in (("pytorch", torch.addmm), ("rafter", rafter.addmm)):
        out.fill_(torch.nan)
        new, _ = host_seconds(lambda addmm=addmm: addmm(bias, x, w))
        given, _ = host_seconds(lambda addmm=addmm: addmm(bias, x, w, out=out))
        print(f"{name:36}{new * 1e6:10.1f}{given * 1e6:11.1f}")
    check(problem)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_parts(parser, PARTS)
    parser.add_argument("--seed", type=int, help="of the random shapes; a new one by default")
    arguments = parse_arguments(parser)
    device, quick, parts = arguments.device, arguments.quick, arguments.parts or PARTS
    torch.manual_seed(0)
    if "targets" in parts:
        print_targets(device, quick)
    if "gradients" in parts:
        print_table("the first layer's dx and dw", GRADIENT_CASES, device, quick)
    if "float32" in parts:
        print_table("the first layer in float32", FLOAT32_CASES, device, quick)
    if "long" in parts:
        print_table("a long product", [LONG_CASE], device, quick)
    if "random" in parts:
        seed = random.randrange(10**6) if arguments.seed is None else arguments.seed
        print_random(device, seed, quick)
    if "host" in parts:
        print_host_times(device)


if __name__ == "__main__":
    main()
