//! The evidence that a session keeps, from the verdicts on pytest's nodes.

use testcraft_domain::{Change, CoverageGain, Gate, GateReport, Judgement, Patch, TestId, TestVerdicts, Verdict};

use crate::Error;

/// The verdicts that carry over when a file is judged again.
#[derive(Default)]
pub(crate) struct CarriedVerdicts<'a> {
    /// They are the user's already, and need only go on passing.
    pub(crate) earlier_tests: Vec<String>,
    /// They have passed a flow's own gate of real assertion, and have not been edited since.
    pub(crate) asserting: Vec<String>,
    /// For each test but the earlier ones.
    pub(crate) gates: &'a [Gate],
}

impl CarriedVerdicts<'_> {
    pub(crate) fn is_earlier(&self, test: &str) -> bool {
        self.earlier_tests.iter().any(|own| own == test)
    }

    pub(crate) fn apply(&self, test: &str, judgement: &mut Judgement) {
        let gates = if self.is_earlier(test) { &[Gate::RealAssertion, Gate::AddsValue] } else { self.gates };
        let asserts = self.asserting.iter().any(|own| own == test).then_some(&Gate::RealAssertion);
        gates.iter().chain(asserts).for_each(|gate| judgement.record(*gate, Verdict::Passed));
    }
}

/// A flow that has found no tests has nothing to prove.
pub(crate) fn verified(patch: Patch, proofs: Vec<GateReport>) -> Result<Change, Error> {
    if patch.is_empty() {
        Ok(Change::unverified(patch))
    } else {
        Change::verified(patch, proofs).ok_or(Error::NotVerified)
    }
}

/// The rows of a function stand or fall together, since that is how a person takes them.
pub(crate) fn by_function<'a>(
    judged: impl Iterator<Item = (&'a TestId, &'a Judgement)>,
    merit: impl Fn(&[&TestId]) -> Option<CoverageGain>,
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
    let proof = |(rows, judgement): (Vec<&TestId>, _)| TestVerdicts {
        name: rows[0].function().to_owned(),
        judgement,
        merit: merit(&rows),
    };
    functions.into_iter().map(proof).collect()
}
