//! Which Python files hold tests, as far as can be told without starting pytest.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_domain::{Module, RepoPath, is_test_file, is_test_path};

use crate::Ports;
use crate::survey::ProjectIndex;

/// In the order in which pytest looks for them.
pub(crate) const PYTEST_SETTINGS: [&str; 7] =
    ["pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg"];

/// Those with the usual names, and those that `python_files` names in their member's settings or above.
pub(crate) fn test_modules<'a>(ports: &Ports, survey: &'a ProjectIndex) -> Vec<&'a Module> {
    let mut patterns: BTreeMap<RepoPath, Vec<String>> = BTreeMap::new();
    for file in survey.files.iter().filter(|file| PYTEST_SETTINGS.contains(&file.name())) {
        // A file that cannot be read says nothing.
        let text = ports.text(file).unwrap_or_default();
        patterns.entry(file.parent()).or_default().extend(python_files_in(&text).map(str::to_owned));
    }
    let is_named = |module: &Module| {
        let mut own = module.member.ancestors().filter_map(|folder| patterns.get(&folder)).flatten();
        module.path.name() != "conftest.py"
            && own.any(|pattern| match pattern.as_str() {
                "*.py" => is_test_path(&module.path),
                _ => matches(pattern, module.path.name()),
            })
    };
    survey.map.modules.iter().filter(|module| is_test_file(&module.path) || is_named(module)).collect()
}

pub(crate) fn tested_members<'a>(ports: &Ports, survey: &'a ProjectIndex) -> BTreeSet<&'a RepoPath> {
    test_modules(ports, survey).into_iter().map(|module| &module.member).collect()
}

pub(crate) fn matches(pattern: &str, name: &str) -> bool {
    pattern.split_once('*').map_or(pattern == name, |(start, end)| name.starts_with(start) && name.ends_with(end))
}

/// INI and TOML alike go on with a value in indented lines.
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
