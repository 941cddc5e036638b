//! Finds what else an edit changes. The engine records what the code does, and its tests run on the other version.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use testcraft_application::{Error, Limit, ProjectCopy, ProposeError, RunRequest, put_patch};
use testcraft_domain::{ChangedResult, Covered, Draft, Outcome, Patch, Proposal, RepoPath, TestError};
use testcraft_parser::python;
use testcraft_parser::python::Definition;
use testcraft_repair::{Edit, result_of};

use super::goal::path_of;
use super::session::RepairSession;
use super::suite::HANG;
use super::triage::Group;
use crate::project::{PLACEHOLDER, PLACEHOLDER_NAME};
use crate::{Assignment, ScreenRequest, ScreenedEdit};

const EXPLORE_TIME: Duration = Duration::from_secs(3);
const MAX_EXAMPLES: usize = 3;
/// More tests are tried than are shown, since not each can be put in one line.
const MAX_TRIED_EXAMPLES: usize = 8;
/// The number of the edit that changes nothing, and so shows which recorded tests can be trusted.
const CONTROL: usize = u32::MAX as usize;

/// What the engine has recorded of one module, in a copy of the project.
pub(super) struct Recording {
    copy: ProjectCopy,
    file: RepoPath,
    proposal: Box<dyn Proposal>,
}

/// What an edit does to the recorded tests.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Effect {
    pub(super) recorded: usize,
    pub(super) changed: usize,
    /// An input that worked now crashes or hangs.
    pub(super) crashes: bool,
}

impl Recording {
    /// Records the code that these edits of one file are in, with `patch` applied to it. There is no recording if the
    /// engine cannot run the module.
    pub(super) fn new(
        session: &RepairSession,
        group: &Group,
        edits: &[&Edit],
        patch: &Patch,
    ) -> Result<Option<Self>, Error> {
        let module = edits.first().and_then(|edit| session.code.map.module(&edit.path));
        let Some((engine, module)) = session.job.ports.engine.zip(module) else { return Ok(None) };
        session.say(format!("recording what {} does", module.import));
        let copy = session.suite.fresh_copy(&session.fix().patch().then(patch))?;
        // The file goes beside the failing tests, so that their conftest applies.
        let file = path_of(&group.first().id).parent().child(PLACEHOLDER_NAME);
        copy.scratch.put(&file, Some(PLACEHOLDER))?;
        let assignment = Assignment {
            copy: &copy,
            module,
            placeholder: &file,
            symbols: &edited_symbols(&copy.scratch.text(&module.path)?, edits),
            covered: &Covered::default(),
            taken_names: &[],
            examples: &[],
            seed: session.job.request.guidance.seed,
            limit: Limit::Until(Instant::now() + EXPLORE_TIME),
            for_application: None,
            api: None,
            lanes: session.job.request.jobs,
        };
        match engine.propose(&assignment) {
            Ok(proposal) => Ok(Some(Self { copy, file, proposal })),
            Err(ProposeError::ModuleError(_)) => Ok(None),
            Err(ProposeError::Fatal(error)) => Err(error),
        }
    }

    fn put_draft(&self) -> Result<Draft, Error> {
        let draft = self.proposal.draft(&BTreeSet::new());
        self.copy.scratch.put(&self.file, Some(&draft.source)).map(|()| draft)
    }

    /// The effect of each edit by its number. One that was not tried in time has none.
    pub(super) fn effects(
        &self,
        session: &RepairSession,
        edits: &[&ScreenedEdit],
    ) -> Result<BTreeMap<usize, Effect>, Error> {
        let Some(first) = edits.first().filter(|_| !self.proposal.draft(&BTreeSet::new()).tests.is_empty()) else {
            return Ok(BTreeMap::new());
        };
        self.put_draft()?;
        let nothing =
            Edit { range: first.edit.range.start..first.edit.range.start, text: String::new(), ..first.edit.clone() };
        let all = [(CONTROL, nothing)]
            .into_iter()
            .chain(edits.iter().map(|screened| (screened.number, screened.edit.clone())));
        let edits = all.map(|(number, edit)| ScreenedEdit { number, edit, probes: Vec::new() }).collect();
        let request =
            ScreenRequest { files: vec![self.file.clone()], edits, limit: EXPLORE_TIME * 2, ..Default::default() };
        let survivors = session.job.ports.runner.screen(&self.copy, &request)?;
        let sound =
            survivors.iter().find(|survivor| survivor.number == CONTROL).map_or(&[][..], |control| &control.passing);
        let effects = survivors.iter().map(|survivor| {
            let changed = sound.iter().filter(|id| !survivor.passing.contains(id)).count();
            let crashes = survivor.crashing.iter().any(|id| sound.contains(id));
            (survivor.number, Effect { recorded: sound.len(), changed, crashes })
        });
        Ok(effects.collect())
    }

