//! Finds what JavaScript and TypeScript import, as TypeScript's `bundler` resolution does.

use std::collections::HashMap;

use serde_json::Value;

use super::locator::{Located, Paths, below, joined, upwards};
use crate::codebase::{Codebase, File};

const TYPED: [&str; 3] = [".ts", ".tsx", ".d.ts"];
const PLAIN: [&str; 8] = [".js", ".jsx", ".mjs", ".cjs", ".json", ".mts", ".cts", ".vue"];
/// What a build makes, and what it is made from.
const COMPILED: [(&str, &[&str]); 5] = [
    (".js", &TYPED),
    (".jsx", &[".tsx"]),
    (".mjs", &[".mts", ".d.mts"]),
    (".cjs", &[".cts", ".d.cts"]),
    (".d.ts", &[".ts", ".tsx"]),
];
const OUTPUTS: [&str; 5] = ["dist", "build", "lib", "out", "esm"];
const CONDITIONS: [&str; 8] = ["source", "development", "types", "import", "module", "node", "require", "default"];
const DEPENDENCIES: [&str; 4] = ["dependencies", "devDependencies", "peerDependencies", "optionalDependencies"];
const NODE_MODULES: &str = "assert async_hooks buffer child_process cluster console constants crypto dgram \
    diagnostics_channel dns domain events fs http http2 https inspector module net os path perf_hooks process punycode \
    querystring readline repl stream string_decoder timers tls tty url util v8 vm wasi worker_threads zlib";
const MAX_SETTINGS_FOLLOWED: usize = 16;

/// The project's `package.json` files and path aliases.
pub(super) struct Packages<'a> {
    /// Each `package.json` by its folder.
    manifests: HashMap<&'a str, Value>,
    homes: HashMap<String, Vec<&'a str>>,
    /// By the folder of a `tsconfig.json`.
    aliases: HashMap<&'a str, Aliases>,
}

#[derive(Default)]
struct Aliases {
    base: Option<String>,
    /// The folder that they are written in, and `paths`.
    paths: Option<(String, Value)>,
}

impl<'a> Packages<'a> {
    pub(super) fn new(codebase: &'a Codebase) -> Self {
        let json = |file: &File| jsonc_parser::parse_to_serde_value::<Value>(&file.text, &Default::default()).ok();
        let files = codebase.files.values().filter(|file| file.path.name().ends_with(".json") && !file.text.is_empty());
        let mut packages = Self { manifests: HashMap::new(), homes: HashMap::new(), aliases: HashMap::new() };
        let mut settings = HashMap::new();
        for (file, value) in files.filter_map(|file| Some((file, json(file)?))) {
            if file.path.name() == "package.json" {
                if let Some(name) = value["name"].as_str() {
                    packages.homes.entry(name.into()).or_default().push(file.folder());
                }
                packages.manifests.insert(file.folder(), value);
            } else {
                settings.insert(file.path.as_str(), (file, value));
            }
        }
        for name in ["jsconfig.json", "tsconfig.json"] {
            for (file, _) in settings.values().filter(|(file, _)| file.path.name() == name) {
                let aliases = packages.aliases_of(file.path.as_str(), &settings);
                packages.aliases.insert(file.folder(), aliases);
            }
        }
        packages
    }

    /// A tsconfig's own aliases, or else those that it extends, or else those of the projects that it refers to.
    fn aliases_of(&self, path: &str, settings: &HashMap<&str, (&File, Value)>) -> Aliases {
        let (mut aliases, mut waiting) = (Aliases::default(), vec![path.to_owned()]);
        for _ in 0..MAX_SETTINGS_FOLLOWED {
            let Some(path) = waiting.pop() else { break };
            let found = ["", ".json", "/tsconfig.json"]
                .iter()
                .find_map(|ending| settings.get(format!("{path}{ending}").as_str()));
            let Some((file, config)) = found else { continue };
            let options = &config["compilerOptions"];
            aliases.base = aliases.base.or_else(|| joined(file.folder(), options["baseUrl"].as_str()?));
            if aliases.paths.is_none() && options["paths"].is_object() {
                aliases.paths = Some((file.folder().to_owned(), options["paths"].clone()));
            }
            let references = config["references"].as_array().into_iter().flatten();
            let referred = references.filter_map(|reference| reference["path"].as_str());
            let beside =
                referred.filter(|path| path.ends_with(".json")).rev().filter_map(|path| joined(file.folder(), path));
            waiting.extend(beside.chain(strings(&config["extends"]).filter_map(|named| {
                let (package, rest) = split_package(named);
                match self.homes.get(package).and_then(|homes| homes.first()) {
                    Some(home) => joined(home, rest),
                    None => joined(file.folder(), named),
                }
            })));
        }
        aliases
    }

