//! Says in a few words how a case ends, from what it asserts or from the message of its error.

use testcraft_domain::snake_case;

use super::TestCase;
use crate::case::{Value, variable};
use crate::catalog::{Catalog, Form, Type};
use crate::observation::{Access, Check, Test};

const MAX_WORDS: usize = 9;
const SHORT_CLAUSE: usize = 6;
const ARTICLES: [&str; 3] = ["a", "an", "the"];
/// The words before which a sentence may end.
const JOINTS: [&str; 7] = ["when", "if", "for", "but", "because", "which", "while"];
const LONGEST_WARNING: usize = 45;
const MAX_SLUG_LENGTH: usize = 20;
/// A message that starts so names what was refused.
const FAULTS: [&str; 10] = [
    "invalid",
    "unknown",
    "unsupported",
    "illegal",
    "bad",
    "missing",
    "unexpected",
    "unrecognized",
    "malformed",
    "duplicate",
];
const LOOSE_ENDS: [&str; 22] = [
    "a", "an", "and", "are", "as", "at", "be", "but", "by", "for", "from", "got", "in", "is", "must", "of", "or",
    "than", "that", "the", "to", "with",
];

/// What a recipe says that the assertions show.
pub(super) fn meaning<'a>(test: &TestCase<'a>) -> Option<&'a (u8, String)> {
    let meanings = test.checks.iter().filter(|check| check.changed).filter_map(|check| check.meaning.as_ref());
    meanings.min_by_key(|(rank, _)| *rank)
}

pub(super) fn is_refusal(test: &TestCase) -> bool {
    meaning(test).is_some_and(|(rank, words)| *rank == 0 || words.ends_with("_sign_in") || words == "is_rejected")
}

/// Whether all that it asserts is nothing, a no or a zero.
pub(super) fn is_empty(test: &TestCase) -> bool {
    let is_blank = |check: &&Check| check.is_trivial() || !check.changed || check.test == Test::Equals(Value::Int(0));
    test.selected.raised.is_none() && test.checks.iter().all(is_blank)
}

/// For a case that returns.
pub(super) fn of_success(catalog: &Catalog, test: &TestCase, others: &[&TestCase]) -> Option<String> {
    // A function that always warns has other things to show.
    let warns = |test: &TestCase| test.selected.detail.warning.is_some();
    if warns(test) && (others.is_empty() || others.iter().any(|other| !warns(other) && other.selected.raised.is_none()))
    {
        let message = test.selected.detail.warning.as_ref().and_then(|warning| warning.message.as_deref());
        let words = message.and_then(|message| gist(message, test)).filter(|words| words.len() < LONGEST_WARNING);
        return Some(words.map_or("warns".to_owned(), |words| format!("warns_{words}")));
    } else if let Some((_, words)) = meaning(test) {
        return Some(words.clone());
    }
    let check = test.checks.iter().find(|check| check.changed)?;
    let act = test.selected.case.steps.last()?;
    let (is_result, operation) = (check.root == variable(act.id), &catalog.operations[test.op]);
    let is_property = matches!(operation.form, Form::Getter(_) | Form::Binary(_) | Form::Reflected(_) | Form::Hash);
    let gives = |what: &str| Some(format!("{}_{what}", if is_property { "is" } else { "returns" }));
    match (&check.test, check.attributes().next().map(snake_case)) {
        _ if check.is_of_output() => Some("prints".to_owned()),
        _ if check.root == catalog.language.clock => Some("waits".to_owned()),
        _ if check.root == catalog.language.temp_folder => Some("writes_the_file".to_owned()),
        (Test::ByMethod(..), Some(name)) => Some(format!("calls_{name}")),
        (Test::Equals(Value::Int(1..)), Some(name)) if name == "exit_code" => Some("fails".to_owned()),
        (_, Some(name)) if !is_result && check.is_trivial() => Some(format!("clears_{name}")),
        (_, Some(name)) if !is_result && !name.starts_with("call_") => Some(format!("updates_{name}")),
        (Test::Instance(class), None) if is_result && check.path.is_empty() => gives(&snake_case(class.name())),
        _ if !is_result || !matches!(check.path[..], [] | [Access::List]) => None,
        // Its class is worth a word where the operation can give several.
        (Test::Equals(Value::Make(make)), _)
            if matches!(operation.returns, Type::Any | Type::Union(_) | Type::Instance(_))
                && !operation.returns.classes().any(|class| catalog.classes[class].name == make.callee.name()) =>
        {
            gives(&snake_case(make.callee.name()))
        }
        (Test::Is(Value::None), _) => gives("none"),
        (Test::Is(Value::Bool(truth)), _) => gives(&truth.to_string()),
        (Test::Is(Value::Name(member)), _) => gives(&snake_case(member.name())),
        (Test::Equals(Value::Int(0)), _) => gives("zero"),
        (Test::Equals(value), _) if value.is_empty() => gives(kind_of(value)?.as_str()),
        (Test::Equals(value @ (Value::Str(_) | Value::Bytes(_))), _) => {
            let (index, _) = act.call()?.args.first().filter(|(_, given)| given == value)?;
            let name = snake_case(&operation.params[*index].name);
            Some(format!("leaves_{}_unchanged", if name.len() > 2 { &name } else { "text" }))
        }
        _ => None,
    }
}

