//! `init`: settings, or prompt templates, to start from.

use testcraft_domain::{Change, Delivery, FileChange, Patch, RepoPath};

use crate::Error;
use crate::pipeline::applier::Applier;

/// Writes those of the files that do not exist.
pub fn init(applier: Applier, files: &[(RepoPath, &str)], is_dry_run: bool) -> Result<Delivery, Error> {
    let absent = files.iter().filter(|(path, _)| !applier.workspace.exists(path));
    let new = absent.map(|(path, text)| FileChange::create(path.clone(), (*text).to_owned()));
    applier.deliver("init", &Change::unverified(Patch { changes: new.collect() }), is_dry_run)
}
