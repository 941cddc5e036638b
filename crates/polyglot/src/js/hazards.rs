//! Which functions may touch the world. Node.js has no hook that would tell afterwards, and users run tests unconfined,
//! so the engine calls only what it can see to be free of that.

use std::collections::BTreeSet;

use tree_sitter::Node;

use super::module::Module;
use crate::syntax::descendants;

const HARMFUL: &str = "fetch process require eval Function setTimeout setInterval setImmediate crypto performance window \
    document localStorage sessionStorage navigator XMLHttpRequest WebSocket Worker globalThis global Deno Bun";
const HARMLESS_PACKAGES: &str =
    "assert big.js buffer classnames clsx decimal.js lodash lodash-es path querystring ramda semver url util zod";
const MOST_HOPS: usize = 4;

/// Why the definition, or what it leads to, may not be called.
pub(super) fn of(module: &Module, name: &str, hops: usize) -> Option<String> {
    let (mut seen, mut open) = (BTreeSet::from([name]), vec![name]);
    while let Some(name) = open.pop() {
        if let Some((from, own)) = module.bindings.get(name) {
            let package = from.trim_start_matches("node:").split('/').next().unwrap_or_default();
            let is_harmless = own.starts_with("type ")
                || from.ends_with(".json")
                || HARMLESS_PACKAGES.split(' ').any(|known| known == package);
            let there = |other: &Module| match other.exports.get(own) {
                Some(local) if !other.is_common_js || own != "default" => of(other, local, hops + 1),
                _ if other.parsed.text.contains("export *") => Some(format!("it may use anything of {from}")),
                _ => other.exports.values().find_map(|local| of(other, local, hops + 1)),
            };
            let visited = (hops < MOST_HOPS && !is_harmless).then(|| module.visit(from, there)).flatten();
            if let Some(hazard) = visited.unwrap_or_else(|| (!is_harmless).then(|| format!("it uses {from}"))) {
                return Some(hazard);
            }
        }
        let Some(definition) = module.definition(name) else { continue };
        let locals = locals(module, definition);
        for node in descendants(definition) {
            if let Some(hazard) = hazard(module, node, &locals) {
                return Some(hazard);
            }
            let own = module.parsed.of(node);
            // A name that is also a local's is followed all the same, which errs on the safe side.
            open.extend(
                (matches!(node.kind(), "identifier" | "shorthand_property_identifier") && seen.insert(own))
                    .then_some(own),
            );
        }
    }
    None
}

fn hazard(module: &Module, node: Node, locals: &BTreeSet<&str>) -> Option<String> {
    let text = module.parsed.of(node);
    let is_harmful = match node.kind() {
        "identifier" => {
            HARMFUL.split(' ').any(|own| own == text) && !locals.contains(text) && module.definition(text).is_none()
        }
        "member_expression" => matches!(text, "Date.now" | "Math.random"),
        "new_expression" => matches!(text, "new Date()" | "new Date"),
        "import" => true,
        "assignment_expression" | "augmented_assignment_expression" | "update_expression" => {
            let root = text
                .trim_start_matches(['+', '-'])
                .split(|c: char| !c.is_alphanumeric() && c != '_' && c != '$')
                .next()?;
            return (module.definition(root).is_some() && !locals.contains(root)).then(|| format!("it changes {root}"));
        }
        _ => false,
    };
    is_harmful.then(|| format!("it uses {text}"))
}

fn locals<'a>(module: &Module<'a>, definition: Node<'a>) -> BTreeSet<&'a str> {
    let declared = |node: Node<'a>| match node.kind() {
        "variable_declarator" => node.child_by_field_name("name"),
        "required_parameter" | "optional_parameter" => node.child_by_field_name("pattern"),
        "arrow_function" => node.child_by_field_name("parameter"),
        _ => None,
    };
    descendants(definition).filter_map(declared).flat_map(|pattern| module.parsed.names_in(pattern)).collect()
}
