//! Texts that the code is likely to accept: the catalog's samples, and what the module itself has written.

use super::generate::{Generator, Scope};
use super::{RngExt, words};
use crate::case::Value;
use crate::catalog::Type;

const MAX_OUTPUTS: usize = 40;

impl Generator<'_> {
    /// `is_new` says that the case which wrote it has reached more of the code.
    pub(crate) fn note_output(&mut self, output: Value, is_new: bool) {
        if self.outputs.contains(&output) {
            return;
        }
        if is_new && self.outputs.len() < MAX_OUTPUTS {
            self.outputs.push(output);
        } else if is_new || self.rng.percent(1) {
            let at = self.rng.choice(0..self.outputs.len());
            at.into_iter().for_each(|at| self.outputs[at].clone_from(&output));
        }
    }

    /// Sometimes a whole text of the kind, and more often if the name does not ask for something else.
    pub(super) fn real_text(&mut self, kind: &Type, name: &str) -> Option<Value> {
        if !self.rng.percent(if words::is_free_text(name) { 30 } else { 8 }) {
            return None;
        }
        let like = if *kind == Type::Bytes { Value::Bytes(Vec::new()) } else { Value::text("") };
        let output = self.rng.pick(&self.outputs).and_then(Value::as_text);
        let sample = self.rng.pick(&self.catalog.samples).cloned();
        let text = if self.rng.percent(25) { output } else { sample };
        text.map(|text| like.with_text(text))
    }

    pub(super) fn real_line(&mut self) -> Option<String> {
        let lines = Vec::from_iter(self.rng.pick(&self.catalog.samples)?.split_inclusive('\n'));
        self.rng.pick(&lines).map(|line| (*line).to_owned())
    }

    /// A few bytes that are numbers and not letters.
    pub(super) fn binary(&mut self, scope: &Scope) -> Value {
        let length = self.rng.pick_early(&[2, 1, 4, 8, 3, 16]).copied().unwrap_or_default();
        Value::Bytes((0..length).map(|_| self.byte(scope)).collect())
    }

    /// Sometimes the bytes with one changed or added, and mostly so if they are no text.
    pub(super) fn with_other_byte(&mut self, value: &Value, scope: &Scope) -> Option<Value> {
        let Value::Bytes(bytes) = value else { return None };
        let is_text = bytes.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
        if !self.rng.percent(if is_text { 5 } else { 70 }) {
            return None;
        }
        let (mut bytes, byte) = (bytes.clone(), self.byte(scope));
        let at = self.rng.usize(..=bytes.len());
        match bytes.get_mut(at) {
            // A reader of records fails on data that ends too soon, before it compares anything.
            _ if self.rng.percent(12) => bytes.extend(std::iter::repeat_n(0, 4 << self.rng.u8(..4))),
            Some(old) if self.rng.percent(30) => *old ^= 1 << self.rng.u8(..8),
            Some(old) if self.rng.percent(70) => *old = byte,
            _ => bytes.insert(at, byte),
        }
        Some(Value::Bytes(bytes))
    }

    fn byte(&mut self, scope: &Scope) -> u8 {
        u8::try_from(self.integer(scope)).ok().filter(|_| self.rng.percent(75)).unwrap_or_else(|| self.rng.u8(..))
    }
}
