//! A source's test file on its way through the gates, gaining each proposal's tests and losing those that fail.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_domain::{
    CoverageGain, Gain, Gate, GateReport, JudgedSource, Judgement, Rejection, Secrets, TestVerdicts, Verdict,
};
use testcraft_polyglot::{Reach, TestFile};

use super::lab::{Baseline, Examined, InstrumentedCopy, Seen};
use crate::Error;
use crate::proof::CarriedVerdicts;

/// Each complaint of a compiler costs another try.
const MAX_TRIALS: usize = 5;
const UNWATCHED: &str = "this system offers no way to watch what it does";

pub(super) struct Candidate<'a> {
    lab: &'a InstrumentedCopy<'a>,
    baseline: &'a Baseline,
    /// What the file holds in the user's project.
    before: Option<&'a str>,
    pub(super) file: TestFile,
    /// With the existing tests'.
    pub(super) reach: Reach,
    /// The new tests that are left.
    pub(super) judged: Vec<TestVerdicts>,
    pub(super) rejections: Vec<Rejection>,
    pub(super) credit: Option<&'a CarriedVerdicts<'a>>,
}

/// What became of one proposal.
#[derive(Default)]
pub(super) struct Tried {
    pub(super) proposed: usize,
    pub(super) accepted: usize,
    /// Each with its source.
    pub(super) rejected: Vec<(Rejection, String)>,
}

impl<'a> Candidate<'a> {
    pub(super) fn new(
        lab: &'a InstrumentedCopy<'a>,
        baseline: &'a Baseline,
        file: TestFile,
        before: Option<&'a str>,
    ) -> Self {
        Self {
            lab,
            baseline,
            before,
            file,
            reach: baseline.reach.clone(),
            judged: Vec::new(),
            rejections: Vec::new(),
            credit: None,
        }
    }

    /// What needs no further test.
    pub(super) fn settled(&self) -> Reach {
        Reach { hits: self.reach.hits.clone(), kills: &self.reach.kills | &self.baseline.unmeasured }
    }

    pub(super) fn proof(&self) -> GateReport {
        let (code, before, after) = (self.lab.code, &self.baseline.reach, &self.reach);
        let mutants = Gain { before: before.kills.len(), after: after.kills.len(), total: code.mutants.len() };
        GateReport {
            file: self.lab.path.clone(),
            subject: Some(JudgedSource::new(&code.source.path, code.source.text())),
            branches: Some(Gain::in_branches(&code.coverage(&before.hits), &code.coverage(&after.hits))),
            mutants: Some(mutants),
            tests: self.judged.clone(),
        }
    }

    fn merit_of(&self, reach: &Reach) -> CoverageGain {
        let known = &self.baseline.reach;
        let branches = self.lab.code.coverage(&(&reach.hits - &known.hits)).branches().covered;
        CoverageGain { branches, mutants: reach.kills.difference(&known.kills).count() }
    }

    pub(super) fn try_out(&mut self, code: &str, secrets: &Secrets) -> Result<Tried, Error> {
        self.try_file(self.file.joined(code), secrets)
    }

    /// The engine calls only functions that it can read to be harmless, so its tests need no watcher.
    pub(super) fn try_engines(&mut self, code: &str, secrets: &Secrets) -> Result<Tried, Error> {
        self.try_units(self.file.joined(code), secrets)
    }

    pub(super) fn try_file(&mut self, file: TestFile, secrets: &Secrets) -> Result<Tried, Error> {
        if self.lab.can_watch {
            return self.try_units(file, secrets);
        }
        let mut tried = Tried { proposed: file.open_units().len(), ..Tried::default() };
        let unseen = file.open_units().map(|unit| (unit, (Gate::Contained, UNWATCHED.to_owned()))).collect();
        self.withdraw(file, &unseen, &mut tried);
        Ok(tried)
    }

