"""Answers the engine's request for one case: what it reached, what could be asserted, and what that kills."""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import linecache
import re
import traceback

from testcraft_runtime import causes, errors, hidden_errors, limits, protocol
from testcraft_runtime.mutation import probes
from testcraft_runtime.mutation.fatal import FatalMutants
from testcraft_runtime.mutation.loader import InstrumentedModule
from testcraft_runtime.protocol import Depth, Detail, Kill, Local, Observation, Operand, Outcome, Raised, Request
from testcraft_runtime.worker import exceptions, misfits, responses
from testcraft_runtime.worker.application import columns, requests, settings, stored
from testcraft_runtime.worker.application.references import References
from testcraft_runtime.worker.application.suggestions import Suggestions, is_denied
from testcraft_runtime.worker.application.trail import Trail
from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.checks import Check, CheckCollector, equal_to
from testcraft_runtime.worker.execute import Executor, Program
from testcraft_runtime.worker.fakes import Fake
from testcraft_runtime.worker.operands import Operands
from testcraft_runtime.worker.redirects import Redirects
from testcraft_runtime.worker.run import Run

# The limit of turns shrinks with each hang that is found, since a hang wastes all of them.
_FIRST_TURNS, _MIN_TURNS, _MAX_TURNS = 64_000, 4000, 500_000
_MIN_SECONDS = 0.06
_SECONDS_FOR_A_LONG_LOOP = 4.0
_WHOLE_MESSAGE = 100
_MAY_BE_EMPTY = (type(None), bool, str, bytes, list, tuple, dict, set)
_SHORTEST_OUTPUT, _LONGEST_OUTPUT = 6, 400


@dataclasses.dataclass
class _RunSummary:
    """What is read from a run before its fixtures are torn down."""

    outcome: Outcome
    operands: list[Operand]
    reached: list[int]
    output: protocol.Value | None = None
    is_empty: bool = False
    checks: list[Check] | None = None
    suggestions: Suggestions | None = None
    response: protocol.Response | None = None
    admission: protocol.Admission | None = None
    locals: dict[str, Local] = dataclasses.field(default_factory=dict)


