"""Suggests other values for the columns that the code reads."""

from __future__ import annotations

import datetime
import re
from typing import Any

from testcraft_runtime import errors
from testcraft_runtime.protocol import Value
from testcraft_runtime.worker.application.suggestions import Edits, Suggestions, local
from testcraft_runtime.worker.application.tables import Column, Row, Table

_READ_FROM_NONE = re.compile(r"'NoneType' object has no attribute '(\w+)'")
_MAX_CHOICES = 4
_ROWS_OF_A_TABLE = 2


def suggest(suggestions: Suggestions) -> None:
    mentions = suggestions.mentions
    for table in suggestions.builder.tables.by_model.values():
        rows = suggestions.rows(table)[:_ROWS_OF_A_TABLE]
        read = [column for column in table.columns if column.name in mentions.words or column.key in mentions.words]
        for column in (column for column in read if column.name in table.params):
            lines = mentions.lines_of(column.name) or mentions.lines_of(column.key)
            for place, row in enumerate(rows):
                _vary(suggestions, row, column, f"{table.name}[{place}].{column.name}", lines)
            if table.owner and not rows and not column.target:
                _vary_automatic(suggestions, table, column, lines)
    if suggestions.run.failed_line is not None:
        _complete_failed_row(suggestions)
    elif suggestions.run.error is not None and not _is_meant(suggestions, suggestions.run.error):
        _fill_rows(suggestions)
        _add_missing_row(suggestions, suggestions.run.error)


def _vary(suggestions: Suggestions, row: Row, column: Column, title: str, lines: list[int]) -> None:
    held = row.values.get(column.key)
    if not column.hints and (target := suggestions.builder.tables.by_model.get(column.target)):
        edits = Edits(suggestions)
        other = edits.row(target, other_than=row.key if target is row.table else held)
        edits.set(row, column.name, {"list": [other]} if column.is_many else other)
        suggestions.offer(f"{title} = another", "variation", edits, lines)
    for value in _others(suggestions, column, held):
        edits = Edits(suggestions)
        edits.set(row, column.name, value)
        suggestions.offer(f"{title} = {value}", "variation", edits, lines)


def _vary_automatic(suggestions: Suggestions, table: Table, column: Column, lines: list[int]) -> None:
    """A row that comes with another, as a profile does with its user, is no step of the case until it is changed."""
    owners = suggestions.rows(suggestions.builder.tables.by_model.get(table.owner.target)) if table.owner else []
    for value in _others(suggestions, column, column.default) if owners and table.owner else ():
        edits = Edits(suggestions)
        edits.add_row(table, {table.owner.name: local(owners[0].step), column.name: value})  # type: ignore[union-attr]
        suggestions.offer(f"{table.name}.{column.name} = {value}", "variation", edits, lines)


def _is_meant(suggestions: Suggestions, error: BaseException) -> bool:
    last = errors.tracebacks(error)[-1]
    return suggestions.builder.literals.project.is_source(errors.file_at(last)) and errors.is_raise(last)


def _fill_rows(suggestions: Suggestions) -> None:
    """Code and templates often take a column to be filled in, though the database does not insist on it."""
    edits = Edits(suggestions)
    for row in suggestions.trace.rows:
        for column in (
            each for each in row.table.columns if row.values.get(each.key) in (None, "") and not each.is_many
        ):
            target = suggestions.builder.tables.by_model.get(column.target)
            known = [
                local(each.step)
                for each in suggestions.rows(target)
                if each.step != row.step and target is not row.table
            ]
            for value in known[:1] if target else [] if column.is_unique else _others(suggestions, column, None)[:1]:
                edits.set(row, column.name, value)
    suggestions.offer("fill every column", "repair", edits)


def _add_missing_row(suggestions: Suggestions, error: BaseException) -> None:
    """For code that has read an attribute through a relation which leads nowhere."""
    found = _READ_FROM_NONE.match(errors.message_of(error))
    if found is None:
        return
    for row in suggestions.trace.rows:
        for column in (each for each in row.table.columns if row.values.get(each.key) is None and not each.is_many):
            target = suggestions.builder.tables.by_model.get(column.target)
            if not (target and target.has(found[1])):
                continue
            back = [each.name for each in target.columns if each.target is row.table.model and each.is_required]
            edits = Edits(suggestions)
            # Two rows cannot be stored with each other, so the model's own code is left to link them.
            other = edits.add_row(target, dict.fromkeys(back, local(row.step)))
            if not back:
                edits.set(row, column.name, other)
            suggestions.offer(f"give {row.table.name} its {column.name}", "repair", edits)


def _complete_failed_row(suggestions: Suggestions) -> None:
    """A model may demand more than its columns say, such as one of two fields."""
    stored, tables = {row.step for row in suggestions.trace.rows}, suggestions.builder.tables
    failed = [(step, tables.by_op[op]) for step, op in suggestions.calls if op in tables.by_op and step not in stored]
    for step, table in [each for each in failed if each[1].key][:1]:
        row, every = Row(step, table, None, {}), Edits(suggestions)
        for column in table.columns:
            if column.name not in table.params or column.is_required or column.is_usual or column.is_many:
                continue
            alone, target = Edits(suggestions), tables.by_model.get(column.target)
            for edits in (alone, every) if target is not table and column.default is None else ():
                values = [edits.row(target)] if target else _others(suggestions, column, None)
                for value in values[:1]:
                    edits.set(row, column.name, value)
            if column.name in suggestions.mentions.words:
                suggestions.offer(f"{table.name} needs {column.name}", "repair", alone)
        suggestions.offer(f"{table.name} needs every column", "repair", every)


def _others(suggestions: Suggestions, column: Column, held: Any) -> list[Value]:
    if column.hints:
        return column.hints[column.is_required or column.is_usual :]
    if column.target:
        others: list[Any] = [None] if held is not None and column.is_nullable else []
    elif column.kind == "bool":
        others = [not held]
    elif column.choices:
        others = [choice for choice in column.choices if choice != held][:_MAX_CHOICES]
    elif held is None or held == "":
        others = column.samples[:1]
    elif isinstance(held, datetime.date):
        others = [column.samples[0].replace(year=2020 if held.year > 2050 else 2100), *[None] * column.is_nullable]
    elif column.kind in ("int", "float", "decimal"):
        others = [each for each in column.samples if each != held][:1] + [held * 0] * bool(held)
    else:
        others = [None] if column.is_nullable else [""] * (column.kind == "str" and not column.is_required)
    if held not in (None, "") and suggestions.mentions.tested.isdisjoint([column.name, column.key]):
        others = [each for each in others if each not in (None, "")]  # it would only make the code fail
    return [written for each in others if (written := suggestions.written(each))]
