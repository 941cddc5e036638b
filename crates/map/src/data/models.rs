//! Reads Python's ORM models, and the queries that go through them.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use testcraft_domain::snake_case;
use testcraft_feature::Severity;

use super::alembic::{listed_columns, sqlalchemy_column, table_of};
use super::{column, unqualified};
use crate::check::Problem;
use crate::codebase::File;
use crate::model::{Column, Operation, Query, Table};
use crate::program::Program;
use crate::syntax::{Kind, Node};

/// Bases that add no columns.
const PLAIN_BASES: [&str; 6] = ["DeclarativeBase", "Base", "Model", "SQLModel", "AsyncAttrs", "MappedAsDataclass"];
/// The attributes that every model inherits.
const INHERITED: [&str; 6] = ["query", "metadata", "registry", "objects", "c", "pk"];
const STARTS: [&str; 7] = ["select", "query", "insert", "update", "delete", "get", "get_one"];

/// The project's ORM models.
pub(super) struct Models<'p, 'a> {
    program: &'p Program<'a>,
    /// The models, by their class or their call of `Table`.
    all: BTreeMap<Node<'a>, Model<'a>>,
    names: HashSet<&'a str>,
}

struct Model<'a> {
    table: Table,
    /// The attribute of each column, in order.
    attributes: Vec<&'a str>,
    is_django: bool,
}

impl<'p, 'a> Models<'p, 'a> {
    pub(super) fn find(program: &'p Program<'a>) -> Self {
        let files = || program.sources.iter().copied().filter(|file| file.is_python());
        let classes =
            files().flat_map(|file| file.all(Kind::Class)).filter_map(|class| Some((class, model(program, class)?)));
        let tables = files().flat_map(File::calls).filter_map(|call| Some((call, core_table(program, call)?)));
        let all: BTreeMap<Node, Model> = classes.chain(tables).collect();
        Self { program, names: all.keys().filter_map(|class| class.name()).collect(), all }
    }

    pub(super) fn tables(&self) -> impl Iterator<Item = Table> {
        self.all.values().map(|model| model.table.clone())
    }

    pub(super) fn queries(&self) -> impl Iterator<Item = Query> {
        self.program
            .calls()
            .filter(|call| !self.all.is_empty() && call.file.is_python())
            .filter_map(|call| self.query(call))
    }

    fn of(&self, node: Node<'a>) -> Option<(Node<'a>, &Model<'a>)> {
        let named = Some(node)
            .filter(|node| matches!(node.kind(), Kind::Name | Kind::Member) && self.names.contains(node.text()))?;
        self.all.get_key_value(&self.program.value(named).node()?).map(|(class, model)| (*class, model))
    }

    /// The query of the chain that starts with `call`, or the insert of the row that `call` makes.
    fn query(&self, call: Node<'a>) -> Option<Query> {
        let made = self.of(call.first()?);
        let manager =
            || self.of(call.receiver().filter(|receiver| matches!(receiver.text(), "objects" | "query"))?.first()?);
        let arguments = call.arguments().filter(|_| STARTS.contains(&call.word()));
        let argument = || arguments.flat_map(Node::all).find_map(|node| self.of(node));
        let (class, model) = made.or_else(manager).or_else(argument)?;
        let chain: Vec<Node> = call.onwards().take(if made.is_some() { 1 } else { usize::MAX }).collect();
        let operation = chain.iter().find_map(|link| match link.word() {
            _ if made.is_some() => Some(Operation::Insert),
            "insert" | "create" | "bulk_create" | "get_or_create" | "update_or_create" => Some(Operation::Insert),
            "update" | "bulk_update" => Some(Operation::Update),
            "delete" => Some(Operation::Delete),
            _ => None,
        });
        let is_joined = chain.iter().any(|link| link.word().contains("join"));
        let takes_columns = |link: &&Node| {
            made.is_some() || model.is_django || (!is_joined && matches!(link.word(), "filter_by" | "values"))
        };
        let keywords = chain.iter().filter(takes_columns).flat_map(|link| link.each(Kind::Pair));
        let members = chain.last()?.within(Kind::Member).filter(|member| {
            member.first().and_then(|object| self.of(object)).is_some_and(|(other, _)| other == class)
        });
        let mut columns = BTreeSet::new();
        for used in keywords.chain(members) {
            let name = used.text().split("__").next()?;
            let mut declared = model.attributes.iter().zip(&model.table.columns);
            match declared.find(|(attribute, column)| **attribute == name || column.name == name) {
                Some((_, column)) => _ = columns.insert(column.name.clone()),
                None if model.table.is_complete && class.is(Kind::Class) && (made.is_some() || !model.is_django) => {
                    self.note_lacking(class, used)
                }
                None => {}
            }
        }
        let (table, operation) = (model.table.name.clone(), operation.unwrap_or(Operation::Select));
        Some(Query {
            at: call.location(),
            table,
            operation,
            columns: Vec::from_iter(columns),
            lists_all_columns: false,
        })
    }

    fn note_lacking(&self, class: Node<'a>, used: Node<'a>) {
        let (name, lineage) = (used.text(), self.program.lineage(class));
        let has = |name: &str| lineage.iter().any(|ancestor| ancestor.bindings(name).next().is_some());
        let is_added_elsewhere = || {
            self.all.keys().flat_map(|ancestor| ancestor.all()).any(|node| node.is(Kind::Text) && node.text() == name)
        };
        let is_taken = used.is(Kind::Pair) && has("__init__");
        if !(has(name)
            || is_taken
            || name.starts_with('_')
            || name.starts_with("model_")
            || name.ends_with("_ptr")
            || INHERITED.contains(&name)
            || is_added_elsewhere())
        {
            let model = class.name().unwrap_or_default();
            let (subject, message) = (format!("{model}.{name}"), format!("the model {model} has no column {name}"));
            let problem = Problem::new(Severity::Blocker, "missing_column", &used.location(), &subject, message);
            let known = lineage.iter().flat_map(|ancestor| ancestor.all_bindings()).map(Node::text);
            self.program.schema_problem(problem.beside(&class.location()).near(name, known));
        }
    }
}

