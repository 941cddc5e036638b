//! Which Go and JS/TS files a run is about.

use std::collections::BTreeMap;

use testcraft_domain::{Module, QaProject, RepoPath, RunnerKind, is_default_target, is_generated};
use testcraft_polyglot::Dialect;

use crate::packages::Packages;
use crate::sources::Sources;
use crate::survey::ProjectIndex;
use crate::{ChangedLines, Changes, Error, Ports, Selection};

pub(in crate::generate) struct Subject {
    pub(super) path: RepoPath,
    pub(super) dialect: Dialect,
    pub(super) project: QaProject,
    /// Empty for the whole file.
    pub(super) symbols: Vec<String>,
    pub(super) changed: Option<ChangedLines>,
}

/// And the selection that is left for Python.
pub(in crate::generate) fn select(
    ports: &Ports,
    survey: &ProjectIndex,
    selection: &Selection,
    changes: Option<&Changes>,
) -> Result<(Vec<Subject>, Selection), Error> {
    let (mut subjects, mut left) = (BTreeMap::<RepoPath, Subject>::new(), Vec::new());
    let mut packages = Packages::default();
    for target in &selection.targets {
        let is_named = Dialect::of(&target.path).is_some() && survey.files.contains(&target.path);
        let (scope, mut has_any) = (if is_named { target.path.parent() } else { target.path.clone() }, false);
        let exclude = Vec::from_iter(selection.exclude.iter().filter(|out| !target.path.is_within(out)).cloned());
        let sources = Sources { survey, scope: &scope, exclude: &exclude };
        for path in
            survey.files.iter().filter(|file| file.is_within(&target.path) && (is_named || target.symbol.is_none()))
        {
            let Some(dialect) =
                Dialect::of(path).filter(|_| sources.has(path) || is_named && sources.may_be_named(path))
            else {
                continue;
            };
            let Some(project) = packages.around(ports, path)?.filter(|own| own.runner != RunnerKind::Npm) else {
                match is_named {
                    true => return Err(Error::NoRunner(path.clone())),
                    false => continue,
                }
            };
            if !is_named && is_generated_or_ignored(&ports.text(path)?) {
                continue;
            }
            has_any = true;
            let changed = changes.map(|changes| changes.files.get(path).cloned());
            if changed != Some(None) {
                let symbols = Vec::from_iter(target.symbol.iter().map(|symbol| symbol.replace("::", ".")));
                let subject = Subject { path: path.clone(), dialect, project, symbols, changed: changed.flatten() };
                subjects.entry(path.clone()).and_modify(|known| known.widen(&subject)).or_insert(subject);
            }
        }
        let has_python = survey.map.modules.iter().any(|module| is_default_target(module, &target.path));
        left.extend((!has_any || has_python).then(|| target.clone()));
    }
    Ok((subjects.into_values().collect(), Selection { targets: left, ..selection.clone() }))
}

impl Subject {
    pub(super) fn module(&self) -> Module {
        let folder = self.project.folder.clone();
        Module {
            path: self.path.clone(),
            import: self.path.to_string(),
            root: folder.clone(),
            member: folder,
            set_aside: None,
        }
    }

    /// The files of a Go package share their names, so they are worked on in turn, and by one shard.
    pub(in crate::generate) fn group(&self) -> RepoPath {
        if self.dialect == Dialect::Go { self.path.parent() } else { self.path.clone() }
    }

    fn widen(&mut self, other: &Self) {
        match self.symbols.is_empty() || other.symbols.is_empty() {
            true => self.symbols.clear(),
            false => self.symbols.extend(other.symbols.iter().cloned()),
        }
    }
}

/// A file that a tool wrote, or that Go never builds.
fn is_generated_or_ignored(text: &str) -> bool {
    is_generated(text) || text.lines().take(12).any(|line| line.starts_with("//go:build ignore"))
}
