//! Runs Go's and JavaScript's tools in a scratch copy, and in the sandbox.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use tempfile::TempDir;
use testcraft_application::{Compiled, Error, Logged, ProjectCopy, RunOptions, SuiteOrder, Workshop};
use testcraft_domain::{Cancel, LocalSettings, Machine, Mark, RepoPath, RunnerKind, SuiteRun};
use testcraft_process::{Allowances, Command, Exit, Isolation, Policy, Subject};

use crate::{Launch, go, go_clock, javascript, program_in};

/// For tools that run none of the project's code. The first build on a machine compiles Go's whole library.
const TOOL_LIMIT: Duration = Duration::from_secs(600);
const MAX_LINES: usize = 200_000;
/// What tools write into `node_modules`. Each copy gets its own.
const CACHES: [&str; 4] = [".cache", ".vite", ".vite-temp", ".vitest"];

pub struct Confined<'a> {
    root: &'a Path,
    temp: &'a Path,
    commands: &'a BTreeMap<String, Vec<String>>,
    allowances: Allowances,
    cancel: &'a Cancel,
    go: OnceLock<Option<GoFolders>>,
    node: OnceLock<Option<PathBuf>>,
}

struct GoFolders {
    root: PathBuf,
    /// The user's own, without which every run would compile Go's library anew.
    cache: Option<PathBuf>,
    modules: PathBuf,
}

/// A Go package's tests, as a program.
struct TestProgram<'a> {
    confined: &'a Confined<'a>,
    home: TempDir,
    copy: Copy,
    folder: PathBuf,
}

/// What the sandbox needs to know of a [`ProjectCopy`].
struct Copy {
    path: PathBuf,
    settings: LocalSettings,
    stand_ins: Vec<RepoPath>,
    is_go: bool,
}

impl Copy {
    fn of(place: &ProjectCopy) -> Self {
        let (path, stand_ins) = (place.copy.clone(), place.stand_ins.clone());
        Self { path, settings: place.settings, stand_ins, is_go: place.project.runner == RunnerKind::Go }
    }
}

impl<'a> Confined<'a> {
    pub fn new(
        root: &'a Path,
        temp: &'a Path,
        commands: &'a BTreeMap<String, Vec<String>>,
        allowances: Allowances,
        cancel: &'a Cancel,
    ) -> Self {
        Self { root, temp, commands, allowances, cancel, go: OnceLock::new(), node: OnceLock::new() }
    }

    /// Shared by the copies, so that the runners' caches are too.
    fn tools_folder(&self) -> Result<PathBuf, Error> {
        let folder = self.temp.join("tools");
        Ok(fs_err::create_dir_all(&folder).map(|()| folder)?)
    }

    /// What every command in the copy has in common. For new tests, the isolation must outlast the command.
    fn base(&self, copy: &Copy, errand: &RunOptions) -> Result<(Command, Option<Isolation>), Error> {
        let (tools, mut command) =
            (self.tools_folder()?, Command { input: errand.input.clone().into(), ..Command::default() });
        let isolation = errand.is_judged.then(|| self.isolation(copy, errand.machine, &tools)).transpose()?;
        match &isolation {
            Some(isolation) => isolation.apply(&mut command),
            None => {
                let writable = [&self.allowances.paths[..], &[copy.path.clone(), tools.clone()]].concat();
                command.sandbox = Some(Policy { writable, network: self.allowances.network, ..Policy::default() });
                command.set("TMPDIR", tools);
            }
        }
        // A version manager's shim would look for Node.js in the home folder, which a new test does not get.
        if let Some(folder) = (errand.is_judged && !copy.is_go).then(|| self.node()).flatten().and_then(Path::parent) {
            let inherited = std::env::var_os("PATH").unwrap_or_default();
            let path = std::env::join_paths([folder.to_owned()].into_iter().chain(std::env::split_paths(&inherited)));
            command.set("PATH", path.unwrap_or(inherited));
        }
        command.set("GOPROXY", "off");
        errand.variables.iter().for_each(|(name, value)| command.set(name, value));
        Ok((command, isolation))
    }

