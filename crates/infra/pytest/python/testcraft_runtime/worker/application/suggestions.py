"""Collects the changes that the engine should try on the case that has just run."""

from __future__ import annotations

import datetime
import functools
import itertools
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from testcraft_runtime import errors
from testcraft_runtime.protocol import Admission, Aim, Edit, Request, Suggestion, Template, Value
from testcraft_runtime.worker import templates
from testcraft_runtime.worker.application.mentions import Mentions
from testcraft_runtime.worker.application.tables import Row, Table
from testcraft_runtime.worker.application.trace import Trace
from testcraft_runtime.worker.application.trail import Trail

if TYPE_CHECKING:
    from testcraft_runtime.worker.builder import CatalogBuilder
    from testcraft_runtime.worker.run import Run

_MAX_SUGGESTIONS = 70
_MAX_GUARDS = 15
_LEADS_TO_SIGN_IN = re.compile(r"log_?in|sign[-_]?in|authenticate|[?&](next|goto)=", re.I)
_DENIALS = (401, 403)
_REFUSALS = (400, 404, 422)
_LINES_OF_A_CHECK = 6  # after the query that it rests on
# No case has that many steps, so these ids are free to name the ones that are added.
_FIRST_NEW_STEP, _LAST_NEW_STEP = 200, 255


def local(step: int) -> Value:
    return {"local": step}


def derived(template: Template, *parts: Value) -> Value:
    return {"derived": (template, list(parts))}


def attribute(owner: Value, name: str) -> Value:
    return derived({"attribute": (templates.argument(0), name)}, owner)


def joined(*parts: Value) -> Value:
    """One text of several values."""
    return derived({"text": ("text", [templates.argument(index) for index in range(len(parts))])}, *parts)


def is_denied(response: object) -> bool:
    status = getattr(response, "status_code", None)
    location = str(getattr(response, "headers", {}).get("Location", "")) if status else ""
    return status in _DENIALS or _LEADS_TO_SIGN_IN.search(location) is not None


def _by_steps(tree: Any) -> Any:
    """A check knows a row by its variable, and a case by its step."""
    if isinstance(tree, dict):
        is_row = re.fullmatch(r"v\d+", str(tree.get("variable")))
        return local(int(tree["variable"][1:])) if is_row else {key: _by_steps(part) for key, part in tree.items()}
    return [_by_steps(part) for part in tree] if isinstance(tree, (list, tuple)) else tree


