//! Reads the JSON and YAML documents that users write.

use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;

/// Why a document could not be read, and where.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{message}", if field.is_empty() { String::new() } else { format!("{}: ", field.join(".")) })]
pub struct DocumentError {
    /// The keys and indexes that lead to the invalid value.
    pub field: Vec<String>,
    /// What is wrong, including the line number.
    pub message: String,
}

/// Reads the text as JSON if it starts with `{`, and otherwise as YAML.
pub fn read_document<T: DeserializeOwned>(text: &str) -> Result<T, DocumentError> {
    let text = crate::text::without_bom(text);
    let unfit = match text.trim_start() {
        "" => Some("it is empty"),
        start if start.starts_with("```") => Some("it starts with a Markdown fence; remove the lines with ```"),
        start if start.starts_with("//") || start.starts_with("/*") => {
            Some("it starts with a comment, and JSON has none")
        }
        _ => None,
    };
    if let Some(message) = unfit {
        return Err(DocumentError { field: Vec::new(), message: message.into() });
    }
    let mut track = serde_path_to_error::Track::new();
    let read = if text.trim_start().starts_with('{') {
        let mut json = serde_json::Deserializer::from_str(text);
        let value = T::deserialize(serde_path_to_error::Deserializer::new(&mut json, &mut track));
        value.and_then(|value| json.end().map(|()| value)).map_err(|error| error.to_string())
    } else {
        let options = serde_saphyr::options! { with_snippet: false, strict_booleans: true };
        serde_saphyr::with_deserializer_from_str_with_options(text, options, |yaml| {
            T::deserialize(serde_path_to_error::Deserializer::new(yaml, &mut track))
        })
        .map_err(|error| error.to_string())
    };
    read.map_err(|message| {
        let path = track.path();
        let known = path.iter().filter(|segment| !matches!(segment, Segment::Unknown));
        let name = |segment: &Segment| match segment {
            Segment::Seq { index } => index.to_string(),
            other => other.to_string(),
        };
        DocumentError { field: known.map(name).collect(), message: reworded(message, text) }
    })
}

/// Rewords a parser's message for users: it replaces Rust's type names, and points out no-break spaces.
fn reworded(message: String, text: &str) -> String {
    let mut message = message.replace("cannot deserialize null into string; use Option<String>", "it has no value");
    if let Some(breach) = message.strip_prefix("budget breached: ") {
        let (limit, place) = breach.split_once(" at line ").unwrap_or((breach, ""));
        let is_deep = limit.starts_with("Depth");
        let problem = if is_deep { "it nests too deeply" } else { "it is too large, with its aliases spelled out" };
        message = if place.is_empty() { problem.to_owned() } else { format!("{problem}, at line {place}") };
    }
    for (kind, range) in [("u8", " up to 255"), ("u16", " up to 65535"), ("u32", "")] {
        for verb in ["expected", "invalid"] {
            message = message.replace(&format!("{verb} {kind}"), &format!("expected a whole number{range}"));
        }
    }
    match text.lines().position(|line| line.contains(":\u{a0}") || line.trim_start_matches(' ').starts_with('\u{a0}')) {
        Some(index) => format!("{message}; line {} has a no-break space", index + 1),
        None => message,
    }
}
