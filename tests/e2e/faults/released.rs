//! What the first release left in `.testcraft` must go on working. Never edit these samples.

use super::*;

const SESSION: &str = r#"
    INSERT INTO sessions VALUES (1, 1798716802, 'feature apply', 'applied', 'unverified', NULL, '{
      "plan": {"version": 1, "tasks": [{"id": "a", "title": "A",
        "files": {"modify": [{"path": "app/a.py", "operation": "append", "content": "A = 2"}], "delete": ["run.sh"]},
        "commands": [{"command": "mkdir new && echo B > new/b.txt"}]}]},
      "steps": [{"task": "a", "state": "done", "has_written": true, "commands": {"begun": 1, "done": 1},
        "rollback": {"begun": 0, "done": 0}, "checks_passed": 0,
        "database_before": null, "database_after": null, "migration_files": null}],
      "retreat": null, "findings": [], "database_before": null, "database_after": null,
      "side_effects": ["new/b.txt"], "remains": [], "spared": [], "copies": null}', '[]');
    INSERT INTO files VALUES (1, 'run.sh', 'run', NULL), (1, 'app/a.py', 'A = 1', 'A = 1' || char(10) || 'A = 2' || char(10));"#;

const LEDGER: &str = r#"{"version": 1, "rules": {"by_folder": {"": "*.log\n"}, "tracked": []}, "steps": {"0": {
    "app/a.py": [{"file": {"content": "d585f16be25710ebf0b2ce8d164690ff706d34aa8a4ede2a9e6439e52f1e7d4e", "mode": 420}},
                 {"file": {"content": "f1df5508ec2552c6656828d58304108f2fff320ecc4946df63de95fcc67b026d", "mode": 420}}],
    "new": [null, {"folder": {"mode": 493}}],
    "new/b.txt": [null, {"file": {"content": "c0cde77fa8fef97d476c10aad3d2d54fcc2f336140d073651c2dcccf1e379fd6", "mode": 420}}],
    "run.sh": [{"file": {"content": "acba25512100f80b56fc3ccd14c65be55d94800cda77585c5f41a887e398f9be", "mode": 488}}, null]
    }}, "watch": null}"#;

const HALF_WRITTEN: &str = r#"{"version": 1, "files": [
    {"path": "run.sh", "before": "run", "after": null, "mode": 33256},
    {"path": "app/a.py", "before": "A = 1", "after": "A = 2", "mode": 33188},
    {"path": "new/b.py", "before": null, "after": "B = 1", "mode": null},
    {"path": "new/c.py", "before": null, "after": "C = 1", "mode": null}], "new_folders": ["new"]}"#;

#[track_caller]
fn assert_as_before(project: &Project) {
    let files = files(project);
    assert_eq!(Vec::from_iter(files.keys()), ["app", "app/a.py", "run.sh"]);
    assert_eq!(files["app/a.py"], (0o100_644, Some(b"A = 1".into())));
    assert_eq!(files["run.sh"], (0o100_750, Some(b"run".into())));
}

#[test]
fn a_plan_is_undone_from_its_ledger() {
    let project = Project::new(&[("app/a.py", "A = 1\nA = 2\n"), ("new/b.txt", "B\n")]);
    for (path, mode) in [("app/a.py", 0o644), ("new/b.txt", 0o644), ("new", 0o755)] {
        fs::set_permissions(project.root.join(path), PermissionsExt::from_mode(mode)).unwrap();
    }
    for (name, text) in [
        ("ledger.json", LEDGER),
        ("pulse", "\0"),
        ("contents/acba25512100f80b56fc3ccd14c65be55d94800cda77585c5f41a887e398f9be", "run"),
        ("contents/d585f16be25710ebf0b2ce8d164690ff706d34aa8a4ede2a9e6439e52f1e7d4e", "A = 1"),
    ] {
        project.write(&format!(".testcraft/features/1/{name}"), text);
    }
    sql(&project, &[SCHEMA, SESSION].concat());
    project.run(&UNDO).exits(0);
    assert_as_before(&project);
}

#[test]
fn the_next_command_rolls_back_a_write_from_its_journal() {
    let project = Project::new(&[(JOURNAL, HALF_WRITTEN), ("app/a.py", "A = 2"), ("new/b.py", "B = 1")]);
    project.run(&["sessions"]).exits(0).warns("Rolled back a write that was cut short: run.sh, app/a.py, new/b.py");
    assert_as_before(&project);
}
