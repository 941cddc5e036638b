//! Looks for the few plain calls that reach each branch and kill each mutant. Whoever drives it runs the calls.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde::Deserialize;
use serde_json::json;
use testcraft_domain::{Place, Suspicion};

use crate::inputs::Pool;
use crate::instrument::{Instrumented, Reach};
use crate::model::Function;
use crate::syntax::{Dialect, shortened};
use crate::value::Value;

const ANSWER: &str = "@@testcraft case ";
const MAX_CASES_OF_A_FUNCTION: usize = 500;
const MAX_CASES: usize = 5000;
const LONGEST_RESULT: usize = 400;
/// What a test costs before it has any value in it.
const COST_OF_A_TEST: usize = 25;

pub struct Search<'a> {
    pub(crate) code: &'a Instrumented<'a>,
    /// What the existing tests do already.
    pub(crate) known: &'a Reach,
    pools: Vec<Pool>,
    rng: Rng,
    /// Functions that ended or stalled the process, or can reach nothing that is wanted.
    shunned: BTreeSet<usize>,
    seen: BTreeSet<String>,
    pub(crate) asked: Vec<Case>,
    pub(crate) tried: Vec<Tried>,
}

#[derive(Clone)]
pub(crate) struct Case {
    pub(crate) function: usize,
    pub(crate) args: Vec<Value>,
}

#[derive(Clone)]
pub(crate) struct Tried {
    pub(crate) case: Case,
    pub(crate) outcome: Outcome,
    pub(crate) cost: usize,
}

/// One line of the probe's. Values are literals of its language.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Outcome {
    case: usize,
    pub(crate) ending: Ending,
    /// Only Go spells them itself.
    pub(crate) args: Vec<String>,
    pub(crate) results: Vec<String>,
    pub(crate) message: String,
    /// The class of a JavaScript error, or the variable that a Go error is.
    pub(crate) error: String,
    pub(crate) effects: Vec<Effect>,
    pub(crate) hits: Vec<usize>,
    pub(crate) kills: Vec<usize>,
    /// Under some mutant, it would be an assertion that fails.
    pub(crate) objects: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Ending {
    Returns,
    /// With a Go error.
    Fails,
    /// On purpose.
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
    /// For a mock: the way to it from the argument, such as `.save`, and the arguments of each call.
    pub(crate) path: String,
    pub(crate) calls: Option<Vec<String>>,
}

impl<'a> Search<'a> {
    pub fn new(code: &'a Instrumented<'a>, known: &'a Reach, seed: u64) -> Self {
        let (shunned, seen, asked, tried) = Default::default();
        Self { code, known, pools: Pool::of(code.source), rng: Rng::with_seed(seed), shunned, seen, asked, tried }
    }

    pub fn executions(&self) -> u64 {
        self.seen.len() as u64
    }

