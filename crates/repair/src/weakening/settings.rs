//! Checks changes to files that affect the tests without being tests: settings, start-up hooks, stand-ins and test
//! data.

use testcraft_domain::text::without_bom;
use testcraft_domain::{FileChange, Place, TestError};

use super::Weakening;
use crate::codebase::{File, Project, module_name};
use crate::pattern;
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

/// The lines that pytest reads from a file. Even an empty section counts, since it hides the next file's.
fn pytest_settings(name: &str, text: &Option<String>) -> Vec<String> {
    let is_all_pytests = pattern!(r"^\.?pytest\.(ini|toml)$").is_match(name);
    let is_read = is_all_pytests || matches!(name, "pyproject.toml" | "tox.ini" | "setup.cfg");
    let Some(text) = text.as_deref().filter(|_| is_read) else { return Vec::new() };
    let (mut lines, mut is_inside) = (Vec::from_iter(is_all_pytests.then(|| name.to_owned())), is_all_pytests);
    let is_setting = |line: &&str| !line.is_empty() && !line.starts_with(['#', ';']);
    for line in without_bom(text).lines().map(str::trim).filter(is_setting) {
        if pattern!(r#"^\[+[\w:.\-" ]+\]+\s*(#.*)?$"#).is_match(line) {
            is_inside = is_all_pytests || line.contains("pytest");
        }
        if is_inside || pattern!(r"^(tool\.)?pytest(\.|11|\s*=\s*\{\s*(ini_options|addopts))").is_match(line) {
            lines.push(line.split_whitespace().collect());
        }
    }
    lines
}
