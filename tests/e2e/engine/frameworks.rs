//! Each framework is driven as its users test it, and no database but a disposable one is touched.
//!
//! The details of each recipe are tested in `crates/infra/pytest/tests/recipes`.

use super::{assert_covers, assert_ruff_accepts};
use crate::project::{Project, Ran, assert_lacks, environment};

/// Generates tests for one module, which must hold each of `parts` and pass. Returns them.
#[track_caller]
fn check(project: Project, module: &str, executions: &str, parts: &[&str]) -> String {
    let project = project.with("VIRTUAL_ENV", environment("frameworks"));
    let target = format!("{}.py", module.replace('.', "/"));
    let ran = project.run(&["generate", &target, "--executions", executions, "--json"]).exits(0);
    let tests = assert_covers(&ran, &project, module, parts);
    assert_ruff_accepts(&project);
    let mut pytest = project.command(environment("frameworks").join("bin/pytest"));
    Ran::from(pytest.args(["-q", "-p", "no:cacheprovider"]).output().unwrap()).exits(0);
    assert!(!project.root.join("precious.db").exists());
    tests
}

/// Modules of `fixtures/frameworks` as one module `subject`, since each module has to pass the gates by itself.
fn joined(modules: [&str; 2], last_line: &str) -> Project {
    let project = Project::fixture("frameworks");
    project.write("subject.py", modules.map(|module| project.read(module)).concat() + last_line);
    project
}

#[test]
fn flask_and_click() {
    let parts = [
        "CliRunner()",
        "\"--loud\"]",
        "Error: who?",
        "test_client()",
        "{\"X-Role\": \"editor\"}",
        "403",
        ".test_request_context(",
        "\"Welcome back.\" in response.text",
    ];
    let tests = check(joined(["pages.py", "commands.py"], ""), "subject", "900", &parts);
    // Page 0 divides by zero, which Flask turns into a response.
    assert_lacks(&tests, "== 500");
}

#[test]
fn fastapi_pydantic_and_sqlalchemy() {
    let parts = [
        "TestClient(app)",
        "\"/quotes\"",
        "too heavy",
        "\"a parcel weighs something\"",
        "\"sqlite://\"",
        "stored(session, Person(",
        "dependency_overrides, connect,",
        "status_code == 404",
    ];
    check(joined(["api.py", "people.py"], "app.include_router(router)\n"), "subject", "900", &parts);
}

#[test]
fn numpy_and_pandas() {
    check(Project::fixture("frameworks"), "figures", "200", &["assert_allclose(", "np.array([", "\"region\": ["]);
}

#[test]
fn django_on_its_test_database() {
    let parts = ["@pytest.mark.django_db", "Book.objects.create(", ".get(f\"/books/{book.id}/\")"];
    check(Project::fixture("library_site"), "library.views", "600", &parts);
}

#[test]
fn a_command_line_with_a_home_folder() {
    let parts = ["def home(", "\"notes.folder\": \"~/notes\"", "[\"add\", ", "[\"show\", \"1\"", "\"--words\", \""];
    check(Project::fixture("notebook"), "notebook", "500", &parts);
}

#[test]
fn an_application_is_not_started_again_for_further_modules() {
    let project = Project::new(&[("conftest.py", "import flask\n")]).with("VIRTUAL_ENV", environment("frameworks"));
    let names = ["about", "contact", "help_desk", "prices"];
    for name in names {
        let route = format!("@app.get(\"/{name}\")\ndef page():\n    return {{\"title\": \"{name}\"}}\n");
        project.write(&format!("{name}.py"), format!("import flask\n\napp = flask.Flask(__name__)\n\n\n{route}"));
    }
    let ran = project.run(&["generate", "--jobs", "1", "--json", "-vv"]).exits(0);
    names.iter().for_each(|name| _ = assert_covers(&ran, &project, name, &[&format!(".get(\"/{name}\")")]));
    // The first module is searched before it is known to be an application, and each search has two machines.
    let starts = ["Serve", "Mutants"].map(|task| ran.stderr.matches(&format!("starting pytest ({task})")).count());
    assert_eq!(starts, [4, 1]);
    // The suite runs before and after. A file's runs start four ways, if it has lost a test.
    assert!(ran.stderr.matches("starting pytest (Run)").count() <= 2 + 4, "{}", ran.stderr);
}
