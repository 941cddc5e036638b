//! Finds Python's modules under the import roots that the rest of testcraft would use.

use std::collections::{BTreeSet, HashMap, HashSet};

use testcraft_conventions::{ImportMap, Manifest, is_standard_module};
use testcraft_domain::RepoPath;

use super::locator::{Located, Paths, below, joined};
use crate::codebase::{Codebase, File};
use crate::syntax::{Mark, Node};

/// Endings of what can be imported, and is not Python.
const BUILT: [&str; 5] = [".pyi", ".pyx", ".so", ".pyd", ".c"];

/// What is imported by another name than it is required by, or comes with something else.
const COMES_WITH: [(&str, &[&str]); 9] = [
    ("fastapi", &["pydantic", "starlette", "anyio", "typing_extensions"]),
    ("flask", &["werkzeug", "jinja2", "click", "itsdangerous", "markupsafe", "blinker"]),
    ("sqlmodel", &["sqlalchemy", "pydantic"]),
    ("alembic", &["sqlalchemy"]),
    ("djangorestframework", &["rest_framework"]),
    ("pillow", &["PIL"]),
    ("scikit_learn", &["sklearn"]),
    ("beautifulsoup", &["bs4"]),
    ("opencv", &["cv2"]),
];

/// The folders from which Python's dotted names start.
pub(crate) struct PythonRoots {
    map: ImportMap,
    /// For each top-level name, the roots that have it.
    roots: HashMap<String, BTreeSet<String>>,
    /// Top-level folders without `__init__.py` that some import does lead into.
    namespaces: HashSet<String>,
    standard: HashSet<String>,
    /// The text of all requirements and packaging files, in small letters. None if there are none.
    requirements: Option<String>,
}

impl PythonRoots {
    pub(super) fn new(codebase: &Codebase, paths: &Paths) -> Self {
        let sources: Vec<&File> = codebase.files.values().filter(|file| file.is_python()).collect();
        let imports_of = |path: &RepoPath| {
            paths.file(path.as_str()).into_iter().flat_map(File::imports).flat_map(dotted_names).collect()
        };
        let listed: Vec<RepoPath> = sources.iter().map(|file| file.path.clone()).collect();
        let map = ImportMap::new(&listed, &manifests(codebase, paths), &imports_of);
        let mut roots: HashMap<String, BTreeSet<String>> = HashMap::new();
        for module in &map.modules {
            roots.entry(module.package().to_owned()).or_default().insert(module.root.as_str().to_owned());
        }
        let (mut namespaces, mut tops) = (HashSet::new(), HashSet::new());
        for import in sources.iter().flat_map(|file| file.imports()) {
            let name = top(import.text());
            tops.insert(name);
            for root in roots.get(name).into_iter().flatten() {
                let folder = under(root, name);
                let is_open = !namespaces.contains(&folder) && paths.file(&format!("{folder}/__init__.py")).is_none();
                let leads_in = |name: &String| matches!(paths.python_module(&under(root, name)), Located::File(_));
                if is_open && dotted_names(import).iter().any(leads_in) {
                    namespaces.insert(folder);
                }
            }
        }
        let is_requirements = |file: &&File| {
            file.import_roots.is_some()
                || file.path.as_str().contains("requirements")
                || matches!(file.path.name(), "Pipfile" | "environment.yml")
        };
        let texts =
            codebase.files.values().filter(is_requirements).map(|file| file.text.to_lowercase().replace('-', "_"));
        let standard = tops.into_iter().filter(|name| is_standard_module(name)).map(str::to_owned).collect();
        Self { map, roots, namespaces, standard, requirements: texts.reduce(|all, text| all + &text) }
    }

    pub(super) fn name(&self, file: &File) -> Option<String> {
        Some(self.map.module(&file.path)?.import.clone())
    }

