"""Runs tests against the mutants of one module, and reports which they kill.

A kill counts only if the test fails with the mutant, passes without it in the same state, and fails with it again. Most
mutants are switched on in a process that goes on to the next. One that taints that process, or that a shared fixture
reaches, gets processes of its own. One that takes effect on import is left to `import_mutants`.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import time
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from testcraft_runtime import errors, hidden_errors, limits
from testcraft_runtime.guard import Guard
from testcraft_runtime.job import Report
from testcraft_runtime.mutation import probes, responses
from testcraft_runtime.mutation.describe import describe
from testcraft_runtime.mutation.fatal import FatalMutants
from testcraft_runtime.mutation.loader import InstrumentedModule
from testcraft_runtime.plugin import assertions, warm_up
from testcraft_runtime.plugin.import_mutants import ImportMutants
from testcraft_runtime.plugin.rerun import Rerunner, make_repeatable
from testcraft_runtime.plugin.session import Plugin, function_of, id_of, path_of, variant_of
from testcraft_runtime.plugin.tally import Progress, Tally
from testcraft_runtime.project import Project
from testcraft_runtime.protocol import Alone
from testcraft_runtime.state import ProcessState

_now = time.perf_counter  # before a test stops the clock
_SECONDS_FOR_A_TEST = 20.0
_SECONDS_FOR_A_DELAY = 3.0  # which a mutant may add by making the code wait longer
_ALL_TURNS = 10**8
_SHARE_OF_CONSTANTS = 0.25  # of the time that is left for new tests, since none was written for those mutants
_SHARE_OF_IMPORTS = 0.6  # the same for the functions that an import runs, such as decorators
_TESTS_IN_A_ROW = 200
_LIKELY_PROOFS = 4  # the first mutants of a test, one of which mostly shows its assertion
_SHARE_OF_COUNTING = 0.4  # of the time, for a first turn of each test
_SHARES = 3  # of the time that is left, since early tests meet the most mutants


class Mutants(Plugin):
    """A plugin that replaces pytest's loop over the tests with one over tests and mutants."""

    def __init__(self, project: Project, report: Report, guard: Guard, target: InstrumentedModule) -> None:
        super().__init__(project, report)
        self._guard = guard
        self._module = target
        self._wants_only_proof = False
        self._distorts = False
        self.on_import = ImportMutants(project, guard, target)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self) -> Generator[None, Any, None]:
        yield
        if not self.on_import.is_restarted:
            self._report.send({"mutants": describe(self._module.path, self._module.inventory())})

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self) -> Generator[None, Any, None]:
        """The responses that a fixture gets stay right, since it may need one to sign in."""
        with responses.wrong_statuses() if self._distorts else contextlib.nullcontext():
            yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self._deadline = self._share_ends = self._project.job_began + (self._project.job.seconds or 1e9)
        warm_up.set_up_shared_fixtures(self._project, session.items)
        self._rerun = Rerunner(self._project, self._guard, ProcessState(self._project, with_tests=True))
        session.config.pluginmanager.register(self._rerun)
        for item in session.items:
            make_repeatable(item)
        self._project.test_files.update(path_of(self._project, item) for item in session.items)
        self._was_loaded = self._module.is_loaded
        self.on_import.begin(session, self._rerun)
        self._mutants = self._module.inventory().mutants
        self._tally = Tally(self._project.job, self._report, self._mutants, set(probes.hits))
        self._fatal = FatalMutants(len(self._mutants))
        for file in self._project.judged_files:
            assertions.lines_of(file)  # once, and not in every fork
        gc.freeze()
        aim = self._project.job.aim
        wanted_end = _now() + (self._deadline - _now()) * (_SHARE_OF_COUNTING if aim == "count" else 0.5)
        tests = [(item, self._progress_of(item)) for item in session.items]
        done = 0
        while done < len(tests) and not self._tally.is_done():
            self._share_ends = _now() + (wanted_end - _now()) * min(1, _SHARES / (len(tests) - done))
            in_a_row = 0 if tests[done][1].is_judged else self._try_in_a_row(tests[done : done + _TESTS_IN_A_ROW])
            done += in_a_row
            if in_a_row < _TESTS_IN_A_ROW and done < len(tests) and not self._tally.is_done():
                self._try(*tests[done])
                self._share_proof(tests[done][1], tests)
                self._tally.tries.update(tests[done][1].tried)
                done += 1
        # Those that have yet to prove themselves share the rest, and then the first of them takes what is left.
        for shares in (_SHARES, len(tests)) if aim == "count" else (len(tests),) if aim == "assertion" else ():
            left = [each for each in tests if not each[1].is_finished]
            left = [each for each in left if aim == "assertion" or self._tally.lacks_proof(each[1])]
            for place, (item, progress) in enumerate(left):
                self._share_ends = _now() + (self._deadline - _now()) * min(1, shares / (len(left) - place))
                self._try(item, progress, until_proved=aim == "count")
        self._share_ends = self._deadline
        passing = [progress for _, progress in tests if progress.passes]
        is_hurried = aim == "count" and bool(self._project.job.judged)
        end = _now() + (self._deadline - _now()) * (_SHARE_OF_CONSTANTS if is_hurried else 1)
        # Once each new test has shown its worth, further kills only add to the count, and the other gates need time.
        is_decided = is_hurried and not any(map(self._tally.lacks_proof, passing))
        last = _now() + (self._deadline - _now()) * (_SHARE_OF_IMPORTS if is_hurried else 1)
        self.on_import.try_all(self._tally, passing, (end, end if is_decided else last), self._deadline)
        return True

    def _progress_of(self, item: pytest.Item) -> Progress:
        is_judged = path_of(self._project, item) in self._project.job.judged
        variant = variant_of(self._project, item, item.nodeid)
        progress = Progress(id_of(self._project, item), variant, is_judged, is_judged and assertions.has_checks(item))
        function = function_of(item)
        rows = [kills for name, kills in self._project.job.expected_kills if name == function]
        progress.expected = [mutant for kills in rows for mutant in kills] if rows else None
        return progress

    def _share_proof(self, progress: Progress, tests: list[tuple[pytest.Item, Progress]]) -> None:
        """If one variant of a test has a real assertion, all of them count as having one."""
        for _, other in tests if progress.has_asserted else ():
            other.has_asserted |= other.test == progress.test

    def _try_in_a_row(self, tests: list[tuple[pytest.Item, Progress]]) -> int:
        """The user's own tests share a fork. Returns how many got through before one needs its own."""

        def work() -> tuple[list[Progress], set[int]]:
            finished = []
            for item, progress in tests:
                if self._is_out_of_time(progress) or self._tally.is_done():
                    break
                if not self._measure(item, progress, is_alone=False):
                    break
                if self._try_mutants(item, progress) or next(self._tally.open_for(progress), None) is not None:
                    break
                self._tally.finish(progress)
                finished.append(progress)
            return finished, self._tally.settled

        answer = limits.result_in_fork(work) if _now() < self._deadline else None
        self._fatal.blame_current()
        finished, self._tally.settled = answer or ([], self._tally.settled)
        for (_, progress), updated in zip(tests, finished):
            vars(progress).update(vars(updated))
        return len(finished)

    def _try(self, item: pytest.Item, progress: Progress, *, until_proved: bool = False) -> None:
        """Each test starts from a fork of the untouched process, where a crash costs only itself."""
        self._wants_only_proof = until_proved
        while not progress.is_finished and not self._is_out_of_time(progress):
            answer = limits.result_in_fork(lambda: (self._try_together(item, progress), progress, self._tally.settled))
            if self._fatal.blame_current():
                continue
            if answer is None:
                return
            is_tainted, updated, self._tally.settled = answer
            vars(progress).update(vars(updated))
            if not is_tainted:
                break
        if progress.passes and not progress.is_finished and self._try_isolated(item, progress):
            self._tally.finish(progress)

    def _is_out_of_time(self, progress: Progress) -> bool:
        """A test must not use up the time in which the others could prove themselves."""
        aim = self._project.job.aim
        if self._wants_only_proof and not self._tally.lacks_proof(progress):
            return True
        has_had_its_chance = aim == "assertion" and len(progress.tried) >= _LIKELY_PROOFS
        is_sharing = has_had_its_chance or (aim == "count" and progress.is_judged)
        # Counting must not cost a new test the little that shows its worth.
        is_sharing &= not (aim == "count" and (not progress.passes or self._tally.owes_a_kill(progress)))
        return _now() > (self._share_ends if is_sharing else self._deadline)

    def _open_mutants(self, progress: Progress) -> Iterator[int]:
        for mutant in self._tally.open_for(progress):
            if self._is_out_of_time(progress):
                return
            if mutant in self._fatal:
                self._tally.record(progress, mutant, self._after_a_crash())
            else:
                yield mutant

    def _after_a_crash(self) -> bool | None:
        """A crash is no check of the test's, but no change that causes one would go unnoticed."""
        return False if self._project.job.aim == "survivors" else None

    def _try_together(self, item: pytest.Item, progress: Progress) -> bool:
        if progress.passes:
            self._passes(item, _SECONDS_FOR_A_TEST)  # for the fixtures that outlast a run
        elif not self._measure(item, progress, is_alone=True):
            return False
        self._try_wrong_response(item, progress)
        return self._try_mutants(item, progress)

    def _try_wrong_response(self, item: pytest.Item, progress: Progress) -> None:
        """Most mutants of a view crash it, which fails no assertion, and a refusal may come before any of its code."""
        if not (responses.has_a_client() and self._tally.needs_proof(progress)):
            return
        self._distorts = True
        error = self._rerun.run(item, progress.timeout, probes.Setting(_ALL_TURNS))
        self._distorts = False
        if not error or self._guard.violation is not None or not assertions.is_in_body(error, item):
            return
        if assertions.is_own_check(error, self._project, None) and self._passes(item, progress.timeout):
            self._tally.prove(progress)

    def _try_mutants(self, item: pytest.Item, progress: Progress) -> bool:
        """Returns whether it stopped because the process is tainted."""
        for mutant in (mutant for mutant in self._open_mutants(progress) if mutant not in progress.isolated):
            self._fatal.note(mutant)
            is_sound = self._kill(item, progress, probes.Setting(progress.turns, mutant))
            self._fatal.note()
            if not is_sound:
                progress.isolated.add(mutant)
                return True
        return False

    def _measure(self, item: pytest.Item, progress: Progress, *, is_alone: bool) -> bool:
        """Runs the test with no mutant, and says whether it passes reliably enough to be run with them."""
        started, mutants = _now(), self._mutants
        noticed: list[BaseException] = []
        with hidden_errors.recording(self._project, noticed) if progress.is_judged else contextlib.nullcontext():
            failure = self._rerun.run(item, _SECONDS_FOR_A_TEST, probes.Setting(_ALL_TURNS))
        is_unknown = self._rerun.was_skipped or isinstance(failure, (limits.OutOfTime, probes.TooManyTurns))
        passes = failure is None and not is_unknown and self._guard.violation is None
        progress.seconds, progress.turns = _now() - started, 2000 + 20 * self._rerun.turns
        progress.reached = [number for number, mutant in enumerate(mutants) if mutant.goal in probes.hits]
        swallowed = hidden_errors.hidden_among(filter(hidden_errors.is_independent_of_input, noticed), self._project)
        hidden = errors.describe(self._project, swallowed) if swallowed else None
        has_work = self._tally.needs_proof(progress) or next(self._tally.open_for(progress), None) is not None
        runs_again = passes and has_work and self._module.is_loaded == self._was_loaded
        may_be_direct = passes and (runs_again or bool(self._tally.open_on_import()))
        unmutated = probes.Setting(_ALL_TURNS)
        progress.is_direct = may_be_direct and bool(self._rerun.passes_directly(item, progress.timeout, unmutated))
        runs_again = runs_again and (progress.is_direct or self._passes(item, progress.timeout))
        shared = self._rerun.shared_goals
        progress.isolated = {mutant for mutant in progress.reached if not runs_again or mutants[mutant].goal in shared}
        needs_order = False
        if passes and progress.is_judged and self._project.job.aim != "value":
            seconds, reordered = progress.timeout, probes.Setting(_ALL_TURNS, reverses_order=True)
            tries = (self._rerun.run(item, seconds, reordered) and self._passes(item, seconds) for _ in range(2))
            needs_order = all(tries)
        progress.passes, progress.is_finished = passes and not needs_order, not passes or needs_order
        if not is_unknown and (passes or is_alone):
            reached = progress.reached
            alone: Alone = {"passes": passes, "needs_set_order": needs_order, "hides": hidden, "reached": reached}
            self._report.send({"alone": {"id": progress.test, "variant": progress.variant, "alone": alone}})
        return progress.passes

    def _passes(self, item: pytest.Item, seconds: float) -> bool:
        return self._rerun.run(item, seconds, probes.Setting(_ALL_TURNS)) is None and not self._rerun.was_skipped

    def _kill(self, item: pytest.Item, progress: Progress, setting: probes.Setting) -> bool:
        """Returns False if the test no longer passes without the mutant, so that nothing is known."""
        seconds = 0.25 + 3 * progress.seconds
        passes = self._rerun.passes_directly(item, seconds, setting) if progress.is_direct else None
        # Only a real run shows whether the test's own check has failed.
        is_known = passes or (passes is not None and not self._tally.needs_proof(progress))
        failure = (None if passes else False) if is_known else self._failure(item, seconds, setting)
        if failure is not None and self._tally.would_count(progress, setting.mutant, failure):
            if not self._passes(item, progress.timeout):
                return False
            # A mutant may only be slow, so this run gets far longer.
            failure = self._failure(item, progress.timeout, setting._replace(turns=progress.turn_limit))
        self._tally.record(progress, setting.mutant, failure)
        return True

    def _failure(self, item: pytest.Item, seconds: float, setting: probes.Setting) -> bool | None:
        """None if the test passes, and otherwise whether its own check failed."""
        error = self._rerun.run(item, seconds, setting)
        if self._rerun.was_waiting and seconds > 1 and self._project.job.aim == "survivors":
            error = self._rerun.run(item, seconds + _SECONDS_FOR_A_DELAY, setting)
        # The user's own run has no guard to trip over.
        if error is None or self._guard.violation is not None:
            return None
        mutant = self._mutants[setting.mutant]
        return bool(self._project.job.judged) and assertions.is_own_check(error, self._project, mutant)

    def _failure_in_fork(self, item: pytest.Item, seconds: float, setting: probes.Setting) -> bool | None:
        answer = limits.result_in_fork(lambda: [self._failure(item, seconds, setting)])
        return answer[0] if answer else self._after_a_crash()

    def _try_isolated(self, item: pytest.Item, progress: Progress) -> bool:
        """Returns whether the test has now met every mutant that it needs to."""
        seconds = progress.timeout
        for mutant in self._open_mutants(progress):
            run = functools.partial(self._failure_in_fork, item, seconds, probes.Setting(progress.turn_limit, mutant))
            failure = run()
            if failure is not None:
                if not limits.result_in_fork(lambda: self._passes(item, seconds)):
                    return False
                failure = run()
            self._tally.record(progress, mutant, failure)
        return next(self._tally.open_for(progress), None) is None
