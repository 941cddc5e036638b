"""Measures lines and branches with coverage.py, for the run and for each test."""

from __future__ import annotations

import os
from collections.abc import Generator
from importlib.util import find_spec
from typing import Any

import coverage
import coverage.files
import pytest
from coverage.python import PythonFileReporter

from testcraft_runtime.job import Report
from testcraft_runtime.plugin.session import id_of, path_of
from testcraft_runtime.project import Project


def start_coverage(project: Project, *, branch: bool) -> coverage.Coverage:
    tracer = coverage.Coverage(
        data_file=None,
        branch=branch,
        config_file=False,
        include=[os.path.join(project.job.copy, "*")],
        concurrency=["thread", "greenlet"] if find_spec("greenlet") else None,
    )
    # Under `filterwarnings = error`, a warning of ours would fail the user's test.
    tracer.set_option("run:disable_warnings", ["no-data-collected", "no-ctracer", "couldnt-parse", "trace-changed"])
    tracer.start()
    return tracer


class Measure:
    def __init__(self, project: Project, report: Report) -> None:
        self._project = project
        self._report = report
        self._files = [os.path.join(project.job.copy, path) for path in project.job.measured]
        self._judged_tests: list[str] = []
        self._coverage = start_coverage(project, branch=True)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        test = id_of(self._project, item)
        if path_of(self._project, item) in self._project.job.judged:
            self._judged_tests.append(test)
        self._coverage.switch_context(test)
        yield
        self._coverage.switch_context("")

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        self._coverage.stop()
        data = self._coverage.get_data()
        executed = [file for file in self._files if file in data.measured_files()]
        for file in executed:
            tests = set().union(*data.contexts_by_lineno(file).values()) - {""}
            self._report.send("reached_by", {"path": self._project.relative(file), "tests": sorted(tests)})
        self._report_judged_tests(data, executed)
        data.add_arcs({file: [] for file in self._files})
        output = os.path.join(self._project.job.temp, "coverage.json")
        # The report names files from the folder that coverage.py was last told of.
        os.chdir(self._project.job.copy)
        coverage.files.set_relative_directory()
        try:
            self._coverage.json_report(morfs=self._files, outfile=output, ignore_errors=True)
        except coverage.CoverageException:
            return  # none of the files could be parsed, which each module's own import will explain
        self._report.send("coverage", {"report": output})

    def _report_judged_tests(self, data: coverage.CoverageData, files: list[str]) -> None:
        reporters = {file: PythonFileReporter(file, self._coverage) for file in files if self._judged_tests}
        for test in self._judged_tests:
            data.set_query_context(test)
            for file, reporter in reporters.items():
                lines = sorted(reporter.translate_lines(data.lines(file) or []))
                arcs = sorted(reporter.translate_arcs(data.arcs(file) or []))
                self._report.send("executed", {"id": test, "lines": lines, "arcs": arcs})
        data.set_query_contexts(None)
