"""Migrates Django's SQLite test database once for a whole command. Later runs start from a copy of the result."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
import zlib
from collections.abc import Generator
from typing import Any

import pytest

from testcraft_runtime import services
from testcraft_runtime.job import Job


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
        import sqlite3

        connection = sys.modules["django.db"].connections[options["database"]]
        if connection.vendor != "sqlite" or not connection.is_in_memory_db() or options.get("app_label"):
            return migrate(*args, **options)
        origin = f"{self._origin} {os.environ.get('DJANGO_SETTINGS_MODULE')} {connection.alias}"
        saved = os.path.join(self._folder, f"migrated-{zlib.crc32(os.fsencode(origin))}.sqlite3")
        connection.ensure_connection()
        if os.path.exists(saved):
            with contextlib.closing(sqlite3.connect(saved)) as source:
                source.backup(connection.connection)
            return None
        result = migrate(*args, **options)
        with contextlib.closing(sqlite3.connect(f"{saved}.{os.getpid()}")) as copy:
            connection.connection.backup(copy)
        os.replace(f"{saved}.{os.getpid()}", saved)
        return result
