//! A name in each case that code is written in, and a noun with its number.

/// `HTTPServer.send_all` gives `http_server_send_all`.
pub fn snake_case(name: &str) -> String {
    let letters: Vec<char> = name.chars().collect();
    let mut out = String::new();
    for (index, letter) in letters.iter().enumerate() {
        let follows_small = index > 0 && !letters[index - 1].is_uppercase();
        let starts_word = index > 0 && letters.get(index + 1).is_some_and(|next| next.is_lowercase());
        if !letter.is_alphanumeric() || (letter.is_uppercase() && (follows_small || starts_word)) {
            out.push('_');
        }
        out.extend(letter.to_lowercase().filter(|c| c.is_alphanumeric()));
    }
    out.split('_').filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

/// `2` and `test` give `2 tests`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `send_all` gives `SendAll`.
pub fn pascal_case(snake: &str) -> String {
    snake.split('_').map(upper_first).collect()
}

/// `send_all` gives `sendAll`.
pub fn camel_case(snake: &str) -> String {
    let (first, rest) = snake.split_once('_').unwrap_or((snake, ""));
    first.to_owned() + &pascal_case(rest)
}

pub fn upper_first(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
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
