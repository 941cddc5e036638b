"""Has rows stored by the methods of the project's mixins and helper classes, such as `self.setup_note()`."""

from __future__ import annotations

import inspect
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from testcraft_runtime.mutation.labels import snake
from testcraft_runtime.protocol import Template, data_of
from testcraft_runtime.worker import templates
from testcraft_runtime.worker.application.factories import draws_values
from testcraft_runtime.worker.application.tables import Column, Table
from testcraft_runtime.worker.related import source_of

if TYPE_CHECKING:
    from testcraft_runtime.worker.builder import CatalogBuilder

_MAKER = re.compile(r"def ((?:setup|set_up|create|make|add|new|given)_(?:an?_|test_)?(\w+))\(")
_CHECKS_PASSWORDS = r"(?i)password|authenticate\("
_MOMENTS = ("date", "datetime", "aware_datetime", "time")
_MAX_CANDIDATES = 3


def adopt(builder: CatalogBuilder) -> None:
    """Respells the operation of each table that has such a method."""
    inheritance = builder.inheritance
    tables = [table for table in builder.tables.by_model.values() if table.key and not table.owner]
    # Otherwise the method would store its row in the project's own database.
    for table in (table for table in tables if table.database.is_global or builder.has_application_database):
        for kind, method in itertools.islice(_candidates(builder, table), _MAX_CANDIDATES):
            with inheritance.trying(kind) as fixture:
                if fixture and (found := builder.start(_Trial(builder, table, fixture, method).run)):
                    inheritance.keep(kind)
                    builder.tables.respell(table, found.template, demanded=found.demanded, filled=found.filled)
                    break


def _candidates(builder: CatalogBuilder, table: Table) -> Iterator[tuple[type, str]]:
    inheritance = builder.inheritance
    for declared in inheritance.classes.ranked:
        for method, noun in _MAKER.findall(declared.body):
            if f"_{snake(table.name)}".endswith(f"_{noun}") and (kind := inheritance.classes.load(declared)):
                is_inherited = any(issubclass(base, kind) for base in inheritance.bases)
                if hasattr(kind, method) and (is_inherited or not inheritance.sets_up(kind)):
                    yield kind, method


@dataclass
class _Spelling:
    template: Template
    demanded: list[Column]  # which every test must give
    filled: list[Column]  # which no test need give


