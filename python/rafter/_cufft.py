"""Finds NVIDIA's pip package of cuFFT where the library cannot: anywhere on `sys.path`."""

from __future__ import annotations

import ctypes
import os
import sys

# Of CUDA 13 and 12. nvJitLink is its own package, which cuFFT finds only if they share a folder.
_RELEASES = (
    ("cu13/lib/libcufft.so.12", "cu13/lib/libnvJitLink.so.13"),
    ("cufft/lib/libcufft.so.11", "nvjitlink/lib/libnvJitLink.so.12"),
)


def _copies(file: str) -> list[str]:
    paths = (os.path.join(folder, "nvidia", file) for folder in sys.path if isinstance(folder, str))
    return [path for path in paths if os.path.isfile(path)]


def _loads(path: str) -> bool:
    try:
        ctypes.CDLL(path)
    except OSError:
        return False
    return True


def load() -> bool:
    """Whether one was loaded. It stays so, and the library then finds it by its name."""
    for cufft, linker in _RELEASES:
        if paths := _copies(cufft):
            any(map(_loads, _copies(linker)))
            if any(map(_loads, paths)):
                return True
    return False
