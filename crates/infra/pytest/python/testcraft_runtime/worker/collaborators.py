"""Stand-ins for injected objects: autospecs, small classes for duck types, subclasses of abstract ones."""

from __future__ import annotations

import ast
import dataclasses
import enum
import inspect
import keyword
import re
import types
from typing import Any

from testcraft_runtime.mutation.labels import snake
from testcraft_runtime.protocol import Param, Type, Value, data_of
from testcraft_runtime.syntax import is_constant_statement
from testcraft_runtime.worker import fakes, outbound, shapes, templates
from testcraft_runtime.worker.annotations import AsyncCallback, annotations_of, function_type, options_of
from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.helpers import Code
from testcraft_runtime.worker.related import source_of
from testcraft_runtime.worker.sources import function_node, plain_function, stored_by_constructors

_MAX_MEMBERS = 10
_AUTOSPEC = templates.symbol("unittest.mock", "create_autospec")
_TALKS_TO_THE_OUTSIDE = re.compile(
    r"^\s*(import|from) (requests|httpx|aiohttp|urllib\.request|smtplib|socket|subprocess|boto3|redis|psycopg|pymongo)",
    re.M,
)
_SAMPLES = {"int": "3", "float": "2.5", "str": '"apple"', "bool": "True", "bytes": 'b"apple"', "none": "None"}
_EMPTY = {"list": "[]", "dict": "{}", "set": "set()", "many": "()", "iterator": "iter([])"}
_AWAITS_A_FUNCTION = re.compile(r"iscoroutinefunction|\bawait (self\.)?_?(f|fn|func|function|callback|wrapped)\(")
_COROUTINE_FUNCTION = """
    async def {name}(*args, **kwargs):
        return args
"""
_SUBCLASS = "class {name}({base}):\n{members}"


def deserves_fake(builder: CatalogBuilder, kind: type) -> bool:
    """Plain objects are always built for real."""
    if getattr(kind, "_is_protocol", False):
        return "__call__" not in vars(kind)
    if builder.literals.is_own(kind) and _is_only_an_interface(kind):
        return True
    if kind.__module__ == builder.module.__name__ or inspect.isabstract(kind):
        return inspect.isabstract(kind)
    if dataclasses.is_dataclass(kind) or issubclass(kind, (BaseException, enum.Enum, tuple)):
        return False
    return not builder.literals.is_own(kind) or talks_to_the_outside(kind)


def talks_to_the_outside(value: object) -> bool:
    home = inspect.getmodule(value)
    return bool(home and _TALKS_TO_THE_OUTSIDE.search(source_of(home)))


def _is_only_an_interface(kind: type) -> bool:
    """Each of its methods does nothing, or says that a subclass must do it."""
    nodes = [function_node(member) for member in vars(kind).values() if inspect.isfunction(member)]
    statements = [statement for node in nodes if node for statement in node.body]
    return kind.__bases__ == (object,) and bool(statements) and all(map(_does_nothing, statements))


def _does_nothing(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Raise):
        return "NotImplementedError" in ast.unparse(statement)
    return isinstance(statement, ast.Pass) or is_constant_statement(statement)


def add_fake(builder: CatalogBuilder, kind: type) -> None:
    symbol = builder.literals.symbol(kind)
    if symbol is None:
        return
    declared = {name: hint for base in kind.__mro__ for name, hint in annotations_of(base).items()}
    # What a constructor stores is mostly what it was given under that name.
    constructors = (plain_function(vars(base).get("__init__")) for base in reversed(kind.__mro__))
    given = {name: (hint, each) for each in constructors for name, hint in annotations_of(each).items()}
    known = {*stored_by_constructors(kind), *declared}
    members = [n for n in builder.related.attributes if not n.startswith("_") and (hasattr(kind, n) or n in known)]
    stubs: dict[str, Param] = {}
    routines = [name for name in members if inspect.isroutine(getattr(kind, name, None))]
    methods = list(filter(builder.related.calls_of, routines))
    for name in methods[:_MAX_MEMBERS]:
        stubs.update(_method_stubs(builder, kind, name))
    for name in [name for name in members if name not in routines][:_MAX_MEMBERS]:
        getter = plain_function(getattr(getattr(kind, name, None), "fget", None))
        hint, home = given.get(name, (Any, kind))
        hint = annotations_of(getter).get("return", declared.get(name, hint))
        stubs[name] = templates.usual(name, _attribute_type(builder, name, hint, home.__module__, kind))
    fakes.Shared.answered[kind] = {name for name in methods if f"{name}.return_value" in stubs}
    builder.types.watched[kind] = methods[:_MAX_MEMBERS]
    maker = templates.call(_AUTOSPEC, templates.value({"name": symbol}), instance=templates.value({"bool": True}))
    # A class of its own, so that no test is ever a test of the fake.
    stand_in = builder.instance(type(kind.__name__, (), {"stands_for": kind}))
    outbound.add_fake(builder, kind.__name__, stubs, stand_in, maker=maker)


