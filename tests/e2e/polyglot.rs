//! `generate` for Go and JS/TS, judged by the real toolchains.

use serde_json::json;

use crate::agents::with_agent;
use crate::project::{Project, Ran, assert_has, assert_lacks};
use crate::qa::equipped;
use crate::server::{Server, says};

const SIGN: &str =
    "package sign\n\nfunc Sign(n int) string {\n\tif n < 0 {\n\t\treturn \"negative\"\n\t}\n\treturn \"positive\"\n}\n";

fn untested() -> Project {
    equipped(Project::fixture("untested"))
}

fn go_module(source: &str) -> Project {
    equipped(Project::new(&[("go.mod", "module example.com/sign\n\ngo 1.19\n"), ("sign.go", source)]))
}

/// As the user would run them.
fn suite(project: &Project, folder: &str, script: &str) -> Ran {
    project.command("sh").current_dir(project.root.join(folder)).args(["-c", script]).output().unwrap().into()
}

/// Each rejection as "name: gate".
fn rejected(ran: &Ran, module: &str) -> Vec<String> {
    let name = |own: &serde_json::Value| {
        format!("{}: {}", own["id"].as_str().unwrap().rsplit("::").next().unwrap(), own["gate"].as_str().unwrap())
    };
    let mut names: Vec<String> = ran.module(module)["rejected"].as_array().unwrap().iter().map(name).collect();
    names.sort();
    names
}

#[test]
fn go_tests_notice_each_off_by_one_and_leave_a_persons_fake_alone() {
    let (project, own) = (untested(), "package billing\r\n\r\ntype fakeLedger struct{ mine bool }\r\n");
    project.write("billing/wallet_test.go", own);
    let (before, ran) = (project.users_files(), project.generate(&["billing", "--json"]).exits(0));
    let price = ran.module("billing/price.go");
    assert_eq!(price["after"]["branches"]["covered"], price["after"]["branches"]["total"]);
    assert_eq!(price["skeleton"], json!({ "file": "billing/price_todo_test.go", "tests": 1 }));
    assert_has(price["suspected_bugs"][0]["symptom"].as_str().unwrap(), "divide by zero");
    assert_has(&project.read("billing/price_todo_test.go"), "since it uses os.WriteFile");
    assert_has(&project.read("billing/price_test.go"), "t.Run(tt.name, func(t *testing.T) {");
    assert_has(&project.read("billing/wallet_generated_test.go"), "type stubLedger struct {");
    assert_eq!(project.read("billing/wallet_test.go"), own);
    assert_eq!(
        suite(&project, "billing", "gofmt -l *_generated_test.go price*; go test ./... >&2").exits(0).stdout,
        ""
    );
    for (file, right, wrong) in [
        ("billing/price.go", "quantity >= bulk", "quantity > bulk"),
        ("billing/price.go", "Quantity < 1", "Quantity <= 1"),
        ("billing/price.go", "len(name) > 8", "len(name) > 9"),
        ("billing/wallet.go", "balance < cents", "balance <= cents"),
    ] {
        project.replace(file, right, wrong);
        suite(&project, "billing", "go test ./...").exits(1).prints("--- FAIL");
        project.replace(file, wrong, right);
    }
    project.generate(&["billing"]).exits(0).prints("unchanged since its tests were written");
    project.run(&["undo"]).exits(0);
    assert_eq!(project.users_files(), before);
}

#[test]
fn typescript_tests_notice_each_off_by_one() {
    let project = untested();
    project.write(
        "store/src/shipping.ts",
        format!("\u{feff}{}", project.read("store/src/shipping.ts").replace('\n', "\r\n")),
    );
    project
        .generate(&["store"])
        .exits(0)
        .prints("initials([\"\"]) throws")
        .prints("store/src/__tests__/shipping.todo.test.ts");
    let tests = project.read("store/src/__tests__/shipping.test.ts");
    for part in ["import { describe, expect, it, vi } from \"vitest\";", "send: vi.fn(async", "toThrow(\"too heavy\")"]
    {
        assert_has(&tests, part);
    }
    assert_lacks(&tests, "printLabel");
    let vitest = || suite(&project, "store", "NO_COLOR=1 ../node_modules/.bin/vitest run --no-cache");
    vitest().exits(0);
    for (right, wrong) in
        [("cents >= FREE", "cents > FREE"), ("grams > 2000", "grams >= 2000"), ("count < 1", "count <= 1")]
    {
        project.replace("store/src/shipping.ts", right, wrong);
        vitest().exits(1);
        project.replace("store/src/shipping.ts", wrong, right);
    }
}

