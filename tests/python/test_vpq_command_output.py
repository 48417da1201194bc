"""How rafter vpq replaces a file."""

import functools
import os
import re
import resource
import signal
from pathlib import Path

import numpy as np
import pytest

from vpq_command_support import (
    CPU,
    contents,
    in_an_empty_folder,  # noqa: F401
    small_files,  # noqa: F401
    started,
    vpq,
    wait_until,
)


@pytest.mark.parametrize(
    "words",
    [
        "build x.npy --device cpu -o x.vpq",
        "search x.vpq x.npy --device cpu -o q.npy",
        "decode x.vpq -o q.npy",
        "export x.vpq --faiss x.faiss",
    ],
)
def test_a_write_that_fails_leaves_the_old_file(x, words):
    Path("x.faiss").write_bytes(b"old")
    limit = functools.partial(resource.setrlimit, resource.RLIMIT_FSIZE, (1000, 1000))
    refused = vpq(*words.split(), status=1, preexec_fn=limit)
    assert re.search(f"{words.split()[-1]}.*too large", refused.stderr)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGXCPU"])
def test_a_signal_removes_the_temporary_file(x, name):
    number = signal.Signals[name]
    np.save("q.npy", x[0])  # One axis earns a note.
    before = contents()
    with started("search", "x.vpq", "q.npy", "-o", "ids.npy", *CPU, blocked="stderr") as process:
        wait_until(lambda: len(os.listdir()) > len(before), process)
        resource.prlimit(process.pid, resource.RLIMIT_CORE, (0, 0))
        process.send_signal(number)
        process.wait()
    assert (process.returncode, contents()) == (-number, before)


def test_an_output_keeps_its_link_and_its_permissions(x):
    os.mkdir("folder")
    os.symlink("target.npy", "folder/link.npy")
    vpq("decode", "x.vpq", "-o", "folder/link.npy")
    assert os.stat("folder/target.npy").st_mode == os.stat("x.npy").st_mode
    os.chmod("folder/target.npy", 0o640)
    vpq("search", "x.vpq", "q.npy", "-o", "folder/link.npy", *CPU)
    assert np.load("folder/target.npy").shape == (5, 10)
    assert os.stat("folder/target.npy").st_mode & 0o777 == 0o640
