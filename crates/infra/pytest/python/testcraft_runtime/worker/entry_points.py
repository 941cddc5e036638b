"""The project's public functions and classes through which a module is used, for a module that is no part of the API.

A dialect, a plugin or an encoder takes objects that only the rest of the package makes. Its maintainers test it from
outside, and so may the engine. The search drops an entry point that turns out to reach nothing new.
"""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from testcraft_runtime.project import file_of
from testcraft_runtime.repository import texts_of
from testcraft_runtime.syntax import name_of, own_nodes, parse_file
from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.collaborators import talks_to_the_outside
from testcraft_runtime.worker.sources import plain_function

_MAX_FUNCTIONS = 8
_MAX_CLASSES = 3
_MAX_METHODS = 5
_MAX_DISTANCE = 7
_MAX_DEFINITIONS = 20_000
_BY_TABLE = 3  # the distance of a module that puts the target's definitions into a table or an object
_COMMON = frozenset(name for kind in (dict, list, set, str, object) for name in dir(kind))


class _Definition(NamedTuple):
    """A function or a method, with the names by which others call it and the names that it uses."""

    function: Any
    names: frozenset[str]
    uses: frozenset[str]


class EntryPoints(NamedTuple):
    """The likeliest first."""

    functions: list[Any]
    classes: list[type]
    methods: list[tuple[type, FunctionType]]  # of those classes


def find(builder: CatalogBuilder) -> EntryPoints:
    target, package = builder.module, sys.modules[builder.module.__name__.partition(".")[0]]
    if builder.is_application or builder.commands or package is target:
        return EntryPoints([], [], [])
    own = [value for value in _public(target) if value.__module__ == target.__name__]
    exported = _public(package)
    is_api = 2 * sum(any(value is each for each in exported) for value in own) >= max(len(own), 1)
    if is_api:
        return EntryPoints([], [], [])
    modules = [module for module in builder.literals.project.modules() if module is not target]
    users = [module for module in modules if _holds_part_of(module, target)]
    distances = _distances(builder, modules, users)
    readme = "".join(texts_of(builder.literals.project.job.copy, r"(?i)readme(\.\w+)?"))

    def distance(value: Any) -> int:
        members = [plain_function(value)] if inspect.isfunction(value) else _methods(value).values()
        return min((distances.get(member, _MAX_DISTANCE + 1) for member in members), default=_MAX_DISTANCE + 1)

    def rank(value: Any) -> tuple[bool, bool, int]:
        return not re.search(rf"\b{value.__name__}\(", readme), value not in exported, distance(value)

    offered = dict.fromkeys([*exported, *(value for module in users for value in _public(module))])
    foreign = (value for value in offered if value.__module__ != target.__name__ and builder.literals.is_own(value))
    importable = (
        value for value in foreign if "._" not in (builder.literals.symbol(value) or {"module": "._"})["module"]
    )
    # What opens connections or starts programs is slow, and a test may not let it.
    near = (value for value in importable if distance(value) <= _MAX_DISTANCE and not talks_to_the_outside(value))
    found = sorted(near, key=rank)
    classes = [value for value in found if isinstance(value, type) and not issubclass(value, BaseException)]
    # A second heir of the module's classes would only repeat its methods.
    heirs = [kind for kind in classes if _inherits_from(kind, target)]
    classes = [kind for kind in classes if kind not in heirs[1:]]
    methods: list[tuple[type, FunctionType]] = []
    for kind in classes[:_MAX_CLASSES]:
        leading_in = [member for member in _methods(kind).values() if member in distances]
        leading_in.sort(key=lambda each: (f".{each.__name__}(" not in readme, distances[each]))
        methods += [(kind, member) for member in leading_in[:_MAX_METHODS]]
    functions = [value for value in found if not isinstance(value, type)]
    return EntryPoints(functions[:_MAX_FUNCTIONS], classes[:_MAX_CLASSES], methods)


def _public(module: ModuleType) -> list[Any]:
    members = vars(module).items()
    return [v for n, v in members if n[:1] != "_" and (issubclass(type(v), type) or type(v) is FunctionType)]


def _holds_part_of(module: ModuleType, target: ModuleType) -> bool:
    parent = target.__name__.rpartition(".")[0]
    is_imported = module.__name__ != parent and any(value is target for value in vars(module).values())
    return is_imported or any(value.__module__ == target.__name__ for value in _public(module))


def _inherits_from(kind: type, module: ModuleType) -> bool:
    return any(base.__module__ == module.__name__ for base in kind.__mro__)


def _methods(kind: type) -> dict[str, FunctionType]:
    members = {name: member for base in reversed(kind.__mro__) for name, member in vars(base).items()}
    public = (name for name in members if name[:1] != "_" or name in ("__init__", "__call__"))
    return {name: function for name in public if (function := _function_of(members[name]))}


def _function_of(member: object) -> Any:
    return plain_function(member) if type(member) in (FunctionType, classmethod, staticmethod) else None


def _distances(builder: CatalogBuilder, modules: list[ModuleType], users: list[ModuleType]) -> dict[FunctionType, int]:
    """How many calls lie between each function and the target, going by the names in their code objects."""
    target = builder.module.__name__
    inside = list(_definitions(builder.module))
    left = [each for module in modules for each in _definitions(module)][:_MAX_DEFINITIONS]
    found: dict[FunctionType, int] = {each.function: 0 for each in inside}
    names = {name for each in inside for name in each.names} | {target.rpartition(".")[2]}
    heirs = (value for module in [builder.module, *users] for value in _public(module) if isinstance(value, type))
    names.update(kind.__name__ for kind in heirs if _inherits_from(kind, builder.module))
    tabulating = {module.__name__ for module in users if not names.isdisjoint(_names_used_on_import(module))}
    for distance in range(1, _MAX_DISTANCE + 1):
        homes = tabulating if distance == _BY_TABLE else set()
        reached = [each for each in left if not each.uses.isdisjoint(names) or each.function.__module__ in homes]
        found.update((each.function, distance) for each in reached if each.function not in found)
        left = [each for each in left if each.function not in found]
        names = {name for each in reached for name in each.names}
    return found


def _names_used_on_import(module: ModuleType) -> set[str | None]:
    return set(map(name_of, own_nodes(parse_file(file_of(module)))))


def _definitions(module: ModuleType) -> Iterator[_Definition]:
    for value in list(vars(module).values()):
        is_class = issubclass(type(value), type)
        if not (is_class or type(value) is FunctionType) or value.__module__ != module.__name__:
            continue
        for function in filter(None, map(_function_of, vars(value).values() if is_class else [value])):
            is_constructor = is_class and function.__name__ in ("__init__", "__call__")
            names = frozenset([value.__name__ if is_constructor else function.__name__]) - _COMMON
            defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
            named = (each.__name__ for each in defaults if issubclass(type(each), type))
            yield _Definition(function, names, _names_in(function.__code__).union(named))


def _names_in(code: CodeType) -> frozenset[str]:
    return frozenset(code.co_names).union(*(_names_in(each) for each in code.co_consts if isinstance(each, CodeType)))
