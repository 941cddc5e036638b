"""Click: each command is invoked through `CliRunner`, under the groups that hold it."""

from __future__ import annotations

import functools
import importlib.metadata
import re
from collections.abc import Iterator
from typing import Any

from testcraft_runtime import errors
from testcraft_runtime.protocol import Template, Type
from testcraft_runtime.worker import commands, exceptions, templates
from testcraft_runtime.worker.builder import Operation
from testcraft_runtime.worker.checks import ObservedValue
from testcraft_runtime.worker.commands import Command, CommandLine
from testcraft_runtime.worker.literals import temp
from testcraft_runtime.worker.recipes import Recipe, library
from testcraft_runtime.worker.sources import plain_function

_TYPES: dict[str, Type] = {
    "integer": "int", "integer range": "int", "float": "float", "float range": "float", "path": "path",
    "file": "path", "filename": "path", "uuid": "uuid", "datetime": templates.one_of(*commands.DATES),
    "boolean": templates.one_of("true", "false"), "directory": {"one_of": [temp("")]},
}  # fmt: skip
_USAGE_ERROR = 2
# In place of the module and the name of the group that the command `flask` runs.
_OF_APPLICATION = ("", "")
_READS_INPUT = re.compile(r"\b(confirm|prompt|input|get_text_stream)\(|\bstdin\b|\b(Prompt|Confirm)\.ask\b")
_ANSWERS = templates.one_of("y\n", "n\n", "apple\n", "3\n")


