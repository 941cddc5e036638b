//! Resolves imports, and looks up the names that a file exports.

use std::collections::HashSet;

use super::Value;
use crate::codebase::File;
use crate::imports::Located;
use crate::program::Program;
use crate::syntax::{Kind, Mark, Node};

/// The result of looking up a name in a file's exports.
pub(crate) enum Lookup<'a> {
    Found(Value<'a>),
    Absent,
    /// The file may have exports that cannot be seen.
    Unseen,
}

impl<'a> Lookup<'a> {
    pub(crate) fn found(self) -> Option<Value<'a>> {
        if let Self::Found(value) = self { Some(value) } else { None }
    }
}

impl<'a> Program<'a> {
    pub(crate) fn export(&self, file: &'a File, name: &str) -> Lookup<'a> {
        if let Some(value) = self.own_export(file, name) {
            return Lookup::Found(value);
        }
        match (self.through_stars(file, name), self.locator.paths.submodule(&Located::File(file), name)) {
            // A package's own module, and not the namesake that came with a star.
            (Lookup::Found(Value::Module(_)) | Lookup::Absent | Lookup::Unseen, Some(Located::File(inner))) => {
                Lookup::Found(Value::Module(inner))
            }
            (Lookup::Found(value), _) => Lookup::Found(value),
            (_, Some(Located::Folder(inner))) => Lookup::Found(Value::Folder(inner)),
            (_, Some(Located::Unknown)) => Lookup::Unseen,
            (Lookup::Absent, _) if self.hides_exports(file) || (file.is_python() && name.starts_with("__")) => {
                Lookup::Unseen
            }
            (found, _) => found,
        }
    }

    /// Whether the file certainly does not export the name.
    pub(crate) fn lacks(&self, file: &'a File, name: &str) -> bool {
        matches!(self.export(file, name), Lookup::Absent)
    }

    pub(super) fn of_module(&self, import: Node<'a>, located: &Located<'a>) -> Value<'a> {
        match located {
            Located::File(file) => match file.exports().rfind(|export| export.has(Mark::Whole)) {
                Some(whole) if !import.has(Mark::Deferred) => self.value(whole),
                _ => Value::Module(file),
            },
            Located::Folder(folder) => Value::Folder(folder.clone()),
            Located::External | Located::Undeclared => {
                Value::External(import.text().trim_start_matches("node:").to_owned())
            }
            Located::Missing(_) | Located::Unknown => Value::Unknown,
        }
    }

    pub(super) fn of_alias(&self, alias: Node<'a>) -> Value<'a> {
        let Some(import) = alias.parent() else { return Value::Unknown };
        if let Some((top, _)) = import.text().split_once('.').filter(|_| alias.has(Mark::Top)) {
            return match self.target(import) {
                Located::External | Located::Undeclared => Value::External(top.to_owned()),
                _ => self.of_module(import, &self.locator.python.locate(&self.locator.paths, import.file, top)),
            };
        }
        match (alias.text(), self.target(import)) {
            ("", located) => self.of_module(import, located),
            // `from . import name`, in the package itself.
            (name, Located::File(file)) if file.is_python() && file.path == import.file.path => {
                self.in_folder(file.folder(), name).unwrap_or_default()
            }
            (name, Located::File(file)) => self.member(&Value::Module(file), name),
            (name, located) => self.member(&self.of_module(import, located), name),
        }
    }

    pub(super) fn in_folder(&self, folder: &str, name: &str) -> Option<Value<'a>> {
        let paths = &self.locator.paths;
        match paths.submodule(&Located::Folder(folder.to_owned()), name) {
            Some(Located::File(file)) => Some(Value::Module(file)),
            inner => {
                let mut defined = paths.go_files(folder).filter_map(File::root).flat_map(|root| root.bindings(name));
                let value = defined
                    .find(|binding| !binding.is_method() && binding.inside(Kind::Import).is_none())
                    .map(|binding| self.of_binding(binding));
                value.or(if let Some(Located::Folder(inner)) = inner { Some(Value::Folder(inner)) } else { None })
            }
        }
    }

