"""Describes SQLAlchemy's models as tables, and reads their rows back."""

from __future__ import annotations

import collections
import datetime
import decimal
import functools
import inspect
import re
import uuid
from collections.abc import Iterable
from typing import Any

from testcraft_runtime.protocol import Template, Value
from testcraft_runtime.row_ids import FIRST_ID, IDS_PER_TABLE
from testcraft_runtime.worker import literals, templates
from testcraft_runtime.worker.application import samples
from testcraft_runtime.worker.application.tables import MAX_TABLES, Column, Database, Row, Table
from testcraft_runtime.worker.application.trace import Current, Trace
from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.checks import CheckCollector, ObservedValue
from testcraft_runtime.worker.helpers import Code
from testcraft_runtime.worker.recipes import library
from testcraft_runtime.worker.recipes.sqlalchemy.sessions import RUN, TestSession
from testcraft_runtime.worker.run import Run

_STORED = """
    def {name}(session, row):
        session.add(row)
        {start}session.commit(){end}
        return row
"""
_ROW_COUNT = """
    def {name}(session, model):
        query = {sqlalchemy@select}({sqlalchemy@func}.count()).select_from(model)
        return {start}session.scalar(query){end}
"""
_LAST_ROW = """
    def {name}(session, model):
        query = {sqlalchemy@select}(model).order_by({order})
        return {start}session.scalars(query){end}.first()
"""
_REFRESHED = """
    def {name}(row):
        {start}{sqlalchemy.ext.asyncio@async_object_session}(row).refresh(row){end}
        return row
"""
_BY_ROWID = [literals.name("sqlalchemy", "text"), Code('("rowid DESC")')]
_BY_KEY = [literals.name("sqlalchemy", "inspect"), Code("(model).primary_key[0].desc()")]
_ROWS_OF = """
    def {name}(query):
        return {session}.session.scalars(query).all()
"""
_KINDS: dict[type, samples.Kind] = {
    bool: "bool", int: "int", float: "float", decimal.Decimal: "decimal", datetime.datetime: "datetime",
    datetime.date: "date", datetime.time: "time", datetime.timedelta: "duration", uuid.UUID: "uuid", bytes: "bytes",
    dict: "json", str: "str",
}  # fmt: skip
# These name no class of Python's.
_KINDS_BY_NAME: dict[str, samples.Kind] = {
    "JSON": "json", "JSONB": "json", "HSTORE": "json", "INET": "ip", "CIDR": "ip", "TSVECTOR": "slug",
}  # fmt: skip
_MAX_USUAL = 10


