//! Parses the project's files on demand, and resolves names across them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use testcraft_application::{KnownSecrets, Project, ProjectIndex};
use testcraft_conventions::{absolute_import, is_identifier, is_importable, is_test_path};
use testcraft_domain::{Module, Secrets};
use testcraft_parser::python;
use testcraft_parser::python::{Facts, Symbol, head, tail};

use crate::PythonPorts;

/// How many re-exports and base classes are followed, since they may form a cycle.
const MAX_HOPS: usize = 8;

/// The project's parsed files, and the secrets found in them.
pub(crate) struct SourceCache<'a> {
    pub(crate) ports: PythonPorts<'a>,
    pub(crate) index: &'a ProjectIndex,
    by_import: HashMap<&'a str, Vec<&'a Module>>,
    files: Mutex<BTreeMap<String, Arc<File>>>,
    secrets: KnownSecrets,
}

/// A parsed Python file.
pub(crate) struct File {
    pub(crate) module: Module,
    pub(crate) source: String,
    pub(crate) facts: Facts,
}

/// A definition, and the file that it is in.
#[derive(Clone)]
pub(crate) struct Found {
    pub(crate) file: Arc<File>,
    pub(crate) symbol: Symbol,
}

impl<'a> SourceCache<'a> {
    pub(crate) fn new(ports: &PythonPorts<'a>, index: &'a ProjectIndex, secrets: &Secrets) -> Self {
        Self::sharing(ports, index, KnownSecrets::new(secrets))
    }

    pub(crate) fn project(&self) -> Project<'_> {
        Project { ports: &self.ports, index: self.index, secrets: &self.secrets }
    }

    /// Creates a cache that shares the secrets it finds with the whole run.
    pub(crate) fn sharing(ports: &PythonPorts<'a>, index: &'a ProjectIndex, secrets: KnownSecrets) -> Self {
        let mut by_import: HashMap<&str, Vec<&Module>> = HashMap::new();
        index.map.modules.iter().for_each(|module| by_import.entry(&module.import).or_default().push(module));
        Self { ports: *ports, index, by_import, files: Mutex::default(), secrets }
    }

    /// Returns the parsed module, parsing it on first use. A file that cannot be read counts as empty.
    pub(crate) fn file(&self, module: &Module) -> Arc<File> {
        let files = || self.files.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(file) = files().get(module.path.as_str()) {
            return Arc::clone(file);
        }
        let source = self.ports.text(&module.path).unwrap_or_default().replace("\r\n", "\n");
        self.secrets.learn(&source);
        let file = Arc::new(File { module: module.clone(), facts: python::facts(&source), source });
        files().insert(module.path.to_string(), Arc::clone(&file));
        file
    }

    /// The private values, and the secrets of every file read so far.
    pub(crate) fn secrets(&self) -> Secrets {
        self.secrets.all()
    }

    /// The project's top-level import names.
    pub(crate) fn packages(&self) -> Vec<String> {
        let sources =
            self.index.map.modules.iter().filter(|module| is_importable(module) && !is_test_path(&module.path));
        BTreeSet::from_iter(sources.map(Module::package)).into_iter().map(str::to_owned).collect()
    }

    /// Finds a module by import name. If several members have one, the one under the same root as `asker` wins.
    pub(crate) fn module(&self, import: &str, asker: &Module) -> Option<&'a Module> {
        self.by_import.get(import)?.iter().copied().min_by_key(|module| module.root != asker.root)
    }

    /// Resolves a dotted name as used in `file`.
    pub(crate) fn resolve(&self, file: &Arc<File>, dotted: &str) -> Option<Found> {
        self.follow(file, dotted, MAX_HOPS)
    }

    pub(crate) fn resolve_absolute(&self, asker: &Module, dotted: &str) -> Option<Found> {
        self.absolute(asker, dotted, MAX_HOPS)
    }

    /// Resolves a name that a model asks for: first as used in `file`, then as an absolute name, then in any module.
    pub(crate) fn look_up(&self, file: &Arc<File>, name: &str) -> Option<Found> {
        let name = name.rsplit(".py::").next().unwrap_or(name).trim_end_matches("()").replace("::", ".");
        let in_full = || self.resolve_absolute(&file.module, &name);
        let anywhere = || {
            let (last, ending) = (Some(tail(&name)).filter(|last| is_identifier(last))?, format!(".{name}"));
            let signs = [format!("def {last}"), format!("class {last}"), format!("\n{last} ="), format!("\n{last}:")];
            let mut modules: Vec<&Module> = self.index.map.modules.iter().collect();
            modules.sort_by_key(|module| (is_test_path(&module.path), module.package() != file.module.package()));
            let may_define = |module: &&Module| {
                let text = format!("\n{}", self.ports.text(&module.path).unwrap_or_default());
                signs.iter().any(|sign| text.contains(sign))
            };
            modules.into_iter().filter(may_define).find_map(|module| {
                let file = self.file(module);
                let symbol =
                    file.facts.symbols.iter().find(|symbol| symbol.name == name || symbol.name.ends_with(&ending));
                symbol.cloned().map(|symbol| Found { file, symbol })
            })
        };
        self.resolve(file, &name).or_else(in_full).or_else(anywhere)
    }

    /// Returns the base classes that the project itself defines.
    pub(crate) fn bases(&self, class: &Found) -> Vec<Found> {
        let bases = class.symbol.takes.iter().filter_map(|base| self.resolve(&class.file, base));
        bases.filter(|base| base.symbol.is_class()).collect()
    }

    /// Finds a member of a class, or of its bases.
    pub(crate) fn member(&self, class: &Found, name: &str) -> Option<Found> {
        let mut lineage = vec![class.clone()];
        for index in 0..MAX_HOPS {
            let class = lineage.get(index)?.clone();
            if let Some(symbol) = class.file.facts.symbol(&format!("{}.{name}", class.symbol.name)) {
                return Some(Found { symbol: symbol.clone(), file: class.file });
            }
            lineage.extend(self.bases(&class));
        }
        None
    }

    fn follow(&self, file: &Arc<File>, dotted: &str, hops: usize) -> Option<Found> {
        let (hops, facts) = (hops.checked_sub(1)?, &file.facts);
        if let Some(symbol) = facts.symbol(head(dotted)) {
            return Some(file.found(symbol));
        }
        if let Some(imported) = facts.imported_name(dotted) {
            return self.absolute(&file.module, &absolute_import(&file.module, &imported), hops);
        }
        let mut stars = facts.bindings.iter().filter(|binding| binding.local() == "*" && !dotted.starts_with('.'));
        stars.find_map(|star| {
            let module = self.module(&absolute_import(&file.module, &star.module), &file.module)?;
            self.follow(&self.file(module), dotted, hops / 2)
        })
    }

    fn absolute(&self, asker: &Module, dotted: &str, hops: usize) -> Option<Found> {
        let mut splits = dotted.rmatch_indices('.').map(|(dot, _)| (&dotted[..dot], &dotted[dot + 1..]));
        splits.find_map(|(module, rest)| self.follow(&self.file(self.module(module, asker)?), rest, hops))
    }
}

impl File {
    pub(crate) fn found(self: &Arc<Self>, symbol: &Symbol) -> Found {
        Found { file: Arc::clone(self), symbol: symbol.clone() }
    }
}

impl Found {
    pub(crate) fn qualified(&self) -> String {
        format!("{}.{}", self.file.module.import, self.symbol.name)
    }

    /// Returns the class that this definition belongs to.
    pub(crate) fn class(&self) -> Option<Self> {
        Some(self.file.found(self.file.facts.symbol(self.symbol.owner()?)?))
    }
}
