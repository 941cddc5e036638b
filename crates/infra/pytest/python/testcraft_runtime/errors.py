"""Describes an error in one line, with the place in the project where it arose."""

from __future__ import annotations

import dis
from types import TracebackType
from typing import TYPE_CHECKING

from testcraft_runtime.limits import OutOfTime
from testcraft_runtime.project import Project

if TYPE_CHECKING:
    from testcraft_runtime.protocol import ErrorKind, Place, PythonError

_RAISING = {dis.opmap[name] for name in ("RAISE_VARARGS", "RERAISE") if name in dis.opmap}


def tracebacks(error: BaseException) -> list[TracebackType]:
    """Outermost first."""
    found = []
    entry = error.__traceback__
    while entry is not None:
        found.append(entry)
        entry = entry.tb_next
    return found


def file_at(entry: TracebackType) -> str:
    return entry.tb_frame.f_code.co_filename


def is_raise(entry: TracebackType) -> bool:
    """Whether the frame stopped at a `raise` or an `assert` of its own."""
    return entry.tb_frame.f_code.co_code[entry.tb_lasti] in _RAISING


def message_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""


def place_of(project: Project, error: BaseException) -> Place | None:
    if isinstance(error, SyntaxError) and project.owns(error.filename or ""):
        return project.place_at(error.filename or "", error.lineno)
    entries = [entry for entry in tracebacks(error) if project.owns(file_at(entry))]
    return project.place_at(file_at(entries[-1]), entries[-1].tb_lineno) if entries else None


def unwrapped(error: BaseException) -> BaseException:
    """pytest wraps errors of imports in its own."""
    while type(error).__module__.startswith("_pytest") and error.__cause__ is not None:
        error = error.__cause__
    return error


def describe(project: Project, error: BaseException) -> PythonError:
    error = unwrapped(error)
    text = error.msg if isinstance(error, SyntaxError) else message_of(error)
    kind: ErrorKind = "other"
    if isinstance(error, SyntaxError):
        kind = "syntax"
    elif isinstance(error, ModuleNotFoundError):
        kind = "missing_module"
    elif isinstance(error, OutOfTime):
        kind = "hang"
    elif isinstance(error, SystemExit):
        kind = "exit"
    return {
        "kind": kind,
        "name": type(error).__name__,
        "message": str(text).replace(project.job.copy + "/", "").strip().partition("\n")[0][:300],
        "place": place_of(project, error),
    }