    pub(crate) fn locate<'a>(&self, paths: &Paths<'a>, file: &File, specifier: &str) -> Located<'a> {
        let name = specifier.trim_start_matches('.');
        if let Some(levels) = (specifier.len() - name.len()).checked_sub(1) {
            let path = joined(file.folder(), &("../".repeat(levels) + &name.replace('.', "/")));
            return match path {
                Some(folder) if name.is_empty() => paths.python_package(&folder),
                Some(path) => paths.python_module(&path),
                None => Located::Unknown,
            };
        }
        let (is_standard, mut missing) = (self.standard.contains(top(name)), None);
        for root in self.roots_for(paths, file, top(name), is_standard) {
            let home = under(root, top(name));
            // A folder of migrations is no package, though it is often called `alembic`.
            if paths.file(&format!("{home}/script.py.mako")).is_some() && top(name) == "alembic" {
                continue;
            }
            let is_ours = match paths.python_module(&home) {
                Located::File(_) => true,
                Located::Missing(tried) => paths.was_deleted(&tried),
                _ => self.namespaces.contains(&home),
            };
            match paths.python_module(&under(root, name)) {
                Located::Missing(tried) if is_ours || paths.was_deleted(&tried) => _ = missing.get_or_insert(tried),
                found @ Located::File(_) if is_ours || !is_standard => return found,
                found @ (Located::Folder(_) | Located::Unknown) if is_ours => return found,
                _ => {}
            }
        }
        let is_required = |text: &String| {
            let brings = |(required, names): &(&str, &[&str])| names.contains(&top(name)) && text.contains(required);
            text.contains(&top(name).to_lowercase()) || COMES_WITH.iter().any(brings)
        };
        match missing {
            _ if is_standard || (name == "pytest" && missing.is_none()) => Located::External,
            Some(tried) => Located::Missing(tried),
            None if self.requirements.as_ref().is_some_and(is_required) => Located::External,
            None => Located::Undeclared,
        }
    }

    /// The file's own root; its folder, as for a script; then the other roots, the nearest first.
    fn roots_for<'r>(&'r self, paths: &Paths, file: &'r File, top: &str, is_standard: bool) -> Vec<&'r str> {
        let own_root = self.map.module(&file.path).map(|module| module.root.as_str());
        let is_script = matches!(paths.python_package(file.folder()), Located::Folder(_));
        let mut others: Vec<&str> = self.roots.get(top).into_iter().flatten().map(String::as_str).collect();
        let shared = |root: &str| root.split('/').zip(file.folder().split('/')).take_while(|(a, b)| a == b).count();
        others.sort_by_key(|root| (std::cmp::Reverse(shared(root)), root.len()));
        // A lone module under some other root is more likely a namesake than the one that is meant.
        let is_meant = |root: &&str| {
            below(file.folder(), root).is_some() || paths.is_folder(&under(root, top)) || !root.contains('/')
        };
        let others = others.into_iter().filter(is_meant).chain([""]).filter(|root| Some(*root) != own_root);
        own_root
            .into_iter()
            .chain(is_script.then(|| file.folder()).into_iter().chain(others).filter(|_| !is_standard))
            .collect()
    }
}

impl<'a> Paths<'a> {
    /// What is imported from this path without its ending.
    pub(crate) fn python_module(&self, path: &str) -> Located<'a> {
        let is_built = || {
            let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
            let is_namesake =
                |file: &&File| file.path.name().strip_prefix(name).is_some_and(|rest| rest.starts_with('.'));
            self.files_in(folder)
                .iter()
                .any(|file| is_namesake(file) && BUILT.iter().any(|ending| file.path.name().ends_with(ending)))
        };
        match self.first_of(vec![format!("{path}/__init__.py"), format!("{path}.py")]) {
            Located::Missing(_) if self.is_folder(path) => Located::Folder(path.to_owned()),
            Located::Missing(_) if is_built() => Located::Unknown,
            found => found,
        }
    }

    fn python_package(&self, folder: &str) -> Located<'a> {
        let init = joined(folder, "__init__.py").and_then(|path| self.file(&path));
        init.map_or_else(|| Located::Folder(folder.to_owned()), Located::File)
    }

    /// What `from package import name` would load.
    pub(crate) fn submodule(&self, package: &Located<'a>, name: &str) -> Option<Located<'a>> {
        match package {
            Located::File(file) if file.path.name() == "__init__.py" => {
                Some(self.python_module(&under(file.folder(), name)))
            }
            Located::Folder(folder) => Some(self.python_module(&under(folder, name))),
            _ => None,
        }
    }
}

fn manifests(codebase: &Codebase, paths: &Paths) -> Vec<Manifest> {
    let mut manifests: Vec<Manifest> = Vec::new();
    // A package may well have a module called `setup`.
    let is_outside_packages = |file: &&File| paths.file(&format!("{}/__init__.py", file.folder())).is_none();
    for file in codebase.files.values().filter(|file| file.import_roots.is_some()).filter(is_outside_packages) {
        let folder = file.path.parent();
        let roots: Vec<RepoPath> =
            file.import_roots.iter().flatten().filter_map(|root| folder.join(root).ok()).collect();
        match manifests.iter_mut().find(|manifest| manifest.folder == folder) {
            Some(manifest) => manifest.roots.extend(roots),
            None => manifests.push(Manifest { folder, roots }),
        }
    }
    manifests
}

/// `from a import b` gives both `a` and `a.b`.
fn dotted_names(import: Node) -> Vec<String> {
    let names = import.children().filter(|alias| !alias.text().is_empty() && !import.has(Mark::Computed));
    names.map(|alias| format!("{}.{}", import.text(), alias.text())).chain([import.text().to_owned()]).collect()
}

fn top(name: &str) -> &str {
    name.split('.').next().unwrap_or_default()
}

fn under(root: &str, dotted: &str) -> String {
    let path = dotted.replace('.', "/");
    if root.is_empty() { path } else { format!("{root}/{path}") }
}
