//! The files of one specification, and the `$ref`s between them.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use serde_json::Value;
use testcraft_domain::{Place, RepoPath, Unreached, read_document};

use super::lines::line_at;
use super::{BadSpecification, Load, MAX_SPECIFICATION_SIZE};

const MAX_FILES: usize = 2000;
const MAX_HOPS: usize = 64;
/// Maps whose keys are the user's names, and so mean nothing to OpenAPI.
const NAMED: [&str; 7] = ["properties", "schemas", "definitions", "$defs", "headers", "parameters", "responses"];

/// The text and the parsed value of each file. Every `$ref` in the values is rewritten as `FILE#POINTER`, from the
/// repository's root.
#[derive(Clone, Debug, Default)]
pub(crate) struct Documents {
    pub(super) files: BTreeMap<String, (String, Value)>,
}

struct Reference {
    file: RepoPath,
    written: String,
    /// The file and the pointer, or `None` if the reference leads out of the repository.
    target: Option<(RepoPath, String)>,
}

impl Documents {
    /// Reads the first file and all that it refers to. Also gives the remote references, which are not followed.
    pub(super) fn read(
        first: &RepoPath,
        bytes: Vec<u8>,
        load: Load,
    ) -> Result<(Self, Vec<Unreached>), BadSpecification> {
        let (mut documents, mut gaps, mut size) = (Self::default(), Vec::new(), bytes.len());
        let mut references = documents.add(first, bytes)?;
        let mut next = 0;
        while let Some(Reference { target, .. }) = references.get(next) {
            next += 1;
            let unread = target.clone().filter(|(file, _)| !documents.files.contains_key(file.as_str()));
            let Some((file, _)) = unread else { continue };
            let Some(bytes) = load(&file) else { continue };
            size += bytes.len();
            if size > MAX_SPECIFICATION_SIZE || documents.files.len() >= MAX_FILES {
                let limit = format!("{} MB or {MAX_FILES} files", MAX_SPECIFICATION_SIZE >> 20);
                let reason = format!("with {file}, which it refers to, it is past the limit of {limit}");
                return Err(BadSpecification { file: first.clone(), reason });
            }
            references.extend(documents.add(&file, bytes)?);
        }
        for Reference { file, written, target } in references {
            let line = || documents.line_of_reference(&file, &written);
            let problem = match target {
                None if is_remote(&written) => {
                    let reason = format!("$ref {written} is remote and is not fetched, so anything passes for it");
                    gaps.push(Unreached { place: Place { path: file.clone(), line: line() }, reason, allow: None });
                    continue;
                }
                None => "leads out of the repository",
                Some((file, _)) if !documents.files.contains_key(file.as_str()) => "names a file that does not exist",
                // An anchor, which only a schema's own `$anchor` could explain.
                Some((_, pointer)) if !pointer.is_empty() && !pointer.starts_with('/') => continue,
                Some((file, pointer)) => match documents.target(&format!("{file}#{pointer}")) {
                    None => "points at nothing",
                    Some(value) if documents.chain(value).count() == MAX_HOPS => "leads only back to itself",
                    Some(_) => continue,
                },
            };
            return Err(BadSpecification { reason: format!("line {}: $ref {written} {problem}", line()), file });
        }
        Ok((documents, gaps))
    }

    fn add(&mut self, file: &RepoPath, bytes: Vec<u8>) -> Result<Vec<Reference>, BadSpecification> {
        let bad = |reason: String| BadSpecification { file: file.clone(), reason };
        if bytes.len() > MAX_SPECIFICATION_SIZE {
            return Err(bad(format!("it is larger than the limit of {} MB", MAX_SPECIFICATION_SIZE >> 20)));
        }
        let text = String::from_utf8(bytes).map_err(|error| {
            let read = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            bad(format!("line {}: it is not UTF-8; save it as that", read.split(|byte| *byte == b'\n').count()))
        })?;
        let mut value: Value = read_document(&text).map_err(|misread| bad(misread.message))?;
        let mut references = Vec::new();
        make_absolute(&mut value, file, false, &mut references);
        references.sort_by(|a, b| a.written.cmp(&b.written));
        references.dedup_by(|a, b| a.written == b.written);
        self.files.insert(file.to_string(), (text, value));
        Ok(references)
    }

    pub(crate) fn target(&self, reference: &str) -> Option<&Value> {
        let (file, pointer) = reference.split_once('#')?;
        self.files.get(file)?.1.pointer(pointer)
    }

    /// The value with its references followed, or null if one was not fetched.
    pub(crate) fn follow<'a>(&'a self, value: &'a Value) -> &'a Value {
        self.chain(value).last().filter(|last| !last["$ref"].is_string()).unwrap_or(&Value::Null)
    }

    fn chain<'a>(&'a self, value: &'a Value) -> impl Iterator<Item = &'a Value> {
        std::iter::successors(Some(value), |value| self.target(value["$ref"].as_str()?)).take(MAX_HOPS)
    }

    pub(super) fn text(&self, file: &RepoPath) -> &str {
        self.files.get(file.as_str()).map_or("", |(text, _)| text)
    }

    fn line_of_reference(&self, file: &RepoPath, written: &str) -> u32 {
        let text = self.text(file);
        let is_whole = |at: &usize| !text[at + written.len()..].starts_with(|c: char| c.is_alphanumeric() || c == '/');
        line_at(text, text.match_indices(written).map(|(at, _)| at).find(is_whole).unwrap_or(0))
    }
}

fn is_remote(reference: &str) -> bool {
    reference.starts_with("//") || reference.split(['/', '#']).next().is_some_and(|start| start.contains(':'))
}

fn make_absolute(value: &mut Value, file: &RepoPath, has_names: bool, found: &mut Vec<Reference>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| make_absolute(item, file, false, found)),
        Value::Object(fields) => {
            for (key, inner) in fields {
                match (key.as_str(), inner) {
                    ("$ref", Value::String(written)) => found.push(reference(file, written)),
                    ("example" | "value" | "default" | "enum" | "const", _) if !has_names => {}
                    // A reference may point into an extension, but broken references inside one are not reported.
                    (key, inner) if key.starts_with("x-") && !has_names => {
                        make_absolute(inner, file, false, &mut Vec::new())
                    }
                    (key, inner) => make_absolute(inner, file, !has_names && NAMED.contains(&key), found),
                }
            }
        }
        _ => {}
    }
}

fn reference(file: &RepoPath, spelling: &mut String) -> Reference {
    let written = std::mem::take(spelling);
    let (path, pointer) = written.split_once('#').unwrap_or((&written, ""));
    let [path, pointer] = [path, pointer].map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned());
    let other = if path.is_empty() { Some(file.clone()) } else { file.parent().join(&path.replace('\\', "/")).ok() };
    let target = other.filter(|_| !is_remote(&written)).map(|other| (other, pointer));
    *spelling = target.as_ref().map(|(other, pointer)| format!("{other}#{pointer}")).unwrap_or_default();
    Reference { file: file.clone(), written, target }
}
