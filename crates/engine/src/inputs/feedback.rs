//! Solves comparisons by putting their other side into the input that led to them.
//!
//! The executor reports both operands of the comparisons that guard open goals. Where one operand occurs in the case
//! (as a value, a part of a string, a length or a container), it is replaced by the other, and by that one's
//! neighbours. Where a number is only derived from the input, one number of the input is moved, and the secant method
//! estimates from the response where the two operands meet.

use std::collections::BTreeMap;

use super::{Generator, Pattern, RngExt};
use crate::case::{Case, Value};
use crate::language::Language;
use crate::observation::{Operand, OtherSide};
use crate::slots::{Role, Slot, slots};

const MAX_STEPS: u8 = 5;
const MAX_LIST_LENGTH: usize = 13;
const MAX_TEXT_LENGTH: usize = 300;

/// A case to try, with the state of the secant method if that made it.
pub(crate) struct Candidate {
    pub(crate) case: Case,
    pub(crate) secant: Option<Secant>,
}

/// A number in the case was moved to see how a derived number at a site responds.
#[derive(Clone)]
pub(crate) struct Secant {
    site: usize,
    slot: Slot,
    earlier_input: f64,
    earlier_distance: f64,
    steps: u8,
}

#[derive(Default)]
pub(crate) struct Feedback {
    patterns: BTreeMap<String, Pattern>,
    /// For each site, how often it was acted on, and the least distance seen. A subject that is missing is counted
    /// apart, or the many cases without one would use up the tries of the first case that has one.
    sites: BTreeMap<(usize, bool), (u32, f64)>,
}

impl From<Case> for Candidate {
    fn from(case: Case) -> Self {
        Self { case, secant: None }
    }
}

impl Feedback {
    pub(crate) fn suggest(
        &mut self,
        generator: &mut Generator,
        tried: &Candidate,
        operands: &[Operand],
    ) -> Vec<Candidate> {
        let mut found = Vec::new();
        for operand in operands {
            if let OtherSide::Pattern { source, tree: Some(tree) } = &operand.other {
                self.patterns.entry(source.clone()).or_insert_with(|| tree.clone());
            }
            if let OtherSide::Member(options) = &operand.other {
                generator.note_word_set(options);
            }
            if let Some(secant) = tried.secant.as_ref().filter(|secant| secant.site == operand.site) {
                found.extend(follow(generator.language, &tried.case, secant, operand));
            } else if self.is_worth_acting_on(generator, operand) {
                found.extend(self.act_on(generator, &tried.case, operand));
            }
        }
        found
    }

    /// True if the operands are closer than ever. Otherwise the chance falls with each try at the site.
    fn is_worth_acting_on(&mut self, generator: &mut Generator, operand: &Operand) -> bool {
        let (tries, closest) =
            self.sites.entry((operand.site, operand.subject.is_empty())).or_insert((0, f64::INFINITY));
        let distance = distance(generator.language, operand).map_or(f64::INFINITY, f64::abs);
        let is_worth = distance < *closest || generator.rng.u32(..=*tries) < 4;
        *closest = closest.min(distance);
        *tries += if is_worth { 4 } else { 0 };
        is_worth
    }

    fn act_on(&self, generator: &mut Generator, case: &Case, operand: &Operand) -> Vec<Candidate> {
        let mut editor = Editor { slots: slots(generator.catalog, case), case, generator, found: Vec::new() };
        let subject = &operand.subject;
        match &operand.other {
            OtherSide::Equal(other) => {
                let is_direct = editor.substitute(subject, other) | editor.substitute(other, subject);
                editor.resize(subject, other);
                let distance = distance(editor.generator.language, operand);
                if let Some(distance) = distance.filter(|_| !is_direct || editor.generator.rng.percent(30)) {
                    editor.step(operand.site, distance);
                }
            }
            OtherSide::Member(options) => {
                for _ in 0..options.len().min(3) {
                    let Some(option) = editor.generator.rng.pick(options) else { continue };
                    editor.substitute(subject, option);
                    editor.substitute(option, subject);
                }
                editor.insert_member(subject, options);
            }
            OtherSide::Affix(options) => {
                if let Some(affix) = editor.generator.rng.pick(options).and_then(Value::as_text) {
                    editor.surround(subject, &affix);
                }
            }
            OtherSide::Pattern { source, .. } => {
                for pattern in self.patterns.get(source).into_iter().cycle().take(2) {
                    let sample = pattern.sample(&mut editor.generator.rng);
                    editor.substitute(subject, &subject.with_text(sample.clone()));
                    editor.surround(subject, &sample);
                }
            }
        }
        editor.found
    }
}

fn distance(language: &Language, operand: &Operand) -> Option<f64> {
    let OtherSide::Equal(other) = &operand.other else { return None };
    Some(language.as_number(&operand.subject)? - language.as_number(other)?)
}

