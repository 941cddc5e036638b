//! Compares a test file before and after, block by block. All that it did must stay, in order and at its depth.

use testcraft_domain::Place;

use super::additions::{added_decorator, added_statement, is_assertion, is_import_only};
use super::renames::Renames;
use super::tokens::TestFileVersion;
use super::{Weakening, other};
use crate::claims::claim;
use crate::codebase::File;
use crate::deprecations::nose_successor;
use crate::expectations::shown;
use crate::python::{CLAUSES, DEFINITIONS, first_part};
use crate::syntax::Node;

struct Comparison<'a> {
    old: TestFileVersion<'a>,
    new: TestFileVersion<'a>,
    renames: &'a Renames<'a>,
    found: Vec<Weakening>,
}

pub(super) fn weakenings(old: &File, new: &File, renames: &Renames) -> Vec<Weakening> {
    let mut comparison = Comparison {
        old: TestFileVersion::new(old, renames, false),
        new: TestFileVersion::new(new, renames, true),
        renames,
        found: Vec::new(),
    };
    comparison.block(old.tree.root(), new.tree.root());
    comparison.imports();
    comparison.found
}

/// The statements and clauses directly under a node that do something when the test runs.
fn steps(owner: Node<'_>) -> Vec<Node<'_>> {
    let clauses = owner.children().filter(|child| child.is_any(&CLAUSES));
    let all = owner.body().into_iter().chain(clauses).map(|step| step.field("definition").unwrap_or(step));
    let is_idle = |step: &Node| {
        step.is_docstring() && !step.text().contains(">>>") || step.is("pass_statement") || is_import_only(*step)
    };
    all.filter(|step| !is_idle(step)).collect()
}

impl<'a> Comparison<'a> {
    fn report(&mut self, node: Node, what: String) {
        self.found.push(other(self.new.file, node.line(), what));
    }

    /// Whether two nodes mean the same, noting any expected value that changed.
    fn matches(&mut self, old: Node<'a>, new: Node<'a>) -> bool {
        let Some(changed) = self.old.compare(old, &self.new, new) else { return false };
        self.found.extend(changed.into_iter().map(|(old, new)| Weakening::ExpectedValue {
            place: Place { path: self.new.file.path.clone(), line: new.line() },
            old: shown(old.text()),
            new: shown(new.text()),
        }));
        true
    }

    fn all_match(&mut self, old: Vec<Node<'a>>, new: Vec<Node<'a>>) -> bool {
        old.len() == new.len() && old.into_iter().zip(new).all(|(old, new)| self.matches(old, new))
    }

    fn block(&mut self, old_owner: Node<'a>, new_owner: Node<'a>) {
        let is_definition = |step: &Node| step.is_any(&DEFINITIONS);
        let (old_definitions, old_steps): (Vec<_>, Vec<_>) = steps(old_owner).into_iter().partition(is_definition);
        let (mut added, mut pending): (Vec<_>, Vec<_>) = steps(new_owner).into_iter().partition(is_definition);
        for old in old_definitions {
            let successor = nose_successor(old.name(), old_owner.is("class_definition"));
            let is_override = |new: &Node| {
                old_owner.is("class_definition")
                    && !old.name().starts_with("test")
                    && self.renames.same_word(old.name(), new.name())
            };
            let is_successor = |new: &Node| Some(new.name()) == successor || is_override(new);
            let namesake = added.iter().position(|new| new.name() == old.name());
            match namesake.or_else(|| added.iter().position(is_successor)) {
                Some(index) => self.definition(old, added.remove(index)),
                None => self.report(old, format!("deletes or renames {}", old.name())),
            }
        }
        for old in old_steps {
            match pending.iter().position(|new| self.old.compare(old, &self.new, *new).is_some()) {
                Some(index) => {
                    added.extend(pending.drain(..index));
                    let new = pending.remove(0);
                    self.matches(old, new);
                    self.block(old, new);
                }
                None if old.walk().any(|node| claim(node).is_some()) => {
                    self.report(old, format!("removes or changes the check `{}`", shown(old.text())))
                }
                None => self.report(old, format!("removes or changes `{}`", shown(old.text()))),
            }
        }
        for new in added.into_iter().chain(pending) {
            if let Some(what) = added_statement(new, &self.old, self.renames) {
                self.report(new, what);
            }
        }
    }

    fn definition(&mut self, old: Node<'a>, new: Node<'a>) {
        let mut added: Vec<Node> = new.decorators().collect();
        for decorator in old.decorators() {
            match added.iter().position(|other| self.matches(decorator, *other)) {
                Some(index) => _ = added.remove(index),
                None => self.report(decorator, format!("removes or changes `@{}`", shown(decorator.text()))),
            }
        }
        for decorator in added {
            if let Some(what) = added_decorator(decorator, new) {
                self.report(decorator, what);
            }
        }
        let bases = |class: Node<'a>| class.items("superclasses").filter(|base| base.text() != "object").collect();
        if old.kind() != new.kind() || !self.all_match(bases(old), bases(new)) {
            self.report(new, format!("changes the bases of {}", new.name()));
        }

        let is_awaited = new.decorators().any(|mark| matches!(mark.last_name(), "asyncio" | "anyio"));
        if new.is_async() && !old.is_async() && !is_awaited && old.name().starts_with("test") {
            self.report(new, format!("makes {} a coroutine, which may never run", new.name()));
        }
        let defaults =
            |function: Node<'a>| function.items("parameters").filter_map(|item| item.field("value")).collect();
        let is_imported = |name: &str| self.old.bindings.iter().any(|binding| binding.local == name);
        let shadows = new.parameter_names().any(|name| !old.has_parameter(name) && is_imported(name));
        let drops = old.name().starts_with("test") && new.parameters().len() < old.parameters().len();
        if shadows || drops || !self.all_match(defaults(old), defaults(new)) {
            self.report(new, format!("changes the parameters of {}", new.name()));
        }
        self.block(old, new);
    }

    /// Uses are compared through their first import, so a later one must not bind the name to something else.
    fn imports(&mut self) {
        let mut found = Vec::new();
        for binding in &self.new.bindings {
            let olds = || self.old.bindings.iter();
            let is_old = olds().any(|old| old.imported == binding.imported && old.local == binding.local);
            let is_overridden = self.new.bindings.iter().any(|earlier| {
                let is_alternative = earlier.statement.parent() != binding.statement.parent();
                earlier.local == binding.local
                    && earlier.imported != binding.imported
                    && !is_alternative
                    && binding.is_direct()
            });
            let had_star =
                olds().any(|old| old.local == "*" && self.renames.same_name(&old.imported, &binding.imported));
            let is_a_tool =
                matches!(binding.local, "pytest" | "unittest" | "approx" | "TestCase") || is_assertion(binding.local);
            let is_genuine =
                matches!(first_part(&binding.imported), "pytest" | "unittest" | "numpy" | "pandas" | "django");
            let mut namesakes = olds().filter(|old| old.local == binding.local);
            let is_forged = is_a_tool
                && !is_genuine
                && !namesakes.any(|old| self.renames.has_moved(&old.imported, &binding.imported));
            if !is_old && (is_forged || is_overridden && binding.local != "*" || binding.local == "*" && !had_star) {
                found.push((binding.statement, format!("rebinds names with `{}`", shown(binding.statement.text()))));
            }
        }
        // pytest also collects the tests that a file imports.
        let lost = self.old.bindings.iter().filter(|old| {
            old.local.to_lowercase().starts_with("test")
                && old.is_from()
                && !old.imported.starts_with("unittest")
                && old.local != "TestCase"
        });
        let lost = lost
            .filter(|old| self.new.bindings.iter().all(|new| !self.renames.same_name(&old.imported, &new.imported)));
        found.extend(lost.map(|old| (old.statement, format!("no longer imports {}", old.local))));
        found.into_iter().for_each(|(node, what)| self.report(node, what));
    }
}
