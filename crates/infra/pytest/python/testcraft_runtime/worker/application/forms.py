"""Suggests valid data for the forms and serializers that a case has met, and then one field at a time that is not."""

from __future__ import annotations

import dataclasses
import datetime
import decimal
import inspect
import json
import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from testcraft_runtime.mutation.labels import snake
from testcraft_runtime.protocol import Edit, Param, Value
from testcraft_runtime.worker import templates
from testcraft_runtime.worker.application import samples
from testcraft_runtime.worker.application.suggestions import Edits, Suggestions, attribute, derived, local
from testcraft_runtime.worker.application.tables import Table

# The statuses with which an API refuses a body.
REFUSALS = (400, 401, 409, 422)
_MAX_FORMS = 4
_MAX_CHOICES = 3
_MAX_CANDIDATES = 4
_MAKES_A_TOKEN = re.compile(r"(get|generate|make|create|encode)_\w*token")


@dataclass
class Field:
    """A field, and what it made of the case's data."""

    key: str
    kind: samples.Kind = "str"
    is_required: bool = False
    is_given: bool = False
    has_error: bool = False
    choices: Sequence[object] = ()
    target: type | None = None  # the model whose rows it offers
    target_key: str | None = None
    is_many: bool = False
    longest: int | None = None
    shortest: int | None = None
    least: Any = None
    initial: object = None  # what an edit form shows, where a client would send it back
    date_format: str | None = None
    endings: Sequence[str] = ()  # of the files that it takes
    children: list[Field] = field(default_factory=list)


@dataclass
class Form:
    """A form or a serializer that the act made."""

    name: str
    fields: list[Field]
    is_valid: bool
    lines: list[int]
    part: str = "body"  # of the request
    within: Sequence[str] = ()  # the keys that lead to its fields, in a nested body


@dataclass
class Inputs:
    """Where an operation takes each part of a request: the position of its dictionary of entries."""

    params: dict[str, int]
    upload: Any = None  # makes the value for a file from its name and content
    is_json: bool = False
    may_store: bool = False  # a POST that needs nothing to be there already
    typed_body: int | None = None  # the position of a body that the engine makes from its type
    keys: list[tuple[str, str]] = field(default_factory=list)  # that the framework knows it needs, each with its part
    segments: dict[int, Param] = field(default_factory=dict)  # the variable parts of its URL, by their positions


def entry(suggestions: Suggestions, part: str, key: str, value: Value | None, within: Sequence[str] = ()) -> list[Edit]:
    """Sets an entry in the last step that takes that part of a request."""
    for step, op in reversed(suggestions.calls):
        if (inputs := suggestions.builder.inputs.get(op)) is not None:
            if (param := inputs.params.get(part)) is None:
                break
            return [{"entry": {"step": step, "param": param, "within": list(within), "key": key, "value": value}}]
    return []


def of_json(
    name: str, fields: list[Field], sent: object, wrong: Sequence[Sequence[object]], *, is_valid: bool
) -> list[Form]:
    """The forms for a JSON body, and for each object in it. `wrong` has the keys that lead to each refused value."""
    found = [(Form(name, fields, is_valid, []), sent)]
    for form, data in found:
        given = data if isinstance(data, dict) else {}
        refused = [each[len(form.within)] for each in wrong if len(each) > len(form.within)]
        form.fields = [
            dataclasses.replace(each, is_given=each.key in given, has_error=each.key in refused) for each in form.fields
        ]
        for each in (each for each in form.fields if each.children and isinstance(given.get(each.key), dict)):
            inner = Form(f"{form.name}.{each.key}", each.children, is_valid, [], within=[*form.within, each.key])
            found.append((inner, given[each.key]))
    return [form for form, _ in found]


def inputs_of(suggestions: Suggestions) -> Inputs | None:
    return next(filter(None, (suggestions.builder.inputs.get(op) for _, op in reversed(suggestions.calls))), None)


def suggest(suggestions: Suggestions, forms: Iterable[Form]) -> None:
    for form in list({form.name: form for form in forms}.values())[:_MAX_FORMS]:
        form.is_valid &= suggestions.run.error is None
        absent, needed = [each for each in form.fields if not each.is_given], suggestions.builder.needed_keys
        lacking = [each for each in absent if each.is_required or each.has_error or each.key in needed]
        names = ", ".join(each.key for each in lacking)
        _fill(suggestions, form, lacking, f"fill {form.name}: {names}", is_repair=True)
        _fill_from_user(suggestions, form, lacking)
        # A sign-in may take any one of several names, and so requires none.
        secrets = [each for each in form.fields if "password" in each.key]
        for name in (each for each in absent if secrets and not form.is_valid and not each.is_required):
            _fill_from_user(suggestions, form, [name, *secrets], f" by {name.key}")
        if secrets and not form.is_valid and not lacking:
            _fill_from_user(suggestions, form, [each for each in form.fields if each.is_required], " again")
        _fill(suggestions, form, absent, f"fill all of {form.name}", is_repair=not form.is_valid and not lacking)
        for each in form.fields if not lacking else ():
            _vary(suggestions, form, each)


