"""The worker's main loop: it imports the target, describes it, then runs batches until the engine hangs up.

It serves from inside a real test, so the project's settings, conftest and autouse fixtures apply.
"""

from __future__ import annotations

import functools
import gc
import importlib
import itertools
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
from testcraft_runtime.job import Channel
from testcraft_runtime.mutation.loader import InstrumentedModule
from testcraft_runtime.plugin import resident, warm_up
from testcraft_runtime.plugin.session import Plugin
from testcraft_runtime.project import Project, file_of
from testcraft_runtime.protocol import Greeting, Message, Order, Refusal, Request, data_of
from testcraft_runtime.state import ProcessState
from testcraft_runtime.worker import fixtures, recipes
from testcraft_runtime.worker.annotations import Types
from testcraft_runtime.worker.buffer import ObservationBuffer
from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.catalog import describe
from testcraft_runtime.worker.execute import Executor
from testcraft_runtime.worker.helpers import Helpers
from testcraft_runtime.worker.literals import Literals
from testcraft_runtime.worker.observe import Observer, is_for_confirming
from testcraft_runtime.worker.redirects import Redirects
from testcraft_runtime.worker.sources import reclaim_definitions

_now = time.perf_counter  # before the clock is stopped
# Not 0, which `os._exit(0)` in the code under test would imitate.
_HUNG_UP, _TAINTED = 83, 84
_CASES_PER_PROCESS = 10_000
_OFTEN_REDEFINED = ("app", "client")
_RESERVED_NAMES = ("clock", "request", "error", "stdout", "stderr", "result", "captured", "setup", "teardown")


