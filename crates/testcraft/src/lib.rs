//! testcraft writes the tests that a project lacks, repairs those that fail, and gates the result. It calls nothing
//! verified until that has been run and judged.
//!
//! Start with [`Testcraft`]. Each flow of the `testcraft` command is one of its methods, and obeys the same settings,
//! sandbox and gates. The library never prints and never exits; it logs through [`tracing`].
//!
//! ```
//! use testcraft::{Standing, Testcraft};
//!
//! # let folder = tempfile::tempdir()?;
//! # let project = folder.path();
//! std::fs::write(project.join("fees.py"), "def fee(total: int) -> int:\n    return 0 if total >= 50 else 5\n")?;
//!
//! let report = Testcraft::new(project).executions(500).generate().target("fees.py").run()?;
//!
//! assert_eq!(report.changes[0].standing, Standing::Verified);
//! let tests = report.details.modules[0].test_file.as_ref().ok_or("no tests were written")?;
//! assert!(std::fs::read_to_string(project.join(tests))?.contains("fee("));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[warn(missing_docs)]
mod api;
mod author;
mod documents;
mod feature;
mod flows;
mod gaps;
mod project;
mod qa;
mod review;
mod root;
mod settings;
mod status;
mod trust;

pub use self::api::*;
pub use self::status::Status;

/// For the `testcraft` command alone. Any release may change it.
#[doc(hidden)]
pub mod internal {
    pub use testcraft_application::feature::{Applied, ApplyRequest, Checked, Outcome, PlanApprover, PlannedFeature};
    pub use testcraft_application::generate::meets_target;
    pub use testcraft_application::review::{ChangeKind, Choice, Decision, Editable, Judged, Pending, Stale, editable};
    pub use testcraft_application::verify::{Finding, TestFinding};
    pub use testcraft_application::{Approver, Error, Events, Session, SessionState, TestSpan};
    pub use testcraft_git::unified_diff;
    pub use testcraft_llm::{AgentCommand, BaseUrl, ModelName};
    pub use testcraft_parser::{Token, tokens};
    pub use testcraft_python::doctor::{Diagnosis, ProjectDiagnosis};
    pub use testcraft_python::fix::Fixed;
    pub use testcraft_python::manual_fix::ReproducedBugs;
    pub use testcraft_python::plan::Planned;

    pub use crate::flows::{Fixing, Generation, Resumed, Undone};
    pub use crate::gaps::Examining;
    pub use crate::project::{Host, OpenError, Project, Trust};
    pub use crate::qa::Gating;
    pub use crate::settings::{Layer, Parsed, Period, SettingsError};

    pub mod documents {
        pub use crate::documents::*;
    }

    pub mod status {
        pub use crate::status::*;
    }
}

/// So that the manual's example compiles.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/library.md")]
struct Manual;
