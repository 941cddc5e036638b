//! Drafts the migration and the model of each new table.

use serde_json::{Value, json};
use testcraft_domain::RepoPath;
use testcraft_feature::specification::{Field, Fields, Key, Kind, Named, Table};
use testcraft_feature::{Category, Check, ColumnCheck, ConstraintCheck, ConstraintKind, IndexCheck, Probe, TableCheck};
use testcraft_map::model::{self as map, FieldKind};

use super::Refusal;
use super::draft::{Draft, Drafts, Tier, Visibility};
use super::editor::Change;
use super::fields::{refuse_among, view, views};
use super::imports::Symbol;
use super::layout::{Role, Subject};
use super::migrations::Migrations;
use super::project::{Project, most_common};
use super::render::Renderer;
use super::server::Server;
use super::words::{PYTHON_WORDS, is_taken_class, pascal, singular};

const MODEL_WORDS: &str = "metadata registry func mapped_column true false uuid4";
const USUAL_LENGTH: u32 = 255;

/// A new table, with every default filled in.
#[derive(Clone)]
pub(super) struct NewTable {
    pub(super) name: String,
    pub(super) class: String,
    pub(super) id: Field,
    pub(super) stamps: Fields,
    pub(super) table: Table,
}

/// Fills in the defaults, and puts each table after the tables that it refers to.
pub(super) fn settle(project: &Project, server: &Server, tables: &Named<Table>) -> Result<Vec<NewTable>, Refusal> {
    let ids = project.map.tables.iter().filter_map(|table| table.column("id"));
    let key_of = |id| if kind_of(project, id) == Some(Kind::Uuid) { Key::Uuid } else { Key::Integer };
    let usual_id = most_common(ids.map(key_of)).unwrap_or(Key::Integer);
    let is_camel_case =
        project.map.tables.iter().any(|table| table.columns.iter().any(|column| column.name == "createdAt"));
    let id_of = |table: &Table| if table.id.unwrap_or(usual_id) == Key::Uuid { Kind::Uuid } else { Kind::Integer };
    let (mut waiting, mut settled): (Vec<_>, Vec<NewTable>) = (tables.iter().collect(), Vec::new());
    while let Some((first, _)) = waiting.first() {
        let waits = |name: &String, field: &Field| {
            waiting.iter().any(|(other, _)| other != name && field.references.as_ref() == Some(other))
        };
        let next = waiting.iter().position(|(name, table)| !table.columns.values().any(|field| waits(name, field)));
        let next =
            next.ok_or_else(|| Refusal(format!("tables.{first}: the tables refer to each other in a circle")))?;
        let (name, table) = waiting.remove(next);
        if let Some(known) = project.map.table(name) {
            return Err(Refusal(format!("the table {name} exists already, at {}", known.at)));
        }
        if server.is_python() {
            refuse_among(&format!("the table {name}"), table.columns.names(), &[PYTHON_WORDS, MODEL_WORDS])?;
        }
        let mut table = table.clone();
        for (column, field) in table.columns.iter_mut() {
            if let Some(other) = &field.references {
                let known =
                    project.map.table(other).and_then(|table| table.column("id")).and_then(|id| kind_of(project, id));
                let kind = tables
                    .named(other)
                    .map(id_of)
                    .or(known)
                    .or(Some(field.kind.clone()).filter(|kind| *kind != Kind::String));
                let refusal = |why: &str| Refusal(format!("{name}.{column} refers to {other}, {why}"));
                field.kind = kind.ok_or_else(|| {
                    refusal("and the map shows no such table with an `id`; if there is one, give the column its `type`")
                })?;
                field.index = true;
                if other == name && !field.optional {
                    return Err(refusal("its own table, so it must be optional"));
                }
            }
            if matches!(field.kind, Kind::String | Kind::Email) && field.values.is_empty() {
                field.max_length = field.max_length.or(Some(USUAL_LENGTH.max(field.min_length.unwrap_or(0))));
            }
        }
        let stamps = if is_camel_case { ["createdAt", "updatedAt"] } else { ["created_at", "updated_at"] };
        let stamps = stamps.into_iter().filter(|_| table.timestamps != Some(false));
        let stamps = stamps.map(|name| (name, Field::of(Kind::Datetime))).collect();
        let class = pascal(&singular(name));
        let class = if is_taken_class(&class) || server.side.has_symbol(&class) { class + "Record" } else { class };
        settled.push(NewTable { name: name.clone(), class, id: Field::of(id_of(&table)), stamps, table });
    }
    Ok(settled)
}

