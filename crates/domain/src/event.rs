//! The progress events that flows emit, and descriptions of the environment that they run in.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::{Ratio, RepoPath};

/// A progress event that a flow sends to the user interface.
#[derive(Clone, Debug)]
pub enum Event {
    /// A write that a crash cut short was rolled back.
    Recovered {
        files: Vec<RepoPath>,
    },
    Planned {
        modules: usize,
    },
    RunningSuite {
        member: RepoPath,
        is_baseline: bool,
    },
    /// Why every test has to run, and not only those that a change can reach.
    RunningEverything(String),
    /// How many tests of a long suite have ended.
    SuiteProgress(Ratio),
    /// What `fix` is doing, such as "searching for a small edit".
    Fixing(String),
    /// What `feature apply` is doing.
    Applying(String),
    /// A line that a project's suite has printed.
    RunOutput {
        project: String,
        line: String,
    },
    Module {
        import: String,
        stage: Stage,
    },
}

/// The stage that one module has reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Measuring,
    Mutating,
    Exploring,
    Asking,
    Verifying,
    Done,
}

/// The progress of a run, built up from its events.
#[derive(Clone, Debug, Default)]
pub struct Activity {
    pub planned: usize,
    pub done: usize,
    /// The current work, such as "exploring shop.cart, verifying shop.files".
    pub doing: String,
    stages: BTreeMap<String, Stage>,
    /// The suite that is running, and how many tenths of it the log has shown.
    suite: (String, Option<usize>),
}

/// The interpreter that runs one project.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Environment {
    pub executable: PathBuf,
    pub version: (u8, u8),
    /// How it was found, such as ".venv" or "PATH".
    pub origin: String,
    /// The packages that it lacks, which come from testcraft's private copy.
    pub borrowed: Vec<String>,
    /// What the project runs its tests with, if that is not pytest.
    pub command: Option<crate::TestCommand>,
}

/// What the operating system enforces here. Python's audit hooks apply in any case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Confinement {
    pub writes: bool,
    pub network: bool,
    /// Whether access to other programs' Unix sockets is blocked.
    pub sockets: bool,
    /// Whether a test's system calls can be watched, which shows what native code, Go and Node.js attempt.
    pub watching: bool,
}

impl Activity {
    /// Updates the progress from an event. Returns a line for the log, if the event needs one.
    pub fn follow(&mut self, event: &Event) -> Option<String> {
        self.doing = match event {
            Event::Recovered { .. } | Event::RunOutput { .. } => return None,
            Event::RunningEverything(reason) => format!("running every test, since {reason}"),
            Event::Planned { modules } => {
                self.planned = self.done + modules;
                return None;
            }
            Event::Module { import, stage } => return self.advance(import, *stage),
            Event::Fixing(doing) | Event::Applying(doing) => doing.clone(),
            Event::RunningSuite { member, is_baseline } => {
                let which = if *is_baseline { "the existing tests" } else { "the suite with the new tests" };
                let doing =
                    if member.is_root() { format!("running {which}") } else { format!("running {which} of {member}") };
                self.suite = (doing.clone(), None);
                doing
            }
            Event::SuiteProgress(Ratio { covered, total }) => {
                let tenths = (covered * 10).checked_div(*total);
                self.doing = format!("{}: {covered} of {total}", self.suite.0);
                return (std::mem::replace(&mut self.suite.1, tenths) != tenths).then(|| self.doing.clone());
            }
        };
        Some(self.doing.clone())
    }

    fn advance(&mut self, import: &str, stage: Stage) -> Option<String> {
        self.stages.insert(import.to_owned(), stage);
        self.stages.retain(|_, stage| *stage != Stage::Done);
        let verb = |stage: &Stage| match stage {
            Stage::Measuring => "measuring",
            Stage::Mutating => "trying the mutants of",
            Stage::Exploring => "exploring",
            Stage::Asking => "asking about",
            Stage::Verifying | Stage::Done => "verifying",
        };
        self.doing =
            Vec::from_iter(self.stages.iter().map(|(module, stage)| format!("{} {module}", verb(stage)))).join(", ");
        self.done += usize::from(stage == Stage::Done);
        (stage == Stage::Done).then(|| format!("[{}/{}] {import}", self.done, self.planned))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_gets_a_line_for_each_tenth_of_a_long_suite() {
        let mut activity = Activity::default();
        activity.follow(&Event::RunningSuite { member: RepoPath::root(), is_baseline: true });
        let mut log = |covered| activity.follow(&Event::SuiteProgress(Ratio { covered, total: 900 }));
        assert_eq!(log(100).as_deref(), Some("running the existing tests: 100 of 900"));
        assert_eq!([log(150).is_some(), log(180).is_some(), log(190).is_some()], [false, true, false]);
        assert_eq!(activity.doing, "running the existing tests: 190 of 900");
    }
}
