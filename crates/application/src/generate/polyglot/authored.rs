//! Asks a model or an agent for the Go or JS/TS tests that are still missing, a round at a time.

use std::time::Instant;

use serde::Serialize;
use testcraft_domain::{
    Contribution, FileChange, Gate, LlmError, ModuleError, ModuleOutcome, RepoPath, Round, Stage, Step, Written,
    clipped,
};
use testcraft_polyglot::{Dialect, Instrumented, Reach, TestFile, specifier};

use super::Worked;
use super::candidate::{Candidate, Tried};
use super::work::Job;
use crate::counsel::{LlmRequest, LlmSession};
use crate::{AskError, Conversation, Error, LlmBackend, ProjectCopy, ProposeError, Scratch};

const MAX_NEIGHBOURS: usize = 6;
const MAX_REJECTIONS: usize = 12;

pub(super) struct Asking<'a> {
    pub(super) job: &'a Job<'a>,
    pub(super) counsel: &'a LlmSession<'a>,
    pub(super) code: &'a Instrumented<'a>,
    /// The file that the tests are for.
    pub(super) path: &'a RepoPath,
}

/// What `polyglot.md` may use. These names are documented, so they stay.
#[derive(Default, Serialize)]
struct Variables {
    language: &'static str,
    runner: &'static str,
    mocks: &'static str,
    source: Shown,
    neighbours: Vec<Shown>,
    example: Option<Shown>,
    file: Shown,
    import_path: String,
    gaps: Vec<String>,
    rejected: Vec<Shown>,
    problem: String,
    is_agent: bool,
    may_run: bool,
}

#[derive(Default, Serialize)]
struct Shown {
    name: String,
    text: String,
}

/// An agent, and the copy that it works in.
type Seat = (Box<dyn Conversation>, Box<dyn Scratch>);

