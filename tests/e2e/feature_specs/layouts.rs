//! Projects that are laid out unlike the fixtures.

use super::{apply, plan, shell, with_python};
use crate::project::{Project, assert_has};

/// CommonJS with tabs, double quotes and no semicolons, a folder for each feature, and Knex held by Fastify.
pub(super) fn commonjs() -> Project {
    let manifest = r#"{"scripts": {"test": "node --test"}, "dependencies": {"fastify": "5", "knex": "3", "pg": "8"}}"#;
    let app = "const fastify = require(\"fastify\")\nconst knex = require(\"knex\")\nconst settings = require(\"../knexfile\")\n\
        const { projectRoutes } = require(\"./features/projects/routes\")\n\nfunction create(options = {}) {\n\
        \tconst server = fastify(options)\n\tserver.decorate(\"sql\", knex(settings))\n\
        \tserver.addHook(\"onClose\", () => server.sql.destroy())\n\tserver.register(\n\t\tasync (v2) => {\n\
        \t\t\tv2.register(projectRoutes, { prefix: \"/projects\" })\n\t\t},\n\t\t{ prefix: \"/v2\" },\n\t)\n\treturn server\n}\n\n\
        module.exports = create\n";
    let routes = "const { list } = require(\"./controller\")\n\nasync function projectRoutes(app) {\n\tapp.get(\"/\", list)\n}\n\n\
        module.exports = { projectRoutes }\n";
    let migration = "exports.up = (knex) => knex.schema.createTable(\"projects\", (table) => {\n\
        \ttable.uuid(\"id\").primary().defaultTo(knex.fn.uuid())\n\ttable.timestamp(\"begun\").notNullable()\n})\n\
        exports.down = (knex) => knex.schema.dropTable(\"projects\")\n";
    Project::new(&[
        (".gitignore", "node_modules\n"),
        ("package.json", manifest),
        ("knexfile.js", "module.exports = {\n\tclient: \"pg\",\n\tconnection: process.env.DATABASE_URL,\n}\n"),
        ("migrations/001_projects.js", migration),
        ("lib/create.js", app),
        ("lib/features/projects/routes.js", routes),
        (
            "lib/features/projects/controller.js",
            "exports.list = (request) => request.server.sql(\"projects\").select()\n",
        ),
    ])
}

#[test]
fn a_flat_project_without_migrations_or_tests_gets_both_table_and_tests() {
    let database = "from sqlalchemy import create_engine\nfrom sqlalchemy.orm import declarative_base, sessionmaker\n\n\
        URL = \"sqlite:///./flat.db\"\nengine = create_engine(URL)\nSessionLocal = sessionmaker(bind=engine)\n\
        Model = declarative_base()\n\n\ndef get_db():\n    with SessionLocal() as db:\n        yield db\n";
    let main = "from fastapi import FastAPI\n\napi = FastAPI(\n    title=\"Flat\",\n)\n\n\n@api.get(\"/\")\ndef home():\n    return {}\n";
    let project = with_python(Project::new(&[
        (".gitignore", "*.db\n.pytest_cache/\n"),
        ("backend/requirements.txt", "fastapi\nsqlalchemy\n"),
        ("backend/database.py", database),
        ("backend/main.py", main),
    ]));
    let text = "name: Diary
resources:
  sessions:
    id: uuid
    fields: {date: date, starts: datetime, client_id: {references: clients}, fee: {type: decimal, default: '0.50'}}
  client:
    timestamps: false
    fields: {email: {type: email, unique: true}, rating: {type: number, minimum: 3}, active: {type: boolean, default: true}}
";

    plan(&project, "diary.yaml", text, &[]).exits(0);
    apply(&project).exits(0).warns("11 passed");

    assert_has(
        &project.read("backend/main.py"),
        "api.include_router(sessions_router)\napi.include_router(clients_router)\n",
    );
    let tables = "python3 -c \"import sqlite3; print(sqlite3.connect('backend/flat.db').execute('pragma table_list').fetchall())\"";
    shell(&project, tables).prints("'sessions'");
    project.run(&["undo"]).exits(0);
    assert!(!shell(&project, tables).stdout.contains("'sessions'"));
}
