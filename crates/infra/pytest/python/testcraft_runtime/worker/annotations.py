"""Translates annotations and runtime values into the engine's `Type`, and lists the classes met on the way."""

from __future__ import annotations

import ast
import builtins
import collections
import collections.abc as abc
import contextlib
import dataclasses
import datetime
import decimal
import enum
import functools
import inspect
import io
import logging
import numbers
import os
import pathlib
import re
import sys
import types
import typing
import uuid
from typing import TYPE_CHECKING, Any

from testcraft_runtime.project import file_of
from testcraft_runtime.protocol import Type, data_of
from testcraft_runtime.syntax import nodes_in, parse, parse_file
from testcraft_runtime.worker import templates
from testcraft_runtime.worker.literals import Literals, make

if TYPE_CHECKING:
    from testcraft_runtime.worker.recipes import Recipe

_SIMPLE: dict[object, Type] = {
    type(None): "none", bool: "bool", int: "int", float: "float", str: "str", bytes: "bytes",
    object: "any", Any: "any", decimal.Decimal: "decimal", datetime.date: "date",
    datetime.datetime: "date_time", datetime.time: "time", datetime.timedelta: "timedelta",
    datetime.tzinfo: "zone", datetime.timezone: "zone", uuid.UUID: "uuid", pathlib.Path: "path",
    pathlib.PurePath: "path", os.PathLike: "path", re.Pattern: "pattern", numbers.Number: "int",
    numbers.Real: "float", numbers.Integral: "int", abc.Hashable: "str", typing.SupportsInt: "int",
    typing.SupportsIndex: "int", typing.SupportsFloat: "float", typing.TextIO: "text_stream",
    typing.IO: "text_stream", io.StringIO: "text_stream", io.TextIOBase: "text_stream",
    typing.BinaryIO: "byte_stream", io.BytesIO: "byte_stream", Exception: "error", BaseException: "error",
    types.FunctionType: {"callable": {"params": None, "returns": "any"}}, io.IOBase: "byte_stream",
    io.BufferedIOBase: "byte_stream", io.RawIOBase: "byte_stream", io.TextIOWrapper: "text_stream",
    logging.Logger: {"one_of": [make("logging", "getLogger", {"str": "example"})]},
}  # fmt: skip
_LISTS = (list, abc.Sequence, abc.MutableSequence, abc.Iterable, abc.Collection, abc.Container, abc.Sized)
_ITERATORS = (abc.Iterator, abc.Generator)
_SETS = (set, frozenset, abc.Set, abc.MutableSet)
_DICTS = (dict, abc.Mapping, abc.MutableMapping, collections.OrderedDict)
_NAMES_A_FUNCTION = re.compile(r"(\w*_)?(f|fn|fun|func|function|method|view|callback|handler|wrapped)")
_MAX_CLASSES = 80  # of other modules
_DEPTH = 6


def union(options: list[Type]) -> Type:
    parts = [part for option in options for part in options_of(option)]
    flat = [part for index, part in enumerate(parts) if part not in parts[:index]]
    return flat[0] if len(flat) == 1 else {"union": flat} if flat else "any"


def options_of(kind: Type) -> list[Type]:
    return list(kind["union"]) if isinstance(kind, dict) and "union" in kind else [kind]


def class_ids(kind: Type) -> list[int]:
    """The classes among its options."""
    return [option["instance"] for option in map(data_of, options_of(kind)) if "instance" in option]


def function_type(params: int | None, returns: Type = "any") -> Type:
    return {"callable": {"params": params, "returns": returns}}


class AsyncCallback:
    """Stands for any function whose result is awaited."""

    gives: Type = "any"


