//! Estimates what a coverage tool would count in a file that no test has loaded.

use testcraft_domain::{Block, FileTally, Language, LineBranches, RepoPath};
use tree_sitter::Node;

use crate::{line, parse_as, parse_file, statements, walk};

/// The kinds of node that hold no executable code.
const INERT: [&str; 8] = [
    "import_statement",
    "empty_statement",
    "ambient_declaration",
    "interface_declaration",
    "type_alias_declaration",
    "import_declaration",
    "const_declaration",
    "type_declaration",
];

pub fn uncovered(path: &RepoPath, source: &str) -> FileTally {
    let (mut tally, language) = (FileTally::default(), Language::of(path));
    let mut count = |line: u32| tally.blocks.push(Block::of_line(line, false));
    if language == Language::Python {
        statements::lines(source).iter().for_each(|lines| count(*lines.start()));
    } else if let Some(tree) = parse_file(path, source)
        .or_else(|| parse_as(&tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(), &scripts_of(source)))
    {
        walk(tree.root_node(), |node, depth| {
            if !INERT.contains(&node.kind()) && runs(node, depth, language) {
                count(line(node));
            }
            if language == Language::JavaScript && matches!(node.kind(), "if_statement" | "ternary_expression") {
                tally.forks.push(LineBranches { line: line(node), total: 2, covered: 0, taken: None });
            }
            !INERT.contains(&node.kind())
        });
    }
    tally.settle();
    tally
}

fn runs(node: Node, depth: usize, language: Language) -> bool {
    match node.kind() {
        // An exported declaration is counted separately, and a re-exported name runs nothing.
        "export_statement" => node.child_by_field_name("value").is_some(),
        "var_declaration" => depth > 1,
        "short_var_declaration" | "lexical_declaration" | "variable_declaration" => true,
        "arrow_function" => node.child_by_field_name("body").is_some_and(|body| body.kind() != "statement_block"),
        "ERROR" => language == Language::JavaScript,
        kind => kind.ends_with("_statement"),
    }
}

/// The `<script>` parts of a Vue or Svelte component, on their own lines.
fn scripts_of(component: &str) -> String {
    let mut is_inside = false;
    let lines = component.lines().map(|line| {
        is_inside &= !line.contains("</script>");
        let kept = if is_inside { line } else { "" };
        is_inside |= line.trim_start().starts_with("<script") && !line.contains("</script>");
        kept
    });
    Vec::from_iter(lines).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(name: &str, source: &str) -> Vec<u32> {
        uncovered(&RepoPath::new(name).unwrap(), source).blocks.iter().map(|block| block.line).collect()
    }

    #[test]
    fn only_statements_that_run_are_counted() {
        let script =
            "import a from 'a';\nexport function f(x) {\n  if (x) {\n    return a;\n  }\n}\nexport const g = 1;\n";
        assert_eq!(lines("a.js", script), [3, 4, 7]);
        assert_eq!(lines("a.go", "package a\n\nvar X = 1\n\nfunc f() int {\n\ty := 1\n\treturn y\n}\n"), [6, 7]);
        assert_eq!(lines("a.vue", "<template>\n  <p/>\n</template>\n<script setup>\nconst a = 1;\n</script>\n"), [5]);
        let types = "export type A = {\n  f: () => void;\n};\nexport interface B {\n  a: A;\n}\nexport * from './c';\n";
        assert_eq!(lines("a.ts", types), [0; 0]);
    }
}
