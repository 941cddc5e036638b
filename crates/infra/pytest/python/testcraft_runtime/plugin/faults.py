"""Runs each test against the faults compiled into one module, and reports which it catches."""

from __future__ import annotations

import ast
import functools
import gc
import os
import time
from collections.abc import Generator
from typing import Any

import pytest

from testcraft_runtime import errors, limits
from testcraft_runtime.guard import Guard
from testcraft_runtime.job import Report
from testcraft_runtime.mutation import probes
from testcraft_runtime.mutation.describe import describe
from testcraft_runtime.mutation.fatal import FatalFaults
from testcraft_runtime.mutation.loader import Instrumented
from testcraft_runtime.plugin.session import id_of, path_of
from testcraft_runtime.project import Project
from testcraft_runtime.state import ProcessState, copy_of_containers

_SECONDS_FOR_A_TEST = 5.0
_SPARE_FAULTS = 200
_SHARES = 3  # of the time that is left, since early tests meet the most faults


class Faults:
    def __init__(self, project: Project, report: Report, guard: Guard, target: Instrumented) -> None:
        self._project = project
        self._report = report
        self._guard = guard
        self._module = target
        self._settled = set(project.job.settled)
        self._deadline = time.perf_counter() + (project.job.seconds or 1e9)
        self._share_ends = self._deadline

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self) -> Generator[None, Any, None]:
        yield
        self._report.send("faults", describe(self._module.path, self._module.chart().swaps))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self._state = ProcessState(self._project, self._project.modules())
        self._fatal = FatalFaults(len(self._module.chart().faults))
        for path in self._project.job.judged:
            _checking_lines(os.path.join(self._project.job.copy, path))  # once, and not in every fork
        gc.freeze()
        wanted_end = (time.perf_counter() + self._deadline) / 2
        for done, item in enumerate(session.items):
            now = time.perf_counter()
            if now > self._deadline:
                break
            self._share_ends = now + (wanted_end - now) * min(1, _SHARES / (len(session.items) - done))
            self._try_alone(item)
            while self._fatal.take_blame():
                self._try_alone(item)
        return True

    def _try_alone(self, item: pytest.Item) -> None:
        """Each test starts from a fork of the untouched process, where a crash costs only itself."""
        self._settled.update(map(int, limits.in_fork(functools.partial(self._try, item)).split()))

    def _try(self, item: pytest.Item, caught_so_far: int) -> None:
        limits.arm()
        test = id_of(self._project, item)
        judged = path_of(self._project, item) in self._project.job.judged
        started = time.perf_counter()
        passes = self._run(item, judged, _SECONDS_FOR_A_TEST, probes.Setting(turns=10**7)) is None
        passes = passes and self._guard.violation is None
        seconds = min(_SECONDS_FOR_A_TEST, 0.25 + 10 * (time.perf_counter() - started))
        turns = 2000 + 20 * probes.turns_taken()
        reached = [n for n, fault in enumerate(self._module.chart().faults) if fault.goal in probes.hits]
        contrary = probes.Setting(turns=turns, contrary=True)
        ordered = judged and passes and self._run(item, judged, seconds, contrary) is not None
        if passes and not judged:
            # A test that cannot run twice in one process would seem to catch everything.
            passes = self._run(item, judged, seconds, probes.Setting(turns=turns)) is None
        self._report.send("alone", {"id": test, "passes": passes, "needs_set_order": ordered})
        if not passes and not judged:
            self._report.send("untried", {"id": test, "faults": reached})
        if not passes or ordered:
            return
        has_asserted, is_worth_keeping = not judged, False
        fresh = [fault for fault in reached if fault not in self._settled]
        for fault in fresh + self._spares(reached):
            # Once a new test has proved itself, it must not use up the time in which the others could.
            end = self._share_ends if judged and has_asserted and is_worth_keeping else self._deadline
            if time.perf_counter() > end or (has_asserted and fault in self._settled):
                break
            if fault in self._fatal:
                continue
            self._fatal.note(fault)
            error = self._run(item, judged, seconds, probes.Setting(fault=fault, turns=turns))
            self._fatal.note()
            # The user's own run has no guard to trip over.
            if error is not None and self._guard.violation is None:
                asserted = _is_assertion(error, item)
                has_asserted, is_worth_keeping = has_asserted or asserted, True
                self._report.send("caught", {"id": test, "fault": fault, "by_assertion": asserted})
                os.write(caught_so_far, b"%d " % fault)
        if time.perf_counter() <= self._deadline:
            self._report.send("tried", test)

    def _spares(self, reached: list[int]) -> list[int]:
        """Faults that are caught already, but could show that this test's assertion is real."""
        faults = self._module.chart().faults
        spares = [fault for fault in reached if fault in self._settled]
        return sorted(spares, key=lambda fault: not faults[fault].decides_outcome)[:_SPARE_FAULTS]

    def _run(self, item: Any, judged: bool, seconds: float, setting: probes.Setting) -> BaseException | None:
        """Set-up, call and teardown, without the cost of pytest's reports."""
        setup_state = item.session._setupstate
        self._state.clear_caches()
        if getattr(item, "_request", None) is False:
            item._initrequest()
        _refresh_inputs(item)
        failure = None
        try:
            with limits.within(seconds), probes.observing(setting):
                if judged:  # the project's fixtures may do what a new test may not
                    item.ihook.pytest_runtest_setup(item=item)
                with self._guard.watching():
                    if not judged:
                        item.ihook.pytest_runtest_setup(item=item)
                    item.ihook.pytest_runtest_call(item=item)
                failure = next((info.value for info in getattr(item, "_excinfo", None) or ()), None)
        except BaseException as error:
            failure = error
        if "tmp_path" in getattr(item, "fixturenames", ()):  # its teardown reads what the report hook stores
            item.ihook.pytest_runtest_makereport(item=item, call=pytest.CallInfo.from_call(lambda: None, "teardown"))
        try:
            with limits.within(_SECONDS_FOR_A_TEST):
                setup_state.teardown_exact(item.parent)
        except BaseException as error:
            failure = failure or error
        if hasattr(item, "_request"):
            item._request = False
            item.__dict__.pop("_excinfo", None)
        if judged:
            self._state.restore()
        return failure


