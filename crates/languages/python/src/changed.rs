//! Narrows a selection to the functions and classes that have changed.

use testcraft_application::{Changes, Error, Project, Selection, Target};
use testcraft_conventions::is_default_target;
use testcraft_parser::python;

/// Returns the innermost function or class around each change within the selection.
pub(crate) fn targets(project: Project, selection: &Selection, changes: &Changes) -> Result<Vec<Target>, Error> {
    let mut targets = Vec::new();
    for (path, change) in &changes.files {
        let named = || selection.targets.iter().filter(|target| path.is_within(&target.path));
        let Some(module) = project.index.map.module(path) else { continue };
        let is_excluded = selection.exclude.iter().any(|excluded| path.is_within(excluded));
        if !named().any(|target| target.path == *path || is_default_target(module, &target.path) && !is_excluded) {
            continue;
        }
        let Ok(outline) = python::outline(&project.ports.workspace.read(path)?.unwrap_or_default()) else {
            targets.push(Target { path: path.clone(), symbol: None });
            continue;
        };
        let reached = outline.definitions.iter().filter(|definition| change.reaches(&definition.lines));
        let touched: Vec<&str> = reached.map(|definition| &*definition.name).collect();
        let holds = |outer: &str, inner: &str| inner.strip_prefix(outer).is_some_and(|rest| rest.starts_with('.'));
        let is_named = |name: &str| {
            named().any(|target| target.symbol.as_deref().is_none_or(|symbol| symbol == name || holds(symbol, name)))
        };
        let innermost = touched.iter().filter(|name| !touched.iter().any(|other| holds(name, other)) && is_named(name));
        targets.extend(innermost.map(|name| Target { path: path.clone(), symbol: Some((*name).to_owned()) }));
    }
    Ok(targets)
}
