"""Fixtures that point what a case may not touch at its temporary folder, so that the case can still become a test.

A case is first run without any. If it is stopped at a path, it is run again with the fixture for the setting, the
variable or the folder that the path came from, and its test asks for that fixture by name.
"""

from __future__ import annotations

import os
import pathlib
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from types import ModuleType
from typing import Any

from testcraft_runtime import event_loop
from testcraft_runtime.mutation.labels import snake
from testcraft_runtime.project import is_within
from testcraft_runtime.protocol import Violation
from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.helpers import Code, attribute_patch

_HOME_VARIABLES = """\
    monkeypatch.setenv("HOME", str(tmp_path))
    for kind in ("CONFIG", "CACHE", "DATA", "STATE"):
        monkeypatch.delenv(f"XDG_{kind}_HOME", raising=False)
"""
_TEMP = """
    @pytest.fixture
    def {name}(monkeypatch, tmp_path):
        monkeypatch.setenv("TMPDIR", str(tmp_path))
        monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
"""
_WORKING_FOLDER = """
    @pytest.fixture
    def {name}(monkeypatch, tmp_path):
        monkeypatch.chdir(tmp_path)
"""
_EVENT_LOOP = '''
    @pytest.fixture
    def {name}(monkeypatch):
        """Keeps asyncio.run from taking the thread's event loop from later tests."""
        monkeypatch.setattr("asyncio.events.set_event_loop", lambda loop: None)
'''
_ATTRIBUTES = """
    @pytest.fixture
    def {name}(monkeypatch, tmp_path):
    {patches}"""
_DJANGO_SETTING = """
    @pytest.fixture
    def {name}(tmp_path):
        with {django.test@override_settings}({settings}):
            yield
"""
_CONFIG = """
    @pytest.fixture
    def {name}({app}, monkeypatch, tmp_path):
    {patches}"""
_NAMES_A_PATH = re.compile(r"(?:.*_)?(?:path|file|dir|directory|folder|root|home|db|database)", re.I)
_MAX_PATHS = 40
_MAX_ATTRIBUTES = 400
# After this many requests of a kind in a row have needed a fixture, the search gives it to the next at once.
_STREAK = 3


class Redirects:
    """Defines the redirecting fixtures, and finds the one that answers a violation."""

    def __init__(self, builder: CatalogBuilder) -> None:
        self._builder = builder
        self._define = builder.helpers.define_name
        bounds = builder.literals.project.job.bounds
        self._event_loop = self._define("own_event_loop", _EVENT_LOOP)
        self._fixtures = builder.redirects
        self._fixtures |= {
            bounds.home: define_home(builder),
            bounds.shared_temp: self._define("own_temp_folder", _TEMP),
            os.getcwd(): self._define("in_tmp_path", _WORKING_FOLDER),
        }
        self._streaks: dict[int, dict[str, int]] = {}
        self._add_attributes()
        self._add_django_settings()

    def usual_for(self, op: int) -> list[str]:
        """The fixtures that each such request seems to need, as for a middleware that lists a folder."""
        return [fixture for fixture, streak in self._streaks.get(op, {}).items() if streak >= _STREAK]

    def note_request(self, op: int, needed: list[str]) -> None:
        self._streaks[op] = {fixture: self._streaks.get(op, {}).get(fixture, 0) + 1 for fixture in needed}

    def fixture_for(self, violation: Violation) -> str | None:
        if violation["what"] == event_loop.LOST:
            return self._event_loop
        known = [folder for folder in self._fixtures if is_within(violation.get("path") or "", folder)]
        return self._fixtures[max(known, key=len)] if known else None

    def _add_attributes(self) -> None:
        """Constants of modules, and the attributes of their classes and settings objects."""
        attributes = (each for module in self._builder.related.modules for each in attributes_of(self._builder, module))
        for path, found in list(by_path(attributes).items())[:_MAX_PATHS]:
            patches = [attribute_patch(target, moved(value)) for target, value in found]
            self._fixtures.setdefault(
                path, self._define(_name_for(self._builder, found[0][0]), _ATTRIBUTES, patches=patches)
            )

    def _add_django_settings(self) -> None:
        settings: Any = getattr(sys.modules.get("django.conf"), "settings", None)
        names = filter(str.isupper, dir(settings)) if settings is not None and settings.configured else ()
        values = {name: getattr(settings._wrapped, name, None) for name in names}
        holders = by_path(values.items())
        if values.get("MEDIA_ROOT", True) == "":  # uploads then go to the working folder
            holders[os.getcwd()] = [("MEDIA_ROOT", "")]
        for path, found in holders.items():
            found.sort(key=lambda each: each[0] not in ("MEDIA_ROOT", "STATIC_ROOT"))
            # The project's own folder also leads to its templates, so it comes last.
            if found[0][0] == "MEDIA_ROOT" or path not in self._fixtures:
                given = [
                    [Code(", " * bool(place) + f"{name}="), moved(value)] for place, (name, value) in enumerate(found)
                ]
                self._fixtures[path] = self._define(
                    _name_for(self._builder, found[0][0]), _DJANGO_SETTING, settings=given
                )


