//! Asks a model or an agent to repair the failures that the rules and the search could not.

use std::collections::BTreeMap;

use testcraft_application::{AskError, Conversation, Error, LlmBackend, Patched, Ports, Reply, Scratch};
use testcraft_domain::{CodeChanges, FileChange, Patch, Place, RepairKind, RepoPath, Step};
use testcraft_parser::python;

use super::session::RepairSession;
use super::triage::Group;
use super::{FixFeedback, blocks, goal, search};
use crate::PythonPorts;
use crate::context::Context;
use crate::prompt::{PromptFeedback, Prompter, Question};
use crate::source_cache::SourceCache;

const FIRST_TEMPERATURE: f64 = 0.2;
const MAX_TEMPERATURE: f64 = 1.0;
const LONGEST_EXPLANATION: usize = 160;

/// Returns whether a repair was accepted.
pub(super) fn repair(session: &mut RepairSession) -> Result<bool, Error> {
    let Some(llm) = session.job.llm else { return Ok(false) };
    while let Some(group) = { session.open_to(RepairKind::Authored).next() } {
        match ask_about(session, llm, &group) {
            Ok(true) => return Ok(true),
            Err(AskError::Fatal(error)) => return Err(error),
            Err(AskError::LlmError(error)) if error.ends_the_run() => break,
            Err(AskError::LlmError(error)) => {
                session.refuse(&group, &error.to_string(), (&llm.backend.name(), None))?
            }
            Ok(false) => {}
        }
        session.give_up(RepairKind::Authored, &group);
    }
    Ok(false)
}

fn ask_about(session: &mut RepairSession, llm: &Prompter, group: &Group) -> Result<bool, AskError> {
    let (job, name, suspects) = (session.job, llm.backend.name(), search::suspects(session, group)?);
    let repaired = Patched::new(job.ports.workspace, session.fix().patch());
    let ports = PythonPorts { shared: Ports { workspace: &repaired, ..job.ports.shared }, ..*job.ports };
    let cache = SourceCache::new(&ports, job.index, &session.secrets);
    let traced = group.first().details.frames.iter().rev().map(|at| Place { path: at.path.clone(), line: at.line });
    let test = Place { path: goal::path_of(&group.first().id), line: 0 };
    let mut places = suspects.iter().map(|suspect| suspect.place.clone()).chain(traced).chain([test.clone()]);
    let Some((module, line)) = places.find_map(|at| Some((job.index.map.module(&at.path)?, at.line))) else {
        return Ok(false);
    };
    let outline = python::outline(cache.file(module).source.as_bytes()).unwrap_or_default();
    let focus = Vec::from_iter(outline.around(line).map(|definition| definition.name.clone()));
    let mut context = Context::gather(&cache, module, &focus, &test.path.parent(), llm.guidance)?;
    let mut agent_workspace = match llm.backend {
        LlmBackend::Model(_) => None,
        LlmBackend::Agent(agent) => {
            let scratch = ports.workspace.scratch()?;
            Some((llm.start(agent, scratch.path(), true, session.deadline)?, scratch))
        }
    };
    // Earlier attempts count toward the limit, so a resumed session does not start over. So do unconfirmed repairs,
    // which bounds a chain of patches that each only move the failure.
    let cause = session.secrets.redact(&group.cause);
    let attempts = session.fix().attempts.iter().filter(|attempt| attempt.proposer == name);
    let made = attempts.filter(|attempt| attempt.cause == cause).count().max(session.unconfirmed_steps());
    let (mut feedback, max_attempts) = (PromptFeedback::default(), llm.guidance.max_repairs);
    for retry in made..max_attempts {
        if session.awaits_review(group, RepairKind::Authored) {
            break;
        }
        let rise = (MAX_TEMPERATURE - FIRST_TEMPERATURE) * retry as f64 / (max_attempts - 1).max(1) as f64;
        let temperature = agent_workspace.is_none().then_some(((FIRST_TEMPERATURE + rise) * 100.0).round() / 100.0);
        feedback.fix = Some(FixFeedback::new(session, group, &suspects));
        session.say(format!("asking {name} about {}", group.first().id));
        let (reply, patch) = match &mut agent_workspace {
            Some((agent, scratch)) => agents_patch(session, llm, &context, &mut feedback, &mut **agent, &**scratch)?,
            None => models_patch(session, llm, &mut context, &mut feedback, temperature)?,
        };
        match patch.and_then(|patch| if patch.is_empty() { Err(reply.problem("change")) } else { Ok(patch) }) {
            Err(problem) => session.refuse(group, &problem, (&name, temperature))?,
            Ok(patch) => {
                let changes = CodeChanges::new(RepairKind::Authored, explanation(&reply, &patch), patch);
                if let Some(passing) = session.try_out(group, changes, (&name, temperature))? {
                    return Ok(session.accept(passing).map(|()| true)?);
                }
            }
        }
    }
    Ok(false)
}

