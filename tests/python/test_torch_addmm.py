"""rafter.torch.addmm and linear, beside PyTorch's own in double precision."""

import pytest

from rafter import _native

torch = pytest.importorskip("torch")
ours = pytest.importorskip("rafter.torch")
F = torch.nn.functional

M, N, K = 37, 24, 19
BIASES = [None, (N,), (M, N), (1, N), (M, 1), (1,), ()]
ACTIVATIONS = [(None, None)] + [
    (name, cols) for name in ("relu", "silu", "gelu") for cols in (None, 0, 7, N)
]


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def leaves(device, *shapes, dtype=torch.float32):
    return [
        None if shape is None else torch.randn(shape).to(device, dtype).requires_grad_()
        for shape in shapes
    ]


def activated(z, activation=None, activation_cols=None):
    if activation is None:
        return z
    cols = z.shape[-1] if activation_cols is None else activation_cols
    return torch.cat([getattr(F, activation)(z[..., :cols]), z[..., cols:]], -1)


def plain_addmm(bias, x, w, beta=1, alpha=1, **activation):
    bias = x.new_zeros(()) if bias is None else bias
    return activated(torch.addmm(bias, x, w, beta=beta, alpha=alpha), **activation)


def plain_linear(x, weight, bias, **activation):
    return activated(F.linear(x, weight, bias), **activation)


def assert_matches(function, plain, inputs, order=1, **options):
    """The result and each gradient, to a few roundings of its largest value."""
    doubles = [None if t is None else t.detach().double().requires_grad_() for t in inputs]
    dtype = inputs[1].dtype
    sides = []
    for call, given in ((function, inputs), (plain, doubles)):
        tracked = [t for t in given if t is not None]
        result = call(*given, **options)
        # Positive, so that a gradient's sum does not cancel.
        random = torch.Generator().manual_seed(1)
        grad = torch.rand(result.shape, generator=random).to(dtype).to(result)
        grads = torch.autograd.grad(result, tracked, grad, create_graph=order > 1)
        if order > 1:
            grads = torch.autograd.grad(sum(g.square().sum() for g in grads), tracked)
        sides.append((result, *grads))
    share = 4e-6 if dtype == torch.float32 else 2 * torch.finfo(dtype).eps
    for found, expected in zip(*sides, strict=True):
        assert found.dtype == dtype
        largest = float(expected.detach().abs().max()) if expected.numel() else 0
        torch.testing.assert_close(found.double(), expected, rtol=0, atol=share * largest)


@pytest.mark.parametrize(("activation", "cols"), [(None, None), ("relu", 7), ("silu", 7)])
def test_opcheck_passes_for_addmm(device, activation, cols):
    inputs = leaves(device, (N,), (M, K), (K, N))
    torch.library.opcheck(torch.ops.rafter.addmm, (*inputs, 0.5, 2.0, activation, cols))