class Click(Recipe):
    """Adds an invocation for each command, and checks its exit code and output."""

    nouns = {"CliRunner": "runner"}
    testing = "click.testing"

    def command_of(self, value: object) -> Any:
        """The command that a module's variable stands for, or None."""
        return value if issubclass(type(value), getattr(library("click"), "Command", ())) else None

    def type_of_param(self, param: Any) -> Type:
        declared = param.type
        return commands.choices(declared.choices) if hasattr(declared, "choices") else _TYPES.get(declared.name, "str")

    @functools.cached_property
    def _programs(self) -> list[tuple[str, str, Any]]:
        """The outermost commands that lead into the target, each with its module and its name there."""
        found = list(self._commands_in(self.builder.module))
        if any(self._leads_to_target(command) for _, _, command in found):
            # The group that makes the context object may be in a module that the target does not import.
            found += [each for module in self._script_modules() for each in self._commands_in(module)]
        if self.builder.application_commands and self.testing == Click.testing:
            found.insert(0, (*_OF_APPLICATION, self.builder.application_commands))
        found = [each for each in found if self._leads_to_target(each[2])]
        inner = [_callbacks(each) for _, _, command in found for each in list(_family(command))[1:]]
        outer = [each for each in found if each[:2] == _OF_APPLICATION or _callbacks(each[2]) not in inner]
        return list({tuple(_callbacks(each[2])): each for each in reversed(outer)}.values())[::-1]

    def _commands_in(self, module: Any) -> Iterator[tuple[str, str, Any]]:
        for name, value in list(vars(module).items()):
            if (command := self.command_of(value)) is not None:
                yield module.__name__, name, command

    def _leads_to_target(self, command: Any) -> bool:
        return any(map(self.builder.is_in_target, _callbacks(command)))

    def _script_modules(self) -> list[Any]:
        package = self.builder.module.__name__.partition(".")[0]
        points = [point for each in importlib.metadata.distributions() for point in each.entry_points]
        names = {point.value.partition(":")[0] for point in points if point.group == "console_scripts"}
        own = sorted(name for name in names if name.partition(".")[0] == package)
        return list(filter(None, (self.builder.attempt(functools.partial(library, name)) for name in own)))

    def revise(self, operation: Operation) -> bool:
        """Commands and the callbacks of their options are tested through the command line."""
        family = [each for _, _, root in self._programs for each in _family(root)]
        hooks = [each.callback for command in family for each in (command, *command.params)]
        return operation.function is None or operation.function not in map(plain_function, hooks)

    def add_entry_points(self) -> None:
        for module, name, command in self._programs:
            self._add_command((module, name), command, CommandLine())

    def _add_command(self, root: tuple[str, str], command: Any, line: CommandLine, word: str = "") -> None:
        for param in command.params:
            if param.expose_value or getattr(param, "prompt", None):
                self._add_param(line, param)
        for name, inner in getattr(command, "commands", {}).items():
            self._add_command(root, inner, line.then(name), name)
        is_callable = not hasattr(command, "commands") or command.invoke_without_command
        if is_callable and self.builder.is_in_target(command.callback):
            self._add_invocation(root, command, line, word)

    def _add_param(self, line: CommandLine, param: Any) -> None:
        option = max(param.opts, key=len) if param.param_type_name == "option" else None
        is_switch = getattr(param, "is_flag", False) or getattr(param, "count", False)
        if is_switch and param.default is True and param.secondary_opts:
            option = param.secondary_opts[0]
        elif is_switch and param.default is None and param.secondary_opts:
            line.add(f"no_{param.name}", param.secondary_opts[0], "bool", default=None, required=False, many=False)
        line.variables += [param.envvar] if isinstance(param.envvar, str) else param.envvar or []
        line.add(
            param.name,
            option,
            "bool" if is_switch else self.type_of_param(param),
            default=param.default,
            required=param.required or (bool(getattr(param, "prompt", None)) and not is_switch),
            many=param.multiple or param.nargs == -1,
            count=param.nargs,
            examples=commands.examples_in(f"{param.name.replace('_', ' ')}. {getattr(param, 'help', '') or ''}"),
        )

    def _add_invocation(self, root: tuple[str, str], command: Any, line: CommandLine, word: str) -> None:
        builder, keywords = self.builder, {}
        source = builder.source_of(command.callback)
        asks = any(getattr(param, "prompt", None) and param.is_flag for param in command.params)
        if asks or (source and builder.related.reaches(source, _READS_INPUT)):
            always = asks or bool(source and re.search(r"\n    \S.*\b(confirm|prompt)\(", source.source))
            keywords["input"] = templates.given(line.params, templates.param("typed", _ANSWERS, required=always))
        words: Template = {"list": line.words}
        runner, runs = library(self.testing).CliRunner, command.callback
        if root == _OF_APPLICATION:
            invoke = templates.method(templates.RECEIVER, "invoke", args=words, **keywords)
            runner = library("flask.testing").FlaskCliRunner
        else:
            invoke = templates.method(templates.RECEIVER, "invoke", templates.symbol(*root), words, **keywords)
        op = builder.add(
            runs.__name__, {"template": invoke}, line.params, receiver=runner, runs=runs, changes_state=True
        )
        if root != _OF_APPLICATION:
            run = functools.partial(runner().invoke, getattr(library(root[0]), root[1]))
            builder.commands.append(Command(word, op, line, lambda given: run(given).exit_code == 0))

    def add_builders(self, kind: type) -> bool:
        is_runner = (kind.__module__, kind.__name__) == (self.testing, "CliRunner")
        if is_runner:
            self.builder.add_constructor(kind, is_inert=True)
        return is_runner

    def hides_accident(self, result: Any) -> bool:
        return self._is_result(result) and not isinstance(result.exception, (SystemExit, type(None)))

    def add_checks(self, observed: ObservedValue) -> bool:
        if not self._is_result(observed.value):
            return False
        observed.attribute("exit_code").visit(essential=True)
        output = observed.attribute("output")
        if observed.value.exit_code != _USAGE_ERROR or "Usage:" not in output.value:
            commands.add_output_checks(output)
        elif (message := self._own_message(observed.value.exception)) and message in output.value:
            # The rest of a usage error is in Click's words.
            commands.add_part_check(output, message, essential=True)
        return True

    def _own_message(self, end: BaseException | None) -> str | None:
        """That of the error for which Click ended the program, if the project raised it."""
        error, literals = end and end.__context__, self.builder.literals
        is_own = (
            error and error.__traceback__ and literals.project.is_source(errors.file_at(errors.tracebacks(error)[-1]))
        )
        return exceptions.own_message(error, literals) if error and is_own else None

    def _is_result(self, value: object) -> bool:
        return (type(value).__module__, type(value).__name__) == (self.testing, "Result")


def _family(command: Any) -> Iterator[Any]:
    yield command
    for inner in getattr(command, "commands", {}).values():
        yield from _family(inner)


def _callbacks(command: Any) -> list[Any]:
    """They tell one command from another, since Typer makes its commands anew each time."""
    return [plain_function(each.callback) for each in _family(command) if each.callback]
