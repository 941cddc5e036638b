//! Runs cases through the executor and keeps count.

use crate::catalog::Catalog;
use crate::observation::{Depth, Observation, Trial};
use crate::{Batch, Executor, Stopped};

pub(super) struct Runner<'a> {
    pub(super) catalog: &'a Catalog,
    executor: &'a mut dyn Executor,
    pub(super) executions: u64,
}

impl<'a> Runner<'a> {
    pub(super) fn new(catalog: &'a Catalog, executor: &'a mut dyn Executor) -> Self {
        Self { catalog, executor, executions: 0 }
    }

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

    pub(super) fn run(
        &mut self,
        trials: Vec<Trial>,
        depth: Depth,
        wanted: &[usize],
        until: f64,
    ) -> Result<Vec<Observation>, Stopped> {
        if trials.is_empty() {
            return Ok(Vec::new());
        }
        let seen = self.executor.run(&Batch { catalog: self.catalog, trials, depth, wanted, until })?;
        self.executions += seen.iter().map(|observation| observation.runs).sum::<u64>();
        Ok(seen)
    }

    pub(super) fn run_elsewhere(&mut self, mut trials: Vec<Trial>, until: f64) -> Result<Vec<Observation>, Stopped> {
        // The trials run backwards, which exposes a case that depends on what an earlier one left behind.
        trials.reverse();
        let batch = Batch { catalog: self.catalog, trials, depth: Depth::Checks, wanted: &[], until };
        let mut seen = self.executor.run_elsewhere(&batch)?;
        seen.reverse();
        Ok(seen)
    }

    pub(super) fn log(&self, stage: &str) {
        tracing::debug!("{stage} after {} executions, {:.0}% of the allowance", self.executions, 100.0 * self.spent());
    }
}
