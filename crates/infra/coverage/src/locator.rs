//! Tells which file of the repository a report means.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use testcraft_domain::RepoPath;

use crate::matching::matching;

#[derive(Clone)]
pub struct Locator<'a> {
    root: PathBuf,
    by_name: HashMap<&'a str, Vec<&'a RepoPath>>,
    /// Each Go module's path and folder.
    modules: Vec<(String, RepoPath)>,
    /// What a relative name may start from, the likeliest first.
    bases: Vec<RepoPath>,
}

impl<'a> Locator<'a> {
    pub fn new(root: &Path, files: &'a [RepoPath], mut modules: Vec<(String, RepoPath)>) -> Self {
        let mut by_name: HashMap<&str, Vec<&RepoPath>> = HashMap::new();
        files.iter().for_each(|file| by_name.entry(file.name()).or_default().push(file));
        modules.sort_by_key(|(path, _)| std::cmp::Reverse(path.len()));
        Self { root: root.to_owned(), by_name, modules, bases: vec![RepoPath::root()] }
    }

    /// With the modules that the repository's `go.mod` files declare.
    pub fn of_repository(root: &Path, files: &'a [RepoPath]) -> Self {
        let declared = files.iter().filter(|file| file.name() == "go.mod").filter_map(|file| {
            let text = std::fs::read_to_string(file.under(root)).ok()?;
            let path = text.trim_start_matches('\u{feff}').lines().find_map(|line| line.strip_prefix("module "))?;
            Some((path.split_whitespace().next()?.trim_matches('"').to_owned(), file.parent()))
        });
        Self::new(root, files, declared.collect())
    }

    /// For a report that a tool wrote while it ran in this folder.
    pub fn from_folder(&self, folder: &RepoPath) -> Self {
        Self { bases: vec![folder.clone()], ..self.clone() }
    }

    /// For a report at this place: in or below the project that it is about, or in a folder of the same name.
    pub fn for_report(&self, report: &Path) -> Self {
        let folder = report.parent().unwrap_or(report);
        let parts: Vec<&str> = folder.iter().filter_map(|part| part.to_str()).collect();
        let inside = folder.strip_prefix(&self.root).ok().and_then(|inside| RepoPath::new(inside.to_str()?).ok());
        let endings = (1..parts.len()).filter_map(|start| RepoPath::new(&parts[start..].join("/")).ok());
        Self { bases: endings.chain(inside.unwrap_or_default().ancestors()).collect(), ..self.clone() }
    }

    /// An exact match of any name comes before one by its ending.
    pub(crate) fn find(&self, names: &[String]) -> Option<RepoPath> {
        let names: Vec<String> = names.iter().map(|name| name.replace('\\', "/")).collect();
        let alike = self.by_name.get(names.first()?.rsplit('/').next()?)?;
        let exact = names.iter().flat_map(|name| self.readings(name)).find(|path| alike.contains(&path));
        exact.or_else(|| {
            let by_ending = names.iter().filter_map(|name| matching(name, alike.iter().copied()));
            by_ending.max_by_key(|path| path.parts().count()).cloned()
        })
    }

    fn readings(&self, name: &str) -> Vec<RepoPath> {
        if Path::new(name).is_absolute() {
            let inside = Path::new(name).strip_prefix(&self.root).ok().and_then(Path::to_str);
            return Vec::from_iter(inside.and_then(|inside| RepoPath::new(inside).ok()));
        }
        let in_module = self
            .modules
            .iter()
            .filter_map(|(path, folder)| folder.join(name.strip_prefix(path.as_str())?.strip_prefix('/')?).ok());
        in_module.chain(self.bases.iter().filter_map(|base| base.join(name).ok())).collect()
    }
}
