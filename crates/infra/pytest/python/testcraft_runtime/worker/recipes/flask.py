"""Flask: each route is requested through the application's test client."""

from __future__ import annotations

import re
from typing import Any

from testcraft_runtime.job import Json
from testcraft_runtime.worker import routes, spelling
from testcraft_runtime.worker.checks import Spot
from testcraft_runtime.worker.recipes import Recipe, library

_HOST = """
    def {name}():
        app = {flask@Flask}(__name__)
        app.register_blueprint({blueprint})
        return app
"""


class Flask(Recipe):
    nouns = {"Flask": "app", "FlaskClient": "client", "WrapperTestResponse": "response"}

    def add_entry_points(self) -> None:
        kit, flask = self.kit, library("flask")
        apps = []
        for name, app in routes.apps_in(kit, (flask.Flask,)):
            apps.append(app)
            if name:
                kit.add(name, {"template": spelling.symbol(kit.module.__name__, name)}, returns=kit.instance(flask.Flask))
        for name, value in list(vars(kit.module).items()) if not apps else ():
            if type(value) is flask.Blueprint:
                host = kit.helpers.define(f"app_with_{name}", _HOST, blueprint={"module": kit.module.__name__, "path": name})
                kit.add(host.__name__, {"function": kit.literals.symbol(host)}, returns=kit.instance(flask.Flask))
                apps += filter(None, [kit.attempt(host)])
        for app in apps:
            self._add_routes(app)

    def _add_routes(self, app: Any) -> None:
        client = routes.Client(library("flask.testing").FlaskClient, "query_string")
        for rule in app.url_map.iter_rules():
            path = re.sub(r"<(?:(\w+)[^:>]*:)?(\w+)>", r"{\2:\1}", rule.rule)
            for method in (method for method in routes.METHODS[:-1] if method in rule.methods):
                view = app.view_functions[rule.endpoint]
                view = getattr(getattr(view, "view_class", None), method.lower(), view)
                if self.kit.is_in_target(view):
                    routes.add_route(self.kit, client, routes.Route(method, path, view), list(app.view_functions.values()))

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
