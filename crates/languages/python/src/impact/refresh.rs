//! Runs the tests that a recording lacks, until it can answer for the code in question.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use testcraft_application::{Error, RunRequest};
use testcraft_conventions::is_test_file;
use testcraft_domain::{Ending, Event, Outcome, RepoPath, RunError, TestId, TestResult, TestRun, UnmetNeed};

use super::changes::Doubt;
use super::graph::CONFTEST;
use super::recording::{Recollect, Recording, Test};
use super::{Impact, result_of};
use crate::TracedRun;

/// pytest is slow to sort out more files than this on its command line.
const MAX_NAMED_FILES: usize = 120;

/// The tests whose outcomes must be known.
#[derive(Clone, Copy)]
pub(super) enum Wanted<'a> {
    /// Those that may run one of these source files.
    Reaching(&'a [RepoPath]),
    Files(&'a BTreeSet<RepoPath>),
    Everything,
}

/// A recording, and what this command has added that is not kept.
#[derive(Default)]
pub(super) struct State {
    pub(super) recording: Recording,
    pub(super) doubt: Option<Doubt>,
    pub(super) has_changed: bool,
    pub(super) is_detached: bool,
    /// The limit of each run, and the tests and files that every run leaves out.
    pub(super) request: RunRequest,
    pub(super) fresh: HashMap<TestId, TestResult>,
    pub(super) uncollected: BTreeMap<RepoPath, RunError>,
    pub(super) unmet_needs: Vec<UnmetNeed>,
    /// The files that this command has collected, and those whose tests it has also run.
    pub(super) collected: BTreeSet<RepoPath>,
    pub(super) settled: BTreeSet<RepoPath>,
}

impl State {
    pub(super) fn new(recording: Recording, doubt: Option<Doubt>, has_changed: bool) -> Self {
        Self { recording, doubt, has_changed, ..Self::default() }
    }

    /// False for a file that is left out.
    pub(super) fn counts(&self, file: &RepoPath) -> bool {
        self.request.skipped.iter().all(|skipped| skipped.0 != file.as_str())
    }

    pub(super) fn tests(&self) -> impl Iterator<Item = &Test> {
        self.recording.tests.iter().filter(|(file, _)| self.counts(file)).flat_map(|(_, tests)| tests)
    }

    /// A failure, and most skips, may come from outside the project, so they are never taken from the cache.
    fn lacks(&self, test: &Test) -> bool {
        let is_doubted = test.outcome == Some(Outcome::Skipped) && test.trace.is_opaque;
        (is_doubted || matches!(test.outcome, None | Some(Outcome::Failed))) && !self.fresh.contains_key(&test.id)
    }
}

impl Impact<'_> {
    /// Gives the run that did not finish, if one did not.
    pub(super) fn refresh(&self, state: &mut State, wanted: Wanted) -> Result<Option<TestRun>, Error> {
        self.doubt_new_effects(state);
        let wanted = if matches!(state.doubt, Some(Doubt::Total(_))) { Wanted::Everything } else { wanted };
        let mut is_repeated = false;
        while let Some((request, chosen)) = self.next_run(state, wanted) {
            self.announce(state, &request);
            let show = |ended| self.ports.events.emit(Event::SuiteProgress(ended));
            let traced = self.ports.runner.trace(&self.copy, &request, &show)?;
            if traced.run.ending != Ending::Finished {
                return Ok(Some(traced.run));
            }
            let ran = || Vec::from_iter(traced.run.tests.iter().map(|test| test.id.name())).join(", ");
            tracing::debug!("of {} collected tests, these ran: {:.2000}", traced.run.collected().count(), ran());
            let doubted = if is_repeated { BTreeSet::new() } else { failed_apart(state, &request, &traced.run) };
            state.settled.extend(chosen);
            self.absorb(state, &request, traced);
            is_repeated |= !doubted.is_empty();
            for file in doubted {
                state.recording.outdate(&file, Recollect::Suite);
                state.settled.remove(&file);
                state.collected.remove(&file);
                for test in state.recording.tests.get_mut(&file).into_iter().flatten() {
                    test.outcome = None;
                    state.fresh.remove(&test.id);
                }
            }
        }
        self.store(state);
        Ok(None)
    }

    /// The suite's results. A failure that has not been seen again counts as not run.
    pub(super) fn view(&self, state: &State, wanted: Wanted) -> TestRun {
        let is_wanted = self.test_files(state, wanted);
        let mut run =
            TestRun { ending: Ending::Finished, settings: state.recording.settings.clone(), ..TestRun::default() };
        for (file, tests) in state.recording.tests.iter().filter(|(file, _)| state.counts(file)) {
            let is_wanted = is_wanted(file);
            for test in tests {
                let fresh = state.fresh.get(&test.id).filter(|fresh| Some(fresh.outcome) == test.outcome);
                match fresh.cloned().or_else(|| result_of(test)) {
                    Some(result) if result.outcome != Outcome::Failed || is_wanted => run.tests.push(result),
                    _ => run.deselected.push(test.id.clone()),
                }
            }
        }
        run.uncollected = state.uncollected.clone();
        run.uncollected.retain(|file, _| is_wanted(file));
        TestRun { unmet_needs: state.unmet_needs.clone(), ..run }
    }

    /// A test file that the suite has not been collected with may change what every other test does.
    fn doubt_new_effects(&self, state: &mut State) {
        let new = state.recording.outdated.keys().filter(|file| is_test_file(file) && state.counts(file));
        let mut new =
            new.filter(|file| !state.recording.imports.contains_key(file) && !state.recording.tests.contains_key(file));
        if let Some(file) = new.find(|file| self.files.shapes().get(file).is_some_and(|shape| shape.has_effects())) {
            state.doubt = Some(Doubt::Total(format!("importing {file} runs code that may affect others")));
            state.recording = Recording::default();
        }
    }

    /// Tells the files whose tests are wanted.
    fn test_files<'a>(&self, state: &State, wanted: Wanted<'a>) -> Box<dyn Fn(&RepoPath) -> bool + 'a> {
        let targets = match wanted {
            Wanted::Everything => return Box::new(|_| true),
            Wanted::Files(files) => return Box::new(|file| files.contains(file)),
            Wanted::Reaching(targets) => BTreeSet::from_iter(targets),
        };
        let (recording, reach) = (&state.recording, self.graph.reaching(targets.iter().copied()));
        let conftests = self.files.shapes().keys().filter(|file| file.name() == CONFTEST);
        let by_conftests = self.graph.loaded_by(conftests.cloned());
        let mut at_start =
            recording.imports.iter().filter(|(file, import)| import.by.0.is_empty() && !by_conftests.contains(file));
        // A plugin of the project's own serves every test.
        if at_start.any(|(file, _)| reach.0.contains(file)) {
            return Box::new(|_| true);
        }
        let visits = recording.visits_where(|visit| targets.contains(&visit.path));
        let seen = recording.tests.iter().filter(|(_, tests)| tests.iter().any(|test| visits.any_in(&test.trace)));
        let seen = BTreeSet::from_iter(seen.map(|(file, _)| file.clone()));
        Box::new(move |file| reach.includes_tests_of(file) || seen.contains(file))
    }

    /// The run, and the files whose unknown tests it takes.
    fn next_run(&self, state: &State, wanted: Wanted) -> Option<(RunRequest, BTreeSet<RepoPath>)> {
        let (recording, is_wanted) = (&state.recording, self.test_files(state, wanted));
        let outdated =
            || recording.outdated.iter().filter(|(file, _)| state.counts(file) && !state.collected.contains(*file));
        let is_open = |file: &RepoPath| state.counts(file) && is_wanted(file) && !state.settled.contains(file);
        let lacking =
            recording.tests.iter().filter(|(file, tests)| is_open(file) && tests.iter().any(|test| state.lacks(test)));
        let files = BTreeSet::from_iter(lacking.map(|(file, _)| file).chain(outdated().map(|(file, _)| file)));
        let is_whole = !recording.is_collected
            || outdated().any(|(file, extent)| *extent == Recollect::Suite || !self.ports.workspace.exists(file))
            || files.len() > MAX_NAMED_FILES;
        if files.is_empty() && !is_whole {
            return None;
        }
        let mut request = RunRequest {
            files: files.iter().copied().filter(|_| !is_whole).cloned().collect(),
            ..state.request.clone()
        };
        let all = BTreeSet::from_iter(self.files.shapes().keys().chain(recording.tests.keys()));
        let (chosen, others): (BTreeSet<&RepoPath>, _) =
            if is_whole { all } else { files }.into_iter().partition(|file| is_open(file));
        let known = chosen.iter().filter_map(|file| recording.tests.get(file)).flat_map(|tests| {
            // Several rows may share an id.
            let lacking = BTreeSet::from_iter(tests.iter().filter(|test| state.lacks(test)).map(|test| &test.id));
            tests.iter().filter(move |test| !lacking.contains(&test.id)).map(|test| test.id.clone())
        });
        request.deselected = others.into_iter().map(|file| TestId(file.to_string())).chain(known).collect();
        Some((request, chosen.into_iter().cloned().collect()))
    }

    fn announce(&self, state: &mut State, request: &RunRequest) {
        let holds_tests =
            |id: &TestId| RepoPath::new(id.path()).is_ok_and(|file| is_test_file(&file) && state.counts(&file));
        let named = |file: &RepoPath| request.files.is_empty() || request.files.contains(file);
        let runs_all = !request.deselected.iter().any(holds_tests) && state.recording.tests.keys().all(named);
        let by_name = self.graph.dynamic.first().map(|file| format!("{file} may load any module"));
        let reason = match state.doubt.take() {
            Some(Doubt::Total(reason)) => Some(reason),
            _ if !runs_all || self.is_full_suite || !state.collected.is_empty() => None,
            Some(Doubt::TopLevel(file)) => Some(format!("what {file} defines on import has changed")),
            None if !state.recording.is_collected => by_name.map(|cause| format!("nothing is cached yet and {cause}")),
            None => None,
        };
        reason.into_iter().for_each(|reason| self.ports.events.emit(Event::RunningEverything(reason)));
        self.ports.events.emit(Event::RunningSuite { member: self.copy.member.clone(), is_baseline: true });
    }

    fn absorb(&self, state: &mut State, request: &RunRequest, traced: TracedRun) {
        let recording = &state.recording;
        let collected = match request.files.is_empty() {
            true => recording
                .tests
                .keys()
                .chain(recording.outdated.keys())
                .filter(|file| state.counts(file))
                .cloned()
                .collect(),
            false => BTreeSet::from_iter(request.files.iter().cloned()),
        };
        let recording = &mut state.recording;
        if request.files.is_empty() {
            // What only a test imports is loaded again only if that test runs.
            recording.imports.retain(|file, import| file.is_root() || !import.by.name().is_empty());
            recording.is_collected = true;
        }
        recording.absorb(&traced, &self.files, &collected);
        for skipped in &request.skipped {
            let (file, is_whole_file) = (RepoPath::new(skipped.path()).unwrap_or_default(), skipped.name().is_empty());
            if !is_whole_file || request.files.is_empty() {
                recording.outdate(&file, if is_whole_file { Recollect::Suite } else { Recollect::File });
            }
        }
        let TestRun { tests, uncollected, unmet_needs, .. } = traced.run;
        state.uncollected.retain(|file, _| !collected.contains(file));
        state.collected.extend(collected.into_iter().chain(state.recording.outdated.keys().cloned()));
        state.fresh.extend(tests.into_iter().map(|test| (test.id.clone(), test)));
        state.uncollected.extend(uncollected);
        state.unmet_needs.extend(unmet_needs);
        state.has_changed = true;
    }
}

/// The files with a test that has newly failed without the tests or the imports that usually come before it.
fn failed_apart(state: &State, request: &RunRequest, run: &TestRun) -> BTreeSet<RepoPath> {
    let failed_before = state.tests().filter(|test| test.outcome == Some(Outcome::Failed)).map(|test| &test.id);
    let (failed_before, divided) = (BTreeSet::from_iter(failed_before), TestId::files_of(&run.deselected));
    let failed = run.with_outcome(Outcome::Failed).map(|test| &test.id).filter(|id| !failed_before.contains(id));
    TestId::files_of(failed).into_iter().filter(|file| !request.files.is_empty() || divided.contains(file)).collect()
}