def _refresh_inputs(item: Any) -> None:
    """A run may have used up a table's lists, or a doctest's namespace."""
    inputs = item.callspec.params if hasattr(item, "callspec") else getattr(getattr(item, "dtest", None), "globs", {})
    pristine = item.__dict__.setdefault("_testcraft_inputs", dict(inputs))
    inputs.update(copy_of_containers(pristine) if hasattr(item, "callspec") else pristine)


def _is_assertion(error: BaseException, item: pytest.Item) -> bool:
    """Whether the test's own check failed, as opposed to the faulty code crashing."""
    filename = str(getattr(item, "path", ""))
    entries = errors.tracebacks(error)
    own = [entry for entry in entries if entry.tb_frame.f_code.co_filename == filename]
    if not own or isinstance(error, limits.OutOfTime):
        return False
    asserting, expecting_errors = _checking_lines(filename)
    if isinstance(error, pytest.fail.Exception) or own[-1].tb_lineno in expecting_errors:
        return True
    if own[-1] is entries[-1]:  # an assertion also fails when the result lacks the part that it looks at
        return own[-1].tb_lineno in asserting or isinstance(error, AssertionError)
    origin = str(entries[-1].tb_frame.f_globals.get("__name__"))
    return isinstance(error, AssertionError) and origin.startswith(("unittest", "_pytest", "numpy", "pandas"))


@functools.cache
def _checking_lines(filename: str) -> tuple[set[int], set[int]]:
    """The lines of `assert` statements, and those inside `pytest.raises`."""

    def lines(statements: list[Any]) -> set[int]:
        return {line for node in statements for line in range(node.lineno, node.end_lineno + 1)}

    with open(filename, "rb") as handle:
        nodes = list(ast.walk(ast.parse(handle.read())))
    blocks = [node for node in nodes if isinstance(node, ast.With)]
    expecting = [node for node in blocks if "raises" in ast.unparse(node.items[0].context_expr).lower()]
    return lines([node for node in nodes if isinstance(node, ast.Assert)]), lines(expecting)
