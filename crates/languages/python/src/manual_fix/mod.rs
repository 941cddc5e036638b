//! `manual-fix`: writes the smallest test that reproduces a bug, and a note on it. The source is never changed.

mod note;
mod reproduce;

use std::time::{Duration, Instant};

use testcraft_application::pipeline::applier::Applier;
use testcraft_application::pipeline::environment::SUITE_LIMIT;
use testcraft_application::review::Reviewer;
use testcraft_application::{Error, Guidance, Limit, ProposeError, RunRequest, Selection, Target};
use testcraft_conventions::is_test_path;
use testcraft_domain::{
    Assistance, BugNote, Change, Covered, Delivery, FileChange, Module, Outcome, Patch, Phase, RepoPath, Suspicion,
    TestId, Verdict, snake_case,
};
use testcraft_parser::python;

pub(crate) use self::reproduce::{Failure, Reproducer, Reproduction};
use crate::error::CommandError;
use crate::project::Existing;
use crate::project::PLACEHOLDER_NAME;
use crate::prompt::Prompter;
use crate::source_cache::SourceCache;
use crate::{Assignment, PythonPorts, PythonProject, adoption, subjects};

/// The fixtures that a reproduction by the engine may use.
const FIXTURES: [&str; 3] = ["tmp_path", "monkeypatch", "capsys"];
const SEARCH_TIME: Duration = Duration::from_secs(12);

/// The failure that `manual-fix` should reproduce, and the limits of the run.
pub struct ManualFixRequest {
    /// It has one target: a failing test, a test file, or a source file in which the engine looks for bugs.
    pub selection: Selection,
    /// Selects the suspected bug at this line of a source file.
    pub line: Option<u32>,
    pub guidance: Guidance,
    pub budget: Duration,
    pub is_dry_run: bool,
}

/// The bugs that were reproduced, and what became of their files.
pub struct ReproducedBugs {
    /// Each bug's note, with the path of its failing test.
    pub bugs: Vec<(RepoPath, BugNote)>,
    pub assistance: Option<Assistance>,
    pub delivery: Delivery,
}

pub fn manual_fix(ports: &PythonPorts, request: &ManualFixRequest) -> Result<ReproducedBugs, Error> {
    let index = subjects::python_index(ports, "manual-fix", &request.selection.paths())?;
    let cache = SourceCache::new(ports, &index, &request.guidance.secrets);
    let llm = Prompter::new(&cache, &request.guidance)?;
    let target = request.selection.targets.first().ok_or(Error::NothingTo("reproduce"))?;
    let file = index.map.module(&target.path).ok_or_else(|| CommandError::NoSuchTest(target.path.to_string()))?;
    let is_test = is_test_path(&file.path)
        || cache.file(file).facts.symbols.iter().any(|symbol| symbol.is_test()) && file.path.as_str().contains("test");
    let whole = RunRequest { limit: SUITE_LIMIT, ..RunRequest::default() };
    let baseline = match is_test {
        true => RunRequest { files: vec![file.path.clone()], explains: true, ..whole },
        false => RunRequest { only: Some(Vec::new()), ..whole },
    };
    let modules = if is_test { subjects::sources_of(&index, &file.member) } else { vec![file] };
    let project =
        &PythonProject::prepare(ports, &index, &file.member, &modules, &request.selection, Existing::Given(baseline))?;
    project.check()?;
    let (copy, deadline) = (&project.copy(ports)?, Instant::now() + request.budget);
    let reproducer =
        Reproducer { cache: &cache, guidance: &request.guidance, llm: llm.as_ref(), project, copy, deadline };
    let failures =
        if is_test { vec![of_test(&cache, project, target)?] } else { of_engine(&reproducer, file, request)? };
    let shown = failures.iter().filter_map(|failure| reproducer.reproduce(failure).transpose());
    let mut shown: Vec<Reproduction> = shown.collect::<Result<_, _>>()?;
    shown.dedup_by(|a, b| a.path == b.path);
    let change = Change::joined(shown.iter().map(|reproduction| &reproduction.change))
        .ok_or_else(|| CommandError::NotReproduced(target.to_string()))?;
    let change = change.with(Patch { changes: Vec::from_iter(project.bootstrap.clone().filter(|_| !is_test)) });
    Ok(ReproducedBugs {
        delivery: Applier::new(ports).deliver("manual-fix", &change, request.is_dry_run)?,
        bugs: shown.into_iter().map(|reproduction| (reproduction.path, reproduction.note)).collect(),
        assistance: llm.as_ref().map(|llm| llm.assistance()),
    })
}

/// Judges an edited test. It must still fail as `earlier` does or, if there is no earlier version, as its note says.
pub(crate) fn judge_edit(
    ports: &PythonPorts,
    reviewer: Reviewer,
    test: &FileChange,
    earlier: Option<&str>,
    note: &str,
) -> Result<Vec<Verdict>, Error> {
    let Reviewer { selection, guidance, budget, .. } = reviewer;
    let index = ports.parser.index(ports)?;
    let cache = &SourceCache::new(ports, &index, &guidance.secrets);
    let member = &index.map.module(&test.path).ok_or_else(|| CommandError::NoSuchTest(test.path.to_string()))?.member;
    let skipped = vec![TestId(test.path.to_string())];
    let baseline = RunRequest { only: Some(Vec::new()), skipped, limit: SUITE_LIMIT, ..RunRequest::default() };
    let project = &PythonProject::prepare(
        ports,
        &index,
        member,
        &subjects::sources_of(&index, member),
        selection,
        Existing::Given(baseline),
    )?;
    project.check()?;
    let (copy, deadline) = (&project.copy(ports)?, Instant::now() + budget);
    let reproducer = Reproducer { cache, guidance, llm: None, project, copy, deadline };
    reproducer.still_fails(&test.path, test.after.as_deref().unwrap_or_default(), earlier, note)
}

