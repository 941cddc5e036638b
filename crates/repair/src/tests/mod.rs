//! Tests through the public functions, on small projects written in place.

mod bugs;
mod causes;
mod caveats;
mod deprecations;
mod expectations;
mod guesses;
mod log;
mod reversals;
mod robustness;
mod stale_references;
mod upgrades;
mod weakening;

use std::collections::BTreeMap;

use testcraft_conventions::{ImportMap, is_test_file};
use testcraft_domain::{ErrorDetails, Frame, Phase, RepoPath, TestError, TestId};

use crate::{Codebase, Repair};

const TEST: &str = "tests/test_it.py";

fn path(text: &str) -> RepoPath {
    RepoPath::new(text).unwrap()
}

fn project(files: &[(&str, &str)]) -> Codebase {
    let files: BTreeMap<RepoPath, String> = files.iter().map(|(name, text)| (path(name), (*text).to_owned())).collect();
    let paths: Vec<RepoPath> = files.keys().cloned().collect();
    let test_files = paths.iter().filter(|path| is_test_file(path)).cloned().collect();
    Codebase {
        map: ImportMap::new(&paths, &[], &|_| Vec::new()),
        files,
        test_files,
        python: (3, 13),
        packages: ["markupsafe", "packaging"].map(|name| (name.to_owned(), "1".to_owned())).into(),
        history: Vec::new(),
    }
}

/// `said` is `Name: message`, raised at a line of a file.
fn error(said: &str, file: &str, line: u32) -> TestError {
    let (name, message) = said.split_once(": ").unwrap();
    let frames = vec![Frame { path: path(file), line, function: "test_it".into() }];
    let details = ErrorDetails { name: name.into(), message: message.into(), frames, ..ErrorDetails::default() };
    TestError { id: TestId(format!("{TEST}::test_it")), phase: Phase::Call, details }
}

fn after<'a>(repair: &'a Repair, file: &str) -> &'a str {
    repair
        .patch
        .changes
        .iter()
        .find(|change| change.path.as_str() == file)
        .and_then(|change| change.after.as_deref())
        .unwrap()
}

fn as_on_windows(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}

/// The best repair makes `expected` of the test file, is honest, and is the same with a BOM and CRLF.
#[track_caller]
fn check_repair(code: &Codebase, said: &str, line: u32, expected: &str) {
    let error = error(said, TEST, line);
    let repairs = crate::known_repairs(&[&error], code);
    let best = repairs.first().expect("a repair");
    assert!(after(best, TEST) == expected, "{}:\n{}", best.explanation, after(best, TEST));
    assert_eq!(crate::weakenings(&best.patch, &[&error], code), []);
    assert_eq!(crate::environment_problem(&error, code), None);
    let mut windows = code.clone();
    windows.files.values_mut().for_each(|text| *text = as_on_windows(text));
    assert_eq!(after(&crate::known_repairs(&[&error], &windows)[0], TEST), as_on_windows(expected));
}
