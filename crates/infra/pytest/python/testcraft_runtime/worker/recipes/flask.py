"""Flask: each route is requested through the application's test client."""

from __future__ import annotations

import re
from typing import Any

from testcraft_runtime.job import Json
from testcraft_runtime.worker import routes, spelling
from testcraft_runtime.worker.checks import Spot
from testcraft_runtime.worker.helpers import Code
from testcraft_runtime.worker.recipes import Recipe, library

_HOST = """
    def {name}():
        app = {flask@Flask}(__name__)
    {secret}    app.register_blueprint({blueprint})
        return app
"""
_CONFIGURED = """
    def {name}(config=()):
        app = {flask@Flask}(__name__)
    {secret}    app.config.update(config)
        return app
"""
_NEEDS_A_REQUEST = re.compile(
    r"\b(request|session|current_app|g)[.\[]|\bin session\b|\b(jsonify|url_for|flash|make_response)\("
)


class Flask(Recipe):
    nouns = {"Flask": "app", "FlaskClient": "client", "WrapperTestResponse": "response"}

    def add_entry_points(self) -> None:
        kit, flask = self.kit, library("flask")
        apps = []
        for name, app in routes.apps_in(kit, (flask.Flask,)):
            apps.append(app)
            if name:
                kit.add(
                    name, {"template": spelling.symbol(kit.module.__name__, name)}, returns=kit.instance(flask.Flask)
                )
        for name, value in list(vars(kit.module).items()) if not apps else ():
            if type(value) is flask.Blueprint:
                host = kit.helpers.define(
                    f"app_with_{name}",
                    _HOST,
                    blueprint={"module": kit.module.__name__, "path": name},
                    secret=self._secret(),
                )
                if not kit.fixture_of(flask.Flask):
                    kit.add(host.__name__, {"function": kit.literals.symbol(host)}, returns=kit.instance(flask.Flask))
                apps += filter(None, [kit.attempt(host)])
        for app in apps:
            self._add_routes(app)
        if kit.near.mentions(r"(from|import) flask\b"):
            self._add_request_context([view for app in apps for view in app.view_functions.values()])

    def _secret(self) -> Code:
        return Code('    app.secret_key = "not-a-secret"\n' * self.kit.near.mentions(r"\b(session|flash)\b"))

    def _add_request_context(self, views: list[Any]) -> None:
        """For the helpers and decorators that read a request without being views."""
        kit = self.kit
        served = [source for source in map(kit.source_of, views) if source]
        helpers = [f for f in kit.near.own if not any(view.source in f.source for view in served)]
        helpers = [f for f in helpers if any(_NEEDS_A_REQUEST.search(other.source) for other in kit.near.reach(f))]
        if not helpers:
            return
        readers = list(dict.fromkeys(other for function in helpers for other in kit.near.reach(function)))
        params: list[Json] = []

        def entries(names: str, kind: Json) -> Json:
            keys = routes.keys_read(readers, names)
            params.extend(spelling.param(key, kind, required=False) for key in keys)
            return {
                "dict": [[key, spelling.argument(index)] for index, key in enumerate(keys, len(params) - len(keys))]
            }

        preparations = []
        stored = [spelling.field(key, "str", required=False) for key in routes.keys_read(readers, "session")]
        if stored:
            update = spelling.call(spelling.symbol("flask", "session.update"), spelling.argument(0))
            preparations.append(
                kit.add("session", {"template": update}, [spelling.param("stored", {"record": stored})], returns="none")
            )
        # The project's own fixture knows its test database.
        if fixture := kit.fixture_of(library("flask").Flask):
            app = spelling.value({"variable": fixture})
        else:
            maker = kit.literals.symbol(kit.helpers.define("configured_app", _CONFIGURED, secret=self._secret()))
            app = spelling.call(spelling.value({"name": maker}), entries("config", {"union": ["bool", "str", "int"]}))
        parts = {"query_string": r"\.args", "headers": "headers", "data": r"\.form"}
        context = spelling.call(
            spelling.attribute(app, "test_request_context"), **{k: entries(v, "str") for k, v in parts.items()}
        )
        preparations.append(kit.add("request", {"template": context}, params, returns="none", manner="entered"))
        for function in helpers:
            kit.preparations.setdefault(function.line, []).extend(preparations)

    def _add_routes(self, app: Any) -> None:
        client = routes.Client(library("flask.testing").FlaskClient, "query_string")
        for rule in app.url_map.iter_rules():
            path = re.sub(r"<(?:(\w+)[^:>]*:)?(\w+)>", r"{\2:\1}", rule.rule)
            for method in (method for method in routes.METHODS[:-1] if method in rule.methods):
                view = app.view_functions.get(rule.endpoint)  # a rule may only give a URL a name
                view = getattr(getattr(view, "view_class", None), method.lower(), view)
                if self.kit.is_in_target(view):
                    routes.add_route(
                        self.kit, client, routes.Route(method, path, view), list(app.view_functions.values())
                    )

    def add_builders(self, kind: type) -> bool:
        flask = library("flask")
        if kind.__name__ == "FlaskClient":
            self.kit.add("client", {"method": "test_client"}, returns=self.kit.instance(kind), receiver=flask.Flask)
        return kind is flask.Flask or kind.__name__ == "FlaskClient"

    def type_of(self, kind: type) -> Json:
        return self.kit.instance(kind) if kind is library("flask").Flask else None

    def hides_accident(self, result: object) -> bool:
        return _is_response(result) and getattr(result, "status_code", 0) == 500

    def look_at(self, spot: Spot) -> bool:
        if _is_response(spot.value):
            routes.look_at(self.kit, spot, spot.attribute("json"), spot.attribute("text"))
        return _is_response(spot.value)


def _is_response(value: object) -> bool:
    return isinstance(value, library("werkzeug").Response)
