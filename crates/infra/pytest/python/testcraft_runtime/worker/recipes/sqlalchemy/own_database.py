"""Defines the fixture that creates and drops a PostgreSQL database, for models that SQLite cannot store."""

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.util
import itertools
import re
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from testcraft_runtime.plugin.databases import Databases
from testcraft_runtime.protocol import Symbol
from testcraft_runtime.worker import run
from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.helpers import Code
from testcraft_runtime.worker.literals import name
from testcraft_runtime.worker.recipes import library

# All sessions share one connection, as they do on SQLite in memory, so that none waits for another's lock.
_DATABASE = '''
    @pytest.fixture(scope="module")
    def {name}():
        """A new database on the project's PostgreSQL server."""
        address = {address}.set({driver}database=f"test_{{{uuid@uuid4}().hex}}")
        server = {sqlalchemy@create_engine}(
            address.set(database="postgres"), isolation_level="AUTOCOMMIT", poolclass={sqlalchemy.pool@NullPool}
        )
        with server.connect() as connection:
            connection.exec_driver_sql(f"CREATE DATABASE {{address.database}}")
        own_engine = {sqlalchemy@create_engine}(address, poolclass={sqlalchemy.pool@StaticPool})
        try:
            with own_engine.begin() as connection:
                # An option in the URL could lead to another database, whose tables must not be emptied.
                assert connection.exec_driver_sql("SELECT current_database()").scalar() == address.database
    {preparations}            {metadata}.create_all(connection)
            yield own_engine
        finally:
            own_engine.dispose()
            with server.connect() as connection:
                connection.exec_driver_sql(f"DROP DATABASE {{address.database}} WITH (FORCE)")
'''
# `TRUNCATE` makes new files for each table and index, which takes many times as long.
_EMPTIED = '''
    @pytest.fixture
    def {name}({database}):
        """All tables are emptied by one statement, so that no foreign key is in the way."""
        statement = {sqlalchemy@select}(1)
        for table in {metadata}.tables.values():
            statement = statement.add_cte(table.delete().cte())
        with {database}.begin() as connection:
            connection.execute(statement)
            connection.exec_driver_sql("SELECT setval(seqrelid, seqstart, false) FROM pg_sequence")
        return {database}
'''
# asyncpg ties a connection to its event loop. `TestClient` serves each request in a new one, unless it has a portal.
_RUN_IN_PORTAL = '''
    def {name}(coroutine):
        """Runs it in the event loop that serves the test's requests."""
        if {fastapi.testclient@TestClient}.portal:
            return {fastapi.testclient@TestClient}.portal.call(lambda: coroutine)
        with {anyio.from_thread@start_blocking_portal}() as portal:
            return portal.call(lambda: coroutine)
'''
_DATABASE_BY_ASYNCPG = '''
    @pytest.fixture(scope="module")
    def {name}():
        """A new database on the project's PostgreSQL server."""
        address = {address}.set({driver}database=f"test_{{{uuid@uuid4}().hex}}")
        server = {sqlalchemy.ext.asyncio@create_async_engine}(
            address.set(database="postgres"), isolation_level="AUTOCOMMIT", poolclass={sqlalchemy.pool@NullPool}
        )
        own_engine = {sqlalchemy.ext.asyncio@create_async_engine}(address, poolclass={sqlalchemy.pool@NullPool})

        async def on_server(statement):
            async with server.connect() as connection:
                await connection.exec_driver_sql(statement)

        def prepare(connection):
            # An option in the URL could lead to another database, whose tables must not be emptied.
            assert connection.exec_driver_sql("SELECT current_database()").scalar() == address.database
    {preparations}        {metadata}.create_all(connection)

        async def create_tables():
            async with own_engine.begin() as connection:
                await connection.run_sync(prepare)

        {run}(on_server(f"CREATE DATABASE {{address.database}}"))
        try:
            {run}(create_tables())
            yield own_engine
        finally:
            {run}(on_server(f"DROP DATABASE {{address.database}} WITH (FORCE)"))
'''
_EMPTIED_BY_ASYNCPG = '''
    @pytest.fixture
    def {name}({database}):
        """Empties all tables, and gives the test one event loop, since asyncpg ties a connection to its loop."""
        statement = {sqlalchemy@select}(1)
        for table in {metadata}.tables.values():
            statement = statement.add_cte(table.delete().cte())

        async def empty():
            async with {database}.begin() as connection:
                await connection.execute(statement)
                await connection.exec_driver_sql("SELECT setval(seqrelid, seqstart, false) FROM pg_sequence")

        with {anyio.from_thread@start_blocking_portal}() as portal:
            portal.call(empty)
            with {unittest.mock@patch}.object({fastapi.testclient@TestClient}, "portal", portal):
                yield {database}
'''
# By what shows in the tables' definitions. The project's migrations would have created these.
_EXTENSIONS = {
    r" CITEXT\b": "citext", r" HSTORE\b": "hstore", r" LTREE\b": "ltree", r" (HALF)?VEC(TOR)?\b": "vector",
    r"_trgm_ops\b": "pg_trgm", r"\buuid_generate_v": "uuid-ossp", r"\bEXCLUDE USING gist\b": "btree_gist",
}  # fmt: skip
_DRIVERS = ("psycopg", "psycopg2")
_MAKES_AN_ENGINE = r"\bcreate_(async_)?engine\("
_MAX_CANDIDATES = 3


