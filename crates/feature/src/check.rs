//! The checks of a plan. They are data, so that they can be read before they are run.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use testcraft_domain::RepoPath;
use testcraft_domain::text::normalized;

use super::{Command, is_default, pattern};

// The checks before and after a task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Validation {
    #[serde(skip_serializing_if = "is_default")]
    pub preconditions: Vec<Check>,
    #[serde(skip_serializing_if = "is_default")]
    pub postconditions: Vec<Check>,
    #[serde(skip_serializing_if = "is_default")]
    pub integration_checks: Vec<Check>,
    #[serde(skip_serializing_if = "is_default")]
    pub performance_checks: Vec<Check>,
    #[serde(skip_serializing_if = "is_default")]
    pub security_checks: Vec<Check>,
}

// A probe, and what happens if it fails.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    /// Default: what is checked, in words.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    #[serde(rename = "check")]
    pub probe: Probe,
    /// The thing must not be there, or the command or request must not go as described.
    #[serde(default, skip_serializing_if = "is_default")]
    pub absent: bool,
    /// The longest that a command or a request may take.
    #[serde(default, skip_serializing_if = "is_default")]
    pub within_ms: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub severity: Severity,
    /// Shown if it fails.
    #[serde(default, skip_serializing_if = "is_default")]
    pub error_message: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub repair: Option<Repair>,
}

// How much a failed check or a finding matters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// Everything is rolled back.
    #[default]
    Blocker,
    /// The plan goes on, and the exit status is 1.
    Critical,
    /// The plan goes on.
    Warning,
}

/// Run once if the check fails, which is then made again.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Repair {
    pub commands: Vec<Command>,
    /// Unless this is false, and the commands look harmless, the repair needs a consent of its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub destroys_data: Option<bool>,
}

// What a check looks at.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Probe {
    File(FileCheck),
    Export(ExportCheck),
    Command(Command),
    Http(HttpCheck),
    Table(TableCheck),
    Column(ColumnCheck),
    Constraint(ConstraintCheck),
    Index(IndexCheck),
}

// Checks that a file exists, and what it holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileCheck {
    pub path: RepoPath,
    #[serde(default, skip_serializing_if = "is_default")]
    pub contains: Option<String>,
    /// A regular expression.
    #[serde(default, skip_serializing_if = "is_default")]
    pub matches: Option<String>,
}

// Checks that a file exports a name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExportCheck {
    /// A Python, JavaScript or TypeScript file.
    pub path: RepoPath,
    pub name: String,
}

// Sends a request, and checks the response.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HttpCheck {
    /// Here and in the headers, `${NAME}` is read from the environment and `.env`.
    pub url: String,
    /// Default: GET.
    #[serde(default, skip_serializing_if = "is_default")]
    pub method: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: BTreeMap<String, String>,
    /// The request's body.
    #[serde(default, skip_serializing_if = "is_default")]
    pub json: Option<serde_json::Value>,
    /// Any of these. Default: 200 to 299.
    #[serde(default, skip_serializing_if = "is_default")]
    pub status: Vec<u16>,
    /// Text in the answer's body.
    #[serde(default, skip_serializing_if = "is_default")]
    pub contains: Option<String>,
    /// Started first and ended afterwards. `${PORT}` in the URL is then a free port, which it gets as `PORT`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub server: Option<Command>,
}

// Checks that the database has a table.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TableCheck {
    /// In PostgreSQL, a table outside the search path is `schema.table`.
    pub name: String,
    /// It has these, and may have others.
    #[serde(default, skip_serializing_if = "is_default")]
    pub columns: Vec<String>,
}

// Checks that a table has a column.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ColumnCheck {
    pub table: String,
    pub name: String,
    /// Such as `varchar`, or `varchar(255)` if the size matters.
    #[serde(rename = "type", default, skip_serializing_if = "is_default")]
    pub kind: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub nullable: Option<bool>,
}

// Checks that a table has a constraint.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConstraintCheck {
    pub table: String,
    #[serde(rename = "type")]
    pub kind: ConstraintKind,
    /// Exactly these, in any order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub columns: Vec<String>,
    /// The table that a foreign key leads to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub references: Option<String>,
}

// The kind of a table's constraint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, derive_more::Display)]
#[serde(rename_all = "snake_case")]
pub enum ConstraintKind {
    #[display("primary key")]
    PrimaryKey,
    #[display("unique constraint")]
    Unique,
    #[display("foreign key")]
    ForeignKey,
    #[display("check constraint")]
    Check,
}

// Checks that a table has an index.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct IndexCheck {
    pub table: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// Its first columns, in this order; all of them if it must be unique.
    #[serde(default, skip_serializing_if = "is_default")]
    pub columns: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub unique: Option<bool>,
}

impl Validation {
    /// All but the preconditions, in the order in which they are made.
    pub fn afterwards(&self) -> impl Iterator<Item = &Check> {
        [&self.postconditions, &self.integration_checks, &self.performance_checks, &self.security_checks]
            .into_iter()
            .flatten()
    }
}

impl Check {
    /// A check that is a blocker and has no repair.
    pub fn that(probe: Probe) -> Self {
        let (name, error_message) = Default::default();
        Self { name, probe, absent: false, within_ms: None, severity: Severity::Blocker, error_message, repair: None }
    }

    /// Every command that the check may run.
    pub fn commands(&self) -> impl Iterator<Item = &Command> {
        let command = match &self.probe {
            Probe::Command(command) => Some(command),
            Probe::Http(request) => request.server.as_ref(),
            _ => None,
        };
        command.into_iter().chain(self.repair.iter().flat_map(|repair| &repair.commands))
    }
}

impl Probe {
    pub fn reads_the_database(&self) -> bool {
        matches!(self, Self::Table(_) | Self::Column(_) | Self::Constraint(_) | Self::Index(_))
    }
}

impl HttpCheck {
    pub fn method(&self) -> String {
        self.method.as_deref().unwrap_or("GET").to_uppercase()
    }

    pub fn accepts(&self, status: u16, body: &str) -> bool {
        let is_wanted =
            if self.status.is_empty() { (200..300).contains(&status) } else { self.status.contains(&status) };
        is_wanted && self.contains.as_deref().is_none_or(|text| body.contains(text))
    }
}

impl FileCheck {
    /// Whether the text passes. Line ends and a byte order mark make no difference.
    pub fn accepts(&self, text: &str) -> bool {
        let text = normalized(text);
        self.contains.as_deref().is_none_or(|part| text.contains(&part.replace("\r\n", "\n")))
            && self.matches.as_deref().is_none_or(|wanted| pattern(wanted).is_ok_and(|wanted| wanted.is_match(&text)))
    }
}

impl Repair {
    pub fn needs_consent(&self) -> bool {
        self.destroys_data != Some(false) || self.commands.iter().any(Command::looks_destructive)
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Blocker => "blocker",
            Self::Critical => "critical",
            Self::Warning => "warning",
        })
    }
}
