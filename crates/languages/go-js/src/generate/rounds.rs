//! Asks a model or an agent for the Go or JS/TS tests that are still missing, a round at a time.

use std::collections::BTreeMap;
use std::time::Instant;

use serde_json::{Value, json};
use testcraft_application::generate::{GenerateRun, GeneratedModule, Work};
use testcraft_application::llm::{LlmRequest, LlmSession};
use testcraft_application::pipeline::batch::Rejected;
use testcraft_application::pipeline::placement::Placer;
use testcraft_application::{AskError, Conversation, Error, LlmBackend, Project, ProjectCopy};
use testcraft_domain::{
    Contribution, Event, FileChange, Findings, Gate, MarkerKind, ModuleError, ModuleOutcome, ModuleReport, RepoPath,
    Round, Stage, Step, Written, clipped,
};
use testcraft_polyglot::{Dialect, Instrumented, Reach, TestFile, specifier};

use super::subject::{GoJsSubject, Joined, SourceFile, settled};
use crate::with_repository;

const MAX_NEIGHBOURS: usize = 6;
const MAX_REJECTIONS: usize = 12;

/// The questions about one source file.
struct Asking<'a> {
    run: &'a GenerateRun<'a>,
    llm: &'a LlmSession<'a>,
    file: &'a SourceFile<'a>,
    code: &'a Instrumented<'a>,
    /// The test file.
    path: &'a RepoPath,
    deadline: Instant,
    /// The agent, and the copy that it works in.
    agent: Option<(Box<dyn Conversation>, ProjectCopy)>,
    contribution: Contribution,
}

/// What the next round should do better.
#[derive(Default)]
struct Feedback {
    gaps: Vec<String>,
    rejected: Vec<Value>,
    /// Why the last reply held no test.
    problem: String,
}

impl GoJsSubject<'_> {
    pub(super) fn ask_in_rounds(&self, work: &mut Work, llm: &LlmSession, deadline: Instant) -> Result<(), Error> {
        let Ok(code) = &self.runner.mutated(&work.copy, &self.file.source)? else { return Ok(()) };
        let mut asking = Asking::new(work.run, llm, self.file, code, &self.path, deadline);
        let ending = match asking.rounds(self, work) {
            Ok(ending) => ending.map(str::to_owned),
            Err(AskError::LlmError(error)) => {
                Some(work.candidate.error.insert(ModuleError::Unanswered(error)).to_string())
            }
            Err(AskError::Fatal(error)) => return Err(error),
        };
        work.report.contribution = Some(Contribution { ending, ..asking.contribution });
        Ok(())
    }
}

/// For `--no-tests`. The files carry no marker, so that verified tests are never added to them.
pub(super) fn without_trial(
    run: &GenerateRun,
    llm: &LlmSession,
    placer: &mut Placer,
    files: &[SourceFile],
) -> Result<Vec<GeneratedModule>, Error> {
    run.project.ports.events.emit(Event::Planned { modules: files.len() });
    let (mut modules, mut written) = (Vec::new(), Vec::new());
    for file in files {
        let path = placer.free_path(file.layout.paths(MarkerKind::Tests));
        let code = Instrumented::new(&file.source, &file.wanted_lines());
        let deadline = Instant::now() + run.request.budget;
        let mut asking =
            Asking::new(run, llm, file, &code, &path, run.deadline.map_or(deadline, |end| end.min(deadline)));
        let (empty, earlier) = (file.test_file(run.project, &written, &path, ""), written.len());
        let feedback = Feedback { gaps: asking.gaps(&Reach::default()), ..Feedback::default() };
        let outcome = match asking.answer(Step::Generate, &empty, &feedback, None) {
            Err(AskError::Fatal(error)) => return Err(error),
            Err(AskError::LlmError(error)) => ModuleOutcome::Failed(ModuleError::Unanswered(error)),
            Ok((code, problem)) => {
                let tests = empty.joined(&code);
                asking.contribution.rounds.push(Round { proposed: tests.units.len(), accepted: 0, percent: None });
                if tests.units.is_empty() {
                    let reason = format!("the answer could not be used, since {problem}");
                    ModuleOutcome::Failed(ModuleError::NeedsWriting(reason))
                } else {
                    written.push(FileChange::create(path.clone(), run.project.secrets.redact(&tests.text())));
                    ModuleOutcome::Written(Written { file: path.clone(), tests: tests.units.len(), notes: Vec::new() })
                }
            }
        };
        asking.announce(Stage::Done);
        let mut report = ModuleReport::new(&file.selected.module, outcome);
        report.contribution = Some(asking.contribution);
        modules.push(GeneratedModule { unverified: written[earlier..].to_vec(), ..report.into() });
    }
    Ok(modules)
}

