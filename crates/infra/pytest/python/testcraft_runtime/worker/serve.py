"""The worker's life: import the target, describe it, then run batches until the engine hangs up.

It serves from inside a real test, so the project's settings, conftest and autouse fixtures apply.
"""

from __future__ import annotations

import fcntl
import gc
import importlib
import json
import mmap
import os
import sys
import threading
import time
import traceback
import warnings
from types import ModuleType

import pytest

from testcraft_runtime import errors, limits
from testcraft_runtime.clock import Clock
from testcraft_runtime.guard import Guard
from testcraft_runtime.job import Json, Report
from testcraft_runtime.mutation.loader import Instrumented
from testcraft_runtime.project import Project, file_of
from testcraft_runtime.state import ProcessState
from testcraft_runtime.worker.annotations import Types
from testcraft_runtime.worker.catalog import describe
from testcraft_runtime.worker.execute import Executor
from testcraft_runtime.worker.literals import Literals
from testcraft_runtime.worker.observe import Observer

_CHANNEL = 3
_FINISHED = 83  # not 0, which `os._exit(0)` in the code under test would imitate
_OUT_OF_THE_WAY = 200
_DATABASE_DRIVERS = {"psycopg", "psycopg2", "MySQLdb", "mariadb", "pyodbc", "pymssql", "cx_Oracle", "oracledb"}


class Serve:
    def __init__(self, project: Project, guard: Guard) -> None:
        self._project = project
        self._guard = guard
        descriptor = fcntl.fcntl(_CHANNEL, fcntl.F_DUPFD_CLOEXEC, _OUT_OF_THE_WAY)
        os.close(_CHANNEL)
        self._requests = open(descriptor, encoding="utf-8")  # noqa: SIM115 - open for the life of the process
        self._channel = Report(descriptor)
        self._greeting = json.loads(self._requests.readline())
        self._instrumented = Instrumented(project)
        self._clock = Clock(project)
        self._clock.install()
        self._threads = threading.active_count()

    def pytest_collection_finish(self) -> None:
        limits.arm()
        error = None
        try:
            with self._guard.watching(importing=True), limits.within(self._project.job.seconds or 30):
                self._module = importlib.import_module(self._greeting["module"])
        except BaseException as raised:
            error = raised
        if self._guard.violation:
            self._refuse({"blocked": self._guard.violation})
        if error is not None:
            self._refuse({"error": errors.describe(self._project, error)})
        if file_of(self._module) != self._instrumented.path:
            self._refuse({"shadowed_by": file_of(self._module) or "a built-in module"})

    def _refuse(self, reason: Json) -> None:
        self._channel.send("refused", reason)
        os._exit(0)

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self) -> None:
        observer = self._prepare(self._module)
        # A fork would lose the threads that the import started, and is not safe on macOS at all.
        forks = sys.platform == "linux" and threading.active_count() <= self._threads
        gc.collect()
        gc.freeze()
        for line in self._requests:
            batch = {**json.loads(line), "received": time.perf_counter()}
            (self._run_in_forks if forks else self._run_here)(observer, batch)
        os._exit(0)

    def _prepare(self, module: ModuleType) -> Observer:
        strict_warnings = any(rule[0] == "error" and rule[2] is Warning for rule in warnings.filters)
        warnings.simplefilter("ignore")
        literals = Literals(self._project, module)
        types = Types(literals, module)
        with self._guard.watching(importing=True):
            catalog = describe(module, self._instrumented.chart(), types)
        drivers = sorted(_DATABASE_DRIVERS & sys.modules.keys())
        self._channel.send("ready", {"catalog": catalog, "database_drivers": drivers})
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", ResourceWarning)
        self._guard.watch_reads()
        self._nearby_state = ProcessState(self._project, [module])
        self._whole_state = ProcessState(self._project, self._project.modules())
        self._executor = Executor(literals, self._guard, self._clock, self._nearby_state)
        return Observer(self._executor, self._instrumented, types, strict_warnings)

    def _run_in_forks(self, observer: Observer, batch: Json) -> None:
        """The child counts its answers in shared memory, so a crash costs one case and has an owner."""
        cases = batch["cases"]
        with mmap.mmap(-1, 4) as shared, memoryview(shared) as view, view.cast("I") as answered:
            while answered[0] < len(cases):
                child = os.fork()
                if child == 0:
                    self._answer_then_exit(observer, batch, answered)
                if os.waitpid(child, 0)[1] != _FINISHED << 8:
                    self._channel.send("died", None)
                    answered[0] += 1

    def _answer_then_exit(self, observer: Observer, batch: Json, answered: memoryview) -> None:
        status = 1
        try:
            limits.cap_memory()
            for case in batch["cases"][answered[0] :]:
                self._answer(observer, case, batch)
                answered[0] += 1
                if case["depth"] == "alone" or self._executor.state.leaves_threads():
                    break
            status = _FINISHED
        except BaseException:
            sys.excepthook(*sys.exc_info())
        finally:
            os._exit(status)

    def _run_here(self, observer: Observer, batch: Json) -> None:
        """If a case ends the process, the engine's side starts a new one."""
        limits.cap_memory()
        for case in batch["cases"]:
            self._answer(observer, case, batch)
            if self._executor.state.leaves_threads():
                os._exit(0)

    def _answer(self, observer: Observer, case: Json, batch: Json) -> None:
        if batch["seconds"] is not None and time.perf_counter() > batch["received"] + batch["seconds"]:
            self._channel.send("seen", {})
            return
        self._executor.state = self._nearby_state if case["depth"] == "search" else self._whole_state
        self._channel.send("seen", observer.observe(case, frozenset(batch["wanted"])))


class SetupErrors:
    """Says why the worker never got to serve, such as an autouse fixture that fails."""

    def __init__(self, project: Project, report: Report) -> None:
        self._project = project
        self._report = report

    def pytest_exception_interact(self, call: pytest.CallInfo[None]) -> None:
        if call.excinfo is not None:
            traceback.print_exception(call.excinfo.type, call.excinfo.value, call.excinfo.tb)
            self._report.send("startup_error", errors.describe(self._project, call.excinfo.value))
            os._exit(1)
