"""For each recipe: the operations that it adds to the catalog, and the checks that it gives a case."""

import functools
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parents[5] / "fixtures"

STANDARD = """
    import argparse, sqlite3

    SCHEMA = "CREATE TABLE notes (title TEXT)"

    def main(argv=None):
        parser = argparse.ArgumentParser()
        greet = parser.add_subparsers(required=True).add_parser("greet")
        greet.add_argument("--times", type=int, default=1)
        greet.add_argument("--config", default="app.ini")
        print("hi" * parser.parse_args(argv).times)

    def loud():
        parser = argparse.ArgumentParser()
        parser.add_argument("--loud", action="store_true")
        return parser.parse_args().loud

    def add_note(connection, title):
        connection.execute("INSERT INTO notes VALUES (?)", (title,))

    def create(path):
        with sqlite3.connect(path) as connection:
            connection.execute(SCHEMA)
            add_note(connection, "first")
"""
BLUEPRINT = """
    from flask import Blueprint, current_app

    bp = Blueprint("notes", __name__)

    def owner():
        return current_app.config["OWNER"].upper()

    @bp.get("/")
    def index():
        return "<br>" * 40 + "<p>%s</p>" % "Welcome back."
"""
OWN_APP = """
    import flask, pytest, subject

    @pytest.fixture
    def app():
        app = flask.Flask("notes")
        app.register_blueprint(subject.bp)
        app.config["OWNER"] = "ada"
        return app
"""
HTTPX = """
    import httpx

    def stock(url):
        response = httpx.get(url)
        try:
            response.raise_for_status()
        except httpx.HTTPError:
            return "failed"
        return response.status_code
"""
OWN_DATABASE = "import pytest\n\n@pytest.fixture(scope='session')\ndef django_db_setup():\n    pass\n"


def files_of(name):
    paths = [path for path in (FIXTURES / name).rglob("*") if path.suffix in (".py", ".ini")]
    return {str(path.relative_to(FIXTURES / name)): path.read_text() for path in paths}


def joined(*names):
    """Modules of `fixtures/frameworks` as one, which spares each the start of a worker."""
    return "".join(files_of("frameworks")[f"{name}.py"] for name in names)


SUBJECTS = {
    "standard": {"source": STANDARD},
    "flask_and_click": {"source": joined("pages", "commands")},
    "own_app": {"source": BLUEPRINT, "files": {"conftest.py": OWN_APP}},
    "httpx": {"source": HTTPX},
    "fastapi": {"source": joined("api")},
    "sqlalchemy": {"source": joined("people")},
    "arrays": {"source": joined("figures")},
    "django": {"files": files_of("library_site"), "module": "library.views"},
    "own_database": {"files": {**files_of("library_site"), "conftest.py": OWN_DATABASE}, "module": "library.views"},
}


@pytest.fixture(scope="module")
def worker_for(start_worker):
    return functools.cache(lambda subject: start_worker(**SUBJECTS[subject]))


@pytest.mark.parametrize(
    ("subject", "part"),
    [
        (
            "standard",
            "main.greet(times?: int, config: one_of(tmp_path / 'app.ini') | path) as main(['greet', --times <",
        ),
        ("standard", "as monkeypatch.setattr('sys.argv', ['program', --loud <loud>]); loud()"),
        ("standard", "function add_note(connection: Connection, title: str)"),
        ("flask_and_click", "greet(name: str, loud?: bool) as self.invoke(main, ['greet', <name>, --loud <loud>])"),
        ("flask_and_click", "body: {title: str}, headers?: suggested, auth?: suggested) as self.post(/pages/<number>"),
        ("flask_and_click", "configured_app({}).test_request_context(headers={'Accept-Language': <Accept-Language>})"),
        ("flask_and_click", "function app_with_pages()"),
        ("own_app", "as app.test_request_context()"),
        ("httpx", "at httpx.get sets ['return_value.status_code', 'return_value.raise_for_status.side_effect'"),
        ("fastapi", "construct Parcel(code: one_of('AB1234', 'BC2345', 'CD3456') | str, grams: int)"),
        ("fastapi", "as self.post(/quotes, params={'express': <express>}, json=<body>, "),
        ("sqlalchemy", "as stored(session, Person(name=<name>))"),
        ("sqlalchemy", "as self.get(/people/<person_id>, "),
        ("arrays", "function centred(values: ndarray"),
        ("arrays", "as DataFrame({'price': <price>, 'quantity': <quantity>, 'region': <region>})"),
        ("django", "as self.get(/books/<number>/, "),
    ],
)
def test_operations(worker_for, subject, part):
    assert part in "\n".join(worker_for(subject).operations)


