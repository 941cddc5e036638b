"""Says which service a fixture lacks, and lets new tests that do not need it run without the fixture."""

from __future__ import annotations

import ast
import inspect
import re
import sys
import textwrap
from collections.abc import Generator
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any, NoReturn

import pytest

from testcraft_runtime import causes, errors, services
from testcraft_runtime.job import Report
from testcraft_runtime.plugin.session import Plugin, path_of
from testcraft_runtime.project import Project, file_of
from testcraft_runtime.services import DJANGO_DATABASE, Lacking

if TYPE_CHECKING:
    from testcraft_runtime.protocol import Violation

_CHANGES_STATE = re.compile(r"setattr|patch|putenv|environ\.(update|setdefault|pop)|override|configure|register")


class _LeftOut:
    """The value of a fixture that was left out. Whatever uses it fails, for the same reason."""

    def __init__(self, cause: Violation) -> None:
        self._cause = cause

    def __getattr__(self, name: str) -> NoReturn:
        if not name.startswith("_"):
            Lacking.cause = self._cause
            sys.audit(services.UNAVAILABLE, self._cause)
        raise AttributeError(name)


class MissingServices(Plugin):
    """A plugin that leaves out an autouse fixture which fails for want of a service.

    The project's own tests still fail then. So does a new one that needs the service, since that stays cut off.
    """

    def __init__(self, project: Project, report: Report) -> None:
        super().__init__(project, report)
        self._left_out: dict[str, Exception] = {}
        self._reported: set[str] = set()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Generator[None, Any, None]:
        name, item, Lacking.cause = fixturedef.argname, request._pyfuncitem, None
        self._left_out.pop(name, None)
        outcome = yield
        error = outcome.excinfo and outcome.excinfo[1]
        cause = self._cause_of(error) if isinstance(error, Exception) else None
        goes_on = cause is not None and self._has_new_tests() and _is_automatic(name, item)
        goes_on = goes_on and _keeps_to_its_service(fixturedef.func, self._project)
        if isinstance(error, Exception) and cause is None and name == DJANGO_DATABASE:
            cause = Lacking.cause = causes.failed_migration(self._project, error, "manage.py migrate")
        if cause is None:
            return
        if goes_on:
            self._left_out[name], value = error, _LeftOut(cause)
            fixturedef.cached_result = value, fixturedef.cache_key(request), None
            outcome.force_result(value)
        self._tell(f"the fixture `{name}`", cause, error, is_left_out=goes_on)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        Lacking.cause = None
        for name in () if self._is_new(item) else getattr(item, "fixturenames", ()):
            if name in self._left_out:
                raise self._left_out[name]

    def pytest_exception_interact(self, node: Any, call: pytest.CallInfo[Any]) -> None:
        is_own_failure = call.when == "call" and not self._has_new_tests()
        if call.excinfo and is_own_failure and (cause := self._cause_of(call.excinfo.value)):
            self._tell("an existing test", cause, call.excinfo.value, is_left_out=False)

    def _cause_of(self, error: BaseException) -> Violation | None:
        return Lacking.cause or causes.missing_service(self._project, error)

    def _tell(self, who: str, cause: Violation, error: BaseException, *, is_left_out: bool) -> None:
        what = f"{who} {cause['what']}"
        if what not in self._reported:
            self._reported.add(what)
            place = cause["place"] or errors.place_of(self._project, error)
            violation: Violation = {"what": what, "allow": cause["allow"], "place": place}
            self._report.send({"unmet_need": {"cause": violation, "is_left_out": is_left_out}})

    def _has_new_tests(self) -> bool:
        return self._project.job.has_only_new_tests or bool(self._project.job.watched)

    def _is_new(self, item: pytest.Item) -> bool:
        return self._project.job.has_only_new_tests or path_of(self._project, item) in self._project.job.watched


def _keeps_to_its_service(fixture: Any, project: Project) -> bool:
    """Whether the project's code does the same without the fixture. If not, no run here shows what a test will do."""
    function = inspect.unwrap(fixture)
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
    except (OSError, TypeError, SyntaxError):
        return False
    for node in ast.walk(tree):
        is_stored = isinstance(node, (ast.Attribute, ast.Subscript)) and not isinstance(node.ctx, ast.Load)
        if is_stored or isinstance(node, (ast.Global, ast.Import, ast.ImportFrom, ast.arg)):
            return False
        if isinstance(node, ast.Call) and _CHANGES_STATE.search(ast.unparse(node.func)):
            return False
        value = function.__globals__.get(node.id) if isinstance(node, ast.Name) else None
        is_named = isinstance(value, (ModuleType, type, FunctionType))
        if not isinstance(value, (str, int, type(None))) and (
            not is_named or project.owns(file_of(inspect.getmodule(value)))
        ):
            return False
    return True


def _is_automatic(fixture: str, item: Any) -> bool:
    """Whether it is an autouse fixture, or one that such a fixture asks for."""
    known = {name: found[-1] for name, found in item._fixtureinfo.name2fixturedefs.items()}
    asked_for = {
        *item._fixtureinfo.argnames,
        *(name for mark in item.iter_markers("usefixtures") for name in mark.args),
    }
    names = [name for name in item._fixtureinfo.initialnames if name in known]
    names = [name for name in names if name not in asked_for or getattr(known[name], "_autouse", False)]
    for name in names:
        names += [need for need in known[name].argnames if need in known and need not in names]
    return fixture in names and fixture != DJANGO_DATABASE
