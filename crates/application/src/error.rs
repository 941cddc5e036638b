use std::io;

use testcraft_domain::{LlmError, ModuleError, PatchRefusal, RepoPath, SessionId};
use testcraft_feature::PlanProblems;

/// What ends a whole command. What stops only one module is an `ModuleError`.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} does not exist")]
    NoSuchPath(String),
    #[error("{0} is outside the project")]
    OutsideProject(String),
    #[error("{0} is not a source file of the project")]
    NotASource(String),
    #[error("{path} defines no function or class called {symbol}")]
    NoSuchSymbol { path: String, symbol: String, known: Vec<String> },
    #[error("found no Python, Go or JS/TS source to test in {0}")]
    NoModules(String),
    #[error("{0} belongs to no Go module, and to no package that uses jest or vitest")]
    NoRunner(RepoPath),
    #[error("found no HTTP application that a test could start for {0}")]
    NoApplication(String),
    #[error("a test cannot be written down, which is a bug in testcraft: {0}")]
    Unrendered(#[from] testcraft_api::RenderError),
    #[error("{0} is not one Python source file")]
    NotOneModule(String),
    #[error("`{0}` works only on Python, and {1}")]
    OnlyPython(&'static str, String),
    #[error("{0} is not a test of the project")]
    NoSuchTest(String),
    #[error("found no Python, Go or JavaScript project with tests in {0}")]
    NoSuites(RepoPath),
    #[error("`qa.commands` names {name}, which is no runner or project here")]
    NoSuchProject { name: String, known: Vec<String> },
    #[error("--changed has nothing to compare with: {0}")]
    NoBase(String),
    #[error("this clone is shallow, so what has changed is unknown")]
    Shallow,
    #[error("pytest finds no tests in {0}")]
    NoTests(RepoPath),
    #[error("no branch can be made: {0}")]
    CannotBranch(String),
    #[error("{0}")]
    Git(String),
    #[error("git refuses the repository at {0} for its dubious ownership: it belongs to another user")]
    DubiousOwnership(String),
    #[error("{1}; the change is kept as session {0}")]
    StillPending(SessionId, Box<Error>),
    #[error("interrupted; session {0} is kept")]
    FixInterrupted(SessionId),
    #[error("{0}, so there is no failure to show")]
    DoesNotFail(String),
    #[error("{0}")]
    NotATestFailure(String),
    #[error("no test of its own fails in the way that {0} does, so nothing was written")]
    NotReproduced(String),
    #[error("{0}: {1}")]
    Blocked(RepoPath, Box<ModuleError>),
    #[error("{0} needs a model or an agent")]
    NeedsAuthor(&'static str),
    #[error("only the engine finds suspected bugs in a source file, and --no-engine turns it off")]
    NeedsEngine,
    #[error("{path} cannot be used: {reason}")]
    BadFile { path: String, reason: String },
    #[error("the plan cannot be used: {0}")]
    BadPlan(#[from] PlanProblems),
    #[error("another run of testcraft is applying a plan here, or taking one back")]
    PlanRunning,
    #[error("session {0} has applied part of this plan, or of one with the same files")]
    PlanUnfinished(SessionId),
    #[error("interrupted; session {0} is only partly taken back")]
    PlanInterrupted(SessionId),
    #[error("{1}; session {0} is still applied in part")]
    PlanStuck(SessionId, Box<Error>),
    #[error("the plan's database is out of reach: {0}")]
    NoDatabase(String),
    #[error("the database has been migrated since session {0}, whose rollback would take back the wrong migration")]
    MigratedSince(SessionId),
    #[error("the files that git does not ignore hold over {gigabytes} GB, too much to keep for a rollback")]
    TooMuchToKeep { gigabytes: u64 },
    #[error("the specification cannot be used: {0}")]
    BadSpecification(String),
    #[error("this says what is wanted only in words, which needs a model or an agent")]
    OnlyWords,
    #[error("the model did not return a valid specification: {0}")]
    NotSpecified(String),
    #[error("a prompt template cannot be used: {0}")]
    Template(String),
    #[error(transparent)]
    Unanswered(LlmError),
    #[error("no Python interpreter was found{}", .0.as_ref().map(|path| format!(" at {path}")).unwrap_or_default())]
    NoInterpreter(Option<String>),
    #[error("{executable} cannot be used: {reason}")]
    UnusableInterpreter { executable: String, reason: String },
    #[error("cannot get a private copy of {package}: {reason}")]
    ToolsUnavailable { package: String, reason: String },
    #[error("the editor `{command}` {problem}")]
    Editor { command: String, problem: String },
    #[error("the proposer {name} failed: {source}")]
    Proposer { name: String, source: Box<dyn std::error::Error + Send + Sync> },
    #[error("another run of testcraft has dealt with that change in the meantime")]
    NoLongerPending,
    #[error("there is no session {0}")]
    NoSuchSession(SessionId),
    #[error("there is nothing to {0}")]
    NothingTo(&'static str),
    #[error("session {id} is {state}")]
    WrongState { id: SessionId, state: &'static str },
    #[error("session {later} needs the {file} of session {id}; undo that one first")]
    BuiltUpon { id: SessionId, later: SessionId, file: RepoPath },
    #[error("a test got past its gates without a verdict, which is a bug in testcraft; nothing was written")]
    NotVerified,
    #[error(transparent)]
    Refused(#[from] PatchRefusal),
    #[error("the session store {path} cannot be used: {reason}")]
    Store { path: String, reason: String, fault: StoreProblem },
    #[error("your files were changed as asked, but {0}")]
    Unrecorded(Box<Error>),
    #[error("{path} cannot be written: {cause}; none of your files was changed")]
    Unwritten { path: RepoPath, cause: io::Error },
    #[error("a write was cut short, and cannot be rolled back yet: {0}")]
    HalfWritten(io::Error),
    #[error("{0} is damaged, or from a newer testcraft")]
    DamagedRecord(String),
    #[error("the temporary folder cannot be written: {0}")]
    NoTemporaryFiles(io::Error),
    #[error("another run of testcraft is undoing or resuming a session here")]
    HistoryInUse,
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("interrupted; nothing was written")]
    Interrupted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoreProblem {
    Damaged,
    Newer,
    Locked,
    Unwritable,
}

/// Where the cure for an error lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blame {
    Input,
    Environment,
    /// The command was sound, but the files no longer allow it.
    Circumstance,
    Interruption,
}

impl Error {
    pub fn blame(&self) -> Blame {
        match self {
            Self::NoInterpreter(_)
            | Self::UnusableInterpreter { .. }
            | Self::ToolsUnavailable { .. }
            | Self::Store { .. }
            | Self::Unrecorded(_)
            | Self::Unwritten { .. }
            | Self::HalfWritten(_)
            | Self::DamagedRecord(_)
            | Self::NoTemporaryFiles(_)
            | Self::Git(_)
            | Self::DubiousOwnership(_)
            | Self::Shallow
            | Self::Editor { .. }
            | Self::Proposer { .. }
            | Self::NoDatabase(_)
            | Self::PlanStuck(..)
            | Self::Io(_) => Blame::Environment,
            Self::StillPending(_, cause) if !matches!(**cause, Self::Git(_)) && cause.blame() == Blame::Environment => {
                Blame::Environment
            }
            Self::Unanswered(trouble) if trouble.is_the_environments() => Blame::Environment,
            Self::Blocked(_, obstacle) if obstacle.is_the_sandboxs() => Blame::Environment,
            Self::Blocked(_, obstacle) if obstacle.is_the_files() => Blame::Input,
            Self::Refused(_)
            | Self::Unanswered(_)
            | Self::Blocked(..)
            | Self::DoesNotFail(_)
            | Self::NotATestFailure(_)
            | Self::NotReproduced(_)
            | Self::NotSpecified(_)
            | Self::NoTests(_)
            | Self::OnlyPython("fix", _)
            | Self::NoSuites(_)
            | Self::StillPending(..)
            | Self::PlanRunning
            | Self::HistoryInUse
            | Self::PlanUnfinished(_)
            | Self::MigratedSince(_)
            | Self::NothingTo(_)
            | Self::NoLongerPending
            | Self::WrongState { .. }
            | Self::BuiltUpon { .. }
            | Self::Unrendered(_)
            | Self::NotVerified => Blame::Circumstance,
            Self::Interrupted | Self::FixInterrupted(_) | Self::PlanInterrupted(_) => Blame::Interruption,
            _ => Blame::Input,
        }
    }

    pub fn hint(&self) -> Option<String> {
        let text = match self {
            Self::NoSuchSymbol { known, .. } if !known.is_empty() => {
                return Some(format!("it defines {}", known.join(", ")));
            }
            Self::Blocked(_, obstacle) => return Some(obstacle.hint()),
            Self::Unanswered(trouble) => trouble.hint(),
            Self::StillPending(_, cause) if matches!(**cause, Self::Refused(_)) => return cause.hint(),
            Self::StillPending(id, _) if self.blame() == Blame::Environment => {
                return Some(format!("mend that, and then run `testcraft resume {id} --yes`"));
            }
            Self::Unrecorded(cause) => return cause.hint(),
            Self::StillPending(id, _) => {
                return Some(format!("`testcraft resume {id} --yes` writes them to your files"));
            }
            Self::FixInterrupted(id) | Self::PlanInterrupted(id) => {
                return Some(format!("go on with `testcraft resume {id}`"));
            }
            Self::DubiousOwnership(folder) => {
                let quoted = folder.replace('\'', r"'\''");
                return Some(format!("if you trust it, run `git config --global --add safe.directory '{quoted}'`"));
            }
            Self::NoSuchProject { known, .. } => return Some(format!("the projects are {}", known.join(", "))),
            Self::PlanStuck(id, _) => return Some(format!("mend that, and then run `testcraft undo {id}`")),
            Self::PlanUnfinished(id) => {
                return Some(format!(
                    "finish it with `testcraft resume {id}`, or take it back with `testcraft undo {id}`"
                ));
            }
            Self::BadPlan(problems) if problems.has_missing_file() => {
                "if an earlier command makes the file, list it in that command's `expected_files`"
            }
            Self::NoDatabase(_) => "it is the plan's `database`, or else DATABASE_URL",
            Self::MigratedSince(_) => "take back the later migrations first",
            Self::TooMuchToKeep { .. } => "list the large files and folders in .gitignore",
            Self::NoSuites(_) => "a project has test_*.py files, a go.mod, or a package.json with a test script",
            Self::NoApplication(_) => concat!(
                "--api looks for a FastAPI, Starlette or Flask object at the top of a module, or Django's ROOT_URLCONF; ",
                "an exported Express, Fastify, Hono or Koa application or request handler; a function without required ",
                "arguments that returns one of these; or a Go function that returns an http.Handler, and whose arguments ",
                "have constructors",
            ),
            Self::NoBase(_) => "name a branch or a commit, as in --changed origin/main",
            Self::Shallow => {
                "run `git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'`; in GitHub Actions, check out with `fetch-depth: 0`"
            }
            Self::NoTests(_) => {
                "name tests and not the source, or nothing for the whole suite; `testcraft generate` writes tests"
            }
            Self::OnlyPython(..) => "for Go and JS/TS there are `generate` and `qa`, and for JS/TS also `map`",
            Self::CannotBranch(_) => "without --branch the repairs stay pending, and --apply writes them",
            Self::NotOneModule(_) => "name a file, as in src/shop/cart.py or src/shop/cart.py::Cart",
            Self::NoSuchTest(_) => "name it as pytest does, as in tests/test_cart.py::test_total",
            Self::NotATestFailure(_) => "that is a fault of the test, and no bug in the code; try `testcraft fix`",
            Self::NotReproduced(_) => {
                "it may be flaky, need other tests to run first, or do what the sandbox stops; -v says"
            }
            Self::NeedsAuthor(_) => "name one with --model or --agent; `testcraft scaffold` writes skeletons without",
            Self::OnlyWords => {
                "name one with --model or --agent, or list the feature's parts; `testcraft feature plan --schema` says how"
            }
            Self::Template(_) => "`testcraft init --prompts --dry-run` prints the built-in templates",
            Self::NoSuchPath(_) => "name a path from this folder, as in src/shop/cart.py or src/shop/cart.py::Cart",
            Self::NotASource(_) => {
                "name a Python, Go or JS/TS file that is no test and that git does not ignore, or a folder"
            }
            Self::NoModules(_) => "tests, docs, scripts, migrations and vendored code count only when you name them",
            Self::NoInterpreter(_) | Self::UnusableInterpreter { .. } => "name CPython 3.9 or later with --python",
            Self::ToolsUnavailable { .. } => "install pytest and coverage into the project's environment",
            Self::NoSuchSession(_) | Self::NothingTo(_) | Self::WrongState { .. } => "see `testcraft sessions`",
            Self::Refused(PatchRefusal::Stale(_)) => {
                "your edits come first; `testcraft sessions show` prints the change"
            }
            Self::Editor { .. } => {
                "name one in VISUAL or EDITOR, with the flag that makes it wait, as in `code --wait`"
            }
            Self::Store { fault, .. } => match fault {
                StoreProblem::Damaged => "move that file aside to start a new history; your own files do not need it",
                StoreProblem::Newer => "upgrade testcraft, or move that file aside to start a new history",
                StoreProblem::Locked => "another program has it open; close that, and try again",
                StoreProblem::Unwritable => {
                    "see that its disk has room, and that you may write the file and its folder"
                }
            },
            Self::HalfWritten(_) => "mend that, and any testcraft command will roll it back",
            Self::DamagedRecord(_) => {
                "upgrade testcraft; or move that file aside, and check your files with `git status`"
            }
            Self::PlanRunning | Self::HistoryInUse => "try again when it has ended",
            Self::NoTemporaryFiles(_) => "make room there, or name another in TMPDIR",
            Self::Unwritten { cause, .. } | Self::Io(cause) => match cause.kind() {
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                    "make room on that disk; TMPDIR says where temporary files go"
                }
                io::ErrorKind::ReadOnlyFilesystem | io::ErrorKind::PermissionDenied => {
                    "see to the permissions there; with --dry-run nothing is written to the project"
                }
                _ => return None,
            },
            _ => return None,
        };
        Some(text.to_owned())
    }
}
