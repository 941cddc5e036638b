"""Runs one case once, with its surroundings held still."""

from __future__ import annotations

import contextlib
import inspect
import io
import itertools
import os
import pathlib
import random
import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

import pytest

from testcraft_runtime import errors, limits
from testcraft_runtime.clock import Clock
from testcraft_runtime.guard import Guard
from testcraft_runtime.job import Json
from testcraft_runtime.mutation import probes
from testcraft_runtime.state import ProcessState
from testcraft_runtime.worker import literals

SEED = 1337  # as in the generated `seeded_random` fixture
_FIRST_DRAW = random.Random(SEED).random()
_SECONDS = 0.5
_MOST_ITEMS = 100
_FIRST_FEW = 5  # what a test takes from an endless iterator


@dataclass
class Program:
    setup: CodeType
    act: CodeType | None
    needs_folder: bool
    needs_patches: bool

    @staticmethod
    def compile(setup: str, act: str) -> Program:
        both = setup + act
        return Program(
            compile(setup, "<setup>", "exec"), compile(act, "<act>", "exec"), "tmp_path" in both, "monkeypatch" in both
        )


@dataclass
class Run:
    names: dict[str, Any] = field(default_factory=dict)
    drives: dict[str, str] = field(default_factory=dict)
    failed_line: int | None = None
    error: BaseException | None = None
    goals: set[int] = field(default_factory=set)
    act_goals: set[int] = field(default_factory=set)
    turns: int = 0
    uses_random: bool = False
    warned: list[tuple[Warning, str, bool]] = field(default_factory=list)  # with the file, and whether in the act
    blocked: Json = None

    def drive(self, name: str, value: Any) -> object:
        """Takes a lazy result to its end, as a test would have to."""
        if isinstance(value, Iterator) and type(value).__module__ in ("builtins", "itertools"):
            self.drives[name] = "list"
            items = list(itertools.islice(value, _MOST_ITEMS + 1))
            if len(items) > _MOST_ITEMS:
                self.drives[name], items = "take", items[:_FIRST_FEW]
            return items
        if inspect.iscoroutine(value):
            import asyncio  # slow to import, and most modules never need it

            self.drives[name] = "await"
            return asyncio.run(value)
        return value


class _Symbols(dict[str, object]):
    def __missing__(self, key: str) -> object:
        self[key] = literals.resolve(key)
        return self[key]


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
    def __init__(self, writer: literals.Literals, guard: Guard, clock: Clock, state: ProcessState) -> None:
        self.literals = writer
        self.clock = clock
        self.state = state
        self._guard = guard
        self._symbols = _Symbols()
        self._run = Run()
        self._in_act = False
        self._watch_environment()
        sys.argv = _CommandLine(sys.argv, self._note_command_line)

    @contextlib.contextmanager
    def running(self, program: Program, setting: probes.Setting) -> Iterator[Run]:
        """Yields the finished run while its surroundings still stand, so that results can be looked at."""
        run = self._run = Run()
        run.names.update(S=self._symbols, D=run.drive, clock=self.clock)
        streams = sys.stdin, sys.stdout, sys.stderr
        sys.stdin, sys.stdout, sys.stderr = _NoInput(), _capture(), _capture()
        warnings.showwarning = self._note_warning
        self.state.clear_caches()
        self.clock.reset()
        self.clock.running = True
        random.seed(SEED)
        try:
            with contextlib.ExitStack() as stack:
                self._provide_fixtures(program, run, stack)
                with self._guard.watching(), probes.observing(setting), limits.within(_SECONDS):
                    self._execute(program, run)
                    yield run
        except (limits.OutOfTime, probes.TooManyTurns, MemoryError) as error:
            run.error = error
        finally:
            self.clock.running = False
            sys.stdin, sys.stdout, sys.stderr = streams
        run.uses_random = random.random() != _FIRST_DRAW
        leftover = "leaves a thread running" if self.state.leaves_threads() else self.state.restore()
        run.blocked = self._guard.violation or run.blocked
        if leftover and not run.blocked:
            run.blocked = {"what": leftover, "allow": None, "place": None}

    def _provide_fixtures(self, program: Program, run: Run, stack: contextlib.ExitStack) -> None:
        self.literals.temp_folder = None
        if program.needs_folder:
            self.literals.temp_folder = run.names["tmp_path"] = pathlib.Path(tempfile.mkdtemp())
            stack.callback(shutil.rmtree, self.literals.temp_folder, ignore_errors=True)
        if program.needs_patches:
            run.names["monkeypatch"] = stack.enter_context(pytest.MonkeyPatch.context())

    def _execute(self, program: Program, run: Run) -> None:
        out, err = sys.stdout, sys.stderr
        self._in_act = False
        try:
            exec(program.setup, run.names)
            run.goals = set(probes.hits)
            probes.hits.clear()
            self._in_act = True
            if program.act:
                exec(program.act, run.names)
        except BaseException as error:
            run.error = run.names["error"] = error
            if not self._in_act:
                setup = [e for e in errors.tracebacks(error) if e.tb_frame.f_code is program.setup]
                run.failed_line = setup[0].tb_lineno - 1 if setup else 0
        self._in_act = False
        run.act_goals = set(probes.hits)
        run.goals |= run.act_goals
        run.turns = probes.turns_taken()
        run.names.update(stdout=_text_of(out), stderr=_text_of(err))

    def _note_warning(self, message: Any, *_: Any, **__: Any) -> None:
        frame = sys._getframe(1)
        while frame.f_back and "warnings" in frame.f_globals.get("__name__", ""):
            frame = frame.f_back
        self._run.warned.append((message, frame.f_code.co_filename, self._in_act))

    def _note_command_line(self) -> None:
        place = self.literals.project.place(sys._getframe())
        self._run.blocked = {"what": "depends on the command line", "allow": None, "place": place}

    def _watch_environment(self) -> None:
        """A case that reads a variable of this machine would record its value."""
        environ: Any = type(os.environ)
        read, inherited = environ.__getitem__, dict(os.environ)
        project = self.literals.project

        def watched(instance: object, name: str) -> Any:
            value = read(instance, name)
            frame = sys._getframe(1)
            while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc", "posixpath"):
                frame = frame.f_back
            if self.clock.running and inherited.get(name) == value and project.is_source(frame.f_code.co_filename):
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
