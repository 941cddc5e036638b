"""Guesses the type of an unannotated parameter from what the code does with it."""

from __future__ import annotations

import ast
import contextlib
import datetime
import decimal
import functools
import inspect
import io
import pathlib
import re
from dataclasses import dataclass, field
from typing import Any

from testcraft_runtime.mutation.labels import snake
from testcraft_runtime.protocol import Type
from testcraft_runtime.syntax import callee_name, nodes_in
from testcraft_runtime.worker import collaborators, shapes
from testcraft_runtime.worker.annotations import (
    Types,
    annotations_of,
    evaluate,
    family_of,
    function_type,
    names_in,
    union,
)
from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.literals import temp
from testcraft_runtime.worker.sources import function_node, plain_function, stored_by_constructors

ANY_LIST: Type = {"list": "any"}
ANY_DICT: Type = {"dict": ("any", "any")}
_FUNCTION = function_type(None)
WITH_ATTRIBUTES = (
    str, dict, list, set, datetime.date, datetime.datetime, datetime.timedelta, datetime.time, decimal.Decimal,
    pathlib.Path, bytes, io.StringIO, re.Pattern, float,
)  # fmt: skip
_BY_CALLEE: list[tuple[str, Type]] = [
    (r"range|chr|divmod|round|abs|int|hex|timedelta|sleep|islice", "int"),
    (r"float|sqrt|floor|ceil|log|exp|isfinite|isnan", "float"),
    (r"DictReader|reader|load", "text_stream"),
    (r"memoryview|bytearray|hexlify|b64encode", "bytes"),
    (r"iterdecode|TextIOWrapper", "byte_stream"),
    (r"connect", {"union": [{"one_of": [temp("data.db")]}, "path"]}),
    (r"open|exists|isfile|isdir|listdir|makedirs|Path|walk|remove", "path"),
    (r"match|search|fullmatch|sub|findall|finditer|compile|escape|ord|getattr|hasattr|loads|cleandoc|dedent", "str"),
    (r"dict|update|OrderedDict", ANY_DICT),
    (r"len|list|tuple|set|frozenset|iter|next|sorted|reversed|enumerate|zip|sum|any|all|deque|extend|chain", ANY_LIST),
    (r"join", {"list": "str"}),
]
_BY_NAME: list[tuple[str, Type]] = [
    (r"(is|has|use|allow|with|keep|skip|ignore|include)_.*|strict|verbose|force|reverse|enabled|debug", "bool"),
    (
        r"(.*_)?(func|fun|fn|function|factory|view|callback|predicate|pred|handler|hook|op|binop|cond|condition)",
        _FUNCTION,
    ),
    (r"(.*_)?(path|file|filename|folder|dir|directory)", "path"),
    (r"(.*_)?(n|i|j|k|num|number|count|size|length|index|idx|limit|width|height|depth|offset|step|port|id)", "int"),
    (r"(max|min|num|n)_?\w+|age|quantity|delta", "int"),
    (r"(year|month|week|day|hour|minute|\w*second)s?|ttl|timeout|interval", "int"),
    (r"(.*_)?(rate|ratio|factor|amount|price|weight|percent|threshold|x|y)", "float"),
    (r"(.*_)?(s|text|string|str|name|word|line|prefix|suffix|sep|url|email|message|msg|title|key|label|char)", "str"),
    (r"(.*_)?(sku|code|slug|token|password|username|country|currency|subject|query|host)", "str"),
    (r"(.*_)?(d|dict|mapping|options|config|settings|params|headers|attrs|record)", ANY_DICT),
    (r"(.*_)?(dt|datetime|when|now)", "date_time"),
    (r"(.*_)?date", "date"),
    (r"(.*_)?(seq|iterable|items|values|list|rows)|\w{3,}[^su]s", ANY_LIST),
]
_DOCUMENTED = r"(?::type {0}:|:param (?=\S+ {0}:)|^\s*{0} ?(?:\(| : ))\s*([\w.\[\]|, ]+?)(?:\)|,| {0}:|$)"
COMMON_ATTRIBUTES = {"name", "id", "value", "data", "key", "type", "text", "title", "parent", "root", "flags"}
COMMON_ATTRIBUTES |= {"group", "owner", "match"}  # a path has these too
_DEPTH = 2


