//! Runs only the existing tests that a change can reach, and remembers the others.
//!
//! A `recording` of what each test ran is kept in the user's cache. `changes` takes out what the `files` have made
//! untrue since. `refresh` then runs the unknown tests that the import `graph` lets reach the code in question.

mod changes;
mod files;
mod graph;
mod harm;
mod recording;
mod refresh;
mod users;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};
use testcraft_application::{
    Error, KnownSecrets, Patched, Project, ProjectCopy, ProjectIndex, RunRequest, SuitePart, TestImpact, Workspace,
};
use testcraft_conventions::is_test_path;
use testcraft_domain::{
    Ending, Event, FileChange, FileCoverage, Lines, Outcome, Patch, RepoPath, TestId, TestResult, TestRun, digest,
};

use self::changes::Doubt;
use self::files::{Files, Fingerprints};
use self::graph::ImportGraph;
use self::recording::{Recollect, Recording, Test};
use self::refresh::{State, Wanted};
use crate::PythonPorts;

/// Raised whenever a recording, or the shape of a file, comes to mean something else.
const FORMAT: u32 = 1;

/// One member's suite, and what is known of it.
pub(crate) struct Impact<'a> {
    ports: PythonPorts<'a>,
    secrets: &'a KnownSecrets,
    /// Where the existing tests run.
    copy: ProjectCopy,
    files: Files,
    graph: ImportGraph<'a>,
    environment: String,
    is_full_suite: bool,
    state: Mutex<State>,
}

/// What the cache holds for one member.
#[derive(Default, Serialize, Deserialize)]
struct Stored<F, R> {
    format: u32,
    environment: String,
    fingerprints: F,
    recording: R,
}

/// The files, and a recording that is true of them.
struct Loaded<'a> {
    files: Files,
    graph: ImportGraph<'a>,
    environment: String,
    recording: Recording,
    doubt: Option<Doubt>,
    has_changed: bool,
}

impl<'a> Impact<'a> {
    pub(crate) fn open(
        ports: &PythonPorts<'a>,
        Project { index, secrets, .. }: Project<'a>,
        copy: ProjectCopy,
        is_full_suite: bool,
    ) -> Result<Self, Error> {
        let loaded = load(ports, ports.workspace, index, &copy.member, !is_full_suite)?;
        let Loaded { files, graph, environment, mut recording, mut doubt, has_changed } = loaded;
        let settings = format!("{:?} {}", copy.settings, ports.workspace.digest_of_ignored());
        let python = ports.runner.environment_digest(&copy.member, &files.variable_test())?;
        let now = digest(&[python.as_bytes(), settings.as_bytes()]);
        if environment != now && recording.is_collected {
            let reason = "the installed packages, the environment variables or the settings have changed";
            (recording, doubt) = (Recording::default(), Some(Doubt::Total(reason.to_owned())));
        }
        let state = Mutex::new(State::new(recording, doubt, has_changed));
        Ok(Self { ports: *ports, secrets, copy, files, graph, environment: now, is_full_suite, state })
    }

    /// The suite as if all of it had run that may reach these files. `request` says what to leave out.
    pub(crate) fn baseline(&self, targets: &[RepoPath], request: &RunRequest) -> Result<TestRun, Error> {
        let mut state = self.state();
        state.request = request.clone();
        let wanted = if self.is_full_suite { Wanted::Everything } else { Wanted::Reaching(targets) };
        match self.refresh(&mut state, wanted)? {
            Some(unfinished) => Ok(unfinished),
            None => Ok(self.view(&state, wanted)),
        }
    }

    /// Forgets all, and stores nothing more, since the copy no longer has the user's layout.
    pub(crate) fn detach(&self) {
        *self.state() = State { is_detached: true, ..State::new(Recording::default(), None, false) };
    }

    pub(crate) fn copy(&self) -> &ProjectCopy {
        &self.copy
    }

    /// The source files that these test files may load.
    pub(crate) fn loaded_by(&self, tests: &[RepoPath]) -> Vec<RepoPath> {
        let loaded = self.graph.loaded_by(tests.iter().flat_map(graph::conftests_of).chain(tests.iter().cloned()));
        let is_dynamic = self.graph.dynamic.iter().any(|file| loaded.contains(file));
        let all = self.files.shapes().keys().filter(|file| is_dynamic || loaded.contains(file));
        all.filter(|file| !is_test_path(file)).cloned().collect()
    }

