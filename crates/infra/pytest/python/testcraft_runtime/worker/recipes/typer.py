"""Typer: an application is turned into the commands that it stands for, which are then tested as Click's are."""

from __future__ import annotations

import enum
import typing
from typing import Any

from testcraft_runtime.protocol import Type
from testcraft_runtime.worker import commands, templates
from testcraft_runtime.worker.recipes import Recipe, library
from testcraft_runtime.worker.recipes.click import Click

_TYPES: dict[str, Type] = {
    "int": "int", "float": "float", "Path": "path", "UUID": "uuid", "datetime": templates.one_of(*commands.DATES),
}  # fmt: skip


class Typer(Click, Recipe):  # recipes are found as direct subclasses of `Recipe`
    """Newer versions have a copy of Click inside, with a runner of their own."""

    testing = "typer.testing"

    def command_of(self, value: object) -> Any:
        is_application = issubclass(type(value), library("typer").Typer)
        return self.builder.attempt(lambda: library("typer.main").get_command(value)) if is_application else None

    def type_of_param(self, param: Any) -> Type:
        if hasattr(param, "type"):
            return super().type_of_param(param)
        hint = param.type_descriptor.annotation
        if typing.get_origin(hint) is typing.Literal:
            return commands.choices(typing.get_args(hint))
        while typing.get_args(hint):
            hint = typing.get_args(hint)[0]
        if isinstance(hint, enum.EnumMeta):
            members: list[Any] = list(hint)
            return commands.choices(member.value for member in members)
        return _TYPES.get(getattr(hint, "__name__", ""), "str")
