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

/// A page refuses a form by showing it again with a complaint, which `blank` lacks, and a status of 200.
pub(crate) fn refuses(request: &Request, answer: &Answer, blank: Option<&Answer>) -> bool {
    static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)\b(incorrect|invalid|wrong|required|errors?|failed|must|no|not|cannot|already|denied|missing|please)\b",
        )
    });
    let mut news = news(&answer.text, blank.map_or("", |blank| &blank.text));
    shows_the_form_again(request, answer) && news.any(|text| COMPLAINT.is_match(text))
}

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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_form_that_comes_back_is_refused_only_with_a_new_complaint() {
        let page = |said: &str| -> Answer {
            let text = format!("<a>Not a member?</a><p>{said}</p><form><input name='word'></form>");
            serde_json::from_value(json!({ "status": 200, "media_type": "text/html", "text": text })).unwrap()
        };
        let body = Some(Body::Form([("word".to_owned(), json!("x"))].into_iter().collect()));
        let request = Request { method: "POST".into(), target: "/".into(), headers: Vec::new(), body };
        let is_refused = |said| refuses(&request, &page(said), Some(&page("")));
        assert_eq!(["A word is required.", "Its length is 1."].map(is_refused), [true, false]);
    }
}
