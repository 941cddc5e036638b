"""Builds the engine's `Template`, `Param` and `Type` trees, for operations that no signature describes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import cast

from testcraft_runtime.protocol import Field, Param, Template, Type, Value

RECEIVER: Template = "receiver"


def symbol(module: str, path: str) -> Template:
    return {"value": {"name": {"module": module, "path": path}}}


def value(written: Value) -> Template:
    return {"value": written}


def text(content: str) -> Template:
    return value({"str": content})


def argument(index: int) -> Template:
    return {"argument": index}


def attribute(owner: Template, name: str) -> Template:
    return {"attribute": (owner, name)}


def call(callee: Template, /, *args: Template, **keywords: Template) -> Template:
    named: list[Template] = [{"keyword": (name, given)} for name, given in keywords.items()]
    return {"call": (callee, [*args, *named])}


def words(option: str | None, index: int) -> Template:
    return {"words": (option, index)}


def param(name: str, kind: Type, *, required: bool = True, usual: bool = False, hints: Iterable[Value] = ()) -> Param:
    return {
        "name": name, "kind": "keyword_only", "type": kind, "is_declared": True, "is_required": required,
        "is_usual": usual, "is_guarded": False, "checked": [], "default": None, "hints": list(hints),
    }  # fmt: skip


def field(name: str, kind: Type, *, required: bool = True) -> Field:
    return {"name": name, "type": kind, "is_required": required}


def one_of(*values: str | int | float) -> Type:
    return {"one_of": [cast(Value, {type(each).__name__: each}) for each in values]}


def monkeypatch(method: str, *args: Template) -> Template:
    return call(attribute(value({"variable": "monkeypatch"}), method), *args)
