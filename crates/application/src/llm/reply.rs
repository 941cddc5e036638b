//! Takes the code or the JSON out of a reply, whatever is around it.

use serde_json::{Map, Value};

use crate::{Reply, Stop};

/// Where an object may start. Trying each is quadratic, so there is a limit.
const MAX_BRACES: usize = 200;

impl Reply {
    /// Its fenced blocks in these languages as one text, or all of it if it has no block.
    pub fn code_in(&self, languages: &[&str]) -> String {
        self.blocks(languages).0
    }

    /// The same as `code_in`, and whether the code runs to the very end of the reply.
    pub fn blocks(&self, languages: &[&str]) -> (String, bool) {
        let (mut code, mut open, mut has_blocks) = (String::new(), None, false);
        for line in self.answer().lines() {
            let (content, ticks) = (line.trim_start(), line.trim_start().chars().take_while(|c| *c == '`').count());
            match open {
                None if ticks >= 3 => {
                    let language = content[ticks..].trim().to_lowercase();
                    let is_code = language.is_empty() || languages.contains(&language.as_str());
                    (open, has_blocks) = (Some((ticks, &line[..line.len() - content.len()], is_code)), true);
                }
                Some((length, indentation, _))
                    if ticks >= length && line.trim_end() == format!("{indentation}{}", &content[..ticks]) =>
                {
                    open = None
                }
                Some((_, indentation, true)) => code.extend([line.strip_prefix(indentation).unwrap_or(line), "\n"]),
                _ => {}
            }
        }
        if !has_blocks {
            self.answer().clone_into(&mut code);
        }
        (code, open.is_some() || !has_blocks)
    }

    /// The first JSON object that has one of these keys.
    pub fn object_with(&self, keys: &[&str]) -> Option<Map<String, Value>> {
        let text = self.answer();
        let starts = text.match_indices('{').filter(|(at, _)| text[at + 1..].trim_start().starts_with('"'));
        let objects = starts
            .take(MAX_BRACES)
            .filter_map(|(at, _)| serde_json::Deserializer::from_str(&text[at..]).into_iter().next()?.ok());
        objects.into_iter().find(|object: &Map<String, Value>| keys.iter().any(|key| object.contains_key(*key)))
    }

    pub fn missing_symbols(&self) -> Vec<String> {
        let object = self.object_with(&["missing_symbols"]).unwrap_or_default();
        let names = object.get("missing_symbols").and_then(Value::as_array).into_iter().flatten();
        let named = names.filter_map(|name| name.as_str().or(name["name"].as_str())).map(str::trim);
        named.filter(|name| !name.is_empty()).take(12).map(|name| name.chars().take(200).collect()).collect()
    }

    /// Why nothing in it could be used, given that it should have held `wanted`.
    pub fn problem(&self, wanted: &str) -> String {
        match self.stop {
            Stop::Refused => "it was a refusal".to_owned(),
            Stop::Truncated => "it was cut off at the limit on output, so be brief".to_owned(),
            Stop::Finished if self.answer().trim().is_empty() => "it was empty".to_owned(),
            Stop::Finished => format!("it held no {wanted}"),
        }
    }

    /// The reply without the reasoning that some models put first.
    pub fn answer(&self) -> &str {
        self.text.split_once("</think>").map_or(&self.text, |(_, answer)| answer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reply(text: &str) -> Reply {
        Reply { text: text.to_owned(), ..Reply::default() }
    }

    #[test]
    fn code_is_found_in_any_wrapping() {
        for text in [
            "x = 1\n",
            "Sure!\r\n```python\r\nx = 1\r\n```\r\nRun it:\n```sh\npytest\n```",
            "<think>```python\ny = 2\n```</think>\n1. Here:\n   ```\n   x = 1\n   ```",
            "````Python\nx = 1",
        ] {
            assert_eq!(reply(text).code_in(&["py", "python"]), "x = 1\n", "{text}");
        }
        assert_eq!(
            reply("```py\ndef f():\n    '''\n    ```\n    '''\n```").code_in(&["py", "python"]).lines().count(),
            4
        );
    }

    #[test]
    fn json_is_found_among_prose_and_other_braces() {
        let text = "A {set}, {\"other\": 1} and:\n```json\n{\"missing_symbols\": [\"a.B\", {\"name\": \"c\"}, 3]}\n```";
        assert_eq!(reply(text).missing_symbols(), ["a.B", "c"]);
        assert_eq!(reply("{\"plan\": [\"a\",").object_with(&["plan"]), None);
    }

    #[test]
    fn a_damaged_reply_gives_only_its_own_lines() {
        let samples = [
            include_str!("../../../../fixtures/model-written-replies/cachetools/1.md"),
            "<think>{\"a\": 1}</think>\n1. Here:\n   ```py\n   def test_a():\n       assert f()\n   async def test_b(): ...",
            "Sure:\n```json\n{\"missing_symbols\": [\"a.B\", {\"name\": \"c\"}]}\n```",
        ];
        testcraft_damage::check(&samples, 300, |text| {
            let whole = reply(text);
            assert!(whole.code_in(&["py", "python"]).lines().all(|line| text.contains(line)));
            assert!(whole.missing_symbols().iter().all(|name| !name.is_empty()));
        });
    }
}
