//! Divides a Python file into the parts that can change apart: each function, and each statement that an import runs.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use testcraft_conventions::{is_identifier, is_standard_module};
use testcraft_domain::{Secrets, digest};
use tree_sitter::Node;

use crate::outline::{DEEPEST_TREE, LARGEST_SOURCE, holds_definitions};
use crate::python::{head, tail};
use crate::{children, definition, imports, line, lines, parse, text, walk};

/// Decorators that only bind a function. Any other may register it, or read its signature.
const PLAIN_DECORATORS: [&str; 14] = [
    "abstractmethod",
    "asynccontextmanager",
    "cache",
    "cached_property",
    "classmethod",
    "contextmanager",
    "dataclass",
    "deleter",
    "lru_cache",
    "overload",
    "override",
    "property",
    "setter",
    "staticmethod",
];
/// Parts of the names of decorators under which a call need not run the function's own lines.
const HIDING_DECORATORS: [&str; 7] = ["cache", "memo", "once", "singleton", "jit", "vectorize", "script"];
/// Names by which code loads a module that no import statement shows.
const LOADERS: [&str; 14] = [
    "SourceFileLoader",
    "__import__",
    "alembic",
    "autodiscover_tasks",
    "django",
    "entry_points",
    "exec",
    "import_module",
    "import_string",
    "lazy_loader",
    "pkgutil",
    "pytester",
    "runpy",
    "spec_from_file_location",
];
const STARTERS: [&str; 3] = ["subprocess", "pexpect", "system"];
/// Calls that leave nothing changed for other test files.
const HARMLESS_CALLS: [&str; 4] = ["pytest.", "sys.path.", "__all__.", "print("];
const BUILT_IN_BASES: [&str; 9] =
    ["object", "Exception", "ValueError", "TypeError", "dict", "list", "str", "int", "tuple"];

/// The parts of one file. One that cannot be parsed is a single declaration.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Shape {
    pub digest: String,
    /// The outermost functions, in order.
    pub functions: Vec<FunctionShape>,
    pub declarations: Vec<Declaration>,
    /// The names that it imports anywhere, as written, and the strings that may name a module.
    pub imports: Vec<String>,
    pub loads_by_name: bool,
    pub starts_programs: bool,
    /// Importing it may add to a registry elsewhere, through a decorator or a base class.
    pub registers: bool,
    /// The [`variable_key`] of each word that may name an environment variable, or start such a name.
    pub variables: BTreeSet<String>,
    /// Its text spells out a secret. The shape itself holds none.
    pub has_secret: bool,
}

/// A function whose body has lines of its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FunctionShape {
    pub name: String,
    /// Of its name and its exact text, so it also stands for the layout of its lines.
    pub digest: String,
    /// With its decorators.
    pub lines: RangeInclusive<u32>,
    pub body_start: u32,
    /// A decorator may answer a call without running the body, from a cache or from compiled code.
    pub is_hidden: bool,
    /// It keeps what it has worked out, so that a later call takes a shorter way.
    pub remembers: bool,
}

/// Something that runs on import. A function's body is no part of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Declaration {
    /// The name that it binds, such as `LIMIT` or `Cart.total`; empty if it has none.
    pub name: String,
    /// Of its tokens, without comments and layout.
    pub digest: String,
    pub lines: RangeInclusive<u32>,
    pub kind: DeclarationKind,
}

/// What adding a declaration can do to code that does not name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DeclarationKind {
    /// Nothing.
    Inert,
    /// It may load another module.
    Import,
    /// It may change what its own module does.
    Binding,
    /// It may change anything.
    Effect,
}

struct Reader<'a> {
    source: &'a str,
    shape: Shape,
    /// The local names of what it imports from the standard library.
    standard: BTreeSet<String>,
}

