"""Compressing the rows of a Dask array, on whichever scheduler is current.

Each block is encoded by the worker that holds it, and only the codes travel. The array is
[n, dim], of the types that `VPQ` takes, in any chunks, and its blocks are NumPy's or CuPy's.
"""

from __future__ import annotations

import copy
import errno
import math
import os
import tempfile
from itertools import accumulate
from typing import Any

import numpy as np

from ._arguments import optional, wrong_class, wrong_shape
from ._dask_tasks import Encoder, encode_block, naming_rows, take_rows
from ._optional import require
from ._vpq import VPQ, Path, settings_of
from ._vpq_arguments import MAX_CENTERS, MAX_ROWS, Metric, ids_on_host

__all__ = ["encode", "save", "train"]

_arrays = require("dask.array", __name__, "dask[array]")
_dask = require("dask", __name__, "dask[array]")

# The sample is as large as the one that VPQ.train would draw from the whole array.
_MOST_ROWS_PER_MEAN, _FEWEST_ROWS_PER_MEAN = 256, 32
_SAMPLE_VALUES = (192 << 20) // 4


def _whole_rows(x: Any) -> Any:
    if not isinstance(x, _arrays.Array):
        raise wrong_class("x", x, "a Dask array: rafter.VPQ takes arrays that are in memory")
    if x.ndim != 2:
        raise wrong_shape("x", x, "it must be [n, dim]")
    if any(map(math.isnan, x.shape)):
        raise ValueError("x has chunks of unknown size: call x.compute_chunk_sizes() first")
    return x.rechunk({1: -1})


def _starts(x: Any) -> list[int]:
    """Each block's first row, and then the end."""
    return [0, *accumulate(x.chunks[0])]


def _blocks(x: Any) -> list[Any]:
    return list(x.to_delayed().ravel())


def _draw_rows(rows: int, dim: int, means: int, seed: int) -> Any:
    """From the whole array, since blocks are often sorted by time or by source."""
    affordable = max(_SAMPLE_VALUES // dim, means * _FEWEST_ROWS_PER_MEAN)
    count = min(rows, means * _MOST_ROWS_PER_MEAN, affordable)
    return np.sort(np.random.default_rng(seed).choice(rows, count, replace=False, shuffle=False))


def _fetch_rows(x: Any, rows: Any) -> Any:
    starts = _starts(x)
    shares = np.split(rows, np.searchsorted(rows, starts[1:-1]))
    parts = [
        _dask.delayed(take_rows)(block, share - start)
        for block, share, start in zip(_blocks(x), shares, starts, strict=False)
        if len(share)
    ]
    return np.concatenate(_dask.compute(*parts))


def train(
    x: Any,
    *,
    pq_dim: int | None = None,
    pq_bits: int = 8,
    n_centers: int | None = None,
    shared_codebook: bool = False,
    metric: Metric = "l2",
    seed: int = 0,
    iterations: int = 25,
    device: object = None,
) -> VPQ:
    """Fetch a random sample of the rows, and run `VPQ.train` on it in this process.

    The options are that method's, and `n_centers` is about the square root of all the rows by
    default. The sample depends on `seed` and not on the chunks. It adds no rows.
    """
    x = _whole_rows(x)
    rows, dim = x.shape

    def fit(sample: Any, centers: int) -> VPQ:
        settings = (pq_dim, pq_bits, centers, shared_codebook, metric, seed)
        return VPQ.train(sample, *settings, iterations=iterations, device=device)

    # One row finds any mistake in the arguments before a block is read.
    trial = fit(np.zeros((min(rows, 1), dim), x.dtype), 1)
    root = rows if rows == 2 else min(round(math.sqrt(rows)), MAX_CENTERS)
    centers = optional("n_centers", n_centers, 1, MAX_CENTERS) or root
    drawn = _draw_rows(rows, dim, max(centers, 2**trial.pq_bits), seed)
    sample = _fetch_rows(x, drawn)
    with naming_rows(drawn):
        return fit(sample, centers)


def encode(quantiser: VPQ, /, x: Any, *, device: object = None) -> Any:
    """Return a lazy Dask array of what `quantiser.encode` gives, in NumPy blocks.

    Each worker reads `device` for itself, as `VPQ` does: None is its GPU if it has one, and
    otherwise its CPU. The quantiser's own device and rows play no part.
    """
    if not isinstance(quantiser, VPQ):
        raise wrong_class("quantiser", quantiser, "a rafter.VPQ")
    x = _whole_rows(x)
    if x.shape[1] != quantiser.dim:
        raise ValueError(
            f"x has rows of {x.shape[1]} values, but the quantiser's have {quantiser.dim}"
        )
    # A wrong type is found now, and not in every task.
    empty = quantiser.encode(np.empty((0, quantiser.dim), x.dtype))
    arguments = settings_of(quantiser), None if device is None else str(device)
    name = f"vpq-encoder-{_dask.base.tokenize(*arguments)}"
    encoder = _dask.delayed(Encoder(*arguments), name=name, traverse=False)
    chunks = (x.chunks[0], (quantiser.row_bytes,))
    return x.map_blocks(encode_block, encoder, chunks=chunks, dtype=empty.dtype, meta=empty)


def _check_writable(path: Path) -> None:
    """A mistyped path should not cost the whole run."""
    name = os.fsdecode(path)
    target = os.path.realpath(name)
    try:
        if os.path.isdir(target):
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        if os.path.exists(target) and not os.path.isfile(target):
            raise OSError(errno.EINVAL, "it is not a regular file")
        if os.path.exists(target) and not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        tempfile.TemporaryFile(dir=os.path.dirname(target)).close()
    except OSError as error:
        raise OSError(error.errno, f"cannot write {name}: {error.strerror}") from None


def _checked_ids(ids: Any, rows: int) -> Any:
    values = ids_on_host(ids.compute() if isinstance(ids, _arrays.Array) else ids)
    if values.shape != (rows,):
        raise wrong_shape("ids", values, f"x has {rows} rows")
    if len(marks := np.flatnonzero(values == -1)):
        raise ValueError(f"ids[{marks[0]}] is -1, which marks a missing result: use any other id")
    return values


def save(quantiser: VPQ, /, x: Any, path: Path, *, ids: Any = None, device: object = None) -> None:
    """Encode `x` on the workers, and write one `.vpq` file from this process.

    The file is the one that `quantiser.add(x, ids)` and `quantiser.save(path)` would write, but
    the quantiser does not change. `ids` may be a Dask array too, and `device` is as for `encode`.
    A failure leaves an old file whole.
    """
    codes = encode(quantiser, x, device=device)
    if (total := len(quantiser) + len(codes)) > MAX_ROWS:
        raise ValueError(f"the file would have {total} rows, but there must be fewer than 2^31")
    _check_writable(path)
    ids = None if ids is None else _checked_ids(ids, len(codes))
    filled, starts = copy.copy(quantiser), _starts(codes)
    # Computing the array whole would join its blocks on one worker, which may have no room.
    parts = list(_dask.compute(*_blocks(codes)))
    for block, start in enumerate(starts[:-1]):
        part, parts[block] = parts[block], None
        filled.add_codes(part, None if ids is None else ids[start : starts[block + 1]])
    filled.save(path)
