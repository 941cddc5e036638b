"""Makes the server behave like memory when testcraft forks.

Each fork gets sessions of its own, so that one which dies in a query harms no other. It also finds the rows as they
were before the first fork, whatever an earlier one has committed.
"""

from __future__ import annotations

import contextlib
import os
import sys
from types import FrameType
from typing import NamedTuple

from testcraft_runtime import watch
from testcraft_runtime.postgres import drivers
from testcraft_runtime.postgres.server import Server
from testcraft_runtime.postgres.wire import ServerError, Session, literal
from testcraft_runtime.project import RUNTIME

_SETTINGS = """
    SELECT name, current_setting(name) FROM pg_settings
    WHERE source IN ('client', 'session') AND name NOT LIKE 'transaction%'
    UNION ALL SELECT 'role', current_setting('role')
"""
_PREPARED = """
    SELECT name, statement, from_sql, array_to_string(parameter_types::oid[], ' ') FROM pg_prepared_statements
"""

Rows = dict[str, dict[str, bytes]]  # by database and table


class _SessionState(NamedTuple):
    """What a driver expects of the session behind its descriptor."""

    descriptor: int
    database: str
    role: str
    settings: list[list[str]]
    prepared: list[list[str]]
    is_in_transaction: bool


class Forks:
    """Hooks on the forks that testcraft's own code makes. The parent waits for each."""

    def __init__(self, server: Server, *, commits: bool) -> None:
        """With `commits`, the parent runs no test itself, so its open transactions are committed for forks to see."""
        self._server = server
        self._commits = commits
        self._sessions: list[_SessionState] = []
        self._rows: Rows | None = None
        self._saved_by = 0
        os.register_at_fork(before=self._before, after_in_child=self._in_child)

    def restore_rows(self) -> None:
        """Undoes what has been committed since the fork."""
        if (saved := self._rows) is None:
            return
        with watch.own_work():
            for database in self._server.databases():
                # A transaction that is still open may hold a lock.
                with contextlib.suppress(ServerError):
                    if database in saved:
                        self._server.replace_rows(database, saved[database])
                    else:
                        self._server.drop_database(database)

    def resume(self) -> None:
        """The parent is about to change the rows itself."""
        if self._saved_by == os.getpid():
            self.restore_rows()
            self._rows, self._saved_by = None, 0

    def _before(self) -> None:
        caller: FrameType | None = sys._getframe().f_back
        self._sessions = []
        if caller is None or not caller.f_code.co_filename.startswith(RUNTIME):
            return
        with watch.own_work():
            for connection in [connection for connection in drivers.redirected if not connection.closed]:
                with contextlib.suppress(ServerError, OSError):  # its transaction has failed, or the server ended it
                    self._sessions.append(self._describe(Session(connection.fileno())))
            if self._saved_by == os.getpid():
                self.restore_rows()
            elif self._commits:
                self._rows = {name: self._server.rows(name) for name in self._server.databases()}
                self._saved_by = os.getpid()

    def _describe(self, session: Session) -> _SessionState:
        reply = session.run("SELECT current_database(), session_user")
        (database, role), settings, prepared = reply.rows[0], session.run(_SETTINGS).rows, session.run(_PREPARED).rows
        if reply.is_in_transaction and self._commits:
            session.run("COMMIT; BEGIN")
        return _SessionState(session.descriptor, database, role, settings, prepared, reply.is_in_transaction)

    def _in_child(self) -> None:
        """The driver keeps its descriptor, and does not notice that a new session is behind it."""
        for state in self._sessions:
            with watch.own_work(), Session.open(self._server.socket_path, state.database, state.role) as session:
                changes = (f"set_config({literal(name)}, {literal(value)}, false)" for name, value in state.settings)
                session.run(f"SELECT {', '.join(changes)}")
                for name, statement, from_sql, types in state.prepared:
                    if from_sql == "t":
                        session.run(statement)
                    else:
                        session.prepare(name, statement, list(map(int, types.split())))
                if state.is_in_transaction:
                    session.run("BEGIN")
                os.set_blocking(session.descriptor, os.get_blocking(state.descriptor))
                os.dup2(session.descriptor, state.descriptor, inheritable=False)