class Models(Database):
    """The project's models, stored and read through one session."""

    def __init__(self, builder: CatalogBuilder, session: TestSession) -> None:
        self._builder = builder
        self._session = session
        self._inserted: collections.Counter[Table] = collections.Counter()
        self._run: Run | None = None
        self._seeded: dict[Any, list[Value]] = {}
        start, end = ([RUN, Code("(")], Code(")")) if session.is_async else ([], [])
        define = functools.partial(builder.helpers.define, start=start, end=end)
        self._stored = define("stored", _STORED)
        self._row_count = define("row_count", _ROW_COUNT)
        self._last_row = define("last_row", _LAST_ROW, order=_BY_KEY if session.is_on_server else _BY_ROWID)
        self._refreshed = define("refreshed", _REFRESHED) if session.is_async else None
        self._rows_of = define("rows_of", _ROWS_OF, session=session.extension) if session.extension else None

    def add_tables(self, models: list[Any], seeded: dict[Any, list[Value]]) -> None:
        """`seeded` has the rows that every test starts with."""
        self._seeded = seeded
        for model in models[:MAX_TABLES]:
            self._add_table(model, models[:MAX_TABLES])
        event, mapper = library("sqlalchemy").event, library("sqlalchemy.orm").Mapper
        event.listen(mapper, "before_insert", self._give_id)
        for change in ("after_insert", "after_update", "after_delete"):
            event.listen(mapper, change, lambda changed, *_: self._note_write(changed.class_))
        event.listen(library("sqlalchemy.orm").Session, "do_orm_execute", self._note_statement)

    def _add_table(self, model: Any, models: list[Any]) -> None:
        columns = list(self._columns(model, models))
        by_key = self._fit_to_constructor(model, columns)
        for column in (column for column in columns if column.name in by_key):
            column.is_nullable = False  # None has no key to give
        primary = model.__mapper__.get_property_by_column(model.__mapper__.primary_key[0]).key
        table = Table(model, self, columns, next(column for column in columns if column.key == primary))
        symbol = self._builder.literals.symbol_of_known(model)
        maker = self._builder.factories.maker_of(model, "build") or templates.value({"name": symbol})

        def spell(given: dict[str, Template]) -> Template:
            keywords: dict[str, Template] = {}
            for name, argument in given.items():
                column: Any = table.column(name)
                keywords.update(
                    {by_key[name]: {"attribute": (argument, _key_of(column.target))}}
                    if name in by_key
                    else {name: argument}
                )
            return templates.call_of(
                "", self._stored.__name__, self._session.spelling, templates.call(maker, **keywords)
            )

        self._builder.tables.add(table, spell, runs=model.__init__)

    def _columns(self, model: Any, models: list[Any]) -> Iterable[Column]:
        mapper = model.__mapper__
        attributes = [each for each in mapper.column_attrs if hasattr(each.columns[0], "nullable")]
        # Where no column is declared as required, that a column may be null says nothing.
        is_lax = all(
            each.columns[0].nullable or each.columns[0].primary_key or _is_filled(each.columns[0])
            for each in attributes
        )
        parents = {
            c: each
            for each in mapper.relationships
            if each.direction.name == "MANYTOONE" and not each.viewonly
            for c in each.local_columns
        }
        for place, attribute in enumerate(attributes):
            stored = attribute.columns[0]
            column = self._column(model, attribute.key, stored)
            referred = [key.column.table for key in stored.foreign_keys if key.column.primary_key]
            column.target = next((each for each in models if each.__mapper__.local_table in referred), None)
            if column.target and stored in parents:
                column.name = parents[stored].key
            if column.target and len(attribute.columns) > 1:  # the key that it shares with its base class
                column.target, column.is_required, column.is_generated = None, False, True
            is_telling = (is_lax and place < _MAX_USUAL) or bool(column.hints)
            column.is_usual = (
                is_telling and not _is_filled(stored) and column.target is not model and column.kind != "json"
            )
            if column.target in self._seeded and column.name != column.key:
                column.hints, column.is_usual = self._seeded[column.target], False
            yield column
        for each in (each for each in mapper.relationships if each.secondary is not None and not each.viewonly):
            if each.mapper.class_ in models:
                yield Column(each.key, each.key, target=each.mapper.class_, is_many=True)

    def _column(self, model: Any, key: str, stored: Any) -> Column:
        name = key.lstrip("_") if hasattr(model, key.lstrip("_")) else key
        default = getattr(stored.default, "arg", None)
        field = getattr(model, "model_fields", {}).get(key)
        is_filled = _is_filled(stored) or (field is not None and not field.is_required())
        is_counted = stored is getattr(stored.table, "_autoincrement_column", None)
        kind, choices = _kind_of(stored.type), _choices_of(name, stored.type)
        hashed = self._builder.password_hash if re.fullmatch(r"(hashed_)?pass(word)?(_hash)?", key) else None
        return Column(
            name,
            key,
            kind,
            is_required=not (stored.nullable or is_filled or is_counted),
            is_nullable=bool(stored.nullable),
            is_unique=bool(stored.unique or stored.primary_key),
            is_generated=is_counted or (stored.primary_key and is_filled) or stored.computed is not None,
            longest=getattr(stored.type, "length", None) if not choices else None,
            default=None if callable(default) else default,
            choices=choices,
            hints=[hashed] if hashed else [],
        )

    def _fit_to_constructor(self, model: Any, columns: list[Column]) -> dict[str, str]:
        """Returns, for each relation that is given as the other row's key, the keyword for that."""
        by_key = {each.name: each.key for each in columns if each.target and not each.is_many and each.name == each.key}
        initialiser = inspect.unwrap(getattr(model.__init__, "_sa_original_init", model.__init__))
        params = list(inspect.signature(initialiser).parameters.values())[1:]
        if not self._builder.literals.is_own(initialiser) or any(each.kind == each.VAR_KEYWORD for each in params):
            return by_key
        taken = {each.name: each for each in params}
        for column in columns:
            param = taken.pop(column.name, None) or taken.pop(column.key, None)
            column.is_settable = param is not None
            column.is_required |= param is not None and param.default is param.empty
            column.is_usual |= column.is_many and param is not None
            by_key.update({column.name: column.key} if param and param.name != column.name and column.target else {})
        for name, param in taken.items():
            known = (each.class_ for each in model.__mapper__.registry.mappers)
            target = next((each for each in known if name == f"{each.__name__.lower()}_id"), None)
            if target or param.default is param.empty or (param.default == "" and samples.has_own_texts(name)):
                columns.append(Column(name, name, "str", target=target, is_required=True))
                by_key.update({name: name} if target else {})
        return by_key

    def add_builders(self, kind: Any) -> bool:
        table, builder = self._builder.tables.by_model.get(kind), self._builder
        if table is None and builder.literals.is_own(kind):
            # A query class of the project's is reached through its model.
            for model in (each for each in builder.tables.by_model if getattr(each, "query_class", None) is kind):
                query: Template = {
                    "attribute": (templates.value({"name": builder.literals.symbol_of_known(model)}), "query")
                }
                builder.add_maker(f"{model.__name__}.query", {"template": query}, kind)
                return True
        return table is not None

    # Watching a case.

    def start_case(self, run: Run) -> None:
        self._inserted.clear()
        self._run = run

    def _give_id(self, mapper: Any, _: object, row: object) -> None:
        """An id that is known for one wherever it turns up."""
        table = self._builder.tables.by_model.get(mapper.class_)
        if (
            table
            and table.key
            and table.key.is_generated
            and table.key.kind == "int"
            and vars(row).get(table.key.key) is None
        ):
            base = self._builder.tables.by_model.get(mapper.base_mapper.class_, table)
            self._inserted[base] += 1
            setattr(row, table.key.key, FIRST_ID + base.op * IDS_PER_TABLE + self._inserted[base])

    def _note_write(self, model: type) -> None:
        if Current.trace is not None and (table := self._builder.tables.by_model.get(model)):
            Current.trace.written[table] = None

    def _note_statement(self, state: Any) -> None:
        if not state.is_select and state.bind_mapper is not None:
            self._note_write(state.bind_mapper.class_)

    # Reading rows back.

    def values_of(self, stored: Any) -> dict[str, Any]:
        keys = [each.key for each in stored.__mapper__.column_attrs]
        session = library("sqlalchemy.orm").object_session(stored)
        can_load = not self._session.is_async and session is not None and session.is_active
        return {key: getattr(stored, key) if can_load else vars(stored).get(key) for key in keys}

    def _session_in(self, collector: CheckCollector) -> ObservedValue:
        extension, fixture = self._session.extension, self._session.fixture
        if extension:
            return collector.at(f"{extension['module']}:{extension['path']}").attribute("session")
        # A request with no rows before it has asked only for the client.
        has_rows = self._run is not None and self._run.trace is not None and bool(self._run.trace.rows)
        if self._run and fixture in collector.names and _is_request(collector) and not has_rows:
            self._run.needs.add(fixture)
        return collector.at(fixture or "")

    def _as_stored(self, collector: CheckCollector, observed: ObservedValue) -> ObservedValue:
        """A request must have committed what it changed. A plain function may leave that to its caller."""
        session = self._session
        if session.is_shared or session.is_async or (session.extension and not _is_request(collector)):
            return observed
        return observed.after(self._session_in(collector).method("rollback"))

    def count(self, collector: CheckCollector, table: Table) -> ObservedValue:
        return self._as_stored(collector, self._session_in(collector)).through(self._row_count, table.model)

    def newest(self, collector: CheckCollector, table: Table, count: int) -> ObservedValue | None:
        is_counted = table.key is not None and table.key.is_generated and table.key.kind == "int"
        if self._session.is_on_server and count > 1 and not is_counted:
            return None  # PostgreSQL keeps rows in no order
        return self._as_stored(collector, self._session_in(collector)).through(self._last_row, table.model)

    def reloaded(self, collector: CheckCollector, row: Row, trace: Trace) -> ObservedValue:
        observed = self._as_stored(collector, collector.at(row.variable))
        if self._refreshed and not self._session.is_shared:
            observed = observed.after(observed.through(self._refreshed))
        state = library("sqlalchemy").inspect(row.stored)
        return observed if state.persistent else observed.missing()

    def unsaved(self, names: dict[str, Any]) -> Iterable[type]:
        extension = self._session.extension
        session = (
            names["S"][f"{extension['module']}:{extension['path']}"].session
            if extension
            else names.get(self._session.fixture or "")
        )
        return [type(row) for row in (*session.new, *session.dirty, *session.deleted)] if session else []

    def related(self, observed: ObservedValue, column: Column) -> ObservedValue:
        if column.target and not column.is_many and self._session.is_async:
            return observed.attribute(column.key)  # a relation is not loaded by itself there
        return observed.attribute(column.name)

    def add_checks(self, row: ObservedValue) -> None:
        references, table = self._builder.literals.references, self._builder.tables.by_model[type(row.value)]
        if not (references and references.row_for(row.value)):
            row.expect_class()
        for column in (column for column in table.columns if not column.is_generated and not column.hints):
            self.related(row, column).expect_literal()

    def selected(self, query: ObservedValue) -> ObservedValue:
        return query.through(self._rows_of) if self._rows_of else query.missing()


