"""What every run needs: one process, the project's settings, and only the tests that were asked for."""

from __future__ import annotations

import inspect
import os
import pathlib
import random
import re
from collections.abc import Collection, Generator
from typing import TYPE_CHECKING, Any

import pytest

from testcraft_runtime import errors, limits
from testcraft_runtime.job import Report
from testcraft_runtime.project import Project

if TYPE_CHECKING:
    from testcraft_runtime.protocol import PytestSettings

_SECONDS_TO_START = 45
_FIRST_VARIANT = pytest.StashKey[str]()
ROW = type(pytest.param())
_ADDRESS = re.compile(r"0x[0-9a-fA-F]{6,}")
# The fixtures through which pytest calls `setup_method`, `setUpClass` and their kind.
_CALLS_THE_FILE = ("_xunit_", "_unittest_")


def path_of(project: Project, node: pytest.Item | pytest.Collector) -> str:
    return project.relative(str(node.path))


def id_of(project: Project, item: pytest.Item) -> str:
    """The node id from the repository's root, without memory addresses, which change between runs."""
    return variant_of(project, item, item.stash.get(_FIRST_VARIANT, item.nodeid))


def variant_of(project: Project, item: pytest.Item, node_id: str) -> str:
    return f"{path_of(project, item)}::{_ADDRESS.sub('0x', node_id.partition('::')[2])}"


def function_of(item: Any) -> str:
    """The test's id without its file and its parameters."""
    return str(item.nodeid).partition("::")[2].partition("[")[0]


def row_of(project: Project, item: Any) -> int:
    """Which row of its own table a test is. A parametrised fixture gives several variants of each row."""
    if function_of(item) in project.job.undivided:
        return 0
    for mark in (mark for mark in item.own_markers if mark.name == "parametrize" and len(mark.args) > 1):
        names = [name.strip() for name in mark.args[0].split(",")] if isinstance(mark.args[0], str) else mark.args[0]
        given = [getattr(getattr(item, "callspec", None), "params", {}).get(name) for name in names]
        for index, row in enumerate(mark.args[1] if isinstance(mark.args[1], (list, tuple)) else ()):
            values = row.values if isinstance(row, ROW) else [row] if len(names) == 1 else row
            if all(value is other for value, other in zip(values, given)):
                return index
    return 0


def is_fixture_of(fixturedef: Any, files: Collection[str]) -> bool:
    """Whether the fixture runs code of the test files, while one of their tests is set up."""
    home = getattr(getattr(inspect.unwrap(fixturedef.func), "__code__", None), "co_filename", "")
    return home in files or fixturedef.argname.startswith(_CALLS_THE_FILE)


class Plugin:
    """A pytest plugin that reports on a run in the project's copy."""

    def __init__(self, project: Project, report: Report) -> None:
        self._project = project
        self._report = report


class Session(Plugin):
    """A plugin that overrides conflicting options, and selects and orders the tests."""

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None, Any, None]:
        self._report.send({"settings": self._settings(early_config)})
        # pytest-cov would take the tracer from our own measurement, and its `fail_under` is no test.
        if not self._project.job.keeps_pytest_cov:
            early_config.known_args_namespace.cov_source = []
        limits.install_alarm()
        with limits.within(_SECONDS_TO_START, fatal=False):
            outcome = yield
        if outcome.excinfo:
            self._report.send({"startup_error": errors.describe(self._project, outcome.excinfo[1])})

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        overrides: dict[str, object] = {"numprocesses": 0, "dist": "no", "tx": [], "cov_source": [], "maxfail": 0}
        overrides.update(usepdb=False, looponfail=False, stepwise=False, lf=False, reruns=0)
        overrides.update({"forked": False, "json_report": False, "no-testmon": True})
        overrides.update(randomly_reorganize=False, random_order_bucket="none", reverse=False)
        if self._project.job.keeps_pytest_cov:
            del overrides["cov_source"]
        if self._project.job.task == "serve":
            overrides["timeout"] = 0
        for name, value in overrides.items():
            if hasattr(config.option, name):
                setattr(config.option, name, value)
        yield

    def pytest_ignore_collect(self, collection_path: pathlib.Path) -> bool | None:
        return self._project.relative(str(collection_path)) in self._project.job.skipped or None

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        job = self._project.job
        # The variants of a judged test share one id, and stand or fall together.
        first: dict[tuple[str, int], str] = {}
        for item in (item for item in items if path_of(self._project, item) in job.judged):
            row = (item.nodeid.partition("[")[0], row_of(self._project, item))
            item.stash[_FIRST_VARIANT] = first.setdefault(row, item.nodeid)
        if job.order == "reversed":
            items.reverse()
        elif job.order == "shuffled":
            random.Random(len(items)).shuffle(items)
        elif job.order == "watched_first":
            items.sort(key=lambda item: path_of(self._project, item) not in job.watched)
        skipped = set(job.skipped)
        items[:] = [item for item in items if id_of(self._project, item) not in skipped]
        if job.deselected:
            self._deselect(items, set(job.deselected))
        if job.only is not None:
            place = {test: index for index, test in enumerate(job.only)}
            wanted = [item for item in items if id_of(self._project, item) in place]
            items[:] = sorted(wanted, key=lambda item: place[id_of(self._project, item)])

    def _deselect(self, items: list[pytest.Item], deselected: set[str]) -> None:
        tests = [(id_of(self._project, item), item) for item in items]
        left_out = {test for test, _ in tests if test in deselected or test.partition("::")[0] in deselected}
        self._report.send({"deselected": [test for test, _ in tests if test in left_out]})
        items[:] = [item for test, item in tests if test not in left_out]

    def _settings(self, config: pytest.Config) -> PytestSettings:
        root = str(config.rootpath)
        folders = [os.path.normpath(os.path.join(root, path)) for path in config.getini("testpaths")]
        return {
            "test_paths": [self._project.relative(f) for f in folders if self._project.owns(f + os.sep)],
            "file_patterns": list(config.getini("python_files")),
            "function_patterns": list(config.getini("python_functions")),
            "uses_pytest_cov": bool(getattr(config.known_args_namespace, "cov_source", None)),
        }
