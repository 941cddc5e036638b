//! What the flows need from the outside world.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use testcraft_domain::{
    Cancel, Confinement, Covered, Draft, Environment, Event, FileCoverage, Findings, JudgedSource, LocalSettings,
    Machine, Module, ModuleError, MutantTrial, Patch, RepoPath, SessionId, TestId, TestPlan, TestRun,
};
use testcraft_repair::{Edit, Revision};

use crate::{Binding, Changes, CodeToken, Declarations, Error, Facts, LlmBackend, Session, SessionState};

#[derive(Clone, Copy)]
pub struct Ports<'a> {
    pub workspace: &'a dyn Workspace,
    pub parser: &'a dyn Parser,
    pub runner: &'a dyn Runner,
    /// None under `--no-engine`.
    pub proposer: Option<&'a dyn Proposer>,
    /// That of a program which embeds testcraft. It goes after the engine, and before the author.
    pub code_proposer: Option<&'a dyn CodeProposer>,
    pub author: Option<LlmBackend<'a>>,
    pub sessions: &'a dyn Sessions,
    pub versions: &'a dyn Versions,
    pub approver: &'a dyn Approver,
    pub events: &'a dyn Events,
    pub cancel: &'a Cancel,
}

/// The user's files.
#[cfg_attr(test, mockall::automock)]
pub trait Workspace: Sync {
    /// Every regular file that git would not ignore, outside environments.
    fn files(&self) -> Result<Vec<RepoPath>, Error>;
    fn exists(&self, path: &RepoPath) -> bool;
    fn read(&self, path: &RepoPath) -> Result<Option<Vec<u8>>, Error>;
    fn scratch_with(&self, settings: LocalSettings) -> Result<Box<dyn Scratch>, Error>;
    /// A copy that holds no private value.
    fn scratch(&self) -> Result<Box<dyn Scratch>, Error> {
        self.scratch_with(LocalSettings::StandIns)
    }
    /// Whether `apply` would take the patch.
    fn check(&self, patch: &Patch) -> Result<(), Error>;
    /// Writes all of the patch or none, then removes those of `spare_folders` that are empty.
    fn apply(&self, patch: &Patch, spare_folders: &[RepoPath]) -> Result<(), Error>;
    /// Writes a file of testcraft's own, at `path` within its state folder, and says where that is.
    fn keep(&self, path: &RepoPath, text: &str, appends: bool) -> Result<RepoPath, Error>;
    /// The files right in a folder within the state folder, named as `keep` names them.
    fn kept(&self, folder: &RepoPath) -> Result<Vec<RepoPath>, Error>;
    /// Removes the file at `path` within the state folder.
    fn discard(&self, path: &RepoPath) -> Result<(), Error>;
}

