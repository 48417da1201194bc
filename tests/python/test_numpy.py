"""What only NumPy arrays can be."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rafter


@pytest.mark.parametrize(
    "dtype", ["U3", "S5", ">f4", "datetime64[s]", "longdouble", "clongdouble", "i2,f8", "u1,u1"]
)
def test_select_takes_any_element_type(dtype):
    table = np.arange(24).reshape(6, 4).astype(dtype)[::-1, 1:]
    assert_array_equal(
        rafter.group_index_select([table], [[5, 0, 5]])[0], table[[5, 0, 5]], strict=True
    )


def test_a_field_called_mask_is_no_mask():
    table = np.rec.fromarrays([[1, 2], [3, 4]], names="value,mask")
    assert rafter.group_index_select([table], [[1]])[0].tolist() == [(2, 4)]


def test_read_only_misaligned_and_oddly_strided_inputs_work():
    values = np.arange(12, dtype="float32").reshape(4, 3)
    misaligned = np.frombuffer(b"." + values.tobytes(), "float32", offset=1).reshape(4, 3)
    records = np.zeros((4, 3), [("flag", "u1"), ("value", "f4")])
    records["value"] = values
    tables = [misaligned, records["value"], np.broadcast_to(values[1], (4, 3))]
    for result, table in zip(
        rafter.group_index_select(tables, [range(3, -1, -1)] * 3), tables, strict=True
    ):
        assert_array_equal(result, table[::-1])
    for result, table in zip(
        rafter.group_index_add(tables, [[0] * 4] * 3, [1] * 3), tables, strict=True
    ):
        assert_array_equal(result[0], table.sum(axis=0))


def test_bfloat16_ones_sum_to_a_thousand():
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    (result,) = rafter.group_index_add([np.ones((1000, 2), bfloat16)], [[0] * 1000], [1])
    assert result.dtype == bfloat16
    assert result.astype(float).tolist() == [[1000, 1000]]


def test_what_cannot_be_read_or_written_is_refused():
    table = np.ones((2, 2))
    frozen = np.ones((1, 2))
    frozen.flags.writeable = False
    with pytest.raises(ValueError, match=r"out\[0\] is read-only"):
        rafter.group_index_select([table], [[0]], out=[frozen])
    with pytest.raises(ValueError, match=r"out\[0\] has strides that are not whole elements"):
        rafter.group_index_select([table], [[0]], out=[np.zeros((1, 2), "u1,f8")["f1"]])
    with pytest.raises(ValueError, match=r"tables\[0\] is object"):
        rafter.group_index_select([table.astype(object)], [[0]])
    with pytest.raises(ValueError, match=r"grads\[0\] is >f8.*byte order"):
        rafter.group_index_add([table.astype(">f8")], [[0, 0]], [1])
    with pytest.raises(TypeError, match="masked array"):
        rafter.group_index_select([np.ma.masked_less(table, 2)], [[0]])


def count_rows(seed):
    index = np.random.default_rng(seed).integers(500, size=50000)
    (counts,) = rafter.group_index_add([np.ones((50000, 8), "float32")], [index], [500])
    return bool((counts == np.bincount(index)[:, None]).all())


@pytest.mark.filterwarnings("ignore:.*fork")
def test_calls_work_from_threads_and_after_a_fork():
    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(count_rows, range(16)))
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert all(pool.map_async(count_rows, range(4)).get(timeout=120))
