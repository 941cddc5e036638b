"""Classes, functions and fixtures that the test file will define, defined here from the same source."""

from __future__ import annotations

import inspect
import keyword
import re
import string
import sys
import textwrap
import types
from collections.abc import Collection
from typing import Any, cast

from testcraft_runtime.project import is_hidden
from testcraft_runtime.protocol import Helper, Piece, Symbol
from testcraft_runtime.worker import literals, run

_FIXTURE = re.compile(r"\A@pytest\.fixture.*\n")


class Code(str):
    """Goes into a helper as it is. Any other string becomes a literal, so that users' text stays text."""


class Helpers:
    """Defines helpers in a module that stands for the test file, and keeps their source for the engine."""

    def __init__(self, taken: Collection[str]) -> None:
        self.described: list[Helper] = []
        self.fixtures: dict[str, Any] = {}
        self.shared_fixtures: set[str] = set()  # those that serve the whole file
        self.reserved: set[str] = set()  # names that no further fixture may have
        self.symbols = literals.Symbols()
        self._taken: Collection[str] = ()
        self._defined: dict[str, Any] = {}
        self._module = sys.modules[literals.HELPERS] = types.ModuleType(literals.HELPERS)
        self.lend("S", self.symbols)
        for name, source in run.HELPERS.items():  # the engine knows these by name
            self.define(name, source)
        self._taken = taken

    def define(self, wanted_name: str, source: str, **placeholders: object) -> Any:
        """Returns the class or function. In `source`, `{name}` is its name, `{module@path}` an import,
        and any other placeholder is filled from `placeholders` with a symbol, a string, code or a list of those."""
        if wanted_name in self._defined:
            return self._defined[wanted_name]
        name = self.free_name(wanted_name)
        placeholders.update({"name": Code(name), "": []})
        pieces: list[Piece] = []
        for code, placeholder, _, _ in string.Formatter().parse(textwrap.dedent(source).lstrip().rstrip(" ")):
            module, _, path = (placeholder or "").partition("@")
            filling = literals.name(module, path) if path else placeholders[module]
            pieces += [{"code": code}, *_pieces(filling)]
        runnable = "".join(map(_for_worker, pieces))
        exec(compile(_FIXTURE.sub("", runnable), "<helper>", "exec", dont_inherit=True), vars(self._module))
        defined = self._defined[wanted_name] = vars(self._module)[name]
        if _FIXTURE.match(runnable):
            self.fixtures[name] = defined
            self.shared_fixtures.update([name] if 'scope="module"' in runnable.partition("\n")[0] else [])
        needs = list(inspect.signature(defined).parameters) if name in self.fixtures else []
        # The written file also needs the fixtures that those ask for.
        needs += [need for each in self.described if each["name"] in needs for need in each["fixtures"]]
        self.described.append({"name": name, "source": pieces, "fixtures": needs})
        return defined

    def define_name(self, wanted_name: str, source: str, **placeholders: object) -> str:
        """As `define`, but returns the name that the helper has got."""
        return str(self.define(wanted_name, source, **placeholders).__name__)

    def redefine(self, name: str, source: str) -> None:
        """For one of the helpers that the engine knows by name."""
        taken, self._taken = self._taken, ()
        self.forget(name)
        self.symbols.pop(f":{name}", None)
        self.define(name, source)
        self._taken = taken

    def lend(self, name: str, value: object) -> None:
        """A name for the helpers that only the worker runs."""
        vars(self._module)[name] = value

    def forget(self, wanted_name: str) -> None:
        """For a helper that turned out not to work."""
        name = self._defined.pop(wanted_name).__name__
        del vars(self._module)[name]
        self.fixtures.pop(name, None)
        self.shared_fixtures.discard(name)
        self.described = [each for each in self.described if each["name"] != name]

    def free_name(self, name: str) -> str:
        while name in self._taken or name in self.reserved or name in vars(self._module) or keyword.iskeyword(name):
            name = f"Local{name}" if name[0].isupper() else f"local_{name}"
        return name

    def keep_result_of(self, module: str, name: str) -> None:
        """Here, though not in the test file, what this function makes serves every case."""
        symbols, key = self.symbols, f"{module}:{name}"
        function: Any = symbols[key]
        made: list[object] = []

        def make_once(*args: object, **kwargs: object) -> object:
            made.extend([] if made else [function(*args, **kwargs)])
            return made[0]

        symbols[key] = make_once


def attribute_patch(target: str, value: object) -> list[object]:
    """A line of a fixture that takes `monkeypatch`."""
    module, _, attribute = target.rpartition(".")
    owner = [literals.name("sys", "modules"), Code("["), module, Code("], "), attribute]
    return [Code("    monkeypatch.setattr("), owner if is_hidden(module) else target, Code(", "), value, Code(")\n")]


def _pieces(filling: object) -> list[Piece]:
    if isinstance(filling, list):
        return [piece for part in filling for piece in _pieces(part)]
    if isinstance(filling, str):
        return [{"code": filling} if isinstance(filling, Code) else {"str": filling}]
    return [{"name": cast(Symbol, filling)}]


def _for_worker(piece: Piece) -> str:
    if "name" not in piece:
        return str(piece["code"] if "code" in piece else repr(piece["str"]))
    imported, dot, rest = piece["name"]["path"].partition(".")
    return f"S[{piece['name']['module'] + ':' + imported!r}]{dot}{rest}"
