//! The kinds of request that a specification calls for, each as a change to a request that is accepted.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::inputs::{Part, Sent};
use crate::cases::{CaseKind, RequestValues};
use crate::operation::{Api, Operation};

/// The requests for one operation.
#[derive(Default)]
pub(super) struct Variations {
    /// The inputs of a valid request with only what is required.
    pub(super) plain: BTreeMap<Part, Json>,
    pub(super) all: Vec<Variation>,
}

pub(super) struct Variation {
    pub(super) kind: CaseKind,
    pub(super) title: String,
    /// `None` takes the input out.
    pub(super) changes: Vec<(Part, Option<Json>)>,
}

impl Variations {
    /// `is_secret` tells the examples that no test may spell out.
    pub(super) fn of(api: &Api, operation: &Operation, is_secret: &dyn Fn(&Json) -> bool) -> Self {
        let mut found = Self::default();
        if let Ok(values) = RequestValues::plain(api, operation) {
            let plain = values.by_part();
            for (kind, title, varied) in values.variations() {
                let varied = varied.by_part();
                let removed = plain.keys().filter(|part| !varied.contains_key(part)).map(|part| (part.clone(), None));
                let changed = varied.iter().filter(|(part, value)| plain.get(part) != Some(value));
                let changes = removed.chain(changed.map(|(part, value)| (part.clone(), Some(value.clone())))).collect();
                found.all.push(Variation { kind, title, changes });
            }
            found.plain = plain;
        }
        if let Some((name, value)) = operation.security.iter().find_map(|scheme| scheme.wrong_header.clone()) {
            let changes = vec![(Part::Header(name), Some(value.into()))];
            found.all.push(Variation {
                kind: CaseKind::Unauthenticated,
                title: "with wrong credentials".into(),
                changes,
            });
        }
        found.plain.retain(|_, value| !is_secret(value));
        found.all.retain(|each| {
            !each.changes.is_empty() && !each.changes.iter().flat_map(|(_, value)| value).any(is_secret)
        });
        found
    }

    /// The variation that a request is. A request that is wrong in two ways is none, since either may be the cause of
    /// its answer.
    pub(super) fn place_of(&self, sent: &Sent) -> Option<usize> {
        let made = |is_wrong: bool| {
            let all = self.all.iter().enumerate();
            let fitting = all.filter(|(_, each)| each.is_wrong() == is_wrong && each.is_made_by(sent));
            Vec::from_iter(fitting.map(|(place, _)| place))
        };
        let place = match made(true)[..] {
            [] => *made(false).first()?,
            [place] => place,
            _ => return None,
        };
        let is_changed = |part: &Part| self.all[place].changes.iter().any(|(changed, _)| changed == part);
        self.plain.keys().all(|part| sent.contains_key(part) || is_changed(part)).then_some(place)
    }
}

impl Variation {
    fn is_wrong(&self) -> bool {
        matches!(self.kind, CaseKind::Invalid | CaseKind::Unauthenticated)
    }

    pub(super) fn drops_a_header(&self) -> bool {
        self.changes.iter().any(|change| matches!(change, (Part::Header(_), None)))
    }

    fn is_made_by(&self, sent: &Sent) -> bool {
        self.changes.iter().all(|(part, value)| match value {
            Some(_) => sent.get(part) == Some(value),
            None => !sent.contains_key(part),
        })
    }

    /// Whether the status is the one that its title leads a reader to expect.
    pub(super) fn is_answered_by(&self, status: u16, is_denied: bool) -> bool {
        match self.kind {
            CaseKind::Invalid => matches!(status, 400 | 422),
            CaseKind::UnknownId => status == 404,
            CaseKind::Unauthenticated => is_denied,
            _ => status < 400 && !is_denied,
        }
    }
}
