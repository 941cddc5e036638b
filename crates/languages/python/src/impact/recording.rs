//! What is known of a suite: each test's outcome, and the code that it and each import have run.
//!
//! Arcs are kept by function and counted from its first line, so they stay true while the rest of the file changes.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use testcraft_domain::{Branch, CollectionSettings, Outcome, RepoPath, TestId};
use testcraft_parser::python::{FunctionShape, Shape};

use super::files::{Files, Places};
use crate::{FileVisit, OwnedTrace, TraceOwner, TracedRun};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Recording {
    pub(super) settings: Option<CollectionSettings>,
    pub(super) visits: Vec<Visit>,
    /// By the file that was loaded. The root stands for the start of pytest.
    pub(super) imports: BTreeMap<RepoPath, Import>,
    /// By the file that holds them, in its order.
    pub(super) tests: BTreeMap<RepoPath, Vec<Test>>,
    /// The files that must be collected again.
    pub(super) outdated: BTreeMap<RepoPath, Recollect>,
    /// The whole suite has been collected, apart from what is outdated.
    pub(super) is_collected: bool,
}

/// How much must be collected for the sake of one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Recollect {
    File,
    /// It may change how other files load.
    Suite,
}

/// One way through a function, or through the top level of a file.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Visit {
    pub(super) path: RepoPath,
    /// That of the function, or else of the whole file.
    pub(super) digest: String,
    pub(super) is_top_level: bool,
    arcs: Vec<Branch>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Trace {
    /// Indices into the recording's visits.
    pub(super) visits: Vec<usize>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) reads: BTreeSet<RepoPath>,
    /// It may have run anything, or was skipped for a reason that may not last.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_opaque: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Import {
    /// As in [`TraceOwner::Import`].
    pub(super) by: TestId,
    pub(super) trace: Trace,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Test {
    pub(super) id: TestId,
    /// `None` if it has not run since something that it depends on changed. Its trace is then only a hint.
    pub(super) outcome: Option<Outcome>,
    pub(super) seconds: f32,
    pub(super) trace: Trace,
}

/// A choice among a recording's visits.
pub(super) struct Visits(Vec<bool>);

impl Recording {
    pub(super) fn all_tests(&self) -> impl Iterator<Item = &Test> {
        self.tests.values().flatten()
    }

    pub(super) fn visits_where(&self, is_chosen: impl Fn(&Visit) -> bool) -> Visits {
        Visits(self.visits.iter().map(is_chosen).collect())
    }

    pub(super) fn visits_to(&self, places: &Places) -> Visits {
        let digests = BTreeSet::from_iter(places.functions.iter().map(|(path, digest)| (path, digest)));
        self.visits_where(|visit| places.files.contains(&visit.path) || digests.contains(&(&visit.path, &visit.digest)))
    }

    pub(super) fn outdate(&mut self, file: &RepoPath, extent: Recollect) {
        let known = self.outdated.entry(file.clone()).or_insert(extent);
        *known = extent.max(*known);
    }

    /// The arcs that the known tests, and the imports that they need, have run of the file.
    pub(super) fn arcs_of(
        &self,
        path: &RepoPath,
        shape: &Shape,
        counts: &dyn Fn(&RepoPath) -> bool,
    ) -> BTreeSet<Branch> {
        let in_file = self.visits_where(|visit| visit.path == *path);
        let tests = self.tests.iter().filter(|(file, _)| counts(file)).flat_map(|(_, tests)| tests);
        let mut taken =
            BTreeSet::from_iter(tests.filter(|test| test.outcome.is_some()).flat_map(|test| in_file.of(&test.trace)));
        let is_run = !taken.is_empty();
        // Only a test that is left out, or gone, may have caused an import.
        let is_needed = |import: &&Import| {
            let file = RepoPath::new(import.by.path()).unwrap_or_default();
            let is_there = || self.tests.get(&file).is_some_and(|tests| tests.iter().any(|test| test.id == import.by));
            is_run || counts(&file) && (import.by.name().is_empty() || is_there())
        };
        let imports = self.imports.values().filter(|import| in_file.any_in(&import.trace)).filter(is_needed);
        taken.extend(imports.flat_map(|import| in_file.of(&import.trace)));
        let firsts = HashMap::<_, _>::from_iter(shape.functions.iter().map(|each| (&each.digest, *each.lines.start())));
        let placed = taken.into_iter().filter_map(|number| {
            let visit = &self.visits[number];
            let first = if visit.is_top_level {
                (visit.digest == shape.digest).then_some(1)
            } else {
                firsts.get(&visit.digest).copied()
            }?;
            Some(visit.arcs.iter().map(move |arc| shifted(*arc, first as i32 - 1)))
        });
        placed.flatten().collect()
    }

