//! Collects the changes to one file's imports. A new import takes the place, scope and style of the one that it
//! replaces.

use std::collections::BTreeSet;

use super::Template;
use crate::codebase::File;
use crate::names::{Binding, assigned};
use crate::python::{DEFINITIONS, IMPORTS, below, first_part, last_part, words};
use crate::splice::{Splice, indented, opening_import};
use crate::syntax::Node;

/// Modules that people import whole, each with its customary name.
const IMPORTED_WHOLE: [(&str, &str); 12] = [
    ("asyncio", "asyncio"),
    ("datetime", "datetime"),
    ("functools", "functools"),
    ("httpx", "httpx"),
    ("inspect", "inspect"),
    ("io", "io"),
    ("json", "json"),
    ("numpy", "np"),
    ("pandas", "pd"),
    ("pytest", "pytest"),
    ("pytest_asyncio", "pytest_asyncio"),
    ("sys", "sys"),
];

/// The imports and helper definitions to add to a file, and the imports to remove from it.
pub(crate) struct Imports<'a> {
    pub file: &'a File,
    bindings: &'a [Binding<'a>],
    /// The names that the file binds other than by importing.
    variables: BTreeSet<&'a str>,
    removed: Vec<Node<'a>>,
    /// Old imports that new code has come to use.
    reused: Vec<Node<'a>>,
    added: Vec<(Node<'a>, Import)>,
    helpers: Vec<(Node<'a>, String)>,
    /// The imports for a file that has none to put them beside.
    opening: Vec<Import>,
}

#[derive(PartialEq)]
enum Import {
    From {
        module: String,
        item: String,
    },
    Lines(String),
    /// The new import, and the old one for where it fails.
    Either(Box<[Import; 2]>),
}

impl Import {
    /// Binds `module` or `module:name` to `local`.
    fn of(target: &str, local: &str) -> Self {
        let dotted = target.replace(':', ".");
        let alias = |name: &str| if name == local { name.to_owned() } else { format!("{name} as {local}") };
        match dotted.rsplit_once('.') {
            _ if local == "*" => Self::From { module: dotted, item: local.into() },
            Some((module, name)) => Self::From { module: module.into(), item: alias(name) },
            None => Self::Lines(format!("import {}", alias(&dotted))),
        }
    }

    fn with_fallback(new: &str, old: &str, local: &str) -> Self {
        Self::Either(Box::new([Self::of(new, local), Self::of(old, local)]))
    }

    /// The imports as few statements: names of one module share a line, and all fall-backs share a `try`.
    fn joined(imports: &[&Self], separator: &str) -> String {
        let (mut lines, mut sides) = (Vec::<String>::new(), [Vec::new(), Vec::new()]);
        for import in imports {
            match import {
                Self::From { module, item } => {
                    let start = format!("from {module} import ");
                    match lines.iter_mut().find(|line| line.starts_with(&start)) {
                        Some(line) => line.extend([", ", item]),
                        None => lines.push(start + item),
                    }
                }
                Self::Lines(text) => lines.push(text.clone()),
                Self::Either(both) => sides.iter_mut().zip(both.iter()).for_each(|(side, import)| side.push(import)),
            }
        }
        if !sides[0].is_empty() {
            let [new, old] = sides.map(|side| Self::joined(&side, "\n    "));
            lines.push(format!("try:\n    {new}\nexcept ImportError:\n    {old}"));
        }
        lines.join(separator)
    }
}

impl<'a> Imports<'a> {
    pub(crate) fn new(file: &'a File, bindings: &'a [Binding<'a>]) -> Self {
        let scopes = file.nodes().filter(|node| node.is_any(&["module", DEFINITIONS[0]]));
        let variables = scopes.flat_map(assigned).collect();
        Self {
            file,
            bindings,
            variables,
            removed: vec![],
            reused: vec![],
            added: vec![],
            helpers: vec![],
            opening: vec![],
        }
    }

    pub(super) fn is_taken(&self, name: &str) -> bool {
        self.variables.contains(name) || self.bindings.iter().any(|binding| binding.local == name)
    }

    pub(crate) fn free_name(&self, name: &str) -> String {
        if self.is_taken(name) { self.free_name(&format!("_{name}")) } else { name.to_owned() }
    }

    pub(super) fn remove(&mut self, binding: &Binding<'a>) {
        self.removed.push(binding.item);
    }

    fn add(&mut self, binding: &Binding<'a>, import: Import) {
        let is_there = |(place, other): &(Node, Import)| *other == import && reaches(*place, binding.statement);
        if !self.added.iter().any(is_there) {
            self.added.push((binding.statement, import));
        }
    }

    pub(super) fn rebind(&mut self, binding: &Binding<'a>, to: &str, local: &str, needs_fallback: bool) {
        self.remove(binding);
        let import = match needs_fallback {
            true => Import::with_fallback(to, &binding.imported, local),
            false if binding.is_aliased() && !binding.is_from() && !to.contains(':') => {
                Import::Lines(format!("import {to} as {local}"))
            }
            false => Import::of(to, local),
        };
        self.add(binding, import);
    }

    pub(super) fn with_fallback(&mut self, binding: &Binding<'a>, new: &str, old: &str) -> String {
        let local = self.free_name(last_part(new));
        self.add(binding, Import::with_fallback(new, old, &local));
        local
    }

    /// An expression for `module` or `module:name`, which is imported beside `binding` if need be.
    pub(super) fn spell(&mut self, binding: &Binding<'a>, target: &str) -> String {
        let module = target.split_once(':').map_or(target, |(module, _)| module);
        let dotted = target.replace(':', ".");
        let usable = self.bindings.iter().filter(|other| reaches(other.statement, binding.statement));
        if let Some(spelled) = self.reuse(usable, module, &dotted) {
            return spelled;
        }
        let package = first_part(module);
        let is_other = |other: &Binding| other.local == package && other.is_direct();
        let is_sibling =
            binding.statement.field_text("module_name") == module && last_part(target).starts_with(char::is_uppercase);
        if is_sibling || self.variables.contains(package) || self.bindings.iter().any(is_other) {
            let local = self.free_name(last_part(target));
            self.add(binding, Import::of(target, &local));
            return local;
        }
        self.add(binding, Import::Lines(format!("import {module}")));
        dotted
    }

    /// An expression for `module:name` at `used`. If need be it is imported beside the file's other imports from its
    /// package, and in their style.
    pub(crate) fn spell_at(&mut self, used: Node<'a>, target: &str) -> String {
        let ((module, name), dotted) = (target.split_once(':').unwrap_or((target, "")), target.replace(':', "."));
        let is_visible = |binding: &&Binding| {
            let statement = binding.statement;
            statement.parent().is_some_and(|block| block.holds(used))
                && (statement.start() < used.start() || statement.scope() != used.scope())
        };
        let mut visible = Vec::from_iter(self.bindings.iter().filter(is_visible));
        visible.sort_by_key(|binding| binding.imported != dotted);
        if let Some(spelled) = self.reuse(visible.iter().copied(), module, &dotted) {
            return spelled;
        }
        let from_module = visible.iter().find(|binding| binding.statement.field_text("module_name") == module);
        let from_package = visible.iter().rfind(|binding| first_part(&binding.imported) == first_part(module));
        let whole = IMPORTED_WHOLE.iter().find(|(whole, alias)| *whole == module && !self.is_taken(alias));
        let (import, spelled) = match whole.filter(|_| from_module.is_none()) {
            Some((_, alias)) => (Import::of(module, alias), format!("{alias}.{name}")),
            None if self.is_taken(name) => (Import::Lines(format!("import {module}")), dotted),
            None => (Import::of(target, name), name.to_owned()),
        };
        match from_module.or(from_package) {
            Some(binding) => self.add(binding, import),
            None if self.opening.contains(&import) => {}
            None => self.opening.push(import),
        }
        spelled
    }

    /// Spells a dotted name of `module` through the first of these imports that leads to it, which then stays.
    fn reuse(&mut self, usable: impl Iterator<Item = &'a Binding<'a>>, module: &str, dotted: &str) -> Option<String> {
        let mut usable = usable.filter(|binding| binding.local != "*" && binding.imported.len() >= module.len());
        let (binding, rest) = usable.find_map(|binding| Some((binding, below(dotted, &binding.imported)?)))?;
        self.reused.push(binding.item);
        let start = if binding.is_direct() { binding.local } else { &binding.imported };
        Some(if rest.is_empty() { start.to_owned() } else { format!("{start}.{rest}") })
    }

    /// Removes the imports whose every use these splices replace.
    pub(crate) fn remove_unused(&mut self, splices: &[Splice]) {
        let is_replaced = |used: &Node| {
            splices.iter().any(|splice| splice.range.start <= used.start() && used.end() <= splice.range.end)
        };
        for binding in self.bindings.iter().filter(|_| self.file.path.name() != "__init__.py") {
            let is_written = splices.iter().any(|splice| words(&splice.text).any(|word| word == binding.local));
            let uses = Vec::from_iter(
                self.file.all("identifier").filter(|node| node.is_variable() && node.text() == binding.local),
            );
            if !is_written && !uses.is_empty() && uses.iter().all(is_replaced) {
                self.remove(binding);
            }
        }
    }

    /// Defines `name` in the file itself.
    pub(super) fn define(&mut self, binding: &Binding<'a>, template: &Template, name: &str) {
        let code = match &template.fallback {
            None => template.definition(name, &mut |target| self.spell(binding, target)),
            Some(((major, minor), old)) => {
                let mut imports = BTreeSet::new();
                let definition = template.definition(name, &mut |target| {
                    imports.insert(format!("import {}\n", target.split(':').next().unwrap_or(target)));
                    target.replace(':', ".")
                });
                let new = format!("{}\n{definition}", imports.into_iter().collect::<String>());
                let new = new.trim_start().replace('\n', "\n    ").replace("\n    \n", "\n\n");
                let (version, old) =
                    (self.spell(binding, "sys:version_info"), Import::joined(&[&Import::of(old, name)], "\n"));
                format!("if {version} >= ({major}, {minor}):\n    {new}\nelse:\n    {old}")
            }
        };
        if !self.helpers.iter().any(|(place, other)| *other == code && reaches(*place, binding.statement)) {
            self.helpers.push((binding.statement, code));
        }
    }

    pub(crate) fn splices(self) -> Vec<Splice> {
        let mut statements: Vec<Node> = self.bindings.iter().map(|binding| binding.statement).collect();
        statements.dedup();
        let mut splices: Vec<Splice> = statements.into_iter().filter_map(|statement| self.rewrite(statement)).collect();
        let opening = Import::joined(&Vec::from_iter(&self.opening), "\n");
        splices.extend(opening.lines().filter_map(|line| opening_import(&self.file.tree, line)));
        for (statement, code) in &self.helpers {
            let following =
                statement.parent().into_iter().flat_map(Node::children).skip_while(|node| node != statement);
            let last = following.take_while(|node| node.is_any(&IMPORTS)).last().unwrap_or(*statement);
            let gap = if statement.indent().is_empty() && code.contains('\n') { "\n\n" } else { "\n" };
            let code = indented(code, statement.indent(), &self.file.tree);
            let after_it = self.file.tree.text.len().min(last.line_end() + 1);
            splices.push(Splice::insert(after_it, format!("{gap}{}{code}\n", statement.indent())));
        }
        splices
    }

    fn rewrite(&self, statement: Node<'a>) -> Option<Splice> {
        let items: Vec<Node> = statement.children().filter(|item| item.role() != "module_name").collect();
        let is_kept = |item: &Node| !self.removed.contains(item) || self.reused.contains(item);
        let mut kept: Vec<&str> = items.iter().filter(|item| is_kept(item)).map(|item| item.text()).collect();
        let added: Vec<&Import> =
            self.added.iter().filter(|(place, _)| *place == statement).map(|(_, new)| new).collect();
        if kept.len() == items.len() && added.is_empty() {
            return None;
        }
        let (written, mut is_untouched) = (statement.field_text("module_name"), kept.len() == items.len());
        // Writing the statement anew would lose its comments.
        let can_grow = statement.all("comment").next().is_none() && !kept.contains(&"*");
        let (mut groups, mut others) = (Vec::<(String, Vec<&str>)>::new(), Vec::new());
        for import in added {
            match import {
                Import::Lines(_) | Import::Either(_) => others.push(import),
                Import::From { module, item } => {
                    let module = if written.starts_with('.') { self.relative(module) } else { module.clone() };
                    match groups.iter_mut().find(|(other, _)| *other == module) {
                        _ if module == written && (can_grow || !is_untouched) => {
                            let gap = items.iter().position(|item| !is_kept(item));
                            let sorted =
                                kept.iter().rposition(|other| *other < item.as_str()).map_or(0, |last| last + 1);
                            kept.insert(gap.unwrap_or(sorted).min(kept.len()), item);
                            is_untouched = false;
                        }
                        Some((_, names)) => names.push(item),
                        None => groups.push((module, vec![item])),
                    }
                }
            }
        }
        let sole = match (&groups[..], &kept[..]) {
            _ if written.is_empty() => None,
            ([], _) if !is_untouched => Some((written, &kept)),
            ([(module, names)], []) => Some((module.as_str(), names)),
            _ => None,
        };
        if let Some((module, names)) = sole.filter(|(_, names)| others.is_empty() && names.len() == items.len()) {
            return Some(statement.replace(reworded(statement, module, names)));
        }
        let old = match kept[..] {
            [] => None,
            _ if is_untouched => Some(statement.text().to_owned()),
            _ if written.is_empty() => Some(format!("import {}", kept.join(", "))),
            _ => Some(from_import(statement, written, &kept)),
        };
        let new = groups.iter().map(|(module, names)| from_import(statement, module, names));
        let lines =
            (!others.is_empty()).then(|| indented(&Import::joined(&others, "\n"), statement.indent(), &self.file.tree));
        let all: Vec<String> = old.into_iter().chain(new).chain(lines).collect();
        let separator = if statement.starts_its_line() { format!("\n{}", statement.indent()) } else { "; ".into() };
        Some(if all.is_empty() { statement.delete() } else { statement.replace(all.join(&separator)) })
    }

    fn relative(&self, module: &str) -> String {
        let mut package: Vec<&str> = self.file.module.split('.').collect();
        package.truncate(package.len() - usize::from(self.file.path.name() != "__init__.py"));
        let parts: Vec<&str> = module.split('.').collect();
        match package.iter().zip(&parts).take_while(|(part, other)| part == other).count() {
            0 => module.to_owned(),
            shared => ".".repeat(package.len() - shared + 1) + &parts[shared..].join("."),
        }
    }
}

/// Whether what `import` binds is sure to be there for the code that relies on `user`.
fn reaches(import: Node, user: Node) -> bool {
    let between = |node: &Node| node.start() >= user.start() && node.start() < import.start();
    import.parent().is_some_and(|block| {
        block.holds(user)
            && (user.scope() != import.scope() || block.children().filter(between).all(|node| node.is_any(&IMPORTS)))
    })
}

/// A `from` import laid out like `model`.
fn from_import(model: Node, module: &str, names: &[&str]) -> String {
    let line = format!("from {module} import {}", names.join(", "));
    let is_tall = model.line() != model.last_line();
    if !is_tall || names.len() == 1 || line.len() < 80 && !model.text().contains("(\n") {
        return line;
    }
    let rows: String = names.iter().map(|name| format!("    {name},\n")).collect();
    indented(&format!("from {module} import (\n{rows})"), model.indent(), model.tree())
}

/// The `from` import with other words in the places of its own, so that its layout and comments stay.
fn reworded(statement: Node, module: &str, names: &[&str]) -> String {
    let words = [module].into_iter().chain(names.iter().copied());
    statement.edited(statement.children().zip(words).map(|(place, word)| place.replace(word)))
}