class _Trial:
    """Learns what one method does by calling it."""

    def __init__(self, builder: CatalogBuilder, table: Table, fixture: str, method: str) -> None:
        self._builder = builder
        self._table = table
        self._fixture = fixture
        self._method = method
        self._columns = [column for column in table.columns if column.name in table.params]

    def run(self) -> _Spelling | None:
        """None if it fails, ignores an argument, or leaves something to chance that a test cannot give."""
        function = self._builder.attempt_in_case(
            lambda names: getattr(names[self._fixture], self._method), self._fixtures
        )
        if function is None or draws_values(inspect.getsource(function)):
            return None
        params = inspect.signature(function).parameters.values()
        keywords = self._keywords(list(params))
        others = [column for column in self._columns if column not in keywords]
        # Only the model's own maker knows how to hash a password.
        secrets = [column for column in others if "password" in column.name]
        template = self._template(keywords, [column for column in others if column not in secrets])
        if template is None or (secrets and re.search(_CHECKS_PASSWORDS, source_of(self._builder.module))):
            return None
        needed = [each.name for each in params if each.default is each.empty]
        demanded = [column for column, keyword in keywords.items() if keyword in needed]
        required = [column for column in self._columns if column.is_required]
        # The fewer it is given, the more it shows of what it makes up.
        for given in ([*demanded, *(each for each in required if each.target)], [*demanded, *required]):
            if (rows := self._rows(template, given, 1)) and (again := self._rows(template, given, 1)):
                break
        else:
            return None
        (first, _), (second, _) = rows[0], again[0]
        plain = [column for column in self._columns if not column.target and column not in [*secrets, *given]]
        changing = [column for column in plain if first[column.key] != second[column.key]]
        demanded += [
            column
            for column in changing
            if column.kind not in _MOMENTS and (column in keywords or column.is_required or column.is_usual)
        ]
        filled = [*secrets, *(each for each in others if each in plain and first[each.key] not in (None, ""))]
        filled += [column for column in keywords if column in plain and column.kind in _MOMENTS and first[column.key]]
        spelling = _Spelling(template, demanded, [column for column in filled if column not in demanded])
        return spelling if self._obeys(spelling, keywords) else None

    def _obeys(self, spelling: _Spelling, keywords: dict[Column, str]) -> bool:
        """Whether two calls store two rows, with the values that they were given."""
        usual = [each for each in self._columns if (each.is_required or each.is_usual) and each not in spelling.filled]
        named = [each for each in keywords if each.kind in ("str", "bool", "int") and not each.target]
        rows = self._rows(spelling.template, [*spelling.demanded, *usual, *named], 2)
        keys = {values.get(self._table.key.key) for values, _ in rows or () if self._table.key}
        return len(keys - {None}) == 2 and all(
            values[column.key] == wanted
            for values, given in rows or ()
            for column, wanted in given.items()
            if "password" not in column.name
        )

    def _keywords(self, params: list[inspect.Parameter]) -> dict[Column, str]:
        """The parameter for each column that has one: `user` may set `owner`, and `added` may set `date_added`."""
        named = [each.name for each in params if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]
        found = {column: column.name for column in self._columns if column.name in named}
        for keyword in (keyword for keyword in named if self._table.column(keyword) is None):
            free = [column for column in self._columns if column not in found]
            alike = [each for each in free if each.target and snake(each.target.__name__) == keyword]
            alike = alike or [each for each in free if each.name.endswith(keyword) and each.is_required]
            alike = alike or [each for each in free if each.name.endswith(f"_{keyword}")]
            found.update({alike[0]: keyword} if len(alike) == 1 else {})
        if any(each.kind is each.VAR_KEYWORD for each in params):
            found.update({column: column.name for column in self._columns if column not in found})
        return {column: found[column] for column in self._columns if column in found}

    def _template(self, keywords: dict[Column, str], others: list[Column]) -> Template | None:
        table = self._table
        given = {keyword: templates.argument(table.params[column.name]) for column, keyword in keywords.items()}
        call = templates.method(templates.value({"variable": self._fixture}), self._method, **given)
        rest = {column.name: templates.argument(table.params[column.name]) for column in others}
        return table.database.updated(call, rest) if rest else call

    @property
    def _fixtures(self) -> list[str]:
        return [*["self"] * (self._fixture == "self"), *self._builder.standing_fixtures, self._fixture]

    def _rows(
        self, template: Template, columns: list[Column], count: int
    ) -> list[tuple[dict[str, Any], dict[Column, object]]] | None:
        """What each row holds, with what it should hold."""

        def store(names: dict[str, Any]) -> Iterator[tuple[dict[str, Any], dict[Column, object]]]:
            maker = _RowMaker(self._builder, names)
            for _ in range(count):
                given = maker.samples(columns)
                row = maker.store(self._table, template, given)
                wanted = {column: maker.held_for(column, value) for column, value in given.items()}
                if isinstance(row, self._table.model):
                    yield self._table.database.values_of(row), wanted

        return self._builder.attempt_in_case(lambda names: list(store(names)), self._fixtures)  # type: ignore[no-any-return]


class _RowMaker:
    """Stores rows by their tables' operations, before the engine is there to spell a case."""

    def __init__(self, builder: CatalogBuilder, names: dict[str, Any]) -> None:
        self._builder = builder
        self._tables = builder.tables.by_model
        self._names = names
        self._numbers: dict[Column, Iterator[int]] = {}

    def samples(self, columns: list[Column]) -> dict[Column, object]:
        return {column: self._sample(column) for column in dict.fromkeys(columns)}

    def store(self, table: Table, template: Template, given: dict[Column, object]) -> object:
        arguments = {table.params[column.name]: value for column, value in given.items()}
        return templates.evaluate(template, arguments, self._names, self._builder.helpers.symbols)

    def held_for(self, column: Column, value: object) -> object:
        target = self._tables.get(column.target)
        return target.database.values_of(value)[target.key.key] if target and target.key else value

    def _sample(self, column: Column) -> object:
        if table := self._tables.get(column.target):
            needed = [
                each for each in table.columns if each.name in table.params and (each.is_required or each.is_usual)
            ]
            template = data_of(self._builder.operations[table.op].described["form"])["template"]
            return self.store(table, template, self.samples(needed))
        number = next(self._numbers.setdefault(column, itertools.count()))
        return column.samples[number % len(column.samples)]
