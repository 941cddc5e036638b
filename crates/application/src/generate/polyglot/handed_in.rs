//! Judges a Go or JS/TS test file as it is, such as one that a person has edited in a review.

use testcraft_domain::{
    FileChange, Gate, GateReport, Idle, Marker, ModuleOutcome, Patch, Rejection, RepoPath, TestVerdicts,
};
use testcraft_polyglot::TestFile;

use super::candidate::Candidate;
use super::work::{Job, Lane};
use super::{NewTests, RunContext, Worked, select, suite};
use crate::context::SourceCache;
use crate::generate::GenerateRequest;
use crate::patched::Patched;
use crate::proof::CarriedVerdicts;
use crate::review::Reviewer;
use crate::survey::ProjectIndex;
use crate::{Error, Ports, ProposeError, Scratch, Selection, Target};

/// What stands in the way of the whole file is held against a test without a name.
pub(crate) fn judge_file(
    reviewer: Reviewer,
    source: &RepoPath,
    file: &FileChange,
    credit: CarriedVerdicts,
) -> Result<GateReport, Error> {
    // All of its tests are tried, so none of them may count as an existing one.
    let without_it =
        Patched::new(reviewer.ports.workspace, Patch { changes: vec![FileChange { after: None, ..file.clone() }] });
    let ports = &Ports { workspace: &without_it, ..*reviewer.ports };
    let selection =
        Selection { targets: vec![Target { path: source.clone(), symbol: None }], ..reviewer.selection.clone() };
    let survey = ProjectIndex::take(ports)?;
    let (subjects, _) = select(ports, &survey, &selection, None)?;
    let subject = subjects.first().ok_or_else(|| Error::NotASource(source.to_string()))?;
    let request = &GenerateRequest::new(selection.clone(), reviewer.guidance.clone(), reviewer.budget, reviewer.jobs);
    let library = &SourceCache::new(ports, &survey, &reviewer.guidance.secrets);
    let shift =
        RunContext { library, counsel: None, workshop: reviewer.workshop, request, lanes: 1, run_deadline: None };
    let mut worked =
        Lane::default().work(shift, subject, |job, scratch, worked| try_out(job, scratch, worked, file, &credit))?;
    if worked.report.rejections.is_empty() {
        suite::record_all(shift, std::slice::from_mut(&mut worked))?;
    }
    let failure = |name: &str, gate, reason: &str| TestVerdicts::failing(name, gate, &library.secrets().redact(reason));
    let mut proof =
        worked.tests.map_or(GateReport { file: file.path.clone(), ..GateReport::default() }, |tests| tests.proof);
    proof.tests.extend(worked.report.obstacle().map(|obstacle| failure("", Gate::Passes, &obstacle.to_string())));
    for Rejection { test, gate, reason } in &worked.report.rejections {
        proof.tests.push(failure(test.strip_prefix(&format!("{}::", file.path)).unwrap_or(test), *gate, reason));
    }
    Ok(proof)
}

fn try_out(
    job: &Job,
    scratch: &mut Option<Box<dyn Scratch>>,
    worked: &mut Worked,
    file: &FileChange,
    credit: &CarriedVerdicts,
) -> Result<ModuleOutcome, ProposeError> {
    job.in_lab(scratch, &file.path, |lab| {
        let baseline = lab.baseline(&job.related(), job.shift.request.budget / 4)?;
        let text = file.after.clone().unwrap_or_default();
        let mut candidate = Candidate::new(lab, &baseline, job.file_at(&file.path, ""), None);
        candidate.credit = Some(credit);
        let body = Marker::split(&text).map_or(text, |(_, body)| body);
        candidate.try_file(TestFile::standing_alone(job.subject.dialect, &body), &job.shift.library.secrets())?;
        worked.tests = Some(NewTests { file: file.clone(), proof: candidate.proof() });
        worked.report.rejections = candidate.rejections;
        Ok(ModuleOutcome::NothingToAdd(Idle::HasTests))
    })
}
