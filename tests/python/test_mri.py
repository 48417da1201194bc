"""The backend through mri-nufft's own interface, beside its finufft backend."""

import copy
import importlib
import importlib.util
import pickle
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from mri_support import BATCHES, COILS, SAMPLES, Direct, spokes
from nufft_support import error, normal

mrinufft = pytest.importorskip("mrinufft")
importlib.import_module("rafter.mri")

pytestmark = pytest.mark.filterwarnings(
    "ignore:Samples will be rescaled", "ignore:Lipschitz", "ignore:Casting complex values"
)

Rafter = mrinufft.get_operator("rafter")
BACKENDS = ("rafter", "finufft")
# Each backend is within twice its tolerance of the direct sum.
EPS, APART = 1e-5, 4e-5


@pytest.fixture
def peer():
    """On one thread: with all of a busy machine's, it takes minutes over a small volume."""
    pytest.importorskip("finufft")
    return partial(mrinufft.get_operator("finufft"), nthreads=1)


def operator_of(case, put=np.asarray, backend=Rafter, **options):
    maps = None if case.maps is None else put(case.maps)
    arguments = {"density": put(case.weights), "smaps": maps, "eps": case.eps} | options
    return backend(put(case.samples), case.shape, n_coils=COILS, n_batchs=BATCHES, **arguments)


def test_the_import_alone_registers_it(run):
    program = "import rafter.mri, mrinufft; print(mrinufft.list_backends(available_only=True))"
    assert "'rafter'" in run(sys.executable, "-c", program).stdout


@pytest.mark.parametrize("sense", [False, True])
@pytest.mark.parametrize(("dim", "dtype"), [(2, "complex64"), (3, "complex128")])
def test_results_are_the_direct_sums(kind, random, dim, dtype, sense):
    case, put, get = Direct(random, dim, dtype, sense), kind.put, kind.get
    operator = operator_of(case, put, squeeze_dims=False)
    images, values = put(case.images), put(case.values)
    assert get(operator.op(images)).dtype == dtype
    assert error(get(operator.op(images)), case.forward()) <= 2 * case.eps
    assert error(get(operator.adj_op(values)), case.adjoint()) <= 2 * case.eps
    gradient = case.adjoint(case.forward() - case.values)
    assert error(get(operator.data_consistency(images, values)), gradient) <= 4 * case.eps


def test_data_from_anywhere_runs_on_the_named_device(kind, device, random):
    case = Direct(random)
    operator = operator_of(case, device=device)
    found = kind.get(operator.op(kind.put(case.images)))
    assert error(found, case.forward()) <= 2 * case.eps
    assert [name.partition(":")[0] for name in operator._scan._plans] == [device]


@pytest.mark.parametrize("squeeze", [False, True])
@pytest.mark.parametrize("sense", [False, True])
@pytest.mark.parametrize(("batches", "coils"), [(1, 1), (1, 4), (2, 1), (2, 4)])
def test_shapes_and_values_are_the_peers(peer, random, batches, coils, sense, squeeze):
    case = Direct(random)
    maps = normal(random, (coils, *case.shape), "complex64") if sense else None
    arguments = (case.samples, case.shape, False, coils, batches, 1, maps, squeeze)
    own, other = Rafter(*arguments, eps=EPS), peer(*arguments, eps=EPS)
    image = other.adj_op(normal(random, other.ksp_full_shape, "complex64"))
    values = other.op(image)
    assert error(own.op(image), values) <= APART
    assert error(own.adj_op(values), other.adj_op(values)) <= APART
    gradient = other.data_consistency(image, 3 * values)
    assert error(own.data_consistency(image, 3 * values), gradient) <= APART


