"""Starlette, FastAPI and ASGI middleware: requests go through `TestClient`, which needs httpx."""

from __future__ import annotations

import ast
import contextlib
import functools
import importlib.util
import inspect
import json
import re
import sys
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple, cast

from testcraft_runtime.protocol import Form, Param, Symbol, Value
from testcraft_runtime.worker import responses, routes, templates
from testcraft_runtime.worker.annotations import AsyncCallback
from testcraft_runtime.worker.application import forms, requests, trace
from testcraft_runtime.worker.application.suggestions import Suggestions
from testcraft_runtime.worker.builder import CatalogBuilder, Operation
from testcraft_runtime.worker.checks import ObservedValue
from testcraft_runtime.worker.helpers import Code
from testcraft_runtime.worker.recipes import Recipe, library
from testcraft_runtime.worker.recipes.starlette.dependencies import Use
from testcraft_runtime.worker.recipes.starlette.users import Users
from testcraft_runtime.worker.related import source_of
from testcraft_runtime.worker.run import Run
from testcraft_runtime.worker.sources import function_node, plain_function

_HTTPX = ("httpx", "httpx2")
_INNER_APP = """
    async def {name}(scope, receive, send):
        await {starlette.responses@PlainTextResponse}("hello")(scope, receive, send)
"""
_HOST = """
    def {name}():
        app = {fastapi@FastAPI}()
    {middleware}    app.include_router({router}{prefix})
        return app
"""
_CLIENT = """
    @pytest.fixture
    def {name}(monkeypatch, {needs}):
    {setup}{patches}    return {fastapi.testclient@TestClient}({app}{base_url})
"""
_STARTED_CLIENT = """
    @pytest.fixture
    def {name}(monkeypatch, {needs}):
    {setup}{patches}    with {fastapi.testclient@TestClient}({app}{base_url}) as client:
            yield client
"""
_KEYWORDS = {"query": "params", "body": "data", "files": "files", "headers": "headers", "auth": "auth"}
_MAKES_AN_APP = r"(=|return) (fastapi\.)?FastAPI\("
_PROVIDES_STATE = re.compile(r"""app\.state\.(\w+) = |yield \{\s*['"](\w+)""")
_REFUSED = 422
_MAX_CANDIDATES = 3


def _upload(name: str, content: bytes) -> Value:
    return {"tuple": [{"str": name}, {"bytes": list(content)}]}