#[test]
fn untyped_javascript_gets_only_what_its_tests_lack_where_they_are_kept() {
    let project = untested();
    let existing = "const { subtotal } = require('../lib/cart');\n\ntest('adds', () => {\n  expect(subtotal([{ price: 3, count: 4 }, { price: 1, count: 5 }])).toBe(17);\n});\n";
    project.write("legacy/test/cart.spec.js", existing);
    project.generate(&["legacy"]).exits(0);
    let tests = project.read("legacy/test/cart.generated.spec.js");
    for part in ["const { checkout } = require('../lib/cart');", "charge: jest.fn(", "toThrow('over the limit')"] {
        assert_has(&tests, part);
    }
    assert_lacks(&tests, "subtotal");
    assert_eq!(project.read("legacy/test/cart.spec.js"), existing);
}

#[test]
fn only_changed_functions_get_tests_and_a_hand_edit_is_kept() {
    let project = go_module(SIGN);
    project.write(".gitignore", "node_modules\n");
    project.commit();
    project.write("sign.go", format!("{SIGN}\nfunc Twice(n int) int {{\n\treturn n * 2\n}}\n"));
    project.generate(&["--changed", "main"]).exits(0);
    let first = project.read("sign_test.go");
    assert_has(&first, "func TestTwice(");
    assert_lacks(&first, "Sign(");
    project.generate(&["--yes"]).exits(0);
    let both = project.read("sign_test.go");
    assert_eq!((both.matches("func TestTwice").count(), both.matches("func TestSign").count()), (1, 1));
    let edited = both + "\n// Mine.\n";
    project.write("sign_test.go", &edited);
    project.replace("sign.go", "\treturn n * 2", "\tif n > 50 {\n\t\treturn 100\n\t}\n\treturn n * 2");
    project.replace("sign.go", "\"negative\"", "\"minus\"");
    project.generate(&["--yes"]).exits(0).prints("Already failing").prints("example.com/sign::TestSign");
    project.replace("sign.go", "\"minus\"", "\"negative\"");
    assert_eq!(project.read("sign_test.go"), edited);
    assert_has(&project.read("sign_generated_test.go"), "func TestTwiceMore(");
    std::fs::remove_file(project.root.join("sign_generated_test.go")).unwrap();
    let rerun = project.run(&["qa", "--soft-fail"]).exits(0);
    assert_has(&format!("{}{}", rerun.stdout, rerun.stderr), "-- rerun 1 of");
}

#[test]
fn a_models_go_tests_are_judged_one_by_one() {
    let reply = r#"Here:
```go
package sign_test

import (
	"os/exec"
	"testing"
	"time"

	"example.com/sign"
)

func TestSign(t *testing.T) {
	tests := []struct {
		name string
		n    int
		want string
	}{
		{"debt", -1, "negative"},
		{"wrong", 1, "one"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if got := sign.Sign(tt.n); got != tt.want {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestAssertsNothing(t *testing.T) { sign.Sign(5) }

func TestUnknown(t *testing.T) { sign.Missing() }

func TestStarts(t *testing.T) { exec.Command("true").Run() }

func TestZone(t *testing.T) {
	if _, offset := time.Now().Zone(); offset > 13*3600 || sign.Sign(0) != "positive" {
		t.Fail()
	}
}
```"#;
    let second = "```go\nfunc TestSign(t *testing.T) {\n\tif Sign(0) != \"positive\" {\n\t\tt.Fail()\n\t}\n}\n```";
    let project = go_module(&format!("{SIGN}\nconst apiKey = \"sk-live-0123456789abcdefghij\"\n"))
        .with("TESTCRAFT_ROUNDS_REFINEMENTS", "1");
    let server = Server::new(vec![says(reply), says(second)]);
    let ran =
        project.run(&["generate", "--no-engine", "--json", "--model", "openai:m", "--base-url", &server.url]).exits(0);
    assert_eq!(
        rejected(&ran, "sign.go"),
        [
            "TestAssertsNothing: real_assertion",
            "TestSign/wrong: passes",
            "TestStarts: contained",
            "TestUnknown: compiles",
            "TestZone: stable"
        ]
    );
    assert_eq!(ran.module("sign.go")["tests"], 2);
    let prompts = server.prompts();
    assert_has(&prompts[1], "got \"positive\"");
    assert_has(&prompts[1], "never run when n >= 0");
    assert_lacks(&prompts.concat(), "sk-live");
    assert_lacks(&project.read("sign_test.go"), "wrong");
    suite(&project, "", "go test -v").exits(0).prints("PASS: TestSign/debt").prints("PASS: TestSignMore");
}

