"""Reports each failure in full: what was raised, where, from what, and which values differed."""

from __future__ import annotations

import doctest
import itertools
import linecache
import traceback
from collections.abc import Generator
from types import ModuleType, TracebackType
from typing import Any, cast

import pytest

from testcraft_runtime import errors
from testcraft_runtime.plugin.session import Plugin, id_of, path_of
from testcraft_runtime.protocol import ErrorDetails, Phase
from testcraft_runtime.repair import installed

_LONGEST_TEXT = 4000
_MAX_FRAMES = 40
_MAX_CAUSES = 3
_EQUALITY_CHECKS = {"assertEqual", "assertEquals", "assertMultiLineEqual", "_baseAssertEqual"}
# A mock's checks, each with the attribute that holds the call that it compares.
_MOCK_CHECKS = {"assert_called_with": "call_args", "assert_awaited_with": "await_args"}


class Failures(Plugin):
    """A plugin that sends a `failure` record for each error of a test, a collection or the start-up."""

    _compared: tuple[str, str] | None = None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo:
            error = outcome.excinfo[1]
            self._send(self._project.relative(str(getattr(error, "path", ""))), "startup", error)

    def pytest_runtest_logstart(self) -> None:
        self._compared = None

    def pytest_assertrepr_compare(self, op: str, left: object, right: object) -> None:
        self._compared = _shown(left, right) if op == "==" else None

    def pytest_exception_interact(self, node: Any, call: pytest.CallInfo[Any], report: Any) -> None:
        if call.excinfo is None:
            return
        if not isinstance(node, pytest.Item):
            self._send(path_of(self._project, node), "collection", call.excinfo.value)
            return
        phase = cast(Phase, "subtest" if hasattr(report, "context") else call.when)
        error: Any = call.excinfo.value
        if type(error).__name__ == "MultipleDoctestFailures":
            error = error.failures[0]
        if isinstance(error, doctest.UnexpectedException):
            error = error.exc_info[1]
        self._send(id_of(self._project, node), phase, error)

    def _send(self, test: str, phase: Phase, error: BaseException) -> None:
        details = self._details(errors.unwrapped(error), _MAX_CAUSES)
        self._report.send({"failure": {"id": test, "phase": phase, "details": details}})

    def _details(self, error: BaseException, causes: int) -> ErrorDetails:
        entries = errors.tracebacks(error)
        places = [(errors.file_at(entry), entry.tb_lineno or 0, entry.tb_frame.f_code.co_name) for entry in entries]
        if isinstance(error, SyntaxError):
            places.append((error.filename or "", error.lineno or 0, "<module>"))
        if isinstance(error, doctest.DocTestFailure) and error.test.lineno is not None:
            places.append((error.test.filename or "", error.test.lineno + error.example.lineno + 1, error.test.name))
        own = [entry for entry in entries if self._project.owns(errors.file_at(entry))]
        in_project = [(*place, None) for place in places if self._project.owns(place[0])][-_MAX_FRAMES:]
        is_foreign = bool(entries) and not self._project.owns(places[-1][0])
        cause = error.__cause__ or error.__context__
        message = _message(error).replace(self._project.job.copy + "/", "").strip()[:_LONGEST_TEXT]
        relative, frames = self._project.relative, traceback.StackSummary.from_list(in_project)
        steps = [f"{relative(frame.filename)}:{frame.lineno}: in {frame.name}\n    {frame.line}\n" for frame in frames]
        return {
            "name": type(error).__name__,
            "message": message,
            "frames": [{"path": relative(file), "line": line, "function": name} for file, line, name, _ in in_project],
            "raised_in": str(entries[-1].tb_frame.f_globals.get("__name__")) if is_foreign else None,
            "cause": self._details(cause, causes - 1) if cause is not None and causes else None,
            "compared": self._sides(error),
            "expression": _expression_at(own[-1]) if own else None,
            "lookup": installed.look_up(self._project, error, message, own[-1] if own else None),
            "trace": "".join(steps) + _marked(type(error).__name__, message),
        }

    def _sides(self, error: BaseException) -> tuple[str, str] | None:
        if isinstance(error, doctest.DocTestFailure):
            return (error.got, error.example.want) if len(error.got) <= _LONGEST_TEXT else None
        if not isinstance(error, AssertionError):
            return None
        frames = [entry.tb_frame for entry in errors.tracebacks(error)]
        for frame in frames:
            names, latest = frame.f_locals, _MOCK_CHECKS.get(frame.f_code.co_name)
            if latest and (actual := getattr(names.get("self"), latest, None)) is not None:
                expected = type(actual)((names.get("args", ()), names.get("kwargs", {})), two=True)
                return _shown(actual, expected)
        checks = [frame.f_locals for frame in frames if frame.f_code.co_name in _EQUALITY_CHECKS]
        sides = [names for names in checks if "first" in names and "second" in names]
        return _shown(sides[0]["first"], sides[0]["second"]) if sides else self._compared


def _message(error: BaseException) -> str:
    if isinstance(error, SyntaxError):
        return str(error.msg)
    if isinstance(error, pytest.FixtureLookupError):
        return error.msg or f"fixture '{error.argname}' not found"
    if isinstance(error, doctest.DocTestFailure):
        return f"{error.example.source.strip()} gives {error.got.strip()}, not {error.example.want.strip()}"
    # A `__getattr__` often gives only the name, where Python would also say whose it is.
    if isinstance(error, AttributeError) and error.args == (name := getattr(error, "name", None),):
        owner = getattr(error, "obj", None)
        whose = f"module '{owner.__name__}'" if isinstance(owner, ModuleType) else f"'{type(owner).__name__}' object"
        return f"{whose} has no attribute '{name}'"
    return errors.message_of(error)


def _expression_at(entry: TracebackType) -> str | None:
    positions: Any = getattr(entry.tb_frame.f_code, "co_positions", tuple)()
    span: Any = next(itertools.islice(positions, entry.tb_lasti // 2, None), (None,))
    if None in span:
        return None
    line, end_line, column, end_column = span
    lines = [text.encode() for text in linecache.getlines(errors.file_at(entry))[line - 1 : end_line]]
    text = b"".join([*lines[:-1], *(last[:end_column] for last in lines[-1:])])[column:]
    return text.decode(errors="replace")[:_LONGEST_TEXT]


def _marked(name: str, message: str) -> str:
    return "\n".join(f"E   {line}" for line in f"{name}: {message}".splitlines())


def _shown(left: object, right: object) -> tuple[str, str] | None:
    try:
        sides = repr(left), repr(right)
    except Exception:
        return None
    return sides if max(map(len, sides)) <= _LONGEST_TEXT else None
