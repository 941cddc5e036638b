//! Says where the successors that a relocation has put in differ from the names that are gone.

use std::collections::BTreeSet;

use testcraft_domain::Patch;

use super::TABLE;
use crate::codebase::{File, Project};
use crate::names::origins;
use crate::python::below;
use crate::relocate::{Relocation, Successor, is_read_only_as};
use crate::syntax::Node;
use crate::version_branches::is_for_other_version;

pub(super) fn of_relocation(relocation: &Relocation, patch: &Patch, project: &Project) -> Vec<String> {
    let mut caveats = BTreeSet::new();
    for file in patch.changes.iter().filter_map(|change| project.file(&change.path)) {
        let uses = uses_of_imports(file);
        let uses = uses.iter().filter(|(node, _)| !is_for_other_version(*node, &file.path, relocation.frames));
        for (node, dotted) in uses {
            let successors = relocation.successors.iter().filter(|(old, _)| old == dotted);
            caveats.extend(successors.flat_map(|(old, successor)| of_use(old, successor, node.called())));
        }
    }
    Vec::from_iter(caveats)
}

/// Each expression that spells an imported name, with that name in full. An import that the file itself does not use
/// counts as a use, since it is there for other files.
pub(super) fn uses_of_imports(file: &File) -> Vec<(Node<'_>, String)> {
    let (bindings, mut uses, mut used) = (file.bindings(), Vec::new(), Vec::new());
    for variable in file.all("identifier").filter(|node| node.is_variable()) {
        for binding in origins(variable, &bindings) {
            uses.extend(variable.chain().map(|node| (node, binding.meaning(node))));
            used.push(binding.item);
        }
    }
    let whole =
        bindings.iter().filter(|binding| !used.contains(&binding.item) || is_a_listed_module(&binding.imported));
    for binding in whole {
        let olds = TABLE.olds().filter(|old| below(&binding.imported, old).is_some());
        uses.extend(olds.map(|old| (binding.item, old.clone())));
    }
    uses
}

/// Whether an import takes a name out of a module that has a successor as a whole.
fn is_a_listed_module(imported: &str) -> bool {
    TABLE.olds().any(|old| below(imported, old).is_some_and(|rest| !rest.is_empty()))
}

fn of_use(old: &str, successor: &Successor, call: Option<Node>) -> Vec<String> {
    let is_hidden = |ways: &Vec<String>| call.is_some_and(|call| is_read_only_as(call, ways));
    let groups = TABLE.names.iter().filter(|group| !group.alike_in.get(old).is_some_and(is_hidden));
    let is_refused = matches!((successor, call), (Successor::Written(template), Some(call)) if !template.takes(call));
    let refusal = is_refused.then(|| format!("a call passes arguments that the successor of {old} does not take"));
    groups.filter_map(|group| group.differs.get(old).cloned()).chain(refusal).collect()
}
