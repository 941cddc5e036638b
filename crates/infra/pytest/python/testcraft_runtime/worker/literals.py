"""Turns a runtime value into the engine's `Value` tree, from which source code can be written."""

from __future__ import annotations

import dataclasses
import datetime
import enum
import functools
import importlib
import math
import pathlib
import sys
import types
import uuid
from collections import deque
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from typing import Any

from testcraft_runtime.project import Project, file_of
from testcraft_runtime.protocol import Symbol, Value
from testcraft_runtime.worker.application.references import References
from testcraft_runtime.worker.fakes import Fake
from testcraft_runtime.worker.private import PrivateText

HELPERS = "testcraft_helpers"  # the module that stands for the test file; to the engine it has no name
MAX_SOURCE_LENGTH = 320  # about this many characters of source


class Unwritable(Exception):
    """The value has no short, faithful spelling."""


def name(module: str, path: str) -> Symbol:
    return {"module": module, "path": path}


def make(module: str, path: str, *args: Value, **keywords: Value) -> Value:
    return {"make": {"callee": name(module, path), "args": args, "keywords": list(keywords.items())}}


def temp(path: str) -> Value:
    """A path in the test's temporary folder."""
    return {"temp": {"name": path, "content": None}}


class Literals:
    """Writes values for one module. It refuses those that are long, private or impossible to import."""

    def __init__(self, project: Project, target: types.ModuleType) -> None:
        self.project = project
        self.private = PrivateText(project)
        self.temp_folder: pathlib.Path | None = None
        self.has_float = False
        self.references: References | None = None  # to the rows of the case that is being looked at
        self.has_reference = False
        self._target = target
        self._room = 0
        self._symbols: dict[int, tuple[object, Symbol | None]] = {}

    def write(self, value: object, room: int = MAX_SOURCE_LENGTH) -> Value:
        self._room, self.has_float, self.has_reference = room, False, False
        if type(value) is int and -100_000 < value < 100_000:
            return {"int": value}
        try:
            return self._write(value)
        except Exception as error:  # a proxy may raise at any look
            raise Unwritable from error

    def try_write(self, value: object, room: int = MAX_SOURCE_LENGTH) -> Value | None:
        try:
            return self.write(value, room)
        except Unwritable:
            return None

    def write_each(self, values: Iterable[object], room: int = MAX_SOURCE_LENGTH) -> list[Value]:
        """Leaves out those that cannot be written."""
        return [written for value in values if (written := self.try_write(value, room))]

    def symbol(self, value: Any) -> Symbol | None:
        """How a class or function is imported, or None."""
        if id(value) not in self._symbols:
            self._symbols[id(value)] = value, self._find_symbol(value)
        return self._symbols[id(value)][1]

    def symbol_of_known(self, value: object) -> Symbol:
        """As `symbol`, for a helper or a library's public name, which can always be imported."""
        symbol = self.symbol(value)
        if symbol is None:
            raise Unwritable
        return symbol

    def is_own(self, value: object) -> bool:
        """Whether the project defines this class or function."""
        home = getattr(value, "__module__", None)
        return home == HELPERS or self.project.is_source(file_of(sys.modules.get(home or "")))

    @functools.cached_property
    def constants(self) -> dict[int, tuple[object, Symbol]]:
        """By their addresses, the objects of the project's classes that have a public name, such as a sentinel."""
        found: dict[int, tuple[object, Symbol]] = {}
        for module in [self._target, *self.project.modules()]:
            for path, value in (
                list(vars(module).items()) if "._" not in module.__name__ or module is self._target else ()
            ):
                kind = type(value)
                is_constant = path[:1].isupper() and kind.__module__ == module.__name__
                if is_constant and not issubclass(kind, (type, enum.Enum, int, float, str, bytes, list, dict, set)):
                    found.setdefault(id(value), (value, name(module.__name__, path)))
        return found

    def _find_symbol(self, value: Any) -> Symbol | None:
        home, path = getattr(value, "__module__", None), getattr(value, "__qualname__", None)
        if not isinstance(home, str) or not isinstance(path, str):
            return None
        if home == HELPERS:
            return name("", path)
        if home != self._target.__name__ and any(part.startswith("_") for part in path.split(".")):
            return None
        parts = home.split(".")
        public = [".".join(parts[:end]) for end in range(len(parts), 0, -1)]
        public = [module for module in public if "._" not in f".{module}"]
        if not self.is_own(value):  # people import a library's names from as high up as they can
            public.reverse()
        for module in [*public, home.lstrip("_"), home]:
            found: object = sys.modules.get(module)
            if self.project.owns(file_of(found)) and not self.project.is_source(file_of(found)):
                return None
            for attribute in path.split("."):
                found = getattr(found, attribute, None)
            if found is value:
                return name(module, path)
        return None

    def _spend(self, characters: int) -> None:
        self._room -= characters
        if self._room < 0:
            raise Unwritable

    def _write(self, value: Any) -> Value:
        self._spend(4)
        kind = type(value)
        if value is None:
            return "none"
        if kind is Fake:
            raise Unwritable
        if self.references and (reference := self._reference(self.references, value)):
            self.has_reference = True
            return reference
        # A record is spelled out, or a test would pass whatever the constant came to hold.
        is_nameable = kind.__module__ != "builtins" and not (hasattr(kind, "_fields") or dataclasses.is_dataclass(kind))
        if is_nameable and (constant := self.constants.get(id(value))):
            self._spend(len(constant[1]["path"]))
            return {"name": constant[1]}
        if kind is bool:
            return {"bool": value}
        if isinstance(value, enum.Enum):
            return self._member(value)
        if isinstance(value, (int, float)):
            return self._number(value)
        if isinstance(value, (str, bytes, bytearray)):
            return self._text(value)
        if isinstance(value, tuple) and hasattr(kind, "_fields"):
            return self._construction(kind, dict(zip(kind._fields, value)))
        if isinstance(value, (list, tuple, set, frozenset, dict)) and not self._has_own_equality(kind):
            return self._container(value)
        if isinstance(value, (type, types.FunctionType, types.BuiltinFunctionType)):
            return {"name": self._symbol_or_fail(value)}
        if dataclasses.is_dataclass(value):
            return self._dataclass(value)
        return self._standard(value)

    def _reference(self, references: References, value: object) -> Value | None:
        if isinstance(value, str) and references.find_id(value) is not None:
            self._text(value)
            found = references.of_text(value)
        elif references.is_id(value):
            found = references.of_id(value)
        elif isinstance(value, bytes) and references.find_id(value.decode("latin-1")) is not None:
            found = None
        else:
            row = references.row_for(value)
            return {"variable": row.variable} if row else None
        if found is None:
            raise Unwritable
        return found

    def _has_own_equality(self, kind: type) -> bool:
        return self.is_own(kind) and isinstance(kind.__eq__, types.FunctionType)

    def _symbol_or_fail(self, value: object) -> Symbol:
        symbol = self.symbol_of_known(value)
        self._spend(len(symbol["path"]))
        return symbol

    def _member(self, member: enum.Enum) -> Value:
        symbol = self._symbol_or_fail(type(member))
        if not (member.name or "").isidentifier():
            return make(symbol["module"], symbol["path"], self._write(member.value))
        return {"name": name(symbol["module"], f"{symbol['path']}.{member.name}")}

    def _number(self, value: float) -> Value:
        if isinstance(value, int):
            self._spend(value.bit_length() // 3)
            return {"int": int(value)} if value.bit_length() < 63 else {"code": str(int(value))}
        if math.isnan(value):
            raise Unwritable
        if math.isinf(value):
            return make("builtins", "float", {"str": repr(float(value))})
        self.has_float = self.has_float or (len(repr(float(value))) > 10 and not _is_whole(value))
        return {"float": float(value)}

    def _text(self, value: str | bytes | bytearray) -> Value:
        self._spend(len(value))
        text = str.__str__(value) if isinstance(value, str) else value.decode("latin-1")
        if self.private.find(text) is not None:
            raise Unwritable
        if not isinstance(value, str):
            return {"bytes": list(value)}
        if not text.isascii() and any("\ud800" <= character <= "\udfff" for character in text):
            raise Unwritable
        return {"str": text}

    def _container(self, value: Any) -> Value:
        if isinstance(value, dict):
            return {"dict": [(self._write(key), self._write(item)) for key, item in dict.items(value)]}
        items = [self._write(item) for item in value]
        if isinstance(value, (set, frozenset)):
            return {"set": sorted(items, key=repr)}
        return {"list": items} if isinstance(value, list) else {"tuple": items}

    def _dataclass(self, value: Any) -> Value:
        fields = dataclasses.fields(value)
        if not value.__dataclass_params__.eq or any(not f.init or f.name.startswith("_") for f in fields):
            raise Unwritable
        if any(field._field_type.name == "_FIELD_INITVAR" for field in value.__dataclass_fields__.values()):
            raise Unwritable
        given = {f.name: getattr(value, f.name) for f in fields if not _is_default(f, getattr(value, f.name))}
        return self._construction(type(value), given)

    def _construction(self, kind: type, fields: dict[str, object]) -> Value:
        symbol = self._symbol_or_fail(kind)
        self._spend(sum(map(len, fields)))
        keywords = [(field, self._write(value)) for field, value in fields.items()]
        return {"make": {"callee": symbol, "args": [], "keywords": keywords}}

    def _standard(self, value: Any) -> Value:
        kind = type(value)
        self._spend(16)
        if kind is Decimal and value.is_finite():
            return make("decimal", "Decimal", self._write(str(value)))
        if kind is Fraction:
            return make("fractions", "Fraction", self._write(value.numerator), self._write(value.denominator))
        if kind is datetime.timedelta:
            return _duration(value)
        if kind is datetime.date:
            return make("datetime", "date", *_ints(value.year, value.month, value.day))
        if kind in (datetime.datetime, datetime.time):
            return self._moment(value)
        if kind is datetime.timezone:
            utc: Value = {"name": name("datetime", "timezone.utc")}
            return make("datetime", "timezone", _duration(value.utcoffset(None))) if value.utcoffset(None) else utc
        if kind is uuid.UUID:
            return make("uuid", "UUID", {"str": str(value)})
        if kind is range:
            return make("builtins", "range", *_ints(value.start, value.stop, *[value.step][: value.step != 1]))
        if kind is complex:
            return make("builtins", "complex", self._number(value.real), self._number(value.imag))
        if kind is deque:
            return make("collections", "deque", self._write(list(value)))
        if isinstance(value, pathlib.Path):
            return self._path(value)
        raise Unwritable

    def _moment(self, value: Any) -> Value:
        clock = [value.hour, value.minute, value.second, value.microsecond]
        is_date = isinstance(value, datetime.datetime)
        while len(clock) > 2 and not clock[-1]:
            clock.pop()
        numbers = [value.year, value.month, value.day, *(clock if any(clock) else [])] if is_date else clock
        zone = {"tzinfo": self._write(value.tzinfo)} if value.tzinfo else {}
        return make("datetime", type(value).__name__, *_ints(*numbers), **zone)

    def _path(self, path: pathlib.Path) -> Value:
        if self.temp_folder and path.is_relative_to(self.temp_folder):
            relative = path.relative_to(self.temp_folder).as_posix()
            return temp("" if relative == "." else relative)
        return make("pathlib", "Path", self._write(path.as_posix()))


class Symbols(dict[str, object]):
    """The object for each `module:name`."""

    def __missing__(self, key: str) -> object:
        module, _, attribute = key.partition(":")
        self[key] = getattr(importlib.import_module(module or HELPERS), attribute)
        return self[key]


def _is_whole(number: float) -> bool:
    """A timestamp, say, around which a relative tolerance would span half an hour."""
    return float(number).is_integer() and 1e8 < number < 1e11


def _ints(*numbers: int) -> list[Value]:
    return [{"int": number} for number in numbers]


def _duration(value: datetime.timedelta) -> Value:
    sign, size = (-1, -value) if value.days < 0 else (1, value)
    minutes, seconds = divmod(size.seconds, 60)
    hours, minutes = divmod(minutes, 60)
    parts = dict(days=size.days, hours=hours, minutes=minutes, seconds=seconds, microseconds=size.microseconds)
    keywords: dict[str, Value] = {unit: {"int": sign * count} for unit, count in parts.items() if count}
    return make("datetime", "timedelta", **keywords) if keywords else make("datetime", "timedelta", {"int": 0})


def _is_default(field: dataclasses.Field[Any], value: object) -> bool:
    if field.default_factory in (list, dict, set):
        return bool(value == field.default_factory())
    return type(value) is type(field.default) and (value is field.default or bool(value == field.default))
