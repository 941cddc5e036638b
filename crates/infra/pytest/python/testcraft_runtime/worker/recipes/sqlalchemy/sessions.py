"""Defines the session through which tests store and read rows."""

from __future__ import annotations

import importlib.util
import sys
from dataclasses import dataclass
from typing import Any

from testcraft_runtime.plugin.databases import Databases
from testcraft_runtime.protocol import Symbol, Template
from testcraft_runtime.worker import run, templates
from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.helpers import Code, attribute_patch
from testcraft_runtime.worker.literals import name
from testcraft_runtime.worker.recipes import library
from testcraft_runtime.worker.recipes.sqlalchemy import own_database
from testcraft_runtime.worker.related import source_of

_SESSION = """
    @pytest.fixture{scope}
    def {name}({needs}):
        engine = {sqlalchemy@create_engine}({arguments})
        {metadata}.create_all(engine)
    {patches}    with {session}(engine) as session:
            yield session
        engine.dispose()
"""
_SESSION_ON_SERVER = """
    @pytest.fixture{scope}
    def {name}({needs}):
    {patches}    with {session}({database}) as session:
            yield session
"""
_ASYNC_SESSION = """
    @pytest.fixture{scope}
    def {name}({needs}):
        engine = {sqlalchemy.ext.asyncio@create_async_engine}("sqlite+aiosqlite://")
        session = {session}(engine, expire_on_commit=False)
    {patches}
        async def set_up():
            async with engine.begin() as connection:
                await connection.run_sync({metadata}.create_all)

        async def tear_down():
            await session.close()
            await engine.dispose()

        {run}(set_up())
        yield session
        {run}(tear_down())
"""
_ASYNC_SESSION_ON_SERVER = """
    @pytest.fixture{scope}
    def {name}({needs}):
        engine = {sqlalchemy.ext.asyncio@create_async_engine}({database}.url, poolclass={sqlalchemy.pool@StaticPool})
        session = {session}(engine, expire_on_commit=False)
    {patches}    yield session
        {run}(session.close())
        {run}(engine.dispose())
"""
_TAKEN_OVER = '''
    @pytest.fixture(autouse=True)
    def {name}(monkeypatch, {session}):
        """Leads every session of the application to the tests' database."""
        engine = {session}.get_bind()
        monkeypatch.setattr("sqlalchemy.orm.Session.get_bind", lambda *args, **kwargs: engine)
    {closing}'''
RUN = name("", "run_async")
# A scoped session, or an extension's, which finds its engine by itself.
_HAS_A_GLOBAL_SESSION = r"\bscoped_session\(|\bdb\.session\."
# A test client serves each request on another thread.
_FOR_ANY_THREAD = [
    Code('\n        "sqlite://", connect_args={"check_same_thread": False}, poolclass='),
    name("sqlalchemy.pool", "StaticPool"),
    Code("\n    "),
]


@dataclass
class TestSession:
    """A fixture of the written file, or Flask-SQLAlchemy's `db.session`."""

    kind: type
    fixture: str | None = None
    extension: Symbol | None = None
    is_shared: bool = True  # with the code under test, so that its rows are always up to date
    is_on_server: bool = False  # in a PostgreSQL database that the written file creates

    @property
    def is_async(self) -> bool:
        return self.kind.__name__ == "AsyncSession"

    @property
    def spelling(self) -> Template:
        if self.extension:
            return {"attribute": (templates.value({"name": self.extension}), "session")}
        return templates.value({"variable": self.fixture or ""})

    def is_made_by(self, kind: type) -> bool:
        is_maker = kind.__module__.startswith("sqlalchemy.") and kind.__name__.endswith("sessionmaker")
        return self.fixture is not None and is_maker and ("async" in kind.__name__) == self.is_async

    def stands_for(self, kind: type) -> bool:
        return self.fixture is not None and kind.__name__ == self.kind.__name__ and issubclass(self.kind, kind)


def flask_extension(builder: CatalogBuilder) -> Any:
    kind = getattr(sys.modules.get("flask_sqlalchemy"), "SQLAlchemy", None)
    modules = [*builder.related.modules, *builder.literals.project.modules()] if kind else []
    return next((value for module in modules for value in vars(module).values() if kind in type(value).__mro__), None)


