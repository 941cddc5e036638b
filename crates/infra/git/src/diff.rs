//! Writes a patch as a unified diff.

use similar::TextDiff;
use testcraft_domain::Patch;

/// Returns the diff in the form that `git apply` takes.
pub fn unified_diff(patch: &Patch) -> String {
    let files = patch.changes.iter().map(|change| {
        let name = |side: &str, text: &Option<String>| {
            if text.is_some() { format!("{side}/{}", change.path) } else { "/dev/null".into() }
        };
        let [before, after] = [&change.before, &change.after].map(|text| text.as_deref().unwrap_or_default());
        let diff = TextDiff::from_lines(before, after);
        diff.unified_diff().header(&name("a", &change.before), &name("b", &change.after)).to_string()
    });
    files.collect()
}
