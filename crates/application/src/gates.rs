//! The gates: plain functions from evidence to verdicts, the same for every proposer.

use testcraft_domain::{
    Covered, Ending, ErrorDetails, ErrorKind, FaultTrial, Gate, ImportMap, Judgement, Module, Outcome, RepoPath,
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
    let relative = ports.parser.skim_imports(&source).into_iter().filter(|name| name.starts_with('.'));
    let leaves_its_package =
        |name: &String| name.len() - name.trim_start_matches('.').len() >= file.import.split('.').count();
    outline.has_relative_import &=
        relative.into_iter().any(|name| is_source(&file.absolute(&name)) || leaves_its_package(&name));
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
        Outcome::Skipped => Some("it is skipped".into()),
        Outcome::Failed => Some(result.error.as_ref().map_or("it fails".into(), ToString::to_string)),
    })
}

/// `reruns` are fresh processes under other conditions; the fault trial adds a run of the test alone.
pub(crate) fn stable(id: &TestId, reruns: &[TestRun], faults: &FaultTrial) -> Verdict {
    match faults.alone.get(id) {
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
        Some(_) if reruns.iter().all(|run| run.result(id).is_some_and(TestResult::is_clean)) => Verdict::Passed,
        _ => Verdict::NotMeasured,
    }
}

/// Some change to the module's behaviour makes the test's own check fail.
pub(crate) fn real_assertion(id: &TestId, faults: &FaultTrial) -> Verdict {
    match faults.catches.get(id) {
        Some(catches) if catches.iter().any(|catch| catch.by_assertion) => Verdict::Passed,
        _ if faults.tried.contains(id) => Verdict::Failed("no fault in the module makes its assertions fail".into()),
        _ => Verdict::NotMeasured,
    }
}

/// The test adds a line, a branch or a caught fault to `covered`, which then includes them.
pub(crate) fn adds_value(id: &TestId, run: &TestRun, faults: &FaultTrial, covered: &mut Covered) -> Verdict {
    let Some(executed) = run.executed.get(id) else { return Verdict::NotMeasured };
    let mut adds = covered.coverage.cover(&executed.lines, &executed.branches);
    for catch in faults.catches.get(id).into_iter().flatten() {
        adds |= covered.settled_faults.insert(catch.fault);
    }
    Verdict::unless((!adds).then(|| "it covers and catches nothing that other tests do not".into()))
}

#[cfg(test)]
mod tests {
    use testcraft_domain::{Alone, Catch, Executed};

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
        assert_eq!(skipped, Some((Gate::Passes, Verdict::Failed("it is skipped".into()))));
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
    fn missing_coverage_is_not_measured() {
        let (mut run, mut covered) = (TestRun::default(), Covered::default());
        covered.coverage.missing_lines.insert(3);
        assert_eq!(adds_value(&id(), &run, &FaultTrial::default(), &mut covered), Verdict::NotMeasured);
        run.executed.insert(id(), Executed { lines: vec![3], branches: vec![] });
        assert_eq!(adds_value(&id(), &run, &FaultTrial::default(), &mut covered), Verdict::Passed);
        assert!(matches!(adds_value(&id(), &run, &FaultTrial::default(), &mut covered), Verdict::Failed(_)));
    }

    #[test]
    fn a_fault_that_merely_crashes_proves_no_assertion() {
        let mut faults = FaultTrial::default();
        faults.catches.insert(id(), vec![Catch { fault: 0, by_assertion: false }]);
        assert_eq!(real_assertion(&id(), &faults), Verdict::NotMeasured);
        faults.tried.insert(id());
        assert!(matches!(real_assertion(&id(), &faults), Verdict::Failed(_)));
    }

    #[test]
    fn a_rerun_that_never_reached_the_test_proves_no_stability() {
        let mut faults = FaultTrial::default();
        faults.alone.insert(id(), Alone { passes: true, needs_set_order: false });
        let passed = TestRun { tests: vec![result(Outcome::Passed)], ..TestRun::default() };
        assert_eq!(stable(&id(), std::slice::from_ref(&passed), &faults), Verdict::Passed);
        assert_eq!(stable(&id(), &[passed, TestRun::default()], &faults), Verdict::NotMeasured);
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