    /// The next cases, as the probe reads them; none if there is nothing new to try.
    pub fn next_round(&mut self) -> Option<String> {
        let open = |at: &usize| self.functions()[*at].obstacle.is_none() && !self.shunned.contains(at);
        let functions: Vec<usize> = (0..self.functions().len()).filter(open).collect();
        let chosen: Vec<Case> = self.cover().into_iter().map(|tried| tried.case.clone()).collect();
        let share = (MAX_CASES / functions.len().max(1)).clamp(20, MAX_CASES_OF_A_FUNCTION);
        self.asked.clear();
        // A text that gets deep into one function is often what its neighbours need too.
        let found = Vec::from_iter(chosen.iter().flat_map(|case| &case.args).flat_map(Value::parts));
        self.pools.iter_mut().for_each(|pool| pool.learn(&found));
        for at in functions {
            let (pool, params) = (&self.pools[at], &self.code.source.functions[at].params);
            let best: Vec<&Case> = chosen.iter().filter(|case| case.function == at).collect();
            // A branch is a foothold even where nothing could be asserted.
            let mut footholds: BTreeMap<usize, &Tried> = BTreeMap::new();
            for tried in self.tried.iter().filter(|tried| tried.case.function == at) {
                for probe in &tried.outcome.hits {
                    footholds.entry(*probe).and_modify(|own| *own = cheaper(own, tried)).or_insert(tried);
                }
            }
            let parents: Vec<&Case> = best.iter().copied().chain(footholds.values().map(|own| &own.case)).collect();
            for _ in 0..share {
                let rng = &mut self.rng;
                let mut args: Vec<Value> = params.iter().map(|own| pool.make(&own.kind, &own.name, rng)).collect();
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
                            let at = rng.usize(..params.len());
                            pool.vary(&params[at].kind, &params[at].name, &mut args[at], &others, rng);
                        }
                    }
                }
                if self.seen.insert(format!("{at} {args:?}")) {
                    self.asked.push(Case { function: at, args });
                }
            }
        }
        let case = |own: &Case| json!([own.function, Vec::from_iter(own.args.iter().map(Value::to_json))]);
        let open = self.code.numbered().map(|(number, mutant)| [number, mutant.probe]);
        let round = json!({ "mutants": Vec::from_iter(open), "cases": Vec::from_iter(self.asked.iter().map(case)) });
        (!self.asked.is_empty()).then(|| round.to_string())
    }

    /// Takes what the probe printed, and says whether it answered at all.
    pub fn record(&mut self, lines: &[String]) -> bool {
        let answers = lines.iter().filter_map(|line| serde_json::from_str(line.split_once(ANSWER)?.1).ok());
        let mut answered = 0;
        for mut outcome in answers.collect::<Vec<Outcome>>() {
            let Some(case) = self.asked.get(outcome.case).cloned() else { continue };
            answered = answered.max(outcome.case + 1);
            let effects = outcome
                .effects
                .iter()
                .map(|own| own.value.len() + own.calls.iter().flatten().map(String::len).sum::<usize>());
            let size = outcome.results.iter().map(String::len).chain(effects).sum::<usize>() + outcome.message.len();
            if size > LONGEST_RESULT && outcome.ending != Ending::Crashes {
                outcome.ending = Ending::Unusable;
            }
            let pool = &self.pools[case.function];
            let cost = COST_OF_A_TEST + case.args.iter().map(|arg| arg.cost(&pool.examples)).sum::<usize>() + size / 3;
            self.tried.push(Tried { case, outcome, cost });
        }
        self.shunned.extend(self.asked.get(answered).map(|culprit| culprit.function));
        // Those behind the culprit may be asked again.
        self.asked
            .iter()
            .skip(answered)
            .for_each(|case| _ = self.seen.remove(&format!("{} {:?}", case.function, case.args)));
        let useful: BTreeSet<usize> =
            self.tried.iter().filter(|own| self.is_near_a_goal(own)).map(|own| own.case.function).collect();
        self.shunned.extend(self.tried.iter().map(|own| own.case.function).filter(|at| !useful.contains(at)));
        answered > 0
    }

    /// The plainest crash of each public function whose types are known.
    pub fn suspicions(&self) -> Vec<Suspicion> {
        let suspicion = |(at, function): (usize, &Function)| {
            let crashes =
                self.tried.iter().filter(|own| own.case.function == at && own.outcome.ending == Ending::Crashes);
            let tried = crashes.filter(|_| function.is_public && !function.is_guessed).min_by_key(|own| own.cost)?;
            let is_go = self.code.source.dialect == Dialect::Go;
            let args = match is_go {
                true => tried.outcome.args.clone(),
                false => tried.case.args.iter().map(|arg| arg.to_js("jest")).collect(),
            };
            let object =
                function.call(&args, "").0.map(|made| if made.starts_with('&') { format!("({made})") } else { made });
            Some(Suspicion {
                place: Place { path: self.code.source.path.clone(), line: *function.lines.start() },
                reproduction: shortened(&function.call(&args, &object.unwrap_or_default()).1, 200),
                symptom: format!(
                    "{}: {}",
                    if is_go { "panics" } else { "throws" },
                    shortened(&tried.outcome.message, 100)
                ),
            })
        };
        let is_wanted = |(_, function): &(usize, &Function)| {
            self.code.probes.iter().any(|probe| probe.is_wanted && function.lines.contains(&probe.line))
        };
        self.functions().iter().enumerate().filter(is_wanted).filter_map(suspicion).collect()
    }

    /// Its function is wanted, or leads to one that is.
    fn is_near_a_goal(&self, tried: &Tried) -> bool {
        tried.outcome.hits.iter().any(|probe| self.code.probes.get(*probe).is_some_and(|own| own.is_wanted))
    }

    pub(crate) fn functions(&self) -> &'a [Function] {
        &self.code.source.functions
    }
}

impl Effect {
    /// Anything but a mock that was never called.
    pub(crate) fn is_felt(&self) -> bool {
        self.calls.as_ref().is_none_or(|calls| !calls.is_empty())
    }
}

pub(crate) fn cheaper<'a>(one: &'a Tried, other: &'a Tried) -> &'a Tried {
    if other.cost < one.cost { other } else { one }
}
