//! Turns verdicts into the gate reports that a session keeps.

use testcraft_domain::{Change, CoverageGain, Gate, GateReport, Judgement, Patch, TestId, TestVerdicts, Verdict};

use crate::Error;

/// The verdicts that carry over when a file is judged again.
#[derive(Default)]
pub struct CarriedVerdicts<'a> {
    /// Tests that the user has already. They need only go on passing.
    pub earlier_tests: Vec<String>,
    /// Tests whose assertions were found real, and that have not been edited since.
    pub asserting: Vec<String>,
    /// The gates that count as passed for every test but the earlier ones.
    pub gates: &'a [Gate],
}

impl CarriedVerdicts<'_> {
    pub fn is_earlier(&self, test: &str) -> bool {
        self.earlier_tests.iter().any(|name| name == test)
    }

    pub fn apply(&self, test: &str, judgement: &mut Judgement) {
        let gates = if self.is_earlier(test) { &[Gate::RealAssertion, Gate::AddsValue] } else { self.gates };
        let asserts = self.asserting.iter().any(|name| name == test).then_some(&Gate::RealAssertion);
        gates.iter().chain(asserts).for_each(|gate| judgement.record(*gate, Verdict::Passed));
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
    judged: impl Iterator<Item = (&'a TestId, &'a Judgement)>,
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
