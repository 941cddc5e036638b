use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::RepoPath;

/// What a flow tells the app as it goes.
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
    /// What `fix` is doing, such as "searching for a small edit".
    Fixing(String),
    /// What `feature apply` is doing.
    Applying(String),
    /// A line that a project's suite has printed.
    Logged {
        project: String,
        line: String,
    },
    Module {
        import: String,
        stage: Stage,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Measuring,
    Exploring,
    Asking,
    Verifying,
    Done,
}

/// What a run is doing, as its events have told so far.
#[derive(Clone, Debug, Default)]
pub struct Activity {
    pub planned: usize,
    pub done: usize,
    /// Such as "exploring shop.cart, verifying shop.files".
    pub doing: String,
    stages: BTreeMap<String, Stage>,
}

/// The interpreter that runs one project.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Environment {
    pub executable: PathBuf,
    pub version: (u8, u8),
    /// How it was found, such as ".venv" or "PATH".
    pub origin: String,
    /// What it lacks, and gets from a private copy.
    pub borrowed: Vec<String>,
}

/// What the operating system enforces here. Python's audit hooks apply in any case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Confinement {
    pub writes: bool,
    pub network: bool,
    /// Other programs' sockets in the file system.
    pub sockets: bool,
    /// A test's system calls can be watched, so that what native code, Go and Node.js try is seen.
    pub watching: bool,
}

impl Activity {
    /// Gives a line for a log, if the event deserves one.
    pub fn follow(&mut self, event: &Event) -> Option<String> {
        self.doing = match event {
            Event::Recovered { .. } | Event::Logged { .. } => return None,
            Event::Planned { modules } => {
                self.planned = self.done + modules;
                return None;
            }
            Event::Module { import, stage } => return self.advance(import, *stage),
            Event::Fixing(doing) | Event::Applying(doing) => doing.clone(),
            Event::RunningSuite { member, is_baseline } => {
                let which = if *is_baseline { "the existing tests" } else { "the whole suite" };
                if member.is_root() { format!("running {which}") } else { format!("running {which} of {member}") }
            }
        };
        Some(self.doing.clone())
    }

    fn advance(&mut self, import: &str, stage: Stage) -> Option<String> {
        self.stages.insert(import.to_owned(), stage);
        self.stages.retain(|_, stage| *stage != Stage::Done);
        let verb = |stage: &Stage| match stage {
            Stage::Measuring => "measuring",
            Stage::Exploring => "exploring",
            Stage::Asking => "asking about",
            Stage::Verifying | Stage::Done => "verifying",
        };
        self.doing = Vec::from_iter(self.stages.iter().map(|(own, stage)| format!("{} {own}", verb(stage)))).join(", ");
        self.done += usize::from(stage == Stage::Done);
        (stage == Stage::Done).then(|| format!("[{}/{}] {import}", self.done, self.planned))
    }
}