/// The author's own words for what went wrong, without the values that the case put in.
pub(super) fn of_error(test: &TestCase) -> Option<String> {
    let words = gist(test.selected.raised.as_ref()?.message.as_deref()?, test)?;
    let names_a_fault = FAULTS.iter().any(|fault| words.starts_with(&format!("{fault}_")));
    Some(format!("{}_{words}", if names_a_fault { "rejects" } else { "reports" }))
}

/// The message that an answer carries, such as the `detail` of a refusal.
pub(super) fn saying(test: &TestCase) -> Option<String> {
    let message = |check: &&Check| match &check.test {
        Test::Equals(value) | Test::Contains(value) if check.is_essential && value.descendants().len() <= 3 => {
            value.descendants().last()?.as_text().filter(|text| text.split(' ').count() > 2)
        }
        _ => None,
    };
    Some(format!("saying_{}", gist(&test.checks.iter().find_map(message)?, test)?))
}

/// The short result of a case that nothing else sets apart.
pub(super) fn returning(test: &TestCase) -> Option<String> {
    let check = test.checks.iter().find(|check| check.changed && !check.is_essential)?;
    let (Test::Equals(value) | Test::Is(value) | Test::Approx(value)) = &check.test else { return None };
    Some(match check.attributes().next_back() {
        Some(name) if !name.starts_with("call_") => format!("gives_{}_{}", snake_case(name), slug(value)?),
        _ => format!("returns_{}", slug(value).filter(|_| check.path.is_empty())?),
    })
}

/// The clauses of the case's error message, or of its warning.
pub(super) fn complaint(test: &TestCase) -> Vec<String> {
    let raised = test.selected.raised.as_ref().or(test.selected.detail.warning.as_ref());
    let message = raised.and_then(|raised| raised.message.as_deref());
    message.map(|message| clauses(message, test)).unwrap_or_default()
}

/// The start of the first clause that no other error of the operation has.
pub(super) fn own_complaint(test: &TestCase, others: &[&TestCase]) -> Option<String> {
    let theirs = Vec::from_iter(others.iter().flat_map(|other| complaint(other)));
    let clause = complaint(test).into_iter().find(|clause| !theirs.contains(clause))?;
    let words = clause.split('_').filter(|word| word.is_ascii() && !ARTICLES.contains(word)).take(SHORT_CLAUSE);
    Some(format!("saying_{}", without_loose_end(words.collect())?))
}

fn gist(message: &str, test: &TestCase) -> Option<String> {
    let clause = clauses(message, test).into_iter().next()?;
    let mut words = Vec::from_iter(clause.split('_').filter(|word| word.is_ascii() && !ARTICLES.contains(word)));
    // Half a sentence says less than the error's class.
    if words.len() > MAX_WORDS {
        words.truncate(words[..=MAX_WORDS].iter().rposition(|word| JOINTS.contains(word)).filter(|end| *end > 2)?);
    }
    without_loose_end(words)
}

fn without_loose_end(mut words: Vec<&str>) -> Option<String> {
    while words.last().is_some_and(|word| LOOSE_ENDS.contains(word)) {
        words.pop();
    }
    (words.len() > 1).then(|| words.join("_"))
}

