"""A home folder under `tmp_path` for a program that keeps its state and its configuration there.

A few commands are run in an empty home, to see which files and folders they look for. Each sample configuration is then
put where they looked, and the one with which most commands succeed goes into a fixture that every test has.
"""

from __future__ import annotations

import contextlib
import os
import pathlib
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from testcraft_runtime.project import is_within
from testcraft_runtime.protocol import Field
from testcraft_runtime.worker import configuration, redirects, templates
from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.commands import Command
from testcraft_runtime.worker.configuration import Format, Settings
from testcraft_runtime.worker.helpers import Code
from testcraft_runtime.worker.literals import temp
from testcraft_runtime.worker.related import source_of

_ASKS_FOR_HOME = r"""expanduser|\.home\(|get_app_dir|\bxdg\b|XDG_|(platform|app)dirs|["']HOME["']"""
_HOME = """
    @pytest.fixture(autouse=True)
    def {name}(monkeypatch, tmp_path):
    {lines}"""
_WRITE_CONFIG = """\
def {name}(home, changes=()):
    settings = {usual}
    settings.update(changes)
WRITER    path = home / {path}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
"""
_KEEP_LOCALE = '''
    @pytest.fixture(autouse=True)
    def {name}(monkeypatch):
        """Keeps the program from switching the whole process to the user's locale."""
        monkeypatch.setattr("locale.setlocale", lambda category, name=None: "C")
'''
_LOOKS = ("open", "os.stat", "os.listdir", "os.scandir", "glob.glob")
_LISTS = ("os.listdir", "os.scandir", "glob.glob")
_RUNS_ON = re.compile(r"serve|server|run|repl|shell|watch|daemon|worker|edit|sync")
_MAX_TRIED = 4


@dataclass
class Home:
    """What was set up, for the first cases to build on."""

    exists: bool = False
    names: list[str] = field(default_factory=list)  # of the folders that the program finds by a pattern
    write_config: int | None = None  # the operation
    changes: list[Field] = field(default_factory=list)


class _File(NamedTuple):
    path: str
    kind: Format
    settings: Settings


class _Trial(NamedTuple):
    """The commands' run in one home. Paths are relative to it."""

    successes: int
    file: _File | None
    folders: list[str]
    missing: list[tuple[str, str]]  # the audit event, and the path


def add_home(builder: CatalogBuilder) -> Home:
    home, define = Home(), builder.helpers.define_name
    if builder.commands and builder.related.mentions(r"\bsetlocale\("):
        builder.standing_fixtures.append(define("default_locale", _KEEP_LOCALE))
    if not builder.commands or not builder.related.mentions(_ASKS_FOR_HOME):
        return home
    prober = _Prober(builder)
    empty = prober.run(None, [])
    paths = _innermost(path for _, path in empty.missing)
    wanted = [(path, kind) for path in paths if (kind := configuration.format_of(builder, path))][:1]
    trials, known = [empty], {}
    for path, kind in wanted:
        known = configuration.read_by_code(builder, kind)
        trials += [
            prober.run(_File(path, kind, each), []) for each in [*configuration.samples(builder, kind), {}, known]
        ]
    trials += [prober.run(trial.file, folders) for trial in list(trials) if (folders := _folders_for(builder, trial))]
    best = max(trials, key=lambda trial: trial.successes)
    lines = [*redirects.home_patches(builder), Code("    monkeypatch.chdir(tmp_path)\n")]
    for name in sorted({name for command in builder.commands for name in command.line.variables}):
        lines += [Code("    monkeypatch.delenv("), name, Code(", raising=False)\n")]
    for folder in best.folders:
        lines += [Code("    (tmp_path / "), folder, Code(").mkdir(parents=True)\n")]
        home.names.append(os.path.basename(folder))
    for path, kind in wanted:
        writer = _add_writer(builder, home, best.file or _File(path, kind, {}), known)
        lines += [Code("    "), {"module": "", "path": writer}, Code("(tmp_path)\n")] if best.file else []
    builder.standing_fixtures.append(define("home", _HOME, lines=lines))
    home.exists = True
    for command in builder.commands:  # so that the search puts one before another
        builder.operations[command.operation].described["uses_globals"] = True
    return home


def _add_writer(builder: CatalogBuilder, home: Home, file: _File, known: Settings) -> str:
    name = builder.helpers.define_name("write_config", _source_of(file), usual=_spelled(file.settings), path=file.path)
    home.changes = configuration.changes(builder, file.kind, known, file.settings)
    if home.changes:
        call = templates.call_of("", name, templates.value(temp("")), templates.argument(0))
        params = [templates.param("settings", {"record": home.changes})]
        home.write_config = builder.add("write_config", {"template": call}, params, returns="none")
        keys = {change["name"].rpartition(".")[2] for change in home.changes}
        builder.prepare(home.write_config, lambda function: not keys.isdisjoint(function.words))
    return name


