"""The numbered goals, comparison sites and mutants of one module."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from typing import Union

Located = Union[ast.stmt, ast.expr, ast.ExceptHandler]


@dataclass
class Goal:
    """A place or an outcome that a case can reach."""

    kind: str  # "block" (a line or branch), "condition" or "boundary"
    function: int
    parent: int | None  # the goal that must be reached first
    line: int
    fork: int | None  # the line that branches, if this is one of its ways out
    label: str | None  # words for a test's name, such as `coupon_is_none`


@dataclass
class Site:
    """A comparison or look-up whose operands can steer the search towards `goals`."""

    function: int
    goals: list[int]


@dataclass
class Mutant:
    """A mutant. The engine searches for those that are counted and lie in a function."""

    goal: int | None  # reaching this goal reaches the mutant; None if it takes effect on import
    line: int
    decides_outcome: bool = False  # it changes a `return` or a `raise`
    is_counted: bool = True  # or else it only shows what a test checks
    drops_result: bool = False  # any use of the result notices that, so it proves only an expected error
    varies_result: bool = False  # to another of its type, or to None where no other is known
    raises: bool = False  # it lets an error through that the code handles
    names: tuple[str, ...] = ()  # the constant, class or function that it changes on import

    @property
    def is_searched(self) -> bool:
        return self.is_counted and self.goal is not None


@dataclass
class Swap:
    """What a mutant changes, for telling a person or a model about it."""

    original: Located  # only its position is still as in the source
    mutated: ast.AST


@dataclass
class Function:
    name: str
    line: int  # of the first decorator, as in `co_firstlineno`
    entry: int


@dataclass
class Chart:
    goals: list[Goal] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)
    mutants: list[Mutant] = field(default_factory=list)
    swaps: list[Swap] = field(default_factory=list)  # one for each mutant
    functions: list[Function] = field(default_factory=list)
    _unsearched: list[tuple[Mutant, Swap, ast.Constant]] = field(default_factory=list)

    def add(self, mutant: Mutant, swap: Swap) -> ast.Constant:
        """The mutant's number, which is final only after `finish`."""
        number = ast.Constant(len(self.mutants))
        if mutant.is_searched:
            self.mutants.append(mutant)
            self.swaps.append(swap)
        else:
            self._unsearched.append((mutant, swap, number))
        return number

    def switch(self, mutant: Mutant, swap: Swap) -> ast.expr:
        """Adds the mutant, and gives the condition that holds while it is on."""
        return ast.Compare(ast.Name("_tc_mutant", ast.Load()), [ast.Eq()], [self.add(mutant, swap)])

    def finish(self) -> None:
        """The engine's mutants come first, so that their numbers are the same with and without the others."""
        for mutant, swap, number in self._unsearched:
            number.value = len(self.mutants)
            self.mutants.append(mutant)
            self.swaps.append(swap)
        self._unsearched.clear()
