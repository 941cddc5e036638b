//! The evidence that a session keeps, from the verdicts on pytest's nodes.

use testcraft_domain::{Judgement, Merit, TestId, TestProof};

/// The rows of a function stand or fall together, since that is how a person takes them.
pub(crate) fn by_function<'a>(
    judged: impl Iterator<Item = (&'a TestId, &'a Judgement)>,
    merit: impl Fn(&[&TestId]) -> Option<Merit>,
) -> Vec<TestProof> {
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
    let proof = |(rows, judgement): (Vec<&TestId>, _)| TestProof {
        name: rows[0].function().to_owned(),
        judgement,
        merit: merit(&rows),
    };
    functions.into_iter().map(proof).collect()
}
