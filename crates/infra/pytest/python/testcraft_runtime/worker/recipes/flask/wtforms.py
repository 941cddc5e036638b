"""Reads the WTForms forms that a request has validated."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

from testcraft_runtime.worker.application import forms, samples, trace
from testcraft_runtime.worker.application.forms import Field, Form
from testcraft_runtime.worker.application.suggestions import Suggestions


def is_form(kind: type) -> bool:
    return getattr(sys.modules.get("wtforms.form"), "BaseForm", None) in kind.__mro__


def watch() -> None:
    if "wtforms" in sys.modules:
        trace.note_calls(sys.modules["wtforms.form"].BaseForm, "validate", "wtform")
        trace.note_calls(sys.modules["wtforms.form"].BaseForm, "process", "unchecked wtform")


def suggest(suggestions: Suggestions) -> None:
    inputs = forms.inputs_of(suggestions)
    part = "body" if inputs and "body" in inputs.params else "query"
    # A view may look at a field before it validates the form.
    is_empty = part == "body" and not suggestions.passes("data")
    noted = suggestions.trace.of("wtform") or suggestions.trace.of("unchecked wtform")[: 2 * is_empty]
    forms.suggest(
        suggestions,
        [Form(type(form).__name__, list(_fields(form)), not form.errors, lines, part) for form, lines in noted],
    )


def _fields(form: Any) -> Iterator[Field]:
    for field in form:
        names = [base.__name__ for base in type(field).__mro__]
        if "FormField" in names:
            yield from _fields(field.form)
        elif not {"SubmitField", "CSRFTokenField", "FieldList"}.intersection(names):
            yield _described(field, [*names, *(type(each).__name__ for each in field.validators)])


def _described(field: Any, names: list[str]) -> Field:
    kind = samples.kind_named(name for name in names if "Text" not in name)  # a validator may say more of a text
    described = Field(field.name, kind, bool(field.flags.required), bool(field.raw_data), bool(field.errors))
    described.is_many = "SelectMultipleField" in names
    if hasattr(field, "iter_choices"):
        described.choices = [choice[0] for choice in field.iter_choices() if choice[0] not in ("", None, "__None")]
        described.kind = "other"  # with no choice, it waits for a row
    for validator in field.validators:
        least, most = getattr(validator, "min", None), getattr(validator, "max", None)
        if type(validator).__name__ == "Length":
            described.shortest, described.longest = least, most if most and most > 0 else None
        elif type(validator).__name__ == "NumberRange":
            described.least = least
        elif type(validator).__name__ == "FileAllowed" and isinstance(validator.upload_set, (list, tuple)):
            described.endings = list(validator.upload_set)
    formats = getattr(field, "format", None) if kind in ("date", "datetime", "time") else None
    described.date_format = formats[0] if isinstance(formats, list) else formats
    return described
