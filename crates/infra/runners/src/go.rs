//! Runs `go test`, and reads its results and coverage.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use testcraft_application::Error;
use testcraft_domain::{Outcome, QaTest, RepoPath, SuiteRun};
use testcraft_process::{Command, Exit};

use crate::{Launch, failing, lacking};

const LONGEST_MESSAGE: usize = 4000;
const ACROSS_PACKAGES: &str = "with -coverpkg=./..., so a test counts for every package that it runs";

/// One line of `go test -json`. A failure to build has no package.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    test: Option<String>,
    output: String,
    elapsed: f64,
}

#[derive(Default)]
struct Results {
    /// The results by test id. A subtest counts towards its parent test.
    tests: BTreeMap<String, QaTest>,
    failed_packages: Vec<String>,
    first_complaint: Option<String>,
}

pub(crate) fn run(launch: &Launch, log: &mut dyn FnMut(&str)) -> Result<SuiteRun, Error> {
    let (order, report) = (launch.order, launch.out.join("cover.out"));
    let mut command = match launch.command(&["go", "test"]) {
        Ok(command) => command,
        Err(what) => return Ok(lacking(what)),
    };
    let packages: Vec<String> = match order.shard {
        _ if !order.units.is_empty() => order.units.to_vec(),
        None => vec!["./...".to_owned()],
        Some(shard) => {
            let go = launch.found(&["go".to_owned()]).unwrap_or(command.clone());
            let (list, mut all) = (Command { args: vec!["list".into(), "./...".into()], ..go }, Vec::new());
            if launch.execute(&list, &mut |line| all.push(line.to_owned()))? != Exit::Status(0) {
                return Ok(failing(format!("go list fails: {}", all.join(" "))));
            }
            all.retain(|line| !line.contains(' '));
            all.into_iter().enumerate().filter(|(place, _)| shard.takes(*place)).map(|(_, package)| package).collect()
        }
    };
    if packages.is_empty() {
        return Ok(SuiteRun::default());
    }
    command.args.extend(["-json", "-count=1"].map(Into::into));
    let names_its_packages = command.args.iter().any(|word| word.to_string_lossy().contains("-coverpkg"))
        || std::env::var("GOFLAGS").is_ok_and(|flags| flags.contains("-coverpkg"));
    // Otherwise Go credits a package only with its own tests.
    command.args.extend(launch.locator.filter(|_| !names_its_packages).map(|_| "-coverpkg=./...".into()));
    command.args.extend(launch.locator.map(|_| format!("-coverprofile={}", report.display()).into()));
    command.args.extend(packages.into_iter().map(Into::into));
    let mut results = Results::default();
    let exit = launch.execute(&command, &mut |line| {
        let plain = || Event { action: "build-output".into(), output: line.to_owned(), ..Event::default() };
        let event = serde_json::from_str(line).unwrap_or_else(|_| plain());
        event.output.lines().filter(|line| !line.starts_with("=== ")).for_each(&mut *log);
        results.take(event);
    })?;
    let mut run = launch.finish(results.into_run(), exit, &report, log);
    let measured = run.coverage.iter().flat_map(|coverage| coverage.files.keys());
    let has_several_packages = BTreeSet::from_iter(measured.map(RepoPath::parent)).len() > 1;
    run.note = (has_several_packages && !names_its_packages).then_some(ACROSS_PACKAGES);
    Ok(run)
}

/// A test counts as failed until it finishes, since it may crash the process.
fn started(id: String, unit: String) -> QaTest {
    QaTest { id, unit, outcome: Outcome::Failed, seconds: 0.0, message: String::new() }
}

/// Parses what a test program prints under `-test.v`.
pub(crate) fn verbose_results(lines: &[String]) -> Vec<QaTest> {
    let (mut tests, mut speaker) = (Vec::<QaTest>::new(), 0);
    for line in lines {
        let words: Vec<&str> = line.split_whitespace().take(3).collect();
        let known = |name: &str| tests.iter().rposition(|test| test.id == name);
        match words[..] {
            ["===", "RUN", name] => {
                speaker = tests.len();
                tests.push(started(name.to_owned(), String::new()));
            }
            ["===", _, name] => speaker = known(name).unwrap_or(speaker),
            ["---", "PASS:", name] => known(name).into_iter().for_each(|at| tests[at].outcome = Outcome::Passed),
            ["---", "SKIP:", name] => known(name).into_iter().for_each(|at| tests[at].outcome = Outcome::Skipped),
            ["---", ..] | ["FAIL" | "PASS"] => {}
            _ => {
                if let Some(test) = tests.get_mut(speaker).filter(|test| test.message.len() < LONGEST_MESSAGE) {
                    test.message.extend([line.trim(), "\n"]);
                }
            }
        }
    }
    tests
}

impl Results {
    fn take(&mut self, Event { action, package, test, output, elapsed }: Event) {
        let Some(name) = test else {
            match action.as_str() {
                "fail" => self.failed_packages.push(package),
                "build-output" if !output.starts_with('#') && !output.starts_with("go: downloading") => {
                    self.first_complaint.get_or_insert(output.trim().to_owned());
                }
                _ => {}
            }
            return;
        };
        let id = format!("{package}::{}", name.split('/').next().unwrap_or_default());
        let test = self.tests.entry(id.clone()).or_insert_with(|| started(id, package));
        match action.as_str() {
            "output" if test.message.len() < LONGEST_MESSAGE && !output.trim_start().starts_with(['=', '-']) => {
                test.message += output.trim_start()
            }
            "pass" if !name.contains('/') => {
                (test.outcome, test.seconds, test.message) = (Outcome::Passed, elapsed, String::new())
            }
            "skip" if !name.contains('/') => test.outcome = Outcome::Skipped,
            "fail" => test.seconds = elapsed,
            _ => {}
        }
    }

    fn into_run(self) -> SuiteRun {
        let tests: Vec<QaTest> = self.tests.into_values().collect();
        let is_explained =
            |package: &&String| tests.iter().any(|test| test.unit == **package && test.outcome == Outcome::Failed);
        let problem = self.failed_packages.iter().find(|package| !is_explained(package)).map(|package| {
            format!("{package} fails outside its tests: {}", self.first_complaint.as_deref().unwrap_or("see its log"))
        });
        let problem = problem.or(self.first_complaint.filter(|_| tests.is_empty()));
        SuiteRun { tests, problem, ..SuiteRun::default() }
    }
}
