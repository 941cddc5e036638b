//! Writes API tests. A probe makes its requests with the same code as the tests, so both send the same thing.

mod go;
mod javascript;
mod literals;

use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use serde_json::{Value, json};
use testcraft_domain::{Mark, pascal_case};

pub use self::javascript::JsSetting;
use crate::answer::{Expected, distorted};
use crate::apps::Entry;
use crate::operation::Api;
use crate::selection::Test;

/// A template for the head of a test file could not be rendered.
pub type RenderError = minijinja::Error;

const TEMPLATES: [(&str, &str); 4] = [
    ("go", include_str!("templates/go.j2")),
    ("go_probe", include_str!("templates/go_probe.j2")),
    ("javascript", include_str!("templates/javascript.j2")),
    ("javascript_probe", include_str!("templates/javascript_probe.j2")),
];

/// Everything that a test file needs besides its tests.
#[derive(Clone, Debug)]
pub struct Harness {
    pub entry: Entry,
    pub js: JsSetting,
    /// For Go: the package's other files, whose names are taken.
    pub neighbours: String,
    /// What the file has already, if the tests are to be added to one.
    pub kept: Option<String>,
}

/// What a file is written for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The tests that the user gets.
    Tests,
    /// Each test is handed an answer that is wrong in one place, and should fail.
    Distorted,
    /// Nothing is asserted, and each answer is added to the file that `TESTCRAFT_ANSWERS` names.
    Probe,
}

impl Harness {
    pub fn new(entry: Entry, kept: Option<&str>) -> Self {
        let (js, neighbours) = Default::default();
        Self { entry, js, neighbours, kept: kept.map(str::to_owned) }
    }

    /// A whole file, with the tests in the order given.
    pub fn file(&self, api: &Api, tests: &[Test], purpose: Purpose) -> Result<String, RenderError> {
        Ok(self.preamble(purpose)? + &self.tests(api, tests, purpose))
    }

    /// What comes before the tests.
    pub fn preamble(&self, purpose: Purpose) -> Result<String, RenderError> {
        let (template, mut variables) = match &self.entry {
            Entry::Go(entry) => ("go", go::variables(entry, self, purpose)),
            Entry::JavaScript(entry) => ("javascript", javascript::variables(entry, &self.js)),
        };
        variables["is_distorted"] = (purpose == Purpose::Distorted).into();
        variables["probe"] = match purpose {
            // A case's mark has the next number after its own.
            Purpose::Probe => {
                json!({ "start": Mark::Import(1).process_id(), "request": Mark::Test(1).process_id(), "step": Mark::STEP })
            }
            _ => Value::Null,
        };
        let mut environment = Environment::new();
        environment.set_syntax(minijinja::syntax::SyntaxConfig::builder().trim_blocks(true).build()?);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        TEMPLATES.iter().try_for_each(|(name, text)| environment.add_template(name, text))?;
        Ok(environment.get_template(template)?.render(Serde(&variables))?.trim().to_owned() + "\n")
    }

    pub fn tests(&self, api: &Api, tests: &[Test], purpose: Purpose) -> String {
        let group = |tests: &[Test]| {
            let operation = &api.operations[tests[0].case.operation];
            match &self.entry {
                Entry::Go(_) => go::table(self, operation, tests, purpose),
                Entry::JavaScript(_) => javascript::group(operation, tests, purpose),
            }
        };
        tests.chunk_by(|a, b| a.case.operation == b.case.operation).map(group).collect()
    }

    /// The test's name as its runner reports it, without the file or the package.
    pub fn name_of(&self, api: &Api, test: &Test) -> String {
        let (operation, title) = (&api.operations[test.case.operation], &test.case.title);
        match self.entry {
            Entry::Go(_) => format!("{}/{}", go::function(self, operation), title.replace(' ', "_")),
            Entry::JavaScript(_) => format!("{} {title}", operation.heading()),
        }
    }

    /// Whether a file that was written earlier, and perhaps reformatted since, has a test of this operation and kind.
    pub fn is_in(&self, file: &str, api: &Api, test: &Test) -> bool {
        let (operation, title) = (&api.operations[test.case.operation], &test.case.title);
        let has =
            |part: &str, text: &str| ['"', '\''].iter().any(|quote| part.contains(&format!("{quote}{text}{quote}")));
        match self.entry {
            Entry::Go(_) => file
                .split("\nfunc TestAPI")
                .any(|part| part.split(['(', '_']).next() == Some(&pascal_case(&operation.name)) && has(part, title)),
            Entry::JavaScript(_) => {
                file.split("describe(").any(|part| has(part, &operation.heading()) && has(part, title))
            }
        }
    }
}

/// A status and a body of which one is wrong for the test. It is the body wherever one is asserted, since that is the
/// harder check. The body also stands for the location of a redirect.
fn distortion(test: &Test) -> (u16, String) {
    match &test.body {
        Expected::Nothing => (test.status + 1, String::new()),
        Expected::Whole(body) | Expected::Part(body) => (test.status, distorted(body).to_string()),
        Expected::Length(length) => (test.status, json!(vec![0; length + 1]).to_string()),
        Expected::Text(text) | Expected::Location(text) => (test.status, format!("{text}!")),
        Expected::Words(_) => (test.status, "<p></p>".into()),
    }
}
