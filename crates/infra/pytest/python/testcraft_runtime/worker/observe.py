"""Answers the engine's request for one case: what it reached, what could be asserted, what that catches."""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import linecache
import re

from testcraft_runtime import errors, limits, slips
from testcraft_runtime.job import Json
from testcraft_runtime.mutation import probes
from testcraft_runtime.mutation.fatal import FatalMutants
from testcraft_runtime.mutation.loader import Instrumented
from testcraft_runtime.worker import verdicts
from testcraft_runtime.worker.annotations import Types
from testcraft_runtime.worker.checks import Check, Snapshot, equal_to
from testcraft_runtime.worker.execute import SECONDS, Executor, Program
from testcraft_runtime.worker.fakes import Fake
from testcraft_runtime.worker.operands import Operands
from testcraft_runtime.worker.redirects import Redirects
from testcraft_runtime.worker.run import Run

# A hang is first given many turns, and less each time, since all of them are wasted.
_FIRST_TURNS, _MIN_TURNS, _PATIENT_TURNS = 64_000, 4000, 500_000
_MIN_SECONDS = 0.06
_SECONDS_FOR_A_LONG_LOOP = 4.0
_WHOLE_MESSAGE = 100


@dataclasses.dataclass
class _Sight:
    """What is gathered while a run's surroundings still stand."""

    outcome: Json
    operands: list[Json]
    reached: list[int]
    checks: list[Check] | None = None
    locals: Json = None


