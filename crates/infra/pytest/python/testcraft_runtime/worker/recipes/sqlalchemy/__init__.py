"""SQLAlchemy and SQLModel: the project's tables in memory or in a new database, and never on its own engine."""

from __future__ import annotations

import contextlib
import functools
import re
import sys
from typing import Any

from testcraft_runtime.plugin.databases import Databases
from testcraft_runtime.protocol import Template, Type
from testcraft_runtime.worker import starting, templates
from testcraft_runtime.worker.application import queries
from testcraft_runtime.worker.application.suggestions import Suggestions
from testcraft_runtime.worker.builder import Operation
from testcraft_runtime.worker.checks import ObservedValue
from testcraft_runtime.worker.recipes import Recipe, library
from testcraft_runtime.worker.recipes.sqlalchemy import criteria, seeded, sessions
from testcraft_runtime.worker.recipes.sqlalchemy.models import Models
from testcraft_runtime.worker.related import source_of
from testcraft_runtime.worker.run import Run
from testcraft_runtime.worker.usage import Usage

_NAMES_A_FILE = re.compile(r"sqlite(\+\w+)?:///")


class Sqlalchemy(Recipe):
    """Builds sessions and rows, and checks what a session holds."""

    _session: sessions.TestSession | None = None
    _models: Models | None = None

    @functools.cached_property
    def _mapped(self) -> list[Any]:
        """The models that the code names, and then the others beside them."""
        related = self.builder.related
        if "sqlalchemy.orm" not in sys.modules:
            return []
        named = [value for module in related.modules for value in vars(module).values() if _is_mapped(value)]
        named += self._of_flask() if related.mentions(r"\b(db\.|current_user|login_required)") else []
        if not named and related.mentions(r"\b(Async)?Session\b|\bDepends\("):  # behind layers of services
            named = [
                each
                for module in self.builder.literals.project.modules()
                for each in vars(module).values()
                if _is_mapped(each)
            ]
        self.builder.start(library("sqlalchemy.orm").configure_mappers)
        beside = [each.class_ for model in named[:1] for each in model.__mapper__.registry.mappers]
        found = dict.fromkeys([*named, *sorted(beside, key=lambda model: model.__name__)])
        return [model for model in found if self.builder.literals.symbol(model) and self.builder.literals.is_own(model)]

    def _of_flask(self) -> list[Any]:
        extension = sessions.flask_extension(self.builder)
        return sorted((each.class_ for each in extension.Model.registry.mappers), key=repr) if extension else []

    def add_tables(self) -> None:
        self._session = sessions.for_tests(self.builder, self._mapped) if self._mapped else None
        if self._session:
            self._models = Models(self.builder, self._session)
            self._models.add_tables(self._mapped, seeded.add_fixture(self.builder, self._session, self._mapped))
            criteria.watch()

    def add_entry_points(self) -> None:
        """A query class of Flask-SQLAlchemy is often nested in its model, where nothing else would find it."""
        for kind in self._queries:
            self.builder.types.class_id(kind)

    @functools.cached_property
    def _queries(self) -> dict[type, Any]:
        """The module's query classes, each with a model that has it."""
        home = self.builder.module.__name__
        kinds = {getattr(model, "query_class", object): model for model in self._mapped if self._models}
        return {kind: model for kind, model in kinds.items() if kind.__module__ == home}

    def type_of(self, kind: type) -> Type | None:
        if self._session and self._session.is_made_by(kind):
            return self.builder.instance(kind)
        is_ours = self._session is not None and self._session.stands_for(kind)
        return self.builder.instance(self._session.kind) if self._session and is_ours else None

    def guess(self, name: str, usage: Usage, owner: type | None) -> Type | None:
        if self._session is None:
            return None
        if name in ("session", "db", "db_session") and (
            not usage.attributes or usage.attributes <= set(dir(self._session.kind))
        ):
            return self.type_of(self._session.kind)
        return self.builder.tables.guess(name, usage.attributes)

    def fixture_for(self, kind: type) -> str | None:
        return self._session.fixture if self._session and self._session.stands_for(kind) else None

    def take_over_database(self) -> None:
        if self._session:
            sessions.take_over(self.builder, self._session)
        elif any(_NAMES_A_FILE.search(source_of(module)) for module in self.builder.literals.project.modules()):
            starting.add_temporary_database(self.builder)

    def add_builders(self, kind: type) -> bool:
        if self._session and kind is self._session.kind and self._session.fixture:
            self.builder.add_maker(self._session.fixture, {"fixture": self._session.fixture}, kind)
            return True
        if self._session and self._session.is_made_by(kind):
            # The code's own sessions then change the rows behind the test's.
            self._session.is_shared = False
            engine: Template = {"attribute": (self._session.spelling, "bind")}
            maker = templates.value({"name": self.builder.literals.symbol_of_known(kind)})
            call = templates.call(maker, engine, expire_on_commit=templates.value({"bool": False}))
            self.builder.add_maker("sessions", {"template": call}, kind)
            return True
        if kind in self._queries:
            model = templates.value({"name": self.builder.literals.symbol_of_known(self._queries[kind])})
            self.builder.add_maker(kind.__name__, {"template": {"attribute": (model, "query")}}, kind)
            return True
        return self._models is not None and self._models.add_builders(kind)

    def revise(self, operation: Operation) -> bool:
        return operation.owner not in self.builder.tables.by_model or self.builder.is_in_target(operation.function)

    def around_case(self, run: Run) -> contextlib.AbstractContextManager[object] | None:
        Databases.current.restore_rows()
        if self._models:
            self._models.start_case(run)
        return None

    def suggest(self, suggestions: Suggestions) -> None:
        queries.suggest(suggestions, criteria.queries_of(suggestions))

    def add_checks(self, observed: ObservedValue) -> bool:
        kind = type(observed.value)
        if self._models and kind in self.builder.tables.by_model:
            self._models.add_checks(observed)
        elif self._session and isinstance(observed.value, self._session.kind):
            for pending in ("new", "dirty", "deleted") if not observed.path else ():
                observed.attribute(pending).view("len").visit()
        elif kind.__module__.startswith(("sqlalchemy.", "flask_sqlalchemy.")) and hasattr(kind, "all"):
            observed.method("all").visit(essential=True)
        elif self._models and kind.__name__ in ("Select", "SelectOfScalar"):
            self._models.selected(observed).visit(essential=True)
        else:
            return False
        return True


def _is_mapped(kind: object) -> bool:
    return issubclass(type(kind), type) and "__mapper__" in vars(kind)
