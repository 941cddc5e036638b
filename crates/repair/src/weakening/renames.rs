//! Decides when a patch may replace a name: the old one is gone, and the new one is its successor.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use testcraft_domain::TestError;

use crate::codebase::Project;
use crate::deprecations::installed::advice_in;
use crate::deprecations::{TABLE, has_successor};
use crate::pattern;
use crate::python::{DEFINITIONS, below, first_part, last_part, words};
use crate::stale_references::module_names;
use crate::symptom::{Missing, all_details, all_missing};
use crate::syntax::Node;

/// What is known about the names that the failures miss and the patched project defines.
pub(super) struct Renames<'a> {
    /// The project after the patch.
    project: &'a Project<'a>,
    missing: Vec<Missing>,
    messages: String,
    /// The names that an installed package has beside a missing one.
    offered: BTreeSet<String>,
    defined: OnceCell<BTreeSet<String>>,
}

impl<'a> Renames<'a> {
    pub(super) fn new(errors: &[&TestError], project: &'a Project<'a>) -> Self {
        let messages = all_details(errors).iter().map(|details| format!("{}\n", details.message)).collect();
        let offered = all_details(errors).iter().flat_map(|details| details.lookup.names.clone()).collect();
        Self { project, missing: all_missing(errors), messages, offered, defined: OnceCell::new() }
    }

    /// Whether the source gives this name to a function, a class, a parameter, an attribute or a variable.
    fn is_defined(&self, word: &str) -> bool {
        let collect = || {
            let files = self.project.sources_mentioning("");
            let names = |node: Node<'a>| match node.is_any(&DEFINITIONS) {
                true => node.parameter_names().chain([node.name()]).collect(),
                false if node.is_target() => vec![node.last_name()],
                false => Vec::new(),
            };
            files.flat_map(|file| file.nodes().flat_map(names).chain(module_names(file))).map(str::to_owned).collect()
        };
        self.defined.get_or_init(collect).contains(word)
    }

    fn is_missed(&self, word: &str) -> bool {
        self.missing.iter().any(|missing| match missing {
            Missing::Module(name) | Missing::Variable(name) | Missing::Fixture(name) => last_part(name) == word,
            Missing::Name { name, .. } | Missing::Member { name, .. } | Missing::Keyword { name, .. } => name == word,
        })
    }

    /// Whether an error recommends one name in place of the other.
    fn is_advised(&self, old: &str, new: &str) -> bool {
        let mut advice = self.messages.lines().filter_map(advice_in);
        advice.any(|(complaint, name)| last_part(name) == new && words(complaint).any(|word| word == old))
    }

    /// Whether an error says that a call lacks this argument.
    pub(super) fn is_required(&self, parameter: &str) -> bool {
        pattern!(r"missing \d+ required.*")
            .find_iter(&self.messages)
            .any(|line| line.as_str().contains(&format!("'{parameter}'")))
    }

    pub(super) fn lacks_fixture(&self, name: &str) -> bool {
        self.messages.contains(&format!("fixture '{name}' not found"))
    }

    /// Whether the attribute, method or keyword `new` may stand for `old`.
    pub(super) fn same_word(&self, old: &str, new: &str) -> bool {
        old == new
            || TABLE.members.iter().any(|group| group.renamed.get(old).is_some_and(|successor| successor == new))
            || TABLE.parameters.iter().any(|rule| rule.old.as_deref() == Some(old) && rule.new.as_deref() == Some(new))
            || self.is_advised(old, new)
            || self.is_missed(old) && self.offered.contains(new)
            || (self.is_missed(old) || !self.is_defined(old)) && self.is_defined(new)
    }

    /// Whether the dotted name `new` may stand for `old`. Imports have been resolved in both.
    pub(super) fn same_name(&self, old: &str, new: &str) -> bool {
        let (old_parts, new_parts): (Vec<&str>, Vec<&str>) = (old.split('.').collect(), new.split('.').collect());
        let is_a_fixture = |name: &str| {
            self.project.definitions("function_definition", name).iter().any(|(_, function)| function.is_fixture())
        };
        let head_stays = old_parts[0] == new_parts[0]
            || self.lacks_fixture(old_parts[0]) && is_a_fixture(new_parts[0])
            || self.missing.contains(&Missing::Variable(old_parts[0].into())) && self.is_in_source(new);
        let by_words = || {
            old_parts.len() == new_parts.len()
                && old_parts.iter().zip(&new_parts).skip(1).all(|(a, b)| self.same_word(a, b))
        };
        let is_unbound =
            || self.missing.contains(&Missing::Variable(old.into())) && self.same_word(old, last_part(new));
        old == new || head_stays && by_words() || is_unbound() || self.is_retired(old, new) || self.has_moved(old, new)
    }

    /// Whether `old` is gone and `new` is its new place. A name of the project must stay in its source, and that of a
    /// library in a library.
    pub(super) fn has_moved(&self, old: &str, new: &str) -> bool {
        let is_ours = |dotted: &str| self.project.owns(first_part(dotted));
        let is_foreign = !is_ours(old) && !is_ours(new) && new.contains('.');
        // A name may follow its module even if it has been renamed as well, which is then the next failure.
        let module = new.rsplit_once('.').filter(|(_, name)| *name == last_part(old));
        let follows = module.and_then(|(module, _)| self.project.module(module)).is_some_and(|file| !file.is_test_side);
        let is_in_source = (follows || self.is_in_source(new)) && !has_successor(old);
        let is_same =
            self.same_word(last_part(old), last_part(new)) || self.missing.contains(&Missing::Module(old.into()));
        self.is_gone(old) && is_same && (is_in_source || is_foreign)
    }

    /// A patch may follow its target to wherever that is now looked up.
    pub(super) fn same_target(&self, old: &str, new: &str) -> bool {
        self.same_name(old, new) || self.same_word(last_part(old), last_part(new))
    }

    /// Whether the tables lead from one to the other, or the file may have its own copy of what was removed.
    fn is_retired(&self, old: &str, new: &str) -> bool {
        TABLE.names.iter().any(|group| {
            let leads_there = |(from, to): (&String, &String)| {
                below(old, from).is_some_and(|rest| below(new, &to.replace(':', ".")) == Some(rest))
            };
            group.moved.iter().any(leads_there) || group.written.keys().any(|from| below(old, from).is_some())
        })
    }

    fn is_gone(&self, dotted: &str) -> bool {
        let is_named = |missing: &Missing| match missing {
            Missing::Module(module) => below(dotted, module).is_some(),
            Missing::Name { module, name } => below(dotted, &format!("{module}.{name}")).is_some(),
            _ => false,
        };
        self.missing.iter().any(is_named) || self.project.owns(first_part(dotted)) && !self.is_in_source(dotted)
    }

    fn is_in_source(&self, dotted: &str) -> bool {
        let modules =
            self.project.code.map.modules.iter().filter_map(|module| Some((below(dotted, &module.import)?, module)));
        modules.min_by_key(|(rest, _)| rest.len()).is_some_and(|(rest, module)| {
            let file = self.project.file(&module.path).filter(|file| !file.is_test_side);
            file.is_some_and(|file| {
                rest.is_empty() || ["*", first_part(rest)].iter().any(|name| module_names(file).contains(name))
            })
        })
    }
}
