//! The figures that a reviewer sees: what a file's new tests add to the modules that they run.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_domain::{CoverageGain, Gain, Gate, RepoPath, TestId};

use super::Judge;
use super::file::TestFile;
use crate::baseline::Baseline;
use crate::trial::Evidence;
use crate::{Aim, Error};

#[derive(Default)]
pub(super) struct CoverageGains {
    /// The module that most of the tests run, and what they add to it.
    pub(super) subject: Option<RepoPath>,
    pub(super) branches: Option<Gain>,
    pub(super) mutants: Option<Gain>,
    pub(super) by_function: BTreeMap<String, CoverageGain>,
}

/// Each test is measured against the most used module that it runs.
pub(super) fn measure(judge: &Judge, file: &TestFile) -> Result<CoverageGains, Error> {
    let (mut merits, mut seen) = (CoverageGains::default(), BTreeSet::new());
    for module in file.modules() {
        let tests =
            Vec::from_iter(file.passing(Gate::AddsValue).filter(|id| file.runs(id, &module) && seen.insert(*id)));
        if tests.is_empty() && merits.subject.is_some() {
            continue;
        }
        let (earlier, new): (Vec<&TestId>, Vec<&TestId>) =
            tests.into_iter().partition(|id| judge.credit.is_earlier(id.function()));
        let mut baseline = Baseline::measure(judge.ports, judge.bench, &module, judge.scratch, judge.limit())?;
        let in_order = Vec::from_iter(earlier.iter().chain(&new).map(|id| (*id).clone()));
        let settled = &baseline.covered.settled_mutants;
        let mutants = judge.trial(&file.path, &module).try_mutants(Aim::Count, Some(in_order), settled);
        let evidence = Evidence { measured: file.evidence.measured.clone(), mutants: mutants?, ..Evidence::default() };
        baseline.credit(&evidence, earlier.into_iter(), &module);
        for rows in new.chunk_by(|a, b| a.function() == b.function()) {
            let (merit, more) = (
                merits.by_function.entry(rows[0].function().into()).or_default(),
                baseline.merit_of(&evidence, rows, &module),
            );
            *merit = CoverageGain { branches: merit.branches + more.branches, mutants: merit.mutants + more.mutants };
        }
        if merits.subject.is_none() {
            let before = baseline.clone();
            baseline.credit(&evidence, new.into_iter(), &module);
            (merits.branches, merits.mutants) = baseline.gains_since(&before);
            merits.subject = Some(module);
        }
    }
    Ok(merits)
}
