//! The evolutionary search: first for goals, then for each mutant that survives.
//!
//! Each batch is made of variations of archived cases. For an open goal, the search varies a case that reached the
//! nearest enclosing goal, or takes a suggestion from the feedback on comparisons. For a mutant, it varies a case that
//! reaches the mutant. A case enters the archive if it reaches a goal first or more cheaply, and enters the pool of
//! possible tests if it is the first to kill a mutant. A stage ends early after many runs without progress.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::rc::Rc;

use super::archive::{Archive, Entry};
use super::choose::{ObservedCase, mutants_among};
use super::effort::Effort;
use super::objectives::{Item, Objectives};
use super::runner::Runner;
use super::suggestions::{NEAR_LINES, Suggestions};
use super::suspects::Suspects;
use crate::Stopped;
use crate::case::Case;
use crate::catalog::{Catalog, GoalId, GoalKind, MutantId, OpId, Operation, Type};
use crate::cost::{Cost, cost};
use crate::inputs::{Candidate, Feedback, Generator, Repairs, RngExt};
use crate::observation::{Batch, Depth, Observation, Outcome};
use crate::suggestion::{Aim, Suggestion};

const BATCH: usize = 160;
const MIN_BATCH: usize = 24;
/// An application's cases build on each other's suggestions, which takes many rounds.
const APPLICATION_BATCH: usize = 16;
const INSPECTION_BATCH: usize = 32;
/// A mutant that one of an application's cases kills should not cost the others a run.
const APPLICATION_INSPECTION_BATCH: usize = 6;
/// Nor should every case of an application be tried against a mutant that several have missed.
const MAX_APPLICATION_INSPECTIONS: u32 = 4;
const MAX_QUEUE_LENGTH: usize = 1500;
const MUTANTS_TO_INSPECT: usize = 48;
const MIN_MUTANTS_TO_INSPECT: usize = 2;
/// What an inspection takes besides one run for each mutant.
const RUNS_TO_INSPECT: usize = 3;
const MUTANTS_PER_CASE: usize = 6;
/// How many runs without progress the search allows for each open goal or mutant before it gives up.
const PATIENCE: usize = 260;
const MIN_PATIENCE: usize = 500;
const PATIENCE_IN_OVERTIME: usize = 80;
/// Where suggestions steer the search, chance finds little once the promising ones have run out.
const APPLICATION_PATIENCE: usize = 8;
const MIN_APPLICATION_PATIENCE: usize = 60;
/// A plain call takes a fraction of a request's time, so only this percentage of them uses up that patience.
const PLAIN_CALLS_COUNTED: u32 = 10;
/// The share of the cases that come at the module from outside, once direct calls stall and as long as that pays.
const OUTSIDE_PERCENT: u32 = 30;
/// Added to the cost of a case that ends in a function, so that one which goes on to call it is preferred.
const UNCALLED_FUNCTION: u32 = 40;

pub(super) struct Explorer<'a> {
    catalog: &'a Catalog,
    objectives: &'a Objectives,
    generator: Generator<'a>,
    feedback: Feedback,
    repairs: Repairs,
    archive: Archive<'a>,
    suspects: Suspects<'a>,
    /// The cases that could be tests.
    pub(super) pool: Vec<ObservedCase>,
    queue: VecDeque<Candidate>,
    suggestions: Suggestions,
    tried: HashSet<u64>,
    /// Cases that did what no test may, which can cost a process each time.
    forbidden: HashSet<u64>,
    inspected: HashSet<u64>,
    surviving: BTreeSet<MutantId>,
    /// Mutants that stop a case which has nothing to assert.
    killed_without_assertion: HashSet<MutantId>,
    mutant_tries: Vec<u32>,
    effort: Effort,
    runs_without_progress: usize,
}

/// A case about to be run.
struct Attempt {
    candidate: Candidate,
    cost: Cost,
    mutants: Vec<MutantId>,
}

