//! Builds the feedback on the tests that a model or an agent wrote, and picks out the failures that suggest a bug.

use std::collections::BTreeSet;

use testcraft_application::Guidance;
use testcraft_application::pipeline::batch::{Batch, Rejected};
use testcraft_conventions::is_test_path;
use testcraft_domain::{ExecutionFeedback, Gate, Phase, RunResult, TestError, clipped};

use super::gaps::Gaps;
use crate::prompt::PromptFeedback;
use crate::source_cache::File;

const MAX_TRACES: usize = 8;
/// These errors suggest a bug whatever the input, unless the code raises them explicitly.
const UNINTENDED_ERRORS: [&str; 5] =
    ["NameError", "UnboundLocalError", "ZeroDivisionError", "DivisionByZero", "RecursionError"];
const BUG_MARK: &str = "# BUG:";

/// Builds the feedback for the next round. `unreadable` names the tests that could not be parsed, and are not in the
/// batch.
pub(super) fn for_next_round(
    batch: &Batch,
    unreadable: &[String],
    reported: &BTreeSet<usize>,
    gaps: &Gaps,
    guidance: &Guidance,
) -> PromptFeedback {
    let open = || batch.rejections.iter().filter(|rejected| !reported.contains(&rejected.key));
    let fell_at = |gates: &[Gate]| open().any(|rejected| gates.contains(&rejected.rejection.gate));
    let result = match () {
        () if fell_at(&[Gate::Passes]) => RunResult::Fail,
        () if fell_at(&[Gate::CanonicalImport, Gate::Compiles, Gate::Contained]) || !unreadable.is_empty() => {
            RunResult::Error
        }
        () if fell_at(&[Gate::Stable]) => RunResult::Flake,
        () => RunResult::Pass,
    };
    let mut accepted: Vec<&str> = batch.draft.tests.iter().map(|test| test.function.as_str()).collect();
    accepted.dedup();
    let mut notes =
        vec![format!("Accepted: {}.", if accepted.is_empty() { "none".into() } else { accepted.join(", ") })];
    notes.extend(unreadable.iter().map(|name| format!("- {name} is not valid Python")));
    for alike in open().collect::<Vec<_>>().chunk_by(|a, b| a.rejection.reason == b.rejection.reason) {
        let names: Vec<&str> = alike.iter().map(|rejected| name_of(rejected)).collect();
        notes.push(format!("- Rejected {}: {}", names.join(", "), alike[0].rejection.reason));
    }
    let errors = open().filter_map(|rejected| error_of(batch, rejected)).take(MAX_TRACES);
    let traces: Vec<String> = errors.map(|error| clipped(&error.details.trace, guidance.item_chars)).collect();
    let fixable: BTreeSet<usize> =
        open().filter(|rejected| rejected.rejection.gate != Gate::AddsValue).map(|rejected| rejected.key).collect();
    let room = guidance.section_chars.min(guidance.total_tokens / 2);
    let execution = ExecutionFeedback {
        result,
        trace_excerpt: clipped(&traces.join("\n\n"), room),
        notes: clipped(&notes.join("\n"), room),
        coverage: gaps.coverage.clone(),
        mutants_survived: gaps.survivors.clone(),
    };
    let previous = if fixable.is_empty() { String::new() } else { clipped(&batch.source_of(&fixable), room) };
    PromptFeedback { execution: Some(execution), previous, ..PromptFeedback::default() }
}

/// Returns the failures that suggest a bug in the code: an unintended exception, a test that its author marked as a
/// bug, or an expectation that the author kept after it failed in `earlier`.
pub(super) fn suspected_bugs<'a>(batch: &'a Batch, earlier: &str, target: &File) -> Vec<(usize, &'a TestError)> {
    let failed = batch.rejections.iter().filter_map(|rejected| Some((rejected.key, error_of(batch, rejected)?)));
    let suggests_a_bug = |(key, error): &(usize, &TestError)| {
        let (source, details) = (batch.source_of(&[*key].into()), &error.details);
        let place = details.frames.last().filter(|frame| frame.path == target.module.path);
        let line = place.and_then(|frame| target.source.lines().nth((frame.line as usize).checked_sub(1)?));
        let is_unintended =
            UNINTENDED_ERRORS.contains(&details.name.as_str()) && line.is_some_and(|line| !line.contains("raise "));
        let body = source.rsplit_once("def test").and_then(|(_, rest)| rest.split_once('\n')).map(|(_, body)| body);
        let is_insisted_on = details.compared.is_some() && body.is_some_and(|body| earlier.contains(body));
        error.phase == Phase::Call && (is_unintended || is_insisted_on || source.contains(BUG_MARK))
    };
    failed.filter(suggests_a_bug).collect()
}

/// Returns the reason why no rewrite could make any rejected test pass, if there is one.
pub(super) fn unfixable(batch: &Batch) -> Option<String> {
    let lacks_a_package = |rejected: &Rejected| {
        let details = &error_of(batch, rejected)?.details;
        let place = details.frames.last().filter(|frame| !is_test_path(&frame.path))?;
        (details.name == "ModuleNotFoundError")
            .then(|| format!("{} needs what is not installed: {}", place.path, details.message))
    };
    batch.rejections.iter().map(lacks_a_package).collect::<Option<Vec<String>>>()?.pop()
}

/// Returns a signature that is equal for two rounds that failed in the same way.
pub(super) fn signature(batch: &Batch) -> String {
    let place_free = |reason: &str| reason.rsplit_once(" (").map_or(reason, |(text, _)| text).to_owned();
    batch.rejections.iter().map(|rejected| place_free(&rejected.rejection.reason)).collect()
}

fn name_of(rejected: &Rejected) -> &str {
    rejected.rejection.test.split_once("::").map_or(&rejected.rejection.test, |(_, name)| name)
}

fn error_of<'a>(batch: &'a Batch, rejected: &Rejected) -> Option<&'a TestError> {
    let mut errors = batch.evidence.first.errors.iter().filter(|_| rejected.rejection.gate == Gate::Passes);
    errors.find(|error| error.id.0 == rejected.rejection.test)
}
