"""Reads Django's forms and the REST framework's serializers, and tests them through `is_valid()`."""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

from testcraft_runtime.protocol import Param, Template, Type, data_of
from testcraft_runtime.worker import templates
from testcraft_runtime.worker.application import forms, trace
from testcraft_runtime.worker.application.forms import Field, Form, Inputs
from testcraft_runtime.worker.application.suggestions import Suggestions
from testcraft_runtime.worker.builder import CatalogBuilder, Operation
from testcraft_runtime.worker.recipes import library
from testcraft_runtime.worker.recipes.django.classes import is_a, is_form, is_serializer
from testcraft_runtime.worker.recipes.django.models import kind_of
from testcraft_runtime.worker.related import source_of

# What the framework itself calls.
_HOOKS = re.compile(
    r"(clean|validate)(_\w+)?|full_clean|save|create|update|is_valid|to_(representation|internal_value)|get_\w+"
)
_OF_THE_FRAMEWORK = {
    "data", "files", "auto_id", "prefix", "initial", "error_class", "label_suffix", "empty_permitted", "field_order",
    "use_required_attribute", "renderer", "instance", "bound_field_class", "context",
}  # fmt: skip


def watch() -> None:
    if "django.forms" in sys.modules:
        trace.note_calls(library("django.forms").BaseForm, "__init__", "form")
        trace.note_calls(library("django.forms").BaseForm, "full_clean", "form")
        trace.note_calls(library("django.forms").BaseFormSet, "full_clean", "formset")
    if "rest_framework.serializers" in sys.modules:
        trace.note_calls(library("rest_framework.serializers").BaseSerializer, "is_valid", "serializer")


def suggest(suggestions: Suggestions) -> None:
    inputs, noted = forms.inputs_of(suggestions), suggestions.trace.of
    if inputs is None:
        return
    part = "body" if "body" in inputs.params else "query"
    made = [
        (form, lines)
        for form, lines in noted("form")
        if hasattr(form, "fields") and type(form).__name__ != "ManagementForm"
    ]
    # An empty request leaves a form unbound where the view says `request.POST or None`.
    bound = [each for each in made if each[0].is_bound] or (
        made if part == "body" and not suggestions.passes("data") else []
    )
    found = [_formset(formset, lines) for formset, lines in noted("formset") if formset.is_bound]
    found += [_form(form, lines, part) for form, lines in bound]
    found += [_serializer(each, lines, part) for each, lines in noted("serializer") if hasattr(each, "fields")]
    forms.suggest(suggestions, found)


def _formset(formset: Any, lines: list[int]) -> Form:
    stored = len(formset.get_queryset()) if hasattr(formset, "get_queryset") else 0
    counts = {formset.add_prefix("TOTAL_FORMS"): stored or 1, formset.add_prefix("INITIAL_FORMS"): stored}
    fields = [
        Field(key, "int", True, formset.data.get(key) == str(count), initial=count) for key, count in counts.items()
    ]
    return Form(f"{type(formset).__name__} of {stored}", fields, not any(formset._errors or ()), lines)


def _form(form: Any, lines: list[int], part: str) -> Form:
    errors = form._errors or {}
    fields = [each for name in form.fields for each in _form_fields(form, name, name in errors)]
    return Form(type(form).__name__ + (form.prefix or ""), fields, form.is_bound and not errors, lines, part)


def _form_fields(form: Any, name: str, has_error: bool) -> Iterator[Field]:
    field, key = form.fields[name], form.add_prefix(name)
    parts = [(f"{key}_{place}", each) for place, each in enumerate(getattr(field, "fields", ()))] or [(key, field)]
    for key, each in parts if not field.disabled else ():
        described = _described(key, each, field.required, key in form.data or key in form.files, has_error)
        described.is_many = getattr(each.widget, "allow_multiple_selected", False)
        if hasattr(each, "queryset"):
            described.target, described.target_key = getattr(each.queryset, "model", None), each.to_field_name
        else:
            described.choices = _flat(getattr(each, "choices", ()))
        formats = list(getattr(each, "input_formats", ()))[:1]
        described.date_format = formats[0] if formats and described.kind in ("date", "time") else None
        initial = form.initial.get(name) if each.widget.is_hidden and not described.target else None
        described.initial = initial if isinstance(initial, (str, int)) else None
        # A row of a formset is known by a field that is not required, and a password is compared with another.
        described.is_required |= name == "id" and described.target is not None
        yield described


def _serializer(serializer: Any, lines: list[int], part: str) -> Form:
    errors, given = getattr(serializer, "_errors", None) or {}, getattr(serializer, "initial_data", None) or {}
    fields = _serializer_fields(serializer, given, errors)
    for each in fields if serializer.partial else ():
        each.is_required = False
    return Form(type(serializer).__name__, fields, not errors, lines, part)


