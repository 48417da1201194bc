"""A plan's points in a form that any machine can read."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from ._devices import device_id, devices
from ._frameworks import framework_named, framework_of
from ._nufft_arrays import of_one_type


class Packed(NamedTuple):
    """NumPy's arrays, and where they came from. PyTorch's own pickles need their GPU."""

    points: dict[str, Any]
    device: str
    package: str

    def has_gpu(self) -> bool:
        """Whether they came from a GPU, and it is here."""
        return self.device != "cpu" and self.device in map(str, devices())

    def on_gpu(self) -> dict[str, Any]:
        framework = framework_named(self.package)
        return {name: framework.from_numpy(axis, self.device) for name, axis in self.points.items()}


def pack(points: Mapping[str, Any], device: int) -> Packed:
    framework = framework_of(points["x"])
    axes = map(framework.to_numpy, of_one_type(framework, [*points.values()]))
    return Packed(dict(zip(points, axes, strict=True)), device_id(device), framework.package)
