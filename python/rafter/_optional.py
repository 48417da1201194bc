"""Packages that only some of Rafter's modules need."""

from __future__ import annotations

import importlib
from typing import Any


def require(module: str, user: str, distribution: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        advice = f"{user} cannot import {module} ({error}): pip install '{distribution}'"
        kind = ModuleNotFoundError if isinstance(error, ModuleNotFoundError) else ImportError
        raise kind(advice, name=module) from error
