use serde_json::{Value, json};

use super::{equipped, gate, polyglot};
use crate::project::{Project, Ran, assert_has, assert_lacks, checkout, environment};

/// What a tool prints, run by itself in a folder of the project.
fn own(project: &Project, folder: &str, script: &str) -> String {
    let mut shell = project.command("sh");
    shell.current_dir(project.root.join(folder)).env("PYTHON", environment("default").join("bin/python"));
    Ran::from(shell.args(["-ec", script]).output().unwrap()).exits(0).stdout
}

#[test]
fn the_counts_are_each_tools_own_and_the_gates_follow_the_thresholds() {
    let project = polyglot();
    let ran = project.run(&["qa"]).exits(1).prints("QA failed").warns("go:billing | --- PASS: TestTotal");
    ran.prints("api/fees.py").prints("web/cart.js");
    let document: Value = serde_json::from_str(&project.read("artifacts/qa.json")).unwrap();
    let of = |path: &str, kind: &str| {
        let count = &document["coverage"]["files"][path][kind];
        json!([count["covered"], count["total"]])
    };

    let script = "$PYTHON -m coverage run --branch -m pytest >&2; $PYTHON -m coverage json -q -o -";
    let python = &serde_json::from_str::<Value>(&own(&project, "api", script)).unwrap()["files"]["fees.py"]["summary"];
    assert_eq!(of("api/fees.py", "lines"), json!([python["covered_lines"], python["num_statements"]]));
    assert_eq!(of("api/fees.py", "branches"), json!([python["covered_branches"], python["num_branches"]]));
    assert_eq!(of("billing/total.go", "lines"), json!([5, 6]));
    assert_has(&own(&project, "billing", "go test -cover ."), "coverage: 83.3% of statements");
    for (folder, file, tool) in [
        ("web", "cart.js", "jest --coverage --coverageReporters=json-summary"),
        ("ui", "clamp.ts", "vitest run --coverage.enabled --coverage.reporter=json-summary"),
    ] {
        let summary =
            own(&project, folder, &format!("../node_modules/.bin/{tool} >&2; cat coverage/coverage-summary.json"));
        let total = &serde_json::from_str::<Value>(&summary).unwrap()["total"];
        for kind in ["lines", "branches", "functions"] {
            assert_eq!(of(&format!("{folder}/{file}"), kind), json!([total[kind]["covered"], total[kind]["total"]]));
        }
    }

    assert_eq!(gate(&document, "lines", "python"), "passed: 5 of 6 lines, 83.3%, at least 80%");
    assert_has(&gate(&document, "branches", "go"), "not_applicable");
    assert_eq!(gate(&document, "lines", "go"), "failed: 6 of 7 statements, 85.7%, below 90%");
    project.replace("testcraft.toml", "90", "85");
    project.run(&["qa", "-q"]).exits(0).prints("QA passed");

    let schema = project.run(&["qa", "--schema"]).exits(0).stdout;
    assert_eq!(schema, std::fs::read_to_string(checkout().join("docs/qa.schema.json")).unwrap());
    project.write("schema.json", schema);
    own(&project, "", "$PYTHON -m jsonschema -i artifacts/qa.json schema.json");
}

