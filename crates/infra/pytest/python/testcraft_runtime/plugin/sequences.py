"""Has Django's test database hand out ids as if earlier tests had run. On a server, a rollback rewinds no sequence."""

from __future__ import annotations

import sys
from collections.abc import Generator
from typing import Any

import pytest

from testcraft_runtime import services
from testcraft_runtime.job import Job
from testcraft_runtime.plugin.databases import Databases
from testcraft_runtime.row_ids import FIRST_ID, IDS_PER_TABLE


class DatabaseSequences:
    """A plugin that advances the counters once the test database is set up."""

    def __init__(self, job: Job) -> None:
        is_search = job.task == "serve" or job.machine is None
        self._rows = FIRST_ID if is_search else job.machine.earlier_rows  # type: ignore[union-attr]
        self._step = IDS_PER_TABLE if is_search else 1

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        yield
        if fixturedef.argname != services.DJANGO_DATABASE or "django.db" not in sys.modules:
            return
        for each in sys.modules["django.db"].connections.all():
            # The driver's own connection, since pytest-django has closed Django's again.
            if each.vendor == "sqlite" and each.connection is not None:
                self._advance(each.connection)
            elif each.vendor == "postgresql" and (server := Databases.current.server_of(each.settings_dict["NAME"])):
                server.advance_sequences(each.settings_dict["NAME"], self._rows, self._step)

    def _advance(self, connection: Any) -> None:
        counting = "SELECT name FROM sqlite_master WHERE type = 'table' AND sql LIKE '%AUTOINCREMENT%'"
        for index, (table,) in enumerate(connection.execute(counting).fetchall()):
            rows = self._rows + index * self._step
            later = connection.execute("UPDATE sqlite_sequence SET seq = seq + ? WHERE name = ?", (rows, table))
            if not later.rowcount:
                connection.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, rows))
