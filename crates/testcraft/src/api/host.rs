//! Puts the caller's ports where the flows expect their own.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use testcraft_application::feature::{Checked, PlanApprover};
use testcraft_application::{self as application, CodeProposer, CodeRequest, Error, Stop};
use testcraft_domain::{self as domain, Activity, LlmError, Patch, TestPlan, Usage};
use testcraft_feature::{Check, Task};
use testcraft_git::unified_diff;

use super::report::paths;
use super::{Assignment, Event, Model, Prompt, Proposer, Question, Testcraft};
use crate::author;
use crate::project::{Host, Trust};

pub(super) struct Embedder<'a> {
    caller: &'a Testcraft,
    activity: Mutex<Activity>,
}

pub(super) struct GivenModel(pub(super) Arc<dyn Model>);

pub(super) struct GivenProposer(pub(super) Arc<dyn Proposer>);

impl<'a> Embedder<'a> {
    pub(super) fn of(caller: &'a Testcraft) -> Self {
        Self { caller, activity: Mutex::default() }
    }

    fn ask(&self, question: Question) -> Option<bool> {
        self.caller.approver.as_ref().map(|approver| approver.approves(&question))
    }
}

impl application::Approver for Embedder<'_> {
    fn approves(&self, patch: &Patch) -> bool {
        let question = Question::Change { files: paths(patch.paths()), diff: unified_diff(patch) };
        !self.caller.leaves_pending && self.ask(question) == Some(true)
    }

    fn approves_plan(&self, plan: &TestPlan) -> bool {
        self.ask(Question::TestPlan { steps: plan.steps() }) == Some(true)
    }

    fn is_asked_about_new_files(&self) -> bool {
        self.caller.leaves_pending
    }
}

impl PlanApprover for Embedder<'_> {
    fn approves_feature(&self, checked: &Checked) -> Option<bool> {
        let commands =
            checked.tasks.iter().flat_map(|simulated| simulated.task.all_commands()).map(ToString::to_string);
        self.ask(Question::Feature { diff: unified_diff(&checked.patch()), commands: commands.collect() })
    }

    fn allows_data_loss(&self, _: &Task, _: &Check) -> bool {
        false
    }
}

impl application::Events for Embedder<'_> {
    fn emit(&self, event: domain::Event) {
        let Some(sink) = &self.caller.events else { return };
        let mut activity = self.activity.lock().unwrap_or_else(PoisonError::into_inner);
        activity.follow(&event);
        sink.emit(&match event {
            domain::Event::Recovered { files } => Event::Recovered { files: paths(files) },
            domain::Event::RunOutput { project, line } => Event::Output { project, line },
            _ => Event::Progress { doing: activity.doing.clone(), done: activity.done, planned: activity.planned },
        });
    }
}

impl Host for Embedder<'_> {
    fn trusts(&self, request: &str) -> Trust {
        if self.caller.trusts_settings {
            return Trust::ThisTime;
        }
        tracing::warn!("{request} That is ignored without `trust_settings`.");
        Trust::Refused
    }

    fn lends_stdin(&self) -> bool {
        false
    }
}

#[async_trait::async_trait]
impl application::Model for GivenModel {
    fn name(&self) -> String {
        self.0.name()
    }

    async fn complete(&self, prompt: &application::Prompt) -> Result<application::Reply, LlmError> {
        let application::Prompt { system, user, max_output_tokens, temperature, deadline, .. } = prompt.clone();
        let (model, prompt) = (Arc::clone(&self.0), Prompt { system, user, max_output_tokens, temperature, deadline });
        let reply = tokio::task::spawn_blocking(move || model.complete(&prompt)).await;
        // Nothing aborts the task, so it can only have panicked.
        let reply = reply.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        let reply = reply.map_err(|error| LlmError::Unreachable(author::secrets().redact(&error.to_string())))?;
        Ok(application::Reply {
            text: reply.text,
            stop: if reply.is_truncated { Stop::Truncated } else { Stop::Finished },
            usage: Usage { input_tokens: reply.input_tokens, output_tokens: reply.output_tokens },
        })
    }
}

impl CodeProposer for GivenProposer {
    fn name(&self) -> String {
        self.0.name()
    }

    fn propose(&self, CodeRequest { module, source, test_file, coverage }: &CodeRequest) -> Result<String, Error> {
        let forks = coverage.missing_branches.iter().filter_map(|(from, _)| u32::try_from(*from).ok());
        let uncovered: BTreeSet<u32> = coverage.missing_lines.iter().copied().chain(forks).collect();
        let assignment = Assignment {
            path: module.path.as_str().into(),
            import: module.import.clone(),
            source: (*source).to_owned(),
            test_file: test_file.as_str().into(),
            uncovered_lines: Vec::from_iter(uncovered),
        };
        self.0.propose(&assignment).map_err(|source| Error::Proposer { name: self.name(), source })
    }
}
