//! Reads a Node.js package's manifest, code style and commands.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use testcraft_domain::RepoPath;

use super::dialect::Dialect;
use super::imports::{Symbol, split_imports};
use super::project::{Project, is_test, most_common};
use super::side::Tools;
use super::text::{found, indentation, pattern};

const USUAL_WIDTH: usize = 100;
const MAX_SAMPLES: usize = 40;

/// A folder with a `package.json`.
pub(super) struct Package<'a> {
    pub(super) folder: RepoPath,
    pub(super) sources: Vec<&'a RepoPath>,
    pub(super) scripts: BTreeMap<String, String>,
    /// Its dependencies, with those of the packages above it.
    pub(super) declared: BTreeSet<String>,
    /// npm, pnpm, yarn or bun.
    pub(super) manager: &'static str,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Manifest {
    scripts: BTreeMap<String, String>,
    dependencies: BTreeMap<String, String>,
    dev_dependencies: BTreeMap<String, String>,
}

impl<'a> Package<'a> {
    pub(super) fn around(project: &'a Project, file: &RepoPath) -> Self {
        let folder = project.home(&file.parent(), &["package.json"]).unwrap_or_default();
        let read = |folder: &RepoPath| {
            serde_json::from_str::<Manifest>(&project.text(&folder.child("package.json"))).unwrap_or_default()
        };
        let names = |manifest: Manifest| manifest.dependencies.into_keys().chain(manifest.dev_dependencies.into_keys());
        let locks = [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn"), ("bun.lock", "bun")];
        let manager =
            locks.iter().find(|(lock, _)| project.home(&folder, &[lock]).is_some()).map_or("npm", |(_, name)| name);
        Self {
            sources: project.sources(&folder, false),
            scripts: read(&folder).scripts,
            declared: folder.ancestors().flat_map(|folder| names(read(&folder))).collect(),
            manager,
            folder,
        }
    }

    /// The style of `example` and of the files around it.
    pub(super) fn dialect(&self, project: &Project, example: &RepoPath) -> Dialect {
        let others = self.sources.iter().copied().filter(|path| !is_test(path) && path.is_within(&example.parent()));
        let samples: Vec<&RepoPath> = [example].into_iter().chain(others).take(MAX_SAMPLES).collect();
        let text: String = samples.iter().map(|path| project.text(path)).collect();
        let import = pattern(r#"(?:from |require\()(['"])([^'"\n]+)['"]\)?(;?)"#);
        // Migrations often import nothing.
        let text = match import.is_match(&text) {
            true => text,
            false => self.sources.iter().take(MAX_SAMPLES).map(|path| project.text(path)).collect(),
        };
        let imports: Vec<_> = import.captures_iter(&text).map(|found| found.extract::<3>().1).collect();
        let extension = example.name().rsplit('.').next().unwrap_or_default();
        let is_typed = extension.contains("ts");
        let is_commonjs = !is_typed && !pattern("^(import|export) ").is_match(&project.text(example));
        let is_script = |from: &&str| from.starts_with('.') && !pattern(r"\.(s?css|json|svg|png)$").is_match(from);
        let ending =
            |from: &str| [".js", ".ts", ".tsx", ".jsx"].into_iter().find(|end| from.ends_with(end)).unwrap_or("");
        let needs_ending = !is_commonjs
            && project.text(&self.folder.child("package.json")).contains("\"module\"")
            && !extension.ends_with('x');
        let endings = imports.iter().map(|[_, from, _]| *from).filter(is_script).map(ending);
        let opened = text
            .lines()
            .zip(text.lines().skip(1))
            .filter(|(line, _)| line.ends_with(['{', '(']) && indentation(line).is_empty());
        let settings = [".prettierrc", ".prettierrc.json", "prettier.config.js", "biome.json"]
            .map(|name| project.text(&self.folder.child(name)));
        Dialect {
            is_python: false,
            is_typed,
            is_commonjs,
            quote: most_common(imports.iter().filter_map(|[quote, ..]| quote.chars().next())).unwrap_or('\''),
            has_semicolons: most_common(imports.iter().map(|[.., end]| !end.is_empty())).unwrap_or(true),
            unit: most_common(opened.map(|(_, next)| indentation(next)).filter(|margin| !margin.is_empty()))
                .unwrap_or("  ")
                .into(),
            width: found(r"(?:printWidth|lineWidth)\W+([6-9]\d|1\d\d)\b", &settings.concat())
                .and_then(|width| width.parse().ok())
                .unwrap_or(USUAL_WIDTH),
            extension: extension.trim_end_matches('x').into(),
            import_ending: most_common(endings).unwrap_or(if needs_ending { ".js" } else { "" }).into(),
            import_root: RepoPath::root(),
        }
    }

    /// vitest, jest, mocha, or Node's own.
    pub(super) fn runner(&self) -> &'static str {
        let script = self.scripts.get("test").map_or("", String::as_str);
        let known = || ["vitest", "jest", "mocha"].into_iter();
        let named = known().find(|name| script.contains(name)).or(script.contains("--test").then_some("node"));
        named.or_else(|| known().find(|name| self.declared.contains(*name))).unwrap_or("node")
    }

    pub(super) fn test_symbols(&self) -> Vec<Symbol> {
        let hooks = "afterEach, beforeEach, describe, it";
        let imports = match self.runner() {
            "vitest" => format!("import {{ {hooks}, afterAll, beforeAll, expect, vi }} from 'vitest';\n"),
            "node" => format!("import {{ {hooks}, after, before, mock }} from 'node:test';\n"),
            "jest" if self.declared.contains("@jest/globals") => {
                format!("import {{ {hooks}, afterAll, beforeAll, expect, jest }} from '@jest/globals';\n")
            }
            _ => String::new(),
        };
        split_imports(&format!("{imports}import assert from 'node:assert/strict';"), false).1
    }

    pub(super) fn tools(&self, dialect: &Dialect) -> Tools {
        let (manager, has) = (self.manager, |name: &str| self.declared.contains(name));
        let script = |names: &[&str]| {
            names.iter().find(|name| self.scripts.contains_key(**name)).map(|name| format!("{manager} run {name}"))
        };
        let has_test_script = self.scripts.get("test").is_some_and(|script| !script.contains("no test specified"));
        let (test_all, test_files) = match self.runner() {
            _ if has_test_script => (format!("{manager} run test"), if manager == "npm" { " --" } else { "" }),
            "node" if dialect.is_typed && has("tsx") => ("npx --no-install tsx --test".into(), ""),
            "node" => ("node --test".into(), ""),
            runner => (format!("npx --no-install {runner}"), ""),
        };
        let build = script(&["build", "build:ts"]);
        let is_unchecked = dialect.is_typed
            && has("typescript")
            && !self.scripts.iter().any(|(name, script)| name.starts_with("build") && script.contains("tsc"));
        let formatters = [("prettier", "prettier --write"), ("@biomejs/biome", "biome format --write")];
        Tools {
            declared: self.declared.clone(),
            install: format!("{manager} {}", if manager == "npm" { "install" } else { "add" }),
            requirements: None,
            test_files: format!("{test_all}{test_files}"),
            test_all,
            check_types: script(&["typecheck", "type-check"])
                .or(is_unchecked.then(|| "npx --no-install tsc --noEmit".into())),
            build,
            format_files: formatters
                .iter()
                .find(|(name, _)| has(name))
                .map(|(_, command)| format!("npx --no-install {command}")),
        }
    }
}
