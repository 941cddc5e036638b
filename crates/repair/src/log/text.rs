//! Reads pytest's terminal output.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_domain::{ErrorDetails, Frame, Phase, TestError, TestId};

use super::LogError;
use super::paths::Paths;
use super::traceback::{details, from_message};
use crate::pattern;

/// A failure as the short summary or `-v` names it.
struct NamedFailure<'a> {
    id: String,
    is_error: bool,
    message: &'a str,
    /// Its place in the log.
    order: usize,
}

/// Failures by the part of their id that follows the file, which is all that a section's title gives.
type ByEnding<'a> = BTreeMap<String, Vec<NamedFailure<'a>>>;

pub(super) fn read(text: &str, paths: &Paths) -> Result<Vec<TestError>, LogError> {
    if let Some(found) = pattern!(r"(?ms)^\w+ while loading conftest '([^\n]+)'\.$(.*)").captures(text) {
        let details = details(&found[2], paths);
        let path = paths.find(&found[1]).or_else(|| Some(details.frames.first()?.path.clone()));
        let id = TestId(path.map_or_else(|| found[1].to_owned(), |path| path.to_string()));
        return Ok(vec![TestError { id, phase: Phase::Startup, details }]);
    }
    let mut named = named(text, paths);
    let mut errors = Vec::new();
    for (title, body) in sections(text) {
        let (details, (phase, test)) = (details(&body, paths), heading(title));
        let id = if phase == Phase::Collection { paths.id(test) } else { take_id(&mut named, test, phase, &details) };
        errors.push(TestError { id: TestId(id), phase, details });
    }
    let told: BTreeSet<&str> = errors.iter().map(|error| error.id.0.as_str()).collect();
    let mut named: Vec<NamedFailure> =
        named.into_values().flatten().filter(|named| !told.contains(&*named.id)).collect();
    named.sort_by_key(|named| named.order);
    // `--tb=line` gives one line for each failure, in the order of the summary.
    let one_line = pattern!(r"(?m)^(\S.*?\.py):(\d+): (.+)$");
    let failures = text.split_once("= FAILURES =").map_or("", |(_, rest)| rest.split("\n===").next().unwrap_or(rest));
    let lines: Vec<_> = one_line.captures_iter(failures).collect();
    let are_aligned = lines.len() == named.iter().filter(|named| !named.is_error).count();
    let mut lines = lines.into_iter().filter(|_| are_aligned);
    for NamedFailure { id, is_error, message, .. } in named {
        let line = if is_error { None } else { lines.next() };
        let mut details = from_message(line.as_ref().map_or(message, |line| &line[3]));
        details.frames.extend(line.and_then(|line| {
            Some(Frame { path: paths.find(&line[1])?, line: line[2].parse().ok()?, function: String::new() })
        }));
        let phase = match is_error {
            false => Phase::Call,
            true if id.contains("::") => Phase::Setup,
            true => Phase::Collection,
        };
        errors.push(TestError { id: TestId(id), phase, details });
    }
    if errors.is_empty() {
        errors.extend(crash(text, paths));
    }
    let totals = pattern!(r"(?m)^=* ?(?:\d+ \w+(?: \w+)?, )*(?:\d+ \w+(?: \w+)?|no tests ran) in [\d.]+ ?s")
        .find_iter(text)
        .last();
    match totals {
        _ if !errors.is_empty() => Ok(errors),
        Some(totals) if pattern!(r"\d (failed|error)").is_match(totals.as_str()) => Err(LogError::Unnamed),
        None if !text.contains("test session starts") => Err(LogError::NotALog),
        _ => Ok(errors),
    }
}

/// An exception that ended pytest itself, as a bad setting or plugin does.
fn crash(text: &str, paths: &Paths) -> Option<TestError> {
    let text = text.replace("INTERNALERROR> ", "");
    let trace = &text[text.find("Traceback (most recent call last):")?..];
    let details = details(trace.split("\n===").next()?, paths);
    let id = TestId(details.frames.first().map_or("pytest", |frame| frame.path.as_str()).to_owned());
    let is_in_pytest = pattern!(r"_pytest[/\\]").is_match(trace) && !text.contains(" passed");
    is_in_pytest.then_some(TestError { id, phase: Phase::Startup, details })
}

