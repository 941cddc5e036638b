//! Reads failures from what pytest printed, or from its JUnit XML.

mod junit;
mod paths;
mod text;
mod traceback;

use testcraft_domain::text::normalized;
use testcraft_domain::{RepoPath, TestError};

use self::paths::Paths;
use crate::pattern;

/// Why no failures could be read from a log.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum LogError {
    #[error("this is neither pytest's output nor JUnit XML")]
    NotALog,
    #[error("the JUnit XML is malformed: {0}")]
    Xml(String),
    #[error("the log counts failures but does not name them; run pytest with -rfE")]
    Unnamed,
}

/// The failures in a log, with its paths mapped to `files`. A green log has none.
pub fn read_log(text: &str, files: &[RepoPath]) -> Result<Vec<TestError>, LogError> {
    let text = normalized(text).replace('\r', "\n");
    if text.trim_start().starts_with('<') && text.contains("<testsuite") {
        return junit::read(&text, &Paths::new(files, &text));
    }
    let text = without_prefixes(&without_colours(&text));
    text::read(&text, &Paths::new(files, &text))
}

/// JUnit XML spells the escape character as `#x1B`.
fn without_colours(text: &str) -> String {
    pattern!(r"(?:\x1b|#x1B)\[[0-9;?]*[A-Za-z]").replace_all(text, "").into_owned()
}

/// Removes what a CI service puts before each line, which pytest's own banners show.
fn without_prefixes(text: &str) -> String {
    let stamp = pattern!(r"(?m)^(?:[^\t\n]*\t[^\t\n]*\t)?\[?\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[.,\d]*Z?\]? ?");
    let banner = pattern!(r"(?m)^([^=\n]*)={3,} (?:test session starts|FAILURES|ERRORS|short test summary info) =");
    let prefix = banner.captures(text).map(|found| regex::escape(found[1].trim_end()));
    let like_it = prefix
        .filter(|prefix| !prefix.is_empty())
        .map(|prefix| format!("(?m)^{} ?", pattern!(r"\d+").replace_all(&prefix, r"\d+")));
    match like_it.and_then(|pattern| regex::Regex::new(&pattern).ok()) {
        Some(prefix) => prefix.replace_all(text, "").into_owned(),
        None => stamp.replace_all(text, "").into_owned(),
    }
}
