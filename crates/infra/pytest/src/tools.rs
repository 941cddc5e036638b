//! Installs private copies of pytest, pytest-django and coverage.py in the user's cache, so that their environment is
//! never changed.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use testcraft_application::Error;
use testcraft_domain::Environment;
use testcraft_process::{Command, Policy};

use crate::error::InterpreterError;
use crate::{Setup, last_words, own_command};

pub(crate) const PYTEST_DJANGO: &str = "pytest-django";
const LIMIT: Duration = Duration::from_secs(300);

/// The folders of the tools that an environment lacks. They are separate, so that only a run that measures coverage can
/// import coverage.py, and no test comes to depend on it.
#[derive(Clone)]
pub(crate) struct Tools {
    pytest: Option<PathBuf>,
    coverage: Option<PathBuf>,
    /// What lets pytest stand in for the project's own test command.
    plugins: Vec<PathBuf>,
}

impl Tools {
    pub(crate) fn fetch(setup: &Setup, runtime: &Path, environment: &Environment) -> Result<Self, Error> {
        let fetch = |package: &str| {
            let is_lacking = environment.borrowed.iter().any(|name| name == package);
            is_lacking.then(|| private_copy(setup, environment, package)).transpose()
        };
        let own_command = environment.command.as_ref().map(|_| runtime.join(own_command::PLUGIN_FOLDER));
        let plugins = own_command.into_iter().chain(fetch(PYTEST_DJANGO)?).collect();
        Ok(Self { pytest: fetch("pytest")?, coverage: fetch("coverage")?, plugins })
    }

    pub(crate) fn folders(self, measures: bool) -> Vec<PathBuf> {
        self.pytest.into_iter().chain(self.plugins).chain(self.coverage.filter(|_| measures)).collect()
    }
}

fn private_copy(setup: &Setup, environment: &Environment, package: &str) -> Result<PathBuf, Error> {
    let Environment { executable, version: (major, minor), .. } = environment;
    let home = setup.cache.join(format!("python{major}.{minor}-{package}"));
    if home.exists() {
        return Ok(home);
    }
    tracing::warn!("fetching a private copy of {package} into {}", home.display());
    fs_err::create_dir_all(&setup.cache)?;
    let staging = tempfile::tempdir_in(&setup.cache)?;
    let (target, mut reason) = (staging.path().join("packages"), String::new());
    for steps in installers(executable, &staging.path().join("pip")) {
        let last = steps.len() - 1;
        for (index, mut command) in steps.into_iter().enumerate() {
            if index == last {
                command.args.extend(["--quiet".into(), "--target".into(), target.clone().into(), package.into()]);
                // It would bring a second pytest.
                command.args.extend((package == PYTEST_DJANGO).then(|| "--no-deps".into()));
            }
            command.set("TMPDIR", staging.path());
            command.set("PIP_REQUIRE_VIRTUALENV", "0");
            command.sandbox =
                Some(Policy { writable: vec![staging.path().to_owned()], network: true, ..Policy::default() });
            let output = setup.run(&command, LIMIT)?;
            if !output.succeeded() {
                reason = last_words(&output);
                break;
            }
            // If another run installed the package first, its copy is used.
            if index == last && (fs_err::rename(&target, &home).is_ok() || home.exists()) {
                return Ok(home);
            }
        }
    }
    Err(InterpreterError::ToolsUnavailable { package: package.to_owned(), reason }.into())
}

/// Returns the ways to install a package, in order: the environment's pip, uv, and pip in a new virtual environment.
fn installers(python: &Path, spare: &Path) -> Vec<Vec<Command>> {
    let pip = |python: &Path| Command::new(python, ["-B", "-m", "pip", "install", "--no-cache-dir"]);
    let with_path = |program: &Path, args: &[&str], path: &Path| {
        Command::new(program, args.iter().map(OsStr::new).chain([path.as_os_str()]))
    };
    let uv = which::which("uv").map(|uv| vec![with_path(&uv, &["pip", "install", "--no-cache", "--python"], python)]);
    let bootstrapped = vec![with_path(python, &["-B", "-m", "venv"], spare), pip(&spare.join("bin/python"))];
    [vec![pip(python)]].into_iter().chain(uv).chain([bootstrapped]).collect()
}
