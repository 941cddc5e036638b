"""A pytest plugin that reports each test's outcome and the run's coverage, for the order that `pytest.rs` writes."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict

import pytest

if TYPE_CHECKING:
    from testcraft_qa_coverage import Measurement


class Order(TypedDict):
    """The content of `order.json`."""

    measures: bool
    modules: dict[str, str]  # the import name of each source file
    shard: list[int] | None  # the index, from 1, and the count


class Result(TypedDict):
    """One test in `results.json`."""

    file: str
    name: str
    outcome: Literal["passed", "failed", "skipped"]
    seconds: float
    message: str
    failed_tries: int


class Results(TypedDict):
    """The content of `results.json`."""

    tests: list[Result]
    problems: list[str]
    omitted: dict[str, str]  # the reason for each source file that coverage leaves out


_FOLDER = Path(__file__).parent
_ORDER: Order = json.loads((_FOLDER / "order.json").read_bytes())
_LONGEST_MESSAGE = 4000
# The outcomes that plugins give to a failure which they are going to retry.
_RETRIED = ("rerun", "retried")
_tests: dict[str, Result] = {}
_problems: list[str] = []
_files: dict[str, str] = {}
_test_files: set[str] = set()
_failures: Counter[str] = Counter()
_retries: Counter[str] = Counter()
_measurement: Measurement | None = None
_root = Path()


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    """The first hook of all, which is before any conftest or installed plugin imports the project."""
    global _measurement, _root
    config: Any = pluginmanager.get_plugin("pytestconfig")
    _root = config.rootpath
    if _ORDER["measures"] and not _measurement:
        from testcraft_qa_coverage import Measurement

        modules = {os.fsdecode(path.encode()): name for path, name in _ORDER["modules"].items()}
        _measurement = Measurement(config, modules, _FOLDER)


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


def pytest_itemcollected(item: pytest.Item) -> None:
    # A module with doctests is still source.
    if isinstance(item, pytest.Function):
        _test_files.add(str(item.path))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    _files.update({item.nodeid: str(item.path) for item in items})
    if _ORDER["shard"]:
        index, count = _ORDER["shard"]
        in_shard = set(sorted(set(_files.values()))[index - 1 :: count])
        items[:] = [item for item in items if str(item.path) in in_shard]


def pytest_collectreport(report: pytest.CollectReport) -> None:
    if report.failed:
        cause = report.longreprtext.strip().rpartition("\n")[2].removeprefix("E ").strip()
        _problems.append(f"{report.nodeid} cannot be collected: {cause}")
    elif report.skipped and (_ORDER["shard"] or [1])[0] == 1:
        # pytest counts a whole module that is skipped as one test.
        _files[report.nodeid] = str(_root / report.nodeid.partition("::")[0])
        _test(report.nodeid)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport() -> Generator[None, Any, None]:
    """Sees each try of a test that is marked as flaky, also those that its plugin never reports."""
    report = (yield).get_result()
    _failures[report.nodeid] += report.failed


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    test = _test(report.nodeid)
    test["seconds"] += report.duration
    if report.outcome in _RETRIED:
        _retries[report.nodeid] += 1
    elif test["outcome"] != "failed" and report.failed:
        crash = getattr(report.longrepr, "reprcrash", None)
        test["outcome"] = "failed"
        test["message"] = (crash.message if crash else report.longreprtext)[:_LONGEST_MESSAGE]
    elif test["outcome"] != "failed" and report.when == "call":
        test["outcome"] = "passed" if report.passed and not hasattr(report, "wasxfail") else "skipped"


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish() -> None:
    omitted: dict[str, str] = {}
    if _measurement:
        omitted = _measurement.report(_test_files, is_partial=bool(_ORDER["shard"]))
        _problems.extend(_measurement.problems)
    omitted.update(dict.fromkeys(_test_files, "test_support"))
    for nodeid, test in _tests.items():
        test["failed_tries"] = max(_failures[nodeid], _retries[nodeid])
    results: Results = {
        "tests": list(_tests.values()),
        "problems": _problems,
        "omitted": {_as_text(path): reason for path, reason in omitted.items()},
    }
    (_FOLDER / "results.json").write_bytes(json.dumps(results, ensure_ascii=False).encode(errors="replace"))


def _test(nodeid: str) -> Result:
    file, name = _as_text(_files.get(nodeid, "")), nodeid.partition("::")[2]
    new: Result = {"file": file, "name": name, "outcome": "skipped", "seconds": 0.0, "message": "", "failed_tries": 0}
    return _tests.setdefault(nodeid, new)


def _as_text(path: str) -> str:
    """In an ASCII locale, Python holds a name's other bytes as surrogates."""
    return os.fsencode(path).decode(errors="replace")
