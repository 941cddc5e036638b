"""Time and memory limits for one run of code that may never end."""

from __future__ import annotations

import contextlib
import itertools
import os
import resource
import signal
import sys
from collections.abc import Callable, Iterator

_MOST_RINGS = 2
_SPARE_MEMORY = 1 << 30
_is_paused: bool | None = None


class OutOfTime(BaseException):
    """Not an Exception, so that the code under test does not swallow it."""


def _ring(*_: object) -> None:
    if not _is_paused:
        raise OutOfTime


def arm() -> None:
    signal.signal(signal.SIGALRM, _ring)
    signal.signal(signal.SIGPROF, signal.SIG_DFL)


def arm_firmly() -> None:
    """As `arm`, but code that swallows the alarm again and again loses the process."""
    rings = itertools.count(1)

    def ring(*_: object) -> None:
        if next(rings) > _MOST_RINGS:
            os._exit(1)
        raise OutOfTime

    signal.signal(signal.SIGALRM, ring)
    signal.signal(signal.SIGPROF, signal.SIG_DFL)


@contextlib.contextmanager
def within(seconds: float, *, fatal: bool = True) -> Iterator[None]:
    """Raises OutOfTime after `seconds`. If `fatal`, code that ignores it loses the process."""
    signal.setitimer(signal.ITIMER_REAL, seconds, seconds)
    if fatal:
        signal.setitimer(signal.ITIMER_PROF, seconds + 1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.setitimer(signal.ITIMER_PROF, 0)


def start(seconds: float) -> None:
    """As `within`, for a process that runs one case after another: the timers are moved and never cleared."""
    global _is_paused
    signal.setitimer(signal.ITIMER_REAL, seconds, seconds)
    if _is_paused is not False:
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


def in_fork(work: Callable[[int], object]) -> bytes:
    """What `work` writes to the descriptor that it is given, in a fork where a crash costs nothing else."""
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            cap_memory()
            work(writer)
        finally:
            os._exit(0)
    os.close(writer)
    os.waitpid(child, 0)
    os.set_blocking(reader, False)
    with open(reader, "rb") as written:
        return written.read() or b""
