//! The job file and the sandboxed command for one pytest process. `job.py` reads the same fields.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;
use tempfile::TempDir;
use testcraft_application::{Aim, Condition, Error, Order, ProjectCopy, RunRequest};
use testcraft_domain::{Branch, LocalSettings, Machine, Mark, RepoPath, TestId};
use testcraft_process::{Bounds, Command, Isolation, IsolationSetup, Service};

use crate::cache::NewCode;
use crate::{Pytest, own_command};

/// The extra time allowed beyond a limit for imports that are still making progress.
pub(crate) const LOADING: Duration = Duration::from_secs(40);

/// Variables that limit numerical libraries to one thread, since the work is already spread over processes.
const THREAD_COUNTS: [&str; 3] = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"];

/// Variables that point database clients away from their default Unix sockets, which not every system can block.
const LOCAL_DATABASES: [(&str, &str); 2] =
    [("PGHOST", "/nonexistent/postgresql"), ("MYSQL_UNIX_PORT", "/nonexistent/mysql")];

/// What plugins keep in the working folder as a test runs.
const PLUGINS_FOLDERS: [&str; 2] = [".hypothesis", ".pytest_cache"];

/// A file system in memory. On a disk, making and removing a case's folders can take far longer than the case.
const MEMORY: &str = "/dev/shm";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Task {
    #[default]
    Run,
    /// Runs tests, and records what each runs and reads.
    Trace,
    /// Runs tests, and records their calls for the engine.
    Carve,
    /// Reports the coverage that the job's arcs make up.
    Analyse,
    /// Lists the mutants.
    Describe,
    Mutants,
    Screen,
    Locate,
    Serve,
    /// Runs the project's own test command in place of pytest.
    OwnCommand,
}

#[derive(Clone, Default, PartialEq, Serialize)]
pub(crate) struct Job {
    pub(crate) task: Task,
    pub(crate) files: Vec<RepoPath>,
    pub(crate) is_resident: bool,
    #[serde(skip)]
    pub(crate) condition: Condition,
    pub(crate) judged: Vec<RepoPath>,
    pub(crate) watched: Vec<RepoPath>,
    pub(crate) only: Option<Vec<TestId>>,
    pub(crate) skipped: Vec<TestId>,
    pub(crate) deselected: Vec<TestId>,
    pub(crate) undivided: Vec<String>,
    pub(crate) explains: bool,
    pub(crate) traces_lines: bool,
    pub(crate) keeps_pytest_cov: bool,
    #[serde(skip)]
    pub(crate) updates_snapshots: bool,
    pub(crate) patience: Option<f64>,
    pub(crate) screening: Option<Screening>,
    pub(crate) measured: Vec<RepoPath>,
    pub(crate) arcs: BTreeMap<RepoPath, BTreeSet<Branch>>,
    pub(crate) target: Option<RepoPath>,
    pub(crate) aim: Aim,
    pub(crate) expected_kills: Vec<(String, Vec<usize>)>,
    pub(crate) settled: Vec<usize>,
    pub(crate) seconds: Option<f64>,
}

/// The edits to screen. `ScreenRequest` explains the fields.
#[derive(Clone, PartialEq, Serialize)]
pub(crate) struct Screening {
    pub(crate) edits: Vec<Edit>,
    pub(crate) kept: Vec<TestId>,
    pub(crate) seconds: BTreeMap<TestId, f64>,
}

#[derive(Clone, PartialEq, Serialize)]
pub(crate) struct Edit {
    pub(crate) number: usize,
    pub(crate) path: RepoPath,
    /// Written as `start` and `end`.
    #[serde(flatten)]
    pub(crate) range: Range<usize>,
    pub(crate) text: String,
    pub(crate) probes: Vec<TestId>,
}

#[derive(Serialize)]
struct JobFile<'a> {
    #[serde(flatten)]
    job: &'a Job,
    #[serde(flatten)]
    surroundings: &'a serde_json::Value,
}

/// The part of the job file that is the same for all jobs of a process.
#[derive(Serialize)]
struct Surroundings<'a> {
    args: Vec<PathBuf>,
    original: &'a Path,
    copy: &'a Path,
    temp: &'a Path,
    memory: Option<&'a Path>,
    bytecode: &'a Path,
    report: &'a Path,
    packages: &'a [String],
    extra_paths: Vec<PathBuf>,
    tools: Vec<PathBuf>,
    order: Order,
    machine: Option<&'static Machine>,
    settings: LocalSettings,
    bounds: &'a Bounds,
    allow_network: bool,
    services: Vec<Service>,
    sign_in_fixture: Option<&'a str>,
    has_own_network: bool,
    servers: &'a Path,
    is_watched: bool,
    is_unguarded: bool,
    seconds_to_load: f64,
}

