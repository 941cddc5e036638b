//! A project with its settings read and the default adapters wired to the flows.

use std::io;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use etcetera::{BaseStrategy, choose_base_strategy};
use testcraft_application::doctor::{self, Diagnosis};
use testcraft_application::{Approver, Error, Events, Ports, Selection, Target, generate, history, init, scaffold};
use testcraft_domain::{Cancel, Delivery, Event, RepoPath, Report, STATE_FOLDER, Session, SessionId};
use testcraft_git::{Repository, RunFolder};
use testcraft_parser::TreeSitter;
use testcraft_pytest::{Allowances, Pytest, Setup};
use testcraft_store::SqliteSessions;

use crate::root::{self, Location};
use crate::settings::{self, Layer, Settings, SettingsError};
use crate::trust::Consent;

pub(crate) const DEFAULT_BUDGET: Duration = Duration::from_secs(20);
pub(crate) const DEFAULT_SEED: u64 = 1337;

/// The app that testcraft runs in.
pub trait Host: Approver + Events {
    /// Whether the repository's own settings may let `entries` through the sandbox, and whether to remember that.
    fn trusts(&self, entries: &[String]) -> Option<bool>;
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(transparent)]
    Settings(#[from] SettingsError),
    #[error(transparent)]
    Other(#[from] Error),
}

pub struct Project<'a> {
    location: Location,
    start: PathBuf,
    settings: Layer,
    host: &'a dyn Host,
    cancel: Cancel,
    repository: Repository,
    pytest: Pytest,
    sessions: SqliteSessions,
    _run_folder: RunFolder,
}

impl<'a> Project<'a> {
    /// Opens the project that `folder` lies in, and rolls back any write that a crash cut short.
    pub fn open(folder: &Path, flags: Layer, host: &'a dyn Host, cancel: Cancel) -> Result<Self, OpenError> {
        let start = folder
            .canonicalize()
            .ok()
            .filter(|start| start.is_dir())
            .ok_or_else(|| Error::NoSuchPath(folder.display().to_string()))?;
        let location = root::locate(&start);
        let (root, run_folder) = (location.root.clone(), RunFolder::new().map_err(Error::from)?);
        let repository = Repository::new(&root, run_folder.path());
        let restored = repository.recover()?;
        if !restored.is_empty() {
            host.emit(Event::Recovered { files: restored });
        }
        let home = choose_base_strategy().map_err(|error| Error::Io(io::Error::other(error)))?;
        let user_file = home.config_dir().join("testcraft").join(settings::FILE_NAME);
        let folders: &[&Path] = if location.project == root { &[&root] } else { &[&root, &location.project] };
        let Settings { mut merged, requested_by_repository: requested } =
            Settings::load(&user_file, folders, &root, flags)?;
        if is_trusted(host, &Consent::new(&home.data_dir().join("testcraft"), &root, &requested), &requested)? {
            merged.sandbox.allow.extend(requested);
        }
        let pytest = Pytest::new(Setup {
            root: root.clone(),
            temp: run_folder.path().to_owned(),
            cache: home.cache_dir().join("testcraft"),
            python: merged
                .python
                .clone()
                .map(|python| Some(start.join(&python)).filter(|path| path.exists()).unwrap_or(python)),
            allowances: allowances(&merged.sandbox.allow, &location.project),
            cancel: cancel.clone(),
        });
        let store = root.join(STATE_FOLDER).join("sessions.db");
        let sessions = SqliteSessions::new(store, Box::new(move || testcraft_git::state_folder(&root).map(drop)));
        Ok(Self {
            location,
            start,
            settings: merged,
            host,
            cancel,
            repository,
            pytest,
            sessions,
            _run_folder: run_folder,
        })
    }

    pub fn root(&self) -> &Path {
        &self.location.root
    }

    pub fn target_percent(&self) -> Option<f64> {
        self.settings.target
    }

