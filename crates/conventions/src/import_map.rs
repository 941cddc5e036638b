//! Works out how each Python file is imported.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use testcraft_domain::{Module, RepoPath};

use crate::{SourceTree, is_identifier};

/// Folders that hold packages and are not packages themselves.
const CONTAINERS: [&str; 9] = ["src", "lib", "libs", "python", "source", "backend", "server", "scripts", "packages"];

/// A folder with packaging settings of its own, and the import roots that they name.
#[derive(Clone, Debug)]
pub struct Manifest {
    pub folder: RepoPath,
    pub roots: Vec<RepoPath>,
}

/// All Python modules of a repository.
#[derive(Clone, Debug, Default)]
pub struct ImportMap {
    /// The modules, sorted by path.
    pub modules: Vec<Module>,
}

impl ImportMap {
    /// Works out each file's import name. `imports_of` returns the absolute dotted names that a file imports, and is
    /// called only where the folder layout is ambiguous.
    pub fn new(files: &[RepoPath], manifests: &[Manifest], imports_of: &dyn Fn(&RepoPath) -> Vec<String>) -> Self {
        let sources: BTreeSet<&RepoPath> = files.iter().filter(|path| path.name().ends_with(".py")).collect();
        let imports = LazyCell::new(|| sources.iter().flat_map(|path| imports_of(path)).collect::<BTreeSet<_>>());
        let is_package = |folder: &RepoPath| sources.contains(&folder.child("__init__.py"));
        let is_imported_from = |root: &RepoPath, folder: &RepoPath| {
            let from_there = sources.range::<&RepoPath, _>(folder..);
            let alike = from_there.take_while(|path| path.as_str().starts_with(folder.as_str()));
            let inside = alike.filter(|path| path.is_within(folder));
            inside.filter(|path| imports.contains(&dotted(path, root))).count()
        };
        let mut roots: BTreeMap<RepoPath, RepoPath> = BTreeMap::new();
        let modules = sources.iter().map(|&path| {
            let manifest = manifests.iter().filter(|m| path.is_within(&m.folder)).max_by_key(|m| &m.folder);
            let member = manifest.map(|manifest| manifest.folder.clone()).unwrap_or_default();
            let declared = manifest.and_then(|m| m.roots.iter().filter(|root| path.is_within(root)).max());
            let root = declared.cloned().unwrap_or_else(|| {
                let root = roots.entry(path.parent());
                root.or_insert_with_key(|folder| guess_root(folder, &member, &is_package, &is_imported_from)).clone()
            });
            Module { path: path.clone(), import: dotted(path, &root), root, member, set_aside: None }
        });
        Self { modules: modules.collect() }
    }

    /// Marks the modules that are not source.
    pub fn set_aside(&mut self, tree: &SourceTree) {
        self.modules.iter_mut().for_each(|module| module.set_aside = tree.set_aside(module));
    }

    pub fn module(&self, path: &RepoPath) -> Option<&Module> {
        self.modules.binary_search_by(|module| module.path.cmp(path)).ok().map(|index| &self.modules[index])
    }
}

/// The absolute name of what `module` imports as `name`, which may start with dots.
pub fn absolute_import(module: &Module, name: &str) -> String {
    let rest = name.trim_start_matches('.');
    let Some(levels) = (name.len() - rest.len()).checked_sub(1) else { return name.to_owned() };
    let parts: Vec<&str> = module.import.split('.').collect();
    let kept = parts.len().saturating_sub(levels + usize::from(module.path.name() != "__init__.py"));
    parts[..kept].iter().copied().chain((!rest.is_empty()).then_some(rest)).collect::<Vec<_>>().join(".")
}

pub fn is_importable(module: &Module) -> bool {
    let below_root = module.path.below(&module.root).unwrap_or_default().trim_end_matches(".py");
    !module.import.is_empty() && below_root.split('/').all(is_identifier)
}

