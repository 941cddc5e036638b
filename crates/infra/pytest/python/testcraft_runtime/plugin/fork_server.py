"""Starts the run anew from just before the target's import, for the mutants that take effect during it."""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
from typing import NoReturn, TypedDict

from testcraft_runtime import limits
from testcraft_runtime.job import Channel
from testcraft_runtime.mutation import probes
from testcraft_runtime.mutation.loader import InstrumentedModule


class Trial(TypedDict):
    """An order to run some tests with one mutant switched on from the import."""

    mutant: int
    turns: int
    seconds: float
    tests: list[tuple[str, float, int, bool]]  # each with its limits of seconds and of turns, and `is_direct`
    wants_all: bool
    rows: list[str]  # the ids of all rows of tables, as pytest gives them without a mutant


class _Reply(TypedDict, total=False):
    answer: dict[str, bool]
    ended: int


class ForkServer:
    """A fork waits at the import. For each order it forks again, and that process goes on into pytest."""

    def __init__(self, target: InstrumentedModule) -> None:
        self.order: Trial | None = None  # in a process that was started for one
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
            self._orders, self._answers = Channel[Trial](to_fork), open(answers, "rb")  # noqa: SIM115 - open to the end
            return
        os.close(to_fork)
        os.close(answers)
        self._parent = Channel[_Reply](to_parent)
        with open(orders, "rb") as lines:
            for line in lines:
                order: Trial = json.loads(line)
                self.order = order
                if self._start(order["seconds"]):
                    limits.cap_memory()
                    probes.start(probes.Setting(order["turns"], order["mutant"]))
                    return
        os._exit(0)

    def _start(self, seconds: float) -> bool:
        """True in the new process."""
        ended, alive = os.pipe()
        child = os.fork()
        if child == 0:
            return True
        os.close(alive)
        if not select.select([ended], [], [], seconds)[0]:
            os.kill(child, signal.SIGKILL)
        os.close(ended)
        self._parent.send({"ended": os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])})
        return False

    def run(self, order: Trial) -> tuple[dict[str, bool] | None, int]:
        """The answer, if the process got as far as giving one, and its exit status."""
        answer = None
        with contextlib.suppress(BrokenPipeError):
            self._orders.send(order)
        for line in self._answers:
            message: _Reply = json.loads(line)
            if "ended" in message:
                return answer, message["ended"]
            answer = message["answer"]
        return None, -signal.SIGKILL

    def answer(self, answer: dict[str, bool]) -> NoReturn:
        self._parent.send({"answer": answer})
        os._exit(0)
