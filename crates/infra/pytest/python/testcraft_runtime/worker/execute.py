"""Runs one case once, in controlled surroundings. Every case runs this code, so it must be fast."""

from __future__ import annotations

import contextlib
import functools
import io
import os
import random
import re
import sys
import time
import warnings
from collections.abc import Callable
from types import CodeType
from typing import Any, NamedTuple

from testcraft_runtime import errors, event_loop, limits
from testcraft_runtime.clock import Clock
from testcraft_runtime.guard import Guard
from testcraft_runtime.mutation import probes
from testcraft_runtime.project import file_of
from testcraft_runtime.protocol import Request
from testcraft_runtime.state import ProcessState
from testcraft_runtime.worker import fakes, literals
from testcraft_runtime.worker.application.trace import Current, Trace
from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.recipes import Recipe
from testcraft_runtime.worker.run import Run

SEED = 1337  # as in the generated `seeded_random` fixture
SECONDS = 0.5
_SECONDS_IN_APPLICATION = 3.0  # where the first request of a kind loads much
# A test does without these, as it does without any that is not set.
_OF_THE_TERMINAL = re.compile(r"TERM\w*|COLORTERM|\w*_COLOR|COLUMNS|LINES|EDITOR|PAGER|SHELL|CI")
_now = time.perf_counter  # before the clock is stopped
# Takes a finished run, before its fixtures are torn down.
Inspector = Callable[[Run], None]


class Program(NamedTuple):
    """A compiled case."""

    setup: CodeType | None
    act: CodeType | None
    fixtures: list[str]
    constants: list[int | float | str]
    tests_setup: bool
    calls: list[tuple[int, int]]

    @staticmethod
    def of(request: Request) -> Program:
        setup, act, needed = _compile(request["setup"], request["act"])
        fixtures = needed + request["fixtures"]
        return Program(setup, act, fixtures, request["constants"], request["tests_setup"], request["calls"])


@functools.lru_cache(maxsize=2048)
def _compile(setup: str, act: str) -> tuple[CodeType | None, CodeType, list[str]]:
    needed = [name for name in ("tmp_path", "monkeypatch") if name in setup or name in act]
    return _compile_part(setup, "<setup>") if setup else None, _compile_part(act, "<act>"), needed


@functools.lru_cache(maxsize=2048)
def _compile_part(source: str, filename: str) -> CodeType:
    return compile(source, filename, "exec")


class _NoInput(io.StringIO):
    def read(self, *_: object) -> str:
        raise OSError("reading from stdin while output is captured")

    readline = readlines = __next__ = read  # type: ignore[assignment]


class _CommandLine(list[str]):
    """pytest's own arguments, which no case may depend on. The program's name alone is let through."""

    def __init__(self, arguments: list[str], on_read: Callable[[], None]) -> None:
        super().__init__(arguments)
        self._on_read = on_read

    def __getitem__(self, index: Any) -> Any:
        if index != 0:
            self._on_read()
        return super().__getitem__(index)


class _RandomUse:
    """Notices a draw from `random`. Seeding is slow, so it is left out until some case has drawn."""

    def __init__(self) -> None:
        self.is_in_use = False
        self._reference = random.Random(SEED)
        self._first = random.Random(SEED).random()

    def forked(self) -> None:
        """`random` seeds itself anew in a fork."""
        random.seed(SEED)
        self._reference.seed(SEED)

    def before(self) -> None:
        if self.is_in_use:
            random.seed(SEED)

    def was_drawn(self) -> bool:
        was_drawn = random.random() != (self._first if self.is_in_use else self._reference.random())
        self.is_in_use |= was_drawn
        return was_drawn