pub fn shape(source: &str) -> Shape {
    let imports = imports::skim(source);
    let shape = Shape { digest: digest(&[source.as_bytes()]), imports, ..Shape::default() };
    let mut reader = Reader { source, shape, standard: BTreeSet::new() };
    // Python also ends a line at a lone carriage return, so its numbers would differ.
    let is_readable = source.len() <= LARGEST_SOURCE && source.matches('\r').count() == source.matches("\r\n").count();
    let tree = is_readable.then(|| parse(source)).flatten().filter(|tree| !tree.root_node().has_error());
    match tree.filter(|tree| reader.read_words(tree.root_node())) {
        Some(tree) => reader.read_block(tree.root_node(), None),
        None => {
            let (name, digest) = (String::new(), reader.shape.digest.clone());
            reader.shape.declarations.push(Declaration {
                name,
                digest,
                lines: 1..=u32::MAX,
                kind: DeclarationKind::Binding,
            });
            reader.shape.loads_by_name |= LOADERS.iter().any(|name| source.contains(name));
        }
    }
    let mut secrets = Secrets::default();
    secrets.learn(source);
    reader.shape.has_secret = secrets.count_in(source) > 0;
    reader.shape.imports.retain(|name| secrets.count_in(name) == 0);
    reader.shape
}

/// Stands for a word that may be a secret, and is too short to give it away.
pub fn variable_key(word: &str) -> String {
    format!("{:.6}", digest(&[word.to_uppercase().as_bytes()]))
}

impl Shape {
    /// The function whose body holds the line.
    pub fn function_at(&self, line: u32) -> Option<&FunctionShape> {
        let function = self.functions.get(self.functions.partition_point(|function| *function.lines.end() < line))?;
        (function.body_start <= line).then_some(function)
    }

    pub fn has_effects(&self) -> bool {
        self.declarations.iter().any(|declaration| declaration.kind == DeclarationKind::Effect)
    }
}

