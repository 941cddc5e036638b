//! The gates: plain functions from evidence to verdicts, the same for every proposer.

use testcraft_domain::{
    Covered, Ending, ErrorDetails, ErrorKind, Gate, ImportMap, Judgement, Module, MutantTrial, Outcome, RepoPath,
    TestId, TestResult, TestRun, Verdict, Violation, is_test_path,
};

use crate::{Error, ImportPolicy, Outline, Ports};

/// The target is imported by its canonical name, and no project code by any other.
pub(crate) fn canonical_import(file: &Outline, target: &Module, map: &ImportMap, policy: ImportPolicy) -> Verdict {
    let position = file.imports.iter().position(|name| *name == target.import);
    Verdict::unless(stray_import(file, map, policy).or(match position {
        None => Some(format!("it does not import {}", target.import)),
        // `from package import module` counts as two names.
        Some(2..) if policy.target_first => Some(format!("its first import is not {}", target.import)),
        Some(_) => None,
    }))
}

/// For a file that may test any of `sources`, and may import its own helpers as it likes.
pub(crate) fn imports_of_any_test(
    ports: &Ports,
    file: &Module,
    sources: &[&Module],
    map: &ImportMap,
    policy: ImportPolicy,
) -> Result<Verdict, Error> {
    let source = ports.text(&file.path)?;
    let mut outline = match ports.parser.outline(source.as_bytes()) {
        Ok(outline) => outline,
        Err(obstacle) => return Ok(Verdict::Failed(obstacle.to_string())),
    };
    let is_source = |name: &String| sources.iter().any(|module| module.import == *name);
    let mut relative = ports.parser.skim_imports(&source).into_iter().filter(|name| name.starts_with('.'));
    // Within its own package, a relative import loads a module under its canonical name.
    let leaves_its_package =
        |name: &String| name.len() - name.trim_start_matches('.').len() >= file.import.split('.').count();
    outline.has_relative_import &= relative.any(|name| leaves_its_package(&name));
    let is_late = policy.target_first && !outline.imports.iter().take(2).any(is_source);
    Ok(Verdict::unless(
        stray_import(&outline, map, policy)
            .or(is_late.then(|| "its first import is not of the code under test".into())),
    ))
}

pub(crate) fn stray_import(file: &Outline, map: &ImportMap, policy: ImportPolicy) -> Option<String> {
    let is_canonical = |name: &str| map.modules.iter().any(|module| module.import == name);
    let is_alias_of = |name: &str, module: &Module| {
        let above = name.strip_suffix(module.import.as_str()).and_then(|prefix| prefix.strip_suffix('.'));
        above.is_some_and(|prefix| format!("/{}", module.root).ends_with(&format!("/{}", prefix.replace('.', "/"))))
    };
    let is_alias = |name: &&String| {
        !is_canonical(name) && map.modules.iter().any(|m| !is_test_path(&m.path) && is_alias_of(name, m))
    };
    if file.has_relative_import {
        Some("it has a relative import".into())
    } else if file.edits_sys_path {
        Some("it edits sys.path".into())
    } else {
        file.imports
            .iter()
            .find(is_alias)
            .filter(|_| !policy.allows_src_prefix)
            .map(|alias| format!("it imports project code as {alias}"))
    }
}

/// Some test of the file fails, each that does so fails for `reason`, and none does what it may not.
pub(crate) fn reproduces(run: &TestRun, reason: Option<&ErrorDetails>) -> Verdict {
    let origin = |own: &ErrorDetails| own.frames.iter().rfind(|frame| !is_test_path(&frame.path)).cloned();
    let is_the_same = |own: &ErrorDetails, reason: &ErrorDetails| {
        let shares_a_value = |(left, right): &(String, String)| {
            own.compared.iter().any(|(a, b)| [a, b] == [left, right] || [b, a] == [left, right])
        };
        own.name == reason.name && origin(own) == origin(reason) && reason.compared.as_ref().is_none_or(shares_a_value)
    };
    let other = run.errors.iter().find(|error| reason.is_some_and(|reason| !is_the_same(&error.details, reason)));
    let blocked = run.tests.iter().find_map(|test| test.violation.as_ref().or(run.import_violation.as_ref()));
    match (other, blocked) {
        _ if run.ending != Ending::Finished => Verdict::NotMeasured,
        (_, Some(violation)) => Verdict::Failed(format!("it {}", violation.what)),
        (Some(error), _) => {
            Verdict::Failed(format!("it fails with another {}: {}", error.details.name, error.details.message))
        }
        _ => Verdict::unless(run.with_outcome(Outcome::Failed).next().is_none().then(|| "it does not fail".into())),
    }
}

