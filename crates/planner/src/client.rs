//! Reads how a React application is put together.

use serde_json::json;
use testcraft_domain::RepoPath;
use testcraft_feature::specification::Specification;
use testcraft_map::model::{Component, Export, ExportKind, Location};

use super::Refusal;
use super::editor::Change;
use super::imports::{Origin, Symbol, split_imports};
use super::package::Package;
use super::project::{Project, is_test, most_common};
use super::render::Renderer;
use super::side::{Side, TestHome, TestPlace};
use super::text::{found, indentation, last_line_matching, pattern};
use super::words::{is_among, kebab, pascal};

/// The React application that a feature is added to.
pub(super) struct Client {
    pub(super) side: Side,
    /// The file that renders the application.
    entry: RepoPath,
    sources: Vec<RepoPath>,
    pub(super) can_test: bool,
}

impl Client {
    pub(super) fn find(project: &Project, specification: &Specification) -> Result<Self, Refusal> {
        let within = specification.project.client.clone().unwrap_or_default();
        let renders = |path: &&RepoPath| {
            path.is_within(&within)
                && !is_test(path)
                && project.imports(path, "react-dom")
                && pattern(r"\.render\(|hydrateRoot\(").is_match(&project.text(path))
        };
        let mut entries = project.map.files.keys().filter(renders);
        let entry =
            entries.next().ok_or_else(|| Refusal(format!("no file in {within} renders a React application")))?;
        let package = Package::around(project, entry);
        if let Some(other) = entries.find(|other| !package.sources.contains(other)) {
            return Err(Refusal(format!(
                "there are React applications in {entry} and {other}; name the folder of one in `project.client`"
            )));
        }
        let mut dialect = package.dialect(project, entry);
        dialect.is_commonjs = false;
        let router = ["react-router-dom", "react-router"].into_iter().find(|name| package.declared.contains(*name));
        let mut names = include_str!("../templates/react/names.txt").to_owned();
        if let Some(from) = router {
            names += &format!("import {{ Link, MemoryRouter, Navigate, useNavigate, useParams }} from '{from}';");
        }
        let mut symbols = split_imports(&names, false).1;
        let is_hook_or_class = |name: &str| name.starts_with(char::is_uppercase) || pattern("^use[A-Z]").is_match(name);
        let is_usable = |export: &Export| export.kind != ExportKind::Value && is_hook_or_class(&export.name);
        symbols.extend(project.symbols(&package.sources, is_usable));
        let testing = "import { act, cleanup, fireEvent, render, screen, waitFor } from '@testing-library/react';";
        let test_symbols = [package.test_symbols(), split_imports(testing, false).1].concat();
        let contexts = || specification.contexts.names().map(context_name);
        let setting = r"\b((?:import\.meta|process)\.env\.\w*(?:API|BACKEND|SERVER)\w*(?:URL|ORIGIN|HOST))\b";
        let globals = json!({
            "hooks": contexts().chain(router.map(|_| "Navigate".into())).collect::<Vec<_>>(),
            "providers": router.map(|_| "MemoryRouter".into()).into_iter().chain(contexts().map(|name| name + "Provider")).collect::<Vec<String>>(),
            "base_url": package.sources.iter().find_map(|path| found(setting, &project.text(path))),
            "mocker": if package.runner() == "jest" { "jest" } else { "vi" },
        });
        Ok(Self {
            entry: entry.clone(),
            sources: package.sources.iter().filter(|path| !is_test(path)).map(|path| (*path).clone()).collect(),
            can_test: is_among(package.runner(), "vitest jest") && package.declared.contains("@testing-library/react"),
            side: Side {
                folder: package.folder.clone(),
                tools: package.tools(&dialect),
                tests: TestHome::of_scripts(&package.sources, TestPlace::Beside),
                renderer: Renderer::new(dialect, &globals)?,
                symbols,
                test_symbols,
                own_packages: Vec::new(),
            },
        })
    }

