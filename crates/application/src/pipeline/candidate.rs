//! A test file on its way through the gates. It gains each proposal's tests, and loses those that fail.

use std::collections::BTreeSet;

use testcraft_domain::{
    ErrorKind, FileChange, Gate, GateReport, Marker, ModuleError, Rejection, RepoPath, TestRun, Verdict,
};

use super::baseline::Baseline;
use super::batch::Batch;
use super::evidence::result_of;
use super::placement::Placement;
use super::sharing::SharedInFolder;
use super::suite::NewFile;
use super::trial::Trial;
use super::validator::{Oracle, Validator};
use super::{gates, report};
use crate::{Error, Ports, Project, ProjectCopy, TestEnvironment};

/// How one language writes and reads a file of tests.
pub trait TestFormat: Sync {
    /// The formatted file: the tests in `kept`, and then those that are left of each batch.
    fn assemble(&self, copy: &ProjectCopy, kept: Option<&str>, batches: &[&Batch]) -> Result<String, Error>;

    /// How the file imports the project wrongly, if it does.
    fn import_problem(&self, source: &str) -> Option<String>;

    /// The test functions that hold this line, or need what it defines.
    fn tests_that_need(&self, source: &str, line: u32) -> BTreeSet<String>;

    /// The test functions that are to blame when `run` could not load the file.
    fn tests_that_break(&self, source: &str, run: &TestRun) -> BTreeSet<String>;

    /// Whether the engine keeps the source's secrets out of its tests. It may then well pass `password="secret"`.
    fn engine_avoids_secrets(&self) -> bool;
    /// Moves what the files of one folder define alike to a place that they share. Each comes with its path and
    /// without its marker.
    fn share(
        &self,
        _ports: &Ports,
        _environment: &TestEnvironment,
        _folder: &RepoPath,
        _files: &[(&RepoPath, String)],
    ) -> Result<Option<SharedInFolder>, Error> {
        Ok(None)
    }
}

/// The file that a subject's new tests will go to, with the proposals so far.
pub struct Candidate<'a> {
    project: Project<'a>,
    format: &'a dyn TestFormat,
    /// The source file that the tests are for.
    subject: &'a RepoPath,
    pub placement: Placement,
    /// What the existing tests do for the subject.
    pub baseline: Baseline,
    pub batches: Vec<Batch>,
    /// What kept a generator from adding more.
    pub error: Option<ModuleError>,
    /// The search had less than its budget, so the next run should go on with this file.
    pub was_cut_short: bool,
    file: FileChange,
}

impl<'a> Candidate<'a> {
    pub fn new(project: Project<'a>, format: &'a dyn TestFormat, subject: &'a RepoPath, placement: Placement) -> Self {
        let (file, baseline, batches) = (placement.unchanged(), Baseline::default(), Vec::new());
        Self { project, format, subject, placement, baseline, batches, error: None, was_cut_short: false, file }
    }

    pub fn has_tests(&self) -> bool {
        self.batches.iter().any(Batch::has_tests)
    }

    /// The tests that the file holds by now, which may be none.
    pub fn source(&self) -> &str {
        self.file.after.as_deref().filter(|_| self.has_tests()).or(self.placement.kept_source()).unwrap_or_default()
    }

    pub(super) fn format(&self) -> &dyn TestFormat {
        self.format
    }

    /// The file without its marker.
    pub(super) fn body(&self) -> String {
        Marker::split(self.source()).map_or(self.source().to_owned(), |(_, body)| body).replace("\r\n", "\n")
    }

    pub(super) fn with_body(&self, body: &str) -> FileChange {
        self.placement.change(self.project.ports.parser, body, self.is_finished())
    }

    /// Takes the form of the file that the whole suite has run with.
    pub fn settle(&mut self, files: &[FileChange]) {
        files.iter().filter(|file| file.path == self.placement.path).for_each(|file| self.file = file.clone());
    }

    /// The test functions that this run has added.
    pub fn new_functions(&self) -> Vec<String> {
        let mut functions =
            Vec::from_iter(self.batches.iter().flat_map(|batch| &batch.draft.tests).map(|test| test.function.clone()));
        functions.dedup();
        functions
    }

    /// As `try_out`, with the batch's tests in the place of these functions. One of those comes back if it covers or
    /// kills something that no test that is left does.
    pub fn try_in_place_of(
        &mut self,
        replaced: &BTreeSet<String>,
        batch: Batch,
        trial: &Trial,
        oracle: Oracle,
    ) -> Result<(), Error> {
        let aside = Vec::from_iter(self.batches.iter_mut().map(|earlier| earlier.set_aside(replaced)));
        self.try_out(batch, trial, oracle)?;
        let mut has_changed = false;
        for (index, functions) in aside.into_iter().enumerate() {
            for keys in functions {
                let before = self.coverage_so_far();
                self.batches[index].bring_back(&keys);
                let after = self.coverage_so_far();
                // What a framework answers covers nothing of the module, and was kept all the same.
                let claims = self.batches[index].proposal.claims();
                let is_vouched_for =
                    keys.iter().any(|key| claims.get(key).is_some_and(|claim| claim.is_answered_by_framework));
                let is_needed = is_vouched_for
                    || after.killed != before.killed
                    || after.covered.coverage != before.covered.coverage;
                if !is_needed {
                    self.batches[index].leave_out(&keys);
                }
                has_changed |= is_needed;
            }
        }
        // The whole suite runs the file as it then stands.
        has_changed.then(|| self.assemble(trial.copy)).transpose().map(drop)
    }

