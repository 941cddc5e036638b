//! Projects whose tests are run by `manage.py test` or `python -m unittest`. pytest stands in for that command while
//! tests are searched for and judged, and the command itself has the last word on the new files.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use testcraft_application::{Error, ProjectCopy, RunRequest};
use testcraft_conventions::{ProjectFiles, test_command};
use testcraft_domain::text::decode;
use testcraft_domain::{ClassRunner, Ending, Outcome, RepoPath, RunError, TestCommand, TestResult, TestRun};
use testcraft_process::Output;

use crate::launch::{Job, Launch, Task};
use crate::{Pytest, Setup, last_words, records};

/// The folder of the plugin, inside the embedded Python.
pub(crate) const PLUGIN_FOLDER: &str = "own_command";

pub(crate) fn find(setup: &Setup, member: &RepoPath, has_pytest: bool) -> Option<TestCommand> {
    let read = |path: &RepoPath| {
        // A pipe, such as a secret manager's `.env`, would never end.
        let file = Some(path.under(&setup.root)).filter(|file| file.is_file());
        file.and_then(|file| fs_err::read(file).ok()).map(|bytes| decode(&bytes)).unwrap_or_default()
    };
    let files = ProjectFiles { all: &(setup.list_files)(&setup.root), read: &read, member };
    test_command(files, setup.test_command.as_ref(), has_pytest)
}

/// The arguments that make pytest start and collect as the command would in the repository at `root`.
pub(crate) fn pytest_args(command: Option<&TestCommand>, root: &Path) -> io::Result<Vec<OsString>> {
    let Some(command) = command else { return Ok(Vec::new()) };
    let mut root_option = OsString::from("--testcraft-root=");
    root_option.push(root);
    Ok(vec![
        "-ptestcraft_own_command".into(),
        format!("--testcraft-command={}", serde_json::to_string(command)?).into(),
        root_option,
        format!("--override-ini=python_files={}", command.pattern).into(),
    ])
}

/// What follows `python` to search for all tests, and run only those of `files`.
pub(crate) fn args(command: &TestCommand, files: &[RepoPath]) -> Vec<String> {
    let filters = files.iter().flat_map(|file| ["-k".to_owned(), format!("*{}.*", file.stem())]);
    let unattended = (command.runner == ClassRunner::Django).then(|| "--noinput".to_owned());
    command.arguments().into_iter().chain(unattended).chain(filters).collect()
}

/// Runs the project's own command on the request's new files. In `run`, which is pytest's, a test of theirs that has
/// passed gets the result that it has there, or none.
pub(crate) fn confirm(
    pytest: &Pytest,
    copy: &ProjectCopy,
    request: &RunRequest,
    run: &mut TestRun,
) -> Result<(), Error> {
    let Some(command) = pytest.find_interpreter(&copy.member)?.environment.command else { return Ok(()) };
    let job = Job { watched: request.watched.clone(), ..Job::new(Task::OwnCommand, Vec::new(), request.condition) };
    let copy = ProjectCopy { folder: command.folder.clone(), ..copy.clone() };
    let read =
        |launch: &Launch, output: &Output| records::test_run(launch, output).map(|own| (own, last_words(output)));
    let (own, said) = pytest.execute(&copy, job, request.limit, &|_| {}, &read)??;
    let blames_a_test = own.tests.iter().any(|test| test.outcome == Outcome::Failed);
    if own.ending == Ending::OutOfTime {
        run.ending = Ending::OutOfTime;
    } else if own.failure_output.is_some() && !blames_a_test || own.ending != Ending::Finished {
        // This run has the user's environment, so a message may hold a private value in any encoding.
        let class = said.split([' ', ':']).rfind(|word| word.ends_with("Error") || word.ends_with("Exception"));
        let error = RunError::from_output(format!("`{command}` fails: {}", class.unwrap_or("it ends with an error")));
        run.uncollected.extend(request.watched.iter().map(|file| (file.clone(), error.clone())));
    }
    let is_new = |test: &TestResult| request.watched.iter().any(|file| file.as_str() == test.id.path());
    run.tests.retain_mut(|test| {
        if !is_new(test) || test.outcome != Outcome::Passed {
            return true;
        }
        let theirs = own.worst(|other| other.id == test.id);
        theirs.inspect(|theirs| test.outcome = theirs.outcome).is_some()
    });
    Ok(())
}
