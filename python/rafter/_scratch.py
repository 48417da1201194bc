"""Gives an operation the temporary memory that it asks for."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ._frameworks import Framework


def run_with_scratch(
    operation: Callable[..., int], call: tuple[Any, ...], framework: Framework, beside: Any
) -> None:
    """An operation that needs scratch first only says how much. It is taken beside an array."""
    if count := operation(*call):
        operation(*call, framework.scratch(beside, count))