    fn isolation(&self, copy: &Copy, machine: Option<&'static Machine>, tools: &Path) -> Result<Isolation, Error> {
        let installed = match copy.is_go {
            true => self.go.get().into_iter().flatten().flat_map(|go| [go.root.clone(), go.modules.clone()]).collect(),
            false => Vec::from_iter(self.node().and_then(|node| node.ancestors().nth(2)).map(Path::to_owned)),
        };
        let subject = Subject {
            original: self.root,
            copy: &copy.path,
            stand_ins: &copy.stand_ins,
            settings: copy.settings,
            machine,
            allowances: &self.allowances,
            installed,
            runners_files: vec![tools.to_owned()],
            // A Go program is the project's from its first instruction. A JS/TS file says when its turn has come.
            first_mark: if copy.is_go { Mark::Import(Mark::FILE) } else { Mark::Runner },
            is_python: false,
        };
        Ok(Isolation::new(self.temp, subject)?)
    }

    fn ask(&self, program: PathBuf, args: &[&str]) -> Option<String> {
        let command = Command { folder: Some(self.root.to_owned()), ..Command::new(program, args) };
        testcraft_process::run(&command, TOOL_LIMIT, self.cancel)
            .ok()
            .filter(|own| own.succeeded())
            .map(|own| own.stdout)
    }

    fn node(&self) -> Option<&Path> {
        let ask = || Some(self.ask(which::which("node").ok()?, &["--print", "process.execPath"])?.trim().into());
        self.node.get_or_init(ask).as_deref()
    }

    fn go_folders(&self, place: &ProjectCopy) -> Option<&GoFolders> {
        let ask = || {
            let answer = self.ask(
                program_in("go", &place.copy, &place.project.folder)?,
                &["env", "GOROOT", "GOCACHE", "GOMODCACHE"],
            )?;
            let [root, cache, modules] =
                <[PathBuf; 3]>::try_from(Vec::from_iter(answer.lines().map(PathBuf::from))).ok()?;
            let cache = (cache.is_absolute() && fs_err::create_dir_all(&cache).is_ok()).then_some(cache);
            Some(GoFolders { root, cache, modules })
        };
        self.go.get_or_init(ask).as_ref()
    }

