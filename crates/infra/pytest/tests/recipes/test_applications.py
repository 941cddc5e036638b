"""For each framework: what the worker suggests for a request that gets nowhere, and what it checks of one that does."""

import functools
import re

import pytest

from harness import show

DJANGO = {
    "pytest.ini": "[pytest]\nDJANGO_SETTINGS_MODULE = site_settings\npythonpath = .\n",
    "site_settings.py": """
        SECRET_KEY = "not-a-secret"
        INSTALLED_APPS = [f"django.contrib.{app}" for app in ("auth", "contenttypes", "sessions")] + ["notes"]
        MIDDLEWARE = [
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
        ]
        ROOT_URLCONF = "notes.urls"
        DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "precious.db"}}
        DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
        MIGRATION_MODULES = {"auth": None, "contenttypes": None, "sessions": None}
    """,
    "notes/__init__.py": "",
    "notes/models.py": """
        from django.db import models

        class Note(models.Model):
            owner = models.ForeignKey("auth.User", models.CASCADE)
            text = models.CharField(max_length=80)
            is_draft = models.BooleanField(default=False)
    """,
    "notes/urls.py": r"""
        from django.urls import path, re_path
        from rest_framework.routers import SimpleRouter
        from notes import views

        router = SimpleRouter()
        router.register("api/notes", views.Notes)
        urlpatterns = [
            path("notes/<int:pk>/", views.edit, name="edit"),
            re_path(r"^export\.(?P<kind>csv|json)$", views.export),
            *router.urls,
        ]
    """,
    "notes/views.py": """
        from django import forms, http, shortcuts
        from django.contrib.auth.decorators import login_required, permission_required
        from django.core.mail import send_mail
        from rest_framework import serializers, viewsets
        from notes.models import Note

        class NoteForm(forms.ModelForm):
            class Meta:
                model, fields = Note, ["text"]

        @login_required
        def edit(request, pk):
            note = shortcuts.get_object_or_404(Note, pk=pk, owner=request.user, is_draft=False)
            form = NoteForm(request.POST, instance=note)
            if not form.is_valid():
                return http.HttpResponse(status=400)
            form.save()
            send_mail("Edited", "", None, [request.user.email])
            return shortcuts.redirect("edit", note.pk)

        @permission_required("notes.view_note")
        def export(request, kind):
            return http.HttpResponse(kind + request.GET.get("suffix", ""))

        class NoteSerializer(serializers.ModelSerializer):
            class Meta:
                model, fields = Note, ["id", "owner", "text"]

        class Notes(viewsets.ModelViewSet):
            queryset, serializer_class = Note.objects.all(), NoteSerializer

            def perform_create(self, serializer):
                serializer.save(is_draft=True)
    """,
}
FLASK = {
    "blog/__init__.py": """
        from flask import Flask
        from flask_login import LoginManager
        from flask_sqlalchemy import SQLAlchemy

        db, login = SQLAlchemy(), LoginManager()

        def create_app():
            from blog.views import bp

            app = Flask(__name__, instance_path=__import__("os").getcwd())
            app.config["SQLALCHEMY_DATABASE_URI"] = "sqlite:///precious.db"
            db.init_app(app)
            login.init_app(app)
            app.register_blueprint(bp)
            return app
    """,
    "blog/views.py": """
        from flask import Blueprint, flash, redirect
        from flask_login import UserMixin, current_user, login_required
        from flask_wtf import FlaskForm
        from wtforms import StringField, validators
        from blog import db, login

        bp = Blueprint("posts", __name__)

        class User(UserMixin, db.Model):
            id = db.Column(db.Integer, primary_key=True)
            username = db.Column(db.String, nullable=False)

        class Post(db.Model):
            id = db.Column(db.Integer, primary_key=True)
            title = db.Column(db.String, nullable=False)
            author_id = db.Column(db.ForeignKey("user.id"), nullable=False)
            author = db.relationship(User)

        class PostForm(FlaskForm):
            title = StringField(validators=[validators.DataRequired()])

        login.user_loader(lambda key: db.session.get(User, int(key)))

        @bp.post("/posts/<int:post_id>/<any(keep, drop):how>")
        @login_required
        def rename(post_id, how):
            post, form = Post.query.filter_by(id=post_id, author=current_user).first_or_404(), PostForm()
            if not form.validate_on_submit():
                return "", 400
            post.title = form.title.data
            if how == "keep":
                db.session.commit()
            flash("Renamed")
            return redirect("/")
    """,
}
FASTAPI = """
    from typing import Annotated
    from fastapi import APIRouter, Depends, HTTPException
    from fastapi.security import HTTPBearer
    from sqlmodel import Field, Session, SQLModel, create_engine, select

    router = APIRouter()

    class Member(SQLModel, table=True):
        id: int | None = Field(default=None, primary_key=True)
        is_admin: bool = False

    class Tool(SQLModel, table=True):
        id: int | None = Field(default=None, primary_key=True)
        name: str
        owner_id: int = Field(foreign_key="member.id")

    def connect():
        yield Session(create_engine("sqlite:///precious.db"))

    def current_member(token=Depends(HTTPBearer())) -> Member:
        raise HTTPException(401)

    @router.get("/tools/{name}")
    def tool(name: str, session: Annotated[Session, Depends(connect)], member: Member = Depends(current_member)):
        if not member.is_admin:
            raise HTTPException(403)
        found = session.exec(select(Tool).where(Tool.name == name)).first()
        return {"owner": found and found.owner_id}
"""
MEMBER = "import pytest\n\n@pytest.fixture\ndef member():\n    pass\n"
SUBJECTS = {
    "django": {"files": DJANGO, "module": "notes.views"},
    "flask": {"files": FLASK, "module": "blog.views"},
    "fastapi": {"source": FASTAPI},
    "named": {"source": FASTAPI, "files": {"conftest.py": MEMBER}, "job": {"sign_in_fixture": "member"}},
}


