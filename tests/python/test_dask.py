"""rafter.dask on Dask's local schedulers. test_dask_cluster.py has a real cluster."""

import importlib
import os
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rafter
from rafter import VPQ
from vpq_support import file_of

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
importlib.import_module("rafter.dask")

SMALL = {"pq_dim": 4, "pq_bits": 4, "n_centers": 6, "iterations": 3}
CHUNKS = [300, 7, (100, 3), ((1, 0, 298, 0, 1), (10,))]


@pytest.fixture
def x(random):
    return random.standard_normal((300, 10), "float32")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "dask.vpq"


def unreadable(shape=(300, 10), dtype="float32"):
    def refuse():
        raise AssertionError("a block was read")

    return da.from_delayed(dask.delayed(refuse)(), shape, dtype)


@pytest.mark.parametrize("chunks", CHUNKS)
@pytest.mark.parametrize(
    "options", [{}, {"metric": "cosine"}, {"shared_codebook": True, "pq_dim": 7}]
)
def test_the_file_is_that_of_one_process(device, x, path, chunks, options):
    quantiser = VPQ.train(x, **SMALL | options, device=device)
    rafter.dask.save(quantiser, da.from_array(x, chunks), path, device=device)
    assert path.read_bytes() == file_of(quantiser, x)
    assert len(quantiser) == 0


@pytest.mark.parametrize("dtype", ["float16", "float64", "int8", "uint8", "int64"])
def test_vectors_of_each_type(x, path, dtype):
    x = (20 * abs(x)).astype(dtype)
    quantiser = rafter.dask.train(da.from_array(x, 64), **SMALL)
    rafter.dask.save(quantiser, da.from_array(x, 64), path)
    assert path.read_bytes() == file_of(VPQ.train(x, **SMALL), x)


@pytest.mark.parametrize("given", [np.asarray, list, lambda ids: da.from_array(ids, 41)])
def test_ids_go_with_their_rows_after_those_already_added(x, path, random, given):
    quantiser, ids = VPQ.train(x, **SMALL), random.permutation(1000)[:300]
    quantiser.add(x[:5])
    rafter.dask.save(quantiser, da.from_array(x, 64), path, ids=given(ids))
    assert path.read_bytes() == file_of(quantiser, x, ids)
    assert len(quantiser) == 5


def test_no_rows_give_a_file_with_none(x, path):
    quantiser = VPQ.train(x, **SMALL)
    rafter.dask.save(quantiser, da.from_array(x[:0]), path)
    assert path.read_bytes() == file_of(quantiser)


def test_encoding_is_lazy_and_tells_quantisers_apart(x):
    first, second = (VPQ.train(x, **SMALL, seed=seed) for seed in (0, 1))
    lazy = rafter.dask.encode(first, unreadable())
    assert (lazy.shape, lazy.dtype) == ((300, first.row_bytes), np.uint8)
    blocks = da.from_array(x, 64)
    both = dask.compute(rafter.dask.encode(first, blocks), rafter.dask.encode(second, blocks)[70:])
    assert_array_equal(both[0], first.encode(x))
    assert_array_equal(both[1], second.encode(x[70:]))


def test_blocks_on_a_gpu(gpu, device, x, path):
    cupy = pytest.importorskip("cupy")
    quantiser = rafter.dask.train(da.from_array(cupy.asarray(x), 64), **SMALL, device=device)
    rafter.dask.save(quantiser, da.from_array(cupy.asarray(x), 64), path, device=device)
    assert path.read_bytes() == file_of(VPQ.train(x, **SMALL, device=device), x)
    x[201, 3] = np.nan
    with pytest.raises(ValueError, match="row 201 of x holds a NaN"):
        rafter.dask.save(quantiser, da.from_array(cupy.asarray(x), 64), path, device=device)


@pytest.mark.parametrize("rows", [1, 2, 111, 300])
def test_a_small_array_trains_as_it_would_in_memory(device, x, rows):
    options = {"metric": "inner_product", "seed": 2**64 - 1, "iterations": 2, "device": device}
    quantiser = rafter.dask.train(da.from_array(x[:rows], (50, 4)), **options)
    assert quantiser.device.startswith(device)
    assert file_of(quantiser) == file_of(VPQ.train(x[:rows], **options))


def test_the_sample_follows_the_seed_and_not_the_chunks(random):
    x = random.standard_normal((20_000, 4), "float32")
    files = [
        file_of(rafter.dask.train(da.from_array(x, chunks), **SMALL, seed=seed))
        for chunks, seed in ((20_000, 0), ((777, 3), 0), (20_000, 1))
    ]
    assert files[0] == files[1] != files[2]


def test_sorted_data_is_sampled_from_end_to_end():
    x = np.repeat(np.arange(8, dtype="float32"), 5000)[:, None]
    quantiser = rafter.dask.train(da.from_array(x, 3000), pq_bits=4, n_centers=8)
    assert_array_equal(quantiser.decode(quantiser.encode(x)), x)


def test_only_a_sample_of_a_huge_array_is_fetched():
    x = da.broadcast_to(np.float32([1, 2, 3, 4]), (2**33, 4), chunks=(2**30, 4))
    assert_array_equal(rafter.dask.train(x, pq_bits=4, n_centers=1).centers, [[1, 2, 3, 4]])


