"""Django, under pytest-django: rows in a test database in memory, and views through the test client."""

from __future__ import annotations

import contextlib
import inspect
import re
import sys
from collections.abc import Iterator
from typing import Any

import pytest

from testcraft_runtime import errors
from testcraft_runtime.protocol import Outcome, Param, Symbol, Type, Value
from testcraft_runtime.worker import fixtures, routes, templates
from testcraft_runtime.worker.builder import CatalogBuilder, Operation
from testcraft_runtime.worker.checks import ObservedValue
from testcraft_runtime.worker.literals import make
from testcraft_runtime.worker.recipes import Recipe, library
from testcraft_runtime.worker.usage import Usage

_UNSAVED_FIELDS = """
    def {name}(instance):
        rows = type(instance)._base_manager.filter(pk=instance.pk)
        stored = rows.values().first() or {{}}
        names = [field.attname for field in instance._meta.concrete_fields]
        return [name for name in names if stored.get(name) != getattr(instance, name)]
"""
_ROW_COUNT = """
    def {name}(instance):
        return type(instance)._base_manager.count()
"""
_FIELD_TYPES: list[tuple[str, Type]] = [
    ("Boolean", "bool"), ("Integer", "int"), ("Float", "float"), ("Decimal", "decimal"), ("DateTime", "date_time"),
    ("Date", "date"), ("Time", "time"), ("Duration", "timedelta"), ("UUID", "uuid"), ("Binary", "bytes"),
    ("JSON", {"dict": ("str", "int")}), ("", "str"),
]  # fmt: skip
_MAX_SETTERS = 6
_NO_DATABASE = "needs Django's test database, which is used only with pytest-django and on SQLite in memory"


