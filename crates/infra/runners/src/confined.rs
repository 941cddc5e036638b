//! Runs Go's and JavaScript's tools in a scratch copy, and in the sandbox.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use tempfile::TempDir;
use testcraft_application::{Error, ProjectCopy};
use testcraft_domain::{Cancel, Machine, Mark, QaProject, RepoPath, RunnerKind, SuiteRun};
use testcraft_process::{Allowances, Command, Exit, Isolation, IsolationSetup};

use crate::{Launch, RunOptions, RunOutput, SuiteOrder, go, go_clock, javascript, program_in, stream};

/// The time limit for tools that run none of the project's code. A machine's first build compiles Go's whole library.
const TOOL_LIMIT: Duration = Duration::from_secs(600);
const MAX_LINES: usize = 200_000;
/// What tools write into `node_modules`. Each copy gets its own.
const CACHES: [&str; 4] = [".cache", ".vite", ".vite-temp", ".vitest"];

/// Go's and JavaScript's tools, confined to a scratch copy.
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
    /// The user's build cache, without which every run would compile Go's library again.
    cache: Option<PathBuf>,
    modules: PathBuf,
}

/// A Go package's tests, compiled into a program.
pub struct TestProgram<'a> {
    confined: &'a Confined<'a>,
    home: TempDir,
    copy: ProjectCopy,
    folder: PathBuf,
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

    /// Returns the folder that all copies share, so that they share the runners' caches.
    fn tools_folder(&self) -> Result<PathBuf, Error> {
        let folder = self.temp.join("tools");
        Ok(fs_err::create_dir_all(&folder).map(|()| folder)?)
    }

    /// Builds the base of every command in the copy. For new tests it also returns an isolation, which must outlive the
    /// command.
    fn base(
        &self,
        copy: &ProjectCopy,
        is_go: bool,
        options: &RunOptions,
    ) -> Result<(Command, Option<Isolation>), Error> {
        let mut command = Command { input: options.input.clone().into(), ..Command::default() };
        let isolation = options.is_judged.then(|| self.isolation(copy, is_go, options)).transpose()?;
        match &isolation {
            Some(isolation) => isolation.apply(&mut command),
            None => {
                let tools = self.tools_folder()?;
                command.sandbox = Some(self.allowances.policy(&[copy.copy.clone(), tools.clone()]));
                command.set("TMPDIR", tools);
            }
        }
        // A version manager's shim would look for Node.js in the home folder, which a new test does not get.
        if let Some(folder) = (options.is_judged && !is_go).then(|| self.node()).flatten().and_then(Path::parent) {
            let inherited = std::env::var_os("PATH").unwrap_or_default();
            let path = std::env::join_paths([folder.to_owned()].into_iter().chain(std::env::split_paths(&inherited)));
            command.set("PATH", path.unwrap_or(inherited));
        }
        command.set("GOPROXY", "off");
        options.variables.iter().for_each(|(name, value)| command.set(name, value));
        Ok((command, isolation))
    }

    fn isolation(&self, copy: &ProjectCopy, is_go: bool, options: &RunOptions) -> Result<Isolation, Error> {
        let installed = match is_go {
            true => self.go.get().into_iter().flatten().flat_map(|go| [go.root.clone(), go.modules.clone()]).collect(),
            false => Vec::from_iter(self.node().and_then(|node| node.ancestors().nth(2)).map(Path::to_owned)),
        };
        // vitest 1 stores its results there while the last test still counts as running.
        let vites_caches = copy.member.ancestors().map(|folder| folder.under(&copy.copy).join("node_modules/.vite"));
        let setup = IsolationSetup {
            original: self.root,
            copy: &copy.copy,
            stand_ins: &copy.stand_ins,
            settings: copy.settings,
            machine: options.machine,
            allowances: &self.allowances,
            installed,
            runners_files: vites_caches.chain([self.tools_folder()?]).collect(),
            // A Go program runs project code from the start, whereas a JS/TS test file signals when the runner reaches
            // it.
            first_mark: if is_go { Mark::Import(Mark::FILE) } else { Mark::Runner },
            is_python: false,
        };
        Ok(Isolation::new(self.temp, setup)?)
    }

    fn ask(&self, program: PathBuf, args: &[&str]) -> Option<String> {
        let command = Command { folder: Some(self.root.to_owned()), ..Command::new(program, args) };
        let output = testcraft_process::run(&command, TOOL_LIMIT, self.cancel).ok()?;
        output.succeeded().then_some(output.stdout)
    }

    fn node(&self) -> Option<&Path> {
        let ask = || Some(self.ask(which::which("node").ok()?, &["--print", "process.execPath"])?.trim().into());
        self.node.get_or_init(ask).as_deref()
    }

    fn go_folders(&self, copy: &ProjectCopy) -> Option<&GoFolders> {
        let ask = || {
            let answer =
                self.ask(program_in("go", &copy.copy, &copy.member)?, &["env", "GOROOT", "GOCACHE", "GOMODCACHE"])?;
            let [root, cache, modules] =
                <[PathBuf; 3]>::try_from(Vec::from_iter(answer.lines().map(PathBuf::from))).ok()?;
            let cache = (cache.is_absolute() && fs_err::create_dir_all(&cache).is_ok()).then_some(cache);
            Some(GoFolders { root, cache, modules })
        };
        self.go.get_or_init(ask).as_ref()
    }

    fn with_go_cache(&self, mut command: Command, copy: &ProjectCopy) -> Command {
        command.sandbox.get_or_insert_default().writable.extend(self.go_folders(copy).and_then(|go| go.cache.clone()));
        command
    }

    fn execute(&self, command: &Command, limit: Duration) -> Result<(Exit, Vec<String>), Error> {
        let mut lines = Vec::new();
        let exit = stream(command, limit, self.cancel, &mut |line| keep(&mut lines, line))?;
        Ok((exit, lines))
    }

    /// Links the project's installed packages into the copy, so that a run cannot change them.
    pub fn link_packages(&self, copy: &ProjectCopy) -> Result<(), Error> {
        for folder in copy.member.ancestors() {
            let [installed, linked] = [self.root, &copy.copy].map(|root| folder.under(root).join("node_modules"));
            if installed.is_dir() && !linked.exists() {
                fs_err::create_dir(&linked)?;
                for entry in fs_err::read_dir(installed)? {
                    let entry = entry?;
                    if CACHES.iter().all(|name| entry.file_name() != *name) {
                        fs_err::os::unix::fs::symlink(entry.path(), linked.join(entry.file_name()))?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Runs the project's own test command. `units` are test files or Go package folders, and none means all.
    ///
    /// A Go test is named `PACKAGE::TestName`, and any other `FILE::its titles`.
    pub fn run(
        &self,
        copy: &ProjectCopy,
        runner: RunnerKind,
        units: &[RepoPath],
        options: &RunOptions,
    ) -> Result<RunOutput, Error> {
        let (project, is_go) = (&QaProject { folder: copy.member.clone(), runner }, runner == RunnerKind::Go);
        self.link_packages(copy)?;
        let (base, isolation) = self.base(copy, is_go, options)?;
        let base = if is_go { self.with_go_cache(base, copy) } else { base };
        let (out, cache) = (tempfile::tempdir_in(self.tools_folder()?)?, self.tools_folder()?.join("jest"));
        let name = |unit: &RepoPath| match unit.below(&project.folder) {
            Some(package) if is_go => format!("./{package}"),
            _ => unit.to_string(),
        };
        let units: Vec<String> = units.iter().map(name).collect();
        let limit = options.limit;
        let order = SuiteOrder { project, sources: &[], modules: &[], nested: &[], units: &units, shard: None, limit };
        let launch = Launch {
            root: &copy.copy,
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
        let ran_out_of_time = started.elapsed() >= limit;
        let problem = ran_out_of_time.then(|| format!("it did not finish in {} s", limit.as_secs()));
        Ok(logged(SuiteRun { problem: problem.or(run.problem), ..run }, lines, ran_out_of_time, isolation))
    }

    /// Compiles a Go package with its tests, for the date of `machine`. The inner error is the compiler's output.
    pub fn compile(
        &self,
        copy: &ProjectCopy,
        package: &RepoPath,
        machine: Option<&Machine>,
    ) -> Result<Result<TestProgram<'_>, String>, Error> {
        let Some(program) = program_in("go", &copy.copy, package) else {
            return Ok(Err("go is not installed".into()));
        };
        let base = self.with_go_cache(self.base(copy, true, &RunOptions::default())?.0, copy);
        let (home, folder) = (tempfile::tempdir_in(self.tools_folder()?)?, package.under(&copy.copy));
        let mut args =
            Vec::from(["test", "-c", "-vet=off", "-gcflags=-e -N -l", "-ldflags=-s -w", "-o"].map(Into::into));
        args.push(home.path().join("tests").into());
        let go =
            self.go_folders(copy).filter(|_| machine.is_some() && go_clock::is_read_in(&copy.member.under(&copy.copy)));
        // Go refuses to overlay a toolchain that it has downloaded.
        if let Some(go) = go.filter(|go| !go.root.starts_with(&go.modules)) {
            args.extend(go_clock::overlay(&go.root, home.path())?);
        }
        let (exit, lines) =
            self.execute(&Command { program, args, folder: Some(folder.clone()), ..base }, TOOL_LIMIT)?;
        Ok(match exit == Exit::Status(0) && home.path().join("tests").exists() {
            true => Ok(TestProgram { confined: self, home, copy: copy.clone(), folder }),
            false => Err(lines.join("\n")),
        })
    }

    /// Formats with gofmt or the project's own Prettier. Without either, the text stays as it is.
    pub fn format(&self, copy: &ProjectCopy, file: &RepoPath, source: &str) -> Result<String, Error> {
        self.link_packages(copy)?;
        let is_go = file.name().ends_with(".go");
        let (name, args) = match is_go {
            true => ("gofmt", Vec::new()),
            false => ("prettier", vec!["--stdin-filepath".into(), file.under(&copy.copy).into()]),
        };
        // Use only the project's own Prettier, not one that happens to be installed on this machine.
        let is_meant = |program: &PathBuf| is_go || program.starts_with(&copy.copy);
        let Some(program) = program_in(name, &copy.copy, &copy.member).filter(is_meant) else {
            return Ok(source.to_owned());
        };
        let (base, _) = self.base(copy, is_go, &RunOptions { input: source.to_owned(), ..RunOptions::default() })?;
        let command = Command { program, args, folder: Some(copy.member.under(&copy.copy)), ..base };
        let output = testcraft_process::run(&command, TOOL_LIMIT, self.cancel)?;
        Ok(if output.succeeded() && !output.stdout.is_empty() { output.stdout } else { source.to_owned() })
    }
}

impl TestProgram<'_> {
    /// Runs the tests that match `pattern`, as `go test -run` does. Each subtest has its own result, named
    /// `TestName/subtest`.
    pub fn run(&self, pattern: &str, options: &RunOptions) -> Result<RunOutput, Error> {
        let (mut base, isolation) = self.confined.base(&self.copy, true, options)?;
        options.machine.iter().for_each(|machine| base.set(go_clock::HOURS_LATER, machine.hours_later.to_string()));
        let command = Command {
            program: self.home.path().join("tests"),
            args: vec!["-test.v".into(), format!("-test.run={pattern}").into()],
            folder: Some(self.folder.clone()),
            ..base
        };
        let (exit, lines) = self.confined.execute(&command, options.limit)?;
        let run = SuiteRun { tests: go::verbose_results(&lines), ..SuiteRun::default() };
        Ok(logged(run, lines, exit == Exit::TimedOut, isolation))
    }
}

fn logged(run: SuiteRun, lines: Vec<String>, ran_out_of_time: bool, isolation: Option<Isolation>) -> RunOutput {
    let (answers, violations) =
        isolation.map(|isolation| (isolation.answers(), isolation.violations())).unwrap_or_default();
    RunOutput { run, lines, ran_out_of_time, answers, violations }
}

fn keep(lines: &mut Vec<String>, line: &str) {
    if lines.len() < MAX_LINES {
        lines.push(line.to_owned());
    }
}
