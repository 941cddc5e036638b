"""What the recipes for web frameworks share: a request for each route, and checks of the response."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from testcraft_runtime.mutation.labels import snake
from testcraft_runtime.protocol import Param, Template, Type
from testcraft_runtime.syntax import callee_name
from testcraft_runtime.worker import fakes, shapes, templates
from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.checks import ObservedValue, containing
from testcraft_runtime.worker.related import Function, source_of
from testcraft_runtime.worker.sources import plain_function

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_READS = (
    r"""\w*(?:{0})(?:\.get(?:list)?\(|\[)\s*['"]([\w-]+)['"](?!\] = )|['"]([\w-]+)['"] (?:not )?in [\w.]*(?:{0})\b"""
)
_SEGMENTS: dict[str, Type] = {"int": "int", "float": "float", "uuid": "uuid"}
_ROUTINE_HEADERS = {"content-length", "content-type", "date", "server"}
_INVALID_INPUT = 422
_LONGEST_SNIPPET = 120
_MAX_WORDINGS = 20


@dataclass
class Route:
    """One method on one path, and the view that serves it."""

    method: str
    path: str  # with `{name}` or `{name:int}` for each variable part
    view: Any
    # What the framework itself knows of the request; the rest is read from the code.
    segments: dict[str, Type] = field(default_factory=dict)
    query: list[Param] = field(default_factory=list)
    headers: list[Param] = field(default_factory=list)
    body: Type | None = None
    has_dependencies: bool = False


@dataclass(frozen=True)
class Client:
    """A framework's test client, and how its methods take a query and a JSON body."""

    kind: type
    query_keyword: str
    json_as_data: bool = False


def add_apps(builder: CatalogBuilder, kind: type) -> Iterable[tuple[str | None, Any]]:
    """Adds and yields the module's applications with their names, and those that its factories make, with none."""
    pattern = re.compile(rf"\b({kind.__name__}|FastAPI)\(")
    for name, value in list(vars(builder.module).items()):
        source = builder.source_of(value)
        if issubclass(type(value), kind) and not name.startswith("_"):
            builder.add_maker(name, {"template": templates.symbol(builder.module.__name__, name)}, kind)
            yield name, value
        elif source and pattern.search(source.source):
            required = len(source.node.args.args) - len(source.node.args.defaults)
            made = builder.attempt(lambda: value(*(fakes.Fake() for _ in range(required))))  # noqa: B023
            if isinstance(made, kind):
                for operation in (each.described for each in builder.operations if each.function is value):
                    operation["returns"] = builder.instance(kind)
                yield None, made


def add_route(builder: CatalogBuilder, client: Client, route: Route, views: list[Any]) -> None:
    """`views` are all the application's views: what any other function reads of a request, it may read of this."""
    view_source = builder.source_of(route.view)
    view_texts = [source.source for source in map(builder.source_of, views) if source]
    in_target = builder.related.in_target
    readers = [f for f in in_target if f is view_source or not any(text in f.source for text in view_texts)]
    params: list[Param] = []
    given = functools.partial(templates.given, params)
    _revise_direct_call(builder, route)

    def entries(declared: list[Param], names: str) -> Template:
        found = keys_read(readers, names)
        read = [templates.param(name, "str", required=False, usual=len(found) < 3) for name in found]
        return templates.table(params, {param["name"].lower(): param for param in read + declared}.values())

    path = []
    for text, name, converter in re.findall(r"([^{]+)|\{(\w+):?(\w*)\}", route.path):
        kind = route.segments.get(name) or _SEGMENTS.get(converter, "str")
        path.append(templates.text(text) if text else given(templates.param(name, kind)))
    keywords = {
        client.query_keyword: entries(route.query, r"\.args|query_params|\.GET"),
        "headers": entries(route.headers, "headers"),
    }
    has_body = route.method in ("POST", "PUT", "PATCH")
    body = (route.body or _body_read_by(builder, view_source)) if view_source and has_body else None
    if body and client.json_as_data:
        keywords.update(data=given(templates.param("body", body)), content_type=templates.text("application/json"))
    elif body:
        keywords["json"] = given(templates.param("body", body))
    elif route.method != "GET" and re.search(r"\.form|\.POST", view_source.source if view_source else ""):
        keywords["data"] = entries([], r"\.form|\.POST")
    request = templates.method(templates.RECEIVER, route.method.lower(), {"text": ("path", path)}, **keywords)
    title, writes = snake(f"{route.method} {re.sub(r':[a-z]+', '', route.path)}"), route.method != "GET"
    builder.add(title, {"template": request}, params, receiver=client.kind, runs=route.view, changes_state=writes)


def keys_read(functions: list[Function], names: str) -> list[str]:
    """What they look up in any mapping whose name ends as the pattern `names` says."""
    pairs = [pair for function in functions for pair in re.findall(_READS.format(names), function.source)]
    return list(dict.fromkeys(name for pair in pairs for name in pair if name))


def _revise_direct_call(builder: CatalogBuilder, route: Route) -> None:
    """A view is called as a function only to get round what the framework would inject, such as a real database."""
    for operation in builder.operations:
        if operation.function is plain_function(route.view) and "function" in operation.described["form"]:
            operation.described["is_target"] = route.has_dependencies
            for param in (param for param in operation.described["params"] if param["default"] is None):
                param["is_required"] = not param["kind"].startswith("var")


def _body_read_by(builder: CatalogBuilder, view: Function) -> Type | None:
    classes = [kind for kind in view.named_values() if isinstance(kind, type)]
    models = [recipe.json_type(kind) for kind in classes for recipe in builder.types.recipes]
    if not re.search(r"json|request\.data", view.source):
        return None

    def is_body(node: ast.AST) -> bool:
        is_attribute = isinstance(node, ast.Attribute) and ast.unparse(node) in ("request.json", "request.data")
        return is_attribute or callee_name(node) in ("get_json", "json", "loads")

    shape = shapes.shape_of(view.node, is_body)
    if shape == "any":
        shape = {"dict": ("str", "any")}
    return next(filter(None, models), None) or (shape if any(map(is_body, ast.walk(view.node))) else None)


def add_checks(builder: CatalogBuilder, response: ObservedValue, json: ObservedValue, text: ObservedValue) -> None:
    status = response.attribute("status_code")
    status.visit(essential=True)
    if status.value == _INVALID_INPUT and isinstance(json.value, dict):
        json.view("list").visit()  # the rest is the validator's wording
    elif isinstance(json.value, (dict, list)):
        json.visit(essential=True)
    elif isinstance(text.value, (str, bytes)) and status.value < 300 and _is_a_page(text.value):
        _add_page_checks(builder, text)
    elif isinstance(text.value, (str, bytes)) and (status.value < 300 or _is_own_wording(builder, text.value)):
        text.visit(essential=bool(text.value))
    headers = response.attribute("headers")
    for name in [name for name, _ in headers.value.items() if name.lower() not in _ROUTINE_HEADERS][:12]:
        headers.item(name).visit(essential=name.lower() == "location")
    written = re.findall(r"""headers\[['"]([\w-]+)['"]\] = """, source_of(builder.module))
    for name in [name for name in dict.fromkeys(written) if name not in headers.value][:6]:
        headers.method("get", name).visit()


def _as_text(body: str | bytes) -> str:
    return body if isinstance(body, str) else body.decode("latin-1")


def _is_a_page(body: str | bytes) -> bool:
    return len(body) > _LONGEST_SNIPPET and "</" in _as_text(body)


def _add_page_checks(builder: CatalogBuilder, page: ObservedValue) -> None:
    """Its words, the module's own first. Its length and its markup change with any edit of a template."""
    found = [text.strip() for text in re.findall(r">([^<>{}]*[A-Za-z][^<>{}]*)</", _as_text(page.value))]
    texts = [text for text in dict.fromkeys(found) if "\n" not in text][:_MAX_WORDINGS]
    texts.sort(key=lambda text: not any(quote + text + quote in source_of(builder.module) for quote in "'\""))
    for text in texts:
        part = text if isinstance(page.value, str) else text.encode("latin-1")
        if shown := builder.literals.try_write(part, _LONGEST_SNIPPET):
            page.expect({"contains": shown}, containing(part), essential=text == texts[0])


def _is_own_wording(builder: CatalogBuilder, body: str | bytes) -> bool:
    start = _as_text(body)[:12]
    return "<" not in start and builder.related.mentions(re.escape(start))
