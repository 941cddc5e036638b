"""Records the calls that reach each measured module while the existing tests of it run.

They are written down as short scripts, which the worker reads as it reads any example. An object is spelled as the call
that built it. No object is kept alive and none of its code is run, so that no test can tell. The fields of the suite's
requests and the options of its command lines are recorded by name, for all modules together.
"""

from __future__ import annotations

import ast
import contextlib
import datetime
import decimal
import enum
import hashlib
import inspect
import json
import math
import os
import re
import sys
from collections import Counter
from collections.abc import Generator
from types import CodeType, FrameType
from typing import Any

import pytest

from testcraft_runtime.job import Job
from testcraft_runtime.project import Project, file_of
from testcraft_runtime.repository import files_named
from testcraft_runtime.worker.private import SECRET_NAME, PrivateText

# Each event costs about 0.2 µs, so the whole suite is slowed by about a second at most.
_MAX_EVENTS = 4_000_000
_MIN_EVENTS_FOR_A_TEST = 10_000
_MAX_CALLS_OF_A_FUNCTION = 12
_MAX_LOOKS_AT_A_FUNCTION = 300
_MAX_STEPS = 6
_MAX_ITEMS = 12
_LONGEST_VALUE = 400
_DEPTH = 4
_MAX_INPUTS = 2000
_MAX_VALUES_OF_AN_INPUT = 3
_INPUTS = "<inputs>"  # in place of a module's file
# The functions through which tests send requests and command lines, and the parameters that hold those.
_SENDERS = frozenset(("get", "post", "put", "patch", "invoke", "call_command"))
_CARRIERS = ("data", "json", "params", "query_string", "query_params", "options")
_RESUMES = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_WORD = re.compile(r"[^\W_]{4,}|[^\W\d_]{3}")
_ESCAPE = re.compile(r"\\[nrt]")
_BRACKETS = {"list": "[%s]", "tuple": "(%s)", "set": "set([%s])"}
_OWN_WORDS = "subject None True False Decimal date datetime timedelta days seconds microseconds set"


class _Unspellable(Exception):
    """A value that no short expression gives."""


def scripts_for(job: Job, filename: str) -> list[str]:
    """What was recorded for the module, if its suite has run."""
    with contextlib.suppress(OSError, ValueError), open(_store_of(job, filename), encoding="utf-8") as handle:
        return [script for script in json.load(handle) if isinstance(script, str)]
    return []


def inputs_of_suite(job: Job) -> dict[str, list[object]]:
    """The first values that the suite gave each field and option."""
    found: dict[str, list[object]] = {}
    for script in scripts_for(job, os.path.join(job.copy, _INPUTS)):
        with contextlib.suppress(ValueError):  # it is no literal
            name, value = ast.literal_eval(script)
            found[name] = [*found.get(name, []), value][:_MAX_VALUES_OF_AN_INPUT]
    return found


def _store_of(job: Job, filename: str) -> str:
    """The folder for bytecode is the one that all of a command's runs share."""
    name = hashlib.sha256(os.fsencode(os.path.relpath(filename, job.copy))).hexdigest()
    return os.path.join(job.bytecode, f"calls-{name}.json")


