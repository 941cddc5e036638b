"""Works out the keys of a dictionary, such as a JSON body, from how a function takes it apart."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Callable

from testcraft_runtime.protocol import SimpleType, Type
from testcraft_runtime.syntax import FunctionNode, callee_name, nodes_in
from testcraft_runtime.worker import templates

_DEPTH = 5
_MAX_FUNCTIONS = 25
_COPYING = ("dict", "list", "iter", "reversed", "copy", "deepcopy")
_NUMERIC = re.compile(
    r"(.*_)?(id|count|size|quantity|qty|amount|price|total|age|limit|port|level|priority|stock|score|year"
    r"|width|height|length|depth|margin|timeout)s?"
)
_FLAG = re.compile(r"(is|has)_.*|ok|active|enabled|debug|success")
_TEXTUAL = re.compile(r"(.*_)?(name|title|email|password|token|text|body|url|error|message|query|q|next|key|code)")
_SCALARS: dict[str, SimpleType] = {"int": "int", "float": "float", "str": "str", "bool": "bool"}
_TEXT_METHODS = {"strip", "lower", "upper", "split", "startswith", "endswith", "replace", "title", "encode"}
_TEXT_METHODS |= {"isdigit", "isalnum", "isalpha"}


# The function that a call runs, if that is known.
Callees = Callable[[ast.Call], "FunctionNode | None"]


def shape_of(
    function: ast.AST, is_it: Callable[[ast.AST], bool], *, with_choices: bool = False, callees: Callees | None = None
) -> Type:
    """The type of whatever the matching expressions give; "any" if nothing shows.

    `with_choices` offers for each text the words that the function compares it with. With `callees`, the value is
    followed into the functions that it is passed to.
    """
    return _Reader(function, with_choices, callees).shape(list(filter(is_it, ast.walk(function))), "", 0)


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


class _Reader:
    """Follows values through one function and, if it can, those that it calls."""

    def __init__(self, function: ast.AST, with_choices: bool, callees: Callees | None) -> None:
        self._functions = [function]
        self._parents = dict(parents_in(function))
        self._with_choices = with_choices
        self._callees = callees
        self._path: list[ast.AST] = []  # the uses of the values that hold the one being read

    def shape(self, uses: list[ast.AST], name: str, depth: int) -> Type:
        outer = self._path
        try:
            return self._shape(uses, name, depth)
        finally:
            self._path = outer

    def _shape(self, uses: list[ast.AST], name: str, depth: int) -> Type:
        parents = self._parents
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
            elif (aliases := self._aliases(use, parent)) is not None:
                # A recursive function would lead back to the same uses from each of their keys.
                uses += [node for node in aliases if node not in uses and node not in self._path]
            elif isinstance(parent, (ast.For, ast.comprehension)) and parent.iter is use:
                items += self._loads(use, getattr(parent.target, "id", None))
            elif isinstance(parent, ast.Subscript) and type(getattr(parent.slice, "value", None)) is int:
                items.append(parent)
            else:
                scalars += _scalar(parent)
                is_tested.append(isinstance(parent, ast.UnaryOp) or getattr(parent, "test", None) is use)
        self._path = [*self._path, *uses]
        if keys and depth < _DEPTH:
            shapes = {key: self.shape(taken, key, depth + 1) for key, taken in keys.items()}
            needed = required - optional
            return {"record": [templates.field(key, kind, required=key in needed) for key, kind in shapes.items()]}
        if items and depth < _DEPTH:
            return {"list": self.shape(items, name.removesuffix("s") or "item", depth + 1)}
        compared = [parents[use] for use in uses if isinstance(parents.get(use), ast.Compare)]
        if name and self._with_choices and (words := [word for node in compared for word in self._words_in(node)]):
            return {"union": [templates.one_of(*dict.fromkeys(words)), "str"]}
        if name and is_tested and all(is_tested) and by_name(name) == "str" and not _TEXTUAL.fullmatch(name):
            return "bool"
        return scalars[0] if scalars else by_name(name) if name else "any"

    def _aliases(self, use: ast.AST, parent: ast.AST | None) -> list[ast.AST] | None:
        """The other expressions that stand for the value because of this use, if it only hands the value on."""
        if isinstance(parent, (ast.Await, ast.BoolOp)) or (parent and callee_name(parent) in _COPYING):
            return [parent]
        if isinstance(parent, ast.Attribute) and parent.attr == "copy":
            return [self._parents[parent]]
        if isinstance(parent, (ast.Assign, ast.AnnAssign, ast.NamedExpr)):
            target = parent.targets[0] if isinstance(parent, ast.Assign) else parent.target
            return self._loads(use, getattr(target, "id", None))
        call = self._parents.get(parent) if isinstance(parent, ast.keyword) else parent
        if not (isinstance(call, ast.Call) and self._callees and call.func is not use):
            return None
        callee = self._callees(call)
        if callee is None or (callee not in self._functions and len(self._functions) >= _MAX_FUNCTIONS):
            return None
        if callee not in self._functions:
            self._functions.append(callee)
            self._parents.update(parents_in(callee))
        params = [each.arg for each in [*callee.args.posonlyargs, *callee.args.args] if each.arg not in ("self", "cls")]
        by_position = next((param for param, arg in zip(params, call.args) if arg is use), None)
        return self._loads(callee.args, parent.arg if isinstance(parent, ast.keyword) else by_position)

    def _loads(self, near: ast.AST, name: str | None) -> list[ast.AST]:
        """Where the function that holds `near` reads the name."""
        function = next(each for each in self._functions if near in parents_in(each))
        return [node for node in nodes_in(function, ast.Name) if node.id == name and isinstance(node.ctx, ast.Load)]

    def _words_in(self, comparison: ast.AST) -> list[str]:
        """The texts that it compares with, among them the keys of a table that the function spells out."""
        sides = list(ast.iter_child_nodes(comparison))
        function = next(each for each in self._functions if comparison in parents_in(each))
        names = {side.id for side in sides[1:] if isinstance(side, ast.Name)}
        sides += [each.value for each in nodes_in(function, ast.Assign) if ast.unparse(each.targets[0]) in names]
        parts = [part for side in sides for part in getattr(side, "elts", None) or getattr(side, "keys", [side])]
        return [part.value for part in parts if isinstance(part, ast.Constant) and isinstance(part.value, str)]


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