impl<'a> Asking<'a> {
    fn new(
        run: &'a GenerateRun,
        llm: &'a LlmSession,
        file: &'a SourceFile,
        code: &'a Instrumented,
        path: &'a RepoPath,
        deadline: Instant,
    ) -> Self {
        Self { run, llm, file, code, path, deadline, agent: None, contribution: Contribution::default() }
    }

    fn announce(&self, stage: Stage) {
        self.run.project.ports.events.emit(Event::Module { import: self.file.source.path.to_string(), stage });
    }

    /// Asks until no gap is left, or else says why it stopped.
    fn rounds(&mut self, subject: &GoJsSubject, work: &mut Work) -> Result<Option<&'static str>, AskError> {
        let mut feedback = Feedback::default();
        for round in 0.. {
            let covered = work.candidate.coverage_so_far().covered;
            feedback.gaps = self.gaps(&settled(self.code, &covered));
            let idle_rounds = self.contribution.rounds.iter().rev().take_while(|round| round.accepted == 0).count();
            let is_at_target = self.run.request.target_percent.is_some_and(|goal| covered.coverage.percent() >= goal);
            if feedback.gaps.is_empty() || is_at_target {
                break;
            } else if idle_rounds > 1 {
                return Ok(Some("two rounds added nothing"));
            } else if round == self.llm.max_rounds() {
                return Ok(Some("the limit of rounds was reached"));
            }
            let (current, step) = (subject.current(work), if round == 0 { Step::Generate } else { Step::Refine });
            let (code, why_not) = self.answer(step, &current, &feedback, Some(subject))?;
            let file = current.joined(&code);
            let texts = BTreeMap::from_iter(file.open_units().map(|unit| (unit, file.text_of(unit).to_owned())));
            work.try_authored(Box::new(Joined { file, findings: Findings::default() }), self.deadline)?;
            let Some(batch) = work.candidate.batches.last() else { break };
            let curable = batch.rejections.iter().filter(|rejected| rejected.rejection.gate != Gate::AddsValue);
            let shown = |test: &Rejected| json!({ "name": test.rejection.to_string(), "text": texts[&test.key] });
            feedback.rejected = curable.take(MAX_REJECTIONS).map(shown).collect();
            feedback.problem = if texts.is_empty() { why_not } else { String::new() };
            let percent = Some(work.candidate.coverage_so_far().covered.coverage.percent());
            self.contribution.rounds.push(Round { proposed: texts.len(), accepted: batch.draft.tests.len(), percent });
        }
        Ok(None)
    }

    /// The code of the reply, and what to say if there is no test in it. With `subject`, an agent may run tests.
    fn answer(
        &mut self,
        step: Step,
        file: &TestFile,
        feedback: &Feedback,
        subject: Option<&GoJsSubject>,
    ) -> Result<(String, String), AskError> {
        let before = file.text().trim_start().to_owned();
        let variables = self.variables(&before, feedback);
        let request = LlmRequest { step, template: "polyglot", deadline: self.deadline };
        self.announce(Stage::Asking);
        let languages: &[&str] = match self.file.source.dialect {
            Dialect::Go => &["go", "golang"],
            _ => &["js", "javascript", "jsx", "ts", "typescript", "tsx"],
        };
        let LlmBackend::Agent(agent) = self.llm.backend else {
            let reply = self.llm.inquire(request, &variables, None)?;
            return Ok((reply.code_in(languages), reply.problem("new test")));
        };
        let (conversation, copy) = match &mut self.agent {
            Some(started) => started,
            None => {
                let copy =
                    ProjectCopy::new(self.run.project.ports.workspace.scratch()?, &self.file.selected.module.member);
                subject.iter().try_for_each(|subject| subject.runner.tools.link_packages(&copy))?;
                self.agent.insert((self.llm.start(agent, &copy.copy, subject.is_some(), self.deadline)?, copy))
            }
        };
        copy.scratch.put(self.path, Some(&before))?;
        let (reply, mut code) = (self.llm.inquire(request, &variables, Some(&mut **conversation))?, None);
        for (path, text) in copy.scratch.differences()? {
            if path == *self.path {
                code = text.filter(|text| *text != before);
            } else if !self.contribution.ignored.contains(&path) {
                self.contribution.ignored.push(path.clone());
            }
            // What it does next should rest on the project as it is. A link or a folder in the way stays.
            let _ = copy.scratch.restore(&path);
        }
        Ok((code.unwrap_or_else(|| reply.code_in(languages)), reply.problem("new test")))
    }

    /// What `polyglot.md` may use. These names are documented, so they stay.
    fn variables(&self, test_file: &str, feedback: &Feedback) -> Value {
        let (SourceFile { source, layout, runner, .. }, guidance) = (self.file, self.llm.guidance);
        let Project { ports, secrets, .. } = self.run.project;
        // A token is about four characters, and a third of them are kept for all but the code.
        let mut room = (guidance.total_tokens * 8 / 3).saturating_sub(source.text().len());
        let mut shown = |path: &RepoPath, text: &str| {
            secrets.learn(text);
            let text = clipped(text, guidance.section_chars.min(room));
            room = room.saturating_sub(text.len());
            (text.len() > 40).then(|| json!({ "name": path.to_string(), "text": text }))
        };
        let mut neighbours: Vec<(&RepoPath, String)> =
            source.neighbours().iter().map(|path| (path, ports.text(path).unwrap_or_default())).collect();
        neighbours.sort_by_key(|(_, text)| text.len());
        let neighbours = neighbours.iter().take(MAX_NEIGHBOURS).filter(|_| guidance.enrichment.definitions);
        let neighbours = Vec::from_iter(neighbours.filter_map(|(path, text)| shown(path, text)));
        let related =
            with_repository(self.run.project, &[], |repository| layout.related_tests(&source.path, repository));
        let example = related.into_iter().find(|path| path != self.path).filter(|_| guidance.enrichment.examples);
        let numbered =
            (1..).zip(source.text().lines()).map(|(number, line): (u32, _)| format!("{number:>4}  {line}\n"));
        secrets.learn(source.text());
        json!({
            "language": source.dialect.name(),
            "runner": runner.name(),
            "mocks": layout.habits.mocks(),
            "source": { "name": source.path.to_string(), "text": numbered.collect::<String>() },
            "neighbours": neighbours,
            "example": example.and_then(|path| shown(&path, &ports.text(&path).ok()?)),
            "file": { "name": self.path.to_string(), "text": test_file },
            "import_path": specifier(&self.path.parent(), &source.path),
            "gaps": feedback.gaps,
            "rejected": feedback.rejected,
            "problem": feedback.problem,
            "is_agent": matches!(self.llm.backend, LlmBackend::Agent(_)),
            "may_run": self.run.request.runs_tests,
        })
    }

    fn gaps(&self, reach: &Reach) -> Vec<String> {
        let mut gaps = Vec::new();
        for function in &self.file.wanted {
            let probes = self.code.probes.iter().enumerate().filter(|(_, probe)| function.lines.contains(&probe.line));
            let (hit, missed): (Vec<_>, Vec<_>) = probes.partition(|(number, _)| reach.hits.contains(number));
            if hit.is_empty() {
                gaps.push(format!("{} is never run", function.name));
                continue;
            }
            gaps.extend(missed.into_iter().map(|(_, probe)| match &probe.label {
                Some(label) => format!("{}, line {}: never run when {label}", function.name, probe.line),
                None => format!("{}, line {}: a branch is never taken", function.name, probe.line),
            }));
        }
        let reached = self.code.numbered().filter(|(_, mutant)| reach.hits.contains(&mutant.probe));
        let surviving = reached.filter(|(number, _)| !reach.kills.contains(number)).map(|(_, mutant)| mutant);
        let surviving =
            surviving.map(|mutant| format!("line {}: no test notices if {}", mutant.line, mutant.description));
        gaps.extend(surviving.take(self.llm.guidance.mutation_sample));
        gaps
    }
}