/// In snake case, and without the values that the case put in.
fn clauses(message: &str, test: &TestCase) -> Vec<String> {
    let given = Vec::from_iter(test.selected.case.values().into_iter().filter_map(Value::as_text));
    let is_no_word =
        |text: &&String| text.len() > 3 && !text.chars().all(|c| c.is_alphabetic() || c == '_' || c == ' ');
    let message = given.iter().filter(is_no_word).fold(message.to_owned(), |rest, text| rest.replace(text, ""));
    let numbers = Vec::from_iter(test.selected.case.values().into_iter().filter_map(|value| match value {
        Value::Int(number) => Some(*number as f64),
        Value::Float(number) => Some(number.0),
        _ => None,
    }));
    let is_given =
        |word: &&str| word.trim_end_matches([',', '.']).parse().is_ok_and(|number| numbers.contains(&number));
    let message = Vec::from_iter(message.split(' ').filter(|word| !is_given(word))).join(" ");
    let message = message.replace("an't", "annot").replace("n't", " not");
    // Quotes hold the case's own values, or the code's names for things.
    let is_name = |quoted: &str| {
        !given.iter().any(|text| text.contains(quoted)) && !message.trim_end_matches(['.', '\'', '"']).ends_with(quoted)
    };
    let parts = message.split(['\'', '"']).enumerate().filter(|(at, part)| at % 2 == 0 || is_name(part));
    let quoted_first = if message.starts_with(['\'', '"']) { "value " } else { "" };
    let unquoted = quoted_first.to_owned() + &Vec::from_iter(parts.map(|(_, part)| part)).join(" ");
    let last_value =
        given.iter().find(|text| text.len() > 2 && !text.contains('_') && unquoted.ends_with(&format!(" {text}")));
    let unquoted = last_value.map_or(&*unquoted, |text| &unquoted[..unquoted.len() - text.len()]);
    let spelled = [("<=", " at most "), (">=", " at least "), ("<", " below "), (">", " above "), ("@", " at ")];
    let plain = spelled.iter().fold(unquoted.replace(". ", ";"), |text, (sign, words)| text.replace(sign, words));
    // One word is only a heading, as in "lines: 3 is not iterable". A position differs from input to input.
    let is_position = |clause: &str| {
        ["_column_", "_line_", "_position_", "_index_"].iter().any(|word| {
            clause.split_once(word).is_some_and(|(_, rest)| rest.starts_with(|first: char| first.is_ascii_digit()))
        })
    };
    let is_telling = |clause: &String| clause.contains('_') && !is_position(clause);
    plain.split([':', '(', ',', ';']).map(snake_case).filter(is_telling).collect()
}

/// A short value as words.
pub(super) fn slug(value: &Value) -> Option<String> {
    Some(match value {
        Value::Int(number) => number.to_string().replace('-', "minus_"),
        Value::Float(number) if number.0.fract() == 0.0 && number.0.abs() < 1e6 => slug(&Value::Int(number.0 as i64))?,
        Value::Bool(truth) => truth.to_string(),
        Value::None => "none".to_owned(),
        Value::Name(symbol) => snake_case(symbol.name()),
        _ if value.is_empty() => "empty".to_owned(),
        _ => {
            let is_word = |c: char| c.is_ascii_alphanumeric() || " _-".contains(c);
            let text = value.as_text().filter(|text| text.len() < MAX_SLUG_LENGTH && text.chars().all(is_word))?;
            Some(snake_case(&text)).filter(|words| !words.is_empty())?
        }
    })
}

/// What kind of thing a value is.
pub(super) fn kind_of(value: &Value) -> Option<String> {
    let kind = match value {
        Value::None | Value::Bool(_) | Value::Name(_) => return slug(value),
        Value::Int(0) => "zero",
        Value::Int(..0) => "negative_number",
        Value::Int(_) => "int",
        Value::Float(_) => "float",
        Value::Str(_) => "string",
        Value::Bytes(_) => "bytes",
        Value::List(_) => "list",
        Value::Tuple(_) => "tuple",
        Value::Set(_) => "set",
        Value::Dict(_) => "dict",
        Value::Make(make) => return Some(snake_case(&make.callee.path)),
        Value::Temp { content: Some(_), .. } => "existing_file",
        Value::Temp { .. } => "new_path",
        _ => return None,
    };
    Some(format!("{}{kind}", if value.is_empty() { "empty_" } else { "" }))
}
