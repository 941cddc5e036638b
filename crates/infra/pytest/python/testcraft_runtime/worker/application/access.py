"""Suggests who asks: a stranger signs in, gains rights if turned away, and gives way to another user."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from testcraft_runtime.protocol import Value
from testcraft_runtime.worker.application import forms, samples
from testcraft_runtime.worker.application.suggestions import Edits, Suggestions, attribute, joined, local
from testcraft_runtime.worker.application.tables import Table

if TYPE_CHECKING:
    from testcraft_runtime.worker.application.claims import Claims
    from testcraft_runtime.worker.builder import CatalogBuilder

SCHEMES = ("Bearer ", "Token ")
_GIVES_RIGHTS = re.compile(r"admin|staff|super|moderator|manager|active|enabled|verified|confirmed|approved")
_HOLDS_A_CREDENTIAL = re.compile(r"authorization|cookie|api[-_]?key|token|x-.*(key|token|auth).*", re.I)
_IS_SIGNED_IN = re.compile(r"(logged|signed)_?in|authenticated")
_IDENTIFIES = ("username", "login", "email", "id", "name")


@dataclass
class SignIn:
    """An operation that signs in the row which is its first argument."""

    op: int
    table: Table
    requests: set[int] = field(default_factory=set)  # the operations that it works for


@dataclass
class Credentials:
    """The ways to be signed in that need no row. Most are the project's fixtures, each by its operation."""

    clients: dict[int, type] = field(default_factory=dict)
    headers: dict[str, Value] = field(default_factory=dict)
    steps: list[int] = field(default_factory=list)  # that sign in the usual client
    claims: list[Claims] = field(default_factory=list)


def holds_a_credential(header: str) -> bool:
    return _HOLDS_A_CREDENTIAL.fullmatch(header) is not None


def add_fixtures(builder: CatalogBuilder, clients: dict[str, tuple[int, type]]) -> None:
    """A fixture that the settings name takes the place of every other way to sign in."""
    named, found = builder.literals.project.job.sign_in_fixture, builder.credentials
    for name, value in builder.fixture_values.items():
        if named not in (None, name):
            continue
        if name in clients:
            found.clients.update([clients[name]])
        elif isinstance(value, dict) and (named or any(holds_a_credential(str(key)) for key in value)):
            found.headers[name] = {"variable": name}
        elif named or _IS_SIGNED_IN.search(name):
            found.steps.append(builder.add(name, {"fixture": name}, returns="none", circumstance="when_signed_in"))
    if named:
        builder.sign_ins.clear()
        found.claims.clear()


def suggest(suggestions: Suggestions, *, is_denied: bool, is_hidden: bool) -> None:
    """`is_hidden` says that the answer was "not found", which some applications give in place of a refusal."""
    claims = [each for each in suggestions.builder.credentials.claims if suggestions.act in each.requests]
    missing = [each for each in claims if suggestions.step_of(each.op) is None]
    for way in (way for way in suggestions.builder.sign_ins if suggestions.act in way.requests):
        step, edits = suggestions.step_of(way.op), Edits(suggestions)
        if step is None:
            edits.add(way.op, [(0, edits.row(way.table))])
            _add_claims(edits, missing)
            suggestions.offer(f"sign in as {way.table.name}", "repair", edits)
        elif len(suggestions.rows(way.table)) == 1 and not is_denied:
            edits.edits.append({"set": {"step": step, "param": 0, "value": edits.add_row(way.table)}})
            suggestions.offer("sign in as another", "variation", edits)
    if suggestions.is_stopped:
        suggestions.offer("sign in with claims", "repair", _add_claims(Edits(suggestions), missing))
    for each in claims:
        if (step := suggestions.step_of(each.op)) is not None:
            each.suggest_others(suggestions, step, is_denied=is_denied)
    if is_denied or is_hidden or _is_sent_elsewhere(suggestions):
        _suggest_rights(suggestions, not is_hidden)
    if is_denied:
        suggestions.admission = "denied"
        _suggest_fixtures(suggestions)
        _suggest_owners(suggestions)
        if getattr(suggestions.result, "status_code", None) in (401, 403) and not suggestions.passes("auth"):
            _suggest_credentials(suggestions)


def _add_claims(edits: Edits, missing: list[Claims]) -> Edits:
    for each in missing:
        each.add_step(edits)
    return edits


