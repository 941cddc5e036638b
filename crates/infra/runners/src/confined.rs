//! Runs Go's and JavaScript's tools in a scratch copy, and in the sandbox.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use tempfile::TempDir;
use testcraft_application::{Compiled, Errand, Error, Logged, SuiteOrder, Workplace, Workshop};
use testcraft_domain::{Cancel, RepoPath, RunnerKind, SuiteRun};
use testcraft_process::{Command, Exit, Policy};

use crate::{Launch, go, javascript, program_in};

/// For tools that run none of the project's code. The first build on a machine compiles Go's whole library.
const TOOL_LIMIT: Duration = Duration::from_secs(600);
const MOST_LINES: usize = 200_000;
/// What tools write into `node_modules`. Each copy gets its own.
const CACHES: [&str; 4] = [".cache", ".vite", ".vite-temp", ".vitest"];

pub struct Confined<'a> {
    root: &'a Path,
    temp: &'a Path,
    commands: &'a BTreeMap<String, Vec<String>>,
    allowed: Policy,
    cancel: &'a Cancel,
    go_cache: OnceLock<Option<PathBuf>>,
}

/// A Go package's tests, as a program.
struct TestProgram<'a> {
    confined: &'a Confined<'a>,
    home: TempDir,
    copy: PathBuf,
    folder: PathBuf,
}

impl<'a> Confined<'a> {
    pub fn new(
        root: &'a Path,
        temp: &'a Path,
        commands: &'a BTreeMap<String, Vec<String>>,
        writable: Vec<PathBuf>,
        network: bool,
        cancel: &'a Cancel,
    ) -> Self {
        Self { root, temp, commands, allowed: Policy { writable, network }, cancel, go_cache: OnceLock::new() }
    }

    /// What every command in the copy has in common.
    fn base(&self, copy: &Path, errand: &Errand) -> Result<Command, Error> {
        // Shared by the copies, so that jest's cache of transformed files is too.
        let temp = self.temp.join("tools");
        fs_err::create_dir_all(&temp)?;
        let mut policy = self.allowed.clone();
        policy.writable.extend([copy.to_owned(), temp.clone()]);
        let mut command = Command { sandbox: Some(policy), input: errand.input.clone().into(), ..Command::default() };
        command.set("TMPDIR", temp);
        command.set("GOPROXY", "off");
        errand.variables.iter().for_each(|(name, value)| command.set(name, value));
        Ok(command)
    }

    /// The user's own cache, without which every run would compile Go's library anew.
    fn with_go_cache(&self, mut command: Command, place: &Workplace) -> Command {
        let ask = || {
            let go = Command::new(program_in("go", place.copy, &place.project.folder)?, ["env", "GOCACHE"]);
            let folder = PathBuf::from(testcraft_process::run(&go, TOOL_LIMIT, self.cancel).ok()?.stdout.trim());
            (folder.is_absolute() && fs_err::create_dir_all(&folder).is_ok()).then_some(folder)
        };
        command.sandbox.get_or_insert_default().writable.extend(self.go_cache.get_or_init(ask).clone());
        command
    }

    fn execute(&self, command: &Command, limit: Duration) -> Result<(Exit, Vec<String>), Error> {
        let mut lines = Vec::new();
        match testcraft_process::stream(command, limit, self.cancel, &mut |line| keep(&mut lines, line))? {
            Exit::Cancelled => Err(Error::Interrupted),
            exit => Ok((exit, lines)),
        }
    }
}

