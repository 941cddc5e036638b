"""Finds the programming errors that a broad handler hides: a misspelt name, an attribute that nothing has."""

from __future__ import annotations

import ast
import contextlib
import difflib
import functools
import linecache
from collections.abc import Iterable
from types import FrameType, ModuleType
from typing import Any

from testcraft_runtime import errors, frames
from testcraft_runtime.project import RUNTIME, Project
from testcraft_runtime.syntax import nodes_in, parse

_KINDS = (AttributeError, NameError)
_BROAD = {"Exception", "BaseException"}
_TYPO_SIMILARITY = 0.8
_MAX_NOTICED = 50


def recording(project: Project, noticed: list[BaseException]) -> contextlib.AbstractContextManager[None]:
    """Adds each such error in the project's code to `noticed`, even if it is handled. Too slow for every run."""

    def note(_: FrameType, event: str, details: Any) -> None:
        if event == "exception" and isinstance(details[1], _KINDS) and len(noticed) < _MAX_NOTICED:
            noticed.append(details[1])

    return frames.following(functools.cache(project.is_source), note)


def hidden_among(handled: Iterable[BaseException], project: Project) -> BaseException | None:
    """The first failed look-up in the project's own code that a handler of every error took."""
    for error in handled:
        entries = errors.tracebacks(error) if isinstance(error, _KINDS) else []
        if not entries or not project.is_source(errors.file_at(entries[-1])):
            continue
        handler = errors.file_at(entries[0])
        is_meant = errors.is_raise(entries[-1]) or handler.startswith(RUNTIME)
        kinds = frozenset(base.__name__ for base in type(error).__mro__)
        if not is_meant and _is_handled_broadly(handler, entries[0].tb_lineno or 0, kinds):
            return error
    return None


def wraps_a_misfit(error: BaseException) -> bool:
    """Whether a handler of every error raised it for an argument of the wrong type, which no caller would pass."""
    cause = error.__cause__ or error.__context__
    entries = errors.tracebacks(cause) if isinstance(cause, (TypeError, AttributeError)) else []
    if not entries or errors.is_raise(entries[-1]):
        return False
    kinds = frozenset(base.__name__ for base in type(cause).__mro__)
    return _is_handled_broadly(errors.file_at(entries[0]), entries[0].tb_lineno or 0, kinds)


def is_independent_of_input(error: BaseException) -> bool:
    """False if an argument of the wrong type, such as None, may have caused the error."""
    if isinstance(error, NameError):
        return True
    owner, name = getattr(error, "obj", None), getattr(error, "name", None)
    if owner is None or not isinstance(name, str):
        return False
    if isinstance(owner, ModuleType):
        return name not in vars(owner)  # or else a test had taken it away
    is_the_codes = errors.tracebacks(error)[-1].tb_frame.f_locals.get("self") is owner
    return is_the_codes or bool(difflib.get_close_matches(name, dir(type(owner)), 1, _TYPO_SIMILARITY))


@functools.cache
def _is_handled_broadly(filename: str, line: int, kinds: frozenset[str]) -> bool:
    tree = parse("".join(linecache.getlines(filename)))
    blocks: list[Any] = [node for node in ast.walk(tree) if hasattr(node, "handlers") or isinstance(node, ast.With)]
    around = [node for node in blocks if node.body[0].lineno <= line <= node.body[-1].end_lineno]
    for handled in (names for node in reversed(around) for names in _handled_by(node)):
        if not handled.isdisjoint(kinds):
            return handled.isdisjoint(kinds - _BROAD)
    return False


def _handled_by(block: Any) -> list[set[str]]:
    """The names in each `except` clause, or in `suppress`."""
    if isinstance(block, ast.With):
        clauses = [item.context_expr for item in block.items if "suppress" in ast.unparse(item.context_expr)]
    else:
        clauses = [handler.type or ast.Name("BaseException") for handler in block.handlers]
    return [{node.id for node in nodes_in(clause, ast.Name)} for clause in clauses]
