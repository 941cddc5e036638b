"""An application's tables, whatever library maps them, and the operations that store their rows."""

from __future__ import annotations

import abc
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from testcraft_runtime.mutation.labels import snake
from testcraft_runtime.protocol import Param, Template, Type, Value
from testcraft_runtime.worker import templates
from testcraft_runtime.worker.application import samples

if TYPE_CHECKING:
    from testcraft_runtime.worker.application.trace import Trace
    from testcraft_runtime.worker.builder import CatalogBuilder
    from testcraft_runtime.worker.checks import CheckCollector, ObservedValue

MAX_TABLES = 40
_TYPES: dict[str, Type] = {"bool": "bool", "int": "int", "float": "float", "decimal": "decimal"}
_NAMES_A_USER = ("user", "owner", "author", "creator", "member", "sender", "recipient")


@dataclass(eq=False)
class Column:
    """A column, or a relation, that a test can give a value."""

    name: str  # the keyword that sets it
    key: str  # the attribute that holds its value, which for a relation is the other row's key
    kind: samples.Kind = "other"
    target: type | None = None  # the model that it refers to
    is_many: bool = False
    is_settable: bool = True  # by the call that stores the row
    is_required: bool = False
    is_usual: bool = False
    is_nullable: bool = False
    is_unique: bool = False
    is_generated: bool = False  # as an id is, so that no test gives or asserts it
    is_last_resort: bool = False  # as a switch that gives all rights is, so that chance does not set it
    names_a_person: bool = False
    longest: int | None = None
    default: object = None
    choices: Sequence[object] = ()
    hints: list[Value] = field(default_factory=list)  # in place of the samples for its name

    @property
    def samples(self) -> list[Any]:
        return list(self.choices) or samples.of(
            "full_name" if self.names_a_person else self.name, self.kind, self.longest
        )


@dataclass(eq=False)
class Table:
    """A model, or the table behind a many-to-many relation."""

    model: Any
    database: Database
    columns: list[Column]
    key: Column | None = None  # the primary key; a link has none
    owner: Column | None = None  # if each row of another table gets one of these by itself
    op: int = -1
    params: dict[str, int] = field(default_factory=dict)  # the position of each column that its operation takes

    def __post_init__(self) -> None:
        for column in self.columns:
            column.names_a_person = column.name == "name" and samples.is_about_people(self.name)

    @property
    def name(self) -> str:
        return str(getattr(self.model, "__name__", self.model))

    def has(self, attribute: str) -> bool:
        return attribute in dir(self.model) or attribute.startswith("_")

    def column(self, key: str) -> Column | None:
        return next((column for column in self.columns if key in (column.key, column.name)), None)


@dataclass
class Row:
    """A row that a step of the case has stored."""

    step: int
    table: Table
    stored: Any
    values: dict[str, Any]  # by the columns' keys

    @property
    def variable(self) -> str:
        return f"v{self.step}"

    @property
    def key(self) -> Any:
        return self.values.get(self.table.key.key) if self.table.key else None


class Database(abc.ABC):
    """How one library reads rows back."""

    is_global = False  # whether any code reaches the tests' database, and needs no session from them

    @abc.abstractmethod
    def values_of(self, stored: Any) -> dict[str, Any]:
        """The columns of a row that has just been stored, without a query."""

    @abc.abstractmethod
    def count(self, collector: CheckCollector, table: Table) -> ObservedValue: ...

    @abc.abstractmethod
    def newest(self, collector: CheckCollector, table: Table, count: int) -> ObservedValue | None:
        """The row that was stored last, of `count`, if a test can tell which that is."""

    @abc.abstractmethod
    def reloaded(self, collector: CheckCollector, row: Row, trace: Trace) -> ObservedValue:
        """The row as the database now holds it."""

    def related(self, observed: ObservedValue, column: Column) -> ObservedValue:
        """What a row holds in a column."""
        return observed.attribute(column.name)

    def updated(self, row: Template, columns: dict[str, Template]) -> Template | None:
        """The row once it is stored again with these values, if the library has a short way to do that."""
        return None

    def unsaved(self, names: dict[str, Any]) -> Iterable[type]:
        """The models with changes that have not reached the database yet."""
        return ()

    def existing(self, table: Table, key: object) -> Value | None:
        """How a test gets a row that was there before it, from a migration say."""
        return None