def _is_request(collector: CheckCollector) -> bool:
    return any(hasattr(value, "status_code") for value in collector.results)


def _is_filled(stored: Any) -> bool:
    return stored.default is not None or stored.server_default is not None


def _key_of(model: Any) -> str:
    return str(model.__mapper__.get_property_by_column(model.__mapper__.primary_key[0]).key)


def _choices_of(name: str, kind: Any) -> list[Any]:
    """The members of an enumeration, or some lists for an array."""
    if item := getattr(kind, "item_type", None):
        items = _choices_of(name, item) or samples.of(name, _kind_of(item), getattr(item, "length", None))
        return [*([each] for each in items[:2]), []]
    return list(getattr(kind, "enum_class", None) or getattr(kind, "enums", ()))


def _kind_of(kind: Any) -> samples.Kind:
    if type(kind).__name__ in _KINDS_BY_NAME:
        return _KINDS_BY_NAME[type(kind).__name__]
    if re.search("[UG]UID", type(kind).__name__, re.IGNORECASE):
        return "uuid"
    plain = getattr(kind, "impl_instance", kind) if type(kind).__name__ != "Interval" else kind
    try:
        found = _KINDS.get(plain.python_type, "other")
    except NotImplementedError:
        return "str"
    is_aware = getattr(plain, "timezone", False) or re.search("TZ|UTC|Aware", type(kind).__name__)
    return "aware_datetime" if found == "datetime" and is_aware else found
