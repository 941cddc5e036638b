//! Tells which file of the repository a report means.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use testcraft_domain::RepoPath;
use testcraft_domain::text::decode;

use crate::matching::matching;

/// Maps the file names in a report to the repository's files.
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

    /// Makes a locator that knows the modules declared in the repository's `go.mod` files.
    pub fn of_repository(root: &Path, files: &'a [RepoPath]) -> Self {
        let declared = files.iter().filter(|file| file.name() == "go.mod").filter_map(|file| {
            let text = decode(&std::fs::read(file.under(root)).ok()?);
            Some((testcraft_conventions::go_module(&text).to_owned(), file.parent()))
                .filter(|(path, _)| !path.is_empty())
        });
        Self::new(root, files, declared.collect())
    }

    /// Adapts the locator to a report that a tool wrote while it ran in this folder.
    pub fn from_folder(&self, folder: &RepoPath) -> Self {
        Self { bases: vec![folder.clone()], ..self.clone() }
    }

    /// Adapts the locator to where a report lies: in or below its project, or in a folder of the same name.
    pub fn for_report(&self, report: &Path) -> Self {
        let folder = report.parent().unwrap_or(report);
        let below = folder.strip_prefix(&self.root).ok();
        let inside = below.and_then(|inside| RepoPath::new(inside.to_str()?).ok());
        // A shard writes to coverage/ and then its project's folder.
        let parts = below.unwrap_or(folder).iter().filter_map(|part| part.to_str());
        let parts: Vec<&str> = parts.skip_while(|part| *part != "coverage").collect();
        let endings = (1..parts.len()).filter_map(|start| RepoPath::new(&parts[start..].join("/")).ok());
        Self { bases: endings.chain(inside.unwrap_or_default().ancestors()).collect(), ..self.clone() }
    }

    /// The last name is the least telling, and is tried only if the others mean nothing here.
    pub(crate) fn find(&self, names: &[String]) -> Option<RepoPath> {
        let names: Vec<String> = names.iter().map(|name| name.replace('\\', "/")).collect();
        let alike = self.by_name.get(names.first()?.rsplit('/').next()?)?;
        let among = |names: &[String]| {
            let exact = names.iter().flat_map(|name| self.readings(name)).find(|path| alike.contains(&path));
            // An ignored file of this checkout, or an installed one, is not the file that merely ends alike.
            let is_from_elsewhere =
                |name: &&String| !Path::new(name).starts_with(&self.root) && !name.contains("/node_modules/");
            let is_installed = |name: &str, path: &RepoPath| name.contains("-packages/") && path.parent().is_root();
            let by_ending = names
                .iter()
                .filter(is_from_elsewhere)
                .filter_map(|name| matching(name, alike.iter().copied()).filter(|path| !is_installed(name, path)));
            exact.or_else(|| by_ending.max_by_key(|path| path.parts().count()).cloned())
        };
        let (rooted, bare) = names.split_at(names.len() - 1);
        among(rooted).or_else(|| among(bare))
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
