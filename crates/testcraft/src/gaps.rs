//! Builds a run of `gaps` from the user's arguments and the settings.

use std::path::{Path, PathBuf};
use std::time::Duration;

use testcraft_application::gaps::{self, GapsRequest, Scope};
use testcraft_application::{Error, Selection};
use testcraft_domain::GapsReport;

use crate::project::Project;

const BUDGET: Duration = Duration::from_secs(300);

/// The arguments of `gaps` that are not settings.
#[derive(Clone, Debug, Default)]
pub struct Examining {
    /// Each is `PATH` or `PATH::SYMBOL`.
    pub targets: Vec<String>,
    pub changed: Option<Option<String>>,
    pub rechecked: Vec<String>,
    pub explains: bool,
}

impl Project<'_> {
    pub fn gaps(&self, asked: &Examining) -> Result<GapsReport, Error> {
        let request = GapsRequest {
            scope: asked.changed.clone().map_or(Scope::Everything, Scope::Changed),
            rechecked: asked.rechecked.clone(),
            explains: asked.explains,
            ..self.gaps_request(self.selection(&asked.targets)?)
        };
        self.with_languages(|languages| gaps::gaps(&self.ports(None), languages, &request))
    }

    /// A file that the user has named, from the folder that the command works in.
    pub fn named_path(&self, named: &Path) -> PathBuf {
        self.start.join(named)
    }

    pub(crate) fn gaps_request(&self, selection: Selection) -> GapsRequest {
        GapsRequest {
            selection,
            equivalent: self.settings.mutation.equivalent.clone().unwrap_or_default(),
            budget: self.budget(BUDGET, None),
            jobs: self.jobs(),
            secrets: self.secrets(),
            ..GapsRequest::default()
        }
    }
}
