//! Writes what a doctest's example now prints under it.

use testcraft_domain::text::normalized;
use testcraft_domain::{NewValue, Place, TestError};

use super::{Update, shown};
use crate::codebase::Project;
use crate::splice::Splice;

const TRACEBACK: &str = "Traceback (most recent call last)";

pub(super) fn update(error: &TestError, project: &Project) -> Option<Update> {
    let (got, wanted) = error.details.compared.as_ref().filter(|_| error.details.name == "DocTestFailure")?;
    // Of a traceback, doctest compares only the message at its end.
    let got =
        &match [got, wanted].map(|output| output.trim_end().rsplit_once('\n').filter(|_| output.contains(TRACEBACK))) {
            [Some((_, message)), Some((frames, _))] => format!("{frames}\n{message}\n"),
            [Some(_), None] => return None,
            [None, _] => got.clone(),
        };
    let frame = error.details.frames.last()?;
    let text = normalized(project.code.files.get(&frame.path)?);
    let mut lines = text.split_inclusive('\n');
    let mut start: usize = lines.by_ref().take((frame.line as usize).checked_sub(1)?).map(str::len).sum();
    let prompt = lines.next()?;
    let indent = &prompt[..prompt.find(">>>").filter(|at| prompt[..*at].trim().is_empty())?];
    let source = lines.clone().take_while(|line| line.starts_with(&format!("{indent}...")));
    start += prompt.len() + source.clone().map(str::len).sum::<usize>();
    let old: String = lines.skip(source.count()).take(wanted.lines().count()).collect();
    // The docstring's quotes may follow its last line.
    let old = [r#"""""#, "'''"]
        .iter()
        .fold(old.trim_end_matches('\n'), |old, quotes| old.split(quotes).next().unwrap_or(old));
    let string = project.file(&frame.path).and_then(|file| file.all("string").find(|string| string.covers(frame.line)));
    let is_escaped = string.is_some_and(|string| !string.prefix().contains('r'));
    let written = |line: &str| {
        let line = if line.trim().is_empty() { "<BLANKLINE>" } else { line };
        format!("{indent}{}", if is_escaped { line.replace('\\', r"\\") } else { line.to_owned() })
    };
    let new = Vec::from_iter(got.lines().map(written)).join("\n");
    // The line break before the output goes with it, since either side may have no lines.
    let (end, new) =
        (start + old.len() - usize::from(old.is_empty()), if new.is_empty() { new } else { format!("\n{new}") });
    let or_nothing = |output: &str| {
        if output.is_empty() {
            "nothing".to_owned()
        } else {
            shown(
                output
                    .trim_end()
                    .rsplit_once('\n')
                    .filter(|_| output.contains(TRACEBACK))
                    .map_or(output, |(_, last)| last),
            )
        }
    };
    let value = NewValue {
        place: Place { path: frame.path.clone(), line: frame.line },
        old: or_nothing(wanted),
        new: or_nothing(got),
    };
    let range = if text[..start].ends_with('\n') { start - 1..end } else { start..start };
    Some(Update { value, splices: vec![Splice::new(range, new)] })
}
