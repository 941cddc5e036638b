//! Asking a model or an agent: one way to word, redact, send and count every request.

mod guidance;
mod ledger;
mod prompts;
mod reply;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use testcraft_domain::{Assistance, Cancel, LlmError, Step, tokens_in};

pub use self::guidance::{Enrichment, Guidance};
use self::ledger::Ledger;
use self::prompts::Prompts;
pub use self::prompts::TEMPLATES;
use crate::{Agent, AskError, Conversation, Error, LlmBackend, Project, Prompt, Reply, parallel, wait_for};

/// How long an agent gets to end a turn that was cancelled.
const CANCEL_GRACE: Duration = Duration::from_secs(3);

/// One run's dealings with a model or an agent. Its clones count tokens together.
#[derive(Clone)]
pub struct LlmSession<'a> {
    pub backend: LlmBackend<'a>,
    pub project: Project<'a>,
    pub guidance: &'a Guidance,
    prompts: Arc<Prompts>,
    ledger: Arc<Ledger>,
}

/// A request made from one template. What comes before the template's first heading is the system prompt.
#[derive(Clone, Copy)]
pub struct LlmRequest<'a> {
    pub step: Step,
    pub template: &'a str,
    pub deadline: Instant,
}

/// A request in words, redacted and within its limit.
pub struct Message {
    pub step: Step,
    pub text: String,
    /// A model gets this many bytes from the start as its system prompt.
    pub system_length: usize,
    pub temperature: Option<f64>,
    pub deadline: Instant,
}

impl<'a> LlmSession<'a> {
    /// None if there is nobody to ask.
    pub fn new(project: Project<'a>, guidance: &'a Guidance) -> Result<Option<Self>, Error> {
        let Some(backend) = project.ports.llm else { return Ok(None) };
        let prompts = Prompts::load(project.ports, &project.index.files, guidance)?.into();
        let ledger = Ledger::new(backend.name(), guidance.max_tokens).into();
        Ok(Some(Self { backend, project, guidance, prompts, ledger }))
    }

    /// How many times one module may be asked about.
    pub fn max_rounds(&self) -> usize {
        match self.backend {
            LlmBackend::Model(_) => 1 + self.guidance.max_refinements,
            LlmBackend::Agent(_) => self.guidance.max_iterations,
        }
    }

    /// Fills in a template. The result is not redacted yet.
    pub fn render(&self, template: &str, variables: &impl serde::Serialize) -> Result<String, Error> {
        self.prompts.render(template, variables)
    }

    /// Fails if the run was cancelled or the deadline has passed.
    pub fn check_time(&self, deadline: Instant) -> Result<(), AskError> {
        self.project.ports.stop_if_cancelled()?;
        if Instant::now() >= deadline { Err(LlmError::OutOfTime.into()) } else { Ok(()) }
    }

    pub fn assistance(&self) -> Assistance {
        self.ledger.assistance()
    }

    pub fn start(
        &self,
        agent: &dyn Agent,
        folder: &Path,
        may_run: bool,
        deadline: Instant,
    ) -> Result<Box<dyn Conversation>, AskError> {
        match self.assistance().error {
            Some(error) => Err(error.into()),
            None => self.wait(agent.start(folder, may_run), deadline).inspect_err(|error| self.ledger.note(error)),
        }
    }

    /// An agent answers in `conversation`, or without one in a copy that is then thrown away.
    pub fn inquire(
        &self,
        LlmRequest { step, template, deadline }: LlmRequest,
        variables: &impl serde::Serialize,
        conversation: Option<&mut dyn Conversation>,
    ) -> Result<Reply, AskError> {
        self.check_time(deadline)?;
        let (text, total) =
            (self.project.secrets.redact(&self.prompts.render(template, variables)?), self.guidance.total_tokens);
        if tokens_in(&text) > total {
            return Err(LlmError::TooLarge(format!("{total} tokens")).into());
        }
        tracing::debug!("{template} prompt:\n{text}");
        let system_length = text.find("\n#").unwrap_or(0);
        self.send(Message { step, text, system_length, temperature: None, deadline }, conversation)
    }

    /// Sends the message and counts its tokens. The thread's core is free until the answer is in.
    pub fn send(&self, message: Message, conversation: Option<&mut dyn Conversation>) -> Result<Reply, AskError> {
        parallel::while_idle(|| self.exchange(message, conversation))
    }

    fn exchange(
        &self,
        Message { step, text, system_length, temperature, deadline }: Message,
        conversation: Option<&mut dyn Conversation>,
    ) -> Result<Reply, AskError> {
        // An agent obeys no limit on its answer, so it may use all the tokens that are left.
        let is_agent = matches!(self.backend, LlmBackend::Agent(_));
        let max_output_tokens = if is_agent { u64::MAX } else { self.guidance.max_output_tokens };
        let reservation = self.wait(self.ledger.reserve(&text, max_output_tokens), deadline)?;
        let result = match (self.backend, conversation) {
            (_, Some(conversation)) => self.take_turn(conversation, &text, deadline),
            (LlmBackend::Agent(agent), None) => {
                let scratch = self.project.ports.workspace.scratch()?;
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
        tracing::debug!("{step} answered:\n{}", self.project.secrets.redact(&reply.text));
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

    fn wait<T: Send>(
        &self,
        request: impl Future<Output = Result<T, LlmError>> + Send,
        deadline: Instant,
    ) -> Result<T, AskError> {
        wait_for(request, deadline, self.project.ports.cancel)
    }
}
