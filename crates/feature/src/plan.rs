//! The format of a plan. The names are part of the format, and the doc comments are the descriptions in its schema.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use testcraft_domain::RepoPath;

use super::{Check, Command, Files, Validation, is_default};

/// A change across a project's layers, as tasks for `testcraft feature apply`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "testcraft feature plan")]
pub struct Plan {
    /// For editors; testcraft does not read it.
    #[serde(rename = "$schema", default, skip_serializing_if = "is_default")]
    pub schema: Option<String>,
    #[schemars(extend("const" = 1))]
    pub version: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub title: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: String,
    /// A PostgreSQL URL, or a SQLite file from the repository's root. `${NAME}` and `${NAME:-fallback}` are read from
    /// the environment and `.env`. Default: `${DATABASE_URL}`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub database: Option<String>,
    /// They run in the order written, except that each waits for its dependencies.
    #[serde(default)]
    pub tasks: Vec<Task>,
}

/// Its preconditions are checked, its files written, its commands run, and then its other checks made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Task {
    pub id: String,
    pub title: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub category: Option<Category>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub dependencies: Vec<Dependency>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub files: Files,
    #[serde(default, skip_serializing_if = "is_default")]
    pub commands: Vec<Command>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub validation: Validation,
    #[serde(default, skip_serializing_if = "is_default")]
    pub rollback: Rollback,
    #[serde(default, skip_serializing_if = "is_default")]
    pub integration_points: Vec<IntegrationPoint>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub estimate: Option<Estimate>,
    /// What the task leaves for somebody to write.
    #[serde(default, skip_serializing_if = "is_default")]
    pub work_left: Vec<WorkLeft>,
}

// The layer or the phase that a task belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    Database,
    Api,
    Service,
    Ui,
    Infrastructure,
    Testing,
    Documentation,
    Integration,
    Deployment,
    Validation,
}

// A task that another waits for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Dependency {
    /// The task that must be done first.
    pub task_id: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: String,
}

/// Takes back what the task's commands did outside the files, which are restored in any case.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rollback {
    /// The commands run only if all of these hold.
    #[serde(skip_serializing_if = "is_default")]
    pub when: Vec<Check>,
    /// They run while the task's files are still there.
    pub commands: Vec<Command>,
}

/// Where the task meets other code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct IntegrationPoint {
    #[serde(rename = "type")]
    pub kind: IntegrationKind,
    /// A name that is imported or exported, an endpoint such as `POST /users`, a table or an event.
    pub target: String,
    /// It must exist once the task is done.
    #[serde(default, skip_serializing_if = "is_default")]
    pub target_file: Option<RepoPath>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: String,
    /// The test that covers it, which must exist once the plan is done.
    #[serde(default, skip_serializing_if = "is_default")]
    pub validation_test: Option<RepoPath>,
}

// How a task meets other code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum IntegrationKind {
    Imports,
    Exports,
    ApiCall,
    DatabaseQuery,
    EventEmit,
    EventListen,
}

// How long a task takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Estimate {
    /// To do the task by hand.
    pub human_minutes: f64,
    /// To have it applied.
    pub automated_minutes: f64,
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 0, max = 1))]
    pub confidence: Option<f64>,
}

// Something that a person still has to write.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WorkLeft {
    #[serde(default, skip_serializing_if = "is_default")]
    pub path: Option<RepoPath>,
    /// Such as "the body of AuthService.login".
    pub description: String,
}

impl Plan {
    pub const VERSION: u32 = 1;
    pub const USUAL_DATABASE: &str = "${DATABASE_URL}";

    pub fn new(title: impl Into<String>, tasks: Vec<Task>) -> Self {
        Self { version: Self::VERSION, title: title.into(), tasks, ..Self::default() }
    }

    pub fn schema() -> schemars::Schema {
        schemars::schema_for!(Self)
    }

    /// Where its database is, if it says so or has checks on one.
    pub fn database(&self) -> Option<&str> {
        let has_checks = self.tasks.iter().flat_map(Task::checks).any(|check| check.probe.reads_the_database());
        self.database.as_deref().or(has_checks.then_some(Self::USUAL_DATABASE))
    }

    /// The files that its tasks create, modify or delete.
    pub fn paths(&self) -> impl Iterator<Item = &RepoPath> {
        self.tasks.iter().flat_map(|task| task.files.paths())
    }

    pub fn work_left(&self) -> impl Iterator<Item = (&Task, &WorkLeft)> {
        self.tasks.iter().flat_map(|task| task.work_left.iter().map(move |left| (task, left)))
    }
}

impl Task {
    pub fn new(id: impl Into<String>, title: impl Into<String>, category: Category) -> Self {
        Self { id: id.into(), title: title.into(), category: Some(category), ..Self::default() }
    }

    /// Whether this rollback command may undo the latest migration, whoever made that. If a migration has only one
    /// rollback command, and its words do not say what it does, it is assumed to.
    pub fn steps_back_by(&self, command: &Command) -> bool {
        let is_unexplained = self.rollback.commands.len() == 1 && !command.is_a_migration();
        command.steps_back() || is_unexplained && self.commands.iter().any(Command::migrates)
    }

    /// Whether its rollback changes the schema.
    pub fn unmigrates(&self) -> bool {
        self.rollback.commands.iter().any(|command| command.is_a_migration() || self.steps_back_by(command))
    }

    /// All its checks, including its rollback's conditions.
    pub fn checks(&self) -> impl Iterator<Item = &Check> {
        self.validation.preconditions.iter().chain(self.validation.afterwards()).chain(&self.rollback.when)
    }

    /// All its commands, including those of its checks, its repairs and its rollback.
    pub fn all_commands(&self) -> impl Iterator<Item = &Command> {
        self.commands.iter().chain(self.checks().flat_map(Check::commands)).chain(&self.rollback.commands)
    }
}
