//! The types that every layer shares, and the rules that need no I/O.

mod assistance;
mod bug_note;
mod cancel;
mod context;
mod coverage;
mod document;
mod event;
mod evidence;
mod failure;
mod fix;
mod gaps;
mod gate;
mod gate_report;
mod language;
mod machine;
mod marker;
mod module;
mod module_error;
mod names;
mod omission;
mod patch;
mod path;
mod pattern;
mod plan;
mod printable;
mod proposal;
mod qa;
mod report;
mod revision;
mod secrets;
mod setting;
mod tally;
mod test_command;

pub mod text;

pub use assistance::{Assistance, Contribution, LlmError, Round, Step, Usage};
pub use bug_note::BugNote;
pub use cancel::Cancel;
pub use context::{
    ApplicationSetUp, ContextPack, Conventions, CoverageGaps, DefinitionKind, Determinism, ExecutionFeedback, Focal,
    GwtSnippets, IoPolicy, Level, PackImports, PackTarget, PropertyContext, RankedMethod, Relation, ResolvedDef,
    RunResult, Survivor, TestBundle, TokenBudget, clipped, tokens_in,
};
pub use coverage::{Branch, FileCoverage, Ratio};
pub use document::{DocumentError, read_document};
pub use event::{Activity, Confinement, Environment, Event, Stage};
pub use evidence::{
    ASSERTION_ERROR, CollectionSettings, Ending, ErrorKind, Executed, IsolatedResult, LineRuns, Mutant, MutantTrial,
    Outcome, Place, RunError, Span, TestId, TestResult, TestRun, UnmetNeed, Violation,
};
pub use failure::{ErrorDetails, Frame, PackageLookup, Phase, TestError};
pub use fix::{
    AttemptOutcome, ChangedResult, CodeChanges, FixAttempt, FixGoal, FixSession, Handover, NewValue, RepairKind, Side,
    UNTESTED_CAUSE, Unfixed, UnfixedKind,
};
pub use gaps::{FailingTest, GapsReport, JudgedMutant, Lines, ModuleGaps, MutantCounts, MutantStatus, Uncovered};
pub use gate::{Change, Gate, Judgement, Standing, Verdict};
pub use gate_report::{CoverageGain, Gain, GateReport, JudgedSource, TestVerdicts};
pub use language::Language;
pub use machine::{LocalSettings, Machine, Mark};
pub use marker::{Marker, MarkerKind, digest};
pub use module::Module;
pub use module_error::ModuleError;
pub use names::{camel_case, count, one_line, pascal_case, shortened, snake_case, upper_first};
pub use omission::{LeftOut, Omission};
pub use patch::{FileChange, Patch, PatchRefusal};
pub use path::{BadPath, RepoPath, STATE_FOLDER};
pub use pattern::{Choices, TextPattern};
pub use plan::{PlanError, TestPlan, in_words};
pub use printable::{is_terminal_control, printable};
pub use proposal::{Claim, Covered, Draft, DraftTest, Findings, Proposal, Suspicion, Unreached, Untested};
pub use qa::{
    FlakyTest, GateStatus, GatedMutants, Measured, QaGate, QaProject, QaReport, QaTest, RunnerKind, Shard, SuiteReport,
    SuiteRun, TestCounts,
};
pub use report::{Delivery, ModuleOutcome, ModuleReport, Rejection, Report, SessionId, SkipReason, Written};
pub use revision::Revision;
pub use secrets::{Secrets, pattern};
pub use setting::Setting;
pub use tally::{Block, BranchOrder, Counts, FileTally, FunctionTally, LineBranches, Tallies, merge_tallies};
pub use test_command::{ClassRunner, TestCommand};
pub use text::fenced;
