//! Reads the import roots that packaging settings name. Unreadable settings name none: the folder layout then decides,
//! and pytest reports the error itself.

use ini::{Ini, ParseOption};
use toml::Value;

use crate::{children, parse, text, walk};

pub(crate) fn import_roots(file_name: &str, source: &str) -> Vec<String> {
    match file_name {
        "pyproject.toml" => source.parse().map(|project| from_pyproject(&project)).unwrap_or_default(),
        "setup.cfg" => from_setup_cfg(source),
        _ => from_setup_py(source),
    }
}

fn from_pyproject(project: &Value) -> Vec<String> {
    let at = |path: &str| path.split('.').try_fold(project.get("tool")?, |table, key| table.get(key));
    let strings = |path: &str| -> Vec<String> {
        let items =
            at(path).map_or(&[][..], |value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
        items.iter().filter_map(Value::as_str).map(str::to_owned).collect()
    };
    let entries = |path: &str| {
        at(path).and_then(Value::as_table).into_iter().flatten().filter_map(|(k, v)| Some((k.as_str(), v.as_str()?)))
    };
    let mut roots: Vec<String> =
        entries("setuptools.package-dir").filter_map(|(name, folder)| root_of(name, folder)).collect();
    let plain = [
        "setuptools.packages.find.where",
        "uv.build-backend.module-root",
        "pdm.build.package-dir",
        "maturin.python-source",
    ];
    roots.extend(plain.into_iter().flat_map(strings));
    let poetry = at("poetry.packages").and_then(Value::as_array).into_iter().flatten();
    roots.extend(poetry.filter_map(|package| package.get("from")?.as_str()).map(str::to_owned));
    for table in ["hatch.build", "hatch.build.targets.wheel"] {
        let sources = format!("{table}.sources");
        roots.extend(strings(&sources));
        roots.extend(entries(&sources).filter_map(|(folder, name)| root_of(name, folder)));
        let packages = strings(&format!("{table}.packages"));
        let parents = packages.iter().filter_map(|package| package.trim_end_matches('/').rsplit_once('/'));
        roots.extend(parents.map(|(parent, _)| parent.to_owned()));
    }
    // The project's own folder is the default root, so naming it adds nothing.
    roots.retain(|root| !matches!(root.as_str(), "" | "." | "./"));
    roots
}

pub(crate) fn read_setup_cfg(source: &str) -> Option<Ini> {
    let options = ParseOption {
        enabled_quote: false,
        enabled_escape: false,
        enabled_indented_mutiline_value: true,
        ..ParseOption::default()
    };
    Ini::load_from_str_opt(&source.replace("\r\n", "\n"), options).ok()
}

fn from_setup_cfg(source: &str) -> Vec<String> {
    let Some(settings) = read_setup_cfg(source) else { return Vec::new() };
    let mappings = settings.get_from(Some("options"), "package_dir").unwrap_or_default().lines();
    let pairs = mappings.filter_map(|line| line.split_once('='));
    let mapped = pairs.filter_map(|(name, folder)| root_of(name.trim(), folder.trim()));
    let searched = settings.get_from(Some("options.packages.find"), "where").map(|folder| folder.trim().to_owned());
    mapped.chain(searched).filter(|root| root != "." && !root.is_empty()).collect()
}

fn from_setup_py(source: &str) -> Vec<String> {
    let mut roots = Vec::new();
    let Some(tree) = parse(source) else { return roots };
    walk(tree.root_node(), |node, _| {
        let field = |node: tree_sitter::Node, name| {
            node.child_by_field_name(name).map(|part| text(part, source).trim_matches(['"', '\'']))
        };
        if node.kind() == "keyword_argument" && field(node, "name") == Some("package_dir") {
            let pairs = node.child_by_field_name("value").map(children).unwrap_or_default();
            roots.extend(pairs.into_iter().filter_map(|pair| root_of(field(pair, "key")?, field(pair, "value")?)));
        }
        true
    });
    roots
}

/// Returns the import root, given that the package `name` is in `folder`. The empty name stands for all packages.
fn root_of(name: &str, folder: &str) -> Option<String> {
    let root = folder.trim_end_matches('/').strip_suffix(&name.replace('.', "/"))?;
    (name.is_empty() || root.ends_with('/')).then(|| root.trim_end_matches('/').to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tool_names_its_root() {
        for (file, source) in [
            ("pyproject.toml", "[tool.setuptools]\npackage-dir = {\"\" = \"code\"}"),
            ("pyproject.toml", "[tool.setuptools.package-dir]\n\"acme.tax\" = \"code/acme/tax\""),
            ("pyproject.toml", "[tool.setuptools.packages.find]\nwhere = [\"code\"]"),
            ("pyproject.toml", "[tool.poetry]\npackages = [{include = \"acme\", from = \"code\"}]"),
            ("pyproject.toml", "[tool.hatch.build.targets.wheel]\npackages = [\"code/acme\"]"),
            ("pyproject.toml", "[tool.hatch.build]\nsources = [\"code\"]"),
            ("pyproject.toml", "[tool.uv.build-backend]\nmodule-root = \"code\""),
            ("setup.cfg", "[options]\npackage_dir =\n    = code\npackages = find:\n"),
            ("setup.cfg", "[options.packages.find]\nwhere = code\n"),
            ("setup.py", "setup(name='a', package_dir={'': 'code'})"),
        ] {
            assert_eq!(import_roots(file, source), ["code"], "{source}");
            assert_eq!(import_roots(file, &source.replace('\n', "\r\n")), ["code"], "{source}");
        }
    }

    #[test]
    fn damaged_settings_name_nothing() {
        assert_eq!(import_roots("pyproject.toml", "[tool.poetry\npackages ="), [""; 0]);
    }
}
