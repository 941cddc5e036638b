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
mod gate;
mod layout;
mod machine;
mod marker;
mod names;
mod obstacle;
mod patch;
mod path;
mod pattern;
mod plan;
mod printable;
mod proof;
mod proposal;
mod qa;
mod report;
mod secrets;
mod source;
mod tally;
mod targets;

pub mod stand_in;
pub mod text;

pub use assistance::{Assistance, Contribution, LlmError, Round, Step, Usage};
pub use bug_note::BugNote;
pub use cancel::Cancel;
pub use context::{
    ContextPack, Conventions, CoverageGaps, DefinitionKind, Determinism, ExecutionFeedback, Focal, GwtSnippets,
    IoPolicy, Level, PackImports, PackTarget, PropertyContext, RankedMethod, Relation, ResolvedDef, RunResult,
    Survivor, TestBundle, TokenBudget, clipped, tokens_in,
};
pub use coverage::{Branch, FileCoverage, Ratio};
pub use document::{DocumentError, read_document};
pub use event::{Activity, Confinement, Environment, Event, Stage};
pub use evidence::{
    Alone, Ending, ErrorKind, Executed, LineRuns, Mutant, MutantTrial, Outcome, Place, PytestSettings, PythonError,
    TestId, TestResult, TestRun, Violation,
};
pub use failure::{ErrorDetails, Frame, Phase, TestError};
pub use fix::{
    AttemptOutcome, CodeChanges, FixAttempt, FixGoal, FixSession, Handover, NewValue, RepairKind, Side, Unfixed,
    UnfixedKind,
};
pub use gate::{Change, Gate, Judgement, Standing, Verdict};
pub use layout::{ImportMap, Manifest, Module, is_identifier};
pub use machine::{LocalSettings, Machine, Mark};
pub use marker::{Marker, MarkerKind, digest};
pub use names::{camel_case, count, pascal_case, snake_case, upper_first};
pub use obstacle::ModuleError;
pub use patch::{FileChange, Patch, PatchRefusal};
pub use path::{BadPath, RepoPath, STATE_FOLDER};
pub use pattern::{Choices, TextPattern};
pub use plan::{PlanError, TestPlan, in_words};
pub use printable::{is_terminal_control, printable};
pub use proof::{CoverageGain, Gain, GateReport, JudgedSource, TestVerdicts};
pub use proposal::{Covered, Draft, DraftTest, Findings, Suspicion, Unreached};
pub use qa::{
    FlakyTest, GateStatus, Measured, QaGate, QaProject, QaReport, QaTest, RunnerKind, Shard, SuiteReport, SuiteRun,
    TestCounts,
};
pub use report::{Delivery, Idle, ModuleOutcome, ModuleReport, Rejection, Report, SessionId, Written};
pub use secrets::Secrets;
pub use source::{LINE_WIDTH, fenced, go_module, import_from, is_standard_module, python_bytes, python_string};
pub use tally::{Block, BranchOrder, Counts, FileTally, Fork, FunctionTally, Language, Tallies, merge_tallies};
pub use targets::{
    LeftOut, Omission, SourceTree, header_comments, is_default_target, is_generated, is_test_file, is_test_path,
    manifest_language,
};
