"""Suggests a request that names a row by its application, its model and its key, as generic relations need."""

from __future__ import annotations

import re
from typing import Any

from testcraft_runtime.protocol import Value
from testcraft_runtime.worker.application import forms
from testcraft_runtime.worker.application.suggestions import Edits, Suggestions, attribute
from testcraft_runtime.worker.recipes import library

# By the key of a request, the attribute of a model's options that belongs there.
_OPTIONS = {r"content_?type|ctype": "label_lower", r"app_(label|name)": "app_label", r"model(_name)?": "model_name"}
_NAMES_THE_ROW = re.compile(r"(object|obj|model)_(id|pk)")


def usual_target() -> Any:
    """A generic relation takes a row of any table. Some model may say that it is one, and every site has users."""
    apps = library("django.apps").apps
    ready = (model for model in apps.get_models() if any(each.one_to_many for each in model._meta.private_fields))
    has_users = apps.is_installed("django.contrib.auth")
    return next(ready, library("django.contrib.auth").get_user_model() if has_users else None)


def suggest(suggestions: Suggestions) -> None:
    keys = dict.fromkeys([*(key for key, _ in suggestions.trace.of("key")), *suggestions.mentions.keys])
    options = {key: option for key in keys for names, option in _OPTIONS.items() if re.fullmatch(names, key[1])}
    table = suggestions.builder.tables.by_model.get(usual_target()) if options else None
    if table is None or table.key is None:
        return
    edits = Edits(suggestions)
    values: dict[tuple[str, str], Value] = {
        key: {"str": getattr(table.model._meta, option)} for key, option in options.items()
    }
    values.update({key: attribute(edits.row(table), "pk") for key in keys if _NAMES_THE_ROW.fullmatch(key[1])})
    for (part, key), value in values.items():
        edits.edits += forms.entry(suggestions, part, key, value)
    suggestions.offer(f"name a {table.name} by {', '.join(key for _, key in values)}", "repair", edits)
