//! Runs cases through the executor and keeps count.

use super::objectives::Objectives;
use crate::case::Case;
use crate::catalog::Catalog;
use crate::observation::{Depth, Observation, Trial};
use crate::{Batch, Executor, Stopped};

/// What every stage of the search works with.
pub(super) struct Runner<'a> {
    pub(super) catalog: &'a Catalog,
    pub(super) objectives: &'a Objectives,
    pub(super) executor: &'a mut dyn Executor,
    pub(super) executions: u64,
}

impl Runner<'_> {
    pub(super) fn has_time(&self, until: f64) -> bool {
        self.spent() < until
    }

    pub(super) fn spent(&self) -> f64 {
        self.executor.spent(self.executions)
    }

    /// How many more executions there is room for, at the pace so far.
    pub(super) fn room(&self, until: f64) -> usize {
        ((until - self.spent()) * self.executions as f64 / self.spent().max(1e-6)) as usize
    }

    pub(super) fn run(&mut self, trials: Vec<Trial>, depth: Depth, until: f64) -> Result<Vec<Observation>, Stopped> {
        self.run_batch(Batch { catalog: self.catalog, trials, depth, wanted: &[], until })
    }

    pub(super) fn run_batch(&mut self, mut batch: Batch) -> Result<Vec<Observation>, Stopped> {
        for (case, mutants) in &mut batch.trials {
            mutants.retain(|mutant| !self.catalog.is_beside_the_point(case, *mutant));
        }
        let seen = if batch.trials.is_empty() { Vec::new() } else { self.executor.run(&batch)? };
        self.executions += seen.iter().map(|observation| observation.runs).sum::<u64>();
        Ok(seen)
    }

    pub(super) fn run_elsewhere(&mut self, cases: Vec<&Case>, until: f64) -> Result<Vec<Observation>, Stopped> {
        // The trials run backwards, which exposes a case that depends on what an earlier one left behind.
        let trials = cases.into_iter().rev().map(|case| (case, Vec::new())).collect();
        let depth = if self.catalog.is_application() { Depth::Replay } else { Depth::Checks };
        let batch = Batch { catalog: self.catalog, trials, depth, wanted: &[], until };
        let mut seen = self.executor.run_elsewhere(&batch)?;
        seen.reverse();
        Ok(seen)
    }

    pub(super) fn log(&self, stage: &str) {
        tracing::debug!("{stage} after {} executions, {:.0}% of the allowance", self.executions, 100.0 * self.spent());
    }
}