    /// Takes in a finished run. `collected` are the files that it has looked into, found tests there or not.
    pub(super) fn absorb(&mut self, traced: &TracedRun, files: &Files, collected: &BTreeSet<RepoPath>) {
        let (mut of_tests, imports) = self.traces_of(traced, files);
        for (path, mut import) in imports {
            // Each run starts another part of the suite.
            self.imports
                .remove(&path)
                .filter(|_| path.is_root())
                .into_iter()
                .for_each(|old| import.trace.include(old.trace));
            self.imports.insert(path, import);
        }
        let run = &traced.run;
        let files_with_tests = BTreeSet::from_iter(TestId::files_of(run.collected()));
        let removed = collected.union(&files_with_tests).filter_map(|file| self.tests.remove(file)).flatten();
        let earlier = HashMap::<_, _>::from_iter(removed.map(|test| (test.id.clone(), test)));
        let unknown = |id: &TestId| Test { id: id.clone(), outcome: None, seconds: 0.0, trace: Trace::default() };
        let kept = run.deselected.iter().map(|id| earlier.get(id).cloned().unwrap_or_else(|| unknown(id)));
        let ran = run.tests.iter().map(|result| Test {
            outcome: Some(result.outcome),
            seconds: result.seconds as f32,
            trace: of_tests.entry(result.id.clone()).or_default().clone(),
            id: result.id.clone(),
        });
        for test in kept.chain(ran) {
            self.tests.entry(RepoPath::new(test.id.path()).unwrap_or_default()).or_default().push(test);
        }
        self.outdated.retain(|file, _| !collected.contains(file));
        // Its error is not kept, and may come from anywhere.
        run.uncollected.keys().for_each(|file| self.outdate(file, Recollect::File));
        // So may the reason to skip a whole file.
        let skipped = self.imports.iter().filter(|(path, import)| {
            import.trace.is_opaque && import.by.0 == path.as_str() && !path.is_root() && !self.tests.contains_key(path)
        });
        self.outdated.extend(skipped.map(|(path, _)| (path.clone(), Recollect::File)));
        self.settings = run.settings.clone().or(self.settings.take());
    }

    fn traces_of(&mut self, traced: &TracedRun, files: &Files) -> (HashMap<TestId, Trace>, BTreeMap<RepoPath, Import>) {
        let mut numbers = HashMap::<_, _>::from_iter(self.visits.iter().cloned().zip(0..));
        let mut number_of = |visit: Visit| {
            *numbers.entry(visit).or_insert_with_key(|visit| {
                self.visits.push(visit.clone());
                self.visits.len() - 1
            })
        };
        let split = |whole: &FileVisit| files.shapes().get(&whole.path).map(|shape| by_function(whole, shape));
        let parts = traced.visits.iter().map(|whole| split(whole).into_iter().flatten().map(&mut number_of).collect());
        let parts: Vec<Vec<usize>> = parts.collect();
        let (mut tests, mut imports) = (HashMap::<TestId, Trace>::new(), BTreeMap::new());
        for OwnedTrace { owner, visits, reads, is_opaque } in &traced.traces {
            let visits = visits.iter().filter_map(|whole| parts.get(*whole)).flatten().copied().collect();
            let known = match owner {
                TraceOwner::Test(id) => tests.entry(id.clone()).or_default(),
                TraceOwner::Import { path, by } => {
                    &mut imports
                        .entry(path.clone())
                        .or_insert_with(|| Import { by: by.clone(), trace: Trace::default() })
                        .trace
                }
            };
            known.include(Trace { visits, reads: reads.clone(), is_opaque: *is_opaque });
        }
        (tests, imports)
    }

    /// Drops the visits that nothing refers to any more.
    pub(super) fn compact(&mut self) {
        let mut numbers = vec![0; self.visits.len()];
        let mut old = Vec::from_iter(self.visits.drain(..).map(Some));
        let of_tests = self.tests.values_mut().flatten().map(|test| &mut test.trace);
        for trace in of_tests.chain(self.imports.values_mut().map(|import| &mut import.trace)) {
            for number in &mut trace.visits {
                if let Some(visit) = old[*number].take() {
                    numbers[*number] = self.visits.len();
                    self.visits.push(visit);
                }
                *number = numbers[*number];
            }
        }
    }

    /// False for a record whose numbers point nowhere.
    pub(super) fn is_consistent(&self) -> bool {
        let traces = self.all_tests().map(|test| &test.trace).chain(self.imports.values().map(|import| &import.trace));
        traces.flat_map(|trace| &trace.visits).all(|number| *number < self.visits.len())
    }
}

impl Trace {
    fn include(&mut self, mut other: Self) {
        self.visits.append(&mut other.visits);
        self.visits.sort_unstable();
        self.visits.dedup();
        self.reads.append(&mut other.reads);
        self.is_opaque |= other.is_opaque;
    }
}

impl Visits {
    pub(super) fn of<'a>(&'a self, trace: &'a Trace) -> impl Iterator<Item = usize> + 'a {
        trace.visits.iter().copied().filter(|number| self.0[*number])
    }

    pub(super) fn any_in(&self, trace: &Trace) -> bool {
        self.of(trace).next().is_some()
    }
}

fn by_function(whole: &FileVisit, shape: &Shape) -> Vec<Visit> {
    let mut parts = BTreeMap::<Option<&String>, Vec<Branch>>::new();
    for &(from, to) in &whole.arcs {
        let holds_both =
            |function: &&FunctionShape| [from, to].iter().all(|end| function.lines.contains(&end.unsigned_abs()));
        let function = shape.function_at(if from > 0 { from } else { to }.unsigned_abs()).filter(holds_both);
        let lines_above = function.map_or(0, |function| *function.lines.start() as i32 - 1);
        parts.entry(function.map(|function| &function.digest)).or_default().push(shifted((from, to), -lines_above));
    }
    let visit = |(function, mut arcs): (Option<&String>, Vec<Branch>)| {
        arcs.sort_unstable();
        let digest = function.unwrap_or(&shape.digest).clone();
        Visit { path: whole.path.clone(), digest, is_top_level: function.is_none(), arcs }
    };
    parts.into_iter().map(visit).collect()
}

/// A negative line stands for the entry to, or the exit from, the code that starts there.
fn shifted((from, to): Branch, lines: i32) -> Branch {
    (from + from.signum() * lines, to + to.signum() * lines)
}
