//! What testcraft itself does to the user's files and secrets.

use std::os::unix::fs::PermissionsExt;

use crate::project::{Project, SIGN, assert_lacks};
use crate::qa::equipped;
use crate::server::{Server, says};

#[test]
fn what_the_users_tests_print_of_ignored_settings_reaches_no_prompt_store_or_report() {
    let test =
        "def test_header():\n    assert {'X-Key': 'Bearer of ' + open('.env').read().split('=')[1].strip()} == {}\n";
    let project =
        Project::new(&[("test_client.py", test), (".gitignore", ".env\n"), (".env", "MAIL=Qp3zebra0up7zebra9x\n")]);
    let server = Server::new(vec![says("No idea.")]);
    let fixed =
        project.run(&["fix", "--no-engine", "--model", "openai:any", "--base-url", &format!("{}/v1", server.url)]);
    let gated = project.with("TESTCRAFT_QA_RERUNS", "0");
    let ran = gated.run(&["qa"]).exits(1).prints("[REDACTED]");
    assert!(server.prompts()[0].contains("[REDACTED]"));
    let stored =
        gated.tree().into_iter().filter(|(path, _)| path.starts_with(".testcraft") || path.starts_with("artifacts"));
    let stored = stored.map(|(_, content)| String::from_utf8_lossy(&content.unwrap_or_default()).into_owned());
    for text in stored.chain(server.prompts()).chain([fixed.stdout, fixed.stderr, ran.stdout, ran.stderr]) {
        assert_lacks(&text, "zebra");
    }
    assert_eq!(gated.root.join(".testcraft").metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn a_submodule_gets_tests_only_if_it_is_named() {
    let files = [
        ("own.py", SIGN),
        ("lib/.git", "gitdir: ../.git/modules/lib\n"),
        ("lib/pyproject.toml", ""),
        ("lib/theirs.py", SIGN),
    ];
    let project = Project::new(&files);
    project.generate(&["--yes"]).exits(0);
    assert!(project.root.join("tests/test_own.py").exists() && !project.root.join("lib/tests").exists());
    project.generate(&["lib"]).exits(0);
    assert!(project.root.join("lib/tests/test_theirs.py").exists());
}

#[test]
fn tests_of_code_that_was_edited_during_the_run_are_not_written() {
    let project = Project::new(&[
        ("limits.py", "LIMIT = 1\n"),
        ("user.py", &format!("import limits\n{SIGN}")),
        ("other.py", SIGN),
    ]);
    let mut run = project.testcraft(&["generate", "--executions", "300"]);
    let mut child = run.stdout(std::process::Stdio::piped()).stderr(std::process::Stdio::piped()).spawn().unwrap();
    // The first line says that the existing tests are running, in a copy.
    let mut said = std::io::BufReader::new(child.stderr.take().unwrap());
    std::io::BufRead::read_line(&mut said, &mut String::new()).unwrap();
    project.write("limits.py", "LIMIT = 2\n");
    crate::project::Ran::from(child.wait_with_output().unwrap()).prints("user.py: limits.py was edited during the run");
    assert!(project.root.join("tests/test_other.py").exists() && !project.root.join("tests/test_user.py").exists());
}

#[test]
fn vitest_rewrites_no_threshold_and_a_shard_is_held_to_none() {
    let settings = "export default { test: { coverage: { include: ['a.js', 'b.js'], \
                    thresholds: { autoUpdate: true, lines: 1, 'b.js': { lines: 100 } } } } };\n";
    let test = |name: &str| {
        format!(
            "import {{ test }} from 'vitest';\nimport {{ f }} from './{name}.js';\ntest('runs', () => {{ f(); }});\n"
        )
    };
    let project = equipped(Project::new(&[
        ("package.json", r#"{"type": "module", "scripts": {"test": "vitest run"}}"#),
        ("vitest.config.js", settings),
        ("a.js", "export function f() {\n  return 1;\n}\n"),
        ("b.js", "export function f() {\n  return 2;\n}\n"),
        ("a.test.js", &test("a")),
        ("b.test.js", &test("b")),
    ]));
    for args in [&["qa", "--shard", "1/2"][..], &["qa", "--shard", "2/2"], &["qa"]] {
        project.run(args).exits(0);
        assert_eq!(project.read("vitest.config.js"), settings);
    }
}
