"""Flask: each route is requested through the test client of the project's own application."""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Iterator
from typing import Any

from testcraft_runtime import errors
from testcraft_runtime.protocol import Outcome, Param, Template, Type, Value
from testcraft_runtime.worker import redirects, responses, routes, templates
from testcraft_runtime.worker.application import requests, settings, trace
from testcraft_runtime.worker.application.suggestions import Suggestions
from testcraft_runtime.worker.checks import CheckCollector, ObservedValue
from testcraft_runtime.worker.helpers import Code
from testcraft_runtime.worker.literals import make
from testcraft_runtime.worker.recipes import Recipe, library
from testcraft_runtime.worker.recipes.flask import application, schemas, tokens, users, wtforms
from testcraft_runtime.worker.related import source_of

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
_CLIENT = """
    @pytest.fixture
    def {name}({app}):
        return {app}.test_client()
"""
_OWN_CLIENT = '''
    @pytest.fixture
    def {name}(client):
        """The shared client would stay signed in for later tests."""
        return client.application.test_client()
'''
_FLASHES = """
    def {name}(client):
        with client.session_transaction() as session:
            return [str(message) for _, message in session.get("_flashes", [])]
"""
_IN_SESSION = """
    def {name}(client, key, value):
        with client.session_transaction() as session:
            session[key] = value
"""
_OUTBOX = """
    @pytest.fixture(autouse=True)
    def {name}({app}, monkeypatch):
        monkeypatch.setattr({app}.extensions["mail"], "suppress", True)
        with {app}.extensions["mail"].record_messages() as sent:
            yield sent
"""
_NEEDS_A_REQUEST = re.compile(
    r"\b(request|session|current_app|g)[.\[]|\bin session\b|\b(jsonify|url_for|flash|make_response|render_template)\("
)
_TAKES_TOKENS = r"HTTPTokenAuth|jwt_required|token_required"
_READS_A_FORM = re.compile(r"request\.(form|files|values)\b|Form\b|\bform\.|['\"](form|files)['\"]")
_LIBRARIES_FOR_JSON = ("apifairy", "flask_restful", "flask_restx", "flask_smorest", "marshmallow", "webargs")
_KEYWORDS = {"query": "query_string", "body": "data", "files": "data", "headers": "headers", "auth": "auth"}
_BOOKKEEPING = ("_flashes", "_fresh", "_id", "_permanent", "csrf_token")
_MAX_MAILS = 2


def _upload(name: str, content: bytes) -> Value:
    return {"tuple": [make("io", "BytesIO", {"bytes": list(content)}), {"str": name}]}


