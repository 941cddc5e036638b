"""What the recipes for command lines share: the words of one call, each searched like an argument."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from testcraft_runtime.protocol import Param, Template, Type
from testcraft_runtime.worker import templates
from testcraft_runtime.worker.annotations import union
from testcraft_runtime.worker.literals import temp

_NAMES_A_PATH = re.compile(r"(.*_)?(path|file|filename|folder|dir|directory|db|database|config|input|output|out)s?")
_FILE_NAME = re.compile(r"[\w-]+\.[a-z]{2,7}")


@dataclass
class CommandLine:
    """The parameters of a command, and the templates that turn them into words."""

    params: list[Param] = field(default_factory=list)
    words: list[Template] = field(default_factory=list)

    def then(self, word: str) -> CommandLine:
        return CommandLine(list(self.params), [*self.words, templates.text(word)])

    def add(self, name: str, option: str | None, kind: Type, *, default: object, required: bool, many: bool) -> None:
        """A file that the command would use by default is moved into the temporary folder."""
        has_own_file = isinstance(default, str) and _FILE_NAME.fullmatch(default) is not None
        if has_own_file:
            kind = union([{"one_of": [temp(str(default))]}, "path"])
        elif kind == "str" and _NAMES_A_PATH.fullmatch(name):
            kind = union(["path", "str"])
        self.words.append({"words": (option, len(self.params))})
        self.params.append(templates.param(name, {"list": kind} if many else kind, required=required or has_own_file))


def choices(options: object) -> Type:
    return templates.one_of(*(str(getattr(each, "name", each)) for each in options))  # type: ignore[attr-defined]
