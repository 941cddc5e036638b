"""Starts an application for the tests, with its files and its own SQLite databases in a temporary folder."""

from __future__ import annotations

import functools
import os
import sys
from types import ModuleType
from typing import Any

from testcraft_runtime.project import is_within
from testcraft_runtime.protocol import Symbol
from testcraft_runtime.worker import redirects
from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.helpers import Code
from testcraft_runtime.worker.literals import name

_FOLDER = '''
    @pytest.fixture{scope}
    def {name}():
        """Takes what the application writes as it starts."""
        with {tempfile@TemporaryDirectory}() as folder, {contextlib@ExitStack}() as stack:
            tmp_path = {pathlib@Path}(folder)
    {patches}        yield tmp_path
'''
# The connection is moved, and not the setting, since a colleague's settings may name a real database.
_SQLITE_IN = '''
    @{contextlib@contextmanager}
    def {name}(folder):
        """Moves every SQLite file into the folder."""
        real_connect = {sqlite3@connect}

        def moved(path, *args, **kwargs):
            path = path if path == ":memory:" else folder / {pathlib@Path}(path).name
            return real_connect(path, *args, **kwargs)

        with {unittest.mock@patch}("sqlite3.connect", moved){more}:
            with {unittest.mock@patch}("sqlite3.dbapi2.connect", moved):
                yield
'''
_NEW_CONNECTIONS = '''
    @{contextlib@contextmanager}
    def {name}():
        """Keeps SQLAlchemy from other databases, and from connections that it had opened before."""
        engines, records = set(), set()

        def connecting(dialect, record, *_):
            assert dialect.name == "sqlite"
            records.add(record)

        def checking_out(connection, record, _):
            if record not in records:
                raise {sqlalchemy.exc@DisconnectionError}

        def connected(connection, *_):
            engines.add(connection.engine)

        listeners = [
            ({sqlalchemy.engine@Engine}, "do_connect", connecting),
            ({sqlalchemy.pool@Pool}, "checkout", checking_out),
            ({sqlalchemy.engine@Engine}, "engine_connect", connected),
        ]
        for listener in listeners:
            {sqlalchemy@event.listen}(*listener)
        try:
            yield
        finally:
            for listener in listeners:
                {sqlalchemy@event.remove}(*listener)
            for engine in engines:
                engine.dispose(close=not engine.dialect.is_async)
'''
_TEMPORARY_DATABASE = """
    @pytest.fixture(autouse=True)
    def {name}(tmp_path):
        with {sqlite_in}(tmp_path):
            yield
"""
_FOR_THE_FILE, _FOR_ONE_TEST = Code('(scope="module")'), Code("")
_MAX_STARTS = 4


def start_application(
    builder: CatalogBuilder, title: str, source: str, *, is_emptied: bool, **placeholders: object
) -> tuple[str, Any] | None:
    """Defines a fixture for the whole file and runs it, with a temporary folder for each path that it is refused.

    Returns its name and its value. `source` has the placeholders `scope`, and `needs` for its parameters. If it opens a
    database, and that is not emptied after each test, it becomes a fixture for one test."""
    helpers, project = builder.helpers, builder.literals.project
    patches: list[object] = []

    def define(scope: Code) -> list[str]:
        needs = [helpers.define_name(f"{title}_folder", _FOLDER, scope=scope, patches=list(patches))] if patches else []
        return [helpers.define_name(title, source, scope=scope, needs=Code("".join(needs)), **placeholders), *needs]

    for _ in range(_MAX_STARTS):
        defined, before = define(_FOR_THE_FILE), {each: dict(vars(each)) for each in project.modules()}
        made = builder.start(functools.partial(builder.fixtures.shared, defined[0]))
        databases, refused = builder.databases_opened, builder.refused_path
        if made is not None and (is_emptied or not databases):
            return defined[0], made
        is_database_refused = refused in set(map(os.path.realpath, databases))
        for wanted, fixture in zip([title, f"{title}_folder"], defined):
            builder.fixtures.withdraw(fixture)
            helpers.forget(wanted)
        if made is not None or is_database_refused:
            cure = _entered(_sqlite_in(builder), Code("tmp_path"))
        else:
            cure = _patches_for(builder, refused) if refused else []
        if made is not None:
            changed = [module.__name__ for module, names in before.items() if _has_changed(module, names)]
            patches += [cure] * (cure not in patches)
            patches += [_entered(name("unittest.mock", "patch.dict"), f"{module}.__dict__") for module in changed]
            return define(_FOR_ONE_TEST)[0], made
        if not cure or cure in patches:
            break
        patches.append(cure)
    return None


def add_temporary_database(builder: CatalogBuilder) -> None:
    """For an application that connects only once it serves, and then makes its own tables."""
    fixture = builder.helpers.define_name("temporary_database", _TEMPORARY_DATABASE, sqlite_in=_sqlite_in(builder))
    builder.standing_fixtures.append(fixture)


def _sqlite_in(builder: CatalogBuilder) -> Symbol:
    define = builder.helpers.define_name
    has_engines = "sqlalchemy" in sys.modules
    more = [Code(", "), name("", define("new_connections", _NEW_CONNECTIONS)), Code("()")] if has_engines else []
    return name("", define("sqlite_in", _SQLITE_IN, more=more))


def _entered(manager: Symbol, *arguments: object) -> list[object]:
    """A line of the folder's fixture."""
    return [Code("        stack.enter_context("), manager, Code("("), *arguments, Code("))\n")]


def _has_changed(module: ModuleType, before: dict[str, object]) -> bool:
    held = (each for each in vars(module).items() if type(each[1]) is not ModuleType and not each[0].startswith("__"))
    return any(before.get(key, before) is not value for key, value in held)


def _patches_for(builder: CatalogBuilder, refused: str) -> list[object]:
    attributes = (
        each for module in builder.literals.project.modules() for each in redirects.attributes_of(builder, module)
    )
    # The project's own folder also leads to its templates.
    holders = {path: found for path, found in redirects.by_path(attributes).items() if not is_within(os.getcwd(), path)}
    if known := [path for path in holders if is_within(refused, path)]:
        patch, found = name("unittest.mock", "patch"), holders[max(known, key=len)]
        return [_entered(patch, target, Code(", "), redirects.moved(value)) for target, value in found]
    enter, here = name("os", "chdir"), name("os", "getcwd")
    back: list[object] = [Code("        stack.callback("), enter, Code(", "), here, Code("())\n")]
    return [back, Code("        "), enter, Code("(tmp_path)\n")] if is_within(refused, os.getcwd()) else []