def _is_sent_elsewhere(suggestions: Suggestions) -> bool:
    """Whether a guard has redirected the request before its view, as for a user who is not confirmed yet."""
    builder = suggestions.builder
    view = builder.source_of(builder.operations[suggestions.act].function)
    is_redirected = getattr(suggestions.result, "status_code", 0) // 100 == 3
    return is_redirected and view is not None and view not in builder.functions_with(suggestions.run.goals)


def _suggest_rights(suggestions: Suggestions, is_denied: bool) -> None:
    users = [way.table for way in suggestions.builder.sign_ins]
    users += [row.table for row in suggestions.trace.rows if users and any("role" in c.name for c in row.table.columns)]
    for place, row in enumerate(row for row in suggestions.trace.rows if row.table in users or not users):
        for column in (each for each in row.table.columns if each.kind == "bool" and _GIVES_RIGHTS.search(each.name)):
            # With all rights, a test would still pass if the view asked for the wrong one.
            is_too_much = column.is_last_resort and (suggestions.trace.of("permission") or not is_denied)
            if not row.values.get(column.key) and not is_too_much:
                edits = Edits(suggestions)
                edits.set(row, column.name, {"bool": True})
                suggestions.offer(f"make user {place} {column.name}", "repair" if is_denied else "variation", edits)
        for column in (each for each in row.table.columns if "role" in each.name and is_denied):
            for role in filter(None, [*map(suggestions.written, column.choices[:4]), *column.hints]):
                edits = Edits(suggestions)
                edits.set(row, column.name, role)
                suggestions.offer(f"make user {place} {role}", "repair", edits)


def _suggest_owners(suggestions: Suggestions) -> None:
    """The database may let a key or an order belong to nobody, though the application does not."""
    users, edits = suggestions.builder.tables.named("user"), Edits(suggestions)
    if users is None:
        return
    for row in (row for row in suggestions.trace.rows if row.table is not users):
        for column in (each for each in row.table.columns if each.target is users.model and not each.is_many):
            if row.values.get(column.key) is None:
                edits.set(row, column.name, edits.row(users))
    suggestions.offer("give each row its user", "repair", edits)


def _suggest_fixtures(suggestions: Suggestions) -> None:
    builder = suggestions.builder
    act, inputs = builder.operations[suggestions.act], builder.inputs.get(suggestions.act)
    for op in (op for op in builder.credentials.steps if suggestions.step_of(op) is None):
        edits = Edits(suggestions)
        edits.add(op)
        suggestions.offer(f"use {builder.operations[op].described['name']}", "repair", edits)
    for op, kind in builder.credentials.clients.items():
        if act.owner and issubclass(kind, act.owner):
            client: Value = {"call": {"op": op, "receiver": None, "args": []}}
            suggestions.offer(f"use client {op}", "repair", [{"receiver": client}])
    for name, headers in builder.credentials.headers.items() if inputs and "headers" in inputs.params else ():
        param = inputs.params["headers"]  # type: ignore[union-attr]
        suggestions.offer(
            f"send {name}", "repair", [{"set": {"step": suggestions.calls[-1][0], "param": param, "value": headers}}]
        )


def _suggest_credentials(suggestions: Suggestions) -> None:
    """A token that a row makes, or its name and password."""
    builder = suggestions.builder
    inputs = builder.inputs.get(suggestions.act)
    if inputs is None or "auth" not in inputs.params or suggestions.is_input("Authorization", whole=True):
        return
    for table in builder.tables.by_model.values():
        if not any("password" in column.name for column in table.columns):
            continue
        columns = [each for each in map(table.column, _IDENTIFIES) if each and (each.is_required or each.is_usual)]
        for name in [each.name for each in columns if not each.is_generated][:2]:
            edits = Edits(suggestions)
            pair: Value = {"tuple": [attribute(edits.row(table), name), {"str": samples.PASSWORD}]}
            edits.edits.append(
                {"set": {"step": suggestions.calls[-1][0], "param": inputs.params["auth"], "value": pair}}
            )
            suggestions.offer(f"send the {name} and password of {table.name}", "repair", edits)
        for row in suggestions.rows(table)[:1]:
            stored = [(c.name, attribute(local(row.step), c.key)) for c in table.columns if c.name.endswith("api_key")]
            for name, token in [*forms.tokens_of(suggestions, table, local(row.step)), *stored]:
                header = forms.entry(suggestions, "headers", "Authorization", joined({"str": "Bearer "}, token))
                suggestions.offer(f"send {name}", "repair", header)
