"""Tells a thread that a test leaves running from a library's pool, which only waits for more work."""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
import time
import traceback
import weakref
from types import FrameType
from typing import Any

from testcraft_runtime.project import Project, stack

_SECONDS_TO_SETTLE = 0.15
_SECONDS_TO_WAKE = 0.003
# More than any pool holds: something starts one with each call.
_MAX_IDLE = 64
_now, _sleep = time.perf_counter, time.sleep  # before the clock is stopped
_started_by_the_project: weakref.WeakSet[threading.Thread] = weakref.WeakSet()


class Threads:
    """Remembers which threads were alive when it was made, to find those that are added."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._harmless = set(threading.enumerate())
        self._most = len(self._harmless) + _MAX_IDLE
        self._has_waited = False
        _note_starters(project)

    def any_left_running(self) -> bool:
        if self._harmless.issuperset(threading.enumerate()):
            return False
        # One that was told to stop, as a closed database's is, needs a moment to do so.
        deadline = _now() + _SECONDS_TO_SETTLE * (not self._has_waited)
        while (is_left := self._has_busy_thread()) and _now() < deadline:
            _sleep(0.001)
        self._has_waited = is_left
        return is_left

    def _has_busy_thread(self) -> bool:
        alive = set(threading.enumerate())
        self._harmless &= alive
        self._harmless.update(filter(self._is_idle_worker, alive - self._harmless) if len(alive) <= self._most else ())
        return bool(alive - self._harmless)

    def _is_idle_worker(self, thread: threading.Thread) -> bool:
        """A timer or a scheduler waits too, but for the time to run the project's code."""
        frames = _stack_of(thread)
        is_the_projects = any(self._project.owns(frame.f_code.co_filename) for frame in frames)
        return _waits_for_work(frames) and not is_the_projects and thread not in _started_by_the_project


def at_work() -> set[threading.Thread]:
    others = set(threading.enumerate()) - {threading.current_thread()}
    return {thread for thread in others if not _waits_for_work(_stack_of(thread))}


def still_at_work(apart_from: set[threading.Thread]) -> set[threading.Thread]:
    """Gives whatever was handed to another thread a moment to finish."""
    deadline = _now() + _SECONDS_TO_SETTLE
    while threading.active_count() > 1:
        _sleep(_SECONDS_TO_WAKE)
        busy = at_work() - apart_from
        if not busy or _now() > deadline:
            return busy
    return set()


def _stack_of(thread: threading.Thread) -> list[FrameType]:
    return list(stack(sys._current_frames().get(thread.ident or 0)))


def _waits_for_work(frames: list[FrameType]) -> bool:
    if any(frame.f_globals.get("__name__") == "queue" for frame in frames):
        return True
    # On a queue that is written in C.
    return any(".get(" in (traceback.extract_stack(top, 1)[0].line or "") for top in frames[:1])


@functools.cache
def _note_starters(project: Project) -> None:
    kind: Any = threading.Thread
    start = kind.start

    @functools.wraps(start)
    def noted_start(thread: threading.Thread) -> None:
        if project.owns(sys._getframe(1).f_code.co_filename):
            with contextlib.suppress(TypeError):  # its class is not hashable
                _started_by_the_project.add(thread)
        start(thread)

    kind.start = noted_start
