//! Which test files may run a source file, going by the imports.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use testcraft_conventions::go_module;
use testcraft_domain::{Language, RepoPath, pattern};
use testcraft_polyglot::{Dialect, Repository, resolve_import};

use crate::layout::is_test_file;

/// A specifier in quotes, or else the start of one that is worked out at run time.
static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?:\bfrom|\bimport|\b(?:import|require|requireActual|importActual)\s*\()\s*["']([^"'\n]+)["']|\b(?:import|require)\s*\("#,
    )
});
const BUILT_IN: &str = "assert async_hooks buffer crypto dns events fs http http2 https net os path perf_hooks process \
    querystring readline stream string_decoder timers tls tty url util v8 zlib";
const DEPENDENCY_LISTS: [&str; 4] = ["dependencies", "devDependencies", "peerDependencies", "optionalDependencies"];

/// The test files of the JS/TS package at `home` that may load one of `files`, or whatever a test file among them loads.
///
/// An alias, a workspace or a computed name may lead anywhere, so a file with one counts as loading all of them.
pub(crate) fn js_tests(files: &[RepoPath], home: &RepoPath, repository: Repository) -> Vec<RepoPath> {
    let (packages, mut importers) = (packages(repository), BTreeMap::<RepoPath, Vec<&RepoPath>>::new());
    let mut open = Vec::from_iter(files.iter().flat_map(|file| loaded_by_a_test(file, repository)));
    let mut tests = BTreeSet::new();
    for file in
        repository.files.iter().filter(|file| file.is_within(home) && Language::of(file) == Language::JavaScript)
    {
        let text = (repository.read)(file);
        let is_in_test_folder = file.parts().any(|part| ["test", "tests", "spec"].contains(&part));
        let has_tests = || ["it(", "test("].iter().any(|call| text.contains(call));
        tests.extend(
            (Dialect::of(file).is_some() && (is_test_file(file) || is_in_test_folder && has_tests())).then_some(file),
        );
        for specifier in IMPORT.captures_iter(&text).map(|found| found.get(1).map_or("", |name| name.as_str())) {
            match resolve_import(file, specifier, repository.files) {
                Some(imported) => importers.entry(imported).or_default().push(file),
                None if is_foreign(specifier, &packages) => {}
                None => open.push(file.clone()),
            }
        }
    }
    let mut reached = BTreeSet::from_iter(open.iter().cloned());
    while let Some(file) = open.pop() {
        open.extend(
            importers.remove(&file).into_iter().flatten().filter(|next| reached.insert((*next).clone())).cloned(),
        );
    }
    tests.into_iter().filter(|test| reached.contains(test)).cloned().collect()
}

/// The folders of the Go module at `home` whose tests may run the package in `folder`, that one among them.
pub(crate) fn go_packages(folder: &RepoPath, home: &RepoPath, repository: Repository) -> BTreeSet<RepoPath> {
    let manifest = (repository.read)(&home.child("go.mod"));
    let is_in_module = |file: &&RepoPath| {
        let manifests = file.ancestors().take_while(|above| above != home).map(|above| above.child("go.mod"));
        file.name().ends_with(".go")
            && file.is_within(home)
            && !manifests.into_iter().any(|each| repository.files.binary_search(&each).is_ok())
    };
    let texts =
        Vec::from_iter(repository.files.iter().filter(is_in_module).map(|file| (file, (repository.read)(file))));
    let (mut folders, mut followed, mut open) =
        (BTreeSet::from([folder.clone()]), BTreeSet::new(), vec![folder.clone()]);
    while let Some(package) = open.pop() {
        let path = format!("{}/{}", go_module(&manifest), package.below(home).unwrap_or_default());
        let quoted = format!("\"{}\"", path.trim_end_matches('/'));
        for (file, _) in texts.iter().filter(|(_, text)| text.contains(&quoted)) {
            folders.insert(file.parent());
            open.extend((!is_test_file(file) && followed.insert(file.parent())).then(|| file.parent()));
        }
    }
    folders
        .retain(|other| other == folder || texts.iter().any(|(file, _)| is_test_file(file) && file.parent() == *other));
    folders
}

fn loaded_by_a_test(file: &RepoPath, repository: Repository) -> BTreeSet<RepoPath> {
    if is_test_file(file) { crate::layout::reachable_from(file, repository) } else { [file.clone()].into() }
}

/// The packages that some manifest depends on, and that are not the repository's own.
fn packages(repository: Repository) -> BTreeSet<String> {
    let manifests = repository.files.iter().filter(|file| file.name() == "package.json");
    let manifests =
        Vec::from_iter(manifests.filter_map(|file| serde_json::from_str::<Value>(&(repository.read)(file)).ok()));
    let lists = manifests.iter().flat_map(|manifest| DEPENDENCY_LISTS.map(|list| manifest[list].as_object()));
    let names =
        lists.flatten().flat_map(|list| list.keys()).filter(|name| manifests.iter().all(|own| own["name"] != **name));
    names.cloned().chain(["@jest/globals".to_owned(), "vitest".to_owned()]).collect()
}

/// Whether it names an installed package, a module of Node.js, or a file without code.
fn is_foreign(specifier: &str, packages: &BTreeSet<String>) -> bool {
    let name = specifier.trim_start_matches("node:");
    let package = Vec::from_iter(name.split('/').take(if name.starts_with('@') { 2 } else { 1 })).join("/");
    let is_an_asset = [".json", ".css", ".scss", ".svg", ".png"].iter().any(|ending| name.ends_with(ending));
    is_an_asset || packages.contains(&package) || package == "test" || BUILT_IN.split(' ').any(|known| known == package)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_files<R>(files: &[(&str, &str)], work: impl Fn(Repository) -> R) -> R {
        let texts =
            BTreeMap::from_iter(files.iter().map(|(path, text)| (RepoPath::new(path).unwrap(), (*text).to_owned())));
        work(Repository { files: &Vec::from_iter(texts.keys().cloned()), read: &|path| texts[path].clone() })
    }

    fn names(paths: impl IntoIterator<Item = RepoPath>) -> Vec<String> {
        paths.into_iter().map(|path| path.to_string()).collect()
    }

    #[test]
    fn a_js_test_is_left_out_only_if_each_of_its_imports_is_known_to_lead_elsewhere() {
        let files = [
            ("package.json", r#"{"dependencies": {"@a/b": "1"}}"#),
            ("fees.ts", ""),
            ("index.ts", "export * from './fees.js'"),
            ("other.ts", "import fs from 'node:fs'; import c from '@a/b/c'"),
            ("aliased.test.ts", "import { x } from '@/other'"),
            ("computed.test.ts", "await import(name)"),
            ("indirect.test.ts", "const all = require('./index')"),
            ("other.test.ts", "import { x } from './other'"),
        ];
        let found = with_files(&files, |all| js_tests(&[RepoPath::new("fees.ts").unwrap()], &RepoPath::root(), all));
        assert_eq!(names(found), ["aliased.test.ts", "computed.test.ts", "indirect.test.ts"]);
    }

    #[test]
    fn the_go_packages_that_import_one_through_others_count_if_they_have_tests() {
        let files = [
            ("go.mod", "module shop\n"),
            ("api/api.go", "import \"shop/cart\""),
            ("api/api_test.go", ""),
            ("cart/cart.go", "import \"shop/fees\""),
            ("fees/fees.go", ""),
            ("mail/mail_test.go", "import \"shop/feesx\""),
        ];
        let found = with_files(&files, |all| go_packages(&RepoPath::new("fees").unwrap(), &RepoPath::root(), all));
        assert_eq!(names(found), ["api", "fees"]);
    }
}