/// The type of an existing column. The map gives its JSON type, and its source line gives the rest.
pub(super) fn kind_of(project: &Project, column: &map::Column) -> Option<Kind> {
    let line = project.statement(&column.at).0.to_lowercase().replacen(&column.name.to_lowercase(), "", 1);
    let signs = [
        ("uuid", Kind::Uuid),
        ("timestamp", Kind::Datetime),
        ("datetime", Kind::Datetime),
        ("date(", Kind::Date),
        ("[date]", Kind::Date),
    ];
    match (signs.into_iter().find(|(sign, _)| line.contains(sign)), column.kind) {
        (Some((_, kind)), FieldKind::Text | FieldKind::Unknown) => Some(kind),
        _ if line.contains("enu") || line.contains("checkin") => None,
        (_, FieldKind::Integer) if line.contains("big") => Some(Kind::Bigint),
        (_, FieldKind::Integer) => Some(Kind::Integer),
        (_, FieldKind::Text) => Some(Kind::String),
        (_, FieldKind::Number) => Some(Kind::Number),
        (_, FieldKind::Boolean) => Some(Kind::Boolean),
        _ => None,
    }
}

impl NewTable {
    pub(super) fn view(&self) -> Value {
        json!({
            "name": self.name,
            "class": self.class,
            "description": self.table.description,
            "id": view("id", &self.id),
            "columns": views(&self.table.columns),
            "stamps": views(&self.stamps),
            "unique": self.table.unique,
            "indexes": self.table.indexes,
        })
    }

    fn checks(&self) -> Vec<Check> {
        let (table, spec) = (|| self.name.clone(), &self.table);
        let columns =
            ["id"].into_iter().chain(spec.columns.names()).chain(self.stamps.names()).map(str::to_owned).collect();
        let constraint = |kind, columns: &[String], references| {
            Probe::Constraint(ConstraintCheck { table: table(), kind, columns: columns.into(), references })
        };
        let index = |columns: &[String]| {
            Probe::Index(IndexCheck { table: table(), columns: columns.into(), ..IndexCheck::default() })
        };
        let mut probes = vec![
            Probe::Table(TableCheck { name: table(), columns }),
            constraint(ConstraintKind::PrimaryKey, &["id".into()], None),
        ];
        for (name, field) in spec.columns.iter() {
            let names = std::slice::from_ref(name);
            probes.extend(field.optional.then(|| {
                Probe::Column(ColumnCheck { table: table(), name: name.clone(), kind: None, nullable: Some(true) })
            }));
            probes.extend(field.unique.then(|| constraint(ConstraintKind::Unique, names, None)));
            probes.extend((field.index && !field.unique).then(|| index(names)));
            probes.extend(
                field.references.clone().map(|other| constraint(ConstraintKind::ForeignKey, names, Some(other))),
            );
        }
        probes.extend(spec.unique.iter().map(|columns| constraint(ConstraintKind::Unique, columns, None)));
        probes.extend(spec.indexes.iter().map(|columns| index(columns)));
        probes.into_iter().map(Check::that).collect()
    }
}

