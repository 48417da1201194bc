"""What the parts of cpu.py share: their settings, their peers and the form of their tables."""

import importlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import torch

from timing import Work, geometric_mean, median_seconds

CPU = torch.device("cpu")
REPEATS = 5
Case = TypeVar("Case")


@dataclass(frozen=True)
class Settings:
    threads: int
    quick: bool
    match: str

    @property
    def repeats(self) -> int:
        return 1 if self.quick else REPEATS

    def chosen(self, cases: Iterable[Case]) -> list[Case]:
        """When quick, only the first and the last."""
        matching = [case for case in cases if self.match in str(case)]
        return matching[:: max(1, len(matching) - 1)] if self.quick else matching

    def time(
        self, works: dict[str, Work], repeats: int = REPEATS, warm: bool = False
    ) -> dict[str, float]:
        return median_seconds(works, CPU, 1 if self.quick else repeats, warm=warm)


def find_peer(name: str) -> Any:
    """The module, or None."""
    try:
        module = importlib.import_module(name)
    except ImportError:
        print(f"SKIPPED {name}: it is not installed")
        return None
    print(f"{name} {module.__version__}")
    return module


@dataclass
class Table:
    """Prints rows of times, and then their gains' geometric mean."""

    title: str
    gains: list[float] = field(default_factory=list)

    def __enter__(self) -> "Table":
        print(f"\n{self.title}")
        return self

    def add(self, case: object, seconds: dict[str, float], peers: Iterable[str], note: str = ""):
        """The gain is over the fastest of `peers`. Any other times are only shown."""
        self.gains.append(min(seconds[name] for name in peers) / seconds["rafter"])
        times = "".join(f"  {name} {value * 1e3:7.1f}" for name, value in seconds.items())
        print(f"{case!s:42}{times}  {self.gains[-1]:5.2f}x  {note}".rstrip())

    def __exit__(self, *_: object) -> None:
        if self.gains:
            mean = geometric_mean(self.gains)
            print(f"{mean:.2f}x in geometric mean, and at least {min(self.gains):.2f}x")
