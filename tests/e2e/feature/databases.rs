//! The same checks on real SQLite and PostgreSQL.

use serde_json::{Value, json};

use super::{apply, migrated, plan, running, sql};
use crate::postgres::{PASSWORD, Postgres};
use crate::project::{Project, assert_lacks};

const ODD: &str = "x'; DROP TABLE users; --\"";
const SCHEMA: &str = r#"
    CREATE TABLE orders (
        id integer PRIMARY KEY, user_id integer NOT NULL REFERENCES users (id), code varchar(8) UNIQUE,
        total numeric(8, 2) CHECK (total >= 0), note text DEFAULT 'check (code)', day date, shop text, UNIQUE (shop, day)
    );
    CREATE INDEX orders_by_user ON orders (user_id, day);
    CREATE UNIQUE INDEX some_notes ON orders (note) WHERE total > 0;
    CREATE TABLE "x'; DROP TABLE users; --""" ("é b" text);
"#;

fn checks_tell_true_from_false(project: &Project) {
    sql(project, SCHEMA);
    let of_orders = |kind: &str, mut fields: Value| {
        fields["table"] = "orders".into();
        json!({ kind: fields })
    };
    let (column, constraint) = (|fields| of_orders("column", fields), |fields| of_orders("constraint", fields));
    let index = |fields| of_orders("index", fields);
    let cases = [
        (true, json!({ "table": { "name": "orders", "columns": ["total", "id"] } })),
        (true, json!({ "table": { "name": ODD, "columns": ["é b"] } })),
        (false, json!({ "table": { "name": "orders", "columns": ["price"] } })),
        (false, json!({ "table": { "name": "order%" } })),
        (true, column(json!({ "name": "code", "type": "varchar(8)", "nullable": true }))),
        (true, column(json!({ "name": "total", "type": "decimal" }))),
        (false, column(json!({ "name": "code", "type": "varchar(9)" }))),
        (false, column(json!({ "name": "user_id", "nullable": true }))),
        (true, constraint(json!({ "type": "primary_key", "columns": ["id"] }))),
        (true, constraint(json!({ "type": "unique", "columns": ["day", "shop"] }))),
        (true, constraint(json!({ "type": "foreign_key", "columns": ["user_id"], "references": "users" }))),
        (true, constraint(json!({ "type": "check", "columns": ["total"] }))),
        (false, constraint(json!({ "type": "check", "columns": ["code"] }))),
        (false, constraint(json!({ "type": "unique", "columns": ["shop"] }))),
        (false, constraint(json!({ "type": "unique", "columns": ["note"] }))),
        (false, constraint(json!({ "type": "foreign_key", "references": "orders" }))),
        (true, index(json!({ "name": "orders_by_user", "columns": ["user_id"], "unique": false }))),
        (true, index(json!({ "columns": ["id"], "unique": true }))),
        (false, index(json!({ "columns": ["day"] }))),
        (false, index(json!({ "columns": ["shop"], "unique": true }))),
    ];
    let check = |(number, (_, probe)): (usize, &(bool, Value))| json!({ "name": number.to_string(), "check": probe, "severity": "warning" });
    let checks: Value = cases.iter().enumerate().map(check).collect();
    let file = plan(project, json!([{ "id": "a", "title": "", "validation": { "postconditions": checks } }]));
    let ran = project.run(&["feature", "apply", "--yes", "--json", file]).exits(0);
    let failed = ran.json()["feature"]["findings"].as_array().unwrap().clone();
    let expected =
        cases.iter().enumerate().filter(|(_, (holds, _))| !holds).map(|(n, _)| json!(format!("check failed: {n}")));
    assert_eq!(
        Vec::from_iter(failed.iter().map(|finding| finding["message"].clone())),
        Vec::from_iter(expected),
        "{}",
        ran.stdout
    );
    assert_eq!(failed[0]["evidence"][0], "orders has id, user_id, code, total, note, day, shop");
    assert_eq!(sql(project, "SELECT name FROM users"), "first\n");
}

