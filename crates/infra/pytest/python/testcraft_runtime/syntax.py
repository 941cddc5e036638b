"""Parses source, and answers the small questions about syntax trees that many modules ask."""

from __future__ import annotations

import ast
import functools
import warnings
from collections.abc import Callable, Iterator
from typing import TypeVar, Union

Node = TypeVar("Node", bound=ast.AST)
FunctionNode = Union[ast.FunctionDef, ast.AsyncFunctionDef]
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


@functools.cache
def parse_file(filename: str) -> ast.Module:
    try:
        with open(filename, "rb") as handle:
            return parse(handle.read())
    except OSError:
        return parse("")


def parse(source: str | bytes) -> ast.Module:
    """Source that does not parse yields nothing: it is only read for ideas."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module([], [])


def nodes_in(tree: ast.AST, kind: type[Node]) -> list[Node]:
    return [node for node in ast.walk(tree) if isinstance(node, kind)]


def walk_without(node: ast.AST, is_left_out: Callable[[ast.AST], bool]) -> Iterator[ast.AST]:
    """The node and its descendants, depth first, without the branches that are left out."""
    yield node
    for child in ast.iter_child_nodes(node):
        if not is_left_out(child):
            yield from walk_without(child, is_left_out)


def name_of(node: object) -> str:
    """The last part of a dotted name. It is empty for any other node."""
    return str(getattr(node, "attr", None) or getattr(node, "id", ""))


def callee_name(node: object) -> str:
    """It is empty for anything but the call of a dotted name."""
    return name_of(node.func) if isinstance(node, ast.Call) else ""


def first_line(statement: ast.stmt) -> int:
    """That of the first decorator, which is what a code object records."""
    return min(int(node.lineno) for node in (statement, *getattr(statement, "decorator_list", ())))


def is_constant_statement(node: ast.AST) -> bool:
    """A docstring, or `...`."""
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def parameters_of(function: FunctionNode | ast.Lambda) -> set[str]:
    return {node.arg for node in nodes_in(function.args, ast.arg)}


def own_nodes(function: FunctionNode | ast.Module) -> list[ast.AST]:
    """The nodes of a function's body, without those of functions inside it."""
    found: list[ast.AST] = list(function.body)
    for node in found:
        if not isinstance(node, (*FUNCTIONS, ast.ClassDef, ast.Lambda)):
            found.extend(ast.iter_child_nodes(node))
    return found
