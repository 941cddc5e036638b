//! The port through which cases are run, and what comes back.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use testcraft_domain::{Place, Violation};

use crate::case::{Case, Symbol, Value};
use crate::catalog::{Catalog, GoalId, MutantId, Type};
use crate::inputs::Pattern;
use crate::suggestion::{Admission, Suggestion};

/// Runs cases against the module and its mutants.
pub trait Executor {
    /// One observation for each trial, in order.
    fn run(&mut self, batch: &Batch) -> Result<Vec<Observation>, Stopped>;
    /// The same in a process with another hash seed, date and time zone.
    fn run_elsewhere(&mut self, batch: &Batch) -> Result<Vec<Observation>, Stopped>;
    /// The share of the budget that is spent after this many executions: 1 is all of it.
    fn spent(&self, executions: u64) -> f64;
}

/// The executor cannot go on. It keeps the reason itself.
#[derive(Debug, thiserror::Error)]
#[error("the executor stopped")]
pub struct Stopped;

/// Cases to run together.
#[derive(Debug)]
pub struct Batch<'a> {
    pub catalog: &'a Catalog,
    pub trials: Vec<Trial<'a>>,
    pub depth: Depth,
    /// The sites whose operands are wanted.
    pub wanted: &'a [usize],
    /// Trials that would start after this share of the budget need not run.
    pub until: f64,
}

/// A case, and the mutants to try it against.
pub type Trial<'a> = (&'a Case, Vec<MutantId>);

/// When an observation must come with its [`Detail`], which is slow to gather.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Depth {
    /// Only if a mutant is killed. Any of these trials may be left out if they turn out slow.
    Search,
    /// Only if every mutant is killed, so the first survivor ends the trial.
    EveryMutant,
    /// Always.
    Checks,
    /// Always, in a process that the search has not used, and with all of the project's state watched.
    Fresh,
    /// As `Fresh`, from a single run. It lists the checks, and does not say which are steady or changed.
    Replay,
}

impl Depth {
    pub fn is_fresh(self) -> bool {
        matches!(self, Self::Fresh | Self::Replay)
    }
}

/// What happened in one trial.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Observation {
    /// In rising order.
    pub goals: Vec<GoalId>,
    pub outcome: Outcome,
    pub operands: Vec<Operand>,
    pub misfit: Option<Misfit>,
    /// How often its loops went round.
    pub turns: u64,
    /// How many executions the trial took, those under mutants included.
    pub runs: u64,
    /// What one run took. Zero where the budget is counted in executions, so that nothing depends on it.
    pub seconds: f64,
    pub reads_clock: bool,
    /// The act's result, if it is a text that other code might read.
    pub output: Option<Value>,
    /// The act gave no answer, a no, an empty one, or only the text that it was given.
    pub is_empty: bool,
    pub suggestions: Vec<Suggestion>,
    /// A number for each line that ran in the project's other modules. Only for a request that has never got through.
    pub trail: Vec<u32>,
    pub admission: Option<Admission>,
    /// Only in the search of an API.
    pub response: Option<Response>,
    pub detail: Option<Detail>,
}

/// What an application answered to the act.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Response {
    pub status: u16,
    pub media_type: String,
    pub text: String,
    pub is_cut_short: bool,
}

/// How a case ended.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Returned(Type),
    Raised(Raised),
    #[serde(rename = "accident")]
    Crash(Crash),
    /// The step at this index failed.
    SetupFailed(usize),
    Blocked(Violation),
    Hang(Option<Place>),
    Died,
    /// The case cannot be a test, though the code did nothing wrong. For example, a fake had no answer to a call.
    Unfit,
    #[default]
    NotRun,
}

/// An error or a warning that the code raised on purpose.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Raised {
    pub class: Symbol,
    pub message: Option<String>,
    pub line: Option<u32>,
}

/// An error that the code did not mean to raise.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Crash {
    pub name: String,
    pub kind: CrashKind,
    pub place: Option<Place>,
    /// It arose in the project's code, not inside a library that the project called.
    pub in_own_code: bool,
    /// A handler of every error swallowed or wrapped it.
    #[serde(default)]
    pub is_hidden: bool,
}

/// What a crash says about the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CrashKind {
    /// No input should lead to it: a division by zero, an unbound name.
    #[serde(rename = "slip")]
    Bug,
    #[serde(rename = "misfit")]
    WrongType,
    BadValue,
}

/// The two sides of a comparison, as one run saw them.
#[derive(Debug, Deserialize)]
pub struct Operand {
    pub site: usize,
    pub subject: Value,
    pub other: OtherSide,
}

/// What the subject of a comparison was compared with.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OtherSide {
    Equal(Value),
    Member(Vec<Value>),
    /// Sought inside the subject.
    Affix(Vec<Value>),
    /// The tree comes only the first time.
    Pattern {
        source: String,
        tree: Option<Pattern>,
    },
}

/// A value that the code crashed on, as far as the error shows it.
#[derive(Debug, Deserialize)]
pub struct Misfit {
    /// Tells the places of crashes apart.
    pub place: u32,
    pub given: Type,
    pub wanted: Wanted,
}

/// What the code could have used.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wanted {
    Kind(Type),
    /// The same dictionary, with this key.
    Key(Value),
}

