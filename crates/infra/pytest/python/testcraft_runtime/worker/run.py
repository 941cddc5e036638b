"""One run of a case: what it has done so far, and the helpers that its source calls."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator
from types import AsyncGeneratorType, CoroutineType
from typing import Any

import pytest

from testcraft_runtime.protocol import Drive, Violation
from testcraft_runtime.worker.application.trace import Trace
from testcraft_runtime.worker.recipes import Recipe

_MAX_ITEMS = 100
_FIRST_FEW = 5  # what a test takes from an endless iterator
_READY = frozenset({type(None), bool, int, float, str, bytes, list, tuple, dict, set})
# What runs a coroutine, and what turns other asynchronous things into one.
HELPERS = {
    "run_async": '''
        def {name}(coroutine):
            """Unlike asyncio.run, this leaves the thread's event loop alone."""
            with {contextlib@closing}({asyncio@new_event_loop}()) as loop:
                return loop.run_until_complete(coroutine)
    ''',
    "collected": """
        async def {name}(items):
            return [item async for item in items]
    """,
    "entered": """
        async def {name}(manager):
            async with manager as value:
                return value
    """,
}
_ASYNCHRONOUS: dict[type, tuple[Drive, str | None]] = {
    CoroutineType: ("await", None),
    AsyncGeneratorType: ("collect", ":collected"),
    contextlib._AsyncGeneratorContextManager: ("visit", ":entered"),
}


class Run:
    """The variables and the results of one run of a case."""

    failed_line: int | None = None
    error: BaseException | None = None
    thrown: BaseException | None = None  # into a `with` block, by the case itself
    blocked: Violation | None = None
    trace: Trace | None = None
    turns = 0
    seconds = 0.0
    uses_random = False
    calls_out = False  # over the network, which a substitute has refused
    in_act = False
    is_unfit = False
    fails_in_fixture = False
    fails_to_close = False
    starts_a_thread = False  # that does not end

    def __init__(self, recipes: list[Recipe]) -> None:
        self.names: dict[str, Any] = {"pytest": pytest}
        self.drives: dict[str, Drive] = {}
        self.goals: set[int] = set()
        self.act_goals: set[int] = set()
        self.warned: list[tuple[Warning, str, bool]] = []  # with the file, and whether in the act
        self.escapes: list[bool] = []
        self.unset: set[str] = set()
        self.marks: set[str] = set()
        self.needs: set[str] = set()  # fixtures whose work a recipe has done for every case
        self._recipes = recipes
        self._entered: list[Any] = []

    def drive(self, name: str, value: Any) -> object:
        """Takes a lazy result to its end, as a test would have to."""
        kind = type(value)
        if kind in _READY:
            return value
        if kind.__module__ in ("builtins", "itertools") and isinstance(value, Iterator):
            self.drives[name] = "list"
            items = list(itertools.islice(value, _MAX_ITEMS + 1))
            if len(items) > _MAX_ITEMS:
                self.drives[name], items = "take", items[:_FIRST_FEW]
            return items
        if kind in _ASYNCHRONOUS:
            self.drives[name], helper = _ASYNCHRONOUS[kind]
            return self.names["S"][":run_async"](self.names["S"][helper](value) if helper else value)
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
