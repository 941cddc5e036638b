//! The `conftest.py` that lets tests import a project which is not installed.

use testcraft_conventions::python_string;
use testcraft_domain::RepoPath;

/// Chooses the folder for the tests, and a path at or above it where no `conftest.py` exists yet.
pub(crate) fn place(
    exists: &dyn Fn(&RepoPath) -> bool,
    member: &RepoPath,
    test_folder: &RepoPath,
) -> (RepoPath, RepoPath) {
    let is_free = |folder: &RepoPath| !exists(&folder.child("conftest.py"));
    if let Some(folder) = [test_folder, member].into_iter().find(|folder| is_free(folder)) {
        return (test_folder.clone(), folder.child("conftest.py"));
    }
    let mut folder = test_folder.child("generated");
    while !is_free(&folder) {
        folder = folder.child("generated");
    }
    (folder.clone(), folder.child("conftest.py"))
}

pub(crate) fn conftest(folder: &RepoPath, roots: &[RepoPath]) -> String {
    let lines: String = (roots.iter().map(|root| python_string(&relative(root, folder))))
        .map(|root| format!("sys.path.insert(0, str((HERE / {root}).resolve()))\n"))
        .collect();
    format!(
        "\"\"\"Lets the tests import the project without installing it.\"\"\"\n\n\
         import sys\nfrom pathlib import Path\n\nHERE = Path(__file__).parent\n\n{lines}"
    )
}

fn relative(path: &RepoPath, from: &RepoPath) -> String {
    Some(path.seen_from(from)).filter(|way| !way.is_empty()).unwrap_or(".".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(text: &str) -> RepoPath {
        RepoPath::new(text).unwrap()
    }

    #[test]
    fn roots_are_relative_to_the_conftest() {
        let text = conftest(&path("apps/api/tests"), &[path("apps/api/src"), path("libs/my \"core\"")]);
        assert!(text.contains(r#"(HERE / "../src")"#), "{text}");
        assert!(text.contains(r#"(HERE / '../../../libs/my "core"')"#), "{text}");
    }

    #[test]
    fn an_existing_conftest_is_never_the_place() {
        for (existing, expected) in [
            (vec![], ("tests", "tests/conftest.py")),
            (vec!["tests/conftest.py"], ("tests", "conftest.py")),
            (vec!["tests/conftest.py", "conftest.py"], ("tests/generated", "tests/generated/conftest.py")),
        ] {
            let exists = |path: &RepoPath| existing.contains(&path.as_str());
            assert_eq!(place(&exists, &RepoPath::root(), &path("tests")), (path(expected.0), path(expected.1)));
        }
    }
}