fn models_patch(
    session: &RepairSession,
    llm: &Prompter,
    context: &mut Context,
    feedback: &mut PromptFeedback,
    temperature: Option<f64>,
) -> Result<(Reply, Result<Patch, String>), AskError> {
    let mut replans = 0..llm.guidance.max_replans;
    loop {
        let reply =
            llm.ask(Question { step: Step::Fix, context, feedback, temperature, deadline: session.deadline })?;
        let (patch, missing) = (blocks::patch(reply.answer(), &|path| text_of(session, path)), reply.missing_symbols());
        if missing.is_empty() || !patch.as_ref().is_ok_and(Patch::is_empty) || replans.next().is_none() {
            return Ok((reply, patch));
        }
        feedback.unknown_symbols.extend(context.resolve(&missing));
    }
}

/// Runs one turn of the agent, and returns its changes to Python files as a patch. Its copy is then restored.
fn agents_patch(
    session: &RepairSession,
    llm: &Prompter,
    context: &Context,
    feedback: &mut PromptFeedback,
    agent: &mut dyn Conversation,
    scratch: &dyn Scratch,
) -> Result<(Reply, Result<Patch, String>), AskError> {
    let ports = session.job.ports;
    feedback.python = ports.runner.interpreter(&session.suite.copy.member)?.executable.display().to_string();
    let question = Question { step: Step::Fix, context, feedback, temperature: None, deadline: session.deadline };
    let reply = llm.tell(agent, "fix", question)?;
    let reverted = session.fix().patch().changes.into_iter().map(|change| (change.path, change.before));
    let mut changes = Vec::new();
    for (path, after) in reverted.chain(scratch.differences()?).collect::<BTreeMap<_, _>>() {
        // Restoring fails if a link or a folder is in the way. That path is then skipped on the next turn too.
        let Ok(before) = text_of(session, &path) else {
            let _ = scratch.restore(&path);
            continue;
        };
        let _ = scratch.put(&path, before.as_deref());
        if before != after {
            changes.push(FileChange { path, before, after });
        }
    }
    let patch = match changes.is_empty() {
        true => blocks::patch(reply.answer(), &|path| text_of(session, path)),
        false => Ok(Patch { changes }),
    };
    Ok((reply, patch))
}

/// Returns the text of a file that a repair may change, or `None` for a file that it may create. New files are allowed
/// only in folders that already hold project files.
fn text_of(session: &RepairSession, path: &RepoPath) -> Result<Option<String>, String> {
    let (files, workspace) = (&session.job.index.files, session.job.ports.workspace);
    match session.code.files.get(path).cloned() {
        _ if !path.name().ends_with(".py") => {
            Err(format!("{path} is no Python file, and settings and data stay as they are"))
        }
        Some(text) => Ok(Some(text)),
        None if !workspace.exists(path) && files.iter().any(|file| file.parent() == path.parent()) => Ok(None),
        None => Err(format!("{path} is not one of the project's files")),
    }
}

/// Returns the reply's first sentence if that is prose, and otherwise a list of the changed files.
fn explanation(reply: &Reply, patch: &Patch) -> String {
    let first = reply.answer().lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default();
    let sentence = first.split(". ").next().unwrap_or_default().trim_end_matches(['.', ':']);
    match sentence.contains(' ') && !sentence.starts_with(['`', '<', '#']) {
        true => sentence.chars().take(LONGEST_EXPLANATION).collect(),
        false => format!("changes {}", patch.paths().iter().map(RepoPath::as_str).collect::<Vec<_>>().join(", ")),
    }
}
