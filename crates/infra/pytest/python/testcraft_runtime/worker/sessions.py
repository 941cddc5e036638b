"""The first cases for a command line: each command and each of its options, after a command that stores something."""

from __future__ import annotations

from collections.abc import Iterator
from typing import cast

from testcraft_runtime.protocol import Case, Param, Step, Type, Value, data_of
from testcraft_runtime.worker.annotations import options_of
from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.commands import Command, samples_of
from testcraft_runtime.worker.homes import Home

_MAX_SEEDS = 400
_MAX_VALUES = 2
_MAX_ACTS = 2
# An operation, and its arguments by position.
_Call = tuple[int, dict[int, Value]]


def seeds(builder: CatalogBuilder, home: Home) -> list[Case]:
    cases = (_case(builder, calls) for calls in _sessions(builder, home))
    return list({repr(case): case for case in cases if case}.values())[:_MAX_SEEDS]


def _sessions(builder: CatalogBuilder, home: Home) -> Iterator[list[_Call]]:
    """The plainest come first."""
    commands = builder.commands
    opening = [_plain(command) for command in commands if command.name in ("init", "setup")][:1]
    storing = [command for command in commands if command.stores]
    before = [*opening, *map(_plain, storing[:1])] if home.exists else []
    for command in commands:
        yield [*before, _plain(command)]
        yield [_plain(command)]
    for command in commands:
        operation, args = _plain(command)
        earlier = opening if command in storing[:1] else before
        for at, param in enumerate(command.line.params):
            # A group's options mostly do the same for each of its commands.
            if at >= command.line.inherited or command in storing[:1] or _reads(builder, command, param["name"]):
                values = [*_values_for(param["type"], home), *_recorded_for(builder, param)]
                yield from ([*earlier, (operation, {**args, at: value})] for value in values)
        inherited = enumerate(command.line.params[: command.line.inherited] if command in commands[:1] else [])
        switches: dict[int, Value] = {at: {"bool": True} for at, param in inherited if param["type"] == "bool"}
        yield [(operation, {**args, **switches})]
    for change in home.changes if home.write_config is not None else ():
        key = change["name"].rpartition(".")[2]
        readers = [command for command in commands if _reads(builder, command, key)]
        for command in readers[:_MAX_ACTS] or [*storing[:1], *commands[-1:]]:
            unset: list[Value] = ["none"] if "none" in options_of(change["type"]) else []
            for value in [*samples_of(change["type"])[:3], *unset]:
                settings: Value = {"dict": [({"str": change["name"]}, value)]}
                yield [(home.write_config or 0, {0: settings}), _plain(command)]
    # What takes no argument, such as `list` or `purge`, acts on whatever the other commands have left.
    for last in (command for command in commands if before and not _plain(command)[1]):
        yield from ([*before, _plain(command), _plain(last)] for command in commands if command.changes)


def _plain(command: Command) -> _Call:
    return command.operation, command.line.plain_arguments(with_positionals=command.stores)


def _values_for(kind: Type, home: Home) -> list[Value]:
    """A few that should be accepted, and one that may not be. Text is also tried as a folder of the home's."""
    samples, word = samples_of(kind), cast(Value, {"str": "apple"})
    names: list[Value] = [{"str": folder} for folder in home.names[-1:]]
    if samples == [{"list": [word]}]:
        return [*samples, {"list": names}] if names else samples
    if "tuple" in data_of(kind) and samples:
        first, *rest = data_of(samples[0])["tuple"]
        return [*samples[:_MAX_VALUES], {"tuple": [word, *rest]}, {"tuple": [first, *[word] * len(rest)]}]
    others = names if samples == [word] else [word] if "str" in options_of(kind) else []
    return [*samples[:_MAX_VALUES], *samples[_MAX_VALUES:][-1:], *others]


def _recorded_for(builder: CatalogBuilder, param: Param) -> list[Value]:
    takes_text = "str" in options_of(param["type"])
    return [value for value in builder.recorded_inputs.get(param["name"], []) if takes_text and "str" in data_of(value)]


def _reads(builder: CatalogBuilder, command: Command, key: str) -> bool:
    source = builder.related.of(builder.operations[command.operation].function)
    return source is not None and key in source.words


def _case(builder: CatalogBuilder, calls: list[_Call]) -> Case | None:
    """Adds the step that makes the runner, and those that fake what the commands would start."""
    operations = [operation.described for operation in builder.operations]
    kind = operations[calls[-1][0]]["receiver"]
    makers = [op for op, each in enumerate(operations) if "construct" in each["form"]]
    runner = [op for op in makers if data_of(operations[op]["returns"]).get("instance", -1) == kind][:1]
    if kind is not None and not runner:
        return None
    source = builder.source_of(builder.operations[calls[-1][0]].function)
    fakes = [
        op for op in builder.preparations.get(source.line if source else 0, []) if "fake" in operations[op]["form"]
    ]
    steps: list[Step] = []
    for op, args in [*((op, {}) for op in [*runner, *fakes]), *calls]:
        receiver: Value | None = None if operations[op]["receiver"] is None else {"local": 0}
        steps.append(
            {"id": len(steps), "action": {"call": {"op": op, "receiver": receiver, "args": sorted(args.items())}}}
        )
    return {"steps": steps}
