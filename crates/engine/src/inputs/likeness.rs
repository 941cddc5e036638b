//! How much a text looks like something that a person would pass.
//!
//! A real sample that is changed in one place reads well however long it is, and a short run of marks does not. So a
//! text costs what its changes to the nearest sample cost, and shrinking takes those changes back one at a time.

use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices};

use super::{text, words};
use crate::case::Value;
use crate::catalog::Catalog;
use crate::slots::Slot;

const CHANGE: u32 = 3;
const STRAY_MARK: u32 = 2;
const NO_WORD: u32 = 8;
const SHORT: usize = 40;
const SAMPLES_TO_TRY: usize = 4;

pub(crate) fn cost(catalog: &Catalog, slot: &Slot, content: &str) -> u32 {
    let parts = text::tokens(content);
    let has_no_word = parts.len() > 1 && !content.contains(char::is_alphanumeric);
    let by_itself = 2 + oddness(&parts) + NO_WORD * u32::from(has_no_word);
    let Some(sample) = nearest(catalog, slot, content) else { return by_itself };
    let known = text::tokens(&sample);
    let of_change =
        |change: &DiffOp| CHANGE + oddness(&parts[change.new_range()]) + u32::from(!change.old_range().is_empty());
    by_itself.min(4 + text::effort(content) / 8 + changes(&known, &parts).iter().map(of_change).sum::<u32>())
}

/// The text with one change to its nearest sample taken back, and some samples to stand in its place.
pub(crate) fn nearer(catalog: &Catalog, slot: &Slot, content: &str) -> Vec<String> {
    let parts = text::tokens(content);
    let mut found = Vec::new();
    if let Some(sample) = nearest(catalog, slot, content) {
        let known = text::tokens(&sample);
        found.extend(changes(&known, &parts).iter().map(|change| {
            let changed = change.new_range();
            [&parts[..changed.start], &known[change.old_range()], &parts[changed.end..]].concat().concat()
        }));
        found.push(sample);
    }
    // What the code reacts to in a text is mostly its marks.
    let marks = super::distinct(parts.iter().copied().filter(|part| is_mark(part)));
    let has_them = |sample: &&String| !marks.is_empty() && marks.iter().all(|mark| sample.contains(mark));
    found.extend(catalog.samples.iter().filter(has_them).take(SAMPLES_TO_TRY).cloned());
    found
}

/// The sample that starts and ends most like the text, if they share a fair part.
fn nearest(catalog: &Catalog, slot: &Slot, content: &str) -> Option<String> {
    let hints = slot.param(catalog).into_iter().flat_map(|param| &param.hints);
    let hints = hints.filter_map(|hint| if let Value::Str(hint) = hint { Some(hint.as_str()) } else { None });
    let usual = words::for_name(slot.name(catalog)).iter().copied();
    let shared = |sample: &str| {
        let start = sample.bytes().zip(content.bytes()).take_while(|(one, other)| one == other).count();
        let end = sample.bytes().rev().zip(content.bytes().rev()).take_while(|(one, other)| one == other).count();
        if content.len() > 8 && sample.contains(content) { content.len() } else { (start + end).min(content.len()) }
    };
    // A whole document is out of place under a name such as `title`.
    let is_free_text = words::is_free_text(slot.name(catalog));
    let documents = catalog.samples.iter().filter(|sample| is_free_text || sample.len() < SHORT);
    let samples = hints.chain(usual).chain(documents.map(String::as_str));
    let (share, _, best) = samples.map(|sample| (shared(sample), std::cmp::Reverse(sample.len()), sample)).max()?;
    (share > 3 && 4 * share >= content.len()).then(|| best.to_owned())
}

fn changes(known: &[&str], parts: &[&str]) -> Vec<DiffOp> {
    let mut changes = capture_diff_slices(Algorithm::Myers, known, parts);
    changes.retain(|change| change.tag() != DiffTag::Equal);
    changes
}

fn oddness(parts: &[&str]) -> u32 {
    text::effort(&parts.concat()) + STRAY_MARK * parts.iter().filter(|part| is_mark(part)).count() as u32
}

fn is_mark(part: &str) -> bool {
    !part.starts_with(|first: char| first.is_alphanumeric() || first == ' ')
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::case::{Action, Call, Case};
    use crate::catalog::{Form, Operation, Param, Type};

    const TABLE: &str = "Name | Size\n---- | ----\napple | 3";

    fn with_slot<T>(work: impl Fn(&Catalog, &Slot) -> T) -> T {
        let operation = Operation::new("parse", Form::Invoke, vec![Param::new("block", Type::Str)]);
        let catalog = Catalog { operations: vec![operation], samples: vec![TABLE.into()], ..Catalog::default() };
        let mut case = Case::default();
        case.push(Action::Call(Call { op: 0, receiver: None, args: vec![(0, Value::text(""))] }));
        work(&catalog, &crate::slots::slots(&catalog, &case)[0])
    }

    #[test]
    fn a_sample_with_one_change_costs_less_than_a_short_run_of_marks() {
        let texts = [TABLE, &TABLE.replace("| 3", "|"), "|\n|`"];
        let [whole, changed, marks] = with_slot(|catalog, slot| texts.map(|text| cost(catalog, slot, text)));
        assert!(whole < changed && changed < marks, "{whole}, {changed}, {marks}");
    }

    #[test]
    fn each_change_to_a_sample_can_be_taken_back_by_itself() {
        let nearer = with_slot(|catalog, slot| nearer(catalog, slot, "Name | Size{\n---- | ----\napple? | 3"));
        assert_eq!(nearer[..2], ["Name | Size\n---- | ----\napple? | 3", "Name | Size{\n---- | ----\napple | 3"]);
    }
}
