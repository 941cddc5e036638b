"""Keeps a started application up between jobs. Each job runs in a fork that is made just before pytest collects."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import importlib
import os
import pathlib
import resource
import signal
import sys
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

from testcraft_runtime import limits, watch
from testcraft_runtime.job import Channel, Job, Report
from testcraft_runtime.plugin.footprint import Footprint
from testcraft_runtime.plugin.session import Plugin
from testcraft_runtime.project import Project, file_of
from testcraft_runtime.watch import Stage

if TYPE_CHECKING:
    from testcraft_runtime.mutation.loader import InstrumentedModule
    from testcraft_runtime.protocol import Message

# The job file has been written anew. `process.rs` has the same line.
_NEXT_JOB = b"next job\n"
_SET_CHILD_SUBREAPER = 36
_CHILDREN = pathlib.Path("/proc/thread-self/children")


class Resident(Plugin):
    """A plugin that halts the process once it has loaded pytest, the settings and `conftest.py`.

    It ends without a word when a fork would no longer find what a fresh start does.
    """

    def __init__(
        self, project: Project, report: Report, job_file: str, channel: int, target: InstrumentedModule | None
    ) -> None:
        super().__init__(project, report)
        self._job_file = job_file
        self._channel: Channel[Message] = Channel(channel)
        self._target = target
        self._launched = os.stat(job_file).st_mtime_ns
        # The runs on the user's own machine show that a file imports all that it needs.
        self._preloads = project.job.task != "run" or project.job.machine is not None
        self._tried: set[str] = set()

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        if self._can_fork():
            self._fork_for_each_job()
        else:
            self._channel.send({"cannot_fork": None})
        others = [arg for arg in session.config.args if arg not in self._project.files]
        self._project.take(Job.read(self._job_file))
        session.config.args = [*others, *self._project.files]
        importlib.invalidate_caches()
        if self._target and not self._target.install_late():
            self._channel.send({"needs_fresh_start": None})
            os._exit(0)

    def pytest_collection_finish(self) -> None:
        note_libraries(self._project)

    def _can_fork(self) -> bool:
        """A fork would lose a thread, and share a connection or a server with the forks after it."""
        if len(os.listdir("/proc/self/task")) > 1 or not _CHILDREN.exists() or _children():
            return False
        opened = (name for name in os.listdir("/proc/self/fd") if int(name) != self._channel.descriptor)
        return not any(pathlib.Path("/proc/self/fd", name).is_socket() for name in opened)

    def _fork_for_each_job(self) -> None:
        """Returns in each fork."""
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        of_start, footprint = pathlib.Path(self._project.job.report).read_bytes(), self._footprint()
        while True:
            sys.stdout.flush()
            sys.stderr.flush()
            watch.send(Stage.JOB_START)
            if (child := os.fork()) == 0:
                return
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            _end_orphans()
            watch.send(Stage.JOB_END)
            self._channel.send({"idle": {"status": status if status >= 0 else 128 - status, "bytes": _memory()}})
            # Unbuffered, since the lines after it are for the fork.
            with open(self._channel.descriptor, "rb", buffering=0, closefd=False) as lines:
                if _NEXT_JOB not in lines:
                    os._exit(0)
            with _unwatched():
                if not footprint.restore():
                    os._exit(0)
            if self._preload():
                footprint = self._footprint() if self._can_fork() else os._exit(0)
            os.write(self._report.descriptor, of_start)

    def _footprint(self) -> Footprint:
        with _unwatched():
            return Footprint(self._project, self._launched)

    def _preload(self) -> bool:
        """Imports the libraries that the last job has needed. Says whether there were any."""
        noted = pathlib.Path(_notes_of(self._project))
        names = noted.read_text(encoding="utf-8").split() if self._preloads and noted.exists() else []
        names = [name for name in names if name not in sys.modules and name not in self._tried]
        self._tried.update(names)
        # A library may import what the settings name, and the gates must see each import of the project's code.
        if names and self._project.job.task != "serve":
            self._preloads = bool(limits.result_in_fork(lambda: self._import(names)))
        if not (names and self._preloads):
            return False
        self._import(names)
        gc.freeze()
        return True

    def _import(self, libraries: list[str]) -> bool:
        """Says whether that has loaded none of the project's modules."""
        before = self._project.modules(with_tests=True)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for name in libraries:
                with contextlib.suppress(Exception):  # the fork will fail on it too, if it needs it
                    importlib.import_module(name)
        return len(self._project.modules(with_tests=True)) == len(before)


def note_libraries(project: Project) -> None:
    """In a fork, names what the application has imported, so that the next fork starts with it."""
    files = {name: file_of(module) for name, module in list(sys.modules.items())}
    with open(_notes_of(project), "w", encoding="utf-8") as handle:
        handle.writelines(f"{name}\n" for name, file in files.items() if file and not project.owns(file))


def _notes_of(project: Project) -> str:
    return f"{project.job.report}.libraries"


@contextlib.contextmanager
def _unwatched() -> Iterator[None]:
    """The watcher would take a look at a file for a sign that the project needs it to start."""
    watch.send(Stage.RUNNER)
    yield
    watch.send(Stage.SET_UP)


def _children() -> list[int]:
    return [int(word) for word in _CHILDREN.read_bytes().split()]


def _end_orphans() -> None:
    """A server that a fixture has started would be in the next job's way."""
    while orphans := _children():
        for orphan in orphans:
            os.kill(orphan, signal.SIGKILL)
            os.waitpid(orphan, 0)


def _memory() -> int:
    return int(pathlib.Path("/proc/self/statm").read_bytes().split()[1]) * resource.getpagesize()
