//! The registry of prompt templates, in which a project's own take the place of ours.

use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use serde::Serialize;
use testcraft_domain::{ContextPack, ExecutionFeedback, RepoPath, fenced};

use crate::fix::FixFeedback;
use crate::{Error, Ports};

macro_rules! embedded {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("prompts/", $name)))),*] };
}

/// By file name.
pub const TEMPLATES: &[(&str, &str)] = embedded![
    "system.md",
    "context.md",
    "rules.md",
    "feedback.md",
    "plan.md",
    "generate.md",
    "refine.md",
    "manual_fix.md",
    "fix.md",
    "feature.md",
    "feature_project.md",
    "feature_specification.md",
    "feature_bodies.md",
    "agent.md",
    "polyglot.md",
    "api.md"
];
/// Enough for any honest template, and an end to one that loops.
const FUEL: u64 = 1_000_000;

pub(super) struct Prompts(Environment<'static>);

/// What a template may use beside the context. These names are documented, so they stay.
#[derive(Clone, Default, Serialize)]
pub(crate) struct PromptFeedback {
    pub(crate) gaps: Vec<String>,
    pub(crate) plan: Vec<String>,
    pub(crate) feedback: Option<ExecutionFeedback>,
    /// The source of the tests that the feedback is about.
    pub(crate) previous: String,
    /// The autouse fixtures of the file that the tests will join.
    pub(crate) autouse: Vec<String>,
    /// What was wrong with the last answer as a whole.
    pub(crate) problem: String,
    pub(crate) unknown_symbols: Vec<String>,
    /// For an agent: the file to write in, and the interpreter if it may run one.
    pub(crate) file: String,
    pub(crate) python: String,
    pub(crate) fix: Option<FixFeedback>,
}

#[derive(Serialize)]
pub(super) struct Variables<'a> {
    #[serde(flatten)]
    pub(super) briefing: &'a PromptFeedback,
    pub(super) pack: &'a ContextPack,
    pub(super) context_as_json: bool,
    pub(super) context_json: String,
    pub(super) feedback_json: String,
    pub(super) module_imports: Vec<String>,
    pub(super) side_effects: &'a [String],
}

impl Prompts {
    pub(super) fn load(ports: &Ports, files: &[RepoPath], folder: &RepoPath) -> Result<Self, Error> {
        let mut environment = Environment::new();
        environment.set_syntax(
            minijinja::syntax::SyntaxConfig::builder()
                .trim_blocks(true)
                .keep_trailing_newline(true)
                .build()
                .map_err(failure)?,
        );
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_fuel(Some(FUEL));
        environment.add_filter("fenced", |text: String, language: String| fenced(&language, &text));
        for (name, text) in TEMPLATES {
            environment.add_template(name, text).map_err(failure)?;
        }
        for path in files.iter().filter(|path| path.parent() == *folder && path.name().ends_with(".md")) {
            if TEMPLATES.iter().all(|(name, _)| *name != path.name()) && path.name() != "README.md" {
                return Err(Error::Template(format!("no prompt is called {}", path.name())));
            }
            let text = ports.text(path)?.replace("\r\n", "\n");
            environment.add_template_owned(path.name().to_owned(), text).map_err(failure)?;
        }
        Ok(Self(environment))
    }

    pub(super) fn render(&self, name: &str, variables: &impl Serialize) -> Result<String, Error> {
        let template = self.0.get_template(&format!("{name}.md")).map_err(failure)?;
        Ok(template.render(Serde(variables)).map_err(failure)?.trim().to_owned())
    }
}

fn failure(error: minijinja::Error) -> Error {
    Error::Template(cause_of(&error))
}

/// An error in an included template is the cause of one in the includer.
fn cause_of(error: &minijinja::Error) -> String {
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