#[test]
fn of_an_agents_javascript_only_sound_tests_are_taken() {
    let (project, path) = (
        untested().with("TESTCRAFT_ROUNDS_ITERATIONS", "1").with("OPENAI_API_KEY", "key-0123456789"),
        "legacy/lib/__tests__/cart.test.js",
    );
    let tests = "const { subtotal } = require('../cart');\ndescribe('subtotal', () => {\n  it('multiplies', () => {\n    expect(subtotal([{ price: 3, count: 4 }])).toBe(12);\n  });\n\n  it('is wrong', () => {\n    expect(subtotal([])).toBe(1);\n  });\n\n  it('asserts nothing', () => {\n    subtotal([]);\n  });\n});\n";
    let turns = json!([{ "appends": { path: tests, "legacy/lib/cart.js": "// mine\n" } }]);
    let ran =
        with_agent(&project, &turns, &["generate", "legacy/lib/cart.js::subtotal", "--no-engine", "--json"]).0.exits(0);
    assert_eq!(
        rejected(&ran, "legacy/lib/cart.js"),
        ["subtotal asserts nothing: real_assertion", "subtotal is wrong: passes"]
    );
    assert_eq!(ran.module("legacy/lib/cart.js")["asked"]["ignored"], json!(["legacy/lib/cart.js"]));
    assert!(project.read(path).ends_with("toBe(12);\n  });\n});\n"), "{}", project.read(path));
    assert_lacks(&project.read("legacy/lib/cart.js"), "mine");
}

#[test]
fn a_package_that_does_not_build_or_has_no_toolchain_gets_nothing() {
    let project = go_module(&SIGN.replace("return \"positive\"", "return missing"));
    let before = project.users_files();
    project.generate(&[]).exits(1).prints("sign.go:7:9: undefined: missing");
    project.generate(&["sign.go::Other"]).exits(2).warns("defines no function or class called Other");
    project.write("loose/a.js", "exports.a = () => 1;\n");
    project.generate(&["loose/a.js"]).exits(2).warns("no package that uses jest or vitest");
    std::fs::remove_dir_all(project.root.join("loose")).unwrap();
    let project = project.with("PATH", "/nonexistent");
    project.generate(&[]).exits(3).prints("go is not installed");
    assert_eq!(project.users_files(), before);
}

/// Each test that `verify` judges in `file`, as its name and the gate that rejects it.
fn verdicts(project: &Project, file: &str) -> Vec<String> {
    let document = project.run(&["verify", file, "--json"]).exits(1).json();
    let verdict = |test: &serde_json::Value| {
        let name = test["id"].as_str().unwrap().rsplit("::").next().unwrap();
        let gate = test["reasons"][0].as_str().map_or("verified", |reason| reason.split(':').next().unwrap());
        format!("{name}: {gate}")
    };
    document["tests"].as_array().unwrap().iter().map(verdict).collect()
}

#[test]
fn verify_judges_a_go_file() {
    let test = |name: &str, number: i32, word: &str| {
        format!(
            "\nfunc Test{name}(t *testing.T) {{\n\tif got := Sign({number}); got != {word:?} {{\n\t\tt.Errorf(\"got %q\", got)\n\t}}\n}}\n"
        )
    };
    let (project, head) = (go_module(SIGN), "package sign\n\nimport \"testing\"\n");
    project.write("old_test.go", format!("{head}{}", test("Zero", 0, "positive")));
    let tests = [test("Negative", -1, "negative"), test("Wrong", 1, "one"), test("Known", 0, "positive")].concat();
    project.write("example_test.go", "package sign\n\nfunc ExampleSign() {\n\tSign(1)\n}\n");
    project.run(&["verify", "example_test.go"]).exits(2).warns("name whole files that hold tests");
    project.write("sign_test.go", format!("{head}{tests}\nfunc TestHollow(t *testing.T) {{\n\tSign(2)\n}}\n"));
    let before = project.tree();
    assert_eq!(
        verdicts(&project, "sign_test.go"),
        ["TestNegative: verified", "TestWrong: passes", "TestKnown: adds value", "TestHollow: real assertion"]
    );
    assert_eq!(project.tree(), before);
}

#[test]
fn verify_judges_a_javascript_file() {
    let project = untested();
    let tests = "const { subtotal } = require('../lib/cart');

test('adds', () => {
  expect(subtotal([{ price: 3, count: 4 }, { price: 1, count: 5 }])).toBe(17);
});

test('wrong', () => {
  expect(subtotal([])).toBe(1);
});

test('hollow', () => {
  subtotal([{ price: 1, count: 1 }]);
});

test('weak', () => {
  expect(subtotal([{ price: 1, count: 1 }])).toBeDefined();
});
";
    project.write("legacy/test/cart.spec.js", tests);
    assert_eq!(
        verdicts(&project, "legacy/test/cart.spec.js"),
        ["adds: verified", "wrong: passes", "hollow: real assertion", "weak: real assertion"]
    );
}