    fn own_export(&self, file: &'a File, name: &str) -> Option<Value<'a>> {
        let exported = || file.exports().rfind(|export| export.text() == name);
        if !file.is_script() {
            // A name that a function declares global is there, whatever it is.
            let root = file.root()?;
            let tried = root.bindings(name).find(|binding| binding.inside(Kind::Try).is_some());
            let bound = tried.or_else(|| root.bindings(name).next_back()).map(|binding| self.of_binding(binding));
            return bound.or_else(|| exported().map(|_| Value::Unknown));
        }
        if let Some(export) = exported() {
            let value = || export.under(Kind::Alias).map_or_else(|| self.value(export), |alias| self.of_alias(alias));
            return Some(self.step_or_default(|| Some(value())));
        }
        let whole = self.value(file.exports().rfind(|export| export.has(Mark::Whole))?);
        let is_listed = whole.node().is_some_and(|object| object.entry(name).is_some());
        Some(self.member(&whole, name)).filter(|value| is_listed || value.node().is_some())
    }

    /// Looks the name up through `export * from` and `from … import *`, across any number of files.
    pub(crate) fn through_stars(&self, file: &'a File, name: &str) -> Lookup<'a> {
        self.starred(file, name).0
    }

    /// Looks the name up through star imports, and also returns the file that has it.
    fn starred(&self, file: &'a File, name: &str) -> (Lookup<'a>, Option<&'a File>) {
        let mut waiting: Vec<Node> = self.stars(file).filter(|_| name != "default" || file.is_python()).collect();
        let (mut seen, mut is_all_seen) = (HashSet::new(), true);
        while let Some(star) = waiting.pop() {
            let Located::File(other) = self.target(star) else {
                is_all_seen = false;
                continue;
            };
            if seen.insert(other.path.as_str()) && other.path != file.path {
                if let Some(value) = self.own_export(other, name) {
                    return (Lookup::Found(value), Some(other));
                }
                if let Some(Located::File(inner)) = self.locator.paths.submodule(self.target(star), name) {
                    return (Lookup::Found(Value::Module(inner)), None);
                }
                is_all_seen = is_all_seen && !self.hides_exports(other);
                waiting.extend(self.stars(other));
            }
        }
        (if is_all_seen { Lookup::Absent } else { Lookup::Unseen }, None)
    }

    /// The last file of the project in the chain of an export's re-exports.
    pub(crate) fn home(&self, file: &'a File, name: &str) -> &'a File {
        let further = self.step(|| {
            let definition = match file.is_script() {
                true => file.exports().rfind(|export| export.text() == name),
                false => file.root()?.bindings(name).next_back(),
            };
            let Some(definition) = definition else { return Some(self.home(self.starred(file, name).1?, name)) };
            let binding = definition.first().and_then(|value| value.of(Kind::Name)?.binding());
            let alias = binding.unwrap_or(definition).under(Kind::Alias)?;
            match (self.of_alias(alias), self.target(alias.parent()?)) {
                (Value::Module(module), _) => Some(module),
                (_, Located::File(other)) => Some(self.home(other, alias.text())),
                _ => None,
            }
        });
        further.unwrap_or(file)
    }

    pub(crate) fn stars(&self, file: &'a File) -> impl Iterator<Item = Node<'a>> + use<'a> {
        file.imports().filter(|import| import.first().is_some_and(|alias| alias.text() == "*"))
    }

    /// Python's `__all__`.
    pub(crate) fn listed_names(&self, file: &'a File) -> Option<Vec<&'a str>> {
        let statements = file.root()?.bindings("__all__").filter_map(Node::parent);
        let names: Vec<&str> = statements.flat_map(|statement| statement.within(Kind::Text)).map(Node::text).collect();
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
                    "setattr" => call.all().any(|node| node.text() == "modules") || is_at_the_top(),
                    _ => false,
                }
            };
            let swaps_itself = |assign: Node| {
                assign.first().is_some_and(|target| target.is(Kind::Index) && target.word() == "modules")
            };
            return root.bindings("__getattr__").next().is_some()
                || file.calls().any(is_dynamic)
                || root.each(Kind::Assign).any(swaps_itself);
        }
        let is_common = file.exports().any(|export| export.has(Mark::Whole) || export.has(Mark::Computed));
        let is_declarations = file.path.name().contains(".d.");
        let is_plain_object = |export: Node| {
            export.first().is_some_and(|value| value.is(Kind::Object) && value.child(Kind::Spread).is_none())
        };
        let is_listed = file.exports().count() == 1
            && file.exports().all(|export| export.has(Mark::Whole) && is_plain_object(export));
        let names_exports =
            || file.all(Kind::Name).any(|name| matches!(name.text(), "exports" | "module") && name.binding().is_none());
        file.is_script()
            && (is_declarations
                || (is_common && !is_listed)
                || ((is_common || file.exports().next().is_none()) && names_exports()))
    }
}
