"""What lets a later release open a pickle.

A pickle names only public classes. Its state is a dict of plain values and arrays, with a version.
A release that changes a state raises the version, and goes on reading the earlier ones.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from . import _native
from ._devices import devices

State = dict[str, Any]

_VERSION = 1


def state_of(thing: object, own: Collection[str], **values: Any) -> State:
    """`values` stand for the attributes that are `own`. Any others are a caller's, and are kept."""
    others = {
        name: item for name, item in getattr(thing, "__dict__", {}).items() if name not in own
    }
    return {"version": _VERSION, "attributes": others, **values}


def check_version(state: State) -> None:
    if state["version"] > _VERSION:
        raise ValueError(
            f"the pickle is of version {state['version']}, but Rafter {_native.VERSION} reads up "
            f"to version {_VERSION}: open it with a later release"
        )


def if_present(device: Any) -> Any:
    """Looking for GPUs loads the driver, which the CPU has no need of."""
    is_here = device is None or str(device) == "cpu" or str(device) in map(str, devices())
    return device if is_here else None
