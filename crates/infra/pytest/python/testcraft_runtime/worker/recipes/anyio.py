"""AnyIO's pytest plugin, which runs an async fixture only for a test that asks for a backend."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Iterator
from typing import Any

from testcraft_runtime.worker import fixtures
from testcraft_runtime.worker.recipes import Recipe
from testcraft_runtime.worker.run import Run

_BACKEND = "anyio_backend"


class Anyio(Recipe):
    """Has each test that rests on an async fixture ask for the backend."""

    _served: frozenset[str] = frozenset()  # the async fixtures that are left to it
    _is_always_needed = False

    @staticmethod
    def prepare(item: Any) -> None:
        definitions = fixtures.visible_to(item)
        served = {name for name, each in definitions.items() if _is_left_to_anyio(each.func, item.config)}
        if not served or _BACKEND not in definitions or _BACKEND in item.fixturenames:
            return
        Anyio._is_always_needed = not served.isdisjoint(item.fixturenames)
        Anyio._served = frozenset(served)
        fixtures.choose_first_param(item, definitions[_BACKEND])
        item.fixturenames.insert(0, _BACKEND)

    def around_case(self, run: Run) -> contextlib.AbstractContextManager[object] | None:
        return self._noting_the_need(run) if self._served else None

    @contextlib.contextmanager
    def _noting_the_need(self, run: Run) -> Iterator[None]:
        yield
        used = (each.argname for name in run.names for each in self.builder.fixtures.closure(name))
        if self._is_always_needed or not self._served.isdisjoint(used):
            run.needs.add(_BACKEND)


def _is_left_to_anyio(function: object, config: Any) -> bool:
    """pytest-asyncio runs its own fixtures for any test, and in its automatic mode all others too."""
    if not (inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)):
        return False
    has_rival = config.pluginmanager.hasplugin("asyncio")
    is_automatic = has_rival and (config.getoption("asyncio_mode") or config.getini("asyncio_mode")) == "auto"
    return not is_automatic and not getattr(function, "_force_asyncio_fixture", False)
