//! Runs a package's `test` script as `npm test` does, with its `pretest` and `posttest` scripts.

use std::path::PathBuf;
use std::time::Instant;

use testcraft_application::Error;
use testcraft_application::qa::Log;
use testcraft_domain::{Outcome, QaTest, SuiteRun, TestCounts};
use testcraft_process::Exit;

use crate::coverage_settings::CoverageSettings;
use crate::{Launch, failing, lacking, plain, summaries};

const USUAL: [&str; 2] = ["npm", "test"];
const REPORTS: [&str; 3] = ["coverage/lcov.info", "lcov.info", "coverage/coverage-final.json"];
/// The folder in which each tool leaves its raw coverage data, whichever reports it was asked for.
const RAW_COVERAGE: [(&str, &str); 2] = [(".nyc_output", "nyc"), ("coverage/tmp", "c8")];

/// Runs the script, which counts as one test because its tests cannot be told apart. A zero exit status is not enough:
/// the script must also print that some test passed.
pub(crate) fn run(launch: &Launch, log: Log) -> Result<SuiteRun, Error> {
    if launch.order.shard.is_some_and(|shard| shard.index > 1) {
        return Ok(SuiteRun::default());
    }
    let mut command = match launch.command(&USUAL) {
        Ok(command) => command,
        Err(what) => return Ok(lacking(what)),
    };
    command.set("NO_COLOR", "1");
    let folder = launch.folder();
    let written = |name: &str| folder.join(name).metadata().and_then(|metadata| metadata.modified()).ok();
    let before =
        Vec::from_iter(REPORTS.into_iter().chain(RAW_COVERAGE.map(|(name, _)| name)).map(|name| (name, written(name))));
    let (started, mut counts) = (Instant::now(), TestCounts::default());
    let mut loose = None;
    let exit = launch.execute(&command, &mut |line| {
        loose = summaries::loose_count(&plain(line)).or(loose);
        summaries::add_line(&mut counts, &plain(line));
        log(line);
    })?;
    if counts == TestCounts::default() {
        counts.passed = loose.unwrap_or(0);
    }
    let (unit, seconds) = (launch.order.project.folder.to_string(), started.elapsed().as_secs_f64());
    let outcome = if exit == Exit::Status(0) && counts.failed == 0 { Outcome::Passed } else { Outcome::Failed };
    let message = if outcome == Outcome::Failed { "the script fails; see its log".to_owned() } else { String::new() };
    let whole = QaTest { id: format!("{unit}::npm test"), unit, outcome, seconds, message };
    let tests = Vec::from_iter((counts.passed > 0 || outcome == Outcome::Failed).then_some(whole));
    let is_fresh = |name: &str| written(name).is_some() && !before.contains(&(name, written(name)));
    let report = match REPORTS.into_iter().find(|name| is_fresh(name)) {
        Some(name) => folder.join(name),
        None => {
            lcov_from(RAW_COVERAGE.into_iter().find(|(name, _)| is_fresh(name)).map(|(_, tool)| tool), launch, log)?
        }
    };
    let mut run = launch.finish(SuiteRun { tests, counts: Some(counts), ..SuiteRun::default() }, exit, &report, log);
    let words = launch.custom_command().unwrap_or_else(|| USUAL.map(String::from).into());
    run.omitted = CoverageSettings::of_script(&folder, &launch.package(), words).omitted(launch, &run);
    Ok(run)
}

/// Runs `pretest` and `posttest` around a runner that is started directly. They are skipped for a rerun, and for a
/// custom command from the settings.
pub(crate) fn between_hooks(
    launch: &Launch,
    log: Log,
    runner: fn(&Launch, Log) -> Result<SuiteRun, Error>,
) -> Result<SuiteRun, Error> {
    let (package, is_whole) = (launch.package(), launch.order.units.is_empty() && launch.custom_command().is_none());
    let has = |hook: &str| is_whole && package["scripts"]["test"].is_string() && package["scripts"][hook].is_string();
    if has("pretest")
        && let Some(failed) = run_hook("pretest", launch, log)?
    {
        return Ok(failed);
    }
    let mut run = runner(launch, log)?;
    let has_passed =
        run.lacks.is_none() && run.problem.is_none() && run.tests.iter().all(|test| test.outcome != Outcome::Failed);
    if has("posttest")
        && has_passed
        && let Some(failed) = run_hook("posttest", launch, log)?
    {
        (run.problem, run.lacks) = (failed.problem, failed.lacks);
    }
    Ok(run)
}

/// Runs a hook script. Returns a run that describes the problem if it fails.
fn run_hook(hook: &str, launch: &Launch, log: Log) -> Result<Option<SuiteRun>, Error> {
    let command = match launch.found(&["npm", "run", hook].map(String::from)) {
        Ok(command) => command,
        Err(what) => return Ok(Some(lacking(what))),
    };
    let problem = match launch.execute(&command, &mut |line| log(&plain(line)))? {
        Exit::Status(0) => return Ok(None),
        Exit::TimedOut => format!("its `{hook}` script did not finish in time; `qa.timeout` allows more"),
        _ => format!("its `{hook}` script fails; see its log"),
    };
    Ok(Some(failing(problem)))
}

/// Asks nyc or c8 for an LCOV report of its last run. Returns the report's path, which does not exist if that fails.
fn lcov_from(tool: Option<&str>, launch: &Launch, log: Log) -> Result<PathBuf, Error> {
    let folder = launch.out;
    if let Some(tool) = tool.filter(|_| launch.locator.is_some()) {
        let mut words = Vec::from([tool, "report", "--reporter=lcovonly", "--check-coverage=false"].map(String::from));
        words.push(format!("--report-dir={}", folder.display()));
        // c8 would look for its data beside the new report.
        words.extend((tool == "c8").then(|| "--temp-directory=coverage/tmp".to_owned()));
        if let Ok(command) = launch.found(&words) {
            launch.execute(&command, log)?;
        }
    }
    Ok(folder.join("lcov.info"))
}
