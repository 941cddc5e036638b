"""Reads from a crash which value the code could not use, and what it wanted in that place.

This works at any depth and in any module, where a guess from the source has to stop after a few calls.
"""

from __future__ import annotations

import builtins
import re
import zlib

from testcraft_runtime import errors
from testcraft_runtime.protocol import Misfit, Type, Wanted
from testcraft_runtime.worker import templates
from testcraft_runtime.worker.annotations import Types, function_type, union
from testcraft_runtime.worker.usage import ANY_DICT, ANY_LIST, COMMON_ATTRIBUTES, WITH_ATTRIBUTES, attributes_of

_GIVEN: dict[str, Type] = {
    "int": "int", "float": "float", "bool": "bool", "str": "str", "string": "str", "bytes": "bytes",
    "list": ANY_LIST, "tuple": {"many": "any"}, "dict": ANY_DICT,
}  # fmt: skip
# Python's messages, each with the name of the type that it was given as its first group.
_WANTED: list[tuple[str, Type]] = [
    (r"'(\w+)' (?:object )?is not iterable|of type '(\w+)' has no len", {"union": [ANY_LIST, "str", ANY_DICT]}),
    (r"'(\w+)' object (?:is not subscriptable|does not support item)", {"union": [ANY_DICT, ANY_LIST]}),
    (r"^(string|list|tuple) indices must be integers.*'?str|must be a mapping, not (\w+)", ANY_DICT),
    (r"'(\w+)' object is not callable", function_type(None)),
    (r"bytes-like object is required, not '(\w+)'|concat (str) to bytes|must be bytes.*, not '?(\w+)", "bytes"),
    (
        r"(?:must be|expected) (?:a )?str.*(?:not|got|,) '?(\w+)|concatenate str \(not .(\w+)|unhashable type: '(\w+)'",
        "str",
    ),
    (r"'(\w+)' object cannot be interpreted as an integer|indices must be integers.*not '?(\w+)", "int"),
    (r"real number, not '?(\w+)|(?:unsupported operand|not supported between).*'(str|list|dict|bytes)'", "int"),
]
_UNPACKS = re.compile(r"values to unpack \(expected (\d)|cannot unpack non-iterable")
_NO_NUMBER = re.compile(r"(?:for int\(\) with base \d+|string to float): '([^'\\]+)'$")
_MAX_CLASSES = 3
_MAX_NAMES = 4


def of_error(error: BaseException, types: Types) -> Misfit | None:
    last = errors.tracebacks(error)[-1]
    found = None if errors.is_raise(last) else _read(error, types)
    if found is None:
        return None
    given, wanted = found
    return {
        "place": zlib.crc32(f"{last.tb_frame.f_code.co_name}:{last.tb_lineno}:{wanted.get('key')}".encode()),
        "given": given,
        "wanted": wanted,
    }


def _read(error: BaseException, types: Types) -> tuple[Type, Wanted] | None:
    message, write = errors.message_of(error), types.literals.try_write
    if isinstance(error, KeyError):
        key = write(error.args[0], 60) if error.args else None
        return (ANY_DICT, {"key": key}) if key else None
    if isinstance(error, AttributeError):
        lacking = re.search(r"'(\w+)' object has no attribute '(\w+)'", message)
        if not lacking or lacking[1] not in _GIVEN:
            return None
        value = write(getattr(error, "obj", None), 200)
        kinds = _having(lacking[2], types)
        if not kinds and (missing := write(lacking[2])):  # the input may be the name, as for `getattr`
            names = [each for each in dir(getattr(builtins, lacking[1], str)) if each[0] != "_"]
            names.sort(key=lambda each: not each.startswith("is"))
            return {"one_of": [missing]}, {"kind": templates.one_of(*names[:_MAX_NAMES])}
        given: Type = {"one_of": [value]} if value and value != "none" else _GIVEN[lacking[1]]
        return (given, {"kind": union(kinds)}) if kinds else None
    if message.startswith("<lambda>() "):
        return function_type(None), {"kind": function_type(None)}
    if unpacked := _UNPACKS.search(message):
        return {"union": ["str", "int", _GIVEN["tuple"], ANY_LIST]}, {
            "kind": {"tuple": ["any"] * int(unpacked[1] or 2)}
        }
    if (text := _NO_NUMBER.search(message)) and (value := write(text[1])):
        return {"one_of": [value]}, {"kind": {"one_of": [{"str": "12"}]}}
    for pattern, wanted in _WANTED if isinstance(error, TypeError) else ():
        if (found := re.search(pattern, message)) and (name := next(filter(None, found.groups()))) in _GIVEN:
            return _GIVEN[name], {"kind": wanted}
    return None


def _having(attribute: str, types: Types) -> list[Type]:
    standard = [kind for kind in WITH_ATTRIBUTES if hasattr(kind, attribute) and attribute not in COMMON_ATTRIBUTES][:2]
    own = [kind for kind in types.classes if attribute in attributes_of(kind)][:_MAX_CLASSES]
    return [kind for kind in map(types.of_class, [*standard, *own]) if kind != "unbuildable"]