class Carving:
    """A plugin that profiles each test for a share of a fixed number of events."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._start = os.path.getctime(project.job.report)  # the file system's own clock
        # Each script is a list of lines. That of an object grows as its methods are called.
        self._scripts: dict[str, list[list[str]]] = {project.absolute(path): [] for path in project.job.measured}
        self._inputs: dict[str, None] = {}
        self._events_left, self._tests_done, self._allowance = _MAX_EVENTS, 0, 0
        self._looks: Counter[CodeType] = Counter()
        self._calls: dict[CodeType, set[str]] = {}
        self._objects: dict[int, tuple[type, str, list[str]]] = {}  # by address: the class, its maker, its script
        self._started: set[int] = set()  # the addresses of generators' frames

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        share = self._events_left // max(len(item.session.items) - self._tests_done, 1)
        given = self._allowance = min(self._events_left, max(share, _MIN_EVENTS_FOR_A_TEST))
        # Hypothesis makes up other values on each run.
        is_random = hasattr(getattr(item, "obj", None), "hypothesis")
        is_recorded = given > 0 and not is_random and sys.getprofile() is None
        if is_recorded:
            sys.setprofile(self._on_event)
        yield
        if is_recorded and sys.getprofile() == self._on_event:
            sys.setprofile(None)
        self._events_left -= given - self._allowance
        self._tests_done += 1
        self._objects.clear()
        self._started.clear()

    def _on_event(self, frame: FrameType, event: str, _: object) -> None:
        self._allowance -= 1
        if self._allowance <= 0:
            sys.setprofile(None)
        elif event == "call":
            code = frame.f_code
            try:  # a test of recursion leaves no room for a context manager
                if code.co_filename in self._scripts or code.co_name == "__init__":
                    self._note(frame)
                elif code.co_name in _SENDERS and len(self._inputs) < _MAX_INPUTS:
                    self._note_inputs(frame)
            except Exception:
                pass

    def _note_inputs(self, frame: FrameType) -> None:
        caller = frame.f_back.f_code.co_filename if frame.f_back else ""
        if not self._project.owns(caller) or not self._project.is_test_code(caller):
            return
        given = {**frame.f_locals.get("kw", {}), **frame.f_locals.get("kwargs", {}), **frame.f_locals}
        entries = [entry for name in _CARRIERS if type(given.get(name)) is dict for entry in given[name].items()]
        words = (
            [word for word in given["args"] if type(word) is str] if type(given.get("args")) in (list, tuple) else []
        )
        options = ((word, value) for word, value in zip(words, words[1:]) if word[:2] == "--" and value[:1] != "-")
        for name, value in [*entries, *((word[2:].replace("-", "_"), value) for word, value in options)]:
            with contextlib.suppress(_Unspellable):
                self._inputs[f"{self._spelled(name, 0)}, {self._entry(name, value, 0)}"] = None

    def _note(self, frame: FrameType) -> None:
        code = frame.f_code
        scripts, is_maker = self._scripts.get(code.co_filename), code.co_name == "__init__"
        # A dataclass's `__init__` has no file.
        if is_maker and not (code.co_filename.startswith("<") or self._project.is_source(code.co_filename)):
            return
        is_inner = frame.f_back is not None and frame.f_back.f_code.co_filename == code.co_filename
        if (is_inner and not is_maker) or not code.co_name.isidentifier() or self._is_resumed(frame):
            return
        self._looks[code] += 1
        if self._looks[code] > _MAX_LOOKS_AT_A_FUNCTION:
            return
        has_receiver = code.co_argcount > 0 and (is_maker or code.co_varnames[0] in ("self", "cls"))
        receiver = frame.f_locals.get(code.co_varnames[0]) if has_receiver else None
        arguments = self._arguments(frame, skips_first=has_receiver)
        if is_maker:
            self._note_object(code, receiver, arguments, is_inner)
        elif scripts is not None:
            self._note_call(code, self._script_of(receiver), f"{code.co_name}({arguments})", scripts)

    def _is_resumed(self, frame: FrameType) -> bool:
        if not frame.f_code.co_flags & _RESUMES:
            return False
        was_started = id(frame) in self._started
        self._started.add(id(frame))
        return was_started

    def _note_object(self, code: CodeType, made: object, arguments: str, is_inner: bool) -> None:
        kind = type(made)
        home = file_of(sys.modules.get(kind.__module__))
        initialiser = next(vars(base)["__init__"] for base in kind.__mro__ if "__init__" in vars(base))
        if getattr(initialiser, "__code__", None) is code and self._project.is_source(home):
            maker = f"{kind.__name__}({arguments})"
            script = [f"subject = {maker}"]
            self._objects[id(made)] = kind, maker, script
            if home in self._scripts and not is_inner and self._is_new(code, maker):
                self._scripts[home].append(script)

    def _note_call(self, code: CodeType, script: list[str] | None, call: str, scripts: list[list[str]]) -> None:
        if script is None:
            scripts += [[call]] if self._is_new(code, call) else []
        elif len(script) < _MAX_STEPS:
            script.append(f"subject.{call}")
            if self._is_new(code, "\n".join(script)) and not any(known is script for known in scripts[-_MAX_ITEMS:]):
                scripts.append(script)

    def _is_new(self, code: CodeType, text: str) -> bool:
        known = self._calls.setdefault(code, set())
        is_new = text not in known and len(known) < _MAX_CALLS_OF_A_FUNCTION
        known.update([text] if is_new else [])
        return is_new

    def _script_of(self, value: object) -> list[str] | None:
        kind, _, script = self._objects.get(id(value), (None, "", None))
        return script if kind is type(value) else None

    def _arguments(self, frame: FrameType, *, skips_first: bool) -> str:
        """An argument that cannot be spelled is left out. The others still show what fits."""
        code, values = frame.f_code, frame.f_locals
        count = code.co_argcount + code.co_kwonlyargcount
        rest = iter(code.co_varnames[count:])
        extra = values[next(rest)] if code.co_flags & inspect.CO_VARARGS else ()
        keywords = values[next(rest)] if code.co_flags & inspect.CO_VARKEYWORDS else {}
        named = [(name, values[name]) for name in code.co_varnames[skips_first:count]]
        by_position = code.co_argcount - skips_first if extra else 0
        if any(SECRET_NAME.search(name) for name, _ in named[:by_position]):
            raise _Unspellable
        parts = [self._spelled(value, 0) for value in [*(value for _, value in named[:by_position]), *extra]]
        for name, value in [*named[by_position:], *keywords.items()]:
            with contextlib.suppress(_Unspellable):
                parts.append(f"{name}={self._entry(name, value, 0)}")
        return ", ".join(parts)

    def _entry(self, name: object, value: object, depth: int) -> str:
        if type(name) is str and type(value) in (str, bytes) and SECRET_NAME.search(name):
            raise _Unspellable
        return self._spelled(value, depth)

    def _spelled(self, value: Any, depth: int) -> str:
        kind, text = type(value), ""
        is_small = kind in (list, tuple, set, dict) and len(value) <= _MAX_ITEMS and depth < _DEPTH
        is_number = kind in (bool, int, decimal.Decimal) or (kind is float and math.isfinite(value))
        if value is None or is_number or (kind in (str, bytes) and len(value) <= _LONGEST_VALUE):
            text = repr(value)
        elif kind in (datetime.date, datetime.timedelta) or (kind is datetime.datetime and value.tzinfo is None):
            text = "dt" + repr(value).removeprefix("datetime")
        elif issubclass(kind, enum.Enum):
            text = f"{kind.__name__}.{value._name_}"
        elif is_small and kind is dict:
            entries = (f"{self._spelled(k, depth + 1)}: {self._entry(k, v, depth + 1)}" for k, v in value.items())
            text = "{" + ", ".join(entries) + "}"
        elif is_small:
            items = [self._spelled(item, depth + 1) + ", " for item in value]
            text = _BRACKETS[kind.__name__] % "".join(sorted(items) if kind is set else items)
        elif self._script_of(value):
            text = self._objects[id(value)][1]
        if not text or len(text) > _LONGEST_VALUE + 2:
            raise _Unspellable
        return text

    @pytest.hookimpl(trylast=True)
    def pytest_unconfigure(self) -> None:
        """The suite ran with the user's own home and variables, so only the repository's own words are kept."""
        if not self._inputs and not any(self._scripts.values()):
            return
        private = PrivateText(self._project)
        texts = {file: list(dict.fromkeys(map("\n".join, scripts))) for file, scripts in self._scripts.items()}
        texts[os.path.join(self._project.job.copy, _INPUTS)] = list(self._inputs)
        foreign = self._not_in_repository({word for each in texts.values() for word in _words_in("\n".join(each))})
        for filename, scripts in texts.items():
            kept = [each for each in scripts if private.find(each) is None and foreign.isdisjoint(_words_in(each))]
            store = _store_of(self._project.job, filename)
            with contextlib.suppress(OSError), open(store, "x", encoding="utf-8") as handle:
                json.dump(kept, handle)

    def _not_in_repository(self, words: set[str]) -> set[str]:
        """A file that the suite wrote does not count, since a test may have logged a secret there."""
        job, missing = self._project.job, words - _words_in(_OWN_WORDS)
        for path in (path for path in files_named(job.copy, r"[^.].*") if path not in job.bounds.stand_ins):
            with contextlib.suppress(OSError), open(path, encoding="utf-8", errors="replace") as handle:
                missing -= _words_in(handle.read()) if os.path.getctime(path) <= self._start else set()
            if not missing:
                break
        return missing


def _words_in(text: str) -> set[str]:
    return set(_WORD.findall(_ESCAPE.sub(" ", text).lower()))