def test_opcheck_passes_for_the_other_operators(device):
    inputs = leaves(device, None, (M, K), (K, N))
    torch.library.opcheck(torch.ops.rafter._addmm_with_preact, (*inputs, 1.0, 1.0, "gelu"))
    torch.library.opcheck(torch.ops.rafter.linear, leaves(device, (2, 3, K), (N, K), (N,)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize(("activation", "cols"), ACTIVATIONS)
def test_gradients_match_pytorchs(device, dtype, activation, cols):
    for bias in BIASES:
        for beta, alpha in ((1, 1), (0.5, -0.25)):
            inputs = leaves(device, bias, (M, K), (K, N), dtype=dtype)
            options = {"activation": activation, "activation_cols": cols}
            assert_matches(ours.addmm, plain_addmm, inputs, beta=beta, alpha=alpha, **options)


@pytest.mark.parametrize("activation", ["silu", "gelu"])
@pytest.mark.parametrize("cols", [None, 7])
def test_second_derivatives_match_pytorchs(device, activation, cols):
    inputs = leaves(device, (N,), (M, K), (K, N))
    options = {"alpha": 0.25, "activation": activation, "activation_cols": cols}
    assert_matches(ours.addmm, plain_addmm, inputs, order=2, **options)


@pytest.mark.parametrize("batch", [(), (M,), (2, 3, 5), (0,), (2, 0)], ids=str)
def test_linear_matches_pytorchs(device, batch):
    for bias, options in (((N,), {}), (None, {}), ((N,), {"activation": "silu"})):
        for cols in (None, 8):
            inputs = leaves(device, (*batch, K), (N, K), bias)
            assert_matches(ours.linear, plain_linear, inputs, activation_cols=cols, **options)


def test_a_weights_gradient_has_its_layout(device):
    x, weight = leaves(device, (M, K), (N, K))
    result = ours.linear(x, weight, activation="silu", activation_cols=8)
    assert torch.autograd.grad(result.sum(), weight)[0].is_contiguous()


@pytest.mark.parametrize("tracked", range(3))
def test_one_input_alone_may_need_a_gradient(device, tracked):
    inputs = leaves(device, (N,), (M, K), (K, N))
    options = {"activation": "silu", "activation_cols": 7}
    expected = torch.autograd.grad(ours.addmm(*inputs, **options).sum(), inputs)[tracked]
    inputs = [t.detach().requires_grad_(i == tracked) for i, t in enumerate(inputs)]
    ours.addmm(*inputs, **options).sum().backward()
    assert torch.equal(inputs[tracked].grad, expected)


def test_only_the_activated_columns_are_kept_for_the_backward_pass(device):
    shapes = []
    inputs = leaves(device, (N,), (M, K), (K, N))
    with torch.autograd.graph.saved_tensors_hooks(lambda t: shapes.append(t.shape), print):
        ours.addmm(*inputs, activation="silu", activation_cols=7)
    assert shapes == [(M, K), (K, N), (M, 7)]


def test_a_bias_that_is_multiplied_by_zero_is_not_read(device):
    x, w = leaves(device, (M, K), (K, N))
    bias = torch.full((N,), torch.nan, device=device, requires_grad=True)
    assert_matches(ours.addmm, plain_addmm, [bias, x, w], beta=0)


def test_an_empty_sum_leaves_the_bias(device):
    inputs = [torch.ones(N, device=device, requires_grad=True), *leaves(device, (M, 0), (0, N))]
    assert (ours.addmm(*inputs, beta=2) == 2).all()
    assert_matches(ours.addmm, plain_addmm, inputs, beta=2)


def test_an_offset_bias_and_a_column_major_weight_are_right(device):
    bias, x, w = leaves(device, (35,), (512, 33), (34, 33), dtype=torch.bfloat16)
    assert_matches(ours.addmm, plain_addmm, [bias[1:], x, w.t()])


def test_a_weights_gradient_over_many_rows_is_rounded_once(device):
    x = torch.ones(14336, 8, dtype=torch.bfloat16, device=device)
    (w,) = leaves(device, (8, 16), dtype=torch.bfloat16)
    ours.addmm(None, x, w).sum().backward()
    assert (w.grad == 14336).all()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_autocast_lowers_the_inputs_and_not_their_gradients(device, dtype):
    bias, x, w = inputs = leaves(device, (N,), (M, K), (K, N))
    expected = ours.addmm(*(t.to(dtype) for t in inputs), activation="silu")
    with torch.autocast(device, dtype):
        results = (
            ours.addmm(bias, x.to(dtype), w, activation="silu"),
            ours.linear(x, w.t(), bias, activation="silu"),
            torch.ops.rafter.linear(x, w.t(), bias, "silu"),
        )
        assert ours.group_index_select_dim0([x], [x.new_zeros(1).long()])[0].dtype == x.dtype
        assert ours.nufft(1, x[:, 0], results[0][:, 0], 4).dtype == torch.complex64
    grads = torch.autograd.grad(expected.sum(), inputs)
    for result in results:
        torch.testing.assert_close(result, expected, rtol=0, atol=0)
        torch.testing.assert_close(torch.autograd.grad(result.sum(), inputs), grads, rtol=0, atol=0)


@pytest.fixture
def matmul():
    settings = torch.backends.cuda.matmul
    before = settings.fp32_precision
    yield settings
    torch.set_float32_matmul_precision("highest")
    settings.fp32_precision = before


def test_each_of_pytorchs_tf32_settings_reaches_both_passes(matmul, monkeypatch):
    allowed, run = [], _native.addmm
    monkeypatch.setattr(_native, "addmm", lambda *call: allowed.append(call[7]) or run(*call))
    for change, expected in [
        (lambda: None, False),
        (lambda: setattr(matmul, "allow_tf32", True), True),
        (lambda: torch.set_float32_matmul_precision("highest"), False),
        (lambda: torch.set_float32_matmul_precision("high"), True),
        (lambda: setattr(matmul, "fp32_precision", "ieee"), False),
        (lambda: setattr(matmul, "fp32_precision", "tf32"), True),
    ]:
        change()
        allowed.clear()
        ours.addmm(*leaves("cpu", None, (M, K), (K, N))).sum().backward()
        assert len(allowed) >= 3
        assert set(allowed) == {expected}


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize(("allowed", "expected"), [(False, 1 + 2**-15), (True, 1)])
def test_cuda_rounds_to_tf32_only_if_that_is_allowed(matmul, allowed, expected):
    matmul.allow_tf32 = allowed
    x = torch.full((256, 256), 1 + 2**-15, device="cuda", requires_grad=True)
    result = ours.addmm(None, x, torch.eye(256, device="cuda"))
    result.backward(x.detach())
    assert (result == expected).all()
    assert (x.grad == expected).all()


@pytest.mark.parametrize("tracked", [False, True])
def test_bad_arguments_are_named(tracked):
    bias, x, w = (t.requires_grad_(tracked) for t in leaves("cpu", (N,), (M, K), (K, N)))
    part = {"activation": "silu", "activation_cols": 7}
    for inputs, options, message in [
        ((bias, x, w[1:]), part, r"mat1 has shape \[37, 19\] and mat2 has shape \[18, 24\]"),
        ((bias, x[0], w), {}, r"mat1 has shape \[19\]"),
        ((bias[1:], x, w), part, r"input has shape \[23\], which does not broadcast"),
        ((bias, x, w.half()), part, "mat2 is float16, but mat1 is float32"),
        ((None, x.double(), w.double()), {}, "mat1 is float64, but it must be bfloat16"),
        ((bias, x, w), {"activation": "tanh"}, "activation is 'tanh'"),
        ((bias, x, w), part | {"activation_cols": 25}, "activation_cols is 25"),
        ((bias, x, w), part | {"activation_cols": -1}, "activation_cols is -1"),
    ]:
        with pytest.raises(ValueError, match=message):
            ours.addmm(*inputs, **options)
    with pytest.raises(TypeError, match="beta and alpha must be real numbers"):
        ours.addmm(bias, x, w, alpha=bias[0])
    with pytest.raises(ValueError, match=r"input has shape \[37, 19\] and weight has shape"):
        ours.linear(x, w)
    with pytest.raises(ValueError, match=r"bias has shape \[23\], but it must be \[24\]"):
        ours.linear(x, w.t(), bias[1:])
