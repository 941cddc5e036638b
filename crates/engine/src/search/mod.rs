//! The search, in stages that each end at a fixed share of the budget.
//!
//! 1. Explore: reach each goal, and keep the cheapest cases for it (`explorer`, `archive`).
//! 2. Kill mutants: vary the cases that reach each surviving mutant (`explorer`).
//! 3. Select a few cases that between them reach and kill all that was found (`pairs`, `choose`), and shrink them
//!    (`shrink`). If that leaves time and stage 2 was cut short, stages 2 and 3 run once more.
//! 4. Confirm each selected case in a fresh process and on another machine, and drop what is unstable (`choose`).

mod archive;
mod attempts;
mod choose;
mod effort;
mod explorer;
mod objectives;
mod pairs;
mod runner;
mod shrink;
mod suggestions;
mod suspects;
#[cfg(test)]
mod tests;

use testcraft_domain::Findings;

use self::choose::ObservedCase;
use self::explorer::Explorer;
use self::objectives::{Item, Objectives};
use self::runner::Runner;
use self::suspects::Suspects;
use crate::model::SelectedCase;
use crate::{Catalog, Executor, Renderer, SearchRequest, Stopped};

/// When each stage must be over, as shares of the budget.
const EXPLORING_END: f64 = 0.3;
const MUTANTS_END: f64 = 0.55;
/// With fewer executions left than this, shrinking needs a larger share of them.
const FEW_EXECUTIONS: usize = 2000;
const MUTANTS_END_IF_SLOW: f64 = 0.45;
/// The first two for an application, whose cases are slow, and need little shrinking since suggestions build them.
const APPLICATION_ENDS: (f64, f64) = (0.36, 0.76);
/// An application is explored up to this share for as long as that keeps finding code.
const APPLICATION_EXPLORING_END: f64 = 0.56;
const SHRINKING_END: f64 = 0.9;
const APPLICATION_SHRINKING_END: f64 = 0.97;
/// The part of stage 3 that goes to trying the selected cases against each other's mutants.
const COMPARING_SHARE: f64 = 0.2;
/// About how many executions it takes to confirm one of an application's cases.
const RUNS_TO_CONFIRM: usize = 4;
/// A stage with a smaller share of the budget is not worth starting.
const MIN_STAGE_SHARE: f64 = 0.08;

pub(crate) fn run(
    catalog: &Catalog,
    executor: &mut dyn Executor,
    renderer: &dyn Renderer,
    request: &SearchRequest,
) -> Result<(Vec<SelectedCase>, Findings), Stopped> {
    let objectives = Objectives::new(catalog, request);
    let mut runner = Runner { catalog, objectives: &objectives, executor, executions: 0 };
    let mut explorer = Explorer::new(catalog, &objectives, Suspects::new(renderer), request.seed);
    let ends = catalog.is_application().then_some(APPLICATION_ENDS);
    explorer.explore(&mut runner, ends.map_or(EXPLORING_END, |(end, _)| end))?;
    if catalog.is_application() {
        explorer.explore_while_it_pays(&mut runner, APPLICATION_EXPLORING_END)?;
    }
    runner.log("explored");
    let mutants_end = if runner.room(1.0) < FEW_EXECUTIONS { MUTANTS_END_IF_SLOW } else { MUTANTS_END };
    let mutants_end = ends.map_or(mutants_end, |(_, end)| end);
    let was_cut_short = explorer.kill_mutants(&mut runner, mutants_end)?;
    let shrinking_share = select_and_shrink(&mut runner, &mut explorer.pool)?;
    // If shrinking was quick, its time goes back to the search. A second pass finds less, so it needs less shrinking.
    let second_mutants_end = SHRINKING_END - (shrinking_share / 2.0).max(MIN_STAGE_SHARE);
    let has_shrunk = ends.is_none() || shrinking_share > MIN_STAGE_SHARE / 2.0;
    if was_cut_short && has_shrunk && runner.has_time(second_mutants_end - MIN_STAGE_SHARE) {
        explorer.kill_mutants(&mut runner, second_mutants_end)?;
        select_and_shrink(&mut runner, &mut explorer.pool)?;
    }
    let (pool, mut suspects) = explorer.finish();
    let selection = choose::confirm(&mut runner, pool, &mut suspects)?;
    suspects.shrink(&mut runner)?;
    runner.log("confirmed");
    let is_reached = |goal: usize| selection.iter().any(|selected| selected.goals.contains(&goal));
    let is_open = |goal: usize| objectives.open.contains(&Item::Goal(goal)) && !is_reached(goal);
    let lines = (0..catalog.goals.len()).filter(|goal| is_open(*goal)).map(|goal| catalog.goals[goal].line);
    tracing::debug!("no test has a branch to the lines {:?}", Vec::from_iter(lines));
    let is_testable = !catalog.mutants.is_empty() && !objectives.acts.is_empty();
    let findings = Findings {
        suspicions: suspects.suspicions(catalog, request),
        unreached: suspects.unreached(catalog, request, &is_open),
        untested: suspects.attempts.untested(catalog, request, &is_open),
        has_work_left: is_testable && (0..catalog.goals.len()).any(is_open),
        executions: runner.executions,
    };
    Ok((selection, findings))
}

/// Shrinks the best cases of the pool. Returns the share of the budget that this took.
fn select_and_shrink(runner: &mut Runner, pool: &mut Vec<ObservedCase>) -> Result<f64, Stopped> {
    runner.log("tried the mutants");
    let started = runner.spent();
    pairs::add(runner, pool, SHRINKING_END)?;
    // A case that there is no time to confirm is lost, which is worse than a case that keeps some detail.
    let runs_to_confirm = RUNS_TO_CONFIRM * choose::cover(runner, pool).len();
    let confirming_share = runs_to_confirm as f64 * started / runner.executions.max(1) as f64;
    let is_application = runner.catalog.is_application();
    let end = if is_application { APPLICATION_SHRINKING_END.min(1.0 - confirming_share) } else { SHRINKING_END };
    choose::compare(runner, pool, started + COMPARING_SHARE * (end - started))?;
    shrink::shrink(runner, pool, end)?;
    runner.log("shrunk");
    Ok(runner.spent() - started)
}
