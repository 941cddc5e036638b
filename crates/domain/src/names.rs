//! Converts names between cases, counts nouns, and puts text on one line.

use heck::{ToLowerCamelCase, ToSnakeCase, ToUpperCamelCase};

/// `HTTPServer.send_all` gives `http_server_send_all`.
pub fn snake_case(name: &str) -> String {
    name.to_snake_case()
}

/// `2` and `test` give `2 tests`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `send_all` gives `SendAll`.
pub fn pascal_case(snake: &str) -> String {
    snake.to_upper_camel_case()
}

/// `send_all` gives `sendAll`.
pub fn camel_case(snake: &str) -> String {
    snake.to_lower_camel_case()
}

/// `send all` gives `Send all`.
pub fn upper_first(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The text on one line, cut after `limit` characters.
pub fn shortened(text: &str, limit: usize) -> String {
    let line = one_line(text);
    if line.chars().count() <= limit { line } else { line.chars().take(limit).chain(['…']).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_keeps_its_words_in_each_case() {
        assert_eq!(snake_case("HTTPServer.__send_all__"), "http_server_send_all");
        assert_eq!([pascal_case("été_2_go"), camel_case("send_all_now")], ["Été2Go", "sendAllNow"]);
    }
}
