"""Describes a function's parameters: the declared type, or the best guess at one."""

from __future__ import annotations

import ast
import datetime
import inspect
import keyword
import re
from typing import Any, cast

from testcraft_runtime import clock
from testcraft_runtime.protocol import Param, ParamKind, Type, data_of
from testcraft_runtime.syntax import callee_name, nodes_in
from testcraft_runtime.worker import shapes
from testcraft_runtime.worker.annotations import annotations_of, function_type, options_of, typing_dict_fields, union
from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.forwarding import forwarded_to
from testcraft_runtime.worker.overriding import annotated_in_base
from testcraft_runtime.worker.related import RelatedCode
from testcraft_runtime.worker.sources import function_node
from testcraft_runtime.worker.usage import Usage, UsageReader, methods_of

_VARIADIC_BY_NAME: list[tuple[str, Type]] = [
    (r"dicts|mappings|maps", {"dict": ("any", "any")}),
    (r"seqs|iterables|lists", {"list": "any"}),
    (r"func|fns|callbacks", function_type(1)),
]


_DEPTH = 3


class Parameters:
    """Turns signatures into the engine's parameters."""

    def __init__(self, builder: CatalogBuilder) -> None:
        self._builder = builder
        self._types = builder.types
        self._literals = builder.literals
        self._usage = UsageReader(builder)
        classes = [kind for kind in builder.related.classes if kind.__module__ == builder.module.__name__]
        self._own_dictionaries = [k for k in classes if issubclass(k, dict) and not typing_dict_fields(k)][:2]

    def describe(
        self, signature: inspect.Signature, function: Any, owner: type | None, is_target: bool, depth: int = 0
    ) -> list[Param]:
        params = list(signature.parameters.values())
        kinds = {param.kind for param in params}
        if not kinds & {inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.POSITIONAL_ONLY}:
            params = [param for param in params if not param.name.startswith("_") or param.default is param.empty]
        if params and params[-1].kind == params[-1].VAR_KEYWORD:
            hidden = [
                name
                for name in _keys_read(self._builder.related, function, params[-1].name)
                if name not in signature.parameters
            ]
            defaults = _defaults_of_keys(function)
            params[-1:-1] = [
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=defaults.get(name)) for name in hidden
            ]
        own = [self._param(param, function, owner, is_target) for param in params]
        forwarding = (
            forwarded_to(self._builder.related, function, owner)
            if params and params[-1].kind == params[-1].VAR_KEYWORD
            else None
        )
        if forwarding is None or depth > _DEPTH or not self._literals.is_own(forwarding.function):
            return own
        inherited = self.describe(forwarding.signature, forwarding.function, owner, is_target, depth + 1)
        named = [param for param in own if not param["kind"].startswith("var_")]
        inherited = [param for param in inherited if all(param["name"] != other["name"] for other in named)]
        if forwarding.takes_all and all(param["kind"] != "keyword_only" for param in named):
            return [*named, *inherited]
        by_name = [param for param in inherited if param["kind"] not in ("var_positional", "positional_only")]
        for param in by_name:
            param["kind"] = "var_keyword" if param["kind"] == "var_keyword" else "keyword_only"
        return [*own[:-1], *by_name]

    def _param(self, param: inspect.Parameter, function: Any, owner: type | None, is_target: bool) -> Param:
        home = function if function and self._literals.is_own(function) else owner
        usage = self._usage.read(function, owner, param.name) if function and is_target else Usage()
        if param.annotation is param.empty and (overridden := annotated_in_base(function, owner, param.name)):
            home, param = overridden, param.replace(annotation=annotations_of(overridden)[param.name])
        declared = self._declared(param, getattr(home, "__module__", self._builder.module.__name__), owner, usage)
        is_variadic = param.kind in (param.VAR_POSITIONAL, param.VAR_KEYWORD)
        kind = declared
        if clock.is_timer(param.default):
            kind = "timer"
        elif clock.tells_the_date(param.default):
            is_date = getattr(param.default, "__self__", None) is datetime.date
            kind = function_type(0, "date" if is_date else "date_time")
        elif declared == "any" and home is not None and not is_variadic:
            usage = usage if is_target or not function else self._usage.read(function, owner, param.name)
            guessed = self._usage.guess(home, owner, param.name, usage, param.default)
            passed = self._builder.call_sites.classes_passed(function, param.name) if is_target else []
            shown: list[Type] = [each for each in map(self._types.of_class, passed) if each != "unbuildable"]
            kind = union([*shown, guessed]) if shown and guessed != "any" else union(shown) if shown else guessed
        elif declared == "any":
            kind = next((kind for pattern, kind in _VARIADIC_BY_NAME if re.search(pattern, param.name)), "any")
        elif "str" in options_of(declared) and "path" in usage.guesses and "path" not in options_of(declared):
            kind = union(["path_text", declared])
        elif is_target and "'dict'" in repr(declared)[:20]:
            kind = union([declared, *map(self._types.of_class, self._own_dictionaries)])
        default = None if param.default is param.empty else self._literals.try_write(param.default, 80)
        is_list = any("list" in data_of(each) for each in options_of(kind)) and not is_variadic
        lists = [[member] for member in usage.members if is_list]
        reads_clock = kind == "timer" or clock.tells_the_date(param.default)
        return {
            # The engine takes `args` for a command line.
            "name": "values"
            if param.kind == param.VAR_POSITIONAL and param.name == "args" and kind != "str"
            else param.name,
            "kind": cast(ParamKind, param.kind.name.lower()),
            "type": self._with_keys(kind, function, owner, param.name) if function and not is_variadic else kind,
            "is_declared": declared != "any" or (self._builder.is_application and "instance" in data_of(kind)),
            "is_required": (param.default is param.empty and not is_variadic) or reads_clock,
            # Left out, it would be some folder of the user's.
            "is_usual": is_target and options_of(kind)[0] in ("path", "path_text") and not is_variadic,
            "is_guarded": usage.is_guarded,
            "checked": [checked for checked in usage.checked if checked not in ("any", "unbuildable")],
            "default": default,
            "hints": self._literals.write_each([*usage.compared, *lists], 80),
        }

    def _declared(self, param: inspect.Parameter, module: str, owner: type | None, usage: Usage) -> Type:
        if param.annotation is param.empty:
            return "any"
        hint = param.annotation.type if type(param.annotation).__name__ == "InitVar" else param.annotation
        declared = self._types.of_annotation(hint, module, owner)
        is_needed = any(map(self._builder.related.calls_of, usage.attributes)) or param.default is param.empty
        is_collaborator = declared in ("unbuildable", "none") and is_needed
        return self._types.of_collaborator(hint, module, owner) if is_collaborator else declared

    def _with_keys(self, kind: Type, function: Any, owner: type | None, name: str) -> Type:
        """A dictionary, or a list of them, with the keys that the function takes from it."""
        if not re.search(r"any|dict", repr(kind)) or "record" in repr(kind):
            return kind
        shape = _with_stored_keys(_shape_of(self._builder.related, function, name), function, owner, name)
        outer = "dict" if "record" in shape else "list"
        fits = any(option == "any" or outer in option for option in options_of(kind))
        has_typed_values = re.search(r"'dict': \('\w+', (?!'any')", repr(kind))
        if "record" not in repr(shape) or not fits or has_typed_values:
            return kind
        if self._builder.is_application and (fields := data_of(shape).get("record")):
            # Its cases are too slow for chance to find the keys.
            return union([{"record": [{**field, "is_required": True} for field in fields]}, shape])
        return union([shape, kind])


