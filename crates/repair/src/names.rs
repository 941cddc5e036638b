//! Resolves the names in a file to the imports that they come from.

use std::collections::BTreeSet;

use testcraft_conventions::absolute_import;
use testcraft_domain::Module;

use crate::codebase::File;
use crate::python::{DEFINITIONS, first_part};
use crate::syntax::Node;

/// One name of an import statement.
#[derive(Clone)]
pub(crate) struct Binding<'a> {
    pub statement: Node<'a>,
    pub item: Node<'a>,
    /// The name that it binds, or `*`.
    pub local: &'a str,
    /// The absolute dotted name that it loads: `a.b` for `import a.b`, which binds `a`.
    pub imported: String,
}

impl Binding<'_> {
    pub(crate) fn is_from(&self) -> bool {
        self.statement.is("import_from_statement")
    }

    pub(crate) fn is_aliased(&self) -> bool {
        self.item.is("aliased_import")
    }

    /// Whether the local name stands for all of `imported`, and not for its first part as after `import a.b`.
    pub(crate) fn is_direct(&self) -> bool {
        self.is_from() || self.is_aliased()
    }

    /// The dotted name of what a use of this binding stands for.
    pub(crate) fn meaning(&self, used: Node) -> String {
        let head = used.head().map_or("", Node::text);
        let start = match self.local {
            "*" => format!("{}.{head}", self.imported),
            _ if self.is_direct() => self.imported.clone(),
            local => local.to_owned(),
        };
        let attributes = used.all("identifier").skip(1).map(Node::text);
        attributes.fold(start, |dotted, attribute| format!("{dotted}.{attribute}"))
    }
}

impl File {
    pub(crate) fn bindings(&self) -> Vec<Binding<'_>> {
        let importer = Module { path: self.path.clone(), import: self.module.clone(), ..Module::default() };
        let mut found = Vec::new();
        for statement in self.nodes().filter(|node| node.is_any(&["import_statement", "import_from_statement"])) {
            let module = statement.field("module_name").map(|module| absolute_import(&importer, module.text()));
            for item in statement.children().filter(|item| item.role() != "module_name") {
                let name = item.field("name").unwrap_or(item).text();
                let imported = match &module {
                    Some(module) if name == "*" => module.clone(),
                    Some(module) if !module.is_empty() => format!("{module}.{name}"),
                    _ => name.to_owned(),
                };
                let local = item.field("alias").map_or(first_part(name), Node::text);
                found.push(Binding { statement, item, local, imported });
            }
        }
        found
    }
}

/// The names that a scope binds other than by importing.
pub(crate) fn assigned<'a>(scope: Node<'a>) -> BTreeSet<&'a str> {
    let targets = scope.all("identifier").filter(|node| node.is_target() && node.scope() == scope).map(Node::text);
    let definitions = DEFINITIONS.iter().flat_map(|kind| scope.in_scope(kind)).map(Node::name);
    targets.chain(definitions).chain(scope.parameter_names()).collect()
}

/// The imports that a variable may come from: several, where one falls back on another.
pub(crate) fn origins<'b, 'a>(variable: Node<'a>, bindings: &'b [Binding<'a>]) -> Vec<&'b Binding<'a>> {
    let is_named = |binding: &&Binding| binding.local == variable.text();
    let is_starred = |binding: &&Binding| binding.local == "*";
    if !bindings.iter().any(|binding| is_named(&binding) || is_starred(&binding)) {
        return Vec::new();
    }
    if variable.parent().is_some_and(|list| list.is_any(&["parameters", "lambda_parameters", "typed_parameter"])) {
        return Vec::new();
    }
    let mut scope = variable.scope();
    loop {
        let here: Vec<_> =
            bindings.iter().filter(is_named).filter(|binding| binding.statement.scope() == scope).collect();
        if !here.is_empty() {
            return here;
        }
        if scope.parent().is_none() {
            return bindings.iter().filter(is_starred).collect();
        }
        if !scope.is("class_definition") && assigned(scope).contains(variable.text()) {
            return Vec::new();
        }
        scope = scope.scope();
    }
}

/// A dotted expression's absolute name, or the name as written if no import gives it.
pub(crate) fn resolve(expression: Node, bindings: &[Binding]) -> String {
    let origin = expression.head().and_then(|head| origins(head, bindings).into_iter().find(|b| b.local != "*"));
    origin.map_or_else(|| expression.text().to_owned(), |binding| binding.meaning(expression))
}

/// The absolute name of what a call calls.
pub(crate) fn resolve_call(call: Node, bindings: &[Binding]) -> String {
    call.field("function").map(|function| resolve(function, bindings)).unwrap_or_default()
}
