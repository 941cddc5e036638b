//! Runs cases through the executor and keeps count.

use crate::case::Case;
use crate::catalog::{Catalog, MutantId};
use crate::observation::{Depth, Observation};
use crate::{Batch, Executor, Halt, render};

pub(super) struct Runner<'a> {
    pub(super) catalog: &'a Catalog,
    executor: &'a mut dyn Executor,
    pub(super) executions: u64,
}

/// A case, and the mutants to try it against.
pub(super) type Probe<'a> = (&'a Case, Vec<MutantId>);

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
        probes: Vec<Probe>,
        depth: Depth,
        wanted: &[usize],
        until: f64,
    ) -> Result<Vec<Observation>, Halt> {
        if probes.is_empty() {
            return Ok(Vec::new());
        }
        let seen = self.executor.run(&self.batch(probes, depth, wanted, until))?;
        self.executions += seen.iter().map(|observation| observation.runs).sum::<u64>();
        Ok(seen)
    }

    pub(super) fn run_elsewhere(&mut self, probes: Vec<Probe>, until: f64) -> Result<Vec<Observation>, Halt> {
        // Backwards, so that a case which leans on what an earlier one left behind stands out.
        let mut seen =
            self.executor.run_elsewhere(&self.batch(probes.into_iter().rev().collect(), Depth::Checks, &[], until))?;
        seen.reverse();
        Ok(seen)
    }

    pub(super) fn log(&self, stage: &str) {
        tracing::debug!("{stage} after {} executions, {:.0}% of the allowance", self.executions, 100.0 * self.spent());
    }

    fn batch(&self, probes: Vec<Probe>, depth: Depth, wanted: &[usize], until: f64) -> Batch {
        let requests = probes.into_iter().map(|(case, mutants)| render::request(self.catalog, case, mutants, depth));
        Batch { requests: requests.collect(), wanted: wanted.to_vec(), until, may_be_cut: depth == Depth::Search }
    }
}
