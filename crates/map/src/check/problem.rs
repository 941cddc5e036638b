//! A problem that the check finds in the map.

use testcraft_domain::RepoPath;

use crate::model::{Integration, Location, Weight};

const MIN_SIMILARITY: f64 = 0.82;

/// A place where two parts do not fit together.
#[derive(Clone, Debug)]
pub(crate) struct Problem {
    pub(super) integration: Integration,
    /// Such as `missing_export`.
    pub(super) rule: &'static str,
    pub(super) weight: Weight,
    pub(super) at: Location,
    pub(super) subject: String,
    pub(super) message: String,
    /// The other side.
    pub(super) related: Option<Location>,
    pub(super) hint: Option<String>,
    /// Any of these files would fix it.
    pub(super) wanted: Vec<String>,
}

/// Identifies a problem even if its line moves.
pub(super) type Key = (&'static str, RepoPath, String);

impl Problem {
    pub(crate) fn new(
        integration: Integration,
        rule: &'static str,
        weight: Weight,
        at: Location,
        subject: &str,
        message: String,
    ) -> Self {
        Self {
            integration,
            rule,
            weight,
            at,
            subject: subject.to_owned(),
            message,
            related: None,
            hint: None,
            wanted: Vec::new(),
        }
    }

    pub(crate) fn beside(self, other: Location) -> Self {
        Self { related: Some(other), ..self }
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

pub(super) fn weight(is_certain: bool) -> Weight {
    if is_certain { Weight::Blocker } else { Weight::Warning }
}
