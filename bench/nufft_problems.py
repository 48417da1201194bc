"""The transforms that nufft.py times, their inputs, and the direct sums that check them."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

CHECKED_OUTPUTS = 256
# The direct sums make at most this many terms at once.
CHUNK_TERMS = 1 << 22
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


@dataclass(frozen=True)
class Case:
    modes: tuple[int, ...]
    """For type 3, the lengths of the box that the frequencies fill."""
    double: bool = False
    points: int = 10_000_000
    spokes: int = 0
    """If the points lie along spokes; otherwise they are uniform."""
    coils: int = 1

    @property
    def tolerance(self) -> float:
        return 1e-9 if self.double else 1e-4

    @property
    def dtype(self) -> str:
        return "complex128" if self.double else "complex64"

    def shrunk(self, factor: int) -> "Case":
        """With one in `factor` of the modes and of the points, which keeps their density."""
        side = factor ** (1 / len(self.modes))
        modes = tuple(round(count / side) for count in self.modes)
        if not self.spokes:
            return replace(self, modes=modes, points=self.points // factor)
        spokes, samples = (
            round(self.spokes * side / factor),
            round(self.points / self.spokes / side),
        )
        return replace(self, modes=modes, points=spokes * samples, spokes=spokes)

    def __str__(self) -> str:
        power = f"^{len(self.modes)}" * (len(self.modes) > 1)
        coils = f", {self.coils} coils" * (self.coils > 1)
        where = f"{self.spokes} x {self.points // self.spokes}" if self.spokes else self.points
        return f"{self.modes[0]}{power} {'f64' if self.double else 'f32'}{coils}, {where} points"


def radial_points(case: Case, device: torch.device) -> Tensor:
    """Spokes through the centre: at golden angles in a plane, or along a Fibonacci spiral."""
    turns = torch.arange(case.spokes, dtype=torch.float64, device=device)
    if len(case.modes) == 2:
        angles = turns * math.pi / GOLDEN_RATIO
        directions = torch.stack([angles.cos(), angles.sin()])
    else:
        angles, heights = turns * 2 * math.pi / GOLDEN_RATIO, (turns + 0.5) / case.spokes
        radii = (1 - heights**2).sqrt()
        directions = torch.stack([radii * angles.cos(), radii * angles.sin(), heights])
    samples = case.points // case.spokes
    steps = torch.arange(samples, dtype=torch.float64, device=device)
    return (directions[:, :, None] * (2 * steps / samples - 1) * math.pi).flatten(1)


class Problem:
    """A case's random inputs for one type of transform, with that type's default sign."""

    def __init__(self, case: Case, nufft_type: int, device: torch.device) -> None:
        self.case, self.type = case, nufft_type
        dtype, dim = getattr(torch, case.dtype), len(case.modes)
        random = {"generator": torch.Generator(device).manual_seed(0), "device": device}

        def uniform(length: float) -> Tensor:
            unit = torch.rand(dim, case.points, dtype=dtype.to_real(), **random)
            return unit.sub_(0.5).mul_(length)

        points = radial_points(case, device) if case.spokes else uniform(2 * math.pi)
        self.points = points.to(dtype.to_real())
        self.coordinates = dict(zip("xyz", self.points, strict=False))
        if nufft_type == 3:
            self.frequencies = uniform(case.modes[0])
            self.coordinates |= zip("stu", self.frequencies, strict=False)
        shape = case.modes if nufft_type == 2 else (case.points,)
        out_shape = case.modes if nufft_type == 1 else (case.points,)
        self.data = torch.randn(case.coils, *shape, dtype=dtype, **random)
        self.out = self.data.new_empty(case.coils, *out_shape)
        self.checked = torch.randint(math.prod(out_shape), (CHECKED_OUTPUTS,), **random)

    @cached_property
    def exact(self) -> Tensor:
        return self._sum_modes() if self.type == 2 else self._sum_points()

    def _sum_points(self) -> Tensor:
        if self.type == 3:
            frequencies = self.frequencies[:, self.checked].double()
        else:
            places = torch.unravel_index(self.checked, self.case.modes)
            centred = [i - count // 2 for i, count in zip(places, self.case.modes, strict=True)]
            frequencies = torch.stack(centred).double()
        step = CHUNK_TERMS // CHECKED_OUTPUTS
        chunks = zip(self.points.split(step, 1), self.data.split(step, 1), strict=True)
        return sum(data.cdouble() @ (1j * (x.double().T @ frequencies)).exp() for x, data in chunks)

    def _sum_modes(self) -> Tensor:
        data, sums = self.data.cdouble(), []
        for point in self.points[:, self.checked].T.tolist():
            rest = data
            for x, count in zip(point[::-1], self.case.modes[::-1], strict=True):
                modes = torch.arange(count, dtype=torch.float64, device=data.device) - count // 2
                rest = rest @ (-1j * x * modes).exp()
            sums.append(rest)
        return torch.stack(sums, 1)

    def error(self, out: Tensor) -> float:
        """Relative L2, over a sample of the outputs."""
        return float((out.flatten(1)[:, self.checked] - self.exact).norm() / self.exact.norm())

    def most_error(self, tolerance: float) -> float:
        """What Rafter promises."""
        return max((4 if self.type == 3 else 2) * tolerance, 4 * max(self.case.modes) * 2**-53)
