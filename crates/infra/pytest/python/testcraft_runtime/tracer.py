"""Starts coverage.py on the project's copy."""

from __future__ import annotations

import os
from importlib.util import find_spec

import coverage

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


def arcs_of(tracer: coverage.Coverage) -> dict[str, list[tuple[int, int]]]:
    tracer.stop()
    data = tracer.get_data()
    return {file: data.arcs(file) or [] for file in data.measured_files()}
