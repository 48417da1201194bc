"""What exporters may put in a DLPack capsule. Those that need a GPU are played by NumPy."""

import ctypes
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rafter
from rafter._frameworks import framework_of
from rafter._frameworks.cupy import CuPy

PINNED, MANAGED = 3, 13


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_uint64),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("dtype", ctypes.c_uint32),
        ("shape", ctypes.c_void_p),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


def tensor_in(capsule, name=b"dltensor", offset=0):
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)
    return Tensor.from_address(address + offset)


def assert_selected(table, change):
    class Exporter(np.ndarray):
        def __dlpack__(self):
            capsule = table.__dlpack__()
            change(tensor_in(capsule))
            return capsule

    assert_array_equal(
        rafter.group_index_select([table.view(Exporter)], [[2, 0]])[0], table[[2, 0]]
    )


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "int64", "complex128"])
def test_negative_strides_may_have_been_divided_without_their_sign(dtype):
    table = np.arange(12).astype(dtype).reshape(3, 4)[::-1, ::-2]

    def divide_as_cupy_does(tensor):
        for axis, stride in enumerate(table.strides):
            tensor.strides[axis] = stride % 2**64 // table.itemsize

    assert_selected(table, divide_as_cupy_does)


def test_a_reversed_table_is_selected(kind):
    if kind.is_torch:
        pytest.skip("PyTorch has no negative strides")
    table = np.arange(12, dtype="float32").reshape(3, 4)
    (result,) = rafter.group_index_select([kind.put(table)[::-1, ::-2]], [kind.put([2, 0])])
    assert_array_equal(kind.get(result), table[::-1, ::-2][[2, 0]])


def test_data_may_have_an_offset_and_no_strides():
    def move_back(tensor):
        tensor.data, tensor.byte_offset, tensor.strides = tensor.data - 40, 40, None

    assert_selected(np.arange(24.0).reshape(3, 2, 4), move_back)


@pytest.mark.parametrize("device_type", [PINNED, MANAGED])
def test_a_numpy_array_is_on_the_cpu_in_any_of_cudas_memory(device_type):
    pytest.importorskip("numpy", minversion="2.1")
    values = np.arange(6.0).reshape(3, 2)
    capsule = values.__dlpack__(max_version=(1, 0))
    tensor_in(capsule, b"dltensor_versioned", offset=32).device_type = device_type
    table = np.from_dlpack(SimpleNamespace(__dlpack__=lambda **options: capsule))
    assert table.__dlpack_device__()[0] == device_type
    assert_array_equal(rafter.group_index_select([table], [[2, 0]])[0], values[[2, 0]])


def test_strides_that_cupy_would_round_are_refused():
    pairs = np.ones((4, 3), "float32")[:, :2].view("complex64")
    with pytest.raises(ValueError, match=r"tables\[1\] has strides that are not whole elements"):
        object.__new__(CuPy).views([pairs.copy(), pairs], "tables")


@pytest.mark.parametrize("exchanges", [True, False])
def test_a_slice_of_a_freed_storage_is_refused(torch, device, monkeypatch, exchanges):
    whole, index = torch.ones(4, 3, device=device), torch.tensor([0], device=device)
    monkeypatch.setattr(framework_of(whole), "exchanges", exchanges)
    tables = [torch.ones(4, 3, device=device)[4:], torch.ones(4, 3, device=device)[1:], whole[1:]]
    whole.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match=r"tables\[2\] is sparse, quantised or has no data"):
        rafter.group_index_select(tables, [index[:0], index, index])