    pub fn rejections(&self) -> impl Iterator<Item = &Rejection> {
        self.batches.iter().flat_map(|batch| &batch.rejections).map(|rejected| &rejected.rejection)
    }

    pub fn ran_out_of_time(&self) -> bool {
        self.batches.iter().flat_map(|batch| &batch.rejections).any(|rejected| rejected.ran_out_of_time)
    }

    /// What the existing tests and the accepted ones do together.
    pub fn coverage_so_far(&self) -> Baseline {
        let mut so_far = self.baseline.clone();
        for batch in &self.batches {
            so_far.credit(&batch.evidence, &Vec::from_iter(batch.judged().map(|(id, _)| id)), self.subject);
        }
        so_far
    }

    /// The verdicts on the tests that are left, and what those add.
    pub fn gate_report(&self) -> Result<GateReport, Error> {
        let (branches, mutants) = self.coverage_so_far().gains_since(&self.baseline);
        let of_batch = |batch: &Batch| {
            // A test that a framework answers has no gain to show, and a review knows it by that.
            let vouched = batch.proposal.claims().into_iter().filter(|(_, claim)| claim.is_answered_by_framework);
            let vouched = Vec::from_iter(vouched.filter_map(|(key, _)| Some(&batch.evidence.judged.get(&key)?.0)));
            report::by_function(batch.judged(), |ids| {
                let is_measured = !ids.iter().any(|id| vouched.contains(id));
                is_measured.then(|| self.baseline.gain_of(&batch.evidence, ids, self.subject))
            })
        };
        let subject = Some(self.project.ports.judged_source(self.subject)?);
        let tests = self.batches.iter().flat_map(of_batch).collect();
        Ok(GateReport { file: self.file.path.clone(), subject, branches, mutants, tests })
    }

    /// Judges each of the batch's tests, and then the file without those that failed, until no more fall out.
    pub fn try_out(&mut self, batch: Batch, trial: &Trial, oracle: Oracle) -> Result<(), Error> {
        let (covered, is_authored, earlier) =
            (self.coverage_so_far().covered, batch.is_authored, self.source().to_owned());
        let undivided = batch.draft.tests.iter().filter(|test| test.row.is_none()).map(|test| test.function.clone());
        let undivided = Vec::from_iter(undivided);
        let (undivided, expected_kills) = (&undivided, &batch.expected_kills());
        let (validator, copy) =
            (Validator { trial: Trial { undivided, expected_kills, ..*trial }, is_authored }, trial.copy);
        self.batches.push(batch);
        self.assemble(copy)?;
        self.refuse_secrets(&earlier, is_authored, copy)?;
        while let Some(batch) = self.batches.last().filter(|batch| batch.has_tests()) {
            copy.scratch.put(&self.file.path, self.file.after.as_deref())?;
            let evidence = validator.judge(batch, self.format.import_problem(self.source()), oracle, &covered)?;
            self.batches.last_mut().into_iter().zip([evidence]).for_each(|(batch, evidence)| batch.evidence = evidence);
            if !self.refuse_what_breaks_the_file(copy)? {
                break;
            }
        }
        if let Some((harm, batch)) = self.harm_done_to(&earlier).filter(|_| is_authored).zip(self.batches.last_mut()) {
            batch.evidence.record_all(Gate::Contained, &Verdict::Failed(harm));
        }
        while self.withdraw_rejected(Gate::AddsValue, copy)? && self.batches.last().is_some_and(Batch::has_tests) {
            copy.scratch.put(&self.file.path, self.file.after.as_deref())?;
            let (imports, run) =
                (Verdict::unless(self.format.import_problem(self.source())), validator.run_assembled()?);
            for batch in &mut self.batches {
                batch.evidence.record_all(Gate::CanonicalImport, &imports);
                batch.record_run(Gate::Passes, &self.file.path, &run);
            }
        }
        // The copy serves the next module, whose tests must not depend on which came before.
        copy.scratch.put(&self.file.path, self.file.before.as_deref())
    }

    /// Writes the file anew from the tests that are left.
    pub fn assemble(&mut self, copy: &ProjectCopy) -> Result<(), Error> {
        let batches = Vec::from_iter(self.batches.iter().filter(|batch| batch.has_tests()));
        if !batches.is_empty() {
            let body = self.format.assemble(copy, self.placement.kept_source(), &batches)?;
            self.file = self.with_body(&body);
        }
        Ok(())
    }

    /// Whether another run over the same source would find nothing more.
    pub fn is_finished(&self) -> bool {
        !self.was_cut_short && self.error.is_none() && !self.ran_out_of_time()
    }

