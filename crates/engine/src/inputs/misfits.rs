//! Repairs a case that crashed on a value of the wrong type, or for want of a key.

use std::collections::BTreeMap;

use super::{Generator, RngExt};
use crate::case::{Case, Value};
use crate::catalog::{OpId, Type};
use crate::observation::{Misfit, Wanted};
use crate::slots::{Role, Slot, entry_types, has_shape, slots};

const MAX_SLOTS: usize = 3;
/// After this many crashes of an operation at one place, they are repaired ever less often.
const FAIR_TRIES: u32 = 6;

#[derive(Default)]
pub(crate) struct Repairs(BTreeMap<(Option<OpId>, u32), u32>);

impl Repairs {
    /// The error does not say which value it means, so each of a few that it could mean is changed in turn.
    pub(crate) fn suggest(&mut self, generator: &mut Generator, case: &Case, misfit: &Misfit) -> Vec<Case> {
        let tries = self.0.entry((case.op(), misfit.place)).or_default();
        if generator.rng.u32(..=*tries) >= FAIR_TRIES {
            return Vec::new();
        }
        *tries += 2;
        let catalog = generator.catalog;
        let mut suspects = slots(catalog, case);
        suspects.retain(|slot| {
            let value = slot.get(case);
            matches!(slot.role, Role::Argument | Role::Element)
                && !matches!(value, Value::Call(_) | Value::Local(_))
                && has_shape(catalog, value, &misfit.given)
        });
        generator.rng.shuffle(&mut suspects);
        generator.is_plain = generator.rng.percent(70);
        let repaired =
            suspects.iter().take(MAX_SLOTS).filter_map(|slot| generator.repaired(case, slot, &misfit.wanted));
        let repaired = repaired.collect();
        generator.is_plain = false;
        repaired
    }
}

impl Generator<'_> {
    fn repaired(&mut self, case: &Case, slot: &Slot, wanted: &Wanted) -> Option<Case> {
        let scope = self.scope(case, slot.path[0]).deeper();
        let value = match (wanted, slot.get(case)) {
            (Wanted::Kind(kind), _) => self.value(kind, slot.name(self.catalog), &scope)?,
            (Wanted::Key(key), Value::Dict(pairs)) => {
                let kind = Some(entry_types(&slot.kind, key).1).filter(|kind| *kind != Type::Any).unwrap_or(Type::Str);
                let item = self.value(&kind, &key.as_text().unwrap_or_default(), &scope)?;
                Value::Dict([&pairs[..], &[(key.clone(), item)]].concat())
            }
            (Wanted::Key(_), _) => return None,
        };
        Some(slot.replaced(case, value))
    }
}
