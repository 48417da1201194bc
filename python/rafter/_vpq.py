"""Compressing vectors, and searching them."""

from __future__ import annotations

import importlib
import os
from typing import Any, NamedTuple, TypeVar

from . import _native
from ._arguments import choice, flag, integer, optional
from ._devices import device_id
from ._pickles import State, check_version, state_of
from ._scratch import run_with_scratch
from ._vpq_arguments import (
    MAX_BITS,
    MAX_CANDIDATES,
    MAX_CENTERS,
    MAX_DIM,
    MAX_K,
    METRICS,
    MIN_BITS,
    Metric,
    Operand,
    choose_device,
    choose_queue,
    host_ids,
    parameters,
    sampled_vectors,
    usable_devices,
    vectors,
)

Array = TypeVar("Array")
Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]

# In the order that the extension reads them.
_PARTS = ("centers", "codebooks", "codes", "ids")


class _Info(NamedTuple):
    dim: int
    pq_dim: int
    pq_bits: int
    pq_len: int
    n_centers: int
    row_bytes: int
    rows: int
    metric: int
    shared_codebook: bool
    device: int


def _pq_dim(pq_dim: int | None, matrix: Operand) -> int:
    """If the matrix has no proper width, that is the mistake, and the library reports it."""
    shape = matrix.array.shape
    return optional("pq_dim", pq_dim, 1, shape[1] if len(shape) == 2 and shape[1] else MAX_DIM)


