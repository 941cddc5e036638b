//! A private pytest and coverage.py in the user's cache, since nothing is installed into their environment.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use testcraft_application::Error;
use testcraft_domain::Environment;
use testcraft_process::{Command, Policy};

use crate::{Setup, last_words};

const LIMIT: Duration = Duration::from_secs(300);

pub(crate) fn private_copy(setup: &Setup, environment: &Environment) -> Result<Option<PathBuf>, Error> {
    let Environment { executable, version: (major, minor), borrowed, .. } = environment;
    if borrowed.is_empty() {
        return Ok(None);
    }
    let home = setup.cache.join(format!("python{major}.{minor}-{}", borrowed.join("-")));
    if home.exists() {
        return Ok(Some(home));
    }
    tracing::warn!("fetching a private copy of {} into {}", borrowed.join(" and "), home.display());
    fs_err::create_dir_all(&setup.cache)?;
    let staging = tempfile::tempdir_in(&setup.cache)?;
    let (target, mut reason) = (staging.path().join("packages"), String::new());
    for steps in installers(executable, &staging.path().join("pip")) {
        let last = steps.len() - 1;
        for (index, mut command) in steps.into_iter().enumerate() {
            if index == last {
                command.args.extend(["--quiet".into(), "--target".into(), target.clone().into()]);
                command.args.extend(borrowed.iter().map(Into::into));
            }
            command.set("TMPDIR", staging.path());
            command.set("PIP_REQUIRE_VIRTUALENV", "0");
            command.sandbox = Some(Policy { writable: vec![staging.path().to_owned()], network: true });
            let output = setup.run(&command, LIMIT)?;
            if !output.succeeded() {
                reason = last_words(&output);
                break;
            }
            // Losing the race to another run is as good as winning it.
            if index == last && (fs_err::rename(&target, &home).is_ok() || home.exists()) {
                return Ok(Some(home));
            }
        }
    }
    Err(Error::ToolsUnavailable { packages: borrowed.join(" and "), reason })
}

/// The environment's own pip, then uv, then the pip that the standard library can set up.
fn installers(python: &Path, spare: &Path) -> Vec<Vec<Command>> {
    let pip = |python: &Path| Command::new(python, ["-B", "-m", "pip", "install", "--no-cache-dir"]);
    let with_path = |program: &Path, args: &[&str], path: &Path| {
        Command::new(program, args.iter().map(OsStr::new).chain([path.as_os_str()]))
    };
    let uv = which::which("uv").map(|uv| vec![with_path(&uv, &["pip", "install", "--no-cache", "--python"], python)]);
    let bootstrapped = vec![with_path(python, &["-B", "-m", "venv"], spare), pip(&spare.join("bin/python"))];
    [vec![pip(python)]].into_iter().chain(uv).chain([bootstrapped]).collect()
}
