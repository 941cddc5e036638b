//! Reads coverage reports into one model.

mod cobertura;
mod go;
mod istanbul;
mod json;
mod lcov;
mod locator;
mod matching;
mod report;

use std::collections::BTreeMap;

use testcraft_domain::{BadPath, FileCoverage, RepoPath};

use self::json::{JsonFile, JsonReport};
pub use self::locator::Locator;
pub use self::report::{ReportError, read_report};

/// Why coverage.py's JSON cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum CoverageError {
    #[error("it is not the JSON report of coverage.py: {0}")]
    Malformed(#[from] serde_json::Error),
    #[error("the coverage report names a file elsewhere: {0}")]
    Outside(#[from] BadPath),
    #[error("none of its files is in this project")]
    NoMatch,
}

/// Reads coverage.py's JSON, whose file names are relative to `folder`.
pub fn from_coverage_py(json: &[u8], folder: &RepoPath) -> Result<BTreeMap<RepoPath, FileCoverage>, CoverageError> {
    let report: JsonReport = serde_json::from_slice(json)?;
    report.files.into_iter().map(|(name, file)| Ok((folder.join(&name)?, file.into()))).collect()
}

/// Reads coverage.py's JSON from anywhere. Returns the coverage of those of `files` that it names, and the names
/// that match none.
pub fn from_users_report(
    json: &str,
    files: &[RepoPath],
) -> Result<(BTreeMap<RepoPath, FileCoverage>, Vec<String>), CoverageError> {
    let (mut matched, mut unmatched) = (BTreeMap::new(), Vec::new());
    for (name, file) in serde_json::from_str::<JsonReport>(json)?.files {
        match matching::matching(&name, files) {
            Some(path) => _ = matched.insert(path.clone(), file.into()),
            None => unmatched.push(name),
        }
    }
    if matched.is_empty() { Err(CoverageError::NoMatch) } else { Ok((matched, unmatched)) }
}

impl From<JsonFile> for FileCoverage {
    fn from(file: JsonFile) -> Self {
        Self {
            covered_lines: file.executed_lines,
            missing_lines: file.missing_lines,
            covered_branches: file.executed_branches,
            missing_branches: file.missing_branches,
            excluded_lines: file.excluded_lines,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use testcraft_domain::Ratio;

    use super::*;

    const REPORT: &str = r#"{"files": {"src/a.py": {"executed_lines": [1, 2, 3], "missing_lines": [4],
        "executed_branches": [[2, 3]], "missing_branches": [[2, -1]], "summary": {"percent_covered": 66.7}}}}"#;

    #[test]
    fn keeps_lines_and_branches_apart() {
        let files = from_coverage_py(REPORT.as_bytes(), &RepoPath::new("api").unwrap()).unwrap();
        let file = &files[&RepoPath::new("api/src/a.py").unwrap()];
        assert_eq!(file.lines(), Ratio { covered: 3, total: 4 });
        assert_eq!(file.branches(), Ratio { covered: 1, total: 2 });
        assert_eq!(file.missing_branches, BTreeSet::from([(2, -1)]));
    }

    #[test]
    fn a_truncated_report_is_an_error_and_not_a_figure() {
        for end in 0..REPORT.len() {
            assert!(from_coverage_py(&REPORT.as_bytes()[..end], &RepoPath::root()).is_err());
        }
    }
}
