//! `init`: a settings file to start from.

use testcraft_domain::{Change, Delivery, FileChange, Patch, RepoPath};

use crate::deliver::Courier;
use crate::{Error, Ports};

/// Writes `text` as `path`, unless that exists.
pub fn init(ports: &Ports, path: &RepoPath, text: &str, is_dry_run: bool) -> Result<Delivery, Error> {
    let new = (!ports.workspace.exists(path)).then(|| FileChange::create(path.clone(), text.to_owned()));
    Courier::new(ports).deliver("init", &Change::unverified(Patch { changes: new.into_iter().collect() }), is_dry_run)
}
