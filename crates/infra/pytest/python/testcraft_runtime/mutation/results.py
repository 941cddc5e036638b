"""Other results of the same type. An assertion that holds for all of them checks no more than the type."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

COUNT = 4
_MAX_DEPTH = 4
_CONTAINERS = (list, tuple, set, frozenset)


def other(value: Any, way: int) -> object:
    """A near one, the empty one, one whose parts are empty, or a far one. For other types, None."""
    kind = type(value)
    if value is None:
        return True
    if isinstance(value, Iterator):
        return iter(())
    if kind not in (bool, int, float, str, bytes, dict, *_CONTAINERS):
        return None
    if way == 0:
        return _near(value, _MAX_DEPTH)
    if way == 1:
        return kind()
    if way == 2:
        return _emptied(value, _MAX_DEPTH)
    if kind in (int, float):
        return -abs(value) - 1
    if kind in (str, bytes, list, tuple):
        return value[::-1] * 2
    return True if kind is bool else kind(list(value.items() if kind is dict else value)[1:])


def _near(value: Any, depth: int) -> object:
    kind = type(value)
    if kind is bool:
        return not value
    if kind in (int, float):
        return value + 1
    if kind in (str, bytes):
        return value + ("~" if kind is str else b"~")
    if kind is dict and depth:
        return {key: _near(item, depth - 1) for key, item in value.items()} or {"~": "~"}
    if kind in _CONTAINERS and depth:
        return kind([_near(item, depth - 1) for item in value] or ["~"])
    return "~" if value is None else None


def _emptied(value: Any, depth: int) -> object:
    kind = type(value)
    if kind is dict and depth:
        return {key: _emptied(item, depth - 1) for key, item in value.items()}
    if kind in _CONTAINERS and depth:
        return kind(_emptied(item, depth - 1) for item in value)
    return kind() if kind in (bool, int, float, str, bytes) else value