    /// The recorded inputs whose result `patch` changes.
    fn changed_by(&self, session: &RepairSession, patch: &Patch) -> Result<Vec<ChangedResult>, Error> {
        // Nobody has judged these tests, so they run as new ones do.
        let run = |files: Vec<RepoPath>| {
            session.suite.run_at(&self.copy, RunRequest { files, is_judged: true, ..RunRequest::default() })
        };
        let patched = |files: Vec<RepoPath>| {
            put_patch(&*self.copy.scratch, patch)?;
            let after = run(files);
            put_patch(&*self.copy.scratch, &patch.inverse()).and(after)
        };
        let draft = self.put_draft()?;
        let after = if draft.tests.is_empty() { Default::default() } else { patched(vec![self.file.clone()])? };
        let failed = Vec::from_iter(after.tests.iter().filter(|result| result.outcome == Outcome::Failed));
        let changed = draft.tests.iter().filter(|test| {
            failed
                .iter()
                .any(|result| result.id.function() == test.function && test.row.is_none_or(|row| row == result.row))
        });
        // By itself, a row of a table is written with its values in place.
        let mut sources = BTreeMap::new();
        for test in changed.take(MAX_TRIED_EXAMPLES) {
            let others = draft.tests.iter().map(|other| other.key).filter(|key| *key != test.key).collect();
            let file = self.file.parent().child(&PLACEHOLDER_NAME.replace(".py", &format!("_{}.py", test.key)));
            let source = self.proposal.draft(&others).source;
            self.copy.scratch.put(&file, Some(&source))?;
            sources.insert(file, source);
        }
        if sources.is_empty() {
            return Ok(Vec::new());
        }
        let files = Vec::from_iter(sources.keys().cloned());
        let (before, after) = (run(files.clone())?, patched(files)?);
        let result = |error: &TestError| {
            result_of(sources.get(&path_of(&error.id))?, error).filter(|_| before.passes(&error.id))
        };
        Ok(after.errors.iter().filter_map(result).collect())
    }
}

/// Up to three inputs whose result the edit changes, the shortest first. Those that only the new code handles show in a
/// recording of the new code.
pub(super) fn examples(
    session: &RepairSession,
    group: &Group,
    (edit, patch): (&Edit, &Patch),
    before: Option<&Recording>,
) -> Result<Vec<ChangedResult>, Error> {
    let Some(before) = before else { return Ok(Vec::new()) };
    let mut results = before.changed_by(session, patch)?;
    // The old code would hang on what is recorded of the new.
    if results.len() < MAX_EXAMPLES
        && session.time_left() > EXPLORE_TIME
        && group.first().details.name != HANG
        && let Some(after) = Recording::new(session, group, &[edit], patch)?
    {
        let undone = after.changed_by(session, &patch.inverse())?.into_iter();
        results.extend(undone.map(|ChangedResult { input, before, after }| ChangedResult {
            input,
            before: after,
            after: before,
        }));
    }
    results.sort_by(|a, b| (a.input.len(), &a.input).cmp(&(b.input.len(), &b.input)));
    results.dedup_by(|a, b| a.input == b.input);
    let redacted = |result: ChangedResult| {
        let [input, before, after] =
            [result.input, result.before, result.after].map(|text| session.secrets.redact(&text));
        ChangedResult { input, before, after }
    };
    Ok(results.into_iter().take(MAX_EXAMPLES).map(redacted).collect())
}

/// Returns the top-level definitions that contain the edits. The list is empty, meaning the whole module, if an edit is
/// in a private definition or outside any.
fn edited_symbols(source: &str, edits: &[&Edit]) -> Vec<Definition> {
    let outline = python::outline(source.as_bytes()).unwrap_or_default();
    let around = |edit: &&Edit| {
        let outermost = outline.definitions.iter().find(|definition| definition.lines.contains(&edit.line));
        outermost.filter(|definition| !definition.name.starts_with('_')).cloned()
    };
    let mut symbols: Vec<Definition> = edits.iter().map(around).collect::<Option<_>>().unwrap_or_default();
    symbols.sort_by(|a, b| a.name.cmp(&b.name));
    symbols.dedup();
    symbols
}
