"""Keeps a started application up between its modules. Each module is searched in a fork of its own."""

from __future__ import annotations

import contextlib
import gc
import importlib
import json
import os
import signal
import sys
import threading
import warnings
from typing import TextIO

from testcraft_runtime.job import Channel
from testcraft_runtime.project import Project, file_of
from testcraft_runtime.protocol import Greeting, Message


class Resident:
    """The process that has loaded pytest, the settings and `conftest.py`, and never runs a case itself."""

    def __init__(self, project: Project, requests: TextIO, channel: Channel[Message]) -> None:
        self._project = project
        self._requests = requests
        self._channel = channel
        self._libraries = os.path.join(project.job.temp, "libraries")

    def fork_for_each_module(self, threads: int) -> Greeting:
        """Returns in each fork. A fork would lose any thread beyond `threads`, so it then serves one module itself."""
        # An empty line ends a module, and a fork that has ended early leaves it unread.
        for line in filter(str.strip, self._requests):
            greeting: Greeting = json.loads(line)
            self._import_libraries()
            if threading.active_count() > threads:
                return greeting
            child = os.fork()
            if child == 0:
                os.setpgid(0, 0)
                return greeting
            os.waitpid(child, 0)
            # A server that a fixture has started would be in the next one's way.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child, signal.SIGKILL)
            self._channel.send({"idle": None})
        os._exit(0)

    def note_libraries(self) -> None:
        """In a fork, names what the application has imported, so that the next fork starts with it."""
        files = {name: file_of(module) for name, module in list(sys.modules.items())}
        with open(self._libraries, "w", encoding="utf-8") as handle:
            handle.writelines(f"{name}\n" for name, file in files.items() if file and not self._project.owns(file))

    def _import_libraries(self) -> None:
        with contextlib.suppress(OSError), open(self._libraries, encoding="utf-8") as handle, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for name in (name for name in handle.read().split() if name not in sys.modules):
                with contextlib.suppress(Exception):  # the fork will fail on it too, if it needs it
                    importlib.import_module(name)
        gc.freeze()
