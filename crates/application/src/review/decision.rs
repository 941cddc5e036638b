//! Turns a person's choice for each test into what is written, what stays pending and what is dropped.

use testcraft_domain::{FileChange, Gain, Language, Patch, SessionId, Standing};

use super::{ChangeKind, Pending, Reviewer, Stale, judging, listing, store, test_file};
use crate::{Error, Ports};

/// What a person chose to do with one test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    Accept,
    Reject,
    Skip,
}

/// A decision that has been judged, but not yet carried out.
#[derive(Clone, Debug, Default)]
pub struct Decision {
    pub now: Option<Pending>,
    /// What stays pending once `now` is written.
    pub later: Option<Pending>,
    /// The reasons why `now` is not verified.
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

/// Judges the choices, one for each of the change's tests. A change without tests is accepted whole.
pub fn decide(reviewer: Reviewer, change: &Pending, choices: &[Choice]) -> Result<Decision, Error> {
    // The project may have changed while the review screen was open.
    let change = &Pending { stale: listing::stale(reviewer.ports, change)?, ..change.clone() };
    let chosen = |choice| choices.contains(&choice);
    let without = |unwanted: &[Choice]| {
        let tests = change.tests().iter().zip(choices).filter(|(_, choice)| unwanted.contains(choice));
        tests.map(|(test, _)| test.name.as_str()).collect::<Vec<_>>()
    };
    if let Some(name) =
        without(&[Choice::Accept]).into_iter().find(|name| without(&[Choice::Reject, Choice::Skip]).contains(name))
    {
        let reason = format!("two of its tests are called {name}; rename one with an edit");
        return Err(Error::BadFile { path: change.patch.in_words(), reason });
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

/// Carries out the decision. Returns the session that was written, if any.
pub fn carry_out(ports: &Ports, change: &Pending, decision: &Decision) -> Result<Option<SessionId>, Error> {
    match (&decision.now, &decision.later) {
        (Some(now), later) => store::write(ports, change, now, later.as_ref()).map(Some),
        (None, Some(later)) => store::keep(ports, change, later).map(|()| None),
        (None, None) => store::reject(ports, change).map(|()| None),
    }
}

/// The change without these tests, judged again wherever its evidence may no longer hold.
fn part_of(reviewer: Reviewer, change: &Pending, unwanted: &[&str]) -> Result<(Pending, Vec<String>), Error> {
    let (ChangeKind::Tests { gate_report, .. }, Some(file)) = (&change.kind, change.file()) else {
        let is_meant_to_hold = matches!(change.kind, ChangeKind::Fix(_) | ChangeKind::Bug);
        let objection = (is_meant_to_hold && change.standing == Standing::Unverified)
            .then(|| "it did not pass when it was last judged".into());
        return Ok((change.clone(), Vec::from_iter(objection)));
    };
    let is_verified = change.standing == Standing::Verified;
    let has_aged = matches!(change.stale, Some(Stale::SourceChanged(_)));
    // In a compiled package, a file may depend on another in its folder that is still pending, or was rejected.
    let stands_alone = !Language::of(&file.path).shares_names_in_a_folder();
    if unwanted.is_empty() && !has_aged && (stands_alone || !is_verified) {
        let never_run =
            (!is_verified && gate_report.tests.is_empty()).then(|| "none of its tests has been run".to_owned());
        return Ok((change.clone(), gate_report.objections().into_iter().chain(never_run).collect()));
    }
    let mut part = change.clone();
    if !unwanted.is_empty() {
        part.patch.changes[0] = test_file::without(reviewer, file, unwanted)?;
    }
    let left = part.file().map(|file| test_file::new_tests(reviewer.ports, file)).unwrap_or_default();
    if let Some(test) = left.iter().find(|test| unwanted.contains(&test.name.as_str())) {
        let reason = format!("only an edit can take {} out of it", test.name);
        return Err(Error::BadFile { path: file.path.to_string(), reason });
    }
    let judged = judging::of_tests(reviewer, part, change, is_verified && !has_aged)?;
    Ok((judged.change.ok_or(Error::NotVerified)?, judged.objections))
}

/// What is left of `whole` once `first`, a part of it, is written.
fn after(ports: &Ports, first: &Pending, whole: Pending) -> Pending {
    let (Some(written), Some(file), ChangeKind::Tests { gate_report, .. }) = (first.file(), whole.file(), &whole.kind)
    else {
        return whole;
    };
    let file = FileChange { before: written.after.clone(), ..file.clone() };
    let (tests, mut gate_report) = (test_file::new_tests(ports, &file), gate_report.clone());
    if let ChangeKind::Tests { gate_report: reached, .. } = &first.kind {
        let from = |gain: Option<Gain>, reached: Option<Gain>| Some(Gain { before: reached?.after, ..gain? });
        (gate_report.branches, gate_report.mutants) =
            (from(gate_report.branches, reached.branches), from(gate_report.mutants, reached.mutants));
    }
    gate_report.tests.retain(|verdicts| first.tests().iter().all(|test| test.name != verdicts.name));
    Pending { kind: ChangeKind::Tests { gate_report, tests }, patch: Patch { changes: vec![file] }, ..whole }
}
