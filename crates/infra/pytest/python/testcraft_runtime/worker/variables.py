"""Variables of modules that the code changes. Each test gets them as they were after the import."""

from __future__ import annotations

import ast
import copy
import itertools
import os
import re
import sys
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from testcraft_runtime.mutation.labels import snake
from testcraft_runtime.project import file_of
from testcraft_runtime.protocol import Symbol
from testcraft_runtime.state import LARGEST_WATCHED, names_a_cache
from testcraft_runtime.syntax import callee_name, parse_file
from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.helpers import Code, attribute_patch
from testcraft_runtime.worker.related import Function, source_of
from testcraft_runtime.worker.sources import function_node

_CHANGING = r"append|appendleft|add|update|pop\w*|clear|remove|discard|setdefault|extend|insert|sort"
_CHANGES = rf"\b{{0}}(\[[^=\n]*\])+ *[-+|]?= |\bdel {{0}}\[|\b{{0}}(\[[^=\n]*\])*\.({_CHANGING})\(|\bnext\({{0}}\b"
_ASSIGNS = r"\b{0} *[-+|]?= "
_OWN_FIXTURE = """
    @pytest.fixture(autouse=True)
    def {name}(monkeypatch):
        {name} = {first_value}
    {patches}    return {name}
"""
_SHARED_FIXTURE = """
    @pytest.fixture(autouse=True)
    def {name}(monkeypatch):
    {patches}"""
_READS_A_VARIABLE = re.compile(r"(?:environ\.get|getenv)\('(\w+)'")
_CONTAINERS = (dict, list, set, deque, defaultdict)
_MAX_VARIABLES = 8
_LARGEST_COPY = 500


@dataclass
class _Variable:
    module: str
    path: str  # such as `ORDERS` or `Ticket.count`
    value: Any
    writers: list[Function]

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]


def add_fixtures(builder: CatalogBuilder) -> list[str]:
    """Returns the names of the fixtures, and marks the operations that use what they reset."""
    fixtures, shared = [], []
    for variable in itertools.islice(_changed_variables(builder), _MAX_VARIABLES):
        first_value = _first_value(builder, variable)
        if first_value is None:
            continue
        targets = _names_of(builder, variable)
        # What is changed in place, and is public, is there for tests to look at.
        if _is_mutable(builder, variable.value) and (len(targets) > 1 or not variable.name.startswith("_")):
            name = snake(variable.path if snake(variable.name) in fixtures else variable.name)
            # The test file may import a module of that name, or the variable itself in order to copy it.
            is_taken = name in sys.modules or (name == variable.name and len(first_value) > 2)
            name = builder.helpers.free_name(f"fresh_{name}" if is_taken or not name.isidentifier() else name)
            patches = [attribute_patch(target, Code(name)) for target in targets]
            fixtures.append(builder.helpers.define_name(name, _OWN_FIXTURE, first_value=first_value, patches=patches))
        else:
            shared += [attribute_patch(target, first_value) for target in targets]
        _mark_users(builder, variable)
    if shared:
        fixtures.append(builder.helpers.define_name("fresh_state", _SHARED_FIXTURE, patches=shared))
    if defaults := [attribute_patch(target, value) for target, value in _defaults_of_variables(builder)]:
        fixtures.append(builder.helpers.define_name("default_settings", _SHARED_FIXTURE, patches=defaults))
    return fixtures


def _defaults_of_variables(builder: CatalogBuilder) -> Iterator[tuple[str, object]]:
    """The constants that were read from variables which are not set here, and that a colleague may have set."""
    words = {word for function in builder.related.reached for word in function.words}
    for module in builder.related.modules if builder.related.mentions("environ|getenv") else ():
        for node in parse_file(file_of(module)).body:
            target = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", None)
            read = _READS_A_VARIABLE.findall(ast.unparse(node)) if isinstance(target, ast.Name) else []
            name = getattr(target, "id", "")
            value = vars(module).get(name, builder)
            is_plain = type(value) in (str, int, bool, float, type(None)) and builder.literals.try_write(value, 60)
            if read and name in words and is_plain and not any(variable in os.environ for variable in read):
                users = [other for other in builder.related.modules if vars(other).get(name, builder) is value]
                spelled = value if type(value) is str else Code(repr(value))
                yield from ((f"{user.__name__}.{name}", spelled) for user in users)


