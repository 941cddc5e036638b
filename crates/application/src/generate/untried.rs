//! `generate --no-tests`: one answer for each module, of which nothing is run, and so nothing is verified.

use std::collections::BTreeSet;
use std::time::Instant;

use testcraft_domain::{
    Change, Contribution, Event, FileChange, Idle, ModuleError, ModuleOutcome, ModuleReport, Patch, RepoPath, Round,
    Stage, Written,
};

use super::GenerateRequest;
use super::gaps::Gaps;
use super::writer::{Answer, Writer};
use crate::baseline::Baseline;
use crate::context::{Context, likely_test_folder};
use crate::counsel::{LlmSession, PromptFeedback};
use crate::placement::Placer;
use crate::survey::Subject;
use crate::{AskError, Error};

/// The files carry no marker, so that verified tests are never added to them.
pub(super) fn propose<'a>(
    counsel: &'a LlmSession,
    subjects: &'a [Subject],
    request: &GenerateRequest,
) -> Result<(Vec<ModuleReport>, Change), Error> {
    let (library, ports) = (counsel.library, counsel.library.ports);
    let (mut placer, mut reports, mut patch) = (Placer::new(ports, library.survey)?, Vec::new(), Patch::default());
    let end = request.max_time.map(|limit| Instant::now() + limit);
    ports.events.emit(Event::Planned { modules: subjects.len() });
    for subject in subjects {
        let module = &subject.module;
        let announce = |stage| ports.events.emit(Event::Module { import: module.import.clone(), stage });
        let (folder, before) =
            (likely_test_folder(library, module, &request.selection), request.coverage.get(&module.path));
        let (path, mut contribution) = (placer.free_path(module, &folder, &[]), Contribution::default());
        let deadline = end.unwrap_or(Instant::now() + request.budget).min(Instant::now() + request.budget);
        announce(Stage::Asking);
        let outcome = match &subject.outline {
            Err(obstacle) => ModuleOutcome::Failed(obstacle.clone()),
            Ok(_) if request.target_percent.zip(before).is_some_and(|(target, before)| before.percent() >= target) => {
                ModuleOutcome::NothingToAdd(Idle::AtTarget)
            }
            Ok(_) => {
                let mut writer = Writer::new(counsel, subject, request, &path, deadline);
                let asked = ask(counsel, &mut writer, subject, request, &path, &mut contribution, &mut patch);
                contribution.ignored = writer.ignored.into_iter().collect();
                asked.or_else(|error| match error {
                    AskError::LlmError(trouble) => Ok(ModuleOutcome::Failed(ModuleError::Unanswered(trouble))),
                    AskError::Fatal(error) => Err(error),
                })?
            }
        };
        announce(Stage::Done);
        reports.push(ModuleReport {
            before: before.cloned(),
            contribution: Some(contribution),
            ..ModuleReport::new(module, outcome)
        });
    }
    Ok((reports, Change::unverified(patch)))
}

fn ask(
    counsel: &LlmSession,
    writer: &mut Writer,
    subject: &Subject,
    request: &GenerateRequest,
    path: &RepoPath,
    contribution: &mut Contribution,
    patch: &mut Patch,
) -> Result<ModuleOutcome, AskError> {
    let (library, module, mut known) = (counsel.library, &subject.module, Baseline::default());
    let reported = request.coverage.get(&module.path);
    known.covered.coverage = reported.cloned().unwrap_or_default();
    let gaps = Gaps::find(&writer.target, &subject.symbols, &known, counsel.guidance);
    if gaps.is_empty() && reported.is_some() && request.plan.is_none() {
        return Ok(ModuleOutcome::NothingToAdd(Idle::HasTests));
    }
    writer.seat(|| library.ports.workspace.scratch())?;
    let mut briefing = PromptFeedback::default();
    for _ in 0..writer.rounds().min(2) {
        let draft = match writer.write(&gaps, briefing.clone(), "")? {
            Answer::Tests(adopted) => adopted.proposal.draft(&BTreeSet::new()),
            Answer::Useless(problem) => {
                briefing.problem = problem;
                continue;
            }
            Answer::PlanPending(kept) => {
                contribution.pending_plan = kept;
                return Ok(ModuleOutcome::Failed(ModuleError::PlanPending));
            }
        };
        let header = format!("\"\"\"Tests for {}. Unverified: nobody has run them.\"\"\"", module.import);
        let source = library.secrets().redact(&format!("{header}\n\n{}", draft.source));
        patch.changes.push(FileChange::create(path.clone(), source));
        let imports = Context::gather(library, module, &[], &path.parent(), counsel.guidance)?.bare.import_map;
        let conftest = path.parent().child("conftest.py");
        if imports.needs_bootstrap && !library.ports.workspace.exists(&conftest) && !patch.paths().contains(&conftest) {
            patch.changes.push(FileChange::create(conftest, imports.bootstrap_conftest));
        }
        contribution.rounds.push(Round { proposed: draft.tests.len(), accepted: 0, percent: None });
        return Ok(ModuleOutcome::Written(Written { file: path.clone(), tests: draft.tests.len(), notes: Vec::new() }));
    }
    Ok(ModuleOutcome::Failed(ModuleError::NothingVerified(format!(
        "the answer could not be used: {}",
        briefing.problem
    ))))
}
