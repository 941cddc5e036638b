"""Moves the clock for a whole run, and stops it for the project's code while the engine explores."""

from __future__ import annotations

import contextlib
import ctypes
import datetime
import gc
import importlib
import sys
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from types import FrameType, MethodType
from typing import Any

from testcraft_runtime.project import Project, stack

# The generated `clock` fixture starts at the same moment.
START = datetime.datetime(2024, 1, 15, 12, 0, tzinfo=datetime.timezone.utc)
_TIMERS = ("time", "monotonic", "perf_counter")


def shift(hours: int) -> None:
    """Makes it `hours` later for all Python code in this process."""
    if find_spec("time_machine"):
        # It patches the same functions in C, and would crash on ours.
        importlib.import_module("time_machine").travel(time.time() + hours * 3600).start()
        return
    real_time, real_time_ns = time.time, time.time_ns

    def later() -> float:
        return real_time() + hours * 3600

    def from_seconds(convert: Any) -> Any:
        return _Plain(lambda seconds=None: convert(later() if seconds is None else seconds), convert.__name__)

    module: Any = time
    strftime = time.strftime
    module.time = _Plain(later, "time")
    module.time_ns = _Plain(lambda: real_time_ns() + hours * 3600 * 10**9, "time_ns")
    module.gmtime, module.localtime = from_seconds(time.gmtime), from_seconds(time.localtime)
    module.strftime = _Plain(lambda pattern, moment=None: strftime(pattern, moment or time.localtime()), "strftime")
    _replace(datetime.datetime, "now", lambda cls, tz=None: cls.fromtimestamp(later(), tz))
    _replace(datetime.datetime, "utcnow", lambda cls: cls.now(datetime.timezone.utc).replace(tzinfo=None))
    _replace(datetime.date, "today", lambda cls: cls.fromtimestamp(later()))


class Clock:
    """A frozen clock and numbered UUIDs for the project's code. It notes what a test must patch to get them."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self.now = START
        self._uuids = 0
        self.running = False
        self.wrappers: set[str] = set()  # libraries' modules through which projects ask the time
        self.patches: set[tuple[str, str]] = set()
        self.is_read_by_project = False  # and not only by a library for itself, to date a session say

    def time(self) -> float:
        return self.now.timestamp()

    def advance(self, seconds: float = 0, **units: float) -> None:
        self.now += datetime.timedelta(seconds=seconds, **units)

    def reset(self) -> None:
        self.now, self._uuids, self.is_read_by_project = START, 0, False
        self.patches.clear()

    @contextlib.contextmanager
    def released(self) -> Iterator[None]:
        """Meanwhile the libraries' wrappers tell the real time."""
        wrappers, self.wrappers = self.wrappers, set()
        try:
            yield
        finally:
            self.wrappers = wrappers

    def install(self) -> None:
        """Call before the project is imported, since `from time import time` binds early."""
        for name in _TIMERS:
            self._stop_function(name, "timer", self.time)
        self._stop_function("sleep", "sleep", self.advance)
        self._stop_method(datetime.datetime, "now", self._now)
        self._stop_method(datetime.datetime, "utcnow", self._now)
        self._stop_method(datetime.date, "today", lambda: self.now.date())
        self._stop_method(datetime.datetime, "today", self._now)

    def install_late(self) -> None:
        """Call after the project is imported. A function that it has stored by then stays real, as in a test."""
        self._stand_in("uuid", "uuid4", "uuid", self._next_uuid)
        if "asyncio" in sys.modules:
            pause = sys.modules["asyncio"].sleep

            async def sleep(delay: float, result: object = None) -> object:
                self.advance(delay)
                return await pause(0, result)

            self._stand_in("asyncio", "sleep", "async_sleep", sleep)

    def _next_uuid(self) -> object:
        self._uuids += 1
        return sys.modules["uuid"].UUID(int=self._uuids)

    def _stand_in(self, module: str, name: str, kind: str, stopped: Callable[..., object]) -> None:
        home = importlib.import_module(module)
        real = getattr(home, name)

        def stand_in(*args: Any, **kwargs: Any) -> object:
            # To sleep for no time only lets other tasks run.
            if kind == "async_sleep" and args[:1] == (0,):
                return real(*args, **kwargs)
            is_stopped = self._is_stopped_for(sys._getframe(1), name, stand_in, f"{module}.{name}", kind)
            return (stopped if is_stopped else real)(*args, **kwargs)

        for names in map(vars, [home, *self._project.modules()]):
            names.update({alias: stand_in for alias, value in names.items() if value is real})

    def _now(self, tz: datetime.tzinfo | None = None) -> datetime.datetime:
        return self.now.astimezone(tz) if tz else self.now.replace(tzinfo=None)

    def _stop_function(self, name: str, kind: str, stopped: Callable[..., object]) -> None:
        real = getattr(time, name)

        def read(*args: Any) -> object:
            if self._is_stopped_for(sys._getframe(2), name, stand_in, f"time.{name}", kind):
                return stopped(*args)
            return real(*args)

        stand_in = _Plain(read, name)
        setattr(time, name, stand_in)

    def _stop_method(self, owner: type, name: str, stopped: Callable[..., object]) -> None:
        real = next(vars(base)[name] for base in owner.__mro__ if name in vars(base))

        def read(cls: type, *args: Any, **kwargs: Any) -> object:
            target = f"datetime.{owner.__name__}"
            if cls is owner and self._is_stopped_for(sys._getframe(1), name, owner, target, f"{owner.__name__}_{name}"):
                return stopped(*args, **kwargs)
            return real.__get__(None, cls)(*args, **kwargs)

        _replace(owner, name, read)

    def _is_stopped_for(self, caller: FrameType, name: str, source: object, everywhere: str, kind: str) -> bool:
        names = caller.f_globals
        is_asked_for = self.running and names.get("__name__") in self.wrappers
        if not is_asked_for and not (self.running and self._project.is_source(caller.f_code.co_filename)):
            return False
        alias = next((each for each in caller.f_code.co_names if names.get(each) is source), None)
        if name not in caller.f_code.co_names and (alias is None or isinstance(source, type)):
            return False  # it was stored earlier, where no patch reaches it
        asker = next((frame for frame in stack(caller) if frame.f_globals.get("__name__") not in self.wrappers), caller)
        self.is_read_by_project |= self._project.is_source(asker.f_code.co_filename)
        self.patches.add((f"{names['__name__']}.{alias}" if alias else everywhere, kind))
        return True


class _Plain:
    """A function that, like a built-in one, is not bound when a class holds it."""

    def __init__(self, function: Callable[..., object], name: str) -> None:
        self._function = function
        # pytest-benchmark, for one, finds its timer again by these.
        self.__module__, self.__name__, self.__qualname__ = "time", name, name

    def __call__(self, *args: Any) -> object:
        return self._function(*args)

    def __reduce__(self) -> tuple[Any, ...]:
        return eval, (f"__import__('time').{self.__name__}",)


def is_timer(value: object) -> bool:
    return isinstance(value, _Plain) and value.__name__ in _TIMERS


def tells_the_date(value: object) -> bool:
    return isinstance(value, MethodType) and value.__func__.__module__ == __name__ and isinstance(value.__self__, type)


def _replace(owner: type, name: str, function: Callable[..., object]) -> None:
    """Sets a class method on a built-in type, so that the type keeps its identity."""
    namespace = owner.__dict__
    if owner.__flags__ & (1 << 9) and not owner.__flags__ & (1 << 8):  # a mutable heap type
        setattr(owner, name, classmethod(function))
        return
    gc.get_referents(namespace)[0][name] = classmethod(function)
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))
