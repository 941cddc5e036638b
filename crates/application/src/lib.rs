//! The flows, and the one way in for every change: propose, trial, judge, approve, apply, record.

mod bench;
mod bootstrap;
mod deliver;
mod error;
mod gates;
mod parallel;
mod placement;
mod ports;
mod survey;
mod trial;

pub mod doctor;
pub mod generate;
pub mod history;
pub mod init;
pub mod scaffold;

pub use error::{Blame, Error};
pub use ports::{
    Approver, Assignment, Condition, Definition, Events, FaultRequest, Limit, Order, Outline, Parser, Ports, Proposal,
    ProposeError, Proposer, RunRequest, Runner, Scratch, Sessions, Site, Workspace,
};
pub use survey::{Selection, Target};
