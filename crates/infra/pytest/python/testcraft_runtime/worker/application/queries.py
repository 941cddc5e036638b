"""Feeds queries back: rows that meet a query's conditions, and beside them a near miss for each condition."""

from __future__ import annotations

import dataclasses
import datetime
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from testcraft_runtime.protocol import Value
from testcraft_runtime.worker.application.suggestions import Edits, Suggestions, attribute, local
from testcraft_runtime.worker.application.tables import Column, Row, Table

Operator = Literal["==", "in", "contains", "starts", "ends", "<", "<=", ">", ">="]

_TESTS: dict[Operator, Callable[[Any, Any], object]] = {
    "==": lambda held, wanted: held == wanted or (held is not None and str(held).lower() == str(wanted).lower()),
    "in": lambda held, wanted: held in wanted or str(held) in map(str, wanted),
    "contains": lambda held, wanted: wanted.lower() in held.lower(),
    "starts": lambda held, wanted: held.lower().startswith(wanted.lower()),
    "ends": lambda held, wanted: held.lower().endswith(wanted.lower()),
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_PARTS_OF_A_TEXT = ("starts", "contains", "ends")
MAX_ALTERNATIVES = 3
_MAX_QUERIES = 14
_MAX_NEAR_MISSES = 4
_MAX_ROWS_OF_A_TABLE = 4


@dataclass(frozen=True)
class Condition:
    """One comparison of a column with a value. `== None` stands for IS NULL."""

    table: Table
    column: Column
    operator: Operator
    value: Any
    is_negated: bool = False

    def holds(self, held: object) -> bool:
        try:
            return bool(_TESTS[self.operator](held, self.value)) != self.is_negated
        except (TypeError, AttributeError):
            return False

    def negated(self) -> Condition:
        return dataclasses.replace(self, is_negated=not self.is_negated)

    def candidates(self) -> list[Any]:
        """Values on both sides of it."""
        value = self.value
        if self.operator == "in":
            return list(value)[:3]
        if isinstance(value, str) and self.operator != "==":
            return [f"{value} and more"[: self.column.longest], value]
        if isinstance(value, bool) or self.operator == "==":
            return [value, not value] if isinstance(value, bool) else [value]
        step = datetime.timedelta(days=1) if isinstance(value, (datetime.date, datetime.timedelta)) else 1
        try:
            return [value, value + step, value - step]
        except (TypeError, OverflowError):
            return [value]


@dataclass
class Query:
    """Conditions that must all hold. The tables are taken to be joined by their foreign keys."""

    tables: list[Table]  # the first is the one whose rows it gives
    conditions: list[Condition]
    has_found: bool | None  # None if the library does not say
    lines: list[int]

    @property
    def title(self) -> str:
        parts = [f"{'not ' * each.is_negated}{each.column.name}" for each in self.conditions]
        return f"{'+'.join(table.name for table in self.tables)}({', '.join(parts)})"


def all_of(parts: Iterable[list[list[Condition]]]) -> list[list[Condition]]:
    """Each part, and the result, is a list of alternatives."""
    combined: list[list[Condition]] = [[]]
    for part in parts:
        combined = [[*known, *more] for known in combined for more in part][:MAX_ALTERNATIVES]
    return combined


def suggest(suggestions: Suggestions, queries: Iterable[Query]) -> None:
    distinct = {(query.title, query.has_found): query for query in reversed(list(queries))}
    # The last query is the likeliest to have ended the request.
    for query in list(distinct.values())[:_MAX_QUERIES]:
        change = _Solver(suggestions, query, Edits(suggestions)).solve()
        if query.has_found or (query.has_found is None and change is not None and not change.edits):
            _suggest_near_misses(suggestions, query)
            continue
        aim: Literal["repair", "variation"] = "repair" if query.lines or query.conditions else "variation"
        suggestions.offer(f"find {query.title}", aim, change or [], query.lines)
        if 0 < len(suggestions.rows(query.tables[0])) < _MAX_ROWS_OF_A_TABLE:
            added = _Solver(suggestions, query, Edits(suggestions), new=[query.tables[0]]).solve()
            suggestions.offer(f"add {query.title}", "variation", added or [], query.lines)


def _suggest_near_misses(suggestions: Suggestions, query: Query) -> None:
    base, together = query.tables[0], Edits(suggestions)
    if not suggestions.rows(base):
        return
    unique = [each for each in query.conditions if each.column.is_unique and each.operator == "=="]
    unique = [each for each in unique if each.table is base and not each.is_negated]
    has_room = len(suggestions.rows(base)) < _MAX_ROWS_OF_A_TABLE
    for condition in query.conditions[:_MAX_NEAR_MISSES]:
        missed = [each.negated() if each is condition else each for each in query.conditions]
        tables = [table for table in query.tables if table.key or table is not condition.table]
        near = Query(tables, missed, None, query.lines)
        if has_room and all(each is condition for each in unique):
            _Solver(suggestions, near, together, new=[base, condition.table]).solve()
        if not condition.column.is_generated:
            changed = _Solver(suggestions, near, Edits(suggestions)).solve()
            suggestions.offer(f"miss {query.title} by {condition.column.name}", "near_miss", changed or [], query.lines)
    suggestions.offer(f"leave out of {query.title}", "near_miss", together, query.lines)
    if has_room and not unique:
        second = _Solver(suggestions, query, Edits(suggestions), new=[base]).solve()
        suggestions.offer(f"another {query.title}", "near_miss", second or [], query.lines)


class _Solver:
    """Finds a row for each of a query's tables. It changes the nearest row of the case, or adds one."""

    def __init__(self, suggestions: Suggestions, query: Query, edits: Edits, new: Iterable[Table] = ()) -> None:
        self._suggestions = suggestions
        self._tables = suggestions.builder.tables.by_model
        self._query = query
        self._edits = edits
        self._new = list(new)
        self._chosen: dict[Table, tuple[Value, Row | None]] = {}

    def solve(self) -> Edits | None:
        """None if no value meets some condition."""
        left, before = list(self._query.tables), len(self._edits.edits)
        while left:
            table = next((each for each in left if not self._refers_to(each, left)), left[0])
            left.remove(table)
            if not self._choose(table):
                del self._edits.edits[before:]
                return None
        return self._edits

    def _refers_to(self, table: Table, others: list[Table]) -> bool:
        targets = [column.target for column in table.columns if not column.is_many]
        return any(other.model in targets for other in others if other is not table)

    def _choose(self, table: Table) -> bool:
        conditions = [each for each in self._query.conditions if each.table is table]
        row = None if table in self._new else self._nearest(table, conditions)
        if not table.key and self._query.has_found is None and self._suggestions.step_of(table.op) is not None:
            return True
        values: dict[str, Value] = {}
        inputs: list[Condition] = []
        for column in table.columns:
            own = [each for each in conditions if each.column is column]
            if not own:
                values.update(self._join(column, row))
            elif row is not None and all(each.holds(row.values.get(column.key)) for each in own):
                continue
            elif self._is_given_by_case(own[0], row):
                inputs.append(own[0])
            elif not column.is_generated and (value := self._meeting(column, own)) is not None:
                values[column.name] = value
            elif not own[0].is_negated:
                return False
        for name, value in values.items() if row else ():
            self._edits.set(row, name, value)  # type: ignore[arg-type]
        chosen = local(row.step) if row else self._edits.add_row(table, values)
        for condition in inputs:
            self._edits.replace(_single(condition), attribute(chosen, condition.column.key))
        self._chosen[table] = chosen, row
        return True

    def _nearest(self, table: Table, conditions: list[Condition]) -> Row | None:
        def distance(row: Row) -> int:
            unmet = [each for each in conditions if not each.holds(row.values.get(each.column.key))]
            return sum(3 if each.column is table.key else 1 for each in unmet)

        return min(self._suggestions.rows(table), key=distance, default=None)

    def _join(self, column: Column, row: Row | None) -> dict[str, Value]:
        joined = self._chosen.get(self._tables.get(column.target))  # type: ignore[arg-type]
        if joined is None or column.is_many:
            return {}
        keys = [row.values.get(each.key) for each in row.table.columns if each.target is column.target] if row else []
        return {} if joined[1] and joined[1].key in keys else {column.name: joined[0]}

    def _is_given_by_case(self, condition: Condition, row: Row | None) -> bool:
        """Whether the value came from an input, which should then name the row."""
        column = condition.column
        if condition.is_negated or condition.operator not in ("==", "in") or column.target:
            return False
        is_filled = row.values.get(column.key) if row else column.is_required or column.is_usual
        identifies = column.is_generated or (is_filled and isinstance(_single(condition), str) and not column.choices)
        return bool(identifies) and self._suggestions.is_input(_single(condition))

    def _meeting(self, column: Column, conditions: list[Condition]) -> Value | None:
        if column.target:
            return self._related(column, conditions[0])
        candidates = [value for each in conditions for value in each.candidates()] + column.samples
        parts = [
            each.value
            for kind in _PARTS_OF_A_TEXT
            for each in conditions
            if each.operator == kind and not each.is_negated
        ]
        candidates += [" ".join(map(str, parts))] if len(parts) > 1 else []
        if column.kind == "date":
            candidates = [each.date() if isinstance(each, datetime.datetime) else each for each in candidates]
        # An empty text is what a missing input looks like.
        usable = (each for each in candidates if each != "" and (each is not None or column.is_nullable))
        found = (each for each in usable if all(condition.holds(each) for condition in conditions))
        return next(filter(None, map(self._suggestions.written, found)), None)

    def _related(self, column: Column, condition: Condition) -> Value | None:
        target, key = self._tables.get(column.target), _single(condition)
        if target is None or target.key is None:
            return None
        if condition.is_negated:
            return self._edits.row(target, other_than=key)
        if key is None:
            return "none" if condition.operator == "==" and column.is_nullable else self._edits.row(target)
        known = next((row for row in self._suggestions.rows(target) if condition.holds(row.key)), None)
        if known:
            return local(known.step)
        inherited = self._suggestions.builder.inheritance.row_with(self._suggestions.run.names, target, key)
        if existing := inherited or target.database.existing(target, key):
            return existing
        row = self._edits.row(target)
        if self._suggestions.is_input(key):
            self._edits.replace(key, attribute(row, target.key.key))
        return row


def _single(condition: Condition) -> Any:
    return next(iter(condition.value), None) if condition.operator == "in" else condition.value