#[test]
fn shards_share_the_tests_and_merge_to_the_same_figures() {
    let project = polyglot();
    let passed = |shard: &str| {
        let document = project.run(&["qa", "--shard", shard, "--json"]).exits(0).json();
        document["projects"]
            .as_array()
            .unwrap()
            .iter()
            .map(|project| project["passed"].as_u64().unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!([passed("1/2"), passed("2/2")], [[1, 1, 2, 1], [1, 1, 0, 1]]);
    let merged = project.run(&["qa", "--no-tests", "--coverage", "artifacts/coverage", "--soft-fail", "--json"]);
    let (document, total) = (merged.exits(0).json(), |covered, total| json!({ "covered": covered, "total": total }));
    assert_eq!((&document["passed"], &document["coverage"]["total"]["branches"]), (&json!(false), &total(8, 10)));
    assert_eq!(document["coverage"]["files"]["api/fees.py"]["lines"], total(5, 6));
    assert_eq!(document["coverage"]["languages"]["go"]["lines"], total(6, 7));
    assert_eq!(document["coverage"]["languages"]["python"]["lines"], total(5, 6));
}

#[test]
fn a_flaky_test_is_found_in_each_language_and_its_name_stays_text() {
    let project = polyglot().with("TESTCRAFT_EXCLUDE", r#"["ui"]"#).with("TESTCRAFT_QA_GO_LINES", "0");
    project.write("api/tests/test_flaky.py", "import os\n\n\ndef test_flaky():\n    os.makedirs('ran/' + str(os.path.exists('ran')), exist_ok=True)\n    assert os.path.exists('ran/True')\n");
    project.write("billing/flaky_test.go", "package billing\n\nimport (\n\t\"os\"\n\t\"testing\"\n)\n\nfunc TestFlaky(t *testing.T) {\n\tif os.Mkdir(\"ran\", 0o700) == nil {\n\t\tt.Fail()\n\t}\n}\n");
    project.write("web/flaky.test.js", "test('<b>|@all \\u001b[2J', () => expect(require('fs').mkdirSync('ran', { recursive: true })).toBeUndefined());\n");
    let ran = project.run(&["qa"]).exits(1).prints("3 flaky");
    for test in ["api/tests/test_flaky.py::test_flaky", "example.org/billing::TestFlaky", "web/flaky.test.js::<b>"] {
        assert!(
            ran.stdout.lines().any(|line| line.contains(test) && line.ends_with("failed 1 of 3 runs")),
            "{}",
            ran.stdout
        );
    }
    assert_lacks(&(ran.stdout + &ran.stderr), "\u{1b}");
    ["<b>", "@all"].into_iter().for_each(|markup| assert_lacks(&project.read("artifacts/qa.md"), markup));
    let names = "import xml.etree.ElementTree as x; print([c.get('name') for c in x.parse('artifacts/qa.junit.xml').iter('testcase')])";
    assert_has(&own(&project, "", &format!("$PYTHON -c \"{names}\"")), "<b>|@all");

    std::fs::remove_dir_all(project.root.join("api/ran")).unwrap();
    let project = project.with("TESTCRAFT_QA_QUARANTINE", "true");
    project.run(&["-C", "api", "qa"]).exits(0).prints("Flaky, and quarantined:").prints("test_flaky");
}

#[test]
fn what_did_not_run_never_passes() {
    let project = polyglot().with("TESTCRAFT_QA_RERUNS", "0");
    project.replace("billing/total.go", "sum := 0", "sum := nothing");
    project.write("web/broken.test.js", "test(");
    project.write("api/tests/test_broken.py", "import nothing\n");
    project.write("empty/pyproject.toml", "");
    project.write("empty/code.py", "X = 1\n");
    project.write("idle/package.json", r#"{"scripts": {"test": "true"}}"#);
    project.write("plain/package.json", r#"{"scripts": {"test": "node --test"}}"#);
    project.write("plain/a.test.js", "require('node:test')('a', () => {});\n");
    project.write("testcraft.toml", "[qa.commands]\n\"vitest:ui\" = \"no-such-tool run\"\n");
    let document = project.run(&["qa", "--soft-fail", "--json"]).exits(3).json();
    for (scope, expected) in [
        ("go:billing", "undefined: nothing"),
        ("jest:web", "failed: web/broken.test.js fails outside its tests"),
        ("pytest:api", "cannot be collected: ModuleNotFoundError"),
        ("pytest:empty", "failed: no test is known to have run"),
        ("npm:idle", "failed: no test is known to have run"),
        ("npm:plain", "passed"),
        ("vitest:ui", "not_measured: no-such-tool is not installed"),
    ] {
        assert_has(&gate(&document, "tests", scope), expected);
    }
    assert_has(&gate(&document, "lines", "javascript"), "not_measured");
}

#[test]
fn a_suite_that_hangs_is_ended_and_no_secret_is_logged() {
    let test = "import os\n\n\ndef test_a():\n    assert not os.environ['SHOP_TOKEN']\n";
    let project = equipped(Project::new(&[("test_a.py", test)])).with("SHOP_TOKEN", "zebra-0123456789");
    let ran = project.with("TESTCRAFT_QA_RERUNS", "0").run(&["qa", "--json"]).exits(1).prints("[REDACTED]");
    assert_lacks(&(ran.stdout + &ran.stderr), "zebra");
    let project = equipped(Project::new(&[("test_a.py", "import time\n\ntime.sleep(600)\n")]));
    project.with("TESTCRAFT_QA_TIMEOUT", "1s").run(&["qa"]).exits(1).prints("it did not finish in 1 s");
}

#[test]
fn vitest_passes_its_tests_without_the_package_that_measures_them() {
    let test = "import { expect, test } from 'vitest';\n\ntest('adds', () => expect(1 + 1).toBe(2));\n";
    // The provider that the tests' toolchain lacks.
    let settings = "export default { test: { coverage: { provider: 'istanbul' } } };\n";
    let package = r#"{"type": "module", "scripts": {"test": "vitest run"}}"#;
    let files = [("package.json", package), ("vitest.config.js", settings), ("a.test.js", test)];
    let ran = equipped(Project::new(&files)).run(&["qa", "--json"]).warns("The report is artifacts/qa.json");
    assert_eq!(gate(&ran.json(), "tests", "vitest:."), "passed: 1 passed");
    assert_has(&gate(&ran.json(), "lines", "javascript"), "not_measured: vitest:. gave no coverage; it needs @vitest/");
}

#[test]
fn a_failure_is_printed_once_and_logged_for_each_run() {
    let project = equipped(Project::new(&[("test_a.py", "def test_a():\n    assert 1 == 2\n")]));
    let ran = project.run(&["qa"]).exits(1).warns("-- rerun 2 of 2");
    let log = project.tree().into_keys().find(|path| path.ends_with(".log")).unwrap();
    assert_eq!([ran.stderr, project.read(&log)].map(|text| text.matches("= FAILURES =").count()), [1, 3]);
}

#[test]
fn shared_settings_name_a_members_tests_and_make_no_suite_of_the_root() {
    let project = Project::new(&[
        ("pytest.ini", "[pytest]\npython_files = *_check.py\n"),
        ("noxfile.py", ""),
        ("core/setup.cfg", ""),
        ("core/money.py", "def cents(x):\n    return x * 100\n"),
        ("core/money_check.py", "from money import cents\n\n\ndef test_cents():\n    assert cents(1) == 100\n"),
    ]);
    assert_eq!(gate(&project.run(&["qa", "--json"]).exits(0).json(), "tests", "pytest:core"), "passed: 1 passed");
}
