"""Reaches Django's views by requests, and gives a request to the functions that no route leads to."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import Any

from testcraft_runtime.mutation import class_guards
from testcraft_runtime.protocol import Param, Template, Type, Value
from testcraft_runtime.worker import routes, templates
from testcraft_runtime.worker.application import trace
from testcraft_runtime.worker.application.forms import Inputs
from testcraft_runtime.worker.builder import CatalogBuilder, Operation
from testcraft_runtime.worker.helpers import Code
from testcraft_runtime.worker.literals import make
from testcraft_runtime.worker.recipes import library
from testcraft_runtime.worker.recipes.django import urls
from testcraft_runtime.worker.recipes.django.classes import is_a, is_form, is_model, is_serializer
from testcraft_runtime.worker.recipes.django.urls import Url
from testcraft_runtime.worker.related import source_of

_API_CLIENT = """
    @pytest.fixture
    def {name}():
        return {rest_framework.test@APIClient}()
"""
_REQUEST = """
    def {name}(user=None, query=None, data=None):
        factory = {django.test@RequestFactory}()
        request = factory.get("/", query) if data is None else factory.post("/", data)
        request.user = user or {anonymous}
        request.session = {{}}
    {messages}    return request
"""
_MESSAGES = """
    def {name}(response):
        return [str(message) for message in {django.contrib.messages@get_messages}(response.wsgi_request)]
