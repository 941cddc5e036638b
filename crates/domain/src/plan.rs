//! Test plans, which a model writes and a person can edit.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{DocumentError, read_document};

const VERSION: u32 = 1;

/// A list of the tests to write for one module or symbol.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TestPlan {
    #[serde(default = "current_version")]
    version: u32,
    /// `FILE` or `FILE::SYMBOL`, from the repository's root.
    #[serde(default)]
    pub target: Option<String>,
    #[serde(default)]
    pub import_line: String,
    /// One item for each test: a text, or an object with any fields.
    pub plan: Vec<Value>,
    #[serde(default)]
    pub missing_symbols: Vec<String>,
}

/// Why a test plan could not be read.
#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error(transparent)]
    Malformed(#[from] DocumentError),
    #[error("it has version {0}, and this testcraft reads version {VERSION}")]
    Version(u32),
    #[error("its `plan` lists no test")]
    Empty,
}

fn current_version() -> u32 {
    VERSION
}

impl TestPlan {
    /// Returns the folder, within the state folder, in which plans await review.
    pub fn folder() -> crate::RepoPath {
        crate::RepoPath::root().child("plans")
    }

    pub fn new(target: String, import_line: String, plan: Vec<Value>) -> Self {
        Self { version: VERSION, target: Some(target), import_line, plan, missing_symbols: Vec::new() }
    }

    pub fn read(text: &str) -> Result<Self, PlanError> {
        let plan: Self = read_document(text)?;
        match plan.version {
            VERSION if plan.steps().is_empty() => Err(PlanError::Empty),
            VERSION => Ok(plan),
            other => Err(PlanError::Version(other)),
        }
    }

    /// Each item as one line of text.
    pub fn steps(&self) -> Vec<String> {
        self.plan.iter().map(in_words).filter(|step| !step.trim().is_empty()).collect()
    }
}

/// Formats any JSON value as plain text.
pub fn in_words(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| format!("{name}: {}", in_words(value))).collect::<Vec<_>>().join("; ")
        }
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plan_of_version_1_opens_however_it_is_saved() {
        let text = "\u{feff}{\"version\": 1, \"target\": \"é.py::f\", \"import_line\": \"import é\",\r\n\
                    \"plan\": [\"rounds up\", {\"name\": \"empty\", \"when\": [1]}], \"missing_symbols\": []}";
        assert_eq!(TestPlan::read(text).unwrap().steps(), ["rounds up", "name: empty; when: [1]"]);
    }

    #[test]
    fn mistakes_are_named() {
        for (text, problem) in [
            ("{\"plan\": [\"\"]}", "lists no test"),
            ("{\"plan\": [\"a\"], \"version\": 2}", "has version 2"),
            ("{\"plans\": []}", "unknown field `plans`"),
            ("{\"plan\": [\"a\",]}", "line 1"),
            ("```json\n{\"plan\": [\"a\"]}\n```", "Markdown fence"),
            ("// Mine\n{\"plan\": [\"a\"]}", "starts with a comment"),
            ("{\"plan\": [\"a\"], \"version\": \"1\"}", "expected a whole number"),
            ("", "it is empty"),
        ] {
            let error = TestPlan::read(text).unwrap_err().to_string();
            assert!(error.contains(problem), "{error}");
        }
    }

    #[test]
    fn a_damaged_plan_is_refused_or_reads_back_the_same() {
        let sample = r#"{"version": 1, "target": "a.py::f", "plan": ["rounds up", {"name": "empty", "when": [1]}]}"#;
        testcraft_damage::check(&[sample], 300, |text| {
            let Ok(plan) = TestPlan::read(text) else { return };
            assert_eq!(TestPlan::read(&serde_json::to_string(&plan).unwrap()).unwrap(), plan);
        });
    }
}
