"""Applications that know their users by a token, and the other habits of Flask's and FastAPI's that stop a request."""

import pytest

from harness import show

FASTAPI = {
    "store.py": """
        from passlib.hash import pbkdf2_sha256
        from sqlalchemy import ForeignKey, create_engine
        from sqlalchemy.orm import Mapped, Session, mapped_column, registry

        tables = registry()

        @tables.mapped_as_dataclass
        class Users:
            __tablename__ = "users"
            id: Mapped[int] = mapped_column(init=False, primary_key=True)
            password: Mapped[str]

        @tables.mapped_as_dataclass
        class Todo:
            __tablename__ = "todos"
            id: Mapped[int] = mapped_column(init=False, primary_key=True)
            owner_id: Mapped[int] = mapped_column(ForeignKey("users.id"))

        def get_session():
            yield Session(create_engine("sqlite:///precious.db"))
    """,
    "auth.py": """
        from fastapi import Depends, Header, HTTPException, Request
        from fastapi.security import OAuth2PasswordBearer

        def get_token(token: str = Depends(OAuth2PasswordBearer("token"))):
            return token

        def get_current_user(request: Request, token: str = Depends(get_token)):
            request.state.user = None
            raise HTTPException(401)

        def require_admin(request: Request, user: dict = Depends(get_current_user)):
            if user["realm"]["role"] != "owner" or request.state.user is not user:
                raise HTTPException(403)

        def verify_key(x_api_key: str = Header("")):
            raise HTTPException(401)

        def get_language(request: Request, accept_language: str = Header("en")):
            return request.headers.get("X-Language", accept_language)
    """,
    "main.py": """
        from typing import Annotated
        from fastapi import Depends, FastAPI, Query
        from fastapi.middleware.trustedhost import TrustedHostMiddleware
        from pydantic import BaseModel
        from sqlalchemy.orm import Session
        from starlette.middleware.base import BaseHTTPMiddleware
        from auth import get_current_user, get_language, require_admin, verify_key
        from store import Todo, get_session

        app = FastAPI()
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=["*.example.com", "localhost"])

        class Metrics(BaseHTTPMiddleware):
            is_registered = False

            def __init__(self, app):
                assert not Metrics.is_registered
                Metrics.is_registered = True
                super().__init__(app, lambda request, call_next: call_next(request))

        app.add_middleware(Metrics)
        app.middleware_stack = app.build_middleware_stack()

        class Page(BaseModel):
            size: int

        @app.get("/todos", dependencies=[Depends(require_admin)])
        def todos(user: dict = Depends(get_current_user), session: Session = Depends(get_session)):
            return session.query(Todo).filter(Todo.owner_id == user.get("id")).count()

        @app.get("/status", dependencies=[Depends(verify_key)])
        def status(page: Annotated[Page, Query()], language: str = Depends(get_language)):
            return [page.size, language]
    """,
}
# The package holds the blueprint under the name of its module.
FLASK = {
    "shop/__init__.py": """
        import flask, flask_jwt_extended
        from shop.orders import mail, orders

        def create_app():
            app = flask.Flask(__name__)
            app.config["JWT_SECRET_KEY"] = "long enough to sign a token without a warning"
            app.config["JWT_HEADER_TYPE"] = "Token"
            flask_jwt_extended.JWTManager(app)
            mail.init_app(app)
            app.register_blueprint(orders)
            return app
    """,
    "shop/orders.py": """
        import click, flask, flask_mail
        from flask_jwt_extended import create_access_token, get_jwt, get_jwt_identity, jwt_required
        from werkzeug.security import generate_password_hash

        orders, mail = flask.Blueprint("orders", __name__), flask_mail.Mail()

        @orders.delete("/orders")
        @jwt_required(fresh=True)
        def clear():
            claims = get_jwt()
            if not claims.get("is_admin"):
                return "", 403
            mail.send(flask_mail.Message("Cleared", ["ada@example.com"], sender="shop@example.com"))
            return {"by": get_jwt_identity()}

        @orders.post("/refresh")
        @jwt_required(refresh=True)
        def refresh():
            return {"token": create_access_token(identity=str(get_jwt_identity())), "kind": "bearer"}

        @orders.post("/join")
        def join():
            address = flask.request.json["email"]
            return {"is_valid": "@" in address}

        @orders.cli.command()
        def count():
            click.echo(flask.current_app.name)
    """,
}


@pytest.fixture(scope="module")
def fastapi(start_worker):
    return start_worker(files=FASTAPI, module="main")


@pytest.fixture(scope="module")
def flask(start_worker):
    return start_worker(files=FLASK, module="shop.orders")


