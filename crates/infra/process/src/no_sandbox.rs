//! Outside Linux the system enforces nothing, and only the layers inside Python apply.

use std::io;

use testcraft_domain::Confinement;

use crate::Policy;

pub fn confinement() -> Confinement {
    Confinement::default()
}

pub(crate) struct Prepared;

impl Prepared {
    pub(crate) fn new(_: &Policy) -> io::Result<Self> {
        Ok(Self)
    }

    pub(crate) fn enter(&self) -> io::Result<()> {
        Ok(())
    }
}
