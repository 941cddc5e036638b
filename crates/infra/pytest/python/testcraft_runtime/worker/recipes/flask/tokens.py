"""Signs in to an application that uses Flask-JWT-Extended, with a token such as its own sign-in would make."""

from __future__ import annotations

import re
from typing import Any

from testcraft_runtime.protocol import Template
from testcraft_runtime.worker import templates
from testcraft_runtime.worker.application.claims import Claims, keys_read
from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.helpers import Code
from testcraft_runtime.worker.literals import name
from testcraft_runtime.worker.recipes import library
from testcraft_runtime.worker.related import source_of

_SIGN_IN = """
    @pytest.fixture
    def {name}(monkeypatch):
        def send(client, identity, **options):
    {context}token = {create}({identity}, **options)
            monkeypatch.setitem(client.environ_base, {header}, {scheme}token)

        return send
"""
_IN_CONTEXT = "        with client.application.app_context():\n            "
_MAKES_A_TOKEN = re.compile(r"create_access_token\(\s*(?:identity=)?(str\()?(?:\w+\.|\w+\[.)?(\w*id|\w*name|email)\b")
_HOLDS_THE_CLAIMS = re.compile(r"(\w+) = get_jwt\(\)\n")
_READS_A_CLAIM = re.compile(r"""get_jwt\(\)(?:\.get\(|\[)['"](\w+)""")
_STANDARD_CLAIMS = ("sub", "jti", "exp", "iat", "nbf", "type", "fresh", "csrf")


def add_operations(builder: CatalogBuilder, requests: set[int], app: Any) -> bool:
    """Says whether the application takes such tokens in a header."""
    if "flask-jwt-extended" not in app.extensions or "headers" not in app.config["JWT_TOKEN_LOCATION"]:
        return False
    views = {op: builder.related.read(builder.operations[op].function) for op in requests}
    refreshing = {op for op, view in views.items() if view and "refresh=True" in view.source}
    for kind, served in (("access", requests - refreshing), ("refresh", refreshing)):
        if served:
            _add_operation(builder, app, kind, Claims(builder, served))
    return True


def _add_operation(builder: CatalogBuilder, app: Any, kind: str, claims: Claims) -> None:
    takes_a_row = builder.literals.is_own(app.extensions["flask-jwt-extended"]._user_identity_callback)
    sources = map(source_of, builder.literals.project.modules())
    as_text, key = next((found for source in sources for found in _MAKES_A_TOKEN.findall(source)), ("str(", "id"))
    row = claims.user() if takes_a_row else None
    options: dict[str, Template] = {}
    identity = row or claims.value(key)
    if kind == "access" and builder.related.mentions(r"jwt_required\(.*fresh=True"):
        options["fresh"] = claims.value("fresh")
    if keys := _claims_read(builder):
        options["additional_claims"] = claims.dictionary(keys)
    has_context = builder.attempt_in_case(lambda _: library("flask").has_app_context(), builder.standing_fixtures)
    helper = builder.helpers.define_name(
        "sign_in" if kind == "access" else "send_refresh_token",
        _SIGN_IN,
        context=Code(" " * 8 if has_context else _IN_CONTEXT),
        header=f"HTTP_{app.config['JWT_HEADER_NAME'].upper().replace('-', '_')}",
        scheme=[f"{scheme} ", Code(" + ")] if (scheme := app.config["JWT_HEADER_TYPE"]) else [],
        create=name("flask_jwt_extended", f"create_{kind}_token"),
        identity=Code("str(identity)" if as_text and not row else "identity"),
    )
    call = templates.call(templates.value({"variable": helper}), templates.RECEIVER, identity, **options)
    claims.add_operation(helper, call, receiver=library("flask.testing").FlaskClient)


def _claims_read(builder: CatalogBuilder) -> list[tuple[str, ...]]:
    related = builder.related
    holders = [(each, holder) for each in related.functions for holder in _HOLDS_THE_CLAIMS.findall(each.source)]
    keys = [*keys_read(related, holders), *((key,) for key in _READS_A_CLAIM.findall(related.source))]
    return [way for way in dict.fromkeys(keys) if way[0] not in _STANDARD_CLAIMS]
