//! What running a test file showed. The gates read this and nothing else.

use std::collections::BTreeMap;

use testcraft_domain::{DraftTest, Gate, Judgement, MutantTrial, RepoPath, TestId, TestResult, TestRun, Verdict};

/// The runs of one test file, and the verdicts drawn from them so far.
#[derive(Default)]
pub struct Evidence {
    pub file: RepoPath,
    /// How the file imports the project wrongly, if it does.
    pub import_problem: Option<String>,
    /// The first run: as written, on this machine, with coverage.
    pub first: TestRun,
    /// Fresh processes, in other orders and on simulated machines.
    pub reruns: Vec<TestRun>,
    /// The tests that are to blame for a failure in a rerun, each with the reason.
    pub unstable: BTreeMap<TestId, String>,
    /// Each test alone, and against mutants.
    pub mutants: MutantTrial,
    /// The verdicts, by the key of each test.
    pub judged: BTreeMap<usize, (TestId, Judgement)>,
}

impl Evidence {
    /// The tests that have passed every gate up to `last`.
    pub fn passing(&self, last: Gate) -> impl Iterator<Item = &TestId> {
        self.judged.values().filter(move |(_, judgement)| judgement.blocking_gate(last).is_none()).map(|(id, _)| id)
    }

    /// The tests that have got through their runs, and have yet to meet the mutants.
    pub fn alive(&self) -> BTreeMap<usize, TestId> {
        let is_alive = |judgement: &Judgement| {
            judgement.blocking_gate(Gate::Contained).is_none()
                && *judgement.verdict(Gate::Stable) == Verdict::NotMeasured
        };
        let alive = self.judged.iter().filter(|(_, (_, judgement))| is_alive(judgement));
        alive.map(|(key, (id, _))| (*key, id.clone())).collect()
    }

    pub fn record(&mut self, key: usize, gate: Gate, verdict: Verdict) {
        self.judged.entry(key).and_modify(|(_, judgement)| judgement.record(gate, verdict));
    }

    /// Gives every test the same verdict.
    pub fn record_all(&mut self, gate: Gate, verdict: &Verdict) {
        self.judged.values_mut().for_each(|(_, judgement)| judgement.record(gate, verdict.clone()));
    }
}

/// The result that belongs to a test of a draft.
pub fn result_of<'a>(run: &'a TestRun, file: &RepoPath, test: &DraftTest) -> Option<&'a TestResult> {
    run.worst(|result| {
        test.row.is_none_or(|row| result.row == row)
            && [result.id.function(), result.id.name()].contains(&test.function.as_str())
            && result.id.path() == file.as_str()
    })
}
