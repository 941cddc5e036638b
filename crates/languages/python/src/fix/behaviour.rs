//! Measures how much other behaviour an edit changes, by running it against tests that the engine generates from the
//! current code.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use testcraft_application::{Error, Limit, ProposeError};
use testcraft_domain::{Covered, RepoPath};
use testcraft_parser::python;
use testcraft_parser::python::Definition;

use super::goal::path_of;
use super::session::RepairSession;
use super::triage::Group;
use crate::project::{PLACEHOLDER, PLACEHOLDER_NAME};
use crate::{Assignment, ScreenRequest, ScreenedEdit};

const EXPLORE_TIME: Duration = Duration::from_secs(3);
const MAX_MODULES: usize = 2;

/// Maps each edit's number to how many of the engine's tests it fails. The map is empty if time is too short.
pub(super) fn changed_by(
    session: &RepairSession,
    group: &Group,
    edits: &[&ScreenedEdit],
) -> Result<BTreeMap<usize, usize>, Error> {
    let (ports, mut changed) = (session.job.ports, BTreeMap::new());
    let Some(engine) = ports.engine else { return Ok(changed) };
    let copy = session.suite.fresh_copy(&session.fix().patch())?;
    // The file goes beside the failing tests, so that their conftest applies.
    let file = path_of(&group.first().id).parent().child(PLACEHOLDER_NAME);
    let paths: BTreeSet<&RepoPath> = edits.iter().map(|screened| &screened.edit.path).collect();
    for module in paths.into_iter().filter_map(|path| session.code.map.module(path)).take(MAX_MODULES) {
        if session.time_left() < EXPLORE_TIME * 2 {
            break;
        }
        session.say(format!("weighing {} edits against what {} does now", edits.len(), module.import));
        copy.scratch.put(&file, Some(PLACEHOLDER))?;
        let assignment = Assignment {
            copy: &copy,
            module,
            placeholder: &file,
            symbols: &edited_symbols(session, &module.path, edits),
            covered: &Covered::default(),
            taken_names: &[],
            examples: &[],
            seed: session.job.request.guidance.seed,
            limit: Limit::Until(Instant::now() + EXPLORE_TIME),
            for_application: None,
            api: None,
            lanes: session.job.request.jobs,
        };
        let draft = match engine.propose(&assignment) {
            Ok(proposal) => proposal.draft(&BTreeSet::new()),
            Err(ProposeError::ModuleError(_)) => continue,
            Err(ProposeError::Fatal(error)) => return Err(error),
        };
        copy.scratch.put(&file, Some(&draft.source))?;
        let unprobed = edits.iter().map(|&edit| ScreenedEdit { probes: Vec::new(), ..edit.clone() }).collect();
        let request =
            ScreenRequest { files: vec![file.clone()], edits: unprobed, limit: EXPLORE_TIME, ..Default::default() };
        let survivors = ports.runner.screen(&copy, &request)?;
        for edit in edits {
            let survivor = survivors.iter().find(|survivor| survivor.number == edit.number);
            let passing = survivor.map_or(0, |survivor| survivor.passing.len());
            *changed.entry(edit.number).or_default() += draft.tests.len().saturating_sub(passing);
        }
    }
    Ok(changed)
}

/// Returns the top-level definitions that contain the edits. The list is empty, meaning the whole module, if an edit is
/// in a private definition or outside any.
fn edited_symbols(session: &RepairSession, path: &RepoPath, edits: &[&ScreenedEdit]) -> Vec<Definition> {
    let source = session.code.files.get(path).map_or("", String::as_str);
    let outline = python::outline(source.as_bytes()).unwrap_or_default();
    let around = |screened: &&ScreenedEdit| {
        let line = 1 + source.bytes().take(screened.edit.range.start).filter(|byte| *byte == b'\n').count() as u32;
        let outermost = outline.definitions.iter().find(|definition| definition.lines.contains(&line));
        outermost.filter(|definition| !definition.name.starts_with('_')).cloned()
    };
    let in_file = edits.iter().filter(|screened| screened.edit.path == *path);
    let mut symbols: Vec<Definition> = in_file.map(around).collect::<Option<_>>().unwrap_or_default();
    symbols.sort_by(|a, b| a.name.cmp(&b.name));
    symbols.dedup();
    symbols
}
