"""Finds how the project's own tests make rows: with factory_boy's factories, or with model-bakery."""

from __future__ import annotations

import functools
import importlib
import re
import sys
from typing import TYPE_CHECKING

from testcraft_runtime.protocol import Template
from testcraft_runtime.worker import templates
from testcraft_runtime.worker.annotations import family_of
from testcraft_runtime.worker.related import source_of

if TYPE_CHECKING:
    from testcraft_runtime.worker.builder import CatalogBuilder


class Factories:
    """The project's factories, by their models."""

    def __init__(self, builder: CatalogBuilder) -> None:
        self._builder = builder

    def maker_of(self, model: type, strategy: str) -> Template | None:
        """A factory_boy class that a test can import. Of several, the one with the shortest name is the plain one."""
        found = sorted(self._by_model.get(model, []), key=lambda factory: len(factory.__name__))
        for factory in filter(_is_steady, found):
            if self._builder.attempt_in_case(lambda _: getattr(factory, strategy)()):  # noqa: B023 - called at once
                made = templates.symbol(factory.__module__, factory.__name__)
                return made if strategy == "create" else {"attribute": (made, strategy)}
        return None

    @functools.cached_property
    def uses_bakery(self) -> bool:
        return bool(self._builder.files.modules_with(r"^from model_bakery import baker", in_tests=True))

    @functools.cached_property
    def _by_model(self) -> dict[object, list[type]]:
        builder = self._builder
        for name in builder.files.modules_with(r"^class \w+\([\w.]*ModelFactory\b", in_tests=True):
            if not name.rpartition(".")[2].startswith(("test_", "conftest")):
                builder.start(functools.partial(importlib.import_module, name))
        base = getattr(sys.modules.get("factory"), "Factory", None)
        found: dict[object, list[type]] = {}
        for factory in family_of(base) if base else ():
            options, home = factory._meta, sys.modules.get(factory.__module__)  # type: ignore[attr-defined]
            is_named = getattr(home, factory.__name__, None) is factory and "conftest" not in factory.__module__
            if is_named and not options.abstract and builder.literals.project.owns(getattr(home, "__file__", "")):
                found.setdefault(options.model, []).append(factory)
        return found


def _is_steady(factory: type) -> bool:
    return not draws_values(source_of(sys.modules[factory.__module__]))


def draws_values(source: str) -> bool:
    """Made-up text does a test no harm, but a switch or a number that is left to chance does."""
    return re.search(r"(?i)random(?!_string)|fuzzy|boolean|pybool|pyint", source) is not None
