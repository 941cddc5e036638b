//! Runs the project's own pytest, in its own interpreter, with testcraft's plugins; and lends the engine a worker.

mod cache;
mod engine;
mod error;
mod formatter;
mod interpreter;
mod launch;
mod own_command;
mod process;
mod records;
mod residents;
mod tools;
mod worker;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use include_dir::{Dir, include_dir};
use testcraft_application::{Error, MutantRequest, ProjectCopy, RunRequest, TestRunner};
use testcraft_conventions::NamedCommand;
use testcraft_domain::{
    Cancel, Confinement, Ending, Environment, FileCoverage, MutantTrial, Ratio, RepoPath, TestCommand, TestRun,
};
use testcraft_process::{Allowances, Command, Exit, Output};
use testcraft_python::{Arcs, PythonTools, ScreenRequest, ScreenedEdit, Survivor, TracedRun};

use self::cache::ProjectCache;
use self::formatter::Fixes;
use self::interpreter::Interpreter;
use self::launch::{Edit, Job, Launch, Screening, Task};
use self::process::Process;
use self::residents::Residents;

static RUNTIME: Dir = include_dir!("$CARGO_MANIFEST_DIR/python");
/// What a mutant trial gets beyond its own limit, to start and to finish the test in hand.
const MUTANT_TRIAL_SLACK: Duration = Duration::from_secs(8);
const SCREEN_SLACK: Duration = Duration::from_secs(3);
/// How often a run says how far it has got. A shorter run says nothing.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);
const ANALYSIS_LIMIT: Duration = Duration::from_secs(600);
const PROGRAM_LIMIT: Duration = Duration::from_secs(60);
const INTERNAL_ERROR: i32 = 3;

/// Where the project is, and what its runs may do.
pub struct Setup {
    pub root: PathBuf,
    /// A folder that lasts as long as the run.
    pub temp: PathBuf,
    /// Where private copies of pytest and coverage.py are kept, and what is remembered of each project.
    pub cache: PathBuf,
    pub python: Option<PathBuf>,
    pub test_command: Option<NamedCommand>,
    pub sign_in_fixture: Option<String>,
    pub allowances: Allowances,
    pub cancel: Cancel,
    /// Lists the files of the repository at a root.
    pub list_files: fn(&Path) -> Vec<RepoPath>,
}

/// The runner for pytest, and the host of the engine's workers.
pub struct Pytest {
    setup: Setup,
    interpreters: Mutex<BTreeMap<RepoPath, Interpreter>>,
    residents: Residents<Process>,
    cache: ProjectCache,
}

impl Pytest {
    pub fn new(setup: Setup) -> Self {
        let (residents, cache) = (Residents::new(residents::memory_to_spare()), ProjectCache::new(&setup));
        Self { setup, interpreters: Mutex::default(), residents, cache }
    }

    /// A member's interpreter, the private copy of the tools that it lacks, and the arguments that pytest needs there.
    pub fn python_and_tools(&self, member: &RepoPath) -> Result<(PathBuf, Vec<PathBuf>, Vec<OsString>), Error> {
        let Interpreter { environment, tools, .. } = self.find_interpreter(member)?;
        let args = own_command::pytest_args(environment.command.as_ref(), &self.setup.root)?;
        Ok((environment.executable, tools.folders(true), args))
    }

    /// What the sandbox enforces with these allowances.
    pub fn confinement(&self) -> Confinement {
        let (enforced, is_cut) = (testcraft_process::confinement(), !self.setup.allowances.network);
        Confinement { network: enforced.network && is_cut, sockets: enforced.sockets && is_cut, ..enforced }
    }

    fn runtime(&self) -> PathBuf {
        self.setup.temp.join("runtime")
    }

    fn find_interpreter(&self, member: &RepoPath) -> Result<Interpreter, Error> {
        let mut known = self.interpreters.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(interpreter) = known.get(member) {
            return Ok(interpreter.clone());
        }
        fs_err::create_dir_all(self.runtime())?;
        RUNTIME.extract(self.runtime()).map_err(Error::NoTemporaryFiles)?;
        let interpreter = interpreter::find(&self.setup, &self.runtime(), member)?;
        known.insert(member.clone(), interpreter.clone());
        Ok(interpreter)
    }