def _serializer_fields(serializer: Any, given: Any, errors: Any, depth: int = 2) -> list[Field]:
    found = []
    for name, field in serializer.fields.items():
        if field.read_only or type(field).__name__ == "HiddenField":
            continue
        item: Any = getattr(field, "child_relation", None) or getattr(field, "child", None)
        is_many = item is not None and kind_of(field) != "json"
        item = item if is_many else field
        described = _described(name, item, field.required, name in given, name in errors)
        described.is_many = is_many or type(field).__name__ == "MultipleChoiceField"
        if getattr(item, "queryset", None) is not None:
            described.target, described.target_key = item.queryset.model, getattr(item, "slug_field", None)
        elif is_serializer(type(item)):
            described.children = _serializer_fields(item, (), (), depth - 1) if depth else []
        elif is_a(type(item), "rest_framework.fields", "ChoiceField"):
            described.choices = _flat(item.choices.items())
        found.append(described)
    return found


def _described(key: str, field: Any, is_required: bool, is_given: bool, has_error: bool) -> Field:
    kind = kind_of(field)
    longest, shortest, least = (getattr(field, name, None) for name in ("max_length", "min_length", "min_value"))
    kind = "str" if kind == "other" else kind
    return Field(key, kind, is_required, is_given, has_error, longest=longest, shortest=shortest, least=least)


def _flat(choices: Any) -> list[object]:
    pairs = [
        pair for value, label in choices for pair in (label if isinstance(label, (list, tuple)) else [(value, label)])
    ]
    return [getattr(value, "value", value) for value, _ in pairs if value not in ("", None)]


def add_validation(builder: CatalogBuilder, kind: Any) -> bool:
    """Leaves the constructor to be described from its signature."""
    if not (is_form(kind) or is_serializer(kind)) or kind.__module__ != builder.module.__name__:
        return False
    members = {name: member for base in reversed(kind.__mro__) for name, member in vars(base).items()}
    own = {name: member for name, member in members.items() if builder.is_in_target(member)}
    validates = next((own[name] for name in own if name.startswith(("clean", "validate", "to_internal"))), None)
    saves = next((own[name] for name in ("save", "create", "update") if name in own), None)
    builder.add(f"{kind.__name__}.is_valid", {"method": "is_valid"}, receiver=kind, runs=validates, is_target=True)
    if saves:
        save: Template = {
            "after": (templates.method(templates.RECEIVER, "is_valid"), templates.method(templates.RECEIVER, "save"))
        }
        builder.add(f"{kind.__name__}.save", {"template": save}, receiver=kind, runs=saves)
    table = builder.tables.by_model.get(getattr(getattr(kind, "Meta", None), "model", None))
    shows = next((own[name] for name in own if name.startswith(("get_", "to_repr"))), None)
    if is_serializer(kind) and table and (symbol := builder.literals.symbol(kind)):
        made = templates.call(templates.value({"name": symbol}), templates.argument(0))
        row = templates.param("row", builder.instance(table.model))
        builder.add(
            f"{kind.__name__}.data", {"template": {"attribute": (made, "data")}}, [row], runs=shows, is_target=True
        )
    return False


def revise(builder: CatalogBuilder, operation: Operation, request_type: Callable[[], Type]) -> bool:
    kind: Any = operation.owner
    if not (is_form(kind) or is_serializer(kind)):
        return True
    described = operation.described
    if "construct" not in described["form"]:
        return not _HOOKS.fullmatch(data_of(described["form"]).get("method", ""))
    own = [each for each in described["params"] if not each["kind"].startswith("var")]
    is_own = builder.literals.is_own(kind.__init__)
    params: list[Param] = [each for each in own if is_own and each["name"] not in _OF_THE_FRAMEWORK]
    declared = inspect.signature(kind.__init__).parameters
    for param in (param for param in params if param["name"] not in declared):  # it is taken out of `**kwargs`
        param["is_usual"] = True
    builder.inputs[len(builder.operations) - 1] = Inputs({"body": len(params)}, is_json=is_serializer(kind))
    params.append({**templates.param("data", "suggested"), "hints": [{"dict": []}]})
    if table := builder.tables.by_model.get(getattr(getattr(kind, "Meta", None), "model", None)):
        params.append(templates.param("instance", builder.instance(table.model), required=False))
    if is_serializer(kind) and "context" in source_of(builder.module):
        params.append(templates.usual("context", {"record": [templates.field("request", request_type())]}))
    described.update({"params": params, "is_target": False, "is_inert": False})
    return True
