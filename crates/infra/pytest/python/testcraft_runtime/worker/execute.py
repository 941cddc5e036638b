"""Runs one case once, with its surroundings held still."""

from __future__ import annotations

import contextlib
import functools
import io
import itertools
import os
import random
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import AsyncGeneratorType, CodeType, CoroutineType
from typing import Any

from testcraft_runtime import errors, limits
from testcraft_runtime.clock import Clock
from testcraft_runtime.guard import Guard
from testcraft_runtime.job import Json
from testcraft_runtime.mutation import probes
from testcraft_runtime.state import ProcessState
from testcraft_runtime.worker import fakes, fixtures, literals
from testcraft_runtime.worker.kit import Kit
from testcraft_runtime.worker.recipes import Recipe

SEED = 1337  # as in the generated `seeded_random` fixture
_FIRST_DRAW = random.Random(SEED).random()
SECONDS = 0.5
_now = time.perf_counter  # before the clock is stopped
_MOST_ITEMS = 100
_FIRST_FEW = 5  # what a test takes from an endless iterator
_READY = frozenset({type(None), bool, int, float, str, bytes, list, tuple, dict, set})
_COLLECTED = """
    async def {name}(items):
        return [item async for item in items]
"""


@dataclass
class Program:
    setup: CodeType
    act: CodeType | None
    fixtures: list[str]

    @staticmethod
    def compile(setup: str, act: str, fixtures: list[str]) -> Program:
        needed = [name for name in ("tmp_path", "monkeypatch") if name in setup or name in act] + fixtures
        return Program(_compile(setup, "<setup>"), _compile(act, "<act>"), needed)


@functools.lru_cache(maxsize=512)
def _compile(source: str, filename: str) -> CodeType:
    return compile(source, filename, "exec")


class Run:
    def __init__(self, recipes: list[Recipe]) -> None:
        self.names: dict[str, Any] = {}
        self.drives: dict[str, str] = {}
        self.failed_line: int | None = None
        self.error: BaseException | None = None
        self.goals: set[int] = set()
        self.act_goals: set[int] = set()
        self.turns = 0
        self.seconds = 0.0
        self.uses_random = False
        self.warned: list[tuple[Warning, str, bool]] = []  # with the file, and whether in the act
        self.blocked: Json = None
        self.in_act = False
        self.is_unfit = False
        self.fails_to_close = False
        self.thrown: BaseException | None = None  # into a `with` block, by the case itself
        self.escapes: list[bool] = []
        self.unset: set[str] = set()
        self.marks: set[str] = set()
        self._recipes = recipes
        self._entered: list[Any] = []

    def drive(self, name: str, value: Any) -> object:
        """Takes a lazy result to its end, as a test would have to."""
        kind = type(value)
        if kind in _READY:
            return value
        if kind.__module__ in ("builtins", "itertools") and isinstance(value, Iterator):
            self.drives[name] = "list"
            items = list(itertools.islice(value, _MOST_ITEMS + 1))
            if len(items) > _MOST_ITEMS:
                self.drives[name], items = "take", items[:_FIRST_FEW]
            return items
        if kind in (CoroutineType, AsyncGeneratorType):
            import asyncio  # slow to import, and most modules never need it

            self.drives[name] = "await" if kind is CoroutineType else "collect"
            return asyncio.run(value if kind is CoroutineType else self.names["S"][":collected"](value))
        self.is_unfit |= any(recipe.hides_accident(value) for recipe in self._recipes)
        return value

    def enter(self, manager: Any) -> object:
        entered = type(manager).__enter__(manager)
        self._entered.append(manager)
        return entered

    def leave(self, error: BaseException | None) -> None:
        if not self._entered:
            self.is_unfit = True
            return
        self.thrown, escapes = error, False
        try:
            with contextlib.ExitStack() as block:
                block.push(self._entered.pop())
                if error is not None:
                    raise error
        except BaseException as raised:
            if raised is not error or self.in_act:
                raise
            escapes = True
        self.escapes += [] if self.in_act else [escapes]

    def close(self) -> None:
        """Ends the blocks that a test would end after its assertions."""
        while self._entered:
            try:
                self._entered.pop().__exit__(None, None, None)
            except Exception:
                self.is_unfit = self.fails_to_close = True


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