def metadata_of(model: Any) -> Any:
    return model.__mapper__.tables[0].metadata


def symbol_of_metadata(builder: CatalogBuilder, model: Any) -> Symbol:
    """A class that a registry maps has no base class to hold it."""
    symbol = builder.literals.symbol_of_known(model)
    way = "metadata" if getattr(model, "metadata", None) is metadata_of(model) else "__table__.metadata"
    return {**symbol, "path": f"{symbol['path']}.{way}"}


def is_needed(builder: CatalogBuilder, metadata: Any) -> bool:
    """Whether SQLite refuses a table, or would refuse a row for the default of a column."""

    def try_sqlite() -> bool:
        sqlalchemy = library("sqlalchemy")
        defaults = [column.server_default for table in metadata.tables.values() for column in table.columns]
        engine = sqlalchemy.create_engine("sqlite://", poolclass=sqlalchemy.pool.NullPool)
        with engine.connect() as connection:
            metadata.create_all(connection)
            for default in (getattr(each, "arg", "") for each in defaults):
                connection.execute(sqlalchemy.select(1 if isinstance(default, str) else default))
        return True

    return not builder.attempt(try_sqlite)


def define(builder: CatalogBuilder, model: Any, *, is_async: bool) -> str | None:
    """Returns the name of a fixture that gives an engine with empty tables, if the project names a server."""
    helpers, symbol = builder.helpers, symbol_of_metadata(builder, model)
    for address, url in itertools.islice(_addresses(builder), _MAX_CANDIDATES):
        driver = _driver(url, is_async)
        if driver is None:
            continue
        source, emptied = (_DATABASE_BY_ASYNCPG, _EMPTIED_BY_ASYNCPG) if driver == "asyncpg" else (_DATABASE, _EMPTIED)
        indent = " " * (8 if driver == "asyncpg" else 12)
        if driver == "asyncpg":
            helpers.redefine("run_async", _RUN_IN_PORTAL)
        database = helpers.define_name(
            "database",
            source,
            run=name("", "run_async"),
            address=address,
            driver=[] if driver == url.get_driver_name() else [Code("drivername="), f"postgresql+{driver}", Code(", ")],
            preparations=[
                [Code(f"{indent}connection.exec_driver_sql("), statement, Code(")\n")]
                for statement in builder.attempt(functools.partial(_preparations, metadata_of(model))) or ()
            ],
            metadata=symbol,
        )
        with Databases.current.in_new_fixture():
            engine = builder.start(functools.partial(builder.fixtures.shared, database))
        # Without a server the fixture stays, and only the cases that ask for it fail.
        if engine is not None or Databases.current.start_failure:
            if is_async and driver != "asyncpg":  # the sessions' engine then keeps its compiled statements
                helpers.keep_result_of("sqlalchemy.ext.asyncio", "create_async_engine")
            return helpers.define_name("empty_database", emptied, database=Code(database), metadata=symbol)
        helpers.forget("database")
        helpers.redefine("run_async", run.RUN_ASYNC_AS_FUNCTION)
    return None


