//! Finds the JavaScript functions that may have side effects or vary from run to run.
//!
//! Users run their tests unconfined, so the search calls only what can be seen to be free of both. A name that cannot
//! be resolved counts as a hazard.

use std::collections::BTreeSet;

use tree_sitter::Node;

use super::is_function_or_method;
use super::module::Module;
use crate::scope::{bound_by, is_local_in_js, root_of};
use crate::syntax::{ancestors, descendants, has, parts_of};

const HARMLESS_GLOBALS: &str = "undefined NaN Infinity arguments Array ArrayBuffer BigInt Boolean Buffer DataView Error \
    Float64Array Int32Array Intl JSON Map Math Number Object Promise RangeError Reflect RegExp Set String Symbol \
    SyntaxError TextDecoder TextEncoder TypeError URIError URL URLSearchParams Uint8Array Uint32Array WeakMap WeakSet \
    atob btoa console decodeURI decodeURIComponent encodeURI encodeURIComponent isFinite isNaN parseFloat parseInt \
    structuredClone";
const HARMLESS_PACKAGES: &str =
    "assert big.js buffer classnames clsx decimal.js lodash lodash-es path querystring ramda semver url util zod";
/// Functions whose results vary, even in a harmless package.
const NONDETERMINISTIC: &str = "random now sample sampleSize shuffle uniqueId debounce throttle";
const MUTATORS: &str = "push pop shift unshift splice set add delete clear";
/// Modules and globals that may not even be used during an import. Reading a file is harmless then, and so is making a
/// logger or a router.
const DANGEROUS: &str = "fs fs-extra child_process execa shelljs rimraf net http https dgram tls cluster worker_threads \
    axios node-fetch fetch setInterval";
const READERS: [&str; 5] = ["read", "exists", "stat", "createServer", "Agent"];
const MAX_HOPS: usize = 4;

/// Which hazards to look for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum HazardLevel {
    /// Side effects, and whatever makes a result differ from run to run.
    Any,
    /// Only the use of files, processes and the network.
    Danger,
}

/// Why the definition, or what it leads to, may not be called.
pub(super) fn of(module: &Module, name: &str) -> Option<String> {
    reached_from(module, name, HazardLevel::Any, 0)
}

/// Why the module, with those that it imports, may not even be imported.
pub(super) fn on_import(module: &Module, seen: &mut BTreeSet<String>) -> Option<String> {
    if !seen.insert(module.path.to_string()) {
        return None;
    }
    let is_deferred = |outer: Node| {
        let caller = ancestors(outer).find(|outer| outer.kind() != "parenthesized_expression");
        let is_called_at_once = caller.is_some_and(|caller| caller.kind() == "call_expression");
        matches!(outer.kind(), "class_body" | "method_definition") || is_function_or_method(outer) && !is_called_at_once
    };
    let calls = module.parsed.nodes_of_kind("call_expression").filter(|call| !ancestors(*call).any(is_deferred));
    let hazard = calls.filter_map(|call| call.child_by_field_name("function")).find_map(|callee| {
        let (text, root) = (module.parsed.of(callee), root_of(callee).map_or("", |root| module.parsed.of(root)));
        let last = text.rsplit('.').next().unwrap_or_default();
        let is_harmless = text == "require" || READERS.iter().any(|start| last.starts_with(start));
        let is_required = descendants(callee).any(|part| requires_danger(module, part));
        let is_dangerous = matches!(last, "listen" | "connect")
            || !is_harmless && (is_required || reached_from(module, root, HazardLevel::Danger, 0).is_some());
        is_dangerous.then(|| format!("importing {} calls {}", module.path.name(), crate::syntax::shortened(text, 40)))
    });
    hazard.or_else(|| module.specifiers.iter().find_map(|from| module.visit(from, |other| on_import(other, seen))?))
}

fn reached_from(module: &Module, name: &str, level: HazardLevel, hops: usize) -> Option<String> {
    let (parsed, mut seen, mut open) = (module.parsed, BTreeSet::from([name]), vec![name]);
    while let Some(name) = open.pop() {
        let sources = if module.bindings.contains_key(name) { Vec::new() } else { sources_of(module, name) };
        let hazard = match module.bindings.get(name) {
            Some((from, export)) => imported(module, from, export, level, hops),
            None if !sources.is_empty() => None,
            None if level == HazardLevel::Danger => has(DANGEROUS, name).then(|| name.to_owned()),
            None => (!has(HARMLESS_GLOBALS, name) && name != "Date").then(|| format!("it uses {name}")),
        };
        if hazard.is_some() {
            return hazard;
        }
        for node in sources.into_iter().flat_map(descendants) {
            if let Some(hazard) = nondeterminism(module, node).filter(|_| level == HazardLevel::Any) {
                return Some(hazard);
            }
            if requires_danger(module, node) {
                return Some(format!("it uses {}", parsed.of(node)));
            }
            let is_a_use = matches!(node.kind(), "identifier" | "shorthand_property_identifier")
                && !ancestors(node).any(|outer| outer.kind() == "type_annotation");
            let used = parsed.of(node);
            let is_new = !["module", "exports"].contains(&used) && !seen.contains(used);
            if is_a_use && is_new && !is_local_in_js(parsed, used, node) {
                seen.insert(used);
                open.push(used);
            }
        }
    }
    None
}

