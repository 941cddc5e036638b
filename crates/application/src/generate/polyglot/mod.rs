//! `generate` for Go and JS/TS: the same gates and markers, with the evidence that their own runners can give.

mod authored;
mod candidate;
mod go_trial;
mod habits;
mod handed_in;
mod js_trial;
mod lab;
mod placement;
mod select;
mod skeleton;
mod suite;
mod work;

use std::collections::{BTreeMap, BTreeSet};

use testcraft_domain::{
    Change, Event, FileChange, GateReport, ModuleOutcome, ModuleReport, Patch, QaProject, RepoPath, Stage, is_test_path,
};
use testcraft_polyglot::Dialect;

pub(crate) use self::handed_in::judge_file;
pub(super) use self::select::{Subject, select};
use self::work::Lane;
use super::RunContext;
use crate::edits::Edits;
use crate::{Error, parallel, proof};

/// The Go and JS/TS files of a run, judged. Python's may yet take long, and so they wait.
#[derive(Default)]
pub(super) struct Pending {
    worked: Vec<Worked>,
    pub(super) already_failing: BTreeSet<String>,
}

/// What they have come to.
pub(super) struct Produced {
    pub(super) modules: Vec<ModuleReport>,
    verified: Change,
    /// Skeletons, and what was never run.
    unverified: Patch,
}

/// One source file's outcome, before the whole suite has run with it.
struct Worked {
    project: QaProject,
    report: ModuleReport,
    /// The source file, and those of its Go package or those that it imports.
    depends_on: Vec<RepoPath>,
    tests: Option<NewTests>,
    unverified: Option<FileChange>,
    already_failing: Vec<String>,
}

struct NewTests {
    file: FileChange,
    proof: GateReport,
}

pub(super) fn generate(shift: RunContext, subjects: &[Subject]) -> Result<Pending, Error> {
    let ports = shift.library.ports;
    if subjects.is_empty() {
        return Ok(Pending::default());
    }
    ports.events.emit(Event::Planned { modules: subjects.len() });
    // A function may well return a constant of another file.
    let is_near = |file: &&RepoPath| {
        Dialect::of(file).is_some() && subjects.iter().any(|own| file.is_within(&own.project.folder))
    };
    for file in shift.library.survey.files.iter().filter(is_near).filter(|file| !is_test_path(file)) {
        shift.library.learn_secrets(&ports.text(file).unwrap_or_default());
    }
    let mut groups: BTreeMap<RepoPath, Vec<&Subject>> = BTreeMap::new();
    subjects.iter().for_each(|subject| groups.entry(subject.group()).or_default().push(subject));
    let groups: Vec<Vec<&Subject>> = groups.into_values().collect();
    let worked = parallel::map_with(&groups, shift.request.jobs, |lane: &mut Lane, group| {
        let each = |subject: &&Subject| {
            ports.stop_if_cancelled()?;
            let worked = lane.work(shift, subject, |job, scratch, worked| job.run(scratch, worked));
            ports.events.emit(Event::Module { import: subject.path.to_string(), stage: Stage::Done });
            worked
        };
        let worked = group.iter().map(each).collect::<Result<Vec<Worked>, Error>>()?;
        lane.clear().map(|()| worked)
    })?;
    let mut worked: Vec<Worked> = worked.into_iter().flatten().collect();
    worked.sort_by(|a, b| a.project.cmp(&b.project));
    for own in worked.chunk_by_mut(|a, b| a.project == b.project).filter(|_| shift.request.runs_tests) {
        suite::judge(shift, own)?;
    }
    let already_failing =
        worked.iter().flat_map(|own| &own.already_failing).map(|id| shift.library.secrets().redact(id)).collect();
    Ok(Pending { worked, already_failing })
}

impl Pending {
    /// Without the tests that rest on a file which has been edited since.
    pub(super) fn finish(mut self, edits: &Edits) -> Result<Produced, Error> {
        for Worked { report, tests, depends_on, .. } in self.worked.iter_mut().filter(|own| own.tests.is_some()) {
            if let Some(obstacle) = edits.obstacle(|path| depends_on.contains(path)) {
                (*tests, report.after, report.outcome) = (None, None, ModuleOutcome::Failed(obstacle));
            }
        }
        let tests = || self.worked.iter().filter_map(|own| own.tests.as_ref());
        let patch = Patch { changes: tests().map(|own| own.file.clone()).collect() };
        let verified = proof::verified(patch, tests().map(|own| own.proof.clone()).collect())?;
        let unverified = Patch { changes: self.worked.iter().filter_map(|own| own.unverified.clone()).collect() };
        Ok(Produced { modules: self.worked.into_iter().map(|own| own.report).collect(), verified, unverified })
    }
}

impl Produced {
    /// With Python's. Skeletons go along with verified tests, as a bootstrap does, and say in their file what they are.
    pub(super) fn joined(&self, python: Option<Change>) -> Change {
        let changes = python.iter().chain([&self.verified]).filter(|change| !change.patch().is_empty());
        Change::joined(changes).unwrap_or(Change::unverified(Patch::default())).with(self.unverified.clone())
    }
}
