//! What a program can put in the place of the command's own parts. Each may be called from several threads at once.

use std::path::PathBuf;
use std::time::Instant;

/// Any error of the caller's own.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A language model. Its prompts hold no secret that testcraft knows of, and its answers meet every gate.
///
/// ```
/// use testcraft::{BoxError, Model, Prompt, Reply, Testcraft};
///
/// struct Canned;
///
/// impl Model for Canned {
///     fn name(&self) -> String {
///         "canned".into()
///     }
///
///     fn complete(&self, prompt: &Prompt) -> Result<Reply, BoxError> {
///         assert!(prompt.user.contains("def fee(total)"));
///         Ok(Reply::new(r#"{"plan": ["a total of 50 ships free"]}"#))
///     }
/// }
///
/// # let folder = tempfile::tempdir()?;
/// # let project = folder.path();
/// # std::fs::write(project.join("fees.py"), "def fee(total):\n    return 0 if total >= 50 else 5\n")?;
/// let report = Testcraft::new(project).model(Canned).plan("fees.py::fee")?;
///
/// assert_eq!(report.details.steps, ["a total of 50 ships free"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Model: Send + Sync {
    /// For reports. A module that a model of this name has worked on is left alone until it changes.
    fn name(&self) -> String;
    /// Called on a thread of its own, so it may block.
    /// After an error it is not asked again in this flow, and what was verified until then is kept.
    fn complete(&self, prompt: &Prompt) -> Result<Reply, BoxError>;
}

/// One request to a [`Model`], complete in itself.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Prompt {
    /// The standing instructions.
    pub system: String,
    /// The task, with its context.
    pub user: String,
    /// The longest answer that is wanted.
    pub max_output_tokens: u64,
    /// `None` leaves it to the model.
    pub temperature: Option<f64>,
    /// When the budget ends. The flow then stops waiting, but cannot break off the call, which should give up too.
    pub deadline: Instant,
}

/// A [`Model`]'s answer.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Reply {
    /// All that it said.
    pub text: String,
    /// It was cut off at the limit on output.
    pub is_truncated: bool,
    /// Counts against the setting `max_tokens`. Zero has it estimated.
    pub input_tokens: u64,
    /// Likewise.
    pub output_tokens: u64,
}

/// Whatever writes tests without a prompt. It only proposes: each test meets the gates by itself.
pub trait Proposer: Send + Sync {
    /// For messages. A module that a proposer of this name has worked on is left alone until it changes.
    fn name(&self) -> String;
    /// The text of a test file in the module's language, or nothing. An error ends the flow, with nothing written.
    fn propose(&self, assignment: &Assignment) -> Result<String, BoxError>;
}

/// The module that a [`Proposer`] is asked about.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Assignment {
    /// From the repository's root.
    pub path: PathBuf,
    /// The dotted name by which tests must import a Python module; for other languages, the path.
    pub import: String,
    /// As it is, with any secret in it.
    pub source: String,
    /// Where the accepted tests will go, from the repository's root.
    pub test_file: PathBuf,
    /// The lines that no test runs yet, and those with a branch that none takes.
    pub uncovered_lines: Vec<u32>,
}

/// Whoever gives consent. A closure will do.
///
/// No answer allows the loss of data or trusts a repository's settings; those have switches of their own.
pub trait Approver: Send + Sync {
    /// After a no, a change to files and a test plan stay pending, and a feature plan is not recorded.
    fn approves(&self, question: &Question) -> bool;
}

/// What an [`Approver`] is asked.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Question {
    /// Whether to change files that exist, or to write tests that nobody has run.
    #[non_exhaustive]
    Change {
        /// From the repository's root.
        files: Vec<PathBuf>,
        /// In the form that `git apply` takes.
        diff: String,
    },
    /// Whether to spend tokens on the tests of a plan.
    #[non_exhaustive]
    TestPlan {
        /// One for each test.
        steps: Vec<String>,
    },
    /// Whether to apply a feature plan, whose commands run without a sandbox.
    #[non_exhaustive]
    Feature {
        /// Of the edits that the plan states.
        diff: String,
        /// Every command that it may run: in its tasks, checks, repairs and rollbacks.
        commands: Vec<String>,
    },
}

/// Whoever follows a flow. A closure will do.
pub trait EventSink: Send + Sync {
    /// The flow waits until it returns.
    fn emit(&self, event: &Event);
}

/// What an [`EventSink`] hears. Its text may come from the project, control characters and all.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// The flow has moved on.
    #[non_exhaustive]
    Progress {
        /// Such as "exploring shop.cart".
        doing: String,
        /// How many modules are finished.
        done: usize,
        /// How many there are, as far as is known.
        planned: usize,
    },
    /// A suite has printed a line under `qa`.
    #[non_exhaustive]
    Output {
        /// The runner, and its folder.
        project: String,
        /// Without secrets.
        line: String,
    },
    /// A write that a crash had cut short was rolled back.
    #[non_exhaustive]
    Recovered {
        /// From the repository's root.
        files: Vec<PathBuf>,
    },
}

/// Ends a flow from another thread, as Ctrl-C does: its processes end, and the user's files are as they were.
///
/// Its clones are one switch, which stays thrown. A feature plan is rolled back before its flow returns.
///
/// ```
/// use testcraft::{Cancel, ErrorKind, Event, Testcraft};
///
/// # let folder = tempfile::tempdir()?;
/// # let project = folder.path();
/// # std::fs::write(project.join("fees.py"), "def fee(total):\n    return 0 if total >= 50 else 5\n")?;
/// let cancel = Cancel::new();
/// let switch = cancel.clone();
/// let testcraft = Testcraft::new(project).cancel(&cancel).events(move |_: &Event| switch.cancel());
///
/// assert_eq!(testcraft.generate().run().unwrap_err().kind(), ErrorKind::Cancelled);
/// assert!(!project.join("tests").exists());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Cancel(pub(super) testcraft_domain::Cancel);

impl Cancel {
    /// One that nobody has used yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Returns at once; the flow returns soon after.
    pub fn cancel(&self) {
        self.0.request();
    }

    /// For a [`Model`] or a [`Proposer`] to look at while it works.
    pub fn is_cancelled(&self) -> bool {
        self.0.is_requested()
    }
}

impl Reply {
    /// A whole answer, whose tokens are not counted.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

impl<F: Fn(&Question) -> bool + Send + Sync> Approver for F {
    fn approves(&self, question: &Question) -> bool {
        self(question)
    }
}

impl<F: Fn(&Event) + Send + Sync> EventSink for F {
    fn emit(&self, event: &Event) {
        self(event);
    }
}
