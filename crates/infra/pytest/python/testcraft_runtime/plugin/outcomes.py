"""Reports how each test ended and, for tests that are being judged, what else they did."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import time
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from testcraft_runtime import children, errors, event_loop, limits, services
from testcraft_runtime.guard import Guard, unseen
from testcraft_runtime.job import Report
from testcraft_runtime.plugin.rerun import Rerunner
from testcraft_runtime.plugin.session import Plugin, id_of, path_of, row_of, variant_of
from testcraft_runtime.project import Project
from testcraft_runtime.repair.passive_guard import PassiveGuard
from testcraft_runtime.state import ProcessState

if TYPE_CHECKING:
    from testcraft_runtime.protocol import TestResult, Violation

_SECONDS_FOR_A_JUDGED_TEST = 10
_SECONDS_FOR_AN_EXISTING_TEST = 120
_SECONDS_FOR_AN_IMPORT = 30
_SECONDS_TO_MIGRATE = 300
_SECONDS_AFTER_A_HANG = 1


class Outcomes(Plugin):
    """A plugin that runs each test under a time limit and sends its result."""

    def __init__(self, project: Project, report: Report, guard: Guard | None) -> None:
        super().__init__(project, report)
        self._guard = guard
        self._hanging: set[str] = set()
        self._passive_guard: PassiveGuard | None = None
        self._result = _skipped("", "", 0)  # of the test that is running
        self._state: ProcessState | None = None
        self._leftover: str | None = None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        if not isinstance(collector, pytest.File):
            yield
            return
        path = path_of(self._project, collector)
        self._report.send({"started": {"id": path, "row": None}})
        guard = self._guard if path in self._project.job.judged else None
        limits.install_alarm()
        watching = guard.watching(importing=True) if guard else contextlib.nullcontext()
        with limits.within(_SECONDS_FOR_AN_IMPORT, fatal=False), watching:
            outcome = yield
        if guard and not outcome.excinfo and outcome.get_result().skipped:
            self._report.send({"test": _skipped(path, path, 0)})
        if guard and guard.violation:
            self._report.send({"import_violation": guard.violation})

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._report.send({"collected": len(session.items)})

    def pytest_exception_interact(self, node: pytest.Item | pytest.Collector, call: pytest.CallInfo[Any]) -> None:
        if call.excinfo is None:
            return
        error = errors.describe(self._project, call.excinfo.value)
        if isinstance(node, pytest.Item):
            self._result["error"] = self._result["error"] or error
        else:
            self._report.send({"uncollected": {"path": path_of(self._project, node), "error": error}})

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        test, row = id_of(self._project, item), row_of(self._project, item)
        self._report.send({"started": {"id": test, "row": row}})
        result = self._result = _skipped(test, variant_of(self._project, item, item.nodeid), row)
        started = time.perf_counter()
        limits.install_alarm()
        children.forget()
        if self._guard and path_of(self._project, item) in self._project.job.judged:
            result["violation"], result["leftover"] = yield from self._watched(self._guard)
        elif self._project.job.patience:
            result["violation"] = yield from self._with_timeout(test.partition("[")[0], self._project.job.patience)
        else:
            with limits.within(_SECONDS_FOR_AN_EXISTING_TEST, fatal=False):
                yield
        result["seconds"] = time.perf_counter() - started
        self._report.send({"test": result})

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, None]:
        if not self._guard:
            yield
            return
        self._report.send({"called": None})
        loop = event_loop.current()
        yield
        # The loop of an asynchronous test is its plugin's affair.
        if not inspect.iscoroutinefunction(getattr(item, "obj", None)) and (lost := event_loop.restore(loop)):
            self._leftover = self._leftover or (lost if event_loop.is_asked_for(self._project.job.copy) else None)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        # Migrations are no doing of the test that happens to come first.
        migrates = fixturedef.argname == services.DJANGO_DATABASE
        with limits.set_aside(_SECONDS_TO_MIGRATE) if migrates else contextlib.nullcontext():
            yield
        # What a wider fixture sets up is meant to outlast the test that first asked for it.
        if fixturedef.scope != "function" and self._state is not None:
            self._state = ProcessState(self._project)
            fixturedef.addfinalizer(self._note_leftover)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, item: Any) -> None:
        finalizers = item.session._setupstate.stack.get(item, [None])[0]
        if self._guard and self._state and finalizers is not None and self._result["outcome"] == "passed":
            finalizers.insert(0, functools.partial(self._excuse_what_set_up_resets, item, self._guard, self._state))

    def _excuse_what_set_up_resets(self, item: pytest.Item, guard: Guard, state: ProcessState) -> None:
        """Tests that each start by clearing a registry do not mind what the one before left in it."""

        def is_reset() -> bool:
            failure = Rerunner(self._project, guard, state).run_set_up(item, _SECONDS_FOR_A_JUDGED_TEST)
            return failure is None and not state.restore_modules(keep_caches=True)

        is_excused = state is self._state and state.has_changed_modules() and limits.result_in_fork(is_reset)
        if is_excused and state.restore_modules(keep_caches=True):
            self._report.send({"leaves_state": None})

    def _note_leftover(self) -> None:
        """Just before a wider fixture is torn down, which is no doing of the last test."""
        if self._state is not None:
            self._leftover = self._leftover or self._state.restore(keep_caches=True)

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        if fixturedef.scope != "function" and self._state is not None:
            self._state = ProcessState(self._project)

    def _watched(self, guard: Guard) -> Generator[None, Any, tuple[Violation | None, str | None]]:
        if self._state is None:
            self._state = ProcessState(self._project)
            limits.cap_memory()
        entries, self._leftover = _working_folder_entries(), None
        with limits.within(_SECONDS_FOR_A_JUDGED_TEST), guard.watching(only_for=self._project.judged_files):
            yield
        leftover = self._state.restore(keep_caches=True) or self._leftover
        if self._state.leaves_threads():
            leftover, self._state = "leaves a thread running", None
        # Native code writes without an audit event.
        elif not all(guard.tolerates(os.path.abspath(name)) for name in _working_folder_entries() ^ entries):
            leftover = "leaves a file in the working folder"
        native = guard.unseen_code()
        tried, running = children.violation_and_leftover()
        tried = None if self._project.job.bounds.allows_processes and tried and tried["allow"] == "processes" else tried
        return guard.violation or tried or (unseen(native) if native else None), leftover or running

    def _with_timeout(self, function: str, seconds: float) -> Generator[None, Any, Violation | None]:
        """Once one row of a table has hung, the others are not waited for as long."""
        limits.install_strict_alarm()
        self._passive_guard = self._passive_guard or PassiveGuard(self._project)
        seconds = min(seconds, _SECONDS_AFTER_A_HANG) if function in self._hanging else seconds
        with limits.within(seconds), self._passive_guard.watching():
            yield
        if self._result["error"] and self._result["error"]["kind"] == "hang":
            self._hanging.add(function)
        return self._passive_guard.violation

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # A plugin runs a test that is marked as flaky again, which must not hide that a new one failed.
        if report.failed or (self._guard and str(report.outcome) == "rerun"):
            self._result["outcome"] = "failed"
        elif report.when == "call" and self._result["outcome"] != "failed":
            self._result["outcome"] = "passed" if report.passed and not hasattr(report, "wasxfail") else "skipped"


def _skipped(test: str, variant: str, row: int) -> TestResult:
    return {
        "id": test, "variant": variant, "row": row, "outcome": "skipped", "error": None, "seconds": 0,
        "violation": None, "leftover": None,
    }  # fmt: skip


def _working_folder_entries() -> set[str]:
    """Without the caches that other runs in the same copy may make at any moment."""
    return {name for name in os.listdir() if not name.startswith((".", "pytest-cache"))}