def _keys_read(related: RelatedCode, function: Any, name: str) -> list[str]:
    """The options that hide in `**kwargs`."""
    keys = [field["name"] for field in data_of(_shape_of(related, function, name)).get("record", ())]
    return [key for key in keys if key.isidentifier() and not keyword.iskeyword(key) and not key.startswith("_")]


def _defaults_of_keys(function: Any) -> dict[object, object]:
    """From calls such as `kwargs.pop("strict", False)`."""
    node = function_node(function)
    calls = [call for call in nodes_in(node, ast.Call) if callee_name(call) in ("get", "pop")] if node else []
    pairs = [[getattr(arg, "value", None) for arg in call.args if isinstance(arg, ast.Constant)] for call in calls]
    return {pair[0]: pair[1] for pair in pairs if len(pair) == 2}


def _with_stored_keys(shape: Type, function: Any, owner: type | None, name: str) -> Type:
    """With the keys that other methods take from it, once the constructor has stored it."""
    node = function_node(function)
    stores = [each for each in nodes_in(node, ast.Assign) if ast.unparse(each.value) == name] if node and owner else []
    if not (stores and owner) or shape != "any" and "record" not in data_of(shape):
        return shape
    attribute, fields = ast.unparse(stores[0].targets[0]), list(data_of(shape).get("record", ()))
    for method in filter(None, map(function_node, (each for base in owner.__mro__ for each in methods_of(base)))):
        found = shapes.shape_of(method, lambda each: isinstance(each, ast.Attribute) and ast.unparse(each) == attribute)
        if "list" in data_of(found) and "record" in repr(found) and not fields:
            return found
        known = {field["name"] for field in fields}
        fields += [
            {**each, "is_required": False} for each in data_of(found).get("record", ()) if each["name"] not in known
        ]
    return {"record": fields} if fields else shape


def _shape_of(related: RelatedCode, function: Any, name: str) -> Type:
    node = function_node(function)
    if node is None:
        return "any"
    return shapes.shape_of(
        node, lambda each: getattr(each, "id", None) == name, with_choices=True, callees=related.callee
    )