def _source_of(file: _File) -> str:
    return _WRITE_CONFIG.replace("WRITER", file.kind.writer)


def _spelled(settings: Settings) -> list[object]:
    rows = [
        [Code("        "), key, Code(": "), value if isinstance(value, str) else Code(repr(value)), Code(",\n")]
        for key, value in settings.items()
    ]
    return [Code("{\n"), rows, Code("    }")] if rows else [Code("{}")]


def _folders_for(builder: CatalogBuilder, trial: _Trial) -> list[str]:
    """The missing folders that the commands listed, or opened a file in. A pattern gets folders that match it."""
    settings = trial.file.settings if trial.file else {}
    named = [value for key, value in settings.items() if "default" in key and re.fullmatch(r"[A-Za-z]\w+", str(value))]
    # The order of two folders depends on the file system, and only the target's listings are tried in another order.
    count = 2 if re.search(r"\bi?glob\(", source_of(builder.module)) else 1
    names = [name for name in dict.fromkeys([*named, "personal", "work"]) if isinstance(name, str)]
    names = [names[0], "work"][:count]
    folders: list[str] = []
    for event, path in trial.missing:
        is_set = any(str(value).rstrip("/") == f"~/{path}" for value in settings.values())
        if event == "glob.glob" and os.path.basename(path) == "*":
            folders += [os.path.join(os.path.dirname(path), name) for name in names]
        elif event in _LISTS or (is_set and not os.path.splitext(path)[1]):
            folders.append(path)
        elif event == "open":
            folders.append(os.path.dirname(path))
    taken = trial.file.path if trial.file else None
    return _innermost(folder for folder in folders if re.fullmatch(r"[\w ./-]+", folder) and folder != taken)


def _innermost(found: Iterable[str]) -> list[str]:
    paths = list(dict.fromkeys(found))
    return [path for path in paths if not any(other.startswith(f"{path}/") for other in paths)]


class _Prober:
    """Runs the same few commands in one home after another, and notes what they do not find."""

    def __init__(self, builder: CatalogBuilder) -> None:
        self._builder = builder
        self._looks: list[tuple[str, Any]] | None = None
        runnable = [command for command in builder.commands if command.run and not _RUNS_ON.fullmatch(command.name)]
        runnable.sort(key=lambda command: (not command.stores, command.changes, len(command.line.plain_arguments())))
        self._commands = [*runnable[:1], *[each for each in runnable[1:] if not each.stores][: _MAX_TRIED - 1]]
        sys.addaudithook(self._note)

    def _note(self, event: str, args: tuple[Any, ...]) -> None:
        if self._looks is not None and event in _LOOKS and isinstance(args[0], (str, os.PathLike)):
            self._looks.append((event, args[0]))

    def run(self, file: _File | None, folders: list[str]) -> _Trial:
        with contextlib.ExitStack() as stack:
            names: dict[str, Any] = {}
            self._builder.fixtures.provide([redirects.define_home(self._builder)], names, stack)
            home: pathlib.Path = names["tmp_path"]
            names["monkeypatch"].chdir(home)
            try:
                for folder in folders:
                    (home / folder).mkdir(parents=True, exist_ok=True)
                if file:
                    self._write(file, home)
            except (OSError, TypeError):  # a folder is in the file's place, or the format cannot hold a value
                return _Trial(-1, file, folders, [])
            self._looks = []
            successes = sum(self._succeeds(command, str(home)) for command in self._commands)
            looks, self._looks = self._looks, None
            inside = [(event, str(path)) for event, path in looks if is_within(str(path), str(home))]
            missing = [(event, os.path.relpath(path, home)) for event, path in inside if not os.path.exists(path)]
            return _Trial(successes, file, folders, list(dict.fromkeys(missing)))

    def _write(self, file: _File, home: pathlib.Path) -> None:
        """By the source that the test file would have."""
        source = _source_of(file).replace("{json@dumps}", "__import__('json').dumps")
        names: dict[str, Any] = {}
        exec(source.format(name="write", usual="{}", path=repr(file.path)), names)
        names["write"](home, file.settings)

    def _succeeds(self, command: Command, home: str) -> bool:
        words = command.line.spelled(command.line.plain_arguments(with_positionals=command.stores), home)
        return bool(self._builder.attempt_in_case(lambda _: command.run and command.run(words)))
