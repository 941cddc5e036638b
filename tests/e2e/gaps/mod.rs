//! `gaps`, through real pytest, go and vitest.

mod affected;
mod page;

use serde_json::{Value, json};

use crate::project::{Project, Ran, assert_has, assert_lacks};
use crate::qa::equipped;

pub(crate) const FEES: &str = "def fee(total):\n    if total >= 50:\n        return 0\n    if total < 0:\n        \
                               raise ValueError(total)\n    return 5\n";
pub(crate) const WEAK_TEST: &str =
    "from fees import fee\n\ndef test_fee():\n    assert fee(80) == 0\n    assert fee(10) == 5\n";
pub(crate) const EDGES: &str = "import pytest\nfrom fees import fee\n\ndef test_edges():\n    \
    assert [fee(0), fee(49), fee(50)] == [5, 5, 0]\n    with pytest.raises(ValueError):\n        fee(-1)\n";

pub(crate) fn weakly_tested() -> Project {
    Project::new(&[("fees.py", FEES), ("tests/test_fees.py", WEAK_TEST)])
}

fn survivors(ran: &Ran) -> Vec<Value> {
    ran.json()["modules"][0]["survivors"].as_array().unwrap().clone()
}

#[track_caller]
fn survivor(ran: &Ran, after: &str) -> Value {
    survivors(ran).into_iter().find(|each| each["after"] == after).unwrap_or_else(|| panic!("{}", ran.stdout))
}

#[test]
fn a_survivor_keeps_its_id_until_a_test_kills_it() {
    let project = weakly_tested();
    let (before, ran) = (project.tree(), project.run(&["gaps", "--json", "--explain"]).exits(0));
    assert_eq!(project.tree(), before);
    assert_eq!(ran.json()["modules"][0]["uncovered"], json!([{ "line": 5, "end_line": 5, "branch": null }]));
    let found = survivor(&ran, "if total > 50:");
    assert_eq!((&found["line"], &found["before"]), (&json!(2), &json!("if total >= 50:")));
    assert_eq!(found["reached_by"], json!(["tests/test_fees.py::test_fee"]));
    assert_eq!(found["example"], "assert fee(50) == 0");

    let id = found["id"].as_str().unwrap();
    project.write("fees.py", format!("\u{feff}\"\"\"Fées.\"\"\"\n\n{FEES}").replace('\n', "\r\n"));
    project.run(&["gaps", "--recheck", id]).exits(0).prints(&format!("fees.py:4  {id} survives"));
    project.write("tests/test_edges.py", EDGES);
    project.run(&["gaps", "--recheck", id]).exits(0).prints("by tests/test_edges.py::").prints("1 of 1 mutant killed");
    project.run(&["gaps", "--recheck", "0123456789"]).exits(1).prints("No mutant has the id 0123456789");
}

#[test]
fn a_comment_or_a_setting_marks_only_its_own_mutant_as_equivalent() {
    let project = weakly_tested();
    let all = project.run(&["gaps", "--json"]).exits(0);
    let [first, second] = ["if total > 50:", "if total <= 0:"].map(|after| survivor(&all, after)["id"].clone());
    project.replace("fees.py", ">= 50:", &format!(">= 50:  # testcraft: equivalent {}", first.as_str().unwrap()));
    project.write("testcraft.toml", format!("[mutation]\nequivalent = [{second}]\n"));
    let ran = project.run(&["gaps", "--json"]).exits(0);
    assert_eq!(ran.json()["mutants"]["equivalent"], 2);
    assert_eq!(survivors(&ran).len(), survivors(&all).len() - 2);
}

#[test]
fn a_row_that_a_mutant_renames_and_a_fixture_that_is_asked_for_late_still_kill() {
    let tests = "import pytest, sizes\n\n@pytest.mark.parametrize('size', sizes.SIZES)\n\
        def test_known(size):\n    assert size in (1, 5)\n\n\
        @pytest.fixture(scope='session')\ndef most():\n    return sizes.most()\n\n\
        def test_first(request):\n    request.getfixturevalue('most')\n\n\
        def test_second(request):\n    assert request.getfixturevalue('most') == 9\n\n\
        def test_takes():\n    left = [1]\n    sizes.take(left)\n    assert left == []\n";
    let source = "SIZES = [1, 5]\n\ndef most():\n    return 9\n\ndef take(left):\n    return left.pop()\n";
    let ran = Project::new(&[("sizes.py", source), ("test_sizes.py", tests)]).run(&["gaps", "--json"]).exits(0);
    let afters = Vec::from_iter(survivors(&ran).into_iter().map(|each| each["after"].clone()));
    assert_eq!(afters, ["left.pop(); return None"]);
}

#[test]
fn a_failing_test_kills_nothing() {
    let project = weakly_tested();
    project.replace("tests/test_fees.py", "== 5", "== 6");
    let document = project.run(&["gaps", "--json"]).exits(1).json();
    assert_eq!(document["failing"][0]["id"], "tests/test_fees.py::test_fee");
    assert_eq!((&document["mutants"]["killed"], &document["mutants"]["survived"]), (&json!(0), &json!(0)));
}

#[test]
fn only_the_changed_or_the_named_function_is_examined() {
    let project = weakly_tested();
    project.commit();
    project.run(&["gaps", "--changed"]).exits(0).prints("No source has changed");
    project.write("fees.py", format!("{FEES}\n\ndef tax(total):\n    return total // 5\n"));
    assert_lacks(&project.run(&["gaps", "--changed"]).exits(0).prints("fees.py:10  never runs").stdout, "50");
    assert_lacks(&project.run(&["gaps", "fees.py::fee"]).exits(0).prints("+ if total > 50:").stdout, "fees.py:10");
}

#[test]
fn go_and_typescript_have_gaps_too() {
    let go = "package sign\n\nfunc Sign(n int) int {\n\tif n < 0 {\n\t\treturn -1\n\t}\n\treturn 1\n}\n";
    let go_test = "package sign\n\nimport \"testing\"\n\nfunc TestSign(t *testing.T) {\n\tif Sign(5) != 1 {\n\t\t\
                   t.Fatal(\"wrong\")\n\t}\n}\n";
    let script = "export function sign(n: number): number {\n  if (n < 0) {\n    return -1;\n  }\n  return 1;\n}\n";
    let script_test = "import { expect, test } from 'vitest';\nimport { sign } from './sign';\n\n\
                       test('is positive', () => expect(sign(5)).toBe(1));\n";
    let project = equipped(Project::new(&[
        ("go.mod", "module example.com/sign\n\ngo 1.19\n"),
        ("sign.go", go),
        ("sign_test.go", go_test),
        ("package.json", r#"{ "type": "module", "scripts": { "test": "vitest run" } }"#),
        ("sign.ts", script),
        ("sign.test.ts", script_test),
    ]));
    let text = project.run(&["gaps"]).exits(0).stdout;
    assert_has(&text, "  + if n <= 0 {\n  reached by sign_test.go::TestSign\n");
    assert_has(&text, "  + if (n <= 0) {\n  reached by sign.test.ts::is positive\n");
    ["sign.go:5  never runs", "sign.ts:3  never runs"].iter().for_each(|gap| assert_has(&text, gap));
    ["+ if !(n < 0)", "+ if n >= 0", "+ return 2"].iter().for_each(|killed| assert_lacks(&text, killed));
}
