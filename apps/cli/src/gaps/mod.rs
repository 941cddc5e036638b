//! What `gaps` prints and writes.

mod page;
mod text;

use std::io;

use testcraft::Status;
use testcraft::internal::{Error, Project, documents, status};

use crate::arguments::Gaps;
use crate::console::Console;

pub(crate) fn run(options: &Gaps, project: &Project, console: &Console, is_dry_run: bool) -> Result<Status, Error> {
    let report = project.gaps(&options.examining())?;
    let status = status::of_gaps(&report);
    console.result(&documents::gaps(&report, status), || {
        text::console(&report, !options.recheck.is_empty(), options.explain)
    });
    if let Some(file) = options.html.as_ref().filter(|_| !is_dry_run) {
        project.publish(&project.named_path(file), &page::html(&report).map_err(io::Error::other)?)?;
    }
    if let Some(file) = options.stryker.as_ref().filter(|_| !is_dry_run) {
        project.publish(&project.named_path(file), &format!("{}\n", documents::stryker(&report)))?;
    }
    Ok(status)
}