fn requires_danger(module: &Module, call: Node) -> bool {
    let named = module.parsed.field(call, "arguments").trim_matches(['(', ')', '"', '\'']).trim_start_matches("node:");
    module.parsed.field(call, "function") == "require" && has(DANGEROUS, named.split('/').next().unwrap_or_default())
}

/// All the code from which a name of the module's may get its value.
fn sources_of<'a>(module: &Module<'a>, name: &str) -> Vec<Node<'a>> {
    let parsed = module.parsed;
    let gives_a_value = |node: &Node<'a>| {
        let targets = match node.kind() {
            "variable_declarator" => {
                node.child_by_field_name("name").map(|name| bound_by(parsed, name)).unwrap_or_default()
            }
            "assignment_expression" => {
                Vec::from_iter(node.child_by_field_name("left").and_then(root_of).map(|root| parsed.of(root)))
            }
            _ => return false,
        };
        targets.contains(&name) && !is_local_in_js(parsed, name, *node)
    };
    let statements = parsed.top_level().into_iter().filter(|statement| parsed.of(*statement).contains(name));
    statements.flat_map(descendants).filter(gives_a_value).chain(module.definition(name)).collect()
}

fn imported(module: &Module, from: &str, name: &str, level: HazardLevel, hops: usize) -> Option<String> {
    let package = from.trim_start_matches("node:").split('/').next().unwrap_or_default();
    let is_nondeterministic =
        has(NONDETERMINISTIC, name) || has(NONDETERMINISTIC, from.rsplit('/').next().unwrap_or_default());
    if name.starts_with("type ") || from.ends_with(".json") || has(HARMLESS_PACKAGES, package) && !is_nondeterministic {
        return None;
    }
    let there = |other: &Module| match other.exports.get(name) {
        Some(local) if !other.is_common_js || name != "default" => reached_from(other, local, level, hops + 1),
        _ if other.exports.is_empty() || other.parsed.text.contains("export *") => {
            (level == HazardLevel::Any).then(|| format!("it may use anything of {from}"))
        }
        _ => other.exports.values().find_map(|local| reached_from(other, local, level, hops + 1)),
    };
    let visited = (hops < MAX_HOPS).then(|| module.visit(from, there)).flatten();
    visited.unwrap_or_else(|| (level == HazardLevel::Any || has(DANGEROUS, package)).then(|| format!("it uses {from}")))
}

/// Describes a use of the clock or of randomness, or a change to a variable of the module.
fn nondeterminism(module: &Module, node: Node) -> Option<String> {
    let (parsed, outer) = (module.parsed, node.parent()?);
    let changed = |target: Option<Node>| {
        let root = root_of(target?)?;
        let is_shared = ancestors(node).any(is_function_or_method) && !is_local_in_js(parsed, parsed.of(root), root);
        is_shared.then(|| format!("it changes {}", parsed.of(root)))
    };
    match node.kind() {
        "identifier" if parsed.of(node) == "Date" => {
            let is_given_a_time = outer.kind() == "new_expression" && !parts_of(outer, "arguments").is_empty();
            let is_deterministic = is_given_a_time
                || matches!(parsed.field(outer, "property"), "UTC" | "parse")
                || outer.kind() == "binary_expression";
            (!is_deterministic).then(|| "it reads the clock".to_owned())
        }
        "member_expression" if has(NONDETERMINISTIC, parsed.field(node, "property")) => {
            let owner = node.child_by_field_name("object").filter(|owner| owner.kind() == "identifier")?;
            (!is_local_in_js(parsed, parsed.of(owner), owner)).then(|| format!("it uses {}", parsed.of(node)))
        }
        "member_expression" if has(MUTATORS, parsed.field(node, "property")) && outer.kind() == "call_expression" => {
            changed(Some(node).filter(|member| !parsed.of(*member).contains('(')))
        }
        "assignment_expression" | "augmented_assignment_expression" => changed(node.child_by_field_name("left")),
        "update_expression" => changed(node.child_by_field_name("argument")),
        "import" | "meta_property" => Some("it uses import".into()),
        _ => None,
    }
}