def test_only_a_dependency_that_checks_credentials_is_overridden(fastapi):
    overriding = [each["name"] for each in fastapi.catalog["helpers"] if "sign_in(" in show.helper(each)]
    assert overriding == ["override_get_current_user", "override_verify_key"]
    assert "sign in with claims" in fastapi.repairs("client.get('/todos')", "get_todos")


def test_the_claims_are_those_that_the_code_reads_and_a_check_of_them_still_runs(fastapi):
    signing_in = fastapi.operation("override_get_current_user")
    assert {each["name"]: each["hints"] for each in signing_in["params"]} == {
        "role": [{"str": "user"}, {"str": "owner"}],
        "id": [{"int": 999}],
    }
    for role, status in [("user", 403), ("owner", 200)]:
        claims = {"realm": {"role": role}, "id": 1}
        fastapi.check(f"override_get_current_user({claims}); client.get('/todos')", f"result.status_code == {status}")


def test_a_request_comes_from_an_allowed_host_with_the_fields_of_its_query_model(fastapi):
    assert [name for name, _ in fastapi.operation("get_status")["route"]["fields"]] == ["size"]
    fastapi.check("override_verify_key(); client.get('/status?size=2')", "result.json() == [2, 'en']")


def test_a_password_is_stored_as_the_projects_hasher_would(fastapi):
    assert "pbkdf2_sha256" in str(fastapi.operation("Users.create")["params"][0]["hints"])


def test_code_that_takes_a_session_maker_gets_one_for_the_tests_database(start_worker):
    source = """
        from sqlalchemy.orm import sessionmaker
        from store import Users

        def count(sessions: sessionmaker):
            with sessions() as session:
                return session.query(Users).count()
    """
    worker = start_worker(source, files=FASTAPI)
    assert any("sessionmaker(session.bind, expire_on_commit=False)" in each for each in worker.operations)


def test_flask_gets_a_token_with_what_the_view_demands_and_sends_no_mail(flask):
    assert "sign in with claims" in flask.repairs("client.delete('/orders')", "delete_clear")
    assert [each["name"] for each in flask.operation("sign_in")["params"]] == ["id", "fresh", "is_admin"]
    signing_in = "sign_in(client, 7, fresh=True, additional_claims={'is_admin': True})"
    flask.check(f"{signing_in}; client.delete('/orders')", "result.json == {'by': '7'}")


def test_a_client_that_the_suite_shares_is_not_signed_in(start_worker):
    shared = """
        import pytest, shop

        @pytest.fixture(scope="session")
        def client():
            return shop.create_app().test_client()
    """
    worker = start_worker(files={**FLASK, "conftest.py": shared}, module="shop.orders")
    assert [each["form"] for each in worker.catalog["operations"] if each["name"].endswith("client")] == [
        {"fixture": "own_client"}
    ]


def test_a_refresh_token_is_sent_where_one_is_wanted_and_no_token_is_asserted(flask, start_worker):
    flask.check("send_refresh_token(client, 7); client.post('/refresh')", "result.status_code == 200")
    signed = start_worker("def token():\n    return 'eyJ' + '.'.join(['abcdefghijkl'] * 3)")
    signed.check("token()", "no eyJ")


def test_a_module_that_its_blueprint_hides_is_patched_by_itself(flask):
    assert "modules['shop.orders'], 'generate_password_hash'" in flask.helper("fast_password_hashing")


def test_a_value_in_which_a_sign_is_looked_for_is_a_text(flask):
    assert "email: str" in show.operation(
        flask.operation("post_join"), [each["name"] for each in flask.catalog["classes"]]
    )


def test_flasks_commands_run_in_its_own_runner(flask):
    assert "invoke(args=['orders', 'count'])" in "\n".join(flask.operations)
    flask.check("app.test_cli_runner().invoke(args=['orders', 'count'])", "result.output == 'shop\\n'")


def test_a_request_that_is_turned_away_is_offered_the_key_from_the_environment(start_worker):
    worker = start_worker("""
        import os, flask

        app = flask.Flask(__name__)

        @app.delete("/orders")
        def clear():
            if flask.request.headers.get("X-Token") != os.environ.get("ADMIN_TOKEN", "unset"):
                flask.abort(403)
            return {}
    """)
    case = "monkeypatch.setenv(K[0], K[1]); app.test_client().delete('/orders')"
    seen = worker.search(case, "delete_clear", constants=["ADMIN_TOKEN", "apple"])
    (shared,) = (each for each in seen["suggestions"] if each["reason"] == "headers X-Token = the variable")
    assert (shared["aim"], shared["edits"][0]["entry"]["value"]) == ("repair", {"str": "apple"})
