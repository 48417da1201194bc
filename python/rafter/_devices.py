"""The devices, and what their memory delivers."""

from __future__ import annotations

from dataclasses import dataclass

from . import _native
from ._queues import queue_for


@dataclass(frozen=True, kw_only=True)
class Device:
    """A usable device. `str(device)` is its id."""

    id: str
    """`"cpu"` or `"cuda:N"`."""
    name: str
    path: str
    """The code that runs on it, such as `"avx2"` or `"hopper"`."""
    processors: int
    """The CPU threads that Rafter uses, or a GPU's multiprocessors."""
    memory_bytes: int
    cache_bytes: int
    compute_capability: tuple[int, int] | None
    theoretical_bandwidth: float | None
    """Bytes a second, from the memory's clock and width."""

    def __str__(self) -> str:
        return self.id


@dataclass(frozen=True, kw_only=True)
class Rate:
    """Bytes a second, over several repeats."""

    median: float
    min: float
    max: float


@dataclass(frozen=True, kw_only=True)
class Bandwidth:
    """A device's measured ceilings."""

    device: Device
    read: Rate
    write: Rate
    copy: Rate
    """Each byte counts twice: as read, and as written."""
    l2_read: Rate
    host_to_device: Rate | None
    """From page-locked memory, with each byte counted once. None for the CPU."""
    device_to_host: Rate | None


def device_id(number: int) -> str:
    return "cpu" if number == _native.CPU else f"cuda:{number}"


def _describe(number: int) -> Device:
    name, path, processors, memory, cache, capability, theoretical = _native.describe_device(number)
    return Device(
        id=device_id(number),
        name=name,
        path=path,
        processors=processors,
        memory_bytes=memory,
        cache_bytes=cache,
        compute_capability=divmod(capability, 10) if capability else None,
        theoretical_bandwidth=theoretical or None,
    )


def devices() -> list[Device]:
    """Return the CPU, then each usable GPU. `rafter info` says why a GPU is not usable."""
    found = [_describe(_native.CPU)]
    for number in range(_native.gpu_count()):
        try:
            found.append(_describe(number))
        except RuntimeError:
            continue
    return found


def bandwidth(device: object = None) -> Bandwidth:
    """Measure what a device's memory delivers. It takes about a second.

    `device` is `"cpu"`, `"cuda"`, `"cuda:N"`, or anything that prints as one, such as a `Device` or
    a `torch.device`. None is the first usable GPU, or else the CPU.
    """
    number = _native.find_device(None if device is None else str(device))
    read, write, copy, l2_read, up, down = (
        Rate(median=median, min=least, max=most)
        for median, least, most in _native.bandwidth(queue_for(number))
    )
    return Bandwidth(
        device=_describe(number),
        read=read,
        write=write,
        copy=copy,
        l2_read=l2_read,
        host_to_device=up if up.median else None,
        device_to_host=down if down.median else None,
    )