def _fill(suggestions: Suggestions, form: Form, fields: list[Field], reason: str, *, is_repair: bool) -> None:
    edits = Edits(suggestions)
    for each in fields:
        if (value := _sample(suggestions, edits, each)) is not None:
            edits.edits += _set(suggestions, form, each, value)
    suggestions.offer(reason, "repair" if is_repair else "variation", edits, form.lines)


def _fill_from_user(suggestions: Suggestions, form: Form, fields: list[Field], how: str = "") -> None:
    """A form for signing in, or for a forgotten password, asks for what a stored user has."""
    users = [
        table
        for table in suggestions.builder.tables.by_model.values()
        if any("password" in each.name for each in table.columns)
    ]
    for table in users[:1]:
        edits = Edits(suggestions)
        user = edits.row(table)
        own = {each.key: next(_of_row(suggestions, each.key, table, user), None) for each in fields if not each.target}
        for each in fields:
            found = own.get(each.key)
            if (value := found[1] if found else _sample(suggestions, edits, each)) is not None:
                edits.edits += _set(suggestions, form, each, value)
        if any(own.values()):
            suggestions.offer(f"fill {form.name} from {table.name}{how}", "repair", edits, form.lines)


def _vary(suggestions: Suggestions, form: Form, varied: Field) -> None:
    lines, title = suggestions.mentions.lines_of(varied.key), f"{form.name}.{varied.key}"
    is_suspect = varied.has_error or (not form.is_valid and not any(each.has_error for each in form.fields))
    if lines and not varied.is_given:
        _fill(suggestions, form, [varied], f"give {title}", is_repair=False)
    others = [(str(choice), _as_input(suggestions, varied, choice)) for choice in varied.choices[:_MAX_CHOICES]]
    others = others if lines or varied.has_error else []
    if varied.is_given and not varied.target:
        others += list(from_rows(suggestions, varied.key)) if is_suspect or lines else []
        others += from_suite(suggestions, varied.key) if is_suspect or lines else []
    if varied.is_given and "pass" in varied.key:
        others += [(text, {"str": text}) for text in (samples.PASSWORD, samples.NEW_PASSWORD, "short")]
    elif varied.is_given and (lines or varied.has_error) and not (varied.choices or varied.target or varied.children):
        first = samples.of(varied.key, varied.kind, varied.longest)[:1]
        others += [("first", _as_input(suggestions, varied, each)) for each in first if varied.kind != "file"]
    if (
        varied.is_given
        and (target := suggestions.builder.tables.by_model.get(varied.target))
        and target.key
        and (lines or is_suspect)
    ):
        another = Edits(suggestions)
        key = attribute(another.add_row(target), varied.target_key or target.key.key)
        another.edits += _set(suggestions, form, varied, {"list": [key]} if varied.is_many else key)
        if len(suggestions.rows(target)) < _MAX_CHOICES:
            suggestions.offer(f"{title} = another", "variation", another, lines or form.lines)
    for name, value in others:
        edits = _set(suggestions, form, varied, value) if value else []
        suggestions.offer(f"{title} = {name}", "repair" if is_suspect else "variation", edits, lines or form.lines)
    if form.is_valid and varied.is_given and (lines or varied is next(f for f in form.fields if f.is_given)):
        edits = _set(suggestions, form, varied, None)
        suggestions.offer(f"leave out {title}", "variation", edits, lines or form.lines)


def from_suite(suggestions: Suggestions, key: str) -> list[tuple[str, Value]]:
    """What the existing tests send, which may meet a rule that no sample does."""
    return [(str(value), value) for value in suggestions.builder.recorded_inputs.get(key, [])]


def from_rows(suggestions: Suggestions, key: str) -> Iterator[tuple[str, Value]]:
    """What the rows of the case hold or make under a name like `key`, each with its own name."""
    for row in suggestions.trace.rows[:_MAX_CANDIDATES]:
        yield from _of_row(suggestions, key, row.table, local(row.step), row.values)


