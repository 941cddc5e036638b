"""Flask: each route is requested through the application's test client."""

from __future__ import annotations

import re
from typing import Any

from testcraft_runtime.protocol import Param, Template, Type
from testcraft_runtime.worker import routes, templates
from testcraft_runtime.worker.checks import ObservedValue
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
    """Adds a request for each route, and a request context for functions that are not views."""

    nouns = {"Flask": "app", "FlaskClient": "client", "WrapperTestResponse": "response"}

    def add_entry_points(self) -> None:
        builder, flask = self.builder, library("flask")
        apps = [app for _, app in routes.add_apps(builder, flask.Flask)]
        for name, value in list(vars(builder.module).items()) if not apps else ():
            if type(value) is flask.Blueprint:
                blueprint = {"module": builder.module.__name__, "path": name}
                host = builder.helpers.define(f"app_with_{name}", _HOST, blueprint=blueprint, secret=self._secret())
                if not builder.fixture_of(flask.Flask):
                    builder.add_maker(host.__name__, {"function": builder.literals.symbol_of_known(host)}, flask.Flask)
                apps += filter(None, [builder.attempt(host)])
        for app in apps:
            self._add_routes(app)
        if builder.related.mentions(r"(from|import) flask\b"):
            self._add_request_context([view for app in apps for view in app.view_functions.values()])

    def _secret(self) -> Code:
        return Code('    app.secret_key = "not-a-secret"\n' * self.builder.related.mentions(r"\b(session|flash)\b"))

    def _add_request_context(self, views: list[Any]) -> None:
        """For the helpers and decorators that read a request without being views."""
        builder = self.builder
        served = [source for source in map(builder.source_of, views) if source]
        helpers = [f for f in builder.related.in_target if not any(view.source in f.source for view in served)]
        helpers = [function for function in helpers if builder.related.reaches(function, _NEEDS_A_REQUEST)]
        if not helpers:
            return
        readers = builder.related.reachable_from_any(helpers)
        params: list[Param] = []

        def entries(names: str, kind: Type) -> Template:
            keys = routes.keys_read(readers, names)
            return templates.table(params, [templates.param(key, kind, required=False) for key in keys])

        preparations = []
        if stored := [templates.field(key, "str", required=False) for key in routes.keys_read(readers, "session")]:
            update = templates.call_of("flask", "session.update", templates.argument(0))
            session = templates.param("stored", {"record": stored})
            preparations.append(builder.add("session", {"template": update}, [session], returns="none"))
        # The project's own fixture knows its test database.
        if fixture := builder.fixture_of(library("flask").Flask):
            app = templates.value({"variable": fixture})
        else:
            maker = builder.helpers.define_name("configured_app", _CONFIGURED, secret=self._secret())
            app = templates.call_of("", maker, entries("config", {"union": ["bool", "str", "int"]}))
        parts = {"query_string": r"\.args", "headers": "headers", "data": r"\.form"}
        context = templates.method(app, "test_request_context", **{k: entries(v, "str") for k, v in parts.items()})
        preparations.append(builder.add("request", {"template": context}, params, returns="none", manner="entered"))
        for function in helpers:
            builder.preparations.setdefault(function.line, []).extend(preparations)

    def _add_routes(self, app: Any) -> None:
        client = routes.Client(library("flask.testing").FlaskClient, "query_string")
        views = list(app.view_functions.values())
        for rule in app.url_map.iter_rules():
            path = re.sub(r"<(?:(\w+)[^:>]*:)?(\w+)>", r"{\2:\1}", rule.rule)
            for method in (method for method in routes.METHODS[:-1] if method in rule.methods):
                view = app.view_functions.get(rule.endpoint)  # a rule may only give a URL a name
                view = getattr(getattr(view, "view_class", None), method.lower(), view)
                if self.builder.is_in_target(view):
                    routes.add_route(self.builder, client, routes.Route(method, path, view), views)

    def add_builders(self, kind: type) -> bool:
        flask = library("flask")
        if kind.__name__ == "FlaskClient":
            returns = self.builder.instance(kind)
            self.builder.add("client", {"method": "test_client"}, returns=returns, receiver=flask.Flask)
        return kind is flask.Flask or kind.__name__ == "FlaskClient"

    def type_of(self, kind: type) -> Type | None:
        return self.builder.instance(kind) if kind is library("flask").Flask else None

    def hides_accident(self, result: object) -> bool:
        return _is_response(result) and getattr(result, "status_code", 0) == 500

    def add_checks(self, observed: ObservedValue) -> bool:
        if _is_response(observed.value):
            routes.add_checks(self.builder, observed, observed.attribute("json"), observed.attribute("text"))
        return _is_response(observed.value)


def _is_response(value: object) -> bool:
    return isinstance(value, library("werkzeug").Response)
