//! The built-in test writer. It finds inputs that reach each branch of a module and tell it from its
//! mutants, then writes the few that matter as tests. It does no I/O: an [`Executor`] runs its cases.

mod case;
mod catalog;
mod cost;
mod inputs;
mod observation;
mod recipe;
mod render;
mod search;
mod slots;

use std::ops::RangeInclusive;

use testcraft_domain::{Covered, RepoPath};

pub use catalog::Catalog;
pub use observation::{Batch, Executor, Halt, Observation, Request};
pub use render::Suite;

/// What is wanted for one module.
pub struct Brief<'a> {
    pub import: &'a str,
    pub path: &'a RepoPath,
    /// The definitions to test, each with its lines; none means the whole module.
    pub symbols: Vec<(String, RangeInclusive<u32>)>,
    pub covered: &'a Covered,
    pub taken_names: &'a [String],
    pub seed: u64,
}

pub fn write_tests(mut catalog: Catalog, executor: &mut dyn Executor, brief: &Brief) -> Result<Suite, Halt> {
    catalog.operations.iter_mut().flat_map(|operation| &mut operation.params).for_each(slots::learn_from_examples);
    let (keepers, findings) = search::run(&catalog, executor, brief)?;
    Ok(Suite::new(catalog, keepers, findings, brief))
}
