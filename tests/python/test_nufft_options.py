"""Options that are ignored, honoured and refused."""

import ctypes

import numpy as np
import pytest

from conftest import Kind
from nufft_support import Sum, error
from rafter import cufinufft, finufft
from rafter._frameworks import framework_of
from rafter._queues import queue_for

CPU_TUNING = {
    **dict.fromkeys(("debug", "spread_debug", "showwarn", "nthreads", "maxbatchsize"), 1),
    **dict.fromkeys(("spread_sort", "spread_kerevalmeth", "spread_kerpad", "fftw", "chkbnds"), 0),
    **dict.fromkeys(("spread_thread", "spread_nthr_atomic", "spread_kerformula"), 1),
    **{"upsampfac": 1.25, "spread_max_sp_size": 1000, "allow_tol_too_small": 1},
}
GPU_TUNING = {
    **{f"gpu_{size}{axis}": 4 for size in ("binsize", "obinsize") for axis in "xyz"},
    **{"gpu_method": 2, "gpu_sort": 0, "gpu_kerevalmeth": 0, "gpu_np": 16, "debug": 1},
    **{"upsampfac": 1.25, "gpu_maxsubprobsize": 512, "gpu_maxbatchsize": 2},
}
SPREADERS = [(finufft, "spreadinterponly"), (cufinufft, "gpu_spreadinterponly")]


@pytest.mark.parametrize(("module", "tuning"), [(finufft, CPU_TUNING), (cufinufft, GPU_TUNING)])
@pytest.mark.filterwarnings("error")
def test_tuning_changes_nothing_and_prints_nothing(random, capfd, module, tuning):
    case = Sum(random, 1, 2)
    assert case.plan(module, **tuning).info == case.plan(module).info
    assert error(case.call(module, **tuning), case.exact()) <= case.most_error
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("module", [finufft, cufinufft])
@pytest.mark.parametrize(
    ("options", "exception", "message"),
    [
        ({"modeorder": 1}, TypeError, "modeorder is not an option that Rafter takes"),
        ({"fftw_lock_fun": print}, TypeError, "fftw_lock_fun is not an option"),
        ({"modeord": 2}, ValueError, "modeord is 2, but it must be from 0 to 1"),
        ({"spreadinterponly": "no"}, TypeError, "spreadinterponly is 'no'"),
        ({"spreadinterponly": 1, "upsampfac": 1}, ValueError, "upsampfac is 1.0, but with"),
        ({"spreadinterponly": 1, "spread_kerformula": 1}, ValueError, "spread_kerformula is 1"),
        ({"gpu_device_id": -1}, ValueError, "gpu_device_id is -1"),
        ({"gpu_stream": "default"}, TypeError, "gpu_stream is 'default'"),
    ],
)
def test_other_options_are_refused_by_name(random, module, options, exception, message):
    with pytest.raises(exception, match=message):
        module.Plan(1, 64, **options)
    with pytest.raises(exception, match=message):
        Sum(random, 1, 1).call(module, **options)


@pytest.mark.parametrize(("module", "option"), SPREADERS)
def test_spreading_alone_puts_a_kernel_at_the_point(kind, module, option):
    def spread(**options):
        x, y = (kind.put([-np.pi + 2 * np.pi * share]) for share in (10 / 40, 30 / 48))
        options |= {option: 1}
        return kind.get(module.nufft2d1(x, y, kind.put([2j]), (40, 48), **options))

    grid = spread()
    assert grid[10, 30] == pytest.approx(2j, rel=1e-5)
    assert not grid.real.any()
    np.testing.assert_allclose(grid[1:20, 21:40], grid[19:0:-1, 39:20:-1], atol=1e-5)
    np.testing.assert_array_equal(spread(upsampfac=2, isign=-1, modeord=1), grid)
    sums = [abs(found).sum() for found in (spread(eps=1e-2), grid, spread(upsampfac=1.25))]
    assert sums[0] < sums[1] < sums[2]


@pytest.mark.parametrize(("module", "option"), SPREADERS)
def test_interpolating_alone_is_the_adjoint_of_spreading(random, module, option):
    spread, interpolate = Sum(random, 1, 1), Sum(random, 2, 1)
    interpolate.points = spread.points
    grid, values = (case.call(module, **{option: 1}) for case in (spread, interpolate))
    assert np.vdot(interpolate.data, grid) == pytest.approx(np.vdot(values, spread.data), rel=1e-12)


def test_type_3_is_unchanged_by_the_options_of_modes(random):
    case = Sum(random, 3, 1)
    assert error(case.call(finufft, spreadinterponly=1, modeord=1), case.exact()) <= case.most_error


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gpu_device_id": 0}, "x is on cpu, but gpu_device_id is 0"),
        ({"gpu_stream": 0}, "x is on cpu, but gpu_stream asks for a GPU"),
        ({"gpu_stream": ctypes.c_void_p()}, "x is on cpu, but gpu_stream asks for a GPU"),
    ],
)
@pytest.mark.parametrize("name", ["numpy-cpu", "torch-cpu"])
def test_a_gpu_option_is_not_dropped_for_arrays_on_the_host(random, name, options, message):
    with pytest.raises(ValueError, match=message):
        Sum(random, 1, 1).call(cufinufft, Kind(name).put, **options)


@pytest.fixture(params=["torch-cuda", "cupy-cuda"])
def on_gpu(request):
    return Kind(request.param)


def new_stream(kind):
    """The stream, and its address."""
    stream = kind.module.cuda.Stream()
    return stream, stream.cuda_stream if kind.is_torch else stream.ptr


def test_a_stream_given_by_address_becomes_current(on_gpu):
    x = on_gpu.put([1.0])
    framework, (_stream, address) = framework_of(x), new_stream(on_gpu)
    with framework.on_stream(x, address):
        assert framework.queue(0) is queue_for(0, address)
        with framework.on_stream(x, 0):
            assert framework.queue(0) is queue_for(0, 0)
    assert framework.queue(0) is queue_for(0, 0)


def test_gpu_device_id_must_be_the_arrays_gpu(on_gpu, random):
    with pytest.raises(ValueError, match="x is on cuda:0, but gpu_device_id is 1"):
        Sum(random, 1, 1).call(cufinufft, on_gpu.put, gpu_device_id=1)
