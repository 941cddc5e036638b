//! The imports of a test file, and how each symbol is spelled in it.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_conventions::import_from;
use testcraft_engine::case::Symbol;
use testcraft_engine::catalog::Catalog;

use super::expr::{Expr, text};

/// People write `re.compile`, not `compile`.
const USED_BY_NAME: [&str; 14] = [
    "ast",
    "time",
    "time_machine",
    "asyncio",
    "copy",
    "io",
    "itertools",
    "math",
    "numpy",
    "pandas",
    "random",
    "re",
    "sqlite3",
    "subprocess",
];
const ALIASES: [(&str, &str); 2] = [("numpy", "np"), ("pandas", "pd")];
/// The owner of a name that is a module.
const WHOLE: &str = "*";
/// Fixtures and helpers of the file itself, and the built-ins that stock lambdas use.
const RESERVED: [&str; 19] = [
    "pytest",
    "request",
    "tmp_path",
    "monkeypatch",
    "capsys",
    "captured",
    "excinfo",
    "clock",
    "Clock",
    "StandIn",
    "seeded_random",
    "numbered_uuids",
    "clean_environment",
    "isinstance",
    "type",
    "classmethod",
    "setup",
    "teardown",
    "pytestmark",
];

pub(super) struct Imports<'a> {
    catalog: &'a Catalog,
    /// The modules that are imported whole.
    modules: BTreeSet<String>,
    /// The names that are taken from each module.
    names: BTreeMap<String, BTreeSet<String>>,
    /// Which module each bare name comes from.
    owners: BTreeMap<String, String>,
}

impl<'a> Imports<'a> {
    pub(super) fn new(catalog: &'a Catalog, target: &str, symbols: BTreeSet<Symbol>) -> Self {
        let mut imports = Self { catalog, modules: BTreeSet::new(), names: BTreeMap::new(), owners: BTreeMap::new() };
        let mut symbols: Vec<Symbol> = symbols.into_iter().collect();
        symbols.sort_by_key(|symbol| {
            let needs_import = symbol.module != "builtins" && !symbol.is_helper();
            (needs_import, !USED_BY_NAME.contains(&symbol.module.as_str()), symbol.module != target)
        });
        let packages: Vec<&str> = symbols.iter().filter_map(|symbol| symbol.module.split('.').next()).collect();
        let clash = |one: &Symbol, other: &Symbol| one.module != other.module && one.split().0 == other.split().0;
        let has_clash = || symbols.iter().any(|one| symbols.iter().any(|other| clash(one, other)));
        for symbol in &symbols {
            let (name, module) = (symbol.split().0, &symbol.module);
            // pytest would collect an imported `test_…` or `Test…` as a test.
            let is_harmless = module.ends_with(".testclient") || ["unittest", "django.test"].contains(&module.as_str());
            let is_collected = name.to_lowercase().starts_with("test") && !is_harmless;
            let is_unfit = RESERVED.contains(&name)
                || is_collected
                || name.starts_with("setup_")
                || catalog.fixtures.iter().any(|fixture| fixture == name);
            let is_free = imports.owners.get(name).is_none_or(|owner| owner == module);
            let may_hide_package = packages.contains(&name) && has_clash();
            if module == "builtins" || symbol.is_helper() {
                imports.owners.insert(name.to_owned(), module.clone());
            } else if is_unfit || !is_free || may_hide_package || USED_BY_NAME.contains(&module.as_str()) {
                imports.modules.insert(module.clone());
                imports.owners.insert(alias(module).split('.').next().unwrap_or_default().to_owned(), WHOLE.into());
            } else {
                imports.names.entry(module.clone()).or_default().insert(name.to_owned());
                imports.owners.insert(name.to_owned(), module.clone());
            }
        }
        imports
    }

    /// Whether a variable of that name would hide something that the file needs.
    pub(super) fn binds(&self, name: &str) -> bool {
        RESERVED.contains(&name) || self.owners.contains_key(name)
    }

    pub(super) fn spelling(&self, symbol: &Symbol) -> String {
        let is_bare = self.owners.get(symbol.split().0) == Some(&symbol.module);
        if is_bare { symbol.path.clone() } else { format!("{}.{}", alias(&symbol.module), symbol.path) }
    }

    pub(super) fn spelled(&self, expr: &Expr) -> Expr {
        expr.map(&mut |part| if let Expr::Symbol(symbol) = part { Some(text(self.spelling(symbol))) } else { None })
    }

    /// The standard library, other people's packages, then the project: each line ends in a newline.
    pub(super) fn block(mut self, target: &str, uses_pytest: bool) -> String {
        self.modules.extend(uses_pytest.then(|| "pytest".to_owned()));
        let section = |module: &str| {
            let package = module.split('.').next().unwrap_or_default().to_owned();
            let is_library = self.catalog.libraries.contains(&package) || package == "pytest";
            if self.catalog.packages.contains(&package) { 2 } else { usize::from(is_library) }
        };
        let mut sections = [String::new(), String::new(), String::new()];
        // Tests may reach the module only through others, as through the subclasses of its abstract models.
        if !self.modules.contains(target) && !self.names.contains_key(target) {
            sections[2] = format!("import {target}  # noqa: F401 - the module under test\n");
        }
        for module in &self.modules {
            let renamed = Some(alias(module)).filter(|name| name != module).map(|name| format!(" as {name}"));
            sections[section(module)] += &format!("import {module}{}\n", renamed.unwrap_or_default());
        }
        for (module, names) in &self.names {
            sections[section(module)] += &(import_from(module, names.iter().map(String::as_str)) + "\n");
        }
        sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n")
    }
}

pub(super) fn alias(module: &str) -> &str {
    ALIASES.iter().find(|(name, _)| *name == module).map_or(module, |(_, short)| short)
}
