//! A problem that the check finds in the map.

use testcraft_domain::RepoPath;
use testcraft_feature::Severity;

use crate::model::Location;

const MIN_SIMILARITY: f64 = 0.82;

/// A place where two parts do not fit together.
#[derive(Clone, Debug, Default)]
pub(crate) struct Problem {
    /// Such as `missing_export`.
    pub(super) rule: &'static str,
    /// A blocker is certainly broken, and a warning only likely.
    pub(super) severity: Severity,
    pub(super) at: Location,
    pub(super) subject: String,
    pub(super) message: String,
    /// The other side.
    pub(super) related: Option<Location>,
    pub(super) hint: Option<String>,
    pub(super) remedy: Remedy,
}

/// What a command of the plan would have to do to fix a problem.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Remedy {
    #[default]
    None,
    /// Any one of these files would do.
    MakeFile(Vec<String>),
    InstallPackage,
    ChangeSchema,
}

/// Identifies a problem even if its line moves.
pub(super) type Key = (&'static str, RepoPath, String);

impl Problem {
    pub(crate) fn new(severity: Severity, rule: &'static str, at: &Location, subject: &str, message: String) -> Self {
        Self { rule, severity, at: at.clone(), subject: subject.to_owned(), message, ..Self::default() }
    }

    pub(crate) fn beside(self, other: &Location) -> Self {
        Self { related: Some(other.clone()), ..self }
    }

    pub(crate) fn of_the_schema(self) -> Self {
        Self { remedy: Remedy::ChangeSchema, ..self }
    }

    pub(crate) fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Suggests the one of `known` that `name` may be a misspelling of.
    pub(crate) fn near<'k>(self, name: &str, known: impl IntoIterator<Item = &'k str>) -> Self {
        let similarity = |candidate: &str| strsim::jaro_winkler(&name.to_lowercase(), &candidate.to_lowercase());
        let best = known
            .into_iter()
            .filter(|candidate| *candidate != name)
            .map(|candidate| (similarity(candidate), candidate))
            .max_by(|a, b| a.0.total_cmp(&b.0));
        match best.filter(|(similarity, _)| *similarity >= MIN_SIMILARITY) {
            Some((_, candidate)) => self.hint(format!("did you mean {candidate}?")),
            None => self,
        }
    }

    pub(super) fn key(&self) -> Key {
        (self.rule, self.at.file.clone(), self.subject.clone())
    }
}

pub(crate) fn blocker_if(is_certain: bool) -> Severity {
    if is_certain { Severity::Blocker } else { Severity::Warning }
}
