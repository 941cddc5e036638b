//! Selects the modules to work on, from the user's arguments and the files on disk.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_application::generate::SelectedFile;
use testcraft_application::{Error, Ports, ProjectIndex, Selection, Target};
use testcraft_conventions::{absolute_import, is_default_target, is_importable, is_test_file};
use testcraft_domain::{Language, Module, ModuleError, RepoPath};
use testcraft_parser::project::imports_of;
use testcraft_parser::python;
use testcraft_parser::python::{Definition, Outline, head};

use crate::error::CommandError;

/// A module to work on, with its source.
pub(crate) struct SourceModule {
    pub(crate) module: Module,
    pub(crate) source: Vec<u8>,
    pub(crate) outline: Result<Outline, ModuleError>,
    /// The selected definitions. An empty list means the whole module.
    pub(crate) symbols: Vec<Definition>,
}

/// Indexes the project for a Python-only command. Fails if one of the `named` paths has only Go or JS/TS in it.
pub(crate) fn python_index(ports: &Ports, flow: &'static str, named: &[RepoPath]) -> Result<ProjectIndex, Error> {
    let index = ports.parser.index(ports)?;
    let is_foreign = |path: &&RepoPath| matches!(Language::of(path), Language::Go | Language::JavaScript);
    let has_only_others = |path: &&RepoPath| {
        index.map.modules.iter().all(|module| !module.path.is_within(path))
            && index.files.iter().filter(is_foreign).any(|file| file.is_within(path))
    };
    match named.iter().find(has_only_others) {
        Some(path) if path.is_root() => Err(CommandError::OnlyPython(flow, "this project has none".into()).into()),
        Some(path) => Err(CommandError::OnlyPython(flow, format!("{path} has none")).into()),
        None => Ok(index),
    }
}

/// The modules that were named, or that lie in named folders and have any code to test.
pub(crate) fn subjects(index: &ProjectIndex, ports: &Ports, selection: &Selection) -> Result<Vec<SourceModule>, Error> {
    let mut subjects: BTreeMap<RepoPath, SourceModule> = BTreeMap::new();
    let mut whole = BTreeSet::new();
    for target in &selection.targets {
        let named = index.map.module(&target.path).filter(|module| !is_test_file(&module.path));
        for module in named.map_or_else(|| modules_in(index, ports, target, selection), |module| Ok(vec![module]))? {
            let mut subject = SourceModule::read(ports, module)?;
            let has_code =
                subject.outline.as_ref().map_or(true, |outline| outline.is_broken || !outline.definitions.is_empty());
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

/// Returns the module for a command that works on a single file.
pub(crate) fn only_subject(index: &ProjectIndex, ports: &Ports, selection: &Selection) -> Result<SourceModule, Error> {
    let named = selection.targets.first().map(|target| target.path.clone()).unwrap_or_default();
    let is_folder = index.files.iter().any(|file| file.parent().is_within(&named));
    let subject = if is_folder { None } else { subjects(index, ports, selection)?.pop() };
    let subject = subject.ok_or_else(|| CommandError::NotOneModule(named.to_string()))?;
    match &subject.outline {
        Ok(_) => Ok(subject),
        Err(error) => Err(Error::Blocked(named, Box::new(error.clone()))),
    }
}

/// Returns a member's modules, without its tests.
pub(crate) fn sources_of<'a>(index: &'a ProjectIndex, member: &RepoPath) -> Vec<&'a Module> {
    index.map.modules.iter().filter(|module| module.member == *member && is_default_target(module, member)).collect()
}

fn modules_in<'a>(
    index: &'a ProjectIndex,
    ports: &Ports,
    target: &Target,
    selection: &Selection,
) -> Result<Vec<&'a Module>, Error> {
    let path = &target.path;
    if !ports.workspace.exists(path) {
        return Err(Error::NoSuchPath(path.to_string()));
    }
    if target.symbol.is_some() || index.files.contains(path) || path.name().ends_with(".py") {
        return Err(Error::NotASource(path.to_string()));
    }
    let is_excluded =
        |module: &Module| selection.exclude.iter().any(|out| module.path.is_within(out) && !path.is_within(out));
    let found: Vec<_> = index.map.modules.iter().filter(|m| is_default_target(m, path) && !is_excluded(m)).collect();
    if found.is_empty() { Err(Error::NoModules(path.to_string())) } else { Ok(found) }
}

