"""The CPU's threads beside PyTorch's settings."""

import os
import sys

import numpy as np
import pytest

import rafter

torch = pytest.importorskip("torch")

BOUND = """
import os
import numpy as np
import torch
import rafter

before = set(os.listdir("/proc/self/task"))
rafter.group_index_select([np.ones((4, 1024))], [np.zeros(4096, "int32")])
workers = set(os.listdir("/proc/self/task")) - before
print(*(len(os.sched_getaffinity(int(thread))) for thread in (0, *workers)))
"""


def test_threads_that_openmp_binds_leave_rafter_all_their_processors(run, monkeypatch):
    processors = sorted(os.sched_getaffinity(0))[:2]
    if len(processors) < 2:
        pytest.skip("it needs two processors")
    monkeypatch.delenv("RAFTER_NUM_THREADS", raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    places = ",".join(f"{{{number}}}" for number in processors)
    done = run(sys.executable, "-c", BOUND, OMP_PROC_BIND="true", OMP_PLACES=places)
    assert done.stdout.split() == ["1", "2"]


def test_all_threads_flush_subnormals_or_none_does(monkeypatch):
    monkeypatch.setenv("RAFTER_NUM_THREADS", "4")
    x, w = np.full((2048, 128), 2.0**-140, "float32"), np.ones((128, 512), "float32")
    bias = np.zeros(512, "float32")
    for flush in (False, True, False):
        if not torch.set_flush_denormal(flush):
            pytest.skip("this processor cannot flush")
        try:
            found = [rafter.addmm(bias, x, w) for _ in range(5)]
        finally:
            torch.set_flush_denormal(False)
        np.testing.assert_array_equal(found, 0 if flush else 2.0**-133)
