"""What the recipes for command lines share: the words of one call, each searched like an argument."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from testcraft_runtime.protocol import Param, Template, Type, Value, data_of
from testcraft_runtime.worker import templates
from testcraft_runtime.worker.annotations import options_of, union
from testcraft_runtime.worker.literals import temp

if TYPE_CHECKING:
    from testcraft_runtime.worker.checks import ObservedValue

DATES = ("2024-01-15", "2023-12-31", "2024-02-20")
_NAMES_A_PATH = re.compile(r"(.*_)?(path|file|filename|folder|dir|directory|db|database|config|input|output|out)s?")
_NAMES_A_ROW = re.compile(r"(.*_)?(id|index|number|num|position)s?")
_FILE_NAME = re.compile(r"[\w-]+\.[a-z]{2,7}")
_QUOTED = re.compile(r"""(?<!\w)["'`]([\w:.+-]{1,24})["'`]""")
_ALTERNATIVES = re.compile(r"\b[\w-]+(?:(?:, [\w-]+)+,? or [\w-]+|(?: ?[/|] ?[\w-]+)+)")
_MENTIONS_A_DATE = re.compile(r"\b(date|when|deadline|since|until)\b", re.I)
# Dates, times, durations and generated ids, which another time zone or another day prints differently.
_UNSTEADY = re.compile(r"\d+[-/.]\d+[-/.]\d+|\d+:\d+\S*|\b\d{9,}\b|\b(?=[a-f]*\d)[0-9a-f]{7,}\b|\n")
_STORES = re.compile(r"(new|add|create|start|insert|put|set|save|register|track)\b")
_ONLY_READS = re.compile(r"(lists?|ls|show|status|log|info|report|all|get|help|version|path|search|find)\b")
_MAX_HINTS = 8
_MAX_PARTS = 6
_ESSENTIAL_PARTS = 3
_LONGEST_PART = 80
_PLAIN: dict[str, Value] = {
    "str": {"str": "apple"}, "int": {"int": 1}, "float": {"float": 2.5}, "bool": {"bool": True},
    "path": {"temp": {"name": "notes.txt", "content": {"str": "hello world\n"}}},
}  # fmt: skip


@dataclass
class CommandLine:
    """The parameters of a command, and the templates that turn them into words."""

    params: list[Param] = field(default_factory=list)
    words: list[Template] = field(default_factory=list)
    inherited: int = 0  # how many of the parameters belong to the groups above the command
    variables: list[str] = field(default_factory=list)  # of the environment, which stand in for options

    def then(self, word: str) -> CommandLine:
        words = [*self.words, templates.text(word)]
        return CommandLine(list(self.params), words, len(self.params), list(self.variables))

    def add(
        self,
        name: str,
        option: str | None,
        kind: Type,
        *,
        default: object,
        required: bool,
        many: bool,
        count: int = 1,
        examples: Iterable[str] = (),
    ) -> None:
        """A file that the command would use by default is moved into the temporary folder."""
        file = os.path.basename(default) if isinstance(default, (str, os.PathLike)) else ""
        is_fixed = isinstance(default, (str, os.PathLike)) and os.fspath(default).startswith(os.path.expanduser("~/"))
        has_own_file = is_fixed or (file == str(default) and _FILE_NAME.fullmatch(file) is not None)
        words = list(dict.fromkeys(examples))[:_MAX_HINTS] if kind == "str" else []
        if has_own_file:
            kind = union([{"one_of": [temp(file)]}, "path"])
        elif kind == "str" and _NAMES_A_PATH.fullmatch(name):
            kind = union(["path", "str"])
        elif kind == "int" and (option is None or _NAMES_A_ROW.fullmatch(name)):
            kind = union([templates.one_of(1, 2), "int"])
        elif words:
            kind = union([templates.one_of(*words), "str"])
        elif kind == "str" and _NAMES_A_ROW.fullmatch(name):
            kind = union([templates.one_of("1", "2"), "str"])
        kind = {"tuple": [kind] * count} if count > 1 else kind
        if option and any(param["name"] == name for param in self.params):  # as with `--json` and `--csv`
            name = f"{name}_{option.lstrip('-').replace('-', '_')}"
        self.words.append({"words": (option, len(self.params))})
        self.params.append(templates.param(name, {"list": kind} if many else kind, required=required or has_own_file))

    def plain_arguments(self, *, with_positionals: bool = False) -> dict[int, Value]:
        """The simplest call that is likely to be accepted."""
        words = [word["words"] for word in map(data_of, self.words) if "words" in word]
        positional = [index for option, index in words if option is None and with_positionals]
        wanted = [(at, param) for at, param in enumerate(self.params) if param["is_required"] or at in positional]
        return {at: samples[0] for at, param in wanted if (samples := samples_of(param["type"]))}

    def spelled(self, args: dict[int, Value], folder: str) -> list[str]:
        """The words that the engine would write for these arguments."""
        words: list[str] = []
        for word in map(data_of, self.words):
            option, index = word.get("words", (None, -1))
            value = word.get("value") or args.get(index)
            words += [*filter(None, [option]), *_words_of(value, folder)] if value else []
        return words


@dataclass
class Command:
    """One operation of a program with a command line."""

    name: str
    operation: int
    line: CommandLine
    run: Callable[[list[str]], bool] | None  # runs the words, and says whether the command succeeded

    @property
    def stores(self) -> bool:
        """Whether its name suggests that it makes what other commands act on."""
        return _STORES.match(self.name) is not None

    @property
    def changes(self) -> bool:
        return bool(self.name) and not _ONLY_READS.match(self.name)


def samples_of(kind: Type) -> list[Value]:
    """The values that the type lists, or else a plain one."""
    first = options_of(kind)[0]
    parts = data_of(first)
    if "list" in parts:
        return [{"list": [item]} for item in samples_of(parts["list"])]
    if "tuple" in parts:
        firsts, *others = map(samples_of, parts["tuple"])
        return [{"tuple": [item, *(other[-1] for other in others)]} for item in firsts if all(others)]
    return parts.get("one_of") or ([_PLAIN[first]] if isinstance(first, str) and first in _PLAIN else [])


def _words_of(value: Value, folder: str) -> list[str]:
    given = data_of(value)
    if "list" in given or "tuple" in given:
        return [word for item in given.get("list") or given.get("tuple", []) for word in _words_of(item, folder)]
    if "temp" in given:
        return [os.path.join(folder, given["temp"]["name"])]
    return [] if "bool" in given else [str(plain) for plain in given.values()]


def choices(options: Any) -> Type:
    return templates.one_of(*(str(getattr(each, "name", each)) for each in options))


def examples_in(help_text: str | None) -> list[str]:
    """The values that an option's help quotes or lists, and dates if it speaks of one."""
    text = re.sub(r"\S+://\S+", "", help_text or "")
    listed = [word for found in _ALTERNATIVES.findall(text) for word in re.split(r",? or |[,/| ]+", found)]
    words = [word for word in _QUOTED.findall(text) or listed if not word.startswith("-")]
    return [*words, *DATES] if _MENTIONS_A_DATE.search(text) else words


def add_output_checks(output: ObservedValue) -> None:
    """The whole text, and its steady parts for where the whole cannot be asserted."""
    text, literals = output.value, output.collector.literals
    is_steady = not isinstance(text, str) or not _UNSTEADY.search(text.replace("\n", " "))
    output.visit(essential=is_steady)
    if not isinstance(text, str) or (is_steady and literals.try_write(text) and "\n" not in text.strip()):
        return
    parts = dict.fromkeys(part.strip(" ,") for part in _UNSTEADY.split(text))
    written = [part for part in parts if re.search(r"\w", part) and literals.try_write(part, _LONGEST_PART)]
    for at, part in enumerate(written[:_MAX_PARTS]):
        add_part_check(output, part, essential=not is_steady and at < _ESSENTIAL_PARTS)


def add_part_check(output: ObservedValue, part: str, *, essential: bool = False) -> None:
    output.expect({"contains": {"str": part}}, lambda text, _: part in text, essential=essential)
