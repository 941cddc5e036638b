"""Signs in with what a token says of the user, where the application reads that and not a row."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from testcraft_runtime.protocol import Aim, Edit, Form, Param, Template, Value
from testcraft_runtime.syntax import nodes_in, parameters_of
from testcraft_runtime.worker import templates
from testcraft_runtime.worker.application import samples
from testcraft_runtime.worker.application.mentions import constants_compared_with, look_up
from testcraft_runtime.worker.application.suggestions import Edits, Suggestions, attribute
from testcraft_runtime.worker.application.tables import Column, Table
from testcraft_runtime.worker.related import Function, RelatedCode

if TYPE_CHECKING:
    from testcraft_runtime.worker.builder import CatalogBuilder

_IS_A_LIST = re.compile(r"(.*_)?(roles|scopes|permissions|groups)")
_IS_A_SWITCH = re.compile(r"(is|has|can)_\w+|admin|refresh|fresh")
_USUAL_ROLES = ("user", "admin")


class Claims:
    """An operation that says who asks, with one parameter for each thing that is said."""

    def __init__(self, builder: CatalogBuilder, requests: set[int]) -> None:
        self.op = -1
        self.requests = requests  # the operations that it works for
        self._builder = builder
        self._params: list[Param] = []
        self._users = _table_of_users(builder)
        self._columns: dict[int, Column | None] = {}  # for each parameter that identifies a row of users, or is one

    def dictionary(self, keys: Iterable[tuple[str, ...]]) -> Template:
        """Each of `keys` is a way through nested dictionaries."""
        inner: dict[str, list[tuple[str, ...]]] = {}
        for first, *rest in keys:
            inner.setdefault(first, []).extend([tuple(rest)] if rest else [])
        return {"dict": [(key, self.dictionary(rest) if rest else self.value(key)) for key, rest in inner.items()]}

    def instance(self, kind: type) -> Template:
        return templates.given(self._params, templates.positional("claims", self._builder.instance(kind)))

    def user(self) -> Template | None:
        """The row itself, if there is a table of users."""
        if self._users is None:
            return None
        self._columns[len(self._params)] = None
        return self.instance(self._users.model)

    def value(self, key: str) -> Template:
        name = key.removeprefix("current_")
        if column := self._column_for(name):
            self._columns[len(self._params)] = column
        compared = [
            each for function in self._builder.related.functions for each in constants_compared_with(function, key)
        ]
        usual: list[object] = [*samples.for_text_input("username" if name == "sub" else name)[:2], *compared]
        if samples.names_an_id(name):
            usual = [samples.MISSING_ID]
        elif _IS_A_SWITCH.fullmatch(name):
            usual = [False, True]
        elif _IS_A_LIST.fullmatch(name):
            usual = [[], *([each] for each in compared or _USUAL_ROLES)]
        elif "role" in name:
            usual = list(dict.fromkeys([_USUAL_ROLES[0], *(compared or _USUAL_ROLES)]))
        param = templates.positional(name, "suggested")
        return templates.given(self._params, {**param, "hints": self._builder.literals.write_each(usual)})

    def _column_for(self, name: str) -> Column | None:
        users = self._users
        names = [name, name.removeprefix("user_"), *{"sub": ["id"], "user": ["username", "email"]}.get(name, [])]
        found = [users.key if each == "id" else users.column(each) for each in names] if users else []
        return next((each for each in found if each and (each.is_unique or each.is_generated)), None)

    def add_operation(self, title: str, call: Template, receiver: type | None = None) -> None:
        form: Form = {"template": call}
        self.op = self._builder.add(
            title, form, self._params, returns="none", receiver=receiver, circumstance="when_signed_in"
        )
        self._builder.credentials.claims.append(self)

    def add_step(self, edits: Edits) -> None:
        """With the first sample of each claim, or what a row of users has for it."""
        given: list[tuple[int, Value]] = []
        for place, param in enumerate(self._params):
            if self._users and place in self._columns:
                row, column = edits.row(self._users), self._columns[place]
                given.append((place, attribute(row, column.key) if column else row))
            elif param["hints"]:
                given.append((place, param["hints"][0]))
        edits.add(self.op, given)

    def suggest_others(self, suggestions: Suggestions, step: int, *, is_denied: bool) -> None:
        """Other roles, and other users where no row says who asks."""
        for place, param in (each for each in enumerate(self._params) if each[0] not in self._columns):
            for hint in param["hints"][1:]:
                aim: Aim = "repair" if is_denied else "variation"
                edit: Edit = {"set": {"step": step, "param": place, "value": hint}}
                suggestions.offer(f"claim {param['name']} = {hint}", aim, [edit])


def keys_read(related: RelatedCode, consumers: list[tuple[Function, str]]) -> list[tuple[str, ...]]:
    """The keys that are looked up in a parameter, there and in the functions that it is passed on to by that name."""
    found: list[tuple[str, ...]] = []
    for consumer, name in consumers:
        callees = (each for each in related.reachable_from(consumer) if name in parameters_of(each.node))
        for function in dict.fromkeys([consumer, *callees]):
            found += filter(None, (_way_from(name, node) for node in nodes_in(function.node, ast.expr)))
    return list(dict.fromkeys(found))


def _way_from(name: str, node: ast.expr) -> tuple[str, ...] | None:
    if isinstance(node, ast.Name):
        return () if node.id == name else None
    found = None if isinstance(node, ast.Compare) else look_up(node)
    way = _way_from(name, found[0]) if found else None
    return (*way, found[1]) if found and way is not None else None


def _table_of_users(builder: CatalogBuilder) -> Table | None:
    tables = builder.tables
    with_password = (each for each in tables.by_model.values() if any("password" in c.name for c in each.columns))
    return tables.named("user") or tables.named("users") or next(with_password, None)
