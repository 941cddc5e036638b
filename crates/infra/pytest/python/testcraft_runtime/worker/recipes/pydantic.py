"""pydantic: models are built from valid fields, and their validators are tested through them.

Of version 1, only the JSON that a model is read from is known.
"""

from __future__ import annotations

import datetime
import decimal
import enum
import re
import sys
import typing
import uuid
from typing import Any, NamedTuple

from testcraft_runtime.protocol import Form, Outcome, Param, Type, Value, data_of
from testcraft_runtime.worker import exceptions, patterns, templates
from testcraft_runtime.worker.annotations import union
from testcraft_runtime.worker.application import forms, samples
from testcraft_runtime.worker.builder import CatalogBuilder, Operation
from testcraft_runtime.worker.literals import make
from testcraft_runtime.worker.recipes import Recipe, library

_DEPTH = 3
_VALIDATORS = ("field_validators", "model_validators")
_AS_JSON: dict[str, Type] = {
    "decimal": templates.one_of("10.00", "2.50", "19.99", "100.00"),
    "date": templates.one_of("2024-01-15", "2023-12-31"),
    "date_time": templates.one_of("2024-01-15T12:00:00Z", "2023-12-31T23:59:59Z"),
    "time": templates.one_of("10:30:00"),
    "uuid": templates.one_of("12345678-1234-5678-1234-567812345678"),
    "timedelta": "int",
    "bytes": "str",
    "path": "str",
}
_BY_CLASS_NAME = {"EmailStr": "ada@example.com", "Url": "https://example.com/docs", "SecretStr": "not-a-secret"}

# By a part of a class's name, and then by its bases.
_KINDS: dict[object, samples.Kind] = {
    "EmailStr": "email", "Url": "url", "SecretStr": "str", bool: "bool", int: "int", float: "float", str: "str",
    decimal.Decimal: "decimal", datetime.datetime: "datetime", datetime.date: "date", uuid.UUID: "uuid", dict: "json",
}  # fmt: skip


class Declared(NamedTuple):
    """A field of either version."""

    alias: str
    annotation: Any
    metadata: list[Any]  # whose attributes are its constraints
    is_required: bool

    @staticmethod
    def of(name: str, field: Any) -> Declared:
        if hasattr(field, "outer_type_"):
            return Declared(field.alias, field.outer_type_, [field.field_info, field.outer_type_], bool(field.required))
        field = getattr(field, "field_info", field)  # FastAPI wraps it
        return Declared(field.alias or name, field.annotation, field.metadata, field.is_required())

    def limit(self, name: str) -> Any:
        return next((found for each in self.metadata if (found := getattr(each, name, None)) is not None), None)


class Pydantic(Recipe):
    """Builds models, and tells a validator's own error from pydantic's."""

    def add_builders(self, kind: Any) -> bool:
        symbol = self.builder.literals.symbol(kind)
        if not _is_model(kind) or not symbol or is_settings(self.builder, kind):
            return False
        params = [
            templates.param(field.alias, field_type(self.builder, field), required=field.is_required)
            for field in fields_of(kind)
            if field.alias.isidentifier()
        ]
        add_model(self.builder, kind, {"construct": symbol}, params)
        return True

    def json_type(self, kind: type) -> Type | None:
        return _record(self.builder, kind, 0) if fields_of(kind) else None

    def revise(self, operation: Operation) -> bool:
        hooks = getattr(operation.owner, "__pydantic_decorators__", None)
        name = operation.described["name"].rpartition(".")[2]
        return name != "model_post_init" and not any(name in getattr(hooks, group, ()) for group in _VALIDATORS)

    def classify(self, error: Any) -> Outcome | None:
        if type(error) is not getattr(library("pydantic"), "ValidationError", None):
            return None
        causes = [each.get("ctx", {}).get("error") for each in error.errors()]
        literals, target = self.builder.literals, self.builder.module.__file__ or ""
        outcomes = [exceptions.classify(cause, literals, target) for cause in causes if isinstance(cause, Exception)]
        if len(outcomes) != len(causes) or "raised" not in outcomes[0]:
            return "unfit"  # pydantic itself refused the input, or a validator crashed on it
        raised = data_of(outcomes[0])["raised"]
        return {"raised": {**raised, "class": {"module": "pydantic", "path": "ValidationError"}}}


def add_model(builder: CatalogBuilder, kind: Any, form: Form, params: list[Param]) -> None:
    is_target = kind.__module__ == builder.module.__name__
    hooks = [each.func for group in _VALIDATORS for each in getattr(kind.__pydantic_decorators__, group).values()]
    runs, returns = next(filter(builder.is_in_target, hooks), None), builder.instance(kind)
    builder.add(kind.__qualname__, form, params, returns=returns, runs=runs, is_target=is_target)


def is_settings(builder: CatalogBuilder, kind: Any) -> bool:
    """Whether it is a class of pydantic-settings that the target defines or builds."""
    base = getattr(sys.modules.get("pydantic_settings"), "BaseSettings", None)
    if not _is_model(kind) or base not in kind.__mro__[1:] or not builder.literals.symbol(kind):
        return False
    is_built = any(function.module is builder.module for function, _ in builder.related.calls_of(kind.__name__))
    return kind.__module__ == builder.module.__name__ or (is_built and kind.__name__ in vars(builder.module))


