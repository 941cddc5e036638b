//! Reads from an error's message what is missing.

use testcraft_domain::{ErrorDetails, Frame, TestError};

use crate::pattern;

/// Something that an error says does not exist.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Missing {
    Module(String),
    /// A name in a module.
    Name {
        module: String,
        name: String,
    },
    /// An attribute of a class or its instances.
    Member {
        owner: String,
        name: String,
    },
    /// A keyword argument. The function is empty where the message does not give it.
    Keyword {
        function: String,
        name: String,
    },
    Variable(String),
    Fixture(String),
}

/// An error, then the errors that it was raised from.
pub(crate) fn chain(details: &ErrorDetails) -> impl Iterator<Item = &ErrorDetails> {
    std::iter::successors(Some(details), |details| details.cause.as_deref())
}

pub(crate) fn all_details<'a>(errors: &[&'a TestError]) -> Vec<&'a ErrorDetails> {
    errors.iter().flat_map(|error| chain(&error.details)).collect()
}

pub(crate) fn all_frames<'a>(errors: &[&'a TestError]) -> Vec<&'a Frame> {
    all_details(errors).into_iter().flat_map(|details| &details.frames).collect()
}

/// Everything that the errors miss, once each.
pub(crate) fn all_missing(errors: &[&TestError]) -> Vec<Missing> {
    let mut found = Vec::new();
    for missing in all_details(errors).into_iter().filter_map(missing) {
        if !found.contains(&missing) {
            found.push(missing);
        }
    }
    found
}

pub(crate) fn missing(details: &ErrorDetails) -> Option<Missing> {
    let message = details.message.lines().find(|line| !line.trim().is_empty())?;
    let find = |patterns: &[&regex::Regex]| {
        let found = patterns.iter().find_map(|pattern| pattern.captures(message))?;
        let part = |name: &str| found.name(name).map_or("", |part| part.as_str()).to_owned();
        Some((part("owner"), part("name")))
    };
    let in_module = [
        pattern!(r"cannot import name '(?<name>\w+)' from (?:partially initialized module )?'(?<owner>[\w.]+)'"),
        pattern!(r#"module ['"]?(?<owner>[\w.]+)['"]? has no attribute ['"]?(?<name>\w+)"#),
        pattern!(r"<module '(?<owner>[\w.]+)'.*> (?:does not have the|has no) attribute '(?<name>\w+)'"),
        pattern!(r"'module' object at (?<owner>[\w.]+) has no attribute '(?<name>\w+)'"),
        pattern!(r"`(?<owner>[\w.]+)[.:](?<name>\w+)` (?:was|has been) (?:removed|moved)"),
    ];
    let in_class = [
        pattern!(r"'(?:[\w.]+\.)?(?<owner>\w+)' object has no attribute '(?<name>\w+)'"),
        pattern!(r"type object '(?:[\w.]+\.)?(?<owner>\w+)' has no attribute '(?<name>\w+)'"),
        pattern!(
            r"<(?:class ')?[\w.]*?(?<owner>\w+)(?:'| object at \w+)> (?:does not have the|has no) attribute '(?<name>\w+)'"
        ),
        pattern!(r"(?<owner>Mock) object has no attribute '(?<name>\w+)'"),
    ];
    let keyword = [
        pattern!(r"(?<owner>[\w.<>]+)\(\) got an unexpected keyword argument '(?<name>\w+)'"),
        pattern!(r"'(?<name>\w+)' is an invalid keyword argument for (?:(?<owner>\w+)\(\))?"),
    ];
    let module = [pattern!(r"No module named '?(?<name>[\w.]+)"), pattern!(r"^the (?<name>\w+) module is deprecated")];
    let unaliased = |module: String| if module == "np" { "numpy".into() } else { module };
    (find(&module).map(|(_, name)| Missing::Module(name)))
        .or_else(|| find(&in_module).map(|(module, name)| Missing::Name { module: unaliased(module), name }))
        .or_else(|| find(&in_class).map(|(owner, name)| Missing::Member { owner, name }))
        .or_else(|| find(&keyword).map(|(function, name)| Missing::Keyword { function, name }))
        .or_else(|| find(&[pattern!(r"^name '(?<name>\w+)' is not defined")]).map(|(_, name)| Missing::Variable(name)))
        .or_else(|| find(&[pattern!(r"fixture '(?<name>\w+)' not found")]).map(|(_, name)| Missing::Fixture(name)))
}
