//! Finds the interpreter that the user runs the project with.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use testcraft_application::Error;
use testcraft_domain::text::without_bom;
use testcraft_domain::{ClassRunner, Environment, RepoPath};
use testcraft_process::{Command, Policy};

use crate::error::InterpreterError;
use crate::tools::{PYTEST_DJANGO, Tools};
use crate::{Setup, last_words, own_command, python_in};

/// The oldest supported Python. There is no upper limit, so untested newer releases are tried.
const OLDEST: (u8, u8) = (3, 9);
const ENVIRONMENT_FOLDERS: [&str; 3] = [".venv", "venv", "env"];
const LIMIT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(crate) struct Interpreter {
    pub(crate) environment: Environment,
    pub(crate) tools: Tools,
    /// Its prefixes, and its search path.
    pub(crate) installed: Vec<PathBuf>,
    /// Where packages that were installed with `--user` lie.
    pub(crate) user_base: PathBuf,
}

impl Interpreter {
    /// The installed distributions with their versions, from the names of their metadata folders.
    pub(crate) fn packages(&self) -> BTreeMap<String, String> {
        let entries = self.installed.iter().filter_map(|folder| fs_err::read_dir(folder).ok()).flatten().flatten();
        let mut packages = BTreeMap::new();
        for name in entries.filter_map(|entry| entry.file_name().into_string().ok()) {
            let stem = name.strip_suffix(".dist-info").or(name.strip_suffix(".egg-info"));
            if let Some((package, version)) = stem.and_then(|stem| stem.split_once('-')) {
                // The first on the search path is the one that gets imported.
                packages.entry(package.to_lowercase().replace(['_', '.'], "-")).or_insert_with(|| version.to_owned());
            }
        }
        packages
    }

    /// A program of this environment, or else one on the `PATH`.
    pub(crate) fn program(&self, name: &str) -> Option<PathBuf> {
        let beside = self.environment.executable.with_file_name(name);
        if beside.exists() { Some(beside) } else { which::which(name).ok() }
    }
}

#[derive(Deserialize)]
struct Description {
    version: (u8, u8),
    implementation: String,
    executable: PathBuf,
    missing: Vec<String>,
    installed: Vec<PathBuf>,
    user_base: PathBuf,
}

pub(crate) fn find(setup: &Setup, runtime: &Path, member: &RepoPath) -> Result<Interpreter, Error> {
    let (program, origin) = match &setup.python {
        Some(named) => {
            let found = python_in(named).or_else(|| which::which(named).ok());
            let missing = || InterpreterError::NoInterpreter(Some(named.display().to_string()));
            (found.ok_or_else(missing)?, "--python".to_owned())
        }
        None => discover(setup, member)?.ok_or(InterpreterError::NoInterpreter(None))?,
    };
    let unusable =
        |reason: String| InterpreterError::UnusableInterpreter { executable: program.display().to_string(), reason };
    let mut command =
        Command::new(&program, [Path::new("-B"), Path::new("-Xutf8"), &runtime.join("describe_interpreter.py")]);
    // pyenv and its kind choose the version by the working folder.
    (command.folder, command.sandbox) = (Some(member.under(&setup.root)), Some(Policy::default()));
    let output = setup.run(&command, LIMIT)?;
    let described = output.stdout.lines().next_back().and_then(|line| serde_json::from_str::<Description>(line).ok());
    let Description { version, implementation, executable, mut missing, installed, user_base } =
        described.ok_or_else(|| unusable(last_words(&output)))?;
    if implementation != "CPython" || version < OLDEST {
        return Err(unusable(format!("it is {implementation} {}.{}", version.0, version.1)).into());
    }
    let command = own_command::find(setup, member, missing.iter().all(|package| package != "pytest"));
    // Tests for pytest must not come to need a plugin that the project lacks.
    let is_django = command.as_ref().is_some_and(|command| command.runner == ClassRunner::Django);
    missing.retain(|package| package != PYTEST_DJANGO || is_django);
    let environment = Environment { executable, version, origin, borrowed: missing, command };
    Ok(Interpreter { tools: Tools::fetch(setup, runtime, &environment)?, environment, installed, user_base })
}

/// Finds an interpreter. Returns its path, and how it was found.
fn discover(setup: &Setup, member: &RepoPath) -> Result<Option<(PathBuf, String)>, Error> {
    let folders = setup.folders_above(member);
    let from_variable = |name: &str| env::var_os(name).and_then(|folder| python_in(&setup.root.join(folder)));
    // conda's base environment is active in every shell, and says nothing about the project.
    let is_conda_base = env::var("CONDA_DEFAULT_ENV").is_ok_and(|name| name == "base");
    let active = from_variable("VIRTUAL_ENV").or_else(|| from_variable("CONDA_PREFIX").filter(|_| !is_conda_base));
    let beside = |folder: &PathBuf| {
        ENVIRONMENT_FOLDERS.iter().find_map(|name| Some((python_in(&folder.join(name))?, (*name).to_owned())))
    };
    let nearby = (active.map(|python| (python, "active environment".to_owned())))
        .or_else(|| folders.iter().find_map(beside))
        .or_else(|| Some((from_variable("UV_PROJECT_ENVIRONMENT")?, "uv".to_owned())));
    if nearby.is_some() {
        return Ok(nearby);
    }
    let managed = from_poetry(setup, &folders)?.map(|python| (python, "Poetry".to_owned()));
    let on_path =
        || ["python3", "python"].iter().find_map(|name| which::which_all(name).ok()?.find(|python| !is_uvxs(python)));
    Ok(managed
        .or_else(|| Some((from_conda(&folders)?, "conda".to_owned())))
        .or_else(|| Some((on_path()?, "PATH".to_owned()))))
}

/// Whether the interpreter belongs to the environment that uvx puts first on PATH, which holds only testcraft.
fn is_uvxs(python: &Path) -> bool {
    let folder = |program: &Path| program.parent()?.canonicalize().ok();
    env::var_os("UV").is_some() && env::current_exe().is_ok_and(|executable| folder(&executable) == folder(python))
}

fn from_poetry(setup: &Setup, folders: &[PathBuf]) -> Result<Option<PathBuf>, Error> {
    let project = folders.iter().find(|folder| folder.join("poetry.lock").exists());
    let (Some(project), Ok(poetry)) = (project, which::which("poetry")) else { return Ok(None) };
    let command = Command { folder: Some(project.clone()), ..Command::new(poetry, ["env", "info", "--path"]) };
    let output = setup.run(&command, LIMIT)?;
    let folder = output.stdout.lines().next_back().filter(|_| output.succeeded());
    Ok(folder.and_then(|folder| python_in(Path::new(folder.trim()))))
}

/// The environment that `environment.yml` names, from conda's own list of them.
fn from_conda(folders: &[PathBuf]) -> Option<PathBuf> {
    let files = folders.iter().flat_map(|folder| ["environment.yml", "environment.yaml"].map(|name| folder.join(name)));
    let description = files.into_iter().find_map(|file| fs_err::read_to_string(file).ok())?;
    let name =
        description.lines().find_map(|line| without_bom(line).strip_prefix("name:"))?.trim().trim_matches(['"', '\'']);
    let known = fs_err::read_to_string(env::home_dir()?.join(".conda/environments.txt")).ok()?;
    known.lines().map(Path::new).filter(|folder| folder.ends_with(name)).find_map(python_in)
}
