"""Builds the engine's `Template`, `Param` and `Type` trees, for operations that no signature describes."""

from __future__ import annotations

from collections.abc import Iterable

from testcraft_runtime.job import Json

RECEIVER: Json = "receiver"


def symbol(module: str, path: str) -> Json:
    return {"value": {"name": {"module": module, "path": path}}}


def value(written: Json) -> Json:
    return {"value": written}


def text(content: str) -> Json:
    return value({"str": content})


def argument(index: int) -> Json:
    return {"argument": index}


def attribute(owner: Json, name: str) -> Json:
    return {"attribute": [owner, name]}


def call(callee: Json, /, *args: Json, **keywords: Json) -> Json:
    return {"call": [callee, [*args, *({"keyword": [name, given]} for name, given in keywords.items())]]}


def words(option: str | None, index: int) -> Json:
    return {"words": [option, index]}


def param(name: str, kind: Json, *, required: bool = True, usual: bool = False, hints: Iterable[Json] = ()) -> Json:
    return {
        "name": name, "kind": "keyword_only", "type": kind, "is_declared": True, "is_required": required,
        "is_usual": usual, "is_guarded": False, "checked": [], "default": None, "hints": list(hints),
    }  # fmt: skip


def field(name: str, kind: Json, *, required: bool = True) -> Json:
    return {"name": name, "type": kind, "is_required": required}


def one_of(*values: str | int | float) -> Json:
    return {"one_of": [{type(each).__name__: each} for each in values]}


def monkeypatch(method: str, *args: Json) -> Json:
    return call(attribute(value({"variable": "monkeypatch"}), method), *args)
