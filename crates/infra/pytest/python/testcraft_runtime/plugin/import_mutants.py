"""Tries the mutants that take effect as the module is imported, each in a run that has it on from the start."""

from __future__ import annotations

import functools
import re
import time
from typing import NoReturn

import pytest

from testcraft_runtime import limits
from testcraft_runtime.guard import Guard
from testcraft_runtime.mutation import probes
from testcraft_runtime.mutation.loader import InstrumentedModule
from testcraft_runtime.plugin import assertions
from testcraft_runtime.plugin.fork_server import ForkServer, Trial
from testcraft_runtime.plugin.rerun import Rerunner, make_repeatable
from testcraft_runtime.plugin.session import path_of, variant_of
from testcraft_runtime.plugin.tally import Progress, Tally
from testcraft_runtime.project import Project, text_of

_now = time.perf_counter  # before a test stops the clock
_NO_MUTANT = -1
_LIKELY_KILLERS = 3
# How pytest ends when a `conftest.py` cannot be imported.
_USAGE_ERROR = int(pytest.ExitCode.USAGE_ERROR)


class ImportMutants:
    """A plugin that orders one restarted run for each such mutant, and carries out the order in that run."""

    def __init__(self, project: Project, guard: Guard, target: InstrumentedModule) -> None:
        self._project = project
        self._guard = guard
        self._target = target
        self._fork_server = ForkServer(target)
        self._uncollected: set[str] = set()
        self._killers: list[str] = []
        self._rows: list[pytest.Item] = []

    @property
    def is_restarted(self) -> bool:
        return self._fork_server.order is not None

    def pytest_exception_interact(self, node: pytest.Item | pytest.Collector) -> None:
        self._uncollected.add(path_of(self._project, node))

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if item.nodeid.endswith("]") and self._project.job.aim == "survivors":
            self._rows.append(item)

    def begin(self, session: pytest.Session, rerun: Rerunner) -> None:
        """Once the tests are collected. In a restarted process, it carries out the order and never returns."""
        self._seconds_to_start, self._turns_to_start = _now() - self._project.job_began, probes.turns_taken()
        self._fork_server.fork_here()  # if only the tests themselves import the module
        if self._fork_server.order is not None:
            self._carry_out(self._fork_server.order, session, rerun)

    def _carry_out(self, order: Trial, session: pytest.Session, rerun: Rerunner) -> NoReturn:
        limits.install_alarm()
        items = {variant_of(self._project, item, item.nodeid): item for item in session.items}
        known, new_rows = set(order["rows"]), dict[str, list[str]]()
        for item in (item for item in self._rows if item.nodeid not in known):
            variant = variant_of(self._project, item, item.nodeid)
            make_repeatable(items.setdefault(variant, item))
            new_rows.setdefault(variant.partition("[")[0], []).append(variant)
        mutant = self._target.inventory().mutants[order["mutant"]] if order["mutant"] != _NO_MUTANT else None

        def failure_of(test: str, seconds: float, turns: int, is_direct: bool) -> bool | None:
            if test not in items and test.partition("::")[0] in self._uncollected:
                return False
            if test not in items:  # its id has come from the mutated value
                rows = new_rows.pop(test.partition("[")[0], [])
                failures = (failure_of(row, seconds, turns, False) for row in rows)
                return next((failure for failure in failures if failure is not None), None)
            setting = probes.Setting(turns, order["mutant"])
            if is_direct and rerun.passes_directly(items[test], seconds, setting):
                return None
            run = functools.partial(rerun.run, items[test], seconds, setting)
            error = run()
            if error is not None and mutant is not None:
                error = run()
            if error is None or self._guard.violation is not None:
                return None
            return bool(self._project.job.judged) and assertions.is_own_check(error, self._project, mutant)

        failures = {}
        for entry in order["tests"]:
            # After one failure the state may be tainted.
            if order["wants_all"]:
                failure = limits.result_in_fork(functools.partial(failure_of, *entry))
            else:
                failure = failure_of(*entry)
            if failure is not None:
                failures[entry[0]] = failure
                if not order["wants_all"]:
                    break
        self._fork_server.answer(failures)

    def try_all(self, tally: Tally, tests: list[Progress], ends: tuple[float, float], deadline: float) -> None:
        """`ends` are for the mutants of constants, and for those in functions, for which a test may be written."""
        unproven = [test for test in tests if test.is_finished and tally.needs_proof(test)]
        named = self._named_mutants(tally) if any(test.has_checks for test in unproven) else []
        for test in unproven:
            if not named or not test.has_checks:
                tally.give_up_proof(test)
        unproven = [test for test in unproven if named and test.has_checks]
        if not (named or tally.open_on_import()) or not tests or _now() > deadline:
            return
        controlled = self._passing(tests, deadline)
        if not controlled:
            return
        is_complete = len(controlled) == len(tests)
        for mutant in tally.open_on_import():
            end = ends[0] if tally.mutants[mutant].goal is None else ends[1]
            is_tried = _now() < end and self._try(tally, mutant, controlled, deadline, tally.wants_every_killer)
            if is_tried and is_complete:
                tally.finish_on_import(mutant)
        for mutant in named:
            unproven = [test for test in unproven if tally.needs_proof(test) and test in controlled]
            if unproven and not self._try(tally, mutant, unproven, deadline, wants_all=True) and _now() > deadline:
                return
        for test in unproven:
            tally.give_up_proof(test)

    def _named_mutants(self, tally: Tally) -> list[int]:
        """The mutants that a new test could notice: those of names in its file, and of code run on import."""
        words = {word for file in self._project.judged_files for word in re.findall(r"\w+", text_of(file))}
        named = [number for number, mutant in enumerate(tally.mutants) if not words.isdisjoint(mutant.names)]
        return named + tally.proving_on_import()

    def _passing(self, tests: list[Progress], deadline: float) -> list[Progress]:
        """Those that pass after a restart with no mutant, one after the other."""
        while tests:
            failures = self._run(_NO_MUTANT, tests, deadline, wants_all=False)
            if not failures:
                return tests if failures is not None else []
            tests = [test for test in tests if test.variant not in failures]
        return tests

    def _try(self, tally: Tally, mutant: int, tests: list[Progress], deadline: float, wants_all: bool) -> bool:
        """Returns whether the run came to an end."""
        failures = self._run(mutant, tests, deadline, wants_all=wants_all)
        for test in tests:
            tally.record(test, mutant, (failures or {}).get(test.variant), from_import=True)
        self._killers = [*(failures or ()), *self._killers][:_LIKELY_KILLERS]
        return failures is not None

    def _run(self, mutant: int, tests: list[Progress], deadline: float, *, wants_all: bool) -> dict[str, bool] | None:
        """The tests that fail, each with whether its own check did."""
        seconds = 5 + 10 * self._seconds_to_start + max(test.timeout for test in tests)
        seconds = min(seconds + 5 * sum(test.seconds for test in tests), deadline - _now())
        if seconds <= 0:
            return None
        # The mutants of one constant are neighbours, and mostly fail the same test.
        likely = [test for test in tests if test.variant in self._killers and self._project.job.aim == "survivors"]
        limited = [(test.variant, test.timeout, test.turn_limit, test.is_direct) for test in [*likely, *tests]]
        turns = 300_000 + 200 * self._turns_to_start
        order: Trial = {
            "mutant": mutant,
            "turns": turns,
            "seconds": seconds,
            "tests": limited,
            "wants_all": wants_all,
            "rows": [item.nodeid for item in self._rows],
        }
        failures, status = self._fork_server.run(order)
        if failures is None and status == _USAGE_ERROR and mutant != _NO_MUTANT:
            return {test.variant: False for test in tests}
        return failures
