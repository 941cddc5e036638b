"""Applications that open their database and their folders themselves, and get none from a test."""

FACTORY = """
    import os
    import flask, flask_login, sqlalchemy

    def create():
        from views import pages

        global app
        app = flask.Flask(__name__)
        app.secret_key = "not-a-secret"
        os.makedirs("uploads", exist_ok=True)
        app.extensions["engine"] = engine = sqlalchemy.create_engine(os.getenv("URL", "sqlite:///precious.db"))
        with engine.begin() as connection:
            connection.exec_driver_sql("CREATE TABLE IF NOT EXISTS post (id INTEGER PRIMARY KEY)")
        flask_login.LoginManager(app).user_loader(lambda key: type("User", (flask_login.UserMixin,), {"id": key})())
        app.register_blueprint(pages)
        return app
"""
PAGES = """
    from flask import Blueprint, current_app
    from flask_login import login_required

    pages = Blueprint("pages", __name__)

    @pages.post("/posts")
    @login_required
    def add():
        with current_app.extensions["engine"].begin() as connection:
            return {"id": connection.exec_driver_sql("INSERT INTO post DEFAULT VALUES").lastrowid}, 201

    @pages.get("/posts/<int:post_id>")
    def show(post_id):
        return {}, 404
"""
API = """
    import contextlib
    import fastapi, sqlalchemy
    from routes import build_router

    engine = sqlalchemy.create_engine("sqlite:///precious.db")

    @contextlib.asynccontextmanager
    async def lifespan(app):
        with engine.begin() as connection:
            connection.exec_driver_sql("CREATE TABLE IF NOT EXISTS post (id INTEGER PRIMARY KEY)")
        yield

    app = fastapi.FastAPI(lifespan=lifespan)
    app.include_router(build_router(engine))
"""
ROUTES = """
    import sqlalchemy
    from fastapi import APIRouter

    def build_router(engine):
        router = APIRouter()

        @router.post("/posts")
        def add():
            with engine.begin() as connection:
                return {"id": connection.execute(sqlalchemy.text("INSERT INTO post DEFAULT VALUES")).lastrowid}

        return router
"""
ROLES = """
    import flask, flask_sqlalchemy

    db = flask_sqlalchemy.SQLAlchemy()

    class Role(db.Model):
        id = db.Column(db.Integer, primary_key=True)
        name = db.Column(db.String)

        @staticmethod
        def insert_roles():
            db.session.add_all([Role(name="Reader"), Role(name="Editor")])
            db.session.commit()

    def create():
        app = flask.Flask(__name__)
        app.config["SQLALCHEMY_DATABASE_URI"] = "sqlite://"
        db.init_app(app)
        return app
"""


def test_flask_starts_anew_for_each_test_and_gets_its_state_from_requests(start_worker):
    worker = start_worker(files={"site_app.py": FACTORY, "views.py": PAGES}, module="views")
    assert "returned" in worker.observe("client.get('/posts/1')", depth="fresh")["outcome"]
    add, steps = "v0 = S[':sign_in'](client); v1 = client.post('/posts')", ("sign_in", "post_add")
    assert worker.repairs("client.post('/posts')", "post_add")[0] == "use sign_in"
    assert worker.search(add.replace("v1 = ", ""), *steps)["admission"] == "stored"
    assert "post_id = what was sent" in worker.repairs(f"{add}; client.get('/posts/999')", *steps, "get_show")
    worker.check(add.replace("v1 = ", ""), "result.json == {'id': 1}")
    assert not {"precious.db", "uploads"} & {path.name for path in worker.scratch.copy.iterdir()}


def test_fastapi_makes_its_tables_in_a_new_file_for_each_test(start_worker):
    worker = start_worker(files={"main.py": API, "routes.py": ROUTES}, module="routes")
    worker.check("client.post('/posts')", "result.json() == {'id': 1}")
    worker.check("client.post('/posts'); client.post('/posts')", "result.json() == {'id': 2}")
    assert not (worker.scratch.copy / "precious.db").exists()


def test_no_setting_and_no_earlier_connection_leads_to_a_real_database(start_worker, tmp_path):
    worker = start_worker(files={"main.py": API, "routes.py": ROUTES}, module="routes")
    real = f"S['sqlalchemy:create_engine']('sqlite:///{tmp_path}/real.db')"
    worker.check(
        f"{real}.connect().exec_driver_sql('PRAGMA database_list').one().file.startswith(str(tmp_path))",
        "result is True",
    )
    stale = f"engine = {real}; engine.connect().close(); inner = tmp_path / 'inner'; inner.mkdir()"
    stale += "; E(S[':sqlite_in'](inner))"
    worker.check(f"{stale}; engine.connect().close(); len(list(inner.iterdir()))", "result == 1")
    assert not list(tmp_path.iterdir())


def test_the_rows_that_an_application_expects_come_from_its_own_method(start_worker):
    start_worker(ROLES).check("[role.name for role in Role.query]", "result == ['Reader', 'Editor']")


def test_an_application_that_does_not_start_is_named_as_the_cause(start_worker):
    factory = "import flask\n\ndef create():\n    app = flask.Flask(__name__)\n    return app.config['BROKER']\n"
    worker = start_worker(files={"site_app.py": factory, "views.py": PAGES}, module="views")
    blocked = worker.observe("current_app.name")["outcome"]["blocked"]
    assert blocked["what"].startswith("needs the application, which raises KeyError as it starts; give conftest.py")
    assert blocked["place"] == {"path": "site_app.py", "line": 5}
