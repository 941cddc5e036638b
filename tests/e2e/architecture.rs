//! The rules of docs/architecture.md that the compiler does not hold.

use std::process::Command;

use serde_json::Value;

use crate::project::{checkout, tree};

fn may_use(user: &str) -> &'static [&'static str] {
    match user {
        "domain" | "damage" => &[],
        "conventions" | "engine" | "feature" | "repair" | "process" | "coverage" => &["domain"],
        "render" => &["domain", "engine"],
        "polyglot" => &["domain", "render"],
        "map" => &["domain", "feature"],
        "api" => &["domain", "engine", "map", "polyglot", "render"],
        "planner" => &["domain", "feature", "map", "render"],
        "application" => &["domain", "feature", "map", "planner"],
        "python" => &["domain", "application", "api", "parser", "render", "repair"],
        "go-js" => &["domain", "application", "parser", "polyglot", "runners"],
        "http" => &["domain", "application", "api", "go-js", "map", "parser", "polyglot", "python", "runners"],
        "parser" => &["domain", "application", "feature", "map", "polyglot"],
        "store" => &["domain", "application", "feature"],
        "pytest" => &["domain", "application", "api", "engine", "python", "render", "process", "coverage"],
        "runners" => &["domain", "application", "parser", "process", "coverage"],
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
            "python",
            "go-js",
            "http",
        ],
        "tui" => &["domain", "feature", "testcraft"],
        "mcp" => &["testcraft"],
        "cli" => &["domain", "feature", "map", "mcp", "testcraft", "tui"],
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
            let allowed = may_use(&short(&package["name"]));
            // The conventions go with the domain, but the engine must not know them.
            let is_shared =
                used == "conventions" && allowed.contains(&"domain") && package["name"] != "testcraft-engine";
            assert!(is_shared || allowed.contains(&used.as_str()), "{} uses {used}", package["name"]);
        }
    }
}

/// The product's Rust files, each without its tests.
fn product_source() -> Vec<(String, String)> {
    let files = ["apps", "crates"].into_iter().flat_map(|top| tree(&checkout().join(top)));
    let is_a_test = |path: &str| path.ends_with("tests.rs") || path.contains("/tests/");
    let sources = files.filter(|(path, _)| path.contains("/src/") && path.ends_with(".rs") && !is_a_test(path));
    let without_tests = |text: String| text.split("\nmod tests {").next().unwrap().to_owned();
    sources.map(|(path, content)| (path, without_tests(String::from_utf8(content.unwrap()).unwrap()))).collect()
}

/// The source files that hold any of `needles` outside their comments.
fn users_of(needles: &[&str]) -> Vec<String> {
    let uses = |text: &str| {
        let mut code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
        code.any(|line| needles.iter().any(|needle| line.contains(needle)))
    };
    product_source().into_iter().filter(|(_, text)| uses(text)).map(|(path, _)| path).collect()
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
        "infra/pytest/src/cache.rs",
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
fn the_pure_crates_do_no_io() {
    let outer = ["infra/", "testcraft/", "cli/", "tui/", "mcp/"];
    only_in(&outer, &["std::fs", "fs_err", "std::net", "std::env", "std::process"]);
    only_in(&[&outer[..], &["application/", "languages/"]].concat(), &["std::io", "std::thread", "::now()"]);
}

#[test]
fn the_application_and_the_engine_name_no_language_runner_or_framework() {
    let names = concat!(
        r"(?i:python|pytest|unittest|conftest|monkeypatch|tmp_path|golang|gofmt|javascript|typescript|jest|npm|",
        r"node\.js|django|flask|fastapi|starlette|sqlalchemy|pydantic|numpy|pandas|alembic|fastify|knex|polyglot)",
        r"|\bGo\b|\bJS\b|\bReact\b|\.(py|go|js|ts)\b|\b__[a-z]+__\b",
    );
    let (names, all) = (regex::Regex::new(names).unwrap(), product_source());
    let in_crates = |crates: &[&str]| -> Vec<String> {
        let files = all.iter().filter(|(path, _)| crates.iter().any(|name| path.starts_with(name)));
        files.filter_map(|(path, text)| Some(format!("{path}: {}", names.find(text)?.as_str()))).collect()
    };
    assert!(!in_crates(&["languages/python/"]).is_empty());
    assert_eq!(in_crates(&["application/", "engine/"]), [""; 0]);
}

#[test]
fn only_the_applier_applies_a_patch() {
    only_in(&["application/src/pipeline/applier.rs"], &["workspace.apply("]);
}

#[test]
fn only_the_pipeline_and_verify_record_a_verdict() {
    let places = ["application/src/pipeline/", "application/src/verify/"];
    only_in(&places, &["record(Gate::", "record_all(Gate::", "record(key, Gate::"]);
}
