"""SQLite: a connection in memory with the project's tables, and checks of the rows that a call leaves."""

from __future__ import annotations

import ast
import contextlib
import functools
import pathlib
import re
import sqlite3
from typing import Any

from testcraft_runtime.project import file_of
from testcraft_runtime.protocol import Type
from testcraft_runtime.syntax import parse_file
from testcraft_runtime.worker.checks import ObservedValue
from testcraft_runtime.worker.execute import SECONDS
from testcraft_runtime.worker.helpers import Code
from testcraft_runtime.worker.recipes import Recipe
from testcraft_runtime.worker.usage import Usage

_CONNECTION = """
    @pytest.fixture
    def {name}():
        connection = {sqlite3@connect}(":memory:")
    {schema}    yield connection
        connection.close()
"""
_STORED_ROWS = """
    def {name}(database, query):
        with {contextlib@closing}({sqlite3@connect}(database)) as connection:
            return connection.execute(query).fetchall()
"""
_CREATES = re.compile(r"\s*create\s+table\s+(?:if\s+not\s+exists\s+)?(\w+)\s*\(.*\)\s*;?\s*$", re.I | re.S)
_MAX_TABLES = 3


class Sqlite(Recipe):
    """Builds connections, and checks the rows of a connection or a database file."""

    nouns = {"Connection": "connection"}
    _stored_rows: Any = None

    def add_entry_points(self) -> None:
        if self.builder.related.mentions(r"\bsqlite3\b"):
            self._stored_rows = self.builder.helpers.define("stored_rows", _STORED_ROWS)
            self._shorten_waits()

    def _shorten_waits(self) -> None:
        """Every database here is thrown away, so no commit need reach the disk. An alarm cannot interrupt the wait
        for a lock, so that wait is cut to just over the time after which a case counts as hanging."""
        real, execute = sqlite3.connect, sqlite3.Connection.execute

        @functools.wraps(real)
        def connect(*args: Any, **kwargs: Any) -> object:
            connection = real(*args, **kwargs)
            seconds = min(args[1] if len(args) > 1 else kwargs.get("timeout", 5), 1.2 * SECONDS)
            with contextlib.suppress(sqlite3.Error):  # the code under test will meet it too
                execute(connection, f"PRAGMA busy_timeout = {int(1000 * seconds)}")
                execute(connection, "PRAGMA synchronous = OFF")
            return connection

        for names in map(vars, [sqlite3, *self.builder.related.modules]):
            names.update({alias: connect for alias, value in names.items() if value is real})

    def type_of(self, kind: type) -> Type | None:
        return self.builder.instance(kind) if kind is sqlite3.Connection else None

    def guess(self, name: str, usage: Usage, owner: type | None) -> Type | None:
        is_connection = usage.attributes and all(hasattr(sqlite3.Connection, each) for each in usage.attributes)
        has_queries = usage.attributes & {"execute", "executemany", "cursor"}
        is_sqlite = is_connection and has_queries and self.builder.related.mentions(r"\bsqlite3\b")
        return self.type_of(sqlite3.Connection) if is_sqlite else None

    def add_builders(self, kind: type) -> bool:
        if kind is sqlite3.Connection:
            lines = [[Code("    connection.executescript("), each, Code(")\n")] for each in self._schema()]
            name = self.builder.helpers.define_name("connection", _CONNECTION, schema=lines)
            self.builder.add_maker(name, {"fixture": name}, kind)
        return kind is sqlite3.Connection

    def _schema(self) -> list[object]:
        """The statements that create tables: by the name of a public constant, or else as text."""
        found: dict[str, object] = {}
        for module in self.builder.related.modules:
            public = {name: value for name, value in vars(module).items() if not name.startswith("_")}
            named = {text: name for name, text in public.items() if type(text) is str}
            for node in ast.walk(parse_file(file_of(module))):
                text = node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""
                if creates := _CREATES.match(text):
                    constant = {"module": module.__name__, "path": named[text]} if text in named else None
                    found.setdefault(creates.group(1), constant or " ".join(re.sub(r"--.*", "", text).split()))
        return list(found.values())

    def add_checks(self, observed: ObservedValue) -> bool:
        if isinstance(observed.value, sqlite3.Connection):
            observed.expect_class()
            for query in _queries(observed.value):
                observed.method("execute", query).method("fetchall").visit()
            return True
        if self._stored_rows and isinstance(observed.value, pathlib.Path) and _is_database(observed.value):
            with contextlib.closing(sqlite3.connect(observed.value, timeout=0)) as connection:
                queries = _queries(connection)
            for query in queries:
                observed.through(self._stored_rows, query).visit()
            return True
        return False


def _is_database(path: pathlib.Path) -> bool:
    return path.is_file() and path.read_bytes()[:6] == b"SQLite"


def _queries(connection: sqlite3.Connection) -> list[str]:
    try:
        tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
    except sqlite3.Error:  # it is closed, or locked
        return []
    names = [next(iter(row.values())) if isinstance(row, dict) else row[0] for row in tables]
    return [f"SELECT * FROM {name}" for name in names if re.fullmatch(r"(?!sqlite_)\w+", name)][:_MAX_TABLES]