/// Compiles, passes and stays contained, from the first run of the file.
pub(crate) fn first_run(judgement: &mut Judgement, file: &RepoPath, result: Option<&TestResult>, run: &TestRun) {
    if let Some(error) = run.uncollected.get(file) {
        let gate = if error.kind == ErrorKind::Syntax { Gate::Compiles } else { Gate::Passes };
        return judgement.record(gate, Verdict::Failed(error.to_string()));
    }
    if !run.strays.is_empty() {
        let reason = format!("{} came from the repository, not from the scratch copy", run.strays.join(", "));
        return judgement.record(Gate::CanonicalImport, Verdict::Failed(reason));
    }
    let Some(result) = result else {
        if run.ending == Ending::Finished {
            judgement.record(Gate::Collected, Verdict::Failed("pytest does not collect it".into()));
        }
        return;
    };
    let misdeed = misdeed(result, run.import_violation.as_ref());
    judgement.record(Gate::Compiles, Verdict::Passed);
    // What the sandbox stopped makes the test fail too, but is the truer reason.
    judgement.record(Gate::Passes, if misdeed.is_some() { Verdict::NotMeasured } else { passes(result) });
    judgement.record(Gate::Contained, Verdict::unless(misdeed));
}

/// What the test tried that is blocked, or its file did on import, or else what it left behind.
fn misdeed(result: &TestResult, on_import: Option<&Violation>) -> Option<String> {
    let blocked = result.violation.as_ref().or(on_import).map(|violation| &violation.what);
    blocked.or(result.leftover.as_ref()).map(|what| format!("it {what}"))
}

pub(crate) fn passes(result: &TestResult) -> Verdict {
    Verdict::unless(match result.outcome {
        Outcome::Passed => misdeed(result, None),
        Outcome::Skipped => Some("it is skipped, or expected to fail".into()),
        Outcome::Failed => Some(result.error.as_ref().map_or("it fails".into(), ToString::to_string)),
    })
}

/// `reruns` are fresh processes under other conditions; the mutant trial adds a run of the test alone.
pub(crate) fn stable(id: &TestId, reruns: &[TestRun], mutants: &MutantTrial) -> Verdict {
    let is_clean_in = |run: &TestRun| {
        if run.ending == Ending::Finished { run.result_or_its_table(id) } else { run.result(id) }
            .is_some_and(TestResult::is_clean)
    };
    match mutants.alone.get(id) {
        Some(alone) if !alone.passes => Verdict::Failed("it fails when run alone".into()),
        Some(alone) if alone.needs_set_order => Verdict::Failed("it depends on the order of a set".into()),
        _ if let Some(violation) = reruns.iter().find_map(|run| run.import_violation.as_ref()) => {
            Verdict::Failed(format!("on another machine, importing its file {}", violation.what))
        }
        _ if let Some(error) =
            reruns.iter().find_map(|run| run.uncollected.values().next().or(run.startup_error())) =>
        {
            Verdict::Failed(format!("on another machine or with other local settings, it cannot start: {error}"))
        }
        Some(_) if reruns.iter().all(is_clean_in) => Verdict::Passed,
        _ => Verdict::NotMeasured,
    }
}

