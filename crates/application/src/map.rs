//! Reads the project's files, to map them or to check a plan against them.

use testcraft_domain::RepoPath;
use testcraft_feature::SimulatedTask;
use testcraft_map::model::{IntegrationReport, ProjectMap};
use testcraft_map::{Codebase, Disk, File};

use crate::{Error, Ports, parallel};

const MAX_READERS: usize = 8;

/// The flow of `testcraft map`.
pub fn map(ports: &Ports) -> Result<ProjectMap, Error> {
    Ok(testcraft_map::map(&read(ports, &ports.workspace.files()?)?))
}

/// What the simulated tasks would break, with nothing written and nothing run.
pub(crate) fn integrations(ports: &Ports, simulated: &[SimulatedTask]) -> Result<IntegrationReport, Error> {
    let codebase = read(ports, &ports.workspace.files()?)?;
    testcraft_map::check(codebase, simulated, ports.parser.for_map(), ports).ok_or(Error::Interrupted)
}

/// Whether the file on disk exports the name, or `None` if only running it would tell.
pub fn exports(ports: &Ports, path: &RepoPath, name: &str) -> Result<Option<bool>, Error> {
    let mut paths = ports.workspace.files()?;
    // A build's output is there, though git ignores it.
    paths.extend(ports.workspace.exists(path).then(|| path.clone()));
    Ok(testcraft_map::exports(&read(ports, &paths)?, path, name))
}

fn read(ports: &Ports, paths: &[RepoPath]) -> Result<Codebase, Error> {
    let read_file = |path: &RepoPath| {
        ports.stop_if_cancelled()?;
        Ok(match File::is_wanted(path).then(|| ports.workspace.read(path)) {
            Some(Ok(Some(bytes))) => File::read(path.clone(), &bytes, ports.parser.for_map()),
            Some(Err(error)) => File::unreadable(path.clone(), error.to_string()),
            Some(Ok(None)) | None => File::listed(path.clone()),
        })
    };
    Ok(Codebase::new(parallel::map(paths, parallel::cores().min(MAX_READERS), read_file)?))
}

impl Disk for Ports<'_> {
    fn exists(&self, path: &RepoPath) -> bool {
        self.workspace.exists(path)
    }

    fn text(&self, path: &RepoPath) -> Option<String> {
        Ports::text(self, path).ok()
    }

    fn is_cancelled(&self) -> bool {
        self.cancel.is_requested()
    }
}
