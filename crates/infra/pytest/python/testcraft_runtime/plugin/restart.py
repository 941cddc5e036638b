"""Starts the run anew from just before the target's import, for the mutants that take effect during it."""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
from typing import NoReturn

from testcraft_runtime import limits
from testcraft_runtime.job import Json, Report
from testcraft_runtime.mutation import probes
from testcraft_runtime.mutation.loader import Instrumented


class Restart:
    """A fork waits at the import. For each order it forks again, and that process goes on into pytest."""

    def __init__(self, target: Instrumented) -> None:
        self.order: Json = None  # in a process that was started for one
        self._has_forked = False
        target.before_loading = self.fork_here

    def fork_here(self) -> None:
        if self._has_forked:
            return
        self._has_forked = True
        (orders, to_fork), (answers, to_parent) = os.pipe(), os.pipe()
        if os.fork():
            os.close(orders)
            os.close(to_parent)
            self._orders, self._answers = Report(to_fork), open(answers, "rb")  # noqa: SIM115 - open to the end
            return
        os.close(to_fork)
        os.close(answers)
        self._parent = Report(to_parent)
        with open(orders, "rb") as lines:
            for line in lines:
                self.order = json.loads(line)["order"]
                if self._start():
                    limits.cap_memory()
                    probes.start(probes.Setting(self.order["turns"], self.order["mutant"]))
                    return
        os._exit(0)

    def _start(self) -> bool:
        """True in the new process."""
        ended, alive = os.pipe()
        child = os.fork()
        if child == 0:
            return True
        os.close(alive)
        if not select.select([ended], [], [], self.order["seconds"])[0]:
            os.kill(child, signal.SIGKILL)
        os.close(ended)
        self._parent.send("ended", os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        return False

    def run(self, order: Json) -> tuple[Json, int]:
        """The answer, if the process got as far as giving one, and its exit status."""
        answer = None
        with contextlib.suppress(BrokenPipeError):
            self._orders.send("order", order)
        for line in self._answers:
            message = json.loads(line)
            if "ended" in message:
                return answer, message["ended"]
            answer = message["answer"]
        return None, -signal.SIGKILL

    def answer(self, answer: Json) -> NoReturn:
        self._parent.send("answer", answer)
        os._exit(0)
