"""Measures lines and branches with coverage.py, for the run and for each test."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import coverage
import pytest
from coverage.python import PythonFileReporter

from testcraft_runtime import children
from testcraft_runtime.job import Report
from testcraft_runtime.plugin.session import Plugin, id_of, path_of
from testcraft_runtime.project import Project
from testcraft_runtime.tracer import report_coverage, start_coverage


class MeasureCoverage(Plugin):
    """A plugin that traces the run and reports its coverage when the session ends."""

    def __init__(self, project: Project, report: Report) -> None:
        super().__init__(project, report)
        self._judged_tests: list[str] = []
        self._of_children: list[tuple[str, dict[str, list[tuple[int, int]]]]] = []
        self._coverage = start_coverage(project, branch=True)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        test = id_of(self._project, item)
        if path_of(self._project, item) in self._project.job.judged:
            self._judged_tests.append(test)
        self._coverage.switch_context(test)
        yield
        self._coverage.switch_context("")
        self._of_children += [(test, child.get("arcs", {})) for child in children.reports()]

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        self._coverage.stop()
        data, measured = self._coverage.get_data(), list(map(self._project.absolute, self._project.job.measured))
        for test, arcs in self._of_children:
            data.set_context(test)
            data.add_arcs({file: [(start, end) for start, end in pairs] for file, pairs in arcs.items()})
        data.set_context("")
        executed = [file for file in measured if file in data.measured_files()]
        reached_by = {file: set().union(*data.contexts_by_lineno(file).values()) - {""} for file in executed}
        for file, tests in reached_by.items():
            self._report.send({"reached_by": {"path": self._project.relative(file), "tests": sorted(tests)}})
        self._report_judged_tests(data, reached_by)
        self._report.send({"loaded": [self._project.relative(file) for file in executed]})
        # A judged file is measured against all of a project, and parsing that would take longer than its tests.
        if self._project.job.judged and len(measured) > 1:
            measured = [file for file, tests in reached_by.items() if tests]
        report_coverage(self._project, self._report, self._coverage, measured)

    def _report_judged_tests(self, data: coverage.CoverageData, files: dict[str, set[str]]) -> None:
        reporters = {file: PythonFileReporter(file, self._coverage) for file, tests in files.items() if tests}
        for test in dict.fromkeys(self._judged_tests):
            data.set_query_context(test)
            for file, reporter in (entry for entry in reporters.items() if test in files[entry[0]]):
                lines = sorted(reporter.translate_lines(data.lines(file) or []))
                arcs = sorted(reporter.translate_arcs(data.arcs(file) or []))
                path = self._project.relative(file)
                self._report.send({"executed": {"id": test, "path": path, "lines": lines, "arcs": arcs}})
        data.set_query_contexts(None)