    /// The project's folder that has one of these names, or else a new folder with the first name.
    pub(super) fn folder(&self, names: &str) -> RepoPath {
        let home = self.entry.parent();
        let is_named_so = |folder: &RepoPath| folder.is_within(&home) && is_among(folder.name(), names);
        let folders = self.sources.iter().filter_map(|path| path.parent().ancestors().find(is_named_so));
        most_common(folders).unwrap_or_else(|| home.child(names.split(' ').next().unwrap_or_default()))
    }

    pub(super) fn component_path(&self, project: &Project, folders: &str, name: &str) -> RepoPath {
        let components = project.map.components.iter().filter(|component| {
            self.sources.contains(&component.at.file) && component.at.file.parent() != self.entry.parent()
        });
        let is_named_alike = |component: &Component| [&component.name, "index"].contains(&component.at.file.stem());
        let is_capitalised = most_common(components.map(is_named_alike)).unwrap_or(true);
        let extension = self.entry.name().rsplit('.').next().unwrap_or_default();
        self.folder(folders).child(&format!("{}.{extension}", if is_capitalised { name.into() } else { kebab(name) }))
    }

    /// Wraps what the entry file renders in the providers, with the first one outermost.
    pub(super) fn providing(&self, project: &Project, providers: &[String]) -> Option<(RepoPath, Change)> {
        let text = project.text(&self.entry);
        let last = |element: &str| {
            let (number, line) = last_line_matching(element, &text)?;
            Some((number, line, pattern(element).find(line)?.as_str()))
        };
        let (line, whole, old) =
            last(r"<(?:App|Root|RouterProvider)\b[^<>]*/>").or_else(|| last(r"<[A-Z][\w.]*\b[^<>]*/>"))?;
        let wrap = |inner: String, name: &String| match whole.trim().trim_end_matches(',') == old {
            true => {
                let (margin, unit) = (indentation(whole), &self.side.dialect().unit);
                format!("<{name}>\n{margin}{unit}{}\n{margin}</{name}>", inner.replace('\n', &format!("\n{unit}")))
            }
            false => format!("<{name}>{inner}</{name}>"),
        };
        let new = providers.iter().rev().fold(old.to_owned(), wrap);
        Some((self.entry.clone(), Change::Replace { line, old: old.into(), new }))
    }

    /// Adds a page to React Router's table.
    pub(super) fn routing(&self, project: &Project, route: &str, page: &str) -> Option<(RepoPath, Change)> {
        let (route, dialect) = (pattern(r"\{(\w+)\}").replace_all(route, ":$1"), self.side.dialect());
        let table = r"^\s*</Routes>|create(Browser|Hash)Router\(\[\s*$";
        let at = self.sources.iter().filter_map(|file| {
            let (line, _) = last_line_matching(table, &project.text(file))?;
            Some(Location { file: file.clone(), line })
        });
        let at = at.min_by_key(|at| at.file.parts().count())?;
        let text = project.line(&at);
        let margin = format!("{}{}", indentation(&text), dialect.unit);
        let change = match text.contains("</Routes>") {
            true => Change::Before(at.line, format!("{margin}<Route path=\"{route}\" element={{<{page} />}} />")),
            false => {
                Change::After(at.line, format!("{margin}{{ path: {}, element: <{page} /> }},", dialect.string(&route)))
            }
        };
        Some((at.file, change))
    }

    /// Whether the name is a hook of the project, which may need providers that a generated test lacks.
    pub(super) fn is_hook_of_the_project(&self, name: &str) -> bool {
        let is_it = |symbol: &Symbol| symbol.name == name && matches!(symbol.origin, Origin::File(_));
        name.starts_with("use") && self.side.symbols.iter().any(is_it)
    }
}

pub(super) fn context_name(name: &str) -> String {
    let name = pascal(name);
    name.strip_suffix("Context").filter(|rest| !rest.is_empty()).unwrap_or(&name).to_owned()
}
