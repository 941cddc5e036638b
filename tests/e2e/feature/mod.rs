//! `feature check` and `feature apply`, with plans written by hand.

mod applying;
mod databases;
mod later;
mod refusals;
mod rollback;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use serde_json::{Value, json};

use crate::postgres::Postgres;
use crate::project::{Project, Ran, environment};

const SQLITE: &str = r#"import sqlite3, sys
database = sqlite3.connect("app.db", isolation_level=None)
if sys.argv[1].startswith("SELECT"):
    for row in database.execute(sys.argv[1]):
        print(*row, sep="|")
else:
    database.executescript(sys.argv[1])
"#;

/// Writes a plan of these tasks beside the project, and gives its path.
fn plan(project: &Project, tasks: Value) -> &'static str {
    project.write("../plan.json", json!({ "version": 1, "tasks": tasks }).to_string());
    "../plan.json"
}

fn apply(project: &Project, tasks: Value) -> Ran {
    project.run(&["feature", "apply", "--yes", plan(project, tasks)])
}

/// A task that runs one command.
fn running(id: &str, command: &str) -> Value {
    json!({ "id": id, "title": "Run", "commands": [{ "command": command }] })
}

/// Every file, folder and link with its mode, but for the database, whose bytes say nothing.
fn files(project: &Project) -> BTreeMap<String, (u32, Option<Vec<u8>>)> {
    let files = project.users_files().into_iter().filter(|(path, _)| path != "app.db" && !path.starts_with(".git/"));
    let mode = |path: &str| project.root.join(path).symlink_metadata().map_or(0, |metadata| metadata.mode());
    files.map(|(path, content)| (path.clone(), (mode(&path), content))).collect()
}

/// The fixture with its first migration applied: to SQLite, or to a new database of the server.
fn migrated(server: Option<(&Postgres, &str)>) -> Project {
    let project = Project::fixture("migrated");
    project.write("assets/logo.png", b"\x89PNG\xff");
    let (url, sql) = match server {
        None => {
            project.write("sql.py", SQLITE);
            (
                "sqlite:///app.db".to_owned(),
                format!("'{}' -S sql.py", environment("default").join("bin/python").display()),
            )
        }
        Some((server, name)) => {
            let url = server.database(name);
            (url.clone(), format!("'{}' -XAtq '{url}' -c", server.program("psql").display()))
        }
    };
    project.write("sql", format!("#!/bin/sh\nexec {sql} \"$1\"\n"));
    project.write(".env", format!("DATABASE_URL={url}\n"));
    for script in ["sql", "migrate", "trouble"] {
        fs::set_permissions(project.root.join(script), PermissionsExt::from_mode(0o755)).unwrap();
    }
    Ran::from(project.command(project.root.join("migrate")).output().unwrap()).exits(0);
    project
}

#[track_caller]
fn sql(project: &Project, text: &str) -> String {
    Ran::from(project.command(project.root.join("sql")).arg(text).output().unwrap()).exits(0).stdout
}