class Django(Recipe):
    """Builds models and requests, and runs each case in a transaction that is rolled back."""

    nouns = {"Client": "client", "HttpResponse": "response", "JsonResponse": "response"}
    clock_wrappers = ("django.utils.timezone",)
    _has_database = False

    def __init__(self, builder: CatalogBuilder) -> None:
        super().__init__(builder)
        self._unsaved_fields = builder.helpers.define("unsaved_fields", _UNSAVED_FIELDS)
        self._row_count = builder.helpers.define("row_count_of", _ROW_COUNT)

    @staticmethod
    def prepare(item: Any) -> None:
        """Asks for the test database only where it is sure to be a new one, in this process's memory."""
        settings = getattr(sys.modules.get("django.conf"), "settings", None)
        set_up = fixtures.visible_to(item).get("django_db_setup")
        if not (settings and settings.configured and set_up and set_up.func.__module__.startswith("pytest_django")):
            return
        databases = list(settings.DATABASES.values())
        is_sqlite = all(each.get("ENGINE") == "django.db.backends.sqlite3" for each in databases)
        is_in_memory = is_sqlite and all(each.get("TEST", {}).get("NAME") in (None, ":memory:") for each in databases)
        if databases and is_in_memory:
            item.add_marker(pytest.mark.django_db)
            Django._has_database = True

    def add_entry_points(self) -> None:
        for model in filter(_is_concrete, list(vars(self.builder.module).values())):
            self.builder.types.class_id(model)
        conf = getattr(sys.modules.get("django.conf"), "settings", None)
        has_routes = conf and conf.configured and getattr(conf, "ROOT_URLCONF", None)
        if has_routes and self.builder.related.mentions("request"):
            found = self.builder.attempt(lambda: list(_routes_in(library("django.urls").get_resolver(), "/")))
            self._add_routes(found or [])

    def _add_routes(self, found: list[tuple[str, Any]]) -> None:
        client = routes.Client(library("django.test").Client, "data", json_as_data=True)
        views = [callback for _, callback in found]
        for path, callback in found:
            owner = getattr(callback, "view_class", None)
            for method in routes.METHODS[:-1]:
                view = getattr(owner, method.lower(), None) if owner else callback
                source = self.builder.source_of(view)
                if source and (owner or method == "GET" or method in source.source):
                    routes.add_route(self.builder, client, routes.Route(method, path, view), views)

    def is_abstract(self, kind: type) -> bool:
        return _is_model(kind) and not _is_concrete(kind)

    def guess(self, name: str, usage: Usage, owner: Any) -> Type | None:
        if name.endswith("fields") and _is_model(owner):
            return {"list": templates.one_of(*(field.name for field in owner._meta.fields if not field.primary_key))}
        return None

    def add_builders(self, kind: Any) -> bool:
        builder, symbol = self.builder, self.builder.literals.symbol(kind)
        if (kind.__module__, kind.__name__) == ("django.test.client", "Client") and symbol:
            builder.add_constructor(kind, is_inert=True)
            return True
        if _is_concrete(kind) and symbol:
            params = [self._param(field) for field in kind._meta.fields if field.editable and not field.auto_created]
            managers = sorted(kind._meta.managers, key=lambda each: type(each).__name__ != "Manager")
            create: Symbol = {**symbol, "path": f"{symbol['path']}.{managers[0].name}.create"}
            has_counter = kind._meta.pk.auto_created and not kind._meta.pk.is_relation
            is_requested = builder.related.mentions("request")
            row_id = templates.param("id", templates.one_of(1, 2, 3), required=False, usual=is_requested)
            given = [*params, row_id] if has_counter else params
            created = builder.add_maker(f"{kind.__name__}.create", {"function": create}, kind, given)
            builder.add_constructor(kind, params)
            for param in params[:_MAX_SETTERS]:
                name, value = param["name"], templates.positional(param["name"], param["type"])
                builder.add(name, {"setter": name}, [value], returns="none", receiver=kind, changes_state=True)
            builder.prepare(created, lambda function: bool(re.search(rf"\b{kind.__name__}(\.|,)", function.source)))
        return _is_model(kind)

    def _param(self, field: Any) -> Param:
        kind = next(kind for part, kind in _FIELD_TYPES if part in field.get_internal_type())
        if field.is_relation:
            kind = self.builder.instance(field.related_model)
        elif field.choices:
            kind = {"one_of": self.builder.literals.write_each(choice for choice, _ in field.flatchoices)}
        elif kind == "date_time" and library("django.conf").settings.USE_TZ:
            zone: Value = {"name": {"module": "datetime", "path": "timezone.utc"}}
            days: list[list[Value]] = [[{"int": part} for part in day] for day in ((2020, 1, 15), (2100, 1, 15))]
            kind = {"one_of": [make("datetime", "datetime", *day, tzinfo=zone) for day in days]}
        return templates.param(field.name, kind, required=not (field.has_default() or field.null or field.blank))

    def revise(self, operation: Operation) -> bool:
        """What a model's method hands on to Django is not the project's to test."""
        if _is_model(operation.owner):
            params = operation.described["params"]
            params[:] = [each for each in params if not each["kind"].startswith("var") and each["name"] != "using"]
            for param in params:
                param["kind"] = "keyword_only" if not param["is_required"] else param["kind"]
        return True

    def around_case(self, marks: set[str]) -> contextlib.AbstractContextManager[object] | None:
        return _rolled_back(marks) if self._has_database else None

    def hides_accident(self, result: object) -> bool:
        return _is_response(result) and getattr(result, "status_code", 0) == 500

    def classify(self, error: BaseException) -> Outcome | None:
        if isinstance(error, RuntimeError) and "Database access not allowed" in errors.message_of(error):
            return {"blocked": {"what": _NO_DATABASE, "allow": None, "place": None}}
        return None

    def add_checks(self, observed: ObservedValue) -> bool:
        if _is_response(observed.value):
            routes.add_checks(self.builder, observed, observed.method("json"), observed.attribute("content"))
            return True
        if isinstance(observed.value, getattr(sys.modules.get("django.db.models"), "QuerySet", ())):
            observed.view("list").visit()
            return True
        if not _is_concrete(type(observed.value)):
            return False
        observed.expect_class()
        for field in (field for field in observed.value._meta.concrete_fields if not field.auto_created):
            observed.attribute(field.attname).visit()
        if not observed.path and self._has_database:
            observed.through(self._unsaved_fields).visit(essential=True)
            observed.through(self._row_count).visit()
        return True


@contextlib.contextmanager
def _rolled_back(marks: set[str]) -> Iterator[None]:
    def note(execute: Any, *query: object) -> object:
        marks.add("django_db")
        return execute(*query)

    database = library("django.db")
    with database.transaction.atomic():
        try:
            with database.connection.execute_wrapper(note):
                yield
        finally:
            database.transaction.set_rollback(True)


def _routes_in(resolver: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    for entry in (each for each in resolver.url_patterns if type(each.pattern).__name__ == "RoutePattern"):
        path = prefix + re.sub(r"<(?:(\w+):)?(\w+)>", r"{\2:\1}", str(entry.pattern))
        yield from _routes_in(entry, path) if hasattr(entry, "url_patterns") else [(path, entry.callback)]


def _is_model(kind: object) -> bool:
    return inspect.isclass(kind) and getattr(sys.modules.get("django.db.models"), "Model", None) in kind.__mro__


def _is_concrete(kind: Any) -> bool:
    return _is_model(kind) and hasattr(kind, "_meta") and not kind._meta.abstract


def _is_response(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("django.http"), "HttpResponse", ()))
