"""vpq on the CPU, beside Faiss's IVFPQ.

Both have a codebook for each subspace. Faiss trains at its defaults, and Rafter for the fewest
iterations that give no more error on the rows that are added. Rafter then searches with
Faiss's number of probes, or more if it needs them for the same recall.
"""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

import rafter
import vpq
from cpu_table import Settings, Table, find_peer

# One in this many of the rows, and of the centres.
ROW_SHRINK, CENTER_SHRINK = 100, 4
QUERIES = 5000
QUICK_ROWS, QUICK_CENTERS, QUICK_QUERIES = 1024, 16, 50
ITERATIONS = (2, 4, 6, 8, 10, 12, 16, 20, 25, 35, 50)
# Training takes seconds, so it is repeated only a few times, and just once if it takes this long.
TRAINING_REPEATS, LONG_SECONDS = 3, 10


@dataclass(frozen=True)
class Case:
    rows: int
    dim: int
    pq_dim: int
    pq_bits: int
    centers: int

    def __str__(self) -> str:
        return f"{self.rows} x {self.dim}, {self.pq_dim} x {self.pq_bits} bits"


@dataclass(frozen=True)
class Quality:
    matched: bool
    note: str


def cases(quick: bool) -> list[Case]:
    if quick:
        return [Case(QUICK_ROWS, 16, 4, bits, QUICK_CENTERS) for bits in (4, 8)]
    return [
        Case(c.rows // ROW_SHRINK, c.dim, c.pq_dim, c.pq_bits, vpq.CENTERS // CENTER_SHRINK)
        for c in vpq.CASES
    ]


class Contest:
    def __init__(self, faiss: Any, case: Case, settings: Settings) -> None:
        self.faiss, self.case, self.settings = faiss, case, settings
        self.x, self.queries = (
            torch.randn(rows, case.dim).numpy()
            for rows in (case.rows, QUICK_QUERIES if settings.quick else QUERIES)
        )

    def build_peer(self) -> None:
        case = self.case
        self.coarse = self.faiss.IndexFlatL2(case.dim)
        self.peer = self.faiss.IndexIVFPQ(
            self.coarse, case.dim, case.centers, case.pq_dim, case.pq_bits
        )
        # Otherwise it prints a warning for each subspace of a small set.
        self.peer.cp.min_points_per_centroid = self.peer.pq.cp.min_points_per_centroid = 1
        self.peer.train(self.x)
        self.peer.add(self.x)

    def build(self, **options: int) -> None:
        case = self.case
        self.own = rafter.VPQ.train(
            self.x, case.pq_dim, case.pq_bits, case.centers, device="cpu", **options
        )
        self.own.add(self.x)

    def error(self, decoded: np.ndarray) -> float:
        return float(np.square(decoded - self.x).mean(dtype=np.float64))

    def match_error(self) -> tuple[int, Quality]:
        peer_error = self.error(self.peer.sa_decode(self.peer.sa_encode(self.x)))
        for iterations in ITERATIONS:
            self.build(iterations=iterations)
            error = self.error(self.own.decode(self.own.encode(self.x)))
            if error <= peer_error:
                break
        note = f"{iterations} iterations, errors {error:.5f} and {peer_error:.5f}"
        return iterations, Quality(error <= peer_error, note)

    def time_training(self) -> tuple[dict[str, float], Quality]:
        start = time.perf_counter()
        self.build_peer()
        repeats = TRAINING_REPEATS if time.perf_counter() - start < LONG_SECONDS else 1
        iterations, quality = self.match_error()
        works = {
            "default": self.build,
            "rafter": lambda: self.build(iterations=iterations),
            "faiss": self.build_peer,
        }
        return self.settings.time(works, repeats, warm=True), quality

    def time_search(self) -> tuple[dict[str, float], Quality]:
        def recall(ids: np.ndarray) -> float:
            return float((ids[:, :, None] == truth[:, None]).any(2).mean())

        _, truth = self.faiss.knn(self.queries, self.x, vpq.K)
        probes = self.peer.nprobe = min(vpq.PROBES, self.case.centers // 2)
        peer_recall = recall(self.peer.search(self.queries, vpq.K)[1])
        while (found := recall(self.own.search(self.queries, vpq.K, probes)[1])) < peer_recall:
            if probes == self.case.centers:
                break
            probes += 1
        works = {
            "rafter": lambda: self.own.search(self.queries, vpq.K, probes),
            "faiss": lambda: self.peer.search(self.queries, vpq.K),
        }
        note = f"{probes} probes, recalls {found:.3f} and {peer_recall:.3f}"
        return self.settings.time(works), Quality(found >= peer_recall, note)


def print_vpq(settings: Settings) -> None:
    faiss = find_peer("faiss")
    if not faiss:
        return
    faiss.omp_set_num_threads(settings.threads)
    contests = [Contest(faiss, case, settings) for case in settings.chosen(cases(settings.quick))]
    for title, measure in (
        ("vpq train and add; default is Rafter at its own 25 iterations", Contest.time_training),
        ("vpq search", Contest.time_search),
    ):
        with Table(title) as table:
            for contest in contests:
                seconds, quality = measure(contest)
                if quality.matched:
                    table.add(contest.case, seconds, ["faiss"], quality.note)
                else:
                    print(f"LEFT OUT {contest.case}, where Rafter is worse: {quality.note}")
