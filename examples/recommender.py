"""Trains a small recommender with and without Rafter, then times its training step.

A user has 32 categorical features and some events, each about one item, and the model predicts
which events are clicks. The clicks are drawn from a hidden model. The layer on the events has the
two products of an HSTU layer, with a gate where that has attention and norms. Weights are float32,
under bfloat16 autocast.
"""

import argparse
import itertools
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import rafter.torch

COLUMNS = (8, 16, 32, 64, 128, 256, 512)
# The most that two losses may differ by, as a share: a few roundings to bfloat16.
AGREEMENT = 0.01


class Sizes(NamedTuple):
    tables: int
    rows: int
    users: int
    events: int
    width: int
    steps: int
    timed_steps: int


FULL = Sizes(
    tables=32, rows=20000, users=16384, events=100003, width=512, steps=100, timed_steps=20
)
SMALL = Sizes(tables=4, rows=100, users=128, events=801, width=32, steps=60, timed_steps=2)


class Batch(NamedTuple):
    features: list[Tensor]
    """For each table, a row for each user."""
    users: Tensor
    """This and the rest have a value for each event."""
    items: Tensor
    clicks: Tensor


class Uses(NamedTuple):
    """What Rafter computes."""

    lookups: bool
    products: bool


PYTORCH, RAFTER = Uses(False, False), Uses(True, True)


def look_up(tables: list[Tensor], indices: list[Tensor], uses: Uses) -> list[Tensor]:
    if uses.lookups:
        return rafter.torch.group_index_select_dim0(tables, indices)
    # F.embedding would sort each table's indices in its backward pass, which this does not.
    return [table.index_select(0, index) for table, index in zip(tables, indices, strict=True)]


