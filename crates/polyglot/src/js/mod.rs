//! Reads a JavaScript or TypeScript file: what its functions take, and which of them are safe to call.

mod guess;
mod hazards;
mod imports;
mod module;
mod render;
mod types;

use std::collections::BTreeMap;

use testcraft_domain::RepoPath;
use testcraft_render::js::is_identifier;
use tree_sitter::Node;

pub(crate) use self::imports::{Import, import_of, imports_text};
pub use self::module::{Module, imported_files, resolve_import, specifier};
pub use self::render::JsConventions;
pub(crate) use self::render::{has_single_quotes, probe, skeleton, tests, with_single_quotes};
use self::types::Types;
use crate::model::{self, Function, Param, Receiver, Repository, Type};
use crate::syntax::{Parsed, descendants, field_or_self, has_token, parts, parts_of};

const FUNCTIONS: [&str; 5] = [
    "function_declaration",
    "function_expression",
    "arrow_function",
    "generator_function_declaration",
    "generator_function",
];

/// What a test needs to know to import from a JavaScript or TypeScript file.
pub(crate) struct ModuleInfo {
    pub(crate) imported: Vec<RepoPath>,
    /// Where a test finds each name that it may use, and what it is called there. `default` is the module's own.
    pub(crate) names: BTreeMap<String, (RepoPath, String)>,
    is_common_js: bool,
    /// The extension that its relative imports have, if it is `.js` or `.ts`.
    has_endings: Option<&'static str>,
}

pub(crate) fn read(path: &RepoPath, parsed: &Parsed, repository: Repository) -> (Vec<Function>, model::FileContext) {
    let module = Module::new(path, parsed, repository);
    let (types, mut functions, mut names) = (Types::new(repository), Vec::new(), BTreeMap::new());
    let on_import = hazards::on_import(&module, &mut Default::default());
    for (local, node) in module.definitions.iter().cloned() {
        let exported = module.exports.iter().find(|(_, defined)| **defined == local).map(|(name, _)| name.as_str());
        let name = exported.filter(|name| *name != "default").unwrap_or(&local);
        let mut found = match node.kind() {
            "class_declaration" | "class" => methods(&module, &types, name, node),
            kind if FUNCTIONS.contains(&kind) => vec![function(&module, &types, name.to_owned(), node, Vec::new())],
            _ => continue,
        };
        let hazard = on_import.clone().or_else(|| hazards::of(&module, &local));
        for function in &mut found {
            function.is_public &= exported.is_some();
            let hidden = (!function.is_public).then(|| "it is not exported".to_owned());
            function.why_uncallable =
                hidden.or(hazard.clone()).or(function.why_uncallable.take()).or(function.opaque_param());
        }
        names.extend(exported.map(|exported| (name.to_owned(), (path.clone(), exported.to_owned()))));
        functions.extend(found);
    }
    names.extend(types.enums.take().into_iter().map(|(name, file)| (name.clone(), (file, name))));
    let ends =
        |ending: &&str| module.bindings.values().any(|(from, _)| from.starts_with('.') && from.ends_with(ending));
    let (is_common_js, has_endings) = (module.is_common_js, [".js", ".ts"].into_iter().find(ends));
    (functions, model::FileContext::Js(ModuleInfo { imported: module.imported(), names, is_common_js, has_endings }))
}

