"""One run's server: started on first use, with the roles and databases that the connections name."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from testcraft_runtime import services
from testcraft_runtime.postgres import template
from testcraft_runtime.postgres.drivers import Target
from testcraft_runtime.postgres.forks import Forks
from testcraft_runtime.postgres.server import Server
from testcraft_runtime.project import Project

if TYPE_CHECKING:
    from testcraft_runtime.protocol import Violation

MAINTENANCE = ("postgres", "template1")


class StandIn:
    """A running server that holds nothing of an earlier process's."""

    def __init__(
        self, project: Project, first: Target, conftests: list[str], send_all_to: Callable[[Server, str], None]
    ) -> None:
        made = template.find(project, conftests, send_all_to)
        self.failed_migration: Violation | None = made.failure
        self.server = Server(project.job.temp)
        self._roles: set[str] = set()
        self._provided = set(MAINTENANCE)
        self._unused = set(MAINTENANCE)  # other than for creating databases
        if self.server.attach():  # an earlier fork has left it
            for database in self.server.databases():
                self.server.drop_database(database)
        else:
            # For other clients of the fixtures, such as `psql`.
            on_loopback = project.job.has_own_network and first.host in services.LOOPBACK
            self.server.copy_from(made.server)
            self.server.start(first.port, on_loopback=on_loopback)
        services.stand_in_sockets.add(self.server.socket_path)
        self.forks = Forks(self.server, commits=project.job.task in ("serve", "mutants"))

    def provide(self, target: Target) -> Target:
        """Makes the role and the database if they are missing, as the team has done on its own server."""
        if target.role != template.CREATOR:
            self._unused.discard(target.database)
        if target.role not in self._roles:
            self.server.add_role(target.role)
            self._roles.add(target.role)
        if target.database != "template1" and target.database not in self.server.databases():
            with self.server.session() as session:
                migrated = session.column(f"SELECT datname FROM pg_database WHERE datname = '{template.MIGRATED}'")
            self.server.add_database(target.database, *migrated)
            self._provided.add(target.database)
        return target._replace(host=self.server.host, port=self.server.port)

    def is_test_database(self, name: str) -> bool:
        """Whether the set-up has created it, or it exists under a name that says what it is for."""
        owner = self.server.databases().get(name)
        is_the_set_ups = name not in self._provided and owner != template.CREATOR
        return owner is not None and (is_the_set_ups or services.is_named_for_tests(name))

    def rows(self) -> set[tuple[str, str, bytes]]:
        """Each committed row, with its database and its table."""
        names = self.server.databases().keys() - self._unused
        tables = ((name, *table) for name in names for table in self.server.rows(name).items())
        return {(database, table, row) for database, table, rows in tables for row in rows.splitlines()}

    def for_creating_databases(self, target: Target) -> Target:
        return self.provide(target._replace(role=template.CREATOR))
