"""Works out the keys of a dictionary, such as a JSON body, from how a function takes it apart."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Callable

from testcraft_runtime.protocol import SimpleType, Type
from testcraft_runtime.syntax import callee_name, nodes_in
from testcraft_runtime.worker import templates

_DEPTH = 5
_NUMERIC = re.compile(
    r"(.*_)?(id|count|size|quantity|qty|amount|price|total|age|limit|port|level|priority|stock|score|year"
    r"|width|height|length|depth|margin|timeout)s?"
)
_FLAG = re.compile(r"(is|has)_.*|ok|active|enabled|debug|success")
_TEXTUAL = re.compile(r"(.*_)?(name|title|email|password|token|text|body|url|error|message|query|q|next|key|code)")
_SCALARS: dict[str, SimpleType] = {"int": "int", "float": "float", "str": "str", "bool": "bool"}
_TEXT_METHODS = {"strip", "lower", "upper", "split", "startswith", "endswith", "replace", "title", "encode"}
_TEXT_METHODS |= {"isdigit", "isalnum", "isalpha"}


def shape_of(function: ast.AST, is_it: Callable[[ast.AST], bool], *, with_choices: bool = False) -> Type:
    """The type of whatever the matching expressions give; "any" if nothing shows.

    `with_choices` offers for each text the words that the function compares it with.
    """
    return _shape(function, list(filter(is_it, ast.walk(function))), "", 0, with_choices)


def is_call_of(name: str) -> Callable[[ast.AST], bool]:
    return lambda node: isinstance(node, ast.Call) and callee_name(node) == name


def by_name(name: str) -> SimpleType:
    return "int" if _NUMERIC.fullmatch(name) else "bool" if _FLAG.fullmatch(name) else "str"


def sample(shape: Type | str, *, whole: bool = True) -> object:
    """A plain value of the shape, with or without its optional keys."""
    if isinstance(shape, str):
        return {"int": 3, "float": 2.5, "bool": True}.get(shape, "apple")
    if "list" in shape:
        return [sample(shape["list"], whole=whole)]
    return {f["name"]: sample(f["type"], whole=whole) for f in shape["record"] if whole or f["is_required"]}


@functools.cache
def parents_in(function: ast.AST) -> dict[ast.AST, ast.AST]:
    return {child: node for node in ast.walk(function) for child in ast.iter_child_nodes(node)}


def _loads(function: ast.AST, target: object) -> list[ast.AST]:
    names = [node for node in nodes_in(function, ast.Name) if isinstance(node.ctx, ast.Load)]
    return [node for node in names if node.id == getattr(target, "id", None)]


def _shape(function: ast.AST, uses: list[ast.AST], name: str, depth: int, with_choices: bool) -> Type:
    parents = parents_in(function)
    keys: dict[str, list[ast.AST]] = {}
    required: set[str] = set()
    optional: set[str] = set()
    items: list[ast.AST] = []
    scalars: list[SimpleType] = []
    is_tested: list[bool] = []  # for each other use, whether only its truth matters
    for use in uses:  # which grows as the value is given other names
        parent = parents.get(use)
        key, taken = _key_taken(use, parent, parents)
        if key is not None:
            keys.setdefault(key, []).extend([taken] if taken else [])
            (required if isinstance(taken, ast.Subscript) else optional).add(key)
        elif isinstance(parent, (ast.Await, ast.BoolOp)) or callee_name(parent) in ("dict", "list", "iter", "reversed"):
            uses += [parent] if parent and parent not in uses else []
        elif isinstance(parent, (ast.Assign, ast.AnnAssign, ast.NamedExpr)):
            target = parent.targets[0] if isinstance(parent, ast.Assign) else parent.target
            uses += [node for node in _loads(function, target) if node not in uses]
        elif isinstance(parent, (ast.For, ast.comprehension)) and parent.iter is use:
            items += _loads(function, parent.target)
        elif isinstance(parent, ast.Subscript) and type(getattr(parent.slice, "value", None)) is int:
            items.append(parent)
        else:
            scalars += _scalar(parent)
            is_tested.append(isinstance(parent, ast.UnaryOp) or getattr(parent, "test", None) is use)
    if keys and depth < _DEPTH:
        shapes = {key: _shape(function, taken, key, depth + 1, with_choices) for key, taken in keys.items()}
        needed = required - optional
        return {"record": [templates.field(key, kind, required=key in needed) for key, kind in shapes.items()]}
    if items and depth < _DEPTH:
        return {"list": _shape(function, items, name.removesuffix("s") or "item", depth + 1, with_choices)}
    compared = [parents[use] for use in uses if isinstance(parents.get(use), ast.Compare)]
    sides = [each for node in compared for side in ast.iter_child_nodes(node) for each in getattr(side, "elts", [side])]
    words = [each.value for each in sides if isinstance(each, ast.Constant) and isinstance(each.value, str)]
    if name and words and with_choices:
        return {"union": [templates.one_of(*dict.fromkeys(words)), "str"]}
    if name and is_tested and all(is_tested) and by_name(name) == "str" and not _TEXTUAL.fullmatch(name):
        return "bool"
    return scalars[0] if scalars else by_name(name) if name else "any"


def _key_taken(use: ast.AST, parent: object, parents: dict[ast.AST, ast.AST]) -> tuple[str | None, ast.AST | None]:
    key, taken = None, None
    if isinstance(parent, ast.Subscript) and parent.value is use and isinstance(parent.ctx, ast.Load):
        key, taken = getattr(parent.slice, "value", None), parent
    elif isinstance(parent, ast.Attribute) and parent.attr in ("get", "pop"):
        call = parents.get(parent)
        if isinstance(call, ast.Call) and call.args:
            return _text(getattr(call.args[0], "value", None)), call
    elif isinstance(parent, ast.Compare) and isinstance(parent.ops[0], (ast.In, ast.NotIn)) and parent.left is not use:
        key = getattr(parent.left, "value", None)
        # A sign, such as "@", is looked for in a text.
        key = key if re.search(r"\w", str(key)) else None
    return _text(key), taken


def _text(key: object) -> str | None:
    return key if isinstance(key, str) and key.isprintable() else None


def _scalar(parent: object) -> list[SimpleType]:
    if isinstance(parent, ast.Attribute) and parent.attr in _TEXT_METHODS:
        return ["str"]
    if callee_name(parent) in ("int", "float"):
        return [_SCALARS[callee_name(parent)]]
    if isinstance(parent, (ast.BinOp, ast.Compare)):
        sides = [each for side in ast.iter_child_nodes(parent) for each in getattr(side, "elts", [side])]
        kinds = [type(node.value).__name__ for node in sides if isinstance(node, ast.Constant)]
        is_arithmetic = isinstance(getattr(parent, "op", None), (ast.Sub, ast.Mult, ast.Div))
        is_arithmetic |= any(isinstance(op, (ast.Lt, ast.LtE, ast.Gt, ast.GtE)) for op in getattr(parent, "ops", ()))
        return [_SCALARS[kind] for kind in kinds if kind in _SCALARS] or (["int"] if is_arithmetic else [])
    return []
