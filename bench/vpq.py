"""The vpq cases of docs/performance.md, beside cuVS and PyTorch.

Times are in milliseconds, and a ratio is the peer's time over Rafter's. Rows are normal, and
quantisers are trained on them. cuVS's times were recorded on an H100, with one shared codebook and
the centres already assigned; the others include assignment. "excess" is how far a sample's total
squared error lies above an exhaustive float64 encoder's.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

import rafter
import vpq_peers as peers
from timing import Checks, add_parts, median_seconds, parse_arguments
from vpq_peers import Reference

CENTERS, ITERATIONS = 1024, 25
QUERIES, PROBES, K = 10_000, 32, 10
QUICK_ROWS, QUICK_CENTERS, QUICK_ITERATIONS, QUICK_QUERIES = 512, 64, 2, 20

REPEATS, LONG_REPEATS = 9, 3
CHECKED_ROWS, CHECKED_QUERIES, RECALL_QUERIES = 4096, 16, 500
MOST_EXCESS = 1e-3
# TF32 promises less, so the peer is only checked for doing the same job.
MOST_PEER_EXCESS, LEAST_PEER_RECALL = 1e-2, 0.8
MOST_SCORE_ERROR = 1e-3


@dataclass(frozen=True)
class Case:
    rows: int
    dim: int
    pq_dim: int
    pq_bits: int
    cuvs_ms: float
    target_ms: float


CASES = [
    Case(4_000_000, 128, 32, 8, 140, 9.3),
    Case(4_000_000, 128, 64, 8, 172, 4.9),
    Case(4_000_000, 96, 48, 8, 129, 3.7),
    Case(4_000_000, 128, 64, 4, 21.5, 4.3),
    Case(4_000_000, 128, 32, 5, 26.8, 5.4),
    Case(1_000_000, 768, 192, 8, 208, 13.9),
    Case(1_000_000, 768, 96, 8, 243, 9.7),
]
FIRST = CASES[0]
# Each is a mean and a spread.
SCALES = {"near 1e-6": (0, 1e-6), "near 1e6": (0, 1e6), "1000, spread 1": (1000, 1)}
CLUSTERS = 50


class Bench(Checks):
    """Sizes the cases, times them and checks them."""

    def __init__(self, device: torch.device, quick: bool) -> None:
        self.device, self.quick = device, quick

    def normal(self, rows: int, dim: int, seed: int) -> Tensor:
        generator = torch.Generator(self.device).manual_seed(seed)
        return torch.randn(rows, dim, generator=generator, device=self.device)

    def rows(self, case: Case) -> Tensor:
        return self.normal(QUICK_ROWS if self.quick else case.rows, case.dim, seed=0)

    def train(self, case: Case, x: Tensor, shared: bool = True) -> rafter.VPQ:
        centers = QUICK_CENTERS if self.quick else CENTERS
        iterations = QUICK_ITERATIONS if self.quick else ITERATIONS
        return rafter.VPQ.train(
            x, case.pq_dim, case.pq_bits, centers, shared, iterations=iterations, device=self.device
        )

    def time(self, work: Callable[[], Any], waits: bool = False) -> tuple[float, Any]:
        """The median milliseconds, and the last result."""
        results = []

        def keep() -> None:
            results.clear()
            results.append(work())

        repeats = 1 if self.quick else LONG_REPEATS if waits else REPEATS
        seconds = median_seconds({"work": keep}, self.device, repeats, by_host=waits)["work"]
        rafter.synchronize()
        return seconds * 1e3, results[0]

    def excess(self, quantiser: rafter.VPQ, x: Tensor, encoded: Tensor) -> float:
        labels, codes = peers.unpack(self.sample(encoded), quantiser.pq_dim, quantiser.pq_bits)
        if labels.max() >= quantiser.n_centers:
            self.require(False, "a label of the next line names no centre")
            return torch.nan
        excess = Reference.of(quantiser).excess(self.sample(x), labels, codes)
        self.require(abs(excess) <= MOST_EXCESS, f"the next line's excess is over {MOST_EXCESS:g}")
        return excess

    def sample(self, rows: Tensor) -> Tensor:
        """Evenly spread, from the first row to the last."""
        count = min(CHECKED_ROWS, len(rows))
        picks = torch.arange(count, device=rows.device) * (len(rows) - 1) // (count - 1)
        return rows[picks].to(self.device)

    def encode(self, quantiser: rafter.VPQ, x: Tensor) -> tuple[float, float]:
        """The milliseconds, and the excess."""
        ms, encoded = self.time(lambda: quantiser.encode(x), waits=x.device != self.device)
        return ms, self.excess(quantiser, x, encoded)


def label(case: Case, x: Tensor) -> str:
    return f"{len(x)} x {case.dim}, {case.pq_dim} x {case.pq_bits} bits"


def print_encode_heading(title: str) -> None:
    shared = f"{'shared':>9}{'excess':>10}{'target':>8}{'cuvs':>7}{'':8}"
    print(f"\n{title:44}{shared}{'per subspace':>14}{'excess':>10}{'of shared':>11}")


def print_encode_row(bench: Bench, title: str, case: Case, x: Tensor) -> None:
    ms, excess = bench.encode(bench.train(case, x), x)
    own_ms, own_excess = bench.encode(bench.train(case, x, shared=False), x)
    recorded = f"{case.target_ms:8.1f}{case.cuvs_ms:7g}{case.cuvs_ms / ms:7.1f}x"
    print(
        f"{title:44}{ms:9.2f}{excess:10.1e}{'' if bench.quick else recorded:23}"
        f"{own_ms:14.2f}{own_excess:10.1e}{own_ms / ms:11.2f}"
    )


def print_encode(bench: Bench) -> None:
    print_encode_heading("encode")
    for case in CASES:
        x = bench.rows(case)
        print_encode_row(bench, label(case, x), case, x)


def print_scales(bench: Bench) -> None:
    print_encode_heading("encode at other scales")
    for case in CASES[:2]:
        for name, (mean, spread) in SCALES.items():
            x = bench.rows(case).mul_(spread).add_(mean)
            print_encode_row(bench, f"{label(case, x)}, {name}", case, x)


def print_uneven(bench: Bench) -> None:
    def clustered(apart: float) -> Tensor:
        x = bench.rows(case)
        means = bench.normal(CLUSTERS, case.dim, seed=2) * apart
        return x.add_(means[torch.arange(len(x), device=x.device) % CLUSTERS])

    def of_unlike_lengths() -> Tensor:
        x = bench.rows(case)
        return x.mul_(bench.normal(len(x), 1, seed=2).exp())

    case = CASES[1]
    print_encode_heading(f"encode uneven rows, as {case.pq_dim} x {case.pq_bits} bits")
    for apart in (1, 10, 100):
        print_encode_row(bench, f"{CLUSTERS} clusters, spread {apart}", case, clustered(apart))
    print_encode_row(bench, "log-normal lengths", case, of_unlike_lengths())
    print_encode_row(bench, "84% zeros", case, bench.rows(case).sub_(1).relu_())


def print_torch_row(bench: Bench, case: Case) -> None:
    x = bench.rows(case)
    quantiser = bench.train(case, x)
    reference = Reference.of(quantiser)
    centers, codebook = reference.centers.float(), reference.codebooks[0].float()
    ms, excess = bench.encode(quantiser, x)
    peer_ms, found = bench.time(lambda: peers.encode(x, centers, codebook), waits=True)
    peer_excess = reference.excess(*map(bench.sample, (x, *found)))
    bench.require(abs(peer_excess) <= MOST_PEER_EXCESS, "PyTorch's codes of the next line are poor")
    peer = f"{peer_ms:10.1f}{peer_excess:10.1e}{peer_ms / ms:7.1f}x"
    print(f"{label(case, x):44}{ms:9.2f}{excess:10.1e}{peer}")


def print_torch(bench: Bench) -> None:
    title = "encode; PyTorch in TF32, not packing"
    print(f"\n{title:44}{'rafter':>9}{'excess':>10}{'pytorch':>10}{'excess':>10}")
    for case in CASES:
        print_torch_row(bench, case)


def print_train(bench: Bench) -> None:
    def train_and_encode(shared: bool) -> tuple[rafter.VPQ, Tensor]:
        quantiser = bench.train(FIRST, x, shared)
        return quantiser, quantiser.encode(x)

    x = bench.rows(FIRST)
    print(f"\n{f'train and encode {label(FIRST, x)}':44}{'ms':>9}{'excess':>10}{'error':>10}")
    for name, shared in (("shared", True), ("per subspace", False)):
        ms, (quantiser, encoded) = bench.time(lambda s=shared: train_and_encode(s), waits=True)
        excess = bench.excess(quantiser, x, encoded)
        error = (quantiser.decode(bench.sample(encoded)) - bench.sample(x)).square().mean()
        print(f"{name:44}{ms:9.1f}{excess:10.1e}{error:10.4f}")
    print("error is the mean square of a value's, whose variance is 1")


def print_types(bench: Bench) -> None:
    def print_row(name: str, quantiser: rafter.VPQ, rows: Tensor) -> None:
        ms, excess = bench.encode(quantiser, rows)
        print(f"{name:44}{ms:9.2f}{rows.nbytes / ms * 1e-6:10.1f}{excess:10.1e}")

    x = bench.rows(FIRST)
    print(f"\n{label(FIRST, x):44}{'ms':>9}{'GB/s':>10}{'excess':>10}")
    whole = (x * 32).round_().clamp_(-128, 127)
    for rows in (x, x.half(), x.bfloat16(), whole.char(), (whole + 128).byte()):
        print_row(str(rows.dtype).removeprefix("torch."), bench.train(FIRST, rows), rows)
    quantiser = bench.train(FIRST, x)
    if x.is_cuda:
        host = x.cpu()
        print_row("float32 from the host, and codes to it", quantiser, host)
        print_row("the same from pinned memory", quantiser, host.pin_memory())
    encoded = quantiser.encode(x)
    ms, decoded = bench.time(lambda: quantiser.decode(encoded))
    fields = peers.unpack(bench.sample(encoded), FIRST.pq_dim, FIRST.pq_bits)
    exact = Reference.of(quantiser).decode(*fields).float()
    bench.require(torch.equal(bench.sample(decoded), exact), "a decoded value differs")
    print(f"{'decode to float32':44}{ms:9.2f}{decoded.nbytes / ms * 1e-6:10.1f}")
    print("GB/s counts the vectors alone")


def distances(rows: Tensor, query: Tensor) -> Tensor:
    return (rows.double() - query).square().sum(-1)


def probed_scores(quantiser: rafter.VPQ, encoded: Tensor, queries: Tensor) -> Tensor:
    """The K least distances to the decoded rows of each query's nearest lists."""
    labels, centers = encoded.view(torch.int32)[:, 0].long(), Reference.of(quantiser).centers
    scores = []
    for query in queries:
        probed = torch.zeros(len(centers), dtype=torch.bool, device=centers.device)
        probed[distances(centers, query).topk(PROBES, largest=False).indices] = True
        rows = quantiser.decode(encoded[probed[labels]])
        scores.append(distances(rows, query).topk(K, largest=False).values)
    return torch.stack(scores)