class VPQ:
    """A vector quantiser, and the encoded rows that were added to it.

    A vector is stored as the label of its nearest centre, and for each of `pq_dim` pieces of the
    residual, the `pq_bits`-bit number of its nearest codeword. Make one with `train` or `load`,
    or from your own `centers` and `codebooks`.

    A quantiser stays on one device. `device` is `"cpu"`, `"cuda"`, `"cuda:N"`, or anything that
    prints as one. None is the array's own GPU if it is on one, or else the first GPU of compute
    capability 8.0 or more, or else the CPU.

    Arrays are on that device or on the host, from which they stream through a GPU. Results are of
    the first array's kind, and on its device. Vectors are [n, dim], with any strides. float32,
    float16, bfloat16, int8 and uint8 are read as they are; float64 and other integers are rounded
    to float32. A NaN, an infinity or a value that rounds to one gives a `ValueError`.

    `encode` and `decode` of GPU arrays do not wait, so their errors come later (see `check`), and
    a CUDA graph can capture them: keep the quantiser for as long as the graph. Every other call
    waits for its work. Several threads may use a quantiser at once.

    A pickle or a copy holds the rows and ids too. It comes back on the same device, or if that GPU
    is not there, on the one that None chooses.
    """

    __slots__ = ("__weakref__", "_handle", "_info")

    def __init__(
        self,
        centers: Any,
        codebooks: Any,
        *,
        pq_dim: int | None = None,
        metric: Metric = "l2",
        device: object = None,
    ) -> None:
        """Copy a quantiser of your own.

        `centers` is [n_centers, dim]. `codebooks` is [pq_dim, 2**pq_bits, pq_len], or
        [2**pq_bits, pq_len] if all subspaces share it, where pq_len is ceil(dim / pq_dim). With a
        shared one, `pq_dim` is ceil(dim / pq_len) unless it is given.
        """
        given = parameters(centers, "centers"), parameters(codebooks, "codebooks")
        options = _pq_dim(pq_dim, given[0]), choice("metric", metric, METRICS)
        queue = choose_queue(choose_device(device, *given), *given)
        self._adopt(_native.vpq_create(queue, given[0].views, given[1].views, *options))

    def _adopt(self, handle: _native._Quantiser) -> VPQ:
        self._handle = handle
        self._info = _Info(*_native.vpq_describe(handle))
        return self

    @classmethod
    def train(
        cls,
        x: Any,
        pq_dim: int | None = None,
        pq_bits: int = 8,
        n_centers: int | None = None,
        shared_codebook: bool = False,
        metric: Metric = "l2",
        seed: int = 0,
        *,
        iterations: int = 25,
        device: object = None,
    ) -> VPQ:
        """Learn centres and codebooks by k-means on a sample of `x`. It adds no rows.

        dim is up to 8192. `pq_dim` is up to dim, and ceil(dim / 4) by default. `pq_bits` is from 4
        to 8. `n_centers` is about the square root of the rows by default. Each k-means stops after
        `iterations` at most. The same arguments give the same bits on the same device.
        """
        rows = sampled_vectors(x, "x")
        options = (
            _pq_dim(pq_dim, rows),
            integer("pq_bits", pq_bits, MIN_BITS, MAX_BITS),
            optional("n_centers", n_centers, 1, MAX_CENTERS),
            integer("iterations", iterations, 1),
            integer("seed", seed, 0, 2**64 - 1),
            choice("metric", metric, METRICS),
            flag("shared_codebook", shared_codebook),
        )
        queue = choose_queue(choose_device(device, rows), rows)
        return cls.__new__(cls)._adopt(_native.vpq_train(queue, rows.views, *options))

    @classmethod
    def load(cls, path: Path, device: object = None) -> VPQ:
        """Read what `save` wrote, on any device. A damaged file gives a `ValueError`."""
        queue = choose_queue(choose_device(device))
        return cls.__new__(cls)._adopt(_native.vpq_load(queue, os.fsencode(path)))

    def save(self, path: Path) -> None:
        """Write the quantiser, its rows and their ids. A failure leaves an old file whole."""
        _native.vpq_save(self._handle, os.fsencode(path))

    def export_faiss(self, path: Path) -> None:
        """Write an index that `faiss.read_index` opens, with the same rows and ids."""
        _native.vpq_export_faiss(self._handle, os.fsencode(path))

    def encode(self, x: Array) -> Array:
        """Return uint8 [n, row_bytes].

        A row is a little-endian uint32 label, then the codes, packed from the lowest bit and padded
        to a multiple of 4 bytes. For cosine, vectors are first scaled to length 1.
        """
        rows = vectors(x, "x")
        queue = choose_queue(self._info.device, rows)
        codes: Array
        codes, views = rows.result("codes", (rows.rows(self.dim), self.row_bytes), "uint8")
        call = (queue, self._handle, rows.views, views)
        run_with_scratch(_native.vpq_encode, call, rows.framework, rows.array)
        return codes

    def decode(self, codes: Array) -> Array:
        """Return float32 [n, dim]. A label that names no centre gives an `IndexError`."""
        rows = Operand(codes, "codes")
        queue = choose_queue(self._info.device, rows)
        out: Array
        out, views = rows.result("out", (rows.rows(self.row_bytes), self.dim), "float32")
        _native.vpq_decode(queue, self._handle, rows.views, views)
        return out

    def add(self, x: Any, ids: Any = None) -> None:
        """Encode vectors and keep them for searching: all of them or, on any error, none.

        `ids` is a list or any array of integers that fit int64, none of them -1. Without it, a
        row's id is its position among all the rows added.
        """
        rows = vectors(x, "x")
        queue = choose_queue(self._info.device, rows)
        _native.vpq_add(queue, self._handle, rows.views, None, host_ids(ids))

    def add_codes(self, codes: Any, ids: Any = None) -> None:
        """As `add`, for rows that are already encoded."""
        rows = Operand(codes, "codes")
        queue = choose_queue(self._info.device, rows)
        _native.vpq_add(queue, self._handle, None, rows.views, host_ids(ids))

    def search(
        self,
        queries: Array,
        k: int,
        n_probes: int | None = None,
        refine: Any = None,
        *,
        n_candidates: int | None = None,
    ) -> tuple[Array, Array]:
        """Return the float32 scores and int64 ids of each query's `k` nearest rows, nearest first.

        `k` is up to 1024. A score is the squared distance for `"l2"`, and otherwise the inner
        product or the cosine. Only rows of the `n_probes` nearest centres are read, 32 by default.
        A missing result has id -1, and the worst finite score.

        `refine` holds every added vector, in order; a `numpy.memmap` will do, even beside GPU
        queries. The `n_candidates` nearest rows by their codes are then ranked and scored by it.
        That is from `k` to 2048, and by default 4 `k`, within 64 and 2048.
        """
        k = integer("k", k, 1, MAX_K)
        probes = optional("n_probes", n_probes, 1)
        candidates = optional("n_candidates", n_candidates, k, MAX_CANDIDATES)
        rows = vectors(queries, "queries")
        originals = None if refine is None else sampled_vectors(refine, "refine")
        queue = choose_queue(self._info.device, rows, originals)
        shape = (rows.rows(self.dim), k)
        scores, score_views = rows.result("scores", shape, "float32")
        ids, id_views = rows.result("ids", shape, "int64")
        options = (probes, originals.views if originals else None, candidates)
        _native.vpq_search(queue, self._handle, rows.views, score_views, id_views, *options)
        return scores, ids

    @property
    def dim(self) -> int:
        return self._info.dim

    @property
    def pq_dim(self) -> int:
        """The codes in a row."""
        return self._info.pq_dim

    @property
    def pq_bits(self) -> int:
        return self._info.pq_bits

    @property
    def n_centers(self) -> int:
        return self._info.n_centers

    @property
    def row_bytes(self) -> int:
        """Of an encoded row, with its label."""
        return self._info.row_bytes

    @property
    def metric(self) -> Metric:
        return [*METRICS][self._info.metric]

    @property
    def shared_codebook(self) -> bool:
        return self._info.shared_codebook

    @property
    def device(self) -> str:
        """`"cpu"` or `"cuda:N"`."""
        return device_id(self._info.device)

    @property
    def centers(self) -> Any:
        """A NumPy copy: float32 [n_centers, dim]."""
        return self._read("centers", (self.n_centers, self.dim), "float32")

    @property
    def codebooks(self) -> Any:
        """A NumPy copy: float32 [pq_dim, 2**pq_bits, pq_len], less the first axis if shared."""
        books = () if self.shared_codebook else (self.pq_dim,)
        return self._read("codebooks", (*books, 2**self.pq_bits, self._info.pq_len), "float32")

    @property
    def codes(self) -> Any:
        """A NumPy copy of the added rows, in order: uint8 [len(self), row_bytes]."""
        return self._read("codes", (len(self), self.row_bytes), "uint8")

    @property
    def ids(self) -> Any:
        """A NumPy copy of the added rows' ids: int64 [len(self)]."""
        return self._read("ids", (len(self),), "int64")

    def _read(self, part: str, shape: tuple[int, ...], dtype: str) -> Any:
        copy = Operand(importlib.import_module("numpy").empty(shape, dtype), part)
        parts = (copy.views if name == part else None for name in _PARTS)
        _native.vpq_read(choose_queue(self._info.device), self._handle, *parts)
        return copy.array

    def __len__(self) -> int:
        """The rows added so far."""
        return _Info(*_native.vpq_describe(self._handle)).rows

    def __bool__(self) -> bool:
        """True even with no rows, since a quantiser that only encodes never has any."""
        return True

    def __repr__(self) -> str:
        names = ("dim", "pq_dim", "pq_bits", "n_centers", "shared_codebook", "metric", "device")
        settings = ", ".join(f"{name}={getattr(self, name)!r}" for name in names)
        return f"<rafter.VPQ with {len(self)} rows: {settings}>"

    def __getstate__(self) -> State:
        # Another thread may add rows between the two reads.
        codes = self.codes
        ids = self._read("ids", (len(codes),), "int64")
        are_positions = (ids == importlib.import_module("numpy").arange(len(ids))).all()
        rows = {"codes": codes, "ids": None if are_positions else ids}
        return state_of(self, (), settings=settings_of(self), device=self.device, rows=rows)

    def __setstate__(self, state: State) -> None:
        check_version(state)
        device = state["device"]
        # Looking for GPUs loads the driver, which a quantiser of the CPU has no need of.
        is_here = device == "cpu" or device in usable_devices()
        VPQ.__init__(self, **state["settings"], device=device if is_here else None)
        VPQ.add_codes(self, **state["rows"])
        if state["attributes"]:
            vars(self).update(state["attributes"])


def settings_of(quantiser: VPQ) -> dict[str, Any]:
    """The arguments that make the same quantiser, with no rows, on any device."""
    names = ("centers", "codebooks", "pq_dim", "metric")
    return {name: getattr(quantiser, name) for name in names}