class Observer:
    def __init__(
        self, executor: Executor, module: Instrumented, types: Types, redirects: Redirects, strict_warnings: bool
    ) -> None:
        self.fatal_mutants = FatalMutants(len(module.chart().mutants))
        self._executor = executor
        self._literals = executor.literals
        self._module = module
        self._mutants = module.chart().mutants
        self._types = types
        self._redirects = redirects
        self._strict_warnings = strict_warnings
        self._turns = _FIRST_TURNS
        self._seconds = SECONDS
        self._quickest = _MIN_SECONDS / 4
        self._operand_reader = Operands(executor.literals)

    def observe(self, request: Json, wanted: frozenset[int], *, is_timed: bool) -> Json:
        program, is_fresh, runs_before = Program.of(request), request["depth"] == "fresh", self._executor.runs
        sight = _Sight({"hang": None}, [], [])
        noticed: list[BaseException] = []

        def look(run: Run) -> None:
            sight.operands = self._operand_reader.read() if probes.operands else []
            self._literals.private.borrowed = verdicts.borrowed_wording(probes.caught, self._literals.project)
            sight.outcome = self._outcome(run, request["result"], [*probes.caught, *noticed])
            sight.reached = [mutant for mutant in request["mutants"] if self._mutants[mutant].goal in run.goals]
            if (sight.reached or request["depth"] != "search") and _is_testable(sight.outcome):
                sight.locals = self._locals(run, request["roots"])
                sight.checks = self._checks(run, request, sight.outcome)

        self._executor.dice.is_in_use |= is_fresh
        setting = probes.Setting(_PATIENT_TURNS if is_fresh else self._turns, -1, False, wanted)
        patience = self._seconds if is_timed and not is_fresh else SECONDS
        with slips.noticing(self._literals.project, noticed) if is_fresh else contextlib.nullcontext():
            run, redirects = self._executor.run(program, setting, look, patience), []
        if is_fresh and isinstance(run.error, limits.OutOfTime) and run.turns > _MIN_TURNS:
            run = self._executor.run(program, setting, look, _SECONDS_FOR_A_LONG_LOOP)
        while run.blocked and (fixture := self._redirects.fixture_for(run.blocked)) and fixture not in program.fixtures:
            redirects.append(fixture)
            program, sight.checks = program._replace(fixtures=[fixture, *program.fixtures]), None
            run = self._executor.run(program, setting, look, patience)
        patches = sorted(self._executor.clock.patches)
        outcome = self._overruled(run, is_fresh) or sight.outcome
        self._adjust_patience(run, outcome)
        seen = {"goals": sorted(run.goals), "outcome": outcome, "operands": sight.operands, "turns": run.turns}
        seen["seconds"] = round(run.seconds, 4) if is_timed else 0
        if patches or "clock." in request["setup"]:
            seen["reads_clock"] = not patches or any(kind != "uuid" for _, kind in patches)
        if sight.checks is not None and _is_testable(outcome):
            seconds = 0.05 + 6 * run.seconds if is_timed else SECONDS
            expectation = _Expectation(run, outcome, self._own_warning(run), sight.checks, seconds)
            detail = seen["detail"] = self._detail(program, expectation, sight.reached, request["depth"])
            if detail:
                detail.update(locals=sight.locals, drives=run.drives, patches=patches, act_goals=sorted(run.act_goals))
                detail.update(escapes=run.escapes, unset=sorted(run.unset), marks=sorted(run.marks))
                detail.update(redirects=sorted(redirects))
        seen["runs"] = self._executor.runs - runs_before
        return seen

    def _adjust_patience(self, run: Run, outcome: Json) -> None:
        if "hang" in outcome:
            self._turns = max(self._turns * 3 // 4, _MIN_TURNS)
            self._seconds = max(self._seconds * 0.6, _MIN_SECONDS, 20 * self._quickest)
        elif "returned" in outcome and run.seconds < self._quickest:
            self._quickest = run.seconds

    def _detail(self, program: Program, expectation: _Expectation, mutants: list[int], depth: str) -> Json:
        turns = 2000 + 20 * expectation.run.turns
        failures = {}
        for mutant in mutants:
            failures[mutant] = self._failures(program, probes.Setting(turns, mutant), expectation)
            if depth == "every_mutant" and failures[mutant] == []:
                return None
        if depth == "search" and all(failed == [] for failed in failures.values()):
            return None
        unsteady = self._failures(program, probes.Setting(turns, contrary=True), expectation)
        if unsteady is None:
            return None
        kept = [index for index in range(len(expectation.checks)) if index not in unsteady]
        position = {index: place for place, index in enumerate(kept)}
        before = self._true_before(program, expectation.checks)
        kills = []
        for mutant, failed in failures.items():
            by_checks = [index for index in failed or () if index in position]
            if any(before[index] for index in by_checks):
                # What is wrong already before the act is for another test to notice.
                despite_mutant = self._true_before(program, expectation.checks, mutant)
                by_checks = [index for index in by_checks if despite_mutant[index] or not before[index]]
            if failed is None or by_checks:
                kills.append({"mutant": mutant, "checks": [position[index] for index in by_checks]})
        return {
            "checks": [{**expectation.checks[index].to_json(), "changed": not before[index]} for index in kept],
            "kills": kills,
            "uses_random": expectation.run.uses_random,
            "warning": self._warning_json(expectation.warning, expectation.run),
        }

    def _failures(self, program: Program, setting: probes.Setting, expectation: _Expectation) -> list[int] | None:
        """The checks that fail in another run, or None if its act ends differently altogether."""
        failed: list[int] | None = None

        def look(run: Run) -> None:
            nonlocal failed
            if run.failed_line is not None and setting.mutant >= 0:
                failed = None if program.tests_setup else []
            elif expectation.is_met_by(run):
                failed = [index for index, check in enumerate(expectation.checks) if not check.holds(run.names)]

        if setting.mutant in self.fatal_mutants:
            return []
        self.fatal_mutants.note(setting.mutant)
        run = self._executor.run(program, setting, look, expectation.seconds if setting.mutant >= 0 else SECONDS)
        if run.starts_a_thread:
            self.fatal_mutants.take_blame()
        self.fatal_mutants.note()
        if isinstance(run.error, limits.OutOfTime) and setting.mutant >= 0 and expectation.seconds < SECONDS:
            return []  # on a busy machine a short time-out proves nothing
        return None if run.fails_to_close else failed

    def _true_before(self, program: Program, checks: list[Check], mutant: int = -1) -> list[bool]:
        held = [False] * len(checks)

        def look(run: Run) -> None:
            held[:] = [check.holds(run.names) for check in checks]

        if program.setup or program.fixtures or any(check.root == "clock" for check in checks):
            self._executor.run(program._replace(act=None), probes.Setting(_PATIENT_TURNS, mutant), look, SECONDS)
        return held

    def _outcome(self, run: Run, result: str | None, handled: list[BaseException]) -> Json:
        if isinstance(run.error, (limits.OutOfTime, probes.TooManyTurns)):
            return {"hang": None}
        if run.failed_line is not None:
            return {"setup_failed": run.failed_line}
        if handled and (slip := slips.hidden_among(handled, self._literals.project)):
            return verdicts.of_hidden(slip, self._literals.project)
        if run.is_unfit:
            return "unfit"
        if run.error is not None and run.error is run.thrown:
            return {"raised": {"class": self._literals.symbol(type(run.error)), "message": None, "line": None}}
        if run.error is not None:
            known = (recipe.judge(run.error) for recipe in self._types.recipes)
            return next(filter(None, known), None) or verdicts.judge(run.error, self._literals, self._module.path)
        return {"returned": self._types.of_value(run.names.get(result or ""))}

    def _overruled(self, run: Run, is_fresh: bool) -> Json:
        """What makes a case unfit to be a test, however it ended."""
        if not (run.error or run.blocked or run.warned or run.fails_to_close):
            return None
        place = errors.place_of(self._literals.project, run.error) if run.error else None
        if run.blocked and run.failed_line is None:
            return {"blocked": run.blocked}
        if isinstance(run.error, MemoryError):
            return {"blocked": {"what": "needs more than 1 GB of memory", "allow": None, "place": place}}
        if isinstance(run.error, (limits.OutOfTime, probes.TooManyTurns)):
            # The clock may only show a slow machine, so in the end the count of turns must say so.
            is_endless = run.failed_line is None and (not is_fresh or isinstance(run.error, probes.TooManyTurns))
            return {"hang": place if is_endless else None}
        if run.fails_to_close:
            return "unfit"
        if self._strict_warnings and len(run.warned) > (self._own_warning(run) is not None):
            what = "warns, which the project's pytest settings make an error"
            return {"blocked": {"what": what, "allow": None, "place": None}}
        return None

    def _own_warning(self, run: Run) -> Warning | None:
        project = self._literals.project
        for warning, filename, in_act in run.warned:
            if in_act and project.is_source(filename) and "warn(" in "".join(linecache.getlines(filename)):
                return warning if self._literals.symbol(type(warning)) else None
        return None

    def _warning_json(self, warning: Warning | None, run: Run) -> Json:
        if warning is None:
            return None
        message = verdicts.own_message(warning, self._literals)
        # pytest emits again what `match` leaves out.
        if message and any(type(other) is type(warning) and message not in str(other) for other, _, _ in run.warned):
            message = None
        return {"class": self._literals.symbol(type(warning)), "message": message, "line": None}

    def _checks(self, run: Run, request: Json, outcome: Json) -> list[Check]:
        snapshot = Snapshot(self._types, run.names, request["roots"])
        if run.error is not None:
            message = outcome["raised"]["message"] and verdicts.own_message(run.error, self._literals, _WHOLE_MESSAGE)
            if message and message == errors.message_of(run.error):
                snapshot.checks.append(Check("error", (("str", str),), {"equals": {"str": message}}, equal_to(message)))
            snapshot.of_error(run.error)
        elif request["result"]:
            snapshot.of_root(request["result"], is_result=True)
        for root in request["roots"]:
            if root in run.names and root != request["result"] and self._may_have_changed(root, run, request):
                snapshot.of_root(root)
        snapshot.of_files()
        if any(kind.endswith("sleep") for _, kind in self._executor.clock.patches):
            snapshot.at("clock").attribute("now").visit()
        for stream in ("stdout", "stderr"):
            if run.names[stream] and not verdicts.is_argparse_speaking(run.error):
                snapshot.of_root(stream)
        return snapshot.checks

    def _may_have_changed(self, root: str, run: Run, request: Json) -> bool:
        kind = type(run.names[root])
        is_known = kind is Fake or self._literals.is_own(kind) or kind in self._types.classes
        is_known |= root in request["fixtures"] and kind in (dict, list, set)
        return is_known or re.search(rf"\b{root}\b", request["act"]) is not None

    def _locals(self, run: Run, roots: list[str]) -> Json:
        found = {}
        for name in (root for root in roots if root in run.names):
            value = run.names[name]
            first = next(root for root in roots if root in run.names and run.names[root] is value)
            is_object = self._literals.is_own(type(value)) and not isinstance(value, enum.Enum)
            kind = type(value).__name__
            nouns = (recipe.nouns[kind] for recipe in self._types.recipes if kind in recipe.nouns)
            found[name] = {
                "class": kind if is_object else next(nouns, None),
                "same_as": first if is_object and first != name else None,
            }
        return found


@dataclasses.dataclass
class _Expectation:
    run: Run
    outcome: Json
    warning: Warning | None
    checks: list[Check]
    seconds: float  # for a run with a mutant

    def is_met_by(self, other: Run) -> bool:
        if other.failed_line is not None or other.escapes != self.run.escapes:
            return False
        if self.warning is not None and not any(type(seen) is type(self.warning) for seen, _, _ in other.warned):
            return False
        if self.run.error is None or other.error is None:
            return self.run.error is other.error
        message = self.outcome["raised"]["message"] or ""
        same_kind = isinstance(other.error, type(self.run.error))
        return same_kind and re.search(re.escape(message), errors.message_of(other.error)) is not None


def _is_testable(outcome: Json) -> bool:
    return "returned" in outcome or "raised" in outcome
