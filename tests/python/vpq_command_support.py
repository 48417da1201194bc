"""Runs rafter vpq in an empty folder. Only tests that take `device` start a GPU, which is slow."""

import contextlib
import os
import re
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

import rafter

PROGRAM = Path(rafter.__file__).with_name("rafter")
CPU = ("--device", "cpu")
SMALL = ("--pq-bits", 4, "--centers", 4, *CPU)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(name="x")
def small_files(random):
    """The rows of x.npy, which x.vpq holds. Its first five are q.npy."""
    rows = random.standard_normal((200, 10), np.float32)
    np.save("x.npy", rows)
    np.save("q.npy", rows[:5])
    vpq("build", "x.npy", "-o", "x.vpq", *SMALL)
    return rows


def contents():
    return {path.name: path.is_file() and path.read_bytes() for path in Path().iterdir()}


def vpq(*words, status=0, preexec_fn=None, **environment):
    """Checks that a failure leaves the folder as it was."""
    before = contents() if status else None
    done = subprocess.run(
        [PROGRAM, "vpq", *map(str, words)],
        capture_output=True,
        text=True,
        env=os.environ | environment,
        preexec_fn=preexec_fn,
        check=False,
    )
    assert done.returncode == status, done.stdout + done.stderr
    if status:
        assert (done.stdout, contents()) == ("", before)
    return done


def save_vecs(name, rows):
    Path(name).write_bytes(b"".join(np.int32(len(row)).tobytes() + row.tobytes() for row in rows))


def save_bin(name, rows):
    Path(name).write_bytes(np.uint32(rows.shape).tobytes() + rows.tobytes())


def built(*words):
    vpq("build", *words, "-o", "out.vpq", *SMALL)
    return Path("out.vpq").read_bytes()


def decoded(name):
    vpq("decode", name, "-o", "decoded.npy")
    return np.load("decoded.npy")


def figure(output, name):
    return float(re.search(rf"^{name}: ([\d.e+-]+)", output, re.MULTILINE)[1])


@contextlib.contextmanager
def started(*words, blocked):
    """A process that cannot end by itself, since one of its streams is a pipe that is full."""
    read, write = os.pipe2(os.O_NONBLOCK)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(write, bytes(4096))
    os.set_blocking(write, True)
    with subprocess.Popen([PROGRAM, "vpq", *map(str, words)], **{blocked: write}) as process:
        try:
            yield process
        finally:
            process.kill()
    os.close(read)
    os.close(write)


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None
        time.sleep(0.002)


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)