impl Reader<'_> {
    /// Notes what the names and strings say. False if the tree is too deep to be read.
    fn read_words(&mut self, root: Node) -> bool {
        let (source, shape, mut is_shallow) = (self.source, &mut self.shape, true);
        let has_settings = source.contains("BaseSettings");
        let names_modules = ["pytest_plugins", "importorskip"].iter().any(|word| source.contains(word));
        walk(root, |node, depth| {
            let word = text(node, source);
            match node.kind() {
                "identifier" => {
                    shape.loads_by_name |= LOADERS.contains(&word);
                    shape.starts_programs |= STARTERS.contains(&word);
                    shape.variables.extend(has_settings.then(|| variable_key(word)));
                }
                "string_content" if word.len() < 200 => {
                    let module = word.split(':').next().unwrap_or_default();
                    if (names_modules || word.contains(['.', ':'])) && module.split('.').all(is_identifier) {
                        shape.imports.push(module.to_owned());
                    }
                    let is_in_capitals = word.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
                    shape
                        .variables
                        .extend((is_in_capitals && word.len() > 1 || has_settings).then(|| variable_key(word)));
                }
                _ => {}
            }
            is_shallow &= depth <= DEEPEST_TREE;
            is_shallow
        });
        shape.loads_by_name |= shape.starts_programs && source.contains("sys.executable");
        shape.imports.sort();
        shape.imports.dedup();
        is_shallow
    }

    /// `class` is the one whose body this is, with whether it has bases.
    fn read_block(&mut self, block: Node, class: Option<(&str, bool)>) {
        let prefix = class.map(|(name, _)| format!("{name}.")).unwrap_or_default();
        let of_member = |kind| if class.is_some() { DeclarationKind::Binding } else { kind };
        for statement in children(block).into_iter().filter(|node| node.kind() != "comment") {
            let (inner, bound) = (definition(statement), imports::bindings(statement, self.source));
            let name = inner.child_by_field_name("name").map(|name| format!("{prefix}{}", text(name, self.source)));
            match (inner.kind(), name) {
                ("function_definition", Some(name)) => self.read_function(statement, name, class),
                ("class_definition", Some(name)) => self.read_class(statement, name, of_member(DeclarationKind::Inert)),
                _ if !bound.is_empty() => {
                    for binding in bound {
                        let (local, is_star) = (binding.local().to_owned(), binding.local() == "*");
                        self.standard.extend(is_standard_module(head(&binding.module)).then(|| local.clone()));
                        let kind = if is_star { DeclarationKind::Binding } else { of_member(DeclarationKind::Import) };
                        // `import a.b` binds `a` again, to the same package.
                        let is_submodule = binding.name.is_none() && binding.alias.is_none();
                        let name = if is_submodule { binding.module.clone() } else { local };
                        self.declare(format!("{prefix}{name}"), &binding.statement(), statement, kind);
                    }
                }
                _ => self.read_statement(statement, &prefix, of_member(DeclarationKind::Inert)),
            }
        }
    }

    fn read_function(&mut self, node: Node, name: String, class: Option<(&str, bool)>) {
        let is_plain = self.has_plain_decorators(node);
        // A base class or a library may look for a public method, and Python for a special one.
        let is_special = tail(&name).ends_with("__");
        let is_sought = is_special || class.is_some_and(|(_, has_bases)| has_bases && !tail(&name).starts_with('_'));
        let kind = if is_plain && !is_sought { DeclarationKind::Inert } else { DeclarationKind::Binding };
        let has_body = self.add_function(node, &name);
        let header = match is_plain && has_body {
            true => self.decorators(node).filter(|name| PLAIN_DECORATORS.contains(&tail(name))).collect(),
            false => self.tokens(node),
        };
        self.shape.registers |= !is_plain;
        self.declare(name, &header, node, kind);
    }

    /// False if its body shares a line with its signature.
    fn add_function(&mut self, node: Node, name: &str) -> bool {
        let Some(body) = own_body(definition(node)) else { return false };
        let (written, functions) = (text(node, self.source), &self.shape.functions);
        let repeats = functions.iter().filter(|earlier| earlier.name == name).count();
        let hides = |decorator: &str| {
            let name = tail(decorator).to_lowercase();
            HIDING_DECORATORS.iter().any(|part| name.contains(part))
        };
        let stores = |line: &str| {
            let target = line.split_once("] = ").and_then(|(target, _)| target.split('[').next()).unwrap_or_default();
            let field = line.trim_start().split_once(" = ").map(|(field, _)| field);
            let is_set_once =
                field.filter(|field| field.starts_with("self.") || field.starts_with("cls.")).is_some_and(|field| {
                    let guards = [format!("{field} is None"), format!("{field} is not None"), format!("not {field}")];
                    guards
                        .iter()
                        .map(String::as_str)
                        .chain(["hasattr(", "AttributeError"])
                        .any(|guard| written.contains(guard))
                });
            is_set_once
                || line.trim_start().starts_with("global ")
                || ["cache", "memo"].iter().any(|part| target.to_lowercase().contains(part))
        };
        let function = FunctionShape {
            name: name.to_owned(),
            digest: digest(&[name.as_bytes(), written.as_bytes(), &repeats.to_le_bytes()]),
            lines: lines(node),
            body_start: line(body),
            is_hidden: self.decorators(node).any(hides),
            remembers: written.lines().any(stores),
        };
        self.shape.functions.push(function);
        true
    }

    fn read_class(&mut self, node: Node, name: String, kind: DeclarationKind) {
        let class = definition(node);
        let bases = class.child_by_field_name("superclasses").map(children).unwrap_or_default();
        let is_known = |base: &Node| {
            let first = text(*base, self.source).split(['.', '[']).next().unwrap_or_default();
            BUILT_IN_BASES.contains(&first) || self.standard.contains(first)
        };
        let is_plain = self.has_plain_decorators(node) && bases.iter().all(is_known);
        let Some(body) = class.child_by_field_name("body") else { return };
        let header = self.source.get(node.start_byte()..body.start_byte()).unwrap_or_default();
        self.shape.registers |= !is_plain;
        let (digest, kind) =
            (digest(&[header.trim_end().as_bytes()]), if is_plain { kind } else { DeclarationKind::Binding });
        self.shape.declarations.push(Declaration { name: name.clone(), digest, lines: line(node)..=line(class), kind });
        self.read_block(body, Some((&name, !bases.is_empty())));
    }

    fn read_statement(&mut self, node: Node, prefix: &str, of_a_name: DeclarationKind) {
        let assignment = node.named_child(0).filter(|first| first.kind() == "assignment");
        let target =
            assignment.and_then(|each| each.child_by_field_name("left")).filter(|left| left.kind() == "identifier");
        let value = assignment.and_then(|each| each.child_by_field_name("right"));
        match (target.map(|name| text(name, self.source)), value) {
            (Some("__all__"), Some(names)) if matches!(names.kind(), "list" | "tuple") => {
                for name in children(names).into_iter().filter(|name| name.kind() != "comment") {
                    let name = text(name, self.source).trim_matches(['"', '\'']);
                    self.declare(format!("__all__ {name}"), "", node, DeclarationKind::Inert);
                }
            }
            (Some("pytest_plugins"), _) => {
                self.declare(String::new(), &self.tokens(node), node, DeclarationKind::Effect)
            }
            (Some(name), _) => {
                let kind = if name.ends_with("__") { DeclarationKind::Binding } else { of_a_name };
                self.declare(format!("{prefix}{name}"), &self.tokens(node), node, kind);
            }
            _ => {
                let has_effect = self.read_nested(node, prefix) && prefix.is_empty();
                let kind = if has_effect { DeclarationKind::Effect } else { DeclarationKind::Binding };
                self.declare(String::new(), &self.tokens(node), node, kind);
            }
        }
    }

    /// Adds the functions under an `if`, a `try` or the like, and says whether the statement has an effect.
    fn read_nested(&mut self, node: Node, prefix: &str) -> bool {
        let (inner, written) = (definition(node), text(node, self.source));
        let name = inner.child_by_field_name("name").map_or("", |name| text(name, self.source));
        let first = node.named_child(0).filter(|_| node.kind() == "expression_statement");
        match (inner.kind(), first.map(|first| (first.kind(), first.child_by_field_name("left")))) {
            ("function_definition", _) => {
                self.add_function(node, &format!("{prefix}{name}"));
                self.shape.registers |= !self.has_plain_decorators(node);
                false
            }
            ("class_definition", _) => {
                inner.child_by_field_name("body").map(|body| self.read_nested(body, &format!("{prefix}{name}.")));
                false
            }
            (_, Some(("call" | "await", _))) => !HARMLESS_CALLS.iter().any(|start| written.starts_with(start)),
            (_, Some((_, Some(target)))) => {
                matches!(target.kind(), "attribute" | "subscript") && !written.starts_with("sys.path")
            }
            ("delete_statement", _) => written.contains(['.', '[']),
            _ => {
                let is_for_a_script = written.starts_with("if __name__");
                let inside = children(node).into_iter().filter(|child| holds_definitions(*child));
                inside.fold(false, |has_effect, child| self.read_nested(child, prefix) | has_effect) && !is_for_a_script
            }
        }
    }

    fn declare(&mut self, name: String, content: &str, node: Node, kind: DeclarationKind) {
        self.shape.declarations.push(Declaration {
            name,
            digest: digest(&[content.as_bytes()]),
            lines: lines(node),
            kind,
        });
    }

    /// The dotted name of each, without its arguments.
    fn decorators<'a>(&'a self, node: Node<'a>) -> impl Iterator<Item = &'a str> {
        let all = children(node).into_iter().filter(|child| child.kind() == "decorator");
        all.map(|each| text(each, self.source)[1..].split(['(', '#']).next().unwrap_or_default().trim())
    }

    fn has_plain_decorators(&self, node: Node) -> bool {
        self.decorators(node).all(|name| PLAIN_DECORATORS.contains(&tail(name)) || name.starts_with("pytest.mark."))
    }

    /// Its code without comments, layout and the bodies of functions. A decorator may read a docstring, so those stay.
    fn tokens(&self, root: Node) -> String {
        let mut tokens = String::new();
        walk(root, |node, depth| {
            let is_a_body = node.kind() == "block"
                && node
                    .parent()
                    .is_some_and(|outer| outer.kind() == "function_definition" && own_body(outer).is_some());
            let docstring = || node.named_child(0)?.named_child(0).filter(|first| first.kind() == "string");
            let is_a_token = node.kind() == "string" || node.child_count() == 0 && node.kind() != "comment";
            let token = if is_a_body { docstring() } else { is_a_token.then_some(node) };
            tokens.extend(token.map(|token| format!("{depth} {}\n", text(token, self.source))));
            !is_a_body && !is_a_token
        });
        tokens
    }
}

