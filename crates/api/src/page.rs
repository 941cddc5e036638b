//! Reads HTML pages for text to assert, and for signs that a form was refused.

use std::sync::LazyLock;

use regex::Regex;
use testcraft_domain::pattern;

use crate::answer::Answer;
use crate::form::{Form, forms};
use crate::request::{Body, HttpRequest};

/// The title, and then each main heading.
pub(crate) fn headings(page: &str) -> impl Iterator<Item = &str> {
    static HEADING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)<(?:title|h1)\b[^>]*>([^<]+)<"));
    texts(&HEADING, page)
}

/// The texts of the page that `other` lacks, such as why a form was refused.
pub(crate) fn new_texts<'a>(page: &'a str, other: &str) -> impl Iterator<Item = &'a str> {
    static TEXT: LazyLock<Regex> = LazyLock::new(|| pattern(r">([^<>{}]+)</"));
    texts(&TEXT, page).filter(|text| !other.contains(text))
}

/// Whether the answer refuses a form without an error status. It may show the form again: with an error that
/// `form_page` lacks, with a token that the request lacked, or with nothing new. Or it may redirect.
pub(crate) fn refuses(request: &HttpRequest, answer: &Answer, form_page: Option<&Answer>) -> bool {
    static ERROR_WORDS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)\b(incorrect|invalid|wrong|required|errors?|failed|must|no|not|cannot|already|denied|missing|please|enter a)\b",
        )
    });
    // Whatever the language, frameworks mark a field that they refuse.
    static MARK: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?i)aria-invalid=["']?true|class=["'][^"'>]*(error|invalid|danger)"#));
    let form_page_text = form_page.map_or("", |form_page| &form_page.text);
    let new_texts = Vec::from_iter(new_texts(&answer.text, form_page_text));
    let is_marked =
        MARK.find_iter(&answer.text).count() > MARK.find_iter(form_page_text).count() && form_page.is_some();
    let shows_an_error = is_marked || new_texts.iter().any(|text| ERROR_WORDS.is_match(text));
    // A sign-in that redirects back to its form has failed.
    let has_a_password = matches!(&request.body, Some(Body::Form(fields)) if fields.keys().any(|name| name.to_lowercase().contains("password")));
    lacks_a_token(request, answer, form_page)
        || is_redirected_like_a_visit(request, answer, form_page)
        || has_a_password && redirects_to_form(request, answer)
        || shows_the_form_again(request, answer) && (shows_an_error || new_texts.is_empty())
}

pub(crate) fn shows_the_form_again(request: &HttpRequest, answer: &Answer) -> bool {
    let has_field =
        |name: &String| ['"', '\''].iter().any(|quote| answer.text.contains(&format!("name={quote}{name}{quote}")));
    let has_a_sent_field = matches!(&request.body, Some(Body::Form(fields)) if fields.keys().any(has_field));
    is_a_page_for_a_post(request, answer) && (has_a_sent_field || forms_for_request(request, answer).next().is_some())
}

/// Whether the request has no token against forgery, and the answer is a form that wants one or a complaint about it.
pub(crate) fn lacks_a_token(request: &HttpRequest, answer: &Answer, form_page: Option<&Answer>) -> bool {
    let is_sent = |name: &String| matches!(&request.body, Some(Body::Form(fields)) if fields.contains_key(name));
    let mut new_texts = new_texts(&answer.text, form_page.map_or("", |form_page| &form_page.text));
    is_a_page_for_a_post(request, answer)
        && match forms_for_request(request, answer).find_map(|form| form.token) {
            Some(name) => !is_sent(&name),
            None => new_texts.any(|text| text.to_lowercase().contains("csrf")),
        }
}

/// Whether the answer redirects to the form's own page, as it may after a refusal and after a success alike.
pub(crate) fn redirects_to_form(request: &HttpRequest, answer: &Answer) -> bool {
    matches!(request.body, Some(Body::Form(_))) && answer.redirects_to(&request.target)
}

/// Whether a request with a guessed, empty body is redirected just as a visit is, and so may not have been looked at.
pub(crate) fn is_redirected_like_a_visit(request: &HttpRequest, answer: &Answer, form_page: Option<&Answer>) -> bool {
    matches!(&request.body, Some(Body::Json(body)) if body.as_object().is_some_and(|fields| fields.is_empty()))
        && form_page.is_some_and(|form_page| form_page.redirects_like(answer))
}

fn is_a_page_for_a_post(request: &HttpRequest, answer: &Answer) -> bool {
    request.method == "POST" && answer.status == 200 && answer.is_a_page()
}

fn forms_for_request(request: &HttpRequest, answer: &Answer) -> impl Iterator<Item = Form> {
    forms(&answer.text).into_iter().filter(|form| form.posts_to(&request.target, &request.target))
}

fn texts<'a>(between_tags: &'static Regex, page: &'a str) -> impl Iterator<Item = &'a str> {
    let found = between_tags.captures_iter(page).filter_map(|found| Some(found.get(1)?.as_str().trim()));
    found.filter(|text| text.contains(char::is_alphabetic) && !text.contains(['\n', '\u{fffd}']))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_form_that_comes_back_is_refused_unless_it_has_good_news() {
        let page = |message: &str| -> Answer {
            let text = format!("<a>Not a member?</a><p>{message}</p><form><input name='word'></form>");
            serde_json::from_value(json!({ "status": 200, "media_type": "text/html", "text": text })).unwrap()
        };
        let body = Some(Body::Form([("word".to_owned(), json!("x"))].into_iter().collect()));
        let request = HttpRequest { method: "POST".into(), target: "/".into(), headers: Vec::new(), body };
        let is_refused = |message| refuses(&request, &page(message), Some(&page("")));
        assert_eq!(
            ["A word is required.", "", "<b class='error'>Falsch</b>", "Its length is 1."].map(is_refused),
            [true, true, true, false]
        );
    }
}