    pub(super) fn locate(&self, paths: &Paths<'a>, file: &File, written: &str) -> Located<'a> {
        let specifier = written.split('?').next().unwrap_or_default();
        let probe = |folder: &str, path: &str| {
            joined(folder, path).map(|path| self.candidates(file, &path)).unwrap_or_default()
        };
        if matches!(specifier, "." | "..") || specifier.starts_with("./") || specifier.starts_with("../") {
            let mut tried = probe(file.folder(), specifier);
            if specifier.ends_with(['/', '.']) {
                let folder = joined(file.folder(), specifier).unwrap_or_default();
                tried.retain(|path| below(path, &folder).is_some());
            }
            let is_foreign = tried.is_empty() || specifier.contains("node_modules/");
            return if is_foreign { Located::Unknown } else { paths.first_of(tried) };
        }
        let (package, rest) = split_package(specifier);
        let manifests = || upwards(file.folder()).filter_map(|folder| Some((folder, self.manifests.get(folder)?)));
        let aliases = upwards(file.folder()).find_map(|folder| self.aliases.get(folder));
        let (mut tried, mut is_ours) = (Vec::new(), false);
        let base = aliases.and_then(|aliases| aliases.base.as_deref());
        if let Some((folder, table)) = aliases.and_then(|aliases| aliases.paths.as_ref()) {
            let (pattern, targets) = mapped(table, specifier).unwrap_or_default();
            is_ours |= pattern != "*" && targets.iter().any(|target| !target.contains("node_modules"));
            tried.extend(targets.iter().flat_map(|target| probe(base.unwrap_or(folder), target)));
        }
        tried.extend(base.into_iter().flat_map(|base| probe(base, specifier)));
        if let Some((folder, (_, targets))) =
            manifests().next().and_then(|(folder, manifest)| Some((folder, mapped(&manifest["imports"], specifier)?)))
        {
            is_ours |= targets.iter().any(|target| target.starts_with('.'));
            tried.extend(
                targets.iter().flat_map(|target| with_sources(target)).flat_map(|target| probe(folder, &target)),
            );
        }
        let homes = self.homes.get(package).into_iter().flatten();
        let home = homes.min_by_key(|home| (below(file.folder(), home).is_none(), home.len()));
        let in_workspace = home
            .into_iter()
            .flat_map(|home| self.entries(home, rest).into_iter().flat_map(|entry| probe(home, &entry)));
        let is_declared = manifests().any(|(_, manifest)| {
            DEPENDENCIES.iter().any(|list| {
                [package, &format!("@types/{package}")].iter().any(|name| manifest[list].get(name).is_some())
            })
        });
        let is_standard = specifier.contains(':') || NODE_MODULES.split_whitespace().any(|name| name == package);
        tried.extend(in_workspace.filter(|_| !is_standard));
        match paths.first_of(tried) {
            Located::Missing(tried) if paths.was_deleted(&tried) => Located::Missing(tried),
            Located::Missing(_) if is_standard || (is_declared && home.is_none()) => Located::External,
            Located::Missing(tried) if is_ours => Located::Missing(tried),
            Located::Missing(_) if home.is_some() || !is_package_name(package) => Located::Unknown,
            Located::Missing(_) => Located::Undeclared,
            found => found,
        }
    }

    /// Where a package of this repository keeps `package/rest`.
    fn entries(&self, home: &str, rest: &str) -> Vec<String> {
        let manifest = self.manifests.get(home).unwrap_or(&Value::Null);
        let named = if rest.is_empty() { ".".to_owned() } else { format!("./{rest}") };
        let exported = match mapped(&manifest["exports"], &named) {
            Some((_, targets)) => targets,
            None if rest.is_empty() => {
                let fields = ["exports", "source", "types", "module", "main"];
                fields.iter().flat_map(|field| conditional(&manifest[field])).map(str::to_owned).collect()
            }
            None => Vec::new(),
        };
        exported.iter().flat_map(|entry| with_sources(entry)).chain([rest.to_owned(), format!("src/{rest}")]).collect()
    }

    /// The files that a path may mean, the likeliest first.
    fn candidates(&self, importer: &File, path: &str) -> Vec<String> {
        let as_file = |path: &str| -> Vec<String> {
            let compiled = COMPILED.iter().filter_map(|(made, from)| Some((path.strip_suffix(made)?, *from)));
            let sources = compiled.flat_map(|(stem, from)| from.iter().map(move |ending| format!("{stem}{ending}")));
            let with = |endings: &'static [&str]| endings.iter().map(|ending| format!("{path}{ending}"));
            match importer.is_typescript() {
                true => sources.chain([path.to_owned()]).chain(with(&TYPED)).chain(with(&PLAIN)).collect(),
                false => [path.to_owned()].into_iter().chain(with(&PLAIN)).chain(sources).chain(with(&TYPED)).collect(),
            }
        };
        let manifest = self.manifests.get(path).unwrap_or(&Value::Null);
        let fields: &[&str] = if importer.is_typescript() { &["types", "typings", "main"] } else { &["main"] };
        let inside = fields
            .iter()
            .filter_map(|field| manifest[field].as_str())
            .chain(["index"])
            .filter_map(|entry| joined(path, entry));
        as_file(path).into_iter().chain(inside.flat_map(|entry| as_file(&entry))).collect()
    }
}

/// The source that a built file is likely made from, and the file itself.
fn with_sources(entry: &str) -> Vec<String> {
    let parts: Vec<&str> = entry.split('/').filter(|part| *part != ".").collect();
    let outputs = parts.iter().take_while(|part| OUTPUTS.contains(part) || matches!(**part, "cjs" | "types")).count();
    let stem = parts[outputs..].join("/");
    let stem = [".d.ts", ".d.mts", ".d.cts", ".js", ".mjs", ".cjs"].iter().find_map(|ending| stem.strip_suffix(ending));
    stem.filter(|_| outputs > 0).map(|stem| format!("src/{stem}")).into_iter().chain([entry.to_owned()]).collect()
}

/// The best pattern of a table such as `paths` or `exports`, and its targets with the star filled in.
fn mapped<'t>(table: &'t Value, specifier: &str) -> Option<(&'t str, Vec<String>)> {
    let matches = table.as_object()?.iter().filter_map(|(pattern, targets)| match pattern.split_once('*') {
        Some((start, end)) => Some((start.len(), pattern, specifier.strip_prefix(start)?.strip_suffix(end)?, targets)),
        None => (pattern == specifier).then_some((usize::MAX, pattern, "", targets)),
    });
    let (_, pattern, star, targets) = matches.max_by_key(|(length, ..)| *length)?;
    Some((pattern, conditional(targets).into_iter().map(|target| target.replace('*', star)).collect()))
}

fn conditional(targets: &Value) -> Vec<&str> {
    match targets {
        Value::Array(all) => all.iter().flat_map(conditional).collect(),
        Value::Object(all) => {
            CONDITIONS.iter().filter_map(|condition| all.get(*condition)).flat_map(conditional).collect()
        }
        _ => targets.as_str().into_iter().collect(),
    }
}

fn strings(value: &Value) -> impl Iterator<Item = &str> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter_map(Value::as_str)
}

/// The package's name, and the path within it.
pub(crate) fn split_package(specifier: &str) -> (&str, &str) {
    let slash = specifier.match_indices('/').nth(usize::from(specifier.starts_with('@')));
    slash.map_or((specifier, ""), |(at, _)| (&specifier[..at], &specifier[at + 1..]))
}

/// Whether npm allows the name. Anything else is a bundler's alias.
fn is_package_name(name: &str) -> bool {
    name.trim_start_matches('@').starts_with(|first: char| first.is_ascii_alphanumeric())
}
