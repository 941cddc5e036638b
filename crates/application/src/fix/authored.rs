//! Repairs by a model or an agent, for what the built-in proposers leave.

use std::collections::BTreeMap;

use testcraft_domain::{CodeChanges, FileChange, Patch, Place, RepairKind, RepoPath, Step};

use super::mender::RepairSession;
use super::triage::Group;
use super::{FixFeedback, blocks, goal, search};
use crate::context::{Context, SourceCache};
use crate::counsel::{LlmSession, PromptFeedback, Question};
use crate::patched::Patched;
use crate::{AskError, Conversation, Error, LlmBackend, Ports, Reply, Scratch};

const FIRST_TEMPERATURE: f64 = 0.2;
const HOTTEST: f64 = 1.0;
const LONGEST_EXPLANATION: usize = 160;

/// Whether it has repaired anything.
pub(super) fn repair(mender: &mut RepairSession) -> Result<bool, Error> {
    let Some(counsel) = mender.job.counsel else { return Ok(false) };
    while let Some(group) = { mender.open_to(RepairKind::Authored).next() } {
        match ask_about(mender, counsel, &group) {
            Ok(true) => return Ok(true),
            Err(AskError::Fatal(error)) => return Err(error),
            Err(AskError::LlmError(trouble)) if trouble.ends_the_run() => break,
            Err(AskError::LlmError(trouble)) => {
                mender.refuse(&group, &trouble.to_string(), (&counsel.author.name(), None))?
            }
            Ok(false) => {}
        }
        mender.give_up(RepairKind::Authored, &group);
    }
    Ok(false)
}

fn ask_about(mender: &mut RepairSession, counsel: &LlmSession, group: &Group) -> Result<bool, AskError> {
    let (job, name, suspects) = (mender.job, counsel.author.name(), search::suspects(mender, group)?);
    let repaired = Patched::new(job.ports.workspace, mender.session().patch());
    let ports = Ports { workspace: &repaired, ..*job.ports };
    let library = SourceCache::new(&ports, job.survey, &mender.secrets);
    let traced = group.first().details.frames.iter().rev().map(|at| Place { path: at.path.clone(), line: at.line });
    let test = Place { path: goal::path_of(&group.first().id), line: 0 };
    let mut places = suspects.iter().map(|suspect| suspect.place.clone()).chain(traced).chain([test.clone()]);
    let Some((module, line)) = places.find_map(|at| Some((job.survey.map.module(&at.path)?, at.line))) else {
        return Ok(false);
    };
    let outline = ports.parser.outline(library.file(module).source.as_bytes()).unwrap_or_default();
    let focus =
        Vec::from_iter(outline.definitions.iter().rfind(|own| own.lines.contains(&line)).map(|own| own.name.clone()));
    let mut context = Context::gather(&library, module, &focus, &test.path.parent(), counsel.guidance)?;
    let mut desk = match counsel.author {
        LlmBackend::Model(_) => None,
        LlmBackend::Agent(agent) => {
            let scratch = ports.workspace.scratch()?;
            Some((counsel.start(agent, scratch.path(), true, mender.deadline)?, scratch))
        }
    };
    // A session that was resumed goes on where it was. A chain of patches that each move the failure has an end too.
    let own = || mender.session().attempts.iter().filter(|attempt| attempt.proposer == name);
    let cause = mender.secrets.redact(&group.cause);
    let made = own().filter(|attempt| attempt.cause == cause).count().max(mender.unproven_steps());
    let (mut briefing, most) = (PromptFeedback::default(), counsel.guidance.max_repairs);
    for retry in made..most {
        if mender.awaits_review(group, RepairKind::Authored) {
            break;
        }
        let rise = (HOTTEST - FIRST_TEMPERATURE) * retry as f64 / (most - 1).max(1) as f64;
        let temperature = desk.is_none().then_some(((FIRST_TEMPERATURE + rise) * 100.0).round() / 100.0);
        briefing.fix = Some(FixFeedback::new(mender, group, &suspects));
        mender.say(format!("asking {name} about {}", group.first().id));
        let (reply, patch) = match &mut desk {
            Some((agent, scratch)) => agents_patch(mender, counsel, &context, &mut briefing, &mut **agent, &**scratch)?,
            None => models_patch(mender, counsel, &mut context, &mut briefing, temperature)?,
        };
        match patch.and_then(|patch| if patch.is_empty() { Err(reply.problem("change")) } else { Ok(patch) }) {
            Err(problem) => mender.refuse(group, &problem, (&name, temperature))?,
            Ok(patch) => {
                let changes = CodeChanges::new(RepairKind::Authored, explanation(&reply, &patch), patch);
                if let Some(proven) = mender.try_out(group, changes, (&name, temperature))? {
                    return Ok(mender.accept(proven).map(|()| true)?);
                }
            }
        }
    }
    Ok(false)
}

