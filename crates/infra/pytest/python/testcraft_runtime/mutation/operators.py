"""The mutation operators: off by one, the wrong operator, a forgotten step."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from testcraft_runtime.syntax import Node

# Each of a pair is mutated into the other.
_PAIRS = [(ast.Lt, ast.LtE), (ast.Gt, ast.GtE), (ast.Eq, ast.NotEq), (ast.Is, ast.IsNot), (ast.In, ast.NotIn)]
_COMPARISONS = {**dict(_PAIRS), **{second: first for first, second in _PAIRS}}
_ARITHMETIC: dict[type[ast.operator], type[ast.operator]] = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Div,
    ast.Div: ast.Mult,
    ast.FloorDiv: ast.Div,
    ast.Mod: ast.FloorDiv,
    ast.Pow: ast.Mult,
    ast.LShift: ast.RShift,
    ast.RShift: ast.LShift,
    ast.BitOr: ast.BitAnd,
    ast.BitAnd: ast.BitOr,
    ast.BitXor: ast.BitOr,
}
_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_OPPOSITES = {"min": "max", "max": "min", "any": "all", "all": "any"}
_NORMALISERS = {"strip", "lstrip", "rstrip", "lower", "upper", "casefold", "title", "capitalize"}
_NARROWS_A_QUERY = {"filter", "filter_by", "exclude", "where", "order_by", "distinct"}
_MAX_COUNTED = 12
_LARGEST_MUTATED_COPY = 200
_LOG_LEVELS = {"debug", "info", "warning", "warn", "error", "exception", "critical", "log"}


def clone(node: Any) -> Any:
    """A deep copy, several times faster than `copy.deepcopy`."""
    if isinstance(node, list):
        return [clone(item) for item in node]
    if not isinstance(node, ast.AST):
        return node
    copied = type(node)(**{name: clone(getattr(node, name, None)) for name in node._fields})
    return ast.copy_location(copied, node)


def changed(node: Node, **fields: object) -> Node:
    copied: Node = clone(node)
    for name, value in fields.items():
        setattr(copied, name, value)
    return copied


def of_expression(node: ast.expr) -> Iterator[ast.expr]:
    """Mutated versions of the node itself; its children have their own."""
    if isinstance(node, ast.Compare):
        for index, op in enumerate(node.ops):
            yield changed(node, ops=[*node.ops[:index], _COMPARISONS[type(op)](), *node.ops[index + 1 :]])
    elif isinstance(node, ast.BinOp) and type(node.op) in _ARITHMETIC:
        yield changed(node, op=_ARITHMETIC[type(node.op)]())
    elif isinstance(node, ast.BoolOp):
        yield changed(node, op=ast.Or() if isinstance(node.op, ast.And) else ast.And())
    elif isinstance(node, ast.UnaryOp) and not isinstance(node.op, ast.UAdd):
        if not isinstance(node.operand, ast.Constant):
            yield clone(node.operand)
    elif isinstance(node, ast.Constant):
        yield from _of_constant(node.value)
    elif isinstance(node, ast.Call):
        yield from _of_call(node)
    elif isinstance(node, ast.Yield) and node.value:
        yield ast.Yield(None)


def of_condition(node: ast.expr) -> Iterator[ast.expr]:
    """The mutants that a condition has in addition to those of any expression."""
    is_negation = isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not)
    if isinstance(getattr(node, "operand", node), (ast.Name, ast.Attribute)):
        # An option that is ignored, either way.
        yield from (ast.Constant(True), ast.Constant(False))
    elif not is_negation and not (isinstance(node, ast.Compare) and not isinstance(node.ops[0], _ORDERINGS)):
        yield ast.UnaryOp(ast.Not(), clone(node))


def _of_constant(value: object) -> Iterator[ast.expr]:
    if isinstance(value, bool):
        yield ast.Constant(not value)
    elif isinstance(value, (int, float)):
        yield ast.Constant(value + 1)
    elif isinstance(value, str):
        yield ast.Constant(value + "~")
    elif isinstance(value, bytes):
        yield ast.Constant(value + b"~")


def _of_call(node: ast.Call) -> Iterator[ast.expr]:
    callee = node.func
    if isinstance(callee, ast.Name) and callee.id in _OPPOSITES:
        yield changed(node, func=ast.Name(_OPPOSITES[callee.id], ast.Load()))
    elif isinstance(callee, ast.Attribute) and callee.attr in _NORMALISERS:
        yield clone(callee.value)
    elif isinstance(callee, ast.Attribute) and callee.attr in _NARROWS_A_QUERY:
        yield from _without_a_condition(node, callee)
    for index, keyword in enumerate(node.keywords):
        # A number or a switch has a mutant of its own.
        if not isinstance(getattr(keyword.value, "value", None), (int, float, str, bytes)):
            yield changed(node, keywords=clone(node.keywords[:index] + node.keywords[index + 1 :]))


def _without_a_condition(node: ast.Call, callee: ast.Attribute) -> Iterator[ast.expr]:
    if len(node.args) + len(node.keywords) > 1:
        for index in range(len(node.args)):
            yield changed(node, args=clone(node.args[:index] + node.args[index + 1 :]))
    elif getattr(callee.value, "attr", "") != "objects":  # a manager cannot stand for its rows
        yield clone(callee.value)


def of_statement(node: ast.stmt) -> Iterator[ast.stmt]:
    if isinstance(node, ast.Return):
        if isinstance(node.value, ast.Compare):  # either answer needs a test of its own
            yield from (ast.Return(ast.Constant(answer)) for answer in (True, False))
        elif isinstance(node.value, ast.Constant) and node.value.value is None:
            yield ast.Return(ast.Constant(True))
        elif node.value:
            # The work is still done, so only a test of the result can tell.
            both = ast.Tuple([clone(node.value), ast.Constant(None)], ast.Load())
            yield ast.Return(ast.Subscript(both, ast.Constant(1), ast.Load()))
    elif isinstance(node, ast.Break):
        yield ast.Continue()
    elif isinstance(node, ast.Continue):
        yield ast.Break()
    elif isinstance(node, ast.AugAssign):
        yield ast.Pass()
        if type(node.op) in _ARITHMETIC:
            yield changed(node, op=_ARITHMETIC[type(node.op)]())
    elif isinstance(node, (ast.Raise, ast.Delete)) or _is_for_effect(node):
        yield ast.Pass()
    if isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call):
        # Where a framework turns the error into a response or an exit status, going on would only crash.
        yield ast.Return(None)
        yield from (changed(node, exc=call) for call in _with_another_status(node.exc))


def drops_result(mutated: ast.AST) -> bool:
    if isinstance(mutated, ast.Return):
        return isinstance(mutated.value, ast.Subscript)
    return isinstance(mutated, ast.Yield)


def counted_among(total: int) -> range:
    """The mutants of one table or pattern that count. All of a long one's would outweigh the module's logic."""
    return range(0, total, -(-total // _MAX_COUNTED) or 1)


def _with_another_status(call: ast.Call) -> Iterator[ast.Call]:
    copied: ast.Call = clone(call)
    named = [keyword for keyword in copied.keywords if keyword.arg in ("status_code", "status", "code")]
    if copied.args and ast.unparse(copied.func).endswith("HTTPException"):
        copied.args[0] = ast.BinOp(copied.args[0], ast.Add(), ast.Constant(1))
        yield copied
    elif named and not isinstance(getattr(named[0].value, "value", None), str):
        named[0].value = ast.BinOp(named[0].value, ast.Add(), ast.Constant(1))
        yield copied


def _is_for_effect(node: ast.stmt) -> bool:
    if isinstance(node, ast.Expr):
        return isinstance(node.value, (ast.Call, ast.Await))
    return isinstance(node, ast.Assign) and isinstance(node.targets[0], (ast.Attribute, ast.Subscript))


def is_logging(node: ast.stmt) -> bool:
    call = node.value if isinstance(node, ast.Expr) else None
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Attribute):
        return False
    return call.func.attr in _LOG_LEVELS and "log" in ast.unparse(call.func.value).lower()


def is_formatted(node: ast.AST) -> bool:
    return isinstance(node, ast.JoinedStr) or type(node).__name__ == "TemplateStr"


def is_small(node: ast.AST) -> bool:
    """Whether it is an expression that is cheap enough to copy for each of its mutants."""
    return isinstance(node, ast.expr) and all(count <= _LARGEST_MUTATED_COPY for count, _ in enumerate(ast.walk(node)))