class Tables:
    """The tables that the module's tests can fill."""

    def __init__(self, builder: CatalogBuilder) -> None:
        self._builder = builder
        self.by_model: dict[Any, Table] = {}
        self.by_op: dict[int, Table] = {}

    def add(self, table: Table, spell: Callable[[dict[str, Template]], Template], *, runs: object = None) -> None:
        """`spell` makes the call that stores a row, from the argument for each column."""
        builder = self._builder
        params: list[Param] = []
        given = {}
        for column in (column for column in table.columns if column.is_settable and not column.is_generated):
            if (param := self.param_for(column)) is not None:
                table.params[column.name] = len(params)
                given[column.name] = templates.given(params, param)
        returns = builder.instance(table.model) if table.key else "none"
        title = f"{table.name}.create"
        table.op = builder.add(title, {"template": spell(given)}, params, returns=returns, runs=runs, stores_row=True)
        self.by_model[table.model] = self.by_op[table.op] = table

    def respell(
        self, table: Table, call: Template, *, demanded: Collection[Column], filled: Collection[Column]
    ) -> None:
        """For another call that stores a row, which needs some more columns and fills some others by itself."""
        described = self._builder.operations[table.op].described
        described["form"] = {"template": call}
        for column in [*demanded, *filled]:
            column.is_required = column.is_usual = column in demanded
            param = described["params"][table.params[column.name]]
            param["is_required"] = param["is_usual"] = column in demanded

    def param_for(self, column: Column) -> Param | None:
        builder = self._builder
        hints = column.hints or ([] if column.target else builder.literals.write_each(column.samples))
        if not hints and samples.PASSWORD in column.samples:  # made up here, though a project may use the same words
            hints = [{"str": samples.PASSWORD}]
        if column.target:
            kind = builder.instance(column.target)
            kind = {"list": kind} if column.is_many else kind
        elif not hints:
            return None
        elif column.choices or column.hints or column.is_last_resort:
            kind = "suggested"
        else:
            kind = _TYPES.get(column.kind, "suggested")
        kind = kind if kind == "suggested" or column.is_many else {"union": [kind, "suggested"]}
        param = templates.param(column.name, kind, required=column.is_required, usual=column.is_usual)
        return {**param, "hints": hints}

    def rows_of(self, calls: Iterable[Sequence[int]], names: dict[str, Any]) -> list[Row]:
        found = [(step, self.by_op.get(op), names.get(f"v{step}")) for step, op in calls]
        return [
            Row(step, table, stored, table.database.values_of(stored))
            for step, table, stored in found
            if table and table.key and stored is not None
        ]

    def guess(self, name: str, attributes: Collection[str]) -> Type | None:
        """For a parameter with no annotation, of which the code reads these attributes."""
        table = self.named(name)
        if table is None and len(attributes) > 1:
            having = (each for each in self.by_model.values() if all(each.has(read) for read in attributes))
            table = next((each for each in having if each.key), None)
        if table and all(map(table.has, attributes)):
            return self._builder.instance(table.model)
        several = self.named(name.removesuffix("s")) if name.endswith("s") and not attributes else None
        return {"list": self._builder.instance(several.model)} if several else None

    def named(self, name: str) -> Table | None:
        """The table whose row a parameter of that name is likely to be."""
        tables = [table for table in self.by_model.values() if table.key]
        by_name = [table for table in tables if f"_{name}".endswith(f"_{snake(table.name)}")]
        by_ending = [table for table in tables if snake(table.name).endswith(f"_{name}")]
        relations = (column for table in tables for column in table.columns if column.target and not column.is_many)
        by_relation = [self.by_model.get(column.target) for column in relations if column.name == name]
        users = [table for table in tables if table.name.endswith("User") and name.endswith(_NAMES_A_USER)]
        by_name.sort(key=lambda table: -len(table.name))
        return next(filter(None, [*by_name, *by_relation, *by_ending, *users]), None)
