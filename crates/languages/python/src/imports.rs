//! Checks that a test imports the project by its canonical names. The canonical import gate reads the result.

use testcraft_application::{Error, ImportPolicy, Ports};
use testcraft_conventions::{ImportMap, is_test_path};
use testcraft_domain::Module;
use testcraft_parser::python::{self, Outline};

/// Returns a problem unless the file imports the target, and all other project code, by its canonical name.
pub fn problem_for(source: &str, target: &Module, map: &ImportMap, policy: ImportPolicy) -> Option<String> {
    let file = match python::outline(source.as_bytes()) {
        Ok(file) => file,
        Err(error) => return Some(error.to_string()),
    };
    let position = file.imports.iter().position(|name| *name == target.import);
    stray_import(&file, map, policy).or(match position {
        None => Some(format!("it does not import {}", target.import)),
        // `from package import module` counts as two names.
        Some(2..) if policy.target_first => Some(format!("its first import is not {}", target.import)),
        Some(_) => None,
    })
}

/// Like `problem_for`, for a file that may test any of `sources` and may import its own helpers freely.
pub(crate) fn problem_in_any_test(
    ports: &Ports,
    file: &Module,
    sources: &[&Module],
    map: &ImportMap,
    policy: ImportPolicy,
) -> Result<Option<String>, Error> {
    let source = ports.text(&file.path)?;
    let mut outline = match python::outline(source.as_bytes()) {
        Ok(outline) => outline,
        Err(error) => return Ok(Some(error.to_string())),
    };
    let is_source = |name: &String| sources.iter().any(|module| module.import == *name);
    let mut relative = python::skim_imports(&source).into_iter().filter(|name| name.starts_with('.'));
    // Within its own package, a relative import loads a module under its canonical name.
    let leaves_its_package =
        |name: &String| name.len() - name.trim_start_matches('.').len() >= file.import.split('.').count();
    outline.has_relative_import &= relative.any(|name| leaves_its_package(&name));
    let is_late = policy.target_first && !outline.imports.iter().take(2).any(is_source);
    Ok(stray_import(&outline, map, policy).or(is_late.then(|| "its first import is not of the code under test".into())))
}

/// Reports a relative import, an edit of `sys.path`, or an import of project code under a non-canonical name.
pub fn stray_import(file: &Outline, map: &ImportMap, policy: ImportPolicy) -> Option<String> {
    let is_canonical = |name: &str| map.modules.iter().any(|module| module.import == name);
    let is_alias_of = |name: &str, module: &Module| {
        let above = name.strip_suffix(module.import.as_str()).and_then(|prefix| prefix.strip_suffix('.'));
        above.is_some_and(|prefix| format!("/{}", module.root).ends_with(&format!("/{}", prefix.replace('.', "/"))))
    };
    let is_alias = |name: &&String| {
        !is_canonical(name) && map.modules.iter().any(|m| !is_test_path(&m.path) && is_alias_of(name, m))
    };
    if file.has_relative_import {
        Some("it has a relative import".into())
    } else if file.edits_sys_path {
        Some("it edits sys.path".into())
    } else {
        let alias = file.imports.iter().find(is_alias).filter(|_| !policy.allows_src_prefix)?;
        Some(format!("it imports project code as {alias}"))
    }
}

#[cfg(test)]
mod tests {
    use testcraft_domain::RepoPath;

    use super::*;

    #[test]
    fn project_code_is_imported_by_its_canonical_name_alone() {
        let files = ["src/shop/__init__.py", "src/shop/cart.py"].map(|path| RepoPath::new(path).unwrap());
        let map = ImportMap::new(&files, &[], &|_| Vec::new());
        for (source, problem) in [
            ("import pytest\nfrom shop.cart import total\n", None),
            ("import shop.cart\nimport src.shop\n", Some("it imports project code as src.shop")),
            ("import shop.cart\nfrom . import cart\n", Some("it has a relative import")),
            ("import sys\nsys.path.insert(0, 'src')\nimport shop.cart\n", Some("it edits sys.path")),
            ("import shop\n", Some("it does not import shop.cart")),
        ] {
            assert_eq!(problem_for(source, &map.modules[1], &map, ImportPolicy::default()).as_deref(), problem);
        }
    }
}
