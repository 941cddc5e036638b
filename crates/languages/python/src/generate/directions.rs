//! What a model or an agent can say besides writing tests.

use std::collections::BTreeSet;

use serde_json::Value;
use testcraft_application::Reply;
use testcraft_conventions::is_identifier;
use testcraft_parser::python;

const KEYS: [&str; 4] = ["replaces", "rename", "inputs", "unreachable"];
const MAX_INPUTS: usize = 40;

/// The JSON object of a reply.
#[derive(Default)]
pub(super) struct Directions {
    /// The tests of this run that are to go, if the new ones do all that they did.
    pub(super) replaced: BTreeSet<String>,
    /// Old and new names.
    renamed: Vec<(String, String)>,
    /// Calls for the engine to start from.
    pub(super) inputs: Vec<String>,
    /// No input can reach what is left.
    pub(super) is_rest_unreachable: bool,
}

impl Directions {
    /// `replaceable` are the functions of the tests that this run has added.
    pub(super) fn of(reply: &Reply, replaceable: &[String]) -> Self {
        // A test's own dictionaries are no directions.
        let outside_code = Reply { text: reply.blocks(&["json"]).0, ..reply.clone() };
        let object = outside_code.object_with(&KEYS).filter(|_| !outside_code.text.contains("def test"));
        let object = object.unwrap_or_default();
        let texts = |key: &str| {
            Vec::from_iter(object.get(key).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str))
        };
        let known = |name: &str| replaceable.iter().find(|function| last_name(function) == last_name(name)).cloned();
        let pairs = object.get("rename").and_then(Value::as_object).into_iter().flatten();
        let renamed = Vec::from_iter(pairs.filter_map(|(old, new)| {
            let new =
                new.as_str().filter(|new| new != &last_name(old) && new.starts_with("test") && is_identifier(new))?;
            Some((known(old)?, new.to_owned()))
        }));
        Self {
            replaced: texts("replaces")
                .into_iter()
                .filter_map(known)
                .chain(renamed.iter().map(|(old, _)| old.clone()))
                .collect(),
            renamed,
            inputs: texts("inputs").into_iter().take(MAX_INPUTS).map(str::to_owned).collect(),
            is_rest_unreachable: object.get("unreachable") == Some(&Value::Bool(true)),
        }
    }

    /// The renamed tests of `file` under their new names. They are judged like any other replacement.
    pub(super) fn renamed_tests(&self, file: &str, tests: &[String]) -> String {
        if self.renamed.is_empty() {
            return String::new();
        }
        let others = tests.iter().filter(|test| self.renamed.iter().all(|(old, _)| old != *test));
        let rename = |code: String, (old, new): &(String, String)| {
            code.replace(&format!("def {}(", last_name(old)), &format!("def {new}("))
        };
        self.renamed.iter().fold(python::without_tests(file, &Vec::from_iter(others.map(String::as_str))), rename)
    }
}

fn last_name(function: &str) -> &str {
    function.rsplit("::").next().unwrap_or(function)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn directions(text: &str) -> Directions {
        Directions::of(&Reply { text: text.to_owned(), ..Reply::default() }, &["test_a".into(), "Tests::test_b".into()])
    }

    #[test]
    fn only_this_runs_tests_can_be_replaced_or_renamed() {
        let found =
            directions(r#"{"replaces": ["test_b", "test_users"], "rename": {"test_a": "test_c", "test_x": "test_y"}}"#);
        assert_eq!(Vec::from_iter(&found.replaced), ["Tests::test_b", "test_a"]);
        let file = "def test_a():\n    assert 1\n\n\ndef test_users():\n    assert 2\n";
        assert_eq!(found.renamed_tests(file, &["test_a".into(), "test_users".into()]), "def test_c():\n    assert 1\n");
    }

    #[test]
    fn a_new_name_is_a_name_and_no_code() {
        assert!(directions(r#"{"rename": {"test_a": "test_c(): pass\ndef d"}}"#).replaced.is_empty());
    }

    #[test]
    fn a_dictionary_in_a_test_gives_no_direction() {
        let test = "def test_c():\n    assert f() == {\"inputs\": [\"a\"]}\n";
        for reply in [test.to_owned(), format!("```python\n{test}```")] {
            assert!(directions(&reply).inputs.is_empty());
        }
        assert_eq!(
            directions(&format!("```python\n{test}```\n```json\n{{\"inputs\": [\"f(1)\"]}}\n```")).inputs,
            ["f(1)"]
        );
    }
}
