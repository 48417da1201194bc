"""Checks of plain arguments, whose errors name them."""

from __future__ import annotations

import operator
from typing import Any

INT64_MAX = 2**63 - 1
INTEGER_TYPES = {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}


def integer(name: str, value: Any, least: int, most: int = INT64_MAX) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} is {value!r}, but it must be an integer") from None
    if not least <= number <= most:
        unbounded = most == INT64_MAX and number < least
        wanted = f"at least {least}" if unbounded else f"from {least} to {most}"
        raise ValueError(f"{name} is {number}, but it must be {wanted}")
    return number


def optional(name: str, value: Any, least: int, most: int = INT64_MAX) -> int:
    """None gives 0, which is how the library is asked for its default."""
    return 0 if value is None else integer(name, value, least, most)


def flag(name: str, value: Any) -> bool:
    """Anything else, such as a metric in the wrong position, would pass for True."""
    if value not in (False, True):
        raise TypeError(f"{name} is {value!r}, but it must be True or False")
    return bool(value)


def type_name(array: Any) -> str:
    return str(array.dtype).removeprefix("torch.")
