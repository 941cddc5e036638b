//! The registry of prompt templates, in which a project's own take the place of ours.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use serde::Serialize;
use testcraft_domain::{RepoPath, fenced};

use crate::{Error, Guidance, Ports};

/// The templates of `feature plan`, by file name. Each language adapter brings its own.
pub const TEMPLATES: &[(&str, &str)] = &[
    ("feature.md", include_str!("prompts/feature.md")),
    ("feature_project.md", include_str!("prompts/feature_project.md")),
    ("feature_specification.md", include_str!("prompts/feature_specification.md")),
    ("feature_bodies.md", include_str!("prompts/feature_bodies.md")),
];
/// Enough for any honest template, and an end to one that loops.
const FUEL: u64 = 1_000_000;

pub(super) struct Prompts(Environment<'static>);

impl Prompts {
    pub(super) fn load(ports: &Ports, files: &[RepoPath], guidance: &Guidance) -> Result<Self, Error> {
        let mut environment = Environment::new();
        let syntax = SyntaxConfig::builder().trim_blocks(true).keep_trailing_newline(true).build();
        environment.set_syntax(syntax.map_err(failure)?);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_fuel(Some(FUEL));
        environment.add_filter("fenced", |text: String, language: String| fenced(&language, &text));
        for (name, text) in &guidance.built_in_templates {
            environment.add_template(name, text).map_err(failure)?;
        }
        for path in files.iter().filter(|path| path.parent() == guidance.templates && path.name().ends_with(".md")) {
            if guidance.built_in_templates.iter().all(|(name, _)| *name != path.name()) && path.name() != "README.md" {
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

/// An error in an included template is the cause of one in the includer.
fn failure(error: minijinja::Error) -> Error {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    Error::Template(causes.last().map(ToString::to_string).unwrap_or_default())
}
