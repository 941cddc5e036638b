//! The nine gates, test by test.

use testcraft_api::{Api, Purpose, Test};
use testcraft_domain::{FileChange, Gate, Judgement, Verdict, digest};

use super::discovery::Service;
use super::files::Placed;
use super::stack::{Ran, Results, Stack};
use crate::Error;

/// Taking a test out may unsettle those that are left, so they are judged again, but not for ever.
const MAX_ROUNDS: usize = 4;

pub(super) struct Verifier<'a> {
    pub(super) stack: &'a dyn Stack,
    pub(super) api: &'a Api,
    pub(super) service: &'a Service,
    pub(super) placed: &'a Placed<'a>,
    /// The files that this run has verified already.
    pub(super) others: &'a [FileChange],
}

#[derive(Default)]
pub(super) struct Judged {
    /// None if no test is left.
    pub(super) file: Option<FileChange>,
    pub(super) accepted: Vec<(Test, Judgement)>,
    pub(super) rejected: Vec<(Test, Gate, String)>,
}

impl Judged {
    fn tests(&self) -> Vec<Test> {
        self.accepted.iter().map(|(test, _)| test.clone()).collect()
    }

    fn record(&mut self, gate: Gate, verdict: impl Fn(&Test) -> Verdict) {
        self.accepted.iter_mut().for_each(|(test, judgement)| judgement.record(gate, verdict(test)));
    }

    /// Takes out the tests that a gate up to `last` stands in the way of, and says whether there were any.
    fn withdraw(&mut self, last: Gate) -> bool {
        let before = self.rejected.len();
        self.accepted.retain(|(test, judgement)| {
            let obstacle = judgement.obstacle(last);
            self.rejected.extend(obstacle.map(|(gate, verdict)| (test.clone(), gate, verdict.reason().to_owned())));
            obstacle.is_none()
        });
        self.rejected.len() > before
    }
}

