"""rafter.dask on a real cluster: two worker processes, which listen on loopback alone."""

import importlib
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rafter
from rafter import VPQ, finufft
from vpq_support import file_of

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")
importlib.import_module("rafter.dask")

LOOPBACK = "127.0.0.1"
BLOCKS, BLOCK_ROWS, DIM = 12, 500, 16
SMALL = {"pq_dim": 8, "pq_bits": 5, "n_centers": 16, "iterations": 3}
# Only a test that has already failed waits so long.
PATIENCE = 120


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    settings = {
        "temporary-directory": str(tmp_path_factory.mktemp("cluster")),
        # So that the scheduler finds these small blocks as costly to move as real ones.
        "distributed.scheduler.bandwidth": 1000,
        # Not every virtual GPU answers Dask's monitoring.
        "distributed.diagnostics.nvml": False,
        # Each node opens an HTTP port even with no dashboard. These leave it nothing to serve.
        "distributed.scheduler.http.routes": [],
        "distributed.worker.http.routes": [],
    }
    with (
        dask.config.set(settings),
        distributed.LocalCluster(
            host=LOOPBACK,
            n_workers=2,
            threads_per_worker=2,
            processes=True,
            memory_limit=None,
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"},
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def workers(client):
    """Each one's process, by its address."""
    client.wait_for_workers(2, timeout=PATIENCE)
    return client.run(os.getpid)


@pytest.fixture
def x(random):
    return random.standard_normal((BLOCKS * BLOCK_ROWS, DIM), "float32")


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def test_the_cluster_is_two_processes_on_loopback(workers):
    psutil = pytest.importorskip("psutil")
    assert len({os.getpid(), *workers.values()}) == 3
    for pid in (os.getpid(), *workers.values()):
        sockets = psutil.Process(pid).net_connections()
        assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {LOOPBACK}


def test_the_file_is_that_of_one_process(client, workers, device, x, tmp_path):
    blocks = da.from_array(x, (BLOCK_ROWS, -1))
    quantiser = rafter.dask.train(blocks, **SMALL, device=device)
    assert_array_equal(quantiser.codebooks, VPQ.train(x, **SMALL, device=device).codebooks)
    rafter.dask.save(quantiser, blocks, tmp_path / "dask.vpq", device=device)
    assert (tmp_path / "dask.vpq").read_bytes() == file_of(quantiser, x)


def test_blocks_are_encoded_where_they_live_on_the_workers_own_device(client, workers, x):
    homes = [sorted(workers)[block % 3 == 0] for block in range(BLOCKS)]
    parts = [
        client.scatter([part], workers=home)[0]
        for part, home in zip(np.split(x, BLOCKS), homes, strict=True)
    ]
    blocks = da.concatenate([da.from_delayed(part, (BLOCK_ROWS, DIM), x.dtype) for part in parts])
    quantiser = VPQ.train(x, **SMALL, device="cpu")
    codes = rafter.dask.encode(quantiser, blocks).persist()
    distributed.wait(codes, timeout=PATIENCE)
    holders = client.who_has(codes)
    assert [list(holders[codes.name, block, 0]) for block in range(BLOCKS)] == [[h] for h in homes]
    on_default_device = VPQ(quantiser.centers, quantiser.codebooks)
    assert_array_equal(codes.compute(), on_default_device.encode(x))


def test_a_workers_error_reaches_the_caller(client, workers, x, tmp_path):
    quantiser = VPQ.train(x, **SMALL)
    x[4321, 0] = np.inf
    with pytest.raises(ValueError, match="row 4321 of x holds a NaN or an infinity"):
        rafter.dask.save(quantiser, da.from_array(x, BLOCK_ROWS), tmp_path / "dask.vpq")
    assert not os.listdir(tmp_path)


def test_a_quantiser_and_a_plan_work_in_a_task(client, workers, x):
    quantiser, plan = VPQ.train(x, **SMALL), finufft.Plan(1, 32)
    quantiser.add(x)
    plan.setpts(x[:, 0])
    _, ids = client.submit(quantiser.search, x[:9], 4).result()
    assert_array_equal(ids, quantiser.search(x[:9], 4)[1])
    modes = client.submit(plan.execute, x[:, 1]).result()
    np.testing.assert_allclose(modes, plan.execute(x[:, 1]), atol=1e-3)


def test_the_file_is_the_same_after_a_worker_is_killed(client, workers, device, x, tmp_path):
    reads, killed = tmp_path / "reads", tmp_path / "killed"
    reads.mkdir()

    def read(block, block_id):
        """The last block's reader is stuck until it is killed, so the run cannot end first."""
        (reads / f"{block_id[0]}-{os.getpid()}").touch()
        while block_id[0] == BLOCKS - 1 and not killed.exists():
            time.sleep(0.02)
        return block

    def holds_codes(dask_worker):
        return any("encode_block" in str(key) for key in dask_worker.data)

    def find_victim():
        """One that holds finished codes, which are lost with it: best of all, the stuck one."""
        readers = [path.name.split("-") for path in reads.iterdir()]
        stuck = {int(pid) for block, pid in readers if int(block) == BLOCKS - 1}
        holders = {workers[address] for address, holds in client.run(holds_codes).items() if holds}
        return stuck and holders and min(stuck & holders or holders)

    quantiser = VPQ.train(x, **SMALL, device=device)
    blocks = da.from_array(x, (BLOCK_ROWS, -1)).map_blocks(read, meta=x[:0])
    with ThreadPoolExecutor(1) as thread:
        job = thread.submit(
            rafter.dask.save, quantiser, blocks, tmp_path / "dask.vpq", device=device
        )
        try:
            victim = wait_for(find_victim)
            assert not job.done()
            os.kill(victim, signal.SIGKILL)
            wait_for(lambda: set(workers) - set(client.nthreads()))
        finally:
            killed.touch()
        job.result(PATIENCE)
    assert len(os.listdir(reads)) > BLOCKS
    assert (tmp_path / "dask.vpq").read_bytes() == file_of(quantiser, x)