def _attribute_type(builder: CatalogBuilder, name: str, hint: object, module: str, owner: type) -> Type:
    declared, used = builder.types.of_annotation(hint, module, owner), builder.related.shape_of_attribute(name)
    if "record" in data_of(used) and (declared in ("any", "unbuildable") or "'dict'" in repr(declared)):
        return used
    return declared


def add_callback(builder: CatalogBuilder) -> None:
    """A mock for wherever a function is passed: it can fail, and its calls can be asserted."""
    params = [param for operation in builder.operations for param in operation.described["params"]]
    has_function_param = any("callable" in repr(param["type"]) for param in params)
    if has_function_param or builder.related.mentions(r"\bwraps\("):
        stubs = {"return_value": templates.usual("answer", {"union": ["str", "int", "bool", "none"]})}
        if errors := builder.errors(builder.related.expected_errors):
            stubs["side_effect"] = _failing(errors)
        outbound.add_fake(builder, "callback", stubs, function_type(None))
    takes_functions = has_function_param or any(issubclass(kind, AsyncCallback) for kind in builder.types.classes)
    if takes_functions and _AWAITS_A_FUNCTION.search(source_of(builder.module)):
        _add_coroutine_function(builder, function_type(None))


def _failing(errors: list[Value]) -> Param:
    """Always, or only the first time."""
    kind: Type = {"union": [{"one_of": errors}, {"tuple": [{"one_of": errors}, "str"]}]}
    return templates.param("error", kind, required=False)


def add_async_callback(builder: CatalogBuilder, kind: type[AsyncCallback]) -> None:
    """It gives one answer, or several in turn as a reader does."""
    stubs: dict[str, Param] = {}
    if kind.gives not in ("any", "none"):
        stubs["return_value"] = templates.usual("answer", kind.gives)
        stubs["side_effect"] = templates.param("answers", {"many": kind.gives}, required=False)
    elif errors := builder.errors(builder.related.expected_errors):
        stubs["side_effect"] = _failing(errors)
    maker = templates.call_of("unittest.mock", "AsyncMock")
    outbound.add_fake(builder, "callback", stubs, builder.instance(kind), maker=maker)
    if kind.gives == "any":
        _add_coroutine_function(builder, builder.instance(kind))


def _add_coroutine_function(builder: CatalogBuilder, returns: Type) -> None:
    """A real one, since code that wraps a coroutine function looks closer than a mock allows."""
    name = builder.helpers.define_name("echo", _COROUTINE_FUNCTION)
    builder.add(name, {"template": templates.symbol("", name)}, returns=returns)


def _method_stubs(builder: CatalogBuilder, kind: type, name: str) -> dict[str, Param]:
    if kind.__module__.partition(".")[0] in ("requests", "httpx") and name in outbound.HTTP_VERBS:
        is_async = inspect.iscoroutinefunction(getattr(kind, name))
        return (outbound.awaited_response_stubs if is_async else outbound.response_stubs)(builder, name, f"{name}.")
    function = plain_function(getattr(kind, name))
    hint = annotations_of(function).get("return", Any)
    returns = builder.types.of_annotation(hint, getattr(function, "__module__", kind.__module__), kind)
    stubs: dict[str, Param] = {}
    if returns != "none" and builder.related.uses_result_of(name):
        stubs[f"{name}.return_value"] = templates.usual(name, _refined(builder, name, returns))
    answer = stubs[f"{name}.return_value"]["type"] if stubs else "none"
    return {**stubs, **outbound.error_stub(builder, name, f"{name}.", answer)}


