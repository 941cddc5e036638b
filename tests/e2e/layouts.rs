use crate::project::{Project, Ran, SIGN, assert_has, environment};

/// Generates, and checks the import that the test file uses and that bare pytest passes.
#[track_caller]
fn check(files: &[(&str, &str)], test_file: &str, import: &str) -> Project {
    let project = Project::new(files);
    project.generate(&[]).exits(0);
    assert_has(&project.read(test_file), &format!("from {import} import "));
    project.pytest().exits(0);
    project
}

#[test]
fn a_namespace_package_under_a_declared_root_beside_files_that_are_no_targets() {
    let settings = "[tool.poetry]\npackages = [{ include = \"acme\", from = \"code\" }]\n";
    let others =
        ["setup.py", "docs/conf.py", "code/acme/migrations/first.py", "code/acme/_vendor/lib.py", "old env/lib.py"];
    let mut files =
        vec![("pyproject.toml", settings), ("code/acme/billing/maths.py", SIGN), ("old env/pyvenv.cfg", "")];
    files.extend(others.map(|path| (path, SIGN)));
    let project = check(&files, "tests/test_maths.py", "acme.billing.maths");
    assert_eq!(
        project.tree().into_keys().filter(|path| path.starts_with("tests/")).collect::<Vec<_>>(),
        ["tests/conftest.py", "tests/test_maths.py"]
    );
}

#[test]
fn modules_of_one_name_get_files_of_their_own() {
    let files = [("app/__init__.py", ""), ("app/a/util.py", SIGN), ("app/b/util.py", SIGN)];
    let project = Project::new(&files);
    project.run(&["scaffold", "--yes"]).exits(0);
    assert_has(&project.read("tests/test_a_util.py"), "app.a.util");
    assert_has(&project.read("tests/test_b_util.py"), "app.b.util");
}

#[test]
fn the_projects_pytest_settings_are_followed() {
    let settings = "[pytest]\ntestpaths = checks/tests\npython_files = *_check.py\npythonpath = src\nfilterwarnings = error\n\
                    addopts = --cov=app --cov-fail-under=1 -n 2 -x --strict-markers\n";
    let plugins = environment("plugins");
    let project =
        Project::new(&[("pytest.ini", settings), ("src/app/__init__.py", SIGN)]).with("VIRTUAL_ENV", &plugins);
    project.generate(&[]).exits(0);
    assert_has(&project.read("checks/tests/app_check.py"), "from app import ");
    assert!(!project.tree().keys().any(|path| path.ends_with("conftest.py")));
    Ran::from(project.command(plugins.join("bin/pytest")).output().unwrap()).exits(0);
    project.run(&["qa"]).exits(0).prints("4 of 4 lines");
    project.replace("src/app/__init__.py", "< 0", "<= 0");
    project.run(&["fix"]).prints("+    if number < 0:");
}

#[test]
fn plugins_that_fork_skip_or_follow_tests_are_switched_off() {
    let settings = "[pytest]\naddopts = --forked --json-report --testmon\n";
    let project =
        Project::new(&[("pytest.ini", settings), ("maths.py", SIGN)]).with("VIRTUAL_ENV", environment("plugins"));
    project.generate(&[]).exits(0).prints("7/7");
    project.run(&["qa"]).exits(0).prints("4 of 4 lines");
}

#[test]
fn a_module_whose_assertions_pytest_rewrites_gets_tests() {
    let files = [
        ("pytest.ini", "[pytest]\naddopts = -p plugin\npythonpath = .\n"),
        ("conftest.py", "import pytest\n\npytest.register_assert_rewrite('maths')\n"),
        ("plugin.py", SIGN),
        ("maths.py", SIGN),
    ];
    assert_has(&check(&files, "tests/test_maths.py", "maths").read("tests/test_plugin.py"), "from plugin import ");
}

#[test]
fn a_package_that_pytest_itself_imports_gets_tests_that_kill_mutants() {
    let stand_in = format!("IniConfig = ParseError = SectionWrapper = Exception\n\n{SIGN}");
    let project = Project::new(&[("src/iniconfig/__init__.py", &stand_in)]);
    let source = project.root.join("src");
    let module = project.with("PYTHONPATH", source).generate(&["--json"]).exits(0).module("iniconfig");
    assert_eq!(module["faults"]["caught"], 7, "{module}");
}

#[test]
fn a_persons_conftest_is_left_alone_and_its_fixtures_apply() {
    let conftest = "import pytest\nimport maths\n\n@pytest.fixture(autouse=True)\ndef unit(monkeypatch):\n    monkeypatch.setattr(maths, 'UNIT', 'kg')\n";
    let source = "UNIT = 'lb'\n\ndef label(weight: int) -> str:\n    return f'{weight} {UNIT}'\n";
    let project = Project::new(&[("maths.py", source), ("tests/conftest.py", conftest)]);
    project.generate(&[]).exits(0);
    assert_eq!(project.read("tests/conftest.py"), conftest);
    assert_has(&project.read("tests/test_maths.py"), " kg\"");
    project.pytest().exits(0);
}

#[test]
fn monorepo_members_import_each_other_uninstalled() {
    let api = "from core.maths import sign\n\ndef describe(number: int) -> str:\n    return sign(number).upper()\n";
    let project = check(
        &[
            ("libs/core/pyproject.toml", "[tool.pytest.ini_options]\npythonpath = [\"src\"]\n"),
            ("libs/core/src/core/__init__.py", ""),
            ("libs/core/src/core/maths.py", SIGN),
            ("apps/api/pyproject.toml", "[project]\nname = \"api\"\n"),
            ("apps/api/api/__init__.py", ""),
            ("apps/api/api/maths.py", api),
        ],
        "apps/api/tests/test_api_maths.py",
        "api.maths",
    );
    assert_has(&project.read("libs/core/tests/test_core_maths.py"), "from core.maths import sign");
    project.pytest_in("apps/api").exits(0);
    project.pytest_in("libs/core").exits(0);
}

#[test]
fn an_editable_install_is_tried_in_the_copy_and_needs_no_bootstrap() {
    let project = Project::new(&[("src/app/__init__.py", SIGN)]);
    let setup = "import sys, sysconfig, venv, pathlib\n\
                 venv.create('.venv', symlinks=True)\n\
                 site = next(pathlib.Path('.venv').glob('lib/*/site-packages'))\n\
                 (site / 'app.pth').write_text(sysconfig.get_path('purelib') + '\\n' + str(pathlib.Path('src').resolve()))";
    Ran::from(project.command(environment("default").join("bin/python")).args(["-c", setup]).output().unwrap())
        .exits(0);
    let ran =
        Ran::from(project.testcraft(&["generate", "--executions", "2000"]).env_remove("VIRTUAL_ENV").output().unwrap());
    ran.exits(0).prints("(.venv)").prints("0 → 100%").prints("Wrote tests/test_app.py");
}
