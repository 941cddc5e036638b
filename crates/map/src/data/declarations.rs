//! Reads the tables of Drizzle and Prisma.

use std::collections::HashSet;

use super::{Change, Step, column};
use crate::codebase::File;
use crate::model::Location;
use crate::program::Program;
use crate::syntax::{Kind, Node};

pub(super) fn drizzle<'a>(program: &Program<'a>, call: Node<'a>) -> Option<Vec<Change>> {
    let fields = call
        .argument(1)
        .filter(|_| matches!(call.word(), "pgTable" | "sqliteTable" | "mysqlTable"))?
        .of(Kind::Object)?;
    let column_of = |pair: Node<'a>| {
        let builder = pair.first()?.backwards().filter(|part| part.is(Kind::Call)).last()?;
        let name = builder.argument(0).and_then(|argument| program.constant(argument));
        Some(column(name.as_deref().unwrap_or(pair.text()), pair.location(), builder.word()))
    };
    let step = Step::Create {
        columns: fields.each(Kind::Pair).filter_map(column_of).collect(),
        is_complete: fields.child(Kind::Spread).is_none(),
        may_exist: true,
    };
    Some(vec![Change { at: call.location(), table: program.text(call.argument(0)?), step }])
}

pub(super) fn prisma(file: &File) -> Vec<Change> {
    let mapped = |line: &str| Some(line.split_once("@map(")?.1.split('"').nth(1)?.to_owned());
    let models: HashSet<&str> =
        file.text.lines().filter_map(|line| line.strip_prefix("model ")?.split_whitespace().next()).collect();
    let (mut changes, mut open): (Vec<Change>, Option<Change>) = (Vec::new(), None);
    for (text, line) in file.text.lines().zip(1..) {
        let (at, words) = (Location { file: file.path.clone(), line }, text.split_whitespace().collect::<Vec<_>>());
        match (words.as_slice(), &mut open) {
            (["model", name, ..], None) => {
                let step = Step::Create { columns: Vec::new(), is_complete: true, may_exist: true };
                open = Some(Change { at, table: name.to_string(), step });
            }
            (["}"], _) => changes.extend(open.take()),
            ([first, ..], Some(change)) if first.starts_with("@@map") => {
                change.table = mapped(text).unwrap_or_default()
            }
            ([name, kind, ..], Some(Change { step: Step::Create { columns, .. }, .. }))
                if name.starts_with(char::is_alphabetic) =>
            {
                let kind = kind.trim_end_matches(['?', '[', ']']);
                columns.extend(
                    (!models.contains(kind)).then(|| column(mapped(text).as_deref().unwrap_or(name), at, kind)),
                );
            }
            _ => {}
        }
    }
    changes
}
