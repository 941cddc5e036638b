"""Keeps a started application up between jobs. Each job runs in a fork that is made just before pytest collects."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import importlib
import os
import pathlib
import random
import resource
import signal
import sys
import warnings
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from typing import TYPE_CHECKING, Any, NoReturn

import pytest

from testcraft_runtime import watch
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
    """A plugin that halts the process once it has loaded pytest, the settings and `conftest.py`."""

    def __init__(
        self, project: Project, report: Report, job_file: str, channel: int, target: InstrumentedModule | None
    ) -> None:
        super().__init__(project, report)
        self._job_file = job_file
        self._channel: Channel[Message] = Channel(channel)
        self._target = target
        self._launched = os.stat(job_file).st_mtime_ns
        self._loaded = _follow_loading()
        self._preloaded: set[str] = set()
        # A daemon then becomes a child of this process, whether the start or a job has launched it.
        _adopt_orphans(True)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        others = [arg for arg in session.config.args if arg not in self._project.files]
        self._fork_for_each_job()
        session.config.args = [*others, *self._project.files]
        importlib.invalidate_caches()
        if self._target and not self._target.install_late(self._files_loaded()):
            self._ask_for_fresh_start()

    def _fork_for_each_job(self) -> None:
        """Returns in the process that is to do the job."""
        of_start, footprint = pathlib.Path(self._project.job.report).read_bytes(), None
        while self._can_fork():
            with _unwatched():
                footprint = footprint or Footprint(self._project, self._launched, self._files_loaded())
            if self._fork():
                return
            self._wait_for_job()
            with _unwatched():
                if not footprint.restore():
                    self._ask_for_fresh_start()
            os.write(self._report.descriptor, of_start)
            if self._preload():
                footprint = None
        self._channel.send({"cannot_fork": None})
        _adopt_orphans(False)
        if _CHILDREN.exists() and _children():  # which nobody would reap here
            self._ask_for_fresh_start()

    def _can_fork(self) -> bool:
        """A fork would lose a thread, and share a connection or a server with the forks after it."""
        if len(os.listdir("/proc/self/task")) > 1 or not _CHILDREN.exists() or _children():
            return False
        opened = (name for name in os.listdir("/proc/self/fd") if int(name) != self._channel.descriptor)
        return not any(pathlib.Path("/proc/self/fd", name).is_socket() for name in opened)

    def _fork(self) -> bool:
        """True in the fork. False once that has ended, with all that it started."""
        sys.stdout.flush()
        sys.stderr.flush()
        watch.send(Stage.JOB_START)
        seeded = random.getstate()  # which Python replaces in a fork
        if (child := os.fork()) == 0:
            random.setstate(seeded)
            return True
        # A fixture may wait for its daemon to be gone, so that is reaped too.
        status = os.waitstatus_to_exitcode(next(status for ended, status in iter(os.wait, None) if ended == child))
        _end_orphans()
        watch.send(Stage.JOB_END)
        self._channel.send({"idle": {"status": status if status >= 0 else 128 - status, "bytes": _memory()}})
        return False

    def _wait_for_job(self) -> None:
        # Unbuffered, since the lines after it are for the fork.
        with open(self._channel.descriptor, "rb", buffering=0, closefd=False) as lines:
            if _NEXT_JOB not in lines:
                os._exit(0)
        self._project.take(Job.read(self._job_file))

    def _files_loaded(self) -> set[str]:
        return {*filter(self._project.owns, self._loaded), *map(file_of, self._project.modules(with_tests=True))}

    def _ask_for_fresh_start(self) -> NoReturn:
        self._channel.send({"needs_fresh_start": None})
        os._exit(0)

    def _preload(self) -> bool:
        """Imports the libraries that the last search has noted. Says whether there were any."""
        noted = pathlib.Path(_notes_of(self._project))
        names = noted.read_text(encoding="utf-8").split() if noted.exists() else []
        names = [name for name in names if name not in sys.modules and name not in self._preloaded]
        if not names:
            return False
        self._preloaded.update(names)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for name in names:
                with contextlib.suppress(Exception):  # the fork will fail on it too, if it needs it
                    importlib.import_module(name)
        gc.freeze()
        return True


def note_libraries(project: Project) -> None:
    """In a search, names what the application has imported, so that the next fork starts with it."""
    files = {name: file_of(module) for name, module in list(sys.modules.items())}
    with open(_notes_of(project), "w", encoding="utf-8") as handle:
        handle.writelines(f"{name}\n" for name, file in files.items() if file and not project.owns(file))


def _notes_of(project: Project) -> str:
    return f"{project.job.report}.libraries"


def _follow_loading() -> set[str]:
    """The source files that are loaded from now on. One that is loaded by its path need not be in `sys.modules`."""
    loader: Any = SourceFileLoader
    get_code, loaded = loader.get_code, set()

    def noting(instance: SourceFileLoader, name: str) -> object:
        loaded.add(instance.path)
        return get_code(instance, name)

    loader.get_code = noting
    return loaded


@contextlib.contextmanager
def _unwatched() -> Iterator[None]:
    """The watcher would take a look at a file for a sign that the project needs it to start."""
    watch.send(Stage.RUNNER)
    yield
    watch.send(Stage.SET_UP)


def _adopt_orphans(is_on: bool) -> None:
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, int(is_on), 0, 0, 0)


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
