//! `init`: settings, or prompt templates, to start from.

use testcraft_domain::{Change, Delivery, FileChange, Patch, RepoPath};

use crate::deliver::Applier;
use crate::{Error, Ports};

/// Writes those of the files that do not exist.
pub fn init(ports: &Ports, files: &[(RepoPath, &str)], is_dry_run: bool) -> Result<Delivery, Error> {
    let absent = files.iter().filter(|(path, _)| !ports.workspace.exists(path));
    let new = absent.map(|(path, text)| FileChange::create(path.clone(), (*text).to_owned()));
    Applier::new(ports).deliver("init", &Change::unverified(Patch { changes: new.collect() }), is_dry_run)
}
