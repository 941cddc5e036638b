//! Lists, compares and removes the individual tests of a pending file, in any language.

use testcraft_domain::{FileChange, Marker};

use super::{Reviewer, text_of};
use crate::pipeline::marker;
use crate::{Error, KnownSecrets, Ports, Project, TestSpan, adapter_of};

pub(super) fn earlier_tests(ports: &Ports, file: &FileChange) -> Vec<TestSpan> {
    ports.parser.tests_in(&file.path, file.before.as_deref().unwrap_or_default())
}

/// Returns the names of the earlier tests that are unchanged, apart from their formatting.
pub(super) fn untouched_tests(ports: &Ports, file: &FileChange) -> Vec<String> {
    let code = |text: &str, test: &TestSpan| code_of(ports, file, text, |line| test.lines.contains(&line));
    let (before, now) = (file.before.as_deref().unwrap_or_default(), ports.parser.tests_in(&file.path, text_of(file)));
    let is_untouched =
        |old: &TestSpan| now.iter().any(|test| test.name == old.name && code(text_of(file), test) == code(before, old));
    earlier_tests(ports, file).into_iter().filter(is_untouched).map(|test| test.name).collect()
}

/// Whether everything outside the file's tests is unchanged, apart from its formatting.
pub(super) fn has_the_same_helpers(ports: &Ports, file: &FileChange) -> bool {
    let helpers = |text: &str| {
        let tests = ports.parser.tests_in(&file.path, text);
        code_of(ports, file, text, |line| tests.iter().all(|test| !test.lines.contains(&line)))
    };
    helpers(file.before.as_deref().unwrap_or_default()) == helpers(text_of(file))
}

/// Some lines of `text`, in a form to compare. The digest tells indentation that matters from indentation that does not.
fn code_of(ports: &Ports, file: &FileChange, text: &str, is_wanted: impl Fn(u32) -> bool) -> (String, String) {
    let lines = (1..).zip(text.split_inclusive('\n')).filter(|(number, _)| is_wanted(*number));
    let code: String = lines.map(|(_, line)| line).collect();
    (code.split_whitespace().collect(), ports.parser.syntax_digest(&file.path, &code))
}

pub(super) fn new_tests(ports: &Ports, file: &FileChange) -> Vec<TestSpan> {
    let (earlier, now) = (earlier_tests(ports, file), ports.parser.tests_in(&file.path, text_of(file)));
    now.into_iter().filter(|test| earlier.iter().all(|old| old.name != test.name)).collect()
}

/// The file without these tests, and without the imports and helpers that only they needed.
pub(super) fn without(reviewer: Reviewer, file: &FileChange, names: &[&str]) -> Result<FileChange, Error> {
    let (ports, path) = (reviewer.ports, &file.path);
    let (marker, body) = Marker::split(text_of(file)).unzip();
    let body = body.unwrap_or(text_of(file).to_owned());
    let (index, secrets) = (&ports.parser.index(ports)?, &KnownSecrets::new(&reviewer.guidance.secrets));
    let project = Project { ports, index, secrets };
    let shorter = adapter_of(reviewer.languages, path)?.without_tests(project, path, &body, names)?;
    Ok(match marker {
        // Keep an edited file's marker unchanged, so that it still shows that a person edited the file.
        Some(marker) if marker::is_edited(ports.parser, path, &marker, &body) => {
            FileChange { after: Some(ports.parser.with_marker(path, &marker, &shorter)), ..file.clone() }
        }
        Some(marker) => marker::change(ports.parser, path, file.before.as_deref(), &marker, &shorter),
        None => FileChange { after: Some(shorter), ..file.clone() },
    })
}