    /// Runs the job to its end, and has `read` gather the result. `show` is told how far a long job has got.
    fn execute<R>(
        &self,
        copy: &ProjectCopy,
        job: Job,
        limit: Duration,
        show: &dyn Fn(Ratio),
        read: &dyn Fn(&Launch, &Output) -> R,
    ) -> Result<R, Error> {
        let (task, started) = (job.task, Instant::now());
        let resident = Process::resident(self, copy, &job)?;
        let result = match resident.map(|resident| resident.complete(self, limit, read)).transpose()?.flatten() {
            Some(result) => result,
            None => {
                let seconds = job.seconds.map(|seconds| (seconds - started.elapsed().as_secs_f64()).max(f64::EPSILON));
                let (launch, mut latest) = (Launch::new(self, copy, Job { seconds, ..job })?, started);
                let mut poll = || {
                    if latest.elapsed() >= PROGRESS_INTERVAL {
                        records::progress(&launch).into_iter().for_each(show);
                        latest = Instant::now();
                    }
                };
                let left = limit.saturating_sub(started.elapsed());
                let output = testcraft_process::run_polling(&launch.command, left, &self.setup.cancel, &mut poll)?;
                read(&launch, &unless_cancelled(output)?)
            }
        };
        tracing::debug!("pytest ({task:?}) took {:.2?}", started.elapsed());
        Ok(result)
    }
}

impl Setup {
    fn run(&self, command: &Command, limit: Duration) -> Result<Output, Error> {
        unless_cancelled(testcraft_process::run(command, limit, &self.cancel)?)
    }

    /// The member's folder, then each above it up to the repository's root.
    fn folders_above(&self, member: &RepoPath) -> Vec<PathBuf> {
        member.ancestors().map(|folder| folder.under(&self.root)).collect()
    }
}

impl TestRunner for Pytest {
    fn run(&self, copy: &ProjectCopy, request: &RunRequest) -> Result<TestRun, Error> {
        self.run_with_progress(copy, request, &|_| {})
    }

    fn run_with_progress(
        &self,
        copy: &ProjectCopy,
        request: &RunRequest,
        show: &dyn Fn(Ratio),
    ) -> Result<TestRun, Error> {
        let job = Job::of(Task::Run, request);
        // The check of the whole suite comes after every search.
        let is_last_check = !request.is_judged && !request.watched.is_empty();
        if is_last_check {
            self.residents.end_all();
        }
        let mut run = self.execute(copy, job, request.limit, show, &records::test_run)??;
        if is_last_check && run.ending == Ending::Finished {
            own_command::confirm(self, copy, request, &mut run)?;
        }
        Ok(run)
    }

    fn try_mutants(&self, copy: &ProjectCopy, request: &MutantRequest) -> Result<MutantTrial, Error> {
        let condition = testcraft_application::Condition { hash_seed: request.hash_seed, ..Default::default() };
        let job = Job {
            judged: if request.is_judged { request.files.clone() } else { Vec::new() },
            only: request.only.clone(),
            undivided: request.undivided.clone(),
            target: Some(request.target.clone()),
            aim: request.aim,
            expected_kills: request.expected_kills.clone(),
            settled: request.settled.iter().copied().collect(),
            seconds: Some(request.limit.as_secs_f64()),
            ..Job::new(
                if request.files.is_empty() { Task::Describe } else { Task::Mutants },
                request.files.clone(),
                condition,
            )
        };
        self.execute(copy, job, request.limit + MUTANT_TRIAL_SLACK, &|_| {}, &|launch, _| records::mutant_trial(launch))
    }

    fn format(&self, copy: &ProjectCopy, file: &RepoPath, source: &str) -> Result<String, Error> {
        formatter::format(&self.setup, &self.find_interpreter(&copy.member)?, copy, file, source, Fixes::All)
    }
}

impl PythonTools for Pytest {
    fn lay_out(&self, copy: &ProjectCopy, file: &RepoPath, source: &str) -> Result<String, Error> {
        formatter::format(&self.setup, &self.find_interpreter(&copy.member)?, copy, file, source, Fixes::ImportOrder)
    }

    fn interpreter(&self, member: &RepoPath) -> Result<Environment, Error> {
        Ok(self.find_interpreter(member)?.environment)
    }

    fn test_command(&self, member: &RepoPath) -> Option<TestCommand> {
        let known = self.interpreters.lock().unwrap_or_else(PoisonError::into_inner).get(member).cloned();
        known.map_or_else(|| own_command::find(&self.setup, member, true), |known| known.environment.command)
    }

