//! Writes the bug note from the traceback and the source, adding a model's explanation if there is one.

use serde_json::Value;
use testcraft_application::Reply;
use testcraft_conventions::is_test_path;
use testcraft_domain::{BugNote, ErrorDetails, PropertyContext, Relation, RepoPath, Secrets, in_words};

use crate::context::Context;
use crate::source_cache::Found;

pub(super) fn write(
    context: &Context,
    culprit: &Found,
    details: &ErrorDetails,
    test: &RepoPath,
    reply: Option<&Reply>,
) -> BugNote {
    let mut note = from_trace(context, culprit, details, test);
    let Some(told) = reply.and_then(|reply| reply.object_with(&["title", "summary", "fix_sketch"])) else {
        return note;
    };
    let text = |key: &str| told.get(key).map(in_words).filter(|text| !text.trim().is_empty());
    let list = |key: &str| {
        told.get(key).and_then(Value::as_array).into_iter().flatten().map(in_words).filter(|text| !text.is_empty())
    };
    // The model may reword these fields, but not the observed result or its location.
    for (field, key) in [
        (&mut note.title, "title"),
        (&mut note.summary, "summary"),
        (&mut note.expected, "expected"),
        (&mut note.risk, "risk"),
        (&mut note.fix_sketch, "fix_sketch"),
    ] {
        text(key).into_iter().for_each(|text| *field = text);
    }
    note.suspected_cause.extend(text("suspected_cause").map(|cause| format!("\n\nThe model adds: {cause}")));
    note.steps.splice(0..0, list("steps"));
    note.related.extend(list("related"));
    note
}

pub(super) fn redacted(mut note: BugNote, secrets: &Secrets) -> BugNote {
    let BugNote { title, summary, steps, expected, actual, suspected_cause, related, risk, fix_sketch, trace } =
        &mut note;
    let texts = [title, summary, expected, actual, suspected_cause, risk, fix_sketch, trace];
    texts.into_iter().chain(steps).chain(related).for_each(|text| *text = secrets.redact(text));
    note
}

fn from_trace(context: &Context, culprit: &Found, details: &ErrorDetails, test: &RepoPath) -> BugNote {
    let (name, path, error) = (&culprit.symbol.name, &culprit.file.module.path, &details.name);
    let message = details.message.lines().next().unwrap_or_default();
    let raised_at = details.frames.iter().rfind(|frame| !is_test_path(&frame.path)).map(|frame| frame.line);
    let returns = culprit.symbol.statements.last().map(|last| *last.lines.start());
    let line = raised_at.or(returns).unwrap_or(*culprit.symbol.lines.start());
    let code = culprit.file.source.lines().nth((line as usize).saturating_sub(1)).unwrap_or_default().trim();
    let (title, expected, actual, fix_sketch) = match (raised_at, &details.compared) {
        (Some(_), _) => (
            format!("{name} raises {error}"),
            "A result, or a deliberate error that says what is wrong with the input.".to_owned(),
            format!("`{error}: {message}`"),
            format!("Before line {line}, handle the input that makes `{code}` fail, or refuse it with a clear error."),
        ),
        (None, Some((left, right))) => (
            format!("{name} gives a wrong result"),
            format!("`{right}` (the right side of the comparison)"),
            format!("`{left}`"),
            format!(
                "Follow the test's input through `{name}` to where the value first differs. If `{left}` is right after all, correct the test."
            ),
        ),
        (None, None) => (
            format!("{name} does not behave as its test expects"),
            "The test's check holds.".to_owned(),
            format!("`{error}: {message}`"),
            format!("Follow the test's input through `{name}` to where it first departs from what the test expects."),
        ),
    };
    let PropertyContext { ranked_methods, test_bundles, .. } = context.pack(usize::MAX).property_context;
    let callers = ranked_methods.iter().filter(|method| method.relation == Relation::When);
    let callers = Vec::from_iter(callers.map(|method| format!("`{}`", method.qualname))).join(", ");
    let methods = ranked_methods.iter().take(5).map(|method| &method.qualname);
    let related = methods.chain(test_bundles.iter().take(5).map(|bundle| &bundle.test_name));
    let doubt =
        ". The trace does not enter the source, so this is only where the last function that the test calls ends.";
    let command = context.cache.ports.runner.test_command(&context.file.module.member);
    BugNote {
        summary: format!(
            "`{name}` in {path} fails the test in {test}, also under another hash seed, date and time zone."
        ),
        steps: vec![command.map_or(format!("Run `pytest {test}`."), |command| format!("Run `{command}`."))],
        suspected_cause: format!("{path}:{line}: `{code}`{}", if raised_at.is_some() { "" } else { doubt }),
        related: related.map(|name| format!("`{name}`")).collect(),
        risk: if callers.is_empty() {
            format!("Any caller of `{name}` with such input is affected.")
        } else {
            format!("It also reaches users through {callers}.")
        },
        trace: details.trace.clone(),
        title,
        expected,
        actual,
        fix_sketch,
    }
}