#[test]
fn checks_read_sqlite() {
    checks_tell_true_from_false(&migrated(None));
}

#[test]
fn checks_read_postgresql_and_never_show_its_password() {
    let server = Postgres::start();
    let project = migrated(Some((&server, "shop")));
    checks_tell_true_from_false(&project);

    let url = project.read(".env");
    let absent = json!({ "check": { "table": { "name": "nothing" } }, "absent": true });
    let task = json!({ "id": "a", "title": "", "commands": [{ "command": "cat .env" }], "validation": { "postconditions": [absent] } });
    project.write(".env", url.replace("/shop", "/missing"));
    let ran = project.run(&["feature", "apply", "--yes", "-v", plan(&project, json!([task]))]);
    let ran = ran.exits(3).prints("could not be made").prints("\"missing\" does not exist").warns(":[REDACTED]@");
    assert_lacks(&(ran.stdout + &ran.stderr), PASSWORD);
    project.write(".env", url.replace("/shop", "/shop?sslmode=require"));
    apply(&project, json!([task])).exits(3).prints("TLS");
}

#[test]
fn a_plan_with_checks_and_no_database_is_not_begun() {
    let project = Project::new(&[]).with("DATABASE_URL", "");
    let check = json!({ "check": { "table": { "name": "users" } } });
    let task = json!({ "id": "a", "title": "", "commands": [{ "command": "touch ../ran" }], "validation": { "postconditions": [check] } });
    apply(&project, json!([task])).exits(3).warns("DATABASE_URL is not set");
    assert!(project.tree().is_empty() && !project.root.with_file_name("ran").exists());
}

#[test]
fn a_table_is_dropped_only_with_consent() {
    let project = migrated(None);
    let repair = json!({ "commands": [{ "command": "./sql 'DROP TABLE users'" }] });
    let check = json!({ "check": { "table": { "name": "users" } }, "absent": true, "repair": repair });
    let task = json!({ "id": "a", "title": "", "commands": [{ "command": "false" }], "validation": { "preconditions": [check] } });
    apply(&project, json!([task])).exits(1).prints("precondition failed: there is no table users");
    assert_eq!(sql(&project, "SELECT name FROM users"), "first\n");
    let ran = project.run(&["feature", "apply", "--yes", "--allow-data-loss", "../plan.json"]).exits(1);
    ran.prints("`false` exited with 1").prints("What remains:\n  table users is gone from the database");
}

#[test]
fn a_rollback_drops_the_tasks_table_and_not_its_older_namesake() {
    let project = migrated(None);
    let creating = |table: &str| {
        let mut task = running(table, &format!("./sql 'CREATE TABLE {table} (id integer)'"));
        task["rollback"] = json!({ "commands": [{ "command": format!("./sql 'DROP TABLE IF EXISTS {table}'") }] });
        task
    };
    apply(&project, json!([creating("notes"), creating("users")])).exits(1).prints("table users already exists");
    assert_eq!(sql(&project, "SELECT name FROM sqlite_schema ORDER BY name"), "schema_migrations\nusers\n");
}

#[test]
fn the_database_of_a_monorepo_is_found_where_the_commands_run() {
    let project = migrated(None);
    project.write("server/.env", "DATABASE_URL=sqlite:///./own.db\n");
    std::fs::remove_file(project.root.join(".env")).unwrap();
    let commands = json!([{ "command": "cp ../app.db own.db", "working_directory": "server" }]);
    let checks = json!({ "postconditions": [{ "check": { "table": { "name": "users" } } }] });
    apply(&project, json!([{ "id": "a", "title": "", "commands": commands, "validation": checks }])).exits(0);
    // git ignores that file, and the task has no rollback.
    project.run(&["undo"]).exits(1).prints("table users is still in the database");
}
