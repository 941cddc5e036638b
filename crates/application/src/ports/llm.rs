//! The asynchronous ports to models and agents, and the one function through which a flow's thread waits for them.

use std::future::pending;
use std::io;
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use testcraft_domain::{Cancel, LlmError, Step, Usage};
use tokio::runtime::{Builder, Handle};

use crate::Error;

/// A signal handler can only set a flag, so a wait has to look at it this often.
const CANCEL_POLL: Duration = Duration::from_millis(20);

/// The model or agent that is asked about what the built-in generators leave.
#[derive(Clone, Copy)]
pub enum LlmBackend<'a> {
    Model(&'a dyn Model),
    Agent(&'a dyn Agent),
}

/// A language model, which answers each prompt by itself.
#[cfg_attr(test, mockall::automock)]
#[async_trait]
pub trait Model: Sync {
    fn name(&self) -> String;
    /// The caller abandons the request by dropping the future.
    async fn complete(&self, prompt: &Prompt) -> Result<Reply, LlmError>;
}

/// A coding agent, which edits the files in a folder.
#[async_trait]
pub trait Agent: Sync {
    fn name(&self) -> String;
    /// Starts the agent in `folder`, a copy of the repository. It is permitted to run commands only if `may_run`.
    async fn start(&self, folder: &Path, may_run: bool) -> Result<Box<dyn Conversation>, LlmError>;
}

/// A running agent. Dropping it ends the agent's process.
#[async_trait]
pub trait Conversation: Send {
    /// Sends a prompt, and returns when the agent's turn is over.
    async fn say(&mut self, text: &str) -> Result<Reply, LlmError>;
    /// Stops the turn that an abandoned `say` left running, and does nothing if there is none.
    async fn cancel_turn(&mut self);
}

/// One request to a model.
#[derive(Clone, Debug)]
pub struct Prompt {
    pub step: Step,
    pub system: String,
    pub user: String,
    pub max_output_tokens: u64,
    /// `None` leaves it to the provider.
    pub temperature: Option<f64>,
    /// When the caller stops waiting, so that a later retry would be of no use.
    pub deadline: Instant,
}

/// The answer of a model or an agent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reply {
    pub text: String,
    pub stop: Stop,
    /// Zero if the provider does not say.
    pub usage: Usage,
}

/// Why a reply ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stop {
    #[default]
    Finished,
    Truncated,
    Refused,
}

/// Why a request got no reply. A flow can go on after an `LlmError`, but not after a fatal error.
#[derive(Debug, thiserror::Error)]
pub enum AskError {
    #[error(transparent)]
    LlmError(#[from] LlmError),
    #[error(transparent)]
    Fatal(#[from] Error),
}

impl LlmBackend<'_> {
    pub fn name(self) -> String {
        match self {
            Self::Model(model) => model.name(),
            Self::Agent(agent) => agent.name(),
        }
    }
}

/// Blocks this thread until `request` is answered, the run is cancelled, or the deadline passes.
///
/// All requests share one runtime, so those of several threads are in flight together.
pub(crate) fn wait_for<T: Send>(
    request: impl Future<Output = Result<T, LlmError>> + Send,
    deadline: Instant,
    cancel: &Cancel,
) -> Result<T, AskError> {
    let cancelled = async {
        while !cancel.is_requested() {
            tokio::time::sleep(CANCEL_POLL).await;
        }
    };
    let race = async {
        tokio::select! {
            biased;
            result = request => Ok(result?),
            () = cancelled => Err(Error::Interrupted.into()),
            () = tokio::time::sleep_until(deadline.into()) => Err(LlmError::OutOfTime.into()),
        }
    };
    let runtime = runtime()?;
    // `block_on` panics on a thread of another runtime, from which a program may well call the library.
    std::thread::scope(|scope| scope.spawn(|| runtime.block_on(race)).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// The runtime is never shut down, so a name look-up that hangs cannot delay the end of the program.
fn runtime() -> Result<&'static Handle, Error> {
    static RUNTIME: LazyLock<io::Result<Handle>> = LazyLock::new(|| {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        std::thread::Builder::new().name("requests".into()).spawn(move || runtime.block_on(pending::<()>()))?;
        Ok(handle)
    });
    RUNTIME.as_ref().map_err(|error| io::Error::other(format!("cannot start the thread for requests: {error}")).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn much_later() -> Instant {
        Instant::now() + Duration::from_secs(600)
    }

    #[test]
    fn requests_from_several_threads_are_in_flight_together() {
        let all_sent = tokio::sync::Barrier::new(3);
        let ask = || wait_for(async { Ok(all_sent.wait().await) }, much_later(), &Cancel::default()).is_ok();
        let answered = std::thread::scope(|scope| [(); 3].map(|()| scope.spawn(ask)).map(|ask| ask.join().unwrap()));
        assert_eq!(answered, [true; 3]);
    }

    #[test]
    fn cancelling_or_the_deadline_ends_a_wait_for_an_answer_that_never_comes() {
        let cancel = Cancel::default();
        let result = wait_for::<()>(pending(), Instant::now(), &cancel);
        assert!(matches!(result, Err(AskError::LlmError(LlmError::OutOfTime))));
        let request = async {
            cancel.request();
            pending().await
        };
        assert!(matches!(wait_for::<()>(request, much_later(), &cancel), Err(AskError::Fatal(Error::Interrupted))));
    }

    #[tokio::test]
    async fn a_caller_may_be_inside_a_runtime_of_its_own() {
        assert_eq!(wait_for(async { Ok(7) }, much_later(), &Cancel::default()).unwrap(), 7);
    }
}
