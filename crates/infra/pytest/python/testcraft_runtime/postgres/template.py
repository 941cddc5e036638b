"""The files that each run's server starts from. They are made, and migrated, once for the whole command."""

from __future__ import annotations

import fcntl
import importlib
import importlib.util
import json
import os
import re
import shutil
import zlib
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from testcraft_runtime import causes, limits
from testcraft_runtime.postgres.drivers import DEFAULT_PORT
from testcraft_runtime.postgres.server import Server, programs
from testcraft_runtime.project import Project, text_of

if TYPE_CHECKING:
    from testcraft_runtime.protocol import Violation

MIGRATED = "testcraft_migrated"
_SECONDS_TO_MIGRATE = 120
_MAKES_TABLES = re.compile(r"create_all|alembic|create table", re.IGNORECASE)


class Template(NamedTuple):
    """A stopped server. Its database `MIGRATED` has the project's tables, unless their migration failed."""

    server: Server
    failure: Violation | None


def find(project: Project, conftests: list[str], send_all_to: Callable[[Server, str], None]) -> Template:
    """`send_all_to` redirects every connection of the calling process to one database."""
    programs()  # even if an earlier run has made the files
    migrations = _alembic_folder(project, conftests)
    # A migration may store a setting, and new tests must not see the user's real ones.
    origin = f"{project.relative(migrations or '')} {project.job.has_only_new_tests}"
    key = zlib.crc32(os.fsencode(origin)) if migrations else "empty"
    folder = os.path.join(project.job.servers, f"postgres-{key}")
    server, result = Server(folder), os.path.join(folder, "result.json")
    with open(folder + ".lock", "wb") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        if not os.path.exists(result):
            shutil.rmtree(folder, ignore_errors=True)  # of a run that was cut short
            os.mkdir(folder)
            failure = _make(project, server, migrations, send_all_to)
            with open(result, "w", encoding="utf-8") as written:
                json.dump(failure, written)
    with open(result, encoding="utf-8") as saved:
        return Template(server, json.load(saved))


def _make(
    project: Project, server: Server, migrations: str | None, send_all_to: Callable[[Server, str], None]
) -> Violation | None:
    def migrate() -> list[Violation]:
        send_all_to(server, MIGRATED)
        os.chdir(migrations or ".")
        try:
            with limits.within(_SECONDS_TO_MIGRATE):
                importlib.import_module("alembic.config").main(["--raiseerr", "upgrade", "heads"])
        except BaseException as error:
            return [causes.failed_migration(project, error, "alembic upgrade head")]
        return []

    server.initialise()
    server.start(DEFAULT_PORT, on_loopback=False)
    try:
        server.drop_database("postgres")  # a third of the files, and made again if it is asked for
        if migrations is None:
            return None
        server.add_database(MIGRATED)
        failures = limits.result_in_fork(migrate)
        with server.session() as session:
            session.run(f"ALTER DATABASE {MIGRATED} IS_TEMPLATE true")
        return failures[0] if failures else None
    finally:
        server.stop()


def _alembic_folder(project: Project, conftests: list[str]) -> str | None:
    """Where the team runs `alembic upgrade head` before its tests, unless its fixtures make the tables."""
    if not importlib.util.find_spec("alembic") or any(_MAKES_TABLES.search(text_of(file)) for file in conftests):
        return None
    for folder in (*map(os.path.dirname, conftests), os.getcwd()):
        while project.owns(folder + os.sep):
            has_section = "[tool.alembic]" in text_of(os.path.join(folder, "pyproject.toml"))
            if has_section or os.path.exists(os.path.join(folder, "alembic.ini")):
                return folder
            folder = os.path.dirname(folder)
    return None