def for_tests(builder: CatalogBuilder, models: list[Any]) -> TestSession | None:
    if extension := flask_extension(builder):
        # Flask's recipe comes first, and says whether it has a database for the tests.
        symbol = builder.holder_of(extension) if builder.has_application_database else None
        return TestSession(library("sqlalchemy.orm").Session, extension=symbol, is_shared=False) if symbol else None
    related, helpers = builder.related, builder.helpers
    is_async = related.mentions(r"AsyncSession|async_sessionmaker") or _has_only_async_engines(builder)
    is_async &= any("async def" in function.source for function in related.in_target)
    if is_async:
        helpers.redefine("run_async", run.RUN_ASYNC_AS_FUNCTION)
    has_driver = not is_async or importlib.util.find_spec("aiosqlite") is not None
    needs_server = not has_driver or own_database.is_needed(builder, own_database.metadata_of(models[0]))
    database = own_database.define(builder, models[0], is_async=is_async) if needs_server else None
    is_async &= database is not None or has_driver
    homes = ("sqlmodel.ext.asyncio.session", "sqlalchemy.ext.asyncio") if is_async else ("sqlmodel", "sqlalchemy.orm")
    home, title = homes[not related.mentions("sqlmodel")], "AsyncSession" if is_async else "Session"
    # An engine keeps its compiled statements, while disposing of it still empties the database.
    if is_async and not database:
        helpers.keep_result_of("sqlalchemy.ext.asyncio", "create_async_engine")
    elif not database:
        helpers.keep_result_of("sqlalchemy", "create_engine")
    engine = database if database and not is_async else "engine"
    patches = _rebindings(builder, is_async, engine)
    takes_over = not patches and not is_async and related.mentions(_HAS_A_GLOBAL_SESSION)
    if database and Databases.current.start_failure:
        patches = []  # code that needs no database is still tested
    in_memory, on_server = (_ASYNC_SESSION, _ASYNC_SESSION_ON_SERVER) if is_async else (_SESSION, _SESSION_ON_SERVER)
    fixture = helpers.define_name(
        "async_session" if is_async else "session",
        on_server if database else in_memory,
        needs=Code(", ".join(filter(None, [database, "monkeypatch" * bool(patches)]))),
        database=Code(database),
        patches=patches,
        scope=Code("(autouse=True)" * bool(patches)),
        session=name(home, title),
        metadata=own_database.symbol_of_metadata(builder, models[0]),
        arguments=_FOR_ANY_THREAD if takes_over or related.mentions("fastapi|starlette") else ["sqlite://"],
        run=RUN,
    )
    builder.standing_fixtures += [fixture] * bool(patches)
    is_shared = not patches or is_async
    session = TestSession(getattr(library(home), title), fixture, is_shared=is_shared, is_on_server=bool(database))
    if takes_over:
        take_over(builder, session)
    return session


def take_over(builder: CatalogBuilder, session: TestSession) -> None:
    if session.fixture and not (session.is_on_server and Databases.current.start_failure):
        # A session that an application context keeps would outlive the database.
        closing = [Code("    yield\n    "), name("sqlalchemy.orm", "close_all_sessions"), Code("()\n")]
        fixture = builder.helpers.define_name(
            "one_database", _TAKEN_OVER, session=Code(session.fixture), closing=[] if session.is_async else closing
        )
        builder.standing_fixtures += [fixture] * (fixture not in builder.standing_fixtures)
        session.is_shared = False


def _has_only_async_engines(builder: CatalogBuilder) -> bool:
    """A module of routes may get its session without naming the class."""
    sources = [source_of(module) for module in builder.literals.project.modules()]
    return any("create_async_engine(" in each for each in sources) and not any(
        "create_engine(" in each for each in sources
    )


def _rebindings(builder: CatalogBuilder, is_async: bool, engine: str) -> list[object]:
    """For the engines and session makers that the module's code uses by name."""
    lines: list[object] = []
    used = {(function.module, word) for function in builder.related.reached for word in function.words}
    for module, word in sorted(used, key=lambda each: (each[0].__name__, each[1])):
        kind = type(vars(module).get(word))
        if not kind.__module__.startswith("sqlalchemy.") or ("asyncio" in kind.__module__) != is_async:
            continue
        if kind.__name__.endswith("sessionmaker"):
            lines += [Code("    monkeypatch.setitem("), name(module.__name__, word), Code(f'.kw, "bind", {engine})\n')]
        elif kind.__name__.endswith("Engine"):
            lines += attribute_patch(f"{module.__name__}.{word}", Code(engine))
    return lines
