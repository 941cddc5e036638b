//! Which files `qa` counts, and what it says of the others.

use serde_json::{Value, json};

use super::{equipped, gate};
use crate::project::{Project, SIGN, assert_has};

/// Such as "docs/conf.py auxiliary".
fn left_out(document: &Value) -> Vec<String> {
    let line = |file: &Value| format!("{} {}", file["path"].as_str().unwrap(), file["reason"].as_str().unwrap());
    document["left_out"].as_array().unwrap().iter().map(line).collect()
}

fn counted(coverage: &Value) -> Vec<&str> {
    coverage["files"].as_object().unwrap().keys().map(String::as_str).collect()
}

#[test]
fn python_is_measured_by_the_projects_settings_in_every_process() {
    let test = "import multiprocessing, subprocess, sys\n\nfrom shop.signs import sign\n\n\ndef test_sign():\n    \
        subprocess.run([sys.executable, '-c', 'from shop.signs import sign; sign(1)'], check=True)\n    \
        child = multiprocessing.get_context('spawn').Process(target=sign, args=(-1,))\n    child.start()\n    child.join()\n";
    let settings = "[run]\nomit = shop/hardware.py\npatch = subprocess\nconcurrency = multiprocessing\n";
    let project = Project::new(&[
        ("pytest.ini", "[pytest]\naddopts = --cov=shop --cov-config=ci/coverage.ini --cov-fail-under=90\n"),
        ("ci/coverage.ini", settings),
        ("shop/__init__.py", ""),
        ("shop/signs.py", SIGN),
        ("shop/hardware.py", SIGN),
        ("shop/docs/share.py", "X = 1\n"),
        ("shop/vendor/__init__.py", "X = 1\n"),
        ("docs/conf.py", "X = 1\n"),
        ("report.py", "X = 1\n"),
        ("tests/test_signs.py", test),
    ])
    .with("VIRTUAL_ENV", crate::project::environment("plugins"));
    let document = project.run(&["qa", "--json"]).exits(1).json();
    assert_eq!(gate(&document, "lines", "python"), "failed: 4 of 6 lines, 66.6%, below 80%");
    assert_eq!(gate(&document, "branches", "python"), "passed: 2 of 2 branches, 100%, at least 75%");
    // pytest-cov itself would not find the file in the folder without an `__init__.py`.
    assert_has(
        &gate(&document, "tests", "pytest:."),
        "failed: its total coverage of 80% is below its own `fail_under`",
    );
    assert_eq!(
        left_out(&document),
        ["docs/conf.py auxiliary", "report.py not_included", "shop/hardware.py coverage_settings"]
    );
    assert!(project.tree().keys().all(|path| !path.starts_with(".coverage")));
}

#[test]
fn a_retry_hides_no_flaky_test_and_a_module_with_doctests_is_source() {
    // As the plugins for `@pytest.mark.flaky` do it.
    let plugin = "from _pytest.runner import runtestprotocol\n\n\ndef pytest_runtest_protocol(item):\n    \
        runtestprotocol(item, log=False)\n";
    let project = Project::new(&[
        ("pytest.ini", "[pytest]\naddopts = --doctest-modules\npython_functions = should_*\ntestpaths = tests\n"),
        ("conftest.py", plugin),
        ("shop.py", "'''\n>>> 1\n1\n'''\n\nX = 1\n"),
        ("test_a.py", "tries = []\n\n\ndef should_pass():\n    tries.append(1)\n    assert len(tries) > 1\n"),
    ]);
    let document = project.with("LC_ALL", "C").run(&["qa", "--json"]).exits(1).json();
    assert_eq!(document["flaky"][0]["id"], "test_a.py::should_pass");
    assert_eq!(counted(&document["coverage"]), ["shop.py"]);
}

