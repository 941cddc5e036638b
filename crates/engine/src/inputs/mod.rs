//! Makes cases, and variations of them.

mod combine;
mod corpus;
mod edits;
mod feedback;
mod generate;
pub(crate) mod likeness;
mod misfits;
mod mutate;
pub(crate) mod numbers;
mod objects;
mod pattern;
mod plain;
mod relations;
mod rows;
mod simplify;
mod standard;
mod surroundings;
pub(crate) mod text;
mod values;
pub(crate) mod words;

pub(crate) use combine::combined;
pub(crate) use feedback::{Candidate, Feedback};
pub(crate) use generate::Generator;
pub(crate) use misfits::Repairs;
pub use pattern::Pattern;
pub(crate) use relations::are_related_names;
pub(crate) use simplify::simpler_cases;

/// The first of each set of equal items, in order.
pub fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    items.into_iter().for_each(|item| kept.extend((!kept.contains(&item)).then_some(item)));
    kept
}

/// The ways in which the search draws from its seeded generator.
pub(crate) trait RngExt {
    /// True with a probability of `chance` in a hundred.
    fn percent(&mut self, chance: u32) -> bool;
    fn pick<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T>;
    /// Each item is about twice as likely as the next.
    fn pick_early<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T>;
    fn weighted(&mut self, weights: &[f64]) -> Option<usize>;
}

impl RngExt for fastrand::Rng {
    fn percent(&mut self, chance: u32) -> bool {
        self.u32(0..100) < chance
    }

    fn pick<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        self.choice(items)
    }

    fn pick_early<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        items.iter().find(|_| self.percent(40)).or_else(|| self.choice(items))
    }

    fn weighted(&mut self, weights: &[f64]) -> Option<usize> {
        let mut left = self.f64() * weights.iter().sum::<f64>();
        weights.iter().position(|weight| {
            left -= weight;
            left < 0.0
        })
    }
}
