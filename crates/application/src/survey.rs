//! From the files on disk and the user's arguments to the modules to work on.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::OnceLock;

use testcraft_domain::{
    ImportMap, Language, Manifest, Module, ModuleError, RepoPath, SourceTree, is_default_target, is_test_file,
};

use crate::{Definition, Error, Outline, Ports, declarations, parallel};

const READERS: usize = 4;
const MANIFESTS: [&str; 3] = ["pyproject.toml", "setup.cfg", "setup.py"];

/// A file or folder that the user named.
#[derive(Clone, Debug)]
pub struct Target {
    pub path: RepoPath,
    pub symbol: Option<String>,
}

/// Which modules a flow is to work on, and where their tests go.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub targets: Vec<Target>,
    /// Files and folders that are no default targets, submodules among them.
    pub exclude: Vec<RepoPath>,
    /// Relative to each member.
    pub tests_dir: Option<RepoPath>,
    pub imports: ImportPolicy,
}

/// What the canonical import gate asks beyond its fixed rules.
#[derive(Clone, Copy, Debug, Default)]
pub struct ImportPolicy {
    /// The module under test is imported before anything else.
    pub target_first: bool,
    /// Other project code may be imported through a folder that is no package, as in `src.shop`.
    pub allows_src_prefix: bool,
}

impl Selection {
    pub(crate) fn paths(&self) -> Vec<RepoPath> {
        self.targets.iter().map(|target| target.path.clone()).collect()
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.path)?;
        self.symbol.iter().try_for_each(|symbol| write!(f, "::{symbol}"))
    }
}

pub(crate) struct ProjectIndex {
    pub(crate) files: Vec<RepoPath>,
    pub(crate) map: ImportMap,
    pub(crate) tree: SourceTree,
    /// What each Python file imports, read when first asked for.
    imports: OnceLock<HashMap<RepoPath, Vec<String>>>,
}

pub(crate) struct Subject {
    pub(crate) module: Module,
    pub(crate) source: Vec<u8>,
    pub(crate) outline: Result<Outline, ModuleError>,
    /// Empty for the whole module.
    pub(crate) symbols: Vec<Definition>,
}

impl ProjectIndex {
    pub(crate) fn take(ports: &Ports) -> Result<Self, Error> {
        let files = ports.workspace.files()?;
        let mut roots: BTreeMap<RepoPath, Vec<RepoPath>> = BTreeMap::new();
        // A package may well have a module called `setup`.
        let is_in_package =
            |path: &RepoPath| !path.parent().is_root() && files.contains(&path.parent().child("__init__.py"));
        for path in files.iter().filter(|path| MANIFESTS.contains(&path.name()) && !is_in_package(path)) {
            let source = ports.workspace.read(path)?.unwrap_or_default();
            let named = ports.parser.import_roots(path.name(), &source);
            roots
                .entry(path.parent())
                .or_default()
                .extend(named.iter().filter_map(|root| path.parent().join(root).ok()));
        }
        let manifests: Vec<Manifest> = roots.into_iter().map(|(folder, roots)| Manifest { folder, roots }).collect();
        let tree = SourceTree::new(&files);
        let mut survey = Self { files, map: ImportMap::default(), tree, imports: OnceLock::new() };
        survey.map = ImportMap::new(&survey.files, &manifests, &|path| survey.imports_of(ports, path).to_vec());
        declarations::in_manifests(ports, &survey, &manifests)
            .into_iter()
            .for_each(|folder| survey.tree.declare(folder));
        declarations::in_code(ports, &survey).into_iter().for_each(|folder| survey.tree.declare(folder));
        survey.map.set_aside(&survey.tree);
        Ok(survey)
    }

    /// For the flows that know no other language. `named` are the files and folders that they were given.
    pub(crate) fn expect_python(&self, flow: &'static str, named: &[RepoPath]) -> Result<(), Error> {
        let is_foreign = |path: &&RepoPath| matches!(Language::of(path), Language::Go | Language::JavaScript);
        let has_only_others = |path: &&RepoPath| {
            self.map.modules.iter().all(|module| !module.path.is_within(path))
                && self.files.iter().filter(is_foreign).any(|file| file.is_within(path))
        };
        match named.iter().find(has_only_others) {
            Some(path) if path.is_root() => Err(Error::OnlyPython(flow, "this project has none".into())),
            Some(path) => Err(Error::OnlyPython(flow, format!("{path} has none"))),
            None => Ok(()),
        }
    }