/// The repository's commits.
pub trait Versions: Sync {
    /// Newest first, starting with what is not committed. A folder without git has none.
    fn history(&self) -> Vec<Revision>;
    /// Since the merge base with `reference`, or with the main branch; with what is not committed or not tracked.
    fn changes(&self, reference: Option<&str>) -> Result<Changes, Error>;
    /// The text of a `.git` file that leads to the repository's own folder, if there is one.
    fn pointer(&self) -> Option<String>;
    /// Refuses where there is no commit to branch from.
    fn head(&self) -> Result<Head, Error>;
    /// Makes a branch from the head, with a commit for each message and patch, and says what it is called. The
    /// user's branch, index and files stay as they are. If it fails, there is no branch.
    fn branch(&self, name: &str, commits: &[(String, &Patch)]) -> Result<String, Error>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Head {
    /// None if it is detached.
    pub branch: Option<String>,
    pub commit: String,
    pub has_uncommitted_work: bool,
}

/// A copy of the user's files, deleted when dropped.
pub trait Scratch: Send + Sync {
    fn path(&self) -> &Path;
    fn settings(&self) -> LocalSettings;
    /// The git-ignored files that may hold settings, whether or not this copy has them.
    fn stand_ins(&self) -> Vec<RepoPath>;
    /// The path of another copy, with these settings and under another name. It gets whatever is put into this one.
    fn twin(&self, settings: LocalSettings) -> Result<PathBuf, Error>;
    /// Writes the file, or with `None` removes it.
    fn put(&self, path: &RepoPath, text: Option<&str>) -> Result<(), Error>;
    /// A file of the copy as text; empty if it is not there.
    fn text(&self, path: &RepoPath) -> Result<String, Error>;
    /// The files that git would not ignore and that differ from the user's, each with its text. One that is
    /// gone, a link or not text has none.
    fn differences(&self) -> Result<Vec<(RepoPath, Option<String>)>, Error>;
    /// Makes the file as the user has it.
    fn restore(&self, path: &RepoPath) -> Result<(), Error>;
}

pub trait Parser: Sync {
    /// Broken source gives what could be read. Only source past the limits is refused.
    fn outline(&self, source: &[u8]) -> Result<Outline, ModuleError>;
    fn facts(&self, source: &str) -> Facts;
    /// The lines of each statement that runs, without any block that it holds.
    fn statement_lines(&self, source: &str) -> Vec<RangeInclusive<u32>>;
    /// Dotted names as in an outline, and relative ones too: a quick guess, for reading a whole repository.
    fn skim_imports(&self, source: &str) -> Vec<String>;
    /// The new tests in somebody's code, with its mechanical slips mended.
    fn adopt(&self, code: &str, surroundings: &Surroundings) -> Adopted;
    /// One row of one test, with only what it needs of its file.
    fn excerpt(&self, source: &str, function: &str, row: usize, packages: &[String]) -> Option<String>;
    /// Without these test functions, and what only they needed. The rest stays as it was written.
    fn without_tests(&self, source: &str, functions: &[&str]) -> String;
    /// Sorts the imports. `packages` are the project's own, and the module `first` comes before all.
    fn arrange_imports(&self, source: &str, packages: &[String], first: Option<&str>) -> String;
    /// The same for two files that differ only in their formatting.
    fn syntax_digest(&self, source: &str) -> String;
    /// `existing` with the imports and definitions of `addition` that it lacks.
    fn merge(&self, existing: &str, addition: &str) -> String;
    /// The import roots that a packaging file names, relative to it.
    fn import_roots(&self, file_name: &str, source: &[u8]) -> Vec<String>;
    /// What a manifest or a workspace's settings name as the project's own.
    fn declarations(&self, file_name: &str, source: &str) -> Declarations;
    /// Python, Go or JS/TS without its layout and comments. None for other files, and for broken ones.
    fn code_tokens(&self, path: &RepoPath, source: &str) -> Option<Vec<CodeToken>>;
    /// What a coverage tool would say of a Python, Go or JS/TS file that never ran.
    fn uncovered(&self, path: &RepoPath, source: &str) -> testcraft_domain::FileTally;
    fn for_map(&self) -> &dyn testcraft_map::Reader;
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outline {
    pub definitions: Vec<Definition>,
    /// Absolute dotted names; `from a import b` gives both `a` and `a.b`.
    pub imports: Vec<String>,
    pub has_relative_import: bool,
    pub edits_sys_path: bool,
    /// Some of it could not be read, which only the interpreter can call an error.
    pub is_broken: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    /// Such as `total` or `Cart.total`.
    pub name: String,
    pub lines: RangeInclusive<u32>,
}

/// What adopted tests must fit into.
pub struct Surroundings<'a> {
    pub target: &'a Module,
    pub target_source: &'a str,
    /// The target's own functions and classes.
    pub defined: &'a [String],
    /// How to import each name that a test may use without saying where it comes from.
    pub importable: &'a [Binding],
    /// The project's top-level import names.
    pub packages: &'a [String],
    /// The file that the tests will join.
    pub file: &'a str,
    /// Files whose tests are not new.
    pub known: &'a [String],
}

pub struct Adopted {
    pub proposal: Box<dyn Proposal>,
    /// The tests that are not Python.
    pub unreadable: Vec<String>,
}

/// Where and how pytest is started.
#[derive(Clone, Debug, Default)]
pub struct PytestInvocation {
    pub copy: PathBuf,
    pub settings: LocalSettings,
    pub stand_ins: Vec<RepoPath>,
    pub member: RepoPath,
    /// The working folder.
    pub folder: RepoPath,
    /// Put on `sys.path` for a suite that bare `pytest` cannot start.
    pub extra_roots: Vec<RepoPath>,
    /// The project's top-level import names.
    pub packages: Vec<String>,
}

#[cfg_attr(test, mockall::automock)]
pub trait Runner: Sync {
    fn environment(&self, member: &RepoPath) -> Result<Environment, Error>;
    fn confinement(&self) -> Confinement;
    /// The `sandbox.allow` entry that would let a test use the path, if one can be recommended.
    fn allowance_for(&self, path: &Path) -> Option<String>;
    fn run(&self, site: &PytestInvocation, request: &RunRequest) -> Result<TestRun, Error>;
    /// Collects `file` and reports what it could import.
    fn locate(&self, site: &PytestInvocation, file: &RepoPath, limit: Duration) -> Result<TestRun, Error>;
    fn try_mutants(&self, site: &PytestInvocation, request: &MutantRequest) -> Result<MutantTrial, Error>;
    /// Tries many edits quickly and not exactly, to find the few that deserve a real run.
    fn screen(&self, site: &PytestInvocation, request: &ScreenRequest) -> Result<Vec<Survivor>, Error>;
    /// As the project's formatter would leave it; unchanged if the project has none.
    fn format(&self, site: &PytestInvocation, file: &RepoPath, source: &str) -> Result<String, Error>;
}

#[derive(Clone, Debug, Default)]
pub struct RunRequest {
    /// None at all means what bare `pytest` collects.
    pub files: Vec<RepoPath>,
    /// The files are new, so their tests are watched for what they touch and leave behind.
    pub is_judged: bool,
    /// New files among the user's own. Only what their tests touch is watched.
    pub watched: Vec<RepoPath>,
    /// Just these, in this order.
    pub only: Option<Vec<TestId>>,
    pub skipped: Vec<TestId>,
    /// Judged test functions whose rows count as one test.
    pub undivided: Vec<String>,
    /// Each failure is wanted in full.
    pub explains: bool,
    /// Which tests run each line is wanted.
    pub traces_lines: bool,
    /// The project's own pytest-cov runs, so that its `fail_under` can fail the run.
    pub keeps_pytest_cov: bool,
    /// How long an existing test may take before it counts as hanging, if not the usual.
    pub patience: Option<Duration>,
    pub measured: Vec<RepoPath>,
    pub condition: Condition,
    pub limit: Duration,
}

/// The circumstances that a stable test does not notice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Condition {
    pub hash_seed: u32,
    pub order: Order,
    /// None is the user's own.
    pub machine: Option<&'static Machine>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    AsWritten,
    Reversed,
    Shuffled,
    /// The watched files, and then the others.
    WatchedFirst,
}