def field_type(builder: CatalogBuilder, field: Declared, *, as_json: bool = False, depth: int = 0) -> Type:
    """The declared type, led by values that meet the field's constraints."""
    kind = _plain_type(builder, field.annotation, as_json, depth)
    names = ("pattern", "ge", "gt", "le", "lt", "min_length")
    limits = {name: limit for name in names if (limit := field.limit(name)) is not None}
    if "pattern" in limits:
        return union([templates.one_of(*patterns.samples_of(re.compile(limits["pattern"]))), kind])
    if kind == "str" and limits.get("min_length", 0) > 4:
        return union([templates.one_of(("apple" * 100)[: limits["min_length"]]), kind])
    low: Any = limits.get("ge", limits.get("gt"))
    high: Any = limits.get("le", limits.get("lt"))
    if kind in ("int", "float", "decimal") and ((low or 0) > 1 or (high is not None and high < 3)):
        is_bounded = low is not None and high is not None
        middle = (float(low) + float(high)) / 2 if is_bounded else float(low + 1 if high is None else high - 1)
        valid: dict[object, Value] = {"int": {"int": int(middle)}, "float": {"float": middle}}
        return union([{"one_of": [valid.get(kind) or make("decimal", "Decimal", {"str": str(middle)})]}, kind])
    return kind


def _plain_type(builder: CatalogBuilder, hint: Any, as_json: bool, depth: int) -> Type:
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    for suffix, sample in _BY_CLASS_NAME.items():
        if getattr(hint, "__name__", "").endswith(suffix):
            return templates.one_of(sample)
    if origin is typing.Annotated or _is_constrained(hint):
        return _plain_type(builder, args[0] if args else _plain_base(hint), as_json, depth)
    if as_json and (_is_model(hint) or fields_of(hint)):
        return _record(builder, hint, depth + 1)
    if as_json and isinstance(hint, enum.EnumMeta):
        members: list[Any] = list(hint)
        return {"one_of": builder.literals.write_each(member.value for member in members)}
    if "Union" in str(getattr(origin, "__name__", origin)):
        return union([_plain_type(builder, arg, as_json, depth) for arg in args])
    if origin is list or (as_json and origin in (set, tuple)):
        return {"list": _plain_type(builder, args[0] if args else Any, as_json, depth)}
    kind = builder.types.of_annotation(hint, builder.module.__name__, None)
    return _AS_JSON.get(kind, kind) if as_json and isinstance(kind, str) else kind


def _record(builder: CatalogBuilder, model: Any, depth: int) -> Type:
    fields = []
    for field in fields_of(model) if depth <= _DEPTH else ():
        kind = field_type(builder, field, as_json=True, depth=depth)
        fields.append(templates.field(field.alias, kind, required=field.is_required))
    return {"record": fields}


def form_field(field: Declared, depth: int = 0) -> forms.Field:
    """For the suggestions that fill in a request's body."""
    hint, found = field.annotation, forms.Field(field.alias, is_required=field.is_required)
    while (origin := typing.get_origin(hint)) not in (None, dict, typing.Literal):
        found.is_many |= origin in (list, set, tuple)
        hint = next((each for each in typing.get_args(hint) if each is not type(None)), Any)
    named = [part for part in _KINDS if isinstance(part, str) and getattr(hint, "__name__", "").endswith(part)]
    kinds = (_KINDS[each] for each in [*named, *getattr(origin or hint, "__mro__", ())] if each in _KINDS)
    found.kind = next(kinds, "other")
    found.choices = [each.value for each in hint] if isinstance(hint, enum.EnumMeta) else []  # type: ignore[var-annotated]
    found.choices = typing.get_args(hint) if origin is typing.Literal else found.choices
    found.longest, found.shortest, found.least = field.limit("max_length"), field.limit("min_length"), field.limit("ge")
    found.children = [form_field(each, depth + 1) for each in fields_of(hint) if depth < _DEPTH]
    return found


def fields_of(kind: Any) -> list[Declared]:
    bases = kind.__mro__[1:] if isinstance(kind, type) and typing.get_origin(kind) is None else ()
    if not any(base.__name__ == "BaseModel" and base.__module__.startswith("pydantic.") for base in bases):
        return []
    fields = kind.model_fields if hasattr(kind, "model_fields") else kind.__fields__
    return [Declared.of(name, field) for name, field in fields.items()]


def _is_constrained(hint: Any) -> bool:
    """Version 1 makes a class for each field that has constraints."""
    return isinstance(hint, type) and any(base.__name__.startswith("Constrained") for base in hint.__mro__)


def _plain_base(hint: type) -> type:
    return next(base for base in hint.__mro__ if base.__module__ in ("builtins", "decimal", "datetime"))


def _is_model(kind: object) -> bool:
    base = library("pydantic").BaseModel
    return isinstance(kind, type) and base in kind.__mro__[1:] and hasattr(base, "model_validate")
