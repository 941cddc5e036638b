"""What the project's own callers pass to a function of the target."""

from __future__ import annotations

import ast
import functools
import inspect
from typing import Any

from testcraft_runtime.project import Project
from testcraft_runtime.syntax import callee_name, nodes_in
from testcraft_runtime.worker.related import Function, functions_of, source_of

_MAX_SITES = 20
_MAX_CLASSES = 1500


class CallSites:
    """Finds calls by the callee's name, in all of the project's modules that are loaded."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._sites: dict[str, list[tuple[Function, ast.Call]]] = {}

    @functools.cached_property
    def classes(self) -> list[type]:
        """The project's public classes."""
        held = [(module, name, value) for module in self._modules for name, value in vars(module).items()]
        found = [
            v
            for module, name, v in held
            if issubclass(type(v), type) and v.__module__ == module.__name__ and name[0] != "_"
        ]
        return found[:_MAX_CLASSES]

    def classes_passed(self, function: Any, name: str) -> list[type]:
        """The classes of the arguments for that parameter, where a caller builds or declares them."""
        if not inspect.isfunction(function):
            return []
        code = function.__code__
        params = [each for each in code.co_varnames[: code.co_argcount] if each not in ("self", "cls")]
        is_constructor = function.__name__ == "__init__"
        called = function.__qualname__.split(".")[-2:][0] if is_constructor else function.__name__
        found = []
        for caller, call in self._calls_of(called):
            # Another function or class of that name is another callee.
            callee = caller.resolve(call.func)
            if callee is not None and function is not (callee.__init__ if is_constructor else inspect.unwrap(callee)):
                continue
            if callee is None and not (isinstance(call.func, ast.Attribute) and self._is_only_one_named(called)):
                continue
            given = dict([*zip(params, call.args), *((str(each.arg), each.value) for each in call.keywords)])
            found += [_class_of(given[name], caller)] if name in given else []
        return list(dict.fromkeys(kind for kind in found if isinstance(kind, type) and kind is not object))[:2]

    def all_test_an_argument(self, name: str) -> bool:
        """Whether the function has callers, and each looks at an argument before it passes it."""
        sites = self._calls_of(name)
        return bool(sites) and all(_tests_an_argument(caller, call) for caller, call in sites)

    @functools.cached_property
    def _modules(self) -> list[Any]:
        return self._project.modules()

    def _is_only_one_named(self, name: str) -> bool:
        return sum(source_of(module).count(f"def {name}(") for module in self._modules) == 1 and not hasattr({}, name)

    def _calls_of(self, name: str) -> list[tuple[Function, ast.Call]]:
        if name not in self._sites:
            modules = [module for module in self._modules if f"{name}(" in source_of(module)][:_MAX_SITES]
            callers = [function for module in modules for function in functions_of(module) if name in function.words]
            sites = [(caller, call) for caller in callers for call in caller.calls if callee_name(call) == name]
            self._sites[name] = sites[:_MAX_SITES]
        return self._sites[name]


def _class_of(argument: ast.expr, caller: Function) -> object:
    if isinstance(argument, ast.Call):
        return caller.resolve(argument.func)
    if not isinstance(argument, ast.Name):
        return None
    assigned = [each.value for each in nodes_in(caller.node, ast.Assign) if ast.unparse(each.targets[0]) == argument.id]
    declared = [each.annotation for each in nodes_in(caller.node.args, ast.arg) if each.arg == argument.id]
    makers = [*(each.func for each in assigned if isinstance(each, ast.Call)), *filter(None, declared)]
    return next((kind for kind in map(caller.resolve, makers) if isinstance(kind, type)), None)


def _tests_an_argument(caller: Function, call: ast.Call) -> bool:
    passed = {ast.unparse(each) for each in [*call.args, *(keyword.value for keyword in call.keywords)]}
    tests = [node.test for node in ast.walk(caller.node) if hasattr(node, "test") and node.lineno <= call.lineno]  # type: ignore[attr-defined]
    inside = set(ast.walk(call))
    parts = (part for test in tests for part in ast.walk(test) if isinstance(part, (ast.Name, ast.Attribute)))
    return any(part not in inside and ast.unparse(part) in passed for part in parts)
