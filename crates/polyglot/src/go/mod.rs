//! Reads a Go file: what its functions take, and which of them are safe to call.

mod fakes;
mod hazards;
mod package;
mod render;
mod types;

use std::collections::BTreeSet;

use testcraft_conventions::go_module;
use testcraft_domain::RepoPath;
use tree_sitter::Node;

use self::fakes::Fake;
use self::package::Package;
pub(crate) use self::package::{Import, imports};
pub(crate) use self::render::{probe, skeleton, tests};
use self::types::Types;
use crate::model::{self, Function, Param, Receiver, Repository, Type, lower_first};
use crate::syntax::{Parsed, fields, parts};

pub(crate) const RUNTIME: &str = include_str!("probe.go");
const PROBE_FOLDER: &str = "testcraftprobe";

/// What a test needs to know about the package of a Go file.
pub(crate) struct PackageInfo {
    pub(crate) package: String,
    pub(crate) after_package_clause: usize,
    /// The file's `//go:build` line, which its tests need too.
    pub(crate) constraint: Option<String>,
    pub(crate) siblings: Vec<RepoPath>,
    pub(crate) imports: Vec<Import>,
    module: String,
    project: RepoPath,
    /// Typed constants and errors, which a test writes by name.
    named_values: Vec<String>,
    fakes: Vec<Fake>,
}

impl PackageInfo {
    pub(crate) fn probe_import(&self) -> String {
        format!("{}/{PROBE_FOLDER}", self.module)
    }

    pub(crate) fn probe_file(&self) -> RepoPath {
        self.project.child(PROBE_FOLDER).child("probe.go")
    }
}

pub(crate) fn read(
    path: &RepoPath,
    parsed: &Parsed,
    project: &RepoPath,
    repository: Repository,
) -> (Vec<Function>, model::FileContext) {
    let module = go_module(&(repository.read)(&project.child("go.mod"))).to_owned();
    let package = Package::in_folder(&path.parent(), repository);
    let mut types = Types::new(&package, package_names(&path.parent(), repository));
    let hazards = hazards::Hazards::new(&package, &module, project, repository);
    let mut functions = Vec::new();
    for node in parsed.top_level().into_iter().filter(|node| node.child_by_field_name("body").is_some()) {
        if let Some(mut function) = function(parsed, node, &package, &mut types) {
            let maker = if let Receiver::Made { maker, .. } = &function.receiver { maker.as_str() } else { "" };
            function.obstacle = hazards.of(function.name.split('.').chain([maker])).or(function.obstacle);
            functions.push(function);
        }
    }
    let clause = parsed.top_level().into_iter().find(|node| node.kind() == "package_clause");
    let context = PackageInfo {
        package: clause.and_then(|clause| clause.named_child(0)).map_or("", |name| parsed.of(name)).to_owned(),
        after_package_clause: clause.map_or(0, |clause| clause.end_byte()),
        constraint: parsed
            .text
            .lines()
            .take_while(|line| !line.starts_with("package"))
            .find(|line| line.starts_with("//go:build"))
            .map(Into::into),
        siblings: package.files.iter().map(|(file, _)| file.clone()).filter(|file| file != path).collect(),
        imports: imports(parsed),
        module,
        project: project.clone(),
        named_values: package.named_values(),
        fakes: types.fakes,
    };
    (functions, model::FileContext::Go(context))
}

/// The names that the Go files of a folder declare at the top level, including its test files.
pub(crate) fn package_names(folder: &RepoPath, repository: Repository) -> BTreeSet<String> {
    let files = repository.files.iter().filter(|file| file.parent() == *folder && file.name().ends_with(".go"));
    files.flat_map(|file| declared_in(&Parsed::new(crate::Dialect::Go, &(repository.read)(file)))).collect()
}

pub(crate) fn declared_in(parsed: &Parsed) -> Vec<String> {
    package::declarations(parsed)
        .into_iter()
        .filter(|declaration| declaration.receiver.is_none())
        .map(|declaration| declaration.name.to_owned())
        .collect()
}

/// The names that the statement declares. A method is `Type.Method`.
pub(crate) fn names_of(parsed: &Parsed, statement: Node) -> Vec<String> {
    let name = |declaration: package::Declaration| {
        declaration.receiver.into_iter().chain([declaration.name]).collect::<Vec<_>>().join(".")
    };
    package::declared_by(parsed, statement).into_iter().map(name).collect()
}

