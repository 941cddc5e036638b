"""Suggests that a request use what an earlier one was given: a token, or the id of what it made."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from testcraft_runtime.protocol import Edit, Route, Template, Value
from testcraft_runtime.worker import templates
from testcraft_runtime.worker.application import access, forms, samples
from testcraft_runtime.worker.application.suggestions import Edits, Suggestions, derived, joined, local

_IS_A_TOKEN = re.compile(r"((access|auth|api)_?)?token|access|jwt", re.I)


def suggest(suggestions: Suggestions, *, is_missing: bool) -> None:
    if any(_IS_A_TOKEN.fullmatch(key) for key, _ in _fields(suggestions, suggestions.calls[-1][0])):
        suggestions.admission = "signed_in"
    earlier = [field for step, _ in suggestions.calls[:-1] for field in _fields(suggestions, step)]
    for key, token in earlier if suggestions.admission == "denied" else ():
        for scheme in access.SCHEMES if _IS_A_TOKEN.fullmatch(key) else ():
            header = forms.entry(suggestions, "headers", "Authorization", joined({"str": scheme}, token))
            suggestions.offer(f"send {scheme}{key}", "repair", header)
    route = suggestions.builder.operations[suggestions.act].described["route"]
    # Where there are tables, a row is stored without a request.
    if not suggestions.builder.tables.by_op:
        status = getattr(suggestions.result, "status_code", 400)
        is_answer = status in (201, 204) or status // 100 == 3 or any(_fields(suggestions, suggestions.calls[-1][0]))
        if suggestions.builder.inputs[suggestions.act].may_store and is_answer and not suggestions.admission:
            suggestions.admission = "stored"
        if is_missing and route and route["segments"]:
            _suggest_created(suggestions, route, dict(earlier[::-1]))
        if any(op in suggestions.builder.inputs for _, op in suggestions.calls[:-1]):
            _suggest_sent(suggestions)


def _suggest_sent(suggestions: Suggestions) -> None:
    """The first id of a new database, and the texts that a form was filled in with."""
    for position, param in suggestions.builder.inputs[suggestions.act].segments.items():
        name = param["name"]
        value: Value = {"int": 1} if samples.names_an_id(name) else {"str": samples.unused(name, "str")}
        edit: Edit = {"set": {"step": suggestions.calls[-1][0], "param": position, "value": value}}
        suggestions.offer(f"{name} = what was sent", "repair" if suggestions.is_stopped else "variation", [edit])


def _suggest_created(suggestions: Suggestions, route: Route, given: dict[str, Value]) -> None:
    """For `/books/{id}`, a POST to `/books`, and then the id from its response."""
    collection, _, rest = route["path"].rpartition("{")
    name = rest.partition("}")[0]
    for op, operation in enumerate(suggestions.builder.operations):
        other = operation.described["route"]
        creates = other and other["method"] == "POST" and other["path"].rstrip("/") == collection.rstrip("/")
        if creates and suggestions.step_of(op) is None:
            edits = Edits(suggestions)
            edits.add(op)
            suggestions.offer(f"post to {collection} first", "repair", edits)
    for key in [key for key in (name, name.rpartition("_")[2], "id") if key in given][:1]:
        step, param = suggestions.calls[-1][0], route["segments"][-1]
        suggestions.offer(f"{name} = {key}", "repair", [{"set": {"step": step, "param": param, "value": given[key]}}])


def _fields(suggestions: Suggestions, step: int) -> Iterator[tuple[str, Value]]:
    """The plain fields of the step's response, if that is a JSON object and no refusal."""
    response: Any = suggestions.run.names.get(f"v{step}")
    if getattr(response, "status_code", 400) >= 300 or "json" not in response.headers.get("Content-Type", ""):
        return
    is_method = callable(getattr(response, "json", None))
    body = suggestions.builder.attempt_quickly(lambda: response.json() if is_method else response.json)
    read: Template = {"attribute": (templates.argument(0), "json")}
    objects = [(body, templates.call(read) if is_method else read)] if isinstance(body, dict) else []
    for held, spelled in objects:
        for key, value in held.items():
            if type(value) in (str, int):
                yield key, derived({"item": (spelled, key)}, local(step))
            elif isinstance(value, dict) and held is body:  # many APIs put their answer into an envelope
                objects.append((value, {"item": (spelled, key)}))
