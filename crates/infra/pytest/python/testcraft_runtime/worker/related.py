"""Reads the source of the target, and of the project's modules that it imports."""

from __future__ import annotations

import ast
import functools
import inspect
import linecache
import re
import sys
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from testcraft_runtime.project import Project, file_of
from testcraft_runtime.protocol import Type
from testcraft_runtime.syntax import FunctionNode, callee_name, name_of, nodes_in
from testcraft_runtime.worker.annotations import names_in
from testcraft_runtime.worker.shapes import by_name, is_call_of, parents_in, shape_of
from testcraft_runtime.worker.sources import function_node, functions_in, plain_function

_MAX_MODULES = 12
_MAX_FUNCTIONS = 40


@dataclass(frozen=True, eq=False)
class Function:
    """A function of the project, as source."""

    module: ModuleType
    line: int
    node: FunctionNode

    @functools.cached_property
    def calls(self) -> list[ast.Call]:
        return nodes_in(self.node, ast.Call)

    @functools.cached_property
    def source(self) -> str:
        return "".join(linecache.getlines(file_of(self.module))[self.line - 1 : self.node.end_lineno])

    @functools.cached_property
    def words(self) -> set[str]:
        return set(re.findall(r"\w+", self.source))

    def resolve(self, node: ast.expr) -> Any:
        """What a dotted name stands for in the module, or None. Nothing is called to find out."""
        if isinstance(node, ast.Attribute):
            owner = self.resolve(node.value)
            return inspect.getattr_static(owner, node.attr, None) if isinstance(owner, (ModuleType, type)) else None
        return names_in(self.module.__name__).get(node.id) if isinstance(node, ast.Name) else None

    def named_values(self) -> list[Any]:
        return [self.resolve(node) for node in nodes_in(self.node, ast.Name)]


