//! What `qa` prints and writes.

mod document;
mod junit;
mod text;

use std::path::Path;

use testcraft::internal::{Error, Project};
use testcraft_domain::{QaReport, SuiteReport};

pub(crate) use self::document::Document;
pub(crate) use self::text::console;
use crate::status::Status;

/// An earlier run's verdict must not stand for one that ends in an error.
pub(crate) fn retract(project: &Project, json: &Path) -> Result<(), Error> {
    [json, &json.with_extension("md"), &json.with_extension("junit.xml")]
        .into_iter()
        .try_for_each(|file| project.retract(file))
}

/// Writes the JSON report, and beside it the Markdown, the JUnit XML, the logs and a shard's coverage.
pub(crate) fn publish(project: &Project, json: &Path, report: &QaReport, document: &Document) -> Result<(), Error> {
    let beside = |name: &str| json.with_file_name(name);
    project.publish(json, &(serde_json::to_string_pretty(document).map_err(std::io::Error::from)? + "\n"))?;
    project.publish(&json.with_extension("md"), &text::markdown(report))?;
    project.publish(&json.with_extension("junit.xml"), &junit::xml(report))?;
    for suite in &report.suites {
        project.publish(&beside(&log_name(suite)), &suite.log)?;
        if let Some(((ending, text), shard)) = suite.run.report.as_ref().zip(report.shard) {
            // Under the project's own folder, which tells a later merge where its relative names start.
            let (folder, runner) = (&suite.project.folder, suite.project.runner.name());
            project.publish(&beside(&format!("coverage/{folder}/{runner}-{}.{ending}", shard.index)), text)?;
        }
    }
    Ok(())
}

/// `--soft-fail` excuses a gate, and not a toolchain that is missing.
pub(crate) fn status(report: &QaReport, fails_softly: bool) -> Status {
    match report.suites.iter().any(|suite| suite.run.lacks.is_some()) {
        true => Status::Environment,
        false => Status::of_goal(report.passes() || fails_softly),
    }
}

/// From the JSON report's folder.
fn log_name(suite: &SuiteReport) -> String {
    let parts: Vec<&str> = suite.project.folder.parts().chain([suite.project.runner.name()]).collect();
    format!("logs/{}.log", parts.join("/"))
}
