//! Stands in for the map's analysis until that exists.

use testcraft_domain::RepoPath;
use testcraft_domain::feature::{Finding, Played};
use testcraft_domain::map::Problem;

use crate::{Error, Ports};

#[derive(Debug, Default)]
pub struct IntegrationReport {
    pub findings: Vec<Finding>,
    pub checked: Vec<(String, usize)>,
    pub already_broken: Vec<Problem>,
}

pub(super) fn integrations(_: &Ports, _: &[Played]) -> Result<IntegrationReport, Error> {
    Ok(IntegrationReport::default())
}

pub(super) fn exports(_: &Ports, _: &RepoPath, _: &str) -> Result<Option<bool>, Error> {
    Ok(None)
}
