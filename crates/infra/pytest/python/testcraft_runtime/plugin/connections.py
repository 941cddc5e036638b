"""Notices what the project's modules connect to as `conftest.py` imports them.

No test is to blame for that, but one that goes on to use such a connection makes no system call that names it.
"""

from __future__ import annotations

import contextlib
import functools
import os
import socket
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pytest

from testcraft_runtime import services, watch
from testcraft_runtime.job import Report
from testcraft_runtime.plugin.session import Plugin
from testcraft_runtime.project import Project, stack
from testcraft_runtime.watch import Current, Stage

if TYPE_CHECKING:
    from testcraft_runtime.protocol import Violation


class Connections(Plugin):
    """A plugin that reports the connections which are opened on import and used by a new test."""

    def __init__(self, project: Project, report: Report) -> None:
        super().__init__(project, report)
        self._has_started = False
        sys.addaudithook(self._audit)
        with contextlib.suppress(ImportError):
            import sqlite3

            for module in (sqlite3, sqlite3.dbapi2):
                vars(module)["connect"] = self._tracing(module.connect)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self) -> None:
        self._has_started = True

    def _is_import(self) -> bool:
        """Whether the top level of one of the project's modules is running."""
        frames = (frame.f_code for frame in stack(sys._getframe()))
        return any(code.co_name == "<module>" and self._project.is_source(code.co_filename) for code in frames)

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        """The try fails here, so code that falls back on doing nothing hides what it does for the user."""
        if event not in ("socket.connect", services.UNAVAILABLE) or self._has_started or Current.number is not None:
            return
        is_named = event == services.UNAVAILABLE
        is_cut_off = is_named or (
            args[0].type == socket.SOCK_STREAM and not services.is_allowed(self._project.job, args[1])
        )
        if is_cut_off and not watch.is_own_work() and self._is_import():
            cause: Violation = args[0] if is_named else services.cut_off(args[1])
            self._report.send({"import_violation": {**cause, "place": self._project.place(sys._getframe())}})

    def _tracing(self, connect: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(connect)
        def traced(database: Any, *args: Any, **kwargs: Any) -> Any:
            connection = connect(database, *args, **kwargs)
            if not self._has_started and self._is_import():
                connection.set_trace_callback(functools.partial(self._note_statement, os.fsdecode(database)))
            return connection

        return traced

    def _note_statement(self, name: str, _: str) -> None:
        """The guard judges it as if the test had opened the database itself."""
        if Current.stage is Stage.TEST:
            with contextlib.suppress(PermissionError):
                sys.audit("sqlite3.connect", name)
