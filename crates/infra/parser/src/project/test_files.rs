//! Which Python files hold tests, as far as can be told without starting pytest.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_application::{Ports, ProjectIndex};
use testcraft_conventions::{PYTEST_SETTINGS, is_test_file, is_test_path};
use testcraft_domain::{Module, RepoPath};

/// Returns the modules that have the usual test names, or match `python_files` in the settings of their member or
/// above.
pub fn test_modules<'a>(ports: &Ports, index: &'a ProjectIndex) -> Vec<&'a Module> {
    let mut patterns: BTreeMap<RepoPath, Vec<String>> = BTreeMap::new();
    for file in index.files.iter().filter(|file| PYTEST_SETTINGS.contains(&file.name())) {
        // An unreadable file is treated as empty.
        let text = ports.text(file).unwrap_or_default();
        patterns.entry(file.parent()).or_default().extend(python_files_in(&text).map(str::to_owned));
    }
    let is_named = |module: &Module| {
        let mut in_effect = module.member.ancestors().filter_map(|folder| patterns.get(&folder)).flatten();
        module.path.name() != "conftest.py"
            && in_effect.any(|pattern| match pattern.as_str() {
                "*.py" => is_test_path(&module.path),
                _ => matches(pattern, module.path.name()),
            })
    };
    // unittest also finds `tests_models.py`.
    let is_usual = |path: &RepoPath| is_test_file(path) || is_test_path(path) && path.name().starts_with("tests_");
    index.map.modules.iter().filter(|module| is_usual(&module.path) || is_named(module)).collect()
}

pub fn tested_members<'a>(ports: &Ports, index: &'a ProjectIndex) -> BTreeSet<&'a RepoPath> {
    test_modules(ports, index).into_iter().map(|module| &module.member).collect()
}

pub fn matches(pattern: &str, name: &str) -> bool {
    pattern.split_once('*').map_or(pattern == name, |(start, end)| name.starts_with(start) && name.ends_with(end))
}

/// Returns the patterns of `python_files`. In both INI and TOML, the value may continue on indented lines.
fn python_files_in(settings: &str) -> impl Iterator<Item = &str> {
    let mut lines = settings.lines().skip_while(|line| !line.trim_start().starts_with("python_files"));
    let first = lines.next();
    let value = first.into_iter().chain(lines.take_while(|line| line.starts_with([' ', '\t']) && !line.contains('=')));
    let words = value.flat_map(|line| line.split('#').next().unwrap_or_default().split([' ', '\t', '=', '"', '\'']));
    words.filter(|word| word.ends_with(".py"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_are_read_from_ini_and_toml() {
        let read = |settings| Vec::from_iter(python_files_in(settings));
        for settings in [
            "[pytest]\r\npython_files = a_*.py *_b.py # c.py\r\naddopts = d.py\r\n",
            "[pytest]\npython_files =\n    a_*.py\n\t*_b.py\naddopts =\n    d.py\n",
            "[tool.pytest]\n  python_files = ['a_*.py', \"*_b.py\"]\n  addopts = ['d.py']\n",
            "[tool.pytest]\npython_files = [\n    \"a_*.py\",\n    \"*_b.py\",\n]\n",
        ] {
            assert_eq!(read(settings), ["a_*.py", "*_b.py"], "{settings}");
        }
        assert!(read("[pytest]\n# python_files = a_*.py\n").is_empty());
    }
}