    /// The passing tests that run these lines, in the order of their ids, each with its seconds.
    pub(crate) fn tests_of(&self, file: &RepoPath, lines: &Lines) -> Vec<(TestId, f32)> {
        let (state, functions) =
            (self.state(), self.files.shapes().get(file).map_or(&[][..], |shape| &shape.functions));
        let wanted = functions.iter().filter(|function| lines.overlaps(&function.lines));
        let wanted = BTreeSet::from_iter(wanted.map(|function| &function.digest));
        let visits = state.recording.visits_where(|visit| visit.path == *file && wanted.contains(&visit.digest));
        let passing = state.tests().filter(|test| test.outcome == Some(Outcome::Passed) && visits.any_in(&test.trace));
        let mut tests = Vec::from_iter(passing.map(|test| (test.id.clone(), test.seconds)));
        tests.sort_by(|a, b| a.0.cmp(&b.0));
        tests
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn store(&self, state: &mut State) {
        if state.is_detached || !std::mem::take(&mut state.has_changed) {
            return;
        }
        // The parameters in an id may come from the user's environment, or from a secret in the source.
        let mut secrets = self.secrets.private_values().clone();
        let holders = self.files.shapes().iter().filter(|(_, shape)| shape.has_secret);
        holders.for_each(|(path, _)| secrets.learn(self.files.text(path)));
        let is_private = |id: &TestId| id.0.ends_with(']') && secrets.is_in(&id.0);
        let recording = &mut state.recording;
        recording.compact();
        let private = BTreeMap::from_iter(
            recording.tests.extract_if(.., |_, tests| tests.iter().any(|test| is_private(&test.id))),
        );
        let imports = BTreeMap::from_iter(recording.imports.extract_if(.., |_, import| is_private(&import.by)));
        let outdated = recording.outdated.clone();
        private.keys().for_each(|file| recording.outdate(file, Recollect::File));
        let (environment, fingerprints) = (self.environment.clone(), &self.files.fingerprints);
        let bytes = serde_json::to_vec(&Stored { format: FORMAT, environment, fingerprints, recording: &*recording });
        recording.tests.extend(private);
        recording.imports.extend(imports);
        recording.outdated = outdated;
        bytes.into_iter().for_each(|bytes| self.ports.runner.remember(&self.copy.member, &bytes));
    }
}

impl TestImpact for Impact<'_> {
    fn coverage(&self, files: &[RepoPath]) -> Result<BTreeMap<RepoPath, FileCoverage>, Error> {
        let state = self.state();
        let shapes = files.iter().filter_map(|path| Some((path, self.files.shapes().get(path)?)));
        let arcs = shapes
            .map(|(path, shape)| (path.clone(), state.recording.arcs_of(path, shape, &|file| state.counts(file))));
        let arcs = BTreeMap::from_iter(arcs);
        drop(state);
        if arcs.is_empty() { Ok(BTreeMap::new()) } else { self.ports.runner.analyse(&self.copy, arcs) }
    }

    fn tests_running(&self, file: &RepoPath) -> Vec<TestId> {
        let state = self.state();
        let visits = state.recording.visits_where(|visit| visit.path == *file);
        quickest_first(state.tests().filter(|test| test.outcome == Some(Outcome::Passed) && visits.any_in(&test.trace)))
    }

    fn tests_noticing(&self, file: &RepoPath, lines: &Lines) -> Vec<TestId> {
        let state = self.state();
        let places = users::of_lines(&state.recording, &self.files, file, lines);
        let (visits, reach) = (state.recording.visits_to(&places), self.graph.reaching([file]));
        let in_file = state.recording.visits_where(|visit| visit.path == *file);
        let tests =
            state.recording.tests.iter().filter(|(holder, _)| state.counts(holder)).flat_map(|(holder, tests)| {
                // What other tests are known depends on earlier commands, and must not decide anything.
                let (may_reach, is_meant) = (reach.includes_tests_of(holder), places.files.contains(holder));
                let (visits, in_file) = (&visits, &in_file);
                tests.iter().filter(move |test| {
                    (may_reach || in_file.any_in(&test.trace)) && (is_meant || visits.any_in(&test.trace))
                })
            });
        quickest_first(tests.filter(|test| matches!(test.outcome, Some(Outcome::Passed | Outcome::Failed))))
    }