    /// Takes out the tests that have not passed every gate up to `last`, and says whether there were any.
    fn withdraw_rejected(&mut self, last: Gate, copy: &ProjectCopy) -> Result<bool, Error> {
        self.withdraw(0, copy, |batch| batch.withdraw_rejected(last))
    }

    /// Takes these functions out of the newest batch, and says whether it had any.
    fn refuse(
        &mut self,
        tests: &BTreeSet<String>,
        gate: Gate,
        reason: &str,
        copy: &ProjectCopy,
    ) -> Result<bool, Error> {
        let file = self.file.path.clone();
        self.withdraw(self.batches.len().saturating_sub(1), copy, |batch| batch.refuse(tests, &file, gate, reason))
    }

    fn withdraw(&mut self, from: usize, copy: &ProjectCopy, take_out: impl Fn(&mut Batch)) -> Result<bool, Error> {
        let (secrets, mut has_changed) = (self.project.secrets, false);
        for batch in &mut self.batches[from..] {
            let start = batch.rejections.len();
            take_out(batch);
            has_changed |= batch.rejections.len() > start;
            for Rejection { test, gate, reason } in batch.rejections[start..].iter_mut().map(|new| &mut new.rejection) {
                (*test, *reason) = (secrets.redact(test), secrets.redact(reason));
                tracing::info!("rejected {test} ({gate}): {reason}");
            }
        }
        has_changed.then(|| self.assemble(copy)).transpose().map(|_| has_changed)
    }

    fn refuse_secrets(&mut self, earlier: &str, is_authored: bool, copy: &ProjectCopy) -> Result<(), Error> {
        let secrets = match !is_authored && self.format.engine_avoids_secrets() {
            true => self.project.secrets.private_values().clone(),
            false => self.project.secrets.all(),
        };
        let lines = gates::lines_with_secrets(self.source(), earlier, &secrets).into_iter();
        let tests = lines.flat_map(|line| self.format.tests_that_need(self.source(), line)).collect();
        self.refuse(&tests, Gate::Contained, gates::SPELLS_OUT_A_SECRET, copy).map(drop)
    }

    /// A bad import or a line that does not compile fails the whole file, but should cost only the tests that need it.
    fn refuse_what_breaks_the_file(&mut self, copy: &ProjectCopy) -> Result<bool, Error> {
        let Some(run) = self.batches.last().map(|batch| &batch.evidence.first) else { return Ok(false) };
        let Some(error) = run.uncollected.get(&self.file.path) else { return Ok(false) };
        let gate = if error.kind == ErrorKind::Syntax { Gate::Compiles } else { Gate::Passes };
        self.refuse(&self.format.tests_that_break(self.source(), run), gate, &error.to_string(), copy)
    }

    /// What else the newest batch did to its file: it added a test that nobody judged, or it broke an accepted one.
    fn harm_done_to(&self, earlier: &str) -> Option<String> {
        let (batch, earlier) = (self.batches.last()?, self.project.ports.parser.tests_in(&self.file.path, earlier));
        let accepted: Vec<&str> = self.batches.iter().flat_map(Batch::judged).map(|(id, _)| id.function()).collect();
        let is_new = |name: &str| batch.draft.tests.iter().any(|test| test.function == name);
        let results = batch.evidence.first.tests.iter();
        let mut others = results.filter(|test| !is_new(test.id.function()) && !is_new(test.id.name()));
        others.find_map(|test| match test.id.function() {
            name if !accepted.contains(&name) && earlier.iter().all(|old| old.name != name) => {
                Some(format!("its file also holds {name}, which cannot be judged by itself"))
            }
            name => (accepted.contains(&name) && gates::clean_pass(test) != Verdict::Passed)
                .then(|| format!("its file makes {name} fail")),
        })
    }
}

impl NewFile for Candidate<'_> {
    fn change(&self) -> Option<&FileChange> {
        self.has_tests().then_some(&self.file)
    }

    fn record_run(&mut self, run: &TestRun, copy: &ProjectCopy) -> Result<bool, Error> {
        self.batches.iter_mut().for_each(|batch| batch.record_run(Gate::Collected, &self.file.path, run));
        self.withdraw_rejected(Gate::Collected, copy)
    }

    fn record_harm(&mut self, verdict: &Verdict, copy: &ProjectCopy) -> Result<(), Error> {
        self.batches.iter_mut().for_each(|batch| batch.evidence.record_all(Gate::HarmsNoTest, verdict));
        self.withdraw_rejected(Gate::HarmsNoTest, copy).map(drop)
    }

    fn passes_in(&self, run: &TestRun) -> bool {
        let passes =
            |test| gates::collected(run, &self.file.path, result_of(run, &self.file.path, test)) == Verdict::Passed;
        self.batches.iter().flat_map(|batch| &batch.draft.tests).all(passes)
    }

    fn leaves_state(&self) -> bool {
        self.batches.iter().any(|batch| batch.evidence.first.leaves_state)
    }
}
