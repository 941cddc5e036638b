//! What `qa` prints and writes.

mod annotations;
mod junit;
mod text;

use std::path::Path;

use testcraft::Status;
use testcraft::internal::documents::{QaDocument, log_name, shard_result};
use testcraft::internal::{Error, Project, status};
use testcraft_domain::QaReport;

use crate::arguments::Qa;
use crate::console::Console;

pub(crate) fn run(options: &Qa, project: &Project, console: &Console, is_dry_run: bool) -> Result<Status, Error> {
    let json = project.qa_report_path(options.report.as_deref());
    if !is_dry_run {
        // An earlier run's verdict must not stand for one that ends in an error.
        let files = [&json, &json.with_extension("md"), &json.with_extension("junit.xml")];
        files.into_iter().try_for_each(|file| project.retract(file))?;
    }
    let report = project.qa(&options.gating())?;
    let status = status::of_qa(&report, options.soft_fail || project.qa_fails_softly());
    let document = QaDocument::new(&report, status);
    if !is_dry_run {
        publish(project, &json, &report, &document)?;
    }
    console.result(&document, || text::console(&report));
    if std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true") {
        annotations::of(&report).iter().for_each(|line| console.command_for_ci(line));
    }
    if !is_dry_run {
        let path = json.strip_prefix(project.root()).unwrap_or(&json).display();
        console.aside(&format!("The report is {path}, with Markdown, JUnit XML and the logs beside it."));
    }
    Ok(status)
}

/// Writes the JSON report, and beside it the Markdown, the JUnit XML, the logs and a shard's coverage and result.
fn publish(project: &Project, json: &Path, report: &QaReport, document: &QaDocument) -> Result<(), Error> {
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
