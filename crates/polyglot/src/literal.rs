//! Turns the literals that a probe prints into documents, so that long ones can be broken into lines.

use testcraft_render::layout::Doc;
use testcraft_render::{go, js};
use tree_sitter::Node;

use crate::syntax::{Dialect, Parsed, descendants, parts};

/// The document for one expression.
pub(crate) fn expression(dialect: Dialect, source: &str) -> Doc {
    Doc::concat(expressions(dialect, source))
}

/// The documents for expressions with commas between them. Source that cannot be parsed stays in one piece.
pub(crate) fn expressions(dialect: Dialect, source: &str) -> Vec<Doc> {
    let (wrapped, kind) = match dialect {
        Dialect::Go => (format!("var _ = T{{{source}}}\n"), "literal_value"),
        _ => (format!("[{source}]"), "array"),
    };
    let items = |parsed: Parsed| {
        let statement = parsed.top_level().pop().filter(|statement| !statement.has_error())?;
        let list = descendants(statement).find(|node| node.kind() == kind)?;
        Some(parts(list).into_iter().map(|item| document(&parsed, item)).collect())
    };
    Parsed::within_limits(dialect, &wrapped).ok().and_then(items).unwrap_or_else(|| vec![Doc::text(source)])
}

fn document(parsed: &Parsed, node: Node) -> Doc {
    let items = || parts(node).into_iter().map(|item| document(parsed, item));
    match node.kind() {
        "literal_value" => go::literal("", items()),
        "argument_list" => go::call("", items()),
        "array" => js::array(items()),
        "object" => js::braces(items()),
        "arguments" => js::call("", items()),
        _ => {
            let (mut pieces, mut done) = (Vec::new(), node.start_byte());
            for part in parts(node) {
                pieces.extend([Doc::text(&parsed.text[done..part.start_byte()]), document(parsed, part)]);
                done = part.end_byte();
            }
            Doc::concat(pieces).then(&parsed.text[done..node.end_byte()])
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_stays_as_it_was() {
        for (dialect, source) in [
            (Dialect::Go, r#"map[string][]*P{"a, (b": {{X: -1.5, At: time.Duration(3)}}, `"`: nil}"#),
            (Dialect::Go, "(*int)(nil)"),
            (Dialect::JavaScript, r#"{ "a\", [b": new Map([[1, {}]]), c: [undefined, -Infinity] }"#),
            (Dialect::JavaScript, "{ cut: [1"),
        ] {
            assert_eq!(expression(dialect, source).flat(), source);
        }
    }

    #[test]
    fn only_the_outermost_commas_part_expressions() {
        let flat = |source| Vec::from_iter(expressions(Dialect::JavaScript, source).iter().map(Doc::flat));
        assert_eq!(flat(r#""a, b", [1, 2]"#), [r#""a, b""#, "[1, 2]"]);
        assert_eq!(flat(""), [""; 0]);
    }
}
