//! What probing needs of a project's language and test runner.

use std::collections::BTreeMap;
use std::time::Duration;

use testcraft_api::Harness;
use testcraft_application::{Error, ProjectCopy, TestEnvironment};
use testcraft_domain::{ModuleError, RepoPath, TestResult, Violation};
use testcraft_python::{TestNames, TestStyle};

use super::discovery::Service;

const TIME_TO_START: Duration = Duration::from_secs(90);
const TIME_FOR_A_TEST: Duration = Duration::from_secs(1);

/// Writes and sends an application's requests in its own language. The pipeline judges the tests that come of them.
pub(super) trait TestClient: Sync {
    fn environment(&self) -> &TestEnvironment<'_>;
    fn copy(&self) -> &ProjectCopy;
    /// Where the service's tests could go. Each attempt gives another name.
    fn path(&self, service: &Service, attempt: usize) -> RepoPath;
    /// The set-up for tests in `file`, which holds `kept` already.
    fn harness(&self, service: &Service, file: &RepoPath, kept: Option<&str>) -> Result<Harness, Error>;
    /// Runs `source` as the probe at `file`. Each of the two reruns has a simulated machine of its own.
    fn probe(&self, file: &RepoPath, source: &str, names: &[String], rerun: Option<usize>) -> Result<Results, Error>;

    fn test_names(&self) -> TestNames {
        TestNames::default()
    }

    fn test_style(&self, _service: &Service) -> TestStyle {
        TestStyle::default()
    }

    fn arrange_imports(&self, _service: &Service, source: &str) -> String {
        source.to_owned()
    }

    /// The default suits Go and JS/TS, whose tests are in the application's package or import it by a relative path.
    fn import_problem(&self, _service: &Service, _source: &str) -> Option<String> {
        None
    }
}

/// What one run of a probe showed.
#[derive(Default)]
pub(super) struct Results {
    /// Why no test of the file could run.
    pub(super) error: Option<ModuleError>,
    /// By name, without the file or the package.
    pub(super) tests: BTreeMap<String, TestResult>,
    /// What a probe has recorded, one answer a line.
    pub(super) answers: String,
    /// What a probe in Go or JS/TS was seen to try, by the number of the case.
    pub(super) violations: BTreeMap<usize, Violation>,
}

/// The time for one run of this many tests.
pub(super) fn time_for(tests: usize) -> Duration {
    TIME_TO_START + TIME_FOR_A_TEST * tests as u32
}
