"""Stores the rows that an application expects to find, such as its roles, by the project's own methods for that."""

from __future__ import annotations

import inspect
import re
from typing import Any

from testcraft_runtime.protocol import Value
from testcraft_runtime.worker import templates
from testcraft_runtime.worker.application.suggestions import derived
from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.helpers import Code
from testcraft_runtime.worker.recipes.sqlalchemy.sessions import TestSession

_INITIAL_ROWS = """
    @pytest.fixture(autouse=True)
    def {name}({needs}):
    {calls}"""
_SEEDS = re.compile(r"(insert|init|initiali[sz]e|seed|ensure|create_default)(_\w+)?")
_MAX_ROWS = 5


def add_fixture(builder: CatalogBuilder, session: TestSession, models: list[Any]) -> dict[Any, list[Value]]:
    """Returns, for each model that is filled so, how a test gets each of its rows."""
    methods = [(model, name) for model in models for name in vars(model) if _is_seeding(model, name)]
    if not (methods and session.extension and builder.standing_fixtures):
        return {}
    calls = [[Code("    "), builder.literals.symbol(model), Code(f".{name}()\n")] for model, name in methods]
    needs = Code(", ".join(builder.standing_fixtures))
    fixture = builder.helpers.define_name("initial_rows", _INITIAL_ROWS, needs=needs, calls=calls)

    def look(_: object) -> dict[Any, list[Value]]:
        return {model: rows for model in models if (rows := _rows_of(builder, session, model))}

    found = builder.start(lambda: builder.attempt_in_case(look, [fixture]))
    if not found:
        builder.helpers.forget("initial_rows")
        return {}
    builder.standing_fixtures.append(fixture)
    return dict(found)


def _is_seeding(model: Any, name: str) -> bool:
    if not _SEEDS.fullmatch(name) or not isinstance(vars(model)[name], (staticmethod, classmethod)):
        return False
    return not inspect.signature(getattr(model, name)).parameters


def _rows_of(builder: CatalogBuilder, session: TestSession, model: Any) -> list[Value]:
    """Each by its name."""
    key = next((each.key for each in model.__mapper__.column_attrs if re.fullmatch("name|slug|code", each.key)), None)
    live = templates.evaluate(session.spelling, {}, {}, builder.helpers.symbols)
    names = [getattr(row, key) for row in live.query(model).limit(_MAX_ROWS)] if key else []
    query = templates.method(
        session.spelling, "query", templates.value({"name": builder.literals.symbol_of_known(model)})
    )
    return [
        derived(templates.method(templates.method(query, "filter_by", **{str(key): templates.value(name)}), "one"))
        for name in builder.literals.write_each(names)
    ]