@pytest.mark.parametrize(
    ("subject", "name", "part"),
    [
        ("standard", "connection", "connection.executescript(SCHEMA)"),
        ("sqlalchemy", "session", '"sqlite://"'),
        ("sqlalchemy", "client", "monkeypatch.setitem(app.dependency_overrides, connect, lambda: session)"),
    ],
)
def test_fixtures(worker_for, subject, name, part):
    assert part in worker_for(subject).helper(name)


RUNNER = "S['click.testing:CliRunner']()"
FLASK = "S[':app_with_pages']().test_client()"
EDIT = "headers={'X-Role': 'editor'}, json={'title': 'a'}"
FASTAPI = "S['fastapi.testclient:TestClient'](app)"
DJANGO = "S['django.test:Client']()"
RESPONSE = "fake = S['unittest.mock:MagicMock'](); monkeypatch.setattr('httpx.get', fake); response = fake.return_value"
FAILS = "response.raise_for_status.side_effect = httpx.HTTPError('')"


@pytest.mark.parametrize(
    ("subject", "case", "expected"),
    [
        ("standard", "main(['greet', '--times', '2'])", ["stdout == 'hihi\\n'"]),
        ("standard", "main(['other'])", ["raised SystemExit", "error.code == 2", "no stderr"]),
        ("standard", "add_note(connection, 'a')", ["connection.execute('SELECT * FROM notes').fetchall() == [('a')]"]),
        ("standard", "create(tmp_path / 'a')", ["stored_rows((tmp_path / 'a'), 'SELECT * FROM notes') == [('first')]"]),
        ("flask_and_click", f"{RUNNER}.invoke(main, ['greet', 'nobody'])", ["result.output == 'Error: who?\\n'"]),
        ("flask_and_click", f"{RUNNER}.invoke(main, ['greet'])", ["result.exit_code == 2", "no output"]),
        ("flask_and_click", f"{FLASK}.post('/pages/1', json={{}})", ["result.status_code == 403"]),
        ("flask_and_click", f"{FLASK}.post('/pages/4', {EDIT})", ["result.json == {'share': 25, 'title': 'A'}"]),
        ("flask_and_click", f"{FLASK}.post('/pages/0', {EDIT})", ["unfit"]),
        ("own_app", "E(app.test_request_context()); owner()", ["result == 'ADA'"]),
        ("own_app", "app.test_client().get('/')", ["result.text contains 'Welcome back.'", "no len("]),
        ("httpx", f"{RESPONSE}; response.status_code = 200; stock('')", ["result == 200"]),
        ("httpx", f"{RESPONSE}; response.status_code = 404; {FAILS}; stock('')", ["result == 'failed'"]),
        ("httpx", f"{RESPONSE}; response.status_code = 302; stock('')", ["unfit"]),
        ("httpx", f"{RESPONSE}; response.status_code = 200; {FAILS}; stock('')", ["unfit"]),
        ("fastapi", "Parcel(code='AB1234', grams=0)", ["raised ValidationError: a parcel weighs something"]),
        ("fastapi", "Parcel(code='', grams=1)", ["unfit"]),
        (
            "fastapi",
            f"{FASTAPI}.post('/quotes', json={{'code': 'AB1234', 'grams': 2001}})",
            ["result.status_code == 400", "result.json() == {'detail': 'too heavy'}"],
        ),
        ("fastapi", f"{FASTAPI}.post('/quotes')", ["result.json()['detail'][0]['loc'] == ['body']", "no required"]),
        ("sqlalchemy", "session.add(Person(name='a')); forget(session, 'a')", ["row_count(session, Person) == 0"]),
        (
            "sqlalchemy",
            "session.add(Person(id=1, name='a')); client.get('/people/1')",
            ["result.json() == {'name': 'a'}"],
        ),
        ("sqlalchemy", "client.get('/people/1')", ["result.status_code == 404"]),
        ("arrays", "centred(np.array([1.0, 2.0]))", ["assert_allclose(result, [-0.5, 0.5])", "result.shape == (2)"]),
        (
            "arrays",
            "revenue(pd.DataFrame({'price': [2], 'quantity': [3], 'region': ['a']}))",
            ["result.tolist() == [6]", "result.index.tolist() == ['a']"],
        ),
        (
            "django",
            "made = Book.objects.create(title='a'); made.lend()",
            ["marks django_db", "made.lent_at == datetime(2024, 1, 15, 12, 0, tzinfo=timezone.utc)"],
        ),
        ("django", f"Book.objects.create(id=3, title='a'); {DJANGO}.get('/books/3/')", ["result.status_code == 200"]),
        ("django", f"Book.objects.create(title='a'); {DJANGO}.get('/books/1/')", ["result.status_code == 404"]),
        (
            "own_database",
            "book(None, 1)",
            ["blocked: needs Django's test database, which is used only with pytest-django's own `django_db_setup`"],
        ),
    ],
)
def test_observations(worker_for, subject, case, expected):
    worker = worker_for(subject)
    worker.check(case, *expected)
    assert not (worker.scratch.copy / "precious.db").exists()
