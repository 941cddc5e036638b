//! Snapshots of whole plans.

use insta::assert_snapshot;
use testcraft_feature::specification::Specification;

use super::{Files, specification};

const GREETING: &str = "name: Greeting
api:
  greeting:
    endpoints:
      hello: {path: /api/hello, code: return 'mine'}
      goodbye: {path: /api/goodbye}
    tests: {says goodbye: }
middleware:
  count visits: {applies_to: [/api/reports]}
";

/// CommonJS with tabs, double quotes and no semicolons, a folder for each feature, and Knex held by Fastify.
fn commonjs() -> Files {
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
    Files::default()
        .with("package.json", manifest)
        .with("knexfile.js", "module.exports = {\n\tclient: \"pg\",\n\tconnection: process.env.DATABASE_URL,\n}\n")
        .with("migrations/001_projects.js", migration)
        .with("lib/create.js", app)
        .with("lib/features/projects/routes.js", routes)
        .with(
            "lib/features/projects/controller.js",
            "exports.list = (request) => request.server.sql(\"projects\").select()\n",
        )
}

#[test]
fn a_resource_for_fastapi() {
    assert_snapshot!(Files::fixture("fastapi_app").plan(&specification("tasks.yaml")).unwrap());
}

#[test]
fn a_resource_and_accounts_for_fastify_and_react() {
    let both = specification("accounts-fastify.yaml") + &specification("tasks.yaml").replace("name: Tasks\n", "");
    assert_snapshot!(Files::fixture("fastify_app").plan(&both).unwrap());
}

#[test]
fn a_commonjs_project_gets_files_in_its_own_style() {
    assert_snapshot!(commonjs().plan(&specification("tasks.yaml")).unwrap());
}

#[test]
fn a_flat_project_without_migrations_or_tests_gets_tables_and_tests() {
    let database = "from sqlalchemy import create_engine\nfrom sqlalchemy.orm import declarative_base, sessionmaker\n\n\
        URL = \"sqlite:///./flat.db\"\nengine = create_engine(URL)\nSessionLocal = sessionmaker(bind=engine)\n\
        Model = declarative_base()\n\n\ndef get_db():\n    with SessionLocal() as db:\n        yield db\n";
    let main = "from fastapi import FastAPI\n\napi = FastAPI(\n    title=\"Flat\",\n)\n\n\n@api.get(\"/\")\ndef home():\n    return {}\n";
    let files = Files::default()
        .with("backend/requirements.txt", "fastapi\nsqlalchemy\n")
        .with("backend/database.py", database)
        .with("backend/main.py", main);
    let text = "name: Diary
resources:
  sessions:
    id: uuid
    fields: {date: date, starts: datetime, client_id: {references: clients}, fee: {type: decimal, default: '0.50'}}
  client:
    timestamps: false
    fields: {email: {type: email, unique: true}, rating: {type: number, minimum: 3}, active: {type: boolean, default: true}}
";
    assert_snapshot!(files.plan(text).unwrap());
}

#[test]
fn a_body_that_nobody_wrote_is_work_left() {
    assert_snapshot!(Files::fixture("fastapi_app").plan(GREETING).unwrap());
}

#[test]
fn files_as_windows_saves_them_give_the_same_plan() {
    let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let (files, text) = (Files::fixture("fastapi_app"), specification("tasks.yaml"));
    let saved_files = Files(files.0.iter().map(|(path, text)| (path.clone(), saved(text))).collect());
    assert_eq!(saved_files.plan(&saved(&text)).unwrap(), files.plan(&text).unwrap());
}

#[test]
fn a_model_is_told_the_stack_and_its_conventions() {
    let told = ["fastapi_app", "fastify_app"].map(|name| {
        let overview = testcraft_planner::overview(&Files::fixture(name).project(), &Specification::default()).unwrap();
        ["description", "conventions"].map(|paragraph| overview[paragraph].as_str().unwrap().to_owned()).join("\n\n")
    });
    assert_snapshot!(told.join("\n\n"));
}
