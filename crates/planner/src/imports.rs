//! Takes the import statements out of a body, and writes imports in the project's style.

use std::collections::BTreeMap;

use testcraft_conventions::{import_from, is_standard_module};
use testcraft_domain::RepoPath;

use super::dialect::Dialect;
use super::syntax::{Syntax, wrapped};

/// A name that code may use without saying where it comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Symbol {
    pub(super) name: String,
    pub(super) origin: Origin,
    pub(super) form: Form,
}

/// The module that a symbol is imported from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    /// A module's name as an import spells it.
    Specifier(String),
    File(RepoPath),
}

/// How a symbol is imported.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Named,
    Type,
    /// It is exported under this other name, which may be `default`.
    Renamed(String),
    /// The module itself.
    Whole,
}

impl Symbol {
    pub(super) fn of_file(name: &str, file: &RepoPath, form: Form) -> Self {
        Self { name: name.into(), origin: Origin::File(file.clone()), form }
    }

    /// The export of `file`, under its own name.
    pub(super) fn named(name: &str, file: &RepoPath) -> Self {
        Self::of_file(name, file, Form::Named)
    }

    pub(super) fn of_package(name: &str, package: &str, form: Form) -> Self {
        Self { name: name.into(), origin: Origin::Specifier(package.into()), form }
    }

    /// The export of `file`, under the name `local`.
    pub(super) fn called(local: &str, export: &str, file: &RepoPath) -> Self {
        Self::of_file(local, file, if local == export { Form::Named } else { Form::Renamed(export.into()) })
    }

    pub(super) fn specifier(&self, from: &RepoPath, dialect: &Dialect) -> String {
        match &self.origin {
            Origin::Specifier(specifier) => specifier.clone(),
            Origin::File(file) => dialect.specifier(from, file),
        }
    }
}

/// The code without the imports at its margin, and what they bring in.
pub(super) fn split_imports(code: &str, is_python: bool) -> (String, Vec<Symbol>) {
    let (mut rest, mut kept, mut symbols) = (String::new(), 0, Vec::new());
    for (span, imported) in Syntax::parse(code, is_python).imports() {
        rest.push_str(&code[std::mem::replace(&mut kept, span.end)..span.start]);
        symbols.extend(imported);
    }
    ((rest + &code[kept..]).trim_start_matches('\n').to_owned(), symbols)
}

/// The imports for the top of `file`, sorted and grouped. `own_packages` are the project's top-level Python packages.
pub(super) fn statements(symbols: &[Symbol], file: &RepoPath, dialect: &Dialect, own_packages: &[String]) -> String {
    let mut by_module: BTreeMap<(u8, String), Vec<&Symbol>> = BTreeMap::new();
    for symbol in symbols.iter().filter(|symbol| dialect.is_typed || symbol.form != Form::Type) {
        let specifier = symbol.specifier(file, dialect);
        let top = specifier.split('.').next().unwrap_or_default();
        let is_own = top.is_empty()
            || matches!(symbol.origin, Origin::File(_))
            || own_packages.iter().any(|package| package == top);
        let is_standard = if dialect.is_python { is_standard_module(top) } else { specifier.starts_with("node:") };
        let group = by_module.entry((if is_own { 2 } else { u8::from(!is_standard) }, specifier)).or_default();
        if group.iter().all(|other| other.name != symbol.name) {
            group.push(symbol);
        }
    }
    if !dialect.is_python {
        let lines = by_module.iter().flat_map(|((_, from), symbols)| script(from, symbols, dialect));
        return lines.map(|line| line + "\n").collect();
    }
    let section = |rank: u8| {
        let modules = by_module.iter().filter(|((group, _), _)| *group == rank);
        let mut lines: Vec<String> = modules.flat_map(|((_, from), symbols)| python(from, symbols)).collect();
        lines.sort_by_key(|line| line.starts_with("from "));
        (!lines.is_empty()).then(|| lines.join("\n") + "\n")
    };
    (0..3).filter_map(section).collect::<Vec<_>>().join("\n")
}

fn python(from: &str, symbols: &[&Symbol]) -> Vec<String> {
    let named = symbols.iter().filter(|symbol| matches!(symbol.form, Form::Named | Form::Type));
    let named: Vec<&str> = named.map(|symbol| symbol.name.as_str()).collect();
    let others = symbols.iter().filter_map(|Symbol { name, form, .. }| match form {
        Form::Whole if name == from => Some(format!("import {from}")),
        Form::Whole => Some(format!("import {from} as {name}")),
        Form::Renamed(export) => Some(import_from(from, [format!("{export} as {name}").as_str()])),
        _ => None,
    });
    (!named.is_empty()).then(|| import_from(from, named)).into_iter().chain(others).collect()
}

fn script(from: &str, symbols: &[&Symbol], dialect: &Dialect) -> Vec<String> {
    let (from, end) = (dialect.string(from), dialect.semicolon());
    let statement = |clause: String| match dialect.is_commonjs {
        true => format!("const {} = require({from}){end}", clause.trim_start_matches("* as ").replace(" as ", ": ")),
        false => format!("import {clause} from {from}{end}"),
    };
    let (mut clauses, mut named, mut types) = (Vec::new(), Vec::new(), Vec::new());
    for Symbol { name, form, .. } in symbols {
        match form {
            Form::Whole => clauses.push(format!("* as {name}")),
            Form::Renamed(export) if export == "default" => clauses.push(name.clone()),
            Form::Renamed(export) => named.push(format!("{export} as {name}")),
            Form::Named => named.push(name.clone()),
            Form::Type => types.push(name.clone()),
        }
    }
    named.sort();
    types.sort();
    if !named.is_empty() {
        named.extend(types.iter().map(|name| format!("type {name}")));
        clauses.push(format!("{{ {} }}", named.join(", ")));
    } else if !types.is_empty() {
        clauses.push(format!("type {{ {} }}", types.join(", ")));
    }
    clauses.into_iter().map(|clause| wrapped(&statement(clause), dialect)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn imports_leave_a_body_and_come_back_merged() {
        let body = "import jwt\nfrom os import (\n    urandom,\n)\nfrom app.a import B as C\nfrom os import environ  # why\n\nreturn 1";
        let (code, symbols) = split_imports(body, true);
        let written = statements(&symbols, &RepoPath::root(), &Dialect::python(RepoPath::root()), &["app".into()]);
        assert_eq!(code, "return 1");
        assert_eq!(split_imports("\"\"\"We\nimport tea\n\"\"\"", true).1, []);
        assert_eq!(written, "from os import environ, urandom\n\nimport jwt\n\nfrom app.a import B as C\n");
    }

    #[test]
    fn a_script_imports_as_its_project_does() {
        let (code, symbols) =
            split_imports("import a, { b as c, type D } from \"x\"\nconst { e } = require('node:y');\nrun();", false);
        let modules = Dialect { is_python: false, quote: '\'', ..Dialect::python(RepoPath::root()) };
        let commonjs = Dialect { is_commonjs: true, is_typed: false, ..modules.clone() };
        let written = |dialect| statements(&symbols, &RepoPath::root(), dialect, &[]);
        assert_eq!(code, "run();");
        assert_eq!(
            written(&modules),
            "import { e } from 'node:y'\nimport a from 'x'\nimport { b as c, type D } from 'x'\n"
        );
        assert_eq!(
            written(&commonjs),
            "const { e } = require('node:y')\nconst a = require('x')\nconst { b: c } = require('x')\n"
        );
    }
}
