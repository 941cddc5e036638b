"""Signs a user in to a Flask application, by writing into the session what its own sign-in would."""

from __future__ import annotations

import re
from typing import Any

from testcraft_runtime.worker import templates
from testcraft_runtime.worker.application.access import SignIn
from testcraft_runtime.worker.application.tables import Table
from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.helpers import Code
from testcraft_runtime.worker.recipes import library
from testcraft_runtime.worker.related import source_of

_SIGN_IN = """
    def {name}(client, user):
        with client.session_transaction() as session:
            session[{key}] = user.{value}
    {more}"""
_SIGN_IN_BY_ID = """
    def {name}(client):
        with client.session_transaction() as session:
            session["_user_id"] = {key}
"""
_ANY_USER = "1"
_REMEMBERS_A_ROW = re.compile(r"""\bsession\[['"](\w+)['"]\] = (\w+)\.(\w+)\n""")


def add_operations(builder: CatalogBuilder, requests: set[int], app: Any) -> None:
    found = _by_flask_login(builder, app) or _by_own_session(builder)
    if found:
        table, key, value = found
        # Flask-Login would drop a session that does not name its browser, unless it is permanent.
        protection = app.config.get(
            "SESSION_PROTECTION", getattr(vars(app).get("login_manager"), "session_protection", "")
        )
        more = Code("        session.permanent = True\n" * (protection == "strong"))
        helper = builder.helpers.define_name("sign_in", _SIGN_IN, key=key, value=Code(value), more=more)
        call = templates.call_of("", helper, templates.RECEIVER, templates.argument(0))
        user, client = templates.positional("user", builder.instance(table.model)), library("flask.testing").FlaskClient
        op = builder.add(
            "sign_in", {"template": call}, [user], returns="none", receiver=client, circumstance="when_signed_in"
        )
        builder.sign_ins.append(SignIn(op, table, requests))
    elif _knows_any_user(builder, app):
        helper = builder.helpers.define_name("sign_in", _SIGN_IN_BY_ID, key=_ANY_USER)
        call, client = templates.call_of("", helper, templates.RECEIVER), library("flask.testing").FlaskClient
        op = builder.add("sign_in", {"template": call}, returns="none", receiver=client, circumstance="when_signed_in")
        builder.credentials.steps.append(op)


def _knows_any_user(builder: CatalogBuilder, app: Any) -> bool:
    """Whether Flask-Login's users come from somewhere else than a table."""

    def load() -> bool:
        with app.app_context():
            return app.login_manager._user_callback(_ANY_USER) is not None

    return hasattr(app, "login_manager") and bool(builder.attempt(load))


def _by_flask_login(builder: CatalogBuilder, app: Any) -> tuple[Table, str, str] | None:
    users = [table for table in builder.tables.by_model.values() if table.has("get_id")]
    return (users[0], "_user_id", "get_id()") if users and hasattr(app, "login_manager") else None


def _by_own_session(builder: CatalogBuilder) -> tuple[Table, str, str] | None:
    sources = map(source_of, builder.literals.project.modules())
    for key, variable, attribute in (found for source in sources for found in _REMEMBERS_A_ROW.findall(source)):
        if (table := builder.tables.named(variable)) and table.column(attribute):
            return table, key, attribute
    return None
