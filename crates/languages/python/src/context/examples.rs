//! Finds the existing tests of the focal code, and the fixtures that new tests can use.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use testcraft_application::{Error, parallel};
use testcraft_conventions::{absolute_import, is_test_file, is_test_path};
use testcraft_domain::{DefinitionKind, GwtSnippets, Module, RepoPath, TestBundle, clipped};
use testcraft_parser::project::imports_of;
use testcraft_parser::python::{Statement, Symbol, head, tail};

use crate::source_cache::{File, Found, SourceCache};

const MAX_FILES: usize = 4;
/// No more test files are parsed after this many bytes: parsing is slow, and a prompt cannot hold more examples.
const ENOUGH_BYTES: usize = 60_000;
const MAX_TESTS: usize = 8;
const LANES: usize = 4;
const SET_UP: [&str; 5] = ["setUp", "setUpClass", "setUpTestData", "setup_method", "setup_class"];

/// Returns the test files that import the module, or one of `names` from it, the most relevant first.
pub(super) fn files_about(cache: &SourceCache, module: &Module, names: &[&str]) -> Result<Vec<Arc<File>>, Error> {
    let is_test = |module: &&Module| is_test_path(&module.path) && module.path.name() != "conftest.py";
    let tests: Vec<&Module> = cache.index.map.modules.iter().filter(is_test).collect();
    let scores = parallel::map(&tests, LANES, |test| {
        let text = LazyCell::new(|| cache.ports.text(&test.path).unwrap_or_default());
        let imports = imports_of(&cache.ports, cache.index, &test.path).iter().map(|name| absolute_import(test, name));
        let pertinence = |import: String| match import.rsplit_once('.') {
            _ if import == module.import => 3,
            Some((from, name)) if names.contains(&name) && is_above(from, module) => 4,
            _ if is_above(&import, module) => {
                usize::from(names.iter().take(8).any(|name| text.contains(&format!("{}.{name}", tail(&import)))))
            }
            _ => 0,
        };
        let score: usize = imports.map(pertinence).sum();
        let is_namesake = test.path.as_str().contains(tail(&module.import));
        Ok(if is_namesake { score * 4 } else { score })
    })?;
    let mut scored: Vec<(usize, &Module)> = scores.into_iter().zip(tests).filter(|(score, _)| *score > 0).collect();
    scored.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
    scored.truncate(MAX_FILES);
    let mut read = 0;
    scored.retain(|(_, test)| {
        let has_room = read < ENOUGH_BYTES;
        read += cache.ports.text(&test.path).map_or(0, |text| text.len());
        has_room
    });
    parallel::map(&scored, LANES, |(_, test)| Ok(cache.file(test)))
}

/// Returns any test file of the same project, as an example of its conventions.
pub(super) fn any_file(cache: &SourceCache, module: &Module) -> Option<Arc<File>> {
    let mut tests = cache.index.map.modules.iter().filter(|other| other.member == module.member);
    tests.find(|other| is_test_file(&other.path)).map(|test| cache.file(test))
}

/// Whether `package` is the module or one of its parents, which may re-export what it defines.
fn is_above(package: &str, module: &Module) -> bool {
    module.import.strip_prefix(package).is_some_and(|rest| head(rest).is_empty())
}

/// Returns each `conftest.py` that applies to a test in `folder`, the nearest first.
pub(super) fn conftests(cache: &SourceCache, folder: &RepoPath) -> Vec<Arc<File>> {
    let modules = folder.ancestors().filter_map(|folder| cache.index.map.module(&folder.child("conftest.py")));
    modules.map(|module| cache.file(module)).collect()
}

pub(super) fn fixtures(conftests: &[Arc<File>]) -> Vec<Found> {
    let defined = conftests.iter().flat_map(|file| file.facts.top_level().map(|symbol| file.found(symbol)));
    defined.filter(|found| found.symbol.kind == DefinitionKind::Fixture).collect()
}

