//! `manual-fix`: the smallest test that shows a bug, and a note on it. The source is never changed.

mod note;
mod reproduce;

use std::time::{Duration, Instant};

use testcraft_domain::{
    Assistance, BugNote, Change, Covered, Delivery, FileChange, Module, Outcome, Patch, Phase, RepoPath, Suspicion,
    TestId, Verdict, is_test_path, snake_case,
};

pub(crate) use self::reproduce::{Failure, Reproducer, Reproduction};
use crate::bench::{SUITE_LIMIT, TestEnvironment};
use crate::context::SourceCache;
use crate::counsel::LlmSession;
use crate::deliver::Applier;
use crate::review::Reviewer;
use crate::survey::ProjectIndex;
use crate::{Assignment, Error, Guidance, Limit, Ports, ProposeError, RunRequest, Selection, Target, adoption};

/// The fixtures that a reproduction by the engine may use.
const FIXTURES: [&str; 3] = ["tmp_path", "monkeypatch", "capsys"];
const SEARCH_TIME: Duration = Duration::from_secs(12);

pub struct ManualFixRequest {
    /// Its one target is a failing test or its file; or a source file, for the bugs that the engine suspects in it.
    pub selection: Selection,
    /// Narrows a source file to the suspicion at this line.
    pub line: Option<u32>,
    pub guidance: Guidance,
    pub budget: Duration,
    pub is_dry_run: bool,
}

pub struct Shown {
    /// Each with the file of its failing test.
    pub bugs: Vec<(RepoPath, BugNote)>,
    pub assistance: Option<Assistance>,
    pub delivery: Delivery,
}

pub fn manual_fix(ports: &Ports, request: &ManualFixRequest) -> Result<Shown, Error> {
    let survey = ProjectIndex::take(ports)?;
    survey.expect_python("manual-fix", &request.selection.paths())?;
    let library = SourceCache::new(ports, &survey, &request.guidance.secrets);
    let counsel = LlmSession::new(&library, &request.guidance)?;
    let target = request.selection.targets.first().ok_or(Error::NothingTo("reproduce"))?;
    let file = survey.map.module(&target.path).ok_or_else(|| Error::NoSuchTest(target.path.to_string()))?;
    let is_test = is_test_path(&file.path)
        || library.file(file).facts.symbols.iter().any(|own| own.is_test()) && file.path.as_str().contains("test");
    let baseline = match is_test {
        true => {
            RunRequest { files: vec![file.path.clone()], explains: true, limit: SUITE_LIMIT, ..RunRequest::default() }
        }
        false => RunRequest { only: Some(Vec::new()), limit: SUITE_LIMIT, ..RunRequest::default() },
    };
    let modules = if is_test { survey.sources_of(&file.member) } else { vec![file] };
    let bench =
        TestEnvironment::prepare(ports, &survey, &file.member, &modules, &request.selection, baseline)?.ready()?;
    let (scratch, deadline) = (bench.scratch(ports)?, Instant::now() + request.budget);
    let reproducer = Reproducer {
        library: &library,
        guidance: &request.guidance,
        counsel: counsel.as_ref(),
        bench: &bench,
        scratch: &*scratch,
        deadline,
    };
    let failures =
        if is_test { vec![of_test(&library, &bench, target)?] } else { of_engine(&reproducer, file, request)? };
    let shown: Vec<Option<Reproduction>> =
        failures.iter().map(|failure| reproducer.reproduce(failure)).collect::<Result<_, _>>()?;
    let mut shown: Vec<Reproduction> = shown.into_iter().flatten().collect();
    shown.dedup_by(|a, b| a.path == b.path);
    let change =
        Change::joined(shown.iter().map(|own| &own.change)).ok_or_else(|| Error::NotReproduced(target.to_string()))?;
    let change = change.with(Patch { changes: Vec::from_iter(bench.bootstrap.clone().filter(|_| !is_test)) });
    Ok(Shown {
        delivery: Applier::new(ports).deliver("manual-fix", &change, request.is_dry_run)?,
        bugs: shown.into_iter().map(|own| (own.path, own.note)).collect(),
        assistance: counsel.as_ref().map(LlmSession::assistance),
    })
}

/// The verdicts on an edited test: it must still fail as `earlier` does, or without that, as its note says.
pub(crate) fn judge_edit(
    reviewer: Reviewer,
    test: &FileChange,
    earlier: Option<&str>,
    note: &str,
) -> Result<Vec<Verdict>, Error> {
    let Reviewer { ports, selection, guidance, budget, .. } = reviewer;
    let survey = ProjectIndex::take(ports)?;
    let library = &SourceCache::new(ports, &survey, &guidance.secrets);
    let member = &survey.map.module(&test.path).ok_or_else(|| Error::NoSuchTest(test.path.to_string()))?.member;
    let skipped = vec![TestId(test.path.to_string())];
    let baseline = RunRequest { only: Some(Vec::new()), skipped, limit: SUITE_LIMIT, ..RunRequest::default() };
    let bench =
        &TestEnvironment::prepare(ports, &survey, member, &survey.sources_of(member), selection, baseline)?.ready()?;
    let (scratch, deadline) = (&*bench.scratch(ports)?, Instant::now() + budget);
    let reproducer = Reproducer { library, guidance, counsel: None, bench, scratch, deadline };
    reproducer.still_fails(&test.path, test.after.as_deref().unwrap_or_default(), earlier, note)
}