pub(super) fn draft(drafts: &mut Drafts, tables: &[NewTable]) -> Result<(), Refusal> {
    let Some(first) = tables.first() else { return Ok(()) };
    let (project, server) = (drafts.project, drafts.server()?);
    let mut migrations = server
        .migrations
        .clone()
        .map_err(|why| Refusal(format!("the table {} cannot be added to this project: {why}", first.name)))?;
    let (side, dialect) = (&server.side, server.side.dialect());
    if server.database.is_none() {
        drafts.notes.push("The code does not say plainly where its database is, so the tables are not inspected; name it in `project.database`.".into());
    }
    let model_of = |table: &NewTable| {
        server.layout.path(Role::Model, &Subject { one: singular(&table.name), many: table.name.clone() })
    };
    for table in tables {
        let mut draft =
            Draft::of_part("table", &table.name, format!("Create the table {}", table.name), Category::Database);
        let model = model_of(table);
        // A foreign key needs the other model loaded: by the application, or here if it is new.
        let loading = server.loader.iter().filter_map(|(_, load)| load.split(';').next()).map(str::to_owned);
        let is_needed = |candidate: &&NewTable| {
            candidate.name == table.name
                || table.table.columns.values().any(|field| field.references.as_ref() == Some(&candidate.name))
        };
        let import = |needed: &NewTable| {
            format!("from {} import {}", dialect.specifier(&model, &model_of(needed)), needed.class)
        };
        let import = loading.chain(tables.iter().filter(is_needed).map(import)).collect::<Vec<_>>().join("; ");
        let migration = migrations.add(&table.name, (&import, &table.class), &side.folder, dialect, drafts.project.now);
        let variables =
            json!({ "table": table.view(), "revision": migration.revisions.0, "previous": migration.revisions.1 });
        if let Some(file) = migration.file {
            let renderer = match &migrations {
                Migrations::Knex(knex) => {
                    &Renderer::new(knex.dialect.clone(), &json!({ "postgres": knex.is_for_postgres }))?
                }
                _ => &side.renderer,
            };
            let rendered = renderer.file(&server.template("migration"), &variables)?;
            draft.add(Tier::Server, &file, rendered, Visibility::Private);
        }
        if dialect.is_typed {
            draft.add(Tier::Server, &model, server.file("model", &variables)?, Visibility::Shared);
        }
        if let Some(registry) = registry(project, server, &model) {
            draft.change(Tier::Server, &registry, Change::Import(Symbol::named(&table.class, &model)));
            draft.change(Tier::Server, &registry, Change::Publish(table.class.clone()));
        }
        let task = &mut draft.task;
        let is_needed = table.name == first.name || matches!(migrations, Migrations::Metadata { .. });
        task.validation.preconditions.extend(migration.precondition.filter(|_| is_needed));
        if server.database.is_some() {
            let exists = Check::that(Probe::Table(TableCheck { name: table.name.clone(), columns: Vec::new() }));
            task.validation.preconditions.push(Check { absent: true, ..exists });
            task.validation.postconditions = table.checks();
        } else {
            task.validation.postconditions.clone_from(&migration.happened);
        }
        drafts.migrate = Some(migration.up.to_string()).filter(|_| !matches!(migrations, Migrations::Metadata { .. }));
        (task.commands, task.rollback.commands, task.rollback.when) =
            (vec![migration.up], vec![migration.down], migration.happened);
        drafts.push(draft, &[Category::Infrastructure, Category::Database]);
    }
    Ok(())
}

/// The file that imports each Python model so that Alembic sees it.
fn registry(project: &Project, server: &Server, model: &RepoPath) -> Option<RepoPath> {
    let models: Vec<&RepoPath> = project.model_files().collect();
    let gathers = |path: &&RepoPath| {
        let imported = project.map.files.get(*path).map(|file| file.imported()).unwrap_or_default();
        let is_a_registry =
            matches!(path.name(), "env.py" | "base.py") || **path == model.parent().child("__init__.py");
        is_a_registry && !models.is_empty() && models.iter().all(|file| imported.contains(file))
    };
    let candidates =
        project.sources(&server.side.folder, true).into_iter().filter(|_| server.is_python()).filter(gathers);
    candidates.min_by_key(|path| path.name() != "__init__.py").cloned()
}