def add_config(builder: CatalogBuilder, app: str, config: Mapping[str, Any]) -> None:
    """An application has copied its settings, so their first holders no longer count. `app` is its fixture."""
    for path, found in list(by_path(config.items()).items())[:_MAX_PATHS]:
        start = Code(f"    monkeypatch.setitem({app}.config, ")
        patches = [[start, key, Code(", "), moved(value), Code(")\n")] for key, value in found]
        name = _name_for(builder, found[0][0])
        builder.redirects[path] = builder.helpers.define_name(name, _CONFIG, app=Code(app), patches=patches)


def _name_for(builder: CatalogBuilder, holder: str) -> str:
    name = f"temporary_{snake(holder.rpartition('.')[2]).strip('_')}"
    while name in builder.helpers.fixtures:
        name = f"other_{name}"
    return name


def by_path(settings: Iterable[tuple[str, object]]) -> dict[str, list[tuple[str, object]]]:
    """Those of the settings that hold a path."""
    holders: dict[str, list[tuple[str, object]]] = {}
    for target, value in settings:
        name = str(target).rpartition(".")[2]
        is_named_so = type(value) is str and _NAMES_A_PATH.fullmatch(name) and re.fullmatch(r"[^\n\0:]+", value)
        if name.isidentifier() and not name.startswith("__") and (issubclass(type(value), pathlib.Path) or is_named_so):
            holders.setdefault(os.path.realpath(str(value)), []).append((target, value))
    holders.pop(os.sep, None)
    return holders


def define_home(builder: CatalogBuilder) -> str:
    return builder.helpers.define_name("temporary_home", _ATTRIBUTES, patches=home_patches(builder))


def home_patches(builder: CatalogBuilder) -> list[object]:
    """A fixture's lines that move the home folder, and the paths that were derived from it on import."""
    home, related = builder.literals.project.job.bounds.home, builder.related
    found = [attribute for module in related.modules for attribute in attributes_of(builder, module)]
    # pyxdg reads the environment only once, and its functions go by what it found then.
    for name, value in getattr(sys.modules.get("xdg.BaseDirectory"), "__dict__", {}).items():
        is_used = name in related.attributes or related.mentions(r"\b(save|load)_(\w+_paths?|first_config)\b")
        found += [(f"xdg.BaseDirectory.{name}", value)] if is_used and name.startswith("xdg_") else []
    patches: list[object] = [Code(_HOME_VARIABLES)]
    for target, value in found:
        paths = value[:_MAX_PATHS] if type(value) is list else [value]
        inside = [p for p in paths if issubclass(type(p), (str, pathlib.Path)) and is_within(str(p), home)]
        if inside and "__" not in target:
            moved = _in_tmp_path(os.path.relpath(str(inside[0]), home), inside[0])
            patches.append(attribute_patch(target, [Code("["), moved, Code("]")] if type(value) is list else moved))
    return patches


def attributes_of(builder: CatalogBuilder, module: ModuleType) -> Iterator[tuple[str, object]]:
    for name, value in list(vars(module).items()):
        yield f"{module.__name__}.{name}", value
        is_own = builder.literals.is_own(value if issubclass(type(value), type) else type(value))
        fields = list(getattr(value, "__dict__", {}).items()) if is_own else []
        yield from ((f"{module.__name__}.{name}.{field}", held) for field, held in fields[:_MAX_ATTRIBUTES])


def moved(value: Any) -> list[object]:
    """`tmp_path` in place of a folder, and a file of the same name in it in place of a file."""
    name = os.path.basename(value or "")
    return _in_tmp_path(name if os.path.splitext(name)[1] else os.curdir, value)


def _in_tmp_path(name: str, like: object) -> list[object]:
    place: list[object] = [Code("tmp_path")] if name == os.curdir else [Code("tmp_path / "), name]
    return place if isinstance(like, pathlib.Path) else [Code("str("), *place, Code(")")]
