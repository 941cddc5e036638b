"""Lets a case change the settings that the module reads, and suggests doing so where it has read one."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from testcraft_runtime.protocol import Template, Value
from testcraft_runtime.worker import templates
from testcraft_runtime.worker.application import samples
from testcraft_runtime.worker.application.suggestions import Edits, Suggestions
from testcraft_runtime.worker.related import Function

if TYPE_CHECKING:
    from testcraft_runtime.worker.builder import CatalogBuilder

_MAX_SETTINGS = 40
_HOLDS_SETTINGS = ("settings", "config", "conf")


@dataclass
class Setting:
    """The operation that gives a setting another value."""

    op: int
    word: str  # by which the code reads it


def add_attributes(builder: CatalogBuilder) -> None:
    """Those of the objects and modules that hold settings, and the module's own switches."""
    found: dict[tuple[int, str], tuple[str, object]] = {}
    for function in builder.related.reached:
        for holder, name in _attributes_read(function):
            owner = vars(function.module).get(holder) if holder else function.module
            value = builder.attempt_quickly(lambda: [getattr(owner, name)])  # noqa: B023 - called at once
            path = ".".join(filter(None, [function.module.__name__, holder, name]))
            is_computed = isinstance(getattr(type(owner), name, None), property)
            if value and not is_computed and (holder or isinstance(value[0], bool)):
                found.setdefault((id(owner), name), (path, value[0]))
    for (_, name), (path, value) in list(found.items())[:_MAX_SETTINGS]:
        _add(builder, name, value, "setattr", templates.text(path))


def add_keys(builder: CatalogBuilder, config: Mapping[str, Any], spelling: Template) -> None:
    """Those of a dictionary of settings."""
    words = {word for function in builder.related.reached for word in function.words if word.isupper()}
    for name in sorted(words.intersection(config))[:_MAX_SETTINGS]:
        _add(builder, name, config[name], "setitem", spelling, templates.text(name))


def suggest(suggestions: Suggestions) -> None:
    for setting in suggestions.builder.settings:
        if setting.word in suggestions.mentions.words and suggestions.step_of(setting.op) is None:
            edits = Edits(suggestions)
            edits.add(setting.op)
            suggestions.offer(f"set {setting.word}", "variation", edits, suggestions.mentions.lines_of(setting.word))


def _add(builder: CatalogBuilder, name: str, value: object, method: str, *place: Template) -> None:
    others = _others(builder, name, value)
    if others:
        param = templates.param(name.lower(), {"one_of": others})
        patch = templates.monkeypatch(method, *place, templates.argument(0))
        op = builder.add(name, {"template": patch}, [param], returns="none", circumstance=f"with_{_title(name, value)}")
        builder.settings.append(Setting(op, name))


def _title(name: str, value: object) -> str:
    return f"{name.lower()}_off" if value is True else name.lower()


def _others(builder: CatalogBuilder, name: str, value: object) -> list[Value]:
    """A setting's own value never appears, since it may be private."""
    if isinstance(value, bool):
        return [{"bool": not value}]
    if isinstance(value, int) and value > 1:
        return [{"int": 1}]
    if value is None or value == "":
        hashed = builder.password_hash if "PASSWORD" in name.upper() else None
        return [hashed or {"str": samples.of(name, "str")[0]}]
    return []


def _attributes_read(function: Function) -> Iterator[tuple[str, str]]:
    for node in ast.walk(function.node):
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            holder, name = node.value.id, node.attr
        elif isinstance(node, ast.Call) and ast.unparse(node.func) == "getattr" and len(node.args) > 1:
            holder, name = ast.unparse(node.args[0]), str(getattr(node.args[1], "value", ""))
        else:
            yield from [("", node.id)] if isinstance(node, ast.Name) and node.id.isupper() else []
            continue
        if holder.lower().endswith(_HOLDS_SETTINGS) and holder in vars(function.module) and name.isidentifier():
            yield holder, name
