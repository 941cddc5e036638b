"""Time and memory limits for one run of code that may never end."""

from __future__ import annotations

import contextlib
import resource
import signal
import sys
from collections.abc import Iterator
from typing import NoReturn

_SPARE_MEMORY = 1 << 30


class OutOfTime(BaseException):
    """Not an Exception, so that the code under test does not swallow it."""


def _ring(*_: object) -> NoReturn:
    raise OutOfTime


def arm() -> None:
    signal.signal(signal.SIGALRM, _ring)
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


def ring_in(seconds: float) -> None:
    """Moves the limit of the enclosing `within`."""
    signal.setitimer(signal.ITIMER_REAL, seconds, seconds)


def cap_memory() -> None:
    if sys.platform == "linux":
        with open("/proc/self/statm", encoding="ascii") as handle:
            wanted = int(handle.read().split()[0]) * resource.getpagesize() + _SPARE_MEMORY
        hard = resource.getrlimit(resource.RLIMIT_AS)[1]
        if hard == resource.RLIM_INFINITY or wanted < hard:
            resource.setrlimit(resource.RLIMIT_AS, (wanted, hard))
