//! Follows modules, and names in modules, that the project has moved.

use std::collections::{BTreeMap, BTreeSet};

use super::{MAX_GUESSES, history, likely_names, module_names, similarity};
use crate::codebase::File;
use crate::deprecations::{Failures, has_successor};
use crate::names::{assigned, origins, resolve};
use crate::python::{IMPORTS, below, first_part, last_part};
use crate::relocate::{Relocation, Successor};
use crate::splice::Splice;
use crate::syntax::Node;
use crate::{Repair, RepairKind};

/// Rewrites the uses of each old dotted name to its `module` or `module:name`.
fn relocate(failures: &Failures, word: &str, explanation: &str, moves: Vec<(String, String)>) -> Option<Repair> {
    let successors =
        moves.iter().map(|(old, to)| (old.clone(), Successor::Moved { to: to.clone(), needs_fallback: false }));
    let relocation = Relocation { successors: successors.collect(), retired: None, frames: &failures.frames };
    failures.project.repair(RepairKind::StaleReference, word, explanation, |file| {
        let objects = moves.iter().flat_map(|(old, to)| patched_objects(file, old, to));
        objects.chain(relocation.fix(file, failures.project)).collect()
    })
}

/// Rewrites `patch.object(module, "name")` and `monkeypatch.setattr(module, "name", ...)` for a moved name.
fn patched_objects(file: &File, old: &str, to: &str) -> Vec<Splice> {
    let bindings = file.bindings();
    let fix = |call: Node| {
        let [object, name, ..] = call.positional()[..] else { return None };
        let module = resolve(object, &bindings);
        let (new_module, new_name) =
            to.split_once(':').filter(|_| below(old, &module) == name.content() && name.is("string"))?;
        if new_module == module && !new_name.contains('.') {
            return Some(vec![Splice::new(name.content_range()?, new_name)]);
        }
        let function = call.field("function")?;
        let by_text =
            function.field("object").filter(|_| call.callee() == "object").map(|patch| function.replace(patch.text()));
        let target = Splice::new(name.content_range()?, to.replace(':', "."));
        Some([Splice::new(object.start()..name.start(), ""), target].into_iter().chain(by_text).collect())
    };
    file.all("call").filter(|call| call.takes_a_target()).filter_map(fix).flatten().collect()
}

/// Every dotted name below `prefix` that the project imports, uses or patches, without the prefix.
fn wanted(failures: &Failures, prefix: &str) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for file in failures.project.mentioning(last_part(prefix)) {
        let bindings = file.bindings();
        let imported = bindings.iter().map(|binding| binding.imported.clone());
        let used = file.all("attribute").map(|used| resolve(used, &bindings));
        let calls = file.all("call").filter(|call| call.takes_a_target());
        let patched = calls.filter_map(|call| Some(call.first_argument()?.content()?.to_owned()));
        found.extend(imported.chain(used).chain(patched).filter_map(|name| Some(below(&name, prefix)?.to_owned())));
    }
    found.remove("");
    found
}

fn defining_files<'a>(failures: &Failures<'a>, name: &str) -> Vec<&'a File> {
    let mut files = failures.project.mentioning(name);
    files.retain(|file| assigned(file.tree.root()).contains(name));
    files.sort_by_key(|file| file.is_test_side);
    files
}

pub(super) fn moved_module(failures: &Failures, old: &str) -> Vec<Repair> {
    let (project, word) = (failures.project, last_part(old));
    let modules = || project.code.map.modules.iter().map(|module| module.import.as_str());
    let exists = |module: &str| modules().any(|other| below(other, module).is_some());
    let whole =
        |new: &str| relocate(failures, word, &format!("{old} moved to {new}"), vec![(old.to_owned(), new.to_owned())]);
    if let Some(new) = history::moved_module(old, project.code).filter(|new| exists(new)) {
        return whole(&new).into_iter().collect();
    }
    if exists(old) || has_successor(old) {
        return Vec::new();
    }
    let is_ours = project.owns(first_part(old));
    let names: BTreeSet<String> = wanted(failures, old).iter().map(|name| first_part(name).to_owned()).collect();
    let mut holders = BTreeMap::<&str, BTreeSet<&str>>::new();
    for name in &names {
        let submodules = modules().filter_map(|module| module.strip_suffix(name.as_str())?.strip_suffix('.'));
        let files = project.mentioning(name).into_iter().filter(|file| {
            module_names(file).contains(name.as_str())
                && !file.bindings().iter().any(|binding| below(&binding.imported, old).is_some())
        });
        for holder in files.map(|file| file.module.as_str()).chain(submodules) {
            holders.entry(holder).or_default().insert(name);
        }
    }
    let defines =
        |module: &str| names.iter().any(|name| defining_files(failures, name).iter().any(|file| file.module == module));
    let score = |module: &str| similarity(word, last_part(module)) + if defines(module) { 0.5 } else { 0.0 };
    let mut complete: Vec<&str> =
        holders.iter().filter(|(_, held)| held.len() == names.len()).map(|(module, _)| *module).collect();
    // A name that is not the project's may as well be a package that is not installed.
    complete.retain(|module| is_ours && exists(module) || similarity(word, last_part(module)) >= 0.55);
    complete.sort_by(|a, b| score(b).total_cmp(&score(a)));
    let guess = |new: &str| whole(new).map(|repair| Repair { kind: RepairKind::Guess, ..repair });
    // The choice is certain if at most one candidate defines the names, since the others only re-export them.
    let is_certain = is_ours && complete.iter().filter(|module| defines(module)).count() <= 1;
    if !complete.is_empty() || !is_ours {
        let repair = |new: &str| if is_certain { whole(new) } else { guess(new) };
        return complete.into_iter().take(MAX_GUESSES).filter_map(repair).collect();
    }
    let home = |name: &String| {
        Some((format!("{old}.{name}"), format!("{}:{name}", defining_files(failures, name).first()?.module)))
    };
    let split = names.iter().map(home).collect::<Option<Vec<_>>>().filter(|moves| !moves.is_empty());
    let split =
        split.and_then(|moves| relocate(failures, word, &format!("the names of {old} moved to other modules"), moves));
    let is_near = |module: &&str| first_part(module) == first_part(old) && similarity(word, last_part(module)) >= 0.55;
    split.into_iter().chain(modules().filter(is_near).take(MAX_GUESSES).filter_map(guess)).collect()
}