@pytest.mark.parametrize("scan", ["slice", "volume"])
def test_a_head_scan_gives_the_peers_images(peer, data, device, scan):
    if scan == "slice":
        image = np.load(data / "nufft/head_mri_slice_96x128.npy")
        samples = np.load(data / "nufft/mri_radial_ga_64x512.npy")
    else:
        image = np.load(data / "nufft/head_mri_volume_24x96x128.npy")[:, ::3, ::4]
        samples = mrinufft.initialize_3D_phyllotaxis_radial(600, 32).astype(float)
    across = np.linspace(-1, 1, image.shape[-1]) * np.ones(image.shape)
    maps = np.array([np.exp(1j * side * across - (across - side) ** 2) for side in (-1, 0, 1)])
    options = {"density": True, "n_coils": 3, "smaps": maps, "eps": EPS}
    own = Rafter(samples, image.shape, **options, device=device)
    other = peer(samples, image.shape, **options)
    values = other.op(image.astype(complex))
    assert error(own.op(image), values) <= APART
    assert error(own.adj_op(values), other.adj_op(values)) <= APART
    solved = [each.pinv_solver(values, max_iter=5, progressbar=False) for each in (own, other)]
    assert error(*solved) <= APART


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_changed_samples_get_a_new_density(peer, device, random, dtype):
    image = normal(random, (32, 40))
    own = Rafter(spokes(20, 64).astype(dtype), image.shape, density=True, device=device)
    own.op(image)
    own.samples = spokes(50, 80)
    other = peer(spokes(50, 80), image.shape, density=True)
    assert (own.n_samples, own.samples.dtype, own.density.dtype) == (4000, dtype, dtype)
    assert error(own.op(image), other.op(image)) <= APART
    assert error(own.adj_op(own.op(image)), other.adj_op(other.op(image))) <= APART


def test_the_weights_are_the_peers_with_no_operator(peer):
    samples, shape = spokes(30, 64), (32, 40)
    weights = [mrinufft.density.pipe(samples, shape, name, max_iter=4) for name in BACKENDS]
    assert error(*weights) <= APART
    assert (
        error(Rafter(samples, shape, {"name": "pipe", "max_iter": 4}).density, weights[1]) <= APART
    )


def test_changed_samples_are_copied_and_drop_a_given_density(kind, random):
    operator = operator_of(Direct(random, sense=False), density=True, squeeze_dims=False)
    case = Direct(random, sense=False)
    operator.compute_density(case.weights)
    case.samples, case.weights = case.samples / 10, np.ones(SAMPLES)
    samples = kind.put(case.samples)
    operator.update_samples(samples, unsafe=True)
    samples[...] = 0
    found = kind.get(operator.adj_op(kind.put(case.values)))
    assert error(found, case.adjoint()) <= 2 * case.eps


def test_maps_and_weights_may_change_in_place(kind, random):
    case = Direct(random)
    maps, weights = kind.put(case.maps.astype("complex128")), kind.put(case.weights)
    operator = operator_of(case, kind.put, smaps=maps, density=weights, squeeze_dims=False)
    operator.adj_op(kind.put(case.values))
    for array in (maps, weights, case.maps, case.weights):
        array[:1] *= 8
    found = kind.get(operator.adj_op(kind.put(case.values)))
    assert error(found, case.adjoint()) <= 2 * case.eps
    assert operator.n_trans == BATCHES * COILS


def test_what_mri_nufft_builds_on_a_backend_agrees(peer, random):
    case = Direct(random, dtype="complex128")
    times, field = np.linspace(0, 5e-3, SAMPLES), random.uniform(-20, 20, case.shape)
    basis, volume = normal(random, (2, 5)), normal(random, (*case.shape, 4))

    def results(name):
        np.random.seed(0)
        backend, image = mrinufft.get_operator(name), case.images[0, 0]
        operator = operator_of(case, backend=backend, density="voronoi")
        yield np.array(operator.get_lipschitz_cst())
        yield operator.adj_op(case.values)
        plain = backend(case.samples, case.shape, eps=case.eps)
        yield plain.with_off_resonance_correction(times, field, interpolator="mti").op(image)
        stacked = mrinufft.get_operator(f"stacked-{name}")
        yield stacked(case.samples, volume.shape, smaps=None, z_index=[0, 1, 3]).op(volume)
        plain = backend(case.samples, case.shape, eps=case.eps, squeeze_dims=False)
        yield mrinufft.operators.MRISubspace(plain, basis).op(case.images[None])

    for own, other in zip(*map(results, BACKENDS), strict=True):
        assert error(own, other) <= APART