    /// As they are written, so some are relative.
    pub(crate) fn imports_of(&self, ports: &Ports, path: &RepoPath) -> &[String] {
        let all = self.imports.get_or_init(|| {
            let sources: Vec<&RepoPath> = self.files.iter().filter(|file| file.name().ends_with(".py")).collect();
            // A file that cannot be read says nothing.
            let skim = |file: &&RepoPath| {
                Ok(((*file).clone(), ports.parser.skim_imports(&ports.text(file).unwrap_or_default())))
            };
            parallel::map(&sources, READERS, skim).unwrap_or_default().into_iter().collect()
        });
        all.get(path).map_or(&[], Vec::as_slice)
    }

    /// The modules that were named, or that lie in named folders and have any code to test.
    pub(crate) fn subjects(&self, ports: &Ports, selection: &Selection) -> Result<Vec<Subject>, Error> {
        let mut subjects: BTreeMap<RepoPath, Subject> = BTreeMap::new();
        let mut whole = BTreeSet::new();
        for target in &selection.targets {
            let named = self.map.module(&target.path).filter(|module| !is_test_file(&module.path));
            for module in named.map_or_else(|| self.modules_in(ports, target, selection), |module| Ok(vec![module]))? {
                let mut subject = Subject::read(ports, module)?;
                let has_code = subject
                    .outline
                    .as_ref()
                    .map_or(true, |outline| outline.is_broken || !outline.definitions.is_empty());
                match &target.symbol {
                    Some(symbol) => subject.symbols = subject.find(symbol)?,
                    None => _ = whole.insert(module.path.clone()),
                }
                if let Some(earlier) = subjects.remove(&module.path) {
                    subject.symbols.extend(earlier.symbols);
                }
                if has_code || named.is_some() {
                    subjects.insert(module.path.clone(), subject);
                }
            }
        }
        subjects.values_mut().filter(|subject| whole.contains(&subject.module.path)).for_each(|s| s.symbols.clear());
        if let Some(target) = selection.targets.first().filter(|_| subjects.is_empty()) {
            return Err(Error::NoModules(target.path.to_string()));
        }
        Ok(subjects.into_values().collect())
    }

    /// For the flows that work on one file.
    pub(crate) fn only_subject(&self, ports: &Ports, selection: &Selection) -> Result<Subject, Error> {
        let named = selection.targets.first().map(|target| target.path.clone()).unwrap_or_default();
        let is_folder = self.files.iter().any(|file| file.parent().is_within(&named));
        let subject = if is_folder { None } else { self.subjects(ports, selection)?.pop() };
        let subject = subject.ok_or_else(|| Error::NotOneModule(named.to_string()))?;
        match &subject.outline {
            Ok(_) => Ok(subject),
            Err(obstacle) => Err(Error::Blocked(named, Box::new(obstacle.clone()))),
        }
    }

    /// The files that were named, and the test files in the folders that were.
    pub(crate) fn test_files(&self, selection: &Selection) -> Result<Vec<&Module>, Error> {
        let mut files: Vec<&Module> = Vec::new();
        for target in &selection.targets {
            let is_meant = |own: &&Module| {
                own.path == target.path || (own.path.is_within(&target.path) && is_test_file(&own.path))
            };
            let found: Vec<&Module> = self.map.modules.iter().filter(is_meant).collect();
            if found.is_empty() || target.symbol.is_some() {
                return Err(Error::BadFile {
                    path: target.to_string(),
                    reason: "name whole test files that git does not ignore".into(),
                });
            }
            files.extend(found.into_iter().filter(|file| !files.contains(file)).collect::<Vec<_>>());
        }
        Ok(files)
    }

    /// A member's own modules, apart from its tests.
    pub(crate) fn sources_of(&self, member: &RepoPath) -> Vec<&Module> {
        self.map.modules.iter().filter(|module| module.member == *member && is_default_target(module, member)).collect()
    }

