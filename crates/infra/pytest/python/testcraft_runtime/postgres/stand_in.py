"""One run's server: started on first use, with the roles and databases that the connections name."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from testcraft_runtime import services
from testcraft_runtime.postgres import maintenance, template
from testcraft_runtime.postgres.drivers import Target
from testcraft_runtime.postgres.forks import Forks
from testcraft_runtime.postgres.maintenance import Maintenance
from testcraft_runtime.postgres.server import Server
from testcraft_runtime.project import Project

if TYPE_CHECKING:
    from testcraft_runtime.protocol import Violation

_FIRST_FREE_PORT = 1024  # a stand-in for a local setting may name one below, which takes privileges
MAINTENANCE = ("postgres", "template1")


class StandIn:
    """A running server that holds nothing of an earlier process's."""

    def __init__(
        self, project: Project, first: Target, conftests: list[str], send_all_to: Callable[[Server, str], None]
    ) -> None:
        made = template.find(project, conftests, send_all_to)
        self.failed_migration: Violation | None = made.failure
        self.server = Server(project.job.temp)
        self.maintenance: Maintenance | None = None
        self._roles: set[str] = set()
        self._unused = set(MAINTENANCE)
        if self.server.attach():  # an earlier fork has left it
            for database in self.server.databases():
                self.server.drop_database(database)
        else:
            # For other clients of the fixtures, such as `psql`.
            on_loopback = (
                project.job.has_own_network and first.host in services.LOOPBACK and first.port >= _FIRST_FREE_PORT
            )
            self.server.copy_from(made.server)
            self.server.start(first.port, on_loopback=on_loopback)
        services.stand_in_sockets.add(self.server.socket_path)
        self.forks = Forks(self.server, commits=project.job.task in ("serve", "mutants"))

    def provide(self, target: Target) -> Target:
        """Makes the role and the database if they are missing, as the team has done on its own server."""
        self._unused.discard(target.database)
        if target.role not in self._roles:
            self.server.add_role(target.role)
            self._roles.add(target.role)
        if target.database != "template1" and not self._has(target.database):
            with self.server.session() as session:
                migrated = session.column(f"SELECT datname FROM pg_database WHERE datname = '{template.MIGRATED}'")
            self.server.add_database(target.database, *migrated)
        return target._replace(host=self.server.host, port=self.server.port)

    def provide_for_maintenance(self, target: Target) -> Target:
        """As a role whose statements `maintenance` follows."""
        self.maintenance = self.maintenance or Maintenance(self.server)
        return self.provide(target._replace(role=maintenance.ROLE))

    def is_test_database(self, name: str) -> bool:
        """Only its name can say so. One that the set-up creates here may exist, with data, on the user's server."""
        return services.is_named_for_tests(name) and self._has(name)

    def _has(self, database: str) -> bool:
        """Asking the server takes a connection, and each case of the search may connect to its fixture's database."""
        is_known = self.maintenance is not None and database in self.maintenance.created
        return is_known or database in self.server.databases()

    def last_queries(self) -> set[tuple[str, ...]]:
        """When each connection to a database that is not for tests last ran a statement."""
        query = "SELECT datname, pid, query_start FROM pg_stat_activity WHERE backend_type = 'client backend'"
        query += f" AND usename <> '{maintenance.ROLE}'"  # whose statements are checked one by one
        query += " AND usename <> current_user"  # testcraft's own sessions linger for a moment after they end
        with self.server.session() as session:
            rows = session.run(f"{query} AND query_start IS NOT NULL").rows
        return {tuple(row) for row in rows if not services.is_named_for_tests(row[0])}

    def rows(self) -> set[tuple[str, str, bytes]]:
        """Each committed row, with its database and its table."""
        names = self.server.databases().keys() - self._unused
        tables = ((name, *table) for name in names for table in self.server.rows(name).items())
        return {(database, table, row) for database, table, rows in tables for row in rows.splitlines()}