def _refined(builder: CatalogBuilder, name: str, returns: Type) -> Type:
    """A vague result takes the shape that its callers expect."""
    if returns == "any" and shapes.by_name(name) == "bool":
        return "bool"
    if returns != "any" and "'dict'" not in repr(returns)[:30]:
        return returns
    shape = next(iter(builder.related.shapes_of_result(name, limit=5)), None)
    may_be_none = returns == "any" or "none" in data_of(returns).get("union", ())
    return returns if shape is None else {"union": [shape, "none"] if may_be_none else [shape]}


def duck_type(builder: CatalogBuilder, name: str, attributes: set[str]) -> Type:
    """For an unannotated parameter whose methods no known class has."""
    methods = sorted(each for each in attributes if builder.related.calls_of(each) and not each.startswith("_"))
    title = "".join(word.title() for word in snake(name).split("_"))
    if not methods and (fields := sorted(each for each in attributes if not each.startswith("_"))):
        return _namespace(builder, title, fields) if len(fields) == len(attributes) else "unbuildable"
    if not methods or not title.isidentifier() or keyword.iskeyword(title):
        return "unbuildable"
    lines = [f"    {each} = None\n" for each in sorted(attributes) if not builder.related.calls_of(each)]
    for method in methods:
        lines.append(f"    {'async ' * builder.related.awaits(method)}def {method}(self, *args, **kwargs): ...\n")
    source = 'class {name}({typing@Protocol}):\n    """What the code under test asks of it."""\n\n{members}'
    members = Code("".join(lines))
    known = builder.helpers.define(title, source, members=members)
    if not all(hasattr(known, each) for each in methods):
        known = builder.helpers.define(f"{title}With{methods[0].title().replace('_', '')}", source, members=members)
    return builder.instance(known)


def _namespace(builder: CatalogBuilder, title: str, fields: list[str]) -> Type:
    """For an object of which the code only reads attributes."""
    params = [templates.param(name, builder.related.shape_of_attribute(name)) for name in fields]
    keywords = {name: templates.argument(index) for index, name in enumerate(fields)}
    kind = type(title, (), {"stands_for": types.SimpleNamespace})
    builder.add_maker(title, {"template": templates.call_of("types", "SimpleNamespace", **keywords)}, kind, params)
    return builder.instance(kind)


def add_subclass(builder: CatalogBuilder, kind: type) -> None:
    """The least that makes an abstract class usable, so that its concrete methods can be tested."""
    symbol, lines = builder.literals.symbol(kind), []
    for name in sorted(getattr(kind, "__abstractmethods__", ())):
        member = inspect.getattr_static(kind, name)
        function = plain_function(getattr(member, "fget", member))
        returns = builder.types.of_annotation(annotations_of(function).get("return", int), kind.__module__, kind)
        first = options_of(returns)[0]
        answer = _SAMPLES.get(first, "3") if isinstance(first, str) else _EMPTY.get(next(iter(first)), "None")
        decorators = [each.__name__ for each in (property, staticmethod, classmethod) if isinstance(member, each)]
        code = function.__code__ if function else None
        names = list(code.co_varnames[: code.co_argcount]) if code else []
        is_plain = code and not (code.co_flags & 0x0C or code.co_kwonlyargcount or function.__defaults__)
        params = ", ".join(names if is_plain else [*names[: decorators != ["staticmethod"]], "*args", "**kwargs"])
        head = "".join(f"    @{each}\n" for each in decorators)
        head += "    async def" if inspect.iscoroutinefunction(function) else "    def"
        lines.append(f"{head} {name}({params}):\n        return {answer}\n")
    if symbol and lines:
        name, members = f"Concrete{kind.__name__.lstrip('_')}", Code("\n".join(lines))
        if made := builder.attempt(lambda: builder.helpers.define(name, _SUBCLASS, base=symbol, members=members)):
            builder.types.class_id(made)
