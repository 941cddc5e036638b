"""What a request is offered when a guard, a schema or a conversion stops it."""

import pytest
from test_applications import DJANGO

GUARDS = """
    import datetime, functools, json
    from flask import abort, request

    def only_ajax(view):
        @functools.wraps(view)
        def guarded():
            if request.environ.get("HTTP_X_REQUESTED_WITH") != "XMLHttpRequest":
                abort(403)
            return view()
        return guarded

    def read(key):
        readers = {"size": int, "day": lambda text: datetime.datetime.strptime(text, "%d.%m.%Y"), "extra": json.loads}
        try:
            return readers[key](request.args[key])
        except ValueError:
            abort(422)
"""
VIEWS = """
    import flask, marshmallow
    from flask_restful import reqparse
    from guards import only_ajax, read

    app = flask.Flask(__name__)
    app.secret_key = "not-a-secret"

    class Address(marshmallow.Schema):
        city = marshmallow.fields.String(required=True)

    class OrderSchema(marshmallow.Schema):
        email = marshmallow.fields.Email(required=True)
        address = marshmallow.fields.Nested(Address, required=True)

    @app.get("/panel")
    @only_ajax
    def panel():
        return "panel"

    @app.get("/report/<key>")
    def report(key):
        return str(read(key))

    @app.get("/basket")
    def basket():
        return flask.session.get("coupon", "none")

    @app.post("/orders")
    def order():
        errors = OrderSchema().validate(flask.request.json)
        return errors, 400 if errors else 201

    @app.post("/votes")
    def vote():
        parser = reqparse.RequestParser().add_argument("score", type=int, required=True)
        return parser.parse_args()
"""
CLIENT = "app.test_client()"


@pytest.fixture(scope="module")
def worker(start_worker):
    return start_worker(files={"guards.py": GUARDS, "views.py": VIEWS}, module="views")


def test_a_guard_in_another_module_is_followed_until_a_request_gets_through(worker):
    refused = worker.search(f"{CLIENT}.get('/panel')", "get_panel")
    assert "headers X-Requested-With = XMLHttpRequest" in worker.repairs(f"{CLIENT}.get('/panel')", "get_panel")
    assert len(refused["trail"]) == 2
    worker.search(f"{CLIENT}.get('/panel', headers={{'X-Requested-With': 'XMLHttpRequest'}})", "get_panel")
    assert "trail" not in worker.search(f"{CLIENT}.get('/panel')", "get_panel")


@pytest.mark.parametrize(("key", "value"), [("size", "2"), ("day", "10.01.2024"), ("extra", "{}")])
def test_a_text_that_cannot_be_converted_is_replaced(worker, key, value):
    case = f"{CLIENT}.get('/report/{key}', query_string={{'{key}': K[0]}})"
    assert f"{value} for Buy milk" in worker.repairs(case, "get_report", constants=["Buy milk"])


@pytest.mark.parametrize(
    ("path", "body", "operation", "fields"),
    [
        ("orders", {}, "post_order", "email, address"),
        ("orders", {"email": "ada@example.com", "address": {}}, "post_order", "city"),
        ("votes", {}, "post_vote", "score"),
    ],
)
def test_a_schema_says_what_a_body_lacks(worker, path, body, operation, fields):
    repairs = worker.repairs(f"{CLIENT}.post('/{path}', json={body})", operation)
    assert [each for each in repairs if each.startswith("fill ") and each.endswith(f": {fields}")], repairs


def test_a_key_that_the_view_reads_is_put_into_the_session(worker):
    seen = worker.search(f"{CLIENT}.get('/basket')", "get_basket")
    assert [each for each in seen["suggestions"] if each["reason"].startswith("session coupon = ")]


def test_a_generic_relation_leads_to_the_model_that_declares_it(start_worker):
    models = """
        from django.contrib.contenttypes.fields import GenericForeignKey, GenericRelation
        from django.db import models

        class Like(models.Model):
            content_type = models.ForeignKey("contenttypes.ContentType", models.CASCADE)
            object_id = models.IntegerField()
            liked = GenericForeignKey()

        class Note(models.Model):
            likes = GenericRelation(Like)
    """
    views = """
        from django.http import HttpResponse
        from notes.models import Like

        def likes(request):
            found = Like.objects.filter(content_type__model=request.GET["model"], object_id=request.GET["object_id"])
            return HttpResponse(found.count())
    """
    urls = "from django.urls import path\nfrom notes.views import likes\nurlpatterns = [path('likes', likes)]"
    files = {**DJANGO, "notes/models.py": models, "notes/views.py": views, "notes/urls.py": urls}
    worker = start_worker(files=files, module="notes.views")
    assert "Like.create(liked: Note | suggested)" in "\n".join(worker.operations)
    assert "name a Note by model, object_id" in worker.repairs("client.get('/likes')", "get_likes")


