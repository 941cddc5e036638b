"""Reports which of the project's packages a test file could import."""

from __future__ import annotations

import importlib
import os
import sys
from pathlib import Path

import pytest

from testcraft_runtime import limits
from testcraft_runtime.plugin.session import Plugin
from testcraft_runtime.project import locate
from testcraft_runtime.worker.project_files import ProjectFiles

_NAMES_A_DOTENV_FILE = r"""["'][./\w]*\.env\b"""
_MAX_MODULES = 3
_SECONDS_TO_IMPORT = 10


class Locate(Plugin):
    """A plugin that sends the `importable` record once the tests are collected, if the project can start from here."""

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if session.items and not self._starts_only_in_its_own_folder(session.items[0].path):
            homes = {name: locate(name) or "" for name in self._project.job.packages}
            found = [self._project.relative(home) for home in homes.values() if self._project.owns(home)]
            self._report.send({"importable": found})

    def _starts_only_in_its_own_folder(self, test_file: Path) -> bool:
        """A member of a monorepo may find its settings by the working folder, as `env_file="../.env"` does."""
        here = Path.cwd()
        below = (folder for folder in test_file.parents if here in folder.parents)
        member = next((folder for folder in below if (folder / "pyproject.toml").exists()), None)
        if member is None or not here.samefile(self._project.job.copy):
            return False
        if limits.result_in_fork(lambda: self._loads_settings(member, here)):
            return False
        # Whoever runs the other members' tests from here would now get an error.
        files = (file for pattern in ("test_*.py", "*_test.py") for file in here.rglob(pattern))
        if any(member not in file.parents for file in files):
            return False
        return bool(limits.result_in_fork(lambda: self._loads_settings(member, member)))

    def _loads_settings(self, member: Path, working_folder: Path) -> bool:
        os.chdir(working_folder)
        sys.path[:0] = map(str, [member / "src", member])
        named = ProjectFiles(self._project).modules_with(_NAMES_A_DOTENV_FILE)
        with limits.within(_SECONDS_TO_IMPORT):
            for name in [name for name in named if name.partition(".")[0] in self._project.job.packages][:_MAX_MODULES]:
                importlib.import_module(name)
        return True