@pytest.mark.parametrize("sense", [False, True])
def test_gradients_are_those_of_the_direct_sums(kind, torch, random, monkeypatch, sense):
    if not kind.is_torch:
        pytest.skip("only PyTorch has gradients")
    if not importlib.util.find_spec("deepinv"):
        # mri-nufft's autograd imports this class, but only derives an unrelated one from it.
        stand_in = SimpleNamespace(LinearPhysics=object)
        monkeypatch.setitem(sys.modules, "deepinv.physics.forward", stand_in)
    case, put = Direct(random, dtype="complex128", sense=sense), kind.put
    # mri-nufft's gradient in the samples takes each axis to be even.
    case.shape, case.images = (18, 20), case.images[..., 1:]
    case.maps = case.maps[..., 1:] if sense else None
    model = operator_of(case, density=False, squeeze_dims=False).make_autograd(wrt_traj=True)
    inputs = [put(array).requires_grad_() for array in (case.images, case.values, case.samples)]
    images, values, model.samples = inputs

    pixels = put(np.indices(case.shape).reshape(2, -1) - np.array([[9.0], [10.0]]))
    matrix = torch.exp(-1j * (model.samples @ pixels)) / model.norm_factor
    forward = (images * put(case.maps) if sense else images).flatten(2) @ matrix.T
    adjoint = (values @ matrix.conj()).unflatten(2, case.shape)
    adjoint = (adjoint * put(case.maps).conj()).sum(1, True) if sense else adjoint
    for own, exact in ((model.op(images), forward), (model.adj_op(values), adjoint)):
        back = put(normal(random, tuple(own.shape)))
        options = {"retain_graph": True, "allow_unused": True}
        gradients = (torch.autograd.grad(end, inputs, back, **options) for end in (own, exact))
        pairs = [pair for pair in zip(*gradients, strict=True) if pair[1] is not None]
        assert len(pairs) == 2
        for found, wanted in pairs:
            assert error(found.numpy(force=True), wanted.numpy(force=True)) <= 4 * case.eps


def test_results_are_also_written_to_a_given_array(kind, random):
    case, put, get = Direct(random), kind.put, kind.get
    operator, values, images = operator_of(case), put(case.values), put(case.images)
    assert_array_equal(get(operator.op(images, values)), get(values))
    assert_array_equal(get(operator.adj_op(values, images))[:, None], get(images))


def test_real_data_and_samples_on_the_grid_and_at_its_edges():
    steps = np.linspace(-np.pi, np.pi, 5)
    samples = np.stack(np.meshgrid(steps, np.nextafter(steps, 9), indexing="ij"), -1)
    image = np.zeros((4, 4), "float32")
    image[0, 0] = 8
    found = Rafter(samples, np.array([4, 4]), eps=1e-12).op(image)
    assert error(found, (-1.0) ** np.arange(25)) <= 2e-12


def test_no_samples_give_a_blank_image():
    operator = Rafter(np.zeros((0, 2)), [16, 16], density=True, n_coils=2)
    assert operator.op(np.ones((2, 16, 16))).shape == (2, 0)
    assert_array_equal(operator.adj_op(np.ones((2, 0))), np.zeros((2, 16, 16)))


def test_an_operator_can_be_pickled(random):
    case = Direct(random)
    operator = operator_of(case, density=True)
    image = operator.adj_op(case.values)
    assert_array_equal(pickle.loads(pickle.dumps(operator)).adj_op(case.values), image)


