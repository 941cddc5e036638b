//! `generate --no-tests`: asks once for each module's tests, and neither runs nor verifies them.

use std::collections::BTreeSet;
use std::time::Instant;

use testcraft_application::generate::{GenerateRun, Generated, GeneratedModule};
use testcraft_application::pipeline::baseline::Baseline;
use testcraft_application::pipeline::placement::Placer;
use testcraft_application::{AskError, Error, ProjectCopy};
use testcraft_domain::{
    Contribution, Event, FileChange, ModuleError, ModuleOutcome, ModuleReport, Patch, Round, SkipReason, Stage, Written,
};

use super::gaps::Gaps;
use super::writer::{Answer, Writer};
use crate::context::{Context, likely_test_folder};
use crate::placement;
use crate::prompt::{PromptFeedback, Prompter};
use crate::subjects::SourceModule;

/// Proposes a test file for each module. The files get no marker, so that verified tests are never added to them.
pub(super) fn propose(llm: &Prompter, subjects: &[SourceModule], run: &GenerateRun) -> Result<Generated, Error> {
    let (request, mut placer) = (run.request, Placer::new(run.project)?);
    let (cache, ports) = (llm.cache, llm.cache.ports);
    let (mut modules, mut patch) = (Vec::new(), Patch::default());
    let end = request.max_time.map(|limit| Instant::now() + limit);
    ports.events.emit(Event::Planned { modules: subjects.len() });
    for subject in subjects {
        let (module, written) = (&subject.module, patch.changes.len());
        let announce = |stage| ports.events.emit(Event::Module { import: module.import.clone(), stage });
        let folder = likely_test_folder(cache, module, &request.selection);
        let path = placer.free_path(placement::paths(cache.index, module, None, &folder, &[]));
        let (before, mut contribution) = (request.coverage.get(&module.path), Contribution::default());
        let deadline = end.unwrap_or(Instant::now() + request.budget).min(Instant::now() + request.budget);
        announce(Stage::Asking);
        let outcome = match &subject.outline {
            Err(error) => ModuleOutcome::Failed(error.clone()),
            Ok(_) if request.target_percent.zip(before).is_some_and(|(target, before)| before.percent() >= target) => {
                ModuleOutcome::NothingToAdd(SkipReason::AtTarget)
            }
            Ok(_) => {
                let mut writer = Writer::new(llm, subject, request, &path, deadline);
                let asked = ask(&mut writer, &mut patch);
                contribution = writer.finish();
                asked.or_else(|error| match error {
                    AskError::LlmError(error) => Ok(ModuleOutcome::Failed(ModuleError::Unanswered(error))),
                    AskError::Fatal(error) => Err(error),
                })?
            }
        };
        announce(Stage::Done);
        let (before, contribution) = (before.cloned(), Some(contribution));
        let report = ModuleReport { before, contribution, ..ModuleReport::new(module, outcome) };
        modules.push(GeneratedModule { unverified: patch.changes[written..].to_vec(), ..report.into() });
    }
    Ok(Generated { modules, ..Generated::default() })
}

fn ask(writer: &mut Writer, patch: &mut Patch) -> Result<ModuleOutcome, AskError> {
    let Writer { llm, subject, request, path, .. } = *writer;
    let (cache, module, mut known) = (llm.cache, &subject.module, Baseline::default());
    let reported = request.coverage.get(&module.path);
    known.covered.coverage = reported.cloned().unwrap_or_default();
    let gaps = Gaps::find(&writer.target, &subject.symbols, &known, llm.guidance);
    if gaps.is_empty() && reported.is_some() && request.plan.is_none() {
        return Ok(ModuleOutcome::NothingToAdd(SkipReason::HasTests));
    }
    writer.start_agent(|| Ok(ProjectCopy::new(cache.ports.workspace.scratch()?, &module.member)))?;
    let mut feedback = PromptFeedback::default();
    for _ in 0..llm.max_rounds().min(2) {
        let draft = match writer.write(&gaps, feedback.clone(), "")? {
            Answer::Tests(adopted, _) => adopted.proposal.draft(&BTreeSet::new()),
            Answer::Directions(_) => {
                feedback.problem = "it has no test".to_owned();
                continue;
            }
            Answer::Useless(problem) => {
                feedback.problem = problem;
                continue;
            }
            Answer::PlanPending => return Ok(ModuleOutcome::Failed(ModuleError::PlanPending)),
        };
        let header = format!("\"\"\"Tests for {}. Unverified: nobody has run them.\"\"\"", module.import);
        let source = cache.secrets().redact(&format!("{header}\n\n{}", draft.source));
        patch.changes.push(FileChange::create(path.clone(), source));
        let imports = Context::gather(cache, module, &[], &path.parent(), llm.guidance)?.bare.import_map;
        let conftest = path.parent().child("conftest.py");
        if imports.needs_bootstrap && !cache.ports.workspace.exists(&conftest) && !patch.paths().contains(&conftest) {
            patch.changes.push(FileChange::create(conftest, imports.bootstrap_conftest));
        }
        writer.contribution.rounds.push(Round { proposed: draft.tests.len(), accepted: 0, percent: None });
        return Ok(ModuleOutcome::Written(Written { file: path.clone(), tests: draft.tests.len(), notes: Vec::new() }));
    }
    let reason = format!("the answer could not be used: {}", feedback.problem);
    Ok(ModuleOutcome::Failed(ModuleError::NothingVerified(reason)))
}
