"""Click: each command is invoked through `CliRunner`, under the groups that hold it."""

from __future__ import annotations

from typing import Any

from testcraft_runtime.protocol import Template, Type
from testcraft_runtime.worker import commands, templates
from testcraft_runtime.worker.checks import ObservedValue
from testcraft_runtime.worker.commands import CommandLine
from testcraft_runtime.worker.literals import temp
from testcraft_runtime.worker.recipes import Recipe, library

_TYPES: dict[str, Type] = {
    "integer": "int", "integer range": "int", "float": "float", "float range": "float", "path": "path",
    "file": "path", "filename": "path", "uuid": "uuid", "datetime": templates.one_of("2024-01-15", "2023-12-31"),
    "boolean": templates.one_of("true", "false"), "directory": {"one_of": [temp("")]},
}  # fmt: skip
_USAGE_ERROR = 2


class Click(Recipe):
    """Adds an invocation for each command, and checks its exit code and output."""

    nouns = {"CliRunner": "runner"}

    def add_entry_points(self) -> None:
        base = getattr(library("click"), "Command", ())
        found = {name: value for name, value in vars(self.builder.module).items() if issubclass(type(value), base)}
        inner = [each for command in found.values() for each in getattr(command, "commands", {}).values()]
        for name, command in found.items():
            if command not in inner:
                self._add_command(templates.symbol(self.builder.module.__name__, name), command, CommandLine())

    def _add_command(self, root: Template, command: Any, line: CommandLine) -> None:
        for param in (param for param in command.params if param.expose_value):
            option = max(param.opts, key=len) if param.param_type_name == "option" else None
            is_switch = getattr(param, "is_flag", False) or getattr(param, "count", False)
            kind = "bool" if is_switch else _type_of(param.type)
            if is_switch and param.default is True and param.secondary_opts:
                option = param.secondary_opts[0]
            is_needed = param.required or bool(getattr(param, "prompt", None))
            many = param.multiple or param.nargs == -1
            line.add(param.name, option, kind, default=param.default, required=is_needed, many=many)
        for name, inner in getattr(command, "commands", {}).items():
            self._add_command(root, inner, line.then(name))
        is_callable = not hasattr(command, "commands") or command.invoke_without_command
        if is_callable and self.builder.is_in_target(command.callback):
            self._add_invocation(root, command, line)

    def _add_invocation(self, root: Template, command: Any, line: CommandLine) -> None:
        source, params, keywords = self.builder.source_of(command.callback), list(line.params), {}
        if source and ("confirm(" in source.source or "prompt(" in source.source):
            typed = templates.param("typed", templates.one_of("y\n", "n\n", "apple\n", "3\n"))
            keywords["input"] = templates.given(params, typed)
        invoke = templates.method(templates.RECEIVER, "invoke", root, {"list": line.words}, **keywords)
        runner = library("click.testing").CliRunner
        name = command.callback.__name__
        self.builder.add(name, {"template": invoke}, params, receiver=runner, runs=command.callback, changes_state=True)

    def add_builders(self, kind: type) -> bool:
        is_runner = (kind.__module__, kind.__name__) == ("click.testing", "CliRunner")
        if is_runner:
            self.builder.add_constructor(kind, is_inert=True)
        return is_runner

    def hides_accident(self, result: Any) -> bool:
        return _is_result(result) and not isinstance(result.exception, (SystemExit, type(None)))

    def add_checks(self, observed: ObservedValue) -> bool:
        if _is_result(observed.value):
            observed.attribute("exit_code").visit(essential=True)
            if observed.value.exit_code != _USAGE_ERROR:  # which is in Click's words
                observed.attribute("output").visit(essential=True)
        return _is_result(observed.value)


def _type_of(declared: Any) -> Type:
    return commands.choices(declared.choices) if hasattr(declared, "choices") else _TYPES.get(declared.name, "str")


def _is_result(value: object) -> bool:
    return (type(value).__module__, type(value).__name__) == ("click.testing", "Result")
