"""The throwaway PostgreSQL server, and what happens where a service, a migration or a template is missing or broken."""

import os
import signal
import socket
from pathlib import Path

import pytest

SERVER_PROGRAMS = Path(__file__).parents[5] / "target/postgresql/bin"  # where tests/setup-toolchains may put them
POSTGRES_ONLY = Path(__file__).parents[5] / "fixtures/postgres_only"
NOT_FOR_TESTS = "uses a PostgreSQL database that no fixture provides under a name for tests, such as `shop_test`"
NOT_INSTALLED = "needs PostgreSQL, whose `initdb` was not found; install the server, or put its programs on PATH"

NOTES = """
    import os, sqlalchemy

    engine = sqlalchemy.create_engine(os.environ["URL"].replace(":", "+psycopg:", 1))

    def add(title):
        with engine.begin() as connection:
            connection.execute(sqlalchemy.text("INSERT INTO notes VALUES (:title)"), {"title": title})

    def count():
        with engine.connect() as connection:
            return connection.scalar(sqlalchemy.text("SELECT count(*) FROM notes")) + 0
"""
ALEMBIC = {
    "alembic.ini": "[alembic]\nscript_location = migrations\nprepend_sys_path = .\npath_separator = os",
    "migrations/env.py": """
        import os, sqlalchemy
        from alembic import context

        with sqlalchemy.create_engine(os.environ["URL"].replace(":", "+psycopg:", 1)).begin() as connection:
            context.configure(connection=connection)
            context.run_migrations()
    """,
    "migrations/versions/first.py": """
        from alembic import op

        revision, down_revision = "1", None

        def upgrade():
            op.execute("CREATE TABLE notes (title text UNIQUE)")
    """,
    "notes.py": NOTES,
    "conftest.py": """
        import pytest, notes

        @pytest.fixture(scope="session", autouse=True)
        def database():
            notes.add("seed")
            yield notes.engine
            with notes.engine.begin() as connection:
                connection.exec_driver_sql("DELETE FROM notes WHERE title <> 'stays'")
    """,
}
ONLY_CONNECTS = """
    import os, psycopg, pytest

    @pytest.fixture(scope="session", autouse=True)
    def database():
        with psycopg.connect(os.environ["URL"]) as connection:
            connection.execute("DELETE FROM notes")
"""
HIDES_THE_SERVER = """
    from testcraft_runtime.postgres import server
    server._INSTALLED, server.os.environ["PATH"] = (), "/nonexistent"
"""
TWO_TESTS = """
    import notes
    def test_needs_nothing(): assert notes.engine.name == "postgresql"
    def test_counts(): assert notes.count() == 1
"""


