# A function whose scratch is optional runs and returns 0; or, if it needs scratch and was given
# none, only returns the bytes.

from collections.abc import Sequence
from typing import NewType

_Plan = NewType("_Plan", object)
_Quantiser = NewType("_Quantiser", object)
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
def lowest_address(views: _Views, /) -> int: ...
def has_exchange_api(array_type: type, /) -> bool: ...
def current_stream(array_type: type, device: int, /) -> int: ...
def group_index_select(queue: _Queue, tables: _Views, indices: _Views, out: _Views, /) -> None: ...
def group_index_add(
    queue: _Queue,
    grads: _Views,
    indices: _Views,
    out: _Views,
    accumulate: bool,
    scratch: _Views = ...,
    /,
) -> int: ...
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
) -> int: ...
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

def vpq_train(
    queue: _Queue,
    x: _Views,
    pq_dim: int,
    pq_bits: int,
    n_centers: int,
    iterations: int,
    seed: int,
    metric: int,
    shared_codebook: bool,
    /,
) -> _Quantiser: ...
def vpq_create(
    queue: _Queue, centers: _Views, codebooks: _Views, pq_dim: int, metric: int, /
) -> _Quantiser: ...
def vpq_describe(vpq: _Quantiser, /) -> tuple[int, int, int, int, int, int, int, int, bool, int]:
    """The members of rafter_vpq_info, without struct_size and has_ids."""

def vpq_read(
    queue: _Queue,
    vpq: _Quantiser,
    centers: _Views | None,
    codebooks: _Views | None,
    codes: _Views | None,
    ids: _Views | None,
    /,
) -> None: ...
def vpq_encode(
    queue: _Queue, vpq: _Quantiser, x: _Views, codes: _Views, scratch: _Views = ..., /
) -> int: ...
def vpq_decode(queue: _Queue, vpq: _Quantiser, codes: _Views, out: _Views, /) -> None: ...
def vpq_add(
    queue: _Queue, vpq: _Quantiser, x: _Views | None, codes: _Views | None, ids: _Views | None, /
) -> None: ...
def vpq_search(
    queue: _Queue,
    vpq: _Quantiser,
    queries: _Views,
    scores: _Views,
    ids: _Views,
    n_probes: int,
    refine: _Views | None,
    n_candidates: int,
    /,
) -> None: ...
def vpq_save(vpq: _Quantiser, path: bytes, /) -> None: ...
def vpq_export_faiss(vpq: _Quantiser, path: bytes, /) -> None: ...
def vpq_load(queue: _Queue, path: bytes, /) -> _Quantiser: ...
def nufft_create(
    queue: _Queue,
    nufft_type: int,
    modes: tuple[int, ...],
    tolerance: float,
    is_double: bool,
    sign: int,
    fft_order: bool,
    spread_only: bool,
    upsampling: float,
    /,
) -> _Plan: ...
def nufft_set_points(queue: _Queue, plan: _Plan, coordinates: _Views, dim: int, /) -> None: ...
def nufft_execute(
    queue: _Queue, plan: _Plan, data: _Views, out: _Views, adjoint: bool, scratch: _Views = ..., /
) -> int: ...
def nufft_scratch_bytes(
    queue: _Queue,
    plan: _Plan,
    device: int,
    is_double: bool,
    in_shape: tuple[int, ...],
    out_shape: tuple[int, ...],
    /,
) -> int: ...
def nufft_describe(plan: _Plan, /) -> tuple[float, float, tuple[int, ...], int, int, int, str]:
    """The members of rafter_nufft_info, without struct_size, the counts and the device."""