    fn try_units(&mut self, mut file: TestFile, secrets: &Secrets) -> Result<Tried, Error> {
        let mut tried = Tried { proposed: file.open_units().len(), ..Tried::default() };
        let refusal = |text: &str| secrets.is_in(text).then(|| "it holds a secret".to_owned());
        // First the tests that say so themselves, then all, if it is their helpers or imports that do.
        for is_whole in [false, true] {
            let all = refusal(&file.text()).filter(|_| is_whole && refusal(&self.file.text()).is_none());
            let reason = |unit| if is_whole { all.clone() } else { refusal(file.text_of(unit)) };
            let refused = file.open_units().filter_map(|unit| Some((unit, (Gate::Contained, reason(unit)?)))).collect();
            file = self.withdraw(file, &refused, &mut tried);
        }
        for attempt in 1..=MAX_TRIALS {
            if file.open_units().is_empty() {
                break;
            }
            match self.lab.examine(&file, self.baseline, self.before)? {
                Examined::Broken(words, blamed) => {
                    let is_blamed = |unit: &usize| blamed.is_empty() || attempt == MAX_TRIALS || blamed.contains(unit);
                    let fallen =
                        file.open_units().filter(is_blamed).map(|unit| (unit, (Gate::Compiles, words.clone())));
                    let fallen = fallen.collect();
                    file = self.withdraw(file, &fallen, &mut tried);
                }
                Examined::Tried { units, failing } => {
                    let harmed = failing.iter().find(|id| !self.baseline.failing.contains(id));
                    let harm = harmed.map(|id| format!("with it, {id} no longer passes"));
                    let fallen = self.judge(&file, units, harm, &mut tried);
                    self.file = self.withdraw(file, &fallen, &mut tried).settle();
                    break;
                }
            }
        }
        Ok(tried)
    }

    /// Keeps the verdicts on those that pass, and gives the others.
    fn judge(
        &mut self,
        file: &TestFile,
        units: BTreeMap<usize, Seen>,
        harm: Option<String>,
        tried: &mut Tried,
    ) -> BTreeMap<usize, (Gate, String)> {
        let (mut fallen, mut accepted) = (BTreeMap::new(), BTreeMap::new());
        let mut units = Vec::from_iter(units);
        // One that does little would otherwise lose its place to one that does the same and more, only by coming later.
        units.sort_by_key(|(_, seen)| seen.reach.hits.len() + seen.reach.kills.len());
        for (unit, Seen { first, again, violation, reach, objects }) in units {
            let unless = |fails: bool, reason: &str| Verdict::unless(fails.then(|| reason.to_owned()));
            let again = match again {
                Verdict::Failed(reason) => {
                    Verdict::Failed(format!("in another order, or on another machine: {reason}"))
                }
                other => other,
            };
            let verdicts = [
                (
                    Gate::CanonicalImport,
                    unless(
                        first == Verdict::Passed && violation.is_none() && reach.hits.is_empty(),
                        "it runs none of the file's code",
                    ),
                ),
                (Gate::Compiles, Verdict::Passed),
                // What the sandbox stopped makes the test fail too, but is the truer reason.
                (Gate::Passes, if violation.is_some() { Verdict::NotMeasured } else { first }),
                (Gate::Contained, Verdict::unless(violation.map(|own| format!("it {}", own.what)).or(harm.clone()))),
                (Gate::Stable, again),
                (Gate::RealAssertion, unless(!objects, "no assertion of it fails under any mutant")),
                (
                    Gate::AddsValue,
                    unless(
                        !self.lab.code.adds(&reach, &self.settled()),
                        "it reaches no new branch and kills no new mutant",
                    ),
                ),
            ];
            let mut judgement = Judgement::default();
            verdicts.into_iter().for_each(|(gate, verdict)| judgement.record(gate, verdict));
            self.credit.iter().for_each(|credit| credit.apply(&file.units[unit].name, &mut judgement));
            match judgement.obstacle(Gate::AddsValue) {
                Some((gate, verdict)) => _ = fallen.insert(unit, (gate, verdict.reason().to_owned())),
                None => {
                    self.reach.join(&reach);
                    let (name, merit) = (file.units[unit].name.clone(), Some(self.merit_of(&reach)));
                    accepted.insert(unit, TestVerdicts { name, judgement, merit });
                }
            }
        }
        tried.accepted = accepted.len();
        self.judged.extend(accepted.into_values());
        fallen
    }

    fn withdraw(&mut self, file: TestFile, fallen: &BTreeMap<usize, (Gate, String)>, tried: &mut Tried) -> TestFile {
        for (unit, (gate, reason)) in fallen {
            let test = format!("{}::{}", self.lab.path, file.units[*unit].name);
            let reason = reason.replace(&format!("{}/", self.lab.scratch.path().display()), "");
            let rejection = Rejection { test, gate: *gate, reason };
            self.rejections.push(rejection.clone());
            tried.rejected.push((rejection, file.text_of(*unit).to_owned()));
        }
        if fallen.is_empty() { file } else { file.without(&fallen.keys().copied().collect::<BTreeSet<_>>()) }
    }
}
