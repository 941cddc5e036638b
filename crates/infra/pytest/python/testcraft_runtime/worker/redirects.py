"""Fixtures that point what a case may not touch at its temporary folder, so that the case can still become a test.

A case is first run without any. If it is stopped at a path, it is run again with the fixture for the setting, the
variable or the folder that the path came from, and its test asks for that fixture by name.
"""

from __future__ import annotations

import os
import pathlib
import re
import sys
from collections.abc import Iterator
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
        with {django.test@override_settings}({setting}={value}):
            yield
"""
_NAMES_A_PATH = re.compile(r"(?:.*_)?(?:path|file|dir|directory|folder|root|home|db|database)", re.I)
_MAX_PATHS = 40
_MAX_ATTRIBUTES = 400


class Redirects:
    """Defines the redirecting fixtures, and finds the one that answers a violation."""

    def __init__(self, builder: CatalogBuilder) -> None:
        self._builder = builder
        self._define = builder.helpers.define_name
        bounds = builder.literals.project.job.bounds
        self._event_loop = self._define("own_event_loop", _EVENT_LOOP)
        self._by_path = {
            bounds.home: define_home(builder),
            bounds.shared_temp: self._define("own_temp_folder", _TEMP),
            os.getcwd(): self._define("in_tmp_path", _WORKING_FOLDER),
        }
        self._add_attributes()
        self._add_django_settings()

    def fixture_for(self, violation: Violation) -> str | None:
        if violation["what"] == event_loop.LOST:
            return self._event_loop
        known = [folder for folder in self._by_path if is_within(violation.get("path") or "", folder)]
        return self._by_path[max(known, key=len)] if known else None

    def _add_attributes(self) -> None:
        """Constants of modules, and the attributes of their classes and settings objects."""
        holders: dict[str, list[tuple[str, object]]] = {}
        for module in self._builder.related.modules:
            for target, value in _attributes_of(self._builder, module):
                if path := self._path_in(target.rpartition(".")[2], value):
                    holders.setdefault(path, []).append((target, value))
        for path, found in list(holders.items())[:_MAX_PATHS]:
            patches = [attribute_patch(target, _moved(value)) for target, value in found]
            name = f"temporary_{snake(found[0][0].rpartition('.')[2]).strip('_')}"
            while name in self._by_path.values():
                name = f"other_{name}"
            self._by_path.setdefault(path, self._define(name, _ATTRIBUTES, patches=patches))

    def _add_django_settings(self) -> None:
        settings: Any = getattr(sys.modules.get("django.conf"), "settings", None)
        for name in dir(settings) if settings is not None and settings.configured else ():
            value = getattr(settings._wrapped, name, None) if name.isupper() else None
            # Without one, uploads go to the working folder.
            is_unset_media = name == "MEDIA_ROOT" and not value
            if path := os.getcwd() if is_unset_media else self._path_in(name, value):
                title = f"temporary_{name.lower()}"
                fixture = self._define(title, _DJANGO_SETTING, setting=Code(name), value=_moved(value))
                # The project's own folder also leads to its templates, so it comes last.
                if name == "MEDIA_ROOT" or path not in self._by_path:
                    self._by_path[path] = fixture

    def _path_in(self, name: str, value: object) -> str | None:
        is_named_so = type(value) is str and _NAMES_A_PATH.fullmatch(name) and re.fullmatch(r"[^\n\0:]+", value)
        if name.startswith("__") or not name.isidentifier():
            return None
        if issubclass(type(value), pathlib.Path) or is_named_so:
            path = os.path.realpath(str(value))
            return path if path != os.sep else None
        return None


def define_home(builder: CatalogBuilder) -> str:
    return builder.helpers.define_name("temporary_home", _ATTRIBUTES, patches=home_patches(builder))


def home_patches(builder: CatalogBuilder) -> list[object]:
    """A fixture's lines that move the home folder, and the paths that were derived from it on import."""
    home, related = builder.literals.project.job.bounds.home, builder.related
    found = [attribute for module in related.modules for attribute in _attributes_of(builder, module)]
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


def _attributes_of(builder: CatalogBuilder, module: ModuleType) -> Iterator[tuple[str, object]]:
    for name, value in list(vars(module).items()):
        yield f"{module.__name__}.{name}", value
        is_own = builder.literals.is_own(value if issubclass(type(value), type) else type(value))
        fields = list(getattr(value, "__dict__", {}).items()) if is_own else []
        yield from ((f"{module.__name__}.{name}.{field}", held) for field, held in fields[:_MAX_ATTRIBUTES])


def _moved(value: Any) -> list[object]:
    """`tmp_path` in place of a folder, and a file of the same name in it in place of a file."""
    name = os.path.basename(value or "")
    return _in_tmp_path(name if os.path.splitext(name)[1] else os.curdir, value)


def _in_tmp_path(name: str, like: object) -> list[object]:
    place: list[object] = [Code("tmp_path")] if name == os.curdir else [Code("tmp_path / "), name]
    return place if isinstance(like, pathlib.Path) else [Code("str("), *place, Code(")")]