fn guess_root(
    folder: &RepoPath,
    member: &RepoPath,
    is_package: &dyn Fn(&RepoPath) -> bool,
    is_imported_from: &dyn Fn(&RepoPath, &RepoPath) -> usize,
) -> RepoPath {
    // The candidates run from the member's folder down to the first real package.
    let mut way: Vec<RepoPath> = folder.ancestors().take_while(|above| above.is_within(member)).collect();
    way.reverse();
    let first_package = way.iter().skip(1).position(is_package).map_or(way.len(), |index| index + 1);
    let scope = way.get(first_package).unwrap_or(folder);
    let mut candidates = &way[..first_package];
    if way.get(1).is_some_and(|below| below.name() == "src" && is_package(below)) {
        // `src/__init__.py` is often there by mistake, so the imports decide whether `src` is a package.
        candidates = &way[..2];
    }
    let cannot_be_imported = |above: &RepoPath| !is_identifier(above.name());
    let start = candidates.iter().skip(1).rposition(cannot_be_imported).map_or(0, |index| index + 1);
    let candidates = &candidates[start..];
    if let [only] = candidates {
        return only.clone();
    }
    let is_container = |above: &&RepoPath| CONTAINERS.contains(&above.name()) && !is_package(above);
    let usual = candidates.iter().rfind(is_container).or(candidates.first());
    let best = candidates.iter().max_by_key(|root| (is_imported_from(root, scope), Some(*root) == usual));
    best.unwrap_or(member).clone()
}

fn dotted(path: &RepoPath, root: &RepoPath) -> String {
    let name = path.below(root).unwrap_or_default().trim_end_matches(".py").replace('/', ".");
    name.strip_suffix("__init__").map_or(name.as_str(), |package| package.trim_end_matches('.')).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `files` is "path" or "path imports a.b"; the first is the one asked about.
    fn check(files: &[&str], manifests: &[(&str, &[&str])], expected: (&str, &str)) {
        let path = |text: &str| RepoPath::new(text.split(" imports ").next().unwrap()).unwrap();
        let paths: Vec<RepoPath> = files.iter().map(|file| path(file)).collect();
        let manifests: Vec<Manifest> = (manifests.iter())
            .map(|(folder, roots)| Manifest { folder: path(folder), roots: roots.iter().map(|r| path(r)).collect() })
            .collect();
        let imports_of = |asked: &RepoPath| {
            let file = files.iter().find(|file| path(file) == *asked).unwrap();
            file.split(" imports ").skip(1).map(str::to_owned).collect()
        };
        let map = ImportMap::new(&paths, &manifests, &imports_of);
        let module = map.module(&paths[0]).unwrap();
        assert_eq!((module.import.as_str(), module.root.as_str()), expected);
    }

    #[test]
    fn flat_layouts_and_scripts() {
        check(&["shop/cart.py", "shop/__init__.py"], &[], ("shop.cart", ""));
        check(&["shop/__init__.py"], &[], ("shop", ""));
        check(&["shop/util/text.py", "shop/__init__.py"], &[], ("shop.util.text", ""));
        check(&["tool.py"], &[], ("tool", ""));
        check(&["my tools/tidy.py"], &[], ("tidy", "my tools"));
    }

    #[test]
    fn src_is_a_root_unless_it_really_is_the_package() {
        check(&["src/shop/cart.py", "src/shop/__init__.py"], &[], ("shop.cart", "src"));
        check(&["src/cart.py", "src/__init__.py"], &[], ("src.cart", ""));
        check(&["src/cart.py", "main.py imports src.cart"], &[], ("src.cart", ""));
        let stray_init = ["src/shop/cart.py", "src/__init__.py", "src/shop/__init__.py imports shop.cart"];
        check(&stray_init, &[], ("shop.cart", "src"));
    }

    #[test]
    fn namespace_packages() {
        check(&["acme/billing/tax.py", "acme/billing/__init__.py"], &[], ("acme.billing.tax", ""));
        check(&["src/acme/billing/tax.py"], &[], ("acme.billing.tax", "src"));
        let rooted_lower = ["service/billing/tax.py", "service/billing/__init__.py imports billing.tax"];
        check(&rooted_lower, &[], ("billing.tax", "service"));
    }

    #[test]
    fn declared_roots_and_members() {
        check(&["code/acme/tax.py"], &[("", &["code"])], ("acme.tax", "code"));
        check(&["libs/core/src/core/a.py"], &[("", &[]), ("libs/core", &[])], ("core.a", "libs/core/src"));
        check(&["apps/api/api/a.py", "apps/api/api/__init__.py"], &[("apps/api", &[])], ("api.a", "apps/api"));
    }
}
