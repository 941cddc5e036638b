//! Cobertura XML. Entities that a document declares itself are never expanded.

use std::io::BufRead;

use quick_xml::Reader;
use quick_xml::escape::{resolve_xml_entity, unescape};
use quick_xml::events::{BytesStart, Event};
use testcraft_domain::{Block, FileTally, FunctionTally, LineBranches};

use crate::report::{ReportError, Sink, is_hit};

#[derive(Default)]
struct Document {
    sources: Vec<String>,
    is_in_source: bool,
    class: Option<(String, FileTally)>,
    /// Its lines are repeated under its class.
    method: Option<FunctionTally>,
    has_branch_data: bool,
    depth: usize,
}

/// Says whether the report measures branches.
pub(crate) fn read(mut input: impl BufRead, sink: Sink) -> Result<bool, ReportError> {
    let mut text = String::new();
    input.read_to_string(&mut text).map_err(|error| ReportError::at(1, error))?;
    let (mut reader, mut document) = (Reader::from_str(&text), Document::default());
    loop {
        let step = match reader.read_event() {
            Ok(Event::Eof) if document.depth == 0 => return Ok(document.has_branch_data),
            Ok(Event::Eof) => Err("it is cut short".to_owned()),
            Ok(event) => document.take(&event, sink),
            Err(error) => Err(error.to_string()),
        };
        if let Err(problem) = step {
            let so_far = text.bytes().take(reader.buffer_position() as usize);
            return Err(ReportError::at(1 + so_far.filter(|byte| *byte == b'\n').count(), problem));
        }
    }
}

impl Document {
    fn take(&mut self, event: &Event, sink: Sink) -> Result<(), String> {
        match (event, self.sources.last_mut().filter(|_| self.is_in_source)) {
            (Event::Start(tag), _) => self.open(tag)?,
            (Event::Empty(tag), _) => self.open(tag).map(|()| self.close(tag.local_name().as_ref(), sink))?,
            (Event::End(tag), _) => self.close(tag.local_name().as_ref(), sink),
            (Event::Text(text), Some(source)) => source.push_str(&text.xml10_content()),
            (Event::GeneralRef(name), Some(source)) => source.extend(resolve_xml_entity(&name.xml10_content())),
            _ => {}
        }
        Ok(())
    }

    fn open(&mut self, tag: &BytesStart) -> Result<(), String> {
        self.depth += 1;
        match tag.local_name().as_ref() {
            "coverage" if attribute(tag, "generated").is_some() => return Err("this is Clover, not Cobertura".into()),
            // With no branch to be found, the rate is 1 if they were looked for and 0 if not.
            "coverage" => {
                self.has_branch_data = attribute(tag, "branch-rate").and_then(|rate| is_hit(&rate)) == Some(true)
            }
            other if self.depth == 1 => {
                return Err(format!("a Cobertura report begins with <coverage>, not <{other}>"));
            }
            "source" => {
                self.is_in_source = true;
                self.sources.push(String::new());
            }
            "class" => {
                self.class = Some((attribute(tag, "filename").ok_or("a class has no filename")?, FileTally::default()))
            }
            "method" => {
                let name = attribute(tag, "name").unwrap_or_default();
                self.method = Some(FunctionTally { line: u32::MAX, name, is_covered: false });
            }
            "line" => self.add_line(tag).ok_or("a line has a malformed number, hits or condition-coverage")?,
            _ => {}
        }
        Ok(())
    }

    fn add_line(&mut self, tag: &BytesStart) -> Option<()> {
        // In one pass and without copies, since a report is little else than these.
        let (mut number, mut hits, mut conditions) = (None, None, None);
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute.ok()?;
            match attribute.key.as_ref() {
                "number" => number = Some(attribute.value),
                "hits" => hits = Some(attribute.value),
                "condition-coverage" => conditions = Some(attribute.value),
                _ => {}
            }
        }
        let (line, is_covered) = (number?.parse().ok()?, is_hit(&hits?)?);
        if let Some(method) = &mut self.method {
            (method.line, method.is_covered) = (method.line.min(line), method.is_covered || is_covered);
            return Some(());
        }
        let (_, tally) = self.class.as_mut()?;
        tally.blocks.push(Block::of_line(line, is_covered));
        if let Some(conditions) = conditions.filter(|text| text.contains('(')) {
            let (covered, total) = conditions.split(['(', ')']).nth(1)?.split_once('/')?;
            let (covered, total): (u16, u16) = (covered.parse().ok()?, total.parse().ok()?);
            tally.forks.push((covered <= total).then_some(LineBranches { line, total, covered, taken: None })?);
            self.has_branch_data = true;
        }
        Some(())
    }

    fn close(&mut self, name: &str, sink: Sink) {
        self.depth = self.depth.saturating_sub(1);
        self.is_in_source = false;
        match (name, &mut self.class) {
            ("method", Some((_, tally))) => {
                tally.functions.extend(self.method.take().filter(|method| method.line < u32::MAX))
            }
            ("class", _) => {
                let Some((file, tally)) = self.class.take() else { return };
                let rooted = self.sources.iter().map(|source| format!("{}/{file}", source.trim()));
                sink(&rooted.chain([file.clone()]).collect::<Vec<_>>(), tally);
            }
            _ => {}
        }
    }
}

fn attribute(tag: &BytesStart, name: &str) -> Option<String> {
    let value = tag.try_get_attribute(name).ok()??.value;
    Some(unescape(&value).map_or_else(|_| value.to_string(), Into::into))
}
