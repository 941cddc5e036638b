//! Changes to a case that the executor proposes, from what it saw the case do.
//!
//! An application's cases are slow, and chance alone does not get past a sign-in, a query or a form. The executor sees
//! what was missing, and says which step would supply it.

use serde::Deserialize;

use crate::case::{Call, StepId, Value};

/// Edits that belong together, and why they are worth a run.
#[derive(Clone, Debug, Deserialize)]
pub struct Suggestion {
    /// Tells suggestions apart, so that the search does not try one kind again and again.
    pub reason: String,
    pub aim: Aim,
    /// The lines of the module that it is likely to affect.
    pub lines: Vec<u32>,
    pub edits: Vec<Edit>,
}

/// What a suggestion is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aim {
    /// Supplies what the case lacked: a row, a right, a valid field.
    Repair,
    /// Changes something that the code read.
    Variation,
    /// Adds what a query must leave out.
    NearMiss,
}

/// One change. Steps are named by their ids, and parameters by their positions.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edit {
    /// A new step before the act. Later edits know it by `id`. The search supplies the arguments that it lacks.
    Add {
        id: StepId,
        call: Call,
    },
    Set {
        step: StepId,
        param: usize,
        value: Value,
    },
    /// Sets one entry of a dictionary that a step is given, or removes it.
    Entry {
        step: StepId,
        param: usize,
        /// The keys that lead to the dictionary, if it lies inside the argument.
        within: Vec<String>,
        key: String,
        value: Option<Value>,
    },
    /// Wherever an input spells `text`, such as a made-up id.
    Replace {
        text: String,
        value: Value,
    },
    /// Makes the act use another object, such as a client that is signed in.
    Receiver(Value),
}

/// Whether a request was turned away, or has prepared the way for others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Admission {
    /// The act was turned away.
    Denied,
    /// The act signed in, so it can be the set-up of one that was turned away.
    SignedIn,
    /// The act stored something in an application for which no step can store a row, so it can be the set-up of any.
    Stored,
}