fn models_patch(
    mender: &RepairSession,
    counsel: &LlmSession,
    context: &mut Context,
    briefing: &mut PromptFeedback,
    temperature: Option<f64>,
) -> Result<(Reply, Result<Patch, String>), AskError> {
    let mut replans = 0..counsel.guidance.max_replans;
    loop {
        let reply =
            counsel.ask(Question { step: Step::Fix, context, briefing, temperature, deadline: mender.deadline })?;
        let (patch, missing) = (blocks::patch(reply.answer(), &|path| text_of(mender, path)), reply.missing_symbols());
        if missing.is_empty() || !patch.as_ref().is_ok_and(Patch::is_empty) || replans.next().is_none() {
            return Ok((reply, patch));
        }
        briefing.unknown_symbols.extend(context.resolve(&missing));
    }
}

/// What the agent changed in its copy, which is then made as it was. Only Python files are taken.
fn agents_patch(
    mender: &RepairSession,
    counsel: &LlmSession,
    context: &Context,
    briefing: &mut PromptFeedback,
    agent: &mut dyn Conversation,
    scratch: &dyn Scratch,
) -> Result<(Reply, Result<Patch, String>), AskError> {
    let ports = mender.job.ports;
    briefing.python = ports.runner.environment(&mender.suite.site.member)?.executable.display().to_string();
    let question = Question { step: Step::Fix, context, briefing, temperature: None, deadline: mender.deadline };
    let reply = counsel.tell(agent, "fix", question)?;
    let reverted = mender.session().patch().changes.into_iter().map(|change| (change.path, change.before));
    let mut changes = Vec::new();
    for (path, after) in reverted.chain(scratch.differences()?).collect::<BTreeMap<_, _>>() {
        // A link or a folder in the way stays, and is passed over again.
        let Ok(before) = text_of(mender, &path) else {
            let _ = scratch.restore(&path);
            continue;
        };
        let _ = scratch.put(&path, before.as_deref());
        if before != after {
            changes.push(FileChange { path, before, after });
        }
    }
    let patch = match changes.is_empty() {
        true => blocks::patch(reply.answer(), &|path| text_of(mender, path)),
        false => Ok(Patch { changes }),
    };
    Ok((reply, patch))
}

/// A file that may be changed, or none for one that may be made: beside the project's own, and nowhere else.
fn text_of(mender: &RepairSession, path: &RepoPath) -> Result<Option<String>, String> {
    let (files, workspace) = (&mender.job.survey.files, mender.job.ports.workspace);
    match mender.code.files.get(path).cloned() {
        _ if !path.name().ends_with(".py") => {
            Err(format!("{path} is no Python file, and settings and data stay as they are"))
        }
        Some(text) => Ok(Some(text)),
        None if !workspace.exists(path) && files.iter().any(|file| file.parent() == path.parent()) => Ok(None),
        None => Err(format!("{path} is not one of the project's files")),
    }
}

/// The reply's first sentence, if it begins with words.
fn explanation(reply: &Reply, patch: &Patch) -> String {
    let first = reply.answer().lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default();
    let sentence = first.split(". ").next().unwrap_or_default().trim_end_matches(['.', ':']);
    match sentence.contains(' ') && !sentence.starts_with(['`', '<', '#']) {
        true => sentence.chars().take(LONGEST_EXPLANATION).collect(),
        false => format!("changes {}", patch.paths().iter().map(RepoPath::as_str).collect::<Vec<_>>().join(", ")),
    }
}
