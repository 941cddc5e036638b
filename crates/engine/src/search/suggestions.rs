//! Decides which of the executor's suggestions to try next.
//!
//! Only a case that ends in a new situation has its suggestions queued. Repairs go first, then variations near an open
//! goal, and a reason falls back each time it is tried. A case that signs in is put before each that was turned away,
//! and one that stores something before each other request.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use crate::case::Case;
use crate::catalog::OpId;
use crate::inputs::{Generator, RngExt};
use crate::observation::Observation;
use crate::suggestion::{Admission, Aim, Edit};

const MAX_WAYS_IN: usize = 3;
const MAX_NEAR_MISSES: usize = 8;
pub(super) const NEAR_LINES: u32 = 2;
const MAX_STORING: usize = 4;
/// A suggestion that ranks lower than this is less likely to find something than a random change.
const MAX_RANK: u32 = 24;
const PROMISING_RANK: u32 = 6;

/// A case, and the edits to make to it.
type Suggested = (Rc<Case>, Vec<Edit>);

#[derive(Default)]
pub(super) struct Suggestions {
    /// By rank, and then in the order of arrival.
    queue: BTreeMap<(u32, usize), Suggested>,
    arrivals: usize,
    situations: HashSet<u64>,
    trails: HashSet<(OpId, u32)>,
    tries: HashMap<(Subject, String), u32>,
    ways_in: Vec<Case>,
    denied: Vec<Case>,
    storing: Vec<Case>,
    /// The first case of each operation.
    openings: BTreeMap<OpId, Case>,
    /// By the line of their query. They reach no new goal, so the archive would not keep them for the mutants.
    near_misses: BTreeMap<u32, Vec<Suggested>>,
}

/// What the tries of one reason are counted for.
#[derive(PartialEq, Eq, Hash)]
enum Subject {
    Operation(OpId),
    Line(u32),
}

impl Suggestions {
    /// Says whether the case has got further through the code around the module than any other of its operation.
    pub(super) fn note_trail(&mut self, case: &Case, seen: &Observation) -> bool {
        let known = self.trails.len();
        self.trails.extend(case.op().into_iter().flat_map(|op| seen.trail.iter().map(move |line| (op, *line))));
        self.trails.len() > known
    }

    /// `is_open` says whether a goal near a line is still to be reached.
    pub(super) fn note(&mut self, case: &Case, seen: &Observation, is_progress: bool, is_open: &dyn Fn(u32) -> bool) {
        let Some(op) = case.op().filter(|_| !seen.suggestions.is_empty()) else { return };
        self.openings.entry(op).or_insert_with(|| case.clone());
        let mut situation = DefaultHasher::new();
        (op, &seen.goals, &seen.trail, seen.outcome.summary()).hash(&mut situation);
        let repairs = seen.suggestions.iter().filter(|suggestion| suggestion.aim == Aim::Repair);
        repairs.for_each(|repair| repair.reason.hash(&mut situation));
        if !self.situations.insert(situation.finish()) {
            return;
        }
        let case = Rc::new(case.clone());
        for suggestion in &seen.suggestions {
            // Many requests pass the same line, and changing what it reads teaches the same each time.
            let place = suggestion
                .lines
                .first()
                .filter(|_| suggestion.aim != Aim::Repair)
                .map_or(Subject::Operation(op), |line| Subject::Line(*line));
            let tries = self.tries.entry((place, suggestion.reason.clone())).or_default();
            let of_aim = match (suggestion.aim, suggestion.lines.iter().map(|line| is_open(*line)).max()) {
                (Aim::Repair, _) => 0,
                (Aim::Variation, Some(true)) => 1,
                (Aim::Variation, None) => 5,
                (Aim::NearMiss, Some(true)) => 6,
                (Aim::Variation, Some(false)) => 9,
                (Aim::NearMiss, _) => 12,
            };
            // What follows a step forward is worth trying, however often it was tried elsewhere.
            let rank =
                of_aim + if is_progress { (*tries).min(if of_aim == 0 { 1 } else { 6 }) } else { 1 + 2 * *tries };
            *tries += 1;
            for line in suggestion.lines.iter().filter(|_| suggestion.aim == Aim::NearMiss) {
                let known = self.near_misses.entry(*line).or_default();
                known.extend((known.len() < MAX_NEAR_MISSES).then(|| (Rc::clone(&case), suggestion.edits.clone())));
            }
            self.push(rank, Rc::clone(&case), suggestion.edits.clone());
        }
    }

