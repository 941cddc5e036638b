"""The numbered goals, comparison sites and mutants of one module."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from typing import Union

from testcraft_runtime.protocol import Goal, Site

Located = Union[ast.stmt, ast.expr, ast.ExceptHandler]


@dataclass
class Mutant:
    """A mutant. The engine searches for those that are counted and lie in a function."""

    goal: int | None  # reaching this goal reaches the mutant; None if it takes effect on import
    original: Located  # only its position is still as in the source
    mutated: ast.AST
    decides_outcome: bool = False  # it changes a `return` or a `raise`
    is_counted: bool = True  # in the mutation score; the others only show whether a test asserts anything
    drops_result: bool = False  # any use of the result kills it, so only an expected error counts as a check
    varies_result: bool = False  # to another of its type, or to None where no other is known
    adds_item: bool = False  # to what a generator yields, so a loop over that may turn only with the mutant
    raises: bool = False  # it lets an error through that the code handles
    names: tuple[str, ...] = ()  # the constant, class or function that it changes on import


@dataclass
class Function:
    """An instrumented function, and the goal that a call of it reaches."""

    name: str
    line: int  # of the first decorator, as in `co_firstlineno`
    entry: int


@dataclass
class Inventory:
    """The goals, sites, mutants and functions of a module. A position in a list is the item's number."""

    goals: list[Goal] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)
    mutants: list[Mutant] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list)
    _unsearched: list[tuple[Mutant, ast.Constant]] = field(default_factory=list)

    def add(self, mutant: Mutant) -> ast.Constant:
        """The mutant's number, which is final only after `finish`."""
        number = ast.Constant(len(self.mutants))
        if mutant.is_counted and mutant.goal is not None:
            self.mutants.append(mutant)
        else:
            self._unsearched.append((mutant, number))
        return number

    def switch(self, mutant: Mutant) -> ast.expr:
        """Adds the mutant, and gives the condition that holds while it is on."""
        return ast.Compare(ast.Name("_tc_mutant", ast.Load()), [ast.Eq()], [self.add(mutant)])

    def finish(self) -> None:
        """The engine's mutants come first, so that their numbers are the same with and without the others."""
        for mutant, number in self._unsearched:
            number.value = len(self.mutants)
            self.mutants.append(mutant)
        self._unsearched.clear()