class Starlette(Recipe):
    """Adds a request for each route, and replaces dependencies that give a database session."""

    nouns = {"FastAPI": "app", "Starlette": "app", "TestClient": "client", "Response": "response"}

    def __init__(self, builder: CatalogBuilder) -> None:
        super().__init__(builder)
        self._apps: list[type] = []
        self._overrides: dict[Any, str] = {}  # for each dependency that is replaced, the fixture in its place
        self._app: list[object] = []  # how the first application is spelled, and whether that makes a new one
        self._is_hosted = False  # by an application that the test file makes around the router
        self._users = Users(builder)
        self._bodies: dict[int, forms.Field] = {}  # for each request that takes JSON
        self._body: forms.Field | None = None
        self._served: Any = None  # the first application

    def add_entry_points(self) -> None:
        builder = self.builder
        if not builder.related.mentions("starlette|fastapi") or not any(map(importlib.util.find_spec, _HTTPX)):
            return
        base = library("starlette.applications").Starlette
        apps = []
        for name, app in routes.add_apps(builder, base):
            apps.append(app)
            if name:
                self._app = self._app or [{"module": builder.module.__name__, "path": name}]
        has_router = any(type(value).__name__ == "APIRouter" for value in vars(builder.module).values())
        if not apps and (has_router or "APIRouter(" in source_of(builder.module)):
            apps += filter(None, [self._app_of_project()])
        for name, value in list(vars(builder.module).items()):
            if type(value).__name__ == "APIRouter" and not apps:
                self._is_hosted = True
                router = {"module": builder.module.__name__, "path": name}
                # FastAPI refuses a route with no path at all.
                prefix = Code(', prefix="/api"' * any(not getattr(each, "path", "/") for each in value.routes))
                host = builder.helpers.define(
                    f"app_with_{name}", _HOST, router=router, prefix=prefix, middleware=self._middleware()
                )
                builder.add_maker(host.__name__, {"function": builder.literals.symbol_of_known(host)}, base)
                apps += filter(None, [builder.attempt(host)])
                self._app = [builder.literals.symbol(host), Code("()")]
            elif isinstance(value, type) and value.__module__ == builder.module.__name__ and _is_middleware(value):
                self._add_middleware(value)
        self._apps += [base] if apps else []
        for app in apps:
            self._add_routes(app)
        if apps:
            self._served = apps[0]
            self._add_sign_in_routes(apps[0])
        if self._apps:
            self._watch_keys()
        if apps and not self._overrides and not self._has_projects_client:
            for recipe in builder.types.recipes:
                recipe.take_over_database()
        if builder.api and apps and hasattr(apps[0], "openapi"):
            builder.specification = builder.attempt_quickly(lambda: json.dumps(apps[0].openapi()))

    def _middleware(self) -> list[object]:
        """What the real application must have, for the code to read a session."""
        if not self.builder.related.mentions(r"\brequest\.session\b") or not importlib.util.find_spec("itsdangerous"):
            return []
        kind = {"module": "starlette.middleware.sessions", "path": "SessionMiddleware"}
        return [Code("    app.add_middleware("), kind, Code(', secret_key="not-a-secret")\n')]

    def _app_of_project(self) -> Any:
        """The application that includes the module's router, with its prefix, its middleware and its handlers."""
        builder = self.builder
        for name in builder.files.modules_with(_MAKES_AN_APP)[:_MAX_CANDIDATES]:
            home = builder.start(functools.partial(importlib.import_module, name))
            held = sorted(vars(home).items(), key=lambda item: inspect.isfunction(item[1])) if home else []
            for title, value in held:
                is_factory = _is_factory(value)
                app = builder.start(value) if is_factory else value
                if issubclass(type(app), library("fastapi").FastAPI) and self._served_by(app):
                    self._app = [{"module": name, "path": title}, *[Code("()")] * is_factory]
                    symbol = templates.symbol(name, title)
                    form: Form = {"template": templates.call(symbol) if is_factory else symbol}
                    builder.add_maker(title, form, library("starlette.applications").Starlette)
                    return app
        return None

    def _served_by(self, app: Any) -> list[Any]:
        return [each for each in _routes_of(app) if self.builder.is_in_target(each.endpoint)]

    @property
    def _has_projects_client(self) -> bool:
        kind = self.builder.fixture_classes.get("client", object)
        return issubclass(kind, library("starlette.testclient").TestClient) and not self._is_hosted

    def _watch_keys(self) -> None:
        structures, is_source = library("starlette.datastructures"), self.builder.literals.project.is_source
        trace.note_keys(structures.Headers, is_source, lambda _: "headers")
        trace.note_keys(structures.QueryParams, is_source, lambda _: "query")

    def _client(self) -> routes.Client:
        return routes.Client(library("starlette.testclient").TestClient, _KEYWORDS, _upload)

    def _add_middleware(self, kind: Any) -> None:
        self._apps.append(kind)
        view = next(filter(self.builder.is_in_target, [kind.__call__, getattr(kind, "dispatch", None)]), None)
        named = re.findall(r"""== ['"]([A-Z]+)['"]""", source_of(self.builder.module))
        for method in (method for method in (*routes.METHODS, "OPTIONS") if view and method in ["GET", *named]):
            routes.add_route(self.builder, self._client(), routes.Route(method, "/", view))
            self.builder.operations[-1].described["name"] = f"{kind.__name__}.{method.lower()}"

    def _add_routes(self, app: Any) -> None:
        for each in self._served_by(app):
            for method in (method for method in routes.METHODS if method in each.methods):
                route = routes.Route(method, each.path, each.endpoint, each.name if self.builder.tables.by_op else None)
                self._add_route(route, each, routes.add_route)

    def _add_sign_in_routes(self, app: Any) -> None:
        """Where no dependency can be overridden to sign a row in."""
        others = [
            each for each in _routes_of(app) if "POST" in each.methods and not self.builder.is_in_target(each.endpoint)
        ]
        found = [routes.Route("POST", each.path, each.endpoint) for each in others]
        for route in routes.for_signing_in(self.builder, found) if not self._users.has_rows else ():
            self._add_route(route, others[found.index(route)], routes.add_sign_in_route)

    def _add_route(self, route: routes.Route, served: Any, add: Callable[..., int]) -> None:
        self._body = None
        groups = self._users.note(served.dependant) if self._app and served.dependant else []
        self._declare(route, served.dependant)
        op = add(self.builder, self._client(), route)
        for group in groups:
            group.add(op)
        if self._body and (position := self.builder.inputs[op].typed_body) is not None:
            self._bodies[op] = self._body
            self.builder.inputs[op].params["body"] = position

    def _declare(self, route: routes.Route, dependant: Any) -> None:
        """Adds what FastAPI reads from the signatures of a view and its dependencies."""
        if dependant is None or "pydantic" not in sys.modules:
            return
        from testcraft_runtime.worker.recipes.pydantic import Declared, field_type, fields_of, form_field

        def parameter(declared: Declared) -> Param:
            kind = field_type(self.builder, declared, as_json=True)
            return templates.param(declared.alias, kind, required=declared.is_required)

        def described(field: Any) -> Param:
            return parameter(Declared.of(field.alias, field))

        route.segments.update({field.name: described(field)["type"] for field in dependant.path_params})
        for each in dependant.query_params:
            # FastAPI spreads a model over the query.
            for declared in fields_of(Declared.of(each.alias, each).annotation) or [Declared.of(each.alias, each)]:
                route.query.append(parameter(declared))
        route.keys += [("headers", field.alias) for field in dependant.header_params]
        in_form = {field.alias: type(field.field_info).__name__ for field in dependant.body_params}
        in_form = {
            key: "files" if kind == "File" else "body" for key, kind in in_form.items() if kind in ("Form", "File")
        }
        route.keys += [(part, key) for key, part in in_form.items()]
        parts = [templates.field(each.alias, described(each)["type"]) for each in dependant.body_params if not in_form]
        route.body = route.body or (parts[0]["type"] if len(parts) == 1 else {"record": parts} if parts else None)
        fields = [form_field(Declared.of(each.alias, each)) for each in dependant.body_params if not in_form]
        whole = fields[0] if len(fields) == 1 else forms.Field("body", children=fields)
        self._body = self._body or (whole if whole.children and not whole.is_many else None)
        for use in (Use(dependant, inner) for inner in dependant.dependencies):
            if not self._override(use):
                self._declare(route, use.dependency)
                route.has_dependencies |= (
                    bool(use.name) and not self._users.covers(use) and not self.builder.tables.by_op
                )

    def _override(self, use: Use) -> bool:
        """A database session is replaced by a disposable one."""
        kind = use.annotation
        can_be_named = self._app and isinstance(kind, type) and self.builder.holder_of(use.dependency.call)
        found = [recipe.fixture_for(kind) for recipe in self.builder.types.recipes] if can_be_named else []
        for fixture in filter(None, found):
            self._overrides[use.dependency.call] = fixture
            self.builder.instance(kind)
        return any(found)

    def _add_client_fixture(self, kind: type) -> None:
        is_made = len(self._app) > 1
        app = Code("app") if is_made else self._app
        if is_made:  # including a router takes longer than a request
            maker = cast(Symbol, self._app[0])
            self.builder.helpers.keep_result_of(maker["module"], maker["path"])
        patches: list[object] = []
        for call, fixture in self._overrides.items():
            patches += [Code("    monkeypatch.setitem("), app, Code(".dependency_overrides, ")]
            patches += [self.builder.holder_of(call), Code(f", lambda: {fixture})\n")]
        setup = [Code("    app = "), self._app, Code("\n")] if is_made else []
        needs = Code(", ".join(sorted(set(self._overrides.values()))))
        source = _STARTED_CLIENT if self._needs_its_lifespan() else _CLIENT
        base_url = [Code(", base_url="), url] if (url := _base_url(self._served)) else []
        placeholders = {"needs": needs, "setup": setup, "patches": patches, "app": app, "base_url": base_url}
        name = self.builder.helpers.define_name("client", source, **placeholders)
        self.builder.add_maker(name, {"fixture": name}, kind)
        self._users.add_operations(name)

    def _needs_its_lifespan(self) -> bool:
        """Whether the code reads what the application sets up as it starts, and a test may start it."""

        def start(_: object) -> bool:
            with library("starlette.testclient").TestClient(self._served):
                return True

        attempt = functools.partial(self.builder.attempt_in_case, start, self.builder.standing_fixtures)
        # What is only on a request's state mostly comes from a middleware.
        read = set(re.findall(r"\b(?:app|request)\.state\.(\w+)", self.builder.related.source))
        sources = map(source_of, self.builder.literals.project.modules())
        provided = {"".join(found) for source in sources for found in _PROVIDES_STATE.findall(source)}
        return (self._makes_its_tables or not read.isdisjoint(provided)) and bool(self.builder.start(attempt))

    @property
    def _makes_its_tables(self) -> bool:
        return bool(self.builder.standing_fixtures) and not self.builder.tables.by_op

    def add_builders(self, kind: type) -> bool:
        is_client = kind.__name__ == "TestClient"
        has_database = self.builder.tables.by_op or self._makes_its_tables
        needs_set_up = has_database or self._users.can_sign_in or _base_url(self._served)
        if is_client and (self._overrides or (self._app and needs_set_up and not self._has_projects_client)):
            self._add_client_fixture(kind)
            return True
        if is_client and self._has_projects_client:
            self.builder.add_maker("client", {"fixture": "client"}, kind)
            self._users.add_operations("client")
            return True
        if is_client and self._apps:
            app = templates.positional("app", {"union": [self.builder.instance(each) for each in self._apps]})
            home = "fastapi" if self.builder.related.mentions(r"(from|import) fastapi\b") else "starlette"
            form: Form = {"construct": {"module": f"{home}.testclient", "path": "TestClient"}}
            self.builder.add_maker("TestClient", form, kind, [app])
            return True
        return kind in self._apps and not self.builder.literals.is_own(kind)

    def around_case(self, run: Run) -> None:
        # The project's own middleware may count requests, and the search makes more than any test file.
        is_own = self.builder.literals.is_own
        if any(is_own(each.cls) for each in getattr(self._served, "user_middleware", ())):
            # A library's may refuse to be made twice, as one that registers metrics does.
            with contextlib.suppress(Exception):
                self._served.middleware_stack = self._served.build_middleware_stack()

    def suggest(self, suggestions: Suggestions) -> None:
        response: Any = suggestions.result
        if type(response).__module__ not in _HTTPX or not hasattr(response, "history"):
            return
        first = [*response.history, response][0]
        requests.note_session(suggestions, has_grown="set-cookie" in first.headers and first.status_code < 400)
        if body := self._bodies.get(suggestions.act):
            sent = self.builder.attempt_quickly(lambda: json.loads(first.request.read()))
            wrong = self.builder.attempt_quickly(lambda: [each["loc"][1:] for each in first.json()["detail"]])
            is_valid = first.status_code not in forms.REFUSALS
            is_in_target = self.builder.is_in_target(self.builder.operations[suggestions.act].function)
            # The body of a request that was turned away before its view makes no difference yet.
            if suggestions.run.act_goals or first.status_code == _REFUSED or not is_in_target:
                forms.suggest(suggestions, forms.of_json(body.key, body.children, sent, wrong or [], is_valid=is_valid))

    def revise(self, operation: Operation) -> bool:
        """Middleware wraps a small real application, and is reached by requests and not by raw messages."""
        described, owner = operation.described, operation.owner
        if owner is None or not _is_middleware(owner):
            return True
        for param in (param for param in described["params"] if param["name"] == "app"):
            inner = self.builder.literals.symbol_of_known(self.builder.helpers.define("hello_app", _INNER_APP))
            param.update({"type": {"one_of": [{"name": inner}]}, "is_declared": True, "is_guarded": False, "hints": []})
        callback = self.builder.instance(AsyncCallback)
        is_raw = any(param["type"] == callback or param["name"] == "send" for param in described["params"])
        return not (is_raw and "construct" not in described["form"] and owner in self._apps)

    def add_checks(self, observed: ObservedValue) -> bool:
        if type(observed.value).__module__ in _HTTPX and type(observed.value).__name__ == "Response":
            responses.add_checks(self.builder, observed, observed.method("json"), observed.attribute("text"))
        elif isinstance(observed.value, getattr(sys.modules.get("starlette.responses"), "Response", ())):
            responses.add_checks(self.builder, observed, observed.attribute("json"), observed.attribute("body"))
        else:
            return False
        return True