/// A command, and the temporary folder that it may write to and reports in.
pub(crate) struct Launch {
    pub(crate) command: Command,
    pub(crate) report: PathBuf,
    pub(crate) isolation: Isolation,
    job_file: PathBuf,
    surroundings: serde_json::Value,
    _new_code: Option<NewCode>,
    _folder: TempDir,
    _memory: Option<TempDir>,
}

impl Job {
    pub(crate) fn new(task: Task, files: Vec<RepoPath>, condition: Condition) -> Self {
        Self { task, files, condition, ..Self::default() }
    }

    pub(crate) fn of(task: Task, request: &RunRequest) -> Self {
        Self {
            judged: if request.is_judged { request.files.clone() } else { Vec::new() },
            watched: if request.is_judged { &request.files } else { &request.watched }.clone(),
            only: request.only.clone(),
            skipped: request.skipped.clone(),
            deselected: request.deselected.clone(),
            undivided: request.undivided.clone(),
            explains: request.explains,
            traces_lines: request.traces_lines,
            keeps_pytest_cov: request.keeps_coverage_plugin,
            updates_snapshots: request.updates_snapshots,
            patience: request.test_timeout.map(|patience| patience.as_secs_f64()),
            measured: request.measured.clone(),
            ..Self::new(task, request.files.clone(), request.condition)
        }
    }

    /// The job without the details that its process reads only once it collects.
    pub(crate) fn as_it_starts(&self) -> Self {
        let any = |files: &[RepoPath]| Vec::from_iter(files.first().map(|_| RepoPath::root()));
        Self {
            files: Vec::new(),
            judged: any(&self.judged),
            watched: any(&self.watched),
            measured: any(&self.measured),
            target: self.target.as_ref().map(|_| RepoPath::root()),
            only: None,
            skipped: Vec::new(),
            undivided: Vec::new(),
            aim: Aim::default(),
            expected_kills: Vec::new(),
            settled: Vec::new(),
            seconds: None,
            ..self.clone()
        }
    }

    fn pytest_args(&self) -> Vec<PathBuf> {
        let of_task: &[&str] = match self.task {
            // A module whose assertions pytest rewrites, as a plugin's are, would be loaded without the probes.
            Task::Serve => &["--capture=no", "--assert=plain"],
            Task::Locate => &["--collect-only"],
            // Rewriting assertions serves only their messages, and takes longer than the tests.
            Task::Mutants | Task::Screen | Task::Trace | Task::Carve => &["--assert=plain"],
            Task::Run if !self.deselected.is_empty() && !self.explains => &["--assert=plain"],
            Task::Run if !self.judged.is_empty() && !self.explains => &["--assert=plain"],
            Task::Run | Task::OwnCommand | Task::Analyse | Task::Describe => &[],
        };
        let common = ["--tb=no", "--color=no", "--no-header", "--continue-on-collection-errors"];
        common
            .iter()
            .chain(of_task)
            .chain(self.updates_snapshots.then_some(&"--snapshot-update"))
            .map(PathBuf::from)
            .collect()
    }
}

