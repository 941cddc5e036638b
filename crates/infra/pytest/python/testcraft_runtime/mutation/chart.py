"""The numbered goals, comparison sites and faults of one module."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field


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
class Fault:
    goal: int  # reaching this goal reaches the fault
    line: int
    decides_outcome: bool  # it removes a `return` or a `raise`


@dataclass
class Swap:
    """What a fault changes, for telling a person or a model about it."""

    original: ast.stmt | ast.expr  # only its position is still as in the source
    faulty: ast.AST


@dataclass
class Function:
    name: str
    line: int  # of the first decorator, as in `co_firstlineno`
    entry: int


@dataclass
class Chart:
    goals: list[Goal] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    swaps: list[Swap] = field(default_factory=list)  # one for each fault
    functions: list[Function] = field(default_factory=list)