def search_is_right(
    quantiser: rafter.VPQ, encoded: Tensor, queries: Tensor, found: Any, refine: Tensor | None
) -> bool:
    """Scores are those of the rows named and, unless they are refined, the least there are."""
    queries, scores, ids = (array[:CHECKED_QUERIES] for array in (queries, *found))
    if ids.min() < 0 or ids.max() >= len(encoded):
        return False
    rows = quantiser.decode(encoded[ids.flatten()]) if refine is None else refine[ids.flatten()]
    named = distances(rows.unflatten(0, ids.shape), queries[:, None])
    least = probed_scores(quantiser, encoded, queries) if refine is None else named.sort().values
    return all(
        torch.allclose(scores.double(), exact, rtol=MOST_SCORE_ERROR) for exact in (named, least)
    )


def print_search_table(bench: Bench, quantiser: rafter.VPQ, x: Tensor, queries: Tensor) -> None:
    def recall(ids: Tensor) -> float:
        return float((ids[: len(truth), :, None] == truth[:, None]).any(2).double().mean())

    squares, encoded = x.square().sum(1), quantiser.encode(x)
    wide, asked = x.double(), queries[:RECALL_QUERIES].double()
    truth = peers.exact_search(wide, wide.square().sum(1), asked, K, by_groups=False)
    title = f"queries: {len(queries)}, probes: {PROBES}, k: {K}"
    print(f"\n{title:44}{'ms':>9}{'recall':>10}")
    peer_times = []
    for name, by_groups in (("topk", False), ("group minima first", True)):
        ms, ids = bench.time(
            lambda g=by_groups: peers.exact_search(x, squares, queries, K, g), waits=True
        )
        bench.require(recall(ids) >= LEAST_PEER_RECALL, "PyTorch's rows of the next line are far")
        print(f"{f'pytorch, exact, TF32: {name}':44}{ms:9.3f}{recall(ids):10.3f}")
        peer_times.append(ms)
    for name, refine in (("rafter", None), ("rafter, refined", x)):
        ms, found = bench.time(lambda r=refine: quantiser.search(queries, K, PROBES, r), waits=True)
        right = search_is_right(quantiser, encoded, queries, found, refine)
        bench.require(right, "the next line's scores or ids differ from float64's")
        print(f"{name:44}{ms:9.3f}{recall(found[1]):10.3f}{min(peer_times) / ms:7.1f}x")


def print_search(bench: Bench) -> None:
    x = bench.rows(FIRST)
    queries = bench.normal(QUICK_QUERIES if bench.quick else QUERIES, FIRST.dim, seed=1)
    trained = bench.train(FIRST, x)
    centers, codebook = trained.centers, trained.codebooks

    def fill() -> rafter.VPQ:
        quantiser = rafter.VPQ(centers, codebook, device=bench.device)
        quantiser.add(x)
        quantiser.search(queries[:1], K)
        return quantiser

    ms, quantiser = bench.time(fill, waits=True)
    print(f"\nsearch {label(FIRST, x)}: adding and listing the rows takes {ms:.1f} ms")
    for count in (len(queries), 1):
        print_search_table(bench, quantiser, x, queries[:count])


PARTS = {
    "encode": print_encode,
    "torch": print_torch,
    "scales": print_scales,
    "uneven": print_uneven,
    "train": print_train,
    "types": print_types,
    "search": print_search,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_parts(parser, PARTS)
    arguments = parse_arguments(parser)
    bench = Bench(arguments.device, arguments.quick)
    for name in arguments.parts or PARTS:
        PARTS[name](bench)
    bench.finish()


if __name__ == "__main__":
    main()
