//! Finds the project's migration tool, and gives the commands that create a table and roll it back.

use std::collections::BTreeSet;
use std::time::SystemTime;

use testcraft_domain::{RepoPath, digest};
use testcraft_feature::{Check, Command, FileCheck, Probe};

use super::dialect::{Dialect, shell_word};
use super::imports::Symbol;
use super::project::Project;
use super::syntax::Syntax;
use super::text::{found, pattern};

const NONE_PENDING: &str = "No Pending Migration files";

/// How the project creates tables.
#[derive(Clone)]
pub(super) enum Migrations {
    Knex(Knex),
    Alembic(Alembic),
    /// The project has no migrations, so SQLAlchemy creates tables from the models.
    Metadata {
        python: String,
        engine: Symbol,
    },
}

/// Where Knex's migrations are, and how they are run.
#[derive(Clone)]
pub(super) struct Knex {
    pub(super) folder: RepoPath,
    /// The name of the newest file.
    pub(super) latest: Option<String>,
    /// The command that runs `migrate:latest`.
    pub(super) command: String,
    /// The command comes from `package.json`, so it needs npm's `PATH`.
    pub(super) is_a_script: bool,
    /// The short way to run the command, if a script does nothing else.
    pub(super) script: Option<String>,
    pub(super) is_for_postgres: bool,
    /// Migrations are often plain CommonJS in a project that is not.
    pub(super) dialect: Dialect,
}

/// Where Alembic's revisions are, and how they are run.
#[derive(Clone)]
pub(super) struct Alembic {
    versions: RepoPath,
    /// The folder of `alembic.ini`.
    home: RepoPath,
    python: String,
    head: Option<String>,
}

/// The migration that creates one table.
pub(super) struct Migration {
    pub(super) file: Option<RepoPath>,
    /// Its Alembic revision, and the revision before it.
    pub(super) revisions: (String, Option<String>),
    /// Checks that `up` will do nothing that `down` would leave behind.
    pub(super) precondition: Option<Check>,
    pub(super) up: Command,
    pub(super) down: Command,
    /// Checks that hold if `up` took place.
    pub(super) happened: Vec<Check>,
}

impl Migrations {
    /// Adds the next migration. `model` is the Python that imports the table's class, and `class` is that class's name.
    pub(super) fn add(
        &mut self,
        table: &str,
        (model, class): (&str, &str),
        folder: &RepoPath,
        dialect: &Dialect,
        now: SystemTime,
    ) -> Migration {
        let printing = |command, output: &str| {
            Check::that(Probe::Command(Command { expected_output: Some(output.into()), ..command }))
        };
        let up_to_date = |check: Check, up: &Command| Check {
            name: "the database has all of today's migrations".into(),
            error_message: format!("run `{up}` first, so that a rollback can leave the schema as it was"),
            ..check
        };
        match self {
            Self::Knex(knex) => {
                let name =
                    format!("{}_create_{table}.{}", next_number(knex.latest.as_deref(), now), knex.dialect.extension);
                let is_first = knex.latest.replace(name.clone()).is_none();
                let (file, run) =
                    (knex.folder.child(&name), |verb: &str| Command::new(knex.running(verb), folder.clone()));
                let (up, none_pending) = (run("migrate:latest"), printing(run("migrate:list"), NONE_PENDING));
                let is_there = Check::that(Probe::File(FileCheck { path: file.clone(), ..FileCheck::default() }));
                Migration {
                    precondition: (!is_first).then(|| up_to_date(none_pending.clone(), &up)),
                    down: run(&format!("migrate:down {name}")),
                    happened: vec![is_there, none_pending],
                    revisions: Default::default(),
                    file: Some(file),
                    up,
                }
            }
            Self::Alembic(alembic) => {
                let previous = alembic.head.take();
                let revision = match previous.as_deref().unwrap_or_default() {
                    number if number.len() <= 6 && number.parse::<u32>().is_ok() => next_number(Some(number), now),
                    other => digest(&[table.as_bytes(), other.as_bytes()]),
                };
                alembic.head = Some(revision.clone());
                let run =
                    |words: &str| Command::new(format!("{} -m alembic {words}", alembic.python), alembic.home.clone());
                let up = run("upgrade head");
                Migration {
                    file: Some(alembic.versions.child(&format!("{revision}_create_{table}.py"))),
                    precondition: previous.as_ref().map(|_| up_to_date(printing(run("current"), r"\(head\)"), &up)),
                    down: run(&format!("downgrade {}", shell_word(previous.as_deref().unwrap_or("base")))),
                    happened: vec![printing(run("current"), &format!("^{revision}"))],
                    revisions: (revision, previous),
                    up,
                }
            }
            Self::Metadata { python, engine } => {
                let (from, engine) = (engine.specifier(folder, dialect), &engine.name);
                let run = |code: String| {
                    let script = shell_word(&format!("from {from} import {engine}; {code}"));
                    Command::new(format!("{python} -c {script}"), folder.clone())
                };
                let has_it =
                    run(format!("import sqlalchemy; print(sqlalchemy.inspect({engine}).has_table('{table}'))"));
                let name = format!("the database has no table {table}");
                Migration {
                    file: None,
                    revisions: Default::default(),
                    precondition: Some(Check { name, ..printing(has_it, "^False") }),
                    up: run(format!("{model}; {class}.__table__.create({engine}, checkfirst=True)")),
                    down: run(format!("{model}; {class}.__table__.drop({engine}, checkfirst=True)")),
                    happened: Vec::new(),
                }
            }
        }
    }
}