@pytest.fixture
def developers_port():
    """A listener in place of the developer's server. Nothing may connect to it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.fixture
def variables(developers_port):
    path = os.pathsep.join([os.environ["PATH"], str(SERVER_PROGRAMS)])
    return {
        "URL": f"postgresql://ada:pw@127.0.0.1:{developers_port}/shop_test",
        "PORT": str(developers_port),
        "PATH": path,
    }


@pytest.fixture
def run(new_scratch, variables):
    scratches = []

    def run(files, **job):
        scratches.append(new_scratch(files))
        return scratches[-1].records(variables, **job)

    yield run
    for scratch in scratches:
        stop_server(scratch)


def stop_server(scratch):
    """No supervisor does it here."""
    for file in scratch.temp.glob("*/postmaster.pid"):
        os.kill(int(file.read_text().split()[0]), signal.SIGQUIT)


def as_new(*files):
    return {"judged": files, "watched": files}


def endings(records):
    ending = lambda test: (test["violation"] or {}).get("what", test["outcome"])  # noqa: E731
    return {test["id"].partition("::")[2]: ending(test) for test in records["test"]}


def needs(records):
    return [(need["cause"]["what"], need["cause"]["allow"], need["is_left_out"]) for need in records["unmet_need"]]


def test_new_tests_get_the_fixtures_migrated_database_and_no_other(run):
    tests = """
        import os, psycopg, notes
        def test_sees_the_seed(): assert notes.count() == 1
        def test_is_cleaned_up_after(): notes.add("goes")
        def test_leaves_a_row(): notes.add("stays")
        def test_connects_by_itself():
            try: psycopg.connect(os.environ["URL"], dbname="shop")
            except Exception: pass
        def test_drops_a_database():
            server = psycopg.connect(os.environ["URL"], dbname="postgres", autocommit=True)
            server.execute("DROP DATABASE IF EXISTS shop")
    """
    records = run({**ALEMBIC, "test_notes.py": tests}, **as_new("test_notes.py"))
    assert endings(records) == {
        "test_sees_the_seed": "passed",
        "test_is_cleaned_up_after": "passed",
        "test_leaves_a_row": "passed",
        "test_connects_by_itself": NOT_FOR_TESTS,
        "test_drops_a_database": NOT_FOR_TESTS,
    }
    assert records["leftover"] == [{"mark": 3, "what": "leaves rows in the database"}]


def test_no_new_test_uses_the_settings_database_even_through_a_fixtures_connection(run, variables):
    variables["URL"] = variables["URL"].removesuffix("_test")
    tests = """
        import pytest, notes
        @pytest.fixture
        def purged():
            yield
            notes.count()
        def test_needs_nothing(): assert notes.engine.name == "postgresql"
        def test_counts(): assert notes.count() == 1
        def test_purges_afterwards(purged): pass
    """
    records = run({**ALEMBIC, "test_notes.py": tests}, **as_new("test_notes.py"))
    assert records["leftover"] == [{"mark": mark, "what": NOT_FOR_TESTS} for mark in (2, 3)]


OVERSTEPS = "does more on the PostgreSQL server than create and drop a database with a unique name for tests"


@pytest.mark.parametrize(
    ("before", "after", "leftovers"),
    [
        ("CREATE DATABASE test_0123abcd", "DROP DATABASE test_0123abcd WITH (FORCE)", set()),
        ("CREATE DATABASE test_0123abcd", "SHOW port", {"leaves a database on the PostgreSQL server"}),
        ("CREATE DATABASE shop_test", "DROP DATABASE shop_test", {OVERSTEPS}),
        ("SHOW port", "DROP DATABASE IF EXISTS test_0123abcd", {OVERSTEPS}),
        ("SHOW port", "SHOW port;\nDROP TABLE IF EXISTS notes", {OVERSTEPS}),
    ],
)
def test_a_new_fixture_may_only_create_and_drop_a_database_of_its_own(run, before, after, leftovers):
    tests = f"""
        import os, psycopg, pytest
        @pytest.fixture(scope="module")
        def database():
            with psycopg.connect(os.environ["URL"], dbname="postgres", autocommit=True) as server:
                server.execute({before!r})
                yield server
                server.execute({after!r})
        def test_has_it(database): assert not database.closed
    """
    records = run({"test_own.py": tests}, **as_new("test_own.py"))
    assert endings(records) == {"test_has_it": "passed"}
    assert {each["what"] for each in records["leftover"]} == leftovers


JOURNAL = {str(file.relative_to(POSTGRES_ONLY)): file.read_text() for file in POSTGRES_ONLY.rglob("*.py")}
ONLY_A_SETTING = """
    import os
    class Settings:
        def __init__(self): self.url = os.environ["JOURNAL_URL"]
    settings, SessionLocal = Settings(), None
