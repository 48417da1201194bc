"""Fourier sums on a GPU: side streams, `gpu_stream` and CUDA graphs."""

import gc

import numpy as np
import pytest

from conftest import Kind
from nufft_support import Sum, error, normal
from rafter import cufinufft

# Long enough that work on any other stream would run first.
DELAY_CYCLES = 50_000_000

pytestmark = pytest.mark.parametrize("nufft_type", [1, 2, 3])


class Side:
    """A stream that never waits for the default one."""

    def __init__(self, kind, torch):
        self.kind, self.torch, cuda = kind, torch, kind.module.cuda
        self.stream = cuda.Stream() if kind.is_torch else cuda.Stream(non_blocking=True)
        self.address = self.stream.cuda_stream if kind.is_torch else self.stream.ptr

    def current(self):
        return self.torch.cuda.stream(self.stream) if self.kind.is_torch else self.stream

    def late(self, values):
        """An array that holds zeros until this stream has waited a while."""
        cuda = self.torch.cuda
        with self.current():
            source, array = self.kind.put(values), self.kind.put(np.zeros_like(values))
            with cuda.stream(cuda.ExternalStream(self.address)):
                cuda._sleep(DELAY_CYCLES)
            array[...] = source
        return array

    def get(self, array):
        self.stream.synchronize()
        return self.kind.get(array)


@pytest.fixture(params=["torch-cuda", "cupy-cuda"])
def side(request, torch):
    return Side(Kind(request.param), torch)


def converted_sum(random, nufft_type):
    """Its coordinates and data must first be converted, on the same stream as the rest."""
    case = Sum(random, nufft_type, 2)
    case.points[0], case.data = case.points[0].astype("float32"), case.data.real.copy()
    return case


def test_a_function_follows_the_current_stream(side, random, nufft_type):
    case = converted_sum(random, nufft_type)
    with side.current():
        found = case.call(cufinufft, side.late)
    assert error(side.get(found), case.exact()) <= case.most_error


def test_a_function_follows_gpu_stream(side, random, nufft_type):
    case = converted_sum(random, nufft_type)
    found = case.call(cufinufft, side.late, gpu_stream=side.address)
    assert error(side.get(found), case.exact()) <= case.most_error


def test_a_plan_follows_gpu_stream(side, random, nufft_type):
    case = converted_sum(random, nufft_type)
    plan = case.plan(cufinufft, side.late, gpu_device_id=0, gpu_stream=side.address)
    # The second round finds its memory in the pool, so no allocation waits for the device.
    for _ in range(2):
        found = side.get(plan.execute(side.late(case.data)))
        assert error(found, case.exact()) <= case.most_error
        back = side.get(plan.execute_adjoint(side.late(case.back)))
        assert error(back, case.exact_adjoint()) <= case.most_error


def test_a_plan_runs_on_two_other_streams_at_once(side, torch, random, nufft_type):
    case, other = Sum(random, nufft_type, 2), Side(side.kind, torch)
    plan = case.plan(cufinufft, side.kind.put)
    for _ in range(2):
        data, back = side.late(case.data), other.late(case.back)
        with side.current():
            found = plan.execute(data)
        with other.current():
            adjoint = plan.execute_adjoint(back)
        assert error(side.get(found), case.exact()) <= case.most_error
        assert error(other.get(adjoint), case.exact_adjoint()) <= case.most_error


def test_new_points_do_not_reach_work_that_is_queued(side, random, nufft_type):
    case, put = Sum(random, nufft_type, 2), side.kind.put
    plan = case.plan(cufinufft, put)
    others = dict(zip("xyst", (put(axis / 2) for axis in case.points + case.targets), strict=False))
    with side.current():
        plan.execute(put(case.data))
        found = plan.execute(side.late(case.data))
    plan.setpts(**others)
    assert error(side.get(found), case.exact()) <= case.most_error


def test_a_graph_replays_on_new_values(torch, random, nufft_type):
    kind, case = Kind("torch-cuda"), Sum(random, nufft_type, 2, batch=(3,))
    plan, data = case.plan(cufinufft, kind.put), kind.put(case.data)
    graph = torch.cuda.CUDAGraph()
    # Freeing an earlier test's plan waits for the device, which would end the capture.
    gc.collect()
    with torch.cuda.graph(graph):
        found = plan.execute(data)
    for _ in range(2):
        case.data = normal(random, case.data.shape)
        data.copy_(torch.from_numpy(case.data))
        graph.replay()
        assert error(kind.get(found), case.exact()) <= case.most_error