    fn part_for(&self, new: &[&FileChange], leaves_state: bool) -> Result<SuitePart, Error> {
        let mut state = self.state();
        let exposed = match self.exposed_to(&state.recording, new) {
            _ if self.is_full_suite => None,
            Ok(exposed) if !leaves_state => Some(exposed),
            doubt => {
                let reason = doubt.err().unwrap_or_else(|| "a new test leaves a cache filled".to_owned());
                let has_others = state.tests().next().is_some();
                has_others.then(|| self.ports.events.emit(Event::RunningEverything(reason)));
                None
            }
        };
        state.doubt = None;
        let wanted = exposed.as_ref().map_or(Wanted::Everything, |exposed| Wanted::Files(&exposed.files));
        if let Some(unfinished) = self.refresh(&mut state, wanted)? {
            return Ok(SuitePart { expected: unfinished, ..SuitePart::default() });
        }
        let Some(exposed) = exposed else {
            return Ok(SuitePart { expected: self.view(&state, Wanted::Everything), ..SuitePart::default() });
        };
        let (recording, mut part) = (&state.recording, SuitePart::default());
        let chosen = exposed.tests(recording, &|file| state.counts(file));
        // The suite has been collected with such a file, and nothing that a collection runs has changed since.
        let was_collected = |file: &&FileChange| {
            file.before == file.after
                && recording.tests.contains_key(&file.path)
                && recording.outdated.get(&file.path) != Some(&Recollect::Suite)
        };
        let is_known = new.iter().all(was_collected) && state.uncollected.is_empty();
        part.scope = is_known.then(|| TestId::files_of(chosen.iter().copied()));
        let is_collected =
            |file: &RepoPath| state.counts(file) && part.scope.as_ref().is_none_or(|scope| scope.contains(file));
        for (file, tests) in recording.tests.iter().filter(|(file, _)| is_collected(file)) {
            let (run, rest): (Vec<&Test>, Vec<&Test>) = tests.iter().partition(|test| chosen.contains(&test.id));
            // A new test may take the name of one that its file had.
            let is_new = new.iter().any(|new| new.path == *file);
            let rest = Vec::from_iter(rest.into_iter().filter(|_| !is_new).map(|test| test.id.clone()));
            part.deselected.extend(if run.is_empty() && !is_new {
                vec![TestId(file.to_string())]
            } else {
                rest.clone()
            });
            part.expected.tests.extend(run.into_iter().filter_map(result_of));
            part.expected.deselected.extend(rest);
        }
        part.expected.ending = Ending::Finished;
        Ok(part)
    }
}

/// The tests that `patch` cannot affect, going by the cache and by the imports. `earlier` is already in place.
///
/// The cache may come from other settings, so this only chooses what to try first.
pub(crate) fn unaffected(
    ports: &PythonPorts,
    index: &ProjectIndex,
    member: &RepoPath,
    [earlier, patch]: [&Patch; 2],
) -> Result<impl Fn(&TestId) -> bool + use<>, Error> {
    let both = earlier.clone().then(patch);
    let Loaded { files, graph, recording, .. } =
        load(ports, &Patched::new(ports.workspace, both), index, member, true)?;
    let changed = patch.paths();
    let is_plain = |path: &RepoPath| {
        path.name() != graph::CONFTEST && files.shapes().get(path).is_some_and(|shape| !shape.has_effects())
    };
    let reach = changed.iter().all(is_plain).then(|| graph.reaching(&changed));
    let known = recording.all_tests().filter(|test| test.outcome == Some(Outcome::Passed)).map(|test| test.id.clone());
    let known = BTreeSet::from_iter(known);
    Ok(move |id: &TestId| {
        let file = RepoPath::new(id.path()).unwrap_or_default();
        known.contains(id) || reach.as_ref().is_some_and(|reach| !reach.includes_tests_of(&file))
    })
}

fn load<'a>(
    ports: &PythonPorts,
    workspace: &dyn Workspace,
    index: &'a ProjectIndex,
    member: &RepoPath,
    uses_cache: bool,
) -> Result<Loaded<'a>, Error> {
    let read = |bytes: Vec<u8>| serde_json::from_slice::<Stored<Fingerprints, Recording>>(&bytes).ok();
    let stored = uses_cache.then(|| ports.runner.recall(member)).flatten().and_then(read);
    let stored = stored.filter(|stored| stored.format == FORMAT && stored.recording.is_consistent());
    let Stored { environment, fingerprints, mut recording, .. } = stored.unwrap_or_default();
    let (files, differences) = Files::read(workspace, fingerprints)?;
    let graph = ImportGraph::new(&index.map, &files, differences.python.keys());
    let has_changed = !differences.python.is_empty() || !differences.others.is_empty();
    let is_outdated = recording.is_collected && has_changed;
    let doubt = is_outdated.then(|| changes::outdate(&mut recording, &files, &graph, &differences, member)).flatten();
    Ok(Loaded { files, graph, environment, recording, doubt, has_changed })
}

fn result_of(test: &Test) -> Option<TestResult> {
    Some(TestResult { seconds: test.seconds.into(), ..TestResult::new(test.id.clone(), test.outcome?) })
}

/// Tests that take about as long stay in the order of their files, so that they can share their fixtures.
fn quickest_first<'a>(tests: impl Iterator<Item = &'a Test>) -> Vec<TestId> {
    const QUICK_SECONDS: f32 = 0.02;
    let mut tests = Vec::from_iter(tests);
    tests.sort_by_key(|test| (test.seconds / QUICK_SECONDS).max(1.0).log(4.0).ceil() as u32);
    tests.into_iter().map(|test| test.id.clone()).collect()
}