/// A function's body, if that starts on a line of its own.
fn own_body(function: Node) -> Option<Node> {
    let colon = function.children(&mut function.walk()).find(|token| token.kind() == ":")?;
    function.child_by_field_name("body").filter(|body| line(*body) > line(colon))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const SOURCE: &str = "import os\nLIMIT = 3\n\nclass Cart(Base):\n    size = 1\n\n    @property\n    def total(self):\n        \
                          return 1\n\n@app.get('/é')\ndef page(id):\n    return id\n\nif os:\n    def fast():\n        pass\n";

    fn declared(source: &str) -> Vec<String> {
        shape(source).declarations.into_iter().map(|declaration| declaration.digest).collect()
    }

    #[test]
    fn a_function_is_known_by_its_own_text_wherever_it_moves() {
        let (before, after) =
            (shape(SOURCE), shape(&format!("# A note.\n{}", SOURCE.replace("return id", "return 2"))));
        let same = before.functions.iter().zip(&after.functions).map(|(a, b)| (a.name.as_str(), a.digest == b.digest));
        assert_eq!(Vec::from_iter(same), [("Cart.total", true), ("page", false), ("fast", true)]);
        assert_eq!([8, 9].map(|line| before.function_at(line).is_some()), [false, true]);
    }

    #[test]
    fn only_what_an_import_runs_is_declared() {
        for (old, new, is_declared) in [
            ("return 1", "return 2", false),
            ("total(self)", "total(cart)", false),
            ("pass", "return 3", false),
            ("LIMIT = 3", "LIMIT  =  3  # why", false),
            ("LIMIT = 3", "LIMIT = 4", true),
            ("size = 1", "size = 2", true),
            ("page(id)", "page(id: int)", true),
            ("'/é'", "'/\\té'", true),
            ("    @property\n", "", true),
        ] {
            assert_eq!(declared(SOURCE) != declared(&SOURCE.replace(old, new)), is_declared, "{new}");
        }
    }

    #[test]
    fn a_statement_has_an_effect_if_it_can_reach_beyond_its_module() {
        for (source, has_effects) in [
            ("os.environ['A'] = '1'\n", true),
            ("try:\n    time.sleep = f\nexcept E:\n    pass\n", true),
            ("configure()\n", true),
            ("pytest_plugins = ['a']\n", true),
            ("np = pytest.importorskip('numpy')\nsys.path.append('a')\n", false),
            ("if __name__ == '__main__':\n    main()\n", false),
            (SOURCE, false),
        ] {
            assert_eq!(shape(source).has_effects(), has_effects, "{source}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_text_has_a_shape_whose_functions_are_in_order(at in 0..SOURCE.len(), noise in "\\PC{0,12}") {
            let at = SOURCE.floor_char_boundary(at);
            let found = shape(&format!("{}{noise}{}", &SOURCE[..at], &SOURCE[at..]));
            prop_assert!(!found.declarations.is_empty());
            prop_assert!(found.functions.is_sorted_by(|a, b| a.lines.end() < b.lines.start()));
        }
    }
}
