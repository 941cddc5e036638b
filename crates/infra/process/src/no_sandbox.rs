//! Outside Linux the system enforces nothing, and only the layers inside Python apply.

use std::io;
use std::path::Path;

use testcraft_domain::Confinement;

use crate::{Policy, Service};

pub fn confinement() -> Confinement {
    Confinement::default()
}

pub fn has_own_network(_: bool, _: &[Service]) -> bool {
    false
}

pub(crate) struct Prepared;

pub(crate) struct Watcher;

impl Prepared {
    pub(crate) fn new(_: &Policy, _: &Path) -> io::Result<(Self, Watcher)> {
        Ok((Self, Watcher))
    }

    pub(crate) fn enter(&self) -> io::Result<()> {
        Ok(())
    }
}
