"""Notes the statements that an act runs through a session, and reads their conditions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from testcraft_runtime.worker.application import trace
from testcraft_runtime.worker.application.queries import Condition, Operator, Query, all_of
from testcraft_runtime.worker.application.suggestions import Suggestions
from testcraft_runtime.worker.application.tables import Column, Table
from testcraft_runtime.worker.recipes import library

# By the name of SQLAlchemy's operator, with whether it is negated.
_OPERATORS: dict[str, tuple[Operator, bool]] = {
    "eq": ("==", False), "is_": ("==", False), "ne": ("==", True), "is_not": ("==", True), "lt": ("<", False),
    "le": ("<=", False), "gt": (">", False), "ge": (">=", False), "in_op": ("in", False), "not_in_op": ("in", True),
    "contains_op": ("contains", False), "icontains_op": ("contains", False), "startswith_op": ("starts", False),
    "endswith_op": ("ends", False), "like_op": ("contains", False), "ilike_op": ("contains", False),
    # An array or a document of PostgreSQL's meets these if it equals the other side.
    "@>": ("==", False), "<@": ("==", False), "&&": ("==", False),
}  # fmt: skip
_CONSTANTS = {"Null": None, "True_": True, "False_": False}
_MAX_STATEMENTS = 3


def watch() -> None:
    def note(state: Any) -> None:
        if not state.is_column_load and not state.is_insert:
            trace.note("statement", (state.statement, state.parameters))

    library("sqlalchemy").event.listen(library("sqlalchemy.orm").Session, "do_orm_execute", note)


def queries_of(suggestions: Suggestions) -> Iterator[Query]:
    tables = {
        table.model.__mapper__.local_table.name: table
        for table in suggestions.builder.tables.by_model.values()
        if hasattr(table.model, "__mapper__")
    }
    seen = set()
    for (statement, parameters), lines in suggestions.trace.of("statement") if tables else ():
        reader = _Reader(tables, parameters if isinstance(parameters, Mapping) else {})
        if (key := getattr(statement._generate_cache_key(), "key", id(statement))) not in seen:
            seen.add(key)
            yield from reader.read(statement, lines)


class _Reader:
    """Reads one statement, with those inside it."""

    def __init__(self, tables: dict[str, Table], parameters: Mapping[str, Any]) -> None:
        self._tables = tables
        self._parameters = parameters

    def read(self, statement: Any, lines: list[int]) -> Iterator[Query]:
        parts = library("sqlalchemy.sql.visitors").iterate(statement)
        filtered = list({id(part): part for part in parts if hasattr(part, "_where_criteria")}.values())
        for each in filtered[:_MAX_STATEMENTS]:
            sources = [
                *getattr(each, "_raw_columns", ()),
                *getattr(each, "_from_obj", ()),
                getattr(each, "table", None),
            ]
            sources += [join[0] for join in getattr(each, "_setup_joins", ()) if not join[3]["isouter"]]
            named = list(filter(None, map(self._table_of, sources)))
            for conditions in all_of([self._alternatives(criterion) for criterion in each._where_criteria]):
                if tables := list(dict.fromkeys([*named, *(condition.table for condition in conditions)])):
                    yield Query(tables, conditions, None, lines)

    def _table_of(self, source: Any) -> Table | None:
        entity = getattr(getattr(source, "property", None), "mapper", None)
        source = entity.local_table if entity is not None else getattr(source, "table", source)
        source = getattr(source, "element", source)  # an alias
        return self._tables.get(str(getattr(source, "name", "")))

    def _column_of(self, node: Any) -> tuple[Table, Column] | None:
        while hasattr(node, "clauses") and len(node.clauses) == 1:  # such as `lower(name)`
            node = next(iter(node.clauses))
        table = self._table_of(node) if hasattr(node, "table") else None
        keys = (
            [
                each.key
                for each in table.model.__mapper__.column_attrs
                if getattr(each.columns[0], "name", None) == node.name
            ]
            if table
            else []
        )
        column = table.column(keys[0]) if table and keys else None
        return (table, column) if table and column else None

    def _alternatives(self, node: Any) -> list[list[Condition]]:
        operator = getattr(node, "operator", None)
        name = getattr(operator, "opstring", None) or getattr(operator, "__name__", "")
        if name in ("and_", "or_"):
            parts = [self._alternatives(clause) for clause in node.clauses]
            return all_of(parts) if name == "and_" else [each for part in parts for each in part]
        if hasattr(node, "left"):
            return [self._comparison(name, node.left, node.right) or self._comparison(name, node.right, node.left)]
        inner = getattr(node, "element", None)
        if type(node).__name__ == "Grouping":
            return self._alternatives(inner)
        found = self._column_of(node if inner is None else inner)
        return [[Condition(*found, "==", name not in ("is_false", "inv"))] if found and found[1].kind == "bool" else []]

    def _comparison(self, name: str, subject: Any, other: Any) -> list[Condition]:
        is_any_item = getattr(getattr(subject, "operator", None), "__name__", "") == "any_op"
        found = self._column_of(getattr(subject.element, "element", subject.element) if is_any_item else subject)
        while hasattr(other, "clauses") and len(other.clauses) == 1:
            other = next(iter(other.clauses))
        if found is None or name not in _OPERATORS:
            return []
        if hasattr(other, "effective_value"):
            value = self._parameters.get(other.key, other.effective_value)
        elif type(other).__name__ in _CONSTANTS:
            value = _CONSTANTS[type(other).__name__]
        else:
            return []
        operator, is_negated = _OPERATORS[name]
        if is_any_item:
            return [Condition(*found, operator, [value], is_negated)] if name == "eq" else []
        return [
            Condition(
                *found, operator, value.strip("%") if "like" in name and isinstance(value, str) else value, is_negated
            )
        ]
