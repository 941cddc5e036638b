"""Lists what a test could assert about a value: its public side, as deep as a reader would follow."""

from __future__ import annotations

import argparse
import ast
import contextlib
import dataclasses
import enum
import functools
import inspect
import io
import math
import operator
import pathlib
import re
import socket
import types
from collections.abc import Callable, Collection, Iterator, Mapping, MappingView, Sequence
from typing import Any

from testcraft_runtime import protocol
from testcraft_runtime.protocol import Access, Test, View
from testcraft_runtime.state import copy_of_containers
from testcraft_runtime.syntax import nodes_in
from testcraft_runtime.worker import calls
from testcraft_runtime.worker.annotations import Types
from testcraft_runtime.worker.fakes import Fake
from testcraft_runtime.worker.literals import MAX_SOURCE_LENGTH, Literals, Unwritable
from testcraft_runtime.worker.sources import function_node

_MAX_CHECKS = 60
_KEYS = 12
_DEPTH = 4
_ITEMS = 4
_LONGEST_REPR = 100
_AFFIX_LENGTH = 40  # of a text that cannot be written whole
_LONGEST_COUNT = 12
_LONGEST_TEXT = 700
_SET_IN_TEXT = re.compile(r"\{b?'[^':{}]*', b?'")
_PLAIN = (type(None), bool, int, float, str, bytes, tuple, frozenset, type)
_MISSING = object()
_VIEWS: dict[View, Callable[[Any], object]] = {
    "len": len,
    "list": list,
    "dict": dict,
    "str": str,
    "read_text": lambda path: path.read_text(encoding="utf-8"),
}
# Each step is how the engine spells it, and how it is taken here.
Step = tuple[Access, Callable[[Any], object]]
# A call that must come before a check, as a root and a path.
Reload = tuple[str, tuple[Step, ...]]
# Takes the value, and the variables of its run.
Predicate = Callable[[Any, dict[str, Any]], object]


class Rank(enum.IntEnum):
    """Which of several things that a test shows it is named after."""

    REFUSAL = 0
    STORED = 1
    SENT = 2
    STATUS = 3


@dataclasses.dataclass
class Check:
    """One possible assertion, in the engine's form and as a predicate that another run can be held to."""

    root: str
    path: tuple[Step, ...]
    test: Test
    passes: Predicate
    is_essential: bool = False
    reload: Reload | None = None
    meaning: tuple[int, str] | None = None

    def holds(self, names: dict[str, Any]) -> bool:
        try:
            if self.reload:
                _follow(names, *self.reload, is_remembered=True)
            value = _follow(names, self.root, self.path, is_remembered=":" in self.root or self.reload is not None)
            return bool(self.passes(value, names))
        except Exception:
            return False

    def to_json(self, *, changed: bool) -> protocol.Check:
        reload = (self.reload[0], [shown for shown, _ in self.reload[1]]) if self.reload else None
        return {
            "root": self.root, "path": [shown for shown, _ in self.path], "test": self.test, "changed": changed,
            "is_essential": self.is_essential, "reload": reload, "meaning": self.meaning,
        }  # fmt: skip


def _follow(names: dict[str, Any], root: str, path: tuple[Step, ...], *, is_remembered: bool) -> Any:
    """Steps that query a database are taken once a run, however many checks share them."""
    value = names["S"][root] if ":" in root else names[root]
    taken = names.setdefault("<steps>", {}) if is_remembered else {}
    for step in path:
        if id(step) not in taken:
            taken[id(step)] = step, step[1](value)
        value = taken[id(step)][1]
    return value


def equal_to(expected: object) -> Predicate:
    return lambda value, _: value == expected


def containing(part: object) -> Predicate:
    return lambda value, _: part in value


