import sys

import pytest

import rafter


def test_the_cpu_comes_first():
    cpu, *gpus = rafter.devices()
    assert (str(cpu), cpu.compute_capability) == ("cpu", None)
    assert cpu.processors >= 1
    assert all(gpu.id.startswith("cuda:") and gpu.compute_capability >= (7, 5) for gpu in gpus)


def test_bandwidth_gives_each_rate(device):
    found = rafter.bandwidth(device)
    assert found.device.id.startswith(device)
    bus = [found.host_to_device, found.device_to_host]
    if device == "cpu":
        assert bus == [None, None]
    for rate in [
        found.read,
        found.write,
        found.copy,
        found.l2_read,
        *(bus if device != "cpu" else []),
    ]:
        assert 0 < rate.min <= rate.median <= rate.max


def test_a_missing_device_is_named():
    with pytest.raises(ValueError, match='no device called "tpu"'):
        rafter.bandwidth("tpu")
    with pytest.raises(RuntimeError, match=r"cuda:99|driver|CPU-only"):
        rafter.bandwidth("cuda:99")


def test_importing_and_cpu_calls_start_nothing_else(run):
    script = """
import os, sys, rafter
assert not {"numpy", "torch", "cupy"} & set(sys.modules)
assert len(os.listdir("/proc/self/task")) == 1
assert rafter.group_index_select([[5, 6]], [[1]])[0].tolist() == [6]
rafter.synchronize()
print("libcuda" in open("/proc/self/maps").read())
"""
    assert run(sys.executable, "-c", script).stdout == "False\n"
