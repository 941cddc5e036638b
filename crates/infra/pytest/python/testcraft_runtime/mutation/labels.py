"""Says in a few words when a condition holds, for the names of tests."""

from __future__ import annotations

import ast
import re

from testcraft_runtime.mutation.operators import clone
from testcraft_runtime.syntax import FunctionNode, callee_name, nodes_in, parameters_of

_RELATIONS: dict[type[ast.cmpop], tuple[str, str]] = {
    ast.Eq: ("is", "is_not"),
    ast.NotEq: ("is_not", "is"),
    ast.Is: ("is", "is_not"),
    ast.IsNot: ("is_not", "is"),
    ast.Lt: ("below", "at_least"),
    ast.LtE: ("at_most", "above"),
    ast.Gt: ("above", "at_most"),
    ast.GtE: ("at_least", "below"),
    ast.In: ("in", "not_in"),
    ast.NotIn: ("not_in", "in"),
}
_EMPTINESS: dict[tuple[str, str | None], str] = {
    **dict.fromkeys([("is", "0"), ("at_most", "0"), ("below", "1")], "is_empty"),
    **dict.fromkeys([("is_not", "0"), ("above", "0"), ("at_least", "1")], "is_not_empty"),
}
_MIRRORED: dict[type, type[ast.cmpop]] = {ast.Lt: ast.Gt, ast.LtE: ast.GtE, ast.Gt: ast.Lt, ast.GtE: ast.LtE}
_MARKS = {
    "": "empty", " ": "space", "\n": "newline", "\t": "tab", "\r": "return", "-": "dash", "--": "double_dash",
    "_": "underscore", ".": "dot", ",": "comma", ":": "colon", ";": "semicolon", "=": "equals_sign",
    "/": "slash", "\\": "backslash", "*": "star", "+": "plus", "@": "at_sign", "#": "hash", "?": "question_mark",
    "%": "percent", "'": "quote", '"': "double_quote", "(": "parenthesis", "[": "bracket", "{": "brace",
}  # fmt: skip
_ARITHMETIC = {ast.Add: "plus", ast.Sub: "minus", ast.Mult: "times", ast.Mod: "mod"}
_TRANSPARENT = {"strip", "lstrip", "rstrip", "lower", "upper", "keys", "values", "items", "copy"}
_VERBS = {
    "startswith": ("starts_with", "does_not_start_with"),
    "endswith": ("ends_with", "does_not_end_with"),
    "isinstance": ("is", "is_not"),
    "issubclass": ("extends", "does_not_extend"),
    "hasattr": ("has", "has_no"),
}
_CONVERSIONS = ("len", "int", "float", "str", "abs", "bool", "set", "list", "type", "decimal")
_LONGEST = 48
_LONGEST_TEXT = 20


def snake(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name)
    return re.sub(r"[^a-z0-9]+", "_", spaced.lower()).strip("_")


class Labels:
    """Labels for one function, in the words that its callers know. A local variable is not among those."""

    def __init__(self, function: FunctionNode) -> None:
        stored = [name.id for name in nodes_in(function, ast.Name) if isinstance(name.ctx, ast.Store)]
        self._locals = set(stored) - parameters_of(function)
        self._origins: dict[str, ast.expr | None] = {}
        for statement in sorted(nodes_in(function, ast.Assign), key=lambda each: each.lineno):
            for target in statement.targets:
                if isinstance(target, ast.Name) and target.id not in self._origins:
                    is_only = stored.count(target.id) == 1 or _is_lookup(statement.value)
                    self._origins[target.id] = _origin(statement.value) if is_only else None

    def of_condition(self, node: ast.expr, holds: bool) -> str | None:
        public = self._public(node)
        return _of_condition(public, holds) if public else None

    def of_boundary(self, left: ast.expr, right: ast.expr, side: int) -> str | None:
        if isinstance(left, ast.Constant):
            left, right, side = right, left, -side
        first, second = (noun(public) if (public := self._public(each)) else None for each in (left, right))
        return _words(first, {0: "is", 1: "above", -1: "below"}[side], second)

    def of_pattern(self, subject: ast.expr, pattern: ast.AST) -> str | None:
        shown, public = getattr(pattern, "cls", None) or getattr(pattern, "value", None), self._public(subject)
        return _words(noun(public), "is", noun(shown)) if public and isinstance(shown, ast.expr) else None

    def _public(self, node: ast.expr) -> ast.expr | None:
        """The expression with each local variable replaced by what it stands for."""
        origins = {name: origin for name, origin in self._origins.items() if origin and name in self._locals}
        public: ast.expr = _Inliner(origins).visit(clone(node))
        for part in ast.walk(public):
            name = getattr(part, "id", None) or getattr(part, "attr", "")
            # As in `hasattr(self, "_url")`.
            name = (
                str(getattr(part.args[1], "value", ""))
                if isinstance(part, ast.Call) and callee_name(part) in ("hasattr", "getattr") and part.args[1:]
                else name
            )
            is_private = name.startswith("_") and not name.isupper() and not name.endswith("__")
            if is_private or (isinstance(part, ast.Name) and name in self._locals):
                return None
        return public


