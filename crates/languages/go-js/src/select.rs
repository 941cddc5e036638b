//! Which Go and JS/TS files a run is about.

use std::collections::BTreeMap;

use testcraft_application::generate::SelectedFile;
use testcraft_application::{Changes, Error, Project, Selection, Sources};
use testcraft_conventions::{is_default_target, is_generated};
use testcraft_domain::{RepoPath, RunnerKind};
use testcraft_parser::project::packages::Packages;
use testcraft_polyglot::Dialect;

use super::{NoRunner, module_at};

/// Leaves in `selection` the targets that hold Python, or nothing of these languages.
pub(crate) fn select(
    Project { ports, index, .. }: Project,
    selection: &mut Selection,
    changes: Option<&Changes>,
) -> Result<Vec<SelectedFile>, Error> {
    let (mut selected, mut packages, mut left) =
        (BTreeMap::<RepoPath, SelectedFile>::new(), Packages::default(), Vec::new());
    for target in &selection.targets {
        let is_named = Dialect::of(&target.path).is_some() && index.files.contains(&target.path);
        let (scope, mut has_any) = (if is_named { target.path.parent() } else { target.path.clone() }, false);
        let exclude = Vec::from_iter(selection.exclude.iter().filter(|out| !target.path.is_within(out)).cloned());
        let sources = Sources { index, scope: &scope, exclude: &exclude };
        let is_source = |path: &RepoPath| sources.has(path) || is_named && sources.may_be_named(path);
        let is_meant = |path: &&RepoPath| path.is_within(&target.path) && (is_named || target.symbol.is_none());
        for path in index.files.iter().filter(is_meant) {
            let Some(dialect) = Dialect::of(path).filter(|_| is_source(path)) else { continue };
            let package = match packages.around(ports, path)?.filter(|package| package.runner != RunnerKind::Npm) {
                None if is_named => return Err(NoRunner(path.clone()).into()),
                Some(package) if is_named || !is_generated_or_ignored(&ports.text(path)?) => package.folder,
                _ => continue,
            };
            has_any = true;
            let changed = changes.map(|changes| changes.files.get(path).cloned());
            if changed == Some(None) {
                continue;
            }
            let file = SelectedFile {
                module: module_at(path, &package),
                symbols: Vec::from_iter(target.symbol.iter().map(|symbol| symbol.replace("::", "."))),
                changed: changed.flatten(),
                // The files of a Go package share their names.
                group: if dialect == Dialect::Go { path.parent() } else { path.clone() },
            };
            selected.entry(path.clone()).and_modify(|known| widen(known, &file.symbols)).or_insert(file);
        }
        let has_python = index.map.modules.iter().any(|module| is_default_target(module, &target.path));
        left.extend((!has_any || has_python).then(|| target.clone()));
    }
    selection.targets = left;
    Ok(selected.into_values().collect())
}

/// No symbols at all means the whole file.
fn widen(file: &mut SelectedFile, symbols: &[String]) {
    match file.symbols.is_empty() || symbols.is_empty() {
        true => file.symbols.clear(),
        false => file.symbols.extend_from_slice(symbols),
    }
}

/// A file that a tool wrote, or that Go never builds.
fn is_generated_or_ignored(text: &str) -> bool {
    is_generated(text) || text.lines().take(12).any(|line| line.starts_with("//go:build ignore"))
}