#[test]
fn a_workspace_counts_every_member_and_the_files_that_no_test_loads() {
    let node = r#"{"scripts": {"test": "node --test --experimental-test-coverage --test-reporter=tap --test-reporter-destination=stdout --test-reporter=lcov --test-reporter-destination=lcov.info"}}"#;
    let jest = r#"{"scripts": {"pretest": "echo > made.json 1", "test": "jest"}, "jest": {"coveragePathIgnorePatterns": ["/old/"]}}"#;
    let project = equipped(Project::new(&[
        ("package.json", r#"{"workspaces": ["docs", "apps/*"], "scripts": {"test": "npm test --workspaces"}}"#),
        ("docs/package.json", node),
        ("docs/a.js", "exports.a = 1;\n"),
        ("docs/a.test.js", "require('./a');\nfor (const name of 'abc') require('node:test')(name, () => {});\n"),
        ("apps/idle/package.json", "{}"),
        ("apps/idle/a.js", "exports.a = 1;\n"),
        ("apps/web/package.json", jest),
        ("apps/web/src/a.js", "exports.a = require('../made.json');\n"),
        ("apps/web/src/types.ts", "export type A = 1;\n"),
        ("apps/web/src/fixtures/b.js", "exports.b = 1;\n"),
        ("apps/web/old/c.js", "exports.c = 1;\n"),
        ("apps/web/examples/d.js", "exports.d = 1;\n"),
        ("apps/web/a.test.js", "test('a', () => expect(require('./src/a').a).toBe(1));\n"),
    ]));
    project.run(&["qa"]).exits(1).prints("counted as uncovered:\n  apps/idle/a.js").prints("apps/web/examples/\n");
    let document: Value = serde_json::from_str(&project.read("artifacts/qa.json")).unwrap();
    assert_eq!(
        ["npm:docs", "jest:apps/web"].map(|suite| gate(&document, "tests", suite)),
        ["passed: 3 passed", "passed: 1 passed"]
    );
    assert_eq!(gate(&document, "lines", "javascript"), "failed: 2 of 4 lines, 50%, below 80%");
    assert_eq!(document["unreported"], json!(["apps/idle/a.js", "apps/web/src/fixtures/b.js"]));
    assert_eq!(left_out(&document), ["apps/web/examples/d.js auxiliary", "apps/web/old/c.js coverage_settings"]);
}

#[test]
fn a_member_that_the_root_tests_is_no_suite_of_its_own() {
    let project = equipped(Project::new(&[
        ("pyproject.toml", "[tool.pytest.ini_options]\npythonpath = ['libs/core']\n"),
        ("libs/core/pyproject.toml", ""),
        ("libs/core/money.py", "CENTS = 100\n"),
        ("tests/test_money.py", "import money\n\n\ndef test_cents():\n    assert money.CENTS == 100\n"),
        ("package.json", r#"{"scripts": {"test": "jest"}}"#),
        ("web/package.json", r#"{"name": "web", "devDependencies": {"jest": "*"}}"#),
        ("web/a.js", "exports.a = 1;\n"),
        ("web/a.test.js", "test('a', () => expect(require('./a').a).toBe(1));\n"),
    ]));
    let document = project.run(&["qa", "--json"]).exits(0).json();
    let folders = Vec::from_iter(document["projects"].as_array().unwrap().iter().map(|suite| &suite["folder"]));
    assert_eq!(folders, [".", "."]);
    assert_eq!(counted(&document["coverage"]), ["libs/core/money.py", "web/a.js"]);
}

#[test]
fn go_is_credited_with_other_packages_tests_and_a_failed_shard_fails_the_merge() {
    let function = |package: &str, name: &str| format!("package {package}\n\nfunc {name}() int {{ return 1 }}\n");
    let test = "package it\n\nimport (\n\t\"m/docs\"\n\t\"testing\"\n)\n\nfunc TestA(t *testing.T) { docs.A() }\n";
    let project = equipped(Project::new(&[
        ("go.mod", "module m\n"),
        ("docs/a.go", &function("docs", "A")),
        ("docs/b_plan9.go", &function("docs", "B")),
        ("docs/c.go", &format!("// Code generated by hand. DO NOT EDIT.\n\n{}", function("docs", "C"))),
        ("it/a_test.go", test),
    ]))
    .with("TESTCRAFT_QA_RERUNS", "0");
    let merge = ["qa", "--json", "--no-tests", "--coverage", "artifacts/coverage"];
    project.run(&["qa", "--shard", "2/2"]).exits(0);
    let document = project.run(&merge).exits(1).json();
    assert_eq!(gate(&document, "tests", "shards"), "not_measured: shard 1/2 has left no result");
    assert_eq!(gate(&document, "lines", "go"), "passed: 1 of 1 statements, 100%, at least 80%");
    assert_eq!(left_out(&document), ["docs/b_plan9.go other_platform", "docs/c.go generated"]);
    project.replace("it/a_test.go", "docs.A()", "t.Error(docs.A())");
    project.run(&["qa", "--shard", "2/2"]).exits(1);
    assert_has(
        &gate(&project.run(&merge).exits(1).json(), "tests", "shards"),
        "failed: shard 2/2: tests of go:.: 1 failed",
    );
}

#[test]
fn reformatting_is_no_change_and_git_settings_hide_none() {
    let project = Project::new(&[
        ("shop/lib/fees.py", "\u{feff}def fee(a,b):\r\n  x = f(a,'b')\r\n  y = 2\r\n  return x and y\r\n"),
        ("shop/paid.py", "X = 1\n"),
        ("lcov.info", "SF:shop/paid.py\nDA:1,1\nend_of_record\n"),
        (".gitattributes", "*.py -diff\n"),
    ]);
    project.commit();
    project.write(".gitignore", "lib/\n");
    let changed = || project.run(&["qa", "--json", "--no-tests", "--coverage", "lcov.info", "--changed", "HEAD"]);
    project.write(
        "shop/lib/fees.py",
        "def fee(a, b):\n    x = f(\n        a, \"b\",\n    )\n    y = 2  # why\n\n    return x and y\n",
    );
    assert_eq!(counted(&changed().exits(0).json()["changed"]), [""; 0]);
    project.replace("shop/lib/fees.py", " and y", "");
    assert_eq!(changed().exits(1).json()["changed"]["files"]["shop/lib/fees.py"]["uncovered"], "7");
}

#[test]
fn a_repository_that_git_refuses_is_an_error_with_gits_remedy() {
    let project = Project::new(&[("signs.py", SIGN)]);
    project.commit();
    let project = ["GIT_TEST_ASSUME_DIFFERENT_OWNER", "GIT_CONFIG_NOSYSTEM"]
        .into_iter()
        .fold(project, |project, name| project.with(name, "1"));
    let project = project.with("GIT_CONFIG_GLOBAL", "/dev/null");
    for command in ["qa", "generate", "map"] {
        project
            .run(&[command])
            .exits(3)
            .warns("dubious ownership")
            .warns("git config --global --add safe.directory '/");
    }
}
