//! Asks a model or an agent for one module's tests, a round at a time.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use testcraft_application::generate::GenerateRequest;
use testcraft_application::{AskError, Conversation, Error, LlmBackend, ProjectCopy, Reply, Scratch};
use testcraft_conventions::is_test_path;
use testcraft_domain::{Contribution, Marker, RepoPath, Step, TestPlan};
use testcraft_parser::python;
use testcraft_parser::python::{Adopted, Binding};

use super::directions::Directions;
use super::gaps::Gaps;
use crate::context::Context;
use crate::prompt::{PromptFeedback, Prompter, Question, code_of};
use crate::source_cache::File;
use crate::subjects::SourceModule;
use crate::{TestNames, TestStyle, adoption, plan, scaffold};

/// The conversation with a model or an agent about one module's tests.
pub(super) struct Writer<'a> {
    pub(super) llm: &'a Prompter<'a>,
    pub(super) subject: &'a SourceModule,
    pub(super) request: &'a GenerateRequest,
    /// The path of the test file.
    pub(super) path: &'a RepoPath,
    pub(super) target: Arc<File>,
    /// The deadline is extended by the time spent waiting for a person's approval.
    pub(super) deadline: Instant,
    /// The symbols that the model has asked for. They stay in the context of later rounds.
    asked_for: Vec<String>,
    plan: Option<Vec<String>>,
    agent_workspace: Option<AgentWorkspace>,
    ignored: BTreeSet<RepoPath>,
    pub(super) contribution: Contribution,
    pub(super) names: TestNames,
    /// The test functions that this run has added to the file.
    pub(super) replaceable: Vec<String>,
}

/// An agent, and the copy that it works in.
struct AgentWorkspace {
    agent: Box<dyn Conversation>,
    scratch: Arc<dyn Scratch>,
    /// The files that testcraft put in the copy, with their original text.
    given: Vec<(RepoPath, Option<String>)>,
}

/// The result of one round.
pub(super) enum Answer {
    Tests(Adopted, Directions),
    /// The answer has no test, but offers inputs or says that it is done.
    Directions(Directions),
    /// The answer has no usable test, for this reason.
    Useless(String),
    /// The plan is not approved yet. It is stored, unless the run is dry.
    PlanPending,
}

impl<'a> Writer<'a> {
    pub(super) fn new(
        llm: &'a Prompter,
        subject: &'a SourceModule,
        request: &'a GenerateRequest,
        path: &'a RepoPath,
        deadline: Instant,
    ) -> Self {
        Self {
            llm,
            subject,
            request,
            path,
            target: llm.cache.file(&subject.module),
            deadline,
            asked_for: request.plan.as_ref().map(|plan| plan.missing_symbols.clone()).unwrap_or_default(),
            plan: request.plan.as_ref().map(TestPlan::steps),
            agent_workspace: None,
            names: TestNames::default(),
            replaceable: Vec::new(),
            ignored: BTreeSet::new(),
            contribution: Contribution::default(),
        }
    }

    pub(super) fn finish(self) -> Contribution {
        Contribution { ignored: self.ignored.into_iter().collect(), ..self.contribution }
    }

    /// Starts the agent, if there is one, in a copy that `prepare` makes.
    pub(super) fn start_agent(&mut self, prepare: impl FnOnce() -> Result<ProjectCopy, Error>) -> Result<(), AskError> {
        if let LlmBackend::Agent(agent) = self.llm.backend {
            let scratch = prepare()?.scratch;
            let agent = self.llm.start(agent, scratch.path(), self.request.runs_tests, self.deadline)?;
            self.agent_workspace = Some(AgentWorkspace { agent, given: scratch.differences()?, scratch });
        }
        Ok(())
    }