/// What tests are run against mutants for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Aim {
    /// The first test to kill each counted mutant, and whether each new test's assertion is real.
    #[default]
    Count,
    /// Only whether each test's assertion is real.
    Assertion,
    /// The first test to kill each mutant, counted or not.
    Value,
    /// Every test that kills each mutant.
    Everything,
}

#[derive(Clone, Debug, Default)]
pub struct MutantRequest {
    pub aim: Aim,
    pub target: RepoPath,
    pub files: Vec<RepoPath>,
    /// Just these, in this order.
    pub only: Option<Vec<TestId>>,
    pub is_judged: bool,
    pub undivided: Vec<String>,
    /// Mutants that need no killing.
    pub settled: BTreeSet<usize>,
    pub hash_seed: u32,
    pub limit: Duration,
}

#[derive(Clone, Debug, Default)]
pub struct ScreenRequest {
    pub files: Vec<RepoPath>,
    /// Just these. Those that are not `kept` are counted if they pass.
    pub only: Option<Vec<TestId>>,
    /// An edit that fails one of these is out.
    pub kept: Vec<TestId>,
    /// How long each test is known to take.
    pub seconds: BTreeMap<TestId, f64>,
    pub edits: Vec<ScreenedEdit>,
    pub limit: Duration,
}

#[derive(Clone, Debug)]
pub struct ScreenedEdit {
    pub number: usize,
    pub edit: Edit,
    /// Failing tests. If there are any, one of them must pass.
    pub probes: Vec<TestId>,
}

#[derive(Clone, Debug)]
pub struct Survivor {
    pub number: usize,
    pub passing: Vec<TestId>,
}

/// Whatever writes tests. It only proposes: the gates decide.
pub trait Proposer: Sync {
    fn propose(&self, assignment: &Assignment) -> Result<Box<dyn Proposal>, ProposeError>;
}

