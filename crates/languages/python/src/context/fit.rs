//! Fits a context pack to its budgets, by leaving out the least useful parts first.

use std::collections::BTreeMap;

use serde::Serialize;
use testcraft_domain::{ContextPack, RankedMethod, ResolvedDef, TestBundle, clipped, tokens_in};

/// An optional part of a context pack.
#[derive(Clone, Serialize)]
#[serde(untagged)]
pub(super) enum Part {
    Definition(ResolvedDef),
    Method(RankedMethod),
    Given(String),
    When(String),
    Then(String),
    Bundle(TestBundle),
}

/// Adds as many `parts` as fit, which must be sorted most useful first. The pack is measured as `context` prints it.
pub(super) fn fit(bare: &ContextPack, parts: &[Part], tokens: usize, section_chars: usize) -> ContextPack {
    let mut spent: BTreeMap<u8, usize> = BTreeMap::new();
    let within_section = |part: &&Part| {
        let (size, used) = (json(part).len(), spent.entry(part.section()).or_default());
        let fits = *used + size <= section_chars;
        *used += if fits { size } else { 0 };
        fits
    };
    let parts: Vec<&Part> = parts.iter().filter(within_section).collect();
    let with_first = |count: usize| {
        let mut pack = bare.clone();
        parts[..count].iter().for_each(|part| (*part).clone().add_to(&mut pack));
        pack
    };
    let fits = |pack: &ContextPack| tokens_in(&json(pack)) <= tokens;
    let counts: Vec<usize> = (1..=parts.len()).collect();
    let mut pack = with_first(counts.partition_point(|count| fits(&with_first(*count))));
    while !fits(&pack) && pack.focal.source.len() > 200 {
        let shorter = |text: &str| clipped(text, (text.chars().count() * 9 / 10).max(100));
        pack.focal.source = shorter(&pack.focal.source);
        pack.focal.signature = shorter(&pack.focal.signature);
        pack.focal.docstring = pack.focal.docstring.as_deref().map(shorter);
    }
    pack
}

pub(crate) fn json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).unwrap_or_default()
}

impl Part {
    fn section(&self) -> u8 {
        match self {
            Self::Definition(_) => 0,
            Self::Method(_) => 1,
            Self::Given(_) | Self::When(_) | Self::Then(_) => 2,
            Self::Bundle(_) => 3,
        }
    }

    fn add_to(self, pack: &mut ContextPack) {
        let properties = &mut pack.property_context;
        match self {
            Self::Definition(definition) => pack.resolved_defs.push(definition),
            Self::Method(method) => properties.ranked_methods.push(method),
            Self::Given(text) => properties.gwt_snippets.given.push(text),
            Self::When(text) => properties.gwt_snippets.when.push(text),
            Self::Then(text) => properties.gwt_snippets.then.push(text),
            Self::Bundle(bundle) => properties.test_bundles.push(bundle),
        }
    }
}