@dataclasses.dataclass
class ObservedValue:
    """A value, and the path to it from one of the test's variables. After a step that fails, no check is added."""

    collector: CheckCollector
    root: str
    path: tuple[Step, ...]
    value: Any
    depth: int
    reload: Reload | None = None

    @property
    def exists(self) -> bool:
        return self.value is not _MISSING

    def after(self, call: ObservedValue) -> ObservedValue:
        """The same value, for checks that make the call first."""
        value = self.value if call.exists else _MISSING
        return dataclasses.replace(self, value=value, reload=(call.root, call.path))

    def missing(self) -> ObservedValue:
        return dataclasses.replace(self, value=_MISSING)

    def attribute(self, name: str) -> ObservedValue:
        return self._go({"attribute": name}, operator.attrgetter(name), 1)

    def item(self, key: object) -> ObservedValue:
        shown = self.collector.literals.try_write(key, 60)
        return self._go({"item": shown or "none"}, operator.itemgetter(key if shown else _MISSING), 1)

    def child(self, name: str) -> ObservedValue:
        return self._go({"child": name}, lambda folder: folder / name, 0)

    def view(self, name: View) -> ObservedValue:
        return self._go(name, _VIEWS[name], 0)

    def method(self, name: str, *args: object) -> ObservedValue:
        shown = name, [self.collector.literals.write(arg, 1000) for arg in args]
        return self._go({"method": shown}, operator.methodcaller(name, *args), 0)

    def method_of_literals(self, name: str, *args: str) -> ObservedValue:
        """For arguments that are known to be no secret."""
        return self._go({"method": (name, [{"str": arg} for arg in args])}, operator.methodcaller(name, *args), 0)

    def through(self, function: Any, *args: object) -> ObservedValue:
        literals = self.collector.literals
        shown = literals.symbol_of_known(function), [literals.write(arg) for arg in args]
        return self._go({"through": shown}, lambda value: function(value, *args), 0)

    def _go(self, shown: Access, take: Callable[[Any], object], deeper: int) -> ObservedValue:
        try:
            value = _MISSING if self.value is _MISSING else take(self.value)
        except Exception:
            value = _MISSING
        self.collector.keep_alive(value)
        path = (*self.path, (shown, take))
        return ObservedValue(self.collector, self.root, path, value, self.depth + deeper, self.reload)

    def expect(self, test: Test, passes: Predicate, *, essential: bool = False) -> None:
        if self.value is not _MISSING:
            self.collector.checks.append(Check(self.root, self.path, test, passes, essential, self.reload))

    def expect_literal(self, *, essential: bool = False) -> bool:
        """Compares it whole, if it can be written."""
        checks, before = self.collector.checks, len(self.collector.checks)
        if self.exists:
            self.collector.literal(self)
        for check in checks[before:]:
            check.is_essential = essential
        return len(checks) > before

    def expect_class(self) -> None:
        kind = type(self.value)
        symbol = self.collector.literals.symbol(kind)
        is_private = symbol is None or symbol["path"].startswith("_") or (self.path and "._" in symbol["module"])
        if symbol and kind is not object and not is_private:
            self.expect({"instance": symbol}, lambda value, _: isinstance(value, kind))

    def _is_buried(self) -> bool:
        """A path such as `.body[0][0].sep` follows a structure that any refactoring may change."""
        steps = [protocol.data_of(shown) for shown, _ in self.path]
        positions = [at for at, step in enumerate(steps) if "int" in protocol.data_of(step.get("item"))]
        return len(positions) > 1 and any("attribute" in step for step in steps[positions[1] :])

    def visit(self, *, essential: bool = False) -> None:
        """Lists all that could be asserted here. If `essential`, the first of it belongs in any test."""
        checks, before = self.collector.checks, len(self.collector.checks)
        if self.value is not _MISSING and before < _MAX_CHECKS and not self._is_buried():
            with contextlib.suppress(Exception):  # an object that raises when it is looked at
                self.collector.visit(self)
        if essential and len(checks) > before:
            checks[before].is_essential = True


