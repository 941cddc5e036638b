//! Describes checks in words.

use std::fmt;

use super::{Check, Probe};

/// What is expected, such as "there is a table users".
impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name.as_str() {
            "" => f.write_str(&self.expectation()),
            name => f.write_str(name),
        }
    }
}

impl Check {
    /// What the check expects, even if it has a name of its own.
    pub fn expectation(&self) -> String {
        let either = |present: &'static str, absent: &'static str| if self.absent { absent } else { present };
        let (is, has) = (either("there is a", "there is no"), either("has a", "has no"));
        let said = match &self.probe {
            Probe::File(file) => {
                let (text, pattern) = (file.contains.as_ref(), file.matches.as_ref());
                let holds = part(text, |text| format!(" that contains {text:?}"));
                format!("{is} file {}{holds}{}", file.path, part(pattern, |text| format!(" that matches {text:?}")))
            }
            Probe::Export(export) => {
                format!("{} {} {}", export.path, either("exports", "does not export"), export.name)
            }
            Probe::Command(command) => format!("`{command}` {}", either("succeeds", "fails")),
            Probe::Http(request) => {
                let statuses: Vec<String> = request.status.iter().map(u16::to_string).collect();
                let status = if statuses.is_empty() { "2xx".to_owned() } else { statuses.join(" or ") };
                let text = part(request.contains.as_ref(), |text| format!(" with {text:?}"));
                format!("{} {} {} {status}{text}", request.method(), request.url, either("answers", "does not answer"))
            }
            Probe::Table(table) => format!("{is} table {}{}", table.name, listed(" with", &table.columns)),
            Probe::Column(column) => {
                let kind = part(column.kind.as_ref(), |kind| format!(" of type {kind}"));
                let nulls =
                    part(column.nullable, |may| format!(" that {} be null", if may { "may" } else { "cannot" }));
                format!("{} {has} column {}{kind}{nulls}", column.table, column.name)
            }
            Probe::Constraint(constraint) => {
                let target = part(constraint.references.as_ref(), |table| format!(" to {table}"));
                format!("{} {has} {}{}{target}", constraint.table, constraint.kind, listed(" on", &constraint.columns))
            }
            Probe::Index(index) => {
                let kind = part(index.unique, |unique| if unique { "unique " } else { "plain " }.to_owned());
                let (name, columns) = (part(index.name.as_ref(), |name| format!(" {name}")), &index.columns);
                let has = if kind.is_empty() { either("has an", "has no") } else { has };
                format!("{} {has} {kind}index{name}{}", index.table, listed(" on", columns))
            }
        };
        said + &part(self.within_ms, |ms| format!(" within {ms} ms"))
    }
}

fn part<T>(value: Option<T>, words: impl FnOnce(T) -> String) -> String {
    value.map(words).unwrap_or_default()
}

pub(super) fn listed(word: &str, columns: &[String]) -> String {
    if columns.is_empty() { String::new() } else { format!("{word} ({})", columns.join(", ")) }
}
