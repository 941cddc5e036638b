//! Turns code that a model or an agent wrote into a proposal.

use std::collections::BTreeSet;
use std::sync::Arc;

use testcraft_conventions::absolute_import;
use testcraft_domain::{DefinitionKind, Draft};
use testcraft_parser::python;
use testcraft_parser::python::{Adopted, AdoptionContext, Binding, Facts, head};

use crate::TestNames;
use crate::source_cache::{File, SourceCache};

/// Makes a proposal from `code`, which tests `target` and will be merged into `file`. Tests that are already in a
/// `known` file do not count as new.
pub(crate) fn adopt(
    cache: &SourceCache,
    target: &Arc<File>,
    code: &str,
    file: &str,
    known: &[String],
    names: &TestNames,
) -> Adopted {
    let (module, facts) = (&target.module, &target.facts);
    let code_symbols = facts.top_level().filter(|symbol| symbol.kind != DefinitionKind::Const);
    let defined: Vec<String> = code_symbols.map(|symbol| symbol.name.clone()).collect();
    let definitions = facts.top_level().map(|symbol| Binding::of_name(&module.import, &symbol.name));
    let absolute = |binding: &Binding| Binding { module: absolute_import(module, &binding.module), ..binding.clone() };
    let borrowed = facts.bindings.iter().map(absolute);
    let itself = module.import.rsplit_once('.').map(|(package, name)| Binding::of_name(package, name));
    let importable: Vec<Binding> =
        definitions.chain(borrowed).chain(itself).chain([Binding::of_module(&module.import)]).collect();
    let surroundings = AdoptionContext {
        target: module,
        target_source: &target.source,
        defined: &defined,
        importable: &importable,
        packages: &cache.packages(),
        file: &names.source_as_usual(file),
        known: &Vec::from_iter(known.iter().map(|source| names.source_as_usual(source))),
    };
    let adopted = python::adopt(&names.source_as_usual(code), &surroundings);
    Adopted { proposal: names.proposal_for_project(adopted.proposal), ..adopted }
}

/// Makes a test file of its own from `code`, which tests `target`.
pub(crate) fn standalone(cache: &SourceCache, target: &Arc<File>, code: &str, names: &TestNames) -> Draft {
    adopt(cache, target, code, "", &[], names).proposal.draft(&BTreeSet::new())
}

/// Returns the tests that contain `line`, or depend on what it defines. If the line imports several names, `name`
/// selects one.
pub(crate) fn tests_that_need(facts: &Facts, line: u32, name: Option<&str>) -> BTreeSet<String> {
    let imported = || facts.bindings.iter().filter(|binding| binding.line == line);
    let is_meant =
        |binding: &&Binding| binding.name.as_deref() == name || imported().all(|other| other.name.as_deref() != name);
    let mut tainted: BTreeSet<&str> = imported().filter(is_meant).map(Binding::local).collect();
    let holder = facts.symbols.iter().rfind(|symbol| symbol.lines.contains(&line));
    tainted.extend(holder.map(|symbol| if symbol.is_test() { &symbol.name } else { head(&symbol.name) }));
    loop {
        let needs_one = |uses: &[String]| uses.iter().any(|name| tainted.contains(head(name)));
        let users = facts.symbols.iter().filter(|symbol| !symbol.is_class());
        let users = users.filter(|symbol| needs_one(&symbol.uses) || tainted.contains(head(&symbol.name)));
        let more: Vec<&str> =
            users.map(|symbol| if symbol.is_test() { &symbol.name } else { head(&symbol.name) }).collect();
        if more.iter().all(|name| tainted.contains(name)) {
            return tainted.into_iter().map(|name| name.replace('.', "::")).collect();
        }
        tainted.extend(more);
    }
}
