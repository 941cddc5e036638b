"""Suggests what else a request could hold: the keys that the code reads, and other parts of its URL."""

from __future__ import annotations

import json
import re
from typing import TYPE_CHECKING

from testcraft_runtime import errors
from testcraft_runtime.mutation import probes
from testcraft_runtime.protocol import Aim, Edit, Value
from testcraft_runtime.worker import templates
from testcraft_runtime.worker.application import access, earlier_responses, forms, samples
from testcraft_runtime.worker.application.suggestions import Edits, Suggestions, is_denied

if TYPE_CHECKING:
    from testcraft_runtime.worker.builder import CatalogBuilder

_BAD_REQUEST, _NOT_FOUND = 400, 404
_SIGNS_IN = re.compile(r"log_?in|sign_?in|auth|admin|join|session|token")
_IS_A_SWITCH = re.compile(
    r"(is|has|show|with|include|only|use|add|toggle|merge|delete|remove|save)_\w+|\w+ed|force|all|confirm"
)
_WANTS_A_NUMBER = re.compile(r"(?:(expected a number but got)|for int\(\) with base 10:|string to float:) '(.+)'")
_WANTS_A_DATE = re.compile(r"(?:time data|Invalid isoformat string:) '(.+?)'(?: does not match format '(.+)')?$")
_MAX_KEYS = 30
_MAX_ENDINGS = 2


def suggest(suggestions: Suggestions) -> None:
    if (inputs := forms.inputs_of(suggestions)) is not None:
        _suggest_keys(suggestions, inputs)
    for error in filter(None, [suggestions.run.error, *probes.caught, *suggestions.trail.errors]):
        _suggest_format(suggestions, error)
    status = getattr(suggestions.result, "status_code", None)
    if suggestions.run.blocked or suggestions.run.calls_out:
        _suggest_fakes(suggestions)
    if suggestions.act in suggestions.builder.inputs and suggestions.run.failed_line is None:
        _suggest_segments(suggestions, suggestions.builder.inputs[suggestions.act])
        access.suggest(suggestions, is_denied=is_denied(suggestions.result), is_hidden=status == _NOT_FOUND)
        if (setter := suggestions.builder.session_setter) is not None:
            _suggest_session(suggestions, setter)
        earlier_responses.suggest(suggestions, is_missing=status == _NOT_FOUND)


def _suggest_format(suggestions: Suggestions, error: BaseException) -> None:
    """For a text that the code could not read as a number, a date or JSON."""
    message, edits = errors.message_of(error), Edits(suggestions)
    value: object
    if found := _WANTS_A_NUMBER.search(message):
        text, value = found[2], samples.MISSING_ID if found[1] else 2
        given = [key for (_, key), _ in suggestions.trace.of("key") if suggestions.is_input(key, whole=True)]
        suggestions.builder.id_keys.update(given[-1:] if found[1] else [])
    elif found := _WANTS_A_DATE.search(message):
        text, value = found[1], samples.of("day", "datetime")[0].strftime(found[2] or "%Y-%m-%d")
    elif isinstance(error, json.JSONDecodeError):
        text, value = error.doc, "{}"
    else:
        return
    if suggestions.is_input(text) and (written := suggestions.written(value)):
        edits.replace(text, written)
        suggestions.offer(f"{value} for {text}", "repair", edits)


def note_session(suggestions: Suggestions, *, has_grown: bool) -> None:
    """A request to a route for signing in has done so if it put something into the session."""
    name = suggestions.builder.operations[suggestions.act].described["name"]
    if has_grown and name.startswith("post_") and _SIGNS_IN.search(name):
        suggestions.admission = "signed_in"


def add_session_setter(builder: CatalogBuilder, helper: str, client: type) -> None:
    """`helper` is the source of a function that takes the client, a key and a value."""
    name = builder.helpers.define_name("put_in_session", helper)
    call = templates.call_of("", name, templates.RECEIVER, templates.argument(0), templates.argument(1))
    params = [templates.param(each, "suggested") for each in ("key", "value")]
    builder.session_setter = builder.add(
        name, {"template": call}, params, returns="none", receiver=client, circumstance="with_session"
    )


def _suggest_session(suggestions: Suggestions, setter: int) -> None:
    """What an earlier request would have left there."""
    for (part, key), lines in suggestions.mentions.keys.items():
        if part == "session" and not suggestions.is_input(key, whole=True):
            for title, value in [*forms.from_rows(suggestions, key), *_values(suggestions, part, key, False)][:2]:
                edits = Edits(suggestions)
                edits.add(setter, [(0, {"str": key}), (1, value)])
                suggestions.offer(f"session {key} = {title}", "variation", edits, lines)


def _suggest_fakes(suggestions: Suggestions) -> None:
    """For what the act tried to reach outside the process."""
    builder = suggestions.builder
    prepared = {
        op
        for function in builder.functions_with(suggestions.run.goals)
        for op in builder.preparations.get(function.line, ())
    }
    for op in sorted(op for op in prepared if "fake" in builder.operations[op].described["form"]):
        if suggestions.step_of(op) is None:
            edits = Edits(suggestions)
            edits.add(op)
            suggestions.offer(f"fake {op}", "variation", edits)


