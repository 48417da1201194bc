from collections.abc import Sequence
from typing import NewType

_Queue = NewType("_Queue", object)
_Views = NewType("_Views", object)

VERSION: str
CPU: int

def gpu_count() -> int: ...
def find_device(name: str | None, /) -> int: ...
def describe_device(device: int, /) -> tuple[str, str, int, int, int, int, float]: ...
def create_queue(device: int, stream: int, /) -> _Queue: ...
def check_queue(queue: _Queue, /) -> None: ...
def bandwidth(queue: _Queue, /) -> tuple[tuple[float, float, float], ...]: ...
def make_views(
    sources: Sequence[object], names: str | tuple[str, ...], any_type: bool, /
) -> _Views: ...
def first_device(views: _Views, /) -> int: ...
def lengths(views: _Views, /) -> list[int]: ...
def like_rows(views: _Views, /) -> list[tuple[list[int], list[int]]]: ...
def mark_bfloat16(views: _Views, item: int, /) -> None: ...
def has_exchange_api(array_type: type, /) -> bool: ...
def current_stream(array_type: type, device: int, /) -> int: ...
def group_index_select(queue: _Queue, tables: _Views, indices: _Views, out: _Views, /) -> None: ...
def group_index_add_scratch(
    queue: _Queue, grads: _Views, indices: _Views, out: _Views, accumulate: bool, /
) -> int: ...
def group_index_add(
    queue: _Queue, grads: _Views, indices: _Views, out: _Views, accumulate: bool, scratch: _Views, /
) -> None: ...
def product_shape(inputs: _Views, /) -> tuple[int, int]: ...
def addmm(
    queue: _Queue,
    inputs: _Views,
    outputs: _Views,
    alpha: float,
    beta: float,
    activation: int,
    activation_cols: int | None,
    allow_tf32: bool,
    scratch: _Views = ...,
    /,
) -> int:
    """Run and return 0; or, if scratch is needed and none was given, only return its bytes."""

def check_addmm(
    queue: _Queue,
    inputs: _Views,
    preact_out: _Views,
    alpha: float,
    beta: float,
    activation: int,
    activation_cols: int | None,
    allow_tf32: bool,
    /,
) -> None:
    """Raise what is wrong with the shapes, types or options of a call that has no `out` yet."""