impl<'a> Explorer<'a> {
    pub(super) fn new(catalog: &'a Catalog, objectives: &'a Objectives, suspects: Suspects<'a>, seed: u64) -> Self {
        let mut generator = Generator::new(catalog, seed);
        generator.keeps_to_types = true;
        let mut first_tries = Vec::from_iter(catalog.seeds.iter().filter_map(|seed| generator.filled(seed)));
        first_tries.extend(objectives.acts.iter().filter_map(|op| generator.opening(*op)));
        first_tries.extend((0..2).flat_map(|_| &objectives.acts).filter_map(|op| generator.case(*op)));
        let mut suggestions = Suggestions::default();
        // Each request must be made once before anything can be suggested for it.
        let mut opening =
            |op: OpId| (0..4).filter_map(|_| generator.opening(op)).find(|case| cost(catalog, case).is_some());
        let openings = objectives.acts.iter().filter(|_| catalog.is_application()).filter_map(|op| opening(*op));
        openings.for_each(|case| suggestions.retry(case));
        Self {
            catalog,
            objectives,
            generator,
            feedback: Feedback::default(),
            repairs: Repairs::default(),
            archive: Archive::new(catalog),
            suspects,
            pool: Vec::new(),
            queue: first_tries.into_iter().map(Candidate::from).collect(),
            suggestions,
            tried: HashSet::new(),
            forbidden: HashSet::new(),
            inspected: HashSet::new(),
            surviving: mutants_among(&objectives.open).into_iter().collect(),
            killed_without_assertion: HashSet::new(),
            mutant_tries: vec![0; catalog.mutants.len()],
            effort: Effort::new(catalog),
            runs_without_progress: 0,
        }
    }

    pub(super) fn finish(self) -> (Vec<ObservedCase>, Suspects<'a>) {
        self.effort.log(self.catalog);
        let lines = Vec::from_iter(
            self.open_goals()
                .into_iter()
                .map(|goal| &self.catalog.goals[goal])
                .filter(|goal| goal.kind == GoalKind::Block)
                .map(|goal| goal.line),
        );
        tracing::debug!("the search reached no branch to the lines {lines:?}");
        (self.pool, self.suspects)
    }

    pub(super) fn explore(&mut self, runner: &mut Runner, until: f64) -> Result<(), Stopped> {
        self.explore_with(runner, until, |explorer, open| explorer.patience(open, 0))
    }

    pub(super) fn explore_while_it_pays(&mut self, runner: &mut Runner, until: f64) -> Result<(), Stopped> {
        self.explore_with(runner, until, |_, _| PATIENCE_IN_OVERTIME)
    }

    fn explore_with(
        &mut self,
        runner: &mut Runner,
        until: f64,
        patience: fn(&Self, &[GoalId]) -> usize,
    ) -> Result<(), Stopped> {
        while !self.objectives.sought.is_empty() && runner.has_time(until) {
            let open = self.open_goals();
            if self.runs_without_progress > patience(self, &open) {
                break;
            }
            // A few suggestions lead to more, so they do not wait for a batch that chance has filled.
            let suggested =
                Some(self.suggestions.len()).filter(|count| *count > 0).map_or(usize::MAX, |count| count + 1);
            let size = batch_size(runner, until, 1).min(suggested);
            let attempts = self.attempts(size, |explorer| explorer.seek_goal(&open));
            self.run(runner, attempts, &open, until)?;
            self.generator.keeps_to_types = false;
        }
        Ok(())
    }

    /// Says whether it stopped for lack of time.
    pub(super) fn kill_mutants(&mut self, runner: &mut Runner, until: f64) -> Result<bool, Stopped> {
        self.runs_without_progress = 0;
        // Even if time is short, the archive must be inspected, or there is nothing to write.
        let overtime = if self.catalog.is_application() { 0.05 } else { 0.15 };
        self.inspect_archive(runner, until + overtime)?;
        while runner.has_time(until) {
            let open = self.open_goals();
            let is_reached = |mutant: &MutantId| self.archive.best(self.catalog.mutants[*mutant].goal).is_some();
            let live: Vec<MutantId> = self.surviving.iter().copied().filter(is_reached).collect();
            if self.runs_without_progress > self.patience(&open, live.len()) || (live.is_empty() && open.is_empty()) {
                break;
            }
            let size = batch_size(runner, until, MUTANTS_PER_CASE / 2);
            self.generator.keeps_to_types = true;
            let for_mutants = if live.is_empty() { 0 } else { size * 2 / 3 };
            let mut attempts = self.attempts(for_mutants, |explorer| explorer.seek_mutant(&live));
            self.generator.keeps_to_types = false;
            let for_goals = if open.is_empty() { 0 } else { size / 3 };
            attempts.extend(self.attempts(for_goals, |explorer| explorer.seek_goal(&open)));
            self.generator.rng.shuffle(&mut attempts);
            if self.run(runner, attempts, &open, until)? {
                self.inspect_archive(runner, until)?;
            }
        }
        let was_cut_short = !runner.has_time(until);
        self.inspect_archive(runner, until + 0.05)?;
        Ok(was_cut_short)
    }