    pub(super) fn note_admission(&mut self, generator: &Generator, case: &Case, admission: Admission) {
        let is_alike = |other: &Case| other.op() == case.op();
        let is_request = |op: &OpId| {
            let operation = &generator.catalog.operations[*op];
            let stores = self.storing.iter().any(|storing| storing.op() == Some(*op));
            operation.is_target && operation.is_steered() && !operation.stores_row && !stores
        };
        // A case that makes other requests first may have signed in already, and would be a poor start for more.
        let has_requests =
            case.steps.iter().rev().skip(1).filter_map(|step| case.op_of(step)).any(|op| is_request(&op));
        let joined: Vec<Case> = match admission {
            Admission::Stored if self.storing.len() < MAX_STORING && !self.storing.iter().any(is_alike) => {
                self.storing.push(case.clone());
                self.openings.values().chain(&self.denied).filter_map(|later| generator.after(case, later)).collect()
            }
            _ if has_requests => Vec::new(),
            Admission::SignedIn if self.ways_in.len() < MAX_WAYS_IN && !self.ways_in.iter().any(is_alike) => {
                self.ways_in.push(case.clone());
                self.denied.iter().filter_map(|denied| generator.after(case, denied)).collect()
            }
            Admission::Denied if !self.denied.iter().any(is_alike) => {
                self.denied.push(case.clone());
                self.ways_in.iter().chain(&self.storing).filter_map(|way| generator.after(way, case)).collect()
            }
            _ => Vec::new(),
        };
        joined.into_iter().for_each(|case| self.retry(case));
    }

    /// Puts a case at the front.
    pub(super) fn retry(&mut self, case: Case) {
        self.push(0, Rc::new(case), Vec::new());
    }

    pub(super) fn next(&mut self, generator: &mut Generator) -> Option<Case> {
        std::iter::from_fn(|| self.queue.pop_first()).find_map(|(_, (case, edits))| generator.edited(&case, &edits))
    }

    /// A case with a row that a query beside this line must leave out.
    pub(super) fn near_miss(&self, generator: &mut Generator, line: u32) -> Option<Case> {
        let near = self.near_misses.range(line.saturating_sub(NEAR_LINES)..=line + NEAR_LINES);
        let (case, edits) = *generator.rng.pick(&Vec::from_iter(near.flat_map(|(_, known)| known)))?;
        generator.edited(case, edits)
    }

    /// Whether the next one is a repair, or changes what an open branch reads.
    pub(super) fn are_promising(&self) -> bool {
        self.queue.first_key_value().is_some_and(|((rank, _), _)| *rank <= PROMISING_RANK)
    }

    pub(super) fn len(&self) -> usize {
        self.queue.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    fn push(&mut self, rank: u32, case: Rc<Case>, edits: Vec<Edit>) {
        self.arrivals += 1;
        self.queue.extend((rank <= MAX_RANK).then_some(((rank, self.arrivals), (case, edits))));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::case::{Action, Call, Step, Symbol};
    use crate::catalog::{Catalog, Form, Operation};
    use crate::suggestion::Suggestion;

    fn catalog() -> Catalog {
        let operation = |name| Operation::new(name, Form::Function(Symbol::new("subject", name)), Vec::new());
        Catalog { operations: ["add", "show"].map(operation).into(), ..Catalog::default() }
    }

    fn case_of(op: OpId) -> Case {
        let action = Action::Call(Call { op, receiver: None, args: Vec::new() });
        Case { steps: vec![Step { id: 0, action, raises: None }], tests_setup: false }
    }

    fn seen(trail: &[u32]) -> Observation {
        let repair = Suggestion { reason: "sign in".into(), aim: Aim::Repair, lines: Vec::new(), edits: Vec::new() };
        Observation { trail: trail.into(), suggestions: vec![repair], ..Observation::default() }
    }

    #[test]
    fn a_request_that_passes_one_more_guard_is_repaired_again() {
        let mut suggestions = Suggestions::default();
        let steps = [&[1][..], &[1], &[1, 2]].map(|trail| {
            let is_further = suggestions.note_trail(&case_of(0), &seen(trail));
            suggestions.note(&case_of(0), &seen(trail), is_further, &|_| true);
            (is_further, suggestions.len())
        });
        assert_eq!(steps, [(true, 1), (false, 1), (true, 2)]);
    }

    #[test]
    fn a_near_miss_waits_for_the_mutants_beside_its_query() {
        let (catalog, mut suggestions) = (catalog(), Suggestions::default());
        let miss = Suggestion { reason: "miss".into(), aim: Aim::NearMiss, lines: vec![7], edits: Vec::new() };
        suggestions.note(&case_of(1), &Observation { suggestions: vec![miss], ..seen(&[]) }, false, &|_| false);
        let mut generator = Generator::new(&catalog, 1);
        assert_eq!([6, 20].map(|line| suggestions.near_miss(&mut generator, line)), [Some(case_of(1)), None]);
    }

    #[test]
    fn a_request_that_stores_something_is_put_before_the_others() {
        let (catalog, mut suggestions) = (catalog(), Suggestions::default());
        let mut generator = Generator::new(&catalog, 1);
        suggestions.note(&case_of(1), &seen(&[]), false, &|_| true);
        suggestions.note_admission(&generator, &case_of(0), Admission::Stored);
        let next = suggestions.next(&mut generator).unwrap();
        assert_eq!(Vec::from_iter(next.calls().iter().map(|call| call.op)), [0, 1]);
    }
}
