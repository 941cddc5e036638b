//! What a run knows about the user's project before any test runs.

mod changes;
mod patched;
mod selection;
mod sources;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use testcraft_conventions::{ImportMap, SourceTree};
use testcraft_domain::{RepoPath, Secrets};

pub use self::changes::{ChangedLines, Changes, CodeToken, Hunk};
pub use self::patched::{Patched, put_patch};
pub use self::selection::{ImportPolicy, Selection, Target};
pub use self::sources::Sources;
use crate::Ports;

/// The project as a language adapter sees it.
#[derive(Clone, Copy)]
pub struct Project<'a> {
    pub ports: &'a Ports<'a>,
    pub index: &'a ProjectIndex,
    pub secrets: &'a KnownSecrets,
}

/// The project's files, which of them are source, and the import name of each module.
pub struct ProjectIndex {
    pub files: Vec<RepoPath>,
    pub map: ImportMap,
    pub tree: SourceTree,
    /// What each module imports. The parser fills it when it is first needed.
    pub imports: OnceLock<HashMap<RepoPath, Vec<String>>>,
}

/// The values that must reach no log, prompt, record or test. It grows as files are read, and its clones share that.
#[derive(Clone)]
pub struct KnownSecrets {
    private_values: Secrets,
    all: Arc<Mutex<Secrets>>,
}

impl KnownSecrets {
    pub fn new(private_values: &Secrets) -> Self {
        Self { private_values: private_values.clone(), all: Arc::new(Mutex::new(private_values.clone())) }
    }

    pub fn learn(&self, source: &str) {
        self.all.lock().unwrap_or_else(PoisonError::into_inner).learn(source);
    }

    /// The values from the environment and from git-ignored settings.
    pub fn private_values(&self) -> &Secrets {
        &self.private_values
    }

    /// The private values, and the secrets of every file read so far.
    pub fn all(&self) -> Secrets {
        self.all.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn redact(&self, text: &str) -> String {
        self.all.lock().unwrap_or_else(PoisonError::into_inner).redact(text)
    }
}
