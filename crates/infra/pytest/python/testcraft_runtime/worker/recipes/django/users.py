"""Signs Django's users in, grants them permissions, and makes the tokens that Django mails to them."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

from testcraft_runtime.protocol import Template, Value
from testcraft_runtime.worker import templates
from testcraft_runtime.worker.application import trace
from testcraft_runtime.worker.application.access import SignIn
from testcraft_runtime.worker.application.requests import add_session_setter
from testcraft_runtime.worker.application.suggestions import Edits, Suggestions, derived, local
from testcraft_runtime.worker.application.tables import Table
from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.recipes import library

_FAST_HASHING = """
    @pytest.fixture(autouse=True)
    def {name}():
        with {django.test@override_settings}(PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"]):
            yield
"""
_IN_SESSION = """
    def {name}(client, key, value):
        session = client.session
        session[key] = value
        session.save()
"""
_GRANT, _SIGN_OUT = "grant", "logout"


def add_operations(builder: CatalogBuilder, requests: dict[type, set[int]]) -> None:
    users = _users(builder)
    if users is None:
        return
    settings, user = library("django.conf").settings, templates.positional("user", builder.instance(users.model))
    for client, operations in requests.items():
        method = "force_authenticate" if hasattr(client, "force_authenticate") else "force_login"
        if method == "force_authenticate" or library("django.apps").apps.is_installed("django.contrib.sessions"):
            op = builder.add(
                method, {"method": method}, [user], returns="none", receiver=client, circumstance="when_signed_in"
            )
            builder.sign_ins.append(SignIn(op, users, operations))
    if library("django.test").Client in requests and library("django.apps").apps.is_installed(
        "django.contrib.sessions"
    ):
        add_session_setter(builder, _IN_SESSION, library("django.test").Client)
    inherited = builder.fixture_values.get("client") if builder.inheritance.bases else None
    if (plain := library("django.test").Client) in requests and getattr(inherited, "cookies", None):
        builder.add(_SIGN_OUT, {"method": _SIGN_OUT}, returns="none", receiver=plain, circumstance="when_signed_out")
    if hasattr(users.model, "user_permissions"):
        permission = templates.call_of(
            "django.contrib.auth.models", "Permission.objects.get", codename=templates.argument(1)
        )
        grant = templates.method({"attribute": (templates.argument(0), "user_permissions")}, "add", permission)
        params = [user, templates.param("permission", "suggested")]
        builder.add(_GRANT, {"template": grant}, params, returns="none", circumstance="with_permission")
        _watch_permissions()
    password = users.column("password")
    is_fast = "MD5" in settings.PASSWORD_HASHERS[0] or builder.inheritance.decorator_for(builder.inheritance.bases)
    if password and password.is_usual and not is_fast:
        builder.standing_fixtures.append(builder.helpers.define_name("fast_password_hasher", _FAST_HASHING))


def _users(builder: CatalogBuilder) -> Table | None:
    is_installed = library("django.apps").apps.is_installed("django.contrib.auth")
    return builder.tables.by_model.get(library("django.contrib.auth").get_user_model()) if is_installed else None


def _watch_permissions() -> None:
    models = library("django.contrib.auth.models")
    has_permission = models._user_has_perm

    def noting(user: Any, permission: str, obj: object) -> bool:
        is_held = bool(has_permission(user, permission, obj))
        if not is_held:
            trace.note("permission", (user.pk, permission.rpartition(".")[2]))
        return is_held

    models._user_has_perm = noting


def suggest_signing_out(suggestions: Suggestions) -> None:
    """Where a base class signs in, no request would come from a stranger."""
    builder = suggestions.builder
    if builder.inheritance.bases and suggestions.act in builder.inputs:
        for op, operation in enumerate(builder.operations):
            if operation.described["form"] == {"method": _SIGN_OUT} and suggestions.step_of(op) is None:
                edits = Edits(suggestions)
                edits.add(op)
                suggestions.offer("sign out", "variation", edits)


def suggest_permissions(suggestions: Suggestions) -> None:
    builder, lacking = suggestions.builder, suggestions.trace.of("permission")
    grant = (
        next((op for op, each in enumerate(builder.operations) if each.described["name"] == _GRANT), None)
        if lacking
        else None
    )
    is_denied = suggestions.admission == "denied"
    # A page asks for many, to choose what it shows. The first is the one that guards it.
    for (key, codename), lines in [each for place, each in enumerate(lacking) if each[1] or (is_denied and not place)]:
        for row in (row for row in suggestions.rows(_users(builder)) if row.key == key and grant is not None):
            edits = Edits(suggestions)
            edits.add(grant, [(0, local(row.step)), (1, {"str": codename})])  # type: ignore[arg-type]
            suggestions.offer(f"grant {codename}", "repair" if is_denied else "variation", edits, lines)


def values_for(builder: CatalogBuilder, key: str, table: Table, row: Value) -> Iterator[tuple[str, Value]]:
    if "django.contrib.auth" not in sys.modules or table is not _users(builder):
        return
    user = templates.argument(0)
    if key in ("uid", "uidb64"):
        as_bytes = templates.call_of("django.utils.encoding", "force_bytes", {"attribute": (user, "pk")})
        yield "uid", derived(templates.call_of("django.utils.http", "urlsafe_base64_encode", as_bytes), row)
    elif key == "token":
        made: Template = templates.call_of("django.contrib.auth.tokens", "default_token_generator.make_token", user)
        yield "token", derived(made, row)
