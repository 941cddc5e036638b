//! Skipped tests for the public functions that no test reaches.

use testcraft_application::generate::Work;
use testcraft_application::pipeline::suite::{NewFile, Skeleton};
use testcraft_application::{Error, TestRunner};
use testcraft_domain::{FileChange, FileCoverage, Written};
use testcraft_polyglot::{Function, syntax_digest};

use super::subject::{GoJsSubject, enters};

/// The skeleton stays as it is if it would say the same, or if it is a person's by now.
pub(super) fn add(subject: &GoJsSubject, work: &mut Work, coverage: &FileCoverage) -> Result<(), Error> {
    let (file, placement, project) = (subject.file, &subject.skeleton, work.run.project);
    let before = placement.existing.as_ref().map_or("", |existing| &existing.body);
    let is_listed = |function: &Function| crate::words(before).any(|word| word == function.short_name());
    let is_untested = |function: &&Function| {
        let is_meant = file.wanted.iter().any(|wanted| wanted.name == function.name) || is_listed(function);
        is_meant && function.is_public && !enters(coverage, function)
    };
    let reason = |function: &Function| {
        function.why_uncallable.clone().unwrap_or("no call gave a result that a test could assert".into())
    };
    let untested =
        Vec::from_iter(file.source.functions.iter().filter(is_untested).map(|function| (function, reason(function))));
    work.needs_writing = untested.first().map(|(function, reason)| format!("{}: {reason}", function.name));
    // Its names must not be those of the new tests.
    let written = Vec::from_iter(work.written.iter().chain(work.candidate.change()).cloned());
    let text = file.test_file(project, &written, &placement.path, "").skeleton(&file.source, &untested);
    let is_the_same = syntax_digest(file.source.dialect, &text) == syntax_digest(file.source.dialect, before);
    if untested.is_empty() {
        let removal = placement.existing.as_ref().map(|_| FileChange { after: None, ..placement.unchanged() });
        work.skeleton = removal.map(|file| Skeleton { file, problem: None });
    } else if !is_the_same && !subject.has_edited_skeleton {
        // Beside tests, it is their marker that says whether the work is done, since they may yet be rejected.
        let is_finished = work.candidate.is_finished() && !work.candidate.has_tests();
        let text = subject.runner.format(&work.copy, &placement.path, &text)?;
        work.skeleton =
            Some(Skeleton { file: placement.change(project.ports.parser, &text, is_finished), problem: None });
        work.report.skeleton = Some(Written { file: placement.path.clone(), tests: untested.len(), notes: Vec::new() });
    }
    Ok(())
}
