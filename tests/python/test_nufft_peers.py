"""The same calls to the real finufft package agree, and cufinufft's signatures are kept."""

import numpy as np
import pytest

from nufft_support import Sum, error, signature
from rafter import cufinufft, finufft

FUNCTIONS = [f"nufft{dim}d{nufft_type}" for dim in (1, 2, 3) for nufft_type in (1, 2, 3)]
METHODS = ["__init__", "setpts", "execute", "execute_adjoint"]
# The peer's own error, in tolerances.
PEER_ERROR = 3

each_transform = pytest.mark.parametrize(
    ("nufft_type", "dim", "dtype"),
    [(t, d, dtype) for t in (1, 2, 3) for d in (1, 2, 3) for dtype in ("complex64", "complex128")],
)


@pytest.fixture
def peer():
    return pytest.importorskip("finufft")


def assert_agree(found, expected, case):
    assert (type(found), found.dtype) == (type(expected), expected.dtype)
    assert found.flags.c_contiguous
    assert error(found, expected) <= case.most_error + PEER_ERROR * case.eps


def test_finuffts_names_and_defaults_are_kept(peer):
    assert set(finufft.__all__) == set(peer.__all__)
    for name in FUNCTIONS:
        assert signature(getattr(finufft, name)) == signature(getattr(peer, name))
    for name in METHODS:
        assert signature(getattr(finufft.Plan, name)) == signature(getattr(peer.Plan, name))


def test_cufinuffts_names_and_defaults_are_kept():
    """As in its release 2.5.1, which cannot be imported without CUDA."""
    assert set(cufinufft.__all__) == {"Plan", *FUNCTIONS}
    for dim, (points, targets) in enumerate([("x", "s"), ("x, y", "s, t"), ("x, y, z", "s, t, u")]):
        for nufft_type, more, sign in (
            (1, "n_modes=None, ", 1),
            (2, "", -1),
            (3, f"{targets}, ", 1),
        ):
            assert signature(getattr(cufinufft, f"nufft{dim + 1}d{nufft_type}")) == (
                f"{points}, data, {more}out=None, eps=1e-06, isign={sign}, **kwargs"
            )
    assert signature(cufinufft.Plan) == (
        "nufft_type, n_modes, n_trans=1, eps=1e-06, isign=None, dtype='complex64', **kwargs"
    )
    assert signature(cufinufft.Plan.execute) == "self, data, out=None"


def test_every_option_of_finuffts_is_taken_at_its_default(peer):
    defaults = peer._finufft.FinufftOpts()
    peer._finufft._default_opts(defaults)
    options = {name: getattr(defaults, name) for name, _ in defaults._fields_ if "lock" not in name}
    assert "modeord" in options
    assert finufft.Plan(1, 8, **options).info == finufft.Plan(1, 8).info


@each_transform
@pytest.mark.parametrize(
    ("batch", "options"),
    [((), {}), ((1,), {"isign": 0}), ((3,), {"isign": -1, "modeord": 1, "upsampfac": 2})],
)
def test_functions_agree(peer, random, nufft_type, dim, dtype, batch, options):
    case = Sum(random, nufft_type, dim, dtype, batch)
    expected = case.call(peer, nthreads=1, **options)
    for module in (finufft, cufinufft):
        assert_agree(case.call(module, nthreads=1, **options), expected, case)


@each_transform
@pytest.mark.parametrize(("batch", "options"), [((), {}), ((2,), {"isign": 5, "modeord": 1})])
def test_plans_agree(peer, random, nufft_type, dim, dtype, batch, options):
    case = Sum(random, nufft_type, dim, dtype, batch)
    own, real = (case.plan(module, nthreads=1, **options) for module in (finufft, peer))
    for name in ("type", "dtype", "dim", "n_modes", "n_trans"):
        assert repr(getattr(own, name)) == repr(getattr(real, name))
    assert_agree(own.execute(case.data), real.execute(case.data), case)
    assert_agree(own.execute_adjoint(case.back), real.execute_adjoint(case.back), case)


@pytest.mark.parametrize("upsampfac", [2, 1.25])
def test_spreading_and_interpolating_alone_use_the_same_grid(peer, upsampfac):
    """Each has its own kernel, so what must agree is the cell that the kernel is centred on."""
    x, y, cells = np.array([0.7]), np.array([-1.1]), np.indices((40, 33)) + 0j
    options = {"spreadinterponly": 1, "upsampfac": upsampfac, "nthreads": 1}

    def centres(module):
        grid = module.nufft2d1(x, y, np.ones(1, complex), cells.shape[1:], **options)
        read = module.nufft2d2(x, y, cells, **options)[:, 0]
        return np.array([(cells * grid).sum((1, 2)), read]) / grid.sum()

    np.testing.assert_allclose(centres(finufft), centres(peer), rtol=0, atol=1e-3)
