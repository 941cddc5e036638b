//! The surroundings of a new test: a home and a temporary folder that stand for the user's, an environment without
//! private values, and the bounds of what it may touch.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use serde::Serialize;
use tempfile::TempDir;
use testcraft_conventions::stand_in;
use testcraft_domain::{LocalSettings, Machine, Mark, RepoPath, Violation, text};

use crate::child::is_model_key;
use crate::{Command, Policy, Service};

const ANSWERS: &str = "answers";
/// The limit for one mark. Code that walks a folder may try thousands of things.
const MAX_VIOLATIONS: usize = 500;
const XDG_FOLDERS: [(&str, &str); 5] = [
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_CACHE_HOME", ".cache"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_STATE_HOME", ".local/state"),
    ("XDG_RUNTIME_DIR", ".run"),
];
/// What describes the user's terminal and session. The first runs have none of these, and other machines their own.
const SESSION_VARIABLES: &str = "COLUMNS LINES NO_COLOR FORCE_COLOR CLICOLOR CLICOLOR_FORCE COLORTERM PY_COLORS LANGUAGE \
    TEMP TMP SSH_AUTH_SOCK DBUS_SESSION_BUS_ADDRESS";

/// What `sandbox.allow` lets through.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Allowances {
    pub paths: Vec<PathBuf>,
    pub network: bool,
    pub services: Vec<Service>,
    pub processes: bool,
}

impl Allowances {
    /// The policy for the user's own tests, which may also write to these folders.
    pub fn policy(&self, writable: &[PathBuf]) -> Policy {
        let writable = [writable, &self.paths].concat();
        Policy { writable, network: self.network, services: self.services.clone(), ..Policy::default() }
    }
}

/// What a language's adapter knows about a run of new tests.
pub struct IsolationSetup<'a> {
    /// The user's repository.
    pub original: &'a Path,
    pub copy: &'a Path,
    /// The git-ignored files that have a stand-in, in this copy or in another.
    pub stand_ins: &'a [RepoPath],
    pub settings: LocalSettings,
    pub machine: Option<&'static Machine>,
    pub allowances: &'a Allowances,
    /// The toolchain and its packages.
    pub installed: Vec<PathBuf>,
    /// Caches and reports that the runner writes while a test runs.
    pub runners_files: Vec<PathBuf>,
    pub first_mark: Mark,
    /// Python's imports list the project's folders, and its adapter itself tells what an import may look for.
    pub is_python: bool,
}

/// What a new test may touch. It also gathers what the watcher saw the tests try besides.
#[derive(Debug, Serialize)]
pub struct Bounds {
    pub(crate) original: PathBuf,
    pub(crate) copy: PathBuf,
    /// Empty folders in place of the user's. They are not the test's own, since the real ones are not empty.
    pub(crate) home: PathBuf,
    pub(crate) shared_temp: PathBuf,
    /// The paths that the test may change.
    pub(crate) own: Vec<PathBuf>,
    pub(crate) installed: Vec<PathBuf>,
    pub(crate) stand_ins: Vec<PathBuf>,
    pub(crate) lookups: Lookups,
    /// The user's real folders, which hints name.
    pub(crate) real_home: Option<PathBuf>,
    pub(crate) real_temp: PathBuf,
    /// No hint proposes one of these, or a folder above one.
    shared_folders: Vec<PathBuf>,
    pub(crate) allows_processes: bool,
    #[serde(skip)]
    pub(crate) first_mark: Mark,
    #[serde(skip)]
    pub(crate) is_python: bool,
    /// By the number of the mark, each with whether it did more than read.
    #[serde(skip)]
    violations: Mutex<BTreeMap<u32, Vec<(Violation, bool)>>>,
}

/// How languages and frameworks search a project for code, templates and translations. Finding nothing there is no sign
/// of missing data.
#[derive(Debug, Serialize)]
pub(crate) struct Lookups {
    pub(crate) endings: &'static [&'static str],
    pub(crate) folders: &'static [&'static str],
    /// Those of the folders in which projects also keep uploads and other output.
    pub(crate) mixed: &'static [&'static str],
}

const LOOKUPS: Lookups = Lookups {
    endings: &[
        "py", "pyc", "pyi", "pyx", "so", "js", "cjs", "mjs", "jsx", "ts", "cts", "mts", "tsx", "node", "map", "mo",
        "snap",
    ],
    folders: &[
        "__pycache__",
        "node_modules",
        "package.json",
        "__mocks__",
        "__snapshots__",
        "templates",
        "jinja2",
        "templatetags",
        "locale",
        "locales",
        "translations",
        "static",
        "migrations",
        "management",
        "fixtures",
        "testdata",
    ],
    mixed: &["static", "fixtures", "testdata"],
};

