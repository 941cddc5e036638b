//! Reads which files a JavaScript project excludes from coverage on purpose, as opposed to those that no test loads.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use globset::{GlobBuilder, GlobMatcher};
use regex::Regex;
use serde_json::Value;
use testcraft_domain::{Omission, RepoPath, SuiteRun};

use crate::Launch;

const SETTINGS_FILES: [&str; 6] = [".c8rc", ".c8rc.json", ".nycrc", ".nycrc.json", ".nycrc.yml", ".nycrc.yaml"];
/// Matches extended globs such as `@(js|ts)` and `?(x)`, which globset writes with braces.
static ALTERNATIVES: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"([?@+]?)\(([^()]*)\)").ok());

/// A project's coverage filters. A pattern that cannot be parsed excludes nothing.
#[derive(Default)]
pub(crate) struct CoverageSettings {
    /// What the globs start from, if not the project's folder.
    root: Option<PathBuf>,
    /// Globs of the files to measure, or empty for all files. One that starts with `!` excludes.
    include: Vec<String>,
    /// Globs of the files to exclude. One that starts with `!` includes files again.
    exclude: Vec<String>,
    /// Regular expressions that exclude a file by its absolute path.
    ignored: Vec<String>,
}

impl CoverageSettings {
    /// Reads the settings from the output of `jest --showConfig`.
    pub(crate) fn of_jest(shown: &Value) -> Self {
        let projects = shown["configs"].as_array().map_or(&[][..], Vec::as_slice);
        let ignores = |project: &Value| strings(&project["coveragePathIgnorePatterns"]);
        let mut ignored = projects.first().map(ignores).unwrap_or_default();
        ignored.retain(|pattern| projects.iter().all(|project| ignores(project).contains(pattern)));
        // With several projects, each reads the globs from its own root.
        let include =
            if projects.len() == 1 { strings(&shown["globalConfig"]["collectCoverageFrom"]) } else { Vec::new() };
        Self { root: shown["globalConfig"]["rootDir"].as_str().map(Into::into), include, exclude: Vec::new(), ignored }
    }

    /// Reads the settings that `coverage_settings.mjs` saved.
    pub(crate) fn of_vitest(saved: &Value) -> Self {
        Self { root: saved["root"].as_str().map(Into::into), ..Self::of_table(saved) }
    }

    /// Reads the settings of nyc or c8, and the coverage options in the scripts that `command` runs.
    pub(crate) fn of_script(folder: &Path, package: &Value, command: Vec<String>) -> Self {
        let read = |name: &&str| serde_saphyr::from_str::<Value>(&fs_err::read_to_string(folder.join(name)).ok()?).ok();
        let table = SETTINGS_FILES.iter().find_map(read).or_else(|| package.get("c8").or(package.get("nyc")).cloned());
        let mut settings = Self::of_table(&table.unwrap_or_default());
        let (mut commands, mut seen) = (vec![command], BTreeSet::new());
        while let Some(words) = commands.pop() {
            settings.add_options(&words);
            let names = words.windows(2).filter(|pair| ["npm", "pnpm", "yarn", "run"].contains(&&*pair[0]));
            let scripts = names
                .filter(|pair| seen.insert(pair[1].clone()))
                .filter_map(|pair| package["scripts"][&pair[1]].as_str());
            commands.extend(scripts.filter_map(shlex::split));
        }
        settings
    }

    /// Returns the source files that are missing from the run's coverage because these settings leave them out.
    pub(crate) fn omitted(&self, launch: &Launch, run: &SuiteRun) -> BTreeMap<RepoPath, Omission> {
        let omits = self.matcher(launch.folder());
        let unreported = launch.unreported(run).into_iter();
        unreported.filter_map(|path| Some((path.clone(), omits(&path.under(launch.root))?))).collect()
    }

    fn of_table(table: &Value) -> Self {
        Self { include: strings(&table["include"]), exclude: strings(&table["exclude"]), ..Self::default() }
    }

    fn add_options(&mut self, script: &[String]) {
        let (mut words, mut is_measurer) = (script.iter().map(String::as_str), false);
        while let Some(word) = words.next() {
            let (option, value) = word.split_once('=').map_or((word, None), |(option, value)| (option, Some(value)));
            let globs = match option {
                "--test-coverage-include" => &mut self.include,
                "--test-coverage-exclude" => &mut self.exclude,
                "--include" | "-n" if is_measurer => &mut self.include,
                "--exclude" | "-x" if is_measurer => &mut self.exclude,
                _ => {
                    // The test runner that comes next has options of the same names.
                    let is_runner = ["mocha", "_mocha", "ava", "tap", "tape", "node", "npm", "&&"].contains(&word);
                    is_measurer = matches!(word, "nyc" | "c8") || is_measurer && !is_runner;
                    continue;
                }
            };
            globs.extend(value.or_else(|| words.next()).map(str::to_owned));
        }
    }

