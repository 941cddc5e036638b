"""A pytest plugin that reports each test's outcome and the run's coverage, for the order that `pytest.rs` writes."""

from __future__ import annotations

import glob
import json
import os
from collections.abc import Generator
from typing import Any

import pytest

# Taken out of the environment, so that a test which starts pytest itself does not inherit it.
_ORDER: Any = json.loads(os.environ.pop("TESTCRAFT_QA_ORDER"))
_LONGEST_MESSAGE = 4000
_NOT_SOURCE = ("tests/*", "*/conftest.py", "setup.py")
_tests: dict[str, dict[str, Any]] = {}
_uncollected: list[str] = []
_files: dict[str, str] = {}


def _start_coverage() -> Any:
    """On import, which is before any conftest's. The project's own settings apply."""
    import coverage

    configured = coverage.Coverage(data_file=None).get_option
    names_its_source = configured("run:source") or configured("run:include") or configured("run:source_pkgs")
    measurement = coverage.Coverage(data_file=None, branch=True, source=None if names_its_source else _ORDER["roots"])
    measurement.set_option("run:disable_warnings", ["no-data-collected", "module-not-imported", "module-not-measured"])
    measurement.start()
    return measurement


_coverage = _start_coverage() if _ORDER["coverage"] else None


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, Any, None]:
    early_config.known_args_namespace.cov_source = []  # pytest-cov would take the tracer
    yield


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, Any, None]:
    # Workers and forks would not be measured, another plugin's reruns would hide a flaky test, and testmon skips tests.
    overrides = {"numprocesses": 0, "dist": "no", "tx": [], "cov_source": [], "reruns": 0, "maxfail": 0}
    for name, value in {**overrides, "forked": False, "no-testmon": True}.items():
        if hasattr(config.option, name):
            setattr(config.option, name, value)
    yield


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    _files.update({item.nodeid: str(item.path) for item in items})
    if _ORDER["shard"]:
        index, count = _ORDER["shard"]
        own = set(sorted(set(_files.values()))[index - 1 :: count])
        items[:] = [item for item in items if str(item.path) in own]


def pytest_collectreport(report: pytest.CollectReport) -> None:
    if report.failed:
        cause = report.longreprtext.strip().rpartition("\n")[2].removeprefix("E ").strip()
        _uncollected.append(f"{report.nodeid} cannot be collected: {cause}")


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    test = _tests.setdefault(report.nodeid, {"outcome": "skipped", "seconds": 0.0, "message": ""})
    test.update(file=_files.get(report.nodeid, ""), name=report.nodeid.partition("::")[2])
    test["seconds"] += report.duration
    if test["outcome"] != "failed" and report.failed:
        crash = getattr(report.longrepr, "reprcrash", None)
        test.update(outcome="failed", message=(crash.message if crash else report.longreprtext)[:_LONGEST_MESSAGE])
    elif test["outcome"] != "failed" and report.when == "call":
        test["outcome"] = "passed" if report.passed and not hasattr(report, "wasxfail") else "skipped"


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish() -> None:
    with open(_ORDER["results"], "w", encoding="utf-8", errors="replace") as results:
        json.dump({"tests": list(_tests.values()), "uncollected": _uncollected}, results, ensure_ascii=False)
    if _coverage:
        from coverage import CoverageException

        _coverage.stop()
        try:
            _coverage.get_data()  # otherwise a project's `[paths]` are applied before anything has been collected
            omitted = [
                *(_coverage.get_option("report:omit") or ()),
                *_NOT_SOURCE,
                *map(glob.escape, set(_files.values())),
            ]
            _coverage.json_report(outfile=_ORDER["coverage"], omit=omitted, ignore_errors=True)
        except CoverageException as error:
            print(f"\nno coverage: {error}")
