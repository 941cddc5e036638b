//! Runs one flow at a time on a thread that may block, with its progress and its cancellation.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::{CallToolResult, ProgressNotificationParam};
use rmcp::service::RequestContext;
use serde_json::{Value, json};
use testcraft::{Cancel, Error, Event, Testcraft};
use tokio::sync::watch;

/// Many clients give up on a call that stays silent, so the latest progress is repeated this often.
const HEARTBEAT: Duration = Duration::from_secs(5);

pub(crate) struct Calls {
    testcraft: Testcraft,
    /// Held while a flow runs. Flows use every core, and two that write would meet each other's changes.
    turn: Arc<tokio::sync::Mutex<()>>,
    /// Ends the flow that is running. `None` once the server is stopping.
    running: Mutex<Option<Cancel>>,
}

impl Calls {
    pub(crate) fn new(testcraft: Testcraft) -> Self {
        Self { testcraft, turn: Arc::default(), running: Mutex::new(Some(Cancel::new())) }
    }

    pub(crate) async fn run(
        &self,
        context: RequestContext<RoleServer>,
        flow: impl FnOnce(Testcraft) -> Result<Value, Error> + Send + 'static,
    ) -> CallToolResult {
        let (cancel, (progress, mut news)) = (Cancel::new(), watch::channel("waiting for another call".to_owned()));
        let sink = move |event: &Event| {
            if let Event::Progress { doing, .. } = event {
                progress
                    .send_if_modified(|latest| !doing.is_empty() && std::mem::replace(latest, doing.clone()) != *doing);
            }
        };
        let testcraft = self.testcraft.clone().cancel(&cancel).events(sink);
        let work = async {
            let turn = Arc::clone(&self.turn).lock_owned().await;
            match &mut *self.running.lock().unwrap_or_else(PoisonError::into_inner) {
                Some(running) => *running = cancel.clone(),
                None => cancel.cancel(),
            }
            // The turn goes with the thread, which outlasts a call that is dropped.
            tokio::task::spawn_blocking(move || (flow(testcraft), drop(turn)).0).await
        };
        let report = async {
            for step in 1_u32.. {
                // The flow has ended if nobody can send any more.
                if matches!(tokio::time::timeout(HEARTBEAT, news.changed()).await, Ok(Err(_))) {
                    break;
                }
                let message = news.borrow_and_update().clone();
                if let Some(token) = context.meta.get_progress_token() {
                    // A client that has gone cancels the call.
                    let _ = context
                        .peer
                        .notify_progress(ProgressNotificationParam::new(token, step.into()).with_message(message))
                        .await;
                }
            }
            std::future::pending().await
        };
        let ended = tokio::select! {
            ended = work => ended,
            never = report => never,
            () = context.ct.cancelled() => {
                cancel.cancel();
                return failure("the call was cancelled", None);
            }
        };
        match ended {
            Ok(Ok(answer)) => CallToolResult::structured(answer),
            Ok(Err(error)) => failure(&error.to_string(), error.hint()),
            Err(_) => failure("testcraft has crashed, which is a bug in it", None),
        }
    }

    /// Cancels the flow that is running, and waits until its processes have ended.
    pub(crate) async fn end_all(&self) {
        let running = self.running.lock().unwrap_or_else(PoisonError::into_inner).take();
        running.iter().for_each(Cancel::cancel);
        drop(self.turn.lock().await);
    }
}

pub(crate) fn failure(message: &str, hint: Option<&str>) -> CallToolResult {
    CallToolResult::structured_error(json!({ "error": message, "hint": hint }))
}
