//! Shares the search's effort among the operations, so that a slow or fatal one cannot take it all.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::catalog::{Catalog, OpId};
use crate::observation::{Observation, Outcome};

const MANY_TURNS: u64 = 5000;
/// After this many tries, an operation whose set-up has always failed is tried ever less.
const FAIR_TRIES: u32 = 20;
/// The same for one whose code is elsewhere, and how many more tries it earns each time that it reaches new code.
const INDIRECT_TRIES: u32 = 30;
const TRIES_FOR_A_FIND: u32 = 120;
/// A slower one counts as several.
const SECONDS_FOR_A_TRY: f64 = 0.0005;
/// An operation that takes no longer than this, or than a few times the usual, is never held back.
const QUICK_SECONDS: f64 = 0.002;
/// The same for an application, where a page takes far longer than a redirect.
const QUICK_SECONDS_IN_APPLICATION: f64 = 0.08;
const SLOW_SECONDS: f64 = 0.03;

#[derive(Clone, Default)]
struct Record {
    tries: u32,
    /// Tries that ended a process or ran very long.
    fatal_runs: u32,
    /// Tries that got as far as the act.
    acts: u32,
    /// Tries that reached a goal for the first time.
    finds: u32,
    seconds: f64,
    slowest: f64,
    /// Kept only for the log.
    outcomes: BTreeMap<String, u32>,
}

pub(super) struct Effort {
    records: Vec<Record>,
    usual_seconds: f64,
    quick_seconds: f64,
}

impl Effort {
    pub(super) fn new(catalog: &Catalog) -> Self {
        let quick_seconds = if catalog.is_application() { QUICK_SECONDS_IN_APPLICATION } else { QUICK_SECONDS };
        Self { records: vec![Record::default(); catalog.operations.len()], usual_seconds: 0.0, quick_seconds }
    }

    pub(super) fn note(&mut self, op: OpId, seen: &Observation) {
        let record = &mut self.records[op];
        record.tries += 1;
        record.fatal_runs +=
            u32::from(seen.turns > MANY_TURNS || matches!(seen.outcome, Outcome::Hang(_) | Outcome::Died));
        record.acts += u32::from(!matches!(seen.outcome, Outcome::SetupFailed(_)));
        record.seconds += seen.seconds;
        record.slowest = record.slowest.max(seen.seconds);
        if tracing::enabled!(tracing::Level::DEBUG) {
            *record.outcomes.entry(seen.outcome.summary()).or_default() += 1;
        }
    }

    pub(super) fn note_find(&mut self, op: OpId) {
        self.records[op].finds += 1;
    }

    /// Call after each batch.
    pub(super) fn update_usual_time(&mut self) {
        let mut means: Vec<f64> = self.records.iter().filter(|record| record.tries > 0).map(Record::mean).collect();
        means.sort_by(f64::total_cmp);
        self.usual_seconds = means.get(means.len().saturating_sub(1) / 2).copied().unwrap_or_default();
    }

    pub(super) fn allows(&self, op: OpId, rng: &mut Rng) -> bool {
        let record = &self.records[op];
        let is_safe = record.fatal_runs * 50 < record.tries || rng.u32(..=record.fatal_runs) < 2;
        let is_hopeful = record.acts > 0 || rng.u32(..=record.tries) < FAIR_TRIES;
        is_safe && is_hopeful && (record.mean() <= self.affordable() || rng.f64() * record.mean() < self.affordable())
    }

    /// A class may inherit many more methods than it defines, and most of a package's functions show little of a module.
    pub(super) fn still_pays(&self, op: OpId, rng: &mut Rng) -> bool {
        let record = &self.records[op];
        let spent = record.tries.max((record.mean() * f64::from(record.tries) / SECONDS_FOR_A_TRY) as u32);
        rng.u32(..=spent) < INDIRECT_TRIES + TRIES_FOR_A_FIND * record.finds
    }

    /// What a case's slowness adds to its cost, since it will be run against every mutant, twice.
    pub(super) fn penalty(&self, seen: &Observation) -> u32 {
        let by_time = (seen.seconds / self.affordable() - 1.0).clamp(0.0, 50.0);
        (seen.turns / 200).min(100) as u32 + 2 * by_time as u32
    }

    /// A very slow test could take all of the gates' time. One slow run is no proof, since the machine may be busy.
    pub(super) fn is_too_slow(&self, op: OpId, seen: &Observation) -> bool {
        let limit = SLOW_SECONDS.max(10.0 * self.affordable());
        seen.seconds > limit && (seen.turns > MANY_TURNS / 50 || self.records[op].seconds > 4.0 * limit)
    }

    pub(super) fn log(&self, catalog: &Catalog) {
        for (operation, record) in catalog.operations.iter().zip(&self.records).filter(|(_, record)| record.tries > 0) {
            tracing::debug!("tried {} ({:.1} ms): {:?}", operation.name, 1000.0 * record.mean(), record.outcomes);
        }
    }

    fn affordable(&self) -> f64 {
        self.quick_seconds.max(3.0 * self.usual_seconds)
    }
}

impl Record {
    /// Without the slowest try, which may have paid for an import or met a busy machine.
    fn mean(&self) -> f64 {
        (self.seconds - self.slowest) / f64::from(self.tries.max(2) - 1)
    }
}