class Worker:
    """A plugin that takes over the placeholder test and answers the engine from inside it."""

    def __init__(self, project: Project, guard: Guard, target: InstrumentedModule, channel: int) -> None:
        self._project = project
        self._guard = guard
        self._instrumented = target
        self._requests = open(channel, encoding="utf-8")  # noqa: SIM115 - open for the life of the process
        self._channel = Channel[Message](channel)
        self._clock = Clock(project)
        self._clock.install()
        self._threads = threading.active_count()

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._greeting: Greeting = json.loads(self._requests.readline())
        limits.install_alarm()
        error = None
        try:
            with self._guard.watching(importing=True), limits.within(self._project.job.seconds or 30):
                self._module = importlib.import_module(self._greeting["module"])
        except BaseException as raised:
            error = raised
        # Before any of the project's fixtures and factories is tried.
        if native := data_of(self._guard.violation).get("unseen") or self._guard.unseen_code():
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

    def _refuse(self, reason: Refusal) -> None:
        self._channel.send({"refused": reason})
        os._exit(0)

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Item) -> None:
        observer = self._prepare(self._module, pyfuncitem)
        # A fork would lose the threads that the import started, and is not safe on macOS at all.
        forks = sys.platform == "linux" and threading.active_count() <= self._threads
        self._buffer = ObservationBuffer(self._channel.descriptor, is_forked=forks)
        gc.collect()
        gc.freeze()
        while forks:
            child = os.fork()
            if child == 0:
                self._serve_until_tainted(observer, can_be_replaced=True)
            status = os.waitpid(child, 0)[1]
            if status == _HUNG_UP << 8:
                os._exit(0)
            self._buffer.flush()
            is_blameless = observer.fatal_mutants.blame_current() or status == _TAINTED << 8
            self._channel.send({"replaced": None} if is_blameless else {"died": None})
        self._serve_until_tainted(observer, can_be_replaced=False)

    def _prepare(self, module: ModuleType, item: pytest.Item) -> Observer:
        strict_warnings = any(rule[0] == "error" and rule[2] is Warning for rule in warnings.filters)
        warnings.simplefilter("ignore")
        reclaim_definitions(self._project, module)
        literals = Literals(self._project, module)
        types = Types(literals, module)
        # A file's own fixture may hide a plugin's, as projects' `client` and `app` do.
        taken = {
            name for name, each in fixtures.visible_to(item).items() if each.baseid or name not in _OFTEN_REDEFINED
        }
        classes = [name for name, value in vars(module).items() if isinstance(value, type)]
        helpers = Helpers({*taken, *classes, *_RESERVED_NAMES})
        known_fixtures = fixtures.Fixtures(item, self._project, helpers)
        builder = CatalogBuilder(module, self._instrumented.inventory(), types, helpers, known_fixtures, self._guard)
        builder.api, builder.examples = self._greeting["api"], self._greeting["examples"]
        with self._guard.watching(importing=True):
            types.recipes = [recipe(builder) for recipe in recipes.loaded()]
            redirects = Redirects(builder)
            catalog = describe(builder, self._instrumented.inventory())
            named = self._project.job.sign_in_fixture
            if named and builder.inputs and named not in builder.fixture_values:
                message = f"the setting sign_in_fixture names {named}, which is no working fixture of the project"
                self._refuse({"error": {"kind": "other", "name": "LookupError", "message": message, "place": None}})
            if builder.is_application:
                builder.start(known_fixtures.renew_automatic)
                builder.start(functools.partial(warm_up.load_templates, self._project))
        if self._project.job.is_resident:
            resident.note_libraries(self._project)
        self._clock.install_late()
        self._clock.wrappers = {name for recipe in types.recipes for name in recipe.clock_wrappers}
        self._channel.send({"ready": {"catalog": catalog}})
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", ResourceWarning)
        self._nearby_state = ProcessState(self._project, [module])
        self._whole_state = ProcessState(self._project)
        self._executor = Executor(builder, self._guard, self._clock, self._nearby_state)
        return Observer(self._executor, self._instrumented, builder, redirects, strict_warnings)

    def _serve_until_tainted(self, observer: Observer, *, can_be_replaced: bool) -> NoReturn:
        """One process serves many batches, which keeps imports and caches warm. If it ends, the engine
        knows from the count of answers which case did it, and sends the rest again."""
        status, served, has_searched = 1, 0, False
        try:
            limits.cap_memory()
            self._executor.random_use.forked()
            # What the project's own hooks do after a fork is no case's doing.
            for state in (self._nearby_state, self._whole_state):
                state.accept_modules(but=set())
            for line in itertools.takewhile(str.strip, self._requests):
                order: Order = json.loads(line)
                wanted = frozenset(order["wanted"])
                deadline = None if order["seconds"] is None else _now() + order["seconds"]
                confirms = is_for_confirming(order["cases"][0])
                if (served > _CASES_PER_PROCESS or (has_searched and confirms)) and can_be_replaced:
                    os._exit(_TAINTED)
                has_searched |= not confirms
                for case in order["cases"]:
                    if self._executor.has_threads and self._executor.state.leaves_threads():
                        if not can_be_replaced:
                            self._channel.send({"retired": None})
                        os._exit(_TAINTED)
                    self._answer(observer, case, wanted, deadline)
                    served += 1
                self._buffer.flush()
            status = _HUNG_UP
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)

    def _answer(self, observer: Observer, case: Request, wanted: frozenset[int], deadline: float | None) -> None:
        if deadline is not None and _now() > deadline:
            self._buffer.add({})
            return
        self._executor.state = self._whole_state if is_for_confirming(case) else self._nearby_state
        self._buffer.add(observer.observe(case, wanted, is_timed=deadline is not None))


class SetupErrors(Plugin):
    """Says why the worker never got to serve, such as an autouse fixture that fails."""

    def pytest_exception_interact(self, call: pytest.CallInfo[None]) -> None:
        if call.excinfo is not None:
            traceback.print_exception(call.excinfo.type, call.excinfo.value, call.excinfo.tb)
            error = errors.describe(self._project, call.excinfo.value)
            is_ours = call.when == "call" and error["kind"] == "other" and error["place"] is None
            self._report.send({"startup_error": {**error, "kind": "internal"} if is_ours else error})
            os._exit(1)
