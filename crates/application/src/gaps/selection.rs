//! The files that `gaps` examines, and the lines of each that count.

use testcraft_domain::{GapsReport, Lines, ModuleGaps, RepoPath};

use super::{Definition, GapsRequest, Scope, Wanted, listing};
use crate::generate::SelectedFile;
use crate::{Blame, ChangedLines, Error, LanguageAdapter, Project, Selection, Sources, Target, adapter_of, select_all};

const MAX_KNOWN_NAMES: usize = 12;

/// A file that cannot be read goes straight to the report, as does the merge base.
pub(super) fn wanted(
    project: Project,
    languages: &[&dyn LanguageAdapter],
    request: &GapsRequest,
    report: &mut GapsReport,
) -> Result<Vec<Wanted>, Error> {
    let (ports, selection) = (project.ports, &request.selection);
    let changes = match &request.scope {
        Scope::Changed(since) => {
            Some(ports.versions.changes(since.as_deref())?.without_reformatting(ports, &|_| true)?)
        }
        _ => None,
    };
    let candidates: Option<Vec<&RepoPath>> = match (&request.scope, &changes) {
        (Scope::Lines(lines), _) => Some(lines.keys().collect()),
        (_, Some(changes)) => Some(changes.files.keys().collect()),
        _ if request.rechecked.is_empty() => None,
        _ => Some(project.index.files.iter().collect()),
    };
    let may_hold_an_id = |path: &&RepoPath| {
        request.rechecked.is_empty() || request.rechecked.iter().any(|id| id.starts_with(&listing::id_prefix(path)))
    };
    let files = match candidates {
        Some(paths) => among(project, languages, selection, paths.into_iter().filter(may_hold_an_id))?,
        None => select_all(project, languages, selection, None)?.concat(),
    };
    let mut wanted = Vec::new();
    for SelectedFile { module, symbols, .. } in files {
        let path = module.path;
        let source = match adapter_of(languages, &path)?.read_source(project, &path)? {
            Ok(source) => source,
            Err(error) => {
                report.modules.push(ModuleGaps { path, problem: Some(error.to_string()), ..ModuleGaps::default() });
                continue;
            }
        };
        let in_scope = match (&request.scope, changes.as_ref().and_then(|changes| changes.files.get(&path))) {
            (Scope::Lines(lines), _) => lines.get(&path).cloned().unwrap_or_default(),
            (_, Some(change)) => changed(&source.definitions, change),
            _ => Lines::all(),
        };
        let lines = named(&path, &source.definitions, &symbols)?.within(&in_scope);
        wanted.extend((!lines.0.is_empty()).then_some(Wanted { path, source, lines }));
    }
    report.base = changes.map(|changes| changes.base);
    Ok(wanted)
}

/// Those of `paths` that the selection takes. Listing all of it would read every file of the project.
fn among<'a>(
    project: Project,
    languages: &[&dyn LanguageAdapter],
    selection: &Selection,
    paths: impl Iterator<Item = &'a RepoPath>,
) -> Result<Vec<SelectedFile>, Error> {
    let mut files = Vec::new();
    for path in paths.filter(|path| adapter_of(languages, path).is_ok() && project.ports.workspace.exists(path)) {
        let takes = |target: &&Target| {
            let exclude = Vec::from_iter(selection.exclude.iter().filter(|out| !target.path.is_within(out)).cloned());
            target.path == *path || Sources { index: project.index, scope: &target.path, exclude: &exclude }.has(path)
        };
        let targets = selection.targets.iter().filter(takes);
        let targets =
            Vec::from_iter(targets.map(|target| Target { path: path.clone(), symbol: target.symbol.clone() }));
        let is_named = selection.targets.iter().any(|target| target.path == *path);
        match select_all(project, languages, &Selection { targets, ..selection.clone() }, None) {
            // No runner of its language is set up there.
            Err(error) if error.blame() == Blame::Input && !is_named => {}
            found => files.extend(found?.concat()),
        }
    }
    Ok(files)
}

/// The innermost definitions around the change, and whatever else it has written.
fn changed(definitions: &[Definition], change: &ChangedLines) -> Lines {
    let holds_others = |outer: &Definition| {
        definitions.iter().any(|inner| is_within(&inner.name, &outer.name) && inner.name != outer.name)
    };
    let reached = definitions.iter().filter(|each| change.reaches(&each.lines) && !holds_others(each));
    Lines(reached.map(|each| each.lines.clone()).chain(change.written.iter().cloned()).collect())
}

fn named(path: &RepoPath, definitions: &[Definition], symbols: &[String]) -> Result<Lines, Error> {
    let mut lines = Vec::new();
    for symbol in symbols {
        let before = lines.len();
        lines.extend(definitions.iter().filter(|each| is_within(&each.name, symbol)).map(|each| each.lines.clone()));
        if lines.len() == before {
            let known = definitions.iter().take(MAX_KNOWN_NAMES).map(|each| each.name.clone()).collect();
            return Err(Error::NoSuchSymbol { path: path.to_string(), symbol: symbol.clone(), known });
        }
    }
    Ok(if symbols.is_empty() { Lines::all() } else { Lines(lines) })
}

fn is_within(name: &str, outer: &str) -> bool {
    name.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}