/// Whatever proposes tests as the text of a file, which is trusted no more than a model's.
pub trait CodeProposer: Sync {
    fn name(&self) -> String;
    fn propose(&self, commission: &Commission) -> Result<String, Error>;
}

pub struct Commission<'a> {
    pub module: &'a Module,
    pub source: &'a str,
    pub test_file: &'a RepoPath,
    /// By the tests so far.
    pub coverage: &'a FileCoverage,
}

pub struct Assignment<'a> {
    pub site: &'a PytestInvocation,
    /// The copy that `site` is in.
    pub scratch: &'a dyn Scratch,
    pub module: &'a Module,
    /// A test that does nothing, beside where the file will go, for running as the tests will.
    pub placeholder: &'a RepoPath,
    /// Empty for the whole module.
    pub symbols: &'a [Definition],
    pub covered: &'a Covered,
    /// Function names that the file has already.
    pub taken_names: &'a [String],
    pub seed: u64,
    pub limit: Limit,
    /// How many cores it may keep busy.
    pub lanes: usize,
}

#[derive(Clone, Copy, Debug)]
pub enum Limit {
    Until(Instant),
    Executions(u64),
}

pub trait Proposal: Send {
    /// The file without the tests that have these keys.
    fn draft(&self, without: &BTreeSet<usize>) -> Draft;
    fn findings(&self) -> Findings;
}

#[derive(Debug, thiserror::Error)]
pub enum ProposeError {
    #[error(transparent)]
    ModuleError(#[from] ModuleError),
    #[error(transparent)]
    Fatal(#[from] Error),
}

#[cfg_attr(test, mockall::automock)]
pub trait Sessions: Sync {
    /// Stores the session under a new id.
    fn add(&self, session: &Session) -> Result<SessionId, Error>;
    /// Stores it in place of the session with its id.
    fn replace(&self, session: &Session) -> Result<(), Error>;
    /// All at once, removes a session and stores these: under its id the one that has it, and the others under new
    /// ones. Gives the id of the last.
    fn exchange(&self, id: SessionId, heirs: &[Session]) -> Result<SessionId, Error>;
    fn set_state(&self, id: SessionId, state: SessionState) -> Result<(), Error>;
    /// Newest first.
    fn all(&self) -> Result<Vec<Session>, Error>;
}

#[cfg_attr(test, mockall::automock)]
pub trait Approver: Sync {
    /// Asked before a file that exists is changed, or a test that nobody has run is written.
    fn approves(&self, patch: &Patch) -> bool;
    /// Asked before a plausible edit to the source is written.
    fn approves_repairs(&self, repairs: &testcraft_domain::FixSession) -> bool {
        self.approves(&repairs.patch())
    }
    /// Asked before tokens are spent on a plan.
    fn approves_plan(&self, plan: &TestPlan) -> bool;
    fn is_asked_about_new_files(&self) -> bool {
        false
    }
}

pub trait Events: Sync {
    fn emit(&self, event: Event);
}

impl PytestInvocation {
    /// In the copy's root.
    pub(crate) fn of(scratch: &dyn Scratch) -> Self {
        Self {
            copy: scratch.path().to_owned(),
            settings: scratch.settings(),
            stand_ins: scratch.stand_ins(),
            ..Self::default()
        }
    }

    /// The same place in the twin that has these settings.
    pub fn in_twin(&self, scratch: &dyn Scratch, settings: LocalSettings) -> Result<Self, Error> {
        Ok(Self { copy: scratch.twin(settings)?, settings, ..self.clone() })
    }
}

impl Surroundings<'_> {
    pub fn mentions_import_of(&self, package: &str) -> bool {
        self.importable.iter().any(|binding| crate::facts::head(&binding.module) == package)
    }
}

impl Ports<'_> {
    /// A file of the user's as text; empty if it is not there.
    pub(crate) fn text(&self, path: &RepoPath) -> Result<String, Error> {
        let bytes = self.workspace.read(path)?.unwrap_or_default();
        Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
    }

    pub(crate) fn judged_source(&self, path: &RepoPath) -> Result<JudgedSource, Error> {
        Ok(JudgedSource::new(path, &self.text(path)?))
    }

    pub(crate) fn stop_if_cancelled(&self) -> Result<(), Error> {
        if self.cancel.is_requested() { Err(Error::Interrupted) } else { Ok(()) }
    }
}