impl Launch {
    pub(crate) fn new(pytest: &Pytest, project: &ProjectCopy, job: Job) -> Result<Self, Error> {
        let (setup, interpreter) = (&pytest.setup, pytest.find_interpreter(&project.member)?);
        let folder = tempfile::Builder::new().prefix("job-").tempdir_in(&setup.temp)?;
        let (temp, report, job_file) =
            (folder.path().join("tmp"), folder.path().join("report"), folder.path().join("job.json"));
        let (bytecode, servers) = (setup.temp.join("bytecode"), setup.temp.join("servers"));
        [&bytecode, &servers].into_iter().try_for_each(fs_err::create_dir_all)?;
        fs_err::create_dir(&temp)?;
        let measures = matches!(job.task, Task::Trace | Task::Analyse) || job.traces_lines || !job.measured.is_empty();
        let (enforced, tools) = (testcraft_process::confinement(), interpreter.tools.folders(measures));
        // Tests that are the user's own keep the user's home folder and environment.
        let is_new = job.task == Task::Serve || !job.judged.is_empty();
        let is_enclosed = is_new || !job.watched.is_empty();
        let is_repeated = is_new && matches!(job.task, Task::Serve | Task::Mutants);
        let memory =
            is_repeated.then(|| tempfile::Builder::new().prefix("testcraft-").tempdir_in(MEMORY).ok()).flatten();
        let own = [folder.path(), &bytecode].into_iter().chain(memory.as_ref().map(TempDir::path));
        // An editable install puts a folder of the repository on the search path.
        let is_installed = |path: &&PathBuf| {
            !path.starts_with(&setup.root)
                || !path.strip_prefix(&setup.root).is_ok_and(|inside| project.copy.join(inside).exists())
        };
        let of_plugins = [&project.folder, &project.member]
            .into_iter()
            .flat_map(|base| PLUGINS_FOLDERS.map(|name| base.under(&project.copy).join(name)));
        let installed = interpreter.installed.iter().filter(is_installed).chain(&tools).cloned();
        let kept_code = pytest.cache.code_folder();
        let isolated = IsolationSetup {
            original: &setup.root,
            copy: &project.copy,
            stand_ins: &project.stand_ins,
            settings: project.settings,
            machine: job.condition.machine,
            allowances: &setup.allowances,
            installed: installed.chain([pytest.runtime()]).chain(kept_code.clone()).collect(),
            runners_files: of_plugins.chain(own.map(Path::to_owned)).chain([servers.clone()]).collect(),
            first_mark: if is_new { Mark::SetUp } else { Mark::Runner },
            is_python: true,
        };
        let (isolation, mut args) = (Isolation::new(&setup.temp, isolated)?, job.pytest_args());
        args.extend(is_enclosed.then(|| ["--basetemp".into(), temp.join("pytest")]).into_iter().flatten());
        let own = interpreter.environment.command.as_ref();
        args.extend(own_command::pytest_args(own, &project.copy)?.into_iter().map(PathBuf::from));
        let (args, tools) = match own.filter(|_| job.task == Task::OwnCommand) {
            Some(own) => (own_command::args(own, &job.watched).into_iter().map(PathBuf::from).collect(), Vec::new()),
            None => (args, tools),
        };
        let surroundings = Surroundings {
            args,
            original: &setup.root,
            copy: &project.copy,
            temp: &temp,
            memory: memory.as_ref().map(TempDir::path),
            bytecode: &bytecode,
            report: &report,
            packages: &project.packages,
            extra_paths: project.extra_roots.iter().map(|root| root.under(&project.copy)).collect(),
            tools,
            order: job.condition.order,
            machine: job.condition.machine,
            settings: project.settings,
            bounds: isolation.bounds(),
            allow_network: setup.allowances.network,
            services: setup.allowances.services.iter().flat_map(Service::with_aliases).collect(),
            sign_in_fixture: setup.sign_in_fixture.as_deref(),
            has_own_network: testcraft_process::has_own_network(setup.allowances.network, &setup.allowances.services),
            servers: &servers,
            is_watched: enforced.watching,
            is_unguarded: job.aim == Aim::Survivors && enforced.writes && enforced.network && enforced.sockets,
            seconds_to_load: LOADING.as_secs_f64(),
        };
        let surroundings = serde_json::to_value(surroundings).map_err(io::Error::from)?;
        let launcher = pytest.runtime().join("launch.py");
        let mut command =
            Command::new(&interpreter.environment.executable, [Path::new("-B"), &launcher, &job_file, &bytecode]);
        // Only the user's own tests add to what later commands load, and never with private settings in the copy.
        let adds_code = !is_enclosed && project.settings != LocalSettings::Real;
        let new_code =
            kept_code.as_ref().filter(|_| adds_code).map(|kept| NewCode::new(folder.path(), kept)).transpose()?;
        command.args.extend(kept_code.into_iter().chain(new_code.as_ref().map(NewCode::folder)).map(Into::into));
        command.folder = Some(project.folder.under(&project.copy));
        if is_new {
            isolation.apply(&mut command);
            command.set("TESTCRAFT_COPY", &project.copy);
            command.set("PYTHONUSERBASE", &interpreter.user_base);
        } else if is_enclosed {
            isolation.enclose(&mut command);
        } else {
            let writable = [folder.path().to_owned(), project.copy.clone(), bytecode, servers];
            command.sandbox = Some(setup.allowances.policy(&writable));
            command.set("TMPDIR", &temp);
        }
        command.set("PYTHONHASHSEED", job.condition.hash_seed.to_string());
        // Under an ASCII locale, Python could not pass a non-ASCII path to testcraft or to coverage.py.
        let paths = [&setup.root, &setup.temp, &interpreter.environment.executable];
        if paths.iter().any(|path| !path.as_os_str().is_ascii()) {
            command.set("PYTHONUTF8", "1");
        }
        // coverage.py's newer core cannot tell one test's lines from another's.
        command.set("COVERAGE_CORE", "ctrace");
        THREAD_COUNTS.into_iter().for_each(|name| command.set(name, "1"));
        if !enforced.sockets && !setup.allowances.network {
            LOCAL_DATABASES.into_iter().for_each(|(name, nowhere)| command.set(name, nowhere));
        }
        tracing::debug!("starting pytest ({:?})", job.task);
        let launch = Self {
            command,
            report,
            isolation,
            job_file,
            surroundings,
            _new_code: new_code,
            _folder: folder,
            _memory: memory,
        };
        launch.assign(&job)?;
        Ok(launch)
    }

    /// Writes the job file. Nothing that was seen of an earlier job is left to be taken for this one's.
    pub(crate) fn assign(&self, job: &Job) -> io::Result<()> {
        self.isolation.forget_violations();
        fs_err::write(&self.report, "")?;
        fs_err::write(&self.job_file, serde_json::to_vec(&JobFile { job, surroundings: &self.surroundings })?)
    }
}
