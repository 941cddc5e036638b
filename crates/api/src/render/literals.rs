//! Spells the values of requests and answers in each language. Whatever they hold stays data in the test.

use serde_json::Value;
use testcraft_domain::camel_case;
use testcraft_render::layout::Doc;
use testcraft_render::{go, js};

/// Lengths are tested with runs of "a". A run that is longer than this is written as a repetition.
const MAX_RUN: usize = 20;

pub(super) fn js_value(value: &Value) -> Doc {
    match value {
        Value::String(text) => js_text(text),
        Value::Array(items) => js::array(items.iter().map(js_value)),
        Value::Object(fields) => js::object(fields.iter().map(|(key, field)| (key.as_str(), js_value(field)))),
        other => other.to_string().into(),
    }
}

pub(super) fn go_text(text: &str) -> Doc {
    with_repetitions(text, go::string, |count| format!("strings.Repeat(\"a\", {count})"))
}

pub(super) fn js_text(text: &str) -> Doc {
    with_repetitions(text, js::string, |count| format!("\"a\".repeat({count})"))
}

/// Text in which `{name}` stands for a variable, for each name in `saved`. Go needs none, since its tests
/// fill in the placeholders as they run.
pub(super) fn js_template(text: &str, saved: &[&str]) -> Doc {
    let used = placeholders(text, saved);
    if used.is_empty() { js_text(text) } else { js::template(text, &used).into() }
}

/// The placeholders that the text has, each with the name of its variable in JavaScript.
fn placeholders(text: &str, saved: &[&str]) -> Vec<(String, String)> {
    let all = saved.iter().map(|name| (format!("{{{name}}}"), camel_case(name)));
    all.filter(|(placeholder, _)| text.contains(placeholder)).collect()
}

fn with_repetitions(text: &str, string: fn(&str) -> String, repetition: fn(usize) -> String) -> Doc {
    let (mut parts, mut rest) = (Vec::new(), text);
    while let Some(start) = rest.find(&"a".repeat(MAX_RUN + 1)) {
        let after = rest[start..].trim_start_matches('a');
        parts.extend((start > 0).then(|| string(&rest[..start])));
        parts.push(repetition(rest.len() - start - after.len()));
        rest = after;
    }
    parts.extend((!rest.is_empty() || parts.is_empty()).then(|| string(rest)));
    parts.join(" + ").into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn only_saved_names_are_filled_in() {
        let text = "`${x}` {book_id} \"{y}\"";
        assert_eq!(js_template(text, &["book_id"]).flat(), r#"`\`\${x}\` ${bookId} \"{y}\"`"#);
    }

    #[test]
    fn a_long_run_is_a_repetition() {
        let body = format!("{{\"t\":\"{}\"}}", "a".repeat(41));
        assert_eq!(go_text(&body).flat(), r#"`{"t":"` + strings.Repeat("a", 41) + `"}`"#);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_string_reads_back_as_itself(text in "[\\x00-\\x7f\u{e9}\u{2028}\u{202e}\u{feff}]{0,16}") {
            let literal = js_text(&text).flat();
            prop_assert!(literal.chars().all(|c| matches!(c, ' '..='~' | 'é')));
            prop_assert_eq!(serde_json::from_str::<String>(&literal).unwrap(), text);
        }
    }
}
