"""Has Django's test database hand out ids as if earlier tests had run. On a server, a rollback rewinds no sequence."""

from __future__ import annotations

import sys
from collections.abc import Generator
from typing import Any

import pytest

from testcraft_runtime.job import Machine

# No input is near it, so a case that needs a row's id must give the row one.
_ROWS_BEFORE_THE_SEARCH = 7300


class DatabaseSequences:
    """A plugin that advances SQLite's counters once the test database is set up."""

    def __init__(self, machine: Machine | None) -> None:
        self._rows = machine.earlier_rows if machine else _ROWS_BEFORE_THE_SEARCH

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        yield
        if fixturedef.argname != "django_db_setup" or "django.db" not in sys.modules:
            return
        for each in sys.modules["django.db"].connections.all():
            # The driver's own connection, since pytest-django has closed Django's again.
            if each.vendor == "sqlite" and each.connection is not None:
                self._advance(each.connection)

    def _advance(self, connection: Any) -> None:
        counting = "SELECT name FROM sqlite_master WHERE type = 'table' AND sql LIKE '%AUTOINCREMENT%'"
        for (table,) in connection.execute(counting).fetchall():
            later = connection.execute("UPDATE sqlite_sequence SET seq = seq + ? WHERE name = ?", (self._rows, table))
            if not later.rowcount:
                connection.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, self._rows))
