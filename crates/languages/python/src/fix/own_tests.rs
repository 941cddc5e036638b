//! Keeps the files that testcraft wrote, and that nobody has edited, its own to maintain.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_application::generate::{GenerateRequest, GenerateRun, SelectedFile};
use testcraft_application::pipeline::marker;
use testcraft_application::pipeline::placement::UNFINISHED;
use testcraft_application::{Error, KnownSecrets, LanguageAdapter, Patched, Ports, Project, RunRequest, Selection};
use testcraft_domain::{
    CodeChanges, FileChange, Marker, MarkerKind, Module, ModuleOutcome, Patch, RepairKind, RepoPath, TestId,
};
use testcraft_repair::is_unintended_error;

use super::session::{PassingRepair, RepairSession};
use super::triage::Group;
use super::{goal, judge};
use crate::{Python, PythonPorts, generate};

pub(super) const PROPOSER: &str = "engine";
/// The engine gets the remaining time divided by this.
const TIME_DIVISOR: u32 = 3;

/// The marker and the body of a file of testcraft's that nobody has edited.
fn unedited(ports: &Ports, path: &RepoPath, text: &str) -> Option<(Marker, String)> {
    Marker::split(text).filter(|(marker, body)| {
        marker.kind == MarkerKind::Tests && !marker::is_edited(ports.parser, path, marker, body)
    })
}

/// Renews the marker of each unedited file in the patch, since a rule's change is no person's edit.
pub(super) fn renew_markers(ports: &Ports, patch: &mut Patch) {
    for change in &mut patch.changes {
        let (before, after) = (change.before.as_deref(), change.after.as_deref().and_then(Marker::split));
        if let Some((_, (marker, body))) = before.and_then(|text| unedited(ports, &change.path, text)).zip(after) {
            *change = marker::change(ports.parser, &change.path, before, &marker, &body);
        }
    }
}

/// The group's file with its marker, its body and its module, if testcraft may record its tests again. A crash is no
/// behaviour to record.
pub(super) fn recordable<'a>(
    session: &RepairSession<'a, '_>,
    group: &Group,
) -> Option<(RepoPath, Marker, String, &'a Module)> {
    let path = goal::path_of(&group.first().id);
    let (marker, body) = unedited(session.job.ports, &path, session.code.files.get(&path)?)?;
    let mut modules = session.job.index.map.modules.iter().filter(|module| module.import == marker.module);
    let module = modules.find(|module| path.is_within(&module.member))?;
    (!group.errors.iter().any(|error| is_unintended_error(error, &session.code)))
        .then_some((path, marker, body, module))
}

/// Takes the group's tests out of the file, and has `generate` write what is then missing. Returns whether that was
/// accepted.
pub(super) fn record_again(session: &mut RepairSession, group: &Group) -> Result<bool, Error> {
    let Some((path, marker, body, module)) = recordable(session, group).filter(|_| !session.time_left().is_zero())
    else {
        return Ok(false);
    };
    session.say(format!("recording the tests of {path} again"));
    let failing = group.errors.iter().filter(|error| goal::path_of(&error.id) == path && error.is_of_one_test());
    let names = Vec::from_iter(BTreeSet::from_iter(failing.map(|error| error.id.function())));
    let (job, before) = (session.job, session.code.files.get(&path).cloned());
    let secrets = &KnownSecrets::new(&job.request.guidance.secrets);
    let removal = match names.is_empty() {
        // The file cannot be imported, so none of it can stay.
        true => FileChange { path: path.clone(), before, after: None },
        false => {
            let python = Python { runner: job.ports.runner, engine: job.ports.engine };
            let shorter =
                python.without_tests(Project { ports: job.ports, index: job.index, secrets }, &path, &body, &names)?;
            let marker = Marker { origin: UNFINISHED.to_owned(), ..marker };
            marker::change(job.ports.parser, &path, before.as_deref(), &marker, &shorter)
        }
    };
    let removal = Patch { changes: vec![removal] };
    // Without new tests, only a few that others make redundant may go.
    let Some(new) = generated(session, &removal, module, secrets)?.filter(|new| !new.is_empty() || !names.is_empty())
    else {
        return Ok(false);
    };
    let subject = if names.is_empty() { "every test".to_owned() } else { names.join(", ") };
    let fate = if new.is_empty() { "is removed, and the engine finds nothing to add" } else { "is recorded again" };
    let changes = CodeChanges::new(RepairKind::NewBehavior, format!("{subject} of {path} {fate}"), removal.then(&new));
    let errors = group.errors.iter().filter(|error| goal::path_of(&error.id) == path).cloned().collect();
    let group = &Group { cause: group.cause.clone(), errors };
    let Some(attempt) = session.admit(group, changes, (PROPOSER, None))? else { return Ok(false) };
    let copy = session.suite.fresh_copy(&session.fix().patch().then(&attempt.changes.patch))?;
    let after = session.suite.run_at(&copy, RunRequest::default())?;
    let is_replaced = |id: &TestId| goal::path_of(id) == path && names.contains(&id.function());
    let lost =
        judge::lost(&session.now, &after).into_iter().find(|id| !is_replaced(id) && !session.unstable.is_flaky(id));
    let failed =
        after.errors.iter().map(|error| &error.id).find(|id| is_replaced(id) || !session.now.has_failure_of(id));
    if let Some(id) = lost.or(failed) {
        return session.fail(attempt, &format!("{id} fails with it")).map(|()| false);
    }
    session.accept(PassingRepair { attempts: vec![(group.clone(), attempt)], after }).map(|()| true)
}

/// The verified tests that `generate` writes for the module, once the repairs so far and `removal` are applied.
/// It is `None` if `generate` failed.
fn generated(
    session: &RepairSession,
    removal: &Patch,
    module: &Module,
    secrets: &KnownSecrets,
) -> Result<Option<Patch>, Error> {
    let job = session.job;
    let workspace = Patched::new(job.ports.workspace, session.fix().patch().then(removal));
    let ports = &PythonPorts { shared: Ports { workspace: &workspace, llm: None, ..job.ports.shared }, ..*job.ports };
    let budget = session.time_left() / TIME_DIVISOR;
    let request = &GenerateRequest::new(Selection::default(), job.request.guidance.clone(), budget, job.request.jobs);
    let project = Project { ports, index: &ports.parser.index(ports)?, secrets };
    let run = GenerateRun { project, request, proposer: None, llm: None, deadline: None };
    let file = SelectedFile { module: module.clone(), symbols: Vec::new(), changed: None, group: module.path.clone() };
    let modules = generate::generate(ports, &run, &[file], &BTreeMap::new())?.modules;
    let has_failed = modules.iter().any(|module| matches!(module.report.outcome, ModuleOutcome::Failed(_)));
    let files = modules.into_iter().filter_map(|module| Some([module.bootstrap, vec![module.verified?.0]].concat()));
    Ok((!has_failed).then(|| Patch { changes: files.flatten().collect() }))
}
