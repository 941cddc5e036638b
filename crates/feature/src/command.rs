//! A plan's commands, and what their words say about migrations and data loss.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use testcraft_domain::RepoPath;

use super::is_default;

const USUAL_TIMEOUT: Duration = Duration::from_secs(600);
const USUAL_RETRY_DELAY: Duration = Duration::from_secs(1);
const MIGRATES: &str = concat!(
    r"(?i)migrat|alembic|downgrade|db:rollback|\b(goose|dbmate|flyway|liquibase)\b",
    r"|\b(create|alter|drop)\s+table\b"
);
const DROPS_TABLE: &str = r#"(?i)\bdrop\s+table\s+(?:if\s+exists\s+)?([\w.\\"`]+(?:\s*,\s*[\w.\\"`]+)*)"#;
const STEPS_FORWARD: &str = concat!(
    r"(?i)\bmigrate([:\s]+(latest|up|deploy|dev)\b|\s*$)|manage\.py\s+migrate\b|\balembic\b.*\supgrade\b",
    r"|\bdb:migrate\b|\bmigration:run\b|\b(goose|dbmate)\b.*\sup\b"
);
const STEPS_BACK: &str = concat!(
    r"(?i)\b(migrat\w*|db|goose|dbmate|flyway|liquibase)[-_:\s]+(rollback|down|undo|revert)\b",
    r"|\b(run|make|yarn|pnpm|just)\s+rollback\b",
    r"|downgrade\s+(-\d|$)|\b(goose|dbmate|migrate)\s+-.*\sdown\b"
);
const DESTROYS: &str = concat!(
    r"(?i)\b(drop|truncate|delete|flush|wipe|purge|downgrade)|\b(rm|rmtree|unlink|shred|reset|rollback|down|fresh)\b",
    r"|--accept-data-loss|_drop\b"
);

#[allow(clippy::unwrap_used, reason = "the patterns are constants, and the tests compile them")]
static SIGNS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    [MIGRATES, DESTROYS, STEPS_BACK, STEPS_FORWARD, DROPS_TABLE].map(|text| Regex::new(text).unwrap())
});

// A shell command of a plan, and what is expected of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Command {
    /// For `sh -c`.
    pub command: String,
    /// From the repository's root, which is the default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub working_directory: RepoPath,
    /// Added to testcraft's own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub environment: BTreeMap<String, String>,
    /// Default: ten minutes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeout_ms: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub expected_exit_code: u8,
    /// A regular expression, to be found in what it prints.
    #[serde(default, skip_serializing_if = "is_default")]
    pub expected_output: Option<String>,
    /// What must exist afterwards, from the repository's root. Later tasks may edit these files.
    #[serde(default, skip_serializing_if = "is_default")]
    pub expected_files: Vec<RepoPath>,
    /// How often it is run again after failing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retries: u8,
    /// Default: one second.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry_delay_ms: Option<u32>,
    /// Its failure is only a warning.
    #[serde(default, skip_serializing_if = "is_default")]
    pub continue_on_error: bool,
}

impl Command {
    pub fn new(command: impl Into<String>, working_directory: RepoPath) -> Self {
        Self { command: command.into(), working_directory, ..Self::default() }
    }

    pub fn timeout(&self) -> Duration {
        self.timeout_ms.map_or(USUAL_TIMEOUT, |ms| Duration::from_millis(ms.into()))
    }

    pub fn retry_delay(&self) -> Duration {
        self.retry_delay_ms.map_or(USUAL_RETRY_DELAY, |ms| Duration::from_millis(ms.into()))
    }

    /// Whether it seems to change the schema, in either direction.
    pub fn is_a_migration(&self) -> bool {
        SIGNS[0].is_match(&self.command) || self.migrates() || self.steps_back()
    }

    /// Whether it is a well-known tool's command to apply migrations.
    pub fn migrates(&self) -> bool {
        SIGNS[3].is_match(&self.command)
    }

    /// Whether it rolls back the latest migration, whoever made that.
    pub fn steps_back(&self) -> bool {
        SIGNS[2].is_match(&self.command)
    }

    /// The tables that it drops, each both with and without its schema.
    pub(super) fn dropped_tables(&self) -> Vec<String> {
        let lists = SIGNS[4].captures_iter(&self.command).filter_map(|found| Some(found.get(1)?.as_str()));
        let names = lists.flat_map(|list| list.split(',')).map(|name| name.trim().replace(['\\', '"', '`'], ""));
        names.flat_map(|name| [name.rsplit('.').next().unwrap_or_default().to_owned(), name]).collect()
    }

    pub(super) fn looks_destructive(&self) -> bool {
        SIGNS[1].is_match(&self.command)
    }
}

/// Whether the file lies in a folder whose name says that it holds migrations.
pub fn is_migration_file(path: &RepoPath) -> bool {
    ["migrat", "alembic"].iter().any(|sign| path.parent().as_str().contains(sign))
}

/// Shows the command as one would type it at the repository's root.
impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = |text: &str| match text.chars().all(|c| c.is_alphanumeric() || "_-./:@".contains(c)) {
            true => text.to_owned(),
            false => format!("'{}'", text.replace('\'', r"'\''")),
        };
        if !self.working_directory.is_root() {
            write!(f, "cd {} && ", word(self.working_directory.as_str()))?;
        }
        self.environment.iter().try_for_each(|(name, value)| write!(f, "{name}={} ", word(value)))?;
        f.write_str(self.command.trim())
    }
}
