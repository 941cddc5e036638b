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
pub(crate) use self::package::imports_text;
use self::package::{Declaration, Package};
pub use self::package::{Import, imports};
pub(crate) use self::render::{probe, skeleton, tests};
use self::types::Types;
use crate::model::{self, Function, Param, Receiver, Repository, Type, lower_first};
use crate::syntax::{Parsed, field_or_self, fields, parts, parts_of};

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
    pub(crate) probe_import: String,
    pub(crate) probe_file: RepoPath,
    /// Typed constants and errors, which a test writes by name.
    named_values: Vec<String>,
    fakes: Vec<Fake>,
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
            function.why_uncallable = hazards.of(function.name.split('.').chain([maker])).or(function.why_uncallable);
            functions.push(function);
        }
    }
    let mut head = parsed.text.lines().take_while(|line| !line.starts_with("package"));
    let context = PackageInfo {
        package: package_name(parsed).unwrap_or_default().to_owned(),
        after_package_clause: package_clause(parsed).map_or(0, |clause| clause.end_byte()),
        constraint: head.find(|line| line.starts_with("//go:build")).map(Into::into),
        siblings: package.files.iter().map(|(file, _)| file.clone()).filter(|file| file != path).collect(),
        imports: imports(parsed),
        probe_import: format!("{module}/{PROBE_FOLDER}"),
        probe_file: project.child(PROBE_FOLDER).child("probe.go"),
        named_values: package.named_values(),
        fakes: types.fakes,
    };
    (functions, model::FileContext::Go(context))
}

pub(crate) fn package_clause(parsed: &Parsed) -> Option<Node<'_>> {
    parsed.top_level().into_iter().find(|node| node.kind() == "package_clause")
}

pub fn package_name(parsed: &Parsed) -> Option<&str> {
    Some(parsed.of(package_clause(parsed)?.named_child(0)?))
}

/// The definition of a type that the file declares at the top level.
pub fn type_definition<'a>(parsed: &'a Parsed, name: &str) -> Option<Node<'a>> {
    let is_it = |declared: &Declaration| declared.name == name && declared.node.kind() == "type_spec";
    package::declarations(parsed).into_iter().find(is_it)?.node.child_by_field_name("type")
}

/// What a call names, as `("chi", "NewRouter")` or `("", "routes")`. It is `None` for any other node.
pub fn callee<'a>(parsed: &'a Parsed, call: Node) -> Option<(&'a str, &'a str)> {
    let function = call.child_by_field_name("function")?;
    Some((parsed.field(function, "operand"), parsed.of(field_or_self(function, "field"))))
}

/// Whether the node has the form `owner.name`, where the owner may be a package.
pub(crate) fn is_qualified(node: &Node) -> bool {
    matches!(node.kind(), "selector_expression" | "qualified_type")
}

/// The names that the Go files of a folder declare at the top level, including its test files.
pub(crate) fn package_names(folder: &RepoPath, repository: Repository) -> BTreeSet<String> {
    let package = Package::of(folder, repository, |name| name.ends_with(".go"));
    let declarations = package.declarations().filter(|declaration| declaration.receiver.is_none());
    declarations.map(|declaration| declaration.name.to_owned()).collect()
}

/// The names that the statement declares. A method is `Type.Method`.
pub(crate) fn names_of(parsed: &Parsed, statement: Node) -> Vec<String> {
    let name = |Declaration { receiver, name, .. }| receiver.map_or(name.into(), |owner| format!("{owner}.{name}"));
    package::declared_by(parsed, statement).into_iter().map(name).collect()
}