/// The folders of one run, which last until it is dropped.
pub struct Isolation {
    folder: TempDir,
    bounds: Arc<Bounds>,
    settings: LocalSettings,
    machine: Option<&'static Machine>,
    network: bool,
    services: Vec<Service>,
}

impl Isolation {
    pub fn new(within: &Path, setup: IsolationSetup) -> io::Result<Self> {
        let IsolationSetup { original, copy, allowances, .. } = setup;
        let folder = tempfile::Builder::new().prefix("run-").tempdir_in(within)?;
        let home = folder.path().join("home").join(setup.machine.map_or("user", |machine| machine.user));
        let (shared_temp, own_folder) = (folder.path().join("tmp"), folder.path().join("own"));
        [&home, &shared_temp, &own_folder].into_iter().try_for_each(fs_err::create_dir_all)?;
        let (real_home, real_temp) = (std::env::home_dir(), std::env::temp_dir());
        let mut changeable = [vec![own_folder], setup.runners_files, allowances.paths.clone()].concat();
        for allowed in &allowances.paths {
            if let Ok(inside) = allowed.strip_prefix(original) {
                changeable.push(copy.join(inside));
                continue;
            }
            let places = real_home.iter().map(|real| (real, &home)).chain([(&real_temp, &shared_temp)]);
            for mirror in places.filter_map(|(real, private)| Some(private.join(allowed.strip_prefix(real).ok()?))) {
                mirror.parent().map_or(Ok(()), fs_err::create_dir_all)?;
                if allowed.exists() && !mirror.exists() {
                    fs_err::os::unix::fs::symlink(allowed, &mirror)?;
                }
                changeable.push(mirror);
            }
        }
        let searched = ["PATH", "LD_LIBRARY_PATH"].into_iter().filter_map(std::env::var_os);
        let mut installed = setup.installed;
        installed.extend(searched.flat_map(|folders| Vec::from_iter(std::env::split_paths(&folders))));
        installed.extend(Vec::from_iter(installed.iter().filter_map(|folder| folder.canonicalize().ok())));
        // A search path may well name the project, the home folder or all of /usr.
        let holds_more = |folder: &Path| {
            [original, &real_temp].into_iter().chain(real_home.as_deref()).any(|path| path.starts_with(folder))
        };
        installed.retain(|folder| folder.is_absolute() && !holds_more(folder));
        installed.sort();
        installed.dedup_by(|inner, outer| inner.starts_with(outer));
        let bounds = Bounds {
            original: original.to_owned(),
            copy: copy.to_owned(),
            stand_ins: setup.stand_ins.iter().map(|path| path.under(copy)).collect(),
            allows_processes: allowances.processes,
            first_mark: setup.first_mark,
            is_python: setup.is_python,
            lookups: LOOKUPS,
            shared_folders: shared_folders(real_home.as_deref(), &real_temp),
            violations: Mutex::default(),
            home,
            shared_temp,
            own: changeable,
            installed,
            real_home,
            real_temp,
        };
        let IsolationSetup { settings, machine, .. } = setup;
        let (network, services) = (allowances.network, allowances.services.clone());
        Ok(Self { folder, bounds: Arc::new(bounds), settings, machine, network, services })
    }

    pub fn bounds(&self) -> &Bounds {
        &self.bounds
    }

    /// Where the runner makes each test's temporary folder.
    pub fn own_folder(&self) -> &Path {
        &self.bounds.own[0]
    }

    /// Puts the command into these surroundings. Variables that are set afterwards override these.
    pub fn apply(&self, command: &mut Command) {
        let home = &self.bounds.home;
        let inherited =
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        for (name, value) in inherited.filter(|(name, _)| !is_model_key(name.as_bytes())) {
            // A service that the user has let through needs its real password.
            let is_kept = self.network && self.machine.is_none()
                || self.services.iter().any(|service| service.is_named_in(&value));
            let new = stand_in::variable(&name, &value, if is_kept { LocalSettings::Real } else { self.settings });
            command.env.extend((new.as_ref() != Some(&value)).then(|| (name.into(), new.map(Into::into))));
        }
        command.env.extend(SESSION_VARIABLES.split(' ').map(|name| (name.into(), None)));
        command.set("HOME", home);
        command.set("TESTCRAFT_ANSWERS", self.own_folder().join(ANSWERS));
        XDG_FOLDERS.into_iter().for_each(|(name, folder)| command.set(name, home.join(folder)));
        self.machine.into_iter().for_each(|machine| describe(machine, command));
        self.enclose(command);
    }

