//! What a run writes to the user's files, and what it leaves alone.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::project::{Project, Ran, SIGN, assert_has, assert_lacks};

const TWICE: &str = "\ndef twice(number: int) -> int:\n    return number * 2\n";

/// As the first release wrote them for `SIGN`. Their marker must go on being recognised, so never edit this.
const RELEASED_TESTS: &str = r#"# testcraft: v1 tests=maths from=a35baeebda syntax=8a1657d9f5
"""Records what maths does today. Review the expected values."""

import pytest

from maths import sign


@pytest.mark.parametrize(
    ("number", "expected"),
    [
        pytest.param(-1, "negative", id="number_below_0"),
        pytest.param(0, "positive", id="number_at_0"),
    ],
)
def test_sign(number, expected):
    assert sign(number) == expected
"#;

/// The project after one run of `generate`, which the tests share.
static GENERATED: LazyLock<Snapshot> = LazyLock::new(|| {
    let project = Project::new(&[("maths.py", SIGN)]);
    generate(&project, &[]).exits(0);
    project.tree()
});

/// Every file of a project with its content, and every folder.
pub(crate) type Snapshot = BTreeMap<String, Option<Vec<u8>>>;

pub(crate) fn restored(snapshot: &Snapshot) -> Project {
    let project = Project::new(&[]);
    for (path, content) in snapshot {
        content.iter().for_each(|content| project.write(path, content));
    }
    project
}

fn generated() -> Project {
    restored(&GENERATED)
}

fn generate(project: &Project, args: &[&str]) -> Ran {
    project.run(&[&["generate", "--executions=200"], args].concat())
}

#[test]
fn a_dry_run_prints_a_diff_that_applies_and_leaves_no_trace() {
    let project = Project::new(&[("maths.py", SIGN)]);
    let before = project.tree();
    let ran = generate(&project, &["--dry-run"]).exits(0).prints("Would write 2 files under tests/");
    assert_eq!(project.tree(), before);
    let patch = project.outside("patches").join("tests.diff");
    std::fs::write(&patch, ran.stdout).unwrap();
    project.git(&["apply", patch.to_str().unwrap()]);
    project.pytest().exits(0);
}

#[test]
fn undo_restores_every_byte_and_git_never_sees_the_state_folder() {
    let (project, before) = (generated(), Project::new(&[("maths.py", SIGN)]).users_files());
    project.run(&["sessions"]).exits(0).prints("applied, verified   2 files under tests/");
    project.run(&["sessions", "show", "1"]).exits(0).prints("+++ b/tests/test_maths.py");
    project.write("tests/__pycache__/test_maths.pyc", "");
    project.run(&["undo"]).exits(0).prints("Undid session 1");
    assert_eq!(project.users_files(), before);
    project.git(&["init", "-q"]);
    assert_eq!(project.git(&["status", "--porcelain"]), "?? maths.py\n");
    project.run(&["undo"]).exits(1).warns("there is nothing to undo");
    project.run(&["undo", "9"]).exits(2).warns("there is no session 9");
}

#[test]
fn a_second_run_adds_nothing_even_with_another_seed() {
    let project = generated();
    let before = project.tree();
    generate(&project, &["--yes"]).exits(0).prints("unchanged since its tests were written");
    generate(&project, &["--yes", "--seed", "2"]).exits(0).prints("Nothing left to add");
    assert_eq!(project.tree(), before);
}

#[test]
fn a_file_of_the_first_release_that_was_only_reformatted_is_added_to_once_that_is_agreed() {
    let project = generated();
    project.write("tests/test_maths.py", RELEASED_TESTS.replace("\"negative\"", "'negative'").replace('\n', "\r\n"));
    project.write("maths.py", format!("{SIGN}{TWICE}"));
    let before = project.users_files();
    generate(&project, &[]).exits(0).prints("apply it with `testcraft resume 2 --yes`");
    project.run(&["resume"]).exits(1).prints("still pending");
    assert_eq!(project.users_files(), before);

    project.run(&["resume", "2", "--yes"]).exits(0);
    let tests = project.read("tests/test_maths.py");
    assert_has(&tests, "from maths import sign, twice\r\n");
    assert_eq!((tests.matches("'negative'").count(), tests.matches("# testcraft:").count()), (1, 1));
    project.pytest().exits(0);
    project.run(&["undo"]).exits(0);
    assert_eq!(project.users_files(), before);
}

#[test]
fn a_hand_edited_file_is_never_changed_or_removed_and_neither_is_a_bootstrap_in_use() {
    let project = generated();
    project.replace("tests/test_maths.py", "\ndef test_", "\n# Checked with the accountant.\ndef test_");
    let edited = project.read("tests/test_maths.py");
    project.run(&["undo"]).exits(1).warns("tests/test_maths.py has changed in the meantime");
    project.write("maths.py", format!("{SIGN}{TWICE}"));
    generate(&project, &["--yes"]).exits(0);
    assert_eq!(project.read("tests/test_maths.py"), edited);
    assert_has(&project.read("tests/test_maths_generated.py"), "twice(");
    assert_lacks(&project.read("tests/test_maths_generated.py"), "sign(");

    // The second file needs the bootstrap that came with the first.
    project.replace("tests/test_maths.py", "# Checked with the accountant.\n", "");
    project.run(&["undo", "1"]).exits(1).warns("session 2 needs the tests/conftest.py of session 1");
    project.run(&["undo", "2"]).exits(0);
    project.run(&["undo", "1"]).exits(0);
}

#[test]
fn scaffold_adds_skeletons_for_untested_modules_and_overwrites_nothing() {
    let existing = "from tested import sign\n\ndef test_sign():\n    assert sign(1) == 'positive'\n";
    let cart = "class Cart:\n    def add(self, item):\n        return [item]\n";
    let project = Project::new(&[
        ("tested.py", SIGN),
        ("cart.py", cart),
        ("needs.py", &format!("import nothing\n{SIGN}")),
        ("tests/test_cart.py", existing),
    ]);
    project
        .run(&["scaffold", "--yes"])
        .exits(0)
        .prints("unverified skeletons")
        .prints("it has tests")
        .prints("No module named 'nothing'");
    assert_eq!(project.read("tests/test_cart.py"), existing);
    assert_has(&project.read("tests/test_cart_generated.py"), "def test_cart_add():");
    project.pytest().exits(0).prints("1 passed, 1 skipped");
    let before = project.tree();
    project.run(&["scaffold", "--yes"]).exits(0);
    assert_eq!(project.tree(), before);

    generate(&project, &["cart.py", "--yes"]).exits(0);
    assert_lacks(&project.read("tests/test_cart_generated.py"), "skip");
}

#[test]
fn init_writes_settings_once() {
    let project = Project::new(&[("maths.py", SIGN)]);
    project.run(&["init"]).exits(0).prints("Wrote testcraft.toml");
    project.replace("testcraft.toml", "# seed = 1337", "seed = 2");
    project.run(&["init", "--yes"]).exits(0).prints("exists already");
    assert_has(&project.read("testcraft.toml"), "\nseed = 2");
}
