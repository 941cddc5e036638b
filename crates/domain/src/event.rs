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
}