class Types:
    """Translates types for one module. A class's position in `classes` is its id for the engine."""

    def __init__(self, literals: Literals, target: types.ModuleType) -> None:
        self.literals = literals
        self.classes: list[type] = []
        self.is_closed = False  # once the engine has the list, it cannot grow
        self.recipes: list[Recipe] = []
        self.watched: dict[type, list[str]] = {}  # for each class that is faked, the methods that the code calls
        self._target = target
        self._admits_foreign = False
        self._known: dict[type, Type] = {}

    @functools.cached_property
    def assigned_attributes(self) -> list[str]:
        """The public ones that the target sets on other objects than `self`."""
        nodes = (
            node
            for node in nodes_in(parse_file(file_of(self._target)), ast.Attribute)
            if isinstance(node.ctx, ast.Store)
        )
        names = (node.attr for node in nodes if getattr(node.value, "id", "") != "self" and node.attr[0] != "_")
        return list(dict.fromkeys(names))

    def class_id(self, kind: type) -> int | None:
        if kind not in self.classes:
            home = self._target.__name__
            is_full = kind.__module__ != home and sum(each.__module__ != home for each in self.classes) >= _MAX_CLASSES
            if self.is_closed or is_full:
                return None
            self.classes.append(kind)
        return self.classes.index(kind)

    def instance(self, kind: type) -> Type:
        found = self.class_id(kind)
        return "unbuildable" if found is None else {"instance": found}

    def async_callback(self, gives: Type) -> Type:
        known = (kind for kind in self.classes if issubclass(kind, AsyncCallback) and kind.gives == gives)
        return self.instance(next(known, None) or type("AsyncCallback", (AsyncCallback,), {"gives": gives}))

    def of_value(self, value: object) -> Type:
        kind = type(value)
        if kind in self._known:
            return self._known[kind]
        if kind in (list, set, tuple):
            items: Any = value
            element = union([self.of_value(item) for item in list(items)[:3]])
            return {"list": element} if kind is list else {"set": element} if kind is set else {"many": element}
        if self._is_function(value):
            return function_type(None, function_type(None) if _is_decorator(value) else "any")
        found = self.of_class(kind)
        if self.is_closed:
            self._known[kind] = found
        return found

    def _is_function(self, value: object) -> bool:
        """A library's response or application can be called too, but nobody does."""
        is_plain = inspect.isroutine(value) or isinstance(value, functools.partial)
        is_wrapper = type(value).__module__ == "functools" or self.literals.is_own(type(value))
        is_callable_object = is_wrapper and callable(value) and not isinstance(value, type)
        return is_plain or (is_callable_object and type(value) not in self.classes)

    def of_collaborator(self, hint: object, module: str, owner: type | None) -> Type:
        """As `of_annotation`, but other people's classes count too, since they can be faked."""
        self._admits_foreign = True
        try:
            return self.of_annotation(hint, module, owner)
        finally:
            self._admits_foreign = False

    def of_checked(self, kind: object, module: str, owner: type | None) -> Type:
        """What passes `isinstance`. A library's record or error is easy to make, so that counts too."""
        is_simple = isinstance(kind, type) and (dataclasses.is_dataclass(kind) or issubclass(kind, (Exception, tuple)))
        return (self.of_collaborator if is_simple else self.of_annotation)(kind, module, owner)

    def is_abstract(self, kind: type) -> bool:
        is_declared_so = inspect.isabstract(kind) or getattr(kind, "_is_protocol", False)
        return is_declared_so or any(recipe.is_abstract(kind) for recipe in self.recipes)

    def of_class(self, kind: type) -> Type:
        for recipe in self.recipes:
            if known := recipe.type_of(kind):
                return known
        if issubclass(kind, enum.Enum):
            return self._one_of(list(kind)[:40])
        if "__buffer__" in vars(kind) and (inspect.isabstract(kind) or getattr(kind, "_is_protocol", False)):
            return "bytes"
        if hints := typing_dict_fields(kind):
            required = getattr(kind, "__required_keys__", ())
            fields = {key: self.of_annotation(hint, kind.__module__, None, 3) for key, hint in hints.items()}
            return {"record": [templates.field(key, each, required=key in required) for key, each in fields.items()]}
        if self.literals.is_own(kind):
            instance = self.instance(kind)
            call = vars(kind).get("__call__") if getattr(kind, "_is_protocol", False) else None
            if isinstance(call, types.FunctionType):  # any function will do
                returns = self.of_annotation(annotations_of(call).get("return", Any), kind.__module__, None, _DEPTH)
                return union([function_type(call.__code__.co_argcount - 1, returns), instance])
            return instance
        simple = _SIMPLE.get(kind) or self._generic(kind, (), lambda _: "any")
        if simple or issubclass(kind, pathlib.PurePath):
            return simple or "path"
        if kind.__module__ == "builtins" and issubclass(kind, Exception) and not issubclass(kind, UnicodeError):
            return {"one_of": [make("builtins", kind.__name__, {"str": "something happened"})]}
        return self.instance(kind) if self._admits_foreign or kind in self.classes else "unbuildable"

    def of_annotation(self, hint: Any, module: str, owner: type | None, depth: int = 0) -> Type:
        def inner(part: object) -> Type:
            return self.of_annotation(part, module, owner, depth + 1)

        if depth > _DEPTH:
            return "any"
        if isinstance(hint, typing.ForwardRef):
            hint = hint.__forward_arg__
        if isinstance(hint, str):
            return inner(evaluate(hint, module))
        if hint is None:
            return "none"
        if isinstance(hint, typing.TypeVar):
            bounds = hint.__constraints__ or [hint.__bound__ or Any]
            return union([inner(bound) for bound in bounds])
        if getattr(hint, "_name", None) == "Self" and owner:
            return self.of_class(owner)
        for wrapped in ("__supertype__", "__value__"):  # NewType, and `type X = ...`
            if not isinstance(hint, type) and hasattr(hint, wrapped):
                return inner(getattr(hint, wrapped))
        origin, args = typing.get_origin(hint), typing.get_args(hint)
        if origin is None:
            return self.of_class(hint) if isinstance(hint, type) else "any"
        return self._subscripted(origin, args, inner)

    def _subscripted(self, origin: Any, args: tuple[Any, ...], inner: abc.Callable[[object], Type]) -> Type:
        form = getattr(origin, "_name", None) or getattr(origin, "__name__", "")
        if form in ("Union", "UnionType"):
            options = [inner(arg) for arg in args]
            return union([option for option in options if option != "unbuildable"] or ["unbuildable"])
        if form == "Literal":
            return self._one_of(list(args))
        if form in ("Annotated", "Final", "ClassVar", "Required", "NotRequired", "InitVar"):
            return inner(args[0])
        if origin is typing.IO and args == (bytes,):
            return "byte_stream"
        generic = self._generic(origin, args, inner)
        return generic or (self.of_class(origin) if isinstance(origin, type) else "any")

    def _generic(self, origin: object, args: tuple[Any, ...], inner: abc.Callable[[object], Type]) -> Type | None:
        def arg(index: int) -> Type:
            return inner(args[index]) if index < len(args) else "any"

        if origin in _LISTS:
            return {"list": arg(0)}
        if origin in _ITERATORS:
            return {"iterator": arg(0)}
        if origin in _SETS:
            return {"set": arg(0)}
        if origin in _DICTS:
            return {"dict": (arg(0), arg(1))}
        if origin is tuple:
            return {"many": arg(0)} if not args or args[-1] is ... else {"tuple": [inner(a) for a in args]}
        if origin is abc.Callable and args and typing.get_origin(args[-1]) in (abc.Awaitable, abc.Coroutine):
            return self.async_callback(inner((typing.get_args(args[-1]) or [Any])[-1]))
        if origin is abc.Callable:
            return function_type(len(args[0]) if args and isinstance(args[0], list) else None, arg(1))
        if origin is type:
            return self._subclasses(args[0] if args else None, inner)
        return None

    def _subclasses(self, base: object, inner: abc.Callable[[object], Type]) -> Type:
        kind = inner(base) if base is not None else "any"
        if family := [member for index in class_ids(kind) for member in family_of(self.classes[index])]:
            return self._one_of([member for member in family if not self.is_abstract(member)])
        return self._one_of([ValueError, KeyError] if kind == "error" else [dict, list, str, int])

    def _one_of(self, values: list[Any]) -> Type:
        written = self.literals.write_each(values)
        return {"one_of": written} if written else "unbuildable"