def test_two_distinct_rows_decode_to_themselves(x, path):
    rows = np.tile(x[:2], (500, 1))
    blocks = da.from_array(rows, 333)
    rafter.dask.save(rafter.dask.train(blocks, iterations=3), blocks, path)
    index = VPQ.load(path)
    assert_array_equal(index.decode(index.codes), rows)


def test_208_codes_of_4_bits(random, path):
    x = random.standard_normal((100, 416), "float32")
    quantiser = rafter.dask.train(da.from_array(x, 30), pq_dim=208, pq_bits=4, iterations=2)
    rafter.dask.save(quantiser, da.from_array(x, 30), path)
    assert path.read_bytes() == file_of(VPQ.train(x, 208, 4, iterations=2), x)


@pytest.mark.parametrize(("name", "skip"), [("sift5k_base.bvecs", 4), ("fashion4k_base.u8bin", 0)])
def test_real_vectors_from_a_mapped_file(data, path, name, skip):
    file = np.memmap(data / "vpq" / name, "uint8", "r")
    x = file.reshape(-1, 132)[:, skip:] if skip else file[8:].reshape(-1, 784)
    blocks = da.from_array(x, (700, -1))
    quantiser = rafter.dask.train(blocks, pq_dim=16, pq_bits=4, iterations=2)
    rafter.dask.save(quantiser, blocks, path)
    assert path.read_bytes() == file_of(quantiser, x)


def test_a_nan_is_named_by_its_row_in_the_whole_array(device, x, path):
    quantiser = VPQ.train(x, **SMALL)
    path.write_bytes(b"old")
    x[201, 3] = np.nan
    with pytest.raises(ValueError, match="row 201 of x holds a NaN"):
        rafter.dask.save(quantiser, da.from_array(x, 64), path, device=device)
    assert path.read_bytes() == b"old"
    assert os.listdir(path.parent) == [path.name]


def test_a_nan_in_the_sample_is_named_by_its_row_in_the_whole_array():
    x = np.zeros((100_000, 4), "float32")
    x[90_000:91_000] = np.inf
    with pytest.raises(ValueError, match=r"row 90\d\d\d of x holds a NaN or an infinity"):
        rafter.dask.train(da.from_array(x, 7000), **SMALL)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"pq_bits": 0}, ValueError, "pq_bits is 0, but it must be from 4 to 8"),
        ({"pq_bits": 56}, ValueError, "pq_bits is 56, but it must be from 4 to 8"),
        ({"pq_dim": 11}, ValueError, "pq_dim is 11, but it must be from 1 to 10"),
        ({"n_centers": 0}, ValueError, "n_centers is 0"),
        ({"metric": "l1"}, ValueError, "metric is 'l1'"),
        ({"seed": 0.5}, TypeError, "seed is 0.5"),
        ({"device": "tpu"}, ValueError, "tpu"),
    ],
)
def test_bad_settings_are_refused_before_any_block_is_read(options, error, message):
    with pytest.raises(error, match=message):
        rafter.dask.train(unreadable(), **options)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: np.zeros((3, 10)), TypeError, "numpy.ndarray, but it must be a Dask array"),
        (lambda: unreadable((300,)), ValueError, r"shape \[300\], but it must be \[n, dim\]"),
        (lambda: unreadable((np.nan, 10)), ValueError, "compute_chunk_sizes"),
        (lambda: unreadable(dtype="complex64"), ValueError, "x is complex64"),
        (lambda: unreadable((5, 0)), ValueError, r"\b0\b"),
    ],
)
def test_a_bad_array_is_refused_before_any_block_is_read(x, make, error, message):
    with pytest.raises(error, match=message):
        rafter.dask.train(make())
    with pytest.raises(error, match=message):
        rafter.dask.encode(VPQ.train(x, **SMALL), make())


def test_training_needs_a_row():
    with pytest.raises(ValueError, match="x has no rows"):
        rafter.dask.train(unreadable((0, 10)))


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"quantiser": "base.vpq"}, TypeError, "quantiser is a builtins.str"),
        ({"x": unreadable((300, 9))}, ValueError, "x has rows of 9 values, but .* 10"),
        ({"x": unreadable((2**31, 10))}, ValueError, r"2147483648 rows, but .* fewer than 2\^31"),
        ({"path": "absent/base.vpq"}, FileNotFoundError, "cannot write absent/base.vpq"),
        ({"path": "."}, IsADirectoryError, "cannot write"),
        ({"path": "pipe"}, OSError, "cannot write pipe: it is not a regular file"),
        ({"ids": range(299)}, ValueError, r"ids has shape \[299\], but x has 300 rows"),
        ({"ids": range(-200, 100)}, ValueError, r"ids\[199\] is -1"),
        ({"ids": da.zeros(300)}, ValueError, "ids is float64"),
    ],
)
def test_a_save_that_cannot_work_reads_no_block(x, tmp_path, monkeypatch, changes, error, message):
    monkeypatch.chdir(tmp_path)
    os.mkfifo("pipe")
    arguments = {"quantiser": VPQ.train(x, **SMALL), "x": unreadable(), "path": "base.vpq"}
    arguments |= changes
    with pytest.raises(error, match=message):
        rafter.dask.save(arguments.pop("quantiser"), **arguments)
    assert os.listdir() == ["pipe"]


def test_without_dask_the_import_says_what_to_install(run):
    program = "import sys; sys.modules['dask'] = None; import rafter.dask"
    assert "pip install 'dask[array]'" in run(sys.executable, "-c", program, status=1).stderr
