"""Tells from the source whether a variable is only a cache of results that could be computed again."""

from __future__ import annotations

import ast
import enum
import functools
import re
from collections.abc import Iterator
from decimal import Decimal
from types import FunctionType

from testcraft_runtime.syntax import (
    FUNCTIONS,
    FunctionNode,
    callee_name,
    name_of,
    nodes_in,
    parameters_of,
    parse_file,
    walk_without,
)

_READING = ("get", "keys", "values", "items", "copy", "index", "count")
_IMMUTABLE = (type(None), int, float, str, bytes, Decimal, re.Pattern, type, FunctionType, enum.Enum)


def is_immutable(value: object) -> bool:
    return all(map(is_immutable, value)) if isinstance(value, (tuple, frozenset)) else isinstance(value, _IMMUTABLE)


@functools.cache
def is_memo_table(name: str, files: tuple[str, ...], may_have_readers: bool) -> bool:
    """Each function that fills the table looks a key up in it, and stores there what it has worked out.

    Other functions may look keys up in a private one only if `may_have_readers`, since they could tell what it holds.
    """
    uses = [_uses_of(name, function) for function in _functions_in(files)]
    harmless = [set(), {"looks"}] if may_have_readers and name.startswith("_") else [set()]
    uses = [found for found in uses if found not in harmless]
    return bool(uses) and all(found == {"looks", "stores"} for found in uses)


@functools.cache
def is_set_on_first_use(name: str, files: tuple[str, ...]) -> bool:
    """Whether it is assigned only after a test that it, or a private variable, is None, and never from an argument."""
    guarded: set[ast.AST] = set()
    stores: set[ast.AST] = set()
    has_no_value = rf"not (\w+\.)?{name}|(\w+\.)?(_\w+|{name}) is None"
    for function in _functions_in(files):
        for node in ast.walk(function):
            if isinstance(node, ast.If) and re.fullmatch(has_no_value, ast.unparse(node.test)):
                guarded.update(inner for statement in node.body for inner in ast.walk(statement))
            if isinstance(node, ast.Assign) and name in map(name_of, node.targets):
                if ast.unparse(node.value) in parameters_of(function):
                    return False
                stores.update([] if ast.unparse(node.value) == "None" else [node])
    return bool(stores) and stores <= guarded


@functools.cache
def is_filled_on_first_use(name: str, files: tuple[str, ...]) -> bool:
    """Whether a function without parameters fills the table if it finds it empty, and all other code only reads it."""
    fillers = [function for function in _functions_in(files) if _uses_of(name, function) - {"looks"}]
    if len(fillers) != 1 or parameters_of(fillers[0]):
        return False
    asking = [node for node in nodes_in(fillers[0], ast.If) if ast.unparse(node.test) == f"not {name}"]
    returned = [node.value for node in nodes_in(fillers[0], ast.Return) if node.value]
    harmless = {*returned, *(inner for node in asking for part in [node.test, *node.body] for inner in ast.walk(part))}
    is_guarded = all(node in harmless for node in nodes_in(fillers[0], ast.Name) if node.id == name)
    return is_guarded and not any(_changes_result_of(fillers[0].name, each) for each in _functions_in(files))


def _changes_result_of(callee: str, function: FunctionNode) -> bool:
    results = {ast.unparse(call) for call in nodes_in(function, ast.Call) if callee_name(call) == callee}
    results |= {
        ast.unparse(each.targets[0]) for each in nodes_in(function, ast.Assign) if ast.unparse(each.value) in results
    }
    stored = [node.value for node in nodes_in(function, ast.Subscript) if not isinstance(node.ctx, ast.Load)]
    stored += [node.value for node in nodes_in(function, ast.Attribute) if node.attr not in _READING]
    return any(ast.unparse(each) in results for each in stored)


def _uses_of(name: str, function: FunctionNode) -> set[str]:
    nodes, found = list(walk_without(function, lambda node: isinstance(node, FUNCTIONS))), set()
    parents = {child: node for node in nodes for child in ast.iter_child_nodes(node)}
    for node in (node for node in nodes if name_of(node) == name and isinstance(getattr(node, "ctx", None), ast.Load)):
        use = parents[node]
        method, outer = getattr(use, "attr", None), parents.get(use)
        if isinstance(use, ast.Subscript) and isinstance(use.ctx, ast.Store):
            is_result = isinstance(outer, ast.Assign) and _is_worked_out(outer.value, name, function)
            found.add("stores" if is_result else "other")
        elif method == "setdefault" and isinstance(outer, ast.Call):
            found.update({"looks", "stores"} if _is_worked_out(outer.args[-1], name, function) else {"other"})
        elif isinstance(use, ast.Compare) and isinstance(outer, ast.If) and isinstance(outer.body[-1], ast.Raise):
            found.add("other")  # a registry, which refuses a key
        elif isinstance(use, (ast.Subscript, ast.Compare)) or method == "get":
            found.add("looks")
        elif method != "clear" and ast.unparse(getattr(use, "func", use)) not in ("len", function.name):
            found.add("other")
    return found


def _is_worked_out(value: ast.expr, name: str, function: FunctionNode) -> bool:
    """A flag, a counter, an empty container or an argument is state, and no result."""
    callees = {call.func for call in nodes_in(value, ast.Call)}
    inputs = [node for node in ast.walk(value) if isinstance(node, (ast.Name, ast.Attribute)) and node not in callees]
    is_recursive = any(ast.unparse(callee) == function.name for callee in callees)
    counts_itself = not is_recursive and name in map(name_of, inputs)
    return bool(inputs) and not counts_itself and ast.unparse(value) not in parameters_of(function)


def _functions_in(files: tuple[str, ...]) -> Iterator[FunctionNode]:
    return (node for file in files for node in ast.walk(parse_file(file)) if isinstance(node, FUNCTIONS))