/// The secant method: where the line through the last two tries meets zero, and next to that.
fn follow(language: &Language, case: &Case, secant: &Secant, operand: &Operand) -> Vec<Candidate> {
    let current = secant.slot.get(case);
    let (Some(input), Some(distance)) = (language.as_number(current), distance(language, operand)) else {
        return Vec::new();
    };
    let stride = input - secant.earlier_input;
    let slope = (distance - secant.earlier_distance) / stride;
    if distance == 0.0 {
        let beside = if slope.is_normal() { (1.0 / slope).abs().max(language.smallest_step(current)) } else { 1.0 };
        let neighbours = [input + beside, input - beside].map(|near| moved(language, case, &secant.slot, near, None));
        return neighbours.into_iter().flatten().collect();
    }
    let next = Secant { earlier_input: input, earlier_distance: distance, steps: secant.steps + 1, ..secant.clone() };
    // No response may mean that the number is divided down, so take a far longer step.
    let aim = if slope.is_normal() { input - distance / slope } else { input + stride * 30.0 };
    moved(language, case, &secant.slot, aim, Some(next)).filter(|_| secant.steps < MAX_STEPS).into_iter().collect()
}

struct Editor<'a, 'g> {
    generator: &'a mut Generator<'g>,
    case: &'a Case,
    slots: Vec<Slot>,
    found: Vec<Candidate>,
}

impl Editor<'_, '_> {
    /// Tries `edit` on up to three of the slots where it applies, and says whether there were any.
    fn edit(&mut self, edit: impl Fn(&Value) -> Vec<Value>) -> bool {
        let mut edits: Vec<_> = self.slots.iter().map(|slot| (slot, edit(slot.get(self.case)))).collect();
        edits.retain(|(_, values)| !values.is_empty());
        self.generator.rng.shuffle(&mut edits);
        let before = self.found.len();
        for (slot, values) in edits.into_iter().take(3) {
            self.found.extend(values.into_iter().map(|value| Candidate::from(slot.replaced(self.case, value))));
        }
        self.found.len() > before
    }

    /// Wherever the input holds `from`, whole or as part of a string, puts `to` and its neighbours.
    fn substitute(&mut self, from: &Value, to: &Value) -> bool {
        if let (Some(op), Value::Str(_) | Value::Int(_)) = (self.case.op(), to) {
            self.generator.note_constant(op, to);
        }
        let language = self.generator.language;
        let spelled = |value: &Value| {
            value.as_text().or_else(|| if let Value::Int(n) = value { Some(n.to_string()) } else { None })
        };
        let numbers = language.as_number(from).zip(language.as_number(to));
        let texts = spelled(from).zip(spelled(to));
        self.edit(|value| match (numbers, &texts, value.as_text()) {
            (Some((from, to)), ..) if language.as_number(value) == Some(from) => {
                let step = language.smallest_step(value);
                [to, to + step, to - step].into_iter().filter_map(|near| language.with_number(value, near)).collect()
            }
            (Some((from, to)), ..) if let Some(changed) = with_replaced_bytes(value, from, to) => vec![changed],
            (Some((_, to)), Some((from, _)), Some(text)) if text.contains(from) => {
                [to, to + 1.0, to - 1.0].map(|near| value.with_text(text.replacen(from, &near.to_string(), 1))).into()
            }
            (None, Some((from, to)), Some(_)) => with_replaced_text(value, from, to),
            _ if value == from => vec![to.clone()],
            _ => Vec::new(),
        })
    }

    /// Where one number is the length of a list or string in the input, gives that the other as its length.
    fn resize(&mut self, one: &Value, other: &Value) {
        let (Value::Int(one), Value::Int(other)) = (one, other) else { return };
        let resized = |value: &Value, from: i64, to: i64| {
            let (from, to) = (usize::try_from(from).ok()?, usize::try_from(to).ok()?);
            let fits = |items: &[Value]| items.len() == from && to <= MAX_LIST_LENGTH;
            let repeated = |items: &[Value]| items.iter().cycle().take(to).cloned().collect();
            match value {
                Value::List(items) if fits(items) => Some(Value::List(repeated(items))),
                Value::Tuple(items) if fits(items) => Some(Value::Tuple(repeated(items))),
                _ => {
                    let text = value.as_text().filter(|text| text.chars().count() == from && to <= MAX_TEXT_LENGTH)?;
                    Some(value.with_text(text.chars().chain("abc".chars().cycle()).take(to).collect()))
                }
            }
        };
        let lengths = [(*one, *other), (*other, *one)]
            .map(|(from, to)| [to.saturating_sub(1), to, to.saturating_add(1)].map(|to| (from, to)));
        self.edit(|value| lengths.as_flattened().iter().filter_map(|(from, to)| resized(value, *from, *to)).collect());
    }