def _suggest_keys(suggestions: Suggestions, inputs: forms.Inputs) -> None:
    error, declared = suggestions.run.error, dict.fromkeys(inputs.keys, [0])
    missed = str(error.args[0]).strip("'") if isinstance(error, KeyError) and error.args else None
    looked_up = [key for (_, key), _ in suggestions.trace.of("key")]
    if getattr(suggestions.result, "status_code", None) == _BAD_REQUEST and looked_up and missed is None:
        missed = None if suggestions.is_input(looked_up[-1], whole=True) else looked_up[-1]  # as Flask reports one
    suggestions.builder.needed_keys.update([missed] if missed else [])
    together: dict[str, list[Edit]] = {}
    is_turned_away = is_denied(suggestions.result)
    keys = {**dict(suggestions.trace.of("key")), **declared, **suggestions.mentions.keys}
    for (part, key), lines in list(keys.items())[:_MAX_KEYS]:
        is_given = suggestions.is_input(key, whole=True)
        is_demanded = suggestions.is_stopped and part == "headers" and bool(suggestions.mentions.compared.get(key))
        for place, (title, value) in enumerate(_values(suggestions, part, key, is_given)):
            edits = forms.entry(suggestions, part, key, value)
            is_needed = not is_given and not place and (key == missed or (part, key) in declared)
            is_needed |= not is_given and is_turned_away and part == "headers" and access.holds_a_credential(key)
            is_needed |= not is_given and is_demanded and not place
            suggestions.offer(f"{part} {key} = {title}", "repair" if is_needed else "variation", edits, lines)
            together.setdefault(part, []).extend([] if is_given or place else edits)
        if is_turned_away and part == "headers" and access.holds_a_credential(key):
            _suggest_shared_key(suggestions, key, lines)
    for part, edits in together.items():
        is_refused = getattr(suggestions.result, "status_code", None) in (400, 422)
        suggestions.offer(f"whole {part}", "repair" if is_refused else "variation", edits if len(edits) > 1 else [])


def _suggest_shared_key(suggestions: Suggestions, header: str, lines: list[int]) -> None:
    """An application without users may take the one key that it admits from its environment."""
    schemes = access.SCHEMES if header.lower() == "authorization" else ("",)
    for text in (scheme + key for key in suggestions.variables_set if key for scheme in schemes):
        edits = forms.entry(suggestions, "headers", header, {"str": text})
        suggestions.offer(f"headers {header} = {text[: text.find(' ') + 1]}the variable", "repair", edits, lines)


def _values(suggestions: Suggestions, part: str, key: str, is_given: bool) -> list[tuple[str, Value]]:
    if part == "files":
        named = re.findall(r"""['"](\.[a-z]{2,4})['"]""", suggestions.builder.related.source)
        names = [f"notes{ending}" for ending in dict.fromkeys([*named[:_MAX_ENDINGS], ".txt", ".csv", ".gif"])]
        return [(name, file) for name in names if (file := forms.upload(suggestions, name))]
    compared = suggestions.mentions.compared.get(key, [])
    usual = ["on"] if _IS_A_SWITCH.fullmatch(key) else samples.for_text_input(key.replace("-", "_"))[:1]
    usual = [samples.MISSING_ID] if key in suggestions.builder.id_keys else usual
    usual = (
        [scheme + samples.of("token", "str")[0] for scheme in access.SCHEMES]
        if key.lower() == "authorization"
        else usual
    )
    plain = [*compared, *usual] if part != "headers" else [str(each) for each in [*compared, *usual]]
    found = [(str(each), written) for each in plain if (written := suggestions.written(each))]
    return [*found, *forms.from_suite(suggestions, key), *forms.from_rows(suggestions, key)] if is_given else found


def _suggest_segments(suggestions: Suggestions, inputs: forms.Inputs) -> None:
    step = suggestions.calls[-1][0]
    is_forbidden = is_denied(suggestions.result) and suggestions.is_input(samples.MISSING_ID)
    for position, param in inputs.segments.items():
        hints = [(str(hint), hint) for hint in param["hints"]] if len(param["hints"]) > 1 else []
        compared = suggestions.builder.literals.write_each(suggestions.mentions.compared.get(param["name"], []))
        hints += [(str(each), each) for each in compared]
        for title, value in [*hints, *forms.from_rows(suggestions, param["name"])]:
            edits = Edits(suggestions)
            edits.edits.append({"set": {"step": step, "param": position, "value": value}})
            # A view may compare an id with the user's before it asks the database.
            aim: Aim = "repair" if is_forbidden and (title, value) not in hints else "variation"
            suggestions.offer(f"{param['name']} = {title}", aim, edits, suggestions.mentions.lines_of(param["name"]))
