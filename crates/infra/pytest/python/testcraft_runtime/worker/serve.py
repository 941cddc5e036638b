"""The worker's life: import the target, describe it, then run batches until the engine hangs up.

It serves from inside a real test, so the project's settings, conftest and autouse fixtures apply.
"""

from __future__ import annotations

import fcntl
import gc
import importlib
import json
import os
import sys
import threading
import time
import traceback
import warnings
from types import ModuleType
from typing import NoReturn

import pytest

from testcraft_runtime import errors, limits
from testcraft_runtime.clock import Clock
from testcraft_runtime.guard import Guard
from testcraft_runtime.job import Json, Report
from testcraft_runtime.mutation.loader import Instrumented
from testcraft_runtime.project import Project, file_of
from testcraft_runtime.state import ProcessState
from testcraft_runtime.worker import fixtures, recipes
from testcraft_runtime.worker.annotations import Types
from testcraft_runtime.worker.answers import Answers
from testcraft_runtime.worker.catalog import describe
from testcraft_runtime.worker.execute import Executor
from testcraft_runtime.worker.helpers import Helpers
from testcraft_runtime.worker.kit import Kit
from testcraft_runtime.worker.literals import Literals
from testcraft_runtime.worker.observe import Observer
from testcraft_runtime.worker.redirects import Redirects
from testcraft_runtime.worker.sources import reclaim_definitions

_now = time.perf_counter  # before the clock is stopped
_CHANNEL = 3
# Not 0, which `os._exit(0)` in the code under test would imitate.
_HUNG_UP, _SPOILED = 83, 84
_CASES_A_PROCESS = 10_000
_OUT_OF_THE_WAY = 200
_RESERVED_NAMES = ("clock", "request", "error", "stdout", "stderr", "result", "captured", "setup", "teardown")