@dataclass
class Usage:
    """What the code shows about one parameter."""

    checked: list[Type] = field(default_factory=list)  # by `isinstance`
    guesses: list[Type] = field(default_factory=list)
    members: list[str] = field(default_factory=list)  # that the code looks for in it
    fallbacks: list[Type] = field(default_factory=list)
    attributes: set[str] = field(default_factory=set)
    compared: list[object] = field(default_factory=list)
    libraries: set[str] = field(default_factory=set)  # whose functions it is passed to
    is_guarded: bool = False  # the code expects wrong types, and handles them


class UsageReader:
    """Follows a parameter through a function, the functions that it calls and the methods that use it."""

    def __init__(self, builder: CatalogBuilder) -> None:
        self._builder = builder
        self._types = builder.types
        classes = [value for value in vars(builder.module).values() if isinstance(value, type)]
        self._own_classes = list(filter(builder.literals.is_own, classes))

    def read(self, function: Any, owner: type | None, name: str) -> Usage:
        usage = Usage()
        self._follow(function, owner, name, usage, 0)
        return usage

    def guess(self, function: Any, owner: type | None, name: str, usage: Usage, default: object) -> Type:
        """The likeliest types first."""
        has_default = default is not None and default is not inspect.Parameter.empty
        from_default = self._types.of_value(default) if has_default else "unbuildable"
        if default is None and usage.fallbacks and usage.fallbacks[0] != {"one_of": []}:
            from_default = usage.fallbacks[0]
        if has_default and isinstance(default, type):
            return union([{"one_of": [self._types.literals.try_write(default) or "none"]}, *usage.guesses[:1]])
        options = [from_default, self._documented(function, name), *usage.checked]
        options = [option for option in options if option not in ("unbuildable", "any")]
        by_name = [kind for pattern, kind in _BY_NAME if re.fullmatch(pattern, snake(name))][:1]
        if by_name != [_FUNCTION] and not usage.guesses and self._is_called_elsewhere(name):
            by_name = [_FUNCTION]
        known = [recipe.guess(name, usage, owner) for recipe in self._types.recipes if from_default == "unbuildable"]
        if any(known):
            options += filter(None, known)
        elif from_default == "unbuildable":
            by_attributes = self._with_attributes(usage, name)
            ranked = sorted(usage.guesses, key=lambda guess: -usage.guesses.count(guess))
            if by_name == ["str"] and ANY_LIST in ranked:  # a string is a sequence too
                ranked = ["str", *(guess for guess in ranked if guess != ANY_LIST)]
            if by_attributes == ["str"] and "path" in [*by_name, *ranked]:
                by_attributes = ["path_text", "str"]
            # Nothing shows that it is a path on this disk.
            is_only_named_so = by_name == ["path"] and not (by_attributes or ranked or usage.libraries)
            options += ["str", "path"] if is_only_named_so and owner else by_attributes or ranked[:3] or by_name
            options += by_name if usage.is_guarded else []
            options += ["bool"] if not options and self._builder.related.is_only_tested(name) else []
        elif from_default == "str" and "path" in usage.guesses:
            options.append("path_text")
        elif from_default == "int":
            options += [guess for guess in usage.guesses if guess == "float"]
        return union(options)

    def _is_called_elsewhere(self, name: str) -> bool:
        """A function that is only stored here mostly keeps its name until it is called."""
        related = self._builder.related
        calls = [(each, call) for each, call in related.calls_of(name) if each.resolve(call.func) is None]
        return any(isinstance(call.func, ast.Name) for _, call in calls) and not related.named(name)

    def _documented(self, function: Any, name: str) -> Type:
        found = re.search(_DOCUMENTED.format(re.escape(name)), function.__doc__ or "", re.M)
        if not found:
            return "any"
        words = {"string": "str", "integer": "int", "boolean": "bool", "iterable": "list", " or ": " | "}
        text = re.sub("|".join(words), lambda word: words[word.group()], found.group(1))
        return self._types.of_annotation(evaluate(text, function.__module__), function.__module__, None)

    def _with_attributes(self, usage: Usage, name: str) -> list[Type]:
        attributes = usage.attributes
        if not attributes:
            return []
        standard = [kind for kind in WITH_ATTRIBUTES if all(hasattr(kind, a) for a in attributes)]
        # A path has a `name` too, but that says nothing about what callers pass.
        is_telling = not attributes <= COMMON_ATTRIBUTES

        def fitting(classes: list[type]) -> list[type]:
            found = [kind for kind in classes if attributes <= attributes_of(kind)]
            return sorted(found, key=lambda kind: not _is_named_after(name, kind))[:2]

        standard = [kind for kind in standard if is_telling or _is_named_after(name, kind) or "file" in name]
        found = [*standard[:2], *fitting(self._own_classes)] if standard[:1] != [str] else [str]
        if not found:
            further = fitting(self._builder.related.classes) or fitting(self._builder.call_sites.classes)
            found = [kind for kind in further if is_telling or _is_named_after(name, kind)]
        duck = "unbuildable" if found or usage.is_guarded else collaborators.duck_type(self._builder, name, attributes)
        if not found and (
            usage.is_guarded or duck == "unbuildable"
        ):  # the code takes several types, each by a different route
            every = [*self._own_classes, *WITH_ATTRIBUTES]
            found = sorted(every, key=lambda kind: -len(attributes & attributes_of(kind)))[:3]
            found = [kind for kind in found if attributes & attributes_of(kind)]
        return [kind for kind in [duck, *map(self._types.of_class, found)] if kind != "unbuildable"]

    def _follow(self, function: Any, owner: type | None, name: str, usage: Usage, depth: int) -> None:
        node = function_node(function)
        if node is None:
            return
        reader = _Reader(self, self._types, plain_function(function), owner, usage, depth)
        for attribute in reader.read(node, name) if depth < _DEPTH else ():
            for method in methods_of(owner):
                if stored := function_node(method):
                    _Reader(self, self._types, method, owner, usage, _DEPTH).read(stored, f"self.{attribute}")

    def follow_call(self, callee: Any, owner: type | None, key: int | str, usage: Usage, depth: int) -> None:
        if isinstance(callee, type):
            callee, owner = vars(callee).get("__init__"), callee
        function = plain_function(callee)
        if function is None or depth > _DEPTH or not self._types.literals.is_own(function):
            return
        names = [n for n in inspect.signature(function).parameters if n not in ("self", "cls")]
        name = key if isinstance(key, str) else names[key] if key < len(names) else ""
        hint = annotations_of(function).get(name)
        if hint is not None:
            usage.guesses += [self._types.of_annotation(hint, function.__module__, owner)] * 3
            further = Usage(checked=usage.checked)
            self._follow(function, owner, name, further, depth)
        elif name:
            self._follow(function, owner, name, usage, depth)


