use super::*;

const MANAGE: (&str, &str) = ("manage.py", "from django.core.management import execute_from_command_line");
const CLASSES: &str = "import unittest\n\nclass TestCart(unittest.TestCase):\n    def test_total(self): ...\n";
const FUNCTIONS: &str = "def test_total():\n    assert total() == 0\n";
const SETTINGS: [(&str, &str); 2] = [("site/settings/test.py", ""), ("site/settings/ci.py", "")];

fn found(files: &[(&str, &str)], has_pytest: bool) -> Option<TestCommand> {
    found_with(files, None, has_pytest)
}

fn found_with(files: &[(&str, &str)], named: Option<&NamedCommand>, has_pytest: bool) -> Option<TestCommand> {
    let all = Vec::from_iter(files.iter().map(|(path, _)| RepoPath::new(path).unwrap()));
    let read = |path: &RepoPath| {
        files.iter().find(|(name, _)| *name == path.as_str()).map_or(String::new(), |(_, text)| (*text).to_owned())
    };
    test_command(ProjectFiles { all: &all, read: &read, member: &RepoPath::root() }, named, has_pytest)
}

#[track_caller]
fn check(files: &[(&str, &str)], expected: &str) {
    assert_eq!(found(files, false).map_or("pytest".into(), |command| command.to_string()), expected);
}

#[test]
fn pytest_stays_where_the_project_shows_any_use_of_it() {
    check(&[("shop.py", "")], "pytest");
    check(&[MANAGE, ("pytest.ini", "")], "pytest");
    check(&[MANAGE, ("pyproject.toml", "[tool.pytest.ini_options]")], "pytest");
    check(&[MANAGE, ("shop/conftest.py", "")], "pytest");
    check(&[MANAGE, ("tests/test_cart.py", FUNCTIONS)], "pytest");
    check(&[("tests.py", CLASSES), ("Makefile", "test:\n\t.venv/bin/pytest -q")], "pytest");
    check(&[("manage.py", "from flask.cli import FlaskGroup"), ("examples/blog/manage.py", MANAGE.1)], "pytest");
    assert_eq!(found(&[("tests.py", CLASSES)], true), None);
}

#[test]
fn django_gets_the_arguments_of_the_projects_scripts() {
    let with = |script| [&[MANAGE, ("shop/tests.py", CLASSES), script][..], &SETTINGS].concat();
    check(&[("web/manage.py", MANAGE.1)], "cd web && python manage.py test");
    let gulp = "let command = [\n  \"manage.py\",\n  \"test\",\n  \"--settings=site.settings.test\",\n  \
                \"--parallel\",\n  \"--exclude-tag\",\n  \"shop\",\n];";
    check(&with(("gulpfile.js", gulp)), "python manage.py test --settings=site.settings.test --exclude-tag=shop");
    let tox = "setenv =\n  DJANGO_SETTINGS_MODULE = site.settings.test\ncommands = ./manage.py test shop {posargs}";
    check(&with(("tox.ini", tox)), "python manage.py test shop --settings=site.settings.test");
    check(&with(("Makefile", "test:\n\tpython manage.py test --settings=$(SETTINGS)")), "python manage.py test");
    let ci = (".github/workflows/ci.yml", "env:\n  DJANGO_SETTINGS_MODULE: site.settings.ci\nrun: ./manage.py test");
    check(&with(ci), "python manage.py test --settings=site.settings.ci");
    check(&[&with(ci)[..], &[("Makefile", "test:\n\t./manage.py test")]].concat(), "python manage.py test");
    let command = found(&with((".env", "DJANGO_SETTINGS_MODULE=site.settings.test")), false).unwrap();
    assert_eq!((command.settings, command.fallback_settings), (None, Some("site.settings.test".into())));
}

#[test]
fn unittest_starts_where_it_finds_the_tests() {
    check(&[("tests.py", CLASSES)], "python -m unittest discover");
    check(&[("tests/__init__.py", ""), ("tests/test_cart.py", CLASSES)], "python -m unittest discover");
    check(&[("tests/test_cart.py", CLASSES)], "python -m unittest discover -s tests");
    let script = ("tox.ini", "commands = python -m unittest discover -s t -t . -p '*_test.py'");
    check(&[script, ("t/cart_test.py", CLASSES)], "python -m unittest discover -s t -t . --pattern=*_test.py");
}

#[test]
fn the_first_tests_of_an_application_need_no_package_that_it_lacks() {
    let application = [("app.py", ""), ("requirements.txt", "flask==3.0.0")];
    check(&application, "python -m unittest discover");
    check(&[&application[..], &[("requirements/dev.txt", "pytest")]].concat(), "pytest");
    check(&[("src/app.py", ""), application[1]], "pytest");
    assert_eq!(found(&application, true), None);
}

#[test]
fn the_setting_overrides_what_the_files_suggest() {
    let named = |files: &[(&str, &str)], text: &str| {
        found_with(files, Some(&text.parse().unwrap()), true).map_or("pytest".into(), |command| command.to_string())
    };
    let site = [MANAGE, ("conftest.py", ""), SETTINGS[1]];
    let django = "python manage.py test --settings=site.settings.ci";
    assert_eq!(named(&site, django), django);
    assert_eq!(named(&site, "python -m unittest"), "python -m unittest discover");
    assert_eq!(named(&[MANAGE], "pytest"), "pytest");
    assert_eq!(named(&[("shop.py", "")], django), "pytest");
    assert!("make test".parse::<NamedCommand>().is_err());
}