def _changed_variables(builder: CatalogBuilder) -> Iterator[_Variable]:
    reached = builder.related.reached
    words = {word for function in reached for word in function.words}
    seen: set[int] = set()
    for module in builder.related.modules:
        for name, value in list(vars(module).items()):
            if name in words and id(value) not in seen and not _is_cache(name, value) and not isinstance(value, type):
                writers = [f for f in reached if name in f.words and _changes_global(builder, f, module, name, value)]
                seen.update([id(value)] if writers and _is_mutable(builder, value) else [])
                yield from [_Variable(module.__name__, name, value, writers)] if writers else []
    defining = _run_as_classes_are_defined(builder)
    reached = [function for function in reached if function not in defining]
    for kind in builder.related.classes:
        for name, value in list(vars(kind).items()):
            if name in words and "__" not in name and not _is_cache(name, value) and builder.literals.symbol(kind):
                writers = [f for f in reached if name in f.words and _changes_attribute(f, kind, name)]
                yield from [_Variable(kind.__module__, f"{kind.__name__}.{name}", value, writers)] if writers else []
        if kind.__module__ == builder.module.__name__ and builder.literals.symbol(kind):
            yield from _set_by_metaclass(builder, kind)


def _run_as_classes_are_defined(builder: CatalogBuilder) -> list[Function]:
    """Metaclasses' methods, `__init_subclass__`, and the private functions that only those call."""
    related = builder.related
    members = [member for kind in related.classes if issubclass(kind, type) for member in vars(kind).values()]
    found = [*filter(None, map(related.of, members)), *related.named("__init_subclass__")]
    for function in found:
        for name in {callee_name(call) for call in function.calls}:
            if name.startswith("_") and all(caller in found for caller, _ in related.calls_of(name)):
                found += [each for each in related.named(name) if each not in found]
    return found


def _set_by_metaclass(builder: CatalogBuilder, kind: type) -> Iterator[_Variable]:
    """What a metaclass notes on the class whenever an instance is made."""
    call = type(kind).__call__
    maker = builder.related.read(call) if builder.literals.is_own(call) else None
    for name in sorted(set(re.findall(r"\bcls\.(\w+) = ", maker.source))) if maker else ():
        if maker and name not in vars(kind) and hasattr(kind, name):
            yield _Variable(kind.__module__, f"{kind.__name__}.{name}", getattr(kind, name), [maker])


def _is_cache(name: str, value: object) -> bool:
    """A private table of memoised results may fill up, as an `lru_cache` does."""
    return value is not None and name.startswith("_") and names_a_cache(name)


def _is_mutable(builder: CatalogBuilder, value: object) -> bool:
    return type(value) in _CONTAINERS or (builder.literals.is_own(type(value)) and not isinstance(value, type))


