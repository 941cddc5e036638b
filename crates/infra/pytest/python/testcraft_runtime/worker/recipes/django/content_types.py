"""Suggests a request that names a row by its application, its model and its key, as generic relations need."""

from __future__ import annotations

import re

from testcraft_runtime.protocol import Value
from testcraft_runtime.worker.application import forms
from testcraft_runtime.worker.application.suggestions import Edits, Suggestions, attribute
from testcraft_runtime.worker.recipes.django import users

# By the key of a request, the attribute of a model's options that belongs there.
_OPTIONS = {r"content_?type|ctype": "label_lower", r"app_(label|name)": "app_label", r"model(_name)?": "model_name"}
_NAMES_THE_ROW = re.compile(r"(object|obj|model)_(id|pk)")


def suggest(suggestions: Suggestions) -> None:
    keys = dict.fromkeys([*(key for key, _ in suggestions.trace.of("key")), *suggestions.mentions.keys])
    options = {key: option for key in keys for names, option in _OPTIONS.items() if re.fullmatch(names, key[1])}
    table = users.table_of(suggestions.builder)
    if not options or table is None:
        return
    edits = Edits(suggestions)
    values: dict[tuple[str, str], Value] = {
        key: {"str": getattr(table.model._meta, option)} for key, option in options.items()
    }
    values.update({key: attribute(edits.row(table), "pk") for key in keys if _NAMES_THE_ROW.fullmatch(key[1])})
    for (part, key), value in values.items():
        edits.edits += forms.entry(suggestions, part, key, value)
    suggestions.offer(f"name a {table.name} by {', '.join(key for _, key in values)}", "repair", edits)
