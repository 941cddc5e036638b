//! A rule for SQLAlchemy 2's declarative classes. `tables/sqlalchemy.toml` has the others.

use super::{Failures, Rule};
use crate::codebase::File;
use crate::splice::Splice;
use crate::syntax::Node;

pub(super) const RULES: [Rule; 1] = [(
    "Type annotation for .* can't be correctly interpreted",
    "class ",
    "SQLAlchemy 2 takes annotations without Mapped only with __allow_unmapped__",
    plain_annotations,
)];

/// `Mapped` would change which columns may be null, and which relationships are lists.
fn plain_annotations(_: &Failures, file: &File) -> Vec<Splice> {
    let is_plain = |field: Node| {
        field.field("type").is_some_and(|annotation| !annotation.text().contains("Mapped"))
            && field.field("right").is_some_and(|value| matches!(value.callee(), "Column" | "relationship"))
    };
    let classes = file.all("class_definition").filter(|class| class.in_scope("assignment").any(is_plain));
    let firsts = classes.filter(|class| !class.text().contains("__allow_unmapped__")).filter_map(Node::first_statement);
    firsts.map(|first| first.precede("__allow_unmapped__ = True")).collect()
}