    fn with_go_cache(&self, mut command: Command, place: &ProjectCopy) -> Command {
        command.sandbox.get_or_insert_default().writable.extend(self.go_folders(place).and_then(|go| go.cache.clone()));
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
    fn equip(&self, place: &ProjectCopy) -> Result<(), Error> {
        for folder in place.project.folder.ancestors() {
            let [installed, own] = [self.root, &place.copy].map(|root| folder.under(root).join("node_modules"));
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

    fn run(&self, place: &ProjectCopy, units: &[RepoPath], errand: &RunOptions) -> Result<Logged, Error> {
        let (project, is_go) = (place.project, place.project.runner == RunnerKind::Go);
        let (base, isolation) = self.base(&Copy::of(place), errand)?;
        let base = if is_go { self.with_go_cache(base, place) } else { base };
        let (out, cache) = (tempfile::tempdir_in(self.tools_folder()?)?, self.tools_folder()?.join("jest"));
        let name = |unit: &RepoPath| match unit.below(&project.folder) {
            Some(package) if is_go => format!("./{package}"),
            _ => unit.to_string(),
        };
        let units: Vec<String> = units.iter().map(name).collect();
        let order = SuiteOrder {
            project,
            sources: &[],
            modules: &[],
            nested: &[],
            units: &units,
            shard: None,
            limit: errand.limit,
        };
        let launch = Launch {
            root: &place.copy,
            commands: self.commands,
            cancel: self.cancel,
            locator: None,
            base,
            order: &order,
            out: out.path(),
            cache: Some(&cache),
        };
        let (started, mut lines) = (std::time::Instant::now(), Vec::new());
        let log = &mut |line: &str| keep(&mut lines, line);
        let run = if is_go { go::run(&launch, log)? } else { javascript::run(&launch, log)? };
        let ran_out_of_time = started.elapsed() >= errand.limit;
        let problem = ran_out_of_time.then(|| format!("it did not finish in {} s", errand.limit.as_secs()));
        Ok(logged(SuiteRun { problem: problem.or(run.problem), ..run }, lines, ran_out_of_time, isolation))
    }

    fn compile(
        &self,
        place: &ProjectCopy,
        package: &RepoPath,
        machine: Option<&Machine>,
    ) -> Result<Result<Box<dyn Compiled + '_>, String>, Error> {
        let Some(program) = program_in("go", &place.copy, package) else {
            return Ok(Err("go is not installed".into()));
        };
        let copy = Copy::of(place);
        let base = self.with_go_cache(self.base(&copy, &RunOptions::default())?.0, place);
        let (home, folder) = (tempfile::tempdir_in(self.tools_folder()?)?, package.under(&place.copy));
        let mut args =
            Vec::from(["test", "-c", "-vet=off", "-gcflags=-e -N -l", "-ldflags=-s -w", "-o"].map(Into::into));
        args.push(home.path().join("tests").into());
        let go = self
            .go_folders(place)
            .filter(|_| machine.is_some() && go_clock::is_read_in(&place.project.folder.under(&place.copy)));
        // Go refuses to overlay a toolchain that it has downloaded.
        if let Some(go) = go.filter(|go| !go.root.starts_with(&go.modules)) {
            args.extend(go_clock::overlay(&go.root, home.path())?);
        }
        let (exit, lines) =
            self.execute(&Command { program, args, folder: Some(folder.clone()), ..base }, TOOL_LIMIT)?;
        Ok(match exit == Exit::Status(0) && home.path().join("tests").exists() {
            true => Ok(Box::new(TestProgram { confined: self, home, copy, folder })),
            false => Err(lines.join("\n")),
        })
    }

    fn format(&self, place: &ProjectCopy, file: &RepoPath, source: &str) -> Result<String, Error> {
        let (name, args) = match place.project.runner {
            RunnerKind::Go => ("gofmt", Vec::new()),
            _ => ("prettier", vec!["--stdin-filepath".into(), file.under(&place.copy).into()]),
        };
        // One that merely happens to be on this machine is not the project's.
        let is_meant = |program: &PathBuf| name == "gofmt" || program.starts_with(&place.copy);
        let Some(program) = program_in(name, &place.copy, &place.project.folder).filter(is_meant) else {
            return Ok(source.to_owned());
        };
        let (base, _) =
            self.base(&Copy::of(place), &RunOptions { input: source.to_owned(), ..RunOptions::default() })?;
        let command = Command { program, args, folder: Some(place.project.folder.under(&place.copy)), ..base };
        let output = testcraft_process::run(&command, TOOL_LIMIT, self.cancel)?;
        Ok(if output.succeeded() && !output.stdout.is_empty() { output.stdout } else { source.to_owned() })
    }
}

impl Compiled for TestProgram<'_> {
    fn run(&self, pattern: &str, errand: &RunOptions) -> Result<Logged, Error> {
        let (mut base, isolation) = self.confined.base(&self.copy, errand)?;
        errand.machine.iter().for_each(|machine| base.set(go_clock::HOURS_LATER, machine.hours_later.to_string()));
        let command = Command {
            program: self.home.path().join("tests"),
            args: vec!["-test.v".into(), format!("-test.run={pattern}").into()],
            folder: Some(self.folder.clone()),
            ..base
        };
        let (exit, lines) = self.confined.execute(&command, errand.limit)?;
        let run = SuiteRun { tests: go::verbose_results(&lines), ..SuiteRun::default() };
        Ok(logged(run, lines, exit == Exit::TimedOut, isolation))
    }
}

fn logged(run: SuiteRun, lines: Vec<String>, ran_out_of_time: bool, isolation: Option<Isolation>) -> Logged {
    let (answers, violations) = isolation.map(|own| (own.answers(), own.violations())).unwrap_or_default();
    Logged { run, lines, ran_out_of_time, answers, violations }
}

fn keep(lines: &mut Vec<String>, line: &str) {
    if lines.len() < MAX_LINES {
        lines.push(line.to_owned());
    }
}