class _Inliner(ast.NodeTransformer):
    def __init__(self, origins: dict[str, ast.expr]) -> None:
        self._origins = origins

    def visit_Name(self, node: ast.Name) -> ast.AST:
        others = {name: origin for name, origin in self._origins.items() if name != node.id}
        found: ast.AST = _Inliner(others).visit(clone(self._origins[node.id])) if node.id in self._origins else node
        return found


def _origin(value: ast.expr) -> ast.expr | None:
    """A look-up, or the class whose object or row the variable holds."""
    if _is_lookup(value):
        found: ast.expr = clone(value)
        return found
    call = value.value if isinstance(value, ast.Await) else value
    classes = [name for name in nodes_in(call, ast.Name) if re.fullmatch(r"[A-Z]+[a-z]\w*", name.id)]
    return ast.Name(classes[0].id) if classes and isinstance(call, ast.Call) else None


def _is_lookup(node: ast.expr) -> bool:
    if isinstance(node, ast.Subscript):
        return isinstance(getattr(node.slice, "value", None), str)
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        is_key = bool(node.args) and isinstance(getattr(node.args[0], "value", None), str)
        return is_key if node.func.attr in ("get", "pop") else node.func.attr in _TRANSPARENT
    if isinstance(node, ast.Call):
        return noun(node.func) in _CONVERSIONS and len(node.args) == 1 and _is_lookup(node.args[0])
    return isinstance(node, (ast.Name, ast.Attribute))


def _of_condition(node: ast.expr, holds: bool) -> str | None:
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        return _of_condition(node.operand, not holds)
    if isinstance(node, ast.BoolOp):
        return None  # each operand has a goal and a label of its own
    if isinstance(node, ast.Compare):
        return _of_comparison(node, holds)
    if isinstance(node, ast.Call):
        return _of_call(node, holds)
    name = noun(node)
    if name and name.startswith(("is_", "has_", "can_", "should_", "use_", "allow_")):
        return _words(name, "is_true" if holds else "is_false")
    return _words(name, "is_set") if holds else _words("there_is_no", name)


def of_handler(caught: ast.expr | None) -> str | None:
    first = caught.elts[0] if isinstance(caught, ast.Tuple) and caught.elts else caught
    return _words(noun(first) if first else "error", "occurs")