"""


@pytest.mark.parametrize(
    ("changed", "address"), [({}, "engine.url"), ({"journal/db.py": ONLY_A_SETTING}, "make_url(settings.url)")]
)
def test_models_that_sqlite_cannot_store_get_a_new_database_with_empty_tables(
    start_worker, variables, changed, address
):
    files = {**JOURNAL, **changed, "conftest.py": "import journal.db"}
    worker = start_worker(files=files, module="journal.entries", JOURNAL_URL=variables["URL"], **variables)
    try:
        assert f"address = {address}.set(" in worker.helper("database")
        assert "Entry(title=<title>, tags=<tags>, author=<author>)" in "\n".join(worker.operations)
        for _ in range(2):
            writing = "write(session, Author(name='ada', preferences={}), 'Monday')"
            worker.check(f"{writing}; titles_tagged(session, 'draft')", "result == ['Monday']")
    finally:
        stop_server(worker.scratch)


def test_without_a_server_only_the_cases_that_need_such_models_are_stopped(start_worker, variables):
    files = {**JOURNAL, "conftest.py": HIDES_THE_SERVER}
    worker = start_worker(files=files, module="journal.entries", JOURNAL_URL=variables["URL"])
    worker.check("headline('a')", "result == 'A'")
    assert worker.observe("count_entries()")["outcome"]["blocked"]["what"] == NOT_INSTALLED
    assert worker.observe("titles_tagged(session, 'a')")["outcome"]["blocked"]["what"] == NOT_INSTALLED


def test_the_projects_own_command_gets_the_server(run):
    test = """
        import os, psycopg, unittest
        class Rows(unittest.TestCase):
            def test_connects(self): psycopg.connect(os.environ["URL"]).close()
    """
    records = run({"test_rows.py": test}, task="own_command", args=["-m", "unittest"])
    assert [each["outcome"] for each in records["test"]] == ["passed"]


def test_each_mutant_meets_the_rows_as_they_were(run):
    tests = "import notes\ndef test_adds():\n    notes.add('once')\n    assert notes.count() == 2"
    records = run({**ALEMBIC, "test_notes.py": tests}, task="mutants", target="notes.py", judged=["test_notes.py"])
    assert [each["alone"]["passes"] for each in records["alone"]] == [True]
    assert {records["mutants"][0][kill["mutant"]]["line"] for kill in records["killed"]} >= {7, 11}


def test_each_case_of_the_search_meets_the_rows_and_the_session_as_they_were(start_worker, variables):
    conftest = """
        import pytest, sqlalchemy.orm, notes

        @pytest.fixture(scope="session", autouse=True)
        def database():
            notes.add("seed")
            notes.session = sqlalchemy.orm.Session(notes.engine)
    """
    worker = start_worker(files={**ALEMBIC, "conftest.py": conftest}, module="notes", **variables)
    try:
        inserting = """session.execute(sqlalchemy.text("INSERT INTO notes VALUES ('once')"))"""
        worker.observe(f"add('once'); {inserting}")
        worker.check(f"{inserting}; session.commit(); count()", "result == 2")
    finally:
        stop_server(worker.scratch)


def test_a_failing_migration_is_named_and_other_tests_run(run, tmp_path):
    migration = ALEMBIC["migrations/versions/first.py"].replace("text UNIQUE", "txet")
    files = {
        **ALEMBIC,
        "migrations/versions/first.py": migration,
        "conftest.py": ONLY_CONNECTS,
        "test_notes.py": TWO_TESTS,
    }
    records = run(files, servers=tmp_path, **as_new("test_notes.py"))
    assert endings(records) == {"test_needs_nothing": "passed", "test_counts": "failed"}
    ((what, _, is_left_out),) = needs(records)
    assert what.startswith("the fixture `database` needs a database whose migration fails (ProgrammingError: ")
    assert what.endswith("make `alembic upgrade head` work on an empty database")
    assert (records["unmet_need"][0]["cause"]["place"]["path"], is_left_out) == ("migrations/versions/first.py", True)


def test_a_missing_server_is_named_and_other_tests_run(run):
    files = {**ALEMBIC, "conftest.py": ONLY_CONNECTS + HIDES_THE_SERVER, "test_notes.py": TWO_TESTS}
    records = run(files, **as_new("test_notes.py"))
    assert endings(records) == {"test_needs_nothing": "passed", "test_counts": NOT_INSTALLED}
    assert needs(records) == [(f"the fixture `database` {NOT_INSTALLED}", None, True)]


def test_only_new_tests_run_without_an_autouse_fixture_that_lacks_its_service(run):
    conftest = """
        import errno, pytest

        @pytest.fixture(scope="session", autouse=True)
        def cache():
            address = ("127.0.0.1", 6379)
            try:
                raise ConnectionRefusedError(errno.ECONNREFUSED, "as in the sandbox")
            except OSError:
                raise RuntimeError("the client's own error")
    """
    new = "def test_new(): pass\ndef test_uses_it(cache): cache.get('key')"
    records = run(
        {"conftest.py": conftest, "test_a.py": "def test_old(): pass", "test_b.py": new}, watched=["test_b.py"]
    )
    assert endings(records) == {"test_old": "failed", "test_new": "passed", "test_uses_it": "failed"}
    assert needs(records) == [("the fixture `cache` uses the network to reach Redis", "localhost:6379", True)]


def test_no_test_runs_without_an_autouse_fixture_that_would_change_what_the_code_does(run):
    conftest = """
        import errno, pytest, store

        @pytest.fixture(autouse=True)
        def cache():
            address = ("127.0.0.1", 6379)
            raise ConnectionRefusedError(errno.ECONNREFUSED, "as in the sandbox")
            store.client = address
    """
    records = run({"conftest.py": conftest, "store.py": "", "test_b.py": "def test_new(): pass"}, watched=["test_b.py"])
    assert endings(records) == {"test_new": "failed"}
    assert needs(records) == [("the fixture `cache` uses the network to reach Redis", "localhost:6379", False)]


DJANGO_ON_POSTGRESQL = {
    "pytest.ini": "[pytest]\npythonpath = .\nDJANGO_SETTINGS_MODULE = settings",
    "settings.py": """
        import os
        INSTALLED_APPS = ["django.contrib.contenttypes"]
        SERVER = {"HOST": "127.0.0.1", "PORT": os.environ["PORT"], "USER": "ada"}
        DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "shop", **SERVER}}
    """,
}


def test_django_migrates_postgresql_once_for_all_runs(new_scratch, variables):
    test = """
        import os, pytest
        from django.contrib.contenttypes.models import ContentType
        from django.db.models.signals import post_migrate

        migrated = []
        post_migrate.connect(lambda **_: migrated.append(True), weak=False)

        @pytest.mark.django_db
        def test_rows():
            assert ContentType.objects.create(app_label="shop", model="cart").id == 2
            assert bool(migrated) == (os.environ["RUN"] == "first")
    """
    scratch = new_scratch({**DJANGO_ON_POSTGRESQL, "test_rows.py": test})
    try:
        scratch.records({**variables, "RUN": "first"}, **as_new("test_rows.py"))
        records = scratch.records({**variables, "RUN": "second"}, **as_new("test_rows.py"))
    finally:
        stop_server(scratch)
    assert [test["outcome"] for test in records["test"]] == ["passed", "passed"]


def test_django_gets_its_test_database_and_not_the_one_in_the_settings(run):
    files = {
        **DJANGO_ON_POSTGRESQL,
        "test_rows.py": """
            import os, psycopg, pytest
            from django.contrib.contenttypes.models import ContentType
            from django.db import connection

            @pytest.mark.django_db
            def test_after_connecting_anew():
                with connection.get_new_connection(connection.get_connection_params()) as other:
                    assert other.info.dbname == "test_shop"
                assert ContentType.objects.count() == 1

            def test_the_real_one(): psycopg.connect(os.environ["URL"], dbname="shop")
        """,
    }
    records = run(files, **as_new("test_rows.py"))
    assert endings(records) == {"test_after_connecting_anew": "passed", "test_the_real_one": NOT_FOR_TESTS}


STORE = {
    "pytest.ini": "[pytest]\npythonpath = .\nDJANGO_SETTINGS_MODULE = settings",
    "settings.py": "INSTALLED_APPS = ['depot']\nDATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3'}}",
    "depot/__init__.py": "",
    "depot/models.py": """
        from django.db import models
        class Crate(models.Model): pass
        def count(): return Crate.objects.count()
        def double(number): return number * 2
    """,
    "depot/migrations/__init__.py": "",
    "depot/migrations/0001_initial.py": """
        from django.db import migrations
        def fill(apps, editor): raise KeyError("region")
        class Migration(migrations.Migration):
            operations = [migrations.RunPython(fill)]
    """,
}


def test_the_search_goes_on_without_a_database_that_django_cannot_migrate(start_worker):
    worker = start_worker(files=STORE, module="depot.models")
    worker.check("double(2)", "result == 4")
    assert worker.observe("count()")["outcome"]["blocked"] == {
        "what": "needs a database whose migration fails (KeyError: 'region'); "
        "make `manage.py migrate` work on an empty database",
        "allow": None,
        "place": {"path": "depot/migrations/0001_initial.py", "line": 2},
    }


def test_a_broken_or_missing_jinja_template_is_named(start_worker):
    source = """
        import os, jinja2
        pages = jinja2.Environment(loader=jinja2.FileSystemLoader(os.path.dirname(__file__)))
        def page(name): return pages.get_template(name).render()
    """
    worker = start_worker(source, {"cart.html": "{% if %}"})
    broken, missing = (worker.observe(f"page({name!r})")["outcome"]["blocked"] for name in ("cart.html", "gone.html"))
    assert broken["what"].startswith("renders the template cart.html, which is broken (Expected an expression")
    assert missing["what"].startswith("renders the template gone.html, which is missing")
