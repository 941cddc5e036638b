"""Reads the types of `protocol.py` at run time, to check messages against them and to make examples of them."""

import functools
import types
import typing
from collections.abc import Sequence

from testcraft_runtime import protocol

_UNIONS = (typing.Union, types.UnionType)
_SCALARS = {bool: True, int: 1, float: 1.5, str: "a", type(None): None}
# Any other dictionary whose keys are all optional is an enum.
_OPTIONAL_RECORDS = (protocol.Observation,)


@functools.cache
def _fields(kind):
    return typing.get_type_hints(kind, vars(protocol))


def assert_conforms(value, kind):
    assert _conforms(value, kind), f"not a {kind.__name__}: {value}"


def _conforms(value, kind):
    origin, args = typing.get_origin(kind), typing.get_args(kind)
    if typing.is_typeddict(kind):
        if not isinstance(value, dict) or not kind.__required_keys__ <= value.keys() <= _fields(kind).keys():
            return False
        is_enum = not kind.__required_keys__ and kind not in _OPTIONAL_RECORDS
        return (len(value) == 1 or not is_enum) and all(_conforms(value[key], _fields(kind)[key]) for key in value)
    if origin in _UNIONS:
        return any(_conforms(value, option) for option in args)
    if origin is typing.Literal:
        return value in args
    if origin is tuple:
        return isinstance(value, list) and len(value) == len(args) and all(map(_conforms, value, args))
    if origin in (list, Sequence):
        return isinstance(value, list) and all(_conforms(item, args[0]) for item in value)
    if origin is dict:
        return isinstance(value, dict) and all(_conforms(item, args[1]) for item in value.values())
    return type(value) is kind or (kind is float and type(value) is int)


def examples(kind, expanded):
    """Values that together show every variant and field. A type in `expanded` gets one small example only."""
    origin, args = typing.get_origin(kind), typing.get_args(kind)
    if kind in _SCALARS:
        return [_SCALARS[kind]]
    if kind in expanded:
        return [_smallest(kind)]
    if origin is typing.Literal or typing.is_typeddict(kind):
        expanded.add(kind)
    if origin is typing.Literal:
        return list(args)
    if origin in _UNIONS:
        return _distinct(example for option in args for example in examples(option, expanded))
    if origin is tuple:
        return _rows(args, expanded)
    if origin in (list, Sequence):
        return [examples(args[0], expanded)]
    if origin is dict:
        return [{"a": example} for example in examples(args[1], expanded)]
    fields = _fields(kind)
    if not kind.__required_keys__:
        return [{key: example} for key, field in fields.items() for example in examples(field, expanded)]
    return [dict(zip(fields, row, strict=False)) for row in _rows(fields.values(), expanded)]


def _distinct(values):
    return list({repr(value): value for value in values}.values())


def _rows(kinds, expanded):
    columns = [examples(kind, expanded) for kind in kinds]
    return [
        [column[row] if row < len(column) else _smallest(kind) for kind, column in zip(kinds, columns, strict=False)]
        for row in range(max(map(len, columns)))
    ]


def _smallest(kind):
    origin, args = typing.get_origin(kind), typing.get_args(kind)
    if typing.is_typeddict(kind):
        keys = [key for key in _fields(kind) if key in kind.__required_keys__] or list(_fields(kind))[:1]
        return {key: _smallest(_fields(kind)[key]) for key in keys}
    if origin in _UNIONS:
        return None if type(None) in args else _smallest(args[0])
    if origin is tuple:
        return list(map(_smallest, args))
    return args[0] if origin is typing.Literal else {list: [], Sequence: [], dict: {}, **_SCALARS}[origin or kind]
