"""What rafter.VPQ refuses, and how it says so."""

import os

import numpy as np
import pytest

import rafter
from rafter import VPQ

pytestmark = pytest.mark.usefixtures("capability_8")


@pytest.fixture
def x(random):
    return random.standard_normal((50, 6), "float32")


@pytest.fixture
def quantiser(kind, x):
    return VPQ.train(kind.put(x), pq_bits=4, n_centers=3, iterations=2, device=kind.device)


def finish(call, *arguments):
    """A GPU may report a fault only after the call has returned."""
    call(*arguments)
    rafter.synchronize()


@pytest.mark.parametrize(
    ("name", "value", "wanted"),
    [
        ("pq_bits", 0, "from 4 to 8"),
        ("pq_bits", 56, "from 4 to 8"),
        ("pq_dim", 0, "from 1 to 6"),
        ("pq_dim", 7, "from 1 to 6"),
        ("n_centers", 0, "from 1 to 1048576"),
        ("n_centers", 2**64, "from 1 to 1048576"),
        ("iterations", 0, "at least 1"),
        ("seed", -1, f"from 0 to {2**64 - 1}"),
        ("metric", "l1", "'l2', 'inner_product' or 'cosine'"),
    ],
)
def test_a_training_option_is_refused_with_its_range(x, name, value, wanted):
    with pytest.raises(ValueError, match=f"^{name} is {value!r}, but it must be {wanted}$"):
        VPQ.train(x, **{name: value})


def test_a_metric_in_the_wrong_position_is_refused(x):
    with pytest.raises(TypeError, match=r"^shared_codebook is 'cosine'"):
        VPQ.train(x, None, 8, None, "cosine")


def test_no_float64_rows_are_named_as_x(x):
    with pytest.raises(ValueError, match=r"^x has no rows"):
        VPQ.train(x[:0].astype("float64"))


def test_a_quantiser_with_no_rows_is_true(x):
    quantiser = VPQ.train(x)
    assert quantiser
    assert len(quantiser) == 0


def test_a_search_option_is_refused_with_its_range(x):
    quantiser = VPQ.train(x)
    quantiser.add(x)
    for message, options in [
        ("k is 0, but it must be from 1 to 1024", {"k": 0}),
        ("k is 1025, but it must be from 1 to 1024", {"k": 1025}),
        ("n_probes is 0, but it must be at least 1", {"n_probes": 0}),
        ("n_candidates is 4, but it must be from 5 to 2048", {"refine": x, "n_candidates": 4}),
        ("but refine is not given", {"n_candidates": 10}),
        (r"^refine .*49.*50", {"refine": x[1:]}),
        (r"^refine .*49.*50", {"refine": x[1:].astype("float64")}),
        (r"^refine has rows of 3 values", {"refine": x[:, :3].astype("float64")}),
    ]:
        with pytest.raises(ValueError, match=message):
            quantiser.search(x, **{"k": 5} | options)
    with pytest.raises(TypeError, match=r"^k is 2.0, but it must be an integer"):
        quantiser.search(x, 2.0)


def test_an_array_of_the_wrong_shape_or_type_is_named(kind, quantiser, x):
    calls = [("x", quantiser.encode), ("x", quantiser.add)]
    calls.append(("queries", lambda queries: quantiser.search(queries, 1)))
    calls += [("codes", quantiser.decode), ("codes", quantiser.add_codes)]
    for name, call in calls:
        good = np.zeros((2, 8), "uint8") if name == "codes" else x
        for bad in (good[0], good[:, :5], good[None], good.astype("complex64")):
            with pytest.raises(ValueError, match=f"^{name} (is|has) "):
                call(kind.put(bad))
    for bad in (x[0], x[:0], x.astype("complex64")):
        with pytest.raises(ValueError, match=r"^x (is|has) "):
            VPQ.train(kind.put(bad))
    for dim in (0, 8193):
        with pytest.raises(ValueError, match=f"is {dim}, but it must be from 1 to 8192"):
            VPQ.train(kind.put(np.ones((2, dim), "float32")))
    with pytest.raises(TypeError, match=r"^x is a builtins.str"):
        quantiser.encode("x.npy")


def test_a_callers_own_quantiser_is_checked(kind):
    def ones(*shape):
        return kind.put(np.ones(shape, "float32"))

    for message, arrays in [
        ("^centers ", (ones(6), ones(16, 2))),
        ("^codebooks ", (ones(2, 6), ones(17, 2))),
        ("^codebooks ", (ones(2, 6), ones(3, 16, 3))),
        ("^row 0 of centers holds a NaN", (ones(2, 6) * np.nan, ones(16, 2))),
    ]:
        with pytest.raises(ValueError, match=message):
            VPQ(*arrays)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_value_that_is_not_finite_is_reported_with_its_row(kind, quantiser, x, value):
    bad = x.copy()
    bad[37, 2] = value
    for call in (VPQ.train, quantiser.encode, quantiser.add, lambda q: quantiser.search(q, 1)):
        with pytest.raises(ValueError, match=r"\b37\b"):
            finish(call, kind.put(bad))
    assert len(quantiser) == 0
    quantiser.add(kind.put(x))
    assert len(quantiser) == len(x)


def test_a_label_that_names_no_centre_is_an_index_error(kind, quantiser, x):
    codes = quantiser.encode(kind.put(x))
    codes[37, 0] = 3
    for call in (quantiser.decode, quantiser.add_codes):
        with pytest.raises(IndexError, match=r"\b37\b"):
            finish(call, codes)
    assert len(quantiser) == 0


def test_bad_ids_add_nothing(kind, quantiser, x):
    for error, message, ids in [
        (ValueError, r"^ids has shape \[3\]", [1, 2, 3]),
        (ValueError, "-1", kind.put([5, -1])),
        (ValueError, "^ids is float64, but it must hold integers", kind.put([1.0, 2.0])),
        (TypeError, r"^ids\[1\] is 2.5", [1, 2.5]),
        (ValueError, rf"^ids\[1\] is {2**63}, but it must be from", [-2, 2**63]),
        (ValueError, rf"^ids\[1\] is {2**63}, but it must be from", np.array([0, 2**63], "uint64")),
    ]:
        with pytest.raises(error, match=message):
            quantiser.add(kind.put(x[:2]), ids)
    assert len(quantiser) == 0


def test_a_file_that_cannot_be_used_is_named(x, tmp_path):
    quantiser, path = VPQ.train(x), tmp_path / "x.vpq"
    for call in (VPQ.load, quantiser.save, quantiser.export_faiss):
        with pytest.raises(FileNotFoundError, match=r"absent/x\.vpq"):
            call(tmp_path / "absent/x.vpq")
        with pytest.raises(ValueError, match="null"):
            call(f"{path}\0")
    quantiser.save(path)
    whole = path.read_bytes()
    middle = len(whole) // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    for damaged in (b"", whole[:middle], flipped):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=r"x\.vpq"):
            VPQ.load(path)
    with pytest.raises(FileNotFoundError):
        VPQ.load(os.fsencode(tmp_path) + b"/not utf-8 \xff")


def test_an_unknown_device_is_named(x):
    with pytest.raises(ValueError, match="tpu"):
        VPQ.train(x, device="tpu")


def test_a_gradient_is_never_lost_silently(torch, x):
    with pytest.raises(ValueError, match=r"^x requires grad"):
        VPQ.train(x).encode(torch.from_numpy(x).requires_grad_())
