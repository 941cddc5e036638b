//! Names the tests that the search writes.

use crate::model::{Function, Param, Type};
use crate::search::Case;
use crate::selection::SelectedCase;
use crate::value::Value;

const MAX_LENGTH: usize = 48;

/// Whether a branch's label makes a good name for a test. One about a variable such as `i` or `ok` does not. Nor does
/// one about a helper's variable that only has the same name as a parameter.
pub(crate) fn is_descriptive(function: &Function, line: u32, label: &str) -> bool {
    let subject = words_in(label).find(|word| *word != "len").unwrap_or_default();
    if function.params.iter().any(|param| param.name == subject) {
        function.lines.contains(&line)
    } else {
        subject.len() > 2
    }
}

pub(crate) fn words_in(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// A unique name for each case: its label, or a description of its inputs if it has no label or shares it.
pub(crate) fn distinct_names(function: &Function, cases: &[SelectedCase]) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for SelectedCase { observed, label } in cases {
        let inputs = inputs_in_words(function, &observed.case);
        let is_shared = cases.iter().filter(|other| other.label == *label).count() > 1;
        let name = match label {
            Some(label) if !is_shared || inputs.is_empty() => label.clone(),
            Some(label) if label.len() + inputs.len() <= MAX_LENGTH => format!("{label}, with {inputs}"),
            _ => inputs,
        };
        let mut numbered = (1..).map(|count| if count == 1 { name.clone() } else { format!("{name} ({count})") });
        names.push(numbered.find(|name| !names.contains(name)).unwrap_or_default());
    }
    names
}

/// Describes as many of the inputs as a name has room for, such as `qty 3, no lines`.
fn inputs_in_words(function: &Function, case: &Case) -> String {
    let in_words = |(param, arg): (&Param, &Value)| {
        let name = &param.name;
        match arg {
            _ if arg.is_undefined() || matches!(param.kind, Type::Fixed(_)) => None,
            Value::List(items) if items.is_empty() => Some(format!("empty {name}")),
            Value::List(items) if !name.ends_with('s') => Some(format!("{name} of length {}", items.len())),
            Value::List(items) if items.len() == 1 => Some(format!(
                "one {}",
                name.strip_suffix('s').filter(|stem| !stem.ends_with("ie") && !stem.ends_with("se")).unwrap_or("item")
            )),
            Value::List(items) => Some(format!("{} {name}", items.len())),
            Value::Number(code @ 33.0..127.0) if matches!(&*param.go_type, "byte" | "rune") => {
                Some(format!("{name} '{}'", char::from(*code as u8)))
            }
            Value::Null => Some(format!("no {name}")),
            Value::Record(_) | Value::Mock { .. } => None,
            Value::Text(text) if text.is_empty() => Some(format!("empty {name}")),
            Value::Text(text) if text.len() > 16 => Some(format!("{name} of {} characters", text.chars().count())),
            _ => Some(format!("{name} {}", arg.to_js("").flat().replace('"', "'"))),
        }
    };
    let mut room = MAX_LENGTH;
    let fits = |words: &String| room.checked_sub(words.len()).map(|left| room = left).is_some();
    Vec::from_iter(function.params.iter().zip(&case.args).filter_map(in_words).filter(fits)).join(", ")
}
