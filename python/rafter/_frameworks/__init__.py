"""What differs between NumPy, PyTorch and CuPy. None is imported until its arrays are passed."""

from __future__ import annotations

from .base import Framework, package_of
from .cupy import CuPy
from .numpy import NumPy
from .torch import Torch

__all__ = ["Framework", "framework_named", "framework_of"]

_KINDS: dict[str, type[Framework]] = {"numpy": NumPy, "torch": Torch, "cupy": CuPy}
_by_type: dict[type, Framework] = {}


def framework_named(package: str) -> Framework:
    return _KINDS[package]()


def framework_of(array: object) -> Framework:
    """The framework that a call's results and scratch come from. Lists count as NumPy's."""
    framework = _by_type.get(type(array))
    if framework is None:
        framework = _by_type[type(array)] = framework_named(package_of(array) or "numpy")
    return framework
