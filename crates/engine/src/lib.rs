//! The built-in test generator. It finds inputs that reach each branch of a module and tell the module from its
//! mutants, then describes the few that matter as a [`TestModel`](model::TestModel).
//!
//! It does no I/O and knows no language. A language brings a [`Catalog`] of the module, an [`Executor`] that runs
//! cases, and a [`Renderer`] that spells them.

pub mod case;
pub mod catalog;
mod cost;
mod inputs;
pub mod language;
pub mod model;
pub mod observation;
pub mod recipe;
mod search;
mod slots;
pub mod suggestion;

use std::ops::RangeInclusive;

pub use catalog::Catalog;
pub use inputs::numbers::in_largest_unit;
pub use inputs::{Pattern, distinct};
pub use language::Renderer;
pub use model::Suite;
pub use observation::{Batch, Executor, Observation, Stopped};
use testcraft_domain::{Covered, Findings, RepoPath};

/// What is wanted for one module.
pub struct SearchRequest<'a> {
    /// The name by which tests import the module.
    pub import: &'a str,
    pub path: &'a RepoPath,
    /// The definitions to test, each with its lines. An empty list means the whole module.
    pub symbols: Vec<(String, RangeInclusive<u32>)>,
    /// What the existing tests cover already.
    pub covered: &'a Covered,
    /// Names that new tests must not take.
    pub taken_names: &'a [String],
    pub seed: u64,
}

/// Searches until the executor's budget is spent or nothing is left to find.
pub fn find_tests(
    mut catalog: Catalog,
    executor: &mut dyn Executor,
    renderer: &'static dyn Renderer,
    request: &SearchRequest,
) -> Result<(Suite, Findings), Stopped> {
    for param in catalog.operations.iter_mut().flat_map(|operation| &mut operation.params) {
        slots::learn_from_examples(&catalog.language, param);
    }
    let (selection, findings) = search::run(&catalog, executor, renderer, request)?;
    Ok((Suite::new(catalog, selection, renderer, request.import, request.taken_names), findings))
}
