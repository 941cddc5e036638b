//! From a person's word on each test to what is written, what stays pending and what is dropped.

use testcraft_domain::{FileChange, Gain, Language, Patch, SessionId, Standing};

use super::{Aged, Matter, Pending, Reviewer, judging, ledger, listing, test_file};
use crate::{Error, Ports};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    Accept,
    Reject,
    Skip,
}

/// Judged, and not yet carried out.
#[derive(Clone, Debug, Default)]
pub struct Decision {
    pub now: Option<Pending>,
    /// What stays pending once that is written.
    pub later: Option<Pending>,
    /// Why what would be written is not verified.
    pub objections: Vec<String>,
}

impl Decision {
    pub fn reject() -> Self {
        Self::default()
    }

    pub fn keep(edited: Pending) -> Self {
        Self { later: Some(edited), ..Self::default() }
    }
}

/// `choices` has one for each of the change's tests; a change without tests is accepted whole.
pub fn decide(reviewer: Reviewer, change: &Pending, choices: &[Choice]) -> Result<Decision, Error> {
    // The screen may have been open for long.
    let change = &Pending { aged: listing::aged(reviewer.ports, change)?, ..change.clone() };
    let chosen = |choice| choices.contains(&choice);
    let without = |unwanted: &[Choice]| {
        let tests = change.tests().iter().zip(choices).filter(|(_, choice)| unwanted.contains(choice));
        tests.map(|(test, _)| test.name.as_str()).collect::<Vec<_>>()
    };
    if let Some(name) =
        without(&[Choice::Accept]).into_iter().find(|name| without(&[Choice::Reject, Choice::Skip]).contains(name))
    {
        let path = change.patch.in_words();
        return Err(Error::BadFile {
            path,
            reason: format!("two of its tests are called {name}; rename one with an edit"),
        });
    }
    let mut decision = Decision::default();
    if chosen(Choice::Accept) || choices.is_empty() {
        reviewer.ports.workspace.check(&change.patch)?;
        let (part, objections) = part_of(reviewer, change, &without(&[Choice::Reject, Choice::Skip]))?;
        (decision.now, decision.objections) = (Some(part), objections);
    }
    if chosen(Choice::Skip) {
        let (rest, _) = part_of(reviewer, change, &without(&[Choice::Reject]))?;
        decision.later = Some(decision.now.iter().fold(rest, |rest, first| after(reviewer.ports, first, rest)));
    }
    reviewer.ports.stop_if_cancelled().map(|()| decision)
}

/// Gives the session that has written something, if one has.
pub fn carry_out(ports: &Ports, change: &Pending, decision: &Decision) -> Result<Option<SessionId>, Error> {
    match (&decision.now, &decision.later) {
        (Some(now), later) => ledger::write(ports, change, now, later.as_ref()).map(Some),
        (None, Some(later)) => ledger::keep(ports, change, later).map(|()| None),
        (None, None) => ledger::reject(ports, change).map(|()| None),
    }
}

/// The change without these tests, judged again wherever its evidence may no longer hold.
fn part_of(reviewer: Reviewer, change: &Pending, unwanted: &[&str]) -> Result<(Pending, Vec<String>), Error> {
    let (Matter::Tests { proof, .. }, Some(file)) = (&change.matter, change.file()) else {
        let is_meant_to_hold = matches!(change.matter, Matter::Fix(_) | Matter::Bug);
        let objection = (is_meant_to_hold && change.standing == Standing::Unverified)
            .then(|| "it did not pass when it was last judged".into());
        return Ok((change.clone(), Vec::from_iter(objection)));
    };
    let is_verified = change.standing == Standing::Verified;
    let has_aged = matches!(change.aged, Some(Aged::SourceChanged(_)));
    // A Go file may lean on another of its package that is still pending, or was rejected.
    let stands_alone = Language::of(&file.path) != Language::Go;
    if unwanted.is_empty() && !has_aged && (stands_alone || !is_verified) {
        let never_run = (!is_verified && proof.tests.is_empty()).then(|| "none of its tests has been run".to_owned());
        return Ok((change.clone(), proof.objections().into_iter().chain(never_run).collect()));
    }
    let mut part = change.clone();
    if !unwanted.is_empty() {
        part.patch.changes[0] = test_file::without(reviewer, file, unwanted)?;
    }
    let left = part.file().map(|file| test_file::new_tests(reviewer.ports, file)).unwrap_or_default();
    if let Some(test) = left.iter().find(|test| unwanted.contains(&test.name.as_str())) {
        return Err(Error::BadFile {
            path: file.path.to_string(),
            reason: format!("only an edit can take {} out of it", test.name),
        });
    }
    let judged = judging::of_tests(reviewer, part, change, is_verified && !has_aged)?;
    Ok((judged.change.ok_or(Error::NotVerified)?, judged.objections))
}

/// What is left of `whole` once `first`, a part of it, is written.
fn after(ports: &Ports, first: &Pending, whole: Pending) -> Pending {
    let (Some(written), Some(file), Matter::Tests { proof, .. }) = (first.file(), whole.file(), &whole.matter) else {
        return whole;
    };
    let file = FileChange { before: written.after.clone(), ..file.clone() };
    let (tests, mut proof) = (test_file::new_tests(ports, &file), proof.clone());
    if let Matter::Tests { proof: reached, .. } = &first.matter {
        let from = |gain: Option<Gain>, reached: Option<Gain>| Some(Gain { before: reached?.after, ..gain? });
        (proof.branches, proof.mutants) =
            (from(proof.branches, reached.branches), from(proof.mutants, reached.mutants));
    }
    proof.tests.retain(|own| first.tests().iter().all(|test| test.name != own.name));
    Pending { matter: Matter::Tests { proof, tests }, patch: Patch { changes: vec![file] }, ..whole }
}
