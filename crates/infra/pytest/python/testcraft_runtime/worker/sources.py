"""Finds the syntax tree behind a live function."""

from __future__ import annotations

import ast
import functools
import inspect
import sys
from types import FunctionType, ModuleType
from typing import Any

from testcraft_runtime.project import Project, file_of
from testcraft_runtime.syntax import FUNCTIONS, FunctionNode, first_line, nodes_in, own_nodes, parse_file


@functools.cache
def functions_in(filename: str) -> dict[int, FunctionNode]:
    """By the line that their code objects record."""
    return {first_line(node): node for node in ast.walk(parse_file(filename)) if isinstance(node, FUNCTIONS)}


def reclaim_definitions(project: Project, module: ModuleType) -> None:
    """Libraries set `__module__` to where they export a name from, and the worker goes by it to tell what is whose.

    A case that shows the difference, in a `repr` say, does not get past the gates.
    """
    for name in _defined_in(module):
        value: Any = vars(module).get(name)
        if not (issubclass(type(value), type) or type(value) is FunctionType) or value.__name__ != name:
            continue
        home = value.__module__
        claimed = sys.modules.get(home)
        is_exported = project.is_source(file_of(claimed)) and vars(claimed).get(name) is value
        if is_exported and name not in _defined_in(claimed):
            methods = [member for member in vars(value).values() if type(member) is FunctionType]
            for each in [value, *(method for method in methods if method.__module__ == home)]:
                each.__module__ = module.__name__


def _defined_in(module: object) -> list[str]:
    nodes = own_nodes(parse_file(file_of(module)))
    return [node.name for node in nodes if isinstance(node, (ast.ClassDef, *FUNCTIONS))]


def plain_function(value: Any) -> Any:
    """The Python function under any decorators and bindings, or None."""
    try:
        function = inspect.unwrap(getattr(value, "__func__", value))
    except Exception:
        return None
    return function if inspect.isfunction(function) else None


def function_node(value: object) -> FunctionNode | None:
    function = plain_function(value)
    if function is None:
        return None
    code = function.__code__
    filename = function.__globals__.get("__file__", "") if code.co_filename.startswith("<frozen") else code.co_filename
    return functions_in(filename).get(code.co_firstlineno)


def stored_by_constructors(kind: type) -> set[str]:
    """The attributes that an instance has and its class lacks."""
    constructors = filter(None, (function_node(vars(base).get("__init__")) for base in kind.__mro__))
    stores = [node for constructor in constructors for node in nodes_in(constructor, ast.Attribute)]
    return {node.attr for node in stores if isinstance(node.ctx, ast.Store)}
