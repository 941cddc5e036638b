//! One test for each page that shows commands. `Reader` lists what a test can say about a command.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::markdown::Page;
use super::reader::{Reader, copy_of};
use crate::generate::assert_the_example_passes_reads_well_and_kills_mutants;
use crate::project::{Project, Ran, checkout};
use crate::qa::equipped;
use crate::server::{code, says};

const PLAN: &str = r#"{"plan": ["a heavy parcel"]}"#;

fn committed(project: Project) -> Project {
    project.commit();
    project.git(&["config", "user.name", "test"]);
    project.git(&["config", "user.email", "test@localhost"]);
    project
}

#[test]
fn every_page_that_shows_commands_has_its_test() {
    for page in Page::all().iter().filter(|page| !page.examples().is_empty()) {
        let is_followed = include_str!("pages.rs").contains(&format!("Reader::of({:?}", page.path));
        assert!(is_followed, "{} shows commands, so add a test for it to this file", page.path);
    }
}

#[test]
fn readme() {
    Reader::of("README.md", copy_of("shop").with("TESTCRAFT_EXECUTIONS", "4000"))
        .sees_excerpts_of("tests/test_pricing.py", assert_the_example_passes_reads_well_and_kills_mutants)
        .only_parses("cargo install *")
        .skips("./try-example")
        .skips("tests/run")
        .follow();
}

/// Runs the README's `./try-example`, with the binary that is built already in place of a release.
#[test]
fn try_example() {
    let project = Project::new(&[]);
    let (target, tools) = (project.outside("target"), project.outside("tools"));
    symlink(project.testcraft(&[]).get_program(), project.outside("target/release").join("testcraft")).unwrap();
    symlink("/bin/true", tools.join("cargo")).unwrap();
    let path = format!("{}:{}", tools.display(), std::env::var("PATH").unwrap());
    let mut script = project.command(checkout().join("try-example"));
    script.args(["--target", "0"]).env("PATH", path).env("CARGO_TARGET_DIR", target);
    Ran::from(script.output().unwrap()).exits(0).prints("shop.pricing").prints("The example and its new tests are in");
}

#[test]
fn api() {
    Reader::of("docs/api.md", Project::new(&[]))
        .only_parses("testcraft generate --api")
        .only_parses("testcraft generate --api library")
        .only_parses("testcraft generate --api tasks/openapi.yaml")
        .follow();
}

#[test]
fn gaps() {
    Reader::of("docs/gaps.md", committed(copy_of("parcels"))).follow();
}

#[test]
fn benchmarks() {
    Reader::of("docs/benchmarks.md", Project::new(&[]))
        .only_parses("cargo build *")
        .skips("tests/yardstick/*")
        .follow();
}

#[test]
fn context() {
    Reader::of("docs/context.md", copy_of("parcels")).moves_at("testcraft context src/*", copy_of("shop")).follow();
}

#[test]
fn feature() {
    Reader::of("docs/feature.md", copy_of("parcels")).follow();
}

#[test]
fn feature_plans() {
    let server = "const express = require('express');\nconst db = require('knex')({});\n\
                  const app = express();\napp.listen(process.env.PORT);\n";
    Reader::of("docs/feature-plans.md", Project::new(&[("server.js", server)])).follow();
}

#[test]
fn feature_specs() {
    let read = |name: &str| fs::read_to_string(checkout().join("fixtures/feature-specs").join(name)).unwrap();
    let project = copy_of("fastapi_app");
    project.write("accounts.md", read("accounts.md"));
    Reader::of("docs/feature-specs.md", project)
        .only_parses("testcraft feature apply *")
        .with_model((1..=3).map(|number| says(&read(&format!("replies/{number}.md")))).collect())
        .follow();
}

#[test]
fn fix() {
    let project = committed(copy_of("failing"));
    project.write("ci.log", project.pytest().stdout);
    Reader::of("docs/fix.md", project).exits("testcraft fix", 1).follow();
}

#[test]
fn gates() {
    Reader::of("docs/gates.md", copy_of("doubtful")).exits("testcraft verify *", 1).follow();
}

#[test]
fn generate() {
    Reader::of("docs/generate.md", committed(copy_of("parcels"))).follow();
}

#[test]
fn go_and_js() {
    Reader::of("docs/go-and-js.md", committed(equipped(copy_of("untested"))))
        .only_parses("testcraft generate")
        .follow();
}

#[test]
fn imports() {
    Reader::of("docs/imports.md", copy_of("unimportable")).exits("testcraft generate", 1).follow();
}

#[test]
fn map() {
    Reader::of("docs/map.md", copy_of("fastify_app")).follow();
}

#[test]
fn models() {
    // The engine would leave nothing to ask about.
    let project = copy_of("parcels").with("TESTCRAFT_ENGINE", "false");
    let project = project.with("TESTCRAFT_ROUNDS_REFINEMENTS", "0").with("TESTCRAFT_ROUNDS_ITERATIONS", "1");
    let heavy = code("def test_heavy():\n    assert postage(3000, 'abroad') == 1500");
    let limit = code("def test_limit():\n    assert postage(2000, 'home') == 450");
    Reader::of("docs/models.md", project)
        .with_model(vec![says(PLAN), heavy, limit])
        .with_agent(json!([{ "says": "```python\ndef test_share():\n    assert share(7, 2) == 3\n```" }]))
        .follow();
}

#[test]
fn projects() {
    Reader::of("docs/projects.md", copy_of("shop")).follow();
}

#[test]
fn qa() {
    Reader::of("docs/qa.md", equipped(copy_of("polyglot")))
        .exits("testcraft qa", 1)
        .only_parses("testcraft qa --changed *")
        .exits("testcraft qa --mutants api", 1)
        .follow();
}

#[test]
fn sandbox() {
    Reader::of("docs/sandbox.md", copy_of("parcels")).follow();
}

#[test]
fn settings() {
    Reader::of("docs/settings.md", copy_of("parcels")).follow();
}

#[test]
fn verify() {
    Reader::of("docs/verify.md", copy_of("parcels"))
        .moves_at("testcraft manual-fix --from-failure tests/*", copy_of("failing"))
        .follow();
}

#[test]
fn install() {
    Reader::of("docs/install.md", Project::new(&[]))
        .only_parses("cargo install *")
        .skips("maturin *")
        .skips("pip install *")
        .skips("uvx *")
        .follow();
}

#[test]
fn review() {
    Reader::of("docs/review.md", copy_of("shop")).follow();
}