class Recommender(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        columns, width = [COLUMNS[g % len(COLUMNS)] for g in range(sizes.tables)], sizes.width
        self.tables = nn.ParameterList(0.1 * torch.randn(sizes.rows, count) for count in columns)
        self.items = nn.Parameter(0.1 * torch.randn(sizes.rows, width))
        self.profile = nn.Linear(sum(columns), width)
        self.uvqk_weight = nn.Parameter(torch.randn(width, 4 * width) / width**0.5)
        self.uvqk_bias = nn.Parameter(torch.zeros(4 * width))
        self.out_weight = nn.Parameter(torch.randn(3 * width, width) / (3 * width) ** 0.5)
        self.score = nn.Linear(width, 1)

    def embed(self, batch: Batch, uses: Uses) -> Tensor:
        linear = rafter.torch.linear if uses.products else F.linear
        features = torch.cat(look_up(list(self.tables), batch.features, uses), dim=1)
        profiles = linear(features, self.profile.weight, self.profile.bias)
        tables = [profiles, self.items.to(profiles.dtype)]
        users, items = look_up(tables, [batch.users, batch.items], uses)
        return users + items

    def layer(self, x: Tensor, uses: Uses) -> Tensor:
        addmm = rafter.torch.addmm if uses.products else torch.addmm
        width = x.shape[1]
        if uses.products:
            fused = {"activation": "silu", "activation_cols": width}
            u, v, q, k = addmm(self.uvqk_bias, x, self.uvqk_weight, **fused).split(width, dim=1)
        else:
            u, v, q, k = addmm(self.uvqk_bias, x, self.uvqk_weight).split(width, dim=1)
            u = F.silu(u)
        return addmm(x, torch.cat([u * v, q, k], dim=1), self.out_weight)

    def forward(self, batch: Batch, uses: Uses) -> Tensor:
        with torch.autocast(batch.clicks.device.type, torch.bfloat16):
            logits = self.score(self.layer(self.embed(batch, uses), uses))
        return F.binary_cross_entropy_with_logits(logits.squeeze(1).float(), batch.clicks)


def batches(sizes: Sizes, device: torch.device) -> Iterator[Batch]:
    """The same ones each time."""
    random = torch.Generator(device).manual_seed(1)
    draw = partial(torch.randint, generator=random, device=device, dtype=torch.int32)
    normal = partial(torch.randn, generator=random, device=device)
    leanings = normal(sizes.tables, sizes.rows) / sizes.tables**0.5
    appeals = normal(sizes.rows)
    while True:
        features = draw(sizes.rows, (sizes.tables, sizes.users))
        users = draw(sizes.users, (sizes.events,)).sort().values
        items = draw(sizes.rows, (sizes.events,))
        leaning, appeal = leanings.gather(1, features.long()).sum(0)[users], appeals[items]
        chances = torch.sigmoid(leaning + 2 * appeal + leaning * appeal)
        yield Batch(list(features), users, items, torch.bernoulli(chances, generator=random))


def start(sizes: Sizes, device: torch.device) -> tuple[Recommender, torch.optim.Optimizer]:
    torch.manual_seed(0)
    with device:
        model = Recommender(sizes)
    named = dict(model.named_parameters())
    embeddings = [named.pop(name) for name in list(named) if name.startswith(("tables", "items"))]
    groups = [{"params": embeddings, "lr": 1e-2}, {"params": list(named.values())}]
    return model, torch.optim.Adam(groups, lr=0.1 / sizes.width, fused=True)


def step(loss_of: Callable[[], Tensor], optimizer: torch.optim.Optimizer) -> Tensor:
    optimizer.zero_grad()
    loss = loss_of()
    loss.backward()
    optimizer.step()
    return loss.detach()


def loss_curve(sizes: Sizes, device: torch.device, uses: Uses) -> Tensor:
    model, optimizer = start(sizes, device)
    stream = itertools.islice(batches(sizes, device), sizes.steps)
    return torch.stack([step(partial(model, batch, uses), optimizer) for batch in stream]).cpu()


def difference(theirs: Tensor, ours: Tensor) -> float:
    return float(((ours - theirs).abs() / theirs).max())


def compare_curves(sizes: Sizes, device: torch.device) -> bool:
    theirs, ours = (loss_curve(sizes, device, uses) for uses in (PYTORCH, RAFTER))
    print("step  PyTorch's loss  Rafter's loss")
    for at in (0, *range(9, sizes.steps, 10)):
        print(f"{at + 1:4}  {theirs[at]:14.5f}  {ours[at]:13.5f}")
    most = difference(theirs, ours)
    print(f"The curves differ by at most {most:.3%}")
    return most <= AGREEMENT


def seconds_per_step(work: Callable[[], Tensor], steps: int) -> float:
    """By the host's clock, so its own time counts. Reading a loss waits for the device."""
    work().item()
    began = time.perf_counter()
    losses = [work() for _ in range(steps)]
    losses[-1].item()
    return (time.perf_counter() - began) / steps


def compare_times(sizes: Sizes, device: torch.device, backend: str | None) -> None:
    """Eagerly, or compiled by `backend`. The ways take turns, since a GPU's clock drifts."""
    model, optimizer = start(sizes, device)
    batch = next(batches(sizes, device))
    ways = {"PyTorch": PYTORCH, "Rafter": RAFTER}
    if backend is None:
        ways |= {"Rafter's lookups alone": Uses(True, False)}
        ways |= {"Rafter's products alone": Uses(False, True)}
    run = model if backend is None else torch.compile(model, fullgraph=True, backend=backend)
    expected = model(batch, PYTORCH).detach()
    for name, uses in ways.items():
        if not difference(expected, run(batch, uses).detach()) <= AGREEMENT:
            sys.exit(f"The loss that would be timed is wrong with {name}")
    works = [partial(step, partial(run, batch, uses), optimizer) for uses in ways.values()]
    laps = [[seconds_per_step(work, sizes.timed_steps) for work in works] for _ in range(7)]
    medians = [statistics.median(times) for times in zip(*laps, strict=True)]
    for name, seconds in zip(ways, medians, strict=True):
        mode = "eager" if backend is None else "compiled"
        print(f"{mode:9}{name:24}{seconds * 1e3:8.2f} ms a step  {medians[0] / seconds:5.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--small", action="store_true", help="use small sizes, as a CPU does")
    parser.add_argument("--backend", default="inductor", help="torch.compile's, or none")
    parser.add_argument(
        "--autograd-thread", action="store_true", help="run backward passes on PyTorch's own thread"
    )
    arguments = parser.parse_args()
    # With one GPU that thread gains nothing, and it can make the host slower than the GPU's step.
    torch.autograd.set_multithreading_enabled(arguments.autograd_thread)
    device = torch.device(arguments.device)
    on_gpu = device.type == "cuda"
    sizes = FULL if on_gpu and not arguments.small else SMALL
    sys.stdout.reconfigure(line_buffering=True)
    print(
        f"On {torch.cuda.get_device_name(device) if on_gpu else device}, with PyTorch "
        f"{torch.__version__}: {sizes.tables} tables of {sizes.rows} rows, and a step has "
        f"{sizes.users} users and {sizes.events} events of width {sizes.width}"
    )
    agree = compare_curves(sizes, device)
    compare_times(sizes, device, None)
    if arguments.backend != "none":
        compare_times(sizes, device, arguments.backend)
    rafter.synchronize()
    if not agree:
        sys.exit(f"The loss curves differ by more than {AGREEMENT:.0%}")


if __name__ == "__main__":
    main()