/// What it takes to write a case as a test.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Detail {
    pub checks: Vec<Check>,
    pub kills: Vec<Kill>,
    pub uses_random: bool,
    pub warning: Option<Raised>,
    pub locals: BTreeMap<String, Local>,
    /// How each lazy result was taken to its end.
    #[serde(rename = "drives")]
    pub consumed: BTreeMap<String, Consumption>,
    /// What a test must patch to stop the clock: the target, and the kind of reading.
    pub patches: Vec<(String, String)>,
    /// The goals that the act reached, in rising order.
    pub act_goals: Vec<GoalId>,
    /// For each block that the set-up leaves, whether an error came out of it.
    pub escapes: Vec<bool>,
    /// Environment variables that the code read and found unset.
    pub unset: Vec<String>,
    /// Marks that the test needs, such as one for access to the database.
    pub marks: Vec<String>,
    /// The fixtures that keep it from touching what is not its own, such as the home folder.
    pub redirects: Vec<String>,
    /// Its act is an HTTP request. The gates try its assertions on a wrong response, so no mutant has to prove them.
    pub is_request: bool,
    /// It is a kind of request that the framework answers by itself, so no mutant can show its worth.
    #[serde(skip)]
    pub is_answered_by_framework: bool,
}

/// Something that a test could assert.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Check {
    /// A variable, a name to import as `module:name`, or `error`, `stdout` or `stderr`.
    pub root: String,
    pub path: Vec<Access>,
    pub test: Test,
    /// It did not hold before the act.
    pub changed: bool,
    /// A reader expects it even where it kills no mutant: a status code, a mail that was sent.
    pub is_essential: bool,
    /// A call that must come first, as a root and a path. It makes the check see what was stored.
    pub reload: Option<(String, Vec<Access>)>,
    /// Words for the test's name, such as `creates_note`. Of several, the lowest number wins.
    pub meaning: Option<(u8, String)>,
}

/// One step from a check's root towards the value that it looks at.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    Attribute(String),
    Item(Value),
    Len,
    List,
    Dict,
    Str,
    ReadText,
    /// A file in a folder.
    Child(String),
    Method(String, Vec<Value>),
    /// A function that takes the value first.
    Through(Symbol, Vec<Value>),
}

/// What a check says about its value.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Test {
    Equals(Value),
    Approx(Value),
    Is(Value),
    Same(String),
    Instance(Symbol),
    StartsWith(Value),
    EndsWith(Value),
    Contains(Value),
    Nan,
    /// A method of the value that asserts by itself, as a mock's do.
    ByMethod(String, Arguments),
    /// A library's assertion, which takes the value first.
    ByFunction(Symbol, Arguments),
}

/// The arguments of an assertion that a library makes.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Arguments {
    pub args: Vec<Value>,
    pub keywords: Vec<(String, Value)>,
}

/// A mutant that the case noticed.
#[derive(Clone, Debug, Deserialize)]
pub struct Kill {
    pub mutant: MutantId,
    /// The checks that notice it. There are none if the case ends differently altogether.
    pub checks: Vec<usize>,
}

/// What a variable of the case held.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Local {
    pub class: Option<String>,
    /// An earlier variable for the same object.
    pub same_as: Option<String>,
}

/// How a lazy result is taken to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Consumption {
    List,
    /// The first few of an endless iterator.
    Take,
    Await,
    /// All of an asynchronous generator.
    Collect,
    /// The first few of an endless one.
    CollectFew,
    /// An asynchronous block is entered and left again.
    Visit,
}

impl Observation {
    /// The case ended the process.
    pub fn died() -> Self {
        Self { outcome: Outcome::Died, runs: 1, ..Self::default() }
    }

    pub(crate) fn reaches(&self, goal: GoalId) -> bool {
        self.goals.binary_search(&goal).is_ok()
    }
}

impl Check {
    /// Whether both assert the same.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        (&self.root, &self.path, &self.test) == (&other.root, &other.path, &other.test)
    }

    /// Whether it says only that something is empty, false or missing.
    pub(crate) fn is_trivial(&self) -> bool {
        match &self.test {
            Test::Is(value) => matches!(value, Value::None | Value::Bool(false)),
            Test::Equals(Value::Int(0)) => self.path.last() == Some(&Access::Len),
            Test::Equals(value) => value.is_empty(),
            _ => false,
        }
    }

    /// The names of the attributes on its path.
    pub fn attributes(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.path.iter().filter_map(|access| if let Access::Attribute(name) = access { Some(&**name) } else { None })
    }

    /// Whether it looks at what the case printed.
    pub fn is_of_output(&self) -> bool {
        matches!(self.root.as_str(), "stdout" | "stderr")
    }
}

impl Outcome {
    pub(crate) fn is_testable(&self) -> bool {
        matches!(self, Self::Returned(_) | Self::Raised(_))
    }

    /// For the log.
    pub(crate) fn summary(&self) -> String {
        match self {
            Self::Returned(_) => "returned".to_owned(),
            Self::Raised(raised) => format!("raised {}", raised.class.path),
            Self::Crash(crash) => format!("crashed with {}", crash.name),
            Self::SetupFailed(_) => "set-up failed".to_owned(),
            Self::Blocked(violation) => violation.what.clone(),
            Self::Hang(_) => "hang".to_owned(),
            Self::Died | Self::Unfit | Self::NotRun => format!("{self:?}").to_lowercase(),
        }
    }

    pub(crate) fn raised(&self) -> Option<&Raised> {
        if let Self::Raised(raised) = self { Some(raised) } else { None }
    }
}
