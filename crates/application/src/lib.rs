//! The flows, and the one way in for every change: propose, trial, judge, approve, apply, record.

mod adoption;
mod author;
mod baseline;
mod bench;
mod bootstrap;
mod changes;
mod counsel;
mod declarations;
mod deliver;
mod edits;
mod elsewhere;
mod error;
mod facts;
mod gates;
mod guidance;
mod marked;
mod packages;
mod patched;
mod placement;
mod ports;
mod proof;
mod session;
mod sources;
mod survey;
mod test_files;
mod test_names;
mod trial;
mod whole_suite;
mod workshop;

pub mod api;
pub mod context;
pub mod doctor;
pub mod feature;
pub mod fix;
pub mod generate;
pub mod history;
pub mod init;
pub mod manual_fix;
pub mod map;
pub mod parallel;
pub mod plan;
pub mod qa;
pub mod review;
pub mod scaffold;
pub mod verify;

pub use author::{Agent, AskError, Conversation, LlmBackend, Model, Prompt, Reply, Stop};
pub use changes::{ChangedLines, Changes, CodeToken, Hunk};
pub use counsel::TEMPLATES;
pub use declarations::Declarations;
pub use error::{Blame, Error, StoreProblem};
pub use facts::{Binding, Facts, Statement, Symbol};
pub use guidance::{Enrichment, Guidance};
pub use ports::{
    Adopted, Aim, Approver, Assignment, CodeProposer, Commission, Condition, Definition, Events, Head, Limit,
    MutantRequest, Order, Outline, Parser, Ports, Proposal, ProposeError, Proposer, PytestInvocation, RunRequest,
    Runner, Scratch, ScreenRequest, ScreenedEdit, Sessions, Surroundings, Survivor, Versions, Workspace,
};
pub use qa::{SuiteOrder, Toolchains};
pub use session::{Session, SessionState};
pub use survey::{ImportPolicy, Selection, Target};
pub use testcraft_repair::Revision;
pub use workshop::{Compiled, Logged, ProjectCopy, RunOptions, Workshop};
