"""Builds the engine's `Template`, `Param` and `Type` trees, for operations that no signature describes."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from typing import Any, cast

from testcraft_runtime.protocol import Field, Param, Template, Type, Value, data_of

RECEIVER: Template = "receiver"


def symbol(module: str, path: str) -> Template:
    return {"value": {"name": {"module": module, "path": path}}}


def value(written: Value) -> Template:
    return {"value": written}


def text(content: str) -> Template:
    return value({"str": content})


def argument(index: int) -> Template:
    return {"argument": index}


def given(params: list[Param], new: Param) -> Template:
    """Adds a parameter to `params`, and stands for its argument."""
    params.append(new)
    return argument(len(params) - 1)


def table(params: list[Param], entries: Iterable[Param]) -> Template:
    """Adds parameters to `params`, and stands for a dictionary of their arguments."""
    return {"dict": [(entry["name"], given(params, entry)) for entry in entries]}


def call(callee: Template, /, *args: Template, **keywords: Template) -> Template:
    named: list[Template] = [{"keyword": keyword} for keyword in keywords.items()]
    return {"call": (callee, [*args, *named])}


def call_of(module: str, path: str, /, *args: Template, **keywords: Template) -> Template:
    return call(symbol(module, path), *args, **keywords)


def method(owner: Template, name: str, /, *args: Template, **keywords: Template) -> Template:
    return call({"attribute": (owner, name)}, *args, **keywords)


def param(name: str, kind: Type, *, required: bool = True, usual: bool = False) -> Param:
    return {
        "name": name, "kind": "keyword_only", "type": kind, "is_declared": True, "is_required": required,
        "is_usual": usual, "is_guarded": False, "checked": [], "default": None, "hints": [],
    }  # fmt: skip


def usual(name: str, kind: Type) -> Param:
    """An optional parameter that most cases pass."""
    return param(name, kind, required=False, usual=True)


def positional(name: str, kind: Type) -> Param:
    return {**param(name, kind), "kind": "positional_only"}


def field(name: str, kind: Type, *, required: bool = True) -> Field:
    return {"name": name, "type": kind, "is_required": required}


def one_of(*values: str | int | float) -> Type:
    return {"one_of": [cast(Value, {type(each).__name__: each}) for each in values]}


def evaluate(template: Template, arguments: Mapping[int, object], names: dict[str, Any], symbols: Any) -> Any:
    """Runs a template of calls, attributes and names. As in a case, a keyword without its argument is left out."""

    def result_of(part: Template) -> Any:
        ((kind, content),) = cast(dict[str, Any], part).items()
        if kind == "call":
            callee, args = content
            named = [each["keyword"] for each in args if "keyword" in each]
            keywords = {key: result_of(each) for key, each in named if _arguments_in(each) <= arguments.keys()}
            return result_of(callee)(*(result_of(each) for each in args if "keyword" not in each), **keywords)
        if kind == "attribute":
            return getattr(result_of(content[0]), content[1])
        if kind == "argument":
            return arguments[content]
        if "variable" in content:
            return names[content["variable"]]
        first, *rest = content["name"]["path"].split(".")
        return functools.reduce(getattr, rest, symbols[f"{content['name']['module']}:{first}"])

    return result_of(template)


def _arguments_in(part: Template) -> set[int]:
    content = data_of(part)
    if "attribute" in content:
        return _arguments_in(content["attribute"][0])
    return {content["argument"]} if "argument" in content else set()


def monkeypatch(name: str, *args: Template) -> Template:
    return method(value({"variable": "monkeypatch"}), name, *args)
