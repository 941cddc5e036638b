"""SQLAlchemy: a session on SQLite in memory, with the project's tables and never its own engine."""

from __future__ import annotations

import functools
import importlib.util
import re
import sys
from typing import Any

from testcraft_runtime.job import Json
from testcraft_runtime.worker import spelling
from testcraft_runtime.worker.annotations import annotations_of, union
from testcraft_runtime.worker.checks import Spot
from testcraft_runtime.worker.helpers import Code
from testcraft_runtime.worker.kit import Operation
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
_BASE = "class {name}({sqlalchemy.orm@DeclarativeBase}):\n    pass\n"
# A test client serves each request on another thread.
_FOR_ANY_THREAD = [
    Code('\n        "sqlite://", connect_args={"check_same_thread": False}, poolclass='),
    {"module": "sqlalchemy.pool", "path": "StaticPool"},
    Code("\n    "),
]
_MAX_MODELS = 8


class Sqlalchemy(Recipe):
    _row_count: Any = None

    @functools.cached_property
    def _models(self) -> list[Any]:
        if "sqlalchemy.orm" not in sys.modules or not self.kit.near.mentions("sqlalchemy|sqlmodel"):
            return []
        mapped = [
            kind for kind in self.kit.near.classes if "__mapper__" in vars(kind) and self.kit.literals.symbol(kind)
        ]
        models = mapped or self.kit.attempt(self._map_mixins) or []
        self.kit.attempt(library("sqlalchemy.orm").configure_mappers)
        return models[:_MAX_MODELS]

    def _map_mixins(self) -> list[type]:
        """A library offers tables as mixins, which its users put on a base of their own."""
        mixins = {kind.__tablename__: kind for kind in self.kit.near.classes if _is_mixin(kind)}  # type: ignore[attr-defined]
        if not mixins:
            return []
        helpers, symbol = self.kit.helpers, self.kit.literals.symbol
        base = helpers.define("Base", _BASE)
        made: dict[str, type] = {}
        for table, mixin in reversed(mixins.items()):
            children = [name for name, child in made.items() if _refers_to(child, table)]
            link, options = {"module": "sqlalchemy.orm", "path": "relationship"}, Code(', lazy="selectin")\n')
            lines = [[Code(f"    {name}s = "), link, Code("("), symbol(made[name]), options] for name in children]
            name, source = table.title().replace("_", ""), "class {name}({mixin}, {base}):\n{body}"
            made[table] = helpers.define(
                name, source, mixin=symbol(mixin), base=symbol(base), body=lines or Code("    pass\n")
            )
        return list(reversed(made.values()))

    def is_abstract(self, kind: type) -> bool:
        return _is_mixin(kind)

    def type_of(self, kind: type) -> Json:
        if _is_session(kind) and self._models:
            return self.kit.instance(kind)
        wanted = annotations_of(kind) if getattr(kind, "_is_protocol", False) else ()
        fitting = [m for m in self._models if all(hasattr(m, name) for name in wanted)] if wanted else []
        return union(list(map(self.kit.instance, fitting))) if fitting else None

    def guess(self, name: str, usage: Usage, owner: type | None) -> Json:
        if (
            usage.attributes & {"query", "commit", "add", "scalars", "scalar"}
            and name in ("session", "db")
            and self._models
        ):
            return self.type_of(library("sqlalchemy.orm").Session)
        known = (field["type"] for model in self._models for field in self._fields(model) if field["name"] == name)
        return next(known, None)

    def fixture_for(self, kind: type) -> str | None:
        is_async, helpers = kind.__name__ == "AsyncSession", self.kit.helpers
        if not (_is_session(kind) and self._models) or (is_async and not importlib.util.find_spec("aiosqlite")):
            return None
        # An engine keeps its compiled statements, while disposing of it still empties the database.
        helpers.keep_result_of(
            *(("sqlalchemy.ext.asyncio", "create_async_engine") if is_async else ("sqlalchemy", "create_engine"))
        )
        arguments = _FOR_ANY_THREAD if self.kit.near.mentions("fastapi|starlette") else ["sqlite://"]
        source, wanted = (_ASYNC_SESSION, "async_session") if is_async else (_SESSION, "session")
        return str(
            helpers.define(
                wanted, source, model=self.kit.literals.symbol(self._models[0]), arguments=arguments, run=_RUN
            ).__name__
        )

    def add_builders(self, kind: type) -> bool:
        kit = self.kit
        if kind in self._models:
            keys = [column.key for column in kind.__mapper__.primary_key]  # type: ignore[attr-defined]
            params = [
                spelling.param(f["name"], f["type"], required=f["is_required"], usual=f["name"] in keys)
                for f in self._fields(kind)
            ]
            kit.add(kind.__name__, {"construct": kit.literals.symbol(kind)}, params, returns=kit.instance(kind))
            return True
        is_async, name = kind.__name__ == "AsyncSession", self.fixture_for(kind)
        if name is None:
            return False
        kit.add(name, {"fixture": name}, returns=kit.instance(kind))
        start, end = ([_RUN, Code("(")], Code(")")) if is_async else ([], [])
        self._row_count = kit.helpers.define("row_count", _ROW_COUNT, start=start, end=end)
        for model in self._models:
            params = [spelling.param("session", kit.instance(kind)), spelling.param("row", kit.instance(model))]
            add = spelling.call(spelling.attribute(spelling.argument(0), "add"), spelling.argument(1))
            # Code that is handed its model names none.
            named = rf"\b{model.__name__}\b(?!\()" + r"|\bselect\(self\." * (model is self._models[0])
            queried = re.compile(named).search
            kit.prepare(kit.add("add", {"template": add}, params, returns="none"), lambda f: bool(queried(f.source)))  # noqa: B023
        row = {**spelling.param("row", union(list(map(kit.instance, self._models)))), "kind": "positional_only"}
        kit.add("add", {"method": "add"}, [row], returns="none", receiver=kind, changes_state=True)
        return True

    def _fields(self, model: Any, *, required: bool = True) -> list[Json]:
        fields = []
        for name, column in model.__mapper__.columns.items():
            is_filled = column.nullable or column.default is not None or column.server_default is not None
            is_counted = column is getattr(column.table, "autoincrement_column", None)
            is_needed = required and not (is_filled or is_counted)
            fields.append(spelling.field(name, self._column_type(column), required=is_needed))
        return fields

    def _column_type(self, column: Any) -> Json:
        if re.search("[UG]UID", type(column.type).__name__):
            return "uuid"
        try:
            return self.kit.types.of_class(column.type.python_type)
        except NotImplementedError:
            return "str"

    def revise(self, operation: Operation) -> bool:
        """A loose dictionary that is to be stored most likely holds a table's columns."""
        title = operation.described["name"].rpartition(".")[2]
        for param in operation.described["params"]:
            is_stored = re.search("create|add|insert|save|update|change", f"{title} {param['name']}")
            if param["type"] == {"dict": ["str", "any"]} and self._models and is_stored:
                named = [model for model in self._models if getattr(model, "__tablename__", "") in title]
                is_change = "update" in param["name"] or "change" in param["name"]
                records = [self._fields(model, required=not is_change) for model in named or self._models[:1]]
                # A link to another table is set through its relationship.
                linked = {key.parent.name for model in self._models for key in model.__table__.foreign_keys}
                param["type"] = union(
                    [{"record": [f for f in fields if f["name"] not in linked]} for fields in records]
                )
        return True

    def look_at(self, spot: Spot) -> bool:
        if type(spot.value) in self._models:
            spot.expect_class()
            for name in spot.value.__mapper__.attrs.keys():  # noqa: SIM118 - it iterates over its values
                spot.attribute(name).visit()
            return True
        if not _is_session(type(spot.value)) or self._row_count is None:
            return False
        if not spot.path:  # in this order, since counting flushes
            for pending in ("new", "dirty", "deleted"):
                spot.attribute(pending).view("len").visit()
            for model in self._models[:3]:
                spot.through(self._row_count, model).visit()
        return True


def _is_session(kind: type) -> bool:
    return kind.__name__ in ("Session", "AsyncSession") and kind.__module__.startswith(("sqlalchemy", "sqlmodel"))


def _is_mixin(kind: type) -> bool:
    names = {name for base in kind.__mro__ for name in vars(base)}
    return (
        "__tablename__" in names and "__mapper__" not in names and isinstance(getattr(kind, "__tablename__", None), str)
    )


def _refers_to(model: Any, table: str) -> bool:
    return any(key.target_fullname.startswith(f"{table}.") for key in model.__table__.foreign_keys)
