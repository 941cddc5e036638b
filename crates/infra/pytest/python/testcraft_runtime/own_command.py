"""Runs `manage.py test` or `python -m unittest` itself, without pytest, and reports how the new tests end."""

from __future__ import annotations

import gc
import os
import runpy
import sys
import time
import unittest
from typing import TYPE_CHECKING, Any

from testcraft_runtime import errors, services
from testcraft_runtime.job import Report
from testcraft_runtime.postgres import drivers
from testcraft_runtime.postgres.drivers import Target
from testcraft_runtime.project import Project, file_of

if TYPE_CHECKING:
    from testcraft_runtime.postgres.stand_in import StandIn
    from testcraft_runtime.protocol import TestResult

_now = time.perf_counter  # before a test stops the clock


def run(project: Project, report: Report) -> int:
    """The job's arguments are those that would follow `python`. Returns the exit status."""
    gc.enable()
    _report_tests(project, report)
    _stand_in_for_postgresql(project)
    arguments = project.job.args
    sys.path.insert(0, os.getcwd())
    try:
        if arguments[0] == "-m":
            sys.argv = arguments[1:]
            runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
        else:
            sys.argv = list(arguments)
            runpy.run_path(os.path.abspath(arguments[0]), run_name="__main__")
    except SystemExit as ending:
        return int(bool(ending.code))
    except BaseException as error:
        report.send({"startup_error": errors.describe(project, error)})
        return 1
    return 0


def _stand_in_for_postgresql(project: Project) -> None:
    """The gates have judged already which database a new test uses."""
    started: list[StandIn] = []

    def choose(target: Target) -> Target | None:
        from testcraft_runtime.postgres.stand_in import StandIn

        if services.is_allowed(project.job, (target.host, target.port)):
            return None
        started.extend([] if started else [StandIn(project, target, [], lambda *_: None)])
        return started[0].provide(target)

    drivers.redirect(choose)


def _report_tests(project: Project, report: Report) -> None:
    """Listens at the test and not at the result, since a project may bring its own runner."""
    test_case: Any = unittest.TestCase
    run_test = test_case.run

    def run_and_report(test: Any, result: Any = None) -> Any:
        def counts() -> tuple[int, int]:
            failed = sum(len(getattr(result, name, ())) for name in ("errors", "failures", "unexpectedSuccesses"))
            return failed, sum(len(getattr(result, name, ())) for name in ("skipped", "expectedFailures"))

        before, started = counts(), _now()
        returned = run_test(test, result)
        (failed, skipped), file = counts(), file_of(sys.modules.get(type(test).__module__))
        if project.owns(file):
            name = f"{project.relative(file)}::{type(test).__name__}::{test._testMethodName}"
            record: TestResult = {
                "id": name, "variant": name, "row": 0, "error": None, "seconds": _now() - started,
                "outcome": "failed" if failed > before[0] else "skipped" if skipped > before[1] else "passed",
                "violation": None, "leftover": None,
            }  # fmt: skip
            report.send({"test": record})
        return returned

    test_case.run = run_and_report
