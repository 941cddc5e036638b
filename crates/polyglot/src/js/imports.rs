//! Reads, merges and writes imports, as ES modules or as CommonJS.

use std::collections::BTreeSet;

use testcraft_render::js;
use testcraft_render::layout::Doc;
use tree_sitter::Node;

use crate::syntax::{Parsed, descendants, field_or_self, first_argument, parts, unquoted};

/// The names that one statement imports from one module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Import {
    pub(crate) from: String,
    /// Pairs of a local name and the export that it stands for: a name, `default`, `*`, or `type Name` for a type.
    pub(crate) names: BTreeSet<(String, String)>,
    pub(crate) is_require: bool,
}

pub(crate) fn import_of(parsed: &Parsed, statement: Node) -> Option<Import> {
    if statement.kind() == "import_statement" {
        let is_of_types = parsed.of(statement).starts_with("import type ");
        let name = |node: Node| match (node.kind(), node.parent()?.kind()) {
            ("identifier", "import_clause") => Some((parsed.of(node).to_owned(), "default".to_owned())),
            ("identifier", "namespace_import") => Some((parsed.of(node).to_owned(), "*".to_owned())),
            ("import_specifier", _) => {
                let (export, is_type) =
                    (parsed.field(node, "name"), is_of_types || parsed.of(node).starts_with("type "));
                let local = node.child_by_field_name("alias").map_or(export, |alias| parsed.of(alias));
                Some((local.to_owned(), format!("{}{export}", if is_type { "type " } else { "" })))
            }
            _ => None,
        };
        let from = unquoted(parsed.of(statement.child_by_field_name("source")?));
        return Some(Import { from, names: descendants(statement).filter_map(name).collect(), is_require: false });
    }
    let [declarator] = parts(statement)[..] else { return None };
    let call = declarator.child_by_field_name("value").filter(|call| parsed.field(*call, "function") == "require")?;
    let from = first_argument(call).filter(|argument| argument.kind() == "string")?;
    let name = |entry| ["value", "key"].map(|field| parsed.of(field_or_self(entry, field)).to_owned()).into();
    let names = match declarator.child_by_field_name("name")? {
        pattern if pattern.kind() == "object_pattern" => parts(pattern).into_iter().map(name).collect(),
        whole => BTreeSet::from([(parsed.of(whole).to_owned(), "default".to_owned())]),
    };
    Some(Import { from: unquoted(parsed.of(from)), names, is_require: true })
}

/// The import statements, with packages first and each module once. Names that `is_used` rejects are left out.
pub(crate) fn imports_text(imports: &[Import], is_used: &dyn Fn(&str) -> bool) -> String {
    let (mut joined, mut bound): (Vec<Import>, BTreeSet<&str>) = Default::default();
    for import in imports {
        let names = import.names.iter().filter(|(local, _)| is_used(local) && bound.insert(local)).cloned().collect();
        match joined.iter_mut().find(|known| known.from == import.from) {
            Some(known) => known.names.extend::<BTreeSet<_>>(names),
            None if names.is_empty() && !import.names.is_empty() => {}
            None => joined.push(Import { names, ..import.clone() }),
        }
    }
    joined.sort_by_key(|import| import.from.starts_with('.'));
    joined.iter().flat_map(statements).map(|statement| js::lines(&statement, 0)).collect()
}

fn statements(import: &Import) -> Vec<Doc> {
    let (whole, named): (Vec<_>, Vec<_>) =
        import.names.iter().partition(|(_, export)| export == "default" || export == "*");
    let entry = |(local, export): &(String, String)| match import.is_require {
        _ if export.trim_start_matches("type ") == local => export.clone(),
        true => format!("{export}: {local}"),
        false => format!("{export} as {local}"),
    };
    let list = (!named.is_empty()).then(|| js::braces(named.into_iter().map(entry).map(Doc::text)));
    let whole =
        whole.into_iter().map(|(local, export)| if export == "*" { format!("* as {local}") } else { local.clone() });
    let from = js::string(&import.from);
    let statement = |names: Doc| match import.is_require {
        true => Doc::text("const ").then(names).then(format!(" = require({from});")),
        false => Doc::text("import ").then(names).then(format!(" from {from};")),
    };
    let for_effect = import.names.is_empty().then(|| format!("import {from};").into());
    whole.map(Doc::text).chain(list).map(statement).chain(for_effect).collect()
}