class Executor:
    def __init__(self, kit: Kit, makers: dict[str, Any], guard: Guard, clock: Clock, state: ProcessState) -> None:
        self.literals = kit.literals
        self.clock = clock
        self.state = state
        self._makers = makers
        self._recipes = kit.types.recipes
        self._wrapping = [r for r in self._recipes if type(r).around_case is not Recipe.around_case]
        self._guard = guard
        self._symbols = literals.Symbols(fakes.STAND_INS)
        self._run = Run(self._recipes)
        self._watch_environment()
        sys.argv = _CommandLine(sys.argv, self._note_command_line)

    @staticmethod
    def define_helpers(kit: Kit) -> None:
        kit.helpers.define("collected", _COLLECTED)

    @contextlib.contextmanager
    def running(self, program: Program, setting: probes.Setting, seconds: float | None = None) -> Iterator[Run]:
        """Yields the finished run while its surroundings still stand, so that results can be looked at."""
        run = self._run = Run(self._recipes)
        run.names.update(S=self._symbols, D=run.drive, E=run.enter, L=run.leave, clock=self.clock)
        streams = sys.stdin, sys.stdout, sys.stderr
        sys.stdin, sys.stdout, sys.stderr = _NoInput(), _capture(), _capture()
        warnings.showwarning = self._note_warning
        self.state.clear_caches()
        self.clock.reset()
        self.clock.running = True
        fakes.Usage.has_improvised = False
        random.seed(SEED)
        try:
            limit = limits.within(SECONDS)
            with self._guard.watching(), probes.observing(setting), limit, contextlib.ExitStack() as stack:
                self._execute(program, run, stack, seconds)
                yield run
        except (limits.OutOfTime, probes.TooManyTurns, MemoryError) as error:
            run.error = error
        except Exception:  # in a fixture's teardown
            run.is_unfit = run.fails_to_close = True
        finally:
            self.clock.running = False
            sys.stdin, sys.stdout, sys.stderr = streams
        run.uses_random = random.random() != _FIRST_DRAW
        leftover = "leaves a thread running" if self.state.leaves_threads() else self.state.restore()
        run.blocked = self._guard.violation or run.blocked
        if leftover and not run.blocked:
            run.blocked = {"what": leftover, "allow": None, "place": None}

    def _execute(self, program: Program, run: Run, stack: contextlib.ExitStack, seconds: float | None) -> None:
        out, err, started = sys.stdout, sys.stderr, _now()
        try:
            for recipe in self._wrapping:
                stack.enter_context(recipe.around_case(run.marks) or contextlib.nullcontext())
            for name in program.fixtures:
                fixtures.provide(name, self._makers, run.names, stack)
            self.literals.temp_folder = run.names.get("tmp_path")
            stack.callback(run.close)
            if seconds is not None and seconds < SECONDS:
                limits.ring_in(seconds)
            exec(program.setup, run.names)
            run.goals = set(probes.hits)
            probes.hits.clear()
            run.in_act = True
            if program.act:
                exec(program.act, run.names)
        except BaseException as error:
            run.error = run.names["error"] = error
            if not run.in_act:
                setup = [e for e in errors.tracebacks(error) if e.tb_frame.f_code is program.setup]
                run.failed_line = setup[0].tb_lineno - 1 if setup else 0
        if seconds is not None and seconds < SECONDS:
            limits.ring_in(SECONDS)  # for looking at the results and tearing down
        run.in_act, run.seconds = False, _now() - started
        run.is_unfit |= fakes.Usage.has_improvised
        run.act_goals = set(probes.hits)
        run.goals |= run.act_goals
        run.turns = probes.turns_taken()
        run.names.update(stdout=_text_of(out), stderr=_text_of(err))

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
            except KeyError:
                self._run.unset.update([name] if is_watched and str(name).isidentifier() else [])
                raise
            if is_watched and inherited.get(name) == value:
                what = f"depends on the environment variable {name}"
                self._run.blocked = {"what": what, "allow": None, "place": project.place(frame)}
            return value

        environ.__getitem__ = watched


def _capture() -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(), encoding="utf-8", newline="", write_through=True)


def _text_of(stream: Any) -> str:
    try:
        return str(stream.buffer.getvalue().decode("utf-8", "replace"))
    except ValueError:  # the code closed it
        return ""
