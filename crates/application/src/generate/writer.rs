//! Gets test code for one module out of a model or an agent, a round at a time.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use testcraft_domain::{RepoPath, Step, TestPlan, is_test_path};

use super::GenerateRequest;
use super::gaps::Gaps;
use crate::context::{Context, File};
use crate::counsel::{LlmSession, PromptFeedback, Question};
use crate::survey::Subject;
use crate::test_names::TestNames;
use crate::{Adopted, AskError, Conversation, Error, LlmBackend, Reply, Scratch, adoption, plan, scaffold};

pub(super) struct Writer<'a> {
    counsel: &'a LlmSession<'a>,
    subject: &'a Subject,
    request: &'a GenerateRequest,
    /// The file that the tests are for.
    path: &'a RepoPath,
    pub(super) target: Arc<File>,
    /// It moves while a person is asked.
    pub(super) deadline: Instant,
    /// What has been asked for stays in the context from then on.
    asked_for: Vec<String>,
    plan: Option<Vec<String>>,
    desk: Option<AgentWorkspace>,
    pub(super) ignored: BTreeSet<RepoPath>,
    pub(super) names: TestNames,
}

/// An agent, and the copy that it works in.
struct AgentWorkspace {
    agent: Box<dyn Conversation>,
    scratch: Box<dyn Scratch>,
    /// The files that testcraft put there, as it put them.
    given: Vec<(RepoPath, Option<String>)>,
}

pub(super) enum Answer {
    Tests(Adopted),
    /// Why there is nothing to judge.
    Useless(String),
    /// Nobody has agreed to the plan, which is kept in this file unless the run is dry.
    PlanPending(Option<RepoPath>),
}

impl<'a> Writer<'a> {
    pub(super) fn new(
        counsel: &'a LlmSession,
        subject: &'a Subject,
        request: &'a GenerateRequest,
        path: &'a RepoPath,
        deadline: Instant,
    ) -> Self {
        let (target, given) = (counsel.library.file(&subject.module), request.plan.as_ref());
        let (asked_for, plan) =
            (given.map(|plan| plan.missing_symbols.clone()).unwrap_or_default(), given.map(TestPlan::steps));
        Self {
            counsel,
            subject,
            request,
            path,
            target,
            deadline,
            asked_for,
            plan,
            desk: None,
            names: TestNames::default(),
            ignored: BTreeSet::new(),
        }
    }

    /// How many rounds there may be.
    pub(super) fn rounds(&self) -> usize {
        match self.counsel.author {
            LlmBackend::Model(_) => 1 + self.counsel.guidance.max_refinements,
            LlmBackend::Agent(_) => self.counsel.guidance.max_iterations,
        }
    }

    /// Starts the agent, if there is one, in a copy that `prepare` makes. With `python`, it may run tests.
    pub(super) fn seat(&mut self, prepare: impl FnOnce() -> Result<Box<dyn Scratch>, Error>) -> Result<(), AskError> {
        if let LlmBackend::Agent(agent) = self.counsel.author {
            let scratch = prepare()?;
            let agent = self.counsel.start(agent, scratch.path(), self.request.runs_tests, self.deadline)?;
            self.desk = Some(AgentWorkspace { agent, given: scratch.differences()?, scratch });
        }
        Ok(())
    }

    /// `file` is what the test file holds by now. Without feedback in the briefing, this is the first round.
    pub(super) fn write(&mut self, gaps: &Gaps, mut briefing: PromptFeedback, file: &str) -> Result<Answer, AskError> {
        let (library, guidance) = (self.counsel.library, self.counsel.guidance);
        let focus = gaps.focus(&self.target, &self.subject.symbols, guidance);
        let mut context = Context::gather(library, &self.subject.module, &focus, &self.path.parent(), guidance)?;
        briefing.unknown_symbols = context.resolve(&self.asked_for);
        let is_shown = |gap: &&String| {
            focus.is_empty()
                || !self.subject.symbols.is_empty()
                || focus.iter().any(|name| gap.starts_with(&format!("{name},")))
        };
        briefing.gaps = gaps.in_words.iter().filter(is_shown).cloned().collect();
        if self.plan.is_none() && self.desk.is_none() {
            let (plan, _) =
                plan::ask(self.counsel, &mut context, &mut briefing, self.subject.as_argument(), self.deadline)?;
            if !self.is_approved(&plan) {
                return Ok(Answer::PlanPending(self.keep(&plan)?));
            }
            (self.plan, self.asked_for) = (Some(plan.steps()), plan.missing_symbols);
        }
        let (facts, is_autouse) = (library.ports.parser.facts(file), |text: &String| text.contains("autouse=True"));
        briefing.autouse = facts.top_level().map(|symbol| symbol.source.clone()).filter(is_autouse).collect();
        briefing.plan = self.plan.clone().unwrap_or_default();
        let (reply, code, known) = match self.desk.take() {
            Some(mut desk) => {
                let turn = self.take_turn(&mut desk, &context, briefing, file)?;
                self.desk = Some(desk);
                turn
            }
            None => {
                let reply = self.ask_model(&mut context, briefing)?;
                (reply.clone(), reply.code(), vec![file.to_owned()])
            }
        };
        let adopted = adoption::adopt(library, &self.target, &code, file, &known, &self.names);
        let has_tests = !adopted.proposal.draft(&BTreeSet::new()).tests.is_empty();
        Ok(match &adopted.unreadable[..] {
            _ if has_tests => Answer::Tests(adopted),
            [] => Answer::Useless(reply.problem("new test")),
            names => Answer::Useless(format!("{} had a syntax error", names.join(", "))),
        })
    }