def test_a_relation_that_leads_nowhere_gets_its_row(start_worker):
    models = """
        from django.db import models

        class Shelf(models.Model):
            label = models.TextField()

        class Note(models.Model):
            shelf = models.ForeignKey(Shelf, models.CASCADE, null=True, blank=True)

            def where(self):
                return self.shelf.label
    """
    files = {**DJANGO, "notes/models.py": models, "notes/urls.py": "urlpatterns = []"}
    worker = start_worker(files=files, module="notes.models")
    assert "give Note its shelf" in worker.repairs(
        "v0 = Note.objects.create(); v0.where()", "Note.create", "Note.where"
    )


CLASS_VIEWS = """
    from django.contrib.auth.mixins import PermissionRequiredMixin
    from django.views.generic import RedirectView
    from rest_framework import generics, permissions
    from django.contrib.staticfiles.storage import ManifestStaticFilesStorage

    class Away(PermissionRequiredMixin, RedirectView):
        permission_required = "auth.view_user"
        url = "/away"

    class Closed(generics.GenericAPIView):
        permission_classes = [permissions.IsAuthenticated]
"""
CLASS_URLS = """
    from django.urls import path
    from notes.views import Away, Closed

    urlpatterns = [path("away", Away.as_view()), path("closed", Closed.as_view())]
"""
ADA = "v0 = S['django.contrib.auth.models:User'].objects.create_user('ada'); client.force_login(v0)"
GRANT = "v0.user_permissions.add(S['django.contrib.auth.models:Permission'].objects.get(codename='view_user'))"


@pytest.fixture(scope="module")
def class_views(start_worker):
    files = {**DJANGO, "notes/views.py": CLASS_VIEWS, "notes/urls.py": CLASS_URLS}
    files["site_settings.py"] += "    INSTALLED_APPS += ['django.contrib.staticfiles']; STATIC_URL = '/static/'\n"
    return start_worker(files=files, module="notes.views")


@pytest.mark.parametrize(
    ("case", "killed"),
    [
        ("client.get('/away')", [0]),
        (f"{ADA}; client.get('/away')", [0, 2]),
        (f"{ADA}; {GRANT}; client.get('/away')", [1]),
        ("client.get('/closed')", [3]),
        (f"{ADA}; client.get('/closed')", [4]),
    ],
)
def test_each_kind_of_visitor_kills_its_own_mutants_of_a_class_based_guard(class_views, case, killed):
    seen = class_views.observe(case, mutants=[0, 1, 2, 3, 4])
    assert [kill["mutant"] for kill in seen["detail"]["kills"]] == killed


def test_a_user_is_granted_the_permission_and_not_made_a_superuser(class_views):
    repairs = class_views.repairs(f"{ADA}; client.get('/away')", "User.create", "force_login", "get_away")
    assert "grant view_user" in repairs
    assert "make user 0 is_superuser" not in repairs


def test_a_static_file_needs_no_manifest(class_views):
    seen = class_views.observe("ManifestStaticFilesStorage(location=tmp_path).url('site.css')")
    assert "unhashed_static_files" in seen["detail"]["redirects"]
    assert {"equals": {"str": "/static/site.css"}} in [check["test"] for check in seen["detail"]["checks"]]


def test_a_query_that_runs_after_the_view_gets_near_misses_for_the_line_that_narrowed_it(start_worker):
    views = """
        from django.views.generic import ListView
        from notes.models import Note
        from notes.pages import page

        class Mine(ListView):
            def get_queryset(self):
                return Note.objects.filter(owner=self.request.user)

            render_to_response = staticmethod(page)
    """
    page = "from django.http import HttpResponse\npage = lambda context: HttpResponse(len(context['object_list']))"
    urls = "from django.urls import path\nfrom notes.views import Mine\nurlpatterns = [path('mine', Mine.as_view())]"
    files = {**DJANGO, "notes/views.py": views, "notes/urls.py": urls, "notes/pages.py": page}
    worker = start_worker(files=files, module="notes.views")
    case = f"{ADA}; v2 = Note.objects.create(owner=v0, text='Buy milk'); client.get('/mine')"
    seen = worker.search(case, "User.create", "force_login", "Note.create", "get_mine")
    misses = {each["reason"]: each["lines"] for each in seen["suggestions"] if each["aim"] == "near_miss"}
    assert misses["leave out of Note(owner)"] == [7]


def test_a_module_with_many_classes_still_gets_a_client_and_no_crash_is_recorded(start_worker):
    views = "from notes.models import Note\n\ndef owner(request):\n    return Note().owner\n"
    views += "".join(f"class Page{number}: ...\n" for number in range(90))
    urls = "from django.urls import path\nfrom notes.views import owner\nurlpatterns = [path('owner', owner)]"
    worker = start_worker(files={**DJANGO, "notes/views.py": views, "notes/urls.py": urls}, module="notes.views")
    assert worker.observe("client.get('/owner')")["outcome"]["accident"]["name"] == "RelatedObjectDoesNotExist"
