use crate::project::{Project, Ran, SIGN, assert_has, assert_lacks};

const TWICE: &str = "\ndef twice(number: int) -> int:\n    return number * 2\n";

fn generated() -> Project {
    let project = Project::new(&[("maths.py", SIGN)]);
    project.generate(&[]).exits(0);
    project
}

fn git(project: &Project, args: &[&str]) -> Ran {
    Ran::from(project.command("git").args(args).output().unwrap()).exits(0)
}

#[test]
fn a_dry_run_prints_a_diff_that_applies_and_leaves_no_trace() {
    let project = Project::new(&[("maths.py", SIGN)]);
    let before = project.tree();
    let ran = project.generate(&["--dry-run"]).exits(0).prints("Would write 2 files under tests/");
    assert_eq!(project.tree(), before);
    let patch = project.outside("patches").join("tests.diff");
    std::fs::write(&patch, ran.stdout).unwrap();
    git(&project, &["apply", patch.to_str().unwrap()]);
    project.pytest().exits(0);
}

#[test]
fn undo_restores_every_byte_and_git_never_sees_the_state_folder() {
    let project = Project::new(&[("maths.py", SIGN)]);
    git(&project, &["init", "-q"]);
    let before = project.users_files();
    project.generate(&[]).exits(0);
    project.run(&["sessions"]).exits(0).prints("applied, verified   2 files under tests/");
    project.run(&["sessions", "show", "1"]).exits(0).prints("+++ b/tests/test_maths.py");
    project.write("tests/__pycache__/test_maths.pyc", "");
    project.run(&["undo"]).exits(0).prints("Undid session 1");
    assert_eq!(project.users_files(), before);
    assert_eq!(git(&project, &["status", "--porcelain"]).stdout, "?? maths.py\n");
    project.run(&["undo"]).exits(1).warns("there is nothing to undo");
    project.run(&["undo", "9"]).exits(2).warns("there is no session 9");
}

#[test]
fn a_second_run_adds_nothing_even_with_another_seed() {
    let project = generated();
    let before = project.tree();
    project.generate(&["--yes"]).exits(0).prints("unchanged since its tests were written");
    project.generate(&["--yes", "--seed", "2"]).exits(0).prints("Nothing left to add");
    assert_eq!(project.tree(), before);
}

#[test]
fn a_file_that_was_only_reformatted_is_added_to_once_that_is_agreed() {
    let project = generated();
    project.write(
        "tests/test_maths.py",
        project.read("tests/test_maths.py").replace("\"negative\"", "'negative'").replace('\n', "\r\n"),
    );
    project.write("maths.py", format!("{SIGN}{TWICE}"));
    let before = project.users_files();
    project.generate(&[]).exits(0).prints("apply it with `testcraft resume 2 --yes`");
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
fn a_hand_edited_file_is_never_changed_or_removed() {
    let project = generated();
    project.replace("tests/test_maths.py", "\ndef test_", "\n# Checked with the accountant.\ndef test_");
    let edited = project.read("tests/test_maths.py");
    project.run(&["undo"]).exits(1).warns("tests/test_maths.py has changed in the meantime");
    project.write("maths.py", format!("{SIGN}{TWICE}"));
    project.generate(&["--yes"]).exits(0);
    assert_eq!(project.read("tests/test_maths.py"), edited);
    assert_has(&project.read("tests/test_maths_generated.py"), "twice(");
    assert_lacks(&project.read("tests/test_maths_generated.py"), "sign(");
}

#[test]
fn scaffold_adds_skeletons_for_untested_modules_and_overwrites_nothing() {
    let own = "from tested import sign\n\ndef test_sign():\n    assert sign(1) == 'positive'\n";
    let cart = "class Cart:\n    def add(self, item):\n        return [item]\n";
    let project = Project::new(&[
        ("tested.py", SIGN),
        ("cart.py", cart),
        ("needs.py", &format!("import nothing\n{SIGN}")),
        ("tests/test_cart.py", own),
    ]);
    project
        .run(&["scaffold", "--yes"])
        .exits(0)
        .prints("unverified skeletons")
        .prints("it has tests")
        .prints("No module named 'nothing'");
    assert_eq!(project.read("tests/test_cart.py"), own);
    assert_has(&project.read("tests/test_cart_generated.py"), "def test_cart_add():");
    project.pytest().exits(0).prints("1 passed, 1 skipped");
    let before = project.tree();
    project.run(&["scaffold", "--yes"]).exits(0);
    assert_eq!(project.tree(), before);

    project.generate(&["cart.py", "--yes"]).exits(0);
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

#[test]
fn the_next_command_rolls_back_a_write_that_was_cut_short() {
    let project = Project::new(&[("old.py", "before")]);
    let before = project.users_files();
    let journal = r#"{"version": 1, "new_folders": ["tests"], "files": [
        {"path": "old.py", "before": "before", "after": "after"},
        {"path": "tests/a.py", "before": null, "after": "a"},
        {"path": "tests/b.py", "before": null, "after": "b"}]}"#;
    [(".testcraft/journal.json", journal), ("old.py", "after"), ("tests/a.py", "a")]
        .into_iter()
        .for_each(|(path, text)| project.write(path, text));
    project.run(&["sessions"]).exits(0).warns("Rolled back a write that was cut short: old.py, tests/a.py");
    assert_eq!(project.users_files(), before);
}

#[test]
fn undo_keeps_a_bootstrap_that_later_tests_need() {
    let project = generated();
    project.write("more.py", TWICE);
    project.generate(&[]).exits(0);
    project.run(&["undo", "1"]).exits(1).warns("session 2 needs the tests/conftest.py of session 1");
    project.run(&["undo", "2"]).exits(0);
    project.run(&["undo", "1"]).exits(0);
}