def test_a_copy_has_its_own_samples(random):
    case = Direct(random)
    operator = operator_of(case, squeeze_dims=False)
    copy.copy(operator).samples = case.samples[:5]
    assert error(operator.adj_op(case.values), case.adjoint()) <= 2 * case.eps


def test_an_operator_of_an_absent_gpu_follows_its_data(random):
    case, twin = Direct(random), object.__new__(Rafter)
    state = operator_of(case, density=True, squeeze_dims=False).__getstate__()
    twin.__setstate__(state | {"device": "cuda:99", "density_method": {"device": "cuda:99"}})
    twin.samples = case.samples
    assert error(twin.op(case.images), case.forward()) <= 2 * case.eps


def test_maps_set_the_number_of_coils(random):
    case = Direct(random)
    with pytest.warns(UserWarning, match="n_coils becomes 3"):
        operator = Rafter(case.samples, case.shape, smaps=case.maps, smaps_cached=True)
    assert error(operator.op(case.images[0]), case.forward()[0]) <= 2 * case.eps


@pytest.mark.parametrize(
    ("options", "kind_of_error", "message"),
    [
        ({"samples": np.zeros((5, 3))}, ValueError, r"shape \[5, 3\], but in 2D .* \[..., 2\]"),
        ({"samples": [[0, 1]]}, TypeError, "samples is a builtins.list"),
        ({"samples": np.ones((5, 2), complex)}, ValueError, "samples is complex128"),
        ({"shape": (8, 0)}, ValueError, r"shape\[1\] is 0"),
        ({"smaps": np.ones((1, 8, 4))}, ValueError, r"smaps has shape \[1, 8, 4\]"),
        ({"density": np.ones(4)}, ValueError, r"density has shape \[4\], but it must be \[5\]"),
        ({"density": {"name": "pipe", "osf": 1}}, ValueError, "osf is 1"),
        ({"density": True}, ValueError, "cannot estimate the density .* 7 cells"),
        ({"n_trans": 0}, ValueError, "n_trans is 0"),
        ({"epsilon": 1e-3}, TypeError, "epsilon is not an option"),
        ({"gpu_stream": 0}, TypeError, "make it the framework's current stream"),
        ({"device": "cpu", "gpu_device_id": 0}, TypeError, "both given"),
        ({"device": "cuda:99"}, (ValueError, RuntimeError), "cuda:99|GPU"),
    ],
)
def test_a_bad_argument_is_named(options, kind_of_error, message):
    with pytest.raises(kind_of_error, match=message):
        Rafter(**{"samples": np.ones((5, 2)), "shape": (4, 8)} | options)


def test_a_refused_call_changes_nothing(random):
    case = Direct(random)
    operator, samples = operator_of(case, squeeze_dims=False), case.samples.copy()
    samples[17, 1] = np.nan
    with pytest.raises(ValueError, match=r"sample 17 is \[.*, nan\], but it must be finite"):
        operator.samples = samples
    with pytest.raises(ValueError, match=r"\[3, 2, 400\], but it must be \[2, 3, 400\]"):
        operator.adj_op(case.values.swapaxes(0, 1))
    with pytest.raises(ValueError, match=r"data has shape \[18, 21\], but it must be \[2, 1, 18"):
        operator.op(case.images[0, 0])
    with pytest.raises(ValueError, match="the output is float32, but the result is complex64"):
        operator.op(case.images, case.values.real)
    assert error(operator.adj_op(case.values), case.adjoint()) <= 2 * case.eps


def test_without_mri_nufft_the_import_says_what_to_install(run):
    program = "import sys; sys.modules['mrinufft'] = None; import rafter.mri"
    last = run(sys.executable, "-c", program, status=1).stderr.splitlines()[-1]
    assert last.startswith("ModuleNotFoundError")
    assert last.endswith("pip install 'mri-nufft'")
