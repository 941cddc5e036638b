//! Searches for a few simple calls that reach each branch and kill each mutant. The caller runs the calls.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde::Deserialize;
use serde_json::json;
use testcraft_domain::{Place, Suspicion};
use testcraft_render::layout::Doc;

use crate::inputs::InputPool;
use crate::instrument::{Instrumented, Probe, Reach};
use crate::model::Function;
use crate::syntax::{Dialect, shortened};
use crate::value::Value;

const ANSWER: &str = "@@testcraft case ";
const MAX_CASES_OF_A_FUNCTION: usize = 500;
const MAX_CASES: usize = 5000;
const MAX_RESULT_LENGTH: usize = 400;
/// The cost of reading a test, before that of its values is added.
const COST_OF_A_TEST: usize = 25;

/// The state of the search in one file. Call [`Self::next_round`] and [`Self::record`] in turn.
pub struct Search<'a> {
    pub(crate) code: &'a Instrumented<'a>,
    /// What the existing tests already reach.
    pub(crate) known: &'a Reach,
    pools: Vec<InputPool>,
    rng: Rng,
    /// Functions that ended or stalled the process, or can reach nothing that is wanted.
    excluded: BTreeSet<usize>,
    seen: BTreeSet<String>,
    pub(crate) pending: Vec<Case>,
    pub(crate) observed: Vec<ObservedCase>,
}

/// One call: the index of a function, and its arguments.
#[derive(Clone)]
pub(crate) struct Case {
    pub(crate) function: usize,
    pub(crate) args: Vec<Value>,
}

/// A case that has been run, with its outcome and how hard it would be to read as a test.
#[derive(Clone)]
pub(crate) struct ObservedCase {
    pub(crate) case: Case,
    pub(crate) outcome: Outcome,
    pub(crate) cost: usize,
}

/// What the probe reports about one case. Values are literals of the probe's language.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Outcome {
    case: usize,
    pub(crate) ending: Ending,
    /// The arguments as Go literals. JavaScript's probe leaves this empty.
    pub(crate) args: Vec<String>,
    pub(crate) results: Vec<String>,
    pub(crate) message: String,
    /// The class of a JavaScript error, or the variable that a Go error is.
    pub(crate) error: String,
    pub(crate) effects: Vec<Effect>,
    pub(crate) hits: Vec<usize>,
    pub(crate) kills: Vec<usize>,
    /// Whether some mutant would make an assertion fail, and not only crash the test.
    #[serde(rename = "objects")]
    pub(crate) can_fail_an_assertion: bool,
}

/// How a call ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Ending {
    Returns,
    /// It returned a Go error.
    Fails,
    /// It threw or panicked on purpose.
    Throws,
    Crashes,
    /// It hangs, differs from call to call, or gives what no literal can spell.
    #[default]
    Unusable,
}

/// What an argument is afterwards, if it has changed; or the calls that a fake has received.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Effect {
    pub(crate) param: usize,
    pub(crate) value: String,
    /// For a mock, the path to it from the argument, such as `.save`.
    pub(crate) path: String,
    /// For a mock, the arguments of each call.
    pub(crate) calls: Option<Vec<String>>,
}

impl<'a> Search<'a> {
    pub fn new(code: &'a Instrumented<'a>, known: &'a Reach, seed: u64) -> Self {
        let (excluded, seen, pending, observed) = Default::default();
        let (pools, rng) = (InputPool::of(code.source), Rng::with_seed(seed));
        Self { code, known, pools, rng, excluded, seen, pending, observed }
    }

    pub fn executions(&self) -> u64 {
        self.seen.len() as u64
    }