class Executor:
    """Runs programs under the guard, with the streams, the clock and `random` under its control."""

    def __init__(self, builder: CatalogBuilder, guard: Guard, clock: Clock, state: ProcessState) -> None:
        self.literals = builder.literals
        self.clock = clock
        self.state = state
        self.random_use = _RandomUse()
        self.runs = 0
        self.has_threads = False
        self.seconds = _SECONDS_IN_APPLICATION if builder.is_application else SECONDS
        self._builder = builder
        self._substitutes = builder.substitutes
        self._recipes = builder.types.recipes
        self._wrapping = [r for r in self._recipes if type(r).around_case is not Recipe.around_case]
        self._guard = guard
        self._symbols = literals.Symbols(fakes.STAND_INS)
        self._streams = _NoInput(), _capture(), _capture()
        self._run = Run(self._recipes)
        self._watch_environment()
        sys.argv = _CommandLine(sys.argv, self._note_command_line)

    def run(self, program: Program, setting: probes.Setting, inspect_run: Inspector, seconds: float) -> Run:
        """Calls `inspect_run` with the finished run before its fixtures are torn down, unless time runs out."""
        self.runs += 1
        run = self._run = Run(self._recipes)
        run.names.update(S=self._symbols, K=program.constants, D=run.drive, E=run.enter, L=run.leave, clock=self.clock)
        streams = sys.stdin, sys.stdout, sys.stderr
        sys.stdin, sys.stdout, sys.stderr = self._streams
        warnings.showwarning = self._note_warning
        self.state.clear_caches()
        self.clock.reset()
        self.random_use.before()
        self.clock.running, fakes.Shared.has_invented_answer, fakes.Shared.results = True, False, []
        loop = event_loop.current()
        self._guard.start()
        probes.start(setting)
        try:
            try:
                limits.start(self.seconds)
                self._run_in_surroundings(program, run, inspect_run, seconds)
            finally:
                limits.stop()
        except (limits.OutOfTime, probes.TooManyTurns, MemoryError) as error:
            run.error = error
        finally:
            probes.stop()
            self._guard.stop()
            self.clock.running = False
            sys.stdin, sys.stdout, sys.stderr = streams
        if not all(map(_is_untouched, self._streams)):
            self._streams = _NoInput(), _capture(), _capture()
        run.uses_random = self.random_use.was_drawn()
        has_threads = self.state.leaves_threads()
        run.starts_a_thread, self.has_threads = has_threads and not self.has_threads, has_threads
        leftover = "leaves a thread running" if has_threads else self.state.restore()
        leftover = event_loop.restore(loop) or leftover
        run.blocked = self._guard.violation or run.blocked
        if leftover and not run.blocked:
            run.blocked = {"what": leftover, "allow": None, "place": None}
        return run

    def _run_in_surroundings(self, program: Program, run: Run, inspect_run: Inspector, seconds: float) -> None:
        stack = contextlib.ExitStack() if program.fixtures or self._wrapping or self._substitutes else None
        try:
            self._execute(program, run, stack, seconds)
            inspect_run(run)
        finally:
            run.close()
            try:
                if stack:
                    stack.close()
            except Exception:
                run.is_unfit = run.fails_to_close = True

    def _execute(self, program: Program, run: Run, stack: contextlib.ExitStack | None, seconds: float) -> None:
        started, names, hits = _now(), run.names, probes.hits
        try:
            if stack:
                for recipe in self._wrapping:
                    stack.enter_context(recipe.around_case(run) or contextlib.nullcontext())
                if self._substitutes:
                    stack.enter_context(self._substitutes.applied(run))
                self._builder.fixtures.provide(program.fixtures, names, stack)
            self.literals.temp_folder = names.get("tmp_path")
            if seconds != self.seconds:
                limits.start(seconds)
            if program.setup:
                exec(program.setup, names)
            run.goals = set(hits)
            hits.clear()
            run.in_act = True
            if self._builder.is_application and probes.current().mutant < 0:
                rows = self._builder.tables.rows_of(program.calls, names)
                run.trace = Current.trace = Trace(file_of(self._builder.module), rows)
            if program.act:
                exec(program.act, names)
        except BaseException as error:
            run.error = names["error"] = error
            if not run.in_act:
                setup = [e for e in errors.tracebacks(error) if e.tb_frame.f_code is program.setup]
                run.failed_line, run.fails_in_fixture = (setup[0].tb_lineno - 1, False) if setup else (0, True)
        run.in_act, run.seconds, Current.trace = False, _now() - started, None
        if seconds != self.seconds or run.seconds > self.seconds / 2:
            limits.start(self.seconds)  # for looking at the results, and tearing down
        run.is_unfit |= fakes.Shared.has_invented_answer or any(map(fakes.contradicts_itself, fakes.Shared.results))
        run.act_goals = set(hits)
        run.goals |= hits
        run.turns = probes.turns_taken()
        names["stdout"], names["stderr"] = _text_of(self._streams[1]), _text_of(self._streams[2])

    def _note_warning(self, message: Any, *_: Any, **__: Any) -> None:
        frame = sys._getframe(1)
        while frame.f_back and "warnings" in frame.f_globals.get("__name__", ""):
            frame = frame.f_back
        self._run.warned.append((message, frame.f_code.co_filename, self._run.in_act))

    def _note_command_line(self) -> None:
        place = self.literals.project.place(sys._getframe())
        self._run.blocked = {"what": "depends on the command line", "allow": None, "place": place}

    def _watch_environment(self) -> None:
        """A case that reads a variable of this machine would record its value."""
        environ: Any = type(os.environ)
        read, inherited = environ.__getitem__, dict(os.environ)
        project = self.literals.project

        def watched(instance: object, name: str) -> Any:
            frame = sys._getframe(1)
            while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc", "posixpath"):
                frame = frame.f_back
            is_watched = self.clock.running and project.is_source(frame.f_code.co_filename)
            try:
                value = read(instance, name)
                if is_watched and inherited.get(name) == value and _OF_THE_TERMINAL.fullmatch(name):
                    raise KeyError(name)
            except KeyError:
                self._run.unset.update([name] if is_watched and str(name).isidentifier() else [])
                raise
            if is_watched and inherited.get(name) == value:
                what = f"depends on the environment variable {name}"
                self._run.blocked = {"what": what, "allow": None, "place": project.place(frame), "path": value}
            return value

        environ.__getitem__ = watched


def _capture() -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(), encoding="utf-8", newline="", write_through=True)


def _text_of(stream: Any) -> str:
    try:
        return str(stream.buffer.getvalue().decode("utf-8", "replace"))
    except ValueError:  # the code closed it
        return ""


def _is_untouched(stream: Any) -> bool:
    try:
        if type(stream) is _NoInput:
            return not stream.tell()
        return not stream.buffer.tell() and stream.encoding == "utf-8"
    except ValueError:
        return False
