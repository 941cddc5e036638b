"""Pauses garbage collection during imports, where it takes a tenth or more of a short run."""

from __future__ import annotations

import gc
from collections.abc import Generator
from typing import Any

import pytest

from testcraft_runtime.plugin.session import Plugin

_OBJECTS_BETWEEN_COLLECTIONS = 200_000


class GarbageCollection(Plugin):
    """The launcher turns the collector off. The project's code finds it on, and its tests find it as usual."""

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self) -> Generator[None, Any, None]:
        self._usual = gc.get_threshold()
        gc.freeze()  # pytest and its plugins, which stay to the end
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        gc.enable()
        yield

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self) -> None:
        if self._project.job.judged:  # an existing test may look for imported objects with `gc`
            gc.freeze()
        if gc.get_threshold()[0] == _OBJECTS_BETWEEN_COLLECTIONS:  # or else the project has set its own
            gc.set_threshold(*self._usual)
