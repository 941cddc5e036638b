"""What requests learn from their responses, and how their assertions are proved."""

SHOP = """
    import secrets
    from flask import Flask, request
    import store

    app = Flask(__name__)

    @app.post("/orders")
    def order():
        key = secrets.token_hex()
        store.ORDERS[key] = request.form["item"]
        return {"id": key}, 201

    @app.get("/orders/<order_id>")
    def show(order_id):
        return ({"item": store.ORDERS[order_id]}, 200) if order_id in store.ORDERS else ({}, 404)
"""
FILES = {"shop.py": SHOP, "store.py": "ORDERS = {}"}
ORDER = "app.test_client().post('/orders', data={'item': 'tea'})"


def test_a_request_gets_the_key_that_it_lacks_and_the_id_of_what_another_made(start_worker):
    worker, show = start_worker(files=FILES, module="shop"), "app.test_client().get('/orders/x')"
    assert worker.repairs("app.test_client().post('/orders')", "post_order")[0].startswith("body item = ")
    assert worker.repairs(show, "get_show") == ["post to /orders/ first"]
    assert worker.repairs(f"v0 = {ORDER}; {show}", "post_order", "get_show")[0] == "order_id = id"
    assert 'setattr("store.ORDERS"' in worker.helper("orders").replace("'", '"')


def test_a_wrong_status_proves_only_the_tests_own_check(new_scratch):
    tests = f"""
        import pytest, unittest
        from shop import app

        @pytest.fixture
        def order():
            assert {ORDER}.status_code == 201

        def test_status(order): assert app.test_client().get("/nowhere").status_code == 404
        def test_vague(): assert app.test_client().get("/nowhere").status_code < 500

        class Tests(unittest.TestCase):
            def setUp(self): self.assertEqual(app.test_client().get("/nowhere").status_code, 404)
            def test_nothing(self): app.test_client().get("/nowhere")
    """
    scratch = new_scratch({**FILES, "test_shop.py": tests, "other.py": "import shop"})
    records = scratch.records(task="mutants", target="other.py", judged=["test_shop.py"], aim="assertion")
    proved = {each["id"].rpartition("::")[2]: each["asserts"] for each in records["asserts"]}
    assert proved == {"test_status": True, "test_vague": False, "test_nothing": False}


def test_a_fixture_that_has_failed_under_a_mutant_serves_the_next_case(start_worker):
    conftest = "import pytest, subject\n\n@pytest.fixture\ndef greeting():\n    return [subject.greet('ada')]\n"
    worker = start_worker("def greet(name):\n    return 'Hello, ' + name\n", files={"conftest.py": conftest})
    worker.observe("greet(greeting[0])", mutants=list(range(len(worker.catalog["mutants"]))))
    worker.check("greet(greeting[0])", "result == 'Hello, Hello, ada'")


def test_a_factory_keeps_its_usual_settings_and_a_scoped_session_gets_the_tests_database(start_worker):
    source = """
        import flask
        from sqlalchemy import Column, Integer, create_engine, orm

        SETTINGS = {"URL": "sqlite:///precious.db"}
        Base, Session = orm.declarative_base(), orm.scoped_session(orm.sessionmaker())

        class Visit(Base):
            __tablename__ = "visit"
            id = Column(Integer, primary_key=True)

        def create(config=None):
            from views import pages

            if config is None:
                config = SETTINGS
            app = flask.Flask(__name__)
            app.config.update(config)
            Session.configure(bind=create_engine(app.config["URL"]))
            app.register_blueprint(pages)
            app.teardown_request(lambda _: Session.remove())
            return app
    """
    views = """
        from flask import Blueprint
        from subject import Session, Visit

        pages = Blueprint("pages", __name__)

        @pages.get("/visits")
        def visits():
            return {"count": Session.query(Visit).count()}
    """
    worker = start_worker(source, files={"views.py": views}, module="views")
    worker.check("session.add(Visit()); session.commit(); client.get('/visits')", "result.json == {'count': 1}")


def test_a_mounted_application_is_reached_under_its_prefix(start_worker):
    main = "import fastapi, admin\napp = fastapi.FastAPI()\napp.mount('/admin', admin.build())"
    admin = """
        from fastapi import APIRouter

        def build():
            router = APIRouter()
            router.get("/users/{name}")(user)
            return router

        def user(name: str):
            return name.title()
    """
    worker = start_worker(files={"main.py": main, "admin.py": admin}, module="admin")
    assert "self.get(/admin/users/<name>" in "\n".join(worker.operations)


def test_the_search_uses_the_first_variant_of_a_parametrized_fixture(start_worker):
    conftest = """
        import pytest

        @pytest.fixture(params=[pytest.param("ada", id="first"), "bob"], scope="session")
        def name(request):
            return request.param

        @pytest.fixture
        def guest(name):
            return [name]
    """
    worker = start_worker("def greet(names):\n    return 'Hello, ' + names[0]\n", files={"conftest.py": conftest})
    worker.check("greet(guest)", "result == 'Hello, ada'")


def test_a_refusal_is_checked_by_the_projects_own_words(start_worker):
    worker = start_worker("""
        import fastapi, pydantic

        app = fastapi.FastAPI()

        class Parcel(pydantic.BaseModel):
            grams: int

            @pydantic.field_validator("grams")
            def is_positive(cls, grams):
                raise ValueError("a parcel weighs something")

        @app.post("/quotes")
        def quote(parcel: Parcel): ...
    """)
    post = "S['fastapi.testclient:TestClient'](app).post('/quotes', json={})"
    worker.check(post, "no required")
    worker.check(
        post.replace("{}", "{'grams': 0}"), "result.json()['detail'][0]['msg'] contains 'a parcel weighs something'"
    )


def test_middleware_is_sent_the_header_that_it_reads(start_worker):
    worker = start_worker("""
        from starlette.datastructures import Headers

        class Origins:
            def __init__(self, app):
                self.app = app

            async def __call__(self, scope, receive, send):
                headers = Headers(scope=scope)
                self.origin = headers.get("origin")
                await self.app(scope, receive, send)
    """)
    case = "client = S['starlette.testclient:TestClient'](Origins(S[':hello_app'])); client.get('/')"
    suggestions = worker.search(case, "Origins", "Origins.get")["suggestions"]
    assert any(each["reason"].startswith("headers origin") for each in suggestions)