    /// For a derived number: moves numbers of the input, to see which of them it follows.
    fn step(&mut self, site: usize, distance: f64) {
        let (case, language) = (self.case, self.generator.language);
        // The digits of a decimal move with the decimal.
        let stands_alone = |slot: &&Slot| slot.role != Role::Component || slot.get(case).as_text().is_none();
        let with_number = |slot| Some((slot, language.as_number(Slot::get(slot, case))?));
        let mut movable = Vec::from_iter(self.slots.iter().filter(stands_alone).filter_map(with_number));
        self.generator.rng.shuffle(&mut movable);
        for (slot, input) in movable.into_iter().take(3) {
            let secant =
                Secant { site, slot: slot.clone(), earlier_input: input, earlier_distance: distance, steps: 0 };
            let aim = input - if distance == 0.0 { -1.0 } else { distance };
            self.found.extend(moved(language, case, slot, aim, Some(secant)));
        }
    }

    /// Where the container is part of the input, puts the missing key or element into it.
    fn insert_member(&mut self, member: &Value, options: &[Value]) {
        let is_it =
            |items: Vec<&Value>| items.len() == options.len() && items.iter().all(|item| options.contains(item));
        let filler = if self.generator.rng.bool() { Value::Int(3) } else { Value::text("apple") };
        self.edit(|value| match value {
            Value::Dict(pairs) if is_it(pairs.iter().map(|(key, _)| key).collect()) => {
                vec![Value::Dict([&pairs[..], &[(member.clone(), filler.clone())]].concat())]
            }
            Value::List(items) if is_it(items.iter().collect()) => {
                // The other items may be what makes the call fail later.
                vec![
                    Value::List([&items[..], std::slice::from_ref(member)].concat()),
                    Value::List(vec![member.clone()]),
                ]
            }
            _ => Vec::new(),
        });
    }

    /// Puts `affix` before, after and inside the subject.
    fn surround(&mut self, subject: &Value, affix: &str) {
        let Some(text) = subject.as_text() else { return };
        let middle = text.char_indices().nth(text.chars().count() / 2).map_or(0, |(index, _)| index);
        let versions = [
            format!("{affix}{text}"),
            format!("{text}{affix}"),
            format!("{text}{affix}apple"),
            format!("{}{affix}{}", &text[..middle], &text[middle..]),
            format!("{text}\n{affix}"),
        ];
        let first = self.generator.rng.usize(..versions.len());
        for version in versions.into_iter().cycle().skip(first).take(3) {
            self.edit(|value| with_replaced_text(value, &text, &version));
        }
        if let Some(op) = self.case.op() {
            self.generator.note_constant(op, &Value::text(affix));
        }
    }
}

/// The code may have changed the case of the text, or taken only a part of it, before comparing.
fn with_replaced_text(value: &Value, from: &str, to: &str) -> Vec<Value> {
    let Some(text) = value.as_text() else { return Vec::new() };
    let versions = if text == from {
        vec![to.to_owned()]
    } else if text.trim().eq_ignore_ascii_case(from) {
        vec![to.to_lowercase(), to.to_owned()]
    } else if from.is_empty() {
        vec![format!("{text}{to}")]
    } else {
        let places = [text.find(from), text.rfind(from).filter(|last| Some(*last) != text.find(from))];
        places.into_iter().flatten().map(|at| format!("{}{to}{}", &text[..at], &text[at + from.len()..])).collect()
    };
    versions.into_iter().map(|version| value.with_text(version)).collect()
}

/// Binary formats compare runs of bytes as numbers, with either end first.
fn with_replaced_bytes(value: &Value, from: f64, to: f64) -> Option<Value> {
    let Value::Bytes(bytes) = value else { return None };
    let (from, to) = (u32::try_from(from as i64).ok()?, u32::try_from(to as i64).ok()?);
    let widths = [1, 2, 4].into_iter().filter(|width| u64::from(from.max(to)) >> (8 * width) == 0);
    widths.flat_map(|width| [(width, false), (width, true)]).find_map(|(width, is_big_endian)| {
        let encoded = |number: u32| {
            if is_big_endian {
                number.to_be_bytes()[4 - width..].to_vec()
            } else {
                number.to_le_bytes()[..width].to_vec()
            }
        };
        let sought = encoded(from);
        let at = bytes.windows(width).position(|run| run == sought)?;
        Some(Value::Bytes([&bytes[..at], &encoded(to), &bytes[at + width..]].concat()))
    })
}

fn moved(language: &Language, case: &Case, slot: &Slot, to: f64, secant: Option<Secant>) -> Option<Candidate> {
    Some(Candidate { case: slot.replaced(case, language.with_number(slot.get(case), to)?), secant })
}
