//! What the engine must know about Python.

use testcraft_conventions::is_identifier;
use testcraft_engine::Catalog;
use testcraft_engine::language::{CommonError, Language, Standard};

pub(super) const LANGUAGE: Language = Language {
    standard: &[
        (Standard::Decimal, "decimal", "Decimal"),
        (Standard::Date, "datetime", "date"),
        (Standard::DateTime, "datetime", "datetime"),
        (Standard::Time, "datetime", "time"),
        (Standard::Duration, "datetime", "timedelta"),
        (Standard::Zone, "datetime", "timezone"),
        (Standard::Utc, "datetime", "timezone.utc"),
        (Standard::Uuid, "uuid", "UUID"),
        (Standard::Path, "pathlib", "Path"),
        (Standard::ToText, "builtins", "str"),
        (Standard::Pattern, "re", "compile"),
        (Standard::TextStream, "io", "StringIO"),
        (Standard::ByteStream, "io", "BytesIO"),
        (Standard::Float, "builtins", "float"),
        (Standard::Nan, "numpy", "nan"),
        (Standard::Error, "builtins", "ValueError"),
        (Standard::Interruption, "builtins", "RuntimeError"),
        (Standard::Range, "builtins", "range"),
        (Standard::Iterator, "builtins", "iter"),
    ],
    zone_argument: "tzinfo",
    builtin_module: "builtins",
    functions: [OF_NOTHING, OF_ONE, OF_TWO, OF_ANY],
    identity: "lambda value: value",
    is_argument_name: Some(|name| name.is_ascii() && !name.starts_with('_') && is_identifier(name)),
    errors: &[
        (CommonError::UndefinedName, "NameError"),
        (CommonError::IndexOutOfRange, "IndexError"),
        (CommonError::MissingKey, "KeyError"),
        (CommonError::TooDeep, "RecursionError"),
    ],
    clock: "clock",
    temp_folder: "tmp_path",
};

const OF_NOTHING: &[&str] = &["lambda: 3", "list", "dict", "lambda: None", "lambda: \"apple\""];
const OF_ONE: &[&str] = &[
    "lambda value: value * 2",
    "lambda value: value",
    "str",
    "len",
    "lambda value: value > 2",
    "bool",
    "sum",
    "str.upper",
    "lambda value: value % 2 == 0",
    "lambda _: True",
    "lambda _: False",
    "min",
    "reversed",
    "lambda value: value[0]",
];
const OF_TWO: &[&str] =
    &["lambda left, right: left + right", "max", "lambda left, right: left == right", "lambda left, right: left"];
const OF_ANY: &[&str] =
    &["lambda *args, **kwargs: args", "lambda *args, **kwargs: None", "lambda *args: args[-1] + 10"];

/// Adds what holds for every Python module, which the worker therefore leaves out of its catalog.
pub fn complete_catalog(mut catalog: Catalog) -> Catalog {
    catalog.language = LANGUAGE;
    catalog.functions.iter_mut().for_each(|function| function.is_private = function.name.starts_with('_'));
    catalog
}

/// The name that the catalog has for a definition. A constructor goes by the name of its class.
pub fn operation_name(definition: &str) -> &str {
    definition.strip_suffix(".__init__").unwrap_or(definition)
}
