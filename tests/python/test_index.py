"""select and add, on every framework."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rafter


def exact_sums(grad, indices, rows):
    sums = np.zeros((rows, *grad.shape[1:]))
    np.add.at(sums, indices, grad)
    return sums


def test_a_large_add_of_cpu_tensors_is_right():
    """Its scratch is large enough to come from NumPy."""
    torch = pytest.importorskip("torch")
    indices = torch.arange(600_000) % 1000
    (sums,) = rafter.group_index_add([indices.double()], [indices], [1000])
    assert torch.equal(sums, 600 * torch.arange(1000).double())


def test_a_mixed_group_is_selected(kind, random):
    shapes = [(9,), (50, 7), (4, 3, 5), (50, 7), (6, 64), (50, 7), (0, 3), (5, 0)]
    types = ["int64", "float32", "uint8", "float32", "complex128", "int32", "float16", "bool"]
    tables = [random.uniform(0, 99, s).astype(t) for s, t in zip(shapes, types, strict=True)]
    indices = [
        random.integers(max(len(table), 1), size=3 * len(table) + g % 2).astype(f"i{4 + g % 2 * 4}")
        for g, table in enumerate(tables)
    ]
    results = rafter.group_index_select(list(map(kind.put, tables)), list(map(kind.put, indices)))
    for result, table, index in zip(results, tables, indices, strict=True):
        assert_array_equal(kind.get(result), table[index], strict=True)


def test_a_transposed_or_sliced_table_gives_a_contiguous_result(kind, random):
    table = random.standard_normal((20, 30))
    index = random.integers(6, size=40)
    views = [lambda t: t.T, lambda t: t[1::3, 5:], lambda t: t[:, ::2], lambda t: t[:, 3]]
    results = rafter.group_index_select(
        [view(kind.put(table)) for view in views], [kind.put(index)[::2]] * len(views)
    )
    for result, view in zip(results, views, strict=True):
        assert_array_equal(kind.get(result), view(table)[index[::2]])
        assert result.is_contiguous() if kind.is_torch else result.flags.c_contiguous


def test_both_write_into_column_slices(kind, random):
    tables = [random.integers(9, size=(10, width)).astype("float32") for width in (3, 8)]
    indices = [random.integers(10, size=25) for _ in tables]
    on_device = list(map(kind.put, indices))
    joined = kind.put(np.full((25, 12), -1, "float32"))
    out = [joined[:, :3], joined[:, 3:11]]
    results = rafter.group_index_select(list(map(kind.put, tables)), on_device, out=out)
    assert [result is given for result, given in zip(results, out, strict=True)] == [True, True]
    rows = [table[index] for table, index in zip(tables, indices, strict=True)]
    assert_array_equal(kind.get(joined), np.hstack([*rows, np.full((25, 1), -1)]))

    totals = kind.put(np.full((10, 11), np.nan, "float32"))
    rafter.group_index_add(out, on_device, [10, 10], out=[totals[:, :3], totals[:, 3:]])
    sums = [exact_sums(grad, index, 10) for grad, index in zip(rows, indices, strict=True)]
    assert_array_equal(kind.get(totals), np.hstack(sums))


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16"])
def test_add_rounds_once_and_can_accumulate(kind, random, dtype):
    grad = random.integers(9, size=(5000, 2, 3)).astype(dtype)
    index = random.integers(4, size=5000)
    arguments = [kind.put(grad)], [kind.put(index)], np.array([6])
    (result,) = rafter.group_index_add(*arguments)
    first = exact_sums(grad, index, 6).astype(dtype)
    assert_array_equal(kind.get(result), first, strict=True)
    rafter.group_index_add(*arguments, out=[result], accumulate=True)
    assert_array_equal(kind.get(result), (first + exact_sums(grad, index, 6)).astype(dtype))


def test_1024_tables_work(kind):
    tables = [kind.put([[g], [g + 0.5]]) for g in range(1024)]
    indices = [kind.put([1, 1, 0])] * 1024
    sums = rafter.group_index_add(rafter.group_index_select(tables, indices), indices, [2] * 1024)
    assert [kind.get(s).tolist() for s in sums] == [[[g], [2 * g + 1]] for g in range(1024)]


def test_no_tables_and_no_indices(kind):
    assert rafter.group_index_select([], []) == rafter.group_index_add([], [], []) == []
    none = [kind.put(np.zeros(0, "int64"))]
    rows = rafter.group_index_select([kind.put(np.ones((4, 2)))], none)
    assert tuple(rows[0].shape) == (0, 2)
    assert_array_equal(kind.get(rafter.group_index_add(rows, none, [4])[0]), np.zeros((4, 2)))


@pytest.mark.parametrize("bad", [4, -1])
def test_a_bad_index_raises_once_and_later_calls_work(kind, bad):
    table, indices = kind.put(np.ones((4, 2))), [kind.put([0, 1, 2, 3]), kind.put([0, 1, bad, 3])]

    def finish(function, *arguments):
        function([table, table], indices, *arguments)
        rafter.synchronize()

    message = f"index {bad} at position 2 of group 1 is out of range: its table has 4 rows"
    with pytest.raises(IndexError, match="group_index_select: " + message):
        finish(rafter.group_index_select)
    with pytest.raises(IndexError, match="group_index_add: " + message):
        finish(rafter.group_index_add, [4, 4])
    rafter.check()
    assert kind.get(rafter.group_index_select([table], indices[:1])[0]).all()


def test_bad_arguments_are_named(kind):
    table, index = kind.put(np.ones((4, 2))), kind.put([0, 1, 2, 3])
    other = kind.put(np.ones((4, 2)))
    select, add = rafter.group_index_select, rafter.group_index_add
    cases = [
        (TypeError, "tables is a .* must be a list", lambda: select(table, [index])),
        (TypeError, r"indices\[0\] is a builtins.NoneType", lambda: select([table], [None])),
        (TypeError, r"rows\[1\] is 4.0", lambda: add([table] * 4, [index] * 4, [4, 4.0, 4, 4])),
        (
            ValueError,
            "indices has 1 items, but there are 2",
            lambda: select([table, table], [index]),
        ),
        (ValueError, r"indices\[0\] is float64", lambda: select([table], [table[0]])),
        (ValueError, r"tables\[0\] has no axes", lambda: select([kind.put(1.0)], [index])),
        (ValueError, r"indices\[0\] has no axes", lambda: select([table], [kind.put(1)])),
        (ValueError, r"out\[0\] is int64, but", lambda: select([table], [index], out=[index])),
        (ValueError, "shares memory", lambda: select([table], [index], out=[table])),
        (ValueError, r"grads\[0\] is int64", lambda: add([index], [index], [4])),
        (ValueError, r"rows\[1\] is -1", lambda: add([table] * 3, [index] * 3, [4, -1, 4])),
        (ValueError, rf"rows\[0\] is {2**70}", lambda: add([table], [index], [2**70])),
        (
            TypeError,
            "accumulate is 'no', but it must be True or False",
            lambda: add([table], [index], [4], out=[other], accumulate="no"),
        ),
        (ValueError, r"rows\[0\] is 5", lambda: add([table], [index], [5], out=[other])),
        (ValueError, "out is None", lambda: add([table], [index], [4], accumulate=True)),
        (ValueError, "8 axes", lambda: select([kind.put(np.ones((1,) * 9))], [index])),
        (IndexError, "its table has no rows", lambda: select([table[:0]], [index])),
    ]
    for error, message, call in cases:
        with pytest.raises(error, match=message):
            call()
