"""Gives the project's set-up a throwaway PostgreSQL server, and keeps new tests to its test database.

The user will run a new test against the real server. So it may use only a database that is named for tests.
Its fixtures may create and drop one.
"""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest

from testcraft_runtime import limits, services, watch
from testcraft_runtime.job import Report
from testcraft_runtime.plugin.session import Plugin, is_fixture_of
from testcraft_runtime.postgres import drivers
from testcraft_runtime.postgres.drivers import Target
from testcraft_runtime.project import Project, file_of, is_within, stack
from testcraft_runtime.watch import Current, Stage

if TYPE_CHECKING:
    from testcraft_runtime.postgres.server import Server
    from testcraft_runtime.postgres.stand_in import StandIn
    from testcraft_runtime.protocol import Violation

_NOWHERE = "/nonexistent/postgresql"
_NOT_FOR_TESTS = "uses a PostgreSQL database that no fixture provides under a name for tests, such as `shop_test`"
_OVERSTEPS = "does more on the PostgreSQL server than create and drop a database with a unique name for tests"
_NOT_INSTALLED = "needs PostgreSQL, whose `initdb` was not found; install the server, or put its programs on PATH"
_FOR_MAINTENANCE = "postgres"
_LISTENING = "0A"


class Databases(Plugin):
    """A plugin that decides where each connection to PostgreSQL goes."""

    current: Databases

    def __init__(self, project: Project, report: Report) -> None:
        super().__init__(project, report)
        Databases.current = self
        self._stand_in: StandIn | None = None
        self.start_failure: Violation | None = None
        self._everything_to: tuple[Server, str] | None = None
        self._fixtures_in_progress = 0
        self._is_in_new_fixture = False
        self._is_serving = False
        self._has_committed = False
        self._conftests: list[str] = []
        self._lock = threading.RLock()
        self._added_rows: dict[int, set[tuple[str, str, bytes]]] = {}  # by the number of the new test
        self._own_databases: dict[str, int | None] = {}  # which new fixtures have created, with the test's number
        drivers.redirect(self._choose)

    def pytest_plugin_registered(self, plugin: object) -> None:
        if os.path.basename(file_of(plugin)) == "conftest.py":
            self._conftests.append(file_of(plugin))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Generator[None, Any, None]:
        if self._stand_in is not None:
            self._stand_in.forks.resume()
        is_new = is_fixture_of(fixturedef, {*self._project.judged_files, *self._project.watched_files})
        if is_new:  # finalizers run last to first, so these two enclose its teardown
            teardown = contextlib.ExitStack()
            request.addfinalizer(teardown.close)
        self._fixtures_in_progress += 1
        with self.in_new_fixture() if is_new else contextlib.nullcontext():
            yield
        self._fixtures_in_progress -= 1
        if is_new:
            request.addfinalizer(lambda: teardown.enter_context(self.in_new_fixture()))

    @contextlib.contextmanager
    def in_new_fixture(self) -> Iterator[None]:
        """While it is set up or torn down, it may create or drop a database of its own."""
        before, self._is_in_new_fixture = self._is_in_new_fixture, True
        try:
            with self._keeping_to_test_databases():
                yield
        finally:
            self._is_in_new_fixture = before

    @contextlib.contextmanager
    def _keeping_to_test_databases(self) -> Iterator[None]:
        """New code may be handed a connection that a fixture has opened, which only the server sees it use."""
        number, before = Current.number, self._last_queries()
        yield
        if number and self._last_queries() - before:
            self._report.send({"leftover": {"mark": number, "what": _NOT_FOR_TESTS}})
        if self._stand_in and (maintenance := self._stand_in.maintenance):
            with watch.own_work():
                if maintenance.has_overstepped() and number:
                    self._report.send({"leftover": {"mark": number, "what": _OVERSTEPS}})
            self._own_databases = {name: self._own_databases.get(name, number) for name in maintenance.created}

    def _last_queries(self) -> set[tuple[str, ...]]:
        if self._stand_in is None or not self._project.job.judged:
            return set()
        with watch.own_work():
            return self._stand_in.last_queries()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self) -> Generator[None, Any, None]:
        self._is_serving = self._project.job.task == "serve"
        if self._is_serving and self._stand_in and (sqlalchemy := sys.modules.get("sqlalchemy")):
            sqlalchemy.event.listen(sqlalchemy.engine.Engine, "commit", self._note_commit)
        number = Current.number if self._project.job.judged else None
        before = self._rows() if number else set()
        with self._keeping_to_test_databases():
            yield
        if number and (added := self._rows() - before):
            self._added_rows[number] = added

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        """Rows that outlast the fixtures would still be there in the user's next run."""
        left = self._rows() if self._added_rows else set()
        for number in (number for number, added in self._added_rows.items() if added & left):
            self._report.send({"leftover": {"mark": number, "what": "leaves rows in the database"}})
        for number in filter(None, self._own_databases.values()):
            self._report.send({"leftover": {"mark": number, "what": "leaves a database on the PostgreSQL server"}})

    def server_of(self, database: str) -> Server | None:
        """The throwaway server, if it has that database for tests."""
        return self._stand_in.server if self._stand_in and self._stand_in.is_test_database(database) else None

    def restore_rows(self) -> None:
        """In a fork, undoes what SQLAlchemy has done to the server since the fork was made."""
        if self._stand_in is None:
            return
        # A fixture's session may outlast the case, with a transaction that has failed or that holds a lock.
        for session in list(getattr(sys.modules.get("sqlalchemy.orm.session"), "_sessions", {}).values()):
            dialect = getattr(session.bind, "dialect", None)
            if dialect and dialect.name == "postgresql" and not dialect.is_async:
                session.rollback()
        if self._has_committed:
            self._has_committed = False
            self._stand_in.forks.restore_rows()

    def _note_commit(self, connection: Any) -> None:
        """The written fixtures empty their own database, in less time."""
        is_own = connection.engine.url.database in self._own_databases
        self._has_committed |= connection.dialect.name == "postgresql" and not is_own

    def _rows(self) -> set[tuple[str, str, bytes]]:
        if self._stand_in is None:
            return set()
        with watch.own_work():
            return self._stand_in.rows()

    def _choose(self, target: Target) -> Target | None:
        if self._everything_to is not None:
            server, database = self._everything_to
            server.add_role(target.role)
            return Target(server.host, server.port, target.role, database)
        is_new_test = self._is_new_test()
        with self._lock, watch.own_work(), limits.paused():
            if self.is_left_alone(target):
                return None
            chosen = self._for_new_test(target) if is_new_test else self._for_set_up(target)
        if isinstance(chosen, Target):
            return chosen
        # The guard raises if it is watching. Otherwise the driver fails as it does without a server.
        services.Lacking.cause = chosen
        sys.audit(services.UNAVAILABLE, chosen)
        return target._replace(host=_NOWHERE)

    def _for_set_up(self, target: Target) -> Target | Violation:
        stand_in = self._start(target)
        if isinstance(stand_in, dict):
            return stand_in
        services.Lacking.cause = stand_in.failed_migration
        return stand_in.provide(target)

    def _for_new_test(self, target: Target) -> Target | Violation:
        if self._is_in_new_fixture and target.database == _FOR_MAINTENANCE:
            stand_in = self._start(target)
            return stand_in if isinstance(stand_in, dict) else stand_in.provide_for_maintenance(target)
        if self._stand_in and self._stand_in.is_test_database(target.database):
            return self._stand_in.provide(target)
        return self.start_failure or {"what": _NOT_FOR_TESTS, "allow": None, "place": None}

    def _start(self, first: Target) -> StandIn | Violation:
        from testcraft_runtime.postgres.server import NotInstalled
        from testcraft_runtime.postgres.stand_in import StandIn
        from testcraft_runtime.postgres.wire import ServerError

        if self._stand_in is not None:
            return self._stand_in
        if self.start_failure is None:
            try:
                self._stand_in = StandIn(self._project, first, self._conftests, self._send_everything_to)
                return self._stand_in
            except (ServerError, OSError) as error:
                failed = f"needs PostgreSQL, and a throwaway server does not start in the sandbox: {error}"
                is_missing = isinstance(error, NotInstalled)
                allow = None if is_missing else services.entry_for((first.host, first.port))
                self.start_failure = {"what": _NOT_INSTALLED if is_missing else failed, "allow": allow, "place": None}
        return self.start_failure

    def _send_everything_to(self, server: Server, database: str) -> None:
        self._everything_to = server, database

    def _is_new_test(self) -> bool:
        """Or code that a new test would set off, as the import of one of the project's modules is."""
        if Current.number is not None and Current.stage in (Stage.TEST, Stage.IMPORT):
            return True
        if not self._project.job.has_only_new_tests or self._fixtures_in_progress:
            return False
        codes = [frame.f_code for frame in stack(sys._getframe())]
        if any(code.co_name == "<module>" and self._is_source(code.co_filename) for code in codes):
            return True
        return self._is_serving and not any(self._project.is_test_code(code.co_filename) for code in codes)

    def _is_source(self, filename: str) -> bool:
        return self._project.owns(filename) and not self._project.is_test_code(filename)

    def is_left_alone(self, target: Target) -> bool:
        """Whether the user has let that server through, or the project's fixtures have started it themselves."""
        job = self._project.job
        if target.host.startswith(os.sep) or not target.host:
            return job.allow_network or any(is_within(target.host, own) for own in (job.temp, job.bounds.shared_temp))
        if services.is_allowed(job, (target.host, target.port)):
            return True
        return job.has_own_network and target.host in services.LOOPBACK and self._has_other_listener(target.port)

    def _has_other_listener(self, port: int) -> bool:
        from testcraft_runtime.postgres.server import Server

        sockets = []
        for table in ("tcp", "tcp6"):
            with contextlib.suppress(OSError), open(f"/proc/self/net/{table}", encoding="ascii") as lines:
                sockets += [line.split() for line in lines]
        ours = Server(self._project.job.temp)
        is_taken = any(fields[1].endswith(f":{port:04X}") and fields[3] == _LISTENING for fields in sockets)
        return is_taken and not (ours.attach() and ours.port == port)
