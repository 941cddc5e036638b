//! Reads the workspace members, packages and entry points that a manifest names. An unreadable manifest names none.

use serde_json::Value;

use crate::packaging::read_setup_cfg;
use crate::{children, parse, text, walk};

/// The keys of `pyproject.toml` that name packages, or a distribution that usually has its package's name.
const PYTHON_PACKAGES: [&str; 9] = [
    "/project/name",
    "/tool/poetry/name",
    "/tool/poetry/packages",
    "/tool/setuptools/packages",
    "/tool/hatch/build/packages",
    "/tool/hatch/build/targets/wheel/packages",
    "/tool/flit/module/name",
    "/tool/uv/build-backend/module-name",
    "/tool/pdm/build/includes",
];
/// Build output folders. An entry point may be in one, but its source is not.
const BUILD_OUTPUT: [&str; 2] = ["dist", "build"];

/// The members and folders that one manifest names, relative to its folder.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Declarations {
    /// Globs of a workspace's members. One that starts with `!` excludes members.
    pub(crate) members: Vec<String>,
    /// The folders of its packages and entry points. An entry point at the top level is listed itself.
    pub(crate) folders: Vec<String>,
}

pub(crate) fn declarations(file_name: &str, source: &str) -> Declarations {
    let json = || serde_json::from_str::<Value>(source).unwrap_or_default();
    let at = |value: &Value, pointer: &str| value.pointer(pointer).map(strings).unwrap_or_default();
    let (members, folders) = match file_name {
        "package.json" => {
            let package = json();
            let entries = ["/main", "/bin", "/exports"].into_iter().flat_map(|pointer| at(&package, pointer));
            let folders =
                entries.filter_map(|entry| Some(entry.trim_start_matches("./").split('/').next()?.to_owned()));
            let members = package["workspaces"].get("packages").unwrap_or(&package["workspaces"]);
            (strings(members), folders.filter(|folder| !BUILD_OUTPUT.contains(&&**folder)).collect())
        }
        "lerna.json" => (at(&json(), "/packages"), Vec::new()),
        "pnpm-workspace.yaml" => (at(&serde_saphyr::from_str(source).unwrap_or_default(), "/packages"), Vec::new()),
        "go.work" => {
            let words = source.lines().flat_map(|line| line.split("//").next().unwrap_or_default().split_whitespace());
            let folders = words.map(|word| word.trim_matches('"')).filter(|word| word.starts_with("./"));
            (folders.map(str::to_owned).collect(), Vec::new())
        }
        "pyproject.toml" => {
            let project: Value = toml::from_str(source).unwrap_or_default();
            let taken_back = at(&project, "/tool/uv/workspace/exclude").into_iter().map(|glob| format!("!{glob}"));
            let members = at(&project, "/tool/uv/workspace/members").into_iter().chain(taken_back);
            (members.collect(), as_folders(PYTHON_PACKAGES.iter().flat_map(|pointer| at(&project, pointer))))
        }
        "setup.cfg" => {
            let settings = read_setup_cfg(source).unwrap_or_default();
            let keys = [("metadata", "name"), ("options", "packages"), ("options.packages.find", "include")];
            let values = keys.into_iter().filter_map(|(section, key)| settings.get_from(Some(section), key));
            (Vec::new(), as_folders(values.flat_map(|value| value.split([',', '\n'])).map(str::to_owned)))
        }
        "setup.py" => (Vec::new(), as_folders(from_setup_py(source).into_iter())),
        _ => Default::default(),
    };
    Declarations { members, folders }
}

/// Returns all strings within the value, except those under keys that do not name packages, such as `exclude`.
fn strings(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(table) => {
            let wanted =
                table.iter().filter(|(key, _)| !matches!(key.as_str(), "exclude" | "where" | "from" | "format"));
            wanted.flat_map(|(_, value)| strings(value)).collect()
        }
        _ => Vec::new(),
    }
}

/// Converts package names such as `shop`, `shop.cart` and `shop*` to folders.
fn as_folders(packages: impl Iterator<Item = String>) -> Vec<String> {
    let folders = packages.map(|package| package.trim().trim_end_matches(['*', '.', '/']).replace('.', "/"));
    folders.filter(|folder| !folder.is_empty()).collect()
}

fn from_setup_py(source: &str) -> Vec<String> {
    let mut names = Vec::new();
    let Some(tree) = parse(source) else { return names };
    walk(tree.root_node(), |node, _| {
        let keyword = node.child_by_field_name("name").filter(|_| node.kind() == "keyword_argument");
        let is_wanted = keyword.is_some_and(|keyword| matches!(text(keyword, source), "name" | "packages" | "include"));
        if let Some(value) = node.child_by_field_name("value").filter(|_| is_wanted) {
            let items = if matches!(value.kind(), "list" | "tuple") { children(value) } else { vec![value] };
            let literals = items.into_iter().filter(|item| item.kind() == "string");
            names.extend(literals.map(|item| text(item, source).trim_matches(['"', '\'']).to_owned()));
        }
        true
    });
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tool_names_its_members() {
        for (file, source, expected) in [
            ("package.json", r#"{"workspaces": ["docs"]}"#, "docs"),
            ("package.json", r#"{"workspaces": {"packages": ["docs"], "nohoist": ["**"]}}"#, "docs"),
            ("lerna.json", r#"{"packages": ["docs"]}"#, "docs"),
            ("pnpm-workspace.yaml", "packages:\r\n  - 'docs' # the site\r\n", "docs"),
            ("go.work", "go 1.22\n\nuse (\n\t./docs // ./old\n)\n", "./docs"),
            ("pyproject.toml", "[tool.uv.workspace]\nmembers = [\"docs\"]", "docs"),
        ] {
            assert_eq!(declarations(file, source).members, [expected], "{source}");
        }
    }

    #[test]
    fn each_tool_names_its_packages() {
        for (file, source) in [
            (
                "package.json",
                r#"{"main": "dist/a.js", "exports": {".": {"import": "./docs/a.js"}}, "files": ["examples"]}"#,
            ),
            ("pyproject.toml", "[project]\nname = \"docs\""),
            (
                "pyproject.toml",
                "[tool.setuptools.packages.find]\ninclude = [\"docs*\", \"*\"]\nexclude = [\"examples\"]",
            ),
            ("pyproject.toml", "[tool.poetry]\npackages = [{include = \"docs\", from = \"code\"}]"),
            ("setup.cfg", "[options]\npackages =\n    docs\n"),
            ("setup.py", "setup(packages=find_packages(include=['docs'], exclude=['examples']))"),
        ] {
            assert_eq!(declarations(file, source).folders, ["docs"], "{source}");
        }
        assert_eq!(declarations("pyproject.toml", "[project\nname ="), Declarations::default());
    }
}