def _is_decorator(value: object) -> bool:
    code = value.__code__ if inspect.isfunction(value) else None
    return code is not None and code.co_argcount == 1 and _NAMES_A_FUNCTION.fullmatch(code.co_varnames[0]) is not None


def annotations_of(value: object) -> dict[str, Any]:
    try:
        return dict(getattr(value, "__annotations__", None) or {})
    except NameError:  # from Python 3.14 they are evaluated only now, and may name what was never imported
        library: Any = __import__("annotationlib")
        return dict(library.get_annotations(value, format=library.Format.STRING))


def family_of(base: type) -> list[type]:
    """A class and its loaded descendants."""
    family = [base]
    for member in family:
        children: list[type] = type.__subclasses__(member)
        family.extend(child for child in children if child not in family)
    return family


def typing_dict_fields(kind: type) -> dict[str, object]:
    return dict(getattr(kind, "__annotations__", {})) if hasattr(kind, "__required_keys__") else {}


def evaluate(annotation: str, module: str) -> object:
    """The object that an annotation's text stands for; `Any` where that cannot be known."""
    body = parse(annotation.strip()).body
    return _evaluate(body[0].value, names_in(module)) if body and isinstance(body[0], ast.Expr) else Any


def _evaluate(node: ast.expr, names: dict[str, Any]) -> Any:
    """Part by part, so that `X | None` works on Python 3.9 and one unknown name spoils only itself."""
    try:
        if isinstance(node, ast.BinOp):
            return typing.Union[_evaluate(node.left, names), _evaluate(node.right, names)]
        if isinstance(node, (ast.Tuple, ast.List)):
            return (tuple if isinstance(node, ast.Tuple) else list)(_evaluate(item, names) for item in node.elts)
        if isinstance(node, ast.Subscript):
            base = _evaluate(node.value, names)
            with contextlib.suppress(TypeError):
                return base[_evaluate(node.slice, names)]
            return base
        if isinstance(node, (ast.Name, ast.Attribute, ast.Constant, ast.UnaryOp)):
            return eval(compile(ast.Expression(node), "<annotation>", "eval"), names)
    except Exception:
        pass
    return Any


@functools.cache
def names_in(module: str) -> dict[str, Any]:
    """A module's names, with those that it imports only for the type checker or inside functions."""
    loaded = sys.modules.get(module)
    names = {**vars(builtins), "Self": getattr(typing, "Self", Any), **(vars(loaded) if loaded else {})}
    tree = parse_file(file_of(loaded))
    guarded = [n for n in tree.body if isinstance(n, ast.If) and "TYPE_CHECKING" in ast.unparse(n.test)]
    kinds = (ast.Import, ast.ImportFrom, ast.Assign, ast.AnnAssign)
    statements: list[ast.stmt] = [s for block in guarded for s in ast.walk(block) if isinstance(s, kinds)]
    statements += [s for s in ast.walk(tree) if isinstance(s, ast.Import) and s.names[0].name in sys.modules]
    for statement in statements:
        extra = dict(names)
        with contextlib.suppress(Exception):
            exec(compile(ast.Module([statement], []), "<annotation>", "exec"), extra)
        names = {**extra, **names}
    return names
