//! `qa`, through real pytest, go, jest, vitest and git.

mod changed;
mod mutants;
mod sources;
mod suites;

use serde_json::Value;

use crate::project::{Project, checkout};

/// With Go, jest and vitest in reach, and no pause before a rerun.
pub(crate) fn equipped(project: Project) -> Project {
    let (modules, inherited) = (checkout().join("target/node/node_modules"), std::env::var_os("PATH").unwrap());
    assert!(modules.exists(), "{} is missing: run the tests with tests/run", modules.display());
    std::os::unix::fs::symlink(modules, project.root.join("node_modules")).unwrap();
    let path = std::env::split_paths(&inherited).chain([checkout().join("target/toolchains/bin")]);
    (project.with("PATH", std::env::join_paths(path).unwrap()))
        .with("GOCACHE", checkout().join("target/go-cache"))
        .with("GITHUB_BASE_REF", "")
        .with("TESTCRAFT_QA_BACKOFF", "1ms")
}

fn polyglot() -> Project {
    equipped(Project::fixture("polyglot"))
}

/// Such as "passed: 2 passed".
#[track_caller]
fn gate(document: &Value, gate: &str, scope: &str) -> String {
    let mut gates = document["gates"].as_array().unwrap().iter();
    let found =
        gates.find(|entry| entry["gate"] == gate && entry["scope"] == scope).unwrap_or_else(|| panic!("{document:#}"));
    format!("{}: {}", found["status"].as_str().unwrap(), found["reason"].as_str().unwrap())
}
