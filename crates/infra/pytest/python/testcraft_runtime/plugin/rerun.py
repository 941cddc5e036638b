"""Runs a collected test again and again in one process, without the cost of pytest's reports."""

from __future__ import annotations

import inspect
import random
import sys
import time
from collections.abc import Generator
from typing import Any

import pytest
from _pytest.warnings import catch_warnings_for_item

from testcraft_runtime import children, limits
from testcraft_runtime.guard import Guard
from testcraft_runtime.mutation import probes
from testcraft_runtime.plugin.direct import DirectCalls
from testcraft_runtime.plugin.session import path_of
from testcraft_runtime.project import Project
from testcraft_runtime.state import ProcessState, copy_of_containers

_SECONDS_TO_TEAR_DOWN = 5.0
_SEED = 1
_MAX_EXAMPLES = 25
_cpu_time = time.process_time  # before a test stops the clock
# These end a test without failing it.
_NO_FAILURES = (pytest.skip.Exception, pytest.xfail.Exception)


class Rerunner:
    """Runs a test with one setting of the probes, and restores the project's state afterwards."""

    def __init__(self, project: Project, guard: Guard, state: ProcessState) -> None:
        self.state = state
        self.shared_goals: set[int] = set()  # reached by fixtures that outlast a run
        self.was_skipped = False
        self.was_waiting = False
        self.turns = 0  # of the latest run, with those of the programs that it started
        self._project = project
        self._guard = guard
        self._reported: list[BaseException] = []
        self._direct: DirectCalls | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> pytest.TestReport:
        """A subtest's failure is reported, and not raised."""
        self._reported += [call.excinfo.value] if call.excinfo else []
        return pytest.TestReport(item.nodeid, item.location, {}, "passed", None, call.when)  # type: ignore[arg-type]

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        if fixturedef.scope == "function":
            yield
            return
        earlier = set(probes.hits)
        probes.hits.clear()
        yield
        self.shared_goals |= probes.hits
        probes.hits.update(earlier)
        # What it has set up is meant to last. A plugin's fixture sets up nothing of the project's.
        if fixturedef.baseid:
            self.state = ProcessState(self._project, with_tests=True)

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        if fixturedef.scope != "function" and fixturedef.baseid:
            self.state = ProcessState(self._project, with_tests=True)

    def run(self, item: Any, seconds: float, setting: probes.Setting) -> BaseException | None:
        """Why the test fails, if it does. The project's state is put back afterwards."""
        self.state.clear_caches()
        started = _cpu_time()
        failure = self._run(item, seconds, setting)
        self.state.restore()
        # A mutant that waits may only have made a delay longer, so it is not known to fail the test.
        self.was_waiting = isinstance(failure, limits.OutOfTime) and _cpu_time() - started < seconds / 2
        is_excused = self.was_waiting and setting.mutant >= 0 and self._project.job.aim != "survivors"
        return None if is_excused else failure

    def passes_directly(self, item: Any, seconds: float, setting: probes.Setting) -> bool | None:
        """Whether the test passes when it is simply called. None if it cannot be."""
        self._direct = self._direct or DirectCalls(self._project, item.config)
        _reset_inputs(item)
        call = self._direct.prepare(item)
        if call is None:
            return None
        self.state.clear_caches()
        self._guard.start()
        try:
            with probes.observing(setting), limits.roughly(seconds):
                call()
            passes = self._guard.violation is None
        except BaseException:
            passes = False
        self._guard.stop()
        self.state.restore()
        return passes

    def run_set_up(self, item: Any, seconds: float) -> BaseException | None:
        """All of the test but its own function."""

        async def do_nothing_later(*_: object, **__: object) -> None: ...

        item._request = False  # so that its fixtures are set up again
        item.obj = do_nothing_later if inspect.iscoroutinefunction(item.obj) else lambda *_, **__: None
        return self._run(item, seconds, probes.current())

    def _run(self, item: Any, seconds: float, setting: probes.Setting) -> BaseException | None:
        is_judged = path_of(self._project, item) in self._project.job.judged
        _reset(item)
        self._reported = []
        failures: list[BaseException] = []
        with probes.observing(setting), catch_warnings_for_item(item.config, item.ihook, "runtest", item):
            try:
                with limits.within(seconds):
                    item.session._setupstate.teardown_exact(item)  # the class or the file of the test before
                    if is_judged:  # the project's fixtures may do what a new test may not
                        item.ihook.pytest_runtest_setup(item=item)
                    with self._guard.watching():
                        if not is_judged:
                            item.ihook.pytest_runtest_setup(item=item)
                        item.ihook.pytest_runtest_call(item=item)
            except BaseException as error:
                failures.append(error)
            failures += [*self._reported, *(info.value for info in item.__dict__.pop("_excinfo", None) or ())]
            probes.allow_more_turns()
            failures += _tear_down(item)
        started = children.reports()
        probes.hits.update(goal for child in started for goal in child.get("hits", ()))
        self.turns = probes.turns_taken() + sum(child.get("turns", 0) for child in started)
        self.was_skipped = any(map(_is_no_failure, failures))
        return next((failure for failure in failures if not _is_no_failure(failure)), None)


def _reset(item: Any) -> None:
    if not getattr(item, "_request", True):
        item._initrequest()
    _reset_inputs(item)


def _reset_inputs(item: Any) -> None:
    """A run may have used up a table's lists, or a doctest's namespace."""
    inputs = item.callspec.params if hasattr(item, "callspec") else getattr(getattr(item, "dtest", None), "globs", {})
    pristine = item.__dict__.setdefault("_testcraft_inputs", dict(inputs))
    inputs.update(copy_of_containers(pristine) if hasattr(item, "callspec") else pristine)
    random.seed(_SEED)
    children.forget()


def _tear_down(item: Any) -> list[BaseException]:
    try:
        with limits.within(_SECONDS_TO_TEAR_DOWN):
            if "tmp_path" in getattr(item, "fixturenames", ()):  # its teardown reads what the report hook stores
                call = pytest.CallInfo.from_call(lambda: None, "teardown")
                item.ihook.pytest_runtest_makereport(item=item, call=call)
            item.session._setupstate.teardown_exact(item.parent)
    except BaseException as error:
        return [error]
    finally:
        if hasattr(item, "_request"):
            item._request = False
    return []


def _is_no_failure(error: BaseException) -> bool:
    return isinstance(error, _NO_FAILURES) or type(error).__name__ == "SkipTest"


def make_repeatable(item: Any) -> None:
    """Hypothesis is to try the same few examples each time, and neither shrink nor remember a failure."""
    function = getattr(getattr(item, "obj", None), "__func__", getattr(item, "obj", None))
    settings = getattr(function, "_hypothesis_internal_use_settings", None)
    if function is not None and settings is not None:
        hypothesis = sys.modules["hypothesis"]
        function._hypothesis_internal_use_settings = hypothesis.settings(
            settings,
            phases=[hypothesis.Phase.explicit, hypothesis.Phase.generate],
            max_examples=min(settings.max_examples, _MAX_EXAMPLES),
            database=None,
            derandomize=True,
            deadline=None,
            report_multiple_bugs=False,
            suppress_health_check=list(hypothesis.HealthCheck),
        )
