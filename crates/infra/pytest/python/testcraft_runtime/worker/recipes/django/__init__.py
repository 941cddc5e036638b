"""Django and its REST framework: rows in the test database, views through the test client, and forms."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, cast

import pytest

from testcraft_runtime import errors, services
from testcraft_runtime.plugin import django_database
from testcraft_runtime.protocol import Outcome, Type, Value, Violation
from testcraft_runtime.worker import fixtures, templates
from testcraft_runtime.worker.annotations import function_type
from testcraft_runtime.worker.application import queries
from testcraft_runtime.worker.application.substitutes import Substitute
from testcraft_runtime.worker.application.suggestions import Suggestions
from testcraft_runtime.worker.application.tables import Table
from testcraft_runtime.worker.builder import CatalogBuilder, Operation
from testcraft_runtime.worker.checks import CheckCollector, ObservedValue
from testcraft_runtime.worker.helpers import Code, attribute_patch
from testcraft_runtime.worker.recipes import Recipe, library
from testcraft_runtime.worker.recipes.django import bases, content_types, forms, lookups, results, users
from testcraft_runtime.worker.recipes.django.classes import is_a, is_concrete, is_model
from testcraft_runtime.worker.recipes.django.management import ManagementCommands
from testcraft_runtime.worker.recipes.django.models import Models
from testcraft_runtime.worker.recipes.django.views import Views
from testcraft_runtime.worker.run import Run
from testcraft_runtime.worker.usage import Usage

_NO_DATABASE = "needs Django's test database, which is used only with pytest-django's own `django_db_setup`"


class Django(Recipe):
    """Runs each case in a transaction that is rolled back."""

    nouns = {
        "Client": "client", "HttpResponse": "response", "JsonResponse": "response", "Response": "response",
        "HttpResponseRedirect": "response", "TemplateResponse": "response", "HttpResponseForbidden": "response",
        "HttpResponseNotFound": "response", "HttpResponseBadRequest": "response", "WSGIRequest": "request",
        "HttpResponseNotAllowed": "response", "SimpleTemplateResponse": "response", "FileResponse": "response",
        "HttpResponsePermanentRedirect": "response", "StreamingHttpResponse": "response",
    }  # fmt: skip
    clock_wrappers = ("django.utils.timezone",)
    _has_database = False
    _why_no_database: Violation | None = None

    def __init__(self, builder: CatalogBuilder) -> None:
        super().__init__(builder)
        settings = getattr(sys.modules.get("django.conf"), "settings", None)
        self._is_set_up = bool(settings and settings.configured and library("django.apps").apps.ready)
        self._rewind = django_database.rewinding_of_sequences() if self._has_database else None
        self._models = Models(builder)
        self._views = Views(builder)

    @staticmethod
    def prepare(item: Any) -> None:
        """Asks for the test database only where it is sure to be a new one, which goes away with the run."""
        settings = getattr(sys.modules.get("django.conf"), "settings", None)
        set_up = fixtures.visible_to(item).get(services.DJANGO_DATABASE)
        if not (settings and settings.configured and set_up and set_up.func.__module__.startswith("pytest_django")):
            return
        if django_database.has_disposable_django_database(item):
            item.add_marker(pytest.mark.django_db)
            Django._has_database = True
        Django._why_no_database = django_database.why_no_django_database(item)

    def add_tables(self) -> None:
        if self._is_set_up and self._has_database and (self._models.are_used or self._views.served):
            self._models.add_tables()
            bases.adopt(self.builder)
            lookups.watch(self.builder)

    def add_entry_points(self) -> None:
        if self._is_set_up:
            self._models.add_changes()
            self._views.add_requests()
            users.add_operations(self.builder, self._views.requests)
            forms.watch()
            self._views.watch_keys()

    def is_abstract(self, kind: type) -> bool:
        return is_model(kind) and not is_concrete(kind)

    def type_of(self, kind: type) -> Type | None:
        if is_a(kind, "django.http", "HttpRequest") or is_a(kind, "rest_framework.request", "Request"):
            return self._views.request_type()
        if is_a(kind, "django.contrib.auth.base_user", "AbstractBaseUser") and not is_concrete(kind):
            kind = library("django.contrib.auth").get_user_model()
        return self.builder.instance(kind) if kind in self.builder.tables.by_model else None

    def guess(self, name: str, usage: Usage, owner: Any) -> Type | None:
        builder = self.builder
        if not self._is_set_up:
            return None
        if name.endswith("fields") and is_model(owner):
            return {"list": templates.one_of(*(field.name for field in owner._meta.fields if not field.primary_key))}
        if name == "request":
            return self._views.request_type()
        if name == "get_response":
            return function_type(1, builder.instance(library("django.http").HttpResponse))
        if name == "context" and builder.related.mentions("takes_context"):
            return builder.instance(library("django.template").Context)
        if name in ("queryset", "query_set", "qs") and builder.tables.by_op:
            return builder.instance(library("django.db.models").QuerySet)
        return builder.tables.guess(name, usage.attributes)

    def add_builders(self, kind: Any) -> bool:
        return (
            self._views.add_builders(kind)
            or self._models.add_builders(kind)
            or forms.add_validation(self.builder, kind)
        )

    def revise(self, operation: Operation) -> bool:
        revisers = (self._views.revise, self._models.revise, self._revise_form) if self._is_set_up else ()
        return all(revise(operation) for revise in revisers)

    def _revise_form(self, operation: Operation) -> bool:
        return forms.revise(self.builder, operation, self._views.request_type)

    def substitutes(self) -> Iterator[Substitute]:
        """A fresh clone has no manifest of static files, and without one no page could name any."""
        if self._is_set_up and library("django.apps").apps.is_installed("django.contrib.staticfiles"):
            target = "django.contrib.staticfiles.storage.ManifestFilesMixin.stored_name"
            lines = attribute_patch(target, Code("lambda storage, name: name"))
            yield Substitute("unhashed_static_files", target, lambda name: name, lines)

    def around_case(self, run: Run) -> contextlib.AbstractContextManager[object] | None:
        return _isolated(run, self._rewind) if self._is_set_up else None

    def suggest(self, suggestions: Suggestions) -> None:
        forms.suggest(suggestions)
        queries.suggest(suggestions, lookups.queries_of(suggestions))
        content_types.suggest(suggestions)
        users.suggest_permissions(suggestions)
        users.suggest_signing_out(suggestions)

    def values_for(self, key: str, table: Table, row: Value) -> Iterable[tuple[str, Value]]:
        return users.values_for(self.builder, key, table, row)

    def hides_accident(self, result: object) -> bool:
        return results.is_response(result) and getattr(result, "status_code", 0) == 500

    def classify(self, error: BaseException) -> Outcome | None:
        if isinstance(error, RuntimeError) and "Database access not allowed" in errors.message_of(error):
            return {"blocked": self._why_no_database or {"what": _NO_DATABASE, "allow": None, "place": None}}
        return None

    def rules_out(self, value: object) -> bool:
        try:
            if is_concrete(type(value)):
                cast(Any, value).clean_fields()
        except Exception as error:
            # The rows here leave out the fields that they can do without.
            refusals = [each for of_field in getattr(error, "error_dict", {}).values() for each in of_field]
            return any(each.code not in ("blank", "null") for each in refusals)
        return False

    def add_checks(self, observed: ObservedValue) -> bool:
        return self._results.add_checks(observed)

    def add_effect_checks(self, collector: CheckCollector) -> None:
        self._results.add_mail_checks(collector)

    @functools.cached_property
    def _results(self) -> results.Results:
        return results.Results(self.builder, self._views.messages_of)


class Commands(ManagementCommands, Recipe):
    """Named here so that it is loaded with Django."""


@contextlib.contextmanager
def _isolated(run: Run, rewind: Callable[[], None] | None) -> Iterator[None]:
    """Does what pytest-django and `TestCase` do between two tests. Without a database there is no `rewind`."""

    def note(execute: Any, sql: str, *rest: object) -> object:
        run.marks.add("django_db")
        lookups.note_write(sql)
        return execute(sql, *rest)

    database, mail = library("django.db"), library("django.core.mail")
    mail.outbox = []
    with contextlib.ExitStack() as stack:
        stack.callback(_forget_request)
        if rewind:
            rewind()
            block = database.transaction.atomic()
            block._from_testcase = True  # so that the code may open a durable block inside it
            stack.enter_context(block)
            stack.callback(database.transaction.set_rollback, True)
            stack.enter_context(database.connection.execute_wrapper(note))
        yield


def _forget_request() -> None:
    if sites := sys.modules.get("django.contrib.sites.models"):
        sites.SITE_CACHE.clear()
    for cache in getattr(sys.modules.get("django.core.cache.backends.locmem"), "_caches", {}).values():
        cache.clear()
    vars(library("django.core.mail").DNS_NAME).clear()
    library("django.utils.translation").deactivate()
    library("django.utils.timezone").deactivate()
