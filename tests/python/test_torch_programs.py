"""rafter.torch in whole programs: compiled, on streams, captured, forked, and in the example."""

import gc
import re
import sys
import warnings

import pytest

torch = pytest.importorskip("torch")
ours = pytest.importorskip("rafter.torch")


@pytest.fixture(autouse=True)
def _fresh():
    torch.manual_seed(0)
    torch.compiler.reset()
    # What an earlier test left on a GPU must not be freed during a capture, or in a forked worker.
    gc.collect()


def make_weights(device):
    shapes = [(50, 8), (30, 24), (32, 64), (64,), (32, 64)]
    return [(torch.randn(shape, device=device) / 4).requires_grad_() for shape in shapes]


def layers(weights, ids):
    *tables, w, bias, weight = weights
    x = torch.cat(ours.group_index_select_dim0(tables, [ids, ids]), dim=1)
    y = ours.addmm(bias, x, w, activation="silu", activation_cols=w.shape[1] // 4)
    return ours.addmm(x, ours.linear(y, weight), weight[:, :32], alpha=0.5)


def layers_and_sums(weights, ids):
    y = layers(weights, ids).float()
    modes = ours.nufft(1, y[:, :2].t(), y[:, 2], (6, 5), eps=1e-5)
    return torch.view_as_real(ours.nufft(2, y[:, 3:5].t(), modes, eps=1e-5))


def with_gradients(function, weights, ids):
    result = function(weights, ids)
    return [result.detach(), *torch.autograd.grad(result.square().sum(), weights)]


def assert_alike(found, expected, share=1e-4):
    for one, other in zip(found, expected, strict=True):
        assert one.dtype == other.dtype
        assert (one - other).norm() <= share * other.norm()


@pytest.mark.parametrize("function", [layers, layers_and_sums])
def test_one_compiled_graph_takes_any_number_of_rows(device, function):
    # On a CPU, Inductor would spend a minute in the C++ compiler.
    backend = "inductor" if device == "cuda" else "aot_eager"
    compiled = torch.compile(function, fullgraph=True, backend=backend)
    weights = make_weights(device)
    for turn, m in enumerate((21, 37, 300, 5, 64)):
        ids = torch.randint(30, (m,), device=device)
        with torch.compiler.set_stance("fail_on_recompile" if turn > 1 else "default"):
            found = with_gradients(compiled, weights, ids)
        assert_alike(found, with_gradients(function, weights, ids))


def test_inductor_runs_the_operators_with_any_number_of_rows(device):
    def model(weights, ids):
        (x,) = ours.group_index_select_dim0(weights[:1], [ids])
        return ours.linear(ours.addmm(None, x, weights[1], activation="relu"), weights[2])

    compiled = torch.compile(model, fullgraph=True, dynamic=True)
    weights = [torch.randn(shape, device=device) for shape in [(30, 8), (8, 16), (24, 16)]]
    for turn, m in enumerate((21, 300)):
        ids = torch.randint(30, (m,), device=device)
        with torch.compiler.set_stance("fail_on_recompile" if turn else "default"):
            assert torch.equal(compiled(weights, ids), model(weights, ids))


def test_a_compiled_graph_follows_autocast_and_takes_a_number_of_rows_from_its_data(device):
    def model(weights, ids):
        with torch.autocast(device, torch.bfloat16):
            return layers(weights, ids[ids < 20])

    weights, ids = make_weights(device), torch.randint(30, (40,), device=device)
    found = with_gradients(torch.compile(model, fullgraph=True, backend="aot_eager"), weights, ids)
    assert found[0].dtype == torch.bfloat16
    assert_alike(found, with_gradients(model, weights, ids), 0)


def test_one_compiled_graph_takes_any_number_of_modes():
    compiled = torch.compile(ours.nufft, fullgraph=True, dynamic=True, backend="aot_eager")
    points = torch.randn(2, 9)
    for turn, count in enumerate((4, 7)):
        with torch.compiler.set_stance("fail_on_recompile" if turn else "default"):
            found = compiled(1, points, torch.ones(9), count)
        assert_alike([found], [ours.nufft(1, points, torch.ones(9), count)])


def test_the_compiler_stays_out_of_an_operator_that_skipped_code_calls():
    @torch.compiler.disable(recursive=False)
    def skipped(x):
        return torch.ops.rafter.addmm(None, x, x)

    compiled = torch.compile(lambda x: skipped(x), backend="eager")
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        assert compiled(torch.ones(2, 2)).tolist() == [[2, 2]] * 2


def test_tracers_see_the_operators_and_inference_mode_runs_them():
    weights, ids = make_weights("cpu"), torch.randint(30, (9,))
    traced = torch.fx.experimental.proxy_tensor.make_fx(layers_and_sums)(weights, ids)
    seen = set(re.findall(r"torch\.ops\.rafter\.(\w+)", traced.code))
    assert seen == {"group_index_select_dim0", "addmm", "_addmm_with_preact", "_nufft"}
    with torch.inference_mode():
        found = layers_and_sums(weights, ids)
    assert_alike([found], [traced(weights, ids)])
    assert layers_and_sums(make_weights("meta"), ids.to("meta")).shape == found.shape


def test_a_meta_tensor_among_real_ones_is_refused():
    x, unmade, index = torch.ones(2, 2), torch.ones(2, 2, device="meta"), torch.tensor([0])
    for call in (
        lambda: ours.linear(x, unmade),
        lambda: ours.addmm(unmade, x, x, activation="silu"),
        lambda: ours.addmm(unmade, x, x.clone().requires_grad_(), activation="silu"),
        lambda: ours.group_index_select_dim0([x, unmade], [index, index]),
        lambda: ours.group_index_select_dim0([x], [index.to("meta")]),
        lambda: ours.nufft(2, x, unmade),
    ):
        with pytest.raises(ValueError, match="are on cpu and meta"):
            call()


def test_fx_traces_the_products_and_the_select():
    def model(table, index, w):
        rows = ours.group_index_select_dim0([table], [index])[0]
        return ours.linear(ours.addmm(None, rows, w), w, activation="relu")

    inputs = torch.randn(5, 8), torch.tensor([3, 1]), torch.randn(8, 8)
    assert torch.equal(torch.fx.symbolic_trace(model)(*inputs), model(*inputs))


def test_a_forward_mode_tangent_is_refused_and_not_dropped():
    x, forward = torch.ones(2, 2), torch.autograd.forward_ad
    with forward.dual_level():
        dual = forward.make_dual(x, x)
        for call in (
            lambda: ours.group_index_select_dim0([dual], [torch.tensor([0])]),
            lambda: ours.addmm(None, dual, x),
            lambda: ours.nufft(2, dual, x),
        ):
            with pytest.raises(NotImplementedError, match="forward mode"):
                call()


@pytest.mark.usefixtures("gpu")
def test_both_passes_run_on_a_side_stream():
    weights, ids = make_weights("cuda"), torch.randint(30, (300,), device="cuda")
    for function in (layers, layers_and_sums):
        expected = with_gradients(function, weights, ids)
        late = torch.zeros_like(ids)
        copies = [weight.detach().requires_grad_() for weight in weights]
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            # Work on any other stream would run during a sleep, before its input is there.
            torch.cuda._sleep(50_000_000)
            result = function(copies, late.copy_(ids))
            torch.cuda._sleep(50_000_000)
            grads = torch.autograd.grad(result.square().sum(), copies)
            assert_alike([result, *grads], expected)


@pytest.mark.usefixtures("gpu")
def test_a_cuda_graph_replays_both_passes():
    weights, ids = make_weights("cuda"), torch.randint(30, (3000,), device="cuda")
    with_gradients(layers, weights, ids)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        found = with_gradients(layers, weights, ids)
    for _ in range(2):
        ids.random_(30)
        graph.replay()
        assert_alike(found, with_gradients(layers, weights, ids), 0)


@pytest.mark.usefixtures("gpu")
def test_a_cuda_graph_survives_the_refusal_of_nufft():
    points, graph = torch.zeros(4, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        with pytest.raises(RuntimeError, match="a CUDA graph cannot capture nufft"):
            ours.nufft(1, points, points, 8)
        points += 1
    graph.replay()
    assert points.tolist() == [1] * 4


class Transformed(torch.utils.data.Dataset):
    """Items that are large enough for the thread pool."""

    def __init__(self):
        self.weights, self.ids = make_weights("cpu"), torch.randint(30, (4, 20000))

    def __len__(self):
        return len(self.ids)

    def __getitem__(self, item):
        with torch.no_grad():
            return layers_and_sums(self.weights, self.ids[item])


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
def test_forked_workers_run_what_their_parent_has_run(device):
    with_gradients(layers_and_sums, make_weights(device), torch.arange(30, device=device))
    data = Transformed()
    expected = [data[item] for item in range(len(data))]
    loader = torch.utils.data.DataLoader(
        data, batch_size=None, num_workers=2, multiprocessing_context="fork", timeout=120
    )
    assert_alike(list(loader), expected)


def test_importing_rafter_alone_leaves_pytorch_out(run):
    run(sys.executable, "-c", "import rafter, sys; assert 'torch' not in sys.modules")


def test_the_recommender_learns_the_same_with_and_without_rafter(run, root, device):
    words = ["--device", device, "--small", "--backend", "aot_eager"]
    text = run(sys.executable, root / "examples/recommender.py", *words).stdout
    curve = [(float(a), float(b)) for a, b in re.findall(r"(?m)^ +\d+ +([\d.]+) +([\d.]+)$", text)]
    assert len(curve) == 7
    assert all(found == pytest.approx(expected, rel=0.01) for expected, found in curve)
    assert curve[-1][1] < 0.8 * curve[0][1]
    timed = re.findall(r"(?m)^(\w+) +(\w+) +[\d.]+ ms a step", text)
    assert timed == [(mode, way) for mode in ("eager", "compiled") for way in ("PyTorch", "Rafter")]