fn function(parsed: &Parsed, node: Node, package: &Package, types: &mut Types) -> Option<Function> {
    let name = names_of(parsed, node).pop().filter(|name| !matches!(name.as_str(), "init" | "main" | "_"))?;
    let is_public = name.split('.').all(|part| part.starts_with(char::is_uppercase));
    let mut function = Function::new(name, node, is_public);
    if let Some(receiver) = node.child_by_field_name("receiver").and_then(|list| parts(list).pop()) {
        receive(&mut function, parsed, receiver, package, types);
    }
    function.params.extend(params(parsed, node, types));
    let results = result_types(node);
    let is_failure = |index: usize, result: &Node| index + 1 == results.len() && parsed.of(*result) == "error";
    let opaque = results
        .iter()
        .enumerate()
        .find(|(index, result)| !is_failure(*index, result) && !types.is_comparable(parsed, **result));
    function.results = results.iter().map(|result| parsed.of(*result).to_owned()).collect();
    let is_generic =
        node.child_by_field_name("type_parameters").is_some() || parsed.field(node, "receiver").contains('[');
    function.obstacle = (is_generic.then(|| render::GENERIC.to_owned()))
        .or(function.opaque_param())
        .or(opaque.map(|(_, result)| format!("it returns {}, which is no plain value", parsed.of(*result))));
    Some(function)
}

/// Decides how a test gets a method's receiver. A constructor with parameters is preferred. Otherwise the receiver is
/// an input, or its fields are.
fn receive(function: &mut Function, parsed: &Parsed, receiver: Node, package: &Package, types: &mut Types) {
    let owner = function.name.split('.').next().unwrap_or_default().to_owned();
    let makes_one = |(file, node): &(&Parsed, Node)| matches!(&result_types(*node)[..], [only] if file.of(*only).trim_start_matches('*') == owner);
    let names = [format!("New{owner}"), format!("new{}", testcraft_domain::upper_first(&owner)), "New".to_owned()];
    let maker = names.into_iter().find_map(|name| Some((package.find(&name).filter(makes_one)?, name)));
    let made = maker.map(|((file, node), name)| (params(file, node, types), name));
    let kind = receiver.child_by_field_name("type").map_or(Type::Opaque, |kind| types.plain(parsed, kind, 0));
    let go_type = parsed.field(receiver, "type").to_owned();
    let given = Param { go_type, ..Param::new(&lower_first(&owner), kind) };
    let collaborators = types.fields_of(&owner).filter(|fields| fields.iter().all(|field| field.kind.is_plain()));
    (function.params, function.receiver) = match (made, collaborators) {
        (Some((params, maker)), _) if !params.is_empty() || !given.kind.is_plain() => {
            let takes = params.len();
            (params, Receiver::Made { maker, takes })
        }
        (_, Some(fields)) if !given.kind.is_plain() => {
            let takes = fields.len();
            (fields, Receiver::Literal { of: owner, takes })
        }
        _ => (vec![given], Receiver::Given),
    };
    // Without a constructor the fields may not fit together, so a crash proves no bug.
    function.is_guessed = !matches!(function.receiver, Receiver::Made { .. });
}

fn params(parsed: &Parsed, function: Node, types: &mut Types) -> Vec<Param> {
    let mut found = Vec::new();
    for declaration in function.child_by_field_name("parameters").map(parts).unwrap_or_default() {
        let Some(kind) = declaration.child_by_field_name("type") else { continue };
        let names: Vec<&str> = fields(declaration, "name").into_iter().map(|name| parsed.of(name)).collect();
        for name in if names.is_empty() { vec!["_"] } else { names } {
            let param = types.param(parsed, if name == "_" { "unused" } else { name }, kind);
            found.push(match declaration.kind() {
                "variadic_parameter_declaration" => Param {
                    kind: if param.go_type == parsed.of(kind) {
                        Type::List(Box::new(param.kind))
                    } else {
                        Type::Opaque
                    },
                    go_type: format!("[]{}", parsed.of(kind)),
                    is_variadic: true,
                    name: param.name,
                },
                _ => param,
            });
        }
    }
    found
}

/// The type of each entry in a list of parameters or results.
fn types_in(list: Node) -> Vec<Node> {
    let each = |entry: Node<'_>| fields(entry, "name").len().max(1);
    parts(list)
        .into_iter()
        .flat_map(|entry| std::iter::repeat_n(entry.child_by_field_name("type"), each(entry)))
        .flatten()
        .collect()
}

fn result_types(function: Node) -> Vec<Node> {
    match function.child_by_field_name("result") {
        Some(list) if list.kind() == "parameter_list" => types_in(list),
        only => Vec::from_iter(only),
    }
}
