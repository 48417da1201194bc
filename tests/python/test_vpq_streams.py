"""rafter.VPQ on a GPU: host arrays, side streams and CUDA graphs."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rafter
from rafter import VPQ

pytestmark = pytest.mark.usefixtures("gpu")

# Long enough that work on any other stream would run first.
DELAY_CYCLES = 50_000_000


@pytest.fixture
def batches(random):
    return random.standard_normal((3, 2000, 32), "float32")


# Subspaces of two values and of four have different kernels.
@pytest.fixture(params=[8, 16])
def pq_dim(request):
    return request.param


@pytest.fixture
def quantiser(batches, pq_dim):
    return VPQ.train(batches[0], pq_dim, iterations=2, device="cuda")


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


def assert_round_trip(quantiser, rows, codes, decoded):
    assert_array_equal(codes, quantiser.encode(rows))
    assert_array_equal(decoded, quantiser.decode(codes))


def test_host_arrays_stream_through_and_come_back(torch, quantiser, batches):
    host = torch.from_numpy(batches[0])
    codes = quantiser.encode(host.cuda())
    quantiser.add_codes(codes)
    expected = [codes, quantiser.decode(codes), *quantiser.search(host.cuda(), 5)]
    for rows in (host, host.pin_memory()):
        codes = quantiser.encode(rows)
        results = [codes, quantiser.decode(codes), *quantiser.search(rows, 5)]
        for result, on_gpu in zip(results, expected, strict=True):
            assert (result.device.type, on_gpu.device.type) == ("cpu", "cuda")
            assert torch.equal(result, on_gpu.cpu())


def test_every_call_follows_torchs_current_stream(torch, quantiser, batches, pq_dim):
    def late(source):
        array = torch.zeros_like(source)
        torch.cuda._sleep(DELAY_CYCLES)
        return array.copy_(source)

    first, second, third = torch.from_numpy(batches).cuda()
    ids = torch.arange(5000, 7000, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        trained = VPQ.train(late(first), pq_dim, iterations=2)
        again = VPQ.train(first, pq_dim, iterations=2)
        codes = quantiser.encode(late(second))
        decoded = quantiser.decode(late(codes))
        quantiser.add(late(third), late(ids))
        _, found = quantiser.search(late(third[:50]), 1, refine=late(third))
        assert torch.equal(found[:, 0], ids[:50])
    assert_array_equal(trained.codebooks, again.codebooks)
    assert_round_trip(quantiser, batches[1], codes.cpu().numpy(), decoded.cpu().numpy())
    assert_array_equal(quantiser.codes, quantiser.encode(batches[2]))


def test_two_streams_encode_at_once(torch, quantiser, batches):
    inputs = torch.from_numpy(batches).cuda()
    torch.cuda.synchronize()
    results = []
    for rows in inputs:
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(DELAY_CYCLES)
            results.append([quantiser.encode(rows) for _ in range(5)])
    rafter.synchronize()
    for rows, repeats in zip(batches, results, strict=True):
        for codes in repeats:
            assert_array_equal(codes.cpu().numpy(), quantiser.encode(rows))


def test_a_graph_replays_on_new_values_and_reports_faults(torch, quantiser, batches):
    x = torch.zeros(batches[0].shape, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        codes = quantiser.encode(x)
        decoded = quantiser.decode(codes)
    for rows in batches:
        x.copy_(torch.from_numpy(rows))
        graph.replay()
        assert_round_trip(quantiser, rows, codes.cpu().numpy(), decoded.cpu().numpy())
    x[1234, 5] = np.nan
    graph.replay()
    with pytest.raises(ValueError, match=r"\b1234\b"):
        rafter.synchronize()


def test_a_graph_captures_cupys_current_stream(cupy, quantiser, batches):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x = cupy.asarray(batches[0])
        # This leaves the results' memory and the scratch in CuPy's pool for the capture.
        quantiser.decode(quantiser.encode(x))
        stream.synchronize()
        stream.begin_capture()
        try:
            codes = quantiser.encode(x)
            decoded = quantiser.decode(codes)
        finally:
            graph = stream.end_capture()
        for rows in batches[1:]:
            x.set(rows, stream)
            graph.launch(stream)
            assert_round_trip(quantiser, rows, codes.get(), decoded.get())


def test_devices_and_frameworks_do_not_mix(torch, cupy, batches):
    rows = torch.from_numpy(batches[0, :100]).cuda()
    with pytest.raises(ValueError, match=r"^x is on cuda:0, but the quantiser is on cpu"):
        VPQ.train(rows.cpu(), device="cpu").encode(rows)
    with pytest.raises(TypeError, match=r"^refine is from cupy, but queries is from torch"):
        VPQ.train(rows).search(rows, 1, refine=cupy.asarray(batches[0, :100]))
