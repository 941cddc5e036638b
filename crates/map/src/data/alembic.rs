//! Reads Alembic's operations, and the order of its revisions.

use std::collections::{BTreeMap, HashMap};

use testcraft_domain::RepoPath;
use testcraft_feature::Severity;

use super::{Change, Step, add_foreign_key, column, unqualified};
use crate::check::Problem;
use crate::model::Column;
use crate::program::Program;
use crate::syntax::{Kind, Node};

const OPERATIONS: [&str; 6] =
    ["create_table", "drop_table", "rename_table", "add_column", "drop_column", "alter_column"];

pub(super) fn changes<'a>(program: &Program<'a>, call: Node<'a>) -> Option<Vec<Change>> {
    let receiver = call.receiver().filter(|_| OPERATIONS.contains(&call.word()))?;
    let batch = program.made(receiver, Kind::Call).filter(|maker| maker.word() == "batch_alter_table");
    let table = program.text(batch.or((receiver.word() == "op").then_some(call))?.given(0, "table_name")?);
    let mut rest = call.arguments().skip(batch.is_none().into());
    let step = match call.word() {
        "create_table" => {
            let (columns, is_complete) = listed_columns(program, rest);
            let may_exist = call.inside(Kind::Branch).is_some() || call.entry("if_not_exists").is_some();
            Step::Create { columns, is_complete, may_exist }
        }
        "drop_table" => Step::Drop,
        "rename_table" => Step::Rename(program.constant(rest.next()?)?),
        "add_column" => rest
            .next()
            .and_then(|argument| sqlalchemy_column(program, program.made(argument, Kind::Call)?, None))
            .map_or(Step::Unknown, Step::Add),
        "drop_column" => Step::DropColumn(program.text(rest.next().or(call.entry("column_name"))?)),
        _ => {
            let name = program.text(rest.next().or(call.entry("column_name"))?);
            call.entry("new_column_name")
                .map_or(Step::Relax(name.clone()), |new| Step::RenameColumn(name, program.text(new)))
        }
    };
    Some(vec![Change { at: call.location(), table, step }])
}

/// The columns among the arguments of `Table` or `create_table`, and whether those are all.
pub(super) fn listed_columns<'a>(
    program: &Program<'a>,
    arguments: impl Iterator<Item = Node<'a>>,
) -> (Vec<Column>, bool) {
    let (mut columns, mut keys, mut is_complete) = (Vec::new(), Vec::new(), true);
    for argument in arguments {
        match program.made(argument, Kind::Call) {
            Some(call) if call.word() == "ForeignKeyConstraint" => {
                let first = |position| program.texts(call.argument(position)?).into_iter().next();
                keys.extend(first(0).zip(first(1)));
            }
            Some(call) if call.word().ends_with("Constraint") || call.word() == "Index" => {}
            call => match call.and_then(|call| sqlalchemy_column(program, call, None)) {
                Some(column) => columns.push(column),
                None => is_complete = false,
            },
        }
    }
    for (key_column, other) in keys {
        add_foreign_key(&mut columns, &key_column, table_of(&other));
    }
    (columns, is_complete)
}

/// `Column(…)` or `mapped_column(…)`, which in a model may take its name from its attribute.
pub(super) fn sqlalchemy_column<'a>(program: &Program<'a>, call: Node<'a>, attribute: Option<&str>) -> Option<Column> {
    let written = call.given(0, "name").and_then(|name| program.constant(name));
    let name = written.as_deref().or(attribute).filter(|_| matches!(call.word(), "Column" | "mapped_column"))?;
    let key = call.arguments().find(|argument| argument.word() == "ForeignKey");
    let references = key.and_then(|key| table_of(&program.constant(key.argument(0)?)?));
    let is_filled_in = name == "id"
        || ["default", "server_default", "primary_key", "autoincrement"].iter().any(|key| call.entry(key).is_some());
    let is_not_null = call.entry("nullable").is_some_and(|nullable| nullable.text() == "false");
    let is_required = is_not_null && !is_filled_in && call.arguments().count() <= 3;
    let type_name = call.arguments().map(Node::word).find(|word| !word.is_empty()).unwrap_or_default();
    Some(Column { is_required, references, ..column(name, call.location(), type_name) })
}

/// `users` of `users.id`.
pub(super) fn table_of(column: &str) -> Option<String> {
    Some(unqualified(column.rsplit_once('.')?.0))
}

/// How many revisions come before each.
pub(super) fn order<'a>(program: &Program<'a>) -> HashMap<&'a RepoPath, usize> {
    let mut revisions: BTreeMap<(&str, String), (Node, Vec<String>)> = BTreeMap::new();
    for root in program.sources.iter().filter_map(|file| file.root()) {
        if let Some((down, revision)) =
            root.value_of("down_revision").and_then(|down| Some((down, program.constant(root.value_of("revision")?)?)))
        {
            let earlier = if down.is(Kind::Null) { Vec::new() } else { program.texts(down) };
            revisions.insert((root.file.folder(), revision), (down, earlier));
        }
    }
    let (mut depths, mut waiting): (HashMap<&str, usize>, Vec<_>) = (HashMap::new(), revisions.iter().collect());
    for depth in 0..revisions.len() {
        let ready: Vec<_> = waiting
            .extract_if(.., |(_, (_, earlier))| earlier.iter().all(|parent| depths.contains_key(parent.as_str())))
            .collect();
        depths.extend(ready.into_iter().map(|((_, revision), _)| (revision.as_str(), depth)));
    }
    let is_head = |revision: &String| !revisions.values().any(|(_, earlier)| earlier.contains(revision));
    let heads: Vec<_> = revisions.iter().filter(|((_, revision), _)| is_head(revision)).collect();
    for ((folder, revision), (down, earlier)) in &revisions {
        let other_head = heads.iter().find(|((there, other), _)| there == folder && other != revision);
        if let Some(lost) = earlier.iter().find(|name| !revisions.keys().any(|(_, known)| known == *name)) {
            let message = format!("it revises {lost}, which does not exist");
            program.schema_problem(Problem::new(
                Severity::Blocker,
                "missing_revision",
                &down.location(),
                revision,
                message,
            ));
        } else if let Some((_, (other, _))) = other_head.filter(|_| is_head(revision)) {
            let message = "the revisions have several heads, so `upgrade head` fails".into();
            let problem = Problem::new(Severity::Warning, "several_heads", &down.location(), revision, message);
            program.schema_problem(problem.beside(&other.location()));
        }
    }
    let depth = |revision: &String| depths.get(revision.as_str()).copied().unwrap_or(usize::MAX);
    revisions.iter().map(|((_, revision), (down, _))| (&down.file.path, depth(revision))).collect()
}
