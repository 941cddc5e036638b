//! Measures how much else an edit changes: the engine records what the code does now, and each edit meets that record.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use testcraft_domain::{Covered, RepoPath};

use super::goal::path_of;
use super::mender::RepairSession;
use super::triage::Group;
use crate::bench::{PLACEHOLDER, PLACEHOLDER_NAME};
use crate::{Assignment, Definition, Error, Limit, ProposeError, ScreenRequest, ScreenedEdit};

const EXPLORING: Duration = Duration::from_secs(3);
const MAX_MODULES: usize = 2;

/// For each edit's number, how many of the engine's cases it fails. Empty if there is no time to tell.
pub(super) fn changed_by(
    mender: &RepairSession,
    group: &Group,
    edits: &[&ScreenedEdit],
) -> Result<BTreeMap<usize, usize>, Error> {
    let (ports, mut changed) = (mender.job.ports, BTreeMap::new());
    let Some(engine) = ports.proposer else { return Ok(changed) };
    let (scratch, site) = mender.suite.twin(&mender.session().patch())?;
    // Beside the failing tests, so that their conftest applies.
    let file = path_of(&group.first().id).parent().child(PLACEHOLDER_NAME);
    let paths: BTreeSet<&RepoPath> = edits.iter().map(|own| &own.edit.path).collect();
    for module in paths.into_iter().filter_map(|path| mender.code.map.module(path)).take(MAX_MODULES) {
        if mender.time_left() < EXPLORING * 2 {
            break;
        }
        mender.say(format!("weighing {} edits against what {} does now", edits.len(), module.import));
        scratch.put(&file, Some(PLACEHOLDER))?;
        let assignment = Assignment {
            site: &site,
            scratch: &*scratch,
            module,
            placeholder: &file,
            symbols: &edited_symbols(mender, &module.path, edits),
            covered: &Covered::default(),
            taken_names: &[],
            seed: mender.job.request.guidance.seed,
            limit: Limit::Until(Instant::now() + EXPLORING),
            lanes: mender.job.request.jobs,
        };
        let draft = match engine.propose(&assignment) {
            Ok(proposal) => proposal.draft(&BTreeSet::new()),
            Err(ProposeError::ModuleError(_)) => continue,
            Err(ProposeError::Fatal(error)) => return Err(error),
        };
        scratch.put(&file, Some(&draft.source))?;
        let unprobed = edits.iter().map(|&edit| ScreenedEdit { probes: Vec::new(), ..edit.clone() }).collect();
        let request =
            ScreenRequest { files: vec![file.clone()], edits: unprobed, limit: EXPLORING, ..Default::default() };
        let survivors = ports.runner.screen(&site, &request)?;
        for edit in edits {
            let passing = survivors.iter().find(|own| own.number == edit.number).map_or(0, |own| own.passing.len());
            *changed.entry(edit.number).or_default() += draft.tests.len().saturating_sub(passing);
        }
    }
    Ok(changed)
}

/// The functions that the edits lie in; or none, for the whole module, if one is private or lies in no function.
fn edited_symbols(mender: &RepairSession, path: &RepoPath, edits: &[&ScreenedEdit]) -> Vec<Definition> {
    let source = mender.code.files.get(path).map_or("", String::as_str);
    let outline = mender.job.ports.parser.outline(source.as_bytes()).unwrap_or_default();
    let around = |own: &&ScreenedEdit| {
        let line = 1 + source.bytes().take(own.edit.range.start).filter(|byte| *byte == b'\n').count() as u32;
        let outermost = outline.definitions.iter().find(|definition| definition.lines.contains(&line));
        outermost.filter(|definition| !definition.name.starts_with('_')).cloned()
    };
    let own = edits.iter().filter(|own| own.edit.path == *path);
    let mut symbols: Vec<Definition> = own.map(around).collect::<Option<_>>().unwrap_or_default();
    symbols.sort_by(|a, b| a.name.cmp(&b.name));
    symbols.dedup();
    symbols
}
