//! Draws the map as a Mermaid flowchart. If that would exceed Mermaid's default limit, files are grouped by folder.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_domain::RepoPath;
use testcraft_map::model::ProjectMap;

const MAX_EDGES: usize = 400;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Code(String),
    Endpoint(String),
    Table(String),
    Event(String),
    Context(String),
}

type Edge = (Part, &'static str, Part);

pub(crate) fn diagram(map: &ProjectMap, shows_all: bool) -> String {
    let deepest = map.files.keys().map(|path| path.parts().count()).max().unwrap_or_default();
    let (mut depth, mut edges) = (usize::MAX, edges(map, usize::MAX));
    for shallower in (1..deepest).rev().filter(|_| !shows_all) {
        if edges.len() > MAX_EDGES {
            (depth, edges) = (shallower, self::edges(map, shallower));
        }
    }
    let is_crowded = edges.len() > MAX_EDGES && !shows_all;
    edges.retain(|(from, _, to)| !is_crowded || matches!((from, to), (Part::Code(_), Part::Code(_))));
    let alone = map.files.keys().map(|path| code(path, depth)).filter(|_| map.files.len() <= MAX_EDGES);
    let parts: BTreeSet<Part> =
        edges.iter().flat_map(|(from, _, to)| [from.clone(), to.clone()]).chain(alone).collect();
    let numbers: BTreeMap<&Part, usize> = parts.iter().zip(0..).collect();
    let mut lines = vec!["flowchart LR".to_owned()];
    lines.extend((depth < deepest || is_crowded).then(|| "  %% Reduced to folders; --all draws everything.".into()));
    lines.extend(numbers.iter().map(|(part, number)| match part {
        Part::Code(name) => format!("  n{number}[{}]", label(name)),
        Part::Endpoint(name) => format!("  n{number}([{}])", label(name)),
        Part::Table(name) => format!("  n{number}[({})]", label(name)),
        Part::Event(name) => format!("  n{number}>{}]", label(name)),
        Part::Context(name) => format!("  n{number}{{{{{}}}}}", label(name)),
    }));
    lines.extend(edges.iter().map(|(from, verb, to)| match *verb {
        "" => format!("  n{} --> n{}", numbers[from], numbers[to]),
        verb => format!("  n{} -. {verb} .-> n{}", numbers[from], numbers[to]),
    }));
    lines.join("\n") + "\n"
}

/// The file, or its folder if that lies `depth` parts down.
fn code(path: &RepoPath, depth: usize) -> Part {
    let kept: Vec<&str> = path.parts().take(depth).collect();
    Part::Code(kept.join("/") + if kept.len() < path.parts().count() { "/" } else { "" })
}

fn edges(map: &ProjectMap, depth: usize) -> BTreeSet<Edge> {
    let (code, mut edges) = (|path: &RepoPath| code(path, depth), BTreeSet::new());
    for (path, file) in &map.files {
        edges.extend(file.imported().into_iter().map(|other| (code(path), "", code(other))));
    }
    for (endpoint, calls) in map.endpoints.iter().zip(map.callers()) {
        let endpoint_part = Part::Endpoint(format!("{} {}", endpoint.method, endpoint.path));
        edges.extend(calls.iter().map(|call| (code(&call.at.file), "calls", endpoint_part.clone())));
        edges.insert((endpoint_part, "served by", code(&endpoint.at.file)));
    }
    edges.extend(map.tables.iter().map(|table| (code(&table.at.file), "defines", Part::Table(table.name.clone()))));
    edges.extend(map.queries.iter().map(|query| (code(&query.at.file), "queries", Part::Table(query.table.clone()))));
    for event in &map.events {
        let event_part = Part::Event(event.name.clone());
        edges.extend(event.emitters.iter().map(|site| (code(&site.at.file), "emits", event_part.clone())));
        edges.extend(event.listeners.iter().map(|site| (event_part.clone(), "heard by", code(&site.at.file))));
    }
    for component in &map.components {
        edges.extend(component.uses.iter().map(|used| (code(&used.at.file), "renders", code(&component.at.file))));
    }
    for context in &map.contexts {
        let context_part = Part::Context(context.name.clone());
        edges.extend(context.providers.iter().map(|site| (code(&site.at.file), "provides", context_part.clone())));
        edges.extend(context.consumers.iter().map(|site| (context_part.clone(), "read by", code(&site.at.file))));
    }
    edges.retain(|(from, _, to)| from != to);
    edges
}

/// Quotes the text, and writes each character that Mermaid or HTML would act on as a numbered entity.
fn label(text: &str) -> String {
    let plain = |letter: char| match letter.is_alphanumeric() || " /._-:{}?*@".contains(letter) {
        true => letter.to_string(),
        false => format!("#{};", u32::from(letter)),
    };
    format!("\"{}\"", if text.is_empty() { " ".into() } else { text.chars().map(plain).collect::<String>() })
}
