"""One run of a case: what it has done so far, and the helpers that its source calls."""

from __future__ import annotations

import contextlib
import gc
import inspect
import io
import itertools
from collections.abc import AsyncIterator, Awaitable, Iterator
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
        @pytest.fixture
        def {name}():
            """Runs the test's coroutines on one loop, and leaves the thread's own alone."""
            with {contextlib@closing}({asyncio@new_event_loop}()) as loop:
                yield loop.run_until_complete
                loop.run_until_complete(loop.shutdown_asyncgens())
    ''',
    "collected": """
        async def {name}(items):
            return [item async for item in items]
    """,
    "first_few": """
        async def {name}(items):
            return [await items.__anext__() for _ in range(5)]
    """,
    "entered": """
        async def {name}(manager):
            async with manager as value:
                return value
    """,
}
# For a file whose other helpers await too, and so cannot ask for a fixture.
RUN_ASYNC_AS_FUNCTION = '''
    def {name}(coroutine):
        """Unlike asyncio.run, this leaves the thread's event loop alone."""
        with {contextlib@closing}({asyncio@new_event_loop}()) as loop:
            return loop.run_until_complete(coroutine)
'''
_ASYNCHRONOUS: dict[type, tuple[Drive, str | None]] = {
    CoroutineType: ("await", None),
    contextlib._AsyncGeneratorContextManager: ("visit", ":entered"),
}


async def _up_to(count: int, items: AsyncIterator[object]) -> list[object]:
    taken = []
    async for item in items:
        taken.append(item)
        if len(taken) == count:
            break
    return taken


def _holds_a_coroutine(value: object) -> bool:
    """Python warns of one that is never awaited."""
    return any(
        type(each) is CoroutineType for held in gc.get_referents(value) for each in [held, *gc.get_referents(held)]
    )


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
        self._loop: tuple[Any, Any] | None = None  # the fixture `run_async`, and what it gave

    def drive(self, name: str, value: Any) -> object:
        """Takes a lazy result to its end, as a test would have to."""
        kind = type(value)
        if kind in _READY:
            return value
        # An object that a step makes is left as it is for the later steps to use.
        is_lazy = kind.__module__ in ("builtins", "itertools") or (self.in_act and not isinstance(value, io.IOBase))
        if is_lazy and issubclass(kind, Iterator) and not hasattr(kind, "fetchall"):
            self.drives[name] = "list"
            items = list(itertools.islice(value, _MAX_ITEMS + 1))
            if len(items) > _MAX_ITEMS:
                self.drives[name], items = "take", items[:_FIRST_FEW]
            return items
        if kind is AsyncGeneratorType or (self.in_act and issubclass(kind, AsyncIterator)):
            self.drives[name] = "collect"  # first, since it may raise
            taken: Any = self._run_async(_up_to(_MAX_ITEMS + 1, value))
            if len(taken) > _MAX_ITEMS:
                self.drives[name], taken = "collect_few", taken[:_FIRST_FEW]
            return taken
        if kind in _ASYNCHRONOUS or (issubclass(kind, Awaitable) and (self.in_act or _holds_a_coroutine(value))):
            self.drives[name], helper = _ASYNCHRONOUS.get(kind, ("await", None))
            return self._run_async(self.names["S"][helper](value) if helper else value)
        self.is_unfit |= any(recipe.hides_accident(value) for recipe in self._recipes)
        return value

    def _run_async(self, awaitable: object) -> object:
        helper = self.names["S"][":run_async"]
        if not inspect.isgeneratorfunction(helper):
            return helper(awaitable)
        if self._loop is None:
            fixture = helper()
            self._loop = fixture, next(fixture)
        return self._loop[1](awaitable)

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
        if self._loop:
            try:
                next(self._loop[0], None)
            except Exception:
                self.is_unfit = self.fails_to_close = True
