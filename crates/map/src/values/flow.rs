//! Follows values forwards: who calls a function, and what is read of a result.

use std::collections::{BTreeSet, HashMap};

use crate::program::Program;
use crate::syntax::{Kind, Node};

const MAX_PLACES: usize = 200;

impl<'a> Program<'a> {
    pub(crate) fn callers(&self, function: Node<'a>) -> Vec<Node<'a>> {
        let by_word = self.calls_by_word.get_or_init(|| {
            let mut by_word: HashMap<&str, Vec<Node>> = HashMap::new();
            for call in self.calls().filter(|call| !call.file.is_python() || !crate::codebase::is_test(&call.file.path))
            {
                // A default import goes by any name.
                let is_renamed = |name: &Node| {
                    let alias = name.binding().and_then(|binding| binding.under(Kind::Alias));
                    alias.is_some_and(|alias| alias.text() != name.text())
                };
                let renamed =
                    call.first().filter(|callee| callee.file.is_script() && callee.is(Kind::Name)).filter(is_renamed);
                let original = renamed.and_then(|callee| self.made(callee, Kind::Function)?.name());
                by_word.entry(original.unwrap_or(call.word())).or_default().push(call);
            }
            by_word
        });
        let namesakes = function.name().and_then(|name| by_word.get(name)).into_iter().flatten().copied();
        namesakes
            .filter(|call| call.first().and_then(|callee| self.made(callee, Kind::Function)) == Some(function))
            .collect()
    }
}

/// The expressions and patterns that hold the same value, through variables and `then`.
pub(crate) fn flows(start: Node<'_>) -> Vec<Node<'_>> {
    let (mut all, mut next) = (vec![start], 0);
    while let Some(node) = all.get(next).copied().filter(|_| next < MAX_PLACES) {
        next += 1;
        let Some(holder) = node.parent() else { continue };
        let is_then = |call: &Node| call.is(Kind::Call) && call.word() == "then";
        match holder.kind() {
            _ if node.is(Kind::Binding) => all.extend(node.uses()),
            Kind::Assign if holder.assigned() == Some(node) => all.extend(holder.first()),
            Kind::Member if holder.text() == "then" => {
                all.extend(holder.called().and_then(|call| call.argument(0)?.parameter(0)?.first()))
            }
            Kind::Member if matches!(holder.text(), "catch" | "finally") => all.extend(holder.called()),
            Kind::Return => all.extend(holder.inside(Kind::Function).and_then(Node::parent).filter(is_then)),
            _ => {}
        }
    }
    all
}

/// Each name that is taken of the value, with the expression or pattern that then holds it.
pub(crate) fn accesses(start: Node<'_>) -> Vec<(&str, Node<'_>)> {
    let mut found = Vec::new();
    for node in flows(start) {
        if node.is(Kind::Object) {
            found.extend(node.each(Kind::Pair).filter_map(|pair| Some((pair.text(), pair.first()?))));
        }
        let Some(holder) = node.parent().filter(|holder| holder.first() == Some(node)) else { continue };
        match holder.kind() {
            Kind::Member if !matches!(holder.text(), "then" | "catch" | "finally") => {
                found.push((holder.text(), holder))
            }
            Kind::Index => found.extend(holder.child(Kind::Text).map(|key| (key.text(), holder))),
            _ => {}
        }
    }
    found
}

/// The fields that are read of the value, each once.
pub(crate) fn reads(start: Node) -> Vec<String> {
    let is_read = |access: Node| access.called().is_none() && !is_assigned_to(access);
    let fields = accesses(start).into_iter().filter(|(name, access)| is_read(*access) && *name != "length");
    Vec::from_iter(fields.map(|(name, _)| name.to_owned()).collect::<BTreeSet<_>>())
}

pub(super) fn is_assigned_to(target: Node) -> bool {
    target.under(Kind::Assign).is_some_and(|assign| assign.first() == Some(target))
}
