"""What the code that a case has run reads: attributes, and the keys of a request."""

from __future__ import annotations

import ast
import dataclasses
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from testcraft_runtime.syntax import nodes_in, parameters_of
from testcraft_runtime.worker.related import Function, RelatedCode

_DEPTH = 2
_MAX_NAMESAKES = 3
_MAX_COMPARED = 14
_PARTS = [
    ("query", r"\.(args|query_params|GET|values)\b|^(query_?(dict|params)|params)$"),
    ("session", r"^((self\.)?request\.|flask\.)?session$"),
    ("files", r"\.(files|FILES)\b"),
    ("headers", r"request\.(headers|META|environ)\b|^headers$|^Headers\(scope="),
    ("body", r"request\.(form|POST|data|json|body|get_json)\b"),
]


@dataclass
class Mentions:
    """Each name with the lines of the module that lead to it."""

    words: dict[str, list[int]] = field(default_factory=dict)  # attributes, and strings that could name one
    keys: dict[tuple[str, str], list[int]] = field(default_factory=dict)  # by the part of the request
    compared: dict[str, list[object]] = field(
        default_factory=dict
    )  # for a key, the constants that its value is held to
    tested: set[str] = field(default_factory=set)  # the attributes that a condition reads

    def add(self, other: Mentions, line: int | None = None) -> None:
        """With `line`, all that the other mentions counts as mentioned there."""
        for word, lines in other.words.items():
            self.words.setdefault(word, []).extend(lines if line is None else [line])
        for key, lines in other.keys.items():
            self.keys.setdefault(key, []).extend(lines if line is None else [line])
        for key_name, constants in other.compared.items():
            self.compared[key_name] = list(dict.fromkeys([*constants, *self.compared.get(key_name, [])]))
        self.tested |= other.tested

    def lines_of(self, word: str) -> list[int]:
        return sorted(set(self.words.get(word, ())))[:8]


class MentionIndex:
    """Reads each function once, with the project's functions and properties that it names."""

    def __init__(self, related: RelatedCode) -> None:
        self._related = related
        self._of_function: dict[tuple[Function, int], Mentions] = {}
        self._of_set: dict[tuple[frozenset[Function], frozenset[Function]], Mentions] = {}

    def of(self, functions: Iterable[Function], guards: Iterable[Function]) -> Mentions:
        """Of the `guards`, which lie outside the module, only what they decide by."""
        key = frozenset(functions), frozenset(guards)
        if key not in self._of_set:
            found = self._of_set[key] = Mentions()
            for guard in (self._read(function, 0) for function in _in_order(key[1])):
                words = {word: lines for word, lines in guard.words.items() if word in guard.tested}
                found.add(dataclasses.replace(guard, words=words), 0)
            for function in _in_order(key[0]):
                is_in_target = function.module is self._related.modules[0]
                found.add(self._read(function, _DEPTH), None if is_in_target else 0)
        return self._of_set[key]

    def _read(self, function: Function, depth: int) -> Mentions:
        if (function, depth) in self._of_function:
            return self._of_function[function, depth]
        found = self._of_function[function, depth] = Mentions()
        for node in ast.walk(function.node):
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value.isidentifier():
                found.words.setdefault(node.value, []).append(node.lineno)
            elif isinstance(node, (ast.Attribute, ast.Name)) and isinstance(node.ctx, ast.Load):
                name = node.attr if isinstance(node, ast.Attribute) else node.id
                if isinstance(node, ast.Attribute):
                    found.words.setdefault(name, []).append(node.lineno)
                namesakes = self._related.named(name) if depth else []
                for other in namesakes if len(namesakes) <= _MAX_NAMESAKES else ():
                    if other is not function:
                        found.add(self._read(other, depth - 1), node.lineno)
        found.tested |= _attributes_tested(function)
        for name in parameters_of(function.node) if depth == _DEPTH else ():
            if constants := constants_compared_with(function, name):
                found.compared[name] = constants[:_MAX_COMPARED]
        for line in found.words.get("htmx", [])[:1]:  # the attribute that django-htmx gives a request
            found.keys["headers", "HX-Request"], found.compared["HX-Request"] = [line], ["true"]
        for part, key, line in _keys_read(function):
            found.keys.setdefault((part, key), []).append(line)
            found.compared[key] = constants_compared_with(function, key)[:_MAX_COMPARED]
        return found


def _in_order(functions: Iterable[Function]) -> list[Function]:
    return sorted(functions, key=lambda each: (each.module.__name__, each.line))


def _attributes_tested(function: Function) -> set[str]:
    tests = [node for node in ast.walk(function.node) if isinstance(node, (ast.BoolOp, ast.Compare, ast.UnaryOp))]
    tests += [node.test for node in ast.walk(function.node) if hasattr(node, "test")]
    names = {name.id for test in tests for name in nodes_in(test, ast.Name)}
    held = [each.value for each in nodes_in(function.node, ast.Assign) if ast.unparse(each.targets[0]) in names]
    return {each.attr for test in [*tests, *held] for each in nodes_in(test, ast.Attribute)}


def _keys_read(function: Function) -> Iterator[tuple[str, str, int]]:
    nodes = list(ast.walk(function.node))
    assigned = [node for node in nodes if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)]
    aliases = {ast.unparse(node.targets[0]): node.value for node in assigned if not look_up(node.value)}
    for node in nodes:
        if found := look_up(node):
            mapping = ast.unparse(aliases.get(ast.unparse(found[0]), found[0]))
            part = next((part for part, pattern in _PARTS if re.search(pattern, mapping)), None)
            yield from [(part, found[1], found[0].lineno)] if part else []


def constants_compared_with(function: Function, key: str) -> list[object]:
    def reads_it(node: ast.AST) -> bool:
        return any((found := look_up(part)) and found[1] == key for part in ast.walk(node))

    assigned = [node for node in nodes_in(function.node, ast.Assign) if reads_it(node.value)]
    holders = {key, *(ast.unparse(node.targets[0]) for node in assigned)}
    pairs = [(node.left, node.comparators[0]) for node in nodes_in(function.node, ast.Compare)]
    pairs += [(right, left) for left, right in pairs]
    others = [other for side, other in pairs if ast.unparse(side) in holders or reads_it(side)]
    constants = [
        each.value for other in others if not nodes_in(other, ast.Call) for each in nodes_in(other, ast.Constant)
    ]
    return list(dict.fromkeys(each for each in constants if type(each) in (str, int)))


def look_up(node: ast.AST) -> tuple[ast.expr, str] | None:
    """The mapping and the key of `mapping["key"]`, `mapping.get("key")` or `"key" in mapping`."""
    if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
        mapping, key = node.value, node.slice
    elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("get", "getlist", "pop") and node.args:
        mapping, key = node.func.value, node.args[0]  # type: ignore[attr-defined]
    elif isinstance(node, ast.Compare) and isinstance(node.ops[0], (ast.In, ast.NotIn)):
        mapping, key = node.comparators[0], node.left
    else:
        return None
    if not (isinstance(key, ast.Constant) and isinstance(key.value, str)):
        return None
    if getattr(mapping, "attr", "") not in ("META", "environ"):
        return mapping, key.value
    # WSGI spells the header X-Api-Key as HTTP_X_API_KEY.
    return (mapping, key.value[5:].replace("_", "-").title()) if key.value.startswith("HTTP_") else None