    fn open_goals(&self) -> Vec<GoalId> {
        self.objectives.sought.iter().copied().filter(|goal| self.archive.best(*goal).is_none()).collect()
    }

    fn patience(&self, open: &[GoalId], live_mutants: usize) -> usize {
        let branches = open.iter().filter(|goal| self.catalog.goals[**goal].kind == GoalKind::Block).count();
        // Without both pages and rows, a case is quick and little is suggested, so a branch is worth the usual tries.
        let has = |test: fn(&Operation) -> bool| self.catalog.operations.iter().any(test);
        let is_slow = self.catalog.has_home || (has(|each| each.route.is_some()) && has(|each| each.stores_row));
        let is_worth_more = branches > 0 && (!is_slow || self.suggestions.are_promising());
        let is_left_to_chance = self.catalog.is_application() && !is_worth_more;
        let (least, each) =
            if is_left_to_chance { (MIN_APPLICATION_PATIENCE, APPLICATION_PATIENCE) } else { (MIN_PATIENCE, PATIENCE) };
        least + each * (2 * branches + live_mutants) + each / 4 * (open.len() - branches)
    }

    /// Up to `count` cases that are sound and new.
    fn attempts(
        &mut self,
        count: usize,
        mut next: impl FnMut(&mut Self) -> Option<(Candidate, Vec<MutantId>)>,
    ) -> Vec<Attempt> {
        let mut attempts = Vec::new();
        for _ in 0..count * 4 {
            let Some((candidate, mutants)) = next(self) else { continue };
            let Some(cost) = cost(self.catalog, &candidate.case) else { continue };
            let is_act = candidate.case.op().is_some_and(|op| {
                let is_indirect = self.catalog.operations[op].is_indirect() && mutants.is_empty();
                let is_passed_over = is_indirect && !self.effort.still_pays(op, &mut self.generator.rng);
                self.objectives.acts.contains(&op) && !is_passed_over && self.effort.allows(op, &mut self.generator.rng)
            });
            let fingerprint = candidate.case.fingerprint();
            let key = fingerprint ^ mutants.first().map_or(0, |mutant| *mutant as u64 + 1);
            if is_act && !self.forbidden.contains(&fingerprint) && self.tried.insert(key) {
                attempts.push(Attempt { candidate, cost, mutants });
            }
            if attempts.len() == count {
                break;
            }
        }
        // Running out of new cases counts as a lack of progress too.
        self.runs_without_progress += count - attempts.len();
        attempts
    }

    fn seek_goal(&mut self, open: &[GoalId]) -> Option<(Candidate, Vec<MutantId>)> {
        if !self.suggestions.is_empty()
            && self.generator.rng.percent(if self.suggestions.are_promising() { 90 } else { 55 })
            && let Some(suggested) = self.suggestions.next(&mut self.generator)
        {
            return Some((suggested.into(), Vec::new()));
        }
        let rng = &mut self.generator.rng;
        if let Some(queued) = rng.percent(50).then(|| self.queue.pop_front()).flatten() {
            return Some((queued, Vec::new()));
        }
        // Such a function may leave its checks to another module, where no goal leads the search.
        let unanswered = Vec::from_iter(self.archive.ordinary().filter(|entry| entry.is_empty));
        if let Some(op) = rng.pick(&unanswered).filter(|_| rng.percent(10)).and_then(|entry| entry.case.op())
            && !self.catalog.is_application()
        {
            return Some((self.generator.case(op)?.into(), Vec::new()));
        }
        if !self.catalog.is_application()
            && rng.percent(if self.runs_without_progress > BATCH { OUTSIDE_PERCENT } else { OUTSIDE_PERCENT / 5 })
            && let Some(case) = self.try_from_outside()
        {
            return Some((case.into(), Vec::new()));
        }
        let rng = &mut self.generator.rng;
        let goal =
            rng.pick(open).copied().filter(|_| rng.percent(85)).or_else(|| rng.choice(0..self.catalog.goals.len()))?;
        let base = self.archive.nearest(goal, rng).or_else(|| self.caller_of(goal));
        let case = match base.filter(|_| self.generator.rng.percent(85)) {
            Some(base) => self.vary(&base),
            None => self.fresh_for(goal)?,
        };
        Some((case.into(), Vec::new()))
    }

