//! Reads JUnit XML. Entities that a document declares itself are never expanded.

use quick_xml::Reader;
use quick_xml::escape::{resolve_xml_entity, unescape};
use quick_xml::events::{BytesStart, Event};
use testcraft_domain::{ErrorDetails, Phase, TestError, TestId};

use super::paths::Paths;
use super::traceback::{details, from_message};
use super::{LogError, without_colours};
use crate::pattern;

/// How many leading parts of a `classname` are tried as the path of a file.
const MAX_PATH_DEPTH: usize = 64;

pub(super) fn read(text: &str, paths: &Paths) -> Result<Vec<TestError>, LogError> {
    let mut reader = Reader::from_str(text);
    let (mut errors, mut id, mut depth) = (Vec::new(), String::new(), 0_usize);
    // The message and the text of the failure that is being read.
    let mut open: Option<(String, String)> = None;
    loop {
        let event = reader.read_event().map_err(|error| LogError::Xml(error.to_string()))?;
        depth += usize::from(matches!(event, Event::Start(_)));
        depth = depth.saturating_sub(usize::from(matches!(event, Event::End(_))));
        match (&event, &mut open) {
            (Event::Start(tag) | Event::Empty(tag), _) => match tag.local_name().as_ref() {
                "testcase" => id = node_id(tag, paths),
                "failure" | "error" => open = Some((attribute(tag, "message"), String::new())),
                _ => {}
            },
            (Event::Text(text), Some((_, body))) => body.push_str(&text.xml10_content()),
            (Event::CData(text), Some((_, body))) => body.push_str(&text.xml10_content()),
            (Event::GeneralRef(entity), Some((_, body))) => match (entity.resolve_char_ref(), entity.xml10_content()) {
                (Ok(Some(character)), _) => body.push(character),
                (_, name) => body.push_str(resolve_xml_entity(&name).unwrap_or(&format!("&{name};"))),
            },
            (Event::Eof, _) if depth > 0 => return Err(LogError::Xml("it ends half-way".into())),
            (Event::Eof, _) => return Ok(errors),
            _ => {}
        }
        if let Some((message, body)) = open.take_if(|_| matches!(event, Event::End(_) | Event::Empty(_))) {
            errors.push(failure(&id, &message, &without_colours(&body), paths));
        }
    }
}

fn attribute(tag: &BytesStart, name: &str) -> String {
    let Ok(Some(found)) = tag.try_get_attribute(name) else { return String::new() };
    unescape(&found.value).map_or_else(|_| found.value.to_string(), |value| value.into_owned())
}

/// `classname` is the file's path and the classes, with dots between them all.
fn node_id(tag: &BytesStart, paths: &Paths) -> String {
    let (class, name) = (attribute(tag, "classname"), attribute(tag, "name"));
    let (dotted, test) = if class.is_empty() { (name.as_str(), None) } else { (class.as_str(), Some(name.as_str())) };
    let parts: Vec<&str> = dotted.split('.').collect();
    let file = |count: usize| format!("{}.py", parts[..count].join("/"));
    let known = (1..=parts.len().min(MAX_PATH_DEPTH))
        .rev()
        .find_map(|count| Some((paths.find(&file(count))?.to_string(), count)));
    let (file, count) = known.unwrap_or_else(|| {
        let count = parts.iter().take_while(|part| !part.starts_with(char::is_uppercase)).count();
        (file(count), count)
    });
    std::iter::once(file.as_str()).chain(parts[count..].iter().copied()).chain(test).collect::<Vec<_>>().join("::")
}

fn failure(id: &str, message: &str, body: &str, paths: &Paths) -> TestError {
    let wrapped = pattern!(r#"(?s)^failed on (setup|teardown) with "(.*)"$"#).captures(message);
    let phase = match &wrapped {
        Some(found) if &found[1] == "setup" => Phase::Setup,
        Some(_) => Phase::Teardown,
        None if !id.contains("::") => Phase::Collection,
        None => Phase::Call,
    };
    let mut details = details(body, paths);
    if details.name.is_empty() {
        let said = from_message(wrapped.as_ref().map_or(message, |found| &found[2]));
        details = ErrorDetails { name: said.name, message: said.message, compared: said.compared, ..details };
    }
    TestError { id: TestId(id.to_owned()), phase, details }
}
