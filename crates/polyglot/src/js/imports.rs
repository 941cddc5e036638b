//! Imports, in either module system: read, joined and written again.

use std::collections::BTreeSet;

use tree_sitter::Node;

use crate::fold::folded;
use crate::syntax::{Parsed, descendants, parts, quoted, unquoted};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Import {
    pub(crate) from: String,
    /// Each local name, and what it is there: a name, `default`, `*`, or for a type `type Name`.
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
                let (own, is_type) = (parsed.field(node, "name"), is_of_types || parsed.of(node).starts_with("type "));
                let local = node.child_by_field_name("alias").map_or(own, |alias| parsed.of(alias));
                Some((local.to_owned(), format!("{}{own}", if is_type { "type " } else { "" })))
            }
            _ => None,
        };
        let from = unquoted(parsed.of(statement.child_by_field_name("source")?));
        return Some(Import { from, names: descendants(statement).filter_map(name).collect(), is_require: false });
    }
    let [declarator] = parts(statement)[..] else { return None };
    let call = declarator.child_by_field_name("value").filter(|own| parsed.field(*own, "function") == "require")?;
    let from = call.child_by_field_name("arguments")?.named_child(0).filter(|own| own.kind() == "string")?;
    let name = |entry: Node| {
        let [local, own] =
            ["value", "key"].map(|field| parsed.of(entry.child_by_field_name(field).unwrap_or(entry)).to_owned());
        (local, own)
    };
    let names = match declarator.child_by_field_name("name")? {
        pattern if pattern.kind() == "object_pattern" => parts(pattern).into_iter().map(name).collect(),
        whole => BTreeSet::from([(parsed.of(whole).to_owned(), "default".to_owned())]),
    };
    Some(Import { from: unquoted(parsed.of(from)), names, is_require: true })
}

/// Packages first, and each module once. Names that `is_used` does not know of are left out.
pub(crate) fn imports_text(imports: &[Import], is_used: &dyn Fn(&str) -> bool) -> String {
    let (mut joined, mut bound): (Vec<Import>, BTreeSet<&str>) = Default::default();
    for import in imports {
        let names = import.names.iter().filter(|(local, _)| is_used(local) && bound.insert(local)).cloned().collect();
        match joined.iter_mut().find(|own| own.from == import.from) {
            Some(own) => own.names.extend::<BTreeSet<_>>(names),
            None if names.is_empty() && !import.names.is_empty() => {}
            None => joined.push(Import { names, ..import.clone() }),
        }
    }
    joined.sort_by_key(|import| import.from.starts_with('.'));
    joined.iter().flat_map(statements).map(|line| folded(&line, "", "  ", 80)).collect()
}

fn statements(import: &Import) -> Vec<String> {
    let (whole, named): (Vec<_>, Vec<_>) = import.names.iter().partition(|(_, own)| own == "default" || own == "*");
    let entry = |(local, own): &(String, String)| match import.is_require {
        _ if own.trim_start_matches("type ") == local => own.clone(),
        true => format!("{own}: {local}"),
        false => format!("{own} as {local}"),
    };
    let list =
        (!named.is_empty()).then(|| format!("{{ {} }}", Vec::from_iter(named.into_iter().map(entry)).join(", ")));
    let whole = whole.into_iter().map(|(local, own)| if own == "*" { format!("* as {local}") } else { local.clone() });
    let from = quoted(&import.from);
    let statement = |names: String| match import.is_require {
        true => format!("const {names} = require({from});"),
        false => format!("import {names} from {from};"),
    };
    whole.chain(list).map(statement).chain(import.names.is_empty().then(|| format!("import {from};"))).collect()
}
