"""Sets fixtures up anew for each case, the project's own and the recipes'."""

from __future__ import annotations

import contextlib
import copy
import inspect
import pathlib
import re
import shutil
import tempfile
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

import pytest

from testcraft_runtime.plugin.session import ROW
from testcraft_runtime.project import Project
from testcraft_runtime.worker.helpers import Helpers

_OWN = ("tmp_path", "monkeypatch")
_STARTS_A_PROGRAM = re.compile(r"browser|container|docker|driver|live_?server|playwright|selenium")


def visible_to(item: Any) -> dict[str, Any]:
    """pytest's definition of each fixture that a new test could ask for."""
    try:
        manager = item.session._fixturemanager
        names = sorted({name for table, known in vars(manager).items() if table.startswith("_arg2") for name in known})
        node = item if tuple(map(int, pytest.__version__.split(".")[:2])) >= (8, 1) else item.nodeid
        return {name: found[-1] for name in names if (found := manager.getfixturedefs(name, node))}
    except (AttributeError, TypeError, ValueError):  # none of this is pytest's public interface
        return {}


def choose_first_param(item: Any, definition: Any) -> None:
    """The search uses one variant of a parametrized fixture. The gates run the written test with all."""
    if not definition.params:
        return
    chosen = vars(item).setdefault("callspec", SimpleNamespace(params={}, indices={}, _arg2scope={}, id="", marks=[]))
    name, first = definition.argname, definition.params[0]
    chosen.params.setdefault(name, first.values[0] if isinstance(first, ROW) else first)
    chosen.indices.setdefault(name, 0)
    chosen._arg2scope.setdefault(name, definition._scope)


class Fixtures:
    """pytest resolves the project's fixtures, of any scope. The recipes' are plain functions until written."""

    def __init__(self, item: Any, project: Project, helpers: Helpers) -> None:
        self._item = item
        self._helpers = helpers
        self._memory = project.job.memory
        self._definitions = visible_to(item)
        self._shared: dict[str, tuple[object, object]] = {}  # a generator would finish if it were not kept
        own = [name for name, definition in self._definitions.items() if project.owns(_file_of(definition))]
        self._automatic = [name for name in own if name in item.fixturenames and self.is_per_test(name)]
        self._renewed: list[str] = []
        self.of_project = [name for name in own if not _STARTS_A_PROGRAM.search(name) and not name.startswith("_")]
        for definition in (each for name in self.of_project for each in self.closure(name)):
            choose_first_param(item, definition)
        self.are_asked_for = not set(self.of_project) <= set(item.fixturenames)

    def has(self, name: str) -> bool:
        return name in self._definitions

    def renew_automatic(self) -> None:
        """From now on each case gets the project's autouse fixtures anew, since one may be what empties a database."""
        self._finish(self._automatic)
        self._renewed = self._automatic

    def set_up_shared(self, name: str) -> bool:
        """Sets up what the fixture needs and what outlasts a test, before any case could be blamed for it."""
        for definition in self.closure(name):
            if definition.scope != "function":
                self._item._request.getfixturevalue(definition.argname)
        return True

    def provide(self, wanted: Iterable[str], names: dict[str, Any], stack: contextlib.ExitStack) -> None:
        """Puts the value of each fixture, and of those that it needs, into `names`."""
        for name in [*self._renewed, *wanted]:
            self._provide(name, names, stack)

    def _provide(self, name: str, names: dict[str, Any], stack: contextlib.ExitStack) -> object:
        if name in names:
            return names[name]
        if name == "tmp_path":
            names[name] = pathlib.Path(tempfile.mkdtemp(dir=self._memory))
            stack.callback(shutil.rmtree, names[name], ignore_errors=True)
        elif name == "monkeypatch":
            names[name] = stack.enter_context(pytest.MonkeyPatch.context())
        elif name in self._helpers.shared_fixtures:
            names[name] = self.shared(name)
        elif name in self._helpers.fixtures:
            maker = self._helpers.fixtures[name]
            made = maker(**{need: self._provide(need, names, stack) for need in _needs(maker)})
            names[name] = next(made) if inspect.isgenerator(made) else made
            if inspect.isgenerator(made):
                stack.callback(next, made, None)
        else:
            names[name] = self._from_pytest(name, names, stack)
        return names[name]

    def shared(self, name: str) -> Any:
        """A recipe's fixture that serves the whole file, and so every case."""
        if name not in self._shared:
            maker = self._helpers.fixtures[name]
            made = maker(*map(self.shared, _needs(maker)))
            self._shared[name] = made, next(made) if inspect.isgenerator(made) else made
        return self._shared[name][1]

    def withdraw(self, name: str) -> None:
        """Ends a shared fixture, which is to be defined anew."""
        made, _ = self._shared.pop(name, (None, None))
        if inspect.isgenerator(made):
            next(made, None)

    def _from_pytest(self, name: str, names: dict[str, Any], stack: contextlib.ExitStack) -> object:
        active = self._item._request._fixture_defs
        for definition in (each for each in self.closure(name) if each.argname in _OWN):
            # The project's fixtures must get the case's own folder and patches.
            stand_in = copy.copy(definition)
            stand_in.cached_result, stand_in._finalizers = (
                (self._provide(definition.argname, names, stack), 0, None),
                [],
            )
            earlier = active.get(definition.argname)
            if earlier:
                stack.callback(active.update, {definition.argname: earlier})
            else:
                stack.callback(active.pop, definition.argname)
            active[definition.argname] = stand_in
        known, finalizers = set(active), self._item.session._setupstate.stack[self._item][0]
        stack.callback(finalizers.__delitem__, slice(len(finalizers), None))
        stack.callback(lambda: self._finish([each for each in active if each not in known]))
        try:
            return self._item._request.getfixturevalue(name)
        except BaseException:
            # pytest would raise the same error in every later case, though a mutant may have caused it.
            for definition in (each for each in self.closure(name) if each.argname not in active):
                if definition.scope == "function" and definition.cached_result is not None:
                    definition.finish(self._item._request)
            raise

    def _finish(self, fixtures: list[str]) -> None:
        request = self._item._request
        for name in reversed([name for name in request._fixture_defs if name in fixtures and self.is_per_test(name)]):
            request._fixture_defs.pop(name).finish(request)

    def is_per_test(self, name: str) -> bool:
        return name in self._definitions and self._definitions[name].scope == "function"

    def closure(self, name: str) -> list[Any]:
        """The definitions of the fixture and of all that it needs."""
        found = [self._definitions[name]] if name in self._definitions else []
        for definition in found:
            needed = (self._definitions.get(need) for need in definition.argnames)
            found += [each for each in needed if each is not None and each not in found]
        return found


def _file_of(definition: Any) -> str:
    return str(getattr(getattr(inspect.unwrap(definition.func), "__code__", None), "co_filename", ""))


def _needs(maker: Any) -> tuple[str, ...]:
    code = maker.__code__
    return tuple(code.co_varnames[: code.co_argcount - len(maker.__defaults__ or ())])
