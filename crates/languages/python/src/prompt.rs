//! Renders prompts about Python code, with as much context as fits.

use std::ops::Deref;
use std::time::Instant;

use serde::Serialize;
use testcraft_application::llm::{LlmSession, Message};
use testcraft_application::{AskError, Conversation, Error, Guidance, Reply, Stop};
use testcraft_domain::{ContextPack, ExecutionFeedback, LlmError, Step, tokens_in};

use crate::context::{Context, json};
use crate::fix::FixFeedback;
use crate::source_cache::SourceCache;

/// The prompt templates for Python, by file name.
pub const TEMPLATES: &[(&str, &str)] = &[
    ("system.md", include_str!("prompts/system.md")),
    ("context.md", include_str!("prompts/context.md")),
    ("rules.md", include_str!("prompts/rules.md")),
    ("directions.md", include_str!("prompts/directions.md")),
    ("feedback.md", include_str!("prompts/feedback.md")),
    ("plan.md", include_str!("prompts/plan.md")),
    ("generate.md", include_str!("prompts/generate.md")),
    ("refine.md", include_str!("prompts/refine.md")),
    ("manual_fix.md", include_str!("prompts/manual_fix.md")),
    ("fix.md", include_str!("prompts/fix.md")),
    ("agent.md", include_str!("prompts/agent.md")),
];
/// How many times the context is reduced before the message counts as too large.
const MAX_FITTINGS: usize = 4;

/// A session with a model or an agent, and the project's Python files.
pub(crate) struct Prompter<'a> {
    pub(crate) session: LlmSession<'a>,
    pub(crate) cache: &'a SourceCache<'a>,
}

/// One request to a model or an agent, before it is rendered.
#[derive(Clone, Copy)]
pub(crate) struct Question<'a> {
    pub(crate) step: Step,
    pub(crate) context: &'a Context<'a>,
    pub(crate) feedback: &'a PromptFeedback,
    pub(crate) temperature: Option<f64>,
    pub(crate) deadline: Instant,
}

/// The template variables other than the context. The field names are documented, so they must not change.
#[derive(Clone, Default, Serialize)]
pub(crate) struct PromptFeedback {
    pub(crate) gaps: Vec<String>,
    pub(crate) plan: Vec<String>,
    /// The results of the last round, if there was one.
    #[serde(rename = "feedback")]
    pub(crate) execution: Option<ExecutionFeedback>,
    /// The source of the tests that the feedback is about.
    pub(crate) previous: String,
    /// The autouse fixtures of the file that the tests will join.
    pub(crate) autouse: Vec<String>,
    /// The tests that this run has added, which the model may replace or rename.
    pub(crate) written: String,
    /// The engine will vary the inputs that the model offers.
    pub(crate) takes_inputs: bool,
    /// What was wrong with the last answer as a whole.
    pub(crate) problem: String,
    pub(crate) unknown_symbols: Vec<String>,
    /// The file that an agent should write in. `python` is the interpreter, if the agent may run one.
    pub(crate) file: String,
    pub(crate) python: String,
    pub(crate) fix: Option<FixFeedback>,
}

#[derive(Serialize)]
struct Variables<'a> {
    #[serde(flatten)]
    feedback: &'a PromptFeedback,
    pack: &'a ContextPack,
    context_as_json: bool,
    context_json: String,
    feedback_json: String,
    module_imports: Vec<String>,
    side_effects: &'a [String],
    /// What follows `python` to run the project's tests. It is empty for pytest.
    test_command: &'a str,
}

impl<'a> Deref for Prompter<'a> {
    type Target = LlmSession<'a>;

    fn deref(&self) -> &Self::Target {
        &self.session
    }
}

impl<'a> Prompter<'a> {
    /// Returns `None` if no model or agent is configured.
    pub(crate) fn new(cache: &'a SourceCache<'a>, guidance: &'a Guidance) -> Result<Option<Self>, Error> {
        Ok(LlmSession::new(cache.project(), guidance)?.map(|session| Self { session, cache }))
    }

    /// Asks for a text answer. An agent answers in a temporary copy of the project.
    pub(crate) fn ask(&self, question: Question) -> Result<Reply, AskError> {
        self.send(self.worded(&question.step.to_string(), question)?, None)
    }

    /// Sends one turn to a running agent.
    pub(crate) fn tell(
        &self,
        agent: &mut dyn Conversation,
        template: &str,
        question: Question,
    ) -> Result<Reply, AskError> {
        self.send(self.worded(template, question)?, Some(agent))
    }

    /// Renders the message, reducing the context until it fits the token budget.
    fn worded(&self, template: &str, question: Question) -> Result<Message, AskError> {
        let Question { step, context, feedback, temperature, deadline } = question;
        self.check_time(deadline)?;
        let (total, mut allowance) = (self.guidance.total_tokens, self.guidance.total_tokens);
        let command = context.cache.ports.runner.test_command(&context.file.module.member);
        let test_command = &command.map(|command| command.arguments().join(" ")).unwrap_or_default();
        for _ in 0..MAX_FITTINGS {
            let pack = context.pack(allowance);
            let is_whole_module = pack.target.object == context.file.module.import;
            let variables = Variables {
                feedback,
                pack: &pack,
                context_as_json: self.guidance.context_as_json,
                context_json: json(&pack),
                feedback_json: json(&feedback.execution),
                module_imports: if is_whole_module { Vec::new() } else { context.imports_in_use() },
                side_effects: &context.side_effects,
                test_command,
            };
            let render = |name: &str| self.render(name, &variables).map(|text| context.cache.secrets().redact(&text));
            let (system, user) = (render("system")?, render(template)?);
            let excess = (tokens_in(&system) + tokens_in(&user)).saturating_sub(total);
            if excess == 0 {
                tracing::debug!("{template} prompt:\n{user}");
                let text = format!("{system}\n\n{user}");
                return Ok(Message { step, text, system_length: system.len(), temperature, deadline });
            }
            allowance = tokens_in(&variables.context_json).saturating_sub(excess * 3 / 2);
        }
        Err(LlmError::TooLarge(format!("{total} tokens")).into())
    }
}

/// Joins a reply's Python blocks into one module, or returns the whole reply if it has none. A truncated block loses
/// its last definition, which may parse and yet be incomplete.
pub(crate) fn code_of(reply: &Reply) -> String {
    let (mut code, is_open) = reply.blocks(&["py", "python", "python3"]);
    if reply.stop == Stop::Truncated && is_open {
        let is_definition = |line: &str| line.trim_start_matches(' ').trim_start_matches("async ").starts_with("def ");
        let start = code.rmatch_indices('\n').map(|(at, _)| at).find(|at| is_definition(&code[at + 1..]));
        code.truncate(start.unwrap_or(0));
    }
    code
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_that_was_cut_off_loses_its_last_test() {
        let text = "```python\ndef test_a(): ...\ndef test_b():\n    assert f() == 1".to_owned();
        let whole = Reply { text, ..Reply::default() };
        assert!(code_of(&whole).ends_with("== 1\n"));
        assert_eq!(code_of(&Reply { stop: Stop::Truncated, ..whole }), "def test_a(): ...");
    }
}
