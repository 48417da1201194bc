"""The old output stays whole wherever the command is stopped, and wherever the disk fills.

A process changes files only by system calls, so strace stops it, or fails it, at each in turn.
"""

import collections
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

import rafter

PROGRAM = Path(rafter.__file__).with_name("rafter")
BUILD = "build x.npy --pq-bits 4 --centers 4 --device cpu -o"
OLD = b"the old file"


class Command:
    """Replaces `folder/out`, whose old contents are put back before each run."""

    def __init__(self, words):
        self.words = [PROGRAM, "vpq", *words.split()]
        self.out = Path(self.words[-1])
        assert self.run("trace=%file,%desc").returncode == 0
        self.new = self.out.read_bytes()
        self.trace = Path("trace").read_text().splitlines()

    def run(self, option):
        shutil.rmtree("folder", ignore_errors=True)
        os.mkdir("folder")
        self.out.write_bytes(OLD)
        words = ["strace", "-y", "-o", "trace", "-e", option, *self.words]
        return subprocess.run(words, capture_output=True, text=True, check=False)

    def each_call(self, tampering):
        """Tampers with each call that involves the folder, and gives its line and the outcome."""
        counts = collections.Counter()
        for line in self.trace:
            name = line.partition("(")[0]
            counts[name] += 1
            if not line.startswith(("execve", "write(1<")) and re.search(r'["/]folder[/>]', line):
                yield line, self.run(f"inject={name}:{tampering}:when={counts[name]}")


@pytest.fixture(params=[f"{BUILD} folder/x.vpq", "decode x.vpq -o folder/x.npy"])
def replacing(request, run, random, tmp_path, monkeypatch):
    """The library writes the first output, and the command itself the second."""
    if subprocess.run("strace true", shell=True, capture_output=True, check=False).returncode:
        pytest.skip("strace is missing, or may not trace")
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", random.standard_normal((200, 10), np.float32))
    run(PROGRAM, "vpq", *BUILD.split(), "x.vpq")
    return Command(request.param)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_signal_at_any_moment_leaves_the_old_file_or_the_new(replacing, number):
    found = []
    for line, done in replacing.each_call(f"signal={number:d}"):
        assert done.returncode == -number, line
        found.append(replacing.out.read_bytes())
        left = set(os.listdir("folder")) - {replacing.out.name}
        assert all(number == signal.SIGKILL and name.startswith(".rafter-") for name in left), line
    old = found.count(OLD)
    assert 0 < old < len(found)
    assert found[old:] == [replacing.new] * (len(found) - old)


def test_a_disk_that_fills_at_any_moment_leaves_the_old_file_and_says_so(replacing):
    reported = set()
    for line, done in replacing.each_call("error=ENOSPC"):
        assert os.listdir("folder") == [replacing.out.name] or line.startswith("unlink"), line
        if done.returncode == 0:
            assert replacing.out.read_bytes() == replacing.new, line
            continue
        assert (done.returncode, done.stdout, replacing.out.read_bytes()) == (1, "", OLD), line
        assert re.search(f"{replacing.out}.*No space left on device", done.stderr), line
        reported.add(line.partition("(")[0].rstrip("2"))
    assert reported >= {"openat", "write", "fsync", "close", "renameat"}


def test_the_contents_reach_the_disk_before_the_name_does(replacing):
    steps = re.findall(r"^(write|fsync|rename)[^,\n]*/folder", "\n".join(replacing.trace), re.M)
    assert steps[-4:] == ["write", "fsync", "rename", "fsync"]
