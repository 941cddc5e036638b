//! Each framework is driven as its users test it, and no database but a disposable one is touched.

use super::collaborators::{assert_covers, assert_ruff_accepts};
use crate::project::{Project, Ran, assert_has, assert_lacks, environment};

fn with_frameworks(fixture: &str) -> Project {
    Project::fixture(fixture).with("VIRTUAL_ENV", environment("frameworks"))
}

fn pytest(project: &Project) -> Ran {
    let mut pytest = project.command(environment("frameworks").join("bin/pytest"));
    pytest.args(["-q", "-p", "no:cacheprovider"]).output().unwrap().into()
}

#[test]
fn drives_commands_routes_models_sessions_and_frames() {
    let project = with_frameworks("frameworks");
    let ran = project.run(&["generate", "--executions", "900", "--json"]).exits(0);
    assert_covers(&ran, &project, "commands", &["CliRunner()", "\"--loud\"]", "Error: who?"]);
    let pages = assert_covers(&ran, &project, "pages", &["test_client()", "{\"X-Role\": \"editor\"}", "403"]);
    assert_has(&pages, ".test_request_context(");
    // Page 0 divides by zero, which Flask turns into a response.
    assert_lacks(&pages, "== 500");
    let api = ["TestClient(app)", "\"/quotes\"", "too heavy", "raises(ValidationError, match=\"a parcel weighs"];
    assert_covers(&ran, &project, "api", &api);
    let people = ["\"sqlite://\"", "session.add(Person(", "dependency_overrides, connect,", "status_code == 404"];
    assert_covers(&ran, &project, "people", &people);
    assert_covers(&ran, &project, "figures", &["assert_allclose(", "np.array([", "\"region\": ["]);
    assert_ruff_accepts(&project);
    pytest(&project).exits(0);
    assert!(!project.root.join("precious.db").exists());
}

#[test]
fn a_faked_response_is_one_that_a_server_could_give() {
    let source = "import httpx\n\n\ndef stock(item: str) -> str:\n    response = httpx.get(item)\n    try:\n        \
        response.raise_for_status()\n    except httpx.HTTPError:\n        return f'failed with {response.status_code}'\n    \
        return 'impossible' if response.status_code > 402 else f'found with {response.status_code}'\n";
    let project = Project::new(&[("shop.py", source)]).with("VIRTUAL_ENV", environment("frameworks"));
    project.run(&["generate", "--executions", "600"]).exits(0);
    let tests = project.read("tests/test_shop.py");
    ["found with 2", "failed with "].into_iter().for_each(|part| assert_has(&tests, part));
    ["impossible", "found with 4", "failed with 2"].into_iter().for_each(|part| assert_lacks(&tests, part));
}

#[test]
fn django_is_explored_on_its_test_database() {
    let project = with_frameworks("library_site");
    let ran = project.run(&["generate", "--executions", "600", "--json"]).exits(0);
    assert_covers(&ran, &project, "library.models", &["@pytest.mark.django_db", "unsaved_fields(book) == []"]);
    assert_covers(&ran, &project, "library.views", &["Book.objects.create(", "id=3)", ".get(\"/books/3/\")"]);
    assert_ruff_accepts(&project);
    pytest(&project).exits(0);
    assert!(!project.root.join("precious.db").exists());
}

#[test]
fn django_gets_no_database_where_the_project_supplies_its_own() {
    let project = with_frameworks("library_site");
    project
        .write("conftest.py", "import pytest\n\n@pytest.fixture(scope='session')\ndef django_db_setup():\n    pass\n");
    let ran = project.run(&["generate", "library/views.py", "--executions", "300", "--json"]).exits(1);
    assert_has(&ran.module("library.views")["not_reached"].to_string(), "needs Django's test database");
    assert!(!project.root.join("precious.db").exists());
}

#[test]
fn a_blueprint_is_tested_through_the_projects_own_application_and_by_its_words() {
    let views = "from flask import Blueprint, current_app, request\n\nbp = Blueprint('notes', __name__)\n\n\n\
        def owner():\n    return current_app.extensions['people']['owner'].upper()\n\n\n\
        @bp.get('/')\ndef index():\n    said = 'Welcome back.' if request.args.get('seen') else 'Hello, stranger.'\n    \
        return current_app.extensions['layout'].format(said)\n";
    let conftest = "import flask\nimport pytest\n\nfrom notes import bp\n\n\n@pytest.fixture\ndef app():\n    \
        app = flask.Flask('notes')\n    app.register_blueprint(bp)\n    \
        app.extensions.update(people={'owner': 'ada'}, layout='<br>' * 40 + '<p>{}</p>')\n    return app\n";
    let project = Project::new(&[("notes.py", views), ("conftest.py", conftest)]);
    let project = project.with("VIRTUAL_ENV", environment("frameworks"));
    let ran = project.run(&["generate", "--executions=300", "--json"]).exits(0);
    let parts = ["app.test_request_context(", "\"ADA\"", " in response.text", "\"Welcome back.\""];
    assert_lacks(&assert_covers(&ran, &project, "notes", &parts), "len(");
}