impl Workshop for Confined<'_> {
    fn equip(&self, place: &Workplace) -> Result<(), Error> {
        for folder in place.project.folder.ancestors() {
            let [installed, own] = [self.root, place.copy].map(|root| folder.under(root).join("node_modules"));
            if installed.is_dir() && !own.exists() {
                fs_err::create_dir(&own)?;
                for entry in fs_err::read_dir(installed)? {
                    let entry = entry?;
                    if CACHES.iter().all(|name| entry.file_name() != *name) {
                        fs_err::os::unix::fs::symlink(entry.path(), own.join(entry.file_name()))?;
                    }
                }
            }
        }
        Ok(())
    }

    fn run(&self, place: &Workplace, units: &[RepoPath], errand: &Errand) -> Result<Logged, Error> {
        let (project, is_go) = (place.project, place.project.runner == RunnerKind::Go);
        let base = self.base(place.copy, errand)?;
        let base = if is_go { self.with_go_cache(base, place) } else { base };
        let out = tempfile::tempdir_in(self.temp.join("tools"))?;
        let name = |unit: &RepoPath| match unit.below(&project.folder) {
            Some(package) if is_go => format!("./{package}"),
            _ => unit.to_string(),
        };
        let units: Vec<String> = units.iter().map(name).collect();
        let order = SuiteOrder { project, roots: &[], nested: &[], units: &units, shard: None, limit: errand.limit };
        let launch = Launch {
            root: place.copy,
            commands: self.commands,
            cancel: self.cancel,
            locator: None,
            base,
            order: &order,
            out: out.path(),
        };
        let (started, mut lines) = (std::time::Instant::now(), Vec::new());
        let log = &mut |line: &str| keep(&mut lines, line);
        let run = if is_go { go::run(&launch, log)? } else { javascript::run(&launch, log)? };
        let ran_out_of_time = started.elapsed() >= errand.limit;
        let problem = ran_out_of_time.then(|| format!("it did not finish in {} s", errand.limit.as_secs()));
        Ok(Logged { run: SuiteRun { problem: problem.or(run.problem), ..run }, lines, ran_out_of_time })
    }

    fn compile(&self, place: &Workplace, package: &RepoPath) -> Result<Result<Box<dyn Compiled + '_>, String>, Error> {
        let Some(program) = program_in("go", place.copy, package) else { return Ok(Err("go is not installed".into())) };
        let base = self.with_go_cache(self.base(place.copy, &Errand::default())?, place);
        let (home, folder) = (tempfile::tempdir_in(self.temp.join("tools"))?, package.under(place.copy));
        let mut args =
            Vec::from(["test", "-c", "-vet=off", "-gcflags=-e -N -l", "-ldflags=-s -w", "-o"].map(Into::into));
        args.push(home.path().join("tests").into());
        let (exit, lines) =
            self.execute(&Command { program, args, folder: Some(folder.clone()), ..base }, TOOL_LIMIT)?;
        Ok(match exit == Exit::Status(0) && home.path().join("tests").exists() {
            true => Ok(Box::new(TestProgram { confined: self, home, copy: place.copy.to_owned(), folder })),
            false => Err(lines.join("\n")),
        })
    }

    fn format(&self, place: &Workplace, file: &RepoPath, source: &str) -> Result<String, Error> {
        let (name, args) = match place.project.runner {
            RunnerKind::Go => ("gofmt", Vec::new()),
            _ => ("prettier", vec!["--stdin-filepath".into(), file.under(place.copy).into()]),
        };
        // One that merely happens to be on this machine is not the project's.
        let is_meant = |program: &PathBuf| name == "gofmt" || program.starts_with(place.copy);
        let Some(program) = program_in(name, place.copy, &place.project.folder).filter(is_meant) else {
            return Ok(source.to_owned());
        };
        let base = self.base(place.copy, &Errand { input: source.to_owned(), ..Errand::default() })?;
        let command = Command { program, args, folder: Some(place.project.folder.under(place.copy)), ..base };
        let output = testcraft_process::run(&command, TOOL_LIMIT, self.cancel)?;
        Ok(if output.succeeded() && !output.stdout.is_empty() { output.stdout } else { source.to_owned() })
    }
}

impl Compiled for TestProgram<'_> {
    fn run(&self, pattern: &str, errand: &Errand) -> Result<Logged, Error> {
        let command = Command {
            program: self.home.path().join("tests"),
            args: vec!["-test.v".into(), format!("-test.run={pattern}").into()],
            folder: Some(self.folder.clone()),
            ..self.confined.base(&self.copy, errand)?
        };
        let (exit, lines) = self.confined.execute(&command, errand.limit)?;
        let run = SuiteRun { tests: go::verbose_results(&lines), ..SuiteRun::default() };
        Ok(Logged { run, lines, ran_out_of_time: exit == Exit::TimedOut })
    }
}

fn keep(lines: &mut Vec<String>, line: &str) {
    if lines.len() < MOST_LINES {
        lines.push(line.to_owned());
    }
}