impl Verifier<'_> {
    /// `tests` are those for which no earlier file has one of the same operation and kind.
    pub(super) fn judge(&self, tests: Vec<Test>) -> Result<Judged, Error> {
        let mut judged = Judged {
            accepted: tests.into_iter().map(|test| (test, Judgement::default())).collect(),
            ..Judged::default()
        };
        if !judged.accepted.is_empty() {
            self.first_run(&mut judged)?;
        }
        self.until_settled(&mut judged, Gate::Stable, Self::reruns)?;
        if !judged.accepted.is_empty() {
            let distorted = self.run(&judged.tests(), Purpose::Distorted, None)?;
            judged.record(Gate::RealAssertion, |test| match self.ran(&distorted, test) {
                Some(Ran::Failed { by_assertion: true, .. }) => Verdict::Passed,
                Some(_) => Verdict::Failed("a wrong answer does not make its assertions fail".into()),
                None => Verdict::NotMeasured,
            });
            judged.record(Gate::AddsValue, |_| Verdict::Passed);
            judged.withdraw(Gate::AddsValue);
        }
        self.until_settled(&mut judged, Gate::HarmsNoTest, Self::whole_suite)?;
        judged.file = judged.file.take().filter(|_| !judged.accepted.is_empty());
        Ok(judged)
    }

    /// Repeats `round` until it costs no test.
    fn until_settled(
        &self,
        judged: &mut Judged,
        gate: Gate,
        round: fn(&Self, &mut Judged) -> Result<(), Error>,
    ) -> Result<(), Error> {
        for _ in 0..MAX_ROUNDS {
            if judged.accepted.is_empty() {
                return Ok(());
            }
            round(self, judged)?;
            if !judged.withdraw(gate) {
                return Ok(());
            }
        }
        judged.record(gate, |_| Verdict::Failed("the tests give another result each time".into()));
        judged.withdraw(gate);
        Ok(())
    }

    /// Outside Python, it is the probe that has seen which request does not stay contained. Here, one costs the file.
    fn first_run(&self, judged: &mut Judged) -> Result<(), Error> {
        let tests = judged.tests();
        let source = self.stack.format(
            self.service,
            &self.placed.path,
            &self.placed.harness.file(self.api, &tests, Purpose::Tests)?,
        )?;
        let (imports, results) = (self.stack.imports(self.service, &source), self.try_out(&tests, &source, None)?);
        judged.record(Gate::CanonicalImport, |_| imports.clone());
        judged.record(Gate::Compiles, |_| Verdict::unless(results.obstacle.as_ref().map(ToString::to_string)));
        for (gate, is_its_matter) in [(Gate::Passes, true), (Gate::Contained, false)] {
            judged.record(gate, |test| match self.ran(&results, test) {
                Some(ran) => {
                    Verdict::unless(ran.complaint().filter(|_| matches!(ran, Ran::Failed { .. }) == is_its_matter))
                }
                None => Verdict::NotMeasured,
            });
        }
        judged.withdraw(Gate::Contained);
        Ok(())
    }

    /// Shuffled, and then in just the opposite order, so that each two tests meet both ways round.
    fn reruns(&self, judged: &mut Judged) -> Result<(), Error> {
        let mut tests = judged.tests();
        let scattered = |number: usize| digest(&[&number.to_le_bytes()]);
        tests.sort_by_cached_key(|test| (scattered(test.operation()), test.operation(), scattered(test.number())));
        let shuffled = self.run(&tests, Purpose::Tests, Some(0))?;
        tests.reverse();
        let reversed = self.run(&tests, Purpose::Tests, Some(1))?;
        let obstacle = shuffled.obstacle.as_ref().or(reversed.obstacle.as_ref());
        judged.record(Gate::Stable, |test| match (self.ran(&shuffled, test), self.ran(&reversed, test)) {
            _ if let Some(obstacle) = obstacle => Verdict::Failed(format!("on another machine, {obstacle}")),
            (Some(one), Some(other)) => Verdict::unless(
                one.complaint()
                    .or(other.complaint())
                    .map(|own| format!("in another order, or on another machine: {own}")),
            ),
            _ => Verdict::NotMeasured,
        });
        Ok(())
    }

    fn whole_suite(&self, judged: &mut Judged) -> Result<(), Error> {
        let (harness, tests) = (&self.placed.harness, judged.tests());
        let start = harness
            .kept
            .clone()
            .map_or_else(|| harness.preamble(Purpose::Tests), |kept| Ok(kept.trim().to_owned() + "\n"))?;
        let source = start.replace("\r\n", "\n") + &harness.tests(self.api, &tests, Purpose::Tests);
        let file = self.placed.change(&self.stack.format(self.service, &self.placed.path, &source)?);
        let (results, lost) = self.stack.whole_suite(self.others, &file)?;
        judged.record(Gate::Collected, |test| {
            // Of Go's subtests, the suite tells only through the function that holds them.
            let name = harness.name_of(self.api, test);
            let ran = results.tests.get(&name).or_else(|| results.tests.get(name.split_once('/')?.0));
            Verdict::unless(ran.map_or(Some("the project's own runner does not run it".into()), Ran::complaint))
        });
        judged.record(Gate::HarmsNoTest, |_| Verdict::unless(lost.as_ref().map(|lost| format!("with it, {lost}"))));
        judged.file = Some(file);
        Ok(())
    }

    fn run(&self, tests: &[Test], purpose: Purpose, rerun: Option<usize>) -> Result<Results, Error> {
        self.try_out(tests, &self.placed.harness.file(self.api, tests, purpose)?, rerun)
    }

    fn try_out(&self, tests: &[Test], source: &str, rerun: Option<usize>) -> Result<Results, Error> {
        let names: Vec<String> = tests.iter().map(|test| self.placed.harness.name_of(self.api, test)).collect();
        self.stack.try_out(&self.placed.path, source, &names, rerun)
    }

    fn ran<'r>(&self, results: &'r Results, test: &Test) -> Option<&'r Ran> {
        results.tests.get(&self.placed.harness.name_of(self.api, test))
    }
}