/// Reads the class as a model of SQLAlchemy, SQLModel or Django.
fn model<'a>(program: &Program<'a>, class: Node<'a>) -> Option<Model<'a>> {
    let is_field = |call: &Node| {
        call.receiver().is_some_and(|receiver| receiver.word() == "models")
            && (call.word().ends_with("Field") || call.word() == "ForeignKey")
    };
    let is_django = class.bases().any(|base| base.word() == "Model" && base.dotted() != "db.Model")
        || class.each(Kind::Assign).filter_map(Node::assigned).any(|value| is_field(&value));
    let is_django = is_django && class.file.imports().any(|import| import.text().starts_with("django"));
    let is_sqlmodel = class.child(Kind::Bases).is_some_and(|bases| bases.entry("table").is_some());
    let meta = |key| class.bindings("Meta").next()?.parent()?.value_of(key);
    let name = match class.value_of("__tablename__").or_else(|| meta("db_table").filter(|_| is_django)) {
        _ if is_django && (meta("abstract").is_some() || meta("proxy").is_some()) => return None,
        Some(named) => unqualified(&program.constant(named)?.replace('"', "")),
        None if is_django => {
            let application = class.file.folder().trim_end_matches("/models").rsplit('/').next()?;
            let label = meta("app_label").and_then(|label| program.constant(label));
            format!("{}_{}", label.as_deref().unwrap_or(application), class.name()?.to_lowercase())
        }
        None if is_sqlmodel => class.name()?.to_lowercase(),
        None if class.bases().any(|base| base.word() == "Model" && base.dotted() == "db.Model") => {
            snake_case(class.name()?)
        }
        None => return None,
    };
    let (mut attributes, mut columns) = (Vec::new(), Vec::new());
    let lineage = program.lineage(class);
    // A base with a table of its own keeps its columns there.
    let shared =
        lineage.iter().rev().filter(|ancestor| **ancestor == class || ancestor.value_of("__tablename__").is_none());
    for assign in shared.flat_map(|ancestor| ancestor.each(Kind::Assign)) {
        let Some(attribute) = assign.first().map(Node::text).filter(|name| !name.starts_with("__")) else { continue };
        let call = assign.assigned().and_then(|value| value.of(Kind::Call));
        let typed = || {
            let annotation = assign.annotation().filter(|annotation| {
                annotation.word() == "Mapped" || (is_sqlmodel && annotation.word() != "ClassVar")
            })?;
            let references = call.and_then(|call| table_of(&program.constant(call.entry("foreign_key")?)?));
            let kind = program.field(attribute, annotation, false).kind;
            Some(Column { kind, references, ..column(attribute, assign.location(), "") })
        };
        let found = match call {
            _ if is_django => call.and_then(|call| django_column(program, call, attribute)),
            Some(call) if !matches!(call.word(), "Column" | "mapped_column" | "Field") => None,
            _ => match (call.and_then(|call| sqlalchemy_column(program, call, Some(attribute))), typed()) {
                (Some(declared), Some(typed)) => Some(Column { kind: typed.kind, ..declared }),
                (declared, typed) => declared.or(typed),
            },
        };
        if let Some(found) = found.filter(|_| !attributes.contains(&attribute)) {
            attributes.push(attribute);
            columns.push(found);
        }
    }
    if is_django
        && !attributes.contains(&"id")
        && !lineage.iter().flat_map(|ancestor| ancestor.within(Kind::Pair)).any(|pair| pair.text() == "primary_key")
    {
        attributes.insert(0, "id");
        columns.insert(0, column("id", class.location(), "integer"));
    }
    let is_plain = |base: &String| PLAIN_BASES.contains(&unqualified(base).as_str());
    let is_complete = program.foreign_bases(class).iter().all(is_plain);
    Some(Model { table: table(class, name, columns, is_complete), attributes, is_django })
}

fn django_column<'a>(program: &Program<'a>, call: Node<'a>, attribute: &str) -> Option<Column> {
    let name = match call.word() {
        "ForeignKey" | "OneToOneField" => format!("{attribute}_id"),
        word => (word.ends_with("Field") && word != "ManyToManyField").then(|| attribute.to_owned())?,
    };
    let name = call.entry("db_column").and_then(|name| program.constant(name)).unwrap_or(name);
    Some(column(&name, call.location(), call.word()))
}

fn core_table<'a>(program: &Program<'a>, call: Node<'a>) -> Option<Model<'a>> {
    let name = program.constant(call.argument(0).filter(|_| call.word() == "Table")?)?;
    let (columns, is_complete) = listed_columns(program, call.arguments().skip(2));
    let table = table(call, name, columns, is_complete);
    (!table.columns.is_empty()).then(|| Model { attributes: vec![""; table.columns.len()], table, is_django: false })
}

fn table(definition: Node, name: String, columns: Vec<Column>, is_complete: bool) -> Table {
    let models = Vec::from_iter(definition.named());
    Table { name, at: definition.location(), columns, is_complete, migrations: Vec::new(), models }
}
