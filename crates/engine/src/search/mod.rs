//! Reach the goals, catch the faults, then keep the few simplest cases that do both.

mod aims;
mod archive;
mod choose;
mod effort;
mod explorer;
mod lab;
mod shrink;
mod suspects;

use testcraft_domain::Findings;

pub(crate) use choose::Keeper;

use self::aims::Aims;
use self::explorer::Explorer;
use self::lab::Lab;
use crate::{Brief, Catalog, Executor, Halt};

/// When each stage must be over, as shares of the allowance.
const EXPLORED: f64 = 0.3;
const HUNTED: f64 = 0.58;
const COMPARED: f64 = 0.65;
const SHRUNK: f64 = 0.9;

pub(crate) fn run(
    catalog: &Catalog,
    executor: &mut dyn Executor,
    brief: &Brief,
) -> Result<(Vec<Keeper>, Findings), Halt> {
    let aims = Aims::new(catalog, brief);
    let mut lab = Lab::new(catalog, executor);
    let mut explorer = Explorer::new(catalog, &aims, brief.seed);
    explorer.explore(&mut lab, EXPLORED)?;
    lab.log("explored");
    explorer.hunt(&mut lab, HUNTED)?;
    lab.log("hunted");
    let (mut pool, mut suspects) = explorer.into_results();
    choose::compare(&mut lab, &aims, &mut pool, COMPARED)?;
    shrink::shrink(&mut lab, &aims, &mut pool, SHRUNK)?;
    lab.log("shrunk");
    let keepers = choose::confirm(&mut lab, &aims, pool)?;
    suspects.shrink(&mut lab)?;
    lab.log("confirmed");
    let is_open = |goal: usize| aims.counts_goal(goal) && !keepers.iter().any(|keeper| keeper.goals.contains(&goal));
    let findings = Findings {
        suspicions: suspects.suspicions(catalog, brief),
        unreached: suspects.unreached(catalog, brief, &is_open),
        has_work_left: !catalog.faults.is_empty() && !aims.acts.is_empty() && (0..catalog.goals.len()).any(is_open),
        executions: lab.executions,
    };
    Ok((keepers, findings))
}
