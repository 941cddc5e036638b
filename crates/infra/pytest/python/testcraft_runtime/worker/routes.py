"""What the recipes for web frameworks share: an operation that makes the request for each route."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from testcraft_runtime.mutation.labels import snake
from testcraft_runtime.protocol import Param, Template, Type, Value
from testcraft_runtime.syntax import callee_name, nodes_in
from testcraft_runtime.worker import fakes, patterns, shapes, templates
from testcraft_runtime.worker.application import samples
from testcraft_runtime.worker.application.forms import Inputs
from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.related import Function
from testcraft_runtime.worker.sources import function_node, plain_function

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
MAX_RELATED_ROUTES = 30
_READS = (
    r"""\w*(?:{0})(?:\.get(?:list)?\(|\[)\s*['"]([\w-]+)['"](?!\] = )|['"]([\w-]+)['"] (?:not )?in [\w.]*(?:{0})\b"""
)
_CONVERTERS = {"int": r"\d+", "float": r"\d+\.\d+", "uuid": r"[0-9a-f]{8}-[0-9a-f-]+"}
_OF_ANY_NAME = (samples.MISSING_ID, "groceries", 2.5, "12345678-1234-5678-1234-567812345678", "ada@example.com")
_MAX_ALTERNATIVES = 6
_BODIES = ("request.json", "request.data")
_PATH_TO_SIGN_IN = re.compile(r"[^{]*\b(log[-_]?in|sign[-_]?in|tokens?|sessions?|auth|authenticate)/?")
_PATH_TO_SIGN_UP = re.compile(r"[^{]*\b(register|sign[-_]?up|users)/?")
_MAX_SIGN_IN_ROUTES = 2


@dataclass
class Route:
    """One method on one path, and the view that serves it."""

    method: str
    path: str  # with `{name}` or `{name:int}` for each variable part
    view: Any
    name: str | None = None
    address: Callable[[list[Template]], Template] | None = None  # spells the URL, in place of the path
    patterns: dict[str, str] = field(default_factory=dict)  # what a variable part must match
    # What the framework itself knows of the request; the rest is read from the code.
    segments: dict[str, Type] = field(default_factory=dict)
    query: list[Param] = field(default_factory=list)
    body: Type | None = None
    keys: list[tuple[str, str]] = field(default_factory=list)  # each with its part of the request
    is_json: bool = False
    has_dependencies: bool = False


@dataclass(frozen=True)
class Client:
    """A framework's test client, and the keyword by which its methods take each part of a request."""

    kind: type
    keywords: dict[str, str]
    upload: Callable[[str, bytes], Value]
    json: tuple[str, dict[str, str]] = ("json", {})  # the keyword for a JSON body, and those that go with it
    query_beside_body: str | None = None  # where the usual keyword for a query is that for a body too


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


def add_route(builder: CatalogBuilder, client: Client, route: Route) -> int:
    params: list[Param] = []
    _revise_direct_call(builder, route)
    address = _address(builder, route, params)
    inputs = Inputs({}, client.upload, keys=route.keys, segments=dict(enumerate(params)))
    inputs.may_store = route.method == "POST" and not params
    route.is_json |= route.body is None and _is_specified_as_json(builder, route)
    keywords, positions = _keywords(builder, client, route, params, inputs)
    request = templates.method(templates.RECEIVER, route.method.lower(), address, **keywords)
    title = snake(route.name or re.sub(r":[a-z]+", "", route.path)).removeprefix(f"{route.method.lower()}_")
    title = snake(f"{route.method} {title}")
    writes = route.method != "GET"
    op = builder.add(
        title,
        {"template": request},
        params,
        receiver=client.kind,
        runs=route.view,
        is_target=True,
        changes_state=writes,
    )
    builder.inputs[op] = inputs
    first_field = positions.pop("fields", 0)
    builder.operations[op].described["route"] = {
        "method": route.method,
        "path": re.sub(r":\w*\}", "}", route.path),
        "segments": list(inputs.segments),
        "fields": [(field["name"], first_field + place) for place, field in enumerate(route.query)],
        "query": positions.get("query"),
        "headers": positions.get("headers"),
        "body": positions.get("body"),
        "is_json": inputs.is_json,
        "auth": positions.get("auth"),
    }
    return op


def for_signing_in(builder: CatalogBuilder, others: list[Route]) -> list[Route]:
    """Those of other modules' routes that the module's own may need as a first step."""
    found = [each for each in others if each.method == "POST" and _PATH_TO_SIGN_IN.fullmatch(each.path)]
    found.sort(key=lambda each: "log" not in each.path)
    # Without tables, only the application can make a user.
    joining = [each for each in others if each.method == "POST" and _PATH_TO_SIGN_UP.fullmatch(each.path)]
    found = [*found[:_MAX_SIGN_IN_ROUTES], *joining[: not builder.tables.by_op]]
    return found if builder.related.mentions(r"(?i)auth|login|jwt|token|current_user") else []


def add_sign_in_route(builder: CatalogBuilder, client: Client, route: Route) -> int:
    """The search makes the request until it works. It is not the module's, so no specification is held against it."""
    op = add_route(builder, client, route)
    builder.operations[op].described["route"] = None
    return op


def _without_names(path: str) -> str:
    """It also loses the slash at its end."""
    return re.sub(r"\{[^}]*\}", "{}", path).rstrip("/")


def _is_specified_as_json(builder: CatalogBuilder, route: Route) -> bool:
    """A specification's paths may lack the application's prefix."""
    bodies, own = builder.api["json_bodies"] if builder.api else [], _without_names(route.path)
    paths = [_without_names(path) for method, path in bodies if method == route.method]
    return any(own == path or (path and own.endswith(path)) for path in paths)


def _address(builder: CatalogBuilder, route: Route, params: list[Param]) -> Template:
    path, arguments = [], []
    for text, name, converter in re.findall(r"([^{]+)|\{(\w+):?(\w*)\}", route.path):
        if name:
            kind, hints = (
                route.segments.get(name),
                samples_for(name, route.patterns.get(name) or _CONVERTERS.get(converter)),
            )
            is_typed = kind is not None and not (
                kind in ("str", "int") and (kind == "str" or samples.names_an_id(name))
            )
            param = templates.param(name, kind if kind and is_typed else "suggested")
            if not is_typed and not builder.tables.by_op:  # there is no row for it to name
                param["type"] = kind or (
                    "int" if isinstance(hints[0], int) else "str" if len(hints) < 2 else "suggested"
                )
            arguments.append(
                templates.given(params, {**param, "hints": [] if is_typed else builder.literals.write_each(hints)})
            )
        path.append(arguments[-1] if name else templates.text(text))
    return route.address(arguments) if route.address else {"text": ("path", path)}


def samples_for(name: str, pattern: str | None) -> list[Any]:
    """Values for a variable part of a URL, the likeliest first."""
    usual = samples.for_text_input(name)
    if pattern is None:
        return usual[:1]
    if re.fullmatch(r"[\w-]+(\|[\w-]+)+", pattern):
        return pattern.split("|")[:_MAX_ALTERNATIVES]
    # A padded number suits both a converter and a date's format.
    preferred = [*usual[::-1], *_OF_ANY_NAME] if name in ("month", "day") else [*usual, *_OF_ANY_NAME]
    fitting = [each for each in preferred if re.fullmatch(pattern, str(each))]
    return fitting[:1] or patterns.samples_of(re.compile(pattern))[:1] or usual[:1]


def _keywords(
    builder: CatalogBuilder, client: Client, route: Route, params: list[Param], inputs: Inputs
) -> tuple[dict[str, Template], dict[str, int]]:
    """The arguments of the client's method, and the position of the parameter for each part of the request."""
    has_body = route.method in ("POST", "PUT", "PATCH") or (route.method == "DELETE" and route.is_json)
    source = builder.related.read(route.view)
    body = (route.body or _body_read_by(builder, source)) if has_body and not route.is_json else None
    inputs.is_json = has_body and (route.is_json or body is not None)
    spelled = dict(client.keywords)
    for part in ("files",) if inputs.is_json else () if has_body else ("body", "files"):
        spelled.pop(part, None)
    if inputs.is_json:
        spelled["body"] = client.json[0]
    if has_body and spelled["query"] == spelled["body"]:
        del spelled["query"]
        spelled.update({"query": client.query_beside_body} if client.query_beside_body else {})
    keywords: dict[str, Template] = {}
    positions: dict[str, int] = {}
    parts: dict[str, int] = {}
    for part, keyword in spelled.items():
        if part == "query" and route.query:
            parts["fields"] = len(params)
            keywords[keyword] = templates.table(params, route.query)
            continue
        if keyword not in keywords:
            positions[keyword] = len(params)
            is_body = part == "body" and inputs.is_json
            param = templates.param(part, body if body and is_body else "suggested", required=is_body)
            keywords[keyword] = templates.given(params, {**param, "hints": [{"dict": []}] * (is_body and not body)})
        parts[part] = positions[keyword]
        if part != "body" or not body:
            inputs.params[part] = positions[keyword]
        else:
            inputs.typed_body = positions[keyword]
    extras = client.json[1] if inputs.is_json else {}
    return {**keywords, **{name: templates.text(text) for name, text in extras.items()}}, parts


def keys_read(functions: list[Function], names: str) -> list[str]:
    """What they look up in any mapping whose name ends as the pattern `names` says."""
    pairs = [pair for function in functions for pair in re.findall(_READS.format(names), function.source)]
    return list(dict.fromkeys(name for pair in pairs for name in pair if name))


def names_used_by(view: object) -> set[str]:
    """The names in a function, which tell the forms that it uses."""
    node = function_node(view)
    if node is None:
        return set()
    return {*(each.id for each in nodes_in(node, ast.Name)), *(each.attr for each in nodes_in(node, ast.Attribute))}


def functions_behind(view: object, depth: int = 3) -> list[Any]:
    """The function, and those that it wraps without saying so."""
    function = plain_function(view)
    cells = (function.__closure__ or ()) if function and depth else ()
    held = filter(None, map(functools.partial(_content, depth=depth - 1), cells))
    return [*filter(None, [function]), *(each for found in held for each in found)]


def _content(cell: Any, depth: int) -> list[Any]:
    try:
        return functions_behind(cell.cell_contents, depth) if type(cell.cell_contents).__name__ == "function" else []
    except ValueError:  # an empty cell
        return []


def _revise_direct_call(builder: CatalogBuilder, route: Route) -> None:
    """A view is called as a function only to get round what the framework would inject, such as a real database."""
    for operation in builder.operations:
        if operation.function is plain_function(route.view) and "function" in operation.described["form"]:
            operation.described["is_target"] = route.has_dependencies
            for param in (param for param in operation.described["params"] if param["default"] is None):
                param["is_required"] = not param["kind"].startswith("var")


def _body_read_by(builder: CatalogBuilder, view: Function | None) -> Type | None:
    if view is None or not re.search(r"json|request\.data", view.source):
        return None
    classes = [kind for kind in view.named_values() if isinstance(kind, type)]
    models = [recipe.json_type(kind) for kind in classes for recipe in builder.types.recipes]

    def is_body(node: ast.AST) -> bool:
        is_attribute = isinstance(node, ast.Attribute) and ast.unparse(node).endswith(_BODIES)
        return is_attribute or (callee_name(node) in ("get_json", "json", "loads") and "request" in ast.unparse(node))

    shape = shapes.shape_of(view.node, is_body)
    if shape == "any":
        shape = {"dict": ("str", "any")}
    return next(filter(None, models), None) or (shape if any(map(is_body, ast.walk(view.node))) else None)
