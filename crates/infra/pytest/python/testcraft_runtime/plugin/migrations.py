"""Migrates Django's test database once for a whole command. Later runs start from a copy of the result."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
import zlib
from collections.abc import Callable, Generator
from functools import partial
from typing import Any, NamedTuple

import pytest

from testcraft_runtime import services, watch
from testcraft_runtime.job import Job
from testcraft_runtime.plugin.databases import Databases


class MigratedOnce:
    """A plugin for the search and the gates. A run of the whole suite migrates for itself, as the user's does."""

    def __init__(self, job: Job) -> None:
        self._folder = job.bytecode  # which every run shares
        # A migration may store a setting, or the day.
        self._origin = repr((job.copy, job.settings, job.machine))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        with pytest.MonkeyPatch.context() as patch:
            if fixturedef.argname == services.DJANGO_DATABASE and "django.db" in sys.modules:
                command = importlib.import_module("django.core.management.commands.migrate").Command
                migrate = command.handle
                patch.setattr(command, "handle", lambda *args, **options: self._handle(migrate, args, options))
            yield

    def _handle(self, migrate: Any, args: tuple[Any, ...], options: dict[str, Any]) -> object:
        connection = sys.modules["django.db"].connections[options["database"]]
        copier = None if options.get("app_label") else _copier_of(connection)
        if copier is None:
            return migrate(*args, **options)
        origin = f"{self._origin} {os.environ.get('DJANGO_SETTINGS_MODULE')} {connection.alias}"
        saved = os.path.join(self._folder, f"migrated-{zlib.crc32(os.fsencode(origin))}.{connection.vendor}")
        with watch.own_work():
            if os.path.exists(saved) and copier.load(saved):
                return None
        result = migrate(*args, **options)
        with watch.own_work():
            if not os.path.exists(saved) and copier.dump(f"{saved}.{os.getpid()}"):
                os.replace(f"{saved}.{os.getpid()}", saved)
        return result


class _Copier(NamedTuple):
    """Copies a database to a file, and back. Each says whether it worked."""

    dump: Callable[[str], bool]
    load: Callable[[str], bool]


def _copier_of(connection: Any) -> _Copier | None:
    """Only for a database that goes away with the run."""
    if connection.vendor == "sqlite" and connection.is_in_memory_db():
        return _Copier(partial(_back_up, connection, to_file=True), partial(_back_up, connection, to_file=False))
    name = connection.settings_dict["NAME"]
    server = Databases.current.server_of(name) if connection.vendor == "postgresql" else None
    return _Copier(partial(server.dump, name), partial(server.load, name)) if server else None


def _back_up(connection: Any, file: str, *, to_file: bool) -> bool:
    import sqlite3

    connection.ensure_connection()
    with contextlib.closing(sqlite3.connect(file)) as on_disk:
        source, target = (connection.connection, on_disk) if to_file else (on_disk, connection.connection)
        source.backup(target)
    return True
