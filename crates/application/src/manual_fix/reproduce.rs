//! From a failure to the smallest test that is seen to fail in the same way.

use std::time::{Duration, Instant};

use testcraft_domain::{
    BugNote, Change, ErrorDetails, ExecutionFeedback, FileChange, Frame, Module, Patch, RepoPath, RunResult, Step,
    TestError, Verdict, is_test_path, snake_case,
};

use super::note;
use crate::bench::TestEnvironment;
use crate::context::{Context, Found, SourceCache};
use crate::counsel::{LlmSession, PromptFeedback, Question};
use crate::facts::{head, tail};
use crate::trial::{FIRST, RERUNS, Trial};
use crate::{AskError, Condition, Error, Guidance, Reply, RunRequest, Scratch, adoption, gates};

const RUN_LIMIT: Duration = Duration::from_secs(120);
const TRIAL_NAME: &str = "test_bug_on_trial.py";

pub(crate) struct Failure<'a> {
    /// A module with just the failing test.
    pub(crate) source: String,
    /// Where that test can run.
    pub(crate) folder: RepoPath,
    /// How it failed before, if it has been run.
    pub(crate) error: Option<&'a TestError>,
    /// The module under test, if that is known.
    pub(crate) module: Option<&'a Module>,
}

pub(crate) struct Reproduction {
    pub(crate) path: RepoPath,
    pub(crate) note: BugNote,
    pub(crate) change: Change,
}

#[derive(Clone, Copy)]
pub(crate) struct Reproducer<'a> {
    pub(crate) library: &'a SourceCache<'a>,
    pub(crate) guidance: &'a Guidance,
    pub(crate) counsel: Option<&'a LlmSession<'a>>,
    pub(crate) bench: &'a TestEnvironment,
    pub(crate) scratch: &'a dyn Scratch,
    pub(crate) deadline: Instant,
}

