//! Reduces a failure to the smallest test that still fails in the same way.

use std::time::{Duration, Instant};

use testcraft_application::pipeline::gates;
use testcraft_application::pipeline::trial::{FIRST, RERUNS, Trial};
use testcraft_application::{AskError, Condition, Error, Guidance, ProjectCopy, Reply, RunRequest};
use testcraft_conventions::is_test_path;
use testcraft_domain::{
    BugNote, Change, ErrorDetails, ExecutionFeedback, FileChange, Frame, Module, Patch, RepoPath, RunResult, Step,
    TestError, Verdict, snake_case,
};
use testcraft_parser::python;
use testcraft_parser::python::{Statement, head, tail};

use super::note;
use crate::context::Context;
use crate::prompt::{PromptFeedback, Prompter, Question, code_of};
use crate::source_cache::{Found, SourceCache};
use crate::{PythonProject, adoption, subjects};

const RUN_LIMIT: Duration = Duration::from_secs(120);
const TRIAL_NAME: &str = "test_bug_on_trial.py";

/// A failing test to reproduce.
pub(crate) struct Failure<'a> {
    /// The source of a module that holds only the failing test.
    pub(crate) source: String,
    /// The folder in which that test can run.
    pub(crate) folder: RepoPath,
    /// How it failed before, if it has been run.
    pub(crate) error: Option<&'a TestError>,
    /// The module under test, if that is known.
    pub(crate) module: Option<&'a Module>,
}

/// A test that reproduces a bug, with its note.
pub(crate) struct Reproduction {
    pub(crate) path: RepoPath,
    pub(crate) note: BugNote,
    pub(crate) change: Change,
}

/// Runs and reduces failing tests in a copy of the project.
#[derive(Clone, Copy)]
pub(crate) struct Reproducer<'a> {
    pub(crate) cache: &'a SourceCache<'a>,
    pub(crate) guidance: &'a Guidance,
    pub(crate) llm: Option<&'a Prompter<'a>>,
    pub(crate) project: &'a PythonProject<'a>,
    pub(crate) copy: &'a ProjectCopy,
    pub(crate) deadline: Instant,
}

fn request_for(path: &RepoPath) -> RunRequest {
    RunRequest { files: vec![path.clone()], is_judged: true, limit: RUN_LIMIT, ..RunRequest::default() }
}