    fn matcher(&self, folder: PathBuf) -> impl Fn(&Path) -> Option<Omission> {
        let root = self.root.clone().unwrap_or(folder);
        let compile = |globs: &[String], negated: bool| {
            let chosen = globs.iter().filter(|glob| glob.starts_with('!') == negated);
            Vec::from_iter(chosen.map(|glob| compiled(glob.trim_start_matches('!'), &root)))
        };
        let (included, kept) = (compile(&self.include, false), compile(&self.exclude, true));
        let excluded = [compile(&self.exclude, false), compile(&self.include, true)].concat();
        let ignored = Vec::from_iter(self.ignored.iter().filter_map(|pattern| Regex::new(pattern).ok()));
        move |file| {
            let inside = file.strip_prefix(&root).ok()?;
            // A glob that matches a folder matches everything in it.
            let fits = |glob: &GlobMatcher| inside.ancestors().any(|path| glob.is_match(path));
            let may_fit = |glob: &Option<GlobMatcher>| glob.as_ref().is_none_or(fits);
            let is_named = excluded.iter().flatten().any(|glob| fits_exactly(glob, inside))
                && !kept.iter().any(may_fit)
                || ignored.iter().any(|pattern| pattern.is_match(&file.to_string_lossy()));
            let is_outside = !included.is_empty() && !included.iter().any(may_fit);
            is_named.then_some(Omission::CoverageSettings).or(is_outside.then_some(Omission::NotIncluded))
        }
    }
}

/// Whether an exclusion matches the file. A glob that ends in `*` does not match through folders, or `*` would exclude
/// everything.
fn fits_exactly(glob: &GlobMatcher, file: &Path) -> bool {
    glob.is_match(file) || !glob.glob().glob().ends_with('*') && file.ancestors().any(|folder| glob.is_match(folder))
}

fn compiled(glob: &str, root: &Path) -> Option<GlobMatcher> {
    let relative = glob.strip_prefix(&*root.to_string_lossy()).or(glob.strip_prefix("<rootDir>")).unwrap_or(glob);
    let braced = ALTERNATIVES.as_ref()?.replace_all(relative, |found: &regex::Captures| {
        format!("{{{}{}}}", found[2].replace('|', ","), if &found[1] == "?" { "," } else { "" })
    });
    let plain = braced.trim_start_matches("./").trim_matches('/');
    let glob = GlobBuilder::new(plain).literal_separator(true).empty_alternates(true).build().ok();
    glob.filter(|_| !relative.contains("!(")).map(|glob| glob.compile_matcher())
}

fn strings(value: &Value) -> Vec<String> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(Value::as_str).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn omitted(settings: CoverageSettings) -> Vec<&'static str> {
        let omits = settings.matcher("/a b".into());
        let files = ["main.js", "src/a.ts", "src/old/b.js"];
        files.into_iter().filter(|file| omits(&Path::new("/a b").join(file)).is_some()).collect()
    }

    #[test]
    fn each_tool_leaves_out_what_its_settings_say() {
        let jest = |include: Value, ignored: Value| {
            let project = json!({ "coveragePathIgnorePatterns": ignored });
            let shown = json!({ "configs": [project], "globalConfig": { "collectCoverageFrom": include } });
            omitted(CoverageSettings::of_jest(&shown))
        };
        assert_eq!(jest(json!([]), json!(["/node_modules/"])), [""; 0]);
        assert_eq!(jest(json!([]), json!(["/a b/src/old/"])), ["src/old/b.js"]);
        assert_eq!(jest(json!(["src/**/*.[jt]s?(x)", "!**/old/**"]), json!([])), ["main.js", "src/old/b.js"]);
        let vitest = |saved| omitted(CoverageSettings::of_vitest(&saved));
        assert_eq!(vitest(json!({ "include": ["./src"], "exclude": ["**/*.@(ts|tsx)"] })), ["main.js", "src/a.ts"]);
        assert_eq!(vitest(json!({ "include": ["!(x)/*.js", "src/!(x).ts"], "exclude": ["*"] })), ["main.js"]);
        let script = |package| {
            omitted(CoverageSettings::of_script(Path::new("/nowhere"), &package, vec!["npm".into(), "test".into()]))
        };
        assert_eq!(script(json!({ "nyc": { "exclude": ["src", "!src/a.ts"] } })), ["src/old/b.js"]);
        let scripts =
            json!({ "test": "npm run unit", "unit": "c8 -x main.js mocha --exclude src", "other": "c8 -x src" });
        assert_eq!(script(json!({ "scripts": scripts })), ["main.js"]);
    }
}