    /// Runs one round. `file` is the current text of the test file. `feedback.execution` is `None` in the first round.
    pub(super) fn write(&mut self, gaps: &Gaps, mut feedback: PromptFeedback, file: &str) -> Result<Answer, AskError> {
        let (cache, guidance) = (self.llm.cache, self.llm.guidance);
        let focus = gaps.focus(&self.target, &self.subject.symbols, guidance);
        let has_engine = cache.ports.engine.is_some() && self.request.runs_tests;
        let mut context = Context::gather(cache, &self.subject.module, &focus, &self.path.parent(), guidance)?;
        feedback.unknown_symbols = context.resolve(&self.asked_for);
        let is_shown = |gap: &&String| {
            focus.is_empty()
                || !self.subject.symbols.is_empty()
                || focus.iter().any(|name| gap.starts_with(&format!("{name},")))
        };
        feedback.gaps = gaps.in_words.iter().filter(is_shown).cloned().collect();
        if self.plan.is_none() && self.agent_workspace.is_none() {
            // After a search the gaps are few and exact, and a request for a plan would only repeat the context.
            let plan = match self.replaceable.is_empty() {
                true => plan::ask(self.llm, &mut context, &mut feedback, self.subject.as_argument(), self.deadline)?.0,
                false => plan::of_steps(cache, &context, self.subject.as_argument(), &feedback.gaps),
            };
            if !self.seek_approval(&plan)? {
                return Ok(Answer::PlanPending);
            }
            let steps = if self.replaceable.is_empty() { plan.steps() } else { Vec::new() };
            (self.plan, self.asked_for) = (Some(steps), plan.missing_symbols);
        }
        let (facts, is_autouse) = (python::facts(file), |text: &String| text.contains("autouse=True"));
        feedback.autouse = facts.top_level().map(|symbol| symbol.source.clone()).filter(is_autouse).collect();
        feedback.plan = self.plan.clone().unwrap_or_default();
        let tests = Vec::from_iter(cache.ports.parser.tests_in(self.path, file).into_iter().map(|test| test.name));
        // They are shown once. The feedback on later rounds names what was accepted.
        feedback.written = if feedback.execution.is_none() { self.shown_tests(file, &tests) } else { String::new() };
        feedback.takes_inputs = has_engine;
        let (reply, code, known) = match self.agent_workspace.take() {
            Some(mut agent_workspace) => {
                let turn = self.take_turn(&mut agent_workspace, &context, feedback, file)?;
                self.agent_workspace = Some(agent_workspace);
                turn
            }
            None => {
                let reply = self.ask_model(&mut context, feedback)?;
                (reply.clone(), code_of(&reply), vec![file.to_owned()])
            }
        };
        let directions = Directions::of(&reply, &self.replaceable);
        let code = format!("{}\n{code}", directions.renamed_tests(file, &tests));
        let adopted = adoption::adopt(cache, &self.target, &code, file, &known, &self.names);
        let has_tests = !adopted.proposal.draft(&BTreeSet::new()).tests.is_empty();
        Ok(match &adopted.unreadable[..] {
            _ if has_tests => Answer::Tests(adopted, directions),
            [] if directions.is_rest_unreachable || (has_engine && !directions.inputs.is_empty()) => {
                Answer::Directions(directions)
            }
            [] => Answer::Useless(reply.problem("new test")),
            names => Answer::Useless(format!("{} had a syntax error", names.join(", "))),
        })
    }

    /// The file with as many of this run's tests as fit, and none of the others.
    fn shown_tests(&self, file: &str, tests: &[String]) -> String {
        let guidance = self.llm.guidance;
        let room = guidance.section_chars.min(guidance.total_tokens);
        let with_first = |count: usize| {
            let others = tests.iter().filter(|test| !self.replaceable[..count].contains(test));
            python::without_tests(file, &Vec::from_iter(others.map(String::as_str)))
        };
        let counts = Vec::from_iter(1..=self.replaceable.len());
        let count = counts.partition_point(|count| with_first(*count).len() <= room);
        let text = if count > 0 { with_first(count) } else { String::new() };
        Marker::split(&text).map_or(text.clone(), |(_, body)| body)
    }