    fn ask_model(&mut self, context: &mut Context, mut briefing: PromptFeedback) -> Result<Reply, AskError> {
        let step = if briefing.feedback.is_some() { Step::Refine } else { Step::Generate };
        let mut replans = 0..self.counsel.guidance.max_replans;
        loop {
            let question = Question { step, context, briefing: &briefing, temperature: None, deadline: self.deadline };
            let reply = self.counsel.ask(question)?;
            let mut missing = reply.missing_symbols();
            missing.retain(|name| !self.asked_for.contains(name));
            if missing.is_empty() || reply.text.contains("def test") || replans.next().is_none() {
                return Ok(reply);
            }
            briefing.unknown_symbols.extend(context.resolve(&missing));
            self.asked_for.extend(missing);
        }
    }

    /// The agent's last words, the test code that it left, and the files as they were before.
    fn take_turn(
        &mut self,
        desk: &mut AgentWorkspace,
        context: &Context,
        mut briefing: PromptFeedback,
        file: &str,
    ) -> Result<(Reply, String, Vec<String>), AskError> {
        let ports = self.counsel.library.ports;
        let start = if file.is_empty() { scaffold::skeleton(self.subject).0 } else { file.to_owned() };
        desk.scratch.put(self.path, Some(&start))?;
        briefing.file = self.path.to_string();
        if self.request.runs_tests {
            briefing.python = ports.runner.environment(&self.subject.module.member)?.executable.display().to_string();
        }
        let question =
            Question { step: Step::Generate, context, briefing: &briefing, temperature: None, deadline: self.deadline };
        let reply = self.counsel.tell(&mut *desk.agent, "agent", question)?;
        let (mut code, mut known) = (String::new(), vec![start.clone()]);
        let changed = desk.scratch.differences()?.into_iter().filter(|change| !desk.given.contains(change));
        for (path, text) in changed.filter(|(path, text)| path != self.path || text.as_ref() != Some(&start)) {
            let (is_ours, before) = (path == *self.path, ports.text(&path)?);
            let text = text.filter(|_| is_ours || is_test_path(&path) && path.name().ends_with(".py"));
            let only_adds = |text: &String| before.lines().all(|line| text.contains(line));
            if !is_ours && !text.as_ref().is_some_and(only_adds) {
                self.ignored.insert(path.clone());
            }
            code += &text
                .map(|text| if path.name() == "conftest.py" { self.additions(&before, &text) } else { text + "\n" })
                .unwrap_or_default();
            known.push(before);
            // What it does next should rest on the project as it is. A link or a folder in the way stays.
            let _ = match desk.given.iter().find(|(given, _)| *given == path) {
                Some((_, text)) => desk.scratch.put(&path, text.as_deref()),
                None => desk.scratch.restore(&path),
            };
        }
        let code = if self.names.source_as_usual(&code).contains("def test") { code } else { reply.code() };
        Ok((reply, code, known))
    }

    /// The imports and new definitions of a conftest, which go into the test file instead.
    fn additions(&self, before: &str, after: &str) -> String {
        let [before, after] = [before, after].map(|text| self.counsel.library.ports.parser.facts(text));
        let new = after
            .top_level()
            .filter(|symbol| before.symbol(&symbol.name).is_none())
            .map(|symbol| symbol.source.clone());
        after.bindings.iter().map(|binding| binding.statement()).chain(new).map(|text| text + "\n").collect()
    }

    fn is_approved(&mut self, plan: &TestPlan) -> bool {
        let asked = Instant::now();
        let is_approved = self.counsel.library.ports.approver.approves_plan(plan);
        self.deadline += asked.elapsed();
        is_approved
    }

    fn keep(&self, plan: &TestPlan) -> Result<Option<RepoPath>, Error> {
        self.counsel.library.ports.stop_if_cancelled()?;
        (!self.request.is_dry_run).then(|| plan::keep(self.counsel.library, self.subject, plan)).transpose()
    }
}
