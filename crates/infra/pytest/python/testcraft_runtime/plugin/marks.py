"""Says which new test is running, so that its system calls are held against it, and those of fixtures are not."""

from __future__ import annotations

import atexit
import contextlib
import functools
import itertools
import threading
from collections.abc import Callable, Generator, Iterator
from typing import Any

import pytest

from testcraft_runtime import limits, threads, watch
from testcraft_runtime.job import Report
from testcraft_runtime.plugin.session import Plugin, is_fixture_of, path_of
from testcraft_runtime.project import Project
from testcraft_runtime.watch import Current, Stage

_SECONDS_TO_EXIT = 1


class WatcherMarks(Plugin):
    """A plugin that numbers the new tests and tells the watcher each stage that they enter."""

    def __init__(self, project: Project, report: Report) -> None:
        super().__init__(project, report)
        self._numbers = itertools.count(watch.FILE + 1)
        self._exit_handlers: list[tuple[int, Callable[..., object], Callable[[], object]]] = []
        self._threads: dict[threading.Thread, int] = {}
        self._with_work_left: list[int] = []
        self._stage_after_teardown = Stage.SET_UP
        Current.stage = Stage.SET_UP if project.job.has_only_new_tests else Stage.RUNNER
        watch.follow_imports(project)
        self._keep_exit_handlers()

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        is_new = isinstance(collector, pytest.File) and self._is_new(collector)
        with self._numbered(watch.FILE) if is_new else contextlib.nullcontext():
            yield

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        if not self._is_new(item):
            yield
            return
        number = next(self._numbers)
        self._report.send({"marked": number})
        with self._numbered(number):
            yield

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None, Any, None]:
        if Current.number is None or not self._project.job.judged:
            yield from self.pytest_runtest_teardown()
            return
        earlier, busy = set(threading.enumerate()), threads.at_work()
        with watch.during_a_test(Stage.TEST):
            yield
            # A thread that the test has started is judged once the fixtures have had their chance to stop it.
            if threads.still_at_work(apart_from=busy) & earlier:
                self._with_work_left.append(Current.number)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_teardown(self) -> Generator[None, Any, None]:
        with watch.during_a_test(Stage.TEST):
            yield

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        stage = Stage.TEST if is_fixture_of(fixturedef, self._project.watched_files) else Stage.SET_UP
        with watch.during_a_test(stage):
            yield
        # The last to be added runs first, just before the fixture's own teardown.
        fixturedef.addfinalizer(functools.partial(self._start_teardown, stage))

    def pytest_fixture_post_finalizer(self) -> None:
        if Current.number is not None:
            watch.enter(self._stage_after_teardown)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        """testcraft ends the process at once. The user's pytest would do all of this first."""
        limits.install_alarm()
        for number in self._with_work_left:
            self._report.send({"leftover": {"mark": number, "what": "leaves work running on another thread"}})
        for number, _, handler in reversed(self._exit_handlers[:]):
            with self._numbered(number), watch.during(Stage.TEST):
                _attempt(handler)
        waited_for = {thread: number for thread, number in self._threads.items() if not thread.daemon}
        if any(thread.is_alive() for thread in waited_for):
            for stop_pool in getattr(threading, "_threading_atexits", ()):
                _attempt(stop_pool)
        for thread, number in waited_for.items():
            thread.join(_SECONDS_TO_EXIT / len(waited_for))
            if thread.is_alive():
                self._report.send({"leftover": {"mark": number, "what": "leaves a thread running"}})

    def _is_new(self, node: pytest.Item | pytest.Collector) -> bool:
        return path_of(self._project, node) in self._project.job.watched

    @contextlib.contextmanager
    def _numbered(self, number: int) -> Iterator[None]:
        earlier, Current.number = set(threading.enumerate()), number
        try:
            with watch.during(Stage.SET_UP):
                yield
        finally:
            Current.number = None
            if number != watch.FILE and self._project.job.judged:
                self._threads.update(dict.fromkeys(set(threading.enumerate()) - earlier, number))

    def _start_teardown(self, stage: Stage) -> None:
        if Current.number is not None:
            self._stage_after_teardown = Current.stage
            watch.enter(stage)

    def _keep_exit_handlers(self) -> None:
        module: Any = atexit
        register, unregister = atexit.register, atexit.unregister

        def keep(function: Callable[..., object], *args: object, **kwargs: object) -> object:
            if Current.number is not None and Current.stage is not Stage.SET_UP:
                self._exit_handlers.append((Current.number, function, functools.partial(function, *args, **kwargs)))
            return register(function, *args, **kwargs)

        def forget(function: Callable[..., object]) -> None:
            self._exit_handlers[:] = [entry for entry in self._exit_handlers if entry[1] != function]
            unregister(function)

        module.register, module.unregister = keep, forget


def _attempt(work: Callable[[], object]) -> None:
    with contextlib.suppress(BaseException), limits.within(_SECONDS_TO_EXIT, fatal=False):
        work()
