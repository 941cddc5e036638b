"""Signs in to a FastAPI application, by overriding the dependencies that check credentials."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from testcraft_runtime.mutation.labels import snake
from testcraft_runtime.protocol import Template
from testcraft_runtime.worker import templates
from testcraft_runtime.worker.application import access
from testcraft_runtime.worker.application.claims import Claims, keys_read
from testcraft_runtime.worker.application.tables import Table
from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.helpers import Code
from testcraft_runtime.worker.literals import name
from testcraft_runtime.worker.recipes import library
from testcraft_runtime.worker.recipes.starlette.dependencies import Use, function_of, uses_below

_SIGN_IN = """
    @pytest.fixture
    def {name}({client}, monkeypatch):
        overrides = {client}.app.dependency_overrides

        def sign_in({parameter}):
    {patches}
        return sign_in
"""
_READS_CREDENTIALS = re.compile(r"\brequest\.(session|cookies|headers|state|user)\b")
_KEEPS_THE_USER = re.compile(r"\brequest\.state\.(\w*user) = ")
_NAMES_THE_ASKER = re.compile(r"user|name|mail|\bsub|owner|account|client|(^|_)id$")


@dataclass
class _Override:
    """The dependencies that one fixture replaces, each with what it then gives, and the requests that need them."""

    results: dict[Any, str] = field(default_factory=dict)
    requests: set[int] = field(default_factory=set)


class Users:
    """Collects the dependencies of each route that say who asks."""

    def __init__(self, builder: CatalogBuilder) -> None:
        self._builder = builder
        self._rows: dict[Table, _Override] = {}
        self._others: dict[Any, tuple[list[Use], set[int]]] = {}  # by the dependency, its uses and its requests

    @property
    def can_sign_in(self) -> bool:
        return bool(self._rows or self._others)

    @property
    def has_rows(self) -> bool:
        return bool(self._rows)

    def note(self, dependant: Any) -> list[set[int]]:
        """For one route. Gives the sets to which its request belongs."""
        uses = [use for use in uses_below(dependant) if self._can_be_overridden(use)]
        groups = []
        for use in uses:
            if not any(map(self._gives_a_row, use.tree[1:])) and (found := self._row_of(use)):
                override = self._rows.setdefault(found[0], _Override())
                override.results[use.dependency.call] = f"user{found[1]}"
                groups.append(override.requests)
        hidden = [inner for use in uses if self._gives_a_row(use.dependency) for inner in use.tree]
        # Beside a row, one that only looks at the request checks that user's rights, and must run.
        uses = [use for use in uses if not groups or any(map(_declares_credentials, use.tree))]
        for use in (use for use in uses if all(use.dependency is not each for each in hidden)):
            if not self._wraps_another(use) and self._gives_claims(use, is_for_view=use.consumer is dependant):
                known, requests = self._others.setdefault(use.dependency.call, ([], set()))
                known.append(use)
                groups.append(requests)
        return groups

    def covers(self, use: Use) -> bool:
        return self._gives_a_row(use.dependency) or use.dependency.call in self._others

    def _gives_a_row(self, dependency: Any) -> bool:
        return any(dependency.call in override.results for override in self._rows.values())

    def _wraps_another(self, use: Use) -> bool:
        """Only the innermost is overridden, so that a check of a role around it still runs."""
        return any(map(self.covers, uses_below(use.dependency)))

    def _can_be_overridden(self, use: Use) -> bool:
        """One that also takes a part of the URL looks for something else than the user, such as their order."""
        reads_a_header = any(each.header_params or self._reads_credentials(each) for each in use.tree)
        is_about_user = reads_a_header and not any(each.path_params for each in use.tree)
        return is_about_user and self._builder.holder_of(use.dependency.call) is not None

    def _reads_credentials(self, dependency: Any) -> bool:
        source = self._builder.related.read(function_of(dependency.call))
        return _declares_credentials(dependency) or bool(source and _READS_CREDENTIALS.search(source.source))

    def _row_of(self, use: Use) -> tuple[Table, str] | None:
        """The table of the row that it gives, and the attribute if it gives only that."""
        tables = self._builder.tables
        table = next(filter(None, map(tables.by_model.get, use.kinds)), None)
        given = ".id" if table is None and use.name.endswith("_id") else ""
        if table is None and (given or ({dict, str}.isdisjoint(use.kinds) and not self._keys_of([use]))):
            table = tables.named(use.name.removesuffix("_id")) if use.name else None
        return (table, given) if table and table.has(given[1:] or "_") else None

    def _keys_of(self, uses: list[Use]) -> list[tuple[str, ...]]:
        related = self._builder.related
        consumers = [(related.read(function_of(use.consumer.call)), use.name) for use in uses]
        return keys_read(related, [(function, title) for function, title in consumers if function and title])

    def _gives_claims(self, use: Use, *, is_for_view: bool) -> bool:
        """Whether it has checked the credentials. One that only fetches a token would leave that to its consumer."""
        source = self._builder.related.read(function_of(use.dependency.call))
        can_refuse = source is None or "raise" in source.words or len(use.tree) > 1
        if not (can_refuse and any(map(self._reads_credentials, use.tree))):
            return False
        if self._keys_of([use]):
            return True
        is_own = self._builder.literals.is_own(function_of(use.dependency.call))
        return is_own and (is_for_view or bool(_NAMES_THE_ASKER.search(use.name)) or self._model_of([use]) is not None)

    def _model_of(self, uses: list[Use]) -> type | None:
        return next((kind for use in uses for kind in use.kinds if self._builder.literals.is_own(kind)), None)

    def add_operations(self, client: str) -> None:
        builder = self._builder
        for table, override in self._rows.items():
            title = "sign_in" if len(self._rows) == 1 else f"sign_in_{snake(table.name)}"
            call = templates.call(self._define(title, client, "user", override.results), templates.argument(0))
            user = templates.positional("user", builder.instance(table.model))
            op = builder.add(title, {"template": call}, [user], returns="none", circumstance="when_signed_in")
            builder.sign_ins.append(access.SignIn(op, table, override.requests))
        for dependency, (uses, requests) in self._others.items():
            holder: Any = builder.holder_of(dependency)
            is_only = len(self._others) == 1 and not self._rows
            title = "sign_in" if is_only else f"override_{snake(holder['path'].rpartition('.')[2]).strip('_')}"
            claims = Claims(builder, requests)
            given = self._result_of(claims, uses)
            parameter = "claims" * bool(given)
            fixture = self._define(title, client, parameter, {dependency: parameter or "None"})
            claims.add_operation(title, templates.call(fixture, *given))

    def _result_of(self, claims: Claims, uses: list[Use]) -> list[Template]:
        """What a test gives in its place. Nothing, if no consumer looks at it."""
        related = self._builder.related
        if keys := self._keys_of(uses):
            return [claims.dictionary(keys)]
        if model := self._model_of(uses):
            return [claims.instance(model)]
        for use in uses:
            consumer = related.read(function_of(use.consumer.call))
            if use.name and consumer and len(re.findall(rf"\b{use.name}\b", consumer.source)) > 1:
                return [claims.dictionary([]) if dict in use.kinds else claims.value(use.name)]
        return []

    def _patch(self, dependency: Any, result: str) -> list[object]:
        """The lines that override it. Other code may expect the user where the dependency leaves them."""
        source = self._builder.related.read(function_of(dependency))
        kept = _KEEPS_THE_USER.search(source.source) if source and result != "None" else None
        start = [Code("        monkeypatch.setitem(overrides, "), self._builder.holder_of(dependency)]
        if kept is None:
            return [*start, Code(f", lambda: {result})\n")]
        stand_in = [Code("        def signed_in(request: "), name("fastapi", "Request"), Code("):\n")]
        body = Code(f"            request.state.{kept[1]} = {result}\n            return {result}\n\n")
        return [*stand_in, body, *start, Code(", signed_in)\n")]

    def _define(self, title: str, client: str, parameter: str, results: dict[Any, str]) -> Template:
        lines = [self._patch(dependency, result) for dependency, result in results.items()]
        placeholders = {"client": Code(client), "parameter": Code(parameter), "patches": lines}
        return templates.value({"variable": self._builder.helpers.define_name(title, _SIGN_IN, **placeholders)})


def _declares_credentials(dependency: Any) -> bool:
    is_scheme = isinstance(dependency.call, library("fastapi.security.base").SecurityBase)
    headers = (each.alias for each in dependency.header_params)
    return is_scheme or bool(dependency.cookie_params) or any(map(access.holds_a_credential, headers))