"""
_TAKES_A_POST = r"POST|\bpost\b|FILES|request\.(body|method)"
_READS_THE_BODY = re.compile(r"request\.data")
_MAX_ROUTES = 80


def _upload(name: str, content: bytes) -> Value:
    return make("django.core.files.uploadedfile", "SimpleUploadedFile", {"str": name}, {"bytes": list(content)})


class Views:
    """The routes that run the module's code."""

    def __init__(self, builder: CatalogBuilder) -> None:
        self._builder = builder
        self.requests: dict[type, set[int]] = {}  # by the class of the client
        self.messages_of: Any = None

    @functools.cached_property
    def served(self) -> list[tuple[Url, str, Any]]:
        """Each with a method, and with the module's function that it is likeliest to run."""
        builder = self._builder
        has_routes = getattr(library("django.conf").settings, "ROOT_URLCONF", None)
        if not has_routes or not re.search(r"request|View|Form|Serializer|Admin|Feed", source_of(builder.module)):
            return []
        known = builder.start(urls.listed) or []
        own = [found for url in known for found in self._served_by(url)]
        if not builder.api and any(view or self._is_guarded(url) for url, _, view in own):
            own = [(url, method, view) for url, method, view in own if view or self._is_guarded(url)]
        own = sorted(own, key=lambda each: each[2] is None) if len(own) > _MAX_ROUTES else own
        return own[:_MAX_ROUTES] or list(self._using_forms(known))[: routes.MAX_RELATED_ROUTES]

    def _is_guarded(self, url: Url) -> bool:
        """A view with no code of its own still has mutants if it has a guard."""
        return any(base.__module__ == class_guards.__name__ for base in getattr(url.owner, "__mro__", ()))

    def _served_by(self, url: Url) -> Iterator[tuple[Url, str, Any]]:
        builder, owner = self._builder, url.owner or type(url.callback)
        bases = [base for base in owner.__mro__ if base.__module__ == builder.module.__name__]
        members = [member for base in bases for member in vars(base).values() if builder.is_in_target(member)]
        for method, functions in url.handlers().items():
            own = [function for function in functions if builder.is_in_target(function)]
            is_plain = url.owner is None or hasattr(url.callback, "model_admin")
            if (own or bases) and (not is_plain or self._takes(method, own, is_admin=url.owner is not None)):
                yield url, method, next(iter([*own, *members]), None)

    def _takes(self, method: str, functions: list[Any], *, is_admin: bool) -> bool:
        sources = list(filter(None, map(self._builder.source_of, functions)))
        if method == "GET":
            return not any("require_POST" in each.source for each in sources)
        pattern = re.compile(_TAKES_A_POST if method == "POST" else rf"""['"]{method}['"]""")
        return (is_admin and method == "POST") or any(self._builder.related.reaches(each, pattern) for each in sources)

    def _using_forms(self, known: list[Url]) -> Iterator[tuple[Url, str, Any]]:
        """For a module of forms or serializers, the project's views that name one, or else those beside it."""
        builder, home = self._builder, self._builder.module.__name__
        kinds = [
            kind
            for kind in builder.related.classes
            if kind.__module__ == home and (is_form(kind) or is_serializer(kind))
        ]
        names, beside, is_named = {kind.__name__ for kind in kinds}, [], False
        for url in known if kinds else ():
            held = [getattr(url.owner, name, None) for name in ("form_class", "serializer_class", "form")]
            for method, functions in url.handlers().items():
                uses_one = any(each in kinds for each in held) or any(
                    names & routes.names_used_by(each) for each in functions
                )
                if uses_one and (method == "POST" or (url.is_api and method != "DELETE")):
                    is_named = True
                    yield url, method, None
                elif url.is_api and url.owner.__module__.partition(".")[0] == home.partition(".")[0]:
                    beside.append((url, method, None))
        yield from () if is_named or not any(map(is_serializer, kinds)) else beside

    def add_requests(self) -> None:
        builder = self._builder
        for url, method, view in self.served:
            client = self._client(url)
            route = routes.Route(method, url.path, view, patterns=url.patterns)
            route.is_json = url.is_api and self._takes_json(url, method, view)
            if url.name and self._is_reversed(url):
                route.name, route.address = url.name.rpartition(":")[2], functools.partial(_reversed, url.name)
            self.requests.setdefault(client.kind, set()).add(routes.add_route(builder, client, route))
        if self.served and library("django.apps").apps.is_installed("django.contrib.messages"):
            self.messages_of = builder.helpers.define("messages_of", _MESSAGES)

    def watch_keys(self) -> None:
        if self._builder.is_application:
            trace.note_calls(library("django.core.handlers.wsgi").WSGIRequest, "__init__", "request")
            mapping = library("django.utils.datastructures").MultiValueDict
            is_own = self._builder.literals.project.is_source
            trace.note_keys(mapping, is_own, _part_of)
            trace.note_keys(library("django.http.request").HttpHeaders, is_own, lambda _: "headers")

    def _takes_json(self, url: Url, method: str, view: object) -> bool:
        source = self._builder.source_of(view)
        if method == "DELETE" and not (source and self._builder.related.reaches(source, _READS_THE_BODY)):
            return False
        has_parser = any("JSON" in parser.__name__ for parser in url.owner.parser_classes)
        return has_parser and not (source and re.search("FILES|MultiPart", source.source))

    def _is_reversed(self, url: Url) -> bool:
        """Whether the name leads back to this route, since several may share one."""
        names, site = re.findall(r"\{(\w+)\}", url.path), library("django.urls")
        arguments = [routes.samples_for(name, url.patterns.get(name))[0] for name in names]
        spelled = url.path.format(**dict(zip(names, arguments)))
        return bool(self._builder.attempt_quickly(lambda: site.reverse(url.name, args=arguments) == spelled))

    def _client(self, url: Url) -> routes.Client:
        keywords = {"query": "data", "body": "data", "files": "data"}
        keywords.update({"headers": "headers"} if library("django").VERSION >= (4, 2) else {})
        kind = library("rest_framework.test").APIClient if url.is_api else library("django.test").Client
        as_json = {"format": "json"} if url.is_api else {"content_type": "application/json"}
        query = "query_params" if library("django").VERSION >= (5, 1) else None
        return routes.Client(kind, keywords, _upload, ("data", as_json), query)

    def request_type(self) -> Type:
        return self._builder.instance(library("django.core.handlers.wsgi").WSGIRequest)

    def add_builders(self, kind: type) -> bool:
        builder, name = self._builder, f"{kind.__module__}.{kind.__name__}"
        if name == "django.test.client.Client":
            if builder.fixtures.has("client"):
                builder.add_maker("client", {"fixture": "client"}, kind)
            else:
                builder.add_constructor(kind, is_inert=True)
        elif name == "rest_framework.test.APIClient":
            is_known = builder.fixture_classes.get("api_client") is kind
            fixture = "api_client" if is_known else builder.helpers.define_name("api_client", _API_CLIENT)
            builder.add_maker(fixture, {"fixture": fixture}, kind)
        elif name == "django.core.handlers.wsgi.WSGIRequest":
            self._add_request_maker(kind)
        elif name == "django.template.context.Context":
            params: list[Param] = []
            entries = templates.table(params, [templates.param("request", self.request_type())])
            builder.add_maker(
                "Context", {"template": templates.call_of("django.template", "Context", entries)}, kind, params
            )
        elif name == "django.http.response.HttpResponse":
            builder.add_constructor(kind, is_inert=True)
        else:
            return self._is_view(kind)
        return True

    def _add_request_maker(self, kind: type) -> None:
        builder, apps = self._builder, library("django.apps").apps
        has_users = apps.is_installed("django.contrib.auth")
        anonymous = (
            [{"module": "django.contrib.auth.models", "path": "AnonymousUser"}, Code("()")]
            if has_users
            else Code("None")
        )
        storage = {"module": "django.contrib.messages.storage.cookie", "path": "CookieStorage"}
        messages = (
            [Code("    request._messages = "), storage, Code("(request)\n")]
            if builder.related.mentions(r"\bmessages\.")
            else []
        )
        helper = builder.helpers.define("make_request", _REQUEST, anonymous=anonymous, messages=messages)
        params: list[Param] = [templates.param(name, "suggested", required=False) for name in ("query", "data")]
        if has_users and (user := library("django.contrib.auth").get_user_model()) in builder.tables.by_model:
            params.append(templates.usual("user", builder.instance(user)))
        op = builder.add_maker("make_request", {"function": builder.literals.symbol_of_known(helper)}, kind, params)
        builder.inputs[op] = Inputs({"query": 0, "body": 1, "files": 1}, _upload)

    def _is_view(self, kind: object) -> bool:
        """A view's class, or a mixin of one, which only a request should reach."""
        is_served = any(url.owner and kind in url.owner.__mro__[:-1] for url, _, _ in self.served)
        is_framework = is_a(kind, "django.views", "View") or is_a(
            kind, "django.contrib.admin.options", "BaseModelAdmin"
        )
        return (is_served or is_framework) and not is_model(kind)

    def revise(self, operation: Operation) -> bool:
        """What a view hands its request to is tested through the view."""
        builder = self._builder
        views = [source for _, _, view in self.served if (source := builder.source_of(view))]
        takes_request = any(param["name"] == "request" for param in operation.described["params"])
        is_reached = takes_request and builder.source_of(operation.function) in builder.related.reachable_from_any(
            views
        )
        return not is_reached and not self._is_view(operation.owner)


def _part_of(mapping: object) -> str:
    requests = [request for request, _ in trace.Current.trace.of("request")] if trace.Current.trace else []
    if any(mapping is vars(request).get("GET") for request in requests):
        return "query"
    return "body" if type(mapping).__name__ == "QueryDict" else "files"


def _reversed(name: str, arguments: list[Template]) -> Template:
    given: dict[str, Template] = {"args": {"list": arguments}} if arguments else {}
    return templates.call_of("django.urls", "reverse", templates.text(name), **given)