    /// The next cases, as the probe reads them; none if there is nothing new to try.
    pub fn next_round(&mut self) -> Option<String> {
        let open = |index: &usize| self.functions()[*index].why_uncallable.is_none() && !self.excluded.contains(index);
        let functions: Vec<usize> = (0..self.functions().len()).filter(open).collect();
        let selected: Vec<Case> = self.cover().into_iter().map(|observed| observed.case.clone()).collect();
        let share = (MAX_CASES / functions.len().max(1)).clamp(20, MAX_CASES_OF_A_FUNCTION);
        self.pending.clear();
        // A text that gets deep into one function is often what its neighbours need too.
        let found = Vec::from_iter(selected.iter().flat_map(|case| &case.args).flat_map(Value::parts));
        self.pools.iter_mut().for_each(|pool| pool.learn(&found));
        for index in functions {
            let (pool, params) = (&self.pools[index], &self.code.source.functions[index].params);
            let best: Vec<&Case> = selected.iter().filter(|case| case.function == index).collect();
            // A case that reaches a branch is worth varying, even if nothing could be asserted about it.
            let runs = self.observed.iter().filter(|observed| observed.case.function == index);
            let cheapest_by_branch = cheapest(runs.flat_map(|run| run.outcome.hits.iter().map(move |hit| (hit, run))));
            let parents: Vec<&Case> =
                best.iter().copied().chain(cheapest_by_branch.values().map(|observed| &observed.case)).collect();
            for _ in 0..share {
                let rng = &mut self.rng;
                let mut args: Vec<Value> =
                    params.iter().map(|param| pool.make(&param.kind, &param.name, rng)).collect();
                match (rng.u8(..10), rng.choice(&best), rng.choice(&parents)) {
                    (0..3, Some(case), _) => {
                        args.clone_from(&case.args);
                        let (chance, all) = (rng.u8(30..160), params.iter().zip(&mut args));
                        all.for_each(|(param, arg)| pool.simplify(&param.kind, &param.name, arg, chance, rng));
                    }
                    (0, None, _) | (9, ..) => {}
                    (_, _, parent) => {
                        parent.filter(|_| rng.u8(..6) > 0).into_iter().for_each(|case| args.clone_from(&case.args));
                        for _ in (0..rng.u8(1..4)).filter(|_| !params.is_empty()) {
                            let others: Vec<Value> = args.iter().flat_map(Value::parts).cloned().collect();
                            let index = rng.usize(..params.len());
                            pool.vary(&params[index].kind, &params[index].name, &mut args[index], &others, rng);
                        }
                    }
                }
                if self.seen.insert(format!("{index} {args:?}")) {
                    self.pending.push(Case { function: index, args });
                }
            }
        }
        let case = |case: &Case| json!([case.function, Vec::from_iter(case.args.iter().map(Value::to_json))]);
        let open = self.code.numbered().map(|(number, mutant)| [number, mutant.probe]);
        let round = json!({ "mutants": Vec::from_iter(open), "cases": Vec::from_iter(self.pending.iter().map(case)) });
        (!self.pending.is_empty()).then(|| round.to_string())
    }

    /// Takes what the probe printed, and says whether it answered at all.
    pub fn record(&mut self, lines: &[String]) -> bool {
        let answers = lines.iter().filter_map(|line| serde_json::from_str(line.split_once(ANSWER)?.1).ok());
        let mut answered = 0;
        for mut outcome in answers.collect::<Vec<Outcome>>() {
            let Some(case) = self.pending.get(outcome.case).cloned() else { continue };
            answered = answered.max(outcome.case + 1);
            let effects =
                outcome.effects.iter().flat_map(|effect| effect.calls.iter().flatten().chain([&effect.value]));
            let size: usize = outcome.results.iter().chain(effects).chain([&outcome.message]).map(String::len).sum();
            if size > MAX_RESULT_LENGTH && outcome.ending != Ending::Crashes {
                outcome.ending = Ending::Unusable;
            }
            let pool = &self.pools[case.function];
            let cost = COST_OF_A_TEST + case.args.iter().map(|arg| arg.cost(&pool.examples)).sum::<usize>() + size / 3;
            self.observed.push(ObservedCase { case, outcome, cost });
        }
        self.excluded.extend(self.pending.get(answered).map(|culprit| culprit.function));
        // The cases after the one that ended the process were not run, so they may be proposed again.
        for Case { function, args } in self.pending.iter().skip(answered) {
            self.seen.remove(&format!("{function} {args:?}"));
        }
        let function = |observed: &ObservedCase| observed.case.function;
        let useful = BTreeSet::from_iter(self.observed.iter().filter(|run| self.is_near_a_goal(run)).map(function));
        self.excluded.extend(self.observed.iter().map(function).filter(|index| !useful.contains(index)));
        answered > 0
    }

