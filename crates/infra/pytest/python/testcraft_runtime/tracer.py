"""Starts coverage.py on the project's copy, and has it report."""

from __future__ import annotations

import contextlib
import os
from importlib.util import find_spec
from typing import Any

import coverage
import coverage.collector
import coverage.files
from coverage.python import PythonFileReporter

from testcraft_runtime import watch
from testcraft_runtime.job import Report
from testcraft_runtime.project import Project


def start_coverage(project: Project, *, branch: bool) -> coverage.Coverage:
    # It notes its caller for a debugging message, and `inspect` resolves the path of every loaded module for that.
    vars(coverage.collector)["short_stack"] = lambda *args, **kwargs: ""
    tracer = coverage.Coverage(
        data_file=None,
        branch=branch,
        config_file=False,
        include=[os.path.join(project.job.copy, "*")],
        concurrency=["thread", "greenlet"] if find_spec("greenlet") else None,
    )
    # Under `filterwarnings = error`, a warning of ours would fail the user's test.
    tracer.set_option("run:disable_warnings", ["no-data-collected", "no-ctracer", "couldnt-parse", "trace-changed"])
    should_trace = tracer._should_trace

    def should_trace_unwatched(*args: Any) -> Any:
        """It looks at every folder of the search path, which is no doing of the test."""
        with watch.during_a_test(watch.Stage.SET_UP):
            return should_trace(*args)

    vars(tracer)["_should_trace"] = should_trace_unwatched
    tracer.start()
    return tracer


def arcs_of(tracer: coverage.Coverage) -> dict[str, list[tuple[int, int]]]:
    watch.enter(watch.Stage.SET_UP)
    tracer.stop()
    data = tracer.get_data()
    return {file: data.arcs(file) or [] for file in data.measured_files()}


def report_coverage(project: Project, report: Report, tracer: coverage.Coverage, files: list[str]) -> None:
    """Sends which lines and branches of the files the tracer's arcs cover."""
    tracer.get_data().add_arcs({file: [] for file in files})
    output = os.path.join(project.job.temp, "coverage.json")
    # The report names files from the folder that coverage.py was last told of.
    os.chdir(project.job.copy)
    coverage.files.set_relative_directory()
    reporter: Any = PythonFileReporter
    reporter.code_regions = lambda _: []  # the figures for each function take longer than all the rest
    # It fails if none of the files can be parsed, which each module's own import will explain.
    with contextlib.suppress(coverage.CoverageException):
        if files:
            tracer.json_report(morfs=files, outfile=output, ignore_errors=True)
            report.send({"coverage": {"report": output}})


def analyse(project: Project, report: Report) -> None:
    """Reports on the arcs that earlier runs have traced, and runs none of the project."""
    tracer = coverage.Coverage(data_file=None, branch=True, config_file=False)
    arcs = {project.absolute(path): [(start, end) for start, end in pairs] for path, pairs in project.job.arcs.items()}
    tracer.get_data().add_arcs(arcs)
    report_coverage(project, report, tracer, list(arcs))
