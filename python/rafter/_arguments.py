"""Checks of plain arguments. An error names the argument, what was found and what would do."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1
INTEGER_TYPES = {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}


def wrong_type(name: str, value: object, wanted: str) -> TypeError:
    """For a number or a word, which can be shown."""
    return TypeError(f"{name} is {value!r}, but it must be {wanted}")


def wrong_class(name: str, value: object, wanted: str) -> TypeError:
    """For an argument that may be large."""
    kind = type(value)
    return TypeError(f"{name} is a {kind.__module__}.{kind.__name__}, but it must be {wanted}")


def wrong_shape(name: str, array: Any, wanted: str) -> ValueError:
    """Shapes are in brackets, as in the library's own messages."""
    return ValueError(f"{name} has shape {list(array.shape)}, but {wanted}")


def out_of_range(name: str, number: int, least: int, most: int = INT64_MAX) -> ValueError:
    unbounded = most == INT64_MAX and number < least
    wanted = f"at least {least}" if unbounded else f"from {least} to {most}"
    return ValueError(f"{name} is {number}, but it must be {wanted}")


def integer(name: str, value: Any, least: int, most: int = INT64_MAX) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise wrong_type(name, value, "an integer") from None
    if not least <= number <= most:
        raise out_of_range(name, number, least, most)
    return number


def integers(name: str, values: Sequence[Any], least: int) -> list[int]:
    """Naming each item is slow, so that is left until one is wrong."""
    try:
        numbers = list(map(operator.index, values))
    except TypeError:
        numbers = []
    if numbers and least <= min(numbers) and max(numbers) <= INT64_MAX:
        return numbers
    return [integer(f"{name}[{item}]", value, least) for item, value in enumerate(values)]


def optional(name: str, value: Any, least: int, most: int = INT64_MAX) -> int:
    """None gives 0, which is how the library is asked for its default."""
    return 0 if value is None else integer(name, value, least, most)


def flag(name: str, value: Any) -> bool:
    """Anything else, such as "no" or a metric in the wrong position, would pass for True."""
    if value not in (False, True):
        raise wrong_type(name, value, "True or False")
    return bool(value)


def choice(name: str, value: Any, codes: Mapping[Any, int]) -> int:
    """The library's number for a word."""
    try:
        return codes[value]
    except (KeyError, TypeError):
        *others, last = map(repr, codes)
        wanted = f"{', '.join(others)} or {last}"
        raise ValueError(f"{name} is {value!r}, but it must be {wanted}") from None


def groups(name: str, items: Any, count: int | None = None) -> Sequence[Any]:
    """An argument as a list, checked to have one item for each of `count` groups."""
    if not isinstance(items, (list, tuple)):
        # An array would iterate over its rows, and a dict over its keys.
        if not isinstance(items, Iterable) or hasattr(items, "shape") or hasattr(items, "keys"):
            raise wrong_class(name, items, "a list with one item for each group")
        items = list(items)
    if count is not None and len(items) != count:
        raise ValueError(f"{name} has {len(items)} items, but there are {count} groups")
    listed: Sequence[Any] = items
    return listed


def type_name(array: Any) -> str:
    return str(array.dtype).removeprefix("torch.")