    /// A case that ends in code of another module, such as an entry point of the package or an inherited method.
    fn try_from_outside(&mut self) -> Option<Case> {
        let rng = &mut self.generator.rng;
        if let Some(base) = self.archive.any_from_outside(rng).filter(|_| rng.percent(75)) {
            return Some(self.vary(&base));
        }
        let indirect =
            Vec::from_iter(self.objectives.acts.iter().filter(|op| self.catalog.operations[**op].is_indirect()));
        let op = **rng.pick(&indirect)?;
        self.generator.case(op)
    }

    fn vary(&mut self, base: &Entry) -> Case {
        let raised = base.raised.as_ref().filter(|_| self.generator.rng.percent(12));
        let again = raised.and_then(|class| self.generator.go_on_after(&base.case, class, &self.objectives.acts));
        again.unwrap_or_else(|| self.generator.mutate(&base.case, base.reads_clock, &self.objectives.acts))
    }

    /// For a function that was never entered: a case that runs one of its callers, or any at all.
    fn caller_of(&mut self, goal: GoalId) -> Option<Rc<Entry>> {
        let functions = &self.catalog.functions;
        let name = &functions[self.catalog.goals[goal].function].name;
        let callers: Vec<GoalId> =
            functions.iter().filter(|caller| caller.calls.contains(name)).map(|caller| caller.entry).collect();
        let rng = &mut self.generator.rng;
        let start =
            rng.pick(&callers).copied().or_else(|| rng.bool().then(|| rng.usize(..self.catalog.goals.len())))?;
        self.archive.nearest(start, rng)
    }

    fn fresh_for(&mut self, goal: GoalId) -> Option<Case> {
        let function = Some(self.catalog.goals[goal].function);
        let is_direct = |op: &OpId| self.catalog.operations[*op].function == function;
        let direct = Vec::from_iter(self.objectives.acts.iter().copied().filter(is_direct));
        let rng = &mut self.generator.rng;
        let op = *rng.pick(&direct).filter(|_| rng.percent(80)).or_else(|| rng.pick(&self.objectives.acts))?;
        self.generator.case(op)
    }

    fn seek_mutant(&mut self, live: &[MutantId]) -> Option<(Candidate, Vec<MutantId>)> {
        let rng = &mut self.generator.rng;
        let mutant =
            [rng.pick(live)?, rng.pick(live)?].into_iter().copied().min_by_key(|mutant| self.mutant_tries[*mutant])?;
        self.mutant_tries[mutant] += 1;
        let goal = self.catalog.mutants[mutant].goal;
        let reaches = |entry: &Rc<Entry>| entry.goals.binary_search(&goal).is_ok();
        let beside =
            self.archive.neighbour(goal, rng).and_then(|other| self.archive.any_for(other, rng)).filter(reaches);
        let base = beside.filter(|_| rng.bool()).or_else(|| self.archive.any_for(goal, rng))?;
        let line = self.catalog.mutants[mutant].line;
        let weight = |suggestion: &Suggestion| {
            let is_near = suggestion.lines.iter().any(|near| near.abs_diff(line) <= NEAR_LINES);
            (if suggestion.aim == Aim::NearMiss { 3.0 } else { 1.0 }) * if is_near { 8.0 } else { 1.0 }
        };
        let weights = Vec::from_iter(base.suggestions.iter().map(weight));
        let choice = rng.u8(..10);
        let near_miss = (choice >= 5).then(|| self.suggestions.near_miss(&mut self.generator, line)).flatten();
        let case = match choice {
            _ if let Some(near_miss) = near_miss => near_miss,
            0 => base.case.clone(),
            1 => self.fresh_for(goal)?,
            2..8 if !weights.is_empty() => {
                let chosen = self.generator.rng.weighted(&weights)?;
                self.generator.edited(&base.case, &base.suggestions[chosen].edits)?
            }
            _ => self.vary(&base),
        };
        let function = self.catalog.function_of(mutant);
        let is_nearby = |other: &MutantId| *other != mutant && self.catalog.function_of(*other) == function;
        let mut others = Vec::from_iter(live.iter().copied().filter(is_nearby));
        self.generator.rng.shuffle(&mut others);
        Some((case.into(), std::iter::once(mutant).chain(others).take(MUTANTS_PER_CASE).collect()))
    }

