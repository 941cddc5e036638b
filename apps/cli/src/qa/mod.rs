//! What `qa` prints and writes.

mod junit;
mod text;

use std::path::Path;

use testcraft::internal::documents::{QaDocument, log_name, shard_result};
use testcraft::internal::{Error, Project};
use testcraft_domain::QaReport;

pub(crate) use self::text::console;

/// An earlier run's verdict must not stand for one that ends in an error.
pub(crate) fn retract(project: &Project, json: &Path) -> Result<(), Error> {
    [json, &json.with_extension("md"), &json.with_extension("junit.xml")]
        .into_iter()
        .try_for_each(|file| project.retract(file))
}

/// Writes the JSON report, and beside it the Markdown, the JUnit XML, the logs and a shard's coverage and result.
pub(crate) fn publish(project: &Project, json: &Path, report: &QaReport, document: &QaDocument) -> Result<(), Error> {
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
    shard_result(report).map_or(Ok(()), |(name, text)| project.publish(&beside(&name), &text))
}

pub(crate) fn whereabouts(project: &Project, json: &Path) -> String {
    let path = json.strip_prefix(project.root()).unwrap_or(json);
    format!("The report is {}, with Markdown, JUnit XML and the logs beside it.", path.display())
}
