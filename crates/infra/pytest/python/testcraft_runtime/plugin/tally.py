"""Keeps track of the mutants that each test must still be run with, and reports the kills.

A new test also needs proof that its assertion is real: a mutant or a wrong response that fails one of its checks.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from testcraft_runtime.job import Job, Report
from testcraft_runtime.mutation.inventory import Mutant


@dataclass
class Progress:
    """What is known of one test so far."""

    test: str
    variant: str
    is_judged: bool
    has_checks: bool  # or else it can only show that a call is not refused
    expected: list[int] | None = None  # the mutants that it was written to kill, if that is known
    passes: bool = False  # alone, with no mutant
    is_direct: bool = False  # it also passes when it is called without pytest
    seconds: float = 0.0
    turns: int = 0
    reached: list[int] = field(default_factory=list)
    isolated: set[int] = field(default_factory=set)  # the mutants that need a process of their own
    tried: set[int] = field(default_factory=set)
    has_asserted: bool = False
    has_killed: bool = False
    is_finished: bool = False

    @property
    def timeout(self) -> float:
        """The seconds after which a run counts as hanging."""
        return 1.5 + 20 * self.seconds

    @property
    def turn_limit(self) -> int:
        return 300_000 + 10 * self.turns


class Tally:
    """Decides which mutants are still worth a run, given the job's aim."""

    def __init__(self, job: Job, report: Report, mutants: list[Mutant], goals_on_import: set[int]) -> None:
        self.mutants = mutants
        self.settled = set(job.settled)
        self.wants_every_killer = job.aim == "everything"
        self.tries: Counter[int] = Counter()  # by earlier tests
        self._aim = job.aim
        self._wants_counted = job.aim in ("count", "survivors")
        self._report = report
        on_import = {None, *goals_on_import}
        self._on_import = {n for n, mutant in enumerate(mutants) if mutant.goal in on_import}
        self._counted = [n for n, mutant in enumerate(mutants) if mutant.is_counted and n not in self.settled]
        report.send({"pending": self.open_on_import()})

    def open_for(self, progress: Progress) -> Iterator[int]:
        """The mutants that the test could be the first to kill, then those that could prove its assertion."""
        # One that many tests have missed is likely to survive this one too.
        likeliest = sorted(progress.reached, key=lambda each: (each not in (progress.expected or ()), self.tries[each]))
        yield from (mutant for mutant in likeliest if mutant not in progress.tried and self._is_new_kill(mutant))
        if self.needs_proof(progress):
            for mutant in sorted(progress.reached, key=lambda mutant: _rank_as_proof(self.mutants[mutant])):
                if self.needs_proof(progress) and mutant not in progress.tried:
                    yield mutant

    def owes_a_kill(self, progress: Progress) -> bool:
        """Whether it has killed nothing yet, and has still to meet a mutant that it was written for."""
        expected = (each for each in progress.expected or () if each in progress.reached and each not in progress.tried)
        return not progress.has_killed and any(map(self._is_new_kill, expected))

    def lacks_proof(self, progress: Progress) -> bool:
        """A test that was written only for the code that it runs needs no kill."""
        needs_a_kill = not progress.has_killed if progress.expected is None else self.owes_a_kill(progress)
        return progress.is_judged and (needs_a_kill or not progress.has_asserted)

    def is_done(self) -> bool:
        """Whether no test that is left could add anything."""
        return self._aim == "survivors" and not any(map(self._is_wanted, self._counted))

    def open_on_import(self) -> list[int]:
        return sorted(filter(self._is_wanted, self._on_import))

    def proving_on_import(self) -> list[int]:
        """The mutants in functions that the import runs."""
        mutants = ((number, self.mutants[number]) for number in sorted(self._on_import))
        return [number for number, mutant in mutants if mutant.goal is not None and not mutant.drops_result]

    def needs_proof(self, progress: Progress) -> bool:
        return progress.is_judged and not progress.has_asserted and self._aim in ("count", "assertion")

    def would_count(self, progress: Progress, mutant: int, is_own_check: bool) -> bool:
        return self._is_new_kill(mutant) or (is_own_check and self.needs_proof(progress))

    def record(self, progress: Progress, mutant: int, failure: bool | None, *, from_import: bool = False) -> None:
        """`failure` is None if the test passed, and otherwise whether its own check failed."""
        progress.tried.add(mutant)
        if failure and self.needs_proof(progress):
            self.prove(progress)
        if failure is not None and (self._is_wanted(mutant) if from_import else self._is_new_kill(mutant)):
            progress.has_killed = True
            self.settled.update([] if self.wants_every_killer else [mutant])
            self._report.send({"killed": {"id": progress.test, "mutant": mutant}})

    def prove(self, progress: Progress) -> None:
        progress.has_asserted = True
        self._report.send({"asserts": {"id": progress.test, "asserts": True}})

    def finish(self, progress: Progress) -> None:
        progress.is_finished = True
        self._report.send({"tried": progress.variant})

    def finish_on_import(self, mutant: int) -> None:
        self._report.send({"no_longer_pending": mutant})

    def give_up_proof(self, progress: Progress) -> None:
        if self.needs_proof(progress):
            self._report.send({"asserts": {"id": progress.test, "asserts": False}})

    def _is_wanted(self, mutant: int) -> bool:
        is_of_interest = self.mutants[mutant].is_counted if self._wants_counted else self._aim != "assertion"
        return is_of_interest and mutant not in self.settled

    def _is_new_kill(self, mutant: int) -> bool:
        """Values that were made on import came from the unmutated code, so a failure beside them proves no kill."""
        return mutant not in self._on_import and self._is_wanted(mutant)


def _rank_as_proof(mutant: Mutant) -> tuple[bool, bool, bool]:
    """The likeliest first."""
    return mutant.drops_result, not mutant.decides_outcome, mutant.is_counted
