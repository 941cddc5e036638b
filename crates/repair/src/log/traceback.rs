//! Reads one failure's traceback, in pytest's long, short, line or native style.

use testcraft_domain::{ErrorDetails, Frame};

use super::paths::{Paths, library_module};
use crate::pattern;
use crate::python::last_part;
use crate::syntax::{Node, Tree};

/// How many chained exceptions are kept. Dropping a longer chain could overflow the stack.
const MAX_CAUSES: usize = 20;

pub(super) fn details(text: &str, paths: &Paths) -> ErrorDetails {
    let link = pattern!(
        r"(?m)^(?:E\s+)?(?:During handling of the above exception|The above exception was the direct cause).*$"
    );
    let parts: Vec<&str> = link.split(text).collect();
    let kept = &parts[parts.len().saturating_sub(MAX_CAUSES)..];
    let exceptions = kept.iter().map(|part| exception(part, paths));
    let chained = exceptions.reduce(|cause, effect| ErrorDetails { cause: Some(Box::new(cause)), ..effect });
    ErrorDetails { trace: text.trim_matches('\n').to_owned(), ..chained.unwrap_or_default() }
}

fn exception(text: &str, paths: &Paths) -> ErrorDetails {
    let mut details = ErrorDetails::default();
    let (mut marked, mut plain, mut function, mut named) = (Vec::new(), Vec::new(), None, "");
    let native = pattern!(r#"^(?:E)?[\s|]+File "(?<path>.+)", line (?<line>\d+)(?:, in (?<function>\S+))?"#);
    let located = pattern!(
        r"^(?<path>[^\s>E].*?\.py|E\S.*?\.py|<frozen [\w.]+>):(?<line>\d+):(?: in (?<function>\S+)| (?<name>\w+))? *$"
    );
    let fixture = pattern!(r"^file (?<path>.+\.py), line (?<line>\d+)$");
    for line in text.lines() {
        if let Some(found) = [native, located, fixture].iter().find_map(|pattern| pattern.captures(line)) {
            let name = found.name("function").map(|name| name.as_str()).or(function.take()).unwrap_or("<module>");
            let written = found["path"].replace('\\', "/");
            let path = paths.find(&written);
            details.raised_in = path.is_none().then(|| module_of(&written)).flatten();
            let line = found["line"].parse().unwrap_or(0);
            details.frames.extend(path.map(|path| Frame { path, line, function: name.into() }));
            named = found.name("name").map_or(named, |name| name.as_str());
            plain.clear();
        } else if let Some(rest) = line.strip_prefix('E').filter(|rest| rest.is_empty() || rest.starts_with("  ")) {
            marked.push(rest);
        } else if let Some(found) = pattern!(r"^[> ] +(?:async )?def (\w+)").captures(line) {
            function = function.or(found.get(1).map(|name| name.as_str()));
        } else if !plain.is_empty() || !line.is_empty() && !line.starts_with(' ') {
            plain.push(line);
        }
    }
    // A syntax error shows its source before its name.
    let lines = if marked.is_empty() { plain } else { marked };
    let start =
        lines.iter().position(|line| pattern!(r"^\s*(?:Syntax|Indentation|Tab)Error: ").is_match(line)).unwrap_or(0);
    let margin = lines.get(start).map_or(0, |line| line.len() - line.trim_start_matches(' ').len());
    let lines: Vec<&str> =
        lines[start..].iter().map(|line| line.strip_prefix(&" ".repeat(margin)).unwrap_or(line)).collect();
    let said = from_message(lines.join("\n").trim());
    let name = if said.name.is_empty() { named.to_owned() } else { said.name.clone() };
    ErrorDetails { name, frames: details.frames, raised_in: details.raised_in, ..said }
}

fn module_of(path: &str) -> Option<String> {
    let frozen = path.strip_prefix("<frozen ").and_then(|name| name.strip_suffix('>'));
    Some(frozen.or(library_module(path))?.trim_end_matches(".py").trim_end_matches("/__init__").replace('/', "."))
}

/// Reads `Name: message`, or a bare `assert ...`.
pub(super) fn from_message(text: &str) -> ErrorDetails {
    let (name, message) = match pattern!(r"(?s)^([A-Za-z_][\w.<>]*)(?:: ?(.*))?$").captures(text) {
        Some(found) => (last_part(&found[1]).to_owned(), found.get(2).map_or("", |message| message.as_str())),
        None if text.starts_with("assert ") => ("AssertionError".to_owned(), text),
        None if text.starts_with("fixture '") => ("FixtureLookupError".to_owned(), text),
        None => (String::new(), text),
    };
    let compared = if name == "AssertionError" { compared(message) } else { None };
    ErrorDetails { name, message: message.to_owned(), compared, ..ErrorDetails::default() }
}

/// The two sides of a failed comparison, unless the log has shortened them or they are not Python.
fn compared(message: &str) -> Option<(String, String)> {
    let (text, operator) = match message.lines().find_map(|line| line.strip_prefix("assert ")) {
        Some(asserted) => (asserted, "=="),
        None => (pattern!(r"^\w+ differ: | : .*$").split(message.lines().next()?).find(|part| !part.is_empty())?, "!="),
    };
    let parsed = Tree::parse(&pattern!(r" ± [\d.e+-]+").replace(text, ""));
    let (left, found, right) = parsed.expression().and_then(Node::comparison)?;
    (found == operator && !text.contains("...") && !text.contains(" chars]"))
        .then(|| (left.text().to_owned(), right.text().to_owned()))
}
