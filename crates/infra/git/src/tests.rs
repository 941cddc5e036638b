use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;
use testcraft_domain::{FileChange, STATE_FOLDER};

use super::*;

fn path(text: &str) -> RepoPath {
    RepoPath::new(text).unwrap()
}

fn repository(files: &[(&str, &str)]) -> (TempDir, Repository) {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap().join("my project");
    fs_err::create_dir(&root).unwrap();
    for (name, text) in files {
        fs_err::create_dir_all(path(name).parent().under(&root)).unwrap();
        fs_err::write(root.join(name), text).unwrap();
    }
    let repository = Repository::new(&root, folder.path());
    (folder, repository)
}

/// Every file with its content, and every folder, apart from testcraft's own.
fn tree(root: &Path) -> BTreeMap<String, Option<Vec<u8>>> {
    let entries =
        ignore::WalkBuilder::new(root).standard_filters(false).filter_entry(|e| e.file_name() != STATE_FOLDER).build();
    let name = |entry: &ignore::DirEntry| entry.path().strip_prefix(root).unwrap().display().to_string();
    entries.flatten().skip(1).map(|entry| (name(&entry), fs_err::read(entry.path()).ok())).collect()
}

fn change(name: &str, before: Option<&str>, after: Option<&str>) -> FileChange {
    FileChange { path: path(name), before: before.map(Into::into), after: after.map(Into::into) }
}

#[test]
fn unsafe_patches_are_refused_whole() {
    let (outside, repository) = repository(&[("a.py", "old"), ("real/b.py", "b")]);
    fs_err::os::unix::fs::symlink(outside.path(), repository.root.join("elsewhere")).unwrap();
    fs_err::os::unix::fs::symlink("real/b.py", repository.root.join("link.py")).unwrap();
    for (bad, refusal) in [
        (change("a.py", Some("older"), Some("new")), PatchRefusal::Stale(path("a.py"))),
        (change("a.py", None, Some("new")), PatchRefusal::Stale(path("a.py"))),
        (change("link.py", Some("b"), Some("new")), PatchRefusal::Symlink(path("link.py"))),
        (change("elsewhere/c.py", None, Some("new")), PatchRefusal::Symlink(path("elsewhere"))),
        (change(".git/hooks/pre-commit", None, Some("new")), PatchRefusal::Protected(path(".git/hooks/pre-commit"))),
        (change(".Testcraft/x", None, Some("new")), PatchRefusal::Protected(path(".Testcraft/x"))),
    ] {
        let result = repository.apply(&Patch { changes: vec![change("fine.py", None, Some("x")), bad] }, &[]);
        assert!(matches!(&result, Err(Error::Refused(found)) if *found == refusal), "{result:?}");
        assert!(!repository.exists(&path("fine.py")) && !repository.exists(&path(STATE_FOLDER)));
    }
}

#[test]
fn recovery_keeps_an_edit_made_after_the_crash() {
    let (_folder, repository) = repository(&[]);
    let patch = Patch { changes: vec![change("tests/a.py", None, Some("ours"))] };
    journal::begin(&repository.root, &patch).unwrap();
    journal::replace(&repository.root.join("tests/a.py"), b"theirs").unwrap();
    assert_eq!(repository.recover().unwrap(), []);
    assert_eq!(repository.read(&path("tests/a.py")).unwrap().unwrap(), b"theirs");
}

#[test]
fn a_write_that_fails_half_way_is_rolled_back_at_once() {
    let (_folder, repository) = repository(&[("a.py", "old")]);
    let before = tree(&repository.root);
    let changes = vec![
        change("a.py", Some("old"), Some("new")),
        change("new/x", None, Some("")),
        change("new/x/y", None, Some("")),
    ];
    assert!(matches!(repository.apply(&Patch { changes }, &[]), Err(Error::Unwritten { .. })));
    assert_eq!(tree(&repository.root), before);
}

#[test]
fn a_write_first_rolls_back_one_that_another_run_left_meanwhile() {
    let (_folder, repository) = repository(&[("a.py", "old")]);
    journal::begin(&repository.root, &Patch { changes: vec![change("a.py", Some("old"), Some("half"))] }).unwrap();
    fs_err::write(repository.root.join("a.py"), "half").unwrap();
    repository.apply(&Patch { changes: vec![change("b.py", None, Some("b"))] }, &[]).unwrap();
    assert_eq!(repository.read(&path("a.py")).unwrap().unwrap(), b"old");
}

#[test]
fn a_copy_has_generated_files_but_no_environment_or_bytecode() {
    let (_folder, repository) = repository(&[
        (".gitignore", "_version.py\nbuild/\ndata/\n"),
        ("data/rows.csv", ""),
        ("pkg/__init__.py", ""),
        ("pkg/_version.py", ""),
        ("pkg/__pycache__/x.pyc", ""),
        ("build/lib.py", ""),
        ("my env/pyvenv.cfg", ""),
    ]);
    assert_eq!(repository.files().unwrap(), [path(".gitignore"), path("pkg/__init__.py")]);
    let copied: Vec<String> = tree(repository.scratch().unwrap().path()).into_keys().collect();
    assert_eq!(copied, [".gitignore", "data", "data/rows.csv", "pkg", "pkg/__init__.py", "pkg/_version.py"]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_crash_after_any_step_is_rolled_back(text in "(\\PC|\r\n){0,20}", steps in 0..=3_usize) {
        let (_folder, repository) = repository(&[("a.py", &text), ("gone.py", "x")]);
        let before = tree(&repository.root);
        let changes = vec![change("a.py", Some(&text), Some("new")), change("t/u/b.py", None, Some(&text)), change("gone.py", Some("x"), None)];
        let patch = Patch { changes };
        journal::begin(&repository.root, &patch).unwrap();
        for change in &patch.changes[..steps] {
            let file = change.path.under(&repository.root);
            change.after.as_ref().map_or_else(|| fs_err::remove_file(&file), |text| journal::replace(&file, text.as_bytes())).unwrap();
        }
        prop_assert_eq!(repository.recover().unwrap(), &patch.paths()[..steps]);
        prop_assert_eq!(&tree(&repository.root), &before);

        repository.apply(&patch, &[]).unwrap();
        repository.apply(&patch.inverse(), &[path("t"), path("t/u")]).unwrap();
        prop_assert_eq!(tree(&repository.root), before);
    }
}
