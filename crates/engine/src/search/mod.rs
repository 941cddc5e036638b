//! Reach the goals, catch the mutants, then keep the few simplest cases that do both.

mod aims;
mod archive;
mod choose;
mod effort;
mod explorer;
mod pairs;
mod runner;
mod shrink;
mod suspects;

use testcraft_domain::Findings;

pub(crate) use choose::SelectedCase;

use self::aims::Aims;
use self::choose::ObservedCase;
use self::explorer::Explorer;
use self::runner::Runner;
use crate::{Brief, Catalog, Executor, Halt};

/// When each stage must be over, as shares of the allowance.
const EXPLORED: f64 = 0.3;
const HUNTED: f64 = 0.55;
/// With room for only so few executions, shrinking needs a larger share of them.
const FEW_EXECUTIONS: usize = 2000;
const HUNTED_IF_SLOW: f64 = 0.45;
const SHRUNK: f64 = 0.9;
/// Of the time that is left after a hunt, the part for comparing cases.
const COMPARING: f64 = 0.2;
/// Less is not enough for a second hunt, or for shrinking what that finds.
const SHORTEST_STAGE: f64 = 0.08;

pub(crate) fn run(
    catalog: &Catalog,
    executor: &mut dyn Executor,
    brief: &Brief,
) -> Result<(Vec<SelectedCase>, Findings), Halt> {
    let aims = Aims::new(catalog, brief);
    let mut runner = Runner::new(catalog, executor);
    let mut explorer = Explorer::new(catalog, &aims, brief.seed);
    explorer.explore(&mut runner, EXPLORED)?;
    runner.log("explored");
    let mut pool = Vec::new();
    let hunted = if runner.room(1.0) < FEW_EXECUTIONS { HUNTED_IF_SLOW } else { HUNTED };
    let was_cut_short = explorer.hunt(&mut runner, hunted)?;
    let tidying = tidy(&mut runner, &aims, &mut pool, explorer.take_specimens())?;
    // Where shrinking was quick, the time kept for it goes to the search, whose further finds will be fewer.
    let hunted_again = SHRUNK - (tidying / 2.0).max(SHORTEST_STAGE);
    if was_cut_short && runner.has_time(hunted_again - SHORTEST_STAGE) {
        explorer.hunt(&mut runner, hunted_again)?;
        tidy(&mut runner, &aims, &mut pool, explorer.take_specimens())?;
    }
    let mut suspects = explorer.into_suspects();
    let keepers = choose::confirm(&mut runner, &aims, pool, &mut suspects)?;
    suspects.shrink(&mut runner)?;
    runner.log("confirmed");
    let is_open = |goal: usize| aims.counts_goal(goal) && !keepers.iter().any(|keeper| keeper.goals.contains(&goal));
    let findings = Findings {
        suspicions: suspects.suspicions(catalog, brief),
        unreached: suspects.unreached(catalog, brief, &is_open),
        has_work_left: !catalog.mutants.is_empty() && !aims.acts.is_empty() && (0..catalog.goals.len()).any(is_open),
        executions: runner.executions,
    };
    Ok((keepers, findings))
}

/// Adds `found` to the pool, the best of it shrunk, and returns the share of the allowance that this took.
fn tidy(runner: &mut Runner, aims: &Aims, pool: &mut Vec<ObservedCase>, found: Vec<ObservedCase>) -> Result<f64, Halt> {
    runner.log("hunted");
    let started = runner.spent();
    pool.extend(found);
    pairs::add(runner, aims, pool, SHRUNK)?;
    choose::compare(runner, aims, pool, started + COMPARING * (SHRUNK - started))?;
    shrink::shrink(runner, aims, pool, SHRUNK)?;
    runner.log("shrunk");
    Ok(runner.spent() - started)
}
