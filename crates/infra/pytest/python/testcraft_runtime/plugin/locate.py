"""Reports which of the project's packages a test file could import."""

from __future__ import annotations

import pytest

from testcraft_runtime.plugin.session import Plugin
from testcraft_runtime.project import locate


class Locate(Plugin):
    """A plugin that sends the `importable` record once the tests are collected."""

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if session.items:
            homes = {name: locate(name) or "" for name in self._project.job.packages}
            found = [self._project.relative(home) for home in homes.values() if self._project.owns(home)]
            self._report.send({"importable": found})