def _changes_global(builder: CatalogBuilder, function: Function, home: ModuleType, name: str, value: object) -> bool:
    if function.module is not home:
        aliases = [alias for alias, held in vars(function.module).items() if held is home]
        spellings = (rf"{alias}\.{name}" for alias in aliases)
        # Not an annotation with a default, as in `wait: units.Time = 0`.
        changes = rf"{_CHANGES}|(?m:^)\s*{_ASSIGNS}"
        return any(re.search(changes.format(spelling), function.source) for spelling in spellings)
    if re.search(rf"\bglobal [\w, ]*\b{name}\b", function.source):
        return True
    if type(value) in (*_CONTAINERS, itertools.count):
        is_hidden = re.search(_ASSIGNS.format(rf"(?<!\.){name}"), function.source)
        # Merely to read a `defaultdict` adds the key.
        changes = rf"{_CHANGES}|\b{{0}}\[" if type(value) is defaultdict else _CHANGES
        return not is_hidden and re.search(changes.format(rf"(?<!\.){name}"), function.source) is not None
    if not _is_mutable(builder, value):
        return False
    called = re.findall(rf"\b{name}\.(\w+)\(", function.source)
    methods = [builder.related.of(getattr(type(value), method, None)) for method in called]
    places = [(function, name), *((method, "self") for method in methods if method)]
    return any(re.search(f"{_CHANGES}|{_ASSIGNS}".format(rf"{owner}\.\w+"), f.source) for f, owner in places)


def _changes_attribute(function: Function, kind: type, name: str) -> bool:
    if re.search(f"{_CHANGES}|{_ASSIGNS}".format(rf"(cls|{kind.__name__})\.{name}"), function.source):
        return True
    # An instance changes the class's own container, unless the constructor always gives it another.
    constructor = function_node(getattr(kind, "__init__", None))
    is_replaced = any(ast.unparse(each).startswith(f"self.{name} = ") for each in getattr(constructor, "body", ()))
    is_shared = (
        type(vars(kind)[name]) in (*_CONTAINERS, itertools.count)
        and not is_replaced
        and function.module.__name__ == kind.__module__
    )
    return is_shared and re.search(_CHANGES.format(rf"self\.{name}"), function.source) is not None


def _first_value(builder: CatalogBuilder, variable: _Variable) -> list[object] | None:
    """Spelled out where that is short, since a copy would also copy what other tests have left in it."""
    value = variable.value
    if value is None or type(value) is bool or (type(value) in (dict, list, set, float, int) and not value):
        return [Code(repr(value))]
    # A number that the source does not spell, such as a process id, is this run's alone.
    if type(value) is int and re.search(rf"\b{value}\b", source_of(sys.modules[variable.module])):
        return [Code(repr(value))]
    if type(value) is defaultdict and not value and value.default_factory in (list, dict, set, int, float):
        factory = getattr(value.default_factory, "__name__", "")
        return [{"module": "collections", "path": "defaultdict"}, Code(f"({factory})")]
    if type(value) is itertools.count:
        return [{"module": "itertools", "path": "count"}, Code(repr(value).removeprefix("count"))]
    original: Symbol = {"module": variable.module, "path": variable.path}
    if not _is_mutable(builder, value):
        return [original]
    held = list(value.values() if isinstance(value, dict) else value) if type(value) in _CONTAINERS else [value]
    if _LARGEST_COPY < len(held) <= LARGEST_WATCHED:
        return None  # every test would pay for the copy, so the few that change it are left out
    if any(_is_mutable(builder, each) for each in held) and builder.attempt(lambda: copy.deepcopy(value) is not value):
        return [{"module": "copy", "path": "deepcopy"}, Code("("), original, Code(")")]
    return [original, Code(".copy()")] if type(value) in _CONTAINERS else None


def _names_of(builder: CatalogBuilder, variable: _Variable) -> list[str]:
    """Its own, and those under which other modules have imported the same object."""
    modules = builder.related.modules if _is_mutable(builder, variable.value) else []
    others = [f"{m.__name__}.{name}" for m in modules for name, value in vars(m).items() if value is variable.value]
    return list(dict.fromkeys([f"{variable.module}.{variable.path}", *others]))


def _mark_users(builder: CatalogBuilder, variable: _Variable) -> None:
    for operation in builder.operations:
        source = builder.related.of(operation.function)
        reached = builder.related.reachable_from(source) if source else []
        operation.described["uses_globals"] |= any(variable.name in function.words for function in reached)
        operation.described["changes_state"] |= any(function in variable.writers for function in reached)
