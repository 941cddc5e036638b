//! The figures that a reviewer sees: what a file's new tests add to the modules that they run.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_domain::{CoverageGain, Gain, Gate, RepoPath, TestId};

use super::Verifier;
use super::file::TestFile;
use crate::pipeline::baseline::Baseline;
use crate::pipeline::evidence::Evidence;
use crate::{Aim, Error};

#[derive(Default)]
pub(super) struct Gains {
    /// The module that most of the tests run, and what they add to it.
    pub(super) subject: Option<RepoPath>,
    pub(super) branches: Option<Gain>,
    pub(super) mutants: Option<Gain>,
    pub(super) by_function: BTreeMap<String, CoverageGain>,
}

/// Each test is measured against the most used module that it runs.
pub(super) fn measure(verifier: &Verifier, file: &TestFile) -> Result<Gains, Error> {
    let (mut gains, mut seen) = (Gains::default(), BTreeSet::new());
    let (Verifier { environment, copy, .. }, first) = (verifier, &file.evidence.first);
    for module in file.modules() {
        let valuable = file.evidence.passing(Gate::AddsValue);
        let tests = Vec::from_iter(valuable.filter(|id| first.executed_by(id, &module).is_some() && seen.insert(*id)));
        if tests.is_empty() && gains.subject.is_some() {
            continue;
        }
        let (earlier, new): (Vec<&TestId>, Vec<&TestId>) =
            tests.into_iter().partition(|id| verifier.carried.is_earlier(id.function()));
        let existing = environment.existing_coverage(copy, std::slice::from_ref(&module))?.pop().unwrap_or_default();
        let mut baseline = Baseline::measure(environment, copy, &module, existing, verifier.limit())?;
        let in_order = Vec::from_iter(earlier.iter().chain(&new).map(|id| (*id).clone()));
        let settled = &baseline.covered.settled_mutants;
        let mutants = verifier.trial(&file.change.path).try_mutants(&module, Aim::Count, Some(in_order), settled);
        let evidence = Evidence { first: first.clone(), mutants: mutants?, ..Evidence::default() };
        baseline.credit(&evidence, &earlier, &module);
        for rows in new.chunk_by(|a, b| a.function() == b.function()) {
            let gain = gains.by_function.entry(rows[0].function().into()).or_default();
            let more = baseline.gain_of(&evidence, rows, &module);
            *gain = CoverageGain { branches: gain.branches + more.branches, mutants: gain.mutants + more.mutants };
        }
        if gains.subject.is_none() {
            let before = baseline.clone();
            baseline.credit(&evidence, &new, &module);
            (gains.branches, gains.mutants) = baseline.gains_since(&before);
            gains.subject = Some(module);
        }
    }
    Ok(gains)
}
