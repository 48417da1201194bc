"""What addmm refuses, and how it says so."""

from fractions import Fraction

import numpy as np
import pytest

import rafter

pytestmark = pytest.mark.usefixtures("capability_8")


def test_bad_arguments_are_named_and_nothing_is_written(kind):
    def ones(*shape, dtype="float32"):
        return kind.put(np.ones(shape, dtype))

    good = {"bias": ones(4), "x": ones(4, 3), "w": ones(3, 4), "out": ones(4, 4)}
    doubles = {name: ones(3, 3, dtype="float64") for name in good}
    cases = [
        (TypeError, "^x is a builtins.NoneType", {"x": None}),
        (TypeError, "^w is a builtins.int", {"w": 2}),
        (TypeError, "^bias is 1j, but it must be None, a real number or an array", {"bias": 1j}),
        (TypeError, "^bias is '1', but it must be None, a real number", {"bias": "1"}),
        (ValueError, "^bias is 1e.39, which is too large for float32", {"bias": 1e39}),
        (ValueError, r"^beta \* bias is 1e.200 \* 1e.200, which", {"bias": 1e200, "beta": 1e200}),
        (ValueError, r"^beta \* bias is -1e.30 \* 1e.30, which", {"bias": 1e30, "beta": -1e30}),
        (TypeError, "^out is a builtins.list", {"out": []}),
        (TypeError, "^preact_out is a builtins.bool", {"preact_out": True}),
        (TypeError, "^preact_out is a builtins.bool", {"preact_out": True, "out": None}),
        (TypeError, "^alpha is '2', but it must be a real number", {"alpha": "2"}),
        (TypeError, "^allow_tf32 is 'no', but it must be True or False", {"allow_tf32": "no"}),
        (TypeError, "^beta is None", {"beta": None}),
        (TypeError, "^beta is None", {"beta": None, "bias": 1}),
        (TypeError, "^activation_cols is 2.0, but it must be an integer", {"activation_cols": 2.0}),
        (ValueError, "^activation_cols is 5", {"activation": "relu", "activation_cols": 5}),
        (ValueError, "^activation_cols is out of range", {"activation_cols": 2**70}),
        (ValueError, "^activation is 'tanh', but it must be None, 'relu'", {"activation": "tanh"}),
        (ValueError, "^alpha is 1e.39, which is too large", {"alpha": 1e39}),
        (ValueError, r"^x has shape \[\], but it must have two", {"x": ones(), "out": None}),
        (ValueError, r"^w has shape \[3\], but it must have two", {"w": ones(3), "out": None}),
        (ValueError, r"^x has shape \[4, 3\] and w has shape \[4, 4\]", {"w": ones(4, 4)}),
        (ValueError, r"^bias has shape \[3\], which does not broadcast", {"bias": ones(3)}),
        (ValueError, "^bias has more than 8 axes", {"bias": ones(*[1] * 9)}),
        (ValueError, r"^out has shape \[4, 3\]", {"out": ones(4, 3)}),
        (ValueError, r"^preact_out has shape \[4\]", {"preact_out": ones(4)}),
        (ValueError, "^w is float16, but x is float32", {"w": ones(3, 4, dtype="float16")}),
        (ValueError, "^x is float64, but it must be bfloat16, float16 or float32", doubles),
        (ValueError, "shares memory", {"x": good["out"][:, :3]}),
        (ValueError, "shares memory", {"bias": good["out"][0]}),
        (ValueError, "shares memory", {"preact_out": good["out"]}),
    ]
    for error, message, changes in cases:
        with pytest.raises(error, match=message):
            rafter.addmm(**good | changes)
    assert (kind.get(good["out"]) == 1).all()


@pytest.mark.parametrize("name", ["alpha", "beta", "bias"])
def test_a_number_is_any_real_one_that_fits(name):
    ones = np.ones((1, 1), "float32")

    def call(value):
        return rafter.addmm(**{"bias": 1, "x": ones, "w": ones, name: value})

    for two in (2, 2.0, Fraction(2), np.uint8(2), np.float16(2), np.float64(2), np.longdouble(2)):
        assert call(two).tolist() == [[3]]
    for value in (2j, np.complex64(2), np.timedelta64(2, "s"), "2"):
        with pytest.raises(TypeError, match=f"^{name} is .*, but it must be .*a real number"):
            call(value)
    for value in (10**400, -(10**5000), Fraction(10**400), np.finfo(np.longdouble).max):
        with pytest.raises(ValueError, match=f"{name} .*too large for float32"):
            call(value)