@pytest.fixture(scope="module")
def worker_for(start_worker):
    return functools.cache(lambda subject: start_worker(**SUBJECTS[subject]))


def observe(worker, steps, depth):
    """Each step is the name of its operation, a colon and its source. The engine would lift the literals out."""
    names = [operation["name"] for operation in worker.catalog["operations"]]
    parts = [step.split(": ", 1) for step in steps]
    calls = [[step, names.index(name)] for step, (name, _) in enumerate(parts)]
    case = "; ".join([*(f"v{step} = {source}" for step, (_, source) in enumerate(parts[:-1])), parts[-1][1]])
    request = worker.request(case, calls=calls, depth=depth, constants=[999, "groceries"])
    worker.order([request])
    return worker.receive()["seen"]


ADA = "User.create: S['django.contrib.auth.models:User'].objects.create_user('ada', 'ada@example.com')"
SIGN_IN = "force_login: client.force_login(v0)"
NOTE = "Note.create: Note.objects.create(owner=v0, text='Buy milk')"
AUTHOR = "User.create: S[':stored'](db.session, User(username='ada'))"
POST = "Post.create: S[':stored'](db.session, Post(title='Old', author=v0))"
AS_AUTHOR = "sign_in: S[':sign_in'](client, v0)"
ADMIN = "Member.create: S[':stored'](session, Member(is_admin=True))"


@pytest.mark.parametrize(
    ("subject", "part"),
    [
        ("django", "as self.post(reverse('edit', args=[<pk>]), data=<body>, headers=<headers>, query_params=<query>)"),
        ("django", "as self.get(/export.<kind>, data=<query>"),
        (
            "django",
            "as self.post(reverse('note-list'), data=<body>, headers=<headers>, query_params=<query>, format='json')",
        ),
        ("django", "method NoteForm.is_valid()"),
        ("flask", "as stored(db.session, Post(title=<title>, author=<author>))"),
        ("fastapi", "as stored(session, Tool(name=<name>, owner_id=<owner_id>.id))"),
    ],
)
def test_operations(worker_for, subject, part):
    assert part in "\n".join(worker_for(subject).operations)


