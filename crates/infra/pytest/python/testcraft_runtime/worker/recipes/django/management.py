"""Django's management commands: each is run through `call_command`, with the options that it declares."""

from __future__ import annotations

import re
from typing import Any

from testcraft_runtime.worker import templates
from testcraft_runtime.worker.builder import Operation
from testcraft_runtime.worker.commands import Command, CommandLine
from testcraft_runtime.worker.recipes import Recipe, library
from testcraft_runtime.worker.recipes.argparse import add_arguments

_RUN_COMMAND = '''
    def {name}(*words):
        """Returns what the command prints."""
        output = {io@StringIO}()
        {django.core.management@call_command}({command}, *words, stdout=output, stderr=output, no_color=True)
        return output.getvalue()
'''
_COMMAND_MODULE = re.compile(r".*\.management\.commands\.(\w+)")
_HANDLERS = ("handle", "handle_label", "handle_app_config")


class ManagementCommands(Recipe):
    """Puts one operation in place of the methods of a module's `Command` class."""

    _kind: type | None = None

    def add_entry_points(self) -> None:
        found = _COMMAND_MODULE.fullmatch(self.builder.module.__name__)
        kind: Any = vars(self.builder.module).get("Command")
        if found is None or kind is None or not self.builder.attempt(lambda: _is_installed(found[1], kind)):
            return
        parser = self.builder.attempt(lambda: kind().create_parser("manage.py", found[1]))
        if parser is None:
            return
        self._kind = kind
        helper = self.builder.helpers.define_name("run_command", _RUN_COMMAND, command=found[1])
        standard = library("django.core.management").BaseCommand().create_parser("manage.py", found[1])
        ignored = {action.dest for action in standard._actions}
        ignored -= {"verbosity"} if self.builder.related.mentions("verbosity") else set()
        actions = [action for action in parser._actions if action.dest not in ignored]
        self._add_command(helper, actions, CommandLine(), found[1])

    def _add_command(self, helper: str, actions: list[Any], line: CommandLine, name: str) -> None:
        for word, inner in add_arguments(line, actions).items():
            own = [action for action in inner._actions if action.dest != "help"]
            self._add_command(helper, own, line.then(word), f"{name}.{word}")
        handlers = (getattr(self._kind, each, None) for each in _HANDLERS)
        runs = next(filter(self.builder.is_in_target, handlers), None)
        call = templates.call_of("", helper, *line.words)
        op = self.builder.add(name, {"template": call}, line.params, runs=runs, is_target=True, changes_state=True)
        self.builder.commands.append(Command(name.rpartition(".")[2], op, line, None))

    def revise(self, operation: Operation) -> bool:
        return self._kind is None or operation.owner is not self._kind


def _is_installed(name: str, kind: type) -> bool:
    """Another application's command of the same name may hide it."""
    return bool(
        kind.__module__ == f"{library('django.core.management').get_commands()[name]}.management.commands.{name}"
    )