class CheckCollector:
    """Walks the values of a finished run and collects the checks that hold for them."""

    def __init__(self, known: Types, names: dict[str, Any], roots: list[str]) -> None:
        self.checks: list[Check] = []
        self.literals = known.literals
        self._known = known
        self.names = names
        self._named = {id(names[root]): root for root in reversed(roots) if root in names}
        self._visited: set[int] = set()
        self._files: set[pathlib.Path] = set()
        self._kept: list[object] = []
        self.results: list[object] = []  # of the act

    def at(self, root: str, depth: int = 0) -> ObservedValue:
        """`root` is a variable, or a name to import as `module:name`."""
        is_known = ":" in root or root in self.names
        return ObservedValue(
            self, root, (), _follow(self.names, root, (), is_remembered=False) if is_known else _MISSING, depth
        )

    def of_root(self, root: str, *, is_result: bool = False) -> None:
        """A new record is compared whole, and one that the test has built itself by what has changed."""
        observed = self.at(root)
        self.results += [observed.value] * is_result
        if not dataclasses.is_dataclass(type(observed.value)) or type(observed.value) is Fake:
            observed.visit()
        elif self.variable_of(observed.value) != root:
            self._is_variable(observed)
        else:
            if is_result:
                self.literal(observed)
            self._visited.add(id(observed.value))
            self._object(observed)

    def of_error(self, error: BaseException) -> None:
        """The fields that the project's own exceptions carry."""
        if isinstance(error, SystemExit):
            self.at("error").attribute("code").visit(essential=True)
        if self.literals.is_own(type(error)):
            self._attributes(self.at("error", _DEPTH - 1))

    def of_files(self) -> None:
        """Those in the temporary folder that no variable names. What a program caches is its own affair."""
        folder = self.literals.temp_folder
        files = [path for path in folder.rglob("*") if not path.is_relative_to(folder / ".cache")] if folder else []
        for path in sorted(path for path in files if path.is_file())[:_ITEMS]:
            name = path.relative_to(str(folder)).as_posix()
            # Calendars and mail folders name their files after the host.
            names_host = re.search(rf"[@.]{re.escape(socket.gethostname())}\b", name)
            if not names_host and self.literals.try_write(name) and not self.literals.has_reference:
                self._file(self.at("tmp_path").child(name))

    @contextlib.contextmanager
    def meaning(self, rank: Rank, words: str | None) -> Iterator[None]:
        """Says what the checks that are added inside show, where they do not say so themselves."""
        before = len(self.checks)
        yield
        for check in self.checks[before:] if words else ():
            check.meaning = check.meaning or (int(rank), str(words))

    def variable_of(self, value: object) -> str | None:
        return None if isinstance(value, _PLAIN) else self._named.get(id(value))

    def keep_alive(self, value: object) -> None:
        """Visits are remembered by address, which must not be reused meanwhile."""
        self._kept.append(value)

    def visit(self, observed: ObservedValue) -> None:
        value, owner = observed.value, self.variable_of(observed.value)
        if self._is_variable(observed) and (observed.path or not self.literals.try_write(value)):
            return
        if type(value) is Fake:
            if owner == observed.root and not observed.path and not Fake.is_invented(value):
                calls.add_checks(observed, self._known.watched.get(value.__class__, []))
            return
        if isinstance(value, pathlib.Path) and not observed.path:
            self._file(observed)
        if self.literal(observed) or observed.depth >= _DEPTH or id(value) in self._visited:
            return
        self._visited.add(id(value))
        if self.literals.references and self.literals.references.is_id(value):
            return
        if isinstance(value, float):
            observed.expect("nan", lambda seen, _: math.isnan(seen))
        elif isinstance(value, (str, bytes)):
            self._long_text(observed)
        elif any(recipe.add_checks(observed) for recipe in self._known.recipes):
            return
        elif isinstance(value, (io.StringIO, io.BytesIO)):
            observed.method("getvalue").visit()
        elif isinstance(value, tuple) and hasattr(value, "_fields"):
            self._attributes(observed)
        elif isinstance(value, (list, tuple, dict, set, frozenset)) and not self.literals.is_own(type(value)):
            self._items(observed)
        elif isinstance(value, re.Pattern):
            # What an object matches with is its own affair.
            (observed.missing() if observed.path else observed).attribute("pattern").visit()
        elif inspect.isfunction(value):
            self._wrapper(observed)
        elif not inspect.isroutine(value):
            self._object(observed)

    def _is_variable(self, observed: ObservedValue) -> bool:
        owner = self.variable_of(observed.value)
        # That a getter hands out the object's own list is an accident.
        is_alias = (
            bool(observed.path)
            and type(observed.value) in (list, dict)
            and any(observed.value is each for each in self.results)
        )
        if owner is None or owner == observed.root or is_alias:
            return False
        observed.expect({"same": owner}, lambda seen, names: seen is names[owner])
        return True

    def _wrapper(self, observed: ObservedValue) -> None:
        """What a decorator has put on the function that it returns, such as `cache_info`."""
        borrowed = getattr(vars(observed.value).get("__wrapped__"), "__dict__", ())
        for name, member in list(vars(observed.value).items()):
            if name.startswith("_") or name in borrowed:
                continue
            if not inspect.isfunction(member):
                observed.attribute(name).visit()
            elif not member.__code__.co_argcount and _is_pure_function(member):
                observed.method(name).visit()

    def literal(self, observed: ObservedValue, room: int = MAX_SOURCE_LENGTH) -> bool:
        value = observed.value
        try:
            shown = self.literals.write(value, room)
        except Unwritable:
            return False
        if shown == {"variable": observed.root} and not observed.path:
            return False
        if isinstance(value, str) and _SET_IN_TEXT.search(value):
            return True  # a printed set: its order changes from run to run
        expected = copy_of_containers(value)
        if self.literals.has_float:
            if not _is_flat_numbers(value):
                return False
            observed.expect({"approx": shown}, lambda seen, _: _is_close(seen, expected))
        elif self.literals.has_reference and (references := self.literals.references):
            observed.expect({"equals": shown}, lambda seen, names: seen == references.in_run(expected, names))
        elif value is None or isinstance(value, bool) or "name" in shown:
            observed.expect({"is": shown}, lambda seen, _: seen is value)
        else:
            observed.expect({"equals": shown}, equal_to(expected))
        return True

    def _file(self, observed: ObservedValue) -> None:
        folder, path = self.literals.temp_folder, observed.value
        if not folder or not path.is_relative_to(folder) or path in self._files:
            return
        self._files.add(path)
        if not path.is_file():
            observed.method("exists").visit()
        elif not any(recipe.add_checks(observed) for recipe in self._known.recipes):
            observed.view("read_text").visit(essential=True)

    def _long_text(self, observed: ObservedValue) -> None:
        text = observed.value
        readable, references = text if isinstance(text, str) else text.decode("latin-1"), self.literals.references
        if references and "</" in readable:
            return  # a page's length and markup change with any edit of its template
        starts = [self.literals.private.find(readable), references.find_id(readable) if references else None]
        private = min((start for start in starts if start is not None), default=None)
        # A result is worth more room. Its length would be a number that no reader can check.
        if not observed.path:
            self.literal(observed, _LONGEST_TEXT)
        start, end = text[: _AFFIX_LENGTH if private is None else min(private, _AFFIX_LENGTH)], text[-_AFFIX_LENGTH:]
        if len(start) > 2 and (shown := self.literals.try_write(start)):
            observed.expect({"starts_with": shown}, lambda seen, _: seen.startswith(start))
        if private is None and (shown := self.literals.try_write(end)):
            observed.expect({"ends_with": shown}, lambda seen, _: seen.endswith(end))

    def _items(self, observed: ObservedValue) -> None:
        value = observed.value
        # The length of a tuple is fixed, and a reader cannot check a long count.
        if not isinstance(value, tuple) and len(value) <= _LONGEST_COUNT:
            observed.view("len").visit()
        if isinstance(value, (set, frozenset)):
            return
        keys = (
            list(value)[: _KEYS if self.literals.references else _ITEMS]
            if isinstance(value, dict)
            else list(range(min(len(value), _ITEMS)))
        )
        if not isinstance(value, dict) and len(value) > _ITEMS:
            keys.append(-1)
        for key in keys:
            observed.item(key).visit()

    def _object(self, observed: ObservedValue) -> None:
        value, kind = observed.value, type(observed.value)
        observed.expect_class()
        is_own = self.literals.is_own(kind)
        if is_own and any("__str__" in vars(base) for base in kind.__mro__ if self.literals.is_own(base)):
            text = observed.view("str")
            # Some classes answer with their `repr`.
            if len(str(text.value)) <= _LONGEST_REPR and not str(text.value).startswith((f"{kind.__name__}(", "<")):
                text.visit()
        if isinstance(value, Mapping):
            observed.view("dict").visit()
        elif isinstance(value, (Sequence, MappingView)) or (is_own and isinstance(value, Collection)):
            observed.view("list").visit()
        if is_own or dataclasses.is_dataclass(kind) or isinstance(value, (argparse.Namespace, types.SimpleNamespace)):
            self._attributes(observed)
        elif not observed.path:
            # Of a library's object, only what the module sets is its own doing.
            for name in filter(functools.partial(hasattr, value), self._known.assigned_attributes):
                observed.attribute(name).visit()

    def _attributes(self, observed: ObservedValue) -> None:
        stored = [name for name in getattr(observed.value, "__dict__", ()) if isinstance(name, str)]
        kind: Any = type(observed.value)
        for name in dict.fromkeys([*stored, *_readable(kind, self.literals)]):
            if name.isidentifier() and not name.startswith("_"):
                found = observed.attribute(name)
                if not isinstance(found.value, Iterator):
                    found.visit()