@pytest.mark.parametrize(
    ("subject", "steps", "reasons"),
    [
        ("django", ["post_edit: client.post(f'/notes/{K[0]}/')"], ["sign in as User"]),
        ("django", [ADA, SIGN_IN, "post_edit: client.post(f'/notes/{K[0]}/')"], ["find Note(is_draft, owner, id)"]),
        (
            "django",
            [ADA, NOTE, SIGN_IN, "post_edit: client.post(f'/notes/{v1.pk}/')"],
            ["fill NoteForm: text", "sign in as another", "miss Note(is_draft, owner, id) by is_draft"],
        ),
        ("django", [ADA, SIGN_IN, "get_export_kind: client.get('/export.csv')"], ["grant view_note"]),
        ("django", ["post_note_list: api_client.post('/api/notes/', {})"], ["fill NoteSerializer: owner, text"]),
        ("flask", ["post_rename: client.post('/posts/1/keep')"], ["sign in as User"]),
        ("flask", [AUTHOR, AS_AUTHOR, "post_rename: client.post(f'/posts/{K[0]}/keep')"], ["find Post(id, author)"]),
        (
            "flask",
            [AUTHOR, POST, AS_AUTHOR, "post_rename: client.post(f'/posts/{v1.id}/keep')"],
            ["fill PostForm: title"],
        ),
        ("fastapi", ["get_tool: client.get('/tools/saw')"], ["sign in as Member"]),
        ("named", ["get_tool: client.get('/tools/saw')"], ["use member"]),
        (
            "fastapi",
            [ADMIN.replace("True", "False"), "sign_in: sign_in(v0)", "get_tool: client.get('/tools/saw')"],
            ["make user 0 is_admin"],
        ),
        ("fastapi", [ADMIN, "sign_in: sign_in(v0)", "get_tool: client.get(f'/tools/{K[1]}')"], ["find Tool(name)"]),
    ],
)
def test_suggestions(worker_for, subject, steps, reasons):
    offered = [each["reason"] for each in observe(worker_for(subject), steps, "search")["suggestions"]]
    assert [reason for reason in reasons if reason not in offered] == [], offered


@pytest.mark.parametrize(
    ("subject", "steps", "expected", "absent"),
    [
        (
            "django",
            [ADA, NOTE, SIGN_IN, "post_edit: client.post(f'/notes/{v1.pk}/', {'text': 'Buy bread'})"],
            [
                "result.headers['Location'] == '/notes/'v1.id'/'",
                "v1.text == 'Buy bread'",
                "django.core:mail.outbox[0].to == ['ada@example.com']",
                "redirects fixed_host_name",
            ],
            None,
        ),
        (
            "django",
            [ADA, "post_note_list: api_client.post('/api/notes/', {'owner': v0.pk, 'text': 'Hi'})"],
            ["result.json()['owner'] == v0.id", "notes.models:Note.objects.get().is_draft is True"],
            "['id']",
        ),
        (
            "flask",
            [AUTHOR, POST, AS_AUTHOR, "post_rename: client.post(f'/posts/{v1.id}/keep', data={'title': 'New'})"],
            ["v1.title == 'New'", "flashes(client) == ['Renamed']"],
            None,
        ),
        (
            "flask",
            [AUTHOR, POST, AS_AUTHOR, "post_rename: client.post(f'/posts/{v1.id}/drop', data={'title': 'New'})"],
            ["result.status_code == 302"],
            "'New'",
        ),
        (
            "fastapi",
            [
                ADMIN,
                "Tool.create: S[':stored'](session, Tool(name='saw', owner_id=v0.id))",
                "sign_in: sign_in(v0)",
                "get_tool: client.get('/tools/saw')",
            ],
            ["result.json() == {'owner': v0.id}"],
            None,
        ),
    ],
)
def test_checks_hold_what_was_stored_and_no_generated_id(worker_for, subject, steps, expected, absent):
    worker = worker_for(subject)
    facts = show.facts(observe(worker, steps, "checks"))
    assert [fact for fact in expected if fact not in facts] == [], facts
    assert not [fact for fact in facts if re.search(r"\d{6}", fact) or (absent and absent in fact)]
    assert not (worker.scratch.copy / "precious.db").exists()


def test_djangos_database_is_migrated_once_for_all_runs(new_scratch):
    counting = "from django.db.models.signals import post_migrate\nruns = []\n"
    counting += "post_migrate.connect(lambda **_: runs.append(1), weak=False)\n"
    test = """
        import conftest
        from notes.models import Note

        def test_migrates(db):
            assert Note.objects.count() == 0
            assert conftest.runs
    """
    scratch = new_scratch({**DJANGO, "conftest.py": counting, "test_new.py": test})
    first, second = (scratch.records(files=["test_new.py"], judged=["test_new.py"])["test"][-1] for _ in range(2))
    assert first["outcome"] == "passed"
    assert second["error"]["place"]["line"] == 6  # the table is there, though nothing has migrated


def test_a_column_that_the_models_save_reads_can_be_changed_first(start_worker):
    saving = """
            def save(self, **options):
                self.text = "" if "is_draft" in options.get("update_fields", ()) else self.text
                super().save(**options)
    """
    files = {**DJANGO, "notes/models.py": DJANGO["notes/models.py"].rstrip(" ") + saving}
    operations = start_worker(files=files, module="notes.models").catalog["operations"]
    assert [each["name"] for each in operations if "setter" in each["form"]] == ["text", "is_draft"]