@pytest.mark.parametrize("name", ["alpha", "beta"])
@pytest.mark.parametrize("bias", [None, 1])
def test_a_factor_is_never_an_array(kind, name, bias):
    ones = kind.put(np.ones((1, 1), "float32"))
    for value in (kind.put(2.0), kind.put(np.ones(3))):
        with pytest.raises(TypeError, match=f"^{name} is .*, but it must be a real number"):
            rafter.addmm(bias, ones, ones, **{name: value})


def test_slices_with_steps_are_refused_only_if_they_overlap(kind):
    both, w = kind.put(np.ones((64, 64), "float32")), kind.put(np.ones((8, 8), "float32"))
    for x in (both[0:16:2, :8], both[:8, ::2][:, :8]):
        with pytest.raises(ValueError, match=r"^out shares memory with x"):
            rafter.addmm(None, x, w, out=both[1:9, :8])
    assert (kind.get(both) == 1).all()
    rafter.addmm(None, both[0:16:2, 0:16:2], w, out=both[0:24:3, 1:17:2])
    assert (kind.get(both)[0:24:3, 1:17:2] == 8).all()


def test_operands_that_do_not_fit_are_refused_before_the_result_is_allocated():
    tall = np.broadcast_to(np.float32(1), (2**30, 2))
    with pytest.raises(ValueError, match="w needs a row for each column of x"):
        rafter.addmm(None, tall, tall.T[:1])


def test_a_mistake_is_named_though_the_result_cannot_be_allocated(kind):
    def ones(*shape, dtype="float32"):
        return kind.put(np.ones(shape, dtype))

    # The result takes 2^48 bytes, which is more than a process can address.
    good = {"bias": None, "x": ones(2**23, 0), "w": ones(0, 2**23)}
    for message, changes in [
        (r"^bias has shape \[7\]", {"bias": ones(7)}),
        ("^w is float16, but x is float32", {"w": ones(0, 2**23, dtype="float16")}),
        (r"^preact_out has shape \[7\]", {"preact_out": ones(7)}),
        ("^activation_cols is -1", {"activation_cols": -1}),
    ]:
        with pytest.raises(ValueError, match=message):
            rafter.addmm(**good | changes)
    with pytest.raises((MemoryError, RuntimeError), match="allocat"):
        rafter.addmm(**good)


def test_a_gradient_is_never_lost_silently(torch):
    weight, ones = torch.nn.Parameter(torch.ones(2, 2)), torch.ones(2, 2)
    with pytest.raises(ValueError, match=r"^w requires grad"):
        rafter.addmm(None, ones, weight)
    with pytest.raises(TypeError, match=r"^alpha is tensor"):
        rafter.addmm(None, ones, ones, alpha=weight[0, 0])
    for output in ("out", "preact_out"):
        with torch.no_grad():
            saved = rafter.addmm(weight, weight, weight)
        loss = (weight * saved).sum()
        rafter.addmm(None, ones, ones, **{output: saved})
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


def test_tensors_that_a_view_cannot_express_are_resolved_or_named(torch):
    ones, negated = torch.ones(2, 2), torch.full((2, 2), 1j).conj().imag
    assert rafter.addmm(negated, ones, negated).tolist() == [[-3, -3]] * 2
    with pytest.raises(ValueError, match=r"^preact_out is a lazily conjugated or negated"):
        rafter.addmm(None, ones, ones, out=ones.clone(), preact_out=negated)
    with pytest.raises(ValueError, match=r"^w is sparse"):
        rafter.addmm(None, ones, ones.to_sparse())
    with pytest.raises(ValueError, match=r"^x is sparse"):
        rafter.addmm(1, ones.to_sparse(), ones)
    with pytest.raises(TypeError, match=r"^bias is a numpy.ndarray"):
        rafter.addmm(ones.numpy(), ones, ones)
