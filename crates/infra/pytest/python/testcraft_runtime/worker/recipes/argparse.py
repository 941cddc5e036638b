"""argparse: a function that parses a command line is given lines that its parser accepts."""

from __future__ import annotations

import argparse
import contextlib
import functools
import inspect
import io
import re
from collections.abc import Iterable
from typing import Any, NoReturn

import pytest

from testcraft_runtime.protocol import Template, Type, data_of
from testcraft_runtime.worker import commands, templates
from testcraft_runtime.worker.builder import Operation
from testcraft_runtime.worker.commands import Command, CommandLine
from testcraft_runtime.worker.recipes import Recipe

_TYPES: dict[str, Type] = {"int": "int", "float": "float", "Path": "path", "FileType": "path"}
_PARSES = re.compile(r"parse_(known_)?args")


class _Parsing(BaseException):
    """Stops the function as soon as its parser is known."""


class Argparse(Recipe):
    """Finds each function's parser by running the function until it starts to parse."""

    def add_entry_points(self) -> None:
        for operation in list(self.builder.operations) if self.builder.related.mentions(_PARSES.pattern) else ():
            source = self.builder.source_of(operation.function)
            if "function" not in operation.described["form"] or source is None:
                continue
            params = list(inspect.signature(operation.function).parameters)
            takes_line = params[:1] in (["argv"], ["args"], ["arguments"])
            parses = self.builder.related.reaches(source, _PARSES)
            parser = self._parser_of(operation.function, takes_line) if parses else None
            if parser is not None:
                self._add_parser(operation, takes_line, parser, CommandLine(), operation.described["name"])

    def _parser_of(self, function: Any, takes_line: bool) -> Any:
        def stop(parser: object, *_: object, **__: object) -> NoReturn:
            raise _Parsing(parser)

        def run() -> object:
            with pytest.MonkeyPatch.context() as patches:
                patches.setattr(argparse.ArgumentParser, "parse_known_args", stop)
                try:
                    function(*[[]] * takes_line)
                except _Parsing as parsing:
                    return parsing.args[0]
            return None

        return self.builder.attempt(run)

    def _add_parser(self, entry: Operation, takes_line: bool, parser: Any, line: CommandLine, name: str) -> None:
        subcommands = add_arguments(line, parser._actions)
        for word, inner in subcommands.items():
            self._add_parser(entry, takes_line, inner, line.then(word), f"{name}.{word}")
        function = templates.value({"name": data_of(entry.described["form"])["function"]})
        call = templates.call(function, {"list": line.words})
        if not takes_line:
            words: Template = {"list": [templates.text("program"), *line.words]}
            patch = templates.monkeypatch("setattr", templates.text("sys.argv"), words)
            call = {"after": (patch, templates.call(function))}
        is_void = entry.described["is_void"]
        op = self.builder.add(name, {"template": call}, line.params, runs=entry.function, is_void=is_void)
        run = functools.partial(_succeeds, entry.function, takes_line)
        self.builder.commands.append(Command(name.rpartition(".")[2], op, line, None if subcommands else run))


def add_arguments(line: CommandLine, actions: Iterable[argparse.Action]) -> dict[str, Any]:
    """Returns the parsers of the subcommands."""
    subcommands = {}
    for action in actions:
        if isinstance(action, argparse._SubParsersAction):
            subcommands = action.choices
        elif not isinstance(action, (argparse._HelpAction, argparse._VersionAction)):
            option = max(action.option_strings, key=len, default=None)
            is_repeated = isinstance(action, argparse._AppendAction)
            line.add(
                action.dest,
                option,
                _type_of(action),
                default=action.default,
                required=action.required and action.nargs != "*",
                many=is_repeated or (action.nargs in ("*", "+") and option is None),
                count=action.nargs if isinstance(action.nargs, int) else 1,
                examples=commands.examples_in(f"{action.dest.replace('_', ' ')}. {action.help or ''}"),
            )
    return subcommands


def _succeeds(main: Any, takes_line: bool, words: list[str]) -> bool:
    with pytest.MonkeyPatch.context() as patches, contextlib.redirect_stderr(io.StringIO()):
        patches.setattr("sys.argv", ["program", *words])
        try:
            return main(*[words] * takes_line) in (None, 0)
        except SystemExit as end:
            return not end.code


def _type_of(action: argparse.Action) -> Type:
    if action.nargs == 0:
        return "bool"
    if action.choices:
        return commands.choices(action.choices)
    return _TYPES.get(getattr(action.type, "__name__", type(action.type).__name__), "str")