class Flask(Recipe):
    """Adds a request for each route, and a request context for functions that are not views."""

    nouns = {"Flask": "app", "FlaskClient": "client", "FlaskCliRunner": "runner", "WrapperTestResponse": "response"}
    _app: application.Application | None = None
    _client: str | None = None
    _outbox: str | None = None
    _flashes: Any = None

    def add_tables(self) -> None:
        self._app = application.for_tests(self.builder)
        self.builder.has_application = self._app is not None
        self.builder.application_commands = self._app and self._app.value.cli

    def add_entry_points(self) -> None:
        builder, app = self.builder, self._app
        apps = [app.value] if app else self._apps_of_module()
        made = {op for each in apps for op in self._add_routes(each)}
        if builder.related.mentions(r"(from|import) flask\b"):
            self._add_request_context([view for each in apps for view in each.view_functions.values()])
        if made:
            trace.note_calls(
                library("flask.sessions").SecureCookieSessionInterface, "save_session", "session", _kept_in
            )
            mapping = library("werkzeug.datastructures").ImmutableMultiDict
            trace.note_keys(mapping, builder.literals.project.is_source, _part_of)
            headers = library("werkzeug.datastructures").EnvironHeaders
            trace.note_keys(headers, builder.literals.project.is_source, lambda _: "headers")
            wtforms.watch()
            schemas.watch()
            users.add_operations(builder, made, apps[0])
            requests.add_session_setter(builder, _IN_SESSION, _client().kind)
            has_tokens = tokens.add_operations(builder, made, apps[0])
            if not has_tokens and (not builder.sign_ins or builder.related.mentions(_TAKES_TOKENS)):
                self._add_sign_in_routes(apps[0])
            self._flashes = (
                builder.helpers.define("flashes", _FLASHES) if "flash(" in source_of(builder.module) else None
            )
        if app:
            redirects.add_config(builder, app.fixture, app.value.config)
            settings.add_keys(
                builder, app.value.config, {"attribute": (templates.value({"variable": app.fixture}), "config")}
            )
            if "mail" in app.value.extensions and builder.related.mentions(r"\bflask_mail\b"):
                self._outbox = builder.helpers.define_name("outbox", _OUTBOX, app=Code(app.fixture))
                builder.standing_fixtures.append(self._outbox)

    def _apps_of_module(self) -> list[Any]:
        builder, flask = self.builder, library("flask")
        apps = [app for _, app in routes.add_apps(builder, flask.Flask)]
        for name, value in list(vars(builder.module).items()) if not apps else ():
            if type(value) is flask.Blueprint:
                blueprint = {"module": builder.module.__name__, "path": name}
                host = builder.helpers.define(f"app_with_{name}", _HOST, blueprint=blueprint, secret=self._secret())
                builder.add_maker(host.__name__, {"function": builder.literals.symbol_of_known(host)}, flask.Flask)
                apps += filter(None, [builder.attempt(host)])
        return apps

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
        if self._app:
            app = templates.value({"variable": self._app.fixture})
        else:
            maker = builder.helpers.define_name("configured_app", _CONFIGURED, secret=self._secret())
            app = templates.call_of("", maker, entries("config", {"union": ["bool", "str", "int"]}))
        parts = {"query_string": r"\.args", "headers": "headers", "data": r"\.form"}
        context = templates.method(app, "test_request_context", **{k: entries(v, "str") for k, v in parts.items()})
        preparations.append(builder.add("request", {"template": context}, params, returns="none", manner="entered"))
        for function in helpers:
            builder.preparations.setdefault(function.line, []).extend(preparations)

    def _add_routes(self, app: Any) -> list[int]:
        builder = self.builder
        defined = {
            kind.__name__
            for kind in builder.related.classes
            if kind.__module__ == builder.module.__name__ and wtforms.is_form(kind)
        }
        found: dict[tuple[str, str, int], routes.Route] = {}
        for rule, route, functions in self._routes_of(app):
            uses_a_form = route.method == "POST" and any(defined & routes.names_used_by(each) for each in functions)
            if builder.is_in_target(route.view) or uses_a_form:
                found.setdefault((rule.endpoint, route.method, len(rule.arguments)), route)
        return [routes.add_route(builder, _client(), route) for route in found.values()]

    def _add_sign_in_routes(self, app: Any) -> None:
        others = [route for _, route, _ in self._routes_of(app) if not self.builder.is_in_target(route.view)]
        for route in routes.for_signing_in(self.builder, others):
            route.name = None  # its path says what it does
            routes.add_sign_in_route(self.builder, _client(), route)

    def _routes_of(self, app: Any) -> Iterator[tuple[Any, routes.Route, list[Any]]]:
        """Each with its rule, and the functions behind it."""
        builder = self.builder
        for rule in app.url_map.iter_rules():
            path = re.sub(r"<(?:(\w+)[^:>]*:)?(\w+)>", r"{\2:\1}", rule.rule)
            choices = {
                name: "|".join(re.findall(r"\w+", words))
                for words, name in re.findall(r"<any\((.*?)\):(\w+)>", rule.rule)
            }
            for method in (method for method in routes.METHODS if method in rule.methods):
                view = app.view_functions.get(rule.endpoint)  # a rule may only give a URL a name
                functions = routes.functions_behind(getattr(getattr(view, "view_class", None), method.lower(), view))
                own = next(filter(builder.is_in_target, functions[::-1]), None)
                own = own or next(filter(builder.literals.is_own, functions[::-1]), None)
                route = routes.Route(method, path, own, rule.endpoint.rpartition(".")[2], patterns=choices)
                route.is_json = method in ("POST", "PUT", "PATCH") and self._is_left_to_a_library(own)
                yield rule, route, functions

    def _is_left_to_a_library(self, view: object) -> bool:
        """Whether a schema or a parser reads the body, which is then JSON."""
        related = self.builder.related
        source = related.read(view) if any(name in sys.modules for name in _LIBRARIES_FOR_JSON) else None
        return (
            source is not None
            and schemas.NAMED.search(source.source) is not None
            and not related.reaches(source, _READS_A_FORM)
        )

    def add_builders(self, kind: type) -> bool:
        builder, flask = self.builder, library("flask")
        if kind.__name__ == "FlaskClient" and self._app:
            self._client = self._client_fixture(kind, self._app)
            builder.add_maker(self._client, {"fixture": self._client}, kind)
        elif kind.__name__ == "FlaskClient":
            builder.add("client", {"method": "test_client"}, returns=builder.instance(kind), receiver=flask.Flask)
        elif kind.__name__ == "FlaskCliRunner" and self._app:
            runner = templates.method(templates.value({"variable": self._app.fixture}), "test_cli_runner")
            builder.add_maker("runner", {"template": runner}, kind)
            return True
        elif kind is flask.Flask and self._app:
            builder.add_maker(self._app.fixture, {"fixture": self._app.fixture}, kind)
        return kind is flask.Flask or kind.__name__ == "FlaskClient" or _is_reached_by_request(kind)

    def _client_fixture(self, kind: type, app: application.Application) -> str:
        builder = self.builder
        if not issubclass(builder.fixture_classes.get("client", object), kind):
            return builder.helpers.define_name("client", _CLIENT, app=Code(app.fixture))
        if builder.fixtures.is_per_test("client"):
            return "client"
        builder.replaced_fixtures.add("client")
        return builder.helpers.define_name("own_client", _OWN_CLIENT)

    def revise(self, operation: Any) -> bool:
        return not _is_reached_by_request(operation.owner) and operation.function not in self._hooks

    @functools.cached_property
    def _hooks(self) -> list[Any]:
        """The functions that Flask itself calls around a request."""
        tables = ("before_request_funcs", "after_request_funcs", "url_value_preprocessors", "url_default_functions")
        return [
            hook
            for table in tables
            if self._app
            for hooks in getattr(self._app.value, table).values()
            for hook in hooks
        ]

    def type_of(self, kind: type) -> Type | None:
        return self.builder.instance(kind) if kind is library("flask").Flask else None

    def suggest(self, suggestions: Suggestions) -> None:
        wtforms.suggest(suggestions)
        schemas.suggest(suggestions)
        if _is_response(suggestions.result):
            requests.note_session(suggestions, has_grown=any(kept for kept, _ in suggestions.trace.of("session")))

    def classify(self, error: BaseException) -> Outcome | None:
        cause = None if self._app else self.builder.why_no_application
        if cause is None or not errors.message_of(error).startswith("Working outside of"):
            return None
        remedy = "" if cause["allow"] else "; give conftest.py a fixture that starts it"
        what = f"needs the application, which {cause['what']} as it starts{remedy}"
        return {"blocked": {**cause, "what": what, "path": None}}

    def hides_accident(self, result: object) -> bool:
        return _is_response(result) and getattr(result, "status_code", 0) == 500

    def add_checks(self, observed: ObservedValue) -> bool:
        if _is_response(observed.value):
            responses.add_checks(self.builder, observed, observed.attribute("json"), observed.attribute("text"))
        return _is_response(observed.value) or type(observed.value).__module__ == "flask_mail"

    def add_effect_checks(self, collector: CheckCollector) -> None:
        # A page shows its messages at once, and a redirect keeps them for the next.
        if self._flashes and self._client and any(getattr(each, "location", None) for each in collector.results):
            flashes = collector.at(self._client).through(self._flashes)
            flashes.expect_literal(essential=bool(flashes.exists and flashes.value))
        outbox = collector.at(self._outbox or "")
        for mail in (outbox.item(place) for place in range(_MAX_MAILS)):
            mail.attribute("recipients").expect_literal(essential=True)
            mail.attribute("subject").expect_literal()


def _client() -> routes.Client:
    return routes.Client(library("flask.testing").FlaskClient, _KEYWORDS, _upload)


def _part_of(mapping: object) -> str:
    held = vars(library("flask").request._get_current_object()) if library("flask").has_request_context() else {}
    return "query" if mapping is held.get("args") else "files" if mapping is held.get("files") else "body"


def _kept_in(_: object, __: object, session: Any, *___: object) -> list[str]:
    return [key for key in session if key not in _BOOKKEEPING] if session.modified else []


def _is_response(value: object) -> bool:
    return isinstance(value, library("werkzeug").Response)


def _is_reached_by_request(kind: object) -> bool:
    return isinstance(kind, type) and (issubclass(kind, library("flask.views").View) or wtforms.is_form(kind))