def _addresses(builder: CatalogBuilder) -> Iterator[tuple[object, Any]]:
    """Each URL of PostgreSQL that the project holds, and how a test gets it without spelling it out."""
    for module in builder.files.modules_with(_MAKES_AN_ENGINE)[:_MAX_CANDIDATES]:
        builder.start(functools.partial(importlib.import_module, module))
    project, sqlalchemy = builder.literals.project, library("sqlalchemy")
    modules = [each for each in project.modules() if project.is_source(each.__file__ or "")]
    held = [each for module in dict.fromkeys([*builder.related.modules, *modules]) for each in _held_by(module)]
    for value in dict.fromkeys(value for _, _, value in held if _is_engine(value)):
        if value.name == "postgresql" and (holder := builder.holder_of(value)):
            yield [holder, Code(".url")], value.url
    # A project that makes its engine in a function has only a setting.
    for module, path, value in list(held):
        attributes = getattr(value, "__dict__", {}) if builder.literals.is_own(type(value)) else {}
        held += [(module, f"{path}.{key}", each) for key, each in attributes.items() if not key.startswith("_")]
    for module, path, value in held:
        is_text = type(value) is str
        if (is_text or re.search("Dsn|Url", type(value).__name__)) and re.match(r"postgresql[+:]", str(value)):
            setting = name(module, path) if is_text else [Code("str("), name(module, path), Code(")")]
            with contextlib.suppress(sqlalchemy.exc.ArgumentError, ValueError):
                yield [name("sqlalchemy", "make_url"), Code("("), setting, Code(")")], sqlalchemy.make_url(str(value))


def _held_by(module: ModuleType) -> list[tuple[str, str, Any]]:
    held = [(key, value) for key, value in vars(module).items() if not key.startswith("_") or _is_engine(value)]
    return [(module.__name__, key, value) for key, value in held]


def _is_engine(value: object) -> bool:
    return type(value).__module__.startswith("sqlalchemy.") and type(value).__name__ in ("Engine", "AsyncEngine")


def _driver(url: Any, is_async: bool) -> str | None:
    """asyncpg comes last, since it takes one event loop for all of a test, which only `TestClient` can share."""
    if "dbname" in url.query or "database" in url.query:  # which would win over the new name
        return None
    usable = [each for each in (_DRIVERS[:1] if is_async else _DRIVERS) if importlib.util.find_spec(each)]
    has_client = "fastapi" in sys.modules and any(map(importlib.util.find_spec, ("httpx", "httpx2")))
    usable = usable or ["asyncpg"] * bool(is_async and has_client and importlib.util.find_spec("asyncpg"))
    return url.get_driver_name() if url.get_driver_name() in usable else next(iter(usable), None)


def _preparations(metadata: Any) -> list[str]:
    """The statements that must come before the tables."""
    schema, dialect = library("sqlalchemy.schema"), library("sqlalchemy.dialects.postgresql").dialect()
    tables = metadata.tables.values()
    parts = [
        *map(schema.CreateTable, tables),
        *(schema.CreateIndex(each) for table in tables for each in table.indexes),
    ]
    definitions = "\n".join(str(part.compile(dialect=dialect)) for part in parts)
    extensions = [extension for sign, extension in _EXTENSIONS.items() if re.search(sign, definitions)]
    schemas = sorted({table.schema for table in tables} - {None, "public"})
    quote = dialect.identifier_preparer.quote
    return [
        *(f"CREATE EXTENSION IF NOT EXISTS {quote(each)}" for each in extensions),
        *(f"CREATE SCHEMA IF NOT EXISTS {quote(each)}" for each in schemas),
    ]