/// Some change to the module's behaviour makes the test's own check fail, and what it checks is no hidden bug.
pub(crate) fn real_assertion(id: &TestId, mutants: &MutantTrial) -> Verdict {
    match (mutants.alone.get(id).and_then(|alone| alone.hides.as_ref()), mutants.asserts.get(id)) {
        (Some(error), _) => Verdict::Failed(format!("it records a suspected bug that a handler hides: {error}")),
        (None, Some(true)) => Verdict::Passed,
        (None, Some(false)) => Verdict::Failed("no mutant in the module makes its assertions fail".into()),
        (None, None) => Verdict::NotMeasured,
    }
}

/// The test adds a line or a branch of `target`, or a killed mutant, to `covered`, which then includes them.
pub(crate) fn adds_value(
    id: &TestId,
    target: &RepoPath,
    run: &TestRun,
    mutants: &MutantTrial,
    covered: &mut Covered,
) -> Verdict {
    if !run.coverage.contains_key(target) {
        return Verdict::NotMeasured;
    }
    let mut adds = run.executed_by(id, target).is_some_and(|ran| covered.coverage.cover(&ran.lines, &ran.branches));
    mutants.killed_by(id).for_each(|mutant| adds |= covered.settled_mutants.insert(mutant));
    match adds {
        true => Verdict::Passed,
        false
            if !mutants.tried.contains(id)
                || mutants.reached_by(id).any(|mutant| mutants.pending.contains(&mutant)) =>
        {
            Verdict::NotMeasured
        }
        false if mutants.reached_by(id).any(|mutant| covered.unknown_mutants.contains(&mutant)) => Verdict::Failed(
            "it covers nothing new, and the existing tests could not be tried against its mutants in time".into(),
        ),
        false => adds_nothing_to(&[]),
    }
}

/// `others` are the tests that supersede it, if they are known.
pub(crate) fn adds_nothing_to(others: &[TestId]) -> Verdict {
    let who = match others {
        [] => "other tests do".to_owned(),
        [only] => format!("{only} does"),
        [first, second] => format!("{first} and {second} do"),
        [first, second, rest @ ..] => format!("{first}, {second} and {} more do", rest.len()),
    };
    Verdict::Failed(format!("it covers and kills nothing that {who} not"))
}

#[cfg(test)]
mod tests {
    use testcraft_domain::{Alone, Executed, PythonError};

    use super::*;

    fn id() -> TestId {
        TestId("tests/test_a.py::test_a".into())
    }

    fn result(outcome: Outcome) -> TestResult {
        TestResult {
            id: id(),
            variant: id(),
            row: 0,
            outcome,
            error: None,
            seconds: 0.0,
            violation: None,
            leftover: None,
        }
    }

    fn first_obstacle(result: Option<TestResult>, run: &TestRun) -> Option<(Gate, Verdict)> {
        let mut judgement = Judgement::default();
        judgement.record(Gate::CanonicalImport, Verdict::Passed);
        first_run(&mut judgement, &RepoPath::new("tests/test_a.py").unwrap(), result.as_ref(), run);
        judgement.obstacle(Gate::Contained).map(|(gate, verdict)| (gate, verdict.clone()))
    }

    #[test]
    fn only_a_pass_satisfies_the_first_run() {
        let finished = TestRun { ending: Ending::Finished, ..TestRun::default() };
        let crashed = TestRun { ending: Ending::Crashed("other".into()), ..TestRun::default() };
        assert_eq!(first_obstacle(Some(result(Outcome::Passed)), &finished), None);
        let skipped = first_obstacle(Some(result(Outcome::Skipped)), &finished);
        assert_eq!(skipped, Some((Gate::Passes, Verdict::Failed("it is skipped, or expected to fail".into()))));
        assert_eq!(first_obstacle(None, &finished), Some((Gate::Compiles, Verdict::NotMeasured)));
        assert_eq!(first_obstacle(None, &crashed), Some((Gate::Compiles, Verdict::NotMeasured)));
    }