fn named<'a>(text: &'a str, paths: &Paths) -> ByEnding<'a> {
    let summary = pattern!(
        r"(?m)^(?:\[gw\d+\] \[ *\d+%\] )?(?<word>FAILED|ERROR|SUBFAIL\w*)(?:[\[(].*[\])])? (?<id>[^\s:][^:\n]*?\.(?:py|rst|txt|md)(?:::[^\[\s]+(?:\[.*?\])?)?)(?: - (?<message>.*))? *$"
    );
    let verbose = pattern!(r"(?m)^(?<id>\S+\.py::.+) (?<word>FAILED|ERROR)(?: +\[ *\d+%\])?$");
    let mut all = ByEnding::new();
    for (order, line) in summary.captures_iter(text).chain(verbose.captures_iter(text)).enumerate() {
        let message = line.name("message").map_or("", |message| message.as_str());
        let new = NamedFailure { id: paths.id(&line["id"]), is_error: &line["word"] == "ERROR", message, order };
        let found = all.entry(new.id[new.id.find("::").unwrap_or(0)..].to_owned()).or_default();
        match found.iter_mut().find(|old| old.id == new.id && old.is_error == new.is_error) {
            Some(old) if old.message.is_empty() => old.message = message,
            Some(_) => {}
            None => found.push(new),
        }
    }
    all
}

/// The title and traceback of each failure, without its captured output.
fn sections(text: &str) -> Vec<(&str, String)> {
    let mut found: Vec<(&str, String)> = Vec::new();
    // A pasted excerpt may start without the banner.
    let (mut is_wanted, mut is_open) = (true, false);
    for line in text.lines().map(str::trim_end) {
        let title = pattern!(r"^_+ (.*[^_ ].*) _+$").captures(line).and_then(|title| title.get(1));
        if let Some(banner) = pattern!(r"^={3,} (.+) ={3,}$").captures(line) {
            (is_wanted, is_open) = (matches!(&banner[1], "FAILURES" | "ERRORS"), false);
        } else if let Some(title) = title.filter(|_| is_wanted) {
            found.push((title.as_str(), String::new()));
            is_open = true;
        } else if pattern!(r"^-+ (Captured|generated xml|coverage).* -+$|^!{3,} ").is_match(line) {
            is_open = false;
        } else if let Some((_, body)) = found.last_mut().filter(|_| is_open) {
            body.extend([line, "\n"]);
        }
    }
    found.retain(|(_, body)| {
        pattern!(r"(?m)^E |\.py\b").is_match(body) || body.contains("yield") || body.contains("Fixture")
    });
    found
}

fn heading(title: &str) -> (Phase, &str) {
    let phases = [
        ("ERROR collecting ", Phase::Collection),
        ("ERROR at setup of ", Phase::Setup),
        ("ERROR at teardown of ", Phase::Teardown),
    ];
    let subtest = || Some((Phase::Subtest, pattern!(r"^([\w.]+(?:\[.*?\])?) [\[(]").captures(title)?.get(1)?.as_str()));
    let stated = phases.into_iter().find_map(|(start, phase)| Some((phase, title.strip_prefix(start)?)));
    stated.or_else(subtest).unwrap_or((Phase::Call, title.trim_start_matches("[doctest] ")))
}

/// A title lacks the test's file, which the summary or else the traceback gives.
fn take_id(all: &mut ByEnding, test: &str, phase: Phase, details: &ErrorDetails) -> String {
    let (name, parameters) = test.split_at(test.find('[').unwrap_or(test.len()));
    let ending = format!("::{}{parameters}", name.replace('.', "::"));
    let is_error = matches!(phase, Phase::Setup | Phase::Teardown);
    let is_it = |named: &NamedFailure| named.is_error == is_error;
    // A doctest's name keeps its dots.
    let as_titled = Some(format!("::{test}")).filter(|_| !all.contains_key(&ending));
    let named = all.entry(as_titled.unwrap_or_else(|| ending.clone())).or_default();
    let in_trace = |named: &NamedFailure| details.frames.iter().any(|frame| named.id.starts_with(frame.path.as_str()));
    match named.iter().position(|named| is_it(named) && in_trace(named)).or_else(|| named.iter().position(is_it)) {
        Some(index) if phase == Phase::Subtest => named[index].id.clone(),
        Some(index) => named.remove(index).id,
        None => details.frames.first().map_or(test.to_owned(), |frame| format!("{}{ending}", frame.path)),
    }
}