pub(super) fn moved_name(failures: &Failures, module: &str, name: &str) -> Vec<Repair> {
    let Some(file) = failures.project.module(module) else { return Vec::new() };
    let (old, bindings, code) = (format!("{module}.{name}"), file.bindings(), failures.project.code);
    let mut moves: Vec<(String, String)> = Vec::new();
    // The module still reaches the same thing, through another spelling of its import.
    let aliases = bindings
        .iter()
        .filter(|binding| last_part(&binding.imported) == name && binding.local != name && binding.local != "*");
    moves.extend(aliases.map(|binding| (old.clone(), format!("{module}:{}", binding.local))));
    for rest in wanted(failures, &old) {
        let direct =
            bindings.iter().find(|binding| binding.is_from() && binding.imported.ends_with(&format!("{name}.{rest}")));
        moves.extend(direct.map(|binding| (format!("{old}.{rest}"), format!("{module}:{}", binding.local))));
    }
    let recorded = history::later_names(name, code);
    let (renamed, guessed): (Vec<_>, Vec<_>) =
        likely_names(name, module_names(file), code).into_iter().partition(|new| recorded.iter().any(|r| r == new));
    moves.extend(renamed.iter().map(|new| (old.clone(), format!("{module}:{new}"))));
    for later in std::iter::once(name).chain(recorded.iter().map(String::as_str)) {
        let homes = defining_files(failures, later)
            .into_iter()
            .filter(|home| home.path != file.path && (file.is_test_side || !home.is_test_side));
        moves.extend(homes.take(2).map(|home| (old.clone(), format!("{}:{later}", home.module))));
    }
    // These two make sense only for a patch, which must go where the name is looked up.
    if failures.details.iter().any(|details| details.name == "AttributeError") {
        let is_imported = |used: &Node| used.head().is_some_and(|head| !origins(head, &bindings).is_empty());
        let through = file.all("attribute").filter(is_imported).find(|used| used.last_name() == name);
        moves.extend(through.map(|used| (old.clone(), format!("{module}:{}", used.text()))));
        let users = failures.project.sources_mentioning(name).filter(|user| user.path != file.path);
        let importers = users.filter(|user| user.bindings().iter().any(|binding| binding.local == name));
        moves.extend(importers.take(2).map(|user| (old.clone(), format!("{}:{name}", user.module))));
    }
    moves.extend(guessed.iter().map(|new| (old.clone(), format!("{module}:{new}"))));
    let repair = |(old, to): (String, String)| {
        let explanation = match to.split_once(':') {
            Some((home, new)) if new == name => format!("{old} moved to {home}"),
            _ => format!("{old} is now {}", to.replace(':', ".")),
        };
        relocate(failures, name, &explanation, vec![(old, to)])
    };
    moves.into_iter().filter_map(repair).take(MAX_GUESSES + 1).collect()
}

/// Repairs a variable that its module no longer defines or imports.
pub(super) fn unbound_name(failures: &Failures, name: &str) -> Vec<Repair> {
    let Some(failing) = failures.details.iter().find_map(|details| failures.project.file(&details.frames.last()?.path))
    else {
        return Vec::new();
    };
    let fix = |explanation: &str, splices: Vec<Splice>| {
        failures.project.repair(RepairKind::StaleReference, name, explanation, |file| {
            if file.path == failing.path { splices.clone() } else { Vec::new() }
        })
    };
    let uses = || failing.all("identifier").filter(|used| used.is_variable() && used.text() == name);
    let import_from = |home: &File| {
        let statements = failing.tree.root().body();
        let line = format!("from {} import {name}", home.module);
        let splice = match statements.iter().take_while(|node| node.is_any(&IMPORTS) || node.is_docstring()).last() {
            Some(last) => Splice::insert(last.line_end(), format!("\n{line}")),
            None => statements.first()?.precede(&format!("{line}\n\n")),
        };
        fix(&format!("{name} is in {}", home.module), vec![splice])
    };
    let rename = |new: &str| fix(&format!("{name} is now {new}"), uses().map(|used| used.replace(new)).collect());
    let home = defining_files(failures, name).into_iter().find(|home| home.path != failing.path && !home.is_test_side);
    let renames = likely_names(name, module_names(failing), failures.project.code).into_iter().filter_map(rename);
    home.and_then(import_from).into_iter().chain(renames).collect()
}