    #[test]
    fn a_pass_that_tried_something_blocked_is_refused() {
        let violation = Some(Violation { what: "uses the network".into(), allow: None, place: None });
        let verdict = first_obstacle(Some(TestResult { violation, ..result(Outcome::Passed) }), &TestRun::default());
        assert_eq!(verdict, Some((Gate::Contained, Verdict::Failed("it uses the network".into()))));
    }

    #[test]
    fn a_test_is_redundant_only_once_it_has_met_every_mutant_that_it_reaches() {
        let target = RepoPath::new("a.py").unwrap();
        let (mut run, mut mutants, mut covered) = (TestRun::default(), MutantTrial::default(), Covered::default());
        covered.coverage.missing_lines.insert(3);
        assert_eq!(adds_value(&id(), &target, &run, &mutants, &mut covered), Verdict::NotMeasured);
        run.coverage.insert(target.clone(), Default::default());
        run.executed.insert(id(), [(target.clone(), Executed { lines: vec![3], branches: vec![] })].into());
        assert_eq!(adds_value(&id(), &target, &run, &mutants, &mut covered), Verdict::Passed);
        assert_eq!(adds_value(&id(), &target, &run, &mutants, &mut covered), Verdict::NotMeasured);
        mutants.tried.insert(id());
        mutants.pending.insert(7);
        assert_eq!(adds_value(&id(), &target, &run, &mutants, &mut covered), adds_nothing_to(&[]));
        mutants.alone.insert(id(), Alone { reached: [7].into(), ..Alone::default() });
        assert_eq!(adds_value(&id(), &target, &run, &mutants, &mut covered), Verdict::NotMeasured);
    }

    #[test]
    fn neither_a_crash_nor_a_hidden_bug_makes_a_real_assertion() {
        let mut mutants = MutantTrial::default();
        mutants.kills.insert(id(), [0].into());
        assert_eq!(real_assertion(&id(), &mutants), Verdict::NotMeasured);
        mutants.asserts.insert(id(), false);
        assert!(matches!(real_assertion(&id(), &mutants), Verdict::Failed(_)));
        mutants.asserts.insert(id(), true);
        assert_eq!(real_assertion(&id(), &mutants), Verdict::Passed);
        mutants.alone.insert(id(), Alone { hides: Some(PythonError::from_output("typo".into())), ..Alone::default() });
        assert!(real_assertion(&id(), &mutants).reason().ends_with("hides: typo"));
    }

    #[test]
    fn a_rerun_that_never_reached_the_test_proves_no_stability() {
        let mut mutants = MutantTrial::default();
        mutants.alone.insert(id(), Alone { passes: true, ..Alone::default() });
        let passed = TestRun { tests: vec![result(Outcome::Passed)], ..TestRun::default() };
        assert_eq!(stable(&id(), std::slice::from_ref(&passed), &mutants), Verdict::Passed);
        assert_eq!(stable(&id(), &[passed, TestRun::default()], &mutants), Verdict::NotMeasured);
    }

    #[test]
    fn project_code_is_imported_by_its_canonical_name_alone() {
        let files = ["src/shop/__init__.py", "src/shop/cart.py"].map(|path| RepoPath::new(path).unwrap());
        let map = ImportMap::new(&files, &[], &|_| Vec::new());
        let verdict = |imports: &[&str], has_relative_import| {
            let imports = imports.iter().map(ToString::to_string).collect();
            canonical_import(
                &Outline { imports, has_relative_import, ..Outline::default() },
                &map.modules[1],
                &map,
                ImportPolicy::default(),
            )
        };
        assert_eq!(verdict(&["pytest", "shop", "shop.cart"], false), Verdict::Passed);
        assert_eq!(
            verdict(&["shop.cart", "src.shop"], false),
            Verdict::Failed("it imports project code as src.shop".into())
        );
        assert_eq!(verdict(&["shop"], false), Verdict::Failed("it does not import shop.cart".into()));
        assert_eq!(verdict(&["shop.cart"], true), Verdict::Failed("it has a relative import".into()));
    }
}
