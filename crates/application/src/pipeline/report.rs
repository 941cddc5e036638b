//! Turns verdicts into the gate reports that a session keeps.

use testcraft_domain::{Change, CoverageGain, Gate, GateReport, Judgement, Patch, TestId, TestVerdicts, Verdict};

use crate::Error;

/// The verdicts that carry over when a file is judged again.
#[derive(Default)]
pub struct CarriedVerdicts<'a> {
    /// Tests that the user has already. They need not add anything.
    pub earlier_tests: Vec<String>,
    /// Tests whose assertions were found real, and that have not been edited since. Neither have their helpers.
    pub asserting: Vec<String>,
    /// Tests that were found to add value in a way that `verify` cannot measure.
    pub valuable: Vec<String>,
    /// The gates that count as passed for every test.
    pub gates: &'a [Gate],
}

impl CarriedVerdicts<'_> {
    pub fn is_earlier(&self, test: &str) -> bool {
        self.earlier_tests.iter().any(|name| name == test)
    }

    pub fn apply(&self, test: &str, judgement: &mut Judgement) {
        let has = |names: &[String]| names.iter().any(|name| name == test);
        let asserts = has(&self.asserting).then_some(&Gate::RealAssertion);
        let adds_value = (has(&self.earlier_tests) || has(&self.valuable)).then_some(&Gate::AddsValue);
        self.gates.iter().chain(asserts).chain(adds_value).for_each(|gate| judgement.record(*gate, Verdict::Passed));
    }
}

/// The verified change. An empty patch has nothing to verify.
pub fn verified(patch: Patch, reports: Vec<GateReport>) -> Result<Change, Error> {
    if patch.is_empty() {
        Ok(Change::unverified(patch))
    } else {
        Change::verified(patch, reports).ok_or(Error::NotVerified)
    }
}

/// The rows of a function stand or fall together, since that is how a person takes them.
pub fn by_function<'a>(
    judged: impl Iterator<Item = &'a (TestId, Judgement)>,
    gain: impl Fn(&[&TestId]) -> Option<CoverageGain>,
) -> Vec<TestVerdicts> {
    let mut functions: Vec<(Vec<&TestId>, Judgement)> = Vec::new();
    for (id, judgement) in judged {
        match functions.iter_mut().find(|(rows, _)| rows[0].function() == id.function()) {
            Some((rows, all)) => {
                rows.push(id);
                *all = judgement.clone().and(all);
            }
            None => functions.push((vec![id], judgement.clone())),
        }
    }
    let verdicts = |(rows, judgement): (Vec<&TestId>, _)| TestVerdicts {
        name: rows[0].function().to_owned(),
        judgement,
        gain: gain(&rows),
    };
    functions.into_iter().map(verdicts).collect()
}
