"""Lists what a test could assert about the calls that a fake received."""

from __future__ import annotations

import dataclasses
import functools
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from testcraft_runtime.protocol import Arguments, Test, Value
from testcraft_runtime.state import copy_of_containers
from testcraft_runtime.worker import literals
from testcraft_runtime.worker.fakes import Call

if TYPE_CHECKING:
    from testcraft_runtime.worker.checks import ObservedValue

_QUESTION = re.compile(r"(get|find|load|fetch|list|read|is|has|count|exists|available|json|raise_for)(_|$)")
_MAX_CALLS = 3


def add_checks(observed: ObservedValue, watched: list[str]) -> None:
    """`watched` are the methods for which `assert_not_called` is worth adding."""
    called = [path for path in dict.fromkeys(observed.value.called_paths) if not path.endswith("__")]
    for path in called:
        names = path.split(".")[1:]
        is_effect = not names or not _QUESTION.match(names[-1])
        _add_call_checks(functools.reduce(lambda at, name: at.attribute(name), names, observed), is_effect)
    silent = [observed.attribute(name) for name in watched if f".{name}" not in called]
    for method in silent if watched or called else [observed]:
        shown: Test = {"by_method": ("assert_not_called", {"args": [], "keywords": []})}
        method.expect(shown, lambda fake, _: not fake.call_count)


def _add_call_checks(method: ObservedValue, is_effect: bool) -> None:
    calls = list(method.value.call_args_list)
    written = [given for call in calls[:_MAX_CALLS] if (given := _written(method, call))]
    if len(written) < len(calls):
        dataclasses.replace(method, depth=0).attribute("call_count").visit(essential=is_effect)
        last = dataclasses.replace(method.attribute("call_args"), depth=-1)
        for index in range(len(calls[-1].args)):
            last.attribute("args").item(index).visit()
        for name in calls[-1].kwargs:
            last.attribute("kwargs").item(name).visit()
        return
    expected = [_converted(call, functools.partial(_frozen, method)) for call in calls]

    def is_same(seen: list[Call], names: dict[str, Any]) -> bool:
        return seen == [_converted(call, functools.partial(_thawed, names)) for call in expected]

    if len(calls) == 1:
        shown: Test = {"by_method": ("assert_called_once_with", written[0])}
        method.expect(shown, lambda fake, names: is_same(fake.call_args_list, names), essential=is_effect)
    else:
        each: list[Value] = [{"make": {"callee": literals.name("unittest.mock", "call"), **given}} for given in written]
        method.attribute("call_args_list").expect({"equals": {"list": each}}, is_same, essential=is_effect)


class _Variable(str):
    """Stands for whatever object that variable holds in another run."""


def _written(method: ObservedValue, call: Call) -> Arguments | None:
    def write(given: object) -> Value | None:
        variable = method.collector.variable_of(given)
        return {"variable": variable} if variable else method.collector.literals.try_write(given)

    args = [value for given in call.args if (value := write(given))]
    keywords = [(name, value) for name, given in call.kwargs.items() if name.isidentifier() and (value := write(given))]
    is_whole = len(args) == len(call.args) and len(keywords) == len(call.kwargs)
    return {"args": args, "keywords": keywords} if is_whole else None


def _converted(call: Call, convert: Callable[[object], object]) -> Call:
    return Call(tuple(map(convert, call.args)), {name: convert(given) for name, given in call.kwargs.items()})


def _frozen(method: ObservedValue, given: object) -> object:
    variable = method.collector.variable_of(given)
    return _Variable(variable) if variable else copy_of_containers(given)


def _thawed(names: dict[str, Any], given: object) -> object:
    return names[given] if type(given) is _Variable else given
