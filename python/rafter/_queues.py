"""One queue for each device and stream, and the faults that they report."""

from __future__ import annotations

from collections.abc import Callable

from . import _native

_queues: dict[tuple[int, int], _native._Queue] = {}
_waits: dict[int, Callable[[int], None]] = {}


def queue_for(
    device: int, stream: int = 0, wait: Callable[[int], None] | None = None
) -> _native._Queue:
    """`wait` waits for a whole device: a stream that its framework has freed cannot be asked."""
    queue = _queues.get((device, stream))
    if queue is None:
        queue = _queues.setdefault((device, stream), _native.create_queue(device, stream))
    if wait is not None and device != _native.CPU:
        _waits[device] = wait
    return queue


def check() -> None:
    """Raise the error of any GPU work that has finished, such as an index out of range.

    It does not wait. Each error is raised once: here, by `synchronize`, or else by the next call on
    the same stream, which then does nothing else.
    """
    for queue in list(_queues.values()):
        _native.check_queue(queue)


def synchronize() -> None:
    """Wait for every GPU that Rafter has used, then raise any error as `check` does."""
    for device, wait in list(_waits.items()):
        wait(device)
    check()
