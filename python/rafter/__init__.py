"""GPU kernels that run at the hardware's limit, with the same API on the CPU.

Functions take NumPy, PyTorch or CuPy arrays, and return the same kind on the same device. On a GPU
they enqueue their work on the framework's current stream and do not wait for it.
"""

from . import _native, cufinufft, finufft
from ._addmm import addmm
from ._devices import Bandwidth, Device, Rate, bandwidth, devices
from ._index import group_index_add, group_index_select
from ._nufft import NufftInfo
from ._queues import check, synchronize
from ._vpq import VPQ

__version__: str = _native.VERSION

__all__ = [
    "VPQ",
    "Bandwidth",
    "Device",
    "NufftInfo",
    "Rate",
    "addmm",
    "bandwidth",
    "check",
    "cufinufft",
    "devices",
    "finufft",
    "group_index_add",
    "group_index_select",
    "synchronize",
]

# Pickles name a class by its module, and the private ones may be renamed.
for _class in (VPQ, Bandwidth, Device, NufftInfo, Rate):
    _class.__module__ = __name__
