"""Lists what a test could assert of the rows that its act added, changed and removed."""

from __future__ import annotations

import datetime

from testcraft_runtime.mutation.labels import snake
from testcraft_runtime.worker.application import samples
from testcraft_runtime.worker.application.tables import Column, Table, Tables
from testcraft_runtime.worker.application.trace import Trace
from testcraft_runtime.worker.checks import CheckCollector, ObservedValue, Rank

_MAX_TABLES = 4
_MAX_COLUMNS = 12
_ESSENTIAL_COLUMNS = 2


def add_checks(collector: CheckCollector, tables: Tables, trace: Trace) -> None:
    databases = dict.fromkeys(table.database for table in tables.by_model.values())
    unsaved = [tables.by_model.get(model) for each in databases for model in each.unsaved(collector.names)]
    written = dict.fromkeys([*trace.written, *filter(None, unsaved)])
    # A link belongs to the row that it starts from.
    owners = [table if table.key else tables.by_model.get(table.columns[0].target) for table in written]
    for table in list(dict.fromkeys(filter(None, owners)))[:_MAX_TABLES]:
        _add_checks_of(collector, table, trace)


def _add_checks_of(collector: CheckCollector, table: Table, trace: Trace) -> None:
    database, rows = table.database, [row for row in trace.rows if row.table is table]
    noun = snake(table.model.__name__)
    for row in rows:
        reloaded = database.reloaded(collector, row, trace)
        now = {column: reloaded.attribute(column.key) for column in _columns(table) if not column.is_many}
        changed = [column for column, held in now.items() if held.exists and held.value != row.values.get(column.key)]
        what = snake(changed[0].name) if len(changed) == 1 else noun
        with collector.meaning(Rank.STORED, f"updates_{what}"):
            _add_columns(reloaded, table, changed, [column for column in _columns(table) if column.is_many])
    count = database.count(collector, table)
    verb = "creates" if count.exists and count.value > len(rows) else "deletes"
    with collector.meaning(Rank.STORED, f"{verb}_{noun}" if count.value != len(rows) else None):
        count.visit(essential=True)
    if count.exists and count.value > len(rows) and (newest := database.newest(collector, table, count.value)):
        held = {column: newest.attribute(column.key).value for column in _columns(table)}
        is_given = [
            column for column, value in held.items() if not column.is_many and value not in (None, "", column.default)
        ]
        # What it is linked to is the code's decision, where the rest is mostly copied from the request.
        is_given.sort(key=lambda column: column.target is None)
        _add_columns(newest, table, is_given, [column for column in held if column not in is_given])


def _columns(table: Table) -> list[Column]:
    return [column for column in table.columns if not column.is_generated]


def _add_columns(row: ObservedValue, table: Table, telling: list[Column], others: list[Column]) -> None:
    essential = 0
    for column in [*telling, *others][:_MAX_COLUMNS]:
        if "password" in column.name:  # its hash is salted
            for password in (samples.PASSWORD, samples.NEW_PASSWORD) if column in telling else ():
                verdict = row.method_of_literals("check_password", password)
                if verdict.value is True:
                    verdict.visit(essential=True)
            continue
        observed = table.database.related(row, column)
        is_essential = column in telling and not isinstance(observed.value, datetime.datetime)
        essential += observed.expect_literal(essential=is_essential and essential < _ESSENTIAL_COLUMNS) and is_essential
