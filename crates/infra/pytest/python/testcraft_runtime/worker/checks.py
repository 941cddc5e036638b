"""Lists what a test could assert about a value: its public side, as deep as a reader would follow."""

from __future__ import annotations

import argparse
import ast
import functools
import inspect
import io
import math
import pathlib
import re
import types
from collections.abc import Callable, Collection, Iterator, Mapping, MappingView, Sequence
from dataclasses import dataclass
from typing import Any

from testcraft_runtime.job import Json
from testcraft_runtime.state import copy_of_containers
from testcraft_runtime.worker.literals import Literals, Unwritable
from testcraft_runtime.worker.sources import function_node

_MOST_CHECKS = 60
_DEPTH = 4
_ITEMS = 4
_LONGEST_REPR = 100
_SET_IN_TEXT = re.compile(r"\{b?'[^':{}]*', b?'")
_PLAIN = (type(None), bool, int, float, str, bytes, tuple, frozenset, type)
_VIEWS: dict[str, Callable[[Any], object]] = {
    "len": len,
    "list": list,
    "dict": dict,
    "str": str,
    "read_text": lambda path: path.read_text(encoding="utf-8"),
    "getvalue": lambda stream: stream.getvalue(),
}
# Each step is how the engine spells it, and how it is taken here.
Step = tuple[Json, Callable[[Any], object]]


@dataclass
class Check:
    root: str
    path: tuple[Step, ...]
    test: str
    shown: Json
    expected: Any

    def holds(self, names: dict[str, Any]) -> bool:
        try:
            value = names[self.root]
            for _, take in self.path:
                value = take(value)
            return self._passes(value, names)
        except Exception:
            return False

    def _passes(self, value: Any, names: dict[str, Any]) -> bool:
        if self.test == "equals":
            return bool(value == self.expected)
        if self.test == "approx":
            return _is_close(value, self.expected)
        if self.test == "is":
            return value is self.expected
        if self.test == "same":
            return value is names[self.shown]
        if self.test == "instance":
            return isinstance(value, self.expected)
        if self.test == "nan":
            return math.isnan(value)
        return bool(value.startswith(self.expected) if self.test == "starts_with" else value.endswith(self.expected))

    def to_json(self) -> Json:
        test = self.test if self.test == "nan" else {self.test: self.shown}
        return {"root": self.root, "path": [shown for shown, _ in self.path], "test": test}


