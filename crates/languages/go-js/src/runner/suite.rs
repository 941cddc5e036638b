//! Runs a project's whole suite with its own command, on the source as the user has it.

use testcraft_application::{Error, ProjectCopy, RunRequest};
use testcraft_conventions::go_module;
use testcraft_domain::{Ending, QaTest, TestId, TestResult, TestRun};
use testcraft_runners::{RunOptions, RunOutput};

use super::{GoJsRunner, TaggedFile, combined, error_from};

/// The run, and the tool that is not installed, if one is not.
pub(super) fn run(
    runner: &GoJsRunner,
    copy: &ProjectCopy,
    request: &RunRequest,
) -> Result<(TestRun, Option<String>), Error> {
    let run = || runner.tools.run(copy, runner.package.runner, &request.files, &RunOptions::within(request.limit));
    let logged = without_tests(runner, copy, &request.skipped, run)?;
    let result = |test: &QaTest| combined(copy, &TestId(test.id.clone()), [test], &logged, |_| false);
    let mut tests = Vec::from_iter(logged.run.tests.iter().filter_map(result));
    for path in &request.watched {
        let file = TaggedFile::read(runner, copy, path, None)?;
        tests.extend(if runner.is_go() { go_results(&file, &logged)? } else { table_results(&file, &logged) });
    }
    let ending = match logged.run.lacks.as_ref().or(logged.run.problem.as_ref()) {
        _ if logged.ran_out_of_time => Ending::OutOfTime,
        Some(problem) => Ending::Broken(error_from(copy, problem)),
        None => Ending::Finished,
    };
    Ok((TestRun { ending, tests, ..TestRun::default() }, logged.run.lacks))
}

/// Does `work` while these files and Go functions do not run.
///
/// A Go test is renamed and not removed, since other files may need its helpers and its file needs its imports.
pub(super) fn without_tests<R>(
    runner: &GoJsRunner,
    copy: &ProjectCopy,
    skipped: &[TestId],
    work: impl FnOnce() -> Result<R, Error>,
) -> Result<R, Error> {
    let mut originals = Vec::new();
    for path in TestId::files_of(skipped) {
        let (file, whole) = (TaggedFile::read(runner, copy, &path, None)?, TestId(path.to_string()));
        let units = file.parsed.units.iter().zip(&file.ids);
        let units =
            units.filter(|(unit, id)| skipped.contains(&whole) || unit.name == unit.function && skipped.contains(id));
        let rename = |text: String, function: &str| {
            text.replace(&format!("func {function}("), &format!("func skipped{function}("))
        };
        let text = match runner.is_go() {
            true => Some(units.fold(file.text.clone(), |text, (unit, _)| rename(text, &unit.function))),
            false => (!skipped.contains(&whole)).then(|| file.text.clone()),
        };
        if !file.text.is_empty() {
            originals.push((path.clone(), copy.scratch.text(&path)?));
            copy.scratch.put(&path, text.as_deref())?;
        }
    }
    let result = work();
    originals.iter().try_for_each(|(path, text)| copy.scratch.put(path, Some(text)))?;
    result
}

/// The suite names a Go test by its package, and tells of a row only through the function that holds it.
fn go_results(file: &TaggedFile, logged: &RunOutput) -> Result<Vec<TestResult>, Error> {
    let TaggedFile { runner, copy, .. } = *file;
    let (manifest, folder) = (copy.scratch.text(&copy.member.child("go.mod"))?, file.path.parent());
    let package = format!("{}/{}", go_module(&manifest), folder.below(&copy.member).unwrap_or_default());
    let of_function = |function: &str, id: &TestId| {
        let name = format!("{}::{function}", package.trim_end_matches('/'));
        combined(copy, id, logged.run.tests.iter().filter(|test| test.id == name), logged, |_| false)
    };
    let of_subtest = |subtest: &TestResult| {
        Some(TestResult { row: subtest.row, ..of_function(subtest.id.function(), &subtest.id)? })
    };
    let units = file.parsed.units.iter().zip(&file.ids);
    Ok(match runner.memory().subtests.get(file.path) {
        Some(subtests) => subtests.iter().filter_map(of_subtest).collect(),
        None => units.filter_map(|(unit, id)| of_function(&unit.function, id)).collect(),
    })
}

/// A JS/TS table's titles are filled in as it runs. The worst result that no plain title explains stands for it.
fn table_results(file: &TaggedFile, logged: &RunOutput) -> Vec<TestResult> {
    let in_file = || logged.run.tests.iter().filter(|test| test.unit == file.path.as_str());
    let unexplained = |test: &&QaTest| {
        file.ids.iter().all(|id| id.0 != test.id) || in_file().filter(|other| other.id == test.id).count() != 1
    };
    let tables = file.ids.iter().filter(|id| in_file().all(|test| test.id != id.0));
    tables.filter_map(|id| combined(file.copy, id, in_file().filter(unexplained), logged, |_| false)).collect()
}
