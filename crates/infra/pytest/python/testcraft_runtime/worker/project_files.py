"""Searches the project's Python files, for what the target does not import: its application, its factories."""

from __future__ import annotations

import functools
import importlib.util
import os
import re
import sys

from testcraft_runtime.project import Project, text_of
from testcraft_runtime.repository import files_named

_MAX_FILES = 1500
_LISTS_DEPENDENCIES = r"pyproject\.toml|setup\.(py|cfg)|tox\.ini|Pipfile|.*(requirements|test|dev).*\.(txt|in)"
_HOLDS_NO_CODE = re.compile(r"\..*|__pycache__|node_modules|site-packages|migrations|static|templates|locale|docs?")


class ProjectFiles:
    """The modules under the folders of the project that are on the search path."""

    def __init__(self, project: Project) -> None:
        self._project = project

    def modules_with(self, pattern: str, *, in_tests: bool = False) -> list[str]:
        """The names of those whose text matches, the nearest to the top first."""
        wanted = re.compile(pattern, re.MULTILINE)
        files = [each for each in self._names if in_tests or self._project.is_source(each)]
        return sorted(
            (self._names[each] for each in files if wanted.search(text_of(each))), key=lambda name: name.count(".")
        )

    def depends_on(self, library: str) -> bool:
        """Whether the library is installed, and the project asks for it or its tests use it."""
        if importlib.util.find_spec(library) is None:
            return False
        listed = re.compile(rf"""(?mi)(^\s*|["'])(pytest-)?{library.replace("_", "[-_]")}\s*(["'<>=~!;\[]|$)""")
        texts = map(text_of, files_named(self._project.job.copy, _LISTS_DEPENDENCIES))
        is_used = any(re.search(rf"\b(import|from) {library}\b", text) for text in self.texts_of_tests().values())
        return is_used or any(map(listed.search, texts))

    def texts_of_tests(self) -> dict[str, str]:
        """Those of the test files and their helpers, by module."""
        return {module: text_of(file) for file, module in self._names.items() if self._project.is_test_code(file)}

    @functools.cached_property
    def _names(self) -> dict[str, str]:
        roots = [
            root
            for root in dict.fromkeys(map(os.path.abspath, sys.path))
            if self._project.owns(os.path.join(root, "_"))
        ]
        found: dict[str, str] = {}
        for root in sorted(roots, key=len, reverse=True):
            for folder, inner, files in os.walk(root):
                inner[:] = sorted(name for name in inner if name.isidentifier() and not _HOLDS_NO_CODE.fullmatch(name))
                for name in sorted(name for name in files if name.endswith(".py") and len(found) < _MAX_FILES):
                    dotted = os.path.relpath(os.path.join(folder, name[:-3]), root).replace(os.sep, ".")
                    found.setdefault(os.path.join(folder, name), dotted.removesuffix(".__init__"))
        return found
