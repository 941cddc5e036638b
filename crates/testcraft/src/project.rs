//! A project with its settings read and the default adapters wired to the flows.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use etcetera::{BaseStrategy, choose_base_strategy};
use testcraft_application::feature::PlanApprover;
use testcraft_application::{Approver, CodeProposer, Error, Events, Guidance, LanguageAdapter, Model, Ports};
use testcraft_domain::{Cancel, Event, RepoPath, STATE_FOLDER, Secrets};
use testcraft_git::{Git, Repository, RunFolder};
use testcraft_go_js::GoJs;
use testcraft_llm::AgentSetup;
use testcraft_parser::TreeSitter;
use testcraft_process::{Allowances, Service};
use testcraft_pytest::{Pytest, Setup};
use testcraft_python::{Engine, Python, PythonPorts};
use testcraft_runners::Confined;
use testcraft_store::SqliteSessions;

use crate::author::{self, Configured};
use crate::flows::bad_file;
use crate::root::{self, Location};
use crate::settings::{self, Layer, Settings, SettingsError};
use crate::trust::Consent;

/// The app that testcraft runs in.
pub trait Host: Approver + Events + PlanApprover {
    /// Whether the repository's own settings may do what `request` says.
    fn trusts(&self, request: &str) -> Trust;
    /// Whether `-` may stand for the standard input.
    fn lends_stdin(&self) -> bool;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trust {
    Refused,
    ThisTime,
    Always,
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(transparent)]
    Settings(#[from] SettingsError),
    #[error(transparent)]
    Other(#[from] Error),
}

pub struct Project<'a> {
    pub(crate) location: Location,
    pub(crate) start: PathBuf,
    pub(crate) settings: Layer,
    pub(crate) host: &'a dyn Host,
    pub(crate) cancel: Cancel,
    pub(crate) repository: Repository,
    pub(crate) git: Git,
    pub(crate) pytest: Pytest,
    sessions: SqliteSessions,
    pub(crate) run_folder: RunFolder,
    trusts_settings: bool,
    /// Those of a program that embeds testcraft.
    pub(crate) given_model: Option<Arc<dyn Model + Send>>,
    pub(crate) given_proposer: Option<Box<dyn CodeProposer>>,
}

impl<'a> Project<'a> {
    /// Opens the project that `folder` lies in, and rolls back any write that a crash cut short.
    pub fn open(folder: &Path, flags: Layer, host: &'a dyn Host, cancel: Cancel) -> Result<Self, OpenError> {
        let start = folder.canonicalize().ok().filter(|start| start.is_dir());
        let start = start.ok_or_else(|| bad_file(folder, "there is no such folder"))?;
        let location = root::locate(&start);
        let (root, run_folder) = (location.root.clone(), RunFolder::new().map_err(Error::from)?);
        let git = Git::new(&root, run_folder.path(), cancel.clone());
        git.check_ownership()?;
        let repository = Repository::new(&root, run_folder.path());
        let restored = repository.recover()?;
        if !restored.is_empty() {
            host.emit(Event::Recovered { files: restored });
        }
        let home = choose_base_strategy().map_err(|error| Error::Io(io::Error::other(error)))?;
        let user_file = home.config_dir().join("testcraft").join(settings::FILE_NAME);
        let folders: &[&Path] = if location.project == root { &[&root] } else { &[&root, &location.project] };
        let settings = Settings::load(&user_file, folders, &root, flags)?;
        let is_trusted = is_trusted(host, &settings, &home.data_dir().join("testcraft"), &root)?;
        let merged = settings.merged(is_trusted);
        let allowances = allowances(&merged.sandbox.allow, &location.project);
        let repository = repository.allowing(allowances.paths.clone());
        let pytest = Pytest::new(Setup {
            root: root.clone(),
            temp: run_folder.path().to_owned(),
            cache: home.cache_dir().join("testcraft"),
            python: merged.python.clone().map(|python| settings::found_in(&start, python)),
            sign_in_fixture: merged.sign_in_fixture.clone(),
            test_command: merged.test_command.clone().map(|named| named.0),
            allowances,
            cancel: cancel.clone(),
            list_files: testcraft_git::list_files,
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
            git,
            pytest,
            sessions,
            run_folder,
            trusts_settings: is_trusted,
            given_model: None,
            given_proposer: None,
        })
    }

    pub fn hosted_by(self, host: &'a dyn Host) -> Self {
        Self { host, ..self }
    }

    /// Whether the repository's own settings count in full.
    pub fn trusts_settings(&self) -> bool {
        self.trusts_settings
    }