class Serve:
    def __init__(self, project: Project, guard: Guard, target: Instrumented) -> None:
        self._project = project
        self._guard = guard
        descriptor = fcntl.fcntl(_CHANNEL, fcntl.F_DUPFD_CLOEXEC, _OUT_OF_THE_WAY)
        os.close(_CHANNEL)
        self._requests = open(descriptor, encoding="utf-8")  # noqa: SIM115 - open for the life of the process
        self._channel = Report(descriptor)
        self._greeting = json.loads(self._requests.readline())
        self._instrumented = target
        self._clock = Clock(project)
        self._clock.install()
        self._threads = threading.active_count()

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        limits.arm()
        error = None
        try:
            with self._guard.watching(importing=True), limits.within(self._project.job.seconds or 30):
                self._module = importlib.import_module(self._greeting["module"])
        except BaseException as raised:
            error = raised
        # Before any of the project's fixtures and factories is tried.
        if native := (self._guard.violation or {}).get("unseen") or self._guard.unseen_code():
            self._refuse({"unwatchable": native})
        if self._guard.violation:
            self._refuse({"blocked": self._guard.violation})
        if error is not None:
            self._refuse({"error": errors.describe(self._project, error)})
        if file_of(self._module) != self._instrumented.path:
            self._refuse({"shadowed_by": file_of(self._module) or "a built-in module"})
        for item in session.items:
            for recipe in recipes.loaded():
                recipe.prepare(item)

    def _refuse(self, reason: Json) -> None:
        self._channel.send("refused", reason)
        os._exit(0)

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Item) -> None:
        observer = self._prepare(self._module, pyfuncitem)
        # A fork would lose the threads that the import started, and is not safe on macOS at all.
        forks = sys.platform == "linux" and threading.active_count() <= self._threads
        self._answers = Answers(self._channel.descriptor, has_heir=forks)
        gc.collect()
        gc.freeze()
        while forks:
            child = os.fork()
            if child == 0:
                self._serve_until_spoiled(observer, can_be_replaced=True)
            status = os.waitpid(child, 0)[1]
            if status == _HUNG_UP << 8:
                os._exit(0)
            self._answers.flush()
            is_blameless = observer.fatal_mutants.take_blame() or status == _SPOILED << 8
            self._channel.send("replaced" if is_blameless else "died", None)
        self._serve_until_spoiled(observer, can_be_replaced=False)

    def _prepare(self, module: ModuleType, item: pytest.Item) -> Observer:
        strict_warnings = any(rule[0] == "error" and rule[2] is Warning for rule in warnings.filters)
        warnings.simplefilter("ignore")
        reclaim_definitions(self._project, module)
        literals = Literals(self._project, module)
        types = Types(literals, module)
        own_fixtures = fixtures.of_project(item, self._project)
        taken = fixtures.visible_to(item).keys()
        classes = [name for name, value in vars(module).items() if isinstance(value, type)]
        helpers = Helpers({*taken, *classes, *_RESERVED_NAMES})
        kit = Kit(module, self._instrumented.chart(), types, helpers, own_fixtures)
        with self._guard.watching(importing=True):
            types.recipes = [recipe(kit) for recipe in recipes.loaded()]
            redirects = Redirects(kit)
            catalog = describe(kit, self._instrumented.chart())
        self._clock.install_late()
        self._clock.relays = {name for recipe in types.recipes for name in recipe.clock_relays}
        self._channel.send("ready", {"catalog": catalog})
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", ResourceWarning)
        self._nearby_state = ProcessState(self._project, [module])
        self._whole_state = ProcessState(self._project, self._project.modules())
        self._executor = Executor(
            kit, {**own_fixtures, **kit.helpers.fixtures}, self._guard, self._clock, self._nearby_state
        )
        return Observer(self._executor, self._instrumented, types, redirects, strict_warnings)

    def _serve_until_spoiled(self, observer: Observer, *, can_be_replaced: bool) -> NoReturn:
        """One process serves many batches, which keeps imports and caches warm. If it ends, the engine
        knows from the count of answers which case did it, and sends the rest again."""
        status, served = 1, 0
        try:
            limits.cap_memory()
            self._executor.dice.forked()
            for line in self._requests:
                batch = json.loads(line)
                batch.update(wanted=frozenset(batch["wanted"]), received=_now())
                is_stale = served > _CASES_A_PROCESS or (served > 0 and batch["cases"][0]["depth"] == "fresh")
                if is_stale and can_be_replaced:
                    os._exit(_SPOILED)
                for case in batch["cases"]:
                    if self._executor.has_threads and self._executor.state.leaves_threads():
                        self._spoil(can_be_replaced)
                    self._answer(observer, case, batch)
                    served += 1
                self._answers.flush()
            status = _HUNG_UP
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)

    def _spoil(self, can_be_replaced: bool) -> None:
        if not can_be_replaced:
            self._channel.send("retired", None)
        os._exit(_SPOILED)

    def _answer(self, observer: Observer, case: Json, batch: Json) -> None:
        if batch["seconds"] is not None and _now() > batch["received"] + batch["seconds"]:
            self._answers.add("seen", {})
            return
        self._executor.state = self._whole_state if case["depth"] == "fresh" else self._nearby_state
        self._answers.add("seen", observer.observe(case, batch["wanted"], is_timed=batch["seconds"] is not None))


class SetupErrors:
    """Says why the worker never got to serve, such as an autouse fixture that fails."""

    def __init__(self, project: Project, report: Report) -> None:
        self._project = project
        self._report = report

    def pytest_exception_interact(self, call: pytest.CallInfo[None]) -> None:
        if call.excinfo is not None:
            traceback.print_exception(call.excinfo.type, call.excinfo.value, call.excinfo.tb)
            error = errors.describe(self._project, call.excinfo.value)
            is_ours = call.when == "call" and error["kind"] == "other" and error["place"] is None
            self._report.send("startup_error", {**error, "kind": "internal"} if is_ours else error)
            os._exit(1)
