"""Starlette, FastAPI and ASGI middleware: requests go through `TestClient`, which needs httpx."""

from __future__ import annotations

import importlib.util
import re
import sys
import typing
from typing import Any

from testcraft_runtime.protocol import Form, Param
from testcraft_runtime.worker import routes, templates
from testcraft_runtime.worker.annotations import AsyncCallback, annotations_of, evaluate
from testcraft_runtime.worker.builder import CatalogBuilder, Operation
from testcraft_runtime.worker.checks import ObservedValue
from testcraft_runtime.worker.helpers import Code
from testcraft_runtime.worker.recipes import Recipe, library
from testcraft_runtime.worker.related import source_of
from testcraft_runtime.worker.sources import plain_function

_HTTPX = ("httpx", "httpx2")
_INNER_APP = """
    async def {name}(scope, receive, send):
        await {starlette.responses@PlainTextResponse}("hello")(scope, receive, send)
"""
_HOST = """
    def {name}():
        app = {fastapi@FastAPI}()
        app.include_router({router})
        return app
"""
_CLIENT = """
    @pytest.fixture
    def {name}(monkeypatch, {needs}):
    {setup}{patches}    return {fastapi.testclient@TestClient}({app})
"""


class Starlette(Recipe):
    """Adds a request for each route, and replaces dependencies that give a database session."""

    nouns = {"FastAPI": "app", "Starlette": "app", "TestClient": "client", "Response": "response"}

    def __init__(self, builder: CatalogBuilder) -> None:
        super().__init__(builder)
        self._apps: list[type] = []
        self._overrides: dict[Any, str] = {}  # for each dependency that is replaced, the fixture in its place
        self._app: list[object] = []  # how the first application is spelled, and whether that makes a new one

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
        for name, value in list(vars(builder.module).items()):
            if type(value).__name__ == "APIRouter" and not apps:
                router = {"module": builder.module.__name__, "path": name}
                host = builder.helpers.define(f"app_with_{name}", _HOST, router=router)
                builder.add_maker(host.__name__, {"function": builder.literals.symbol_of_known(host)}, base)
                apps += filter(None, [builder.attempt(host)])
                self._app = [builder.literals.symbol(host), Code("()")]
            elif isinstance(value, type) and value.__module__ == builder.module.__name__ and _is_middleware(value):
                self._add_middleware(value)
        self._apps += [base] if apps else []
        for app in apps:
            self._add_routes(app)

    def _client(self) -> routes.Client:
        return routes.Client(library("starlette.testclient").TestClient, "params")

    def _add_middleware(self, kind: Any) -> None:
        self._apps.append(kind)
        view = next(filter(self.builder.is_in_target, [kind.__call__, getattr(kind, "dispatch", None)]), None)
        named = re.findall(r"""== ['"]([A-Z]+)['"]""", source_of(self.builder.module))
        for method in (method for method in routes.METHODS if view and method in ["GET", *named]):
            routes.add_route(self.builder, self._client(), routes.Route(method, "/", view), [])
            self.builder.operations[-1].described["name"] = f"{kind.__name__}.{method.lower()}"

    def _add_routes(self, app: Any) -> None:
        # Newer versions of FastAPI keep an included router's routes to themselves.
        unfolded = getattr(sys.modules.get("fastapi.routing"), "iter_route_contexts", iter)(app.routes)
        served = [each for each in unfolded if self.builder.is_in_target(getattr(each, "endpoint", None))]
        for each in served:
            for method in (method for method in routes.METHODS if method in (getattr(each, "methods", None) or ())):
                route = routes.Route(method, each.path, each.endpoint)
                self._declare(route, getattr(each, "dependant", None))
                routes.add_route(self.builder, self._client(), route, [each.endpoint for each in served])

    def _declare(self, route: routes.Route, dependant: Any) -> None:
        """Adds what FastAPI reads from the signatures of a view and its dependencies."""
        if dependant is None or "pydantic" not in sys.modules:
            return
        from testcraft_runtime.worker.recipes.pydantic import field_type

        def described(field: Any, *, as_text: bool = False) -> Param:
            kind = "str" if as_text else field_type(self.builder, field.field_info, as_json=True)
            return templates.param(field.alias, kind, required=field.field_info.is_required(), usual=as_text)

        route.segments.update({field.name: described(field)["type"] for field in dependant.path_params})
        route.query += map(described, dependant.query_params)
        route.headers += [described(field, as_text=True) for field in dependant.header_params]
        parts = [templates.field(field.alias, described(field)["type"]) for field in dependant.body_params]
        route.body = route.body or (parts[0]["type"] if len(parts) == 1 else {"record": parts} if parts else None)
        for inner in dependant.dependencies:
            if not self._override(dependant, inner):
                route.has_dependencies |= inner.name is not None
                self._declare(route, inner)

    def _override(self, user: Any, dependency: Any) -> bool:
        """A database session is replaced by a disposable one."""
        function = plain_function(user.call)
        hint = annotations_of(function).get(dependency.name or "")
        hint = evaluate(hint, function.__module__) if isinstance(hint, str) else hint
        kind: Any = typing.get_args(hint)[0] if typing.get_origin(hint) is typing.Annotated else hint
        can_be_named = self._app and isinstance(kind, type) and self.builder.literals.symbol(dependency.call)
        found = [recipe.fixture_for(kind) for recipe in self.builder.types.recipes] if can_be_named else []
        for fixture in filter(None, found):
            self._overrides[dependency.call] = fixture
            self.builder.instance(kind)
        return any(found)

    def _add_client_fixture(self, kind: type) -> None:
        is_made = len(self._app) > 1
        app = Code("app") if is_made else self._app
        patches: list[object] = []
        for call, fixture in self._overrides.items():
            patches += [Code("    monkeypatch.setitem("), app, Code(".dependency_overrides, ")]
            patches += [self.builder.literals.symbol(call), Code(f", lambda: {fixture})\n")]
        setup = [Code("    app = "), self._app, Code("\n")] if is_made else []
        needs = Code(", ".join(sorted(set(self._overrides.values()))))
        name = self.builder.helpers.define_name("client", _CLIENT, needs=needs, setup=setup, patches=patches, app=app)
        self.builder.add_maker(name, {"fixture": name}, kind)

    def add_builders(self, kind: type) -> bool:
        if kind.__name__ == "TestClient" and self._overrides:
            self._add_client_fixture(kind)
            return True
        if kind.__name__ == "TestClient" and self._apps:
            app = templates.positional("app", {"union": [self.builder.instance(each) for each in self._apps]})
            home = "fastapi" if self.builder.related.mentions(r"(from|import) fastapi\b") else "starlette"
            form: Form = {"construct": {"module": f"{home}.testclient", "path": "TestClient"}}
            self.builder.add_maker("TestClient", form, kind, [app])
            return True
        return kind in self._apps and not self.builder.literals.is_own(kind)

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
            routes.add_checks(self.builder, observed, observed.method("json"), observed.attribute("text"))
        elif isinstance(observed.value, getattr(sys.modules.get("starlette.responses"), "Response", ())):
            routes.add_checks(self.builder, observed, observed.attribute("json"), observed.attribute("body"))
        else:
            return False
        return True


def _is_middleware(kind: type) -> bool:
    initialiser = plain_function(getattr(kind, "__init__", None))
    call = getattr(plain_function(getattr(kind, "__call__", None)), "__code__", None)  # noqa: B004
    is_app = call is not None and call.co_varnames[: call.co_argcount][-2:] == ("receive", "send")
    return is_app and initialiser is not None and initialiser.__code__.co_varnames[1:2] == ("app",)
