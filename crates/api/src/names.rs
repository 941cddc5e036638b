//! Makes names and titles from the words of a specification, which may hold any characters.

use std::collections::BTreeSet;

use testcraft_domain::snake_case;

const MAX_NAME_LENGTH: usize = 80;

/// The text in ASCII and snake case. The result may be empty, or start with a digit.
pub(crate) fn words(text: &str) -> String {
    let plain = text.replace(|c: char| !c.is_ascii_alphanumeric(), " ");
    snake_case(&plain[..plain.len().min(2 * MAX_NAME_LENGTH)])
}

/// Text that needs no escape in any language's quotes. Beside letters and digits it keeps `marks`.
pub(crate) fn title(text: &str, marks: &str) -> String {
    let plain = text.replace(|c: char| !c.is_alphanumeric() && !marks.contains(c), " ");
    let whole = plain.split_whitespace().collect::<Vec<_>>().join(" ");
    whole.chars().take(MAX_NAME_LENGTH).collect::<String>().trim_end().to_owned()
}

/// `name`, with a number after `separator` if one that reads alike is taken.
pub(crate) fn unique(name: &str, separator: char, taken: &mut BTreeSet<String>) -> String {
    let numbered = (2..).map(|number| format!("{name}{separator}{number}"));
    let mut names = [name.to_owned()].into_iter().chain(numbered);
    names.find(|name| taken.insert(words(name).replace('_', ""))).unwrap_or_default()
}