impl Reproducer<'_> {
    /// The author's test if it holds, else the failing test cut down, else that test as it is.
    pub(crate) fn reproduce(&self, failure: &Failure) -> Result<Option<Reproduction>, Error> {
        let on_trial = failure.folder.child(TRIAL_NAME);
        let (_, Some(seen)) = self.run(&on_trial, &failure.source, FIRST, failure.error.map(|error| &error.details))?
        else {
            return Ok(None);
        };
        let line = seen.frames.iter().find(|frame| frame.path == on_trial).map_or(0, |frame| frame.line);
        let Some(culprit) = self.culprit(failure, &seen, line) else { return Ok(None) };
        let names = std::slice::from_ref(&culprit.symbol.name);
        let context = Context::gather(self.library, &culprit.file.module, names, &failure.folder, self.guidance)?;
        let reply = self.ask(&context, failure, &seen)?;
        let authored = reply.as_ref().map(|reply| {
            adoption::adopt(self.library, &culprit.file, &reply.code(), "", &[], &self.bench.test_names())
        });
        let authored =
            authored.map(|adopted| adopted.proposal.draft(&Default::default())).filter(|draft| !draft.tests.is_empty());
        let (path, note_path) = self.free_paths(&failure.folder, &culprit, &seen);
        let mut authored = authored.map(|draft| draft.source);
        if let Some(source) = &authored
            && !self.reaches(&path, source, &culprit.file.module.path)?
        {
            authored = None;
        }
        for source in authored.into_iter().chain([self.cut_down(&failure.source, line), failure.source.clone()]) {
            let titled = format!("\"\"\"Fails until the bug in {} is mended.\"\"\"\n\n{source}", note_path.name());
            let source = self.library.ports.runner.format(&self.bench.site(self.scratch), &path, &titled)?;
            let (first, details) = self.run(&path, &source, FIRST, Some(&seen))?;
            let Some(details) = details.filter(|_| !self.library.secrets().is_in(&source) || failure.module.is_none())
            else {
                continue;
            };
            let (again, _) = self.run(&path, &source, RERUNS[0], Some(&seen))?;
            let note = note::write(&context, &culprit, &details, &path, reply.as_ref());
            let text = self.library.secrets().redact(&note.to_string());
            let files = vec![FileChange::create(path.clone(), source), FileChange::create(note_path.clone(), text)];
            if let Some(change) = Change::reproduces(Patch { changes: files }, &[first, again]) {
                return Ok(Some(Reproduction { path, note: note::redacted(note, &self.library.secrets()), change }));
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
        let runs = match seen {
            Some(seen)
                if reason.is_none() && !note.contains(seen.trace.lines().last().unwrap_or(&seen.name).trim()) =>
            {
                vec![Verdict::Failed(format!("it fails with {}, and not as its note says", seen.name))]
            }
            Some(seen) => vec![first, self.run(path, source, RERUNS[0], Some(&seen))?.0],
            None => vec![first],
        };
        let redacted = |verdict| match verdict {
            Verdict::Failed(reason) => Verdict::Failed(self.library.secrets().redact(&reason)),
            other => other,
        };
        Ok(runs.into_iter().map(redacted).collect())
    }

    /// A test that fails without running the code shows no bug in it.
    fn reaches(&self, path: &RepoPath, source: &str, module: &RepoPath) -> Result<bool, Error> {
        self.scratch.put(path, Some(source))?;
        let (files, measured) = (vec![path.clone()], vec![module.clone()]);
        let request = RunRequest { files, measured, is_judged: true, limit: RUN_LIMIT, ..RunRequest::default() };
        let run = self.library.ports.runner.run(&self.bench.site(self.scratch), &request)?;
        self.scratch.put(path, None)?;
        Ok(run.reached_by.get(module).is_some_and(|tests| !tests.is_empty()))
    }

    /// The verdict on the file as a reproduction of `reason`, and its failure if that passed.
    fn run(
        &self,
        path: &RepoPath,
        source: &str,
        condition: Condition,
        reason: Option<&ErrorDetails>,
    ) -> Result<(Verdict, Option<ErrorDetails>), Error> {
        self.scratch.put(path, Some(source))?;
        let request = RunRequest {
            files: vec![path.clone()],
            is_judged: true,
            explains: true,
            condition,
            limit: RUN_LIMIT,
            ..RunRequest::default()
        };
        let (runner, site) = (self.library.ports.runner, self.bench.lenient_site(self.scratch));
        let run = Trial::new(runner, self.scratch, &site, path, path, 1, std::time::Instant::now() + RUN_LIMIT)
            .run(&request)?;
        self.scratch.put(path, None)?;
        let verdict = gates::reproduces(&run, reason);
        if let Verdict::Failed(why) = &verdict {
            tracing::info!("rejected {path} (reproduces): {}", self.library.secrets().redact(why));
        }
        let details = run.errors.into_iter().next().filter(|_| verdict == Verdict::Passed).map(|error| error.details);
        Ok((verdict, details))
    }

    /// Where the error arose, or else the project's function that the test called last.
    fn culprit(&self, failure: &Failure, details: &ErrorDetails, line: u32) -> Option<Found> {
        let library = self.library;
        if let Some(Frame { path, line, .. }) = details.frames.iter().rfind(|frame| !is_test_path(&frame.path)) {
            let file = library.file(library.survey.map.module(path)?);
            return file.facts.around(*line).cloned().map(|symbol| Found { symbol, file });
        }
        let facts = library.ports.parser.facts(&failure.source);
        let statements = facts.around(line)?.statements.iter().filter(|own| *own.lines.start() <= line);
        let used: Vec<&String> =
            statements.rev().flat_map(|own| &own.uses).chain(facts.symbols.iter().flat_map(|own| &own.uses)).collect();
        let asker = failure.module.or(library.survey.sources_of(&self.bench.member).first().copied())?;
        let resolve = |name: &String| {
            library
                .resolve_absolute(asker, &facts.imported_name(name)?)
                .filter(|found| !is_test_path(&found.file.module.path))
        };
        let mut classes: Vec<Found> =
            used.iter().filter_map(|name| resolve(name)).filter(|found| found.symbol.is_class()).collect();
        if let Some(file) = failure.module.map(|module| library.file(module)) {
            classes.extend(
                file.facts
                    .top_level()
                    .filter(|own| own.is_class())
                    .map(|own| Found { symbol: own.clone(), file: file.clone() }),
            );
        }
        let method = |name: &String| {
            classes.iter().filter(|_| head(name) != name).find_map(|class| library.member(class, tail(name)))
        };
        let is_function = |found: &Found| !found.symbol.statements.is_empty();
        let mut functions = used
            .iter()
            .filter_map(|name| resolve(name).filter(is_function).or_else(|| method(name).filter(is_function)));
        functions.next().or(classes.first().cloned())
    }

    /// With no answer, the trace alone must do.
    fn ask(&self, context: &Context, failure: &Failure, details: &ErrorDetails) -> Result<Option<Reply>, Error> {
        let Some(counsel) = self.counsel else { return Ok(None) };
        let feedback =
            ExecutionFeedback { result: RunResult::Fail, trace_excerpt: details.trace.clone(), ..Default::default() };
        let briefing =
            &PromptFeedback { feedback: Some(feedback), previous: failure.source.clone(), ..PromptFeedback::default() };
        match counsel.ask(Question {
            step: Step::ManualFix,
            context,
            briefing,
            temperature: None,
            deadline: self.deadline,
        }) {
            Ok(reply) => Ok(Some(reply)),
            Err(AskError::LlmError(_)) => Ok(None),
            Err(AskError::Fatal(error)) => Err(error),
        }
    }

    /// Without what follows the failure, and the plain checks that passed before it. Set-up stays, since the test
    /// might fail without it too, but would then never pass.
    fn cut_down(&self, source: &str, line: u32) -> String {
        let parser = self.library.ports.parser;
        let facts = parser.facts(source);
        let Some(test) = facts.around(line).filter(|own| own.is_test()) else { return source.to_owned() };
        let failing = test.statements.iter().find(|own| own.lines.contains(&line));
        let is_spare = |statement: &&crate::Statement| {
            // A method may change its object, so a check that calls one is set-up too.
            let calls_method = statement.uses.iter().any(|name| {
                name.contains('.')
                    && !tail(name).starts_with("assert")
                    && statement.source.contains(&format!("{name}("))
            });
            let is_check = statement.source.starts_with("assert ") || statement.source.starts_with("self.assert");
            *statement.lines.start() > line || (*statement.lines.end() < line && is_check && !calls_method)
        };
        let spare: Vec<_> = test.statements.iter().filter(|_| failing.is_some()).filter(is_spare).collect();
        let kept = (1..).zip(source.lines()).filter(|(number, _)| spare.iter().all(|own| !own.lines.contains(number)));
        let text: String = kept.map(|(_, line)| format!("{line}\n")).collect();
        parser.excerpt(&text, &test.name.replace('.', "::"), 0, &self.library.packages()).unwrap_or(text)
    }

    /// For the test and for its note.
    fn free_paths(&self, folder: &RepoPath, culprit: &Found, details: &ErrorDetails) -> (RepoPath, RepoPath) {
        let symptom = match details.name.as_str() {
            "AssertionError" => "wrong_result".to_owned(),
            "Failed" => "does_not_raise".to_owned(),
            name => snake_case(name),
        };
        let stem = format!("{}_{symptom}", snake_case(&culprit.symbol.name));
        let is_taken = |name: &str| self.library.survey.files.iter().any(|file| file.name() == name);
        let mut stems = (1..).map(|number| if number == 1 { stem.clone() } else { format!("{stem}_{number}") });
        let free = stems.find(|stem| !is_taken(&format!("test_bug_{stem}.py")) && !is_taken(&format!("bug_{stem}.md")));
        let stem = free.unwrap_or(stem.clone());
        (folder.child(&format!("test_bug_{stem}.py")), folder.child(&format!("bug_{stem}.md")))
    }
}