    /// Says whether any goal was reached for the first time.
    fn run(
        &mut self,
        runner: &mut Runner,
        attempts: Vec<Attempt>,
        open: &[GoalId],
        until: f64,
    ) -> Result<bool, Stopped> {
        let is_wanted = |site: &usize| {
            let site = &self.catalog.sites[*site];
            let is_open = |goal: &GoalId| open.binary_search(goal).is_ok();
            let is_in_function = |goal: &GoalId| self.catalog.goals[*goal].function == site.function;
            if site.goals.is_empty() { open.iter().any(is_in_function) } else { site.goals.iter().any(is_open) }
        };
        let wanted: Vec<usize> = (0..self.catalog.sites.len()).filter(is_wanted).collect();
        let trials = attempts.iter().map(|attempt| (&attempt.candidate.case, attempt.mutants.clone())).collect();
        let seen =
            runner.run_batch(Batch { catalog: self.catalog, trials, depth: Depth::Search, wanted: &wanted, until })?;
        let mut is_progress = false;
        for (attempt, observation) in attempts.into_iter().zip(seen) {
            let is_slow =
                attempt.candidate.case.calls().iter().any(|call| self.catalog.operations[call.op].is_steered());
            let counts = !self.catalog.is_application() || is_slow || self.generator.rng.percent(PLAIN_CALLS_COUNTED);
            self.runs_without_progress += usize::from(counts);
            is_progress |= self.absorb(attempt, observation);
        }
        self.effort.update_usual_time();
        Ok(is_progress)
    }

    fn absorb(&mut self, attempt: Attempt, mut seen: Observation) -> bool {
        let Attempt { candidate, cost, mutants } = attempt;
        let Some(op) = candidate.case.op() else { return false };
        if matches!(seen.outcome, Outcome::NotRun) {
            if self.catalog.is_application() && mutants.is_empty() && self.tried.remove(&candidate.case.fingerprint()) {
                self.suggestions.retry(candidate.case);
            }
            return false;
        }
        self.take_suggestions(&candidate.case, &seen);
        let is_new = seen.goals.iter().any(|goal| self.archive.best(*goal).is_none());
        self.effort.note(op, &seen);
        match seen.outcome {
            Outcome::SetupFailed(step) => self.generator.learn_makers(&candidate.case, Some(step), false),
            Outcome::Returned(_) | Outcome::Raised(_) => self.generator.learn_makers(&candidate.case, None, is_new),
            _ => {}
        }
        self.suspects.attempts.note(self.catalog, &candidate.case, &seen);
        self.suspects.note(self.catalog, &candidate.case, cost, &seen.outcome);
        if self.effort.is_too_slow(op, &seen) {
            return false;
        }
        if self.queue.len() < MAX_QUEUE_LENGTH {
            self.queue.extend(self.feedback.suggest(&mut self.generator, &candidate, &seen.operands));
            let repaired = seen
                .misfit
                .iter()
                .flat_map(|misfit| self.repairs.suggest(&mut self.generator, &candidate.case, misfit));
            // A crash may take several repairs in a row, which should not each wait for the whole queue.
            repaired.for_each(|case| self.queue.insert(self.queue.len().min(BATCH / 4), case.into()));
        }
        let case = candidate.case;
        let mut total = cost.total + self.effort.penalty(&seen);
        match &seen.outcome {
            Outcome::Returned(returned) => {
                self.generator.learn(&case, returned, cost.type_mismatches == 0);
                seen.output.take().into_iter().for_each(|output| self.generator.note_output(output, is_new));
                if returned.is_function() {
                    self.follow_up(&case, &seen.goals);
                    total += UNCALLED_FUNCTION;
                }
                // A call that returns nothing may leave nothing to assert.
                total += 4 * u32::from(*returned == Type::None);
            }
            Outcome::Raised(_) | Outcome::Crash(_) => {}
            Outcome::SetupFailed(step) => {
                if is_new {
                    self.queue.push_front(case.cut_to(case.steps.len().min(step + 1)).into());
                }
                return false;
            }
            _ => {
                self.forbidden.insert(case.fingerprint());
                return false;
            }
        }
        let (goals, is_testable, reads_clock) = (seen.goals.clone(), seen.outcome.is_testable(), seen.reads_clock);
        let raised = seen.outcome.raised().map(|raised| raised.class.clone());
        let suggestions = std::mem::take(&mut seen.suggestions);
        let is_empty = seen.is_empty && !self.catalog.operations[op].is_void;
        self.keep(&case, total, seen, false);
        let entry =
            Rc::new(Entry { case, goals, cost: total, is_testable, raised, reads_clock, is_empty, suggestions });
        let is_progress = self.archive.add(&entry, &mut self.generator.rng);
        if self.catalog.operations[op].is_indirect() && (self.archive.add_from_outside(&entry) || is_progress) {
            self.effort.note_find(op);
        }
        if is_progress && is_testable && entry.raised.is_none() {
            self.generator.note_furthest(&entry.case);
        }
        if is_progress {
            self.runs_without_progress = 0;
            // A set-up step may have made the progress, and then deserves a test of its own.
            (1..entry.case.steps.len()).for_each(|end| self.queue.push_front(entry.case.cut_to(end).into()));
        }
        is_progress
    }