class Snapshot:
    def __init__(self, literals: Literals, names: dict[str, Any], roots: list[str]) -> None:
        self.checks: list[Check] = []
        self._literals = literals
        self._names = names
        self._named = {id(names[root]): root for root in reversed(roots) if root in names}
        self._visited: set[int] = set()

    def of_root(self, root: str) -> None:
        self._visit(root, (), self._names[root], 0)

    def of_error(self, error: BaseException) -> None:
        """The fields that the project's own exceptions carry."""
        if self._literals.is_own(type(error)):
            self._attributes("error", (), error, _DEPTH - 1)

    def of_exit(self, error: SystemExit) -> None:
        self._attribute("error", (), error, "code", 0)

    def _add(self, root: str, path: tuple[Step, ...], test: str, shown: Json, expected: object) -> None:
        self.checks.append(Check(root, path, test, shown, expected))

    def _visit(self, root: str, path: tuple[Step, ...], value: Any, depth: int) -> None:
        if len(self.checks) >= _MOST_CHECKS:
            return
        owner = None if isinstance(value, _PLAIN) else self._named.get(id(value))
        if owner not in (None, root):
            self._add(root, path, "same", owner, None)
            if not self._literals.try_write(value) or path:
                return
        if isinstance(value, pathlib.Path) and not path:
            self._file(root, value)
        if self._literal(root, path, value) or depth >= _DEPTH or id(value) in self._visited:
            return
        self._visited.add(id(value))
        if isinstance(value, float):
            self._add(root, path, "nan", None, None)
        elif isinstance(value, (str, bytes)):
            self._long_text(root, path, value)
        elif isinstance(value, (io.StringIO, io.BytesIO)):
            self._view(root, path, "getvalue", value, depth)
        elif isinstance(value, (list, tuple, dict, set, frozenset)) and not self._literals.is_own(type(value)):
            self._items(root, path, value, depth)
        elif isinstance(value, re.Pattern):
            self._attribute(root, path, value, "pattern", depth)
        elif not inspect.isroutine(value):
            self._object(root, path, value, depth)

    def _literal(self, root: str, path: tuple[Step, ...], value: Any) -> bool:
        try:
            shown = self._literals.write(value)
        except Unwritable:
            return False
        if isinstance(value, str) and _SET_IN_TEXT.search(value):
            return True  # a printed set: its order changes from run to run
        if self._literals.has_float:
            if not _is_flat_numbers(value):
                return False
            self._add(root, path, "approx", shown, copy_of_containers(value))
        elif value is None or isinstance(value, bool) or "name" in shown:
            self._add(root, path, "is", shown, value)
        else:
            self._add(root, path, "equals", shown, copy_of_containers(value))
        return True

    def _file(self, root: str, path: pathlib.Path) -> None:
        folder = self._literals.temp_folder
        if folder and path.is_relative_to(folder) and path.is_file():
            self._view(root, (), "read_text", path, 0)

    def _long_text(self, root: str, path: tuple[Step, ...], text: Any) -> None:
        if self._literals.try_write(text, 1 << 20) is None:
            return
        self._view(root, path, "len", text, 0)
        for test, part in (("starts_with", text[:40]), ("ends_with", text[-40:])):
            self._add(root, path, test, self._literals.write(part), part)

    def _view(self, root: str, path: tuple[Step, ...], view: str, value: object, depth: int) -> None:
        try:
            seen = _VIEWS[view](value)
        except Exception:
            return
        self._keep_alive(seen)
        if view != "str" or len(str(seen)) <= _LONGEST_REPR:
            self._visit(root, (*path, (view, _VIEWS[view])), seen, depth)

    def _keep_alive(self, value: object) -> None:
        """Visits are remembered by address, which must not be reused meanwhile."""
        self._names.setdefault("_kept", []).append(value)

    def _items(self, root: str, path: tuple[Step, ...], value: Any, depth: int) -> None:
        self._view(root, path, "len", value, depth)
        if isinstance(value, (set, frozenset)):
            return
        keys = list(value)[:_ITEMS] if isinstance(value, dict) else list(range(min(len(value), _ITEMS)))
        if not isinstance(value, dict) and len(value) > _ITEMS:
            keys.append(-1)
        for key in keys:
            shown = self._literals.try_write(key, 60)
            if shown is not None:
                step = ({"item": shown}, functools.partial(_item, key))
                self._visit(root, (*path, step), value[key], depth + 1)

    def _object(self, root: str, path: tuple[Step, ...], value: Any, depth: int) -> None:
        kind = type(value)
        symbol = self._literals.symbol(kind)
        if symbol and kind is not object and not symbol["path"].startswith("_"):
            self._add(root, path, "instance", symbol, kind)
        is_own = self._literals.is_own(kind)
        if is_own and any("__str__" in vars(base) for base in kind.__mro__ if self._literals.is_own(base)):
            self._view(root, path, "str", value, depth)
        if isinstance(value, Mapping):
            self._view(root, path, "dict", value, depth)
        elif isinstance(value, (Sequence, MappingView)) or (is_own and isinstance(value, Collection)):
            self._view(root, path, "list", value, depth)
        if is_own or isinstance(value, (argparse.Namespace, types.SimpleNamespace)):
            self._attributes(root, path, value, depth)

    def _attributes(self, root: str, path: tuple[Step, ...], value: object, depth: int) -> None:
        stored = [name for name in getattr(value, "__dict__", ()) if isinstance(name, str)]
        kind: Any = type(value)
        for name in dict.fromkeys([*stored, *_readable(kind, self._literals)]):
            if name.isidentifier() and not name.startswith("_"):
                self._attribute(root, path, value, name, depth)

    def _attribute(self, root: str, path: tuple[Step, ...], value: object, name: str, depth: int) -> None:
        try:
            found = getattr(value, name)
        except Exception:
            return
        self._keep_alive(found)
        if not isinstance(found, Iterator):
            self._visit(root, (*path, ({"attribute": name}, functools.partial(_field, name))), found, depth + 1)


def _item(key: object, container: Any) -> object:
    return container[key]


def _field(name: str, owner: object) -> object:
    return getattr(owner, name)


@functools.cache
def _readable(kind: type, literals: Literals) -> list[str]:
    """Slots, fields, and the properties that only look."""
    names = list(getattr(kind, "_fields", ())) if issubclass(kind, tuple) else []
    for base in filter(literals.is_own, kind.__mro__):
        for name, member in vars(base).items():
            getter = member.fget if isinstance(member, property) else getattr(member, "func", None)
            is_property = isinstance(member, (property, functools.cached_property))
            if isinstance(member, types.MemberDescriptorType) or (is_property and _only_looks(getter)):
                names.append(name)
    return names


def _only_looks(getter: object) -> bool:
    node = function_node(getter)
    for child in ast.walk(node) if node else ():
        if isinstance(child, ast.Attribute) and isinstance(child.ctx, ast.Store) and child.attr[0] != "_":
            return False
        if isinstance(child, ast.Return) and child.value and ast.unparse(child.value) == "self":
            return False
        if isinstance(child, ast.Call) and ast.unparse(child.func).endswith("warn"):
            return False
    return True


def _is_flat_numbers(value: Any) -> bool:
    if isinstance(value, float):
        return True
    items = value.values() if type(value) is dict else value if type(value) in (list, tuple) else [None]
    return all(type(item) in (int, float) for item in items)


def _is_close(value: Any, expected: Any) -> bool:
    """As `pytest.approx` judges."""
    if isinstance(expected, dict):
        return value.keys() == expected.keys() and all(_is_close(value[k], expected[k]) for k in expected)
    if isinstance(expected, (list, tuple)):
        return len(value) == len(expected) and all(map(_is_close, value, expected))
    return bool(value == expected or abs(value - expected) <= max(1e-6 * abs(expected), 1e-12))
