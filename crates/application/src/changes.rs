//! What has changed since a merge base, and the definitions that this touches.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use testcraft_domain::{RepoPath, is_default_target};

use crate::survey::Survey;
use crate::{Error, Ports, Selection, Target};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Changes {
    /// The merge base.
    pub base: String,
    pub files: BTreeMap<RepoPath, ChangedLines>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ChangedLines {
    /// New or altered, in order.
    pub written: Vec<RangeInclusive<u32>>,
    /// The lines after which some were only removed.
    pub cuts: Vec<u32>,
}

impl ChangedLines {
    pub(crate) fn touches(&self, lines: &RangeInclusive<u32>) -> bool {
        let next = self.written.partition_point(|written| written.end() < lines.start());
        self.written.get(next).is_some_and(|written| written.start() <= lines.end())
    }

    /// Also by only removing some.
    pub(crate) fn reaches(&self, lines: &RangeInclusive<u32>) -> bool {
        self.touches(lines) || self.cuts.iter().any(|cut| lines.contains(cut))
    }
}

/// The changed functions and classes within the selection: the innermost that hold each change.
pub(crate) fn targets(
    ports: &Ports,
    survey: &Survey,
    selection: &Selection,
    changes: &Changes,
) -> Result<Vec<Target>, Error> {
    let mut targets = Vec::new();
    for (path, change) in &changes.files {
        let named = || selection.targets.iter().filter(|target| path.is_within(&target.path));
        let Some(module) = survey.map.module(path) else { continue };
        let is_excluded = selection.exclude.iter().any(|excluded| path.is_within(excluded));
        if !named().any(|target| target.path == *path || is_default_target(module, &target.path) && !is_excluded) {
            continue;
        }
        let Ok(outline) = ports.parser.outline(&ports.workspace.read(path)?.unwrap_or_default()) else {
            targets.push(Target { path: path.clone(), symbol: None });
            continue;
        };
        let touched: Vec<&str> =
            outline.definitions.iter().filter(|own| change.reaches(&own.lines)).map(|own| &*own.name).collect();
        let holds = |outer: &str, inner: &str| inner.strip_prefix(outer).is_some_and(|rest| rest.starts_with('.'));
        let is_named = |name: &str| {
            named().any(|target| target.symbol.as_deref().is_none_or(|own| own == name || holds(own, name)))
        };
        let innermost = touched.iter().filter(|name| !touched.iter().any(|other| holds(name, other)) && is_named(name));
        targets.extend(innermost.map(|name| Target { path: path.clone(), symbol: Some((*name).to_owned()) }));
    }
    Ok(targets)
}