    fn ask_model(&mut self, context: &mut Context, mut feedback: PromptFeedback) -> Result<Reply, AskError> {
        let step = if feedback.execution.is_some() { Step::Refine } else { Step::Generate };
        let mut replans = 0..self.llm.guidance.max_replans;
        loop {
            let question = Question { step, context, feedback: &feedback, temperature: None, deadline: self.deadline };
            let reply = self.llm.ask(question)?;
            let mut missing = reply.missing_symbols();
            missing.retain(|name| !self.asked_for.contains(name));
            if missing.is_empty() || reply.text.contains("def test") || replans.next().is_none() {
                return Ok(reply);
            }
            feedback.unknown_symbols.extend(context.resolve(&missing));
            self.asked_for.extend(missing);
        }
    }

    /// Runs one turn of the agent. Returns its reply, the test code that it wrote, and the earlier text of the files
    /// that it changed.
    fn take_turn(
        &mut self,
        agent_workspace: &mut AgentWorkspace,
        context: &Context,
        mut feedback: PromptFeedback,
        file: &str,
    ) -> Result<(Reply, String, Vec<String>), AskError> {
        let ports = self.llm.cache.ports;
        let module = &self.subject.module;
        let style = TestStyle::new(ports.runner.test_command(&module.member).as_ref(), module, "");
        let skeleton = || style.file(&ports, self.path, scaffold::skeleton(self.subject).0);
        let start = if file.is_empty() { skeleton() } else { file.to_owned() };
        agent_workspace.scratch.put(self.path, Some(&start))?;
        feedback.file = self.path.to_string();
        if self.request.runs_tests {
            feedback.python = ports.runner.interpreter(&self.subject.module.member)?.executable.display().to_string();
        }
        let question =
            Question { step: Step::Generate, context, feedback: &feedback, temperature: None, deadline: self.deadline };
        let reply = self.llm.tell(&mut *agent_workspace.agent, "agent", question)?;
        let (mut code, mut known) = (String::new(), vec![start.clone()]);
        let changed =
            agent_workspace.scratch.differences()?.into_iter().filter(|change| !agent_workspace.given.contains(change));
        for (path, text) in changed.filter(|(path, text)| path != self.path || text.as_ref() != Some(&start)) {
            let (is_ours, before) = (path == *self.path, ports.text(&path)?);
            let text = text.filter(|_| is_ours || is_test_path(&path) && path.name().ends_with(".py"));
            let only_adds = |text: &String| before.lines().all(|line| text.contains(line));
            if !is_ours && !text.as_ref().is_some_and(only_adds) {
                self.ignored.insert(path.clone());
            }
            if let Some(text) = text {
                code += &if path.name() == "conftest.py" { additions(&before, &text) } else { text + "\n" };
            }
            known.push(before);
            // Restore the file, so that the next turn starts from the real project. This fails harmlessly if a link or
            // a folder is in the way.
            let _ = match agent_workspace.given.iter().find(|(given, _)| *given == path) {
                Some((_, text)) => agent_workspace.scratch.put(&path, text.as_deref()),
                None => agent_workspace.scratch.restore(&path),
            };
        }
        let code = if self.names.source_as_usual(&code).contains("def test") { code } else { code_of(&reply) };
        Ok((reply, code, known))
    }

    /// Returns whether the plan is approved. If not, it is kept for review.
    fn seek_approval(&mut self, plan: &TestPlan) -> Result<bool, Error> {
        let (cache, asked) = (self.llm.cache, Instant::now());
        let is_approved = cache.ports.approver.approves_plan(plan);
        self.deadline += asked.elapsed();
        if !is_approved {
            cache.ports.stop_if_cancelled()?;
            self.contribution.pending_plan =
                (!self.request.is_dry_run).then(|| plan::keep(cache, self.subject, plan)).transpose()?;
        }
        Ok(is_approved)
    }
}

/// Returns the imports and new definitions of a conftest, which go into the test file instead.
fn additions(before: &str, after: &str) -> String {
    let [before, after] = [before, after].map(python::facts);
    let new = after.top_level().filter(|symbol| before.symbol(&symbol.name).is_none());
    let imports = after.bindings.iter().map(Binding::statement);
    imports.chain(new.map(|symbol| symbol.source.clone())).map(|text| text + "\n").collect()
}