impl Reproducer<'_> {
    /// Returns the first candidate that reproduces the failure: the model's test, the reduced test, or the original
    /// test.
    pub(crate) fn reproduce(&self, failure: &Failure) -> Result<Option<Reproduction>, Error> {
        let on_trial = failure.folder.child(TRIAL_NAME);
        let (_, Some(seen)) = self.run(&on_trial, &failure.source, FIRST, failure.error.map(|error| &error.details))?
        else {
            return Ok(None);
        };
        let line = seen.frames.iter().find(|frame| frame.path == on_trial).map_or(0, |frame| frame.line);
        let Some(culprit) = self.culprit(failure, &seen, line) else { return Ok(None) };
        let names = std::slice::from_ref(&culprit.symbol.name);
        let context = Context::gather(self.cache, &culprit.file.module, names, &failure.folder, self.guidance)?;
        let reply = self.ask(&context, failure, &seen)?;
        let (path, note_path) = self.free_paths(&failure.folder, &culprit, &seen);
        let mut authored = None;
        if let Some(reply) = &reply {
            let draft = adoption::standalone(self.cache, &culprit.file, &code_of(reply), &self.project.test_names());
            if !draft.tests.is_empty() && self.reaches(&path, &draft.source, &culprit.file.module.path)? {
                authored = Some(draft.source);
            }
        }
        for source in authored.into_iter().chain([self.cut_down(&failure.source, line), failure.source.clone()]) {
            let titled = format!("\"\"\"Fails until the bug in {} is fixed.\"\"\"\n\n{source}", note_path.name());
            let source = self.cache.ports.runner.format(self.copy, &path, &titled)?;
            let (first, details) = self.run(&path, &source, FIRST, Some(&seen))?;
            let Some(details) = details.filter(|_| !self.cache.secrets().is_in(&source) || failure.module.is_none())
            else {
                continue;
            };
            let (again, _) = self.run(&path, &source, RERUNS[0], Some(&seen))?;
            let note = note::write(&context, &culprit, &details, &path, reply.as_ref());
            let text = self.cache.secrets().redact(&note.to_string());
            let files = vec![FileChange::create(path.clone(), source), FileChange::create(note_path.clone(), text)];
            if let Some(change) = Change::reproduces(Patch { changes: files }, &[first, again]) {
                return Ok(Some(Reproduction { path, note: note::redacted(note, &self.cache.secrets()), change }));
            }
        }
        Ok(None)
    }

    pub(super) fn still_fails(
        &self,
        path: &RepoPath,
        source: &str,
        earlier: Option<&str>,
        note: &str,
    ) -> Result<Vec<Verdict>, Error> {
        let reason = earlier.map(|earlier| self.run(path, earlier, FIRST, None)).transpose()?.and_then(|run| run.1);
        let (first, seen) = self.run(path, source, FIRST, reason.as_ref())?;
        let is_noted = |seen: &ErrorDetails| note.contains(seen.trace.lines().last().unwrap_or(&seen.name).trim());
        let runs = match seen {
            Some(seen) if reason.is_none() && !is_noted(&seen) => {
                vec![Verdict::Failed(format!("it fails with {}, and not as its note says", seen.name))]
            }
            Some(seen) => vec![first, self.run(path, source, RERUNS[0], Some(&seen))?.0],
            None => vec![first],
        };
        let redacted = |verdict| match verdict {
            Verdict::Failed(reason) => Verdict::Failed(self.cache.secrets().redact(&reason)),
            other => other,
        };
        Ok(runs.into_iter().map(redacted).collect())
    }

    /// Whether the test runs any code of `module`. If it does not, its failure shows no bug there.
    fn reaches(&self, path: &RepoPath, source: &str, module: &RepoPath) -> Result<bool, Error> {
        self.copy.scratch.put(path, Some(source))?;
        let request = RunRequest { measured: vec![module.clone()], ..request_for(path) };
        let run = self.cache.ports.runner.run(self.copy, &request)?;
        self.copy.scratch.put(path, None)?;
        Ok(run.reached_by.get(module).is_some_and(|tests| !tests.is_empty()))
    }

    /// Runs the file, and judges whether it reproduces `reason`. If it does, its error is returned too.
    fn run(
        &self,
        path: &RepoPath,
        source: &str,
        condition: Condition,
        reason: Option<&ErrorDetails>,
    ) -> Result<(Verdict, Option<ErrorDetails>), Error> {
        self.copy.scratch.put(path, Some(source))?;
        let request = RunRequest { explains: true, condition, ..request_for(path) };
        let copy = self.project.lenient(self.copy);
        let run = Trial::new(self.project, &copy, path, Instant::now() + RUN_LIMIT).run(&request)?;
        self.copy.scratch.put(path, None)?;
        let verdict = gates::reproduces(&run, reason);
        if let Verdict::Failed(why) = &verdict {
            tracing::info!("rejected {path} (reproduces): {}", self.cache.secrets().redact(why));
        }
        let details = run.errors.into_iter().next().filter(|_| verdict == Verdict::Passed).map(|error| error.details);
        Ok((verdict, details))
    }

    /// Returns the function where the error arose, or else the project's function that the test called last.
    fn culprit(&self, failure: &Failure, details: &ErrorDetails, line: u32) -> Option<Found> {
        let cache = self.cache;
        if let Some(Frame { path, line, .. }) = details.frames.iter().rfind(|frame| !is_test_path(&frame.path)) {
            let file = cache.file(cache.index.map.module(path)?);
            return file.facts.around(*line).cloned().map(|symbol| Found { symbol, file });
        }
        let facts = python::facts(&failure.source);
        let statements = facts.around(line)?.statements.iter().filter(|statement| *statement.lines.start() <= line);
        let latest_first = statements.rev().flat_map(|statement| &statement.uses);
        let used = Vec::from_iter(latest_first.chain(facts.symbols.iter().flat_map(|symbol| &symbol.uses)));
        let asker = failure.module.or(subjects::sources_of(cache.index, &self.project.member).first().copied())?;
        let resolve = |name: &String| {
            let found = cache.resolve_absolute(asker, &facts.imported_name(name)?)?;
            (!is_test_path(&found.file.module.path)).then_some(found)
        };
        let mut classes: Vec<Found> =
            used.iter().filter_map(|name| resolve(name)).filter(|found| found.symbol.is_class()).collect();
        if let Some(file) = failure.module.map(|module| cache.file(module)) {
            classes.extend(file.facts.top_level().filter(|symbol| symbol.is_class()).map(|symbol| file.found(symbol)));
        }
        let method = |name: &String| {
            classes.iter().filter(|_| head(name) != name).find_map(|class| cache.member(class, tail(name)))
        };
        let is_function = |found: &Found| !found.symbol.statements.is_empty();
        let function = |name: &String| resolve(name).filter(is_function).or_else(|| method(name).filter(is_function));
        used.into_iter().find_map(function).or(classes.first().cloned())
    }

    /// Asks the model about the failure. Without an answer, the note is written from the traceback alone.
    fn ask(&self, context: &Context, failure: &Failure, details: &ErrorDetails) -> Result<Option<Reply>, Error> {
        let Some(llm) = self.llm else { return Ok(None) };
        let execution =
            ExecutionFeedback { result: RunResult::Fail, trace_excerpt: details.trace.clone(), ..Default::default() };
        let (previous, deadline) = (failure.source.clone(), self.deadline);
        let feedback = &PromptFeedback { execution: Some(execution), previous, ..PromptFeedback::default() };
        match llm.ask(Question { step: Step::ManualFix, context, feedback, temperature: None, deadline }) {
            Ok(reply) => Ok(Some(reply)),
            Err(AskError::LlmError(_)) => Ok(None),
            Err(AskError::Fatal(error)) => Err(error),
        }
    }

    /// Removes the statements after the failure, and the plain assertions before it. The set-up stays, because without
    /// it the test might never pass, even once the bug is fixed.
    fn cut_down(&self, source: &str, line: u32) -> String {
        let facts = python::facts(source);
        let Some(test) = facts.around(line).filter(|symbol| symbol.is_test()) else { return source.to_owned() };
        let failing = test.statements.iter().find(|statement| statement.lines.contains(&line));
        let is_spare = |statement: &&Statement| {
            // A method may change its object, so an assertion that calls one counts as set-up.
            let calls_method = statement.uses.iter().any(|name| {
                name.contains('.')
                    && !tail(name).starts_with("assert")
                    && statement.source.contains(&format!("{name}("))
            });
            let is_check = statement.source.starts_with("assert ") || statement.source.starts_with("self.assert");
            *statement.lines.start() > line || (*statement.lines.end() < line && is_check && !calls_method)
        };
        let spare: Vec<_> = test.statements.iter().filter(|_| failing.is_some()).filter(is_spare).collect();
        let is_kept = |(number, _): &(u32, &str)| spare.iter().all(|statement| !statement.lines.contains(number));
        let text: String = (1..).zip(source.lines()).filter(is_kept).map(|(_, line)| format!("{line}\n")).collect();
        python::excerpt(&text, &test.name.replace('.', "::"), 0, &self.cache.packages()).unwrap_or(text)
    }

    /// Returns unused paths for the test and for its note.
    fn free_paths(&self, folder: &RepoPath, culprit: &Found, details: &ErrorDetails) -> (RepoPath, RepoPath) {
        let symptom = match details.name.as_str() {
            "AssertionError" => "wrong_result".to_owned(),
            "Failed" => "does_not_raise".to_owned(),
            name => snake_case(name),
        };
        let stem = format!("{}_{symptom}", snake_case(&culprit.symbol.name));
        let is_taken = |name: &str| self.cache.index.files.iter().any(|file| file.name() == name);
        let mut stems = (1..).map(|number| if number == 1 { stem.clone() } else { format!("{stem}_{number}") });
        let free = stems.find(|stem| !is_taken(&format!("test_bug_{stem}.py")) && !is_taken(&format!("bug_{stem}.md")));
        let stem = free.unwrap_or(stem.clone());
        (folder.child(&format!("test_bug_{stem}.py")), folder.child(&format!("bug_{stem}.md")))
    }
}