@functools.cache
def _readable(kind: type, literals: Literals) -> list[str]:
    """Slots, fields, and the properties that have no side effect."""
    names = list(getattr(kind, "_fields", ())) if issubclass(kind, tuple) else []
    for base in filter(literals.is_own, kind.__mro__):
        for name, member in vars(base).items():
            getter = member.fget if isinstance(member, property) else getattr(member, "func", None)
            is_property = isinstance(member, (property, functools.cached_property))
            if isinstance(member, types.MemberDescriptorType) or (is_property and _is_pure_getter(getter)):
                names.append(name)
    return names


def _is_pure_getter(getter: object) -> bool:
    node = function_node(getter)
    for child in ast.walk(node) if node else ():
        if isinstance(child, ast.Attribute) and isinstance(child.ctx, ast.Store) and child.attr[0] != "_":
            return False
        if isinstance(child, ast.Return) and child.value and ast.unparse(child.value) == "self":
            return False
        if isinstance(child, ast.Call) and ast.unparse(child.func).endswith("warn"):
            return False
    return True


def _is_pure_function(function: Any) -> bool:
    node = function_node(function)
    if node is None:
        return bool(function.__name__ == "<lambda>")
    effects = (ast.Nonlocal, ast.Global, ast.Delete, ast.Expr)
    has_effect = any(isinstance(child, effects) for statement in node.body for child in ast.walk(statement))
    return not has_effect and bool(nodes_in(node, ast.Return))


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
