//! The library's public API. It has its own types, so that internal changes cannot alter it by accident.

mod error;
mod flows;
mod gaps;
mod host;
mod ports;
mod report;

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use self::error::{Error, ErrorKind};
pub use self::flows::{Fix, Gaps, Generate, Qa, Verify};
pub use self::gaps::{Missed, ModuleGaps, Mutants, Survivor, Uncovered};
use self::host::{Embedder, GivenModel, GivenProposer};
pub use self::ports::{
    Approver, Assignment, BoxError, Cancel, Event, EventSink, Model, Prompt, Proposer, Question, Reply,
};
pub use self::report::{
    Bugs, Change, ChangeState, Gate, GateState, Gates, Module, Modules, Repairs, Report, SessionId, Share, Standing,
    Steps, Test, Verdicts,
};
use crate::project::Project;
use crate::settings::{Layer, Period};

/// A project, and how to work on it.
///
/// What is set here takes the place of flags: it overrides the settings files and the `TESTCRAFT_*` variables. Paths
/// start from the folder. Each flow blocks until it ends, so call it on a thread that may block.
///
/// ```
/// use testcraft::{ChangeState, Testcraft};
///
/// # let folder = tempfile::tempdir()?;
/// # let project = folder.path();
/// # std::fs::write(project.join("fees.py"), "def fee(total):\n    return 5\n")?;
/// let report = Testcraft::new(project).settings("tests_dir = 'checks'")?.dry_run(true).scaffold(&["fees.py"])?;
///
/// assert_eq!(report.changes[0].state, ChangeState::Previewed);
/// assert!(report.changes[0].diff.contains("+++ b/checks/test_fees.py"));
/// assert!(!project.join("checks").exists());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Testcraft {
    folder: PathBuf,
    settings: Layer,
    model: Option<Arc<dyn Model>>,
    proposer: Option<Arc<dyn Proposer>>,
    approver: Option<Arc<dyn Approver>>,
    events: Option<Arc<dyn EventSink>>,
    cancel: Cancel,
    is_dry_run: bool,
    leaves_pending: bool,
    trusts_settings: bool,
}

impl Testcraft {
    /// Creates a handle for the project that contains `folder`. Nothing is read until a flow runs.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            settings: Layer::default(),
            model: None,
            proposer: None,
            approver: None,
            events: None,
            cancel: Cancel::default(),
            is_dry_run: false,
            leaves_pending: false,
            trusts_settings: false,
        }
    }

    /// Applies settings, written as in `testcraft.toml`.
    pub fn settings(self, toml: &str) -> Result<Self, Error> {
        Ok(self.set(toml::from_str(toml).map_err(Error::in_settings)?))
    }

    /// The project's interpreter, or the folder of its environment.
    pub fn python(self, path: impl Into<PathBuf>) -> Self {
        self.set(Layer { python: Some(path.into()), ..Layer::default() })
    }

    /// Sets the wall-clock time for one module or one fix, up to 30 days.
    pub fn budget(self, time: Duration) -> Self {
        self.set(Layer { budget: Some(Period::at_most_longest(time)), ..Layer::default() })
    }

    /// Limits each module to this many executions (at least one) instead of by time, which makes the output repeatable.
    pub fn executions(self, count: u64) -> Self {
        self.set(Layer { executions: NonZeroU64::new(count.max(1)), ..Layer::default() })
    }

    /// Sets how many modules are worked on at once (at least one).
    pub fn jobs(self, count: usize) -> Self {
        self.set(Layer { jobs: NonZeroUsize::new(count.max(1)), ..Layer::default() })
    }

    /// Whether the built-in engine and repairs go first, as they do by default.
    pub fn engine(self, is_on: bool) -> Self {
        self.set(Layer { engine: Some(is_on), ..Layer::default() })
    }

    /// Runs every existing test, and not only those that a change can reach.
    pub fn full_suite(self, is_on: bool) -> Self {
        self.set(Layer { full_suite: Some(is_on), ..Layer::default() })
    }

    /// Sets the model to ask about what the engine leaves. It replaces any model or agent in the settings.
    pub fn model(self, model: impl Model + 'static) -> Self {
        Self { model: Some(Arc::new(model)), ..self }
    }

    /// Sets a proposer of tests, which [`generate`](Self::generate) runs after the engine and before a model.
    pub fn proposer(self, proposer: impl Proposer + 'static) -> Self {
        Self { proposer: Some(Arc::new(proposer)), ..self }
    }

    /// Sets who answers the questions that the command asks at a terminal. Without one, what needs consent stays
    /// pending.
    pub fn approver(self, approver: impl Approver + 'static) -> Self {
        Self { approver: Some(Arc::new(approver)), ..self }
    }

    /// Sets the receiver of progress events.
    pub fn events(self, sink: impl EventSink + 'static) -> Self {
        Self { events: Some(Arc::new(sink)), ..self }
    }

    /// Lets another thread end a flow.
    pub fn cancel(self, cancel: &Cancel) -> Self {
        Self { cancel: cancel.clone(), ..self }
    }

    /// Gives each change as a preview, and writes nothing.
    pub fn dry_run(self, is_on: bool) -> Self {
        Self { is_dry_run: is_on, ..self }
    }

    /// Leaves even new test files and test plans pending, for `testcraft review` or [`resume`](Self::resume).
    pub fn leave_pending(self, is_on: bool) -> Self {
        Self { leaves_pending: is_on, ..self }
    }

    /// Lets the repository's own settings loosen the sandbox, and name an agent or a model's server.
    pub fn trust_settings(self, is_on: bool) -> Self {
        Self { trusts_settings: is_on, ..self }
    }

    fn set(self, stronger: Layer) -> Self {
        Self { settings: self.settings.under(stronger), ..self }
    }

    fn with_project<T>(
        &self,
        flow: impl FnOnce(&Project) -> Result<T, testcraft_application::Error>,
    ) -> Result<T, Error> {
        let host = Embedder::of(self);
        let mut project = Project::open(&self.folder, self.settings.clone(), &host, self.cancel.0.follower())?;
        project.given_model = self.model.clone().map(|model| Arc::new(GivenModel(model)) as _);
        project.given_proposer = self.proposer.clone().map(|proposer| Box::new(GivenProposer(proposer)) as _);
        match self.cancel.is_cancelled() {
            true => Err(testcraft_application::Error::Interrupted.into()),
            false => Ok(flow(&project)?),
        }
    }
}

impl std::fmt::Debug for Testcraft {
    /// Leaves out the settings, whose URL may hold a password.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Testcraft").field("folder", &self.folder).finish_non_exhaustive()
    }
}