@dataclass
class _Reader:
    """Reads the uses of one name in one function."""

    outer: UsageReader
    types: Types
    function: Any
    owner: type | None
    usage: Usage
    depth: int

    def read(self, node: ast.AST, name: str) -> list[str]:
        """Returns the attributes of `self` in which the value is stored."""
        self._name, self._node = name, node
        stored = []
        for child in ast.walk(node):
            if isinstance(child, ast.Assign) and self._is_it(child.value):
                stored += [t.attr for t in child.targets if isinstance(t, ast.Attribute)]
            elif isinstance(child, ast.Assign) and self._is_it(child.targets[0]):
                self._fallback(child.value)
            elif isinstance(child, ast.Call):
                self._call(child)
            elif isinstance(child, ast.Attribute) and self._is_it(child.value):
                self.usage.attributes.update([child.attr] if not child.attr.startswith("__") else [])
            elif isinstance(child, ast.Compare):
                self._comparison(child)
            elif isinstance(child, ast.Try):
                caught = " ".join(ast.unparse(handler.type) for handler in child.handlers if handler.type)
                is_inside = any(self._is_it(inner) for statement in child.body for inner in ast.walk(statement))
                self.usage.is_guarded |= is_inside and bool(re.search("TypeError|AttributeError", caught))
            else:
                self._operation(child)
        return stored

    def _is_it(self, node: object) -> bool:
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            return f"{node.value.id}.{node.attr}" == self._name
        return isinstance(node, ast.Name) and node.id == self._name

    def _fallback(self, node: ast.expr) -> None:
        """What takes the place of a missing argument is of the kind that callers pass."""
        given = node.values[-1] if isinstance(node, ast.BoolOp) else node
        value = self._value_of(given) if isinstance(given, (ast.Name, ast.Attribute)) else None
        if isinstance(value, type) and self.types.literals.is_own(value):
            self.usage.fallbacks.append({"one_of": self.types.literals.write_each(family_of(value)[::-1][:8])})
        elif isinstance(given, ast.Constant) and given.value is not None:
            self.usage.fallbacks.append(self.types.of_value(given.value))
        elif value is not None:
            self.usage.fallbacks.append(self.types.of_value(value))

    def _operation(self, node: ast.AST) -> None:
        guesses = self.usage.guesses
        if isinstance(node, (ast.For, ast.comprehension)) and self._is_it(node.iter):
            if isinstance(node.target, ast.Tuple):
                pair: Type = {"list": {"tuple": [_by_name(getattr(part, "id", "")) for part in node.target.elts]}}
                guesses += [pair] * 4
            else:
                guesses.append(ANY_LIST)
        elif isinstance(node, (ast.Starred, ast.YieldFrom)) and self._is_it(node.value):
            guesses.append(ANY_LIST)
        elif isinstance(node, ast.Subscript) and self._is_it(node.value):
            key = node.slice.value if isinstance(node.slice, ast.Constant) else None
            is_position = isinstance(node.slice, (ast.Slice, ast.UnaryOp)) or isinstance(key, int)
            guesses += (
                [ANY_LIST, "str"] if is_position else [ANY_DICT] if isinstance(key, str) else [ANY_DICT, ANY_LIST]
            )
        elif isinstance(node, ast.Slice) and any(map(self._is_it, (node.lower, node.upper, node.step))):
            guesses.append("int")
        elif isinstance(node, ast.BinOp) and (self._is_it(node.left) or self._is_it(node.right)):
            other = node.right if self._is_it(node.left) else node.left
            is_text = isinstance(other, ast.JoinedStr) or isinstance(getattr(other, "value", None), str)
            if not is_text:
                guesses.append("int")
            elif isinstance(node.op, ast.Add):
                guesses.append("str")

    def _comparison(self, node: ast.Compare) -> None:
        sides = [node.left, *node.comparators]
        for left, op, right in zip(sides, node.ops, sides[1:]):
            if not (self._is_it(left) or self._is_it(right)) or isinstance(op, (ast.Is, ast.IsNot)):
                continue
            is_membership = isinstance(op, (ast.In, ast.NotIn))
            value = self._value_of(right if self._is_it(left) else left)
            if is_membership and self._is_it(right):
                self.usage.members += [value] if isinstance(value, str) else []
                self.usage.guesses += ["str", ANY_DICT] if isinstance(value, str) else [ANY_LIST, ANY_DICT]
                continue
            is_collection = is_membership and isinstance(value, (list, tuple, set, frozenset, dict))
            values = sorted(value, key=repr)[:20] if is_collection else [value]
            known = [value for value in values if value is not None]
            self.usage.compared += known
            self.usage.guesses += [self.types.of_value(value) for value in known[:1]]
            if not known and not is_membership and not isinstance(op, (ast.Eq, ast.NotEq)):
                self.usage.guesses.append("int")

    def _call(self, node: ast.Call) -> None:
        if self._is_it(node.func):
            is_open = any(isinstance(arg, ast.Starred) for arg in node.args) or bool(node.keywords)
            gives = shapes.shape_of(self._node, lambda each: each is node, with_choices=True)
            is_awaited = isinstance(shapes.parents_in(self._node).get(node), ast.Await)
            plain = function_type(None if is_open else len(node.args), gives)
            self.usage.guesses += [self.types.async_callback(gives) if is_awaited else plain] * 5
        callee = callee_name(node)
        keys: list[int | str] = [index for index, arg in enumerate(node.args) if self._is_it(arg)]
        keys += [keyword.arg for keyword in node.keywords if keyword.arg and self._is_it(keyword.value)]
        for key in keys:
            if callee == "isinstance" and key == 0 and len(node.args) == 2:
                self._instance_check(node.args[1])
            elif callee in ("map", "filter", "reduce", "partial", "callable") and key == 0 or key == "key":
                self.usage.guesses += [function_type({"reduce": 2, "partial": None}.get(callee, 1))] * 5
            elif callee in ("map", "filter", "reduce"):
                self.usage.guesses.append(ANY_LIST)
            else:
                owner = self._value_of(node.func.value) if isinstance(node.func, ast.Attribute) else None
                self.usage.libraries.update([owner.__name__.partition(".")[0]] if inspect.ismodule(owner) else [])
                self.usage.guesses += [kind for pattern, kind in _BY_CALLEE if re.fullmatch(pattern, callee)][:1]
                self.outer.follow_call(self._callee(node.func), self.owner, key, self.usage, self.depth + 1)

    def _instance_check(self, node: ast.expr) -> None:
        kinds = self._value_of(node)
        for kind in kinds if isinstance(kinds, tuple) else [kinds]:
            self.usage.checked.append(self.types.of_checked(kind, self.function.__module__, self.owner))
        self.usage.is_guarded = True

    def _callee(self, node: ast.expr) -> object:
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in ("self", "cls"):
            return inspect.getattr_static(self.owner, node.attr, None)
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "super()" and self.owner:
            return inspect.getattr_static(self.owner.__mro__[1], node.attr, None)
        if isinstance(node, ast.Call) and isinstance(made := self._value_of(node.func), type):
            return inspect.getattr_static(made, "__call__", None)
        return self._value_of(node)

    def _value_of(self, node: ast.expr) -> Any:
        """The value of a constant expression; nothing is called to find it."""
        if any(isinstance(child, (ast.Call, ast.BinOp, ast.comprehension)) for child in ast.walk(node)):
            return None
        names = names_in(self.function.__module__)
        local = set(self.function.__code__.co_varnames) - {n for n, v in names.items() if inspect.ismodule(v)}
        if any(name.id in local for name in nodes_in(node, ast.Name)):
            return None
        with contextlib.suppress(Exception):
            return eval(compile(ast.Expression(node), "<constant>", "eval"), names)
        return None


def methods_of(owner: type | None) -> list[Any]:
    members = [each.fget if type(each) is property else each for each in vars(owner).values()] if owner else []
    return list(filter(None, map(plain_function, members)))


@functools.cache
def attributes_of(kind: type) -> set[str]:
    return {*dir(kind), *annotations_of(kind), *stored_by_constructors(kind)}


def _is_named_after(name: str, kind: type) -> bool:
    return name.replace("_", "") in kind.__name__.lower() or kind.__name__.lower() in name


def _by_name(name: str) -> Type:
    kind: Type = next((kind for pattern, kind in _BY_NAME if re.fullmatch(pattern, name)), "any")
    return kind if kind in ("int", "str", "float") and len(name) > 3 else "any"
