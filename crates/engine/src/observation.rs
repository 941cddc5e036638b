//! The port through which cases are run, and what comes back.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use testcraft_domain::{Place, Violation};

use crate::case::{Symbol, Value};
use crate::catalog::{GoalId, MutantId, Type};
use crate::inputs::Pattern;

pub trait Executor {
    /// One observation for each request, in order.
    fn run(&mut self, batch: &Batch) -> Result<Vec<Observation>, Halt>;
    /// The same in a process with another hash seed, date and time zone.
    fn run_elsewhere(&mut self, batch: &Batch) -> Result<Vec<Observation>, Halt>;
    /// How much of the allowance is spent after so many executions: 1 is all of it.
    fn spent(&self, executions: u64) -> f64;
}

/// The executor cannot go on, and knows why.
#[derive(Debug, thiserror::Error)]
#[error("the executor stopped")]
pub struct Halt;

#[derive(Debug)]
pub struct Batch {
    pub requests: Vec<Request>,
    /// The sites whose operands are wanted.
    pub wanted: Vec<usize>,
    /// Requests that would start after this share of the allowance need not run.
    pub until: f64,
    /// Any of the requests may be left out if they turn out slow.
    pub may_be_cut: bool,
}

/// A case as Python source. `S` maps `module:name` to objects, `D` drives lazy results, `E` enters a
/// context manager and `L` leaves it.
#[derive(Debug, Serialize)]
pub struct Request {
    pub(crate) setup: String,
    pub(crate) act: String,
    /// What `K[0]`, `K[1]` and so on stand for. Cases that differ only in these are compiled once.
    pub(crate) constants: Vec<Constant>,
    pub(crate) result: Option<String>,
    /// The variables whose state may be asserted.
    pub(crate) roots: Vec<String>,
    pub(crate) fixtures: Vec<String>,
    pub(crate) tests_setup: bool,
    pub(crate) mutants: Vec<MutantId>,
    pub(crate) depth: Depth,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub(crate) enum Constant {
    Int(i64),
    Float(f64),
    Str(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Depth {
    /// Details only if a mutant is killed.
    Search,
    /// Details only if all of them are, so that the first which is not ends the work.
    EveryMutant,
    Checks,
    /// With details, in a process that the search has not used, and with all of the project's state watched.
    Fresh,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Observation {
    /// In rising order.
    pub(crate) goals: Vec<GoalId>,
    pub(crate) outcome: Outcome,
    pub(crate) operands: Vec<Operand>,
    pub(crate) turns: u64,
    pub(crate) runs: u64,
    /// What one run took. Zero where the allowance is counted in executions, so that nothing depends on it.
    pub(crate) seconds: f64,
    pub(crate) reads_clock: bool,
    pub(crate) detail: Option<Detail>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Returned(Type),
    /// On purpose.
    Raised(Raised),
    Accident(Accident),
    /// At this line of the set-up, from 0.
    SetupFailed(usize),
    Blocked(Violation),
    Hang(Option<Place>),
    Died,
    /// No mutant of the code's, but no test either: a fake was asked what it had no answer to, say.
    Unfit,
    #[default]
    NotRun,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(crate) struct Raised {
    pub(crate) class: Symbol,
    pub(crate) message: Option<String>,
    pub(crate) line: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(crate) struct Accident {
    pub(crate) name: String,
    pub(crate) kind: AccidentKind,
    pub(crate) place: Option<Place>,
    /// Not inside a library that the project called.
    pub(crate) in_own_code: bool,
    /// A handler of every error swallowed or wrapped it.
    #[serde(default)]
    pub(crate) is_hidden: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum AccidentKind {
    /// No input should lead to it: a division by zero, an unbound name.
    Slip,
    /// A wrong type.
    Misfit,
    BadValue,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Operand {
    pub(crate) site: usize,
    pub(crate) subject: Value,
    pub(crate) other: OtherSide,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OtherSide {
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

#[derive(Clone, Debug, Default, Deserialize)]
pub(crate) struct Detail {
    pub(crate) checks: Vec<Check>,
    pub(crate) kills: Vec<Kill>,
    pub(crate) uses_random: bool,
    pub(crate) warning: Option<Raised>,
    pub(crate) locals: BTreeMap<String, Local>,
    /// How each lazy result was taken to its end.
    pub(crate) drives: BTreeMap<String, Drive>,
    /// What a test must patch to stop the clock: the target, and the kind of reading.
    pub(crate) patches: Vec<(String, String)>,
    pub(crate) act_goals: Vec<GoalId>,
    /// For each `with` block that the set-up leaves, whether an error came out of it.
    pub(crate) escapes: Vec<bool>,
    /// Environment variables that the code read and found unset.
    pub(crate) unset: Vec<String>,
    /// Marks that the test needs, such as `django_db`.
    pub(crate) marks: Vec<String>,
    /// The fixtures that keep it from touching what is not its own, such as the home folder.
    pub(crate) redirects: Vec<String>,
}

/// Something that a test could assert.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(crate) struct Check {
    /// A variable, or `error`, `stdout` or `stderr`.
    pub(crate) root: String,
    pub(crate) path: Vec<Access>,
    pub(crate) test: Test,
    /// It did not hold before the act.
    pub(crate) changed: bool,
    /// A reader expects it even where it kills no mutant: a status code, a mail that was sent.
    pub(crate) is_essential: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Access {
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

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Test {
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

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(crate) struct Arguments {
    pub(crate) args: Vec<Value>,
    pub(crate) keywords: Vec<(String, Value)>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Kill {
    pub(crate) mutant: MutantId,
    /// The checks that notice it. None: the case ends differently altogether.
    pub(crate) checks: Vec<usize>,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub(crate) struct Local {
    pub(crate) class: Option<String>,
    /// An earlier variable for the same object.
    pub(crate) same_as: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Drive {
    List,
    /// The first few of an endless iterator.
    Take,
    Await,
    /// All of an asynchronous generator.
    Collect,
    /// Into an asynchronous context manager, and out again.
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

impl Outcome {
    pub(crate) fn is_testable(&self) -> bool {
        matches!(self, Self::Returned(_) | Self::Raised(_))
    }

    /// For the log.
    pub(crate) fn summary(&self) -> String {
        match self {
            Self::Returned(_) => "returned".to_owned(),
            Self::Raised(raised) => format!("raised {}", raised.class.path),
            Self::Accident(accident) => format!("accident {}", accident.name),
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
