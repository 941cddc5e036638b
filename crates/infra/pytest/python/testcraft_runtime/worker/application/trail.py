"""What a request runs of the project's other modules, where the guards and services stand that turn it away."""

from __future__ import annotations

import contextlib
import functools
import zlib
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from testcraft_runtime import frames
from testcraft_runtime.project import Project
from testcraft_runtime.worker.application.trace import Current

_MAX_LINES = 400
_MAX_ERRORS = 10


@dataclass
class Trail:
    """The lines of one act, in the order in which they first ran."""

    lines: dict[tuple[str, int], None] = field(default_factory=dict)  # each with the name of its module
    errors: list[BaseException] = field(default_factory=list)  # that passed through them

    def recording(self, project: Project) -> contextlib.AbstractContextManager[None]:
        target = project.absolute(project.job.target or "")
        is_wanted = functools.cache(lambda file: project.is_source(file) and file != target)
        return frames.following(is_wanted, self._note, with_lines=True)

    def _note(self, frame: FrameType, event: str, details: Any) -> None:
        if Current.trace is None:
            return
        if event == "line" and len(self.lines) < _MAX_LINES:
            self.lines.setdefault((frame.f_globals.get("__name__", ""), frame.f_lineno))
        elif event == "exception" and len(self.errors) < _MAX_ERRORS:
            self.errors.append(details[1])

    def numbers(self) -> list[int]:
        """One for each line, the same in every process."""
        return sorted(zlib.crc32(f"{module}:{line}".encode()) for module, line in self.lines)
