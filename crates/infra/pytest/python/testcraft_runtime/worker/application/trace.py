"""What the act of the running case asks of the application, as the recipes' hooks note it."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from testcraft_runtime.mutation import probes
from testcraft_runtime.project import stack

if TYPE_CHECKING:
    from testcraft_runtime.worker.application.tables import Row, Table

_MAX_NOTES = 80


@dataclass
class Trace:
    """The notes of one act. Each holds the library's own object, since most are never looked at."""

    target: str  # the file of the module under test
    rows: list[Row]  # as they were before the act
    written: dict[Table, None] = field(default_factory=dict)
    notes: dict[str, list[tuple[Any, list[int]]]] = field(default_factory=dict)

    def note(self, kind: str, subject: object, made_at: Sequence[int] = ()) -> None:
        """Keeps `subject` with the lines of the module that are running, or else with those that made it."""
        known = self.notes.setdefault(kind, [])
        if len(known) < _MAX_NOTES:
            known.append((subject, self.running_lines() or list(made_at)))

    def running_lines(self) -> list[int]:
        return [frame.f_lineno for frame in stack(sys._getframe(1)) if frame.f_code.co_filename == self.target][:2]

    def of(self, kind: str) -> list[tuple[Any, list[int]]]:
        return self.notes.get(kind, [])


class Current:
    """The trace that is being taken. There is none outside an act, or under a mutant."""

    trace: Trace | None = None


def note(kind: str, subject: object) -> None:
    if Current.trace is not None:
        Current.trace.note(kind, subject)


def note_keys(mapping: type, is_own: Callable[[str], bool], part_of: Callable[[Any], str]) -> None:
    """From now on, notes each key that the project's code looks up in a request's mappings of that class."""

    def noting(original: Any) -> Any:
        def look_up(self: Any, key: object, *args: Any, **kwargs: Any) -> Any:
            if Current.trace is not None and isinstance(key, str) and is_own(_calling_file()):
                Current.trace.note("key", (part_of(self), key))
            return original(self, key, *args, **kwargs)

        return look_up

    for method in filter(functools.partial(hasattr, mapping), ("get", "getlist", "__getitem__", "__contains__")):
        setattr(mapping, method, noting(getattr(mapping, method)))


def _calling_file() -> str:
    """The module under test does its look-ups through the probes."""
    files = (frame.f_code.co_filename for frame in stack(sys._getframe(2)))
    return next((file for file in files if file != probes.__file__), "")


def note_calls(owner: type, method: str, kind: str, subject: Callable[..., object] = lambda self, *_: self) -> None:
    """From now on, notes each call of the method. `subject` takes its positional arguments."""
    original = getattr(owner, method)

    def noting(*args: Any, **kwargs: Any) -> Any:
        note(kind, subject(*args))
        return original(*args, **kwargs)

    noting.__wrapped__ = original  # type: ignore[attr-defined]
    setattr(owner, method, noting)
