//! Recovers the readable parts of code that contains prose, has a syntax error, or is truncated.

use testcraft_domain::text::normalized;

use crate::parse;

const STARTS: [&str; 4] = ["def ", "async def ", "class ", "@"];

/// Returns the code without its broken parts, and the names of the tests in those parts.
pub(super) fn readable(code: &str) -> (String, Vec<String>) {
    let code = normalized(code) + "\n";
    if parses(&code) {
        return (code, Vec::new());
    }
    let (mut kept, mut lost) = (String::new(), Vec::new());
    for piece in pieces(&code, |line| !line.starts_with([' ', '\t', '\n', ')', ']', '}', '#'])) {
        let indentation = piece.lines().nth(1).map_or("", |line| &line[..line.len() - line.trim_start().len()]);
        let starts_member = |line: &str| line.strip_prefix(indentation).is_some_and(is_definition);
        let parts = if piece.starts_with("class ") { pieces(&piece, starts_member) } else { vec![piece.clone()] };
        let mut whole = String::new();
        for (index, part) in parts.iter().enumerate() {
            if (index == 0 && parts.len() > 1) || parses(&format!("{whole}{part}")) {
                whole += part;
            } else {
                lost.extend(part.split("def ").skip(1).filter(|rest| rest.starts_with("test")).map(name));
            }
        }
        kept.extend(Some(whole).filter(|whole| parses(whole)));
    }
    (kept, lost)
}

/// Splits the code before each line that `starts` accepts, unless that line follows a decorator or is inside a string.
fn pieces(code: &str, starts: impl Fn(&str) -> bool) -> Vec<String> {
    let (mut found, mut is_decorated): (Vec<String>, bool) = (Vec::new(), false);
    for line in code.split_inclusive('\n') {
        let is_in_string = found.last().is_some_and(|piece| piece.matches("\"\"\"").count() % 2 == 1);
        let cuts = starts(line) && (!is_in_string || is_definition(line));
        match found.last_mut().filter(|_| !cuts || is_decorated) {
            Some(piece) => *piece += line,
            None => found.push(line.to_owned()),
        }
        is_decorated = if cuts { line.trim_start().starts_with('@') } else { is_decorated };
    }
    found
}

fn is_definition(line: &str) -> bool {
    STARTS.iter().any(|start| line.starts_with(start))
}

fn name(rest: &str) -> String {
    rest.chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect()
}

/// Whether the code parses. tree-sitter accepts a header with no body, so that is checked separately.
fn parses(code: &str) -> bool {
    parse(code).is_some_and(|tree| !tree.root_node().has_error()) && !code.trim_end().ends_with(':')
}