def _of_comparison(node: ast.Compare, holds: bool) -> str | None:
    left, op, right = node.left, type(node.ops[0]), node.comparators[0]
    if len(node.ops) > 1 and (len(node.ops) > 2 or op not in _MIRRORED):
        return None
    if len(node.ops) == 2:
        return _words(noun(right), "between" if holds else "outside", noun(left), "and", noun(node.comparators[1]))
    if isinstance(left, ast.Constant) and op in (ast.In, ast.NotIn):
        return _words(noun(right), "has" if holds == (op is ast.In) else "has_no", noun(left))
    if isinstance(left, ast.Constant):
        left, op, right = right, _MIRRORED.get(op, op), left
    relation = _RELATIONS[op][not holds]
    if (
        isinstance(left, ast.Call)
        and ast.unparse(left.func) == "len"
        and left.args
        and (state := _EMPTINESS.get((relation, noun(right))))
    ):
        return _words(noun(left.args[0]), state)
    if relation == "is_not" and noun(right) == "none":
        return _words(noun(left), "is_given")
    if isinstance(right, (ast.Tuple, ast.List, ast.Set)) and op in (ast.In, ast.NotIn):
        if len(right.elts) > 2:
            return _words(noun(left), "is_known" if relation == "in" else "is_unknown")
        relation = "is" if relation == "in" else "is_not"
    return _words(noun(left), relation, noun(right))


def _of_call(node: ast.Call, holds: bool) -> str | None:
    callee, name = node.func, callee_name(node)
    parts = [callee.value, *node.args] if isinstance(callee, ast.Attribute) else node.args
    if name in _VERBS and len(parts) > 1:
        return _words(noun(parts[0]), _VERBS[name][not holds], noun(parts[1]))
    if name in ("match", "fullmatch", "search") and parts:
        return _words(noun(parts[-1]), "matches" if holds else "does_not_match")
    if name == "callable" or re.match(r"_?is_?[a-z]", name):
        subjects = [each for each in map(noun, parts) if each not in ("self", "path", "inspect")]
        subject = subjects[0] if subjects else "it"
        return _words(subject, "is" if holds else "is_not", snake(re.sub(r"^_?is_?", "", name)))
    if _is_lookup(node):
        return _words(noun(node), "is_set") if holds else _words("there_is_no", noun(node))
    return None


def noun(node: ast.expr) -> str | None:
    if isinstance(node, ast.Name):
        return snake(node.id)
    if isinstance(node, ast.Attribute):
        return noun(node.value) if node.attr.startswith("__") and node.attr.endswith("__") else snake(node.attr)
    if isinstance(node, ast.Constant):
        return _of_constant(node.value)
    if isinstance(node, ast.NamedExpr):
        return noun(node.target)
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return _words("minus", noun(node.operand))
    if isinstance(node, (ast.Tuple, ast.List, ast.Set)):
        names = [noun(item) for item in node.elts[:2]]
        return _words(names[0], "or", names[1]) if len(names) == 2 else names[0] if names else "empty"
    if isinstance(node, ast.Subscript):
        key = node.slice.value if isinstance(node.slice, ast.Constant) else None
        return snake(key) if isinstance(key, str) else noun(node.value)
    if isinstance(node, ast.BinOp):
        word = _ARITHMETIC.get(type(node.op))
        return _words(noun(node.left), word, noun(node.right)) if word else noun(node.left)
    if isinstance(node, ast.Call):
        return _of_result(node)
    return None


def _of_result(node: ast.Call) -> str | None:
    callee = node.func
    if isinstance(callee, ast.Attribute):
        if callee.attr == "get" and node.args:
            return noun(node.args[0] if isinstance(node.args[0], ast.Constant) else callee.value)
        return noun(callee.value) if callee.attr in _TRANSPARENT else snake(callee.attr)
    name = noun(callee)
    if node.args and name == "len":
        return _words(noun(node.args[0]), "length")
    if node.args and name in ("", *_CONVERSIONS):
        return noun(node.args[0])
    return name


def _of_constant(value: object) -> str | None:
    if isinstance(value, bytes):
        value = value.decode("latin-1")
    if isinstance(value, str):
        words = snake(value).split("_")
        while len(words) > 1 and len("_".join(words)) > _LONGEST_TEXT:
            del words[-1 if " " in value else 0]  # a sentence starts with its point, and a long name ends with it
        return _MARKS.get(value) or "_".join(words)[:_LONGEST_TEXT]
    return snake(str(value))


def _words(*words: str | None) -> str | None:
    if not all(words):
        return None
    label = "_".join(filter(None, words))
    return label if len(label) <= _LONGEST else None