impl Knex {
    fn running(&self, verb: &str) -> String {
        let command = self.command.replace("migrate:latest", verb);
        match &self.script {
            Some(script) if command == self.command => script.clone(),
            _ if self.is_a_script => format!("npm exec -c {}", shell_word(&command)),
            _ => command,
        }
    }
}

impl Alembic {
    /// Returns `None` if the project does not use Alembic.
    pub(super) fn find(project: &Project, folder: &RepoPath, python: &str) -> Option<Result<Self, String>> {
        let is_env =
            |path: &&RepoPath| path.name() == "env.py" && path.is_within(folder) && project.imports(path, "alembic");
        let scripts = project.files.iter().find(is_env)?.parent();
        let (versions, mut revisions, mut earlier) = (scripts.child("versions"), BTreeSet::new(), BTreeSet::new());
        let quoted = pattern(r#"["']([^"']+)["']"#);
        for text in project.files.iter().filter(|path| path.is_within(&versions)).map(|path| project.text(path)) {
            for variable in Syntax::parse(&text, true).definitions() {
                let strings = quoted.captures_iter(variable.text).map(|found| found[1].to_owned());
                match variable.name {
                    "revision" => revisions.extend(strings),
                    "down_revision" => earlier.extend(strings),
                    _ => {}
                }
            }
        }
        let home = project.home(&scripts, &["alembic.ini"]).unwrap_or_else(|| folder.clone());
        // A relative path to the interpreter starts in the server's folder.
        let python = if python.starts_with('.') {
            format!("{}{python}", "../".repeat(home.below(folder).map_or(0, |rest| rest.split_terminator('/').count())))
        } else {
            python.into()
        };
        Some(match revisions.difference(&earlier).collect::<Vec<_>>().as_slice() {
            [first, second, ..] => {
                Err(format!("its migrations have more than one head, {first} and {second}; merge them first"))
            }
            head => Ok(Self { versions, home, python, head: head.first().map(|revision| (*revision).clone()) }),
        })
    }
}

/// A number that sorts after the one that `latest` starts with: the next count, or else a timestamp.
fn next_number(latest: Option<&str>, now: SystemTime) -> String {
    let before = latest.and_then(|name| found(r"^([0-9]{1,18})", name)).unwrap_or_default();
    let next = before.parse().map_or(0, |number: u64| number + 1);
    let now: String = humantime::format_rfc3339_seconds(now).to_string().chars().filter(char::is_ascii_digit).collect();
    let counted = format!("{next:00$}", before.len());
    if before.is_empty() || before.len() >= 8 && now > counted { now } else { counted }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_migration_sorts_last() {
        let next = |latest| next_number(Some(latest), humantime::parse_rfc3339("2026-01-02T03:04:05Z").unwrap());
        assert_eq!(next("009_users.js"), "010");
        assert_eq!(next("29990101000000_users.js"), "29990101000001");
        assert_eq!(next("20200101_users.js"), "20260102030405");
    }
}
