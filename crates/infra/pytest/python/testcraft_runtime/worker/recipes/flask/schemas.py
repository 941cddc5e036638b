"""Reads the marshmallow schemas and the request parsers that a request has gone through."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from typing import Any

from testcraft_runtime.worker.application import forms, samples, trace
from testcraft_runtime.worker.application.forms import Field, Form
from testcraft_runtime.worker.application.suggestions import Suggestions

NAMED = re.compile(r"(?i)schema|parser|parse_args|@(body|use_args|use_kwargs)\(|\.arguments\(")
_PARSERS = ("flask_restful.reqparse", "flask_restx.reqparse")
_MAX_DEPTH = 2


def watch() -> None:
    if "marshmallow" in sys.modules:
        trace.note_calls(sys.modules["marshmallow"].Schema, "_do_load", "schema", lambda *args: args[:2])
    for name in filter(sys.modules.__contains__, _PARSERS):
        trace.note_calls(sys.modules[name].RequestParser, "parse_args", "parser")


def suggest(suggestions: Suggestions) -> None:
    inputs = forms.inputs_of(suggestions)
    part = "body" if inputs and "body" in inputs.params else "query"
    is_valid = getattr(suggestions.result, "status_code", None) not in forms.REFUSALS
    found = [_parser(suggestions, parser, lines) for parser, lines in suggestions.trace.of("parser")]
    for (schema, sent), _ in suggestions.trace.of("schema"):
        found += forms.of_json(type(schema).__name__, list(_fields(schema)), dict(sent or {}), [], is_valid=is_valid)
    for form in found:
        form.part, form.is_valid = part, is_valid
    forms.suggest(suggestions, found)


def _fields(schema: Any, depth: int = 0) -> Iterator[Field]:
    for name, field in schema.load_fields.items():
        item = getattr(field, "inner", field)
        kind = samples.kind_named(base.__name__ for base in type(item).__mro__)
        found = Field(field.data_key or name, kind, field.required and not schema.partial)
        found.is_many = item is not field or bool(getattr(field, "many", False))
        for validator in item.validators:
            found.choices = list(getattr(validator, "choices", found.choices))
            if type(validator).__name__ == "Length":
                found.shortest, found.longest = validator.min, validator.max
            elif type(validator).__name__ == "Range":
                found.least = validator.min
            elif type(validator).__name__ in ("Email", "URL"):
                found.kind = samples.kind_named([type(validator).__name__])
        if hasattr(item, "nested") and depth < _MAX_DEPTH:
            found.children = list(_fields(item.schema, depth + 1))
        yield found


def _parser(suggestions: Suggestions, parser: Any, lines: list[int]) -> Form:
    kinds: dict[object, samples.Kind] = {int: "int", float: "float", bool: "bool", dict: "json"}
    fields = [
        Field(
            each.name,
            kinds.get(each.type, "str"),
            each.required,
            suggestions.is_input(each.name, whole=True),
            choices=list(each.choices),
            is_many=each.action == "append",
        )
        for each in parser.args
    ]
    return Form("the parser", fields, True, lines)