impl Asking<'_> {
    /// And what ended them, if it was not the answers.
    pub(super) fn rounds(
        &self,
        candidate: &mut Candidate,
        end: Instant,
    ) -> Result<(Contribution, Option<LlmError>), Error> {
        let (guidance, target) = (self.counsel.guidance, self.job.shift.request.target_percent);
        let most = if matches!(self.counsel.author, LlmBackend::Agent(_)) {
            guidance.max_iterations
        } else {
            1 + guidance.max_refinements
        };
        let (mut contribution, mut last, mut problem, mut seat) =
            (Contribution::default(), Tried::default(), String::new(), None);
        for round in 0..most {
            let (gaps, percent) =
                (self.gaps(&candidate.settled()), self.code.coverage(&candidate.reach.hits).percent());
            if gaps.is_empty() || target.is_some_and(|target| percent >= target) {
                return Ok((contribution, None));
            }
            let rejected = last.rejected.iter().filter(|(own, _)| own.gate != Gate::AddsValue).take(MAX_REJECTIONS);
            let rejected =
                rejected.map(|(own, text)| Shown { name: format!("{}: {}", own.gate, own.reason), text: text.clone() });
            let variables =
                Variables { rejected: rejected.collect(), problem, ..self.variables(&candidate.file, gaps) };
            let step = if round == 0 { Step::Generate } else { Step::Refine };
            let (code, why_not) = match self.answer(step, variables, &mut seat, &mut contribution, end) {
                Ok(answer) => answer,
                Err(AskError::LlmError(trouble)) => {
                    return Ok((Contribution { ending: Some(trouble.to_string()), ..contribution }, Some(trouble)));
                }
                Err(AskError::Fatal(error)) => return Err(error),
            };
            self.job.announce(Stage::Verifying);
            last = candidate.try_out(&code, &self.counsel.library.secrets())?;
            problem = if last.proposed == 0 { why_not } else { String::new() };
            let percent = Some(self.code.coverage(&candidate.reach.hits).percent());
            contribution.rounds.push(Round { proposed: last.proposed, accepted: last.accepted, percent });
            if contribution.rounds.iter().rev().take_while(|round| round.accepted == 0).count() > 1 {
                return Ok((Contribution { ending: Some("two rounds added nothing".into()), ..contribution }, None));
            }
        }
        let ending =
            (!self.gaps(&candidate.settled()).is_empty()).then(|| "the limit of rounds was reached".to_owned());
        Ok((Contribution { ending, ..contribution }, None))
    }

    /// For `--no-tests`. The file carries no marker, so that verified tests are never added to it.
    pub(super) fn without_trial(&self, empty: TestFile, worked: &mut Worked) -> Result<ModuleOutcome, ProposeError> {
        let (variables, end) =
            (self.variables(&empty, self.gaps(&Reach::default())), Instant::now() + self.job.shift.request.budget);
        let contribution = worked.report.contribution.insert(Contribution::default());
        let (code, why_not) =
            self.answer(Step::Generate, variables, &mut None, contribution, end).map_err(|error| match error {
                AskError::LlmError(trouble) => ProposeError::from(ModuleError::Unanswered(trouble)),
                AskError::Fatal(error) => error.into(),
            })?;
        let (file, secrets) = (empty.joined(&code), self.counsel.library.secrets());
        contribution.rounds.push(Round { proposed: file.units.len(), accepted: 0, percent: None });
        if file.units.is_empty() {
            return Err(ModuleError::NeedsWriting(format!("the answer could not be used, since {why_not}")).into());
        }
        worked.unverified = Some(FileChange::create(self.path.clone(), secrets.redact(&file.text())));
        Ok(ModuleOutcome::Written(Written { file: self.path.clone(), tests: file.units.len(), notes: Vec::new() }))
    }

    /// The code, and what to say if there is no test in it.
    fn answer(
        &self,
        step: Step,
        variables: Variables,
        seat: &mut Option<Seat>,
        contribution: &mut Contribution,
        deadline: Instant,
    ) -> Result<(String, String), AskError> {
        let (shift, inquiry) = (self.job.shift, LlmRequest { step, template: "polyglot", deadline });
        self.job.announce(Stage::Asking);
        let languages: &[&str] = if self.job.subject.dialect == Dialect::Go {
            &["go", "golang"]
        } else {
            &["js", "javascript", "jsx", "ts", "typescript", "tsx"]
        };
        let LlmBackend::Agent(agent) = self.counsel.author else {
            let reply = self.counsel.inquire(inquiry, &variables, None)?;
            return Ok((reply.code_in(languages), reply.problem("new test")));
        };
        let (conversation, scratch) = match seat {
            Some(seat) => seat,
            None => {
                let scratch = shift.library.ports.workspace.scratch()?;
                shift.workshop.equip(&ProjectCopy::of(&*scratch, &self.job.subject.project))?;
                seat.insert((self.counsel.start(agent, scratch.path(), shift.request.runs_tests, deadline)?, scratch))
            }
        };
        scratch.put(self.path, Some(&variables.file.text))?;
        let (reply, mut code) = (self.counsel.inquire(inquiry, &variables, Some(&mut **conversation))?, None);
        for (path, text) in scratch.differences()? {
            if path == *self.path {
                code = text.filter(|text| *text != variables.file.text);
            } else if !contribution.ignored.contains(&path) {
                contribution.ignored.push(path.clone());
            }
            // What it does next should rest on the project as it is. A link or a folder in the way stays.
            let _ = scratch.restore(&path);
        }
        Ok((code.unwrap_or_else(|| reply.code_in(languages)), reply.problem("new test")))
    }

    fn variables(&self, file: &TestFile, gaps: Vec<String>) -> Variables {
        let (Job { source, subject, layout, repository, .. }, guidance) = (self.job, self.counsel.guidance);
        // A token is about four characters, and a third of them are kept for all but the code.
        let mut room = (guidance.total_tokens * 8 / 3).saturating_sub(source.text().len());
        let mut shown = |path: &RepoPath, text: &str| {
            self.counsel.library.learn_secrets(text);
            let text = clipped(text, guidance.section_chars.min(room));
            room = room.saturating_sub(text.len());
            (text.len() > 40).then(|| Shown { name: path.to_string(), text })
        };
        let mut neighbours: Vec<(&RepoPath, String)> =
            source.neighbours().iter().map(|path| (path, (repository.read)(path))).collect();
        neighbours.sort_by_key(|(_, text)| text.len());
        let neighbours = neighbours.iter().take(MAX_NEIGHBOURS).filter(|_| guidance.enrichment.definitions);
        let neighbours = neighbours.filter_map(|(path, text)| shown(path, text)).collect();
        let example =
            self.job.related().into_iter().find(|(path, _)| path != self.path).filter(|_| guidance.enrichment.examples);
        let numbered =
            (1..).zip(source.text().lines()).map(|(number, line): (u32, _)| format!("{number:>4}  {line}\n"));
        self.counsel.library.learn_secrets(source.text());
        Variables {
            language: subject.dialect.name(),
            runner: subject.project.runner.name(),
            mocks: layout.habits.mocks(),
            source: Shown { name: subject.path.to_string(), text: numbered.collect() },
            neighbours,
            example: example.and_then(|(path, text)| shown(&path, &text)),
            file: Shown { name: self.path.to_string(), text: file.text().trim_start().to_owned() },
            import_path: specifier(&self.path.parent(), &subject.path),
            gaps,
            is_agent: matches!(self.counsel.author, LlmBackend::Agent(_)),
            may_run: self.job.shift.request.runs_tests,
            ..Variables::default()
        }
    }

    fn gaps(&self, reach: &Reach) -> Vec<String> {
        let mut gaps = Vec::new();
        for function in &self.job.wanted {
            if !self.code.enters(&reach.hits, &function.lines) {
                gaps.push(format!("{} is never run", function.name));
                continue;
            }
            let missed = self
                .code
                .probes
                .iter()
                .enumerate()
                .filter(|(at, own)| function.lines.contains(&own.line) && !reach.hits.contains(at));
            gaps.extend(missed.map(|(_, own)| match &own.label {
                Some(label) => format!("{}, line {}: never run when {label}", function.name, own.line),
                None => format!("{}, line {}: a branch is never taken", function.name, own.line),
            }));
        }
        let surviving = self
            .code
            .numbered()
            .filter(|(number, own)| reach.hits.contains(&own.probe) && !reach.kills.contains(number));
        let surviving = surviving.map(|(_, own)| format!("line {}: no test notices if {}", own.line, own.description));
        gaps.extend(surviving.take(self.counsel.guidance.mutation_sample));
        gaps
    }
}