    fn modules_in(&self, ports: &Ports, target: &Target, selection: &Selection) -> Result<Vec<&Module>, Error> {
        let path = &target.path;
        if !ports.workspace.exists(path) {
            return Err(Error::NoSuchPath(path.to_string()));
        }
        if target.symbol.is_some() || self.files.contains(path) || path.name().ends_with(".py") {
            return Err(Error::NotASource(path.to_string()));
        }
        let is_excluded =
            |module: &Module| selection.exclude.iter().any(|out| module.path.is_within(out) && !path.is_within(out));
        let found: Vec<_> = self.map.modules.iter().filter(|m| is_default_target(m, path) && !is_excluded(m)).collect();
        if found.is_empty() { Err(Error::NoModules(path.to_string())) } else { Ok(found) }
    }

    /// Whether importing the module runs the file, directly or not.
    pub(crate) fn leads_to(&self, ports: &Ports, module: &Module, file: &RepoPath) -> bool {
        let (mut reached, mut followed) = (vec![module], 0);
        while let Some(own) = reached.get(followed).copied() {
            followed += 1;
            let names = Vec::from_iter(
                self.imports_of(ports, &own.path).iter().map(|name| own.absolute(name)).chain([own.import.clone()]),
            );
            let is_run = |other: &&Module| {
                names.iter().any(|name| format!("{name}.").starts_with(&format!("{}.", other.import)))
            };
            let new = Vec::from_iter(self.map.modules.iter().filter(is_run).filter(|other| !reached.contains(other)));
            reached.extend(new);
        }
        reached.iter().any(|own| own.path == *file)
    }

    /// The given modules and, where the repository has several roots, those that their packages import.
    pub(crate) fn with_dependencies<'a>(&'a self, ports: &Ports, modules: &[&'a Module]) -> Vec<&'a Module> {
        let mut packages: BTreeMap<&str, Vec<&Module>> = BTreeMap::new();
        for module in self.map.modules.iter().filter(|module| is_default_target(module, &RepoPath::root())) {
            packages.entry(module.package()).or_default().push(module);
        }
        let mut needed = modules.to_vec();
        if packages.values().flatten().all(|module| modules.iter().any(|given| given.root == module.root)) {
            return needed;
        }
        let mut followed = 0;
        while let Some(module) = needed.get(followed).copied() {
            followed += 1;
            for import in
                std::iter::once(module.import.clone()).chain(self.imports_of(ports, &module.path).iter().cloned())
            {
                let found = packages.remove(import.split('.').next().unwrap_or_default()).unwrap_or_default();
                // Two members may each have a package of one name; a member's own comes first.
                let has_own = found.iter().any(|other| other.member == module.member);
                needed.extend(found.into_iter().filter(|other| !has_own || other.member == module.member));
            }
        }
        needed
    }
}

impl Subject {
    pub(crate) fn names(&self) -> Vec<String> {
        let mut names: Vec<String> = self.symbols.iter().map(|symbol| symbol.name.clone()).collect();
        names.dedup();
        names
    }

    /// As a user would name it.
    pub(crate) fn as_argument(&self) -> String {
        Target { path: self.module.path.clone(), symbol: self.names().pop().filter(|_| self.names().len() == 1) }
            .to_string()
    }

    /// For a file about it in testcraft's own folder.
    pub(crate) fn record_name(&self) -> String {
        self.module.member.parts().chain([self.module.import.as_str()]).collect::<Vec<_>>().join("-")
    }

    fn read(ports: &Ports, module: &Module) -> Result<Self, Error> {
        let source = ports.workspace.read(&module.path)?.ok_or_else(|| Error::NoSuchPath(module.path.to_string()))?;
        let outline =
            if module.is_importable() { ports.parser.outline(&source) } else { Err(ModuleError::NotImportable) };
        Ok(Self { module: module.clone(), source, outline, symbols: Vec::new() })
    }

    fn find(&self, symbol: &str) -> Result<Vec<Definition>, Error> {
        let Ok(outline) = &self.outline else { return Ok(Vec::new()) };
        let name = symbol.replace("::", ".");
        let found: Vec<Definition> = outline.definitions.iter().filter(|d| d.name == name).cloned().collect();
        if found.is_empty() {
            let top_level = outline.definitions.iter().filter(|definition| !definition.name.contains('.'));
            let known = top_level.map(|definition| definition.name.clone()).take(12).collect();
            return Err(Error::NoSuchSymbol { path: self.module.path.to_string(), symbol: name, known });
        }
        Ok(found)
    }
}
