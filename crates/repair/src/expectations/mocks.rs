//! Updates the arguments that a test expects a mock to be called with.

use testcraft_domain::{NewValue, Place, TestError};

use super::values::written_like;
use super::{Update, shown};
use crate::claims::{canonical, is_value};
use crate::codebase::Project;
use crate::pattern;
use crate::splice::Splice;
use crate::syntax::{Node, Tree};

pub(super) fn update(error: &TestError, project: &Project) -> Option<Update> {
    let ((actual, expected), frame) = (error.details.compared.as_ref()?, error.details.frames.last()?);
    let is_check = |node: &Node| pattern!("^assert_(called|awaited)(_once)?_with$").is_match(node.callee());
    let check = project.test_statement(frame)?.header().find(is_check)?;
    let [actual, expected] = [actual, expected].map(|call| Tree::parse(&comparable(call)));
    let (actual, expected, list) = (actual.expression()?, expected.expression()?, check.field("arguments")?);
    if check.arguments().iter().any(|argument| argument.kind().ends_with("_splat")) {
        return None;
    }
    let (mut splices, mut dropped) = (Vec::new(), Vec::new());
    for (index, argument) in check.arguments().into_iter().enumerate() {
        let (old, Some(new)) = (argument.argument_value(), counterpart(actual, argument, index)) else {
            dropped.push(argument);
            continue;
        };
        let was = counterpart(expected, argument, index)?;
        // A variable or `ANY` says more than its value would, so only a written value changes.
        if canonical(was) != canonical(new) && old.last_name() != "ANY" {
            splices.push(old.replace(written_like(old, new.text()).filter(|_| is_value(old))?));
        }
    }
    let mut added = Vec::new();
    for (index, argument) in actual.arguments().into_iter().enumerate() {
        if counterpart(check, argument, index).is_none() {
            let value = written_like(list, argument.argument_value().text())?;
            match (argument.is("keyword_argument"), check.arguments().into_iter().find(|it| it.is("keyword_argument")))
            {
                (true, _) => added.push(format!("{}={value}", argument.name())),
                (false, Some(keyword)) => splices.push(Splice::insert(keyword.start(), format!("{value}, "))),
                (false, None) => added.push(value),
            }
        }
    }
    let exchanged = dropped.len().min(added.len());
    splices.extend(
        dropped.drain(dropped.len() - exchanged..).zip(added.drain(..exchanged)).map(|(old, new)| old.replace(new)),
    );
    splices.extend(list.delete_items(&dropped));
    splices.extend((!added.is_empty()).then(|| list.append_items(&added)));
    let (place, new) = (Place { path: frame.path.clone(), line: check.line() }, list.edited(splices.clone()));
    Some(Update { value: NewValue { place, old: shown(list.text()), new: shown(&new) }, splices })
}

/// A call's `repr` with a name in the place of each `<object>`, so that it parses.
fn comparable(call: &str) -> String {
    let name = |found: &regex::Captures| match found.get(1) {
        Some(string) => string.as_str().to_owned(),
        None => format!("_{}", pattern!(r"\W").replace_all(&found[0], "_")),
    };
    pattern!(r#"('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|<[^<>]*(?:<[^<>]*>[^<>]*)*>"#)
        .replace_all(call, name)
        .into_owned()
}

/// The value that another call has for an argument, by its keyword or its position.
fn counterpart<'a>(call: Node<'a>, argument: Node, index: usize) -> Option<Node<'a>> {
    match argument.is("keyword_argument") {
        true => call.keyword(argument.name())?.field("value"),
        false => call.positional().get(index).copied(),
    }
}
