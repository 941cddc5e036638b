//! Reads the outline of a Python module, and rejects files that are too large or too deeply nested.

use testcraft_domain::ModuleError;
use testcraft_domain::text::decode_python;
use tree_sitter::Node;

use crate::python::{Definition, Outline};
use crate::{children, from_import, line, parse, text, walk};

pub(crate) const LARGEST_SOURCE: usize = 2 << 20;
/// The limit on the depth of a syntax tree. Each term of a long sum adds one level.
pub(crate) const DEEPEST_TREE: usize = 400;

pub fn outline(source: &[u8]) -> Result<Outline, ModuleError> {
    if source.len() > LARGEST_SOURCE {
        return Err(ModuleError::TooLarge { limit: LARGEST_SOURCE });
    }
    // Python treats lone carriage returns as line ends, but tree-sitter does not.
    if source.trim_ascii().contains(&b'\r') && !source.trim_ascii().contains(&b'\n') {
        return Err(ModuleError::OldLineEnds);
    }
    let (source, mut outline) = (decode_python(source), Outline::default());
    let Some(tree) = parse(&source) else { return Ok(outline) };
    let mut too_deep = None;
    walk(tree.root_node(), |node, depth| {
        too_deep = too_deep.or((depth > DEEPEST_TREE).then(|| line(node)));
        note_imports(node, &source, &mut outline);
        too_deep.is_none()
    });
    if let Some(line) = too_deep {
        return Err(ModuleError::TooDeep { limit: DEEPEST_TREE, line });
    }
    outline.is_broken = tree.root_node().has_error();
    note_definitions(tree.root_node(), "", &source, &mut outline.definitions);
    Ok(outline)
}

fn note_imports(node: Node, source: &str, outline: &mut Outline) {
    let unaliased = |name: &str| name.split_whitespace().next().unwrap_or_default().to_owned();
    match (node.kind(), from_import(node, source)) {
        (_, Some((module, _))) if module.starts_with('.') => outline.has_relative_import = true,
        (_, Some((module, names))) => {
            outline.imports.push(module.to_owned());
            outline.imports.extend(names.into_iter().map(|name| format!("{module}.{}", unaliased(name))));
        }
        ("import_statement", _) => {
            outline.imports.extend(children(node).into_iter().map(|name| unaliased(text(name, source))))
        }
        ("call" | "assignment" | "augmented_assignment", _) => {
            let target = node.named_child(0).map_or("", |target| text(target, source));
            outline.edits_sys_path |=
                target == "sys.path" || target.starts_with("sys.path.") || target.starts_with("sys.path[");
        }
        _ => {}
    }
}

/// Collects definitions, including those under `if` and `try`, but not those inside functions.
fn note_definitions(node: Node, owner: &str, source: &str, found: &mut Vec<Definition>) {
    for child in children(node) {
        let is_class = child.kind() == "class_definition";
        let name = child.child_by_field_name("name");
        if let Some(name) = name.filter(|_| is_class || child.kind() == "function_definition") {
            let name = format!("{owner}{}", text(name, source));
            let first = if node.kind() == "decorated_definition" { line(node) } else { line(child) };
            found.push(Definition { name: name.clone(), lines: first..=child.end_position().row as u32 + 1 });
            if is_class {
                note_definitions(child, &format!("{name}."), source, found);
            }
        } else if holds_definitions(child) {
            note_definitions(child, owner, source, found);
        }
    }
}

pub(crate) fn holds_definitions(node: Node) -> bool {
    ["statement", "clause", "block", "definition", "ERROR"].iter().any(|end| node.kind().ends_with(end))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const SOURCE: &str = "import os.path as p\nfrom a.b import c as d\n\nclass Café:\n\t@property\n\tdef size[T](self): ...\n\n\
                          if p:\n\tdef total():\n\t\tdef inner(): ...\n";

    #[test]
    fn finds_definitions_and_imports_however_the_file_is_saved() {
        for source in [SOURCE.to_owned(), format!("\u{feff}{}", SOURCE.replace('\n', "\r\n"))] {
            let outline = outline(source.as_bytes()).unwrap();
            let definitions: Vec<_> = outline.definitions.iter().map(|d| (d.name.as_str(), d.lines.clone())).collect();
            assert_eq!(definitions, [("Café", 4..=6), ("Café.size", 5..=6), ("total", 9..=10)]);
            assert_eq!(outline.imports, ["os.path", "a.b", "a.b.c"]);
            assert!(!outline.has_relative_import && !outline.edits_sys_path && !outline.is_broken);
        }
    }

    #[test]
    fn notices_ways_around_the_canonical_import() {
        let outline = outline(b"import sys\nsys.path.insert(0, 'src')\nfrom . import a\n").unwrap();
        assert!(outline.has_relative_import && outline.edits_sys_path);
    }

    #[test]
    fn refuses_what_is_past_the_limits() {
        assert_eq!(outline(&vec![b'#'; LARGEST_SOURCE + 1]), Err(ModuleError::TooLarge { limit: LARGEST_SOURCE }));
        let nested = format!("\nx = {}{}", "[".repeat(50_000), "]".repeat(50_000));
        assert_eq!(outline(nested.as_bytes()), Err(ModuleError::TooDeep { limit: DEEPEST_TREE, line: 2 }));
    }

    #[test]
    fn names_line_ends_that_it_would_misread() {
        assert_eq!(outline(b"# one\rdef f():\r    pass\r\n"), Err(ModuleError::OldLineEnds));
        assert_eq!(outline(b"def f(): pass\r\n").unwrap().definitions.len(), 1);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn damage_after_a_function_does_not_hide_it(noise in proptest::collection::vec(any::<u8>(), 0..60)) {
            let source = [b"def total():\n    return 1\n\n\nx = 1\n", &noise[..]].concat();
            prop_assert_eq!(&outline(&source).unwrap().definitions[0].name, "total");
        }
    }
}