fn methods(module: &Module, types: &Types, class: &str, node: Node) -> Vec<Function> {
    let parsed = module.parsed;
    let mut members = parts_of(node, "body");
    members.retain(|member| member.kind() == "method_definition");
    let constructor = members.iter().copied().find(|member| parsed.field(*member, "name") == "constructor");
    let (made_of, is_guessed) =
        constructor.map(|constructor| params(module, types, constructor, node)).unwrap_or_default();
    let is_hidden = |member: Node| parts(member).iter().any(|part| matches!(parsed.of(*part), "private" | "protected"));
    let inherits = constructor.is_none() && parts(node).iter().any(|part| parsed.of(*part).starts_with("extends"));
    let method = |member: Node| {
        let (name, is_static) = (parsed.field(member, "name"), has_token(member, "static"));
        let leading = if is_static { Vec::new() } else { made_of.clone() };
        let mut function = function(module, types, format!("{class}.{name}"), member, leading);
        if !is_static {
            function.receiver = Receiver::Made { maker: format!("new {class}"), takes: made_of.len() };
            function.is_guessed |= is_guessed;
            let is_unknown = inherits || constructor.is_some_and(is_hidden);
            function.why_uncallable =
                function.why_uncallable.or(is_unknown.then(|| format!("it is unknown how to make a {class}")));
        }
        function.is_public = is_identifier(name) && !name.starts_with('_') && !is_hidden(member);
        function
    };
    members.retain(|member| Some(*member) != constructor && !has_token(*member, "get") && !has_token(*member, "set"));
    members.into_iter().map(method).collect()
}

fn function(module: &Module, types: &Types, name: String, node: Node, leading: Vec<Param>) -> Function {
    let (declared, is_guessed) = params(module, types, node, node);
    let returns_a_value = |part: Node| part.kind() == "return_statement" && part.named_child_count() > 0;
    let is_component = descendants(node).any(|part| part.kind().starts_with("jsx_"));
    let why_uncallable =
        (is_component.then_some("it is a component")).or(has_token(node, "*").then_some("it is a generator"));
    Function {
        params: [leading, declared].concat(),
        is_async: has_token(node, "async") || module.parsed.field(node, "return_type").contains("Promise<"),
        is_void: module.parsed.field(node, "body").starts_with('{') && !descendants(node).any(returns_a_value),
        is_guessed,
        why_uncallable: why_uncallable.map(Into::into),
        ..Function::new(name, node, true)
    }
}

/// The function's parameters, and whether any type had to be guessed from how the code in `scope` uses it.
fn params(module: &Module, types: &Types, function: Node, scope: Node) -> (Vec<Param>, bool) {
    let (parsed, mut found, mut is_guessed) = (module.parsed, Vec::new(), false);
    for param in parameters(function) {
        let pattern = field_or_self(param, "pattern");
        let name =
            Some(parsed.of(pattern).trim_start_matches('.')).filter(|name| is_identifier(name)).unwrap_or("options");
        let annotation = param.child_by_field_name("type").and_then(|annotation| annotation.named_child(0));
        let default = param.child_by_field_name("value");
        let stated = annotation
            .filter(|annotation| !matches!(parsed.of(*annotation), "any" | "unknown" | "any[]"))
            .map(|annotation| types.of(module, annotation, 0));
        let stated = stated.or_else(|| types.documented(module, function, name));
        is_guessed |= stated.is_none();
        let kind = stated.unwrap_or_else(|| guess::type_from_pattern(parsed, pattern, default, scope));
        let is_optional = default.is_some() || param.kind() == "optional_parameter";
        match (pattern.kind(), kind) {
            ("this", _) => found.push(Param::new("this", Type::Opaque)),
            ("rest_pattern", Type::List(of)) => found.extend([Param::new(name, *of.clone()), Param::new(name, *of)]),
            ("rest_pattern", _) => found.push(Param::new(name, Type::Opaque)),
            (_, kind) => found.push(Param::new(name, if is_optional { optional(kind) } else { kind })),
        }
    }
    (found, is_guessed)
}

/// The nodes of a function's parameters. An arrow function may have one without brackets.
pub fn parameters(function: Node) -> Vec<Node> {
    let listed = function.child_by_field_name("parameters").map(parts);
    listed.unwrap_or_else(|| Vec::from_iter(function.child_by_field_name("parameter")))
}

/// Whether the file is an ES module.
pub fn has_module_syntax(parsed: &Parsed) -> bool {
    parsed.top_level().iter().any(|statement| matches!(statement.kind(), "import_statement" | "export_statement"))
}

fn optional(kind: Type) -> Type {
    Type::either([kind, nothing()])
}

fn nothing() -> Type {
    Type::spelled("undefined")
}

pub fn is_function_or_method(node: Node) -> bool {
    FUNCTIONS.contains(&node.kind()) || node.kind() == "method_definition"
}
