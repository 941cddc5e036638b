//! `feature plan`, and what becomes of its plans on real projects.

mod authors;
mod input;
mod layouts;
mod stacks;

use std::fs;

use crate::project::{Project, Ran, checkout, environment};

const SECRET: &str = "thirty-two-bytes-or-more-of-it-0123456789";

fn specification(name: &str) -> String {
    fs::read_to_string(checkout().join("fixtures/feature-specs").join(name)).unwrap()
}

/// With the packages of `fixtures/fastapi_app`, and its own SQLite file for a database.
fn with_python(project: Project) -> Project {
    let path = format!("{}:{}", environment("fastapi_app").join("bin").display(), std::env::var("PATH").unwrap());
    let database = format!("sqlite:///{}", project.root.join("tracker.db").display());
    project.with("PATH", path).with("DATABASE_URL", database).with("JWT_SECRET", SECRET)
}

/// With the packages of `fixtures/fastify_app`.
fn with_node(project: Project, database: &str) -> Project {
    let packages = checkout().join("target/fastify_app/node_modules");
    assert!(packages.exists(), "{} is missing: run the tests with tests/run", packages.display());
    std::os::unix::fs::symlink(packages, project.root.join("node_modules")).unwrap();
    let path = format!("{}:{}", std::env::var("PATH").unwrap(), checkout().join("target/toolchains/bin").display());
    let project = project.with("PATH", path).with("npm_config_update_notifier", "false");
    project.with("DATABASE_URL", database).with("JWT_SECRET", SECRET)
}

/// The specification lies beside the project, and so does the plan.
fn plan(project: &Project, name: &str, text: &str, args: &[&str]) -> Ran {
    let folder = project.outside("plans");
    fs::write(folder.join(name), text).unwrap();
    let ran = project.run(&[&["feature", "plan", &format!("../plans/{name}")], args].concat());
    fs::write(folder.join("plan.yaml"), &ran.stdout).unwrap();
    ran
}

/// Applies the last plan, and logs what its commands print.
fn apply(project: &Project) -> Ran {
    project.run(&["feature", "apply", "../plans/plan.yaml", "--yes", "-v"])
}

#[track_caller]
fn shell(project: &Project, command: &str) -> Ran {
    Ran::from(project.command("sh").args(["-c", command]).output().unwrap()).exits(0)
}
