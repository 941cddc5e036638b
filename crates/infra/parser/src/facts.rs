//! The facts that can be read from a Python file without running it.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use testcraft_domain::DefinitionKind;

/// The docstring, imports and definitions of one Python file.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub docstring: Option<String>,
    pub bindings: Vec<Binding>,
    /// The definitions in source order. A class comes before its members.
    pub symbols: Vec<Symbol>,
}

/// One name that an import binds.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Binding {
    /// The module as written, so it may have leading dots.
    pub module: String,
    /// The name imported from the module, or `None` for a plain `import`.
    pub name: Option<String>,
    pub alias: Option<String>,
    pub line: u32,
    /// It is inside a `try`, so the module may well not be installed.
    pub is_optional: bool,
}

/// A function, class, method or constant that a Python file defines.
#[derive(Clone, Debug)]
pub struct Symbol {
    /// Such as `total` or `Cart.total`.
    pub name: String,
    pub kind: DefinitionKind,
    pub signature: String,
    pub doc: Option<String>,
    /// The source, including decorators, with its indentation removed.
    pub source: String,
    pub lines: RangeInclusive<u32>,
    pub decorators: Vec<String>,
    /// The parameter names, without `self` and `cls`.
    pub parameters: Vec<String>,
    /// The names in its parameters' annotations; for a class, in its bases.
    pub takes: Vec<String>,
    /// The names in its return annotation.
    pub gives: Vec<String>,
    /// The dotted names that it mentions, each once, in order.
    pub uses: Vec<String>,
    /// The attributes of `self` that it changes.
    pub writes: BTreeSet<String>,
    /// The statements of a function's body.
    pub statements: Vec<Statement>,
}

/// One statement of a function's body.
#[derive(Clone, Debug)]
pub struct Statement {
    pub source: String,
    pub lines: RangeInclusive<u32>,
    pub is_assertion: bool,
    pub uses: Vec<String>,
}

/// The first part of a dotted name.
pub fn head(dotted: &str) -> &str {
    dotted.split('.').next().unwrap_or_default()
}

/// The last part of a dotted name.
pub fn tail(dotted: &str) -> &str {
    dotted.rsplit('.').next().unwrap_or_default()
}

impl Facts {
    pub fn symbol(&self, name: &str) -> Option<&Symbol> {
        // The last overload or redefinition wins, but a property's setter or deleter does not replace the property.
        let is_accessor = |symbol: &Symbol| symbol.decorators.iter().any(|d| matches!(tail(d), "setter" | "deleter"));
        self.symbols.iter().rfind(|symbol| symbol.name == name && !is_accessor(symbol))
    }

    pub fn top_level(&self) -> impl Iterator<Item = &Symbol> {
        self.symbols.iter().filter(|symbol| symbol.owner().is_none())
    }

    pub fn members<'a>(&'a self, class: Option<&'a str>) -> impl Iterator<Item = &'a Symbol> {
        self.symbols.iter().filter(move |symbol| symbol.owner() == class)
    }

    /// The innermost function or class around a line.
    pub fn around(&self, line: u32) -> Option<&Symbol> {
        self.symbols.iter().rfind(|symbol| symbol.lines.contains(&line) && symbol.kind != DefinitionKind::Const)
    }

    pub fn binding(&self, local: &str) -> Option<&Binding> {
        self.bindings.iter().find(|binding| binding.local() == local)
    }

    /// Expands the first part of a dotted name through the import that binds it.
    pub fn imported_name(&self, dotted: &str) -> Option<String> {
        let (binding, rest) = (self.binding(head(dotted))?, &dotted[head(dotted).len()..]);
        Some(match (&binding.name, &binding.alias) {
            (Some(name), _) if binding.module.ends_with('.') => format!("{}{name}{rest}", binding.module),
            (Some(name), _) => format!("{}.{name}{rest}", binding.module),
            (None, Some(_)) => format!("{}{rest}", binding.module),
            (None, None) => dotted.to_owned(),
        })
    }
}

impl Binding {
    pub fn of_module(module: &str) -> Self {
        Self { module: module.to_owned(), ..Self::default() }
    }

    pub fn of_name(module: &str, name: &str) -> Self {
        Self { name: Some(name.to_owned()), ..Self::of_module(module) }
    }

    /// Returns the name that the import binds in the file.
    pub fn local(&self) -> &str {
        self.alias.as_deref().or(self.name.as_deref()).unwrap_or(head(&self.module))
    }

    /// What follows the word `import`, such as `path` or `numpy as np`.
    pub(crate) fn imported(&self) -> String {
        let name = self.name.as_ref().unwrap_or(&self.module);
        self.alias.as_ref().map_or(name.clone(), |alias| format!("{name} as {alias}"))
    }

    pub fn statement(&self) -> String {
        let from = self.name.as_ref().map(|_| format!("from {} ", self.module)).unwrap_or_default();
        format!("{from}import {}", self.imported())
    }
}

impl Symbol {
    /// The class that it is a member of.
    pub fn owner(&self) -> Option<&str> {
        self.name.rsplit_once('.').map(|(class, _)| class)
    }

    pub fn is_class(&self) -> bool {
        matches!(self.kind, DefinitionKind::Class | DefinitionKind::Enum)
    }

    pub fn is_test(&self) -> bool {
        self.kind == DefinitionKind::Func && tail(&self.name).starts_with("test")
    }

    /// The attributes of `self` that it mentions.
    pub fn attributes(&self) -> BTreeSet<&str> {
        self.uses.iter().filter_map(|name| name.strip_prefix("self.")).map(head).collect()
    }
}