/// Returns the first failure of the named test.
fn of_test<'a>(cache: &SourceCache, project: &'a PythonProject<'a>, target: &Target) -> Result<Failure<'a>, Error> {
    let (run, name) = (&project.baseline, target.to_string());
    let is_named =
        |id: &TestId| id.0.strip_prefix(&name).is_some_and(|rest| rest.is_empty() || rest.starts_with([':', '[']));
    if let Some(error) = run.uncollected.get(&target.path) {
        return Err(CommandError::NotATestFailure(format!("{} cannot be collected: {error}", target.path)).into());
    }
    let error = run.errors.iter().find(|error| is_named(&error.id)).ok_or_else(|| {
        match run.tests.iter().find(|test| is_named(&test.id)) {
            Some(test) if test.outcome == Outcome::Skipped => CommandError::DoesNotFail(format!("{name} is skipped")),
            Some(_) => CommandError::DoesNotFail(format!("{name} passes")),
            None if project.crashers.iter().any(is_named) => {
                CommandError::NotATestFailure(format!("{name} ends the process"))
            }
            None => CommandError::NoSuchTest(name.clone()),
        }
    })?;
    if matches!(error.phase, Phase::Setup | Phase::Teardown)
        && error.details.frames.iter().all(|frame| is_test_path(&frame.path))
    {
        let reason = format!("{} fails in a fixture: {}", error.id, error.details.name);
        return Err(CommandError::NotATestFailure(reason).into());
    }
    let (text, row) = (cache.ports.text(&target.path)?, run.result(&error.id).map_or(0, |test| test.row));
    let source = python::excerpt(&text, error.id.function(), row, &cache.packages());
    let source = source.ok_or(CommandError::NotReproduced(name))?;
    Ok(Failure { source, folder: target.path.parent(), error: Some(error), module: None })
}

/// Searches the module as `generate` would, for calls that raise an unintended exception.
fn of_engine<'a>(
    reproducer: &Reproducer,
    module: &'a Module,
    request: &ManualFixRequest,
) -> Result<Vec<Failure<'a>>, Error> {
    let Reproducer { cache, project, copy, .. } = *reproducer;
    let subject = subjects::only_subject(cache.index, &cache.ports, &request.selection)?;
    let engine = cache.ports.engine.ok_or(CommandError::NeedsEngine)?;
    let proposed = project.with_placeholder(copy, |placeholder| {
        engine.propose(&Assignment {
            copy,
            module,
            placeholder,
            symbols: &subject.symbols,
            covered: &Covered::default(),
            taken_names: &[],
            examples: &[],
            seed: request.guidance.seed,
            limit: Limit::Until(Instant::now() + SEARCH_TIME.min(request.budget)),
            for_application: None,
            api: None,
            lanes: 2,
        })
    })?;
    let mut suspicions = match proposed {
        Ok(proposal) => proposal.findings().suspicions,
        Err(ProposeError::ModuleError(error)) => return Err(Error::Blocked(module.path.clone(), Box::new(error))),
        Err(ProposeError::Fatal(error)) => return Err(error),
    };
    // Keep only exceptions, since a test that hangs would block the user's whole suite.
    suspicions.retain(|suspicion| {
        suspicion.symptom.starts_with("raises") && request.line.is_none_or(|line| suspicion.place.line == line)
    });
    if suspicions.is_empty() {
        let reason =
            format!("the engine finds no call that raises an unintended exception in {}", subject.as_argument());
        return Err(CommandError::DoesNotFail(reason).into());
    }
    let failure = |suspicion: &Suspicion| {
        let code = test_of(cache, module, suspicion);
        let source = adoption::standalone(cache, &cache.file(module), &code, &project.test_names()).source;
        let folder = project.folder_for(module).clone();
        let source = project.style_for(module, "").file(&cache.ports, &folder.child(PLACEHOLDER_NAME), source);
        Failure { source, folder, error: None, module: Some(module) }
    };
    Ok(suspicions.iter().map(failure).collect())
}

fn test_of(cache: &SourceCache, module: &Module, suspicion: &Suspicion) -> String {
    let one_line = python::facts(&format!("def test():\n    {}\n", suspicion.reproduction));
    let mut statements: Vec<String> =
        one_line.symbols.iter().flat_map(|test| &test.statements).map(|statement| statement.source.clone()).collect();
    let call = statements.pop().unwrap_or_default();
    let fixtures: Vec<&str> = FIXTURES.into_iter().filter(|name| suspicion.reproduction.contains(name)).collect();
    let function = cache.file(module).facts.around(suspicion.place.line).map(|symbol| snake_case(&symbol.name));
    let error = suspicion.symptom.trim_start_matches("raises ");
    format!(
        "def test_{}_does_not_raise_{}({}):\n{}    # A result would do, and so would a deliberate refusal.\n    with contextlib.suppress(ValueError):\n        {call}\n",
        function.unwrap_or("call".into()),
        snake_case(error),
        fixtures.join(", "),
        statements.iter().map(|statement| format!("    {statement}\n")).collect::<String>(),
    )
}
