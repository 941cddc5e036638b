//! Updates the pattern that a test holds an error's message to.

use testcraft_domain::TestError;

use super::Update;
use super::values::in_the_style_of;
use crate::claims::claim;
use crate::codebase::Project;
use crate::pattern;
use crate::syntax::Tree;

pub(super) fn update(error: &TestError, all: &[&TestError], project: &Project) -> Option<Update> {
    let details = &error.details;
    let is_mismatch =
        pattern!(r#"^Regex pattern did not match|^Regex pattern .* does not match|^".*" does not match ""#);
    let raised = details.cause.as_ref().filter(|_| is_mismatch.is_match(&details.message))?;
    let frame = details.frames.last()?;
    let mut claims = project.test_statement(frame)?.header().filter_map(claim);
    let given = *claims.find(|claim| claim.relation == "raises matching")?.operands.get(1)?;
    let is_escaped = given.callee() == "escape";
    let old = Some(given.first_argument().filter(|_| is_escaped).unwrap_or(given)).filter(|old| old.is_scalar())?;
    let (message, pattern) =
        (raised.message.lines().next()?, old.children().find_map(|part| part.content()).or(old.content())?);
    // The rows of a table share one pattern, which gets what all their messages say.
    let rows = all.iter().filter(|other| other.details.frames.last() == Some(frame));
    let shared =
        shared_words(message, &Vec::from_iter(rows.filter_map(|other| Some(&*other.details.cause.as_ref()?.message))))?;
    let (pattern, mut text) = (if shared == message { pattern } else { "" }, shared);
    if !is_escaped {
        // A full stop matches itself, and reads better as it is.
        text = pattern!(r"[\\^$*+?{}\[\]|()]").replace_all(&text, r"\$0").into_owned();
        text.insert_str(0, if pattern.starts_with('^') { "^" } else { "" });
        text.push_str(if pattern.ends_with('$') && message == raised.message { "$" } else { "" });
    }
    let is_raw = text.contains('\\') && !text.contains(['"', '\'']) && !text.ends_with('\\');
    let literal = if is_raw { format!("r'{text}'") } else { testcraft_conventions::python_string(&text) };
    // As a `repr` has it, so that the file's own quotes decide.
    let literal = if text.contains(['"', '\'']) { literal } else { literal.replace('"', "'") };
    Some(Update::of(&frame.path, old, in_the_style_of(old, Tree::parse(&literal).expression()?)))
}

/// The longest run of a message's words that the others have too. One word alone says too little.
fn shared_words(message: &str, others: &[&str]) -> Option<String> {
    let words = Vec::from_iter(message.split(' '));
    let runs = (words.len().min(2)..=words.len()).rev().flat_map(|length| words.windows(length));
    runs.map(|run| run.join(" ")).find(|run| others.iter().all(|other| other.contains(run)))
}
