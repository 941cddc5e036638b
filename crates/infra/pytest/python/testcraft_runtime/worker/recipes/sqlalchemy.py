"""SQLAlchemy: a session on SQLite in memory, with the project's tables and never its own engine."""

from __future__ import annotations

import functools
import importlib.util
import re
import sys
from typing import Any

from testcraft_runtime.protocol import Field, Type
from testcraft_runtime.worker import templates
from testcraft_runtime.worker.annotations import union
from testcraft_runtime.worker.checks import ObservedValue
from testcraft_runtime.worker.helpers import Code
from testcraft_runtime.worker.recipes import Recipe, library
from testcraft_runtime.worker.usage import Usage

_SESSION = """
    @pytest.fixture
    def {name}():
        engine = {sqlalchemy@create_engine}({arguments})
        {model}.metadata.create_all(engine)
        with {sqlalchemy.orm@Session}(engine) as session:
            yield session
        engine.dispose()
"""
_ASYNC_SESSION = """
    @pytest.fixture
    def {name}():
        engine = {sqlalchemy.ext.asyncio@create_async_engine}("sqlite+aiosqlite://")
        session = {sqlalchemy.ext.asyncio@AsyncSession}(engine, expire_on_commit=False)

        async def set_up():
            async with engine.begin() as connection:
                await connection.run_sync({model}.metadata.create_all)

        async def tear_down():
            await session.close()
            await engine.dispose()

        {run}(set_up())
        yield session
        {run}(tear_down())
"""
_ROW_COUNT = """
    def {name}(session, model):
        query = {sqlalchemy@select}({sqlalchemy@func}.count()).select_from(model)
        return {start}session.scalar(query){end}
"""
_RUN = {"module": "", "path": "run_async"}

# A test client serves each request on another thread.
_FOR_ANY_THREAD = [
    Code('\n        "sqlite://", connect_args={"check_same_thread": False}, poolclass='),
    {"module": "sqlalchemy.pool", "path": "StaticPool"},
    Code("\n    "),
]
_MAX_MODELS = 8


class Sqlalchemy(Recipe):
    """Builds sessions and rows, and checks what a session holds."""

    _row_count: Any = None

    @functools.cached_property
    def _models(self) -> list[Any]:
        if "sqlalchemy.orm" not in sys.modules or not self.builder.related.mentions("sqlalchemy|sqlmodel"):
            return []
        mapped = [kind for kind in self.builder.related.classes if "__mapper__" in vars(kind)]
        mapped = list(filter(self.builder.literals.symbol, mapped))
        self.builder.attempt(library("sqlalchemy.orm").configure_mappers)
        return mapped[:_MAX_MODELS]

    def type_of(self, kind: type) -> Type | None:
        return self.builder.instance(kind) if _is_session(kind) and self._models else None

    def guess(self, name: str, usage: Usage, owner: type | None) -> Type | None:
        has_queries = usage.attributes & {"query", "commit", "add", "scalars", "scalar"}
        if has_queries and name in ("session", "db") and self._models:
            return self.type_of(library("sqlalchemy.orm").Session)
        known = (field["type"] for model in self._models for field in self._fields(model) if field["name"] == name)
        return next(known, None)

    def fixture_for(self, kind: type) -> str | None:
        is_async, helpers = kind.__name__ == "AsyncSession", self.builder.helpers
        if not (_is_session(kind) and self._models) or (is_async and not importlib.util.find_spec("aiosqlite")):
            return None
        # An engine keeps its compiled statements, while disposing of it still empties the database.
        maker = ("sqlalchemy.ext.asyncio", "create_async_engine") if is_async else ("sqlalchemy", "create_engine")
        helpers.keep_result_of(*maker)
        arguments = _FOR_ANY_THREAD if self.builder.related.mentions("fastapi|starlette") else ["sqlite://"]
        source, wanted = (_ASYNC_SESSION, "async_session") if is_async else (_SESSION, "session")
        model = self.builder.literals.symbol(self._models[0])
        return helpers.define_name(wanted, source, model=model, arguments=arguments, run=_RUN)

    def add_builders(self, kind: type) -> bool:
        builder = self.builder
        if kind in self._models:
            keys = [column.key for column in kind.__mapper__.primary_key]  # type: ignore[attr-defined]
            params = [
                templates.param(f["name"], f["type"], required=f["is_required"], usual=f["name"] in keys)
                for f in self._fields(kind)
            ]
            builder.add_constructor(kind, params)
            return True
        is_async, name = kind.__name__ == "AsyncSession", self.fixture_for(kind)
        if name is None:
            return False
        builder.add_maker(name, {"fixture": name}, kind)
        start, end = ([_RUN, Code("(")], Code(")")) if is_async else ([], [])
        self._row_count = builder.helpers.define("row_count", _ROW_COUNT, start=start, end=end)
        session = templates.param("session", builder.instance(kind))
        add = templates.method(templates.argument(0), "add", templates.argument(1))
        for model in self._models:
            params = [session, templates.param("row", builder.instance(model))]
            queried = re.compile(rf"\b{model.__name__}\b(?!\()").search
            stored = builder.add("add", {"template": add}, params, returns="none")
            builder.prepare(stored, lambda function: bool(queried(function.source)))  # noqa: B023
        row = templates.positional("row", union(list(map(builder.instance, self._models))))
        builder.add("add", {"method": "add"}, [row], returns="none", receiver=kind, changes_state=True)
        return True

    def _fields(self, model: Any) -> list[Field]:
        fields = []
        for name, column in model.__mapper__.columns.items():
            is_filled = column.nullable or column.default is not None or column.server_default is not None
            is_counted = column is getattr(column.table, "autoincrement_column", None)
            fields.append(templates.field(name, self._column_type(column), required=not (is_filled or is_counted)))
        return fields

    def _column_type(self, column: Any) -> Type:
        if re.search("[UG]UID", type(column.type).__name__):
            return "uuid"
        try:
            return self.builder.types.of_class(column.type.python_type)
        except NotImplementedError:
            return "str"

    def add_checks(self, observed: ObservedValue) -> bool:
        if type(observed.value) in self._models:
            observed.expect_class()
            for name in observed.value.__mapper__.attrs.keys():  # noqa: SIM118 - it iterates over its values
                observed.attribute(name).visit()
            return True
        if not _is_session(type(observed.value)) or self._row_count is None:
            return False
        if not observed.path:  # in this order, since counting flushes
            for pending in ("new", "dirty", "deleted"):
                observed.attribute(pending).view("len").visit()
            for model in self._models[:3]:
                observed.through(self._row_count, model).visit()
        return True


def _is_session(kind: type) -> bool:
    return kind.__name__ in ("Session", "AsyncSession") and kind.__module__.startswith(("sqlalchemy", "sqlmodel"))
