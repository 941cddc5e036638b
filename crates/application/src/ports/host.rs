//! The app that testcraft runs in: it answers questions and shows progress.

use testcraft_domain::{Event, Patch, TestPlan};

/// Asks the user before something is changed or spent.
#[cfg_attr(test, mockall::automock)]
pub trait Approver: Sync {
    /// Asked before a file that exists is changed, or a test that nobody has run is written.
    fn approves(&self, patch: &Patch) -> bool;
    /// Asked before a plausible edit to the source is written.
    fn approves_repairs(&self, repairs: &testcraft_domain::FixSession) -> bool {
        self.approves(&repairs.patch())
    }
    /// Asked before tokens are spent on a plan.
    fn approves_plan(&self, plan: &TestPlan) -> bool;
    fn is_asked_about_new_files(&self) -> bool {
        false
    }
}

/// Receives a flow's progress.
pub trait Events: Sync {
    fn emit(&self, event: Event);
}
