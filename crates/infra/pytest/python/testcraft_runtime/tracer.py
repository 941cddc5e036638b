"""Starts coverage.py on the project's copy."""

from __future__ import annotations

import os
from importlib.util import find_spec
from typing import Any

import coverage
import coverage.collector

from testcraft_runtime import watch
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
