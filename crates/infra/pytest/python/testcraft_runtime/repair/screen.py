"""Tries each of many small edits in a fork, and reports those that make failing tests pass."""

from __future__ import annotations

import gc
import time
import warnings
from typing import Any

import pytest

from testcraft_runtime import errors, limits
from testcraft_runtime.job import Report
from testcraft_runtime.plugin.session import Plugin, id_of
from testcraft_runtime.project import Project
from testcraft_runtime.protocol import ScreenedEdit, Screening
from testcraft_runtime.repair.hot_patch import LoadedFile

_CONTROL_RUNS = 4
_MIN_TIMEOUT = 0.3
_SECONDS_TO_APPLY = 2.0
_SECONDS_FOR_KEPT_TESTS = 1.5
_MAX_SURVIVORS = 25


class Screen(Plugin):
    """A plugin that replaces pytest's loop over the tests with one over the edits."""

    def __init__(self, project: Project, report: Report) -> None:
        super().__init__(project, report)
        self._order: Screening = project.job.screening or {"edits": [], "kept": [], "seconds": {}}
        self._deadline = time.perf_counter() + (project.job.seconds or 0)
        self._has_failed = False
        self._crashing: list[str] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._has_failed |= report.failed  # a subtest fails without raising

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self._items = {id_of(self._project, item): item for item in session.items}
        self._kept = [test for test in self._order["kept"] if test in self._items]
        self._counted = sorted(self._items.keys() - set(self._kept))
        edits = self._order["edits"]
        self._files = {path: LoadedFile(self._project, path) for path in {edit["path"] for edit in edits}}
        gc.freeze()
        # A failing test that sometimes passes with no edit would make any edit look like a fix.
        probes = {test for edit in edits for test in edit["probes"] if test in self._items}
        self._probes = {test for test in probes if not self._passes_unedited(test)}
        # A test that fails here even with no edit says nothing against one.
        self._kept = limits.result_in_fork(self._passing_kept_tests) or []
        survivors = 0
        for edit in edits:
            if time.perf_counter() > self._deadline or survivors == _MAX_SURVIVORS:
                break
            verdict = limits.result_in_fork(lambda: self._try(edit)) or ""  # noqa: B023
            survivors += verdict == "survived" and bool(edit["probes"])
            if verdict in self._kept:  # what stopped one edit is likely to stop the next
                self._kept.sort(key=verdict.__ne__)
        return True

    def _passes_unedited(self, test: str) -> bool:
        return any(limits.result_in_fork(lambda: self._passes(test)) for _ in range(_CONTROL_RUNS))

    def _passing_kept_tests(self) -> list[str]:
        """Of the tests that must keep passing, as many as there is time for with each edit."""
        enough = time.perf_counter() + _SECONDS_FOR_KEPT_TESTS
        return [test for test in self._kept if time.perf_counter() < enough and self._passes(test)]

    def _try(self, edit: ScreenedEdit) -> str:
        """Says "survived", or names the test that was lost, or nothing."""
        limits.install_strict_alarm()
        with limits.within(_SECONDS_TO_APPLY), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self._files[edit["path"]].apply_edit(edit["start"], edit["end"], edit["text"])
        probed = {test: self._passes(test) for test in edit["probes"] if test in self._probes}
        if edit["probes"] and not any(probed.values()):
            return ""
        for test in self._kept:
            if not self._passes(test):
                return str(test)
        passing = [test for test in self._counted if (probed[test] if test in probed else self._passes(test))]
        self._report.send({"screened": {"edit": edit["number"], "passing": passing, "crashing": self._crashing}})
        return "survived"

    def _passes(self, test: str) -> bool:
        """Set-up, call and teardown, without the cost of pytest's reports."""
        item: Any = self._items[test]
        seconds = _MIN_TIMEOUT + 10 * self._order["seconds"].get(test, 0)
        self._has_failed = False
        limits.install_strict_alarm()
        for step in (item.ihook.pytest_runtest_setup, item.ihook.pytest_runtest_call, _tear_down):
            try:
                with limits.within(seconds):
                    if step is _tear_down or not self._has_failed:
                        step(item=item)
            except BaseException as error:
                self._has_failed = True
                self._crashing += [test] if self._is_crash(error) else []
        return not self._has_failed and not getattr(item, "_excinfo", None)

    def _is_crash(self, error: BaseException) -> bool:
        """Whether the source hung or failed, as opposed to raising an error of its own or giving another result."""
        own = [entry for entry in errors.tracebacks(error) if self._project.owns(errors.file_at(entry))]
        return bool(own) and not self._project.is_test_code(errors.file_at(own[-1])) and not errors.is_raise(own[-1])


def _tear_down(item: Any) -> None:
    """All but the session's fixtures, since the next test may be anywhere."""
    item.session._setupstate.teardown_exact(item.session)
