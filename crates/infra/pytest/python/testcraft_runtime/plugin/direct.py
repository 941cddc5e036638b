"""Calls a test that needs no fixture of its own directly. pytest's hooks take many times as long as most such tests.

A failure here only says that the test deserves a real run.
"""

from __future__ import annotations

import inspect
import sys
import unittest
import warnings
from collections.abc import Callable
from typing import Any

import pytest
from _pytest.warnings import catch_warnings_for_item

from testcraft_runtime.project import Project, file_of

_HOOKS = ("pytest_runtest_setup", "pytest_runtest_call", "pytest_runtest_teardown", "pytest_pyfunc_call")
# These fail a test after it has returned.
_LATE_CHECKS = ("pytest_check", "pytest_assume")
_SPECIAL_MARKS = {"filterwarnings", "xfail"}


class _Outcome(unittest.TestResult):
    """Keeps the first error as it was raised."""

    error: BaseException | None = None

    def addError(self, test: object, err: Any) -> None:
        self.error = self.error or err[1]

    addFailure = addError

    def addSubTest(self, test: object, subtest: object, err: Any) -> None:
        self.error = self.error or (err and err[1])


class _Discarded:
    """Stands for the standard streams, as pytest's capture would."""

    encoding = "utf-8"

    def write(self, text: str) -> int:
        return len(text)

    def flush(self) -> None: ...

    def isatty(self) -> bool:
        return False


class DirectCalls:
    """Knows which tests can be called without pytest, and calls them."""

    def __init__(self, project: Project, config: pytest.Config) -> None:
        plugins = (hook.plugin for name in _HOOKS for hook in getattr(config.hook, name).get_hookimpls())
        has_own_hooks = any(project.owns(file_of(inspect.getmodule(plugin))) for plugin in plugins)
        self._is_possible = not has_own_hooks and sys.modules.keys().isdisjoint(_LATE_CHECKS)
        self._filters: list[Any] | None = None
        self._shared: dict[pytest.Item, list[Any] | None] = {}

    def prepare(self, item: Any) -> Callable[[], None] | None:
        """The call, if all that the test needs is set up."""
        if item not in self._shared:
            self._shared[item] = self._shared_fixtures(item)
        shared = self._shared[item]
        if shared is None or (shared and item.parent not in item.session._setupstate.stack):
            return None
        if any(each.cached_result is None or each.cached_result[2] is not None for each in shared):
            return None
        values = {each.argname: each.cached_result[0] for each in shared}
        values.update(item.callspec.params if hasattr(item, "callspec") else ())
        if self._filters is None:
            with catch_warnings_for_item(item.config, item.ihook, "runtest", item):
                self._filters = list(warnings.filters)
        return lambda: self._call(item, values)

    def _shared_fixtures(self, item: Any) -> list[Any] | None:
        """None if it needs more than the rows of its table and fixtures that outlast it."""
        if not self._is_possible or type(item).__name__ not in ("Function", "TestCaseFunction"):
            return None
        marks = {mark.name for mark in item.iter_markers()}
        if inspect.iscoroutinefunction(item.function) or not marks.isdisjoint(_SPECIAL_MARKS):
            return None
        definitions = [item._fixtureinfo.name2fixturedefs.get(name, [None])[-1] for name in item.fixturenames]
        rows = item.callspec.params if hasattr(item, "callspec") else {}
        is_row = [each is not None and each.func.__name__ == "get_direct_param_fixture_func" for each in definitions]
        shared = [(name, each) for name, each, row in zip(item.fixturenames, definitions, is_row) if not row]
        # A fixture's definition asks for `request`, which then is in the list too.
        shared = [(name, each) for name, each in shared if name != "request" or name in item._fixtureinfo.argnames]
        if any(each is None or each.scope == "function" or name in rows for name, each in shared):
            return None
        # Without a class, pytest makes a fixture of that scope anew for each test.
        if item.cls is None and any(each.scope == "class" for _, each in shared):
            return None
        has_set_up = any(hasattr(item.module, name) for name in ("setup", "teardown")) or hasattr(item.cls, "setup")
        return None if has_set_up else [each for _, each in shared]

    def _call(self, item: Any, values: dict[str, Any]) -> None:
        streams: Any = sys.stdout, sys.stderr
        discarded: Any = _Discarded()
        sys.stdout = sys.stderr = discarded
        try:
            with warnings.catch_warnings(record=True):
                filters: Any = warnings.filters
                filters[:] = self._filters or ()
                if item.cls is not None and issubclass(item.cls, unittest.TestCase):
                    outcome = _Outcome()
                    item.cls(item.name)(outcome)
                    if outcome.error is not None:
                        raise outcome.error
                else:
                    function = getattr(item.cls() if item.cls else item.module, item.originalname)
                    function(**{name: values[name] for name in item._fixtureinfo.argnames})
        finally:
            sys.stdout, sys.stderr = streams