    /// Each of `targets` is `PATH` or `PATH::SYMBOL`.
    pub fn generate(&self, targets: &[String], is_dry_run: bool) -> Result<Report, Error> {
        let settings = &self.settings;
        let request = generate::Request {
            selection: self.selection(targets)?,
            budget: settings.budget.map_or(DEFAULT_BUDGET, |budget| budget.0),
            executions: settings.executions.map(Into::into),
            max_time: settings.max_time.map(|limit| limit.0),
            target_percent: settings.target,
            seed: settings.seed.unwrap_or(DEFAULT_SEED),
            jobs: settings.jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get),
            is_dry_run,
        };
        generate::generate(&self.ports(), &request)
    }

    pub fn scaffold(&self, targets: &[String], is_dry_run: bool) -> Result<Report, Error> {
        scaffold::scaffold(&self.ports(), &self.selection(targets)?, is_dry_run)
    }

    pub fn doctor(&self) -> Result<Diagnosis, Error> {
        doctor::diagnose(&self.ports(), &self.selection(&[])?)
    }

    pub fn init(&self, is_dry_run: bool) -> Result<Delivery, Error> {
        let path = self.repo_path(&self.location.project, ".")?.child(settings::FILE_NAME);
        init::init(&self.ports(), &path, settings::TEMPLATE, is_dry_run)
    }

    pub fn sessions(&self) -> Result<Vec<Session>, Error> {
        history::sessions(&self.ports())
    }

    pub fn session(&self, id: Option<SessionId>) -> Result<Session, Error> {
        history::session(&self.ports(), id)
    }

    pub fn undo(&self, id: Option<SessionId>, is_dry_run: bool) -> Result<Session, Error> {
        history::undo(&self.ports(), id, is_dry_run)
    }

    pub fn resume(&self, id: Option<SessionId>, is_dry_run: bool) -> Result<Session, Error> {
        history::resume(&self.ports(), id, is_dry_run)
    }

    fn ports(&self) -> Ports<'_> {
        Ports {
            workspace: &self.repository,
            parser: &TreeSitter,
            runner: &self.pytest,
            proposer: &self.pytest,
            sessions: &self.sessions,
            approver: self.host,
            events: self.host,
            cancel: &self.cancel,
        }
    }

    fn selection(&self, arguments: &[String]) -> Result<Selection, Error> {
        let target = |argument: &str| {
            let (path, symbol) =
                argument.split_once("::").map_or((argument, None), |(path, symbol)| (path, Some(symbol.to_owned())));
            Ok(Target { path: self.repo_path(&self.start.join(path), path)?, symbol })
        };
        let named = arguments.iter().map(String::as_str).chain(arguments.is_empty().then_some("."));
        Ok(Selection {
            targets: named.map(target).collect::<Result<_, Error>>()?,
            exclude: self.settings.exclude.clone().unwrap_or_default(),
            tests_dir: self.settings.tests_dir.clone(),
        })
    }

    fn repo_path(&self, path: &Path, as_written: &str) -> Result<RepoPath, Error> {
        let real = path.canonicalize().map_err(|_| Error::NoSuchPath(as_written.to_owned()))?;
        let inside = real.strip_prefix(self.root()).ok().and_then(|inside| RepoPath::new(inside.to_str()?).ok());
        inside.ok_or_else(|| Error::OutsideProject(as_written.to_owned()))
    }
}

fn is_trusted(host: &dyn Host, consent: &Consent, requested: &[String]) -> Result<bool, Error> {
    if requested.is_empty() || consent.is_given() {
        return Ok(true);
    }
    let answer = host.trusts(requested);
    if answer == Some(true) {
        consent.remember()?;
    }
    Ok(answer.is_some())
}

fn allowances(entries: &[String], project: &Path) -> Allowances {
    let mut allowances = Allowances::default();
    for entry in entries {
        match entry.as_str() {
            "network" => allowances.network = true,
            "processes" => allowances.processes = true,
            path => {
                let path = path
                    .strip_prefix("~/")
                    .zip(std::env::home_dir())
                    .map_or(project.join(path), |(rest, home)| home.join(rest));
                allowances.paths.push(path.canonicalize().unwrap_or(path));
            }
        }
    }
    allowances
}