/// The first failure of the named test.
fn of_test<'a>(library: &SourceCache, bench: &'a TestEnvironment, target: &Target) -> Result<Failure<'a>, Error> {
    let (run, name) = (&bench.baseline, target.to_string());
    let is_named =
        |id: &TestId| id.0.strip_prefix(&name).is_some_and(|rest| rest.is_empty() || rest.starts_with([':', '[']));
    if let Some(error) = run.uncollected.get(&target.path) {
        return Err(Error::NotATestFailure(format!("{} cannot be collected: {error}", target.path)));
    }
    let error = run.errors.iter().find(|error| is_named(&error.id)).ok_or_else(|| {
        match run.tests.iter().find(|test| is_named(&test.id)) {
            Some(test) if test.outcome == Outcome::Skipped => Error::DoesNotFail(format!("{name} is skipped")),
            Some(_) => Error::DoesNotFail(format!("{name} passes")),
            None if bench.crashers.iter().any(is_named) => Error::NotATestFailure(format!("{name} ends the process")),
            None => Error::NoSuchTest(name.clone()),
        }
    })?;
    if matches!(error.phase, Phase::Setup | Phase::Teardown)
        && error.details.frames.iter().all(|frame| is_test_path(&frame.path))
    {
        return Err(Error::NotATestFailure(format!("{} fails in a fixture: {}", error.id, error.details.name)));
    }
    let (text, row) = (library.ports.text(&target.path)?, run.result(&error.id).map_or(0, |test| test.row));
    let source = library.ports.parser.excerpt(&text, error.id.function(), row, &library.packages());
    let source = source.ok_or(Error::NotReproduced(name))?;
    Ok(Failure { source, folder: target.path.parent(), error: Some(error), module: None })
}

/// Searches the module as `generate` would, for the calls that end in an accident.
fn of_engine<'a>(
    reproducer: &Reproducer,
    module: &'a Module,
    request: &ManualFixRequest,
) -> Result<Vec<Failure<'a>>, Error> {
    let Reproducer { library, bench, scratch, .. } = *reproducer;
    let subject = library.survey.only_subject(library.ports, &request.selection)?;
    let engine = library.ports.proposer.ok_or(Error::NeedsEngine)?;
    let proposed = bench.with_placeholder(scratch, |placeholder| {
        engine.propose(&Assignment {
            site: &bench.site(scratch),
            scratch,
            module,
            placeholder,
            symbols: &subject.symbols,
            covered: &Covered::default(),
            taken_names: &[],
            seed: request.guidance.seed,
            limit: Limit::Until(Instant::now() + SEARCH_TIME.min(request.budget)),
            lanes: 2,
        })
    })?;
    let mut suspicions = match proposed {
        Ok(proposal) => proposal.findings().suspicions,
        Err(ProposeError::ModuleError(obstacle)) => {
            return Err(Error::Blocked(module.path.clone(), Box::new(obstacle)));
        }
        Err(ProposeError::Fatal(error)) => return Err(error),
    };
    // A test that never ends would stop the user's whole suite.
    suspicions
        .retain(|own| own.symptom.starts_with("raises") && request.line.is_none_or(|line| own.place.line == line));
    if suspicions.is_empty() {
        return Err(Error::DoesNotFail(format!(
            "the engine finds no call that ends in an accident in {}",
            subject.as_argument()
        )));
    }
    let failure = |suspicion: &Suspicion| {
        let adopted = adoption::adopt(
            library,
            &library.file(module),
            &test_of(library, module, suspicion),
            "",
            &[],
            &bench.test_names(),
        );
        let source = adopted.proposal.draft(&Default::default()).source;
        Failure { source, folder: bench.test_folder.clone(), error: None, module: Some(module) }
    };
    Ok(suspicions.iter().map(failure).collect())
}

fn test_of(library: &SourceCache, module: &Module, suspicion: &Suspicion) -> String {
    let one_line = library.ports.parser.facts(&format!("def test():\n    {}\n", suspicion.reproduction));
    let mut statements: Vec<String> =
        one_line.symbols.iter().flat_map(|test| &test.statements).map(|own| own.source.clone()).collect();
    let call = statements.pop().unwrap_or_default();
    let fixtures: Vec<&str> = FIXTURES.into_iter().filter(|name| suspicion.reproduction.contains(name)).collect();
    let function = library.file(module).facts.around(suspicion.place.line).map(|own| snake_case(&own.name));
    let error = suspicion.symptom.trim_start_matches("raises ");
    format!(
        "def test_{}_does_not_raise_{}({}):\n{}    # A result would do, and so would a deliberate refusal.\n    with contextlib.suppress(ValueError):\n        {call}\n",
        function.unwrap_or("call".into()),
        snake_case(error),
        fixtures.join(", "),
        statements.iter().map(|statement| format!("    {statement}\n")).collect::<String>(),
    )
}