    fn take_suggestions(&mut self, case: &Case, seen: &Observation) {
        let (catalog, archive, objectives) = (self.catalog, &self.archive, self.objectives);
        let is_further = self.suggestions.note_trail(case, seen);
        if is_further {
            self.runs_without_progress = 0;
        }
        let is_progress = is_further || seen.goals.iter().any(|goal| archive.best(*goal).is_none());
        let is_open = |line: u32| {
            let is_near = |goal: &&GoalId| {
                let goal = &catalog.goals[**goal];
                goal.line.abs_diff(line) <= NEAR_LINES
                    || goal.fork.is_some_and(|fork| fork.abs_diff(line) <= NEAR_LINES)
            };
            objectives.sought.iter().filter(is_near).any(|goal| archive.best(*goal).is_none())
        };
        self.suggestions.note(case, seen, is_progress, &is_open);
        seen.admission
            .into_iter()
            .for_each(|admission| self.suggestions.note_admission(&self.generator, case, admission));
        let failed = if let Outcome::SetupFailed(step) = seen.outcome { step } else { case.steps.len() };
        self.generator.learn_rows(case, failed);
    }

    /// A function that is returned shows what it does only when it is called.
    fn follow_up(&mut self, case: &Case, goals: &[GoalId]) {
        let is_progress = goals.iter().any(|goal| self.archive.best(*goal).is_none());
        for _ in 0..if is_progress { 6 } else { usize::from(self.queue.len() < BATCH) } {
            let mut called = case.clone();
            self.queue.extend(self.generator.apply_result(&mut called).map(|()| called.into()));
        }
    }

    /// Adds the case to the pool if it is the first to kill some mutant, or if it is wanted anyway.
    fn keep(&mut self, case: &Case, cost: u32, seen: Observation, is_wanted_anyway: bool) {
        let Some(observed) = ObservedCase::new(case.clone(), cost, seen) else { return };
        let mut is_progress = false;
        for mutant in observed.kills.keys().filter(|_| observed.has_something_to_assert) {
            is_progress |= self.surviving.remove(mutant);
        }
        if is_progress {
            self.runs_without_progress = 0;
        }
        for mutant in observed.kills.keys().filter(|mutant| self.surviving.contains(mutant)) {
            is_progress |= self.killed_without_assertion.insert(*mutant);
        }
        if is_progress || is_wanted_anyway {
            self.pool.push(observed);
        }
    }