    /// Only watches the command, which keeps the user's home folder and environment.
    pub fn enclose(&self, command: &mut Command) {
        let Bounds { shared_temp, copy, own, .. } = &*self.bounds;
        command.set("TMPDIR", shared_temp);
        let writable = [own.clone(), vec![self.folder.path().to_owned(), copy.clone()]].concat();
        let bounds = Some(Arc::clone(&self.bounds));
        let (network, services) = (self.network, self.services.clone());
        command.sandbox = Some(Policy { writable, network, services, may_mount: false, bounds, machine: self.machine });
    }

    /// What a probe of an HTTP application has recorded.
    pub fn answers(&self) -> String {
        text::decode(&std::fs::read(self.own_folder().join(ANSWERS)).unwrap_or_default())
    }

    pub fn forget_violations(&self) {
        self.bounds.violations.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }

    /// The violations under each mark's number. Actions come before reads, which say less.
    pub fn violations(&self) -> BTreeMap<u32, Vec<Violation>> {
        let mut found = self.bounds.violations.lock().unwrap_or_else(PoisonError::into_inner).clone();
        found.values_mut().for_each(|all| all.sort_by_key(|(_, is_action)| !is_action));
        found
            .into_iter()
            .map(|(number, all)| (number, all.into_iter().map(|(violation, _)| violation).collect()))
            .collect()
    }
}

/// Sets the variables by which programs learn about their machine.
fn describe(machine: &Machine, command: &mut Command) {
    command.env.extend(["LC_ALL", "LC_CTYPE", "LC_MESSAGES", "LC_NUMERIC", "LC_TIME"].map(|name| (name.into(), None)));
    ["USER", "LOGNAME", "USERNAME"].into_iter().for_each(|name| command.set(name, machine.user));
    command.set("HOSTNAME", machine.host);
    command.set("TZ", machine.zone);
    command.set("LANG", machine.locale);
    command.set("COLUMNS", machine.columns.to_string());
    command.set("LINES", (machine.columns / 3).to_string());
    let terminal: &[(&str, &str)] = match machine.has_colour {
        true => &[
            ("TERM", "xterm-256color"),
            ("FORCE_COLOR", "1"),
            ("SHELL", "/bin/zsh"),
            ("EDITOR", "hx"),
            ("PAGER", "most"),
        ],
        false => &[("TERM", "dumb"), ("NO_COLOR", "1"), ("CI", "true")],
    };
    terminal.iter().for_each(|(name, value)| command.set(name, value));
}

#[cfg(target_os = "linux")]
impl Bounds {
    /// Whether the new tests run apart from the user's own, and so without the user's private files.
    pub(crate) fn is_apart(&self) -> bool {
        self.first_mark != Mark::Runner || !self.is_python
    }

    pub(crate) fn report(&self, number: u32, violation: Violation, is_action: bool) {
        let mut found = self.violations.lock().unwrap_or_else(PoisonError::into_inner);
        let known = found.entry(number).or_default();
        known.extend((known.len() < MAX_VIOLATIONS).then_some((violation, is_action)));
    }
}

/// The `sandbox.allow` entry that would let a test use the path: its folder, unless that holds all of the user's files.
pub fn allowance_for(path: &Path) -> Option<String> {
    entry_for(path, std::env::home_dir().as_deref(), &std::env::temp_dir())
}

fn shared_folders(home: Option<&Path>, temp: &Path) -> Vec<PathBuf> {
    home.iter().flat_map(|home| XDG_FOLDERS.map(|(_, folder)| home.join(folder))).chain([temp.to_owned()]).collect()
}

fn entry_for(path: &Path, home: Option<&Path>, temp: &Path) -> Option<String> {
    let shared = shared_folders(home, temp);
    let is_too_much =
        |folder: &&Path| folder.components().count() < 3 || shared.iter().any(|path| path.starts_with(folder));
    let folder = path.parent().into_iter().chain([path]).find(|folder| !is_too_much(folder))?;
    let below_home = home.and_then(|home| folder.strip_prefix(home).ok());
    Some(below_home.map_or(folder.to_owned(), |below| Path::new("~").join(below)).display().to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_hint_proposes_the_home_folder_or_what_all_programs_share() {
        let entry = |path: &str| entry_for(Path::new(path), Some(Path::new("/home/ada")), Path::new("/var/tmp"));
        assert_eq!(entry("/home/ada/.shop/cache.db").as_deref(), Some("~/.shop"));
        assert_eq!(entry("/home/ada/.shoprc").as_deref(), Some("~/.shoprc"));
        assert_eq!(entry("/home/ada/.config/shop").as_deref(), Some("~/.config/shop"));
        assert_eq!(entry("/var/tmp/shop.lock").as_deref(), Some("/var/tmp/shop.lock"));
        assert_eq!(["/home/ada", "/home/ada/.local", "/home", "/etc"].map(entry), [None, None, None, None]);
    }
}
