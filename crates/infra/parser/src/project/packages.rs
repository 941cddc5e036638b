//! The Go module or the JavaScript package that a file belongs to, and what runs its tests.

use std::collections::BTreeMap;

use serde_json::Value;
use testcraft_application::{Error, Ports};
use testcraft_domain::{Language, QaProject, RepoPath, RunnerKind};

/// Where JavaScript's tests are kept, if not beside their sources.
pub const TEST_FOLDERS: [&str; 4] = ["__tests__", "test", "tests", "spec"];

/// Remembers the answer for each folder and language.
#[derive(Default)]
pub struct Packages(BTreeMap<(RepoPath, Language), Option<QaProject>>);

impl Packages {
    /// Returns the nearest Go module, or the nearest package that has jest or vitest, whatever its script does. If no
    /// package has either, it returns the nearest one, with the runner `Npm`.
    pub fn around(&mut self, ports: &Ports, file: &RepoPath) -> Result<Option<QaProject>, Error> {
        let key = (file.parent(), Language::of(file));
        if !self.0.contains_key(&key) {
            self.0.insert(key.clone(), find(ports, &key.0, key.1)?);
        }
        Ok(self.0[&key].clone())
    }
}

fn find(ports: &Ports, folder: &RepoPath, language: Language) -> Result<Option<QaProject>, Error> {
    let holding = |name| folder.ancestors().filter(move |above| ports.workspace.exists(&above.child(name)));
    if language == Language::Go {
        return Ok(holding("go.mod").next().map(|folder| QaProject { folder, runner: RunnerKind::Go }));
    }
    for folder in holding("package.json") {
        let package = manifest(ports, &folder.child("package.json"))?;
        let script = package["scripts"]["test"].as_str().unwrap_or_default();
        let is_used = |runner: &RunnerKind| {
            script.contains(runner.name()) || package["devDependencies"].get(runner.name()).is_some()
        };
        let named = runner_of(&package).filter(|runner| *runner != RunnerKind::Npm);
        if let Some(runner) = named.or([RunnerKind::Vitest, RunnerKind::Jest].into_iter().find(is_used)) {
            return Ok(Some(QaProject { folder, runner }));
        }
    }
    Ok(holding("package.json").next().map(|folder| QaProject { folder, runner: RunnerKind::Npm }))
}

/// Reads a `package.json`.
pub fn manifest(ports: &Ports, file: &RepoPath) -> Result<Value, Error> {
    serde_json::from_str(&ports.text(file)?)
        .map_err(|error| Error::BadFile { path: file.to_string(), reason: error.to_string() })
}

/// Returns the package's runner. The test script decides, since a package may depend on one runner and use another. A
/// script that does more than start a runner gets `Npm`.
pub fn runner_of(package: &Value) -> Option<RunnerKind> {
    let script = package["scripts"]["test"].as_str().filter(|script| !script.contains("no test specified"));
    let program =
        script.and_then(|script| script.split_whitespace().find(|word| !word.contains('=') && *word != "cross-env"));
    let named = [RunnerKind::Vitest, RunnerKind::Jest].into_iter().find(|runner| match script {
        Some(script) => program == Some(runner.name()) && !script.contains(['&', '|', ';', '$']),
        None => ["devDependencies", "dependencies"].iter().any(|table| package[table].get(runner.name()).is_some()),
    });
    named.or(script.map(|_| RunnerKind::Npm))
}
