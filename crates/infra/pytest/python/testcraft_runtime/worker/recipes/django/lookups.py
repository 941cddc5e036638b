"""Notes the queries that an act makes through Django's ORM, and reads their conditions."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterator
from typing import Any

from testcraft_runtime.worker.application.queries import MAX_ALTERNATIVES, Condition, Operator, Query, all_of
from testcraft_runtime.worker.application.suggestions import Suggestions
from testcraft_runtime.worker.application.tables import Table
from testcraft_runtime.worker.application.trace import Current
from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.recipes import library

_OPERATORS: dict[str, Operator] = {
    "exact": "==", "iexact": "==", "in": "in", "contains": "contains", "icontains": "contains", "startswith": "starts",
    "istartswith": "starts", "endswith": "ends", "iendswith": "ends", "lt": "<", "lte": "<=", "gt": ">", "gte": ">=",
}  # fmt: skip
_LINES = "_testcraft_lines"
_WRITE = re.compile(r'(?:INSERT(?: OR \w+)? INTO|UPDATE|DELETE FROM) ["`](\w+)')
_by_name: dict[str, Table] = {}


def watch(builder: CatalogBuilder) -> None:
    for table in reversed(builder.tables.by_model.values()):
        _by_name[table.model._meta.db_table] = table
    compiler = library("django.db.models.sql.compiler").SQLCompiler
    execute = compiler.execute_sql

    def execute_sql(self: Any, *args: Any, **kwargs: Any) -> Any:
        result = execute(self, *args, **kwargs)
        if Current.trace is not None and self.query.model and self.query.model._meta.db_table in _by_name:
            Current.trace.note("query", (self.query, _has_found(self.query, result)), vars(self.query).get(_LINES, ()))
        return result

    def add_q(self: Any, *args: Any, **kwargs: Any) -> Any:
        """A query runs when it is read, which for a generic view is after the module's code."""
        if Current.trace is not None:
            vars(self)[_LINES] = [*vars(self).get(_LINES, ()), *Current.trace.running_lines()[:1]]
        return narrow(self, *args, **kwargs)

    query = library("django.db.models.sql").Query
    narrow, query.add_q, compiler.execute_sql = query.add_q, add_q, execute_sql


def note_write(sql: str) -> None:
    if Current.trace is not None and (found := _WRITE.match(sql)) and found[1] in _by_name:
        Current.trace.written[_by_name[found[1]]] = None


def _has_found(query: Any, result: object) -> bool | None:
    if type(query).__name__ != "Query":
        return None
    if isinstance(result, tuple):  # an aggregate gives a row even of nothing
        return any(result)
    return any(result) if isinstance(result, list) else False if result is None else None


def queries_of(suggestions: Suggestions) -> Iterator[Query]:
    for (query, has_found), lines in suggestions.trace.of("query"):
        is_by_key = type(query).__name__ != "Query" and not lines
        yield from () if is_by_key else _read(query, has_found, lines)


def _read(query: Any, has_found: bool | None, lines: list[int]) -> Iterator[Query]:
    base = _by_name.get(query.model._meta.db_table)
    inner: list[Any] = []
    alternatives = _alternatives(query.where, inner, is_negated=False)
    for conditions in alternatives if base else ():
        filtered = {each.table for each in conditions}
        joins = [join for alias, join in query.alias_map.items() if query.alias_refcount[alias]]
        needed = [_by_name.get(join.table_name) for join in joins if join.join_type == "INNER JOIN"]
        outer = [table for join in joins if (table := _by_name.get(join.table_name)) in filtered]
        tables = list(dict.fromkeys(filter(None, [base, *needed, *outer])))
        known = [each for each in conditions if each.table in tables]
        yield Query(tables, known, has_found if len(alternatives) == 1 or not has_found else None, lines)
    for each in inner:
        yield from _read(each, None, lines)


def _alternatives(node: Any, inner: list[Any], *, is_negated: bool) -> list[list[Condition]]:
    """Sets of conditions, any of which makes the node hold."""
    if not hasattr(node, "children"):
        found = _conditions(node, inner)
        return [[each.negated()] for each in found] or [[]] if is_negated else [found]
    is_negated ^= node.negated
    parts = [_alternatives(child, inner, is_negated=is_negated) for child in node.children]
    if (node.connector == "OR") != is_negated:
        # Django adds `IS NOT NULL` to what it negates.
        options = [each for part in parts for each in part]
        return sorted(options, key=lambda each: all(c.value is None for c in each))[
            : 1 if is_negated else MAX_ALTERNATIVES
        ] or [[]]
    return all_of(parts)


def _conditions(lookup: Any, inner: list[Any]) -> list[Condition]:
    subject, value, name = (getattr(lookup, part, None) for part in ("lhs", "rhs", "lookup_name"))
    inner += [each for each in (value, getattr(subject, "query", None)) if hasattr(each, "alias_map")]
    is_day = getattr(subject, "lookup_name", None) == "date"
    field = getattr(subject.lhs if subject and is_day else subject, "target", None)
    table = _by_name.get(field.model._meta.db_table) if field is not None else None
    column = table.column(field.attname) if table and field else None
    if table is None or column is None or hasattr(value, "resolve_expression"):
        return []
    if name == "isnull":
        return [Condition(table, column, "==", None, is_negated=not value)]
    if name == "range":
        return [Condition(table, column, ">=", value[0]), Condition(table, column, "<=", value[1])]  # type: ignore[index]
    if is_day and isinstance(value, datetime.date):
        zone = datetime.timezone.utc if column.kind == "aware_datetime" else None
        value = datetime.datetime.combine(value, datetime.time(12), zone)
    if name not in _OPERATORS:
        return []
    return [Condition(table, column, _OPERATORS[name], list(value) if name == "in" else value)]  # type: ignore[arg-type]
