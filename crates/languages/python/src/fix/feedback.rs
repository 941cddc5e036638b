//! Builds what a model or an agent is told about one cause of failure.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use similar::TextDiff;
use testcraft_domain::text::without_bom;
use testcraft_domain::{FixAttempt, Place, RepoPath, Side, clipped};
use testcraft_parser::python;
use testcraft_repair::Suspect;

use super::session::RepairSession;
use super::triage::Group;

const MAX_TESTS: usize = 10;
const MAX_TRACES: usize = 2;
const MAX_SUSPECTS: usize = 8;
const MAX_FRAMES: usize = 6;
const MAX_ATTEMPTS: usize = 5;
const LONGEST_DEFINITION: u32 = 70;
const LINES_AROUND: u32 = 12;

/// The `fix` variable of the prompt templates. The field names are documented, so they must not change.
#[derive(Clone, Serialize)]
pub(crate) struct FixFeedback {
    tests: Vec<String>,
    traces: String,
    suspects: Vec<String>,
    excerpts: Vec<Excerpt>,
    attempts: Vec<Earlier>,
    /// It is "source" or "tests" if only that side may be changed.
    side: Option<&'static str>,
    accepts_new_behavior: bool,
}

#[derive(Clone, Serialize)]
struct Excerpt {
    path: String,
    text: String,
}

#[derive(Clone, Serialize)]
struct Earlier {
    diff: String,
    outcome: String,
}

impl FixFeedback {
    pub(super) fn new(session: &RepairSession, group: &Group, suspects: &[Suspect]) -> Self {
        let (fix, guidance) = (session.fix(), &session.job.request.guidance);
        let traces =
            group.errors.iter().take(MAX_TRACES).map(|error| clipped(&error.details.trace, 2 * guidance.item_chars));
        let suspects: Vec<&Place> = suspects.iter().take(MAX_SUSPECTS).map(|suspect| &suspect.place).collect();
        let line =
            |place: &Place| session.code.files.get(&place.path)?.lines().nth((place.line as usize).checked_sub(1)?);
        let cause = session.secrets.redact(&group.cause);
        let attempts: Vec<&FixAttempt> = fix.attempts.iter().filter(|attempt| attempt.cause == cause).collect();
        let earlier = |attempt: &&FixAttempt| Earlier {
            diff: clipped(&diff(attempt), guidance.item_chars),
            outcome: attempt.outcome.to_string(),
        };
        Self {
            tests: group.tests().into_iter().take(MAX_TESTS).map(ToString::to_string).collect(),
            traces: traces.collect::<Vec<_>>().join("\n\n"),
            suspects: suspects.iter().map(|at| format!("{at}: {}", line(at).unwrap_or_default().trim())).collect(),
            excerpts: excerpts(session, group, &suspects),
            attempts: attempts[attempts.len().saturating_sub(MAX_ATTEMPTS)..].iter().map(earlier).collect(),
            side: fix.goal.side.map(|side| if side == Side::Source { "source" } else { "tests" }),
            accepts_new_behavior: fix.goal.accepts_new_behavior,
        }
    }
}

/// Returns the code around the traceback's lines and the suspect lines, with each file's imports.
fn excerpts(session: &RepairSession, group: &Group, suspects: &[&Place]) -> Vec<Excerpt> {
    let frames = &group.first().details.frames;
    let traced = frames.iter().take(1).chain(frames.iter().rev().take(MAX_FRAMES)).map(|at| (&at.path, at.line));
    let mut wanted: BTreeMap<&RepoPath, Vec<u32>> = BTreeMap::new();
    for (path, line) in traced.chain(suspects.iter().map(|at| (&at.path, at.line))) {
        wanted.entry(path).or_default().push(line);
    }
    let limit = session.job.request.guidance.section_chars / wanted.len().max(1);
    let excerpt = |(path, lines): (&RepoPath, Vec<u32>)| {
        let source = without_bom(session.code.files.get(path)?);
        let outline = python::outline(source.as_bytes()).unwrap_or_default();
        let around = |line: u32| {
            let holder = outline.around(line).map(|definition| definition.lines.clone());
            let short = holder.filter(|range| range.end() - range.start() <= LONGEST_DEFINITION);
            short.unwrap_or(line.saturating_sub(LINES_AROUND)..=line + LINES_AROUND)
        };
        let shown: BTreeSet<u32> = lines.into_iter().flat_map(around).collect();
        let mut text = String::new();
        for (number, line) in (1..).zip(source.lines()) {
            if shown.contains(&number) || line.starts_with("import ") || line.starts_with("from ") {
                text.extend([line, "\n"]);
            } else if !line.trim().is_empty() && !text.ends_with("# ...\n") {
                text += "# ...\n";
            }
        }
        Some(Excerpt { path: path.to_string(), text: clipped(&text, limit) })
    };
    wanted.into_iter().filter_map(excerpt).collect()
}

fn diff(attempt: &FixAttempt) -> String {
    let files = attempt.changes.patch.changes.iter().map(|change| {
        let [before, after] = [&change.before, &change.after].map(|text| text.as_deref().unwrap_or_default());
        let path = change.path.as_str();
        TextDiff::from_lines(before, after).unified_diff().context_radius(1).header(path, path).to_string()
    });
    files.collect()
}
