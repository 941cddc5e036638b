//! Runs jest and vitest, whose reports have the same format.

use serde::Deserialize;
use testcraft_application::Error;
use testcraft_domain::{Omission, Outcome, QaTest, RepoPath, RunnerKind, SuiteRun};
use testcraft_process::{Command, Exit};

use crate::coverage_settings::CoverageSettings;
use crate::{Launch, lacking, plain, read_json};

/// How vitest says that a threshold is missed. No flag can waive one that is set for a glob.
const BELOW_THRESHOLD: [&str; 2] = ["ERROR: Coverage for", "ERROR: Uncovered"];
/// How vitest reports an unhandled error, its other reason to fail a run in which no test fails.
const UNHANDLED: &str = "Unhandled Error";
const SETTINGS_REPORTER: &str = include_str!("../javascript/coverage_settings.mjs");
/// vitest says this, and runs no test, if the package that measures coverage is not installed.
const NO_PROVIDER: &str = "Cannot find dependency '@vitest/coverage-";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Results {
    test_results: Vec<File>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    name: String,
    status: String,
    #[serde(default)]
    message: String,
    assertion_results: Vec<Test>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test {
    full_name: String,
    status: String,
    duration: Option<f64>,
    failure_messages: Option<Vec<String>>,
    /// How many times jest ran the test.
    invocations: Option<usize>,
}

pub(crate) fn run(launch: &Launch, log: &mut dyn FnMut(&str)) -> Result<SuiteRun, Error> {
    let (order, results, out) = (launch.order, launch.out.join("results.json"), launch.out.join("coverage"));
    let is_jest = order.project.runner == RunnerKind::Jest;
    let (variables, options) = script_of(launch);
    let program: &[&str] = if is_jest { &["jest"] } else { &["vitest", "run"] };
    let usual: Vec<&str> = program.iter().copied().chain(options.iter().map(String::as_str)).collect();
    let mut command = match launch.command(&usual) {
        Ok(command) => command,
        Err(what) => return Ok(lacking(format!("{what}; run `npm ci` in {}", order.project.folder))),
    };
    variables.iter().filter_map(|word| word.split_once('=')).for_each(|(name, value)| command.set(name, value));
    let bare = command.clone();
    if !is_jest && launch.locator.is_some() {
        // Vite 6 loads a file from outside the project only if it lies in a folder of this name.
        let reporter = launch.out.join("node_modules/coverage_settings.mjs");
        fs_err::create_dir_all(launch.out.join("node_modules"))?;
        fs_err::write(&reporter, SETTINGS_REPORTER)?;
        command.args.push(format!("--reporter={}", reporter.display()).into());
        command.set("TESTCRAFT_QA_SETTINGS", launch.out.join("settings.json"));
    }
    let (file, folder) = (results.display(), out.display());
    let reporting = match is_jest {
        true => vec!["--ci".into(), "--json".into(), format!("--outputFile={file}")],
        false => vec!["--reporter=default".into(), "--reporter=json".into(), format!("--outputFile.json={file}")],
    };
    let measuring = match (is_jest, launch.locator.is_some()) {
        (true, true) => {
            vec!["--coverage".into(), "--coverageReporters=lcovonly".into(), format!("--coverageDirectory={folder}")]
        }
        (true, false) if order.units.is_empty() => vec!["--coverage=false".into()],
        (true, false) => vec!["--coverage=false".into(), "--runTestsByPath".into()],
        (false, true) => {
            let options = ["enabled", "reportOnFailure", "reporter=lcovonly", &format!("reportsDirectory={folder}")];
            options.map(|option| format!("--coverage.{option}")).into()
        }
        (false, false) => vec!["--coverage.enabled=false".into()],
    };
    // A shard covers too little to meet the project's own thresholds, and no run may update them.
    let thresholds = match (is_jest, order.shard) {
        (true, None) => None,
        (true, Some(_)) => Some("--coverageThreshold={}".to_owned()),
        (false, _) => Some("--coverage.thresholds.autoUpdate=false".to_owned()),
    };
    let cache = launch.cache.filter(|_| is_jest).map(|folder| format!("--cacheDirectory={}", folder.display()));
    let sharding = order.shard.map(|shard| format!("--shard={shard}")).into_iter().chain(thresholds).chain(cache);
    command.args.extend(
        reporting.into_iter().chain(sharding).chain(["--passWithNoTests".into()]).chain(measuring).map(Into::into),
    );
    command.args.extend(launch.files());
    // Otherwise a snapshot that is missing is written, and passes.
    command.set("CI", "true");
    if command.sandbox.as_ref().is_none_or(|policy| policy.machine.is_none()) {
        command.set("NO_COLOR", "1");
    }
    let (mut cannot_measure, mut is_below_threshold, mut has_unhandled) = (false, false, false);
    let exit = launch.execute(&command, &mut |line| {
        cannot_measure |= line.contains(NO_PROVIDER);
        is_below_threshold |= BELOW_THRESHOLD.iter().any(|start| line.starts_with(start));
        has_unhandled |= line.contains(UNHANDLED);
        log(&plain(line));
    })?;
    let is_waived = exit == Exit::Status(1) && order.shard.is_some() && is_below_threshold && !has_unhandled;
    let exit = if is_waived { Exit::Status(0) } else { exit };
    if cannot_measure && launch.locator.is_some() {
        log("-- again, without coverage");
        return run(&Launch { locator: None, base: launch.base.clone(), ..*launch }, log);
    }
    let mut run = SuiteRun::default();
    let files = read_json(&results).map_or(Vec::new(), |all: Results| all.test_results);
    for File { name, status, message, assertion_results } in files {
        let unit = launch.relative(&name);
        if status == "failed" && assertion_results.iter().all(|test| test.status != "failed") {
            let message = plain(&message);
            let mut lines = message.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('●'));
            run.problem
                .get_or_insert(format!("{unit} fails outside its tests: {}", lines.next().unwrap_or("see its log")));
        }
        let id = |test: &Test| format!("{unit}::{}", test.full_name.trim());
        let tries = assertion_results.iter().map(|test| (id(test), test.failed_tries()));
        run.retried.extend(tries.filter(|(_, failed)| *failed > 0));
        run.tests.extend(assertion_results.into_iter().map(|test| QaTest {
            id: id(&test),
            unit: unit.clone(),
            outcome: match test.status.as_str() {
                "passed" => Outcome::Passed,
                "failed" => Outcome::Failed,
                _ => Outcome::Skipped,
            },
            seconds: test.duration.unwrap_or(0.0) / 1000.0,
            message: plain(&test.failure_messages.unwrap_or_default().join("\n")),
        }));
    }
    let mut run = launch.finish(run, exit, &out.join("lcov.info"), log);
    if !launch.unreported(&run).is_empty() {
        let settings =
            if is_jest { jests_settings(launch, bare)? } else { read_json(&launch.out.join("settings.json")) };
        let read = if is_jest { CoverageSettings::of_jest } else { CoverageSettings::of_vitest };
        run.omitted = settings.map(|settings| read(&settings).omitted(launch, &run)).unwrap_or_default();
    }
    // The settings may give test files any name. An unreported file that holds tests is one, since source would be
    // reported.
    let holds_tests = |path: &&RepoPath| run.tests.iter().any(|test| test.unit == path.as_str());
    let test_files = Vec::from_iter(launch.unreported(&run).into_iter().filter(holds_tests).cloned());
    run.omitted.extend(test_files.into_iter().map(|path| (path, Omission::TestSupport)));
    Ok(run)
}