class _Served(NamedTuple):
    """A route with its whole path."""

    path: str
    name: str
    methods: Collection[str]
    endpoint: Any
    dependant: Any


def _routes_of(app: Any, prefix: str = "") -> Iterator[_Served]:
    # Newer versions of FastAPI keep an included router's routes to themselves.
    for each in getattr(sys.modules.get("fastapi.routing"), "iter_route_contexts", iter)(app.routes):
        if getattr(each, "methods", None) and hasattr(each, "endpoint"):
            yield _Served(prefix + each.path, each.name, each.methods, each.endpoint, getattr(each, "dependant", None))
        elif getattr(each, "routes", None) and getattr(each, "path", None) is not None:  # a mounted application
            yield from _routes_of(each, prefix + each.path)


def _base_url(app: Any) -> str | None:
    """For an application whose middleware turns away `http://testserver`."""
    options = {
        getattr(each.cls, "__name__", ""): getattr(each, "kwargs", None) or getattr(each, "options", {})
        for each in getattr(app, "user_middleware", ())
    }
    allowed = list(options.get("TrustedHostMiddleware", {}).get("allowed_hosts") or ["*"])
    host = "testserver" if {"*", "testserver"} & {*allowed} else min(allowed, key=lambda each: each != "localhost")
    url = f"{'https' if 'HTTPSRedirectMiddleware' in options else 'http'}://{host.replace('*', 'www')}"
    return None if url == "http://testserver" else url


def _is_factory(value: object) -> bool:
    node = function_node(value) if inspect.isfunction(value) and not inspect.iscoroutinefunction(value) else None
    needs_nothing = node is not None and len(node.args.args) == len(node.args.defaults)
    return node is not None and needs_nothing and re.search(_MAKES_AN_APP, ast.unparse(node)) is not None


def _is_middleware(kind: type) -> bool:
    initialiser = plain_function(getattr(kind, "__init__", None))
    call = getattr(plain_function(getattr(kind, "__call__", None)), "__code__", None)  # noqa: B004
    is_app = call is not None and call.co_varnames[: call.co_argcount][-2:] == ("receive", "send")
    return is_app and initialiser is not None and initialiser.__code__.co_varnames[1:2] == ("app",)