fn function(parsed: &Parsed, node: Node, package: &Package, types: &mut Types) -> Option<Function> {
    let name = names_of(parsed, node).pop().filter(|name| !matches!(name.as_str(), "init" | "main" | "_"))?;
    let is_public = name.split('.').all(|part| part.starts_with(char::is_uppercase));
    let mut function = Function::new(name, node, is_public);
    if let Some(receiver) = parts_of(node, "receiver").pop() {
        receive(&mut function, parsed, receiver, package, types);
    }
    function.params.extend(params(parsed, node, types));
    let mut results = result_types(node);
    function.results = results.iter().map(|result| parsed.of(*result).to_owned()).collect();
    results.pop_if(|last| parsed.of(*last) == "error");
    let opaque = results.into_iter().find(|result| !types.is_comparable(parsed, *result));
    let is_generic =
        node.child_by_field_name("type_parameters").is_some() || parsed.field(node, "receiver").contains('[');
    function.why_uncallable = (is_generic.then(|| render::GENERIC.to_owned()))
        .or(function.opaque_param())
        .or(opaque.map(|result| format!("it returns {}, which is no plain value", parsed.of(result))));
    Some(function)
}

/// Decides how a test gets a method's receiver. A constructor with parameters is preferred. Otherwise the receiver is
/// an input, or its fields are.
fn receive(function: &mut Function, parsed: &Parsed, receiver: Node, package: &Package, types: &mut Types) {
    let owner = function.owner().to_owned();
    let makes_one = |maker: &Declaration| match result_types(maker.node)[..] {
        [only] => maker.file.of(only).trim_start_matches('*') == owner,
        _ => false,
    };
    let names = [format!("New{owner}"), format!("new{}", testcraft_domain::upper_first(&owner)), "New".to_owned()];
    let maker = names.iter().find_map(|name| package.find(name).filter(makes_one));
    let made = maker.map(|maker| (params(maker.file, maker.node, types), maker.name.to_owned()));
    let kind = receiver.child_by_field_name("type").map_or(Type::Opaque, |kind| types.plain(parsed, kind, 0));
    let go_type = parsed.field(receiver, "type").to_owned();
    let given = Param { go_type, ..Param::new(&lower_first(&owner), kind) };
    let collaborators = types.fields_of(&owner).filter(|fields| fields.iter().all(|field| field.kind.is_plain()));
    (function.receiver, function.params) = match (made, collaborators) {
        (Some((params, maker)), _) if !params.is_empty() || !given.kind.is_plain() => {
            (Receiver::Made { maker, takes: params.len() }, params)
        }
        (_, Some(fields)) if !given.kind.is_plain() => (Receiver::Literal { of: owner, takes: fields.len() }, fields),
        _ => (Receiver::Given, vec![given]),
    };
    // Without a constructor the fields may not fit together, so a crash proves no bug.
    function.is_guessed = !matches!(function.receiver, Receiver::Made { .. });
}

fn params(parsed: &Parsed, function: Node, types: &mut Types) -> Vec<Param> {
    let mut found = Vec::new();
    for declaration in parts_of(function, "parameters") {
        let Some(kind) = declaration.child_by_field_name("type") else { continue };
        let names = parsed.names_given_by(declaration);
        for name in if names.is_empty() { vec!["_"] } else { names } {
            let mut param = types.param(parsed, if name == "_" { "unused" } else { name }, kind);
            if declaration.kind() == "variadic_parameter_declaration" {
                let is_faked = param.go_type != parsed.of(kind);
                param.kind = if is_faked { Type::Opaque } else { Type::List(Box::new(param.kind)) };
                (param.go_type, param.is_variadic) = (format!("[]{}", parsed.of(kind)), true);
            }
            found.push(param);
        }
    }
    found
}

/// The type of each entry in a list of parameters or results.
pub fn types_in(list: Node) -> Vec<Node> {
    let repeated = |entry| vec![Node::child_by_field_name(&entry, "type"); fields(entry, "name").len().max(1)];
    parts(list).into_iter().flat_map(repeated).flatten().collect()
}

pub fn result_types(function: Node) -> Vec<Node> {
    match function.child_by_field_name("result") {
        Some(list) if list.kind() == "parameter_list" => types_in(list),
        only => Vec::from_iter(only),
    }
}