/// Returns the tests that use the focal names, then those that use related names. Shorter tests come first.
pub(super) fn tests_using(files: &[Arc<File>], focal: &[&str], related: &[&str]) -> Vec<Found> {
    let mut found: Vec<(usize, Found)> = Vec::new();
    for file in files {
        for test in file.facts.symbols.iter().filter(|symbol| symbol.is_test()) {
            let rank = [focal, related].iter().position(|names| mentions(&test.uses, names));
            found.extend(rank.map(|rank| (rank, file.found(test))));
        }
    }
    found.sort_by_key(|(rank, test)| (*rank, test.symbol.statements.len() / 4));
    found.into_iter().map(|(_, test)| test).take(MAX_TESTS).collect()
}

fn mentions(uses: &[String], names: &[&str]) -> bool {
    uses.iter().any(|used| used.split('.').any(|part| names.contains(&part)))
}

pub(super) fn bundle(test: &Found, limit: usize) -> TestBundle {
    let (symbol, facts) = (&test.symbol, &test.file.facts);
    let set_up =
        facts.members(symbol.owner()).filter(|member| symbol.owner().is_some() && SET_UP.contains(&tail(&member.name)));
    let mut helpers: Vec<&Symbol> = set_up.collect();
    let fixtures = symbol.parameters.iter().filter(|name| !is_given_by_a_decorator(symbol, name));
    let (local, by_name): (Vec<_>, Vec<_>) = fixtures.partition(|name| facts.symbol(name).is_some());
    helpers.extend(local.into_iter().filter_map(|name| facts.symbol(name)));
    let used: BTreeSet<&str> =
        helpers.iter().chain([&symbol]).flat_map(|user| &user.uses).map(|name| head(name)).collect();
    let imports = facts.bindings.iter().filter(|binding| used.contains(binding.local()));
    let patches = symbol.decorators.iter().filter(|decorator| is_mocking(decorator)).map(|d| format!("@{d}"));
    let statements = |is_wanted: &dyn Fn(&Statement) -> bool| -> Vec<String> {
        let wanted = symbol.statements.iter().filter(|statement| is_wanted(statement));
        wanted.map(|statement| clipped(&statement.source, limit)).take(6).collect()
    };
    let sources = helpers.iter().map(|helper| clipped(&helper.source, limit));
    TestBundle {
        test_name: format!("{}::{}", test.file.module.path, symbol.name.replace('.', "::")),
        imports: imports.map(|binding| binding.statement()).collect(),
        fixtures: by_name.into_iter().cloned().chain(sources).collect(),
        mocks: patches.chain(statements(&|statement| statement.uses.iter().any(|name| is_mocking(name)))).collect(),
        assertions: statements(&|statement| statement.is_assertion),
    }
}

fn is_given_by_a_decorator(test: &Symbol, parameter: &str) -> bool {
    let names_it = |decorator: &String| decorator.split(['"', '\'', ',', ' ']).any(|word| word == parameter);
    test.decorators.iter().any(|decorator| decorator.contains("parametrize") && names_it(decorator))
        || (parameter.contains("mock")
            && test.decorators.iter().any(|decorator| is_mocking(decorator))
            && parameter != "mocker")
}

fn is_mocking(code: &str) -> bool {
    ["patch", "Mock", "autospec", "mocker."].iter().any(|sign| code.contains(sign))
}

/// Splits tests into given, when and then. The statements before the call of the focal code are the set-up.
pub(super) fn snippets(tests: &[Found], focal: &[&str], limit: usize) -> GwtSnippets {
    let mut snippets = GwtSnippets::default();
    for statements in tests.iter().map(|test| &test.symbol.statements) {
        let first_check = statements.iter().position(|statement| statement.is_assertion).unwrap_or(statements.len());
        let act = statements.iter().take(first_check + 1).rposition(|statement| mentions(&statement.uses, focal));
        let (given, rest) = statements.split_at(act.unwrap_or(first_check));
        let then = rest.iter().filter(|statement| statement.is_assertion).take(3).collect();
        let when = rest.iter().take(1).filter(|_| act.is_some()).collect();
        for (list, part) in
            [(&mut snippets.given, Vec::from_iter(given)), (&mut snippets.when, when), (&mut snippets.then, then)]
        {
            let text =
                clipped(&part.iter().map(|statement| statement.source.as_str()).collect::<Vec<_>>().join("\n"), limit);
            if !text.is_empty() && !list.contains(&text) {
                list.push(text);
            }
        }
    }
    snippets
}
