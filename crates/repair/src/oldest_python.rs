//! Finds the oldest Python that a project says it runs on.

use crate::{Codebase, pattern};

/// A major and a minor version.
pub(crate) type Version = (u8, u8);

/// Reads a stated requirement, or else classifiers and tox settings. Without any, it is the suite's interpreter.
pub(crate) fn oldest_python(code: &Codebase) -> Version {
    let is_settings = |name: &str| matches!(name, "pyproject.toml" | "setup.cfg" | "setup.py" | "tox.ini");
    let settings = code.files.iter().filter(|(path, _)| is_settings(path.name()));
    let texts: Vec<&str> = settings.map(|(_, text)| text.as_str()).collect();
    let least = |pattern: &regex::Regex| {
        let version = |found: regex::Captures| {
            let minor = found.get(2).and_then(|minor| minor.as_str().parse().ok());
            Some((found[1].parse().ok()?, minor.unwrap_or(0)))
        };
        texts.iter().flat_map(|text| pattern.captures_iter(text)).filter_map(version).min()
    };
    let required = pattern!(
        r#"(?m)(?:requires[-_]python|python_requires|^python)['"]?\s*[=:][^\n]*?(?:>=?|~=|\^)\s*([23])(?:\.(\d+))?"#
    );
    let listed =
        [pattern!(r"Python :: ([23])\.(\d+)"), pattern!(r"Python :: (2)\b"), pattern!(r"\bpy\{?([23])\.?(\d{1,2})\b")];
    least(required).or_else(|| listed.into_iter().filter_map(least).min()).unwrap_or(code.python).min(code.python)
}
