//! Asking a model or an agent: one way to word, fit, redact and count every request.

mod ledger;
mod prompts;
mod reply;

use std::path::Path;
use std::time::{Duration, Instant};

use testcraft_domain::{Assistance, Cancel, LlmError, Step, tokens_in};

use self::ledger::Ledger;
pub(crate) use self::prompts::PromptFeedback;
pub use self::prompts::TEMPLATES;
use self::prompts::{Prompts, Variables};
use crate::author::wait_for;
use crate::context::{Context, SourceCache, json};
use crate::{Agent, AskError, Conversation, Error, Guidance, LlmBackend, Prompt, Reply};

const MAX_FITTINGS: usize = 4;
/// How long an agent gets to end a turn that was cancelled.
const CANCEL_GRACE: Duration = Duration::from_secs(3);

pub(crate) struct LlmSession<'a> {
    pub(crate) author: LlmBackend<'a>,
    pub(crate) library: &'a SourceCache<'a>,
    pub(crate) guidance: &'a Guidance,
    prompts: Prompts,
    ledger: Ledger,
}

/// One request, before it is put into words.
#[derive(Clone, Copy)]
pub(crate) struct Question<'a> {
    pub(crate) step: Step,
    pub(crate) context: &'a Context<'a>,
    pub(crate) briefing: &'a PromptFeedback,
    pub(crate) temperature: Option<f64>,
    pub(crate) deadline: Instant,
}

/// A request that needs no Python context. The first paragraphs of its template, up to a heading, are the system's.
#[derive(Clone, Copy)]
pub(crate) struct LlmRequest<'a> {
    pub(crate) step: Step,
    pub(crate) template: &'a str,
    pub(crate) deadline: Instant,
}

/// A request in words, redacted and within its limit.
struct Message {
    step: Step,
    text: String,
    /// A model gets so much of the text as its system prompt.
    system_length: usize,
    temperature: Option<f64>,
    deadline: Instant,
}

impl<'a> LlmSession<'a> {
    /// None if there is nobody to ask.
    pub(crate) fn new(library: &'a SourceCache<'a>, guidance: &'a Guidance) -> Result<Option<Self>, Error> {
        let Some(author) = library.ports.author else { return Ok(None) };
        let prompts = Prompts::load(library.ports, &library.survey.files, &guidance.templates)?;
        Ok(Some(Self { author, library, guidance, prompts, ledger: Ledger::new(author.name(), guidance.max_tokens) }))
    }

    pub(crate) fn assistance(&self) -> Assistance {
        self.ledger.assistance()
    }

    /// For an answer in words. An agent gives it in a copy of its own, which is then thrown away.
    pub(crate) fn ask(&self, question: Question) -> Result<Reply, AskError> {
        self.send(self.worded(&question.step.to_string(), question)?, None)
    }

    pub(crate) fn start(
        &self,
        agent: &dyn Agent,
        folder: &Path,
        may_run: bool,
        deadline: Instant,
    ) -> Result<Box<dyn Conversation>, AskError> {
        match self.assistance().trouble {
            Some(trouble) => Err(trouble.into()),
            None => self.wait(agent.start(folder, may_run), deadline).inspect_err(|error| self.ledger.note(error)),
        }
    }

    /// One turn of an agent.
    pub(crate) fn tell(
        &self,
        agent: &mut dyn Conversation,
        template: &str,
        question: Question,
    ) -> Result<Reply, AskError> {
        self.send(self.worded(template, question)?, Some(agent))
    }

    /// An agent answers in `conversation`, or without one in a copy that is then thrown away.
    pub(crate) fn inquire(
        &self,
        LlmRequest { step, template, deadline }: LlmRequest,
        variables: &impl serde::Serialize,
        conversation: Option<&mut dyn Conversation>,
    ) -> Result<Reply, AskError> {
        self.library.ports.stop_if_cancelled()?;
        let (text, total) =
            (self.library.secrets().redact(&self.prompts.render(template, variables)?), self.guidance.total_tokens);
        if Instant::now() >= deadline {
            return Err(LlmError::OutOfTime.into());
        } else if tokens_in(&text) > total {
            return Err(LlmError::TooLarge(format!("{total} tokens")).into());
        }
        tracing::debug!("{template} prompt:\n{text}");
        let system_length = text.find("\n#").unwrap_or(0);
        self.send(Message { step, text, system_length, temperature: None, deadline }, conversation)
    }

    fn send(
        &self,
        Message { step, text, system_length, temperature, deadline }: Message,
        conversation: Option<&mut dyn Conversation>,
    ) -> Result<Reply, AskError> {
        // An agent obeys no limit on its answer, so it may use all the tokens that are left.
        let is_agent = matches!(self.author, LlmBackend::Agent(_));
        let max_output_tokens = if is_agent { u64::MAX } else { self.guidance.max_output_tokens };
        let reservation = self.wait(self.ledger.reserve(&text, max_output_tokens), deadline)?;
        let result = match (self.author, conversation) {
            (_, Some(conversation)) => self.take_turn(conversation, &text, deadline),
            (LlmBackend::Agent(agent), None) => {
                let scratch = self.library.ports.workspace.scratch()?;
                let conversation = self.wait(agent.start(scratch.path(), false), deadline);
                conversation.and_then(|mut conversation| self.take_turn(&mut *conversation, &text, deadline))
            }
            (LlmBackend::Model(model), None) => {
                let (system, user) = text.split_at(system_length);
                let (system, user) = (system.trim().to_owned(), user.trim().to_owned());
                let max_output_tokens = reservation.max_output_tokens;
                let prompt = Prompt { step, system, user, max_output_tokens, temperature, deadline };
                self.wait(model.complete(&prompt), deadline)
            }
        };
        let reply = reservation.book(result)?;
        tracing::debug!("{step} answered:\n{}", self.library.secrets().redact(&reply.text));
        Ok(reply)
    }

    fn take_turn(&self, conversation: &mut dyn Conversation, text: &str, deadline: Instant) -> Result<Reply, AskError> {
        self.wait(conversation.say(text), deadline).inspect_err(|_| {
            let ended = async {
                conversation.cancel_turn().await;
                Ok(())
            };
            // The turn is over whether or not the agent confirms it.
            let _ = wait_for(ended, Instant::now() + CANCEL_GRACE, &Cancel::default());
        })
    }

    /// Every wait for a model, an agent or the ledger goes through here.
    fn wait<T: Send>(
        &self,
        request: impl Future<Output = Result<T, LlmError>> + Send,
        deadline: Instant,
    ) -> Result<T, AskError> {
        wait_for(request, deadline, self.library.ports.cancel)
    }

    /// The context gives way until the whole message fits.
    fn worded(
        &self,
        template: &str,
        Question { step, context, briefing, temperature, deadline }: Question,
    ) -> Result<Message, AskError> {
        self.library.ports.stop_if_cancelled()?;
        if Instant::now() >= deadline {
            return Err(LlmError::OutOfTime.into());
        }
        let (total, mut allowance) = (self.guidance.total_tokens, self.guidance.total_tokens);
        for _ in 0..MAX_FITTINGS {
            let pack = context.pack(allowance);
            let is_whole_module = pack.target.object == context.file.module.import;
            let variables = Variables {
                briefing,
                pack: &pack,
                context_as_json: self.guidance.context_as_json,
                context_json: json(&pack),
                feedback_json: json(&briefing.feedback),
                module_imports: if is_whole_module { Vec::new() } else { context.imports_in_use() },
                side_effects: &context.side_effects,
            };
            let render = |name: &str| self.prompts.render(name, &variables).map(|text| context.secrets().redact(&text));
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
