"""Starts the project's Flask application for the tests: by its own fixture or base class, or by its factory."""

from __future__ import annotations

import ast
import functools
import importlib
import inspect
import re
import sys
from dataclasses import dataclass
from typing import Any

from testcraft_runtime.protocol import Symbol
from testcraft_runtime.worker import starting
from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.helpers import Code
from testcraft_runtime.worker.literals import name
from testcraft_runtime.worker.recipes import library
from testcraft_runtime.worker.related import source_of
from testcraft_runtime.worker.sources import function_node

_SETTINGS_CLASS = """
    class {name}{base}:
    {settings}"""
_APPLICATION = """
    @pytest.fixture{scope}
    def {name}({needs}):
        app = {made}
        settings = {{{settings}}}
        with {unittest.mock@patch}.dict(app.config, settings):
    {tables}        yield app
"""
_APPLICATION_WITH_ENGINES = """
    @pytest.fixture{scope}
    def {name}({needs}):
        app = {made}
        with app.app_context():
            engines = {db}.engines
        pool = {sqlalchemy.pool@StaticPool}
        in_memory = {{key: {sqlalchemy@create_engine}("sqlite://", poolclass=pool) for key in engines}}
        settings = {{{settings}}}
        with {unittest.mock@patch}.dict(app.config, settings), {unittest.mock@patch}.dict(engines, in_memory):
    {tables}        yield app
"""
_IN_CONTEXT = """
    @pytest.fixture(autouse=True)
    def {name}({application}):
        with {application}.app_context():
            yield {application}
"""
_EMPTIED = """
    @pytest.fixture(autouse=True)
    def {name}({application}):
        with {application}.app_context():
            yield {application}
            {db}.session.remove()
            with {db}.engine.begin() as connection:
                for table in {db}.metadata.tables.values():
                    connection.exec_driver_sql(f'DELETE FROM "{{table.name}}"')
"""
_EMPTIED_WITH_BINDS = """
    @pytest.fixture(autouse=True)
    def {name}({application}):
        with {application}.app_context():
            yield {application}
            {db}.session.remove()
            {db}.drop_all()
            {db}.create_all()
"""
# By the extension that needs it.
_SETTINGS: dict[str, dict[str, object]] = {
    "flask": {"TESTING": True, "SECRET_KEY": "not-a-secret"},
    "flask_sqlalchemy": {"SQLALCHEMY_DATABASE_URI": "sqlite://"},
    "flask_wtf": {"WTF_CSRF_ENABLED": False},
    "flask_limiter": {"RATELIMIT_ENABLED": False},
}
_BINDS_IN_MEMORY = 'dict.fromkeys(app.config["SQLALCHEMY_BINDS"] or (), "sqlite://")'
_MAKES_AN_APP = r"=\s*(\w+\.)?\w*Flask\w*\("
_NEEDS_AN_APP = (
    r"\b(Blueprint|current_app|flask_\w+|render_template|url_for|with_appcontext)\b|\bdb\.|\.(route|cli\.\w+)\("
)
_MAPS_MODELS = r"__tablename__|declarative_base|DeclarativeBase|table=True"
_EMPTIES = r"\b(create_all|drop_all|rollback)\("
_MAX_CANDIDATES = 3


@dataclass
class Application:
    """The fixture that gives the application inside its context, and what it gave."""

    fixture: str
    value: Any


def for_tests(builder: CatalogBuilder) -> Application | None:
    """None for a module that has its own small application, or needs none."""
    flask = library("flask")
    if not builder.related.mentions(_NEEDS_AN_APP):
        return None
    if fixture := builder.fixture_of(flask.Flask):
        return _of_project(builder, fixture)
    is_own = re.search(_MAKES_AN_APP, source_of(builder.module)) is not None
    if is_own and not _extension(builder):
        return None
    has_base = builder.inheritance.adopt_base(functools.partial(_starts_the_application, builder))
    return _inherited(builder) if has_base else _started(builder)


def _extension(builder: CatalogBuilder) -> Any:
    if "flask_sqlalchemy" not in sys.modules:
        return None
    from testcraft_runtime.worker.recipes.sqlalchemy.sessions import flask_extension

    return flask_extension(builder)


def _of_project(builder: CatalogBuilder, fixture: str) -> Application:
    """Rows are stored only if the project's fixtures give each test a database of its own."""
    app, extension = builder.fixture_values[fixture], _extension(builder)
    if extension:
        context = builder.helpers.define_name("app_context", _IN_CONTEXT, application=Code(fixture))
        builder.standing_fixtures.append(context)
        builder.has_application_database = builder.fixtures.is_per_test(fixture)
    return Application(fixture, app)


def _starts_the_application(builder: CatalogBuilder, instance: object) -> bool:
    """Whether an instance of a base class has the application, and a database for one test if it needs any."""
    inheritance = builder.inheritance
    hooks = [vars(base).get(hook) for base in inheritance.own_classes(type(instance)) for hook in ("setUp", "tearDown")]
    is_emptied = any(re.search(_EMPTIES, inspect.getsource(hook)) for hook in hooks if hook)
    has_app = any(isinstance(value, library("flask").Flask) for value in inheritance.members_of(instance).values())
    return has_app and (is_emptied or not _extension(builder))


