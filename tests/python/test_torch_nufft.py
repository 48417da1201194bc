"""rafter.torch.nufft, beside the direct sum."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

torch = pytest.importorskip("torch")
nufft = pytest.importorskip("rafter.torch").nufft

MODES = [(7,), (4, 5), (3, 2, 4)]


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def make_inputs(device, nufft_type, modes, batch=(), count=6, dtype=torch.complex128):
    points = 4 * torch.randn(len(modes), count, dtype=dtype.to_real()).to(device)
    shape = (*batch, count) if nufft_type == 1 else (*batch, *modes)
    return points.requires_grad_(), torch.randn(shape, dtype=dtype).to(device).requires_grad_()


def direct(nufft_type, points, values, modes, isign=None, modeord=0):
    axes = [torch.arange(n, device=points.device).double() - n // 2 for n in modes]
    axes = [torch.fft.ifftshift(k) for k in axes] if modeord else axes
    phases = torch.stack(torch.meshgrid(*axes, indexing="ij"), -1) @ points.double()
    waves = torch.exp(1j * (isign or (1 if nufft_type == 1 else -1)) * phases)
    if nufft_type == 1:
        return torch.tensordot(values.cdouble(), waves.movedim(-1, 0), 1)
    return torch.tensordot(values.cdouble(), waves, len(modes))


def assert_within(found, expected, share):
    assert found.shape == expected.shape
    assert (found - expected).norm() <= share * expected.norm()


@pytest.mark.parametrize("nufft_type", [1, 2])
def test_opcheck_passes(device, nufft_type):
    inputs = make_inputs(device, nufft_type, (4, 5), (2,))
    torch.library.opcheck(torch.ops.rafter._nufft, (*inputs, nufft_type, [4, 5], 1e-9, 1, True))


@pytest.mark.parametrize("nufft_type", [1, 2])
@pytest.mark.parametrize("modes", MODES, ids=str)
def test_gradcheck_passes_to_the_second_order(device, nufft_type, modes):
    def transform(points, values):
        return nufft(nufft_type, points, values, modes, eps=1e-12)

    # A GPU's sums may be in another order each time.
    inputs, options = make_inputs(device, nufft_type, modes, count=3), {"nondet_tol": 1e-10}
    assert torch.autograd.gradcheck(transform, inputs, **options)
    assert torch.autograd.gradgradcheck(transform, inputs, fast_mode=True, **options)


@pytest.mark.parametrize("nufft_type", [1, 2])
@pytest.mark.parametrize("modes", MODES, ids=str)
@pytest.mark.parametrize(
    ("dtype", "eps"), [(torch.complex64, 1e-4), (torch.complex128, 1e-10)], ids=str
)
def test_values_and_gradients_are_the_direct_sums(device, nufft_type, modes, dtype, eps):
    for batch, isign, modeord in [((), None, 0), ((2, 3), -1, 1), ((1,), 1, 1), ((2,), -1, 0)]:
        inputs = make_inputs(device, nufft_type, modes, batch, 50, dtype)
        given = modes if nufft_type == 1 else None
        found = nufft(nufft_type, *inputs, given, eps=eps, isign=isign, modeord=modeord)
        expected = direct(nufft_type, *inputs, modes, isign, modeord)
        assert found.dtype == dtype
        assert_within(found, expected, 2 * eps)
        grad = torch.randn(found.shape, dtype=dtype).to(device).conj()
        pairs = (torch.autograd.grad(end, inputs, grad.to(end)) for end in (found, expected))
        for ours, theirs in zip(*pairs, strict=True):
            assert_within(ours, theirs, 2 * eps)


def test_real_values_count_as_complex_and_get_a_real_gradient(device):
    points = torch.randn(20, device=device)
    values = torch.randn(8, device=device, requires_grad=True)
    ends = nufft(2, points, values, eps=1e-5), direct(2, points[None], values, (8,))
    assert ends[0].dtype == torch.complex64
    assert_within(*ends, 2e-5)
    assert_within(*(torch.autograd.grad(end.abs().square().sum(), values)[0] for end in ends), 1e-4)
    assert nufft(2, points.double(), values).dtype == torch.complex128
    assert nufft(2, points.int(), values.int()).dtype == torch.complex128


def test_mode_counts_may_be_a_number_a_list_or_an_array(device):
    points, values = make_inputs(device, 1, (4, 4))
    for modes in (4, np.int64(4), [4, 4], np.array([4, 4]), torch.Size([4, 4])):
        assert_within(nufft(1, points, values, modes), direct(1, points, values, (4, 4)), 2e-6)


def test_strided_and_conjugated_inputs_are_right(device):
    points, values = make_inputs(device, 2, (4, 5), (2, 3))
    points, values = points.t().contiguous().t(), values.permute(1, 0, 3, 2).conj()
    assert_within(nufft(2, points, values), direct(2, points, values, (5, 4)), 2e-6)


@pytest.mark.parametrize("nufft_type", [1, 2])
@pytest.mark.parametrize(("batch", "count", "modes"), [((), 0, 4), ((0,), 5, 4), ((2,), 5, 0)])
def test_a_sum_of_nothing_is_zero_and_so_are_its_gradients(device, nufft_type, batch, count, modes):
    inputs = make_inputs(device, nufft_type, (modes,), batch, count)
    result = nufft(nufft_type, *inputs, modes)
    assert result.shape == (*batch, modes if nufft_type == 1 else count)
    grads = torch.autograd.grad(result, inputs, torch.ones_like(result))
    assert not any(tensor.any() for tensor in (result, *grads))


def test_threads_and_pending_backward_passes_keep_their_own_points(device):
    problems = [make_inputs(device, 1, (16,), count=2000) for _ in range(12)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda inputs: nufft(1, *inputs, 16), problems))
    for inputs, result in zip(problems, results, strict=True):
        ends = result, direct(1, *inputs, (16,))
        assert_within(*ends, 2e-6)
        assert_within(*(torch.autograd.grad(end.real.sum(), inputs[0])[0] for end in ends), 1e-5)


def test_bad_arguments_are_named(device):
    points, values = (t.detach() for t in make_inputs(device, 1, (4, 4)))
    holed = points.clone()
    holed[1, 3] = math.nan
    for arguments, options, error, message in [
        ((3, points, values, 4), {}, ValueError, "nufft_type is 3"),
        ((1, points, values), {}, TypeError, "needs n_modes"),
        ((1, points.t(), values, 4), {}, ValueError, r"points has shape \[6, 2\]"),
        ((1, list(points), values, 4), {}, TypeError, "points is a builtins.list"),
        ((1, values, values, 4), {}, ValueError, "points is complex128"),
        ((1, points, values[1:], 4), {}, ValueError, r"values has shape \[5\].*end in \[6\]"),
        ((1, points, values, [4]), {}, ValueError, r"n_modes is \[4\]"),
        ((1, points, values, [4, -1]), {}, ValueError, r"n_modes is \[4, -1\]"),
        ((2, points, values), {}, ValueError, r"values has shape \[6\]"),
        ((1, points, values, 4), {"eps": -1}, ValueError, "eps is -1"),
        ((1, points, values, 4), {"modeord": 2}, ValueError, "modeord is 2"),
        ((1, holed, values, 4), {}, ValueError, r"points\[1\].*\b3\b"),
    ]:
        with pytest.raises(error, match=message):
            nufft(*arguments, **options)
    assert_within(nufft(1, points, values, 4), direct(1, points, values, (4, 4)), 2e-6)
