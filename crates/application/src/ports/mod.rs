//! What the flows need from the outside world. Adapters implement these traits.

mod host;
mod impact;
mod language;
mod llm;
mod parser;
mod runner;
mod sessions;
mod workspace;

use testcraft_domain::text::decode;
use testcraft_domain::{Cancel, Confinement, JudgedSource, RepoPath};

pub use self::host::*;
pub use self::impact::*;
pub use self::language::*;
pub use self::llm::*;
pub use self::parser::*;
pub use self::runner::*;
pub use self::sessions::*;
pub use self::workspace::*;
use crate::Error;

/// The ports that do not depend on a language. Flows that run tests also get the [`LanguageAdapter`]s.
#[derive(Clone, Copy)]
pub struct Ports<'a> {
    pub workspace: &'a dyn Workspace,
    pub parser: &'a dyn Parser,
    /// The model or the agent, if the user named one.
    pub llm: Option<LlmBackend<'a>>,
    pub sessions: &'a dyn Sessions,
    pub versions: &'a dyn Versions,
    pub approver: &'a dyn Approver,
    pub events: &'a dyn Events,
    pub cancel: &'a Cancel,
    /// What the sandbox can enforce on this system.
    pub confinement: Confinement,
}

impl Ports<'_> {
    /// Reads one of the user's files as text. A missing file is empty.
    pub fn text(&self, path: &RepoPath) -> Result<String, Error> {
        let bytes = self.workspace.read(path)?.unwrap_or_default();
        Ok(decode(&bytes))
    }

    pub fn judged_source(&self, path: &RepoPath) -> Result<JudgedSource, Error> {
        Ok(JudgedSource::new(path, &self.text(path)?))
    }

    pub fn stop_if_cancelled(&self) -> Result<(), Error> {
        if self.cancel.is_requested() { Err(Error::Interrupted) } else { Ok(()) }
    }
}
