//! The note that `manual-fix` writes about a bug.

use std::fmt;

use crate::fenced;

/// What a person needs to fix a bug that a failing test reproduces.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BugNote {
    pub title: String,
    pub summary: String,
    pub steps: Vec<String>,
    pub expected: String,
    pub actual: String,
    /// The likely cause, starting with `file:line`.
    pub suspected_cause: String,
    pub related: Vec<String>,
    pub risk: String,
    pub fix_sketch: String,
    pub trace: String,
}

/// Formats the note as Markdown.
impl fmt::Display for BugNote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Text from the project or a model must not turn into HTML where the note is shown.
        let text = |text: &str| {
            let escaped = |(index, part): (usize, &str)| part.replace('<', if index % 2 == 0 { "&lt;" } else { "<" });
            text.trim().split('`').enumerate().map(escaped).collect::<Vec<_>>().join("`")
        };
        let list = |items: &[String], mark: &str| {
            items.iter().map(|item| format!("{mark} {}", text(item))).collect::<Vec<_>>().join("\n")
        };
        writeln!(f, "# BUG NOTE: {}", text(&self.title).replace('\n', " "))?;
        for (heading, body) in [
            ("Summary", text(&self.summary)),
            ("Steps to reproduce", list(&self.steps, "1.")),
            ("Expected", text(&self.expected)),
            ("Actual", format!("{}\n\n{}", text(&self.actual), fenced("text", &self.trace))),
            ("Suspected cause", text(&self.suspected_cause)),
            ("Related methods and tests", list(&self.related, "-")),
            ("Risk", text(&self.risk)),
            ("Fix sketch", text(&self.fix_sketch)),
        ] {
            write!(f, "\n## {heading}\n\n{}\n", if body.is_empty() { "None known." } else { &body })?;
        }
        Ok(())
    }
}