class Observer:
    """Runs a case, then runs it again with each mutant, and sums the runs up as an observation."""

    def __init__(
        self,
        executor: Executor,
        module: InstrumentedModule,
        builder: CatalogBuilder,
        redirects: Redirects,
        strict_warnings: bool,
    ) -> None:
        self.fatal_mutants = FatalMutants(len(module.inventory().mutants))
        self._executor = executor
        self._literals = executor.literals
        self._project = executor.literals.project
        self._module = module
        self._mutants = module.inventory().mutants
        self._builder = builder
        self._types = builder.types
        self._redirects = redirects
        self._strict_warnings = strict_warnings
        self._turns = _FIRST_TURNS
        self._seconds = self._executor.seconds
        self._quickest = _MIN_SECONDS / 4
        self._operand_reader = Operands(executor.literals)
        self._got_through: set[int] = set()  # the requests whose trail is no longer worth its time

    def observe(self, request: Request, wanted: frozenset[int], *, is_timed: bool) -> Observation:
        program, is_fresh, runs_before = Program.of(request), is_for_confirming(request), self._executor.runs
        summary = _RunSummary({"hang": None}, [], [])
        noticed: list[BaseException] = []
        trail = Trail()

        def inspect_run(run: Run) -> None:
            try:
                summarise(run)
            except Exception:  # a value that raises when it is looked at costs the case, and not the process
                traceback.print_exc()
                summary.outcome, summary.checks = "unfit", None

        def summarise(run: Run) -> None:
            self._literals.references = References(run.trace.rows) if run.trace else None
            summary.operands = self._operand_reader.read() if probes.operands else []
            self._literals.private.standard_messages = exceptions.standard_messages(probes.caught, self._project)
            handled = [*probes.caught, *noticed]
            if is_request:
                # The framework makes the arguments from a request, so none is of the wrong type.
                handled = list(filter(hidden_errors.is_independent_of_input, handled))
            summary.outcome = self._outcome(run, request["result"], handled)
            result = run.names.get(request["result"] or "")
            is_unchanged = type(result) is str and result in request["constants"] and not request["setup"]
            summary.is_empty = is_unchanged or (type(result) in _MAY_BE_EMPTY and not result)
            if request["depth"] == "search" and isinstance(result, (str, bytes)) and len(result) >= _SHORTEST_OUTPUT:
                summary.output = self._literals.try_write(result, _LONGEST_OUTPUT)
            summary.reached = [mutant for mutant in request["mutants"] if self._mutants[mutant].goal in run.goals]
            if (summary.reached or request["depth"] != "search") and _is_testable(summary.outcome):
                summary.locals = self._locals(run, request["roots"])
                summary.checks = self._checks(run, request, summary.outcome)
            is_hopeless = isinstance(run.error, ModuleNotFoundError)
            if self._builder.is_application and request["depth"] == "search" and not is_hopeless:
                summary.suggestions = self._suggestions(run, request, trail)
                summary.admission = summary.suggestions.admission
            if self._builder.api:
                summary.response = responses.described(result)
                summary.admission = "denied" if is_denied(result) else summary.admission

        op = request["calls"][-1][1] if request["calls"] else -1
        is_request = op in self._builder.inputs
        is_searched_request = is_request and request["depth"] == "search"
        redirects = [
            each for each in self._redirects.usual_for(op) if is_searched_request and each not in program.fixtures
        ]
        program = program._replace(fixtures=[*redirects, *program.fixtures])
        self._executor.random_use.is_in_use |= is_fresh
        setting = probes.Setting(_MAX_TURNS if is_fresh else self._turns, -1, False, wanted)
        timeout = self._seconds if is_timed and not is_fresh else self._executor.seconds
        is_traced = is_fresh and self._project.job.machine is None  # once is enough for something so slow
        is_followed = is_searched_request and op not in self._got_through
        with contextlib.ExitStack() as stack:
            if is_traced:
                stack.enter_context(hidden_errors.recording(self._project, noticed))
            elif is_followed:
                stack.enter_context(trail.recording(self._project))
            run = self._executor.run(program, setting, inspect_run, timeout)
        if is_fresh and isinstance(run.error, limits.OutOfTime) and run.turns > _MIN_TURNS:
            run = self._executor.run(program, setting, inspect_run, _SECONDS_FOR_A_LONG_LOOP)
        while run.blocked and (fixture := self._redirects.fixture_for(run.blocked)) and fixture not in program.fixtures:
            redirects.append(fixture)
            program, summary.checks = program._replace(fixtures=[fixture, *program.fixtures]), None
            run = self._executor.run(program, setting, inspect_run, timeout)
        if is_searched_request and run.failed_line is None:
            self._redirects.note_request(op, redirects)
        patches = sorted(self._executor.clock.patches)
        outcome = self._disqualification(run, is_fresh) or summary.outcome
        self._adjust_limits(run, outcome)
        seen: Observation = {"goals": sorted(run.goals), "outcome": outcome, "operands": summary.operands}
        seen.update({"turns": run.turns, "seconds": round(run.seconds, 4) if is_timed else 0})
        if patches or "clock." in request["setup"]:
            is_the_projects = self._executor.clock.is_read_by_project or not self._builder.is_application
            seen["reads_clock"] = is_the_projects and (not patches or any(kind != "uuid" for _, kind in patches))
        if request["depth"] == "search" and run.error and not (is_request or request["mutants"]):
            seen["misfit"] = misfits.of_error(run.error, self._types)
        if summary.is_empty:
            seen["is_empty"] = True
        if summary.output:
            seen["output"] = summary.output
        if summary.suggestions:
            seen["suggestions"] = summary.suggestions.finish()
            if is_followed and summary.suggestions.is_stopped:
                seen["trail"] = trail.numbers()
            elif is_followed and run.failed_line is None:
                self._got_through.add(op)
        if summary.admission or summary.response:
            seen.update({"admission": summary.admission, "response": summary.response})
        if summary.checks is not None and _is_testable(outcome):
            seconds = 0.05 + 6 * run.seconds if is_timed else self._executor.seconds
            expectation = _Expectation(run, outcome, self._own_warning(run), summary.checks, seconds)
            expectation.patches, expectation.is_time_the_projects = patches, self._executor.clock.is_read_by_project
            seen["detail"] = detail = self._detail(program, expectation, summary, request["depth"])
            if detail:
                detail["redirects"] = sorted({*redirects, *run.needs})
                act = self._builder.operations[op] if request["calls"] else None
                detail["is_request"] = bool(act and act.described["route"] and run.error is None)
        seen["runs"] = self._executor.runs - runs_before
        return seen

    def _suggestions(self, run: Run, request: Request, trail: Trail) -> Suggestions:
        suggestions = Suggestions(self._builder, run, request, trail)
        for suggest in [
            requests.suggest,
            *(recipe.suggest for recipe in self._types.recipes),
            columns.suggest,
            settings.suggest,
        ]:
            try:
                suggest(suggestions)
            except Exception:  # a form or a query that the recipe does not know leaves the other suggestions
                traceback.print_exc()
        return suggestions

    def _adjust_limits(self, run: Run, outcome: Outcome) -> None:
        if self._builder.is_application:
            return
        if "hang" in outcome:
            self._turns = max(self._turns * 3 // 4, _MIN_TURNS)
            self._seconds = max(self._seconds * 0.6, _MIN_SECONDS, 20 * self._quickest)
        elif "returned" in outcome and run.seconds < self._quickest:
            self._quickest = run.seconds

    def _detail(self, program: Program, expectation: _Expectation, summary: _RunSummary, depth: Depth) -> Detail | None:
        turns = 2000 + 20 * expectation.run.turns
        failures = {}
        for mutant in summary.reached:
            failures[mutant] = self._failures(program, probes.Setting(turns, mutant), expectation)
            if depth == "every_mutant" and failures[mutant] == []:
                return None
        if depth == "search" and all(failed == [] for failed in failures.values()):
            return None
        is_replay, reordered = depth == "replay", probes.Setting(turns, reverses_order=True)
        unsteady = [] if is_replay else self._unsteady(program, reordered, expectation)
        if unsteady is None:
            return None
        kept = [index for index in range(len(expectation.checks)) if index not in unsteady]
        position = {index: place for place, index in enumerate(kept)}
        before = [False] * len(kept) if is_replay else self._true_before(program, expectation.checks)
        run = expectation.run
        kills: list[Kill] = []
        for mutant, failed in failures.items():
            by_checks = [index for index in failed or () if index in position]
            if any(before[index] for index in by_checks):
                # What is wrong already before the act is for another test to notice.
                despite_mutant = self._true_before(program, expectation.checks, mutant)
                by_checks = [index for index in by_checks if despite_mutant[index] or not before[index]]
            if failed is None or by_checks:
                kills.append({"mutant": mutant, "checks": [position[index] for index in by_checks]})
        return {
            "checks": [expectation.checks[index].to_json(changed=not before[index]) for index in kept],
            "kills": kills,
            "uses_random": run.uses_random,
            "warning": self._warning_json(expectation.warning, run),
            "locals": summary.locals,
            "drives": run.drives,
            "patches": expectation.patches,
            "act_goals": sorted(run.act_goals),
            "escapes": run.escapes,
            "unset": sorted(run.unset),
            "marks": sorted(run.marks),
            "is_request": False,
            "redirects": [],
        }

    def _unsteady(self, program: Program, setting: probes.Setting, expectation: _Expectation) -> list[int] | None:
        """The checks that fail in a second run. If only a library asked the time, the test can do without a clock."""
        if expectation.patches and not expectation.is_time_the_projects:
            with self._executor.clock.released():
                failed = self._failures(program, setting, expectation)
            if failed is not None and 0 not in failed:
                expectation.patches = []
                return failed
        return self._failures(program, setting, expectation)

    def _failures(self, program: Program, setting: probes.Setting, expectation: _Expectation) -> list[int] | None:
        """The checks that fail in another run, or None if its act ends differently altogether."""
        failed: list[int] | None = None

        def inspect_run(run: Run) -> None:
            nonlocal failed
            if run.failed_line is not None and setting.mutant >= 0:
                failed = None if program.tests_setup else []
            elif expectation.is_met_by(run):
                failed = [index for index, check in enumerate(expectation.checks) if not check.holds(run.names)]

        if setting.mutant in self.fatal_mutants:
            return []
        self.fatal_mutants.note(setting.mutant)
        run = self._executor.run(
            program, setting, inspect_run, expectation.seconds if setting.mutant >= 0 else self._executor.seconds
        )
        if run.starts_a_thread:
            self.fatal_mutants.blame_current()
        self.fatal_mutants.note()
        if (
            isinstance(run.error, limits.OutOfTime)
            and setting.mutant >= 0
            and expectation.seconds < self._executor.seconds
        ):
            return []  # on a busy machine a short time-out proves nothing
        return None if run.fails_to_close else failed

    def _true_before(self, program: Program, checks: list[Check], mutant: int = -1) -> list[bool]:
        held = [False] * len(checks)

        def inspect_run(run: Run) -> None:
            held[:] = [check.holds(run.names) for check in checks]

        if program.setup or program.fixtures or any(check.root == "clock" for check in checks):
            self._executor.run(
                program._replace(act=None), probes.Setting(_MAX_TURNS, mutant), inspect_run, self._executor.seconds
            )
        return held

    def _outcome(self, run: Run, result: str | None, handled: list[BaseException]) -> Outcome:
        if isinstance(run.error, (limits.OutOfTime, probes.TooManyTurns)):
            return {"hang": None}
        if run.failed_line is not None:
            return {"setup_failed": run.failed_line}
        if handled and (swallowed := hidden_errors.hidden_among(handled, self._project)):
            return exceptions.of_hidden(swallowed, self._project)
        if run.is_unfit or (run.error and not self._builder.is_application and hidden_errors.wraps_a_misfit(run.error)):
            return "unfit"
        if run.error is not None and run.error is run.thrown:
            return {"raised": {"class": self._literals.symbol_of_known(type(run.error)), "message": None, "line": None}}
        if run.error is not None:
            known = (recipe.classify(run.error) for recipe in self._types.recipes)
            outcome = next(filter(None, known), None) or exceptions.classify(
                run.error, self._literals, self._module.path
            )
            return "unfit" if "accident" in outcome and self._holds_invalid_row(run) else outcome
        return {"returned": self._types.of_value(run.names.get(result or ""))}

    def _holds_invalid_row(self, run: Run) -> bool:
        """A crash on what the project's own validators refuse is no bug."""
        values = list(run.names.values()) if self._builder.tables.by_op else []
        return any(recipe.rules_out(value) for recipe in self._types.recipes for value in values)

    def _disqualification(self, run: Run, is_fresh: bool) -> Outcome | None:
        """What makes a case unfit to be a test, however it ended."""
        if not (run.error or run.blocked or run.warned or run.fails_to_close):
            return None
        place = errors.place_of(self._project, run.error) if run.error else None
        if run.blocked and (run.failed_line is None or run.fails_in_fixture):
            return {"blocked": run.blocked}
        if run.error and run.failed_line is None and (broken := causes.broken_template(self._project, run.error)):
            return {"blocked": broken}
        if self._builder.is_application and isinstance(run.error, ModuleNotFoundError) and run.failed_line is None:
            what = f"needs the module {run.error.name}, which is not installed"
            return {"blocked": {"what": what, "allow": None, "place": place}}
        if isinstance(run.error, MemoryError):
            return {"blocked": {"what": "needs more than 1 GB of memory", "allow": None, "place": place}}
        if isinstance(run.error, (limits.OutOfTime, probes.TooManyTurns)):
            # The clock may only show a slow machine, so in the end the count of turns must say so.
            is_endless = run.failed_line is None and (not is_fresh or isinstance(run.error, probes.TooManyTurns))
            return {"hang": place if is_endless else None}
        if run.fails_to_close:
            return "unfit"
        if self._strict_warnings and len(run.warned) > (self._own_warning(run) is not None):
            what = "emits a warning that the project's pytest settings turn into an error"
            return {"blocked": {"what": what, "allow": None, "place": None}}
        return None

    def _own_warning(self, run: Run) -> Warning | None:
        project = self._project
        for warning, filename, in_act in run.warned:
            if in_act and project.is_source(filename) and "warn(" in "".join(linecache.getlines(filename)):
                return warning if self._literals.symbol(type(warning)) else None
        return None

    def _warning_json(self, warning: Warning | None, run: Run) -> Raised | None:
        if warning is None:
            return None
        message = exceptions.own_message(warning, self._literals)
        # pytest emits again what `match` leaves out.
        if message and any(type(other) is type(warning) and message not in str(other) for other, _, _ in run.warned):
            message = None
        return {"class": self._literals.symbol_of_known(type(warning)), "message": message, "line": None}

    def _checks(self, run: Run, request: Request, outcome: Outcome) -> list[Check]:
        collector = CheckCollector(self._types, run.names, request["roots"])
        if run.error is not None:
            message = _message_in(outcome) and exceptions.own_message(run.error, self._literals, _WHOLE_MESSAGE)
            if message and message == errors.message_of(run.error):
                collector.at("error").view("str").expect({"equals": {"str": message}}, equal_to(message))
            collector.of_error(run.error)
        elif request["result"]:
            collector.of_root(request["result"], is_result=True)
        for root in request["roots"]:
            if root in run.names and root != request["result"] and self._may_have_changed(root, run, request):
                collector.of_root(root)
        collector.of_files()
        if any(kind.endswith("sleep") for _, kind in self._executor.clock.patches):
            collector.at("clock").attribute("now").visit()
        for stream in ("stdout", "stderr"):
            if run.names[stream] and not exceptions.is_argparse_exit(run.error):
                collector.of_root(stream)
        for recipe in self._types.recipes:
            recipe.add_effect_checks(collector)
        if run.trace:  # last, since reading a row back changes what its variable holds
            stored.add_checks(collector, self._builder.tables, run.trace)
        return collector.checks

    def _may_have_changed(self, root: str, run: Run, request: Request) -> bool:
        kind = type(run.names[root])
        if kind in self._builder.tables.by_model:
            return re.search(rf"\b{root}\b(?!\.(pk|id)\b)", request["act"]) is not None
        is_known = kind is Fake or self._literals.is_own(kind) or kind in self._types.classes
        is_known |= root in request["fixtures"] and kind in (dict, list, set)
        return is_known or re.search(rf"\b{root}\b", request["act"]) is not None

    def _locals(self, run: Run, roots: list[str]) -> dict[str, Local]:
        found: dict[str, Local] = {}
        for name in (root for root in roots if root in run.names):
            value = run.names[name]
            first = next(root for root in roots if root in run.names and run.names[root] is value)
            is_object = self._literals.is_own(type(value)) and not isinstance(value, enum.Enum)
            kind = type(value).__name__
            nouns = (recipe.nouns[kind] for recipe in self._types.recipes if kind in recipe.nouns)
            noun = kind if is_object or type(value) in self._builder.tables.by_model else next(nouns, None)
            found[name] = {"class": noun, "same_as": first if is_object and first != name else None}
        return found


@dataclasses.dataclass
class _Expectation:
    run: Run
    outcome: Outcome
    warning: Warning | None
    checks: list[Check]
    seconds: float  # for a run with a mutant
    patches: list[tuple[str, str]] = dataclasses.field(default_factory=list)
    is_time_the_projects: bool = True

    def is_met_by(self, other: Run) -> bool:
        if other.failed_line is not None or other.escapes != self.run.escapes:
            return False
        if self.warning is not None and not any(type(seen) is type(self.warning) for seen, _, _ in other.warned):
            return False
        if self.run.error is None or other.error is None:
            return self.run.error is other.error
        same_kind = isinstance(other.error, type(self.run.error))
        return same_kind and _message_in(self.outcome) in errors.message_of(other.error)


def is_for_confirming(request: Request) -> bool:
    return request["depth"] in ("fresh", "replay")


def _message_in(outcome: Outcome) -> str:
    return protocol.data_of(outcome)["raised"]["message"] or ""


def _is_testable(outcome: Outcome) -> bool:
    return "returned" in outcome or "raised" in outcome
