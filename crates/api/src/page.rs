//! The little that a test can say of an HTML page.

use std::sync::LazyLock;

use regex::Regex;

use crate::answer::Answer;
use crate::names::pattern;
use crate::request::{Body, Request};

/// The title, and then each main heading.
pub(crate) fn headings(page: &str) -> impl Iterator<Item = &str> {
    static HEADING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)<(?:title|h1)\b[^>]*>([^<]+)<"));
    texts(&HEADING, page)
}

/// What the page says that the other does not, such as why a form was refused.
pub(crate) fn news<'a>(page: &'a str, other: &str) -> impl Iterator<Item = &'a str> {
    static TEXT: LazyLock<Regex> = LazyLock::new(|| pattern(r">([^<>{}]+)</"));
    texts(&TEXT, page).filter(|text| !other.contains(text))
}

/// That is how a page refuses a form, with a status of 200.
pub(crate) fn shows_the_form_again(request: &Request, answer: &Answer) -> bool {
    let Some(Body::Form(fields)) = &request.body else { return false };
    let has_field =
        |name: &String| ['"', '\''].iter().any(|quote| answer.text.contains(&format!("name={quote}{name}{quote}")));
    answer.status == 200 && answer.is_a_page() && fields.keys().any(has_field)
}

fn texts<'a>(between_tags: &'static Regex, page: &'a str) -> impl Iterator<Item = &'a str> {
    let found = between_tags.captures_iter(page).filter_map(|own| Some(own.get(1)?.as_str().trim()));
    found.filter(|text| text.contains(char::is_alphabetic) && !text.contains(['\n', '\u{fffd}']))
}