class Suggestions:
    """A finished run, and the suggestions for its case."""

    def __init__(self, builder: CatalogBuilder, run: Run, request: Request, trail: Trail) -> None:
        self.builder = builder
        self.run = run
        self.trail = trail
        self.trace = run.trace or Trace("", builder.tables.rows_of(request["calls"], run.names))
        self.calls = [(step, op) for step, op in request["calls"]]
        self.result = run.names.get(request["result"] or "")
        self.admission: Admission | None = None
        self._request = request
        self._found: dict[str, Suggestion] = {}

    @property
    def act(self) -> int:
        """Its operation."""
        return self.calls[-1][1] if self.calls else -1

    @functools.cached_property
    def is_stopped(self) -> bool:
        """Whether the act failed, was refused, or never reached the module."""
        status = getattr(self.result, "status_code", 200)
        return self.run.error is not None or status >= 400 or is_denied(self.result) or not self.run.act_goals

    @functools.cached_property
    def mentions(self) -> Mentions:
        """Of the module's functions that ran, and of the project's that failed or may have stopped the act."""
        builder, entries = self.builder, errors.tracebacks(self.run.error) if self.run.error else []
        failed = [builder.related.at(errors.file_at(each), each.tb_frame.f_code.co_firstlineno) for each in entries]
        passed = [builder.related.around(*line) for line in self.trail.lines] if self.is_stopped else []
        guards = list(dict.fromkeys(filter(None, passed)))[-_MAX_GUARDS:]
        return builder.mentions.of([*builder.functions_with(self.run.goals), *filter(None, failed)], guards)

    def offer(self, reason: str, aim: Aim, edits: Sequence[Edit] | Edits, lines: Sequence[int] = ()) -> None:
        listed = edits.edits if isinstance(edits, Edits) else list(edits)
        known = [line for line in lines if line]
        if listed and (aim == "repair" or len(known) < len(lines) or not lines or any(map(self._has_run, known))):
            known = [line for line in known if aim == "repair" or self._has_run(line)]
            self._found.setdefault(reason, {"reason": reason, "aim": aim, "lines": known, "edits": listed})

    def _has_run(self, line: int) -> bool:
        """Whether the case has entered the block with that line, or passed the condition on it."""
        return line in self._noted_lines or not self.run.goals.isdisjoint(self.builder.goals_at(line))

    @functools.cached_property
    def _noted_lines(self) -> set[int]:
        return {line for notes in self.trace.notes.values() for _, lines in notes for line in lines}

    def finish(self) -> list[Suggestion]:
        found, end = list(self._found.values()), self._last_line()
        if end is not None and any(each["aim"] == "repair" for each in found):
            # What the code would have read later has no effect until the case gets that far.
            found = [each for each in found if each["aim"] == "repair" or min(each["lines"], default=0) <= end]
        return sorted(found, key=lambda each: each["aim"] != "repair")[:_MAX_SUGGESTIONS]

    def _last_line(self) -> int | None:
        """Of the module, for an act that was turned away or failed."""
        target, error = self.trace.target, self.run.error
        raised_at = (
            [each.tb_lineno for each in errors.tracebacks(error) if errors.file_at(each) == target] if error else []
        )
        is_refused = self.admission == "denied" or getattr(self.result, "status_code", None) in _REFUSALS
        return max([0, *raised_at, *self._noted_lines]) + _LINES_OF_A_CHECK if raised_at or is_refused else None

    def step_of(self, op: int) -> int | None:
        return next((step for step, used in reversed(self.calls) if used == op), None)

    def rows(self, table: Table | None) -> list[Row]:
        return [row for row in self.trace.rows if row.table is table]

    def passes(self, keyword: str) -> bool:
        """Whether the act has that argument."""
        return f"{keyword}=" in self._request["act"]

    def is_input(self, value: object, *, whole: bool = False) -> bool:
        """Whether a step other than a row spells the value, or unless `whole` a URL with it."""
        text = str(value)
        return bool(text) and any(text == given or (not whole and text in given.split("/")) for given in self._inputs)

    @functools.cached_property
    def _inputs(self) -> list[str]:
        rows = tuple(f"v{step} = " for step, op in self.calls if op in self.builder.tables.by_op)
        lines = [line for line in self._request["setup"].splitlines() if not line.startswith(rows)]
        places = re.findall(r"K\[(\d+)\]", "".join([*lines, self._request["act"]]))
        formatted = re.findall(r'\bf"([^"]*)"', self._request["act"])
        return [*formatted, *(str(self._request["constants"][int(place)]) for place in places)]

    @property
    def variables_set(self) -> list[str]:
        """The values that the case gives to environment variables."""
        places = re.findall(r"\.setenv\([^,]+, K\[(\d+)\]\)", self._request["setup"])
        return [str(self._request["constants"][int(place)]) for place in places]

    def written(self, value: Any) -> Value | None:
        if isinstance(value, datetime.datetime) and value.tzinfo:
            value = value.astimezone(datetime.timezone.utc)
        written = self.builder.literals.try_write(value, 200)
        return _by_steps(written) if self.builder.literals.has_reference else written


class Edits:
    """The edits of one suggestion."""

    def __init__(self, suggestions: Suggestions) -> None:
        self.edits: list[Edit] = []
        self._suggestions = suggestions
        self._ids = itertools.cycle(range(_FIRST_NEW_STEP, _LAST_NEW_STEP))
        self._added: dict[tuple[Table, object], Value] = {}

    def add(self, op: int, args: Sequence[tuple[int, Value]] = ()) -> Value:
        step = next(self._ids)
        self.edits.append({"add": {"id": step, "call": {"op": op, "receiver": None, "args": sorted(args)}}})
        return local(step)

    def add_row(self, table: Table, values: dict[str, Value] | None = None) -> Value:
        """A row that must be the only one to refer to another gets one of its own."""
        given = dict(values or {})
        for column in table.columns if self._suggestions.rows(table) else ():
            target = self._suggestions.builder.tables.by_model.get(column.target)
            if target and target is not table and column.is_unique and column.name not in given:
                given[column.name] = self.add_row(target)
        return self.add(
            table.op, [(table.params[name], value) for name, value in given.items() if name in table.params]
        )

    def row(self, table: Table, *, other_than: object = None) -> Value:
        """A row of the case whose key is not the given one, or else a new row."""
        known = [row for row in self._suggestions.rows(table) if other_than is None or row.key != other_than]
        if known:
            return local(known[0].step)
        if (table, other_than) not in self._added:
            self._added[table, other_than] = self.add_row(table)
        return self._added[table, other_than]

    def set(self, row: Row, name: str, value: Value) -> None:
        if name in row.table.params:
            self.edits.append({"set": {"step": row.step, "param": row.table.params[name], "value": value}})

    def replace(self, given: object, value: Value) -> None:
        self.edits.append({"replace": {"text": str(given), "value": value}})
