"""Lists what a test could assert of what Django makes: responses, forms, rows and mail."""

from __future__ import annotations

import re
import sys
from typing import Any

from testcraft_runtime.worker import responses
from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.checks import CheckCollector, ObservedValue, Rank
from testcraft_runtime.worker.recipes.django.classes import is_a, is_concrete, is_form, is_serializer
from testcraft_runtime.worker.related import source_of

_OF_GENERIC_VIEWS = ("object", "object_list", "form")
_MAX_NAMES = 10
_MAX_MAILS = 2
_MAX_FIELDS = 8


def is_response(value: object) -> bool:
    return is_a(type(value), "django.http.response", "HttpResponseBase")


class Results:
    """Knows which names the module may put into a template's context."""

    def __init__(self, builder: CatalogBuilder, messages_of: Any) -> None:
        self._builder = builder
        self._messages_of = messages_of
        named = re.findall(r"""['"](\w+)['"]\s*(?::|\] =)""", source_of(builder.module))
        self._names = list(dict.fromkeys([*named, *_OF_GENERIC_VIEWS]))

    def add_checks(self, observed: ObservedValue) -> bool:
        kind = type(observed.value)
        if is_response(observed.value):
            self._add_response_checks(observed)
        elif is_a(kind, "django.db.models", "QuerySet"):
            observed.view("list").visit(essential=not observed.path)
        elif is_form(kind) or is_serializer(kind):
            self._add_form_checks(observed)
        elif is_concrete(kind):
            self._add_row_checks(observed)
        else:
            # A request or a client holds nothing that the project decides.
            return is_a(kind, "django.test", "Client") or is_a(kind, "django.views", "View")
        return True

    def _add_response_checks(self, response: ObservedValue) -> None:
        context, status = response.attribute("context"), response.value.status_code
        is_json = "json" in response.value.get("Content-Type", "")
        json = response.method("json") if hasattr(response.value, "json") or not is_json else response.attribute("data")
        is_page = context.exists and context.value is not None and status == 200 and not is_json
        responses.add_checks(self._builder, response, json, response.attribute("content"), has_context=is_page)
        if self._messages_of and hasattr(response.value, "wsgi_request"):
            messages = response.through(self._messages_of)
            if messages.value or "messages." in source_of(self._builder.module):
                messages.expect_literal(essential=bool(messages.value))
        if is_page:
            checks, before = response.collector.checks, len(response.collector.checks)
            for name in [name for name in self._names if name in context.value][:_MAX_NAMES]:
                self._add_context_checks(context.item(name))
            response.attribute("templates").item(0).attribute("name").visit(
                essential=not any(each.is_essential for each in checks[before:])
            )

    def _add_context_checks(self, held: ObservedValue) -> None:
        references = self._builder.literals.references
        is_rows = is_a(type(held.value), "django.db.models", "QuerySet")
        if is_rows or (references and references.row_for(held.value)):
            rows = held.view("list") if is_rows else held
            if not rows.expect_literal(essential=bool(rows.value)):
                rows.view("len").visit()
        elif is_form(type(held.value)):
            self._add_form_checks(held)
        elif not held.expect_literal() and isinstance(held.value, (list, dict)):
            held.view("len").visit()

    def _add_form_checks(self, form: ObservedValue) -> None:
        held = vars(form.value)
        if held.get("_errors"):
            responses.add_error_checks(self._builder, form.attribute("errors"))
        elif not form.path and ("cleaned_data" in held or "_validated_data" in held):
            cleaned = form.attribute("cleaned_data" if "cleaned_data" in held else "validated_data")
            for name in list(cleaned.value)[:_MAX_FIELDS]:
                cleaned.item(name).expect_literal()
        elif is_form(type(form.value)):
            form.expect_class()
            for name in [name for name in form.value.initial if name in source_of(self._builder.module)][:_MAX_FIELDS]:
                form.attribute("initial").item(name).expect_literal()

    def _add_row_checks(self, row: ObservedValue) -> None:
        references = self._builder.literals.references
        if not (references and references.row_for(row.value)):
            row.expect_class()
        fields = [field for field in row.value._meta.concrete_fields if not field.primary_key]
        for field in (field for field in fields if "password" not in field.name):
            row.attribute(field.name).expect_literal()

    def add_mail_checks(self, collector: CheckCollector) -> None:
        sent = getattr(sys.modules.get("django.core.mail"), "outbox", None)
        if sent is None or not (sent or self._builder.related.mentions(r"(?i)send_?\w*mail|mail\w*\(")):
            return
        outbox = collector.at("django.core:mail").attribute("outbox")
        with collector.meaning(Rank.SENT, "sends_mail" if sent else None):
            outbox.view("len").visit(essential=bool(sent))
        for mail in (outbox.item(place) for place in range(min(len(sent), _MAX_MAILS))):
            mail.attribute("to").expect_literal(essential=True)
            for part in ("subject", "from_email", "body"):
                mail.attribute(part).expect_literal()
            mail.attribute("alternatives").view("len").visit()
