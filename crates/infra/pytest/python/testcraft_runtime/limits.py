"""Time and memory limits for one run of code that may never end."""

from __future__ import annotations

import contextlib
import itertools
import os
import pickle
import resource
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from types import FrameType
from typing import TypeVar

from testcraft_runtime.project import package_of, stack

Result = TypeVar("Result")

_MAX_ALARMS = 2
_SPARE_MEMORY = 1 << 30
_NOTABLE_WAIT = 0.1
_IMPORTERS = {"importlib", "_frozen_importlib"}
_COMPILERS = {"numba", "llvmlite", "jax", "pyximport"}
_is_paused: bool | None = None
_open, _read, _close = os.open, os.read, os.close  # before a test patches them


class _Limit:
    """The time limit that is in force."""

    seconds = 0.0
    is_fatal = False
    waited: float | None = None  # seconds spent waiting for a core before the limit was set; None in a search
    modules = 0  # how many were loaded by then
    spare = 0.0  # the seconds that loading may still add
    seconds_to_load = 0.0  # what `spare` starts from


class OutOfTime(BaseException):
    """Not an Exception, so that the code under test does not swallow it."""


def _on_alarm(_: int, frame: FrameType | None) -> None:
    if not _is_paused and not _was_kept_waiting() and not _is_loading(frame):
        raise OutOfTime(f"it takes longer than {round(_Limit.seconds, 1):g} s")


def _was_kept_waiting() -> bool:
    """Extends the limit by the time spent waiting for a core, so that a busy machine is not taken for a hang."""
    if _Limit.waited is None or (waited := _seconds_waited()) - _Limit.waited < _Limit.seconds * _NOTABLE_WAIT:
        return False
    signal.setitimer(signal.ITIMER_REAL, waited - _Limit.waited, _Limit.seconds)
    _Limit.waited = waited
    return True


def _is_loading(frame: FrameType | None) -> bool:
    """Extends the limit while imports make progress or a just-in-time compiler works. Both are slow only once."""
    packages = set(map(package_of, stack(frame)))
    is_importing = len(sys.modules) != _Limit.modules and not packages.isdisjoint(_IMPORTERS)
    if _Limit.spare <= 0 or not (is_importing or not packages.isdisjoint(_COMPILERS)):
        return False
    more = max(_Limit.seconds, 1.0)
    _Limit.modules, _Limit.spare = len(sys.modules), _Limit.spare - more
    signal.setitimer(signal.ITIMER_REAL, more, _Limit.seconds)
    signal.setitimer(signal.ITIMER_PROF, (more + 1) * _Limit.is_fatal)
    return True


def _seconds_waited() -> float:
    try:
        descriptor = _open("/proc/self/schedstat", os.O_RDONLY)
    except OSError:
        return 0.0
    try:
        return int(_read(descriptor, 100).split()[1]) / 1e9
    finally:
        _close(descriptor)


def allow_for_loading(seconds: float) -> None:
    """Lets imports that are still making progress extend each limit by up to `seconds`."""
    _Limit.seconds_to_load = seconds


def install_alarm(handler: Callable[[int, FrameType | None], None] = _on_alarm) -> None:
    signal.signal(signal.SIGALRM, handler)
    signal.signal(signal.SIGPROF, signal.SIG_DFL)


def install_strict_alarm() -> None:
    """As `install_alarm`, but code that swallows the alarm again and again loses the process."""
    alarms = itertools.count(1)

    def on_alarm(*_: object) -> None:
        if next(alarms) > _MAX_ALARMS:
            os._exit(1)
        raise OutOfTime

    install_alarm(on_alarm)


@contextlib.contextmanager
def within(seconds: float, *, fatal: bool = True) -> Iterator[None]:
    """Raises OutOfTime after `seconds`. If `fatal`, code that ignores it loses the process."""
    _Limit.seconds, _Limit.is_fatal, _Limit.waited = seconds, fatal, _seconds_waited()
    _Limit.modules, _Limit.spare = len(sys.modules), _Limit.seconds_to_load
    _start_timers()
    try:
        yield
    finally:
        _stop_timers()


@contextlib.contextmanager
def roughly(seconds: float) -> Iterator[None]:
    """As `within`, but a busy machine gets no allowance, which takes longer to work out than many a test."""
    _Limit.seconds, _Limit.is_fatal, _Limit.waited, _Limit.spare = seconds, True, None, 0.0
    _start_timers()
    try:
        yield
    finally:
        _stop_timers()


def _start_timers() -> None:
    signal.setitimer(signal.ITIMER_REAL, _Limit.seconds, _Limit.seconds)
    if _Limit.is_fatal:
        signal.setitimer(signal.ITIMER_PROF, _Limit.seconds + 1)


def _stop_timers() -> None:
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.setitimer(signal.ITIMER_PROF, 0)
    _Limit.waited = None


@contextlib.contextmanager
def paused() -> Iterator[None]:
    """The time that passes meanwhile counts towards no limit."""
    timers = {timer: signal.setitimer(timer, 0) for timer in (signal.ITIMER_REAL, signal.ITIMER_PROF)}
    try:
        yield
    finally:
        for timer, left in timers.items():
            signal.setitimer(timer, *left)


@contextlib.contextmanager
def set_aside(seconds: float) -> Iterator[None]:
    """Gives the block a limit of its own. The limit that is in force then starts again."""
    outer, is_fatal, is_set = _Limit.seconds, _Limit.is_fatal, signal.getitimer(signal.ITIMER_REAL)[0] > 0
    _set_timers(seconds, is_fatal and is_set)
    try:
        yield
    finally:
        _set_timers(outer * is_set, is_fatal and is_set)


def _set_timers(seconds: float, fatal: bool) -> None:
    _Limit.seconds, _Limit.is_fatal, _Limit.waited = seconds, fatal, _seconds_waited()
    signal.setitimer(signal.ITIMER_REAL, seconds, seconds)
    signal.setitimer(signal.ITIMER_PROF, (seconds + 1) * fatal)


def start(seconds: float) -> None:
    """As `within`, for a process that runs one case after another: the timers are moved and never cleared."""
    global _is_paused
    _Limit.seconds, _Limit.is_fatal = seconds, True
    _Limit.modules, _Limit.spare = len(sys.modules), _Limit.seconds_to_load / 4
    signal.setitimer(signal.ITIMER_REAL, seconds, seconds)
    if _is_paused is not False or seconds > 1:
        signal.setitimer(signal.ITIMER_PROF, seconds + 1)
    _is_paused = False


def stop() -> None:
    global _is_paused
    _is_paused = True


def cap_memory() -> None:
    if sys.platform == "linux":
        with open("/proc/self/statm", encoding="ascii") as handle:
            wanted = int(handle.read().split()[0]) * resource.getpagesize() + _SPARE_MEMORY
        hard = resource.getrlimit(resource.RLIMIT_AS)[1]
        if hard == resource.RLIM_INFINITY or wanted < hard:
            resource.setrlimit(resource.RLIMIT_AS, (wanted, hard))


def result_in_fork(work: Callable[[], Result]) -> Result | None:
    """Runs `work` in a fork, where a crash costs nothing else. None if it raises or the fork ends first."""
    with tempfile.TemporaryFile() as answer:
        child = os.fork()
        if child == 0:
            try:
                cap_memory()
                install_alarm()
                os.write(answer.fileno(), pickle.dumps(work()))
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        answer.seek(0)
        written = answer.read()
    result: Result | None = pickle.loads(written) if written else None
    return result
