"""Has the written tests inherit from the project's base class and mixins.

The fixture `self` stands for the running test, and a fixture for each of its attributes hands that to the recipes as
one of the project's would. `crates/render` turns them into inheritance, so no written file holds them.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import itertools
import sys
import unittest
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from testcraft_runtime.mutation.labels import snake
from testcraft_runtime.project import file_of
from testcraft_runtime.protocol import Symbol, Value
from testcraft_runtime.state import ProcessState
from testcraft_runtime.worker.application.base_classes import BaseClasses
from testcraft_runtime.worker.helpers import Code
from testcraft_runtime.worker.literals import name

if TYPE_CHECKING:
    from testcraft_runtime.worker.application.tables import Table
    from testcraft_runtime.worker.builder import CatalogBuilder

_SELF = """
    @pytest.fixture(autouse=True)
    def {name}():
    {decorators}    class Tests({bases}):
            pass

        yield from running(Tests)
"""
_ATTRIBUTE = """
    @pytest.fixture
    def {name}(self):
        return self.{attribute}
"""
_HELPER = """
    @pytest.fixture
    def {name}():
        return {kind}()
"""
_SETS_UP = ("setUp", "setUpClass", "setUpTestData", "create_app", "fixtures", "_overridden_settings")
# The worker would not call these as a runner does.
_NEEDS_A_RUNNER = ("run", "__call__", "setup_method", "setup_class", "asyncSetUp")
_PLAIN = (type(None), bool, int, float, str, bytes, tuple, list, set, frozenset, type)
_MAX_CANDIDATES = 3
_MAX_CALLS = 120_000  # about 50 ms. A count is the same in every run, as the catalog must be


class Inheritance:
    """What the written class inherits from. A recipe says which `TestCase` its framework has."""

    def __init__(self, builder: CatalogBuilder) -> None:
        self.classes = BaseClasses(builder)
        self.bases: list[type] = []
        self._attributes: dict[str, str] = {}  # by their fixtures
        self.root: Symbol = name("unittest", "TestCase")
        # The decorator that a class with these bases needs, as a line of a helper.
        self.decorator_for: Callable[[Sequence[type]], list[object]] = lambda _: []
        self.around_class: Callable[[], contextlib.AbstractContextManager[object]] = contextlib.nullcontext
        self._builder = builder
        builder.helpers.lend("running", self._running)

    def adopt_base(self, is_fit: Callable[[Any], bool]) -> bool:
        """The usual base that sets tests up, if it works and its instance `is_fit`."""
        usual = self.classes.usual() if self._is_possible else []
        kinds = filter(None, map(self.classes.load, usual[: 2 * _MAX_CANDIDATES]))
        for kind in [kind for kind in kinds if self.sets_up(kind)][:_MAX_CANDIDATES]:
            with self.trying(kind) as fixture:
                if fixture == "self" and self._builder.start(functools.partial(self._works, is_fit)):
                    self.keep(kind)
                    return True
        return False

    @contextlib.contextmanager
    def trying(self, kind: type) -> Iterator[str | None]:
        """Gives the fixture that has the class's methods. It goes away again, unless the class is kept."""
        helpers, before = self._builder.helpers, self.bases
        if any(issubclass(base, kind) for base in before):
            yield "self"
        elif self._defines(kind, _NEEDS_A_RUNNER):
            yield None
        elif self._is_inherited(kind):
            try:
                self._define([kind, *before])
                yield "self"
            finally:
                self._define(self.bases)
        elif issubclass(kind, unittest.TestCase):
            yield None
        else:
            yield helpers.define_name(snake(kind.__name__), _HELPER, kind=_symbol_of(kind))

    def keep(self, kind: type) -> None:
        """For a class that is being tried."""
        builder = self._builder
        if not self._is_inherited(kind) or any(issubclass(base, kind) for base in self.bases):
            return
        builder.standing_fixtures[:0] = [] if self.bases else ["self"]
        self.bases = [kind, *self.bases]
        members = builder.attempt_in_case(lambda names: self.members_of(names["self"]), ["self"]) or {}
        for attribute, value in members.items():
            if not isinstance(value, _PLAIN) and not inspect.isroutine(value):
                fixture = builder.helpers.define_name(attribute, _ATTRIBUTE, attribute=Code(attribute))
                self._attributes[fixture], builder.fixture_values[fixture] = attribute, value
        # The file's other fixtures become attributes too.
        builder.helpers.reserved.update(members)

    def members_of(self, instance: object) -> dict[str, object]:
        """What the project's classes and the set-up have given it."""
        holders = [instance, type(instance), *self.own_classes(type(instance))]
        names = dict.fromkeys(each for holder in holders for each in vars(holder) if not each.startswith("_"))
        return {each: _held_by(instance, each) for each in names}

    def sets_up(self, kind: type) -> bool:
        return self._defines(kind, _SETS_UP)

    def row_with(self, names: dict[str, Any], table: Table, key: object) -> Value | None:
        """How a test names a row that the set-up has stored."""
        for fixture, attribute in self._attributes.items() if "self" in names else ():
            row = getattr(names["self"], attribute, None)
            if table.key and isinstance(row, table.model) and getattr(row, table.key.key) == key:
                return {"variable": fixture}
        return None

    def own_classes(self, kind: type) -> list[type]:
        owns = self._builder.literals.project.owns
        return [base for base in kind.__mro__ if owns(file_of(inspect.getmodule(base)))]

    @property
    def _is_possible(self) -> bool:
        """The methods of a `TestCase` cannot ask for fixtures, and the project's own come first."""
        return not self._builder.fixtures.are_asked_for

    def _is_inherited(self, kind: type) -> bool:
        is_meant = issubclass(kind, unittest.TestCase) or kind.__name__.endswith("Mixin")
        return self._is_possible and (is_meant or self.classes.heirs_of(kind.__name__) > 0)

    def _defines(self, kind: type, members: Sequence[str]) -> bool:
        return any(member in vars(base) for base in self.own_classes(kind) for member in members)

    def _define(self, kinds: list[type]) -> None:
        helpers = self._builder.helpers
        if "self" in helpers.fixtures:
            helpers.forget("self")
        if kinds:
            root = getattr(importlib.import_module(self.root["module"]), self.root["path"])
            ordered = sorted(kinds, key=lambda kind: issubclass(kind, root))
            symbols = [*map(_symbol_of, ordered), *([] if issubclass(ordered[-1], root) else [self.root])]
            bases = [[Code(", " * bool(place)), symbol] for place, symbol in enumerate(symbols)]
            helpers.define("self", _SELF, decorators=self.decorator_for(kinds), bases=bases)

    def _works(self, is_fit: Callable[[Any], bool]) -> bool:
        builder = self._builder

        def is_quick_and_clean(_: object) -> bool:
            state, calls = ProcessState(builder.literals.project), itertools.count()
            with contextlib.ExitStack() as stack:
                stack.callback(sys.setprofile, sys.getprofile())
                sys.setprofile(lambda _, event, __: event.endswith("call") and next(calls))
                builder.fixtures.provide(["self"], {}, stack)
            return next(calls) < _MAX_CALLS and not state.leaves_threads() and not state.restore()

        # The first run fills caches.
        if not builder.attempt_in_case(lambda names: is_fit(names["self"]), ["self"]):
            return False
        return bool(builder.attempt_in_case(is_quick_and_clean))

    def _running(self, kind: Any) -> Iterator[object]:
        """Does what a runner does around a class with one test."""
        with contextlib.ExitStack() as stack:
            stack.enter_context(self.around_class())
            stack.callback(kind.doClassCleanups)
            kind.setUpClass()
            stack.callback(kind.tearDownClass)
            instance = kind()
            if hasattr(instance, "_pre_setup"):  # Django's hook, which Flask-Testing has copied
                instance._pre_setup()
                stack.callback(instance._post_teardown)
            stack.callback(instance.doCleanups)
            instance.setUp()
            stack.callback(instance.tearDown)
            yield instance


def _symbol_of(kind: type) -> Symbol:
    return name(kind.__module__, kind.__name__)


def _held_by(instance: object, attribute: str) -> object:
    """A property is not run, since it may store a row each time."""
    declared = inspect.getattr_static(instance, attribute)
    return None if isinstance(declared, (property, functools.cached_property)) else getattr(instance, attribute)
