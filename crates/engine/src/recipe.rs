//! Calls, fakes and helpers that an adapter describes as data, so that the engine knows no framework.

use serde::Deserialize;

use crate::case::{Symbol, Value};

/// How a call is spelled. Each part stands for any number of expressions: an argument that a case
/// leaves out takes its keyword, entry or option with it.
#[derive(Clone, Debug, PartialEq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Template {
    Value(Value),
    Receiver,
    /// By the position of the parameter.
    Argument(usize),
    Attribute(Box<Template>, String),
    /// What a dictionary holds under a key.
    Item(Box<Template>, String),
    Call(Box<Template>, Vec<Template>),
    Keyword(String, Box<Template>),
    List(Vec<Template>),
    /// Nothing at all if it has no entry.
    Dict(Vec<(String, Template)>),
    /// Values run together as one string, such as a URL, and what a table would call it.
    Text(String, Vec<Template>),
    /// An argument as words of a command line, each after this option. A boolean gives the option alone.
    Words(Option<String>, usize),
    /// A statement that comes first, and the expression.
    After(Box<Template>, Box<Template>),
}

/// A stand-in for a collaborator. The operation's parameters are what it answers or raises.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Fake {
    pub maker: Template,
    /// The name of its variable.
    pub name: String,
    /// For each parameter, the attribute that it sets, as a dotted path.
    pub stubs: Vec<String>,
    /// The dotted name that it replaces, if it is not passed as an argument.
    pub patch: Option<String>,
}

/// A class, function or fixture that the test file defines if a test needs it.
#[derive(Debug, Deserialize)]
pub struct Helper {
    pub name: String,
    pub source: Vec<Piece>,
    /// The fixtures that it asks for, if it is a fixture itself.
    pub fixtures: Vec<String>,
}

/// A part of a helper's source.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Piece {
    Code(String),
    Name(Symbol),
    Str(String),
}
