"""Which of a project's base classes and mixins the worker takes, and that its cases run inside them."""

import pytest
from test_applications import DJANGO, FLASK, observe

from harness import show

MIXIN = """
    import random
    from django.contrib.auth.models import Group, User
    from django.utils.crypto import get_random_string
    from notes.models import Note

    class RowsMixin:
        def setup_note(self, user=None, text=None):
            return Note.objects.create(owner=user or self.setup_user(), text=text or get_random_string(9))

        def create_user(self, username):
            return User.objects.create(username=username, is_staff=random.random() < 0.5)

        def setup_user(self, name="ada"):
            return User.objects.get_or_create(username="always the same")[0]

        def make_group(self, name):
            return Group.objects.create(name=name)
"""
BASES = """
    from django.contrib.auth.models import User
    from django.test import TestCase, TransactionTestCase, override_settings

    class Slow(TestCase):
        def setUp(self):
            for number in range(200_000):
                abs(number)

    class Committing(TransactionTestCase):
        def setUp(self):
            pass

    @override_settings(LOGIN_URL="/enter/")
    class SignedIn(TestCase):
        @classmethod
        def setUpTestData(cls):
            cls.user = User.objects.create_user("member", password="not-a-secret")

        def setUp(self):
            assert self.client.login(username="member", password="not-a-secret")
"""
FLASK_BASES = """
    import unittest
    from flask import Flask
    from blog import create_app, db, login, views

    class OnDisk(unittest.TestCase):
        make_app = staticmethod(create_app)

        def setUp(self):
            self.app = self.make_app()
            self.client = self.app.test_client()
            context = self.app.app_context()
            context.push()
            self.addCleanup(context.pop)
            db.create_all()

    class InMemory(OnDisk):
        def make_app(self):
            app = Flask("blog")
            app.config.update(SQLALCHEMY_DATABASE_URI="sqlite://", SECRET_KEY="x", WTF_CSRF_ENABLED=False)
            db.init_app(app)
            login.init_app(app)
            app.register_blueprint(views.bp)
            return app
"""


def heirs_of(*bases):
    return "".join(f"class Of{base}({base}):\n    def test_it(self): ...\n" for base in bases)


def operation(worker, name):
    return next(each for each in worker.operations if name in each)


@pytest.fixture(scope="module")
def django(start_worker):
    tests = {
        "tests/rows.py": MIXIN,
        "tests/bases.py": BASES,
        "tests/test_old.py": heirs_of("Slow", "Committing", "SignedIn"),
    }
    return start_worker(files={**DJANGO, **tests}, module="notes.views")


def test_the_class_takes_the_base_that_is_fit_and_the_mixin(django):
    assert "class Tests(RowsMixin, SignedIn):" in django.helper("self")
    assert django.catalog["standing_fixtures"][0] == "self"


def test_a_method_makes_rows_if_it_obeys_and_leaves_nothing_to_chance(django):
    assert "as updated(self.setup_note(user=<owner>, text=<text>), is_draft=<is_draft>)" in operation(
        django, "Note.create"
    )
    assert [each["name"] for each in django.operation("Note.create")["params"] if each["is_required"]] == [
        "owner",
        "text",
    ]
    assert "as User.objects.create_user(" in operation(django, "User.create")


def test_each_case_runs_inside_the_base(django):
    steps = [
        "Note.create: self.setup_note(user, 'Buy milk')",
        "post_edit: client.post(f'/notes/{v0.pk}/', {'text': 'Tea'})",
    ]
    assert "v0.text == 'Tea'" in show.facts(observe(django, steps, "checks"))
    django.check("client.logout(); client.get('/export.csv')['Location']", "result == '/enter/?next=/export.csv'")


def test_a_query_is_met_with_the_row_of_the_base(django):
    suggestions = observe(django, ["post_edit: client.post(f'/notes/{K[0]}/')"], "search")["suggestions"]
    assert "{'variable': 'user'}" in str(next(each for each in suggestions if each["reason"].startswith("find Note")))
    assert "sign out" in [each["reason"] for each in suggestions]


def test_beside_fixtures_a_mixin_is_an_object_and_no_base(start_worker):
    conftest = "import pytest\n\n@pytest.fixture\ndef colour():\n    return 'red'\n"
    files = {**DJANGO, "tests/rows.py": MIXIN, "tests/bases.py": BASES, "conftest.py": conftest}
    worker = start_worker(files=files, module="notes.views")
    assert "rows_mixin.setup_note(" in operation(worker, "Note.create")
    assert "self" not in worker.catalog["fixtures"]


def test_flask_takes_the_base_that_leaves_the_real_database_alone(start_worker):
    files = {**FLASK, "tests/bases.py": FLASK_BASES, "tests/test_old.py": heirs_of("OnDisk", "InMemory")}
    worker = start_worker(files=files, module="blog.views")
    assert "class Tests(InMemory):" in worker.helper("self")
    case = (
        "S[':stored'](db.session, User(username='ada')); client.post('/posts/1/keep').status_code, User.query.count()"
    )
    worker.check(case, "result == (401, 1)")
    assert not (worker.scratch.copy / "precious.db").exists()
