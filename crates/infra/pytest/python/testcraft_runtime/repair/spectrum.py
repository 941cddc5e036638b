"""Reports, for each line of the source that runs, which tests run it."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from testcraft_runtime.job import Report
from testcraft_runtime.plugin.session import Plugin, id_of
from testcraft_runtime.project import Project
from testcraft_runtime.tracer import start_coverage


class Spectrum(Plugin):
    """A plugin that gathers the data for spectrum-based fault localization."""

    def __init__(self, project: Project, report: Report) -> None:
        super().__init__(project, report)
        self._tests: list[str] = []
        self._failing: set[str] = set()
        self._coverage = start_coverage(project, branch=False)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        # A test goes by its place in the run, as the report lists it.
        self._coverage.switch_context(str(len(self._tests)))
        self._tests.append(id_of(self._project, item))
        yield
        self._coverage.switch_context("")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self._failing.add(str(len(self._tests) - 1))

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        self._coverage.stop()
        data = self._coverage.get_data()
        for file in filter(self._project.is_source, sorted(data.measured_files())):
            for line, contexts in sorted(data.contexts_by_lineno(file).items()):
                failing = sorted(map(int, self._failing.intersection(contexts)))
                place, passing = self._project.place_at(file, line), len(set(contexts) - self._failing - {""})
                self._report.send({"line": {"place": place, "failing": failing, "passing": passing}})