    /// Tries the best case for each goal against the live mutants that it reaches, cheapest first.
    fn inspect_archive(&mut self, runner: &mut Runner, until: f64) -> Result<(), Stopped> {
        let best = self.objectives.sought.iter().filter_map(|goal| self.archive.best(*goal));
        let best = best.chain(self.archive.ordinary().filter(|_| !self.catalog.is_application()));
        let mut entries: Vec<Rc<Entry>> =
            best.filter(|entry| self.inspected.insert(entry.case.fingerprint())).cloned().collect();
        entries.sort_by_key(|entry| entry.cost);
        let (mut size, mut needed) = (INSPECTION_BATCH, entries.len());
        if self.catalog.is_application() {
            // A request that was turned away seems to reach code that it never ran, so the others go first.
            entries.sort_by_key(|entry| std::cmp::Reverse(entry.goals.len()));
            (size, needed) = (APPLICATION_INSPECTION_BATCH, self.put_cover_first(&mut entries));
        }
        for (index, chunk) in entries.chunks(size).enumerate() {
            // A case that is never inspected cannot become a test, so slow ones share the time that is left.
            let (left, needed_left) = (entries.len() - index * size, needed.saturating_sub(index * size));
            let sharers = if needed_left > 0 { needed_left + (left - needed_left) / 2 } else { left };
            let share = (runner.room(until) / sharers).saturating_sub(RUNS_TO_INSPECT);
            let count = if self.catalog.is_application() { share } else { usize::MAX };
            let count = count.clamp(MIN_MUTANTS_TO_INSPECT, MUTANTS_TO_INSPECT);
            let trials = chunk.iter().map(|entry| (&entry.case, self.mutants_for(entry, &entries, count))).collect();
            for (entry, seen) in chunk.iter().zip(runner.run(trials, Depth::Checks, until)?) {
                self.keep(&entry.case, entry.cost, seen, true);
            }
        }
        Ok(())
    }

    /// Moves to the front some entries that reach all that the pool lacks and the others reach, and counts them.
    fn put_cover_first(&self, entries: &mut Vec<Rc<Entry>>) -> usize {
        let usable = self.pool.iter().filter(|observed| observed.has_something_to_assert);
        let mut reached: HashSet<GoalId> = usable.flat_map(|observed| observed.goals.iter().copied()).collect();
        let is_new = |entry: &Rc<Entry>| {
            let open = entry.goals.iter().filter(|goal| self.objectives.open.contains(&Item::Goal(**goal)));
            open.filter(|goal| reached.insert(**goal)).count() > 0
        };
        let (cover, others): (Vec<_>, Vec<_>) = std::mem::take(entries).into_iter().partition(is_new);
        let count = cover.len();
        *entries = [cover, others].concat();
        count
    }

    fn mutants_for(&mut self, entry: &Entry, all: &[Rc<Entry>], count: usize) -> Vec<MutantId> {
        let is_reached = |mutant: &MutantId| entry.goals.binary_search(&self.catalog.mutants[*mutant].goal).is_ok();
        let mut mutants: Vec<MutantId> = self.surviving.iter().copied().filter(is_reached).collect();
        let most = if self.catalog.is_application() { MAX_APPLICATION_INSPECTIONS } else { u32::MAX };
        mutants.retain(|mutant| self.mutant_tries[*mutant] < most);
        mutants.sort_by_key(|mutant| self.mutant_tries[*mutant]);
        if count < MUTANTS_TO_INSPECT {
            // Those that few other cases reach come first.
            mutants.sort_by_cached_key(|mutant| {
                let goal = self.catalog.mutants[*mutant].goal;
                all.iter().filter(|other| other.goals.binary_search(&goal).is_ok()).count()
            });
        }
        mutants.truncate(count);
        mutants.iter().for_each(|mutant| self.mutant_tries[*mutant] += 1);
        mutants
    }
}

/// Where few executions are left, smaller batches build on each other's finds sooner, and overrun less.
fn batch_size(runner: &Runner, until: f64, runs_per_case: usize) -> usize {
    let most = if runner.catalog.is_application() { APPLICATION_BATCH } else { BATCH };
    if runner.executions == 0 {
        most
    } else {
        (runner.room(until) / (2 * runs_per_case)).clamp(MIN_BATCH.min(most), most)
    }
}