    /// As a command in the user's folder must name it.
    pub fn as_argument(&self, path: &RepoPath) -> String {
        path.seen_from(&self.repo_path(&self.start, ".").unwrap_or_default())
    }

    pub fn root(&self) -> &Path {
        &self.location.root
    }

    pub fn target_percent(&self) -> Option<f64> {
        self.settings.target
    }

    /// A run finds out before its work that it could not keep it.
    pub(crate) fn ready_to_write(&self, is_dry_run: bool) -> Result<(), Error> {
        if is_dry_run { Ok(()) } else { self.sessions.check().and_then(|()| self.repository.check_writable()) }
    }

    /// For `undo` and `resume`, which act on a session's state as they have read it. Hold it while they do.
    pub(crate) fn take_turn(&self, is_dry_run: bool) -> Result<Option<std::fs::File>, Error> {
        (!is_dry_run).then(|| self.sessions.check().and_then(|()| self.repository.take_turn())).transpose()
    }

    pub(crate) fn author(&self) -> Result<Option<Configured>, Error> {
        if let Some(model) = &self.given_model {
            return Ok(Some(Configured::Model(Arc::clone(model))));
        }
        Configured::new(&self.settings, |command| AgentSetup {
            command,
            start: self.start.clone(),
            repository: self.root().to_owned(),
            run_folder: self.run_folder.path().to_owned(),
            allowed_paths: allowances(&self.settings.sandbox.allow, &self.location.project).paths,
            secrets: self.secrets(),
        })
    }

    /// Those of the environment, and of the git-ignored settings.
    pub(crate) fn secrets(&self) -> Secrets {
        self.repository.with_secrets(author::secrets())
    }

    pub(crate) fn guidance(&self) -> Guidance {
        Guidance { secrets: self.secrets(), ..author::guidance(&self.settings) }
    }

    pub(crate) fn tools(&self) -> Confined<'_> {
        let allowances = allowances(&self.settings.sandbox.allow, &self.location.project);
        Confined::new(self.root(), self.run_folder.path(), &self.settings.qa.commands.0, allowances, &self.cancel)
    }

    pub(crate) fn ports<'b>(&'b self, author: Option<&'b Configured>) -> Ports<'b> {
        Ports {
            workspace: &self.repository,
            parser: &TreeSitter,
            llm: author.map(Configured::author),
            sessions: &self.sessions,
            versions: &self.git,
            approver: self.host,
            events: self.host,
            cancel: &self.cancel,
            confinement: self.pytest.confinement(),
        }
    }

    pub(crate) fn uses_engine(&self) -> bool {
        self.settings.engine != Some(false)
    }

    pub(crate) fn python(&self) -> Python<'_> {
        Python { runner: &self.pytest, engine: self.uses_engine().then_some(&self.pytest as &dyn Engine) }
    }

    pub(crate) fn python_ports<'b>(&'b self, author: Option<&'b Configured>) -> PythonPorts<'b> {
        self.python().with(&self.ports(author))
    }

    /// Every language. Python comes last, since it reports the targets that no language knows.
    pub(crate) fn with_languages<R>(&self, work: impl FnOnce(&[&dyn LanguageAdapter]) -> R) -> R {
        work(&[&GoJs(self.tools()), &self.python()])
    }
}

fn is_trusted(host: &dyn Host, settings: &Settings, data_folder: &Path, root: &Path) -> Result<bool, Error> {
    let (entries, others) = settings.requests();
    let consent = Consent::new(data_folder, root, &[entries, &others].concat());
    let sandbox = (!entries.is_empty()).then(|| format!("the sandbox to allow {entries:?}"));
    let requests: Vec<String> = sandbox.into_iter().chain(others.iter().map(|other| format!("to {other}"))).collect();
    if requests.is_empty() || consent.is_given() {
        return Ok(true);
    }
    let answer = host.trusts(&format!("This repository's settings ask {}.", requests.join(", and ")));
    if answer == Trust::Always {
        consent.remember()?;
    }
    Ok(answer != Trust::Refused)
}

fn allowances(entries: &[String], project: &Path) -> Allowances {
    let mut allowances = Allowances::default();
    for entry in entries {
        match entry.as_str() {
            "network" => allowances.network = true,
            "processes" => allowances.processes = true,
            entry if let Some(service) = Service::parse(entry) => allowances.services.push(service),
            path => {
                let in_home = path.strip_prefix("~/").zip(std::env::home_dir());
                let path = in_home.map_or(project.join(path), |(rest, home)| home.join(rest));
                allowances.paths.push(path.canonicalize().unwrap_or(path));
            }
        }
    }
    allowances
}
