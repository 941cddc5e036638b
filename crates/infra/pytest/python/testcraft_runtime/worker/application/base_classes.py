"""Finds the classes that the project's tests inherit from, or take helpers from."""

from __future__ import annotations

import functools
import importlib
import os
import re
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from testcraft_runtime.worker.builder import CatalogBuilder

_CLASS = re.compile(r"^class (\w+)(?:\(([^)]*)\))?:(.*\n(?:[ \t].*\n|\n)*)", re.MULTILINE)
_TEST = re.compile(r"^\s+(async )?def test", re.MULTILINE)
# A base that few of the tests around the module use is made for something else.
_MIN_SHARE = 0.25


class Declaration(NamedTuple):
    """A class as its file spells it. Reading them all is quicker than importing them."""

    module: str
    name: str
    parents: tuple[str, ...]
    body: str


class BaseClasses:
    """The classes without tests in the project's test code."""

    def __init__(self, builder: CatalogBuilder) -> None:
        self._builder = builder

    def usual(self) -> list[Declaration]:
        """Those that many tests around the module inherit from, or all if there are no tests yet."""
        return [each for each in self.ranked if self.heirs_of(each.name) >= _MIN_SHARE * len(self._ancestries)]

    @functools.cached_property
    def ranked(self) -> list[Declaration]:
        found = [each for each in self._declared if not _TEST.search(each.body) and not each.name.startswith("_")]
        # Of two that are used alike, the derived one does more.
        return sorted(
            found,
            key=lambda each: (-self.heirs_of(each.name), -self._nearness(each), -len(self._ancestry(each))),
        )

    def heirs_of(self, name: str) -> int:
        return sum(name in ancestry for ancestry in self._ancestries)

    def load(self, declared: Declaration) -> type | None:
        module = self._builder.start(functools.partial(importlib.import_module, declared.module))
        kind = getattr(module, declared.name, None)
        # A class that inherits tests would run them a second time.
        has_tests = any(name.startswith("test") and callable(getattr(kind, name)) for name in dir(kind))
        return kind if isinstance(kind, type) and not has_tests else None

    @functools.cached_property
    def _declared(self) -> list[Declaration]:
        return [
            Declaration(module, name, tuple(re.findall(r"(\w+)\s*(?:,|$)", parents)), body)
            for module, text in self._builder.files.texts_of_tests().items()
            for name, parents, body in _CLASS.findall(text + "\n")
            if not module.endswith("conftest")
        ]

    @functools.cached_property
    def _ancestries(self) -> list[list[str]]:
        """One for each class of tests in the nearest package that has any."""
        tests = [each for each in self._declared if _TEST.search(each.body)]
        nearest = max(map(self._nearness, tests), default=0)
        return [self._ancestry(each) for each in tests if self._nearness(each) == nearest]

    def _ancestry(self, declared: Declaration) -> list[str]:
        names = list(declared.parents)
        for name in names:
            names += [parent for parent in self._parents.get(name, ()) if parent not in names]
        return names

    @functools.cached_property
    def _parents(self) -> dict[str, tuple[str, ...]]:
        return {each.name: each.parents for each in sorted(self._declared, key=self._nearness)}

    def _nearness(self, declared: Declaration) -> int:
        return len(os.path.commonprefix([declared.module.split("."), self._builder.module.__name__.split(".")]))
