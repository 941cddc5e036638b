"""Tells a failure of a test's own check from a crash of the mutated code."""

from __future__ import annotations

import ast
import dis
import doctest
import functools
import inspect
import re
from dataclasses import dataclass
from typing import Any

import pytest

from testcraft_runtime import errors, limits
from testcraft_runtime.mutation import probes
from testcraft_runtime.mutation.inventory import Mutant
from testcraft_runtime.project import Project
from testcraft_runtime.syntax import FUNCTIONS, callee_name, parse_file

_CHECKS = re.compile(r"^_?assert|^fail$")
_EXPECTS_AN_ERROR = re.compile(r"raises", re.IGNORECASE)
# As `ast.unparse` spells what follows the value.
_TRUE_OF_ANY_LENGTH = {" >= 0", " > -1"}
_TRUE_OF_ANY_SWITCH = re.compile(r" in [(\[{](True, False|False, True)[)\]}]")


@dataclass
class _Lines:
    checking: set[int]
    expecting_an_error: set[int]
    always_true: set[int]
    only_not_none: set[int]
    in_a_loop: set[int]
    only_calling: set[int]  # in a statement that ignores the result, or a function that checks nothing


def is_own_check(error: BaseException, project: Project, mutant: Mutant | None) -> bool:
    if isinstance(error, (limits.OutOfTime, probes.TooManyTurns)):
        return False
    if isinstance(error, doctest.DocTestFailure) or type(error).__name__ == "MultipleDoctestFailures":
        return True
    parts = getattr(error, "exceptions", ()) if type(error).__name__.endswith("ExceptionGroup") else ()
    if any(is_own_check(part, project, mutant) for part in parts):
        return True
    entries = [entry for entry in errors.tracebacks(error) if project.owns(errors.file_at(entry))]
    of_tests = [entry for entry in entries if project.is_test_code(errors.file_at(entry))]
    if not of_tests:
        return isinstance(error, pytest.fail.Exception)

    def is_in(kind: str, places: list[Any]) -> bool:
        return any(at.tb_lineno in getattr(lines_of(errors.file_at(at)), kind) for at in places)

    if is_in("expecting_an_error", of_tests):
        return True
    if mutant and (mutant.drops_result or (mutant.adds_item and is_in("in_a_loop", of_tests))):
        return False
    if entries[-1] is not of_tests[-1]:
        # A test that only calls checks that the code does not refuse.
        is_innermost = errors.tracebacks(error)[-1] is entries[-1]
        is_let_through = mutant is not None and mutant.raises
        is_refusal = is_let_through or (is_innermost and (errors.is_raise(entries[-1]) or isinstance(error, Warning)))
        return is_refusal and is_in("only_calling", of_tests[:1])
    # A check also fails when the result lacks the part that it looks at.
    has_failed = isinstance(error, (AssertionError, pytest.fail.Exception)) or is_in("checking", of_tests)
    is_weak = mutant is not None and mutant.varies_result and is_in("only_not_none", of_tests[-1:])
    return has_failed and not is_weak and not is_in("always_true", of_tests[-1:])


def is_in_body(error: BaseException, item: pytest.Item) -> bool:
    """Whether the test's own function was running, and not its `setUp`."""
    code = getattr(inspect.unwrap(getattr(item, "function", object)), "__code__", None)
    return any(entry.tb_frame.f_code is code for entry in errors.tracebacks(error))


def has_checks(item: pytest.Item) -> bool:
    if not isinstance(item, pytest.Function) or not hasattr(inspect.unwrap(item.function), "__code__"):
        return True
    code = inspect.unwrap(item.function).__code__
    body = {line for _, line in dis.findlinestarts(code) if line}
    lines = lines_of(code.co_filename)
    return not body.isdisjoint((lines.checking - lines.always_true) | lines.expecting_an_error)


@functools.cache
def lines_of(filename: str) -> _Lines:
    nodes = list(ast.walk(parse_file(filename)))
    asserts = [node for node in nodes if isinstance(node, ast.Assert)]
    blocks = [node for node in nodes if isinstance(node, (ast.With, ast.AsyncWith))]
    expecting = [node for node in blocks if any(_calls(item.context_expr, _EXPECTS_AN_ERROR) for item in node.items)]
    functions = [node for node in nodes if isinstance(node, FUNCTIONS)]
    bare = [node for node in nodes if isinstance(node, ast.Expr) and not _is_check(node.value)]
    return _Lines(
        checking=_lines(filter(_is_check, nodes)),
        expecting_an_error=_lines([*expecting, *(node for node in nodes if _calls(node, _EXPECTS_AN_ERROR))]),
        always_true=_lines(node for node in asserts if _is_always_true(node.test)),
        only_not_none=_lines(filter(_is_check_for_none, nodes)),
        in_a_loop=_lines(filter(_is_loop, nodes)),
        only_calling=_lines([*bare, *(node for node in functions if not any(map(_is_check, ast.walk(node))))]),
    )


def _is_always_true(test: ast.expr) -> bool:
    if isinstance(test, ast.BoolOp):
        return (any if isinstance(test.op, ast.Or) else all)(map(_is_always_true, test.values))
    if not isinstance(test, ast.Compare) or len(test.ops) > 1:
        return isinstance(test, ast.Constant) and bool(test.value)
    rest = ast.unparse(ast.Compare(ast.Name("", ast.Load()), test.ops, test.comparators))
    is_length = isinstance(test.left, ast.Call) and getattr(test.left.func, "id", None) == "len"
    return (is_length and rest in _TRUE_OF_ANY_LENGTH) or bool(_TRUE_OF_ANY_SWITCH.fullmatch(rest))


def _is_check_for_none(node: ast.AST) -> bool:
    if isinstance(node, ast.Assert) and isinstance(node.test, ast.Compare):
        return ast.unparse(node.test).endswith((" is not None", " != None"))
    return callee_name(node) == "assertIsNotNone"


def _is_loop(node: ast.AST) -> bool:
    """`all` holds for no items, whatever it asks of them."""
    return isinstance(node, (ast.For, ast.AsyncFor, ast.While)) or callee_name(node) == "all"


def _is_check(node: ast.AST) -> bool:
    return isinstance(node, ast.Assert) or _calls(node, _CHECKS)


def _calls(node: ast.AST, name: re.Pattern[str]) -> bool:
    return bool(name.search(callee_name(node)))


def _lines(nodes: Any) -> set[int]:
    return {line for node in nodes for line in range(node.lineno, node.end_lineno + 1)}
