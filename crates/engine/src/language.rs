//! What the engine must be told about a language: facts as a [`Language`], and spelling through a [`Renderer`].

use crate::case::{Case, Symbol, Value};
use crate::catalog::Catalog;
use crate::model::{Outline, TestModel};

/// The questions whose answers depend on how a case is written.
pub trait Renderer: Sync {
    /// The case as one line that runs by itself, for the report of a likely bug. `None` if it needs more than that.
    fn one_line(&self, catalog: &Catalog, case: &Case) -> Option<String>;
    /// The outline of each of the model's cases, in order. The model has no tests yet.
    fn outlines(&self, model: &TestModel) -> Vec<Outline>;
}

/// A language's standard library and conventions. The engine makes no value of a kind that is not listed.
#[derive(Debug, Default)]
pub struct Language {
    /// The module and name of each standard value. The engine makes the first of a kind, and recognises all.
    pub standard: &'static [(Standard, &'static str, &'static str)],
    /// The named argument that gives a [`Standard::DateTime`] its zone.
    pub zone_argument: &'static str,
    /// The module whose names need no import.
    pub builtin_module: &'static str,
    /// Functions to pass, with no, one, two and any number of parameters. One word is the name of a built-in, and
    /// anything longer is source.
    pub functions: [&'static [&'static str]; 4],
    /// The one of those that returns its argument.
    pub identity: &'static str,
    /// Whether a string may name an argument. `None` if the language has no named arguments.
    pub is_argument_name: Option<fn(&str) -> bool>,
    pub errors: &'static [(CommonError, &'static str)],
    /// The roots of the checks on the test's clock and on its temporary folder.
    pub clock: &'static str,
    pub temp_folder: &'static str,
}

/// A kind of value from the standard library. Each is a [`Value::Make`] with the arguments given here, except for the
/// two constants, which are a [`Value::Name`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standard {
    /// Its digits as a string.
    Decimal,
    /// Year, month and day.
    Date,
    /// Year, month, day, hour, minute, and perhaps second.
    DateTime,
    /// Hour, minute, and perhaps second.
    Time,
    /// Days, or counts that are named after their units.
    Duration,
    /// Its offset as a duration.
    Zone,
    /// A string.
    Uuid,
    /// A string.
    Path,
    /// Any value, which it turns into a string.
    ToText,
    /// A regular expression as a string.
    Pattern,
    /// A string, or nothing.
    TextStream,
    /// Bytes, or nothing.
    ByteStream,
    /// A float that has no literal, as a string.
    Float,
    /// The message of an error to pass as an argument.
    Error,
    /// The message of an error that interrupts a block.
    Interruption,
    /// The bounds of a run of integers.
    Range,
    /// A list, whose items it gives once.
    Iterator,
    /// The constant for the zone UTC.
    Utc,
    /// The constant for a float that is not a number.
    Nan,
}

/// The errors whose meaning decides whether a crash is a likely bug.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommonError {
    UndefinedName,
    IndexOutOfRange,
    MissingKey,
    TooDeep,
}

impl Language {
    /// Which standard value this is, if any.
    pub fn kind_of(&self, value: &Value) -> Option<Standard> {
        let (symbol, is_constant) = match value {
            Value::Make(make) => (&make.callee, false),
            Value::Name(symbol) => (symbol, true),
            _ => return None,
        };
        let (kind, ..) =
            self.standard.iter().find(|(_, module, path)| *path == symbol.path && *module == symbol.module)?;
        (kind.is_constant() == is_constant).then_some(*kind)
    }

    pub fn is_stream(&self, value: &Value) -> bool {
        matches!(self.kind_of(value), Some(Standard::TextStream | Standard::ByteStream))
    }

    /// Whether the value can stand in a table: it runs no project code, needs no fixture and is not used up.
    pub fn is_plain(&self, value: &Value) -> bool {
        value.descendants().into_iter().all(|part| match part {
            Value::Local(_) | Value::Variable(_) | Value::Call(_) | Value::Temp { .. } | Value::Timer => false,
            Value::Derived(..) => false,
            _ => !self.is_stream(part) && !self.is(Standard::Iterator, part),
        })
    }

    pub(crate) fn is(&self, kind: Standard, value: &Value) -> bool {
        self.kind_of(value) == Some(kind)
    }

    pub(crate) fn make(&self, kind: Standard, args: Vec<Value>) -> Option<Value> {
        let (_, module, path) = self.standard.iter().find(|(listed, ..)| *listed == kind)?;
        Some(if kind.is_constant() { Value::Name(Symbol::new(module, path)) } else { Value::make(module, path, args) })
    }

    pub(crate) fn error_named(&self, name: &str) -> Option<CommonError> {
        self.errors.iter().find(|(_, listed)| *listed == name).map(|(error, _)| *error)
    }
}

impl Standard {
    fn is_constant(self) -> bool {
        matches!(self, Self::Utc | Self::Nan)
    }
}
