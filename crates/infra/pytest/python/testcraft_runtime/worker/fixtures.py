"""Sets fixtures up anew for each case, the project's own and the recipes'."""

from __future__ import annotations

import contextlib
import inspect
import pathlib
import shutil
import tempfile
from typing import Any

import pytest

from testcraft_runtime.project import Project

_OWN = ("tmp_path", "monkeypatch")


def visible_to(item: Any) -> dict[str, Any]:
    """pytest's definition of each fixture that a new test could ask for."""
    try:
        manager = item.session._fixturemanager
        names = sorted({name for table, known in vars(manager).items() if table.startswith("_arg2") for name in known})
        node = item if tuple(map(int, pytest.__version__.split(".")[:2])) >= (8, 1) else item.nodeid
        return {name: found[-1] for name in names if (found := manager.getfixturedefs(name, node))}
    except (AttributeError, TypeError, ValueError):  # none of this is pytest's public interface
        return {}


def of_project(item: Any, project: Project) -> dict[str, Any]:
    """The project's fixtures that give each test its own object, and need nothing that does not."""
    plain = {
        name: definition.func
        for name, definition in visible_to(item).items()
        if definition.scope == "function"
        and not definition.params
        and name not in item.fixturenames
        and inspect.isfunction(definition.func)
        and project.owns(definition.func.__code__.co_filename)
        and not inspect.iscoroutinefunction(definition.func)
        and not inspect.isasyncgenfunction(definition.func)
    }
    usable: dict[str, Any] = {}
    for _ in range(len(plain)):
        usable.update({name: f for name, f in plain.items() if all(n in usable or n in _OWN for n in _needs(f))})
    return usable


def provide(name: str, makers: dict[str, Any], names: dict[str, Any], stack: contextlib.ExitStack) -> object:
    """Puts the fixture's value, and those of the fixtures that it needs, into `names`."""
    if name in names:
        return names[name]
    if name == "tmp_path":
        names[name] = pathlib.Path(tempfile.mkdtemp())
        stack.callback(shutil.rmtree, names[name], ignore_errors=True)
    elif name == "monkeypatch":
        names[name] = stack.enter_context(pytest.MonkeyPatch.context())
    else:
        made = makers[name](**{need: provide(need, makers, names, stack) for need in _needs(makers[name])})
        names[name] = next(made) if inspect.isgenerator(made) else made
        if inspect.isgenerator(made):
            stack.callback(next, made, None)
    return names[name]


def _needs(maker: Any) -> tuple[str, ...]:
    code = maker.__code__
    return tuple(code.co_varnames[: code.co_argcount - len(maker.__defaults__ or ())])
