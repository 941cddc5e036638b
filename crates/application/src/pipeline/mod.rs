//! The one way in for new tests, in every language and for every author.
//!
//! ```text
//! generator -> Candidate -> Validator -> suite -> Applier
//!                               |          |
//!                          TestRunner -> Evidence -> gates
//! ```
//!
//! `placement` chooses the file. A `candidate` is that file on its way through the gates. The `validator` collects
//! `evidence` about its tests, and `suite` runs the whole suite with it. Each gate is decided in `gates`. The `applier`
//! asks, records and writes.

pub mod applier;
pub mod baseline;
pub mod batch;
pub mod candidate;
pub mod edits;
pub mod environment;
pub mod evidence;
pub mod gates;
pub mod marker;
pub mod placement;
pub mod report;
pub mod sharing;
mod stability;
pub mod suite;
mod superseding;
pub mod trial;
pub mod validator;
pub mod value;
