//! A session's gate reports as they are stored. These names are the format, so a later version may only add to them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use testcraft_domain::{
    CoverageGain, Gain, Gate, GateReport, JudgedSource, Judgement, RepoPath, TestVerdicts, Verdict,
};

use crate::{StoreError, meaning, word};

#[derive(Serialize, Deserialize)]
struct StoredReport {
    file: RepoPath,
    /// Path and digest.
    subject: Option<(RepoPath, String)>,
    /// Before, after and total.
    branches: Option<[usize; 3]>,
    faults: Option<[usize; 3]>,
    tests: Vec<StoredTest>,
}

#[derive(Serialize, Deserialize)]
struct StoredTest {
    name: String,
    /// Null for a gate that passed, and the reason for one that failed. One that was not measured is absent.
    gates: BTreeMap<String, Option<String>>,
    /// The branches and the mutants that the test adds.
    merit: Option<[usize; 2]>,
}

pub(crate) fn to_json(reports: &[GateReport]) -> Result<String, StoreError> {
    let gain = |Gain { before, after, total }| [before, after, total];
    let stored = reports.iter().cloned().map(|GateReport { file, subject, branches, mutants, tests }| StoredReport {
        file,
        subject: subject.map(|source| (source.path, source.digest)),
        branches: branches.map(gain),
        faults: mutants.map(gain),
        tests: tests.into_iter().map(stored_test).collect(),
    });
    Ok(serde_json::to_string(&stored.collect::<Vec<_>>())?)
}

pub(crate) fn from_json(text: &str) -> Result<Vec<GateReport>, StoreError> {
    let gain = |[before, after, total]: [usize; 3]| Gain { before, after, total };
    let report = |StoredReport { file, subject, branches, faults, tests }| {
        Ok(GateReport {
            file,
            subject: subject.map(|(path, digest)| JudgedSource { path, digest }),
            branches: branches.map(gain),
            mutants: faults.map(gain),
            tests: tests.into_iter().map(test).collect::<Result<_, _>>()?,
        })
    };
    serde_json::from_str::<Vec<StoredReport>>(text)?.into_iter().map(report).collect()
}

fn stored_test(TestVerdicts { name, judgement, gain }: TestVerdicts) -> StoredTest {
    let gates = Gate::ALL.into_iter().filter_map(|gate| match judgement.verdict(gate) {
        Verdict::Passed => Some((word(gate), None)),
        Verdict::Failed(reason) => Some((word(gate), Some(reason.clone()))),
        Verdict::NotMeasured => None,
    });
    StoredTest { name, gates: gates.collect(), merit: gain.map(|gain| [gain.branches, gain.mutants]) }
}

fn test(StoredTest { name, gates, merit }: StoredTest) -> Result<TestVerdicts, StoreError> {
    let mut judgement = Judgement::default();
    for (word, failure) in gates {
        judgement.record(meaning(word)?, Verdict::unless(failure));
    }
    Ok(TestVerdicts { name, judgement, gain: merit.map(|[branches, mutants]| CoverageGain { branches, mutants }) })
}
