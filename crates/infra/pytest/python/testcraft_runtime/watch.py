"""Tells testcraft's watcher of system calls what is running, so that it knows whom to blame."""

from __future__ import annotations

import contextlib
import enum
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any

from testcraft_runtime.project import Project

# As `Mark` in testcraft-domain has them. No process has such an id, so the signal goes nowhere.
FIRST_MARK = 1 << 30
_STEP = 8
FILE = 0
_kill = os.kill
_thread = threading.local()


class Stage(enum.IntEnum):
    """What the process is doing, which decides what its system calls may touch."""

    RUNNER = 0
    SET_UP = 1
    IMPORT = 2
    TEST = 3
    HARMLESS_PROGRAM = 4
    JOB_START = 5
    JOB_END = 6


class Current:
    """The stage and the test that the watcher was last told of."""

    stage = Stage.RUNNER
    number: int | None = None  # of the new test, while one runs or its file is imported


def send(stage: Stage) -> None:
    with contextlib.suppress(OSError):
        _kill(FIRST_MARK + (Current.number or 0) * _STEP + stage, 0)


def enter(stage: Stage) -> None:
    if stage is not Current.stage:
        Current.stage = stage
        send(stage)


@contextlib.contextmanager
def during(stage: Stage) -> Iterator[None]:
    before = Current.stage
    enter(stage)
    try:
        yield
    finally:
        enter(before)


def during_a_test(stage: Stage) -> contextlib.AbstractContextManager[None]:
    """As `during`, but only while a new test runs or its file is imported."""
    return contextlib.nullcontext() if Current.number is None else during(stage)


@contextlib.contextmanager
def own_work() -> Iterator[None]:
    """What testcraft itself does in the middle of a test is not held against the test."""
    before, _thread.is_own_work = is_own_work(), True
    try:
        with during_a_test(Stage.SET_UP):
            yield
    finally:
        _thread.is_own_work = before


def is_own_work() -> bool:
    return getattr(_thread, "is_own_work", False)


def follow_imports(project: Project) -> None:
    """What a library does as it is imported is no doing of the test that first needed it. What the project does, is."""
    machinery: Any = sys.modules["_frozen_importlib"]
    find_and_load = machinery._find_and_load

    def load(name: str, import_: object) -> object:
        if Current.number is None:
            return find_and_load(name, import_)
        before = Current.stage
        enter(Stage.SET_UP)
        try:
            return find_and_load(name, import_)
        finally:
            enter(before)

    def notice_module(event: str, args: tuple[Any, ...]) -> None:
        is_module = event == "exec" and Current.number is not None and getattr(args[0], "co_name", "") == "<module>"
        if is_module and Current.stage is Stage.SET_UP and project.owns(args[0].co_filename):
            enter(Stage.IMPORT)

    # Warnings and tracebacks skip frames with this name.
    load.__code__ = load.__code__.replace(co_filename=find_and_load.__code__.co_filename)
    machinery._find_and_load = load
    sys.addaudithook(notice_module)