/// Whether importing the module runs the file, directly or not.
pub(crate) fn leads_to(index: &ProjectIndex, ports: &Ports, module: &Module, file: &RepoPath) -> bool {
    let (mut reached, mut followed) = (vec![module], 0);
    while let Some(current) = reached.get(followed).copied() {
        followed += 1;
        let imported = imports_of(ports, index, &current.path).iter().map(|name| absolute_import(current, name));
        let names = Vec::from_iter(imported.chain([current.import.clone()]));
        let is_run =
            |other: &&Module| names.iter().any(|name| format!("{name}.").starts_with(&format!("{}.", other.import)));
        let new = Vec::from_iter(index.map.modules.iter().filter(is_run).filter(|other| !reached.contains(other)));
        reached.extend(new);
    }
    reached.iter().any(|other| other.path == *file)
}

/// The given modules and, where the repository has several roots, those that their packages import.
pub(crate) fn with_dependencies<'a>(index: &'a ProjectIndex, ports: &Ports, modules: &[&'a Module]) -> Vec<&'a Module> {
    let mut packages: BTreeMap<&str, Vec<&Module>> = BTreeMap::new();
    for module in index.map.modules.iter().filter(|module| is_default_target(module, &RepoPath::root())) {
        packages.entry(module.package()).or_default().push(module);
    }
    let mut needed = modules.to_vec();
    if packages.values().flatten().all(|module| modules.iter().any(|given| given.root == module.root)) {
        return needed;
    }
    let mut followed = 0;
    while let Some(module) = needed.get(followed).copied() {
        followed += 1;
        for import in std::iter::once(&module.import).chain(imports_of(ports, index, &module.path)) {
            let found = packages.remove(head(import)).unwrap_or_default();
            // If several members have a package of this name, prefer the importing module's member.
            let has_sibling = found.iter().any(|other| other.member == module.member);
            needed.extend(found.into_iter().filter(|other| !has_sibling || other.member == module.member));
        }
    }
    needed
}

impl SourceModule {
    pub(crate) fn names(&self) -> Vec<String> {
        let mut names: Vec<String> = self.symbols.iter().map(|symbol| symbol.name.clone()).collect();
        names.dedup();
        names
    }

    /// Formats the module as a command-line argument.
    pub(crate) fn as_argument(&self) -> String {
        Target { path: self.module.path.clone(), symbol: self.names().pop().filter(|_| self.names().len() == 1) }
            .to_string()
    }

    /// Returns the file stem for this module's records in testcraft's folder.
    pub(crate) fn record_name(&self) -> String {
        self.module.member.parts().chain([self.module.import.as_str()]).collect::<Vec<_>>().join("-")
    }

    pub(crate) fn selected(ports: &Ports, file: &SelectedFile) -> Result<Self, Error> {
        let mut subject = Self::read(ports, &file.module)?;
        let found = file.symbols.iter().map(|symbol| subject.find(symbol)).collect::<Result<Vec<_>, _>>()?;
        subject.symbols = found.concat();
        Ok(subject)
    }

    fn read(ports: &Ports, module: &Module) -> Result<Self, Error> {
        let source = ports.workspace.read(&module.path)?.ok_or_else(|| Error::NoSuchPath(module.path.to_string()))?;
        let outline = if is_importable(module) { python::outline(&source) } else { Err(ModuleError::NotImportable) };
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
