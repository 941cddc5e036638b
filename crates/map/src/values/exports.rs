//! Whether a file has a name for others to import.

use std::collections::HashSet;

use super::Value;
use crate::codebase::File;
use crate::imports::Located;
use crate::program::Program;
use crate::syntax::{Kind, Mark, Node};

pub(crate) enum Lookup<'a> {
    Found(Value<'a>),
    Absent,
    /// The file has more than can be seen.
    Unseen,
}

impl<'a> Lookup<'a> {
    pub(crate) fn found(self) -> Option<Value<'a>> {
        if let Self::Found(value) = self { Some(value) } else { None }
    }
}

impl<'a> Program<'a> {
    pub(crate) fn export(&self, file: &'a File, name: &str) -> Lookup<'a> {
        let own = self.own_export(file, name).map(Lookup::Found).unwrap_or_else(|| self.through_stars(file, name));
        match (own, self.locator.paths.submodule(&Located::File(file), name)) {
            (Lookup::Found(value), _) => Lookup::Found(value),
            (_, Some(Located::File(inner))) => Lookup::Found(Value::Module(inner)),
            (_, Some(Located::Folder(inner))) => Lookup::Found(Value::Folder(inner)),
            (_, Some(Located::Unknown)) => Lookup::Unseen,
            (Lookup::Absent, _) if self.hides_exports(file) || (file.is_python() && name.starts_with("__")) => {
                Lookup::Unseen
            }
            (own, _) => own,
        }
    }

    fn own_export(&self, file: &'a File, name: &str) -> Option<Value<'a>> {
        let exported = || file.exports().rfind(|own| own.text() == name);
        if !file.is_script() {
            // A name that a function declares global is there, whatever it is.
            let bound = file.root()?.bindings(name).next_back().map(|binding| self.of_binding(binding));
            return bound.or_else(|| exported().map(|_| Value::Unknown));
        }
        if let Some(export) = exported() {
            let alias = export.parent().and_then(|own| own.of(Kind::Alias));
            return Some(
                self.step(|| Some(alias.map_or_else(|| self.value(export), |alias| self.of_alias(alias))))
                    .unwrap_or_default(),
            );
        }
        let whole = self.value(file.exports().rfind(|own| own.has(Mark::Whole))?);
        let is_listed = whole.node().is_some_and(|object| object.entry(name).is_some());
        Some(self.member(&whole, name)).filter(|own| is_listed || own.node().is_some())
    }

    /// Through `export * from` and `from … import *`, however many files they pass.
    pub(crate) fn through_stars(&self, file: &'a File, name: &str) -> Lookup<'a> {
        let mut waiting: Vec<Node> = self.stars(file).filter(|_| name != "default" || file.is_python()).collect();
        let (mut seen, mut is_all_seen) = (HashSet::new(), true);
        while let Some(star) = waiting.pop() {
            let Located::File(other) = self.target(star) else {
                is_all_seen = false;
                continue;
            };
            if seen.insert(other.path.as_str()) && other.path != file.path {
                if let Some(value) = self.own_export(other, name) {
                    return Lookup::Found(value);
                }
                if let Some(Located::File(inner)) = self.locator.paths.submodule(self.target(star), name) {
                    return Lookup::Found(Value::Module(inner));
                }
                is_all_seen &= !self.hides_exports(other);
                waiting.extend(self.stars(other));
            }
        }
        if is_all_seen { Lookup::Absent } else { Lookup::Unseen }
    }

    pub(crate) fn stars(&self, file: &'a File) -> impl Iterator<Item = Node<'a>> + use<'a> {
        file.imports().filter(|import| import.first().is_some_and(|alias| alias.text() == "*"))
    }

    /// Python's `__all__`.
    pub(crate) fn listed_names(&self, file: &'a File) -> Option<Vec<&'a str>> {
        let statements = file.root()?.bindings("__all__").filter_map(Node::parent);
        let names: Vec<&str> = statements.flat_map(|own| own.within(Kind::Text)).map(Node::text).collect();
        (!names.is_empty()).then_some(names)
    }

    /// Whether it may have exports that its statements do not name.
    pub(crate) fn hides_exports(&self, file: &'a File) -> bool {
        let Some(root) = file.root().filter(|_| file.tree.syntax_error.is_none()) else { return true };
        if file.is_python() {
            let is_dynamic = |call: Node| {
                let is_at_the_top = || call.inside(Kind::Function).is_none();
                match call.word() {
                    "globals" => true,
                    "locals" | "vars" | "exec" => call.receiver().is_none() && is_at_the_top(),
                    "setattr" => call.all().any(|own| own.text() == "modules") || is_at_the_top(),
                    _ => false,
                }
            };
            let swaps_itself =
                |own: Node| own.first().is_some_and(|target| target.is(Kind::Index) && target.word() == "modules");
            return root.bindings("__getattr__").next().is_some()
                || file.calls().any(is_dynamic)
                || root.each(Kind::Assign).any(swaps_itself);
        }
        let is_common = file.exports().any(|own| own.has(Mark::Whole) || own.has(Mark::Computed));
        let is_declarations = file.path.name().contains(".d.");
        let is_plain_object =
            |own: Node| own.first().is_some_and(|own| own.is(Kind::Object) && own.child(Kind::Spread).is_none());
        let is_listed =
            file.exports().count() == 1 && file.exports().all(|own| own.has(Mark::Whole) && is_plain_object(own));
        let names_exports =
            || file.all(Kind::Name).any(|own| matches!(own.text(), "exports" | "module") && own.binding().is_none());
        file.is_script()
            && (is_declarations
                || (is_common && !is_listed)
                || ((is_common || file.exports().next().is_none()) && names_exports()))
    }
}