class RelatedCode:
    """Answers questions about the source of the target and of the modules that it imports."""

    def __init__(self, project: Project, target: ModuleType) -> None:
        self.modules = [target]
        for module in self.modules:
            for value in list(vars(module).values()):
                is_defined = issubclass(type(value), type) or type(value).__name__ == "function"
                home = sys.modules.get(str(value.__module__)) if is_defined else value
                is_own = type(home) is ModuleType and project.is_source(file_of(home))
                if is_own and home not in self.modules and len(self.modules) < _MAX_MODULES:
                    self.modules.append(home)  # type: ignore[arg-type]
        self.in_target = functions_of(target)
        self._reached: dict[Function, list[Function]] = {}

    def mentions(self, pattern: str) -> bool:
        return any(_mentions(module, pattern) for module in self.modules)

    @functools.cached_property
    def functions(self) -> list[Function]:
        return [*self.in_target, *(function for module in self.modules[1:] for function in functions_of(module))]

    @functools.cached_property
    def classes(self) -> list[type]:
        found = [(module, value) for module in self.modules for value in vars(module).values()]
        return [v for module, v in found if issubclass(type(v), type) and v.__module__ == module.__name__]

    @functools.cached_property
    def attributes(self) -> list[str]:
        """Every name that follows a dot, the target's first."""
        return list(dict.fromkeys(re.findall(r"\.(\w+)", self.source)))

    @functools.cached_property
    def source(self) -> str:
        return "\n".join(map(source_of, self.modules))

    @functools.cached_property
    def _by_name(self) -> dict[str, list[Function]]:
        found: dict[str, list[Function]] = {}
        for function in self.functions:
            found.setdefault(function.node.name, []).append(function)
        for kind in self.classes:
            code = getattr(vars(kind).get("__init__"), "__code__", None)
            initialisers = [f for f in found.get("__init__", ()) if code and f.line == code.co_firstlineno]
            found.setdefault(kind.__name__, []).extend(initialisers)
        return found

    def named(self, name: str) -> list[Function]:
        return self._by_name.get(name, [])

    def callee(self, call: ast.Call) -> FunctionNode | None:
        """What a call runs, if only one function has that name."""
        found = self.named(callee_name(call))
        return found[0].node if len(found) == 1 and not hasattr({}, found[0].node.name) else None

    def at(self, filename: str, line: int) -> Function | None:
        return next((each for each in self.functions if each.line == line and file_of(each.module) == filename), None)

    def around(self, module: str, line: int) -> Function | None:
        """The innermost function with that line, in any module."""
        found = functions_of(sys.modules[module]) if module in sys.modules else []
        return next((each for each in reversed(found) if each.line <= line <= (each.node.end_lineno or 0)), None)

    def of(self, value: object) -> Function | None:
        node = function_node(value)
        return next((function for function in self.functions if function.node is node), None) if node else None

    def read(self, value: object) -> Function | None:
        """As `of`, for a function in any module."""
        node, function = function_node(value), plain_function(value)
        home = sys.modules.get(function.__module__) if node else None
        return self.of(value) or (Function(home, function.__code__.co_firstlineno, node) if home and node else None)

    def reachable_from(self, start: Function) -> list[Function]:
        """The function and those that it may call, going by their names."""
        if start in self._reached:
            return self._reached[start]
        reached = self._reached[start] = [start]
        for function in reached:
            # A command runs after the group that it is registered with.
            groups = re.findall(r"@(\w+)\.(?:command|group)\b", function.source) if function.node.decorator_list else []
            for name in dict.fromkeys([*groups, *map(callee_name, function.calls)]):
                reached += [f for f in self._by_name.get(name, ()) if f not in reached]
            del reached[_MAX_FUNCTIONS:]
        return reached

    def reachable_from_any(self, functions: list[Function]) -> list[Function]:
        return list(dict.fromkeys(other for function in functions for other in self.reachable_from(function)))

    @functools.cached_property
    def reached(self) -> list[Function]:
        """The target's functions, and those that they may call."""
        return self.reachable_from_any(self.in_target)

    def reaches(self, start: Function, code: re.Pattern[str]) -> bool:
        return any(code.search(function.source) for function in self.reachable_from(start))

    @functools.cached_property
    def _callers(self) -> dict[str, list[tuple[Function, ast.Call]]]:
        found: dict[str, list[tuple[Function, ast.Call]]] = {}
        for function in self.functions:
            for call in function.calls:
                found.setdefault(callee_name(call), []).append((function, call))
        return found

    def calls_of(self, name: str) -> list[tuple[Function, ast.Call]]:
        return self._callers.get(name, [])

    def shapes_of_result(self, name: str, limit: int | None = None) -> list[Type]:
        """What the callers of `name` take its result for, where that shows."""
        found = [
            shape_of(function.node, is_call_of(name), callees=self.callee)
            for function, _ in self.calls_of(name)[:limit]
        ]
        return [shape for shape in found if shape != "any"]

    def shape_of_attribute(self, name: str) -> Type:
        """What the target takes an attribute of that name for."""

        def is_it(node: ast.AST) -> bool:
            return isinstance(node, ast.Attribute) and node.attr == name

        shapes = (shape_of(function.node, is_it) for function in self.in_target if name in function.words)
        return next((shape for shape in shapes if shape != "any"), by_name(name))

    def is_only_tested(self, name: str) -> bool:
        """Whether the target asks for the truth of what goes by that name, and otherwise only hands it on."""
        is_tested = False
        for function in (function for function in self.in_target if name in function.words):
            parents = parents_in(function.node)
            for use in (
                node for node in parents if name_of(node) == name and isinstance(getattr(node, "ctx", None), ast.Load)
            ):
                parent = parents[use]
                if getattr(parent, "test", None) is use or isinstance(getattr(parent, "op", None), (ast.Not, ast.And)):
                    is_tested = True
                elif not isinstance(parent, (ast.Assign, ast.keyword)):
                    return False
        return is_tested

    def uses_result_of(self, name: str) -> bool:
        for function, call in self.calls_of(name):
            parents = parents_in(function.node)
            use = parents[parents[call]] if isinstance(parents[call], ast.Await) else parents[call]
            if not isinstance(use, ast.Expr):
                return True
        return False

    def awaits(self, name: str) -> bool:
        return any(isinstance(parents_in(f.node)[call], ast.Await) for f, call in self.calls_of(name))

    @functools.cached_property
    def expected_errors(self) -> list[type[BaseException]]:
        """Those that the target catches, or names in a default such as `retry_on=(OSError,)`."""
        found: list[Any] = []
        for function in self.in_target:
            attempts = [node for node in ast.walk(function.node) if hasattr(node, "handlers")]
            found += [kind for attempt in attempts for kind in _caught_by(function, attempt)]
            defaults = [node for default in function.node.args.defaults for node in getattr(default, "elts", [default])]
            found += map(function.resolve, defaults)
        return list(dict.fromkeys(kind for kind in found if isinstance(kind, type) and issubclass(kind, Exception)))

    def caught_around(self, name: str, depth: int = 1) -> list[type[BaseException]]:
        """The exceptions that the code is ready for when it calls `name`."""
        found = []
        for function, call in self.calls_of(name)[:_MAX_FUNCTIONS]:
            parents, node = parents_in(function.node), call
            while node in parents:
                if node in getattr(parents[node], "body", ()) if hasattr(parents[node], "handlers") else False:
                    found += _caught_by(function, parents[node])
                node = parents[node]  # type: ignore[assignment]
            found += self.caught_around(function.node.name, depth - 1) if depth else []
        return list(dict.fromkeys(found))


def _caught_by(function: Function, attempt: Any) -> list[type[BaseException]]:
    named = [node for handler in attempt.handlers for node in getattr(handler.type, "elts", [handler.type])]
    kinds = [function.resolve(node) if node else Exception for node in named]
    kinds = [RuntimeError if kind in (Exception, BaseException) else kind for kind in kinds]
    return [kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Exception)]


@functools.cache
def source_of(module: ModuleType) -> str:
    return "".join(linecache.getlines(file_of(module)))


@functools.cache
def functions_of(module: ModuleType) -> list[Function]:
    return [Function(module, line, node) for line, node in sorted(functions_in(file_of(module)).items())]


@functools.cache
def _mentions(module: ModuleType, pattern: str) -> bool:
    return re.search(pattern, source_of(module)) is not None