impl Test {
    /// Returns how often the test failed before a retry passed. vitest records only the messages of those failures.
    fn failed_tries(&self) -> usize {
        let messages = self.failure_messages.as_ref().map_or(0, Vec::len);
        let tries = self.invocations.map_or(messages, |invocations| invocations.saturating_sub(1));
        if self.status == "passed" { tries } else { 0 }
    }
}

/// Asks jest for its settings, since they may be computed by a program.
fn jests_settings(launch: &Launch, mut command: Command) -> Result<Option<serde_json::Value>, Error> {
    command.args.push("--showConfig".into());
    let printed = testcraft_process::run(&command, launch.order.limit, launch.cancel)?.stdout;
    // The settings themselves may print something first.
    let start = if printed.starts_with("{\n") { Some(0) } else { printed.find("\n{\n") };
    Ok(start.and_then(|start| serde_json::from_str(&printed[start..]).ok()))
}

/// Returns the variables that the `test` script sets before the runner's name, and its options except those that
/// testcraft controls.
fn script_of(launch: &Launch) -> (Vec<String>, Vec<String>) {
    let words = launch.package()["scripts"]["test"].as_str().and_then(shlex::split).unwrap_or_default();
    let mut parts = words.splitn(2, |word| word == launch.order.project.runner.name()).map(<[String]>::to_vec);
    let (variables, mut options) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    options.retain(|word| {
        let is_ours = ["run", "watch", "--run", "--watch", "--watchAll", "--coverage", "--ci", "--passWithNoTests"];
        let rewrites_snapshots = ["-u", "--update", "--updateSnapshot"];
        !is_ours.contains(&&**word) && !rewrites_snapshots.contains(&&**word)
    });
    (variables, options)
}
