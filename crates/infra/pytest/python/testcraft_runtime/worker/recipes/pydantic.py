"""pydantic 2: models are built from valid fields, and their validators are tested through them."""

from __future__ import annotations

import enum
import re
import typing
from typing import Any

from testcraft_runtime.job import Json
from testcraft_runtime.worker import patterns, spelling, verdicts
from testcraft_runtime.worker.annotations import union
from testcraft_runtime.worker.kit import Kit, Operation
from testcraft_runtime.worker.literals import make
from testcraft_runtime.worker.recipes import Recipe, library

_DEPTH = 3
_VALIDATORS = ("field_validators", "model_validators")
_AS_JSON: dict[str, Json] = {
    "decimal": spelling.one_of("10.00", "2.50", "19.99", "100.00"),
    "date": spelling.one_of("2024-01-15", "2023-12-31"),
    "date_time": spelling.one_of("2024-01-15T12:00:00Z", "2023-12-31T23:59:59Z"),
    "time": spelling.one_of("10:30:00"),
    "uuid": spelling.one_of("12345678-1234-5678-1234-567812345678"),
    "timedelta": "int",
    "bytes": "str",
    "path": "str",
}
_BY_CLASS_NAME = {"EmailStr": "ada@example.com", "Url": "https://example.com/docs", "SecretStr": "not-a-secret"}


class Pydantic(Recipe):
    def add_builders(self, kind: Any) -> bool:
        symbol = self.kit.literals.symbol(kind)
        if not _is_model(kind) or not symbol:
            return False
        fields = {field.alias or name: field for name, field in kind.model_fields.items()}
        params = [
            spelling.param(name, field_type(self.kit, field), required=field.is_required())
            for name, field in fields.items()
            if name.isidentifier()
        ]
        is_target = kind.__module__ == self.kit.module.__name__
        hooks = [each.func for group in _VALIDATORS for each in getattr(kind.__pydantic_decorators__, group).values()]
        runs, returns = next(filter(self.kit.is_in_target, hooks), None), self.kit.instance(kind)
        self.kit.add(symbol["path"], {"construct": symbol}, params, returns=returns, runs=runs, is_target=is_target)
        return True

    def json_type(self, kind: type) -> Json:
        return _record(self.kit, kind, 0) if _is_model(kind) else None

    def revise(self, operation: Operation) -> bool:
        hooks = getattr(operation.owner, "__pydantic_decorators__", None)
        name = operation.described["name"].rpartition(".")[2]
        return name != "model_post_init" and not any(name in getattr(hooks, group, ()) for group in _VALIDATORS)

    def judge(self, error: Any) -> Json:
        if type(error) is not getattr(library("pydantic"), "ValidationError", None):
            return None
        causes = [each.get("ctx", {}).get("error") for each in error.errors()]
        judged = [verdicts.judge(cause, self.kit.literals, "") for cause in causes if isinstance(cause, Exception)]
        if len(judged) != len(causes) or "raised" not in judged[0]:
            return "unfit"  # pydantic itself refused the input, or a validator crashed on it
        line = verdicts.judge(causes[0], self.kit.literals, self.kit.module.__file__ or "")["raised"]["line"]
        return {
            "raised": {**judged[0]["raised"], "class": {"module": "pydantic", "path": "ValidationError"}, "line": line}
        }


def field_type(kit: Kit, field: Any, *, as_json: bool = False, depth: int = 0) -> Json:
    """The declared type, led by values that meet the field's constraints."""
    kind = _plain_type(kit, field.annotation, as_json, depth)
    names = ("pattern", "ge", "gt", "le", "lt", "min_length")
    limits = {
        name: getattr(each, name) for each in field.metadata for name in names if getattr(each, name, None) is not None
    }
    if "pattern" in limits:
        return union([spelling.one_of(*patterns.samples_of(re.compile(limits["pattern"]))), kind])
    if kind == "str" and limits.get("min_length", 0) > 4:
        return union([spelling.one_of(("apple" * 100)[: limits["min_length"]]), kind])
    low: Any = limits.get("ge", limits.get("gt"))
    high: Any = limits.get("le", limits.get("lt"))
    if kind in ("int", "float", "decimal") and ((low or 0) > 1 or (high is not None and high < 3)):
        middle = (
            (float(low) + float(high)) / 2
            if low is not None and high is not None
            else float(low + 1 if high is None else high - 1)
        )
        valid = {"int": {"int": int(middle)}, "float": {"float": middle}}.get(kind)
        return union([{"one_of": [valid or make("decimal", "Decimal", {"str": str(middle)})]}, kind])
    return kind


def _plain_type(kit: Kit, hint: Any, as_json: bool, depth: int) -> Json:
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    for suffix, sample in _BY_CLASS_NAME.items():
        if getattr(hint, "__name__", "").endswith(suffix):
            return spelling.one_of(sample)
    if as_json and _is_model(hint):
        return _record(kit, hint, depth + 1)
    if as_json and isinstance(hint, enum.EnumMeta):
        members: list[Any] = list(hint)
        return {"one_of": list(filter(None, (kit.literals.try_write(member.value) for member in members)))}
    if "Union" in str(getattr(origin, "__name__", origin)):
        return union([_plain_type(kit, arg, as_json, depth) for arg in args])
    if origin is list or (as_json and origin in (set, tuple)):
        return {"list": _plain_type(kit, args[0] if args else Any, as_json, depth)}
    kind = kit.types.of_annotation(hint, kit.module.__name__, None)
    return _AS_JSON.get(kind, kind) if as_json and isinstance(kind, str) else kind


def _record(kit: Kit, model: Any, depth: int) -> Json:
    fields = [
        spelling.field(
            field.alias or name, field_type(kit, field, as_json=True, depth=depth), required=field.is_required()
        )
        for name, field in (model.model_fields.items() if depth <= _DEPTH else ())
    ]
    return {"record": fields}


def _is_model(kind: object) -> bool:
    base = library("pydantic").BaseModel
    return isinstance(kind, type) and base in kind.__mro__[1:] and hasattr(base, "model_validate")
