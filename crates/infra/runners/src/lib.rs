//! Runs a project's own suite with its own toolchain: for `qa` unconfined and in place, as its users do, and for new
//! tests in a sandboxed copy.

mod confined;
mod coverage_settings;
mod go;
mod go_clock;
mod javascript;
mod pytest;
mod requests;
mod script;
mod suites;
mod summaries;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use testcraft_application::Error;
use testcraft_application::qa::Log;
use testcraft_coverage::{Locator, read_report};
use testcraft_domain::text::decode;
use testcraft_domain::{Cancel, Outcome, RepoPath, RunnerKind, SuiteRun};
use testcraft_process::{Command, Exit};

pub use self::confined::{Confined, TestProgram};
use self::requests::SuiteOrder;
pub use self::requests::{RunOptions, RunOutput};
pub use self::suites::FoundSuites;

/// A member's interpreter, the private copy of the tools that it lacks, and the arguments that pytest needs there.
pub type FindPython<'a> = &'a (dyn Fn(&RepoPath) -> Result<(PathBuf, Vec<PathBuf>, Vec<OsString>), Error> + Sync);

/// Runs suites in place, with the project's own tools.
pub struct Runners<'a> {
    pub root: &'a Path,
    pub temp: &'a Path,
    pub locator: &'a Locator<'a>,
    pub python: FindPython<'a>,
    /// The user's custom commands, by the name of a project or of a runner.
    pub commands: &'a BTreeMap<String, Vec<String>>,
    pub cancel: &'a Cancel,
}

/// One run of one suite.
struct Launch<'a> {
    root: &'a Path,
    commands: &'a BTreeMap<String, Vec<String>>,
    cancel: &'a Cancel,
    /// Maps the paths in coverage reports to files. With `None`, no coverage is measured.
    locator: Option<&'a Locator<'a>>,
    /// The environment and the sandbox of each command.
    base: Command,
    order: &'a SuiteOrder<'a>,
    /// The folder for the tool's reports.
    out: &'a Path,
    /// The folder for jest's cache, or `None` for jest's default.
    cache: Option<&'a Path>,
}

impl Runners<'_> {
    fn run(&self, order: &SuiteOrder, log: Log) -> Result<SuiteRun, Error> {
        let out = tempfile::tempdir_in(self.temp)?;
        let Self { root, commands, cancel, .. } = *self;
        let locator = order.units.is_empty().then_some(self.locator);
        let launch =
            Launch { root, commands, cancel, locator, base: Command::default(), order, out: out.path(), cache: None };
        match order.project.runner {
            RunnerKind::Pytest => pytest::run(&launch, self.python, log),
            RunnerKind::Go => go::run(&launch, log),
            RunnerKind::Jest | RunnerKind::Vitest => script::between_hooks(&launch, log, javascript::run),
            RunnerKind::Npm => script::run(&launch, log),
        }
    }
}

impl Launch<'_> {
    fn folder(&self) -> PathBuf {
        self.order.project.folder.under(self.root)
    }

    /// Returns the project's `package.json`, or null if that cannot be read.
    fn package(&self) -> serde_json::Value {
        read_json(&self.folder().join("package.json")).unwrap_or_default()
    }

    fn custom_command(&self) -> Option<Vec<String>> {
        let (project, commands) = (self.order.project, self.commands);
        commands.get(&project.to_string()).or(commands.get(project.runner.name())).cloned()
    }

    /// The user's command, or else `usual`.
    fn command(&self, usual: &[&str]) -> Result<Command, String> {
        self.found(&self.custom_command().unwrap_or_else(|| usual.iter().map(|&word| word.to_owned()).collect()))
    }

    /// Builds a command, finding the program as the project's scripts would. The error says what is not installed.
    fn found(&self, words: &[String]) -> Result<Command, String> {
        let name = words.first().map_or("", String::as_str);
        let program =
            program_in(name, self.root, &self.order.project.folder).ok_or(format!("{name} is not installed"))?;
        let args = words[1..].iter().map(Into::into).collect();
        Ok(Command { program, args, folder: Some(self.folder()), ..self.base.clone() })
    }

    fn execute(&self, command: &Command, on_line: Log) -> Result<Exit, Error> {
        stream(command, self.order.limit, self.cancel, on_line)
    }

    /// Makes a path relative to the repository's root.
    fn relative(&self, file: &str) -> String {
        Path::new(file).strip_prefix(self.root).map_or(file.into(), |inside| inside.display().to_string())
    }

    /// Returns the absolute paths of the files to run again.
    fn files(&self) -> impl Iterator<Item = OsString> {
        self.order.units.iter().map(|unit| self.root.join(unit).into())
    }

    /// The source files that the run's coverage, if it has any, does not mention.
    fn unreported(&self, run: &SuiteRun) -> Vec<&RepoPath> {
        let is_missing =
            |path: &&RepoPath| run.coverage.as_ref().is_some_and(|coverage| !coverage.files.contains_key(*path));
        self.order.sources.iter().copied().filter(is_missing).collect()
    }

    /// Adds the coverage to the run, and a problem if the exit status is not explained by a failing test.
    fn finish(&self, mut run: SuiteRun, exit: Exit, report: &Path, log: Log) -> SuiteRun {
        let has_failures = run.tests.iter().any(|test| test.outcome == Outcome::Failed);
        run.problem = match exit {
            Exit::TimedOut => {
                Some(format!("it did not finish in {} s; `qa.timeout` allows more", self.order.limit.as_secs()))
            }
            Exit::Status(status) if status != 0 && !has_failures => {
                run.problem.or(Some(format!("it exits with {status}, though no test is known to fail; see its log")))
            }
            _ => run.problem,
        };
        if let Some(locator) = self.locator.filter(|_| report.exists()) {
            let measured = read_report(report, &locator.from_folder(&self.order.project.folder));
            run.coverage = measured.inspect_err(|error| log(&format!("its coverage cannot be used: {error}"))).ok();
            let ending = ["json", "out"].into_iter().find(|ending| report.extension() == Some(ending.as_ref()));
            let is_wanted = self.order.shard.is_some() && run.coverage.is_some();
            run.report =
                is_wanted.then(|| Some((ending.unwrap_or("lcov"), fs_err::read_to_string(report).ok()?))).flatten();
        }
        run
    }
}

/// Runs the command, and hands over each line that it prints. A cancellation is an error.
fn stream(command: &Command, limit: Duration, cancel: &Cancel, on_line: Log) -> Result<Exit, Error> {
    let exit = testcraft_process::stream(command, limit, cancel, on_line)?;
    if exit == Exit::Cancelled { Err(Error::Interrupted) } else { Ok(exit) }
}

/// Finds a program as a script of the project in `folder` would.
fn program_in(name: &str, root: &Path, folder: &RepoPath) -> Option<PathBuf> {
    let installed = folder.ancestors().map(|above| above.under(root).join("node_modules/.bin"));
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths(installed.chain(std::env::split_paths(&inherited))).ok();
    which::which_in(name, path, folder.under(root)).ok()
}

/// Removes colour codes.
fn plain(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

fn lacking(what: String) -> SuiteRun {
    SuiteRun { lacks: Some(what), ..SuiteRun::default() }
}

fn failing(problem: String) -> SuiteRun {
    SuiteRun { problem: Some(problem), ..SuiteRun::default() }
}

fn read_json<T: serde::de::DeserializeOwned>(file: &Path) -> Option<T> {
    serde_json::from_str(&decode(&fs_err::read(file).ok()?)).ok()
}