    fn allowance_for(&self, path: &Path) -> Option<String> {
        testcraft_process::allowance_for(path)
    }

    fn locate(&self, copy: &ProjectCopy, file: &RepoPath, limit: Duration) -> Result<TestRun, Error> {
        let job = Job::new(Task::Locate, vec![file.clone()], Default::default());
        self.execute(copy, job, limit, &|_| {}, &records::test_run)?
    }

    fn trace(&self, copy: &ProjectCopy, request: &RunRequest, show: &dyn Fn(Ratio)) -> Result<TracedRun, Error> {
        self.execute(copy, Job::of(Task::Trace, request), request.limit, show, &records::traced_run)?
    }

    fn carve(&self, copy: &ProjectCopy, request: &RunRequest) -> Result<(), Error> {
        self.execute(copy, Job::of(Task::Carve, request), request.limit, &|_| {}, &|_, _| ())
    }

    fn analyse(&self, copy: &ProjectCopy, arcs: Arcs) -> Result<BTreeMap<RepoPath, FileCoverage>, Error> {
        let job = Job { arcs, ..Job::new(Task::Analyse, Vec::new(), Default::default()) };
        Ok(self.execute(copy, job, ANALYSIS_LIMIT, &|_| {}, &records::test_run)??.coverage)
    }

    fn environment_digest(&self, member: &RepoPath, is_read: &dyn Fn(&str) -> bool) -> Result<String, Error> {
        Ok(cache::environment_digest(&self.setup, &self.find_interpreter(member)?, is_read))
    }

    fn recall(&self, member: &RepoPath) -> Option<Vec<u8>> {
        self.cache.recall(member)
    }

    fn remember(&self, member: &RepoPath, record: &[u8]) {
        self.cache.remember(member, record);
    }

    fn packages(&self, member: &RepoPath) -> Result<BTreeMap<String, String>, Error> {
        Ok(self.find_interpreter(member)?.packages())
    }

    fn run_program(&self, copy: &ProjectCopy, program: &str, args: &[String]) -> Result<bool, Error> {
        let Some(program) = self.find_interpreter(&copy.member)?.program(program) else { return Ok(false) };
        let mut command = Command::new(program, args);
        command.folder = Some(copy.copy.clone());
        command.sandbox = Some(self.setup.allowances.policy(std::slice::from_ref(&copy.copy)));
        let output = self.setup.run(&command, PROGRAM_LIMIT)?;
        tracing::debug!("{}: {}", command.program.display(), last_words(&output));
        Ok(true)
    }

    fn screen(&self, copy: &ProjectCopy, request: &ScreenRequest) -> Result<Vec<Survivor>, Error> {
        let edits = request.edits.iter().cloned().map(|ScreenedEdit { number, edit, probes }| Edit {
            number,
            path: edit.path,
            range: edit.range,
            text: edit.text,
            probes,
        });
        let screening =
            Screening { edits: edits.collect(), kept: request.kept.clone(), seconds: request.seconds.clone() };
        let job = Job {
            only: request.only.clone(),
            seconds: Some(request.limit.as_secs_f64()),
            screening: Some(screening),
            ..Job::new(Task::Screen, request.files.clone(), Default::default())
        };
        self.execute(copy, job, request.limit + SCREEN_SLACK, &|_| {}, &|launch, output| {
            if output.exit == Exit::Status(INTERNAL_ERROR) {
                tracing::debug!("the screening ended early");
            }
            records::survivors(launch)
        })
    }
}

fn unless_cancelled(output: Output) -> Result<Output, Error> {
    if output.exit == Exit::Cancelled { Err(Error::Interrupted) } else { Ok(output) }
}

/// The last line that says anything, for an error message.
fn last_words(output: &Output) -> String {
    let lines = || output.stdout.lines().chain(output.stderr.lines()).map(str::trim).filter(|line| !line.is_empty());
    let line = lines().rfind(|line| line.to_lowercase().contains("error")).or_else(|| lines().next_back());
    line.unwrap_or("it printed nothing").trim_start_matches("INTERNALERROR> ").chars().take(300).collect()
}

fn python_in(environment: &Path) -> Option<PathBuf> {
    Some(environment.join("bin/python")).filter(|python| python.exists())
}
