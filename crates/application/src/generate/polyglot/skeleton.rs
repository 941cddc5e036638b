//! Skipped tests for the public functions that no test reaches.

use testcraft_domain::{FileChange, MarkerKind, RepoPath, Written};
use testcraft_polyglot::{Function, Reach, Repository, TestFile, syntax_digest};

use super::Worked;
use super::lab::InstrumentedCopy;
use super::work::Job;
use crate::Error;

/// Gives each such function with the reason. The skeleton stays as it is if it says the same, or is a person's by now.
pub(super) fn write<'a>(
    job: &'a Job,
    lab: &InstrumentedCopy,
    reach: &Reach,
    is_finished: bool,
    worked: &mut Worked,
) -> Result<Vec<(&'a Function, String)>, Error> {
    let placement = job.placer.place(MarkerKind::Skeleton, &job.origin);
    let words: Vec<&str> = placement.body.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '$').collect();
    let is_listed = |function: &Function| function.name.rsplit('.').next().is_some_and(|name| words.contains(&name));
    let is_untested = |function: &&Function| {
        let is_meant = job.wanted.iter().any(|own| own.name == function.name) || is_listed(function);
        is_meant && function.is_public && !lab.code.enters(&reach.hits, &function.lines)
    };
    let reason = |function: &Function| {
        function.obstacle.clone().unwrap_or("no call gave a result that a test could assert".into())
    };
    let untested = Vec::from_iter(job.source.functions.iter().filter(is_untested).map(|own| (own, reason(own))));
    // Its names must not be those of the new tests.
    let tests = worked.tests.as_ref().map(|own| &own.file);
    let files = Vec::from_iter(job.repository.files.iter().chain(tests.map(|own| &own.path)).cloned());
    let new = |path: &RepoPath| tests.filter(|own| own.path == *path)?.after.clone();
    let read = |path: &RepoPath| new(path).unwrap_or_else(|| (job.repository.read)(path));
    let empty =
        TestFile::new(job.source, &placement.path, "", &job.layout.habits, Repository { files: &files, read: &read });
    let text = empty.skeleton(job.source, &untested);
    let [now, before] = [&text, &placement.body].map(|text| syntax_digest(job.source.dialect, text));
    if untested.is_empty() {
        worked.unverified =
            placement.before.is_some().then(|| FileChange { after: None, ..placement.change("", false) });
    } else if now != before && !job.placer.has_edited_skeleton() {
        // Beside tests, it is their marker that says whether the work is done, since they may yet be rejected.
        let text = lab.workshop.format(&lab.place, &placement.path, &text)?;
        worked.unverified = Some(placement.change(&text, is_finished && tests.is_none()));
        worked.report.skeleton =
            Some(Written { file: placement.path.clone(), tests: untested.len(), notes: Vec::new() });
    }
    Ok(untested)
}
