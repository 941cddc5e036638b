//! What the user's cache keeps for one project: what its tests ran, and its compiled code.
//!
//! Nothing depends on the cache being there, so a failure to read or write it is only logged.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use testcraft_domain::{RepoPath, Secrets, digest};

use crate::Setup;
use crate::interpreter::Interpreter;

const MAX_PROJECTS: usize = 32;
/// Each edit adds a file of code, so the folder starts anew at this size.
const MAX_COMPILED: usize = 30_000;
const OWNER_ONLY: u32 = 0o700;
/// Variables that Python, pytest or a common library reads, whether or not the project names them.
const ALWAYS_READ: [&str; 10] =
    ["PYTHON", "PYTEST", "DJANGO", "FLASK", "HYPOTHESIS", "LANG", "LC_", "TZ", "PG", "DATABASE"];
/// Variables that differ from one shell or command to the next.
const VOLATILE: [&str; 9] = ["_", "PWD", "OLDPWD", "SHLVL", "TERM", "COLUMNS", "LINES", "TMPDIR", "PATH"];

pub(crate) struct ProjectCache {
    path: PathBuf,
    is_usable: OnceLock<bool>,
}

/// A job's folder for the code that it compiles. No sandboxed process writes to the cache, so this is copied there
/// when the job ends.
pub(crate) struct NewCode {
    folder: PathBuf,
    kept: PathBuf,
}

impl ProjectCache {
    pub(crate) fn new(setup: &Setup) -> Self {
        let name = digest(&[setup.root.as_os_str().as_encoded_bytes()]);
        Self { path: setup.cache.join("projects").join(name), is_usable: OnceLock::new() }
    }

    pub(crate) fn code_folder(&self) -> Option<PathBuf> {
        self.folder().map(|folder| folder.join("code"))
    }

    pub(crate) fn recall(&self, member: &RepoPath) -> Option<Vec<u8>> {
        let mut bytes = fs_err::read(self.record_of(member)?).ok()?;
        let record = bytes.split_off(bytes.iter().position(|byte| *byte == b'\n')? + 1);
        (bytes == header(&record).as_bytes()).then_some(record)
    }

    pub(crate) fn remember(&self, member: &RepoPath, record: &[u8]) {
        let written = self.record_of(member).map(|file| replace(&file, &[header(record).as_bytes(), record].concat()));
        written
            .into_iter()
            .filter_map(Result::err)
            .for_each(|error| tracing::debug!("the cache is not written: {error}"));
    }

    fn record_of(&self, member: &RepoPath) -> Option<PathBuf> {
        Some(self.folder()?.join(format!("tests-{}", digest(&[member.as_str().as_bytes()]))))
    }

    fn folder(&self) -> Option<&Path> {
        let open = || self.open().inspect_err(|error| tracing::debug!("the cache cannot be used: {error}")).is_ok();
        self.is_usable.get_or_init(open).then_some(&self.path)
    }

    /// Makes the folder, and removes those of the projects that were used longest ago.
    fn open(&self) -> io::Result<()> {
        let code = self.path.join("code");
        if fs_err::read_dir(&code).is_ok_and(|files| files.count() > MAX_COMPILED) {
            fs_err::remove_dir_all(&code)?;
        }
        std::fs::DirBuilder::new().recursive(true).mode(OWNER_ONLY).create(code)?;
        std::fs::File::open(&self.path)?.set_modified(SystemTime::now())?;
        let mut projects = Vec::from_iter(entries(self.path.parent().unwrap_or(&self.path)));
        projects.sort_by_key(|(_, modified)| std::cmp::Reverse(*modified));
        // Another run may be removing them too.
        projects.iter().skip(MAX_PROJECTS).for_each(|(folder, _)| _ = fs_err::remove_dir_all(folder));
        Ok(())
    }
}

impl NewCode {
    pub(crate) fn new(job: &Path, kept: &Path) -> io::Result<Self> {
        let folder = job.join("code");
        fs_err::create_dir(&folder).map(|()| Self { folder, kept: kept.to_owned() })
    }

    pub(crate) fn folder(&self) -> PathBuf {
        self.folder.clone()
    }
}

impl Drop for NewCode {
    fn drop(&mut self) {
        // A link could lead to any of the user's files, and a name with a dot is that of an unfinished write.
        let files = fs_err::read_dir(&self.folder).into_iter().flatten().flatten();
        let is_code = |file: &fs_err::DirEntry| file.file_type().is_ok_and(|kind| kind.is_file());
        let files = files.filter(is_code).filter(|file| file.path().extension().is_none());
        for file in files.filter(|file| is_free_of_secrets(&file.path().with_extension("py"))) {
            let copied = fs_err::read(file.path()).and_then(|code| replace(&self.kept.join(file.file_name()), &code));
            copied.unwrap_or_else(|error| tracing::debug!("the cache is not written: {error}"));
        }
    }
}

/// Compiled code keeps the strings of its source.
fn is_free_of_secrets(source: &Path) -> bool {
    let Some(Ok(bytes)) = source.is_file().then(|| fs_err::read(source)) else { return false };
    let (mut secrets, text) = (Secrets::default(), String::from_utf8_lossy(&bytes));
    secrets.learn(&text);
    secrets.count_in(&text) == 0
}

/// Covers the interpreter, its packages, the sandbox and the variables. No value can be read back from it.
pub(crate) fn environment_digest(setup: &Setup, interpreter: &Interpreter, is_read: &dyn Fn(&str) -> bool) -> String {
    let mut installed = BTreeMap::new();
    for folder in interpreter.installed.iter().filter(|folder| folder.is_dir()) {
        let is_standard =
            folder.join("os.py").exists() || folder.join("bin").exists() || folder.ends_with("lib-dynload");
        if folder.ends_with("site-packages") || folder.ends_with("dist-packages") {
            // A package's own folder also changes as Python writes bytecode.
            let is_record = |(path, _): &(PathBuf, _)| path.extension().is_some();
            installed.extend(entries(folder).filter(is_record));
        } else if !is_standard && !folder.starts_with(&setup.root) && !folder.starts_with(&setup.temp) {
            // Another project that is installed in place.
            let sources = (setup.list_files)(folder).into_iter().filter(|file| file.name().ends_with(".py"));
            installed.extend(sources.map(|file| file.under(folder)).map(with_time));
        }
    }
    let variables = std::env::vars_os().filter(|(name, _)| {
        let name = name.to_string_lossy();
        !VOLATILE.contains(&&*name) && (ALWAYS_READ.iter().any(|start| name.starts_with(start)) || is_read(&name))
    });
    let (python, variables) = (&interpreter.environment, BTreeMap::from_iter(variables));
    let settings = (&python.executable, python.version, &python.command, &setup.allowances);
    digest(&[format!("{settings:?} {installed:?} {variables:?}").as_bytes()])
}

/// The first line of a record. It differs for another version of testcraft, and for a record that is damaged.
fn header(record: &[u8]) -> String {
    format!("testcraft {} {}\n", env!("CARGO_PKG_VERSION"), digest(&[record]))
}

fn entries(folder: &Path) -> impl Iterator<Item = (PathBuf, Option<SystemTime>)> {
    fs_err::read_dir(folder).into_iter().flatten().flatten().map(|entry| with_time(entry.path()))
}

fn with_time(path: PathBuf) -> (PathBuf, Option<SystemTime>) {
    let modified = path.metadata().and_then(|found| found.modified()).ok();
    (path, modified)
}

/// Another run may be reading the file, so it gets all of its content at once.
fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(content)?;
    file.persist(path).map(drop).map_err(io::Error::from)
}
