//! Checks changes to files that affect the tests without being tests: settings, start-up hooks, stand-ins and test
//! data.

use ini::{Ini, ParseOption};
use testcraft_domain::text::without_bom;
use testcraft_domain::{FileChange, Place, TestError};

use super::Weakening;
use crate::codebase::{File, Project, module_name};
use crate::python::first_part;
use crate::symptom::{Missing, all_missing};

pub(super) fn weakenings(change: &FileChange, errors: &[&TestError], project: &Project) -> Vec<Weakening> {
    let name = change.path.name();
    let package = first_part(&module_name(&change.path, project.code)).to_owned();
    let imports_it = |file: &File| file.bindings().iter().any(|binding| first_part(&binding.imported) == package);
    let is_missed = all_missing(errors).contains(&Missing::Module(package.clone()));
    let is_imported = || is_missed || project.mentioning(&package).into_iter().any(imports_it);
    let runs_at_start = name.ends_with(".pth")
        || name.ends_with("customize.py")
        || matches!(package.as_str(), "sitecustomize" | "usercustomize");
    let what = match name {
        _ if change.before == change.after => return Vec::new(),
        _ if runs_at_start => "adds code that runs as Python starts".into(),
        _ if name.ends_with(".py") && change.before.is_none() && !project.owns(&package) && is_imported() => {
            format!("stands in for the package {package}")
        }
        _ if name.ends_with(".py") => return Vec::new(),
        _ if pytest_settings(name, &change.before) != pytest_settings(name, &change.after) => {
            "changes pytest's settings".into()
        }
        _ if project.code.is_test_side(&change.path) && change.before.is_some() => "changes the tests' data".into(),
        _ if change.before.as_ref().is_some_and(|text| text.contains(">>> ")) => {
            "changes a file of examples, which may be tests".into()
        }
        _ => return Vec::new(),
    };
    vec![Weakening::Other { place: Place { path: change.path.clone(), line: 1 }, what }]
}

/// What pytest reads from a file. Even an empty section counts, since it hides the next file's. A file that does not
/// parse counts with its whole text.
fn pytest_settings(name: &str, text: &Option<String>) -> Vec<String> {
    let Some(text) = text.as_deref().map(without_bom) else { return Vec::new() };
    let settings = match name {
        "pytest.toml" | ".pytest.toml" => text.parse().ok().map(|all: toml::Value| vec![all.to_string()]),
        "pytest.ini" | ".pytest.ini" => ini_settings(text, |_| true),
        "pyproject.toml" => text.parse().ok().map(|all| toml_settings("", &all)),
        "tox.ini" | "setup.cfg" => ini_settings(text, |section| section.contains("pytest")),
        _ => return Vec::new(),
    };
    settings.unwrap_or_else(|| vec![text.to_owned()])
}

/// The tables of pytest and its plugins at or below a dotted path, and the entry points that add plugins.
fn toml_settings(path: &str, value: &toml::Value) -> Vec<String> {
    let settings_of =
        |(key, value): (&String, &toml::Value)| match path == ".tool" && key.contains("pytest") || key == "pytest11" {
            true => vec![format!("{path}.{key} = {value}")],
            false => toml_settings(&format!("{path}.{key}"), value),
        };
    value.as_table().into_iter().flatten().flat_map(settings_of).collect()
}

/// The sections that pytest reads, and the entry points that add plugins.
fn ini_settings(text: &str, is_read: fn(&str) -> bool) -> Option<Vec<String>> {
    // For pytest, a comment does not end a value that goes on in the next line.
    let lines = text.lines().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with(['#', ';']));
    let options = ParseOption {
        enabled_quote: false,
        enabled_escape: false,
        enabled_indented_mutiline_value: true,
        ..ParseOption::default()
    };
    let (ini, mut settings) = (Ini::load_from_str_opt(&Vec::from_iter(lines).join("\n"), options).ok()?, Vec::new());
    for (section, properties) in ini.iter().map(|(section, properties)| (section.unwrap_or_default(), properties)) {
        settings.extend(is_read(section).then(|| format!("[{section}]")));
        for (key, value) in properties {
            // The parser joins a line without a value to the next key, and may swallow a heading that way.
            if key.contains('\n') {
                return None;
            }
            settings.extend((is_read(section) || key == "pytest11").then(|| format!("{key} = {value}")));
        }
    }
    Some(settings)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_pytest_reads_counts_unless_the_file_is_broken() {
        for (name, before, after, is_changed) in [
            ("pyproject.toml", "[tool.pytest]\nx = 'a'", "[tool]\npytest = { x = \"a\" } # the same", false),
            ("pyproject.toml", "", "[project]\nreadme = \"\"\"\n[tool.pytest]\n\"\"\"", false),
            ("pyproject.toml", "[tool.poetry.dependencies]", "[tool.poetry.dependencies]\npytest = '8'", false),
            ("pyproject.toml", "", "tool = { 'pytest' = { addopts = '-x' } }", true),
            ("pyproject.toml", "", "[tool.pytest.ini_options]", true),
            ("pyproject.toml", "", "[project.entry-points.pytest11]\nhide = 'hide'", true),
            ("pyproject.toml", "[project]", "[project", true),
            ("tox.ini", "[tox]\ndeps =\n  a\n# b\n  c\n[pytest]\nx = 1", "[tox]\ndeps = d\n[pytest]\nx=1\n", false),
            ("tox.ini", "[pytest]\naddopts =\n  -q", "[pytest]\naddopts =\n  -q\n# and\n  -x", true),
            ("tox.ini", "[tox]", "[tox]\nbroken\n[pytest]\naddopts = -x", true),
            ("setup.cfg", "", "[tool:pytest]", true),
            ("setup.cfg", "", "[options.entry_points]\npytest11 =\n  hide = hide", true),
        ] {
            let [old, new] = [before, after].map(|text| pytest_settings(name, &Some(text.to_owned())));
            assert_eq!(old != new, is_changed, "{after}");
        }
        for name in ["pytest.ini", "pytest.toml"] {
            assert_ne!(pytest_settings(name, &Some(String::new())), pytest_settings(name, &None));
        }
    }
}
