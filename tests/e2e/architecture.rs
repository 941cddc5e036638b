//! The rules of docs/architecture.md that the compiler does not hold.

use std::process::Command;

use serde_json::Value;

use crate::project::{checkout, tree};

fn may_use(user: &str) -> &'static [&'static str] {
    match user {
        "domain" | "damage" => &[],
        "engine" | "feature" | "repair" | "process" | "coverage" => &["domain"],
        "render" => &["domain", "engine"],
        "polyglot" => &["domain", "render"],
        "map" => &["domain", "feature"],
        "api" => &["domain", "map", "render"],
        "planner" => &["domain", "feature", "map", "render"],
        "application" => &["domain", "api", "feature", "map", "planner", "repair", "polyglot"],
        "parser" => &["domain", "application", "feature", "map"],
        "store" => &["domain", "application", "feature"],
        "pytest" => &["domain", "application", "engine", "render", "process", "coverage"],
        "runners" => &["domain", "application", "process", "coverage"],
        "git" | "llm" | "probes" => &["domain", "application", "feature", "process"],
        "testcraft" => &[
            "domain",
            "application",
            "coverage",
            "feature",
            "map",
            "parser",
            "git",
            "llm",
            "probes",
            "process",
            "store",
            "pytest",
            "runners",
        ],
        "tui" => &["domain", "feature", "testcraft"],
        "cli" => &["domain", "feature", "map", "testcraft", "tui"],
        other => panic!("say what the new crate {other} may use"),
    }
}

#[test]
fn dependencies_point_inward() {
    let output = Command::new(env!("CARGO")).args(["metadata", "--no-deps", "--format-version", "1"]).output().unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let short = |name: &Value| name.as_str().unwrap().trim_start_matches("testcraft-").to_owned();
    let packages = metadata["packages"].as_array().unwrap();
    assert!(packages.len() > 10);
    for package in packages.iter().filter(|package| package["name"] != "testcraft-tests") {
        let own =
            package["dependencies"].as_array().unwrap().iter().filter(|dependency| dependency["path"].is_string());
        let own = own.filter(|dependency| dependency["name"] != "testcraft-damage" || dependency["kind"] != "dev");
        // The planner's tests need real syntax trees.
        let own = own.filter(|dependency| package["name"] != "testcraft-planner" || dependency["kind"] != "dev");
        for used in own.map(|dependency| short(&dependency["name"])) {
            assert!(may_use(&short(&package["name"])).contains(&used.as_str()), "{} uses {used}", package["name"]);
        }
    }
}

/// The source files that hold, outside tests and comments, any of `needles`.
fn users_of(needles: &[&str]) -> Vec<String> {
    let files = ["apps", "crates"].into_iter().flat_map(|top| tree(&checkout().join(top)));
    let sources =
        files.filter(|(path, _)| path.contains("/src/") && path.ends_with(".rs") && !path.ends_with("tests.rs"));
    let uses = |text: &str| {
        let lines = text.lines().take_while(|line| *line != "mod tests {");
        lines
            .filter(|line| !line.trim_start().starts_with("//"))
            .any(|line| needles.iter().any(|own| line.contains(own)))
    };
    sources
        .filter(|(_, content)| uses(str::from_utf8(content.as_ref().unwrap()).unwrap()))
        .map(|(path, _)| path)
        .collect()
}

#[track_caller]
fn only_in(allowed: &[&str], needles: &[&str]) {
    let users = users_of(needles);
    assert!(!users.is_empty(), "nothing uses {needles:?} any more");
    let strays: Vec<_> = users.iter().filter(|path| !allowed.iter().any(|place| path.starts_with(place))).collect();
    assert!(strays.is_empty(), "{needles:?} in {strays:?}");
}

#[test]
fn only_the_process_crate_spawns() {
    only_in(&["infra/process/"], &["std::process::Command", "std::process::{", "libc::"]);
}

#[test]
fn only_apps_print() {
    only_in(&["cli/"], &["print!", "println!", "dbg!", "stdout()", "stderr()"]);
}

#[test]
fn only_the_git_crate_writes_the_users_files() {
    // The others write to the run's temporary folder, the user's cache and the record of consent.
    let own_files = [
        "infra/pytest/src/lib.rs",
        "infra/pytest/src/launch.rs",
        "infra/pytest/src/tools.rs",
        "infra/process/src/isolation.rs",
        "infra/runners/src/confined.rs",
        "infra/runners/src/go_clock.rs",
        "infra/runners/src/javascript.rs",
        "infra/runners/src/pytest.rs",
        "testcraft/src/trust.rs",
    ];
    let calls =
        ["write", "create", "remove", "rename", "copy"].map(|verb| [format!("fs::{verb}"), format!("fs_err::{verb}")]);
    let needles: Vec<&str> =
        calls.as_flattened().iter().map(String::as_str).chain(["File::create", "OpenOptions"]).collect();
    only_in(&[&["infra/git/"], &own_files[..]].concat(), &needles);
}

#[test]
fn the_domain_the_engine_and_the_fixer_do_no_io() {
    only_in(&["infra/", "testcraft/", "cli/", "tui/"], &["std::fs", "fs_err", "std::net", "std::env", "std::process"]);
    only_in(&["infra/", "testcraft/", "cli/", "tui/", "application/"], &["std::io", "std::thread", "::now()"]);
}