def _of_row(
    suggestions: Suggestions, key: str, table: Table, row: Value, values: dict[str, Any] | None = None
) -> Iterator[tuple[str, Value]]:
    """Without `values`, the row is yet to be stored."""
    noun, _, ending = key.rpartition("_")
    if values and table.key and ending in ("id", "pk") and noun and suggestions.builder.tables.named(noun) is table:
        yield f"{table.name}.{table.key.name}", attribute(row, table.key.key)
    for column in (column for column in table.columns if "pass" not in column.name and not column.target):
        words = column.name.split("_")
        is_alike = f"_{key}".endswith(f"_{column.name}") or (len(words) > 1 and key in words)
        is_alike &= column.name != "id" or key in ("id", f"{snake(table.name)}_id")
        is_held = (
            column.is_required or column.is_usual
            if values is None
            else isinstance(values.get(column.key), (str, uuid.UUID))
        )
        if is_alike and is_held and (values is None or values[column.key]):
            yield f"{table.name}.{column.name}", attribute(row, column.key)
    if "token" in key or key in ("code", "key"):
        yield from tokens_of(suggestions, table, row)
    for recipe in suggestions.builder.types.recipes:
        yield from recipe.values_for(key, table, row)


def tokens_of(suggestions: Suggestions, table: Table, row: Value) -> Iterator[tuple[str, Value]]:
    """Calls of the row's own methods that make a token, with each word that their code tells apart."""
    for name in filter(_MAKES_A_TOKEN.fullmatch, dir(table.model)):
        function = suggestions.builder.related.of(inspect.getattr_static(table.model, name, None))
        if function is None or len(function.node.args.args) - len(function.node.args.defaults) != 1:
            continue
        words = re.findall(r"""== ['"](\w+)['"]""", function.source) if function.node.args.defaults else []
        for given in [[], *([templates.text(word)] for word in words[:_MAX_CHOICES])]:
            yield f"{name}{given}", derived(templates.method(templates.argument(0), name, *given), row)


def _set(suggestions: Suggestions, form: Form, of: Field, value: Value | None) -> list[Edit]:
    return entry(suggestions, "files" if of.kind in ("file", "image") else form.part, of.key, value, form.within)


def _sample(suggestions: Suggestions, edits: Edits, of: Field) -> Value | None:
    value: Value | None
    target = suggestions.builder.tables.by_model.get(of.target)
    if of.children:
        needed = [each for each in of.children if each.is_required]
        given = [(each.key, _sample(suggestions, edits, each)) for each in needed]
        value = {"dict": [({"str": key}, item) for key, item in given if item is not None]}
    elif of.initial is not None or of.choices:
        value = _as_input(suggestions, of, of.choices[0] if of.initial is None else of.initial)
    elif target and target.key:
        value = attribute(edits.row(target), of.target_key or target.key.key)
    elif of.kind in ("file", "image"):
        value = upload(suggestions, f"notes.{of.endings[0].lower()}" if of.endings else samples.unused(of.key, of.kind))
    else:
        is_id = of.key.endswith("_id") and of.kind in ("int", "str")
        sample = samples.MISSING_ID if is_id else samples.unused(of.key, of.kind, of.longest)
        if isinstance(sample, str) and of.shortest and len(sample) < of.shortest:
            sample = (sample * of.shortest)[: of.shortest]
        elif of.kind in ("int", "float", "decimal") and of.least is not None:
            sample = max(sample, of.least)
        value = None if sample is None else _as_input(suggestions, of, sample)
    return {"list": [value]} if of.is_many and value is not None else value


def upload(suggestions: Suggestions, name: str) -> Value | None:
    inputs = inputs_of(suggestions)
    return inputs.upload(name, _CONTENTS.get(name.rpartition(".")[2], b"hello")) if inputs and inputs.upload else None


_CONTENTS = {
    "gif": b"GIF89a\x01\x00\x01\x00\x00\x00\x00,\x00\x00\x00\x00\x01\x00\x01\x00\x00\x02\x02D\x01\x00;",
    "json": b"[]",
    "csv": b"name,size\napple,3\n",
}


def _as_input(suggestions: Suggestions, of: Field, value: object) -> Value | None:
    """As a client would send it."""
    inputs = inputs_of(suggestions)
    if isinstance(value, (datetime.date, datetime.time)):
        value = value.replace(tzinfo=None) if isinstance(value, datetime.datetime) else value
        value = value.strftime(of.date_format) if of.date_format else str(value)
    elif isinstance(value, (decimal.Decimal, datetime.timedelta, uuid.UUID)):
        value = str(value)
    elif isinstance(value, bool) and not (inputs and inputs.is_json):
        value = "on" if value else ""
    elif isinstance(value, dict) and not (inputs and inputs.is_json):
        value = json.dumps(value)
    if value in (samples.PASSWORD, samples.NEW_PASSWORD):  # made up here, though a project may use the same words
        return {"str": str(value)}
    return suggestions.written(value)