    /// The plainest crash of each public function whose types are known.
    pub fn suspicions(&self) -> Vec<Suspicion> {
        let suspicion = |(index, function): (usize, &Function)| {
            let runs = self.observed.iter().filter(|observed| observed.case.function == index);
            let crash = runs.filter(|run| run.outcome.ending == Ending::Crashes).min_by_key(|run| run.cost)?;
            let verb = if self.code.source.dialect == Dialect::Go { "panics" } else { "throws" };
            Some(Suspicion {
                place: Place { path: self.code.source.path.clone(), line: *function.lines.start() },
                reproduction: self.call_of(crash),
                symptom: format!("{verb}: {}", shortened(&crash.outcome.message, 100)),
            })
        };
        let is_wanted = |(_, function): &(usize, &Function)| {
            let is_its_probe = |probe: &Probe| probe.is_wanted && function.lines.contains(&probe.line);
            function.is_public && !function.is_guessed && self.code.probes.iter().any(is_its_probe)
        };
        self.functions().iter().enumerate().filter(is_wanted).filter_map(suspicion).collect()
    }

    /// For each open mutant that some call tells from the code, the plainest such call and what it gives.
    pub fn examples(&self) -> BTreeMap<usize, String> {
        let usable = self.observed.iter().filter(|run| run.outcome.ending < Ending::Crashes);
        let kills = usable.flat_map(|run| run.outcome.kills.iter().map(move |mutant| (*mutant, run)));
        let example = |(mutant, run): (usize, &ObservedCase)| {
            let Outcome { ending, results, message, .. } = &run.outcome;
            let result = match ending {
                Ending::Returns if results.is_empty() => "changes what it is given".to_owned(),
                Ending::Returns => format!("returns {}", results.join(", ")),
                _ => format!("fails with {message:?}"),
            };
            (mutant, format!("{} {}", self.call_of(run), shortened(&result, 200)))
        };
        cheapest(kills.filter(|(mutant, _)| !self.known.kills.contains(mutant))).into_iter().map(example).collect()
    }

    fn call_of(&self, ObservedCase { case, outcome, .. }: &ObservedCase) -> String {
        let dialect = self.code.source.dialect;
        let args: Vec<Doc> = match dialect {
            Dialect::Go => outcome.args.iter().map(Doc::text).collect(),
            _ => case.args.iter().map(|arg| arg.to_js("jest")).collect(),
        };
        shortened(&self.functions()[case.function].call(dialect, &args, None).flat(), 200)
    }

    /// Whether the case reached a function that tests were asked for.
    fn is_near_a_goal(&self, observed: &ObservedCase) -> bool {
        observed.outcome.hits.iter().any(|probe| self.code.probes.get(*probe).is_some_and(|probe| probe.is_wanted))
    }

    pub(crate) fn functions(&self) -> &'a [Function] {
        &self.code.source.functions
    }
}

impl Effect {
    /// False only for a mock that was never called.
    pub(crate) fn has_happened(&self) -> bool {
        self.calls.as_ref().is_none_or(|calls| !calls.is_empty())
    }
}

/// The cheapest case for each key. Of two that cost the same, it is the first.
pub(crate) fn cheapest<'a, K: Ord>(
    cases: impl Iterator<Item = (K, &'a ObservedCase)>,
) -> BTreeMap<K, &'a ObservedCase> {
    let mut found = BTreeMap::new();
    for (key, case) in cases {
        let best = found.entry(key).or_insert(case);
        *best = std::cmp::min_by_key(*best, case, |case| case.cost);
    }
    found
}
