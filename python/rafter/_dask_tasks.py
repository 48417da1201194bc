"""What Dask's workers run. A task keeps no state, so a lost one can be run again anywhere."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from . import _native
from ._devices import device_id
from ._queues import check
from ._vpq import VPQ
from ._vpq_arguments import Operand, choose_device


class Encoder:
    """One key of the graph, so a worker opens the quantiser once and drops it with the job.

    It opens at the first block, since the client and the scheduler unpickle it too.
    """

    def __init__(self, settings: dict[str, Any], device: str | None) -> None:
        self._settings, self._device = settings, device
        self._opened: dict[int, VPQ] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Encoder, (self._settings, self._device)

    def encode(self, block: Any) -> Any:
        rows = Operand(block, "x")
        device = choose_device(self._device, rows)
        with self._lock:
            if device not in self._opened:
                self._opened[device] = VPQ(**self._settings, device=device_id(device))
        quantiser = self._opened[device]
        if rows.device == _native.CPU or rows.device != device:
            return quantiser.encode(rows.framework.to_numpy(block))
        # This call's fault comes later, and must not be reported by another block's task.
        with self._lock:
            codes = rows.framework.to_numpy(quantiser.encode(block))
            check()
        return codes


@contextmanager
def naming_rows(rows: Any) -> Iterator[None]:
    """An error about row i of a block or a sample is about row `rows[i]` of the whole array."""
    try:
        yield
    except ValueError as error:
        message = re.sub(r"(?<=row )\d+(?= of x)", lambda i: str(rows[int(i[0])]), str(error))
        raise ValueError(message) from None


def encode_block(block: Any, encoder: Encoder, block_info: Any) -> Any:
    with naming_rows(range(*block_info[0]["array-location"][0])):
        return encoder.encode(block)


def take_rows(block: Any, rows: Any) -> Any:
    return Operand(block, "x").framework.to_numpy(block[rows])