def _inherited(builder: CatalogBuilder) -> Application | None:
    fixture = builder.fixture_of(library("flask").Flask)
    if fixture is None:
        return None
    # A second context would have another session than the one that holds the base's rows.
    if not builder.attempt_in_case(lambda _: library("flask").has_app_context(), [fixture]):
        builder.standing_fixtures.append(builder.helpers.define_name("context", _IN_CONTEXT, application=Code(fixture)))
    builder.has_application_database = _extension(builder) is not None
    return Application(fixture, builder.fixture_values[fixture])


def _started(builder: CatalogBuilder) -> Application | None:
    for module in builder.files.modules_with(_MAKES_AN_APP)[:_MAX_CANDIDATES]:
        home = builder.start(functools.partial(importlib.import_module, module))
        for made in _spellings(builder, home) if home else ():
            if found := _define(builder, made):
                return found
        builder.why_no_application = builder.why_no_application or builder.start_failure
    return None


def _spellings(builder: CatalogBuilder, home: Any) -> list[list[object]]:
    """The module's factories, each called with test settings, and its applications."""
    found: list[list[object]] = []
    for title, value in list(vars(home).items()):
        node = function_node(value) if inspect.isfunction(value) and value.__module__ == home.__name__ else None
        if node and re.search(_MAKES_AN_APP, ast.unparse(node)):
            found.append([name(home.__name__, title), Code("("), *_argument(builder, home, value), Code(")")])
        elif issubclass(type(value), library("flask").Flask):
            found.append([name(home.__name__, title)])
    return found


def _settings() -> dict[str, object]:
    return {key: value for user, own in _SETTINGS.items() if user in sys.modules for key, value in own.items()}


def _argument(builder: CatalogBuilder, home: Any, factory: Any) -> list[object]:
    """The test settings, in the form that the factory takes."""
    params = [
        each for each in inspect.signature(factory).parameters.values() if re.search("conf|setting|env", each.name)
    ]
    if not params:
        return []
    param, source = params[0], source_of(home)
    keyword = Code(f"{param.name}=" * (list(inspect.signature(factory).parameters)[0] != param.name))
    if re.search(rf"\w(\[|\.get\(){param.name}\b", source):
        return [keyword, "testing"]
    if re.search(rf"(from_mapping|update)\((\*\*)?{param.name}\b", source):
        entries = [[key, Code(": "), _literal(value), Code(", ")] for key, value in _settings().items()]
        # What it is given may take the place of its usual settings, and not only add to them.
        usual = re.search(rf"\b{param.name} (?:is None:\s+{param.name} =|or) (\w+)\n", source)
        start = [Code("**"), name(home.__name__, usual[1]), Code(", ")] if usual and usual[1] in vars(home) else []
        return [keyword, Code("{"), start, entries[:-1], entries[-1][:-1], Code("}")]
    base: Symbol | None = builder.literals.symbol(param.default) if isinstance(param.default, type) else None
    if isinstance(param.default, str):
        return []
    lines = [[Code(f"    {key} = "), _literal(value), Code("\n")] for key, value in _settings().items()]
    defined = builder.helpers.define(
        "SettingsForTests", _SETTINGS_CLASS, base=[Code("("), base, Code(")")] if base else [], settings=lines
    )
    return [keyword, builder.literals.symbol_of_known(defined)]


def _literal(value: object) -> object:
    return value if isinstance(value, str) else Code(repr(value))


def _define(builder: CatalogBuilder, made: list[object]) -> Application | None:
    helpers, extension = builder.helpers, _extension(builder)
    db = builder.holder_of(extension) if extension else None
    # Before version 3, Flask-SQLAlchemy makes a new engine whenever the setting has changed.
    has_engines = db is not None and hasattr(type(extension), "engines")
    keys = ["TESTING", "SECRET_KEY", "WTF_CSRF_ENABLED", *["SQLALCHEMY_DATABASE_URI"] * (bool(db) and not has_engines)]
    wanted = {key: value for key, value in _settings().items() if key in keys}
    entries = [[Code(", " * bool(place)), key, Code(": "), _literal(wanted[key])] for place, key in enumerate(wanted)]
    if db and not has_engines:
        entries.append([Code(", "), "SQLALCHEMY_BINDS", Code(": "), Code(_BINDS_IN_MEMORY)])
    tables = [Code("        with app.app_context():\n            "), db, Code(".create_all()\n")] if db else []
    source = _APPLICATION_WITH_ENGINES if has_engines else _APPLICATION
    # Mapped models get a database of the tests' own, whatever the application has opened.
    is_emptied = db is not None or bool(builder.files.modules_with(_MAPS_MODELS))
    started = starting.start_application(
        builder, "application", source, is_emptied=is_emptied, made=made, db=db, settings=entries, tables=tables
    )
    if started is None:
        return None
    shared, app = started
    # pytest-flask would push a request around each test that has a fixture called `app`.
    title = "flask_app" if "pytest_flask" in sys.modules else "app"
    emptied = _EMPTIED_WITH_BINDS if app.config.get("SQLALCHEMY_BINDS") else _EMPTIED
    fixture = helpers.define_name(title, emptied if db else _IN_CONTEXT, application=Code(shared), db=db)
    builder.standing_fixtures.append(fixture)
    builder.has_application_database = db is not None
    return Application(fixture, app)
