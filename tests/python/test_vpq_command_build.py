"""rafter vpq build: what it reads, and what reaches the file."""

import contextlib
import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import rafter
from vpq_command_support import (
    CPU,
    PROGRAM,
    SMALL,
    built,
    contents,
    decoded,
    figure,
    in_an_empty_folder,  # noqa: F401
    save_bin,
    save_vecs,
    small_files,  # noqa: F401
    started,
    vpq,
    wait_until,
)


def test_flags_reach_the_file(x):
    flags = ["--pq-dim=5", "--pq-bits=6", "--centers=7", "--shared-codebook", "--metric=cosine"]
    vpq("build", "x.npy", "-o", "y.vpq", *flags, *CPU)
    assert vpq("info", "y.vpq").stdout == (
        "rows: 200\ndim: 10\nmetric: cosine\ncenters: 7\npq-dim: 5\npq-bits: 6\ncodebook: shared\n"
        f"ids: positions\nrow bytes: 8\nfile bytes: {os.path.getsize('y.vpq')}\n"
    )
    assert json.loads(vpq("info", "y.vpq", "--json").stdout) == {
        "rows": 200,
        "dim": 10,
        "metric": "cosine",
        "n_centers": 7,
        "pq_dim": 5,
        "pq_bits": 6,
        "shared_codebook": True,
        "has_ids": False,
        "row_bytes": 8,
        "file_bytes": os.path.getsize("y.vpq"),
    }
    seeded = [built("x.npy", "--seed", seed) for seed in (0, 1)]
    assert Path("x.vpq").read_bytes() == seeded[0] != seeded[1]


def test_a_name_after_two_dashes_is_no_flag(x):
    os.rename("x.npy", "-x.npy")
    vpq("build", "-o", "y.vpq", *SMALL, "--", "-x.npy")
    assert Path("y.vpq").read_bytes() == Path("x.vpq").read_bytes()


def test_the_command_and_the_package_write_the_same_files(x):
    quantiser = rafter.VPQ.train(x, pq_bits=4, n_centers=4, device="cpu")
    quantiser.add(x)
    quantiser.save("python.vpq")
    quantiser.export_faiss("python.faiss")
    vpq("export", "x.vpq", "--faiss", "x.faiss")
    files = contents()
    assert (files["x.vpq"], files["x.faiss"]) == (files["python.vpq"], files["python.faiss"])


@pytest.mark.parametrize("code", np.typecodes["AllInteger"][:8] + np.typecodes["Float"] + "?")
def test_npy_is_read_however_numpy_writes_it(random, code):
    dtype = np.dtype(code)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        rows = random.integers(max(limits.min, -(2**40)), min(limits.max, 2**40), (40, 6), dtype)
    else:
        rows = random.standard_normal((40, 6))
        rows = rows > 0 if code == "?" else rows.astype(dtype)
    save_bin("plain.fbin", rows.astype(np.float32))
    expected = built("plain.fbin")
    for version in (1, 2, 3):
        for order, byte_order in ("C<", "C>", "F<", "F>"):
            with open("x.npy", "wb") as file:
                stored = rows.astype(dtype.newbyteorder(byte_order), order)
                np.lib.format.write_array(file, stored, (version, 0))
            assert built("x.npy") == expected, (version, order, byte_order)


def test_shards_of_every_format_are_one_set(random):
    rows = random.integers(0, 128, (10, 9, 6))
    np.save("all.npy", rows.reshape(-1, 6))
    save_vecs("0.fvecs", rows[0].astype(np.float32))
    save_vecs("1.bvecs", rows[1].astype(np.uint8))
    save_vecs("2.ivecs", rows[2].astype(np.int32))
    save_bin("3.fbin", rows[3].astype(np.float32))
    save_bin("4.u8bin", rows[4].astype(np.uint8))
    save_bin("5.i8bin", rows[5].astype(np.int8))
    save_bin("6.ibin", rows[6].astype(np.int32))
    np.savetxt("7.csv", rows[7], delimiter=",", header="made in 2 steps")
    np.savetxt("8.tsv", np.c_[range(9), rows[8]], "%d", "\t")
    np.savetxt("9.vec", rows[9], "word" + " %d" * 6, header="9 6", comments="")
    shards = sorted(Path().glob("[0-9].*"))
    assert vpq("build", *shards, "-o", "x.vpq", *SMALL).stderr == (
        "rafter: note: 7.csv: skipped 1 header line\n"
        "rafter: note: 8.tsv: skipped the first column, as ids: it counts up by one\n"
        "rafter: note: 9.vec: skipped the first column, as ids\n"
    )
    assert Path("x.vpq").read_bytes() == built("all.npy")
    repeated = vpq("build", *["7.csv"] * 3, "-o", "x.vpq", *SMALL).stderr
    assert repeated == "rafter: note: 7.csv and 2 more: skipped 1 header line\n"


def test_many_batches_keep_their_order_and_the_error_is_sampled(random):
    points = random.standard_normal((4, 256), np.float32)
    rows = points[random.integers(0, 4, 20000)]
    rows[:, 0] += np.linspace(0, 0.1, len(rows))
    np.save("x.npy", rows)
    output = vpq("build", "x.npy", "-o", "x.vpq", "--pq-dim", 8, *SMALL).stdout
    errors = ((decoded("x.vpq") - rows) ** 2).sum(1)
    assert errors.max() < 0.01
    assert figure(output, "mean squared error") == pytest.approx(errors.mean(), rel=0.03)
    assert output.endswith("over a sample of 16384 rows\n")
    rows[-1, 7] = np.nan
    np.save("x.npy", rows)
    refused = vpq("build", "x.npy", "-o", "x.vpq", "--pq-dim", 8, *SMALL, status=1)
    assert refused.stderr == "rafter: x.npy: row 19999 has a NaN in column 7\n"


def test_memory_does_not_grow_with_the_input():
    """The peak is read while the process waits to print. A parent's rusage would count its own."""
    np.save("x.npy", np.zeros((16384, 256), np.float32))

    def peak_bytes(shards):
        words = ["build", *["x.npy"] * shards, "-o", f"{shards}.vpq", "--pq-dim", 1, *SMALL]
        with started(*words, blocked="stdout") as process:
            wait_until(lambda: os.path.exists(f"{shards}.vpq"), process)
            status = Path(f"/proc/{process.pid}/status").read_text()
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1])

    assert peak_bytes(12) - peak_bytes(4) < os.path.getsize("x.npy")


def test_a_terminal_sees_progress_which_is_then_erased(x):
    reader, terminal = os.openpty()
    words = [PROGRAM, "vpq", "build", "x.npy", "-o", "x.vpq", *CPU]
    done = subprocess.run(words, stdout=subprocess.PIPE, stderr=terminal, check=True)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):
        while piece := os.read(reader, 4096):
            shown += piece
    os.close(reader)
    assert re.search(rb"training: \d+ s.*encoding: \d+%.*\r +\r$", shown)
    assert b"\r" not in done.stdout
