//! Writes and sends the requests of a Go or JS/TS application, with the project's own runner.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use testcraft_api::{Entry, Harness, JsSetting};
use testcraft_application::pipeline::placement::numbered;
use testcraft_application::pipeline::trial::on_machine;
use testcraft_application::{Error, Project, ProjectCopy, TestEnvironment};
use testcraft_domain::{
    Language, Machine, Mark, ModuleError, Outcome, QaTest, RepoPath, RunError, RunnerKind, TestId, TestResult,
    Violation,
};
use testcraft_go_js::{GoJsRunner, is_assertion_failure};
use testcraft_parser::project::packages::TEST_FOLDERS;
use testcraft_runners::{RunOptions, RunOutput};

use super::discovery::Service;

const TIME_TO_START: Duration = Duration::from_secs(90);
const TIME_FOR_A_TEST: Duration = Duration::from_secs(1);

pub(super) struct GoJsClient<'a> {
    runner: &'a GoJsRunner<'a>,
    pub(super) environment: TestEnvironment<'a>,
    pub(super) copy: ProjectCopy,
}

/// What one run of a probe showed.
#[derive(Default)]
pub(super) struct Results {
    /// Why no test of the file could run.
    pub(super) error: Option<ModuleError>,
    /// By name, without the file or the package.
    pub(super) tests: BTreeMap<String, TestResult>,
    /// What the probe has recorded, one answer a line.
    pub(super) answers: String,
    /// What the probe was seen to try, by the number of the case.
    pub(super) violations: BTreeMap<usize, Violation>,
}

/// The time for one run of this many tests.
pub(super) fn time_for(tests: usize) -> Duration {
    TIME_TO_START + TIME_FOR_A_TEST * tests as u32
}

impl<'a> GoJsClient<'a> {
    pub(super) fn new(runner: &'a GoJsRunner<'a>) -> Result<Self, Error> {
        let environment = runner.environment(&[])?;
        Ok(Self { runner, copy: environment.copy(runner.project.ports)?, environment })
    }

    /// The folder that most of the package's tests are in, unless they lie beside their sources; and `test` or `spec`.
    fn habits(&self, app: &RepoPath) -> (RepoPath, &'static str) {
        let (home, baseline) = (&self.runner.package.folder, &self.environment.baseline);
        let is_script = |file: &&RepoPath| file.is_within(home) && Language::of(file) == Language::JavaScript;
        let has_tests = |file: &&RepoPath| baseline.tests.iter().any(|test| test.id.path() == file.as_str());
        let mut counts: BTreeMap<(RepoPath, &str), usize> = BTreeMap::new();
        for file in self.runner.project.index.files.iter().filter(is_script).filter(has_tests) {
            let above = file.parent().ancestors().take_while(|folder| folder != home);
            let folder = above.filter(|folder| TEST_FOLDERS.contains(&folder.name())).last().unwrap_or(app.parent());
            *counts.entry((folder, if file.name().contains(".spec.") { "spec" } else { "test" })).or_default() += 1;
        }
        let usual = counts.into_iter().max_by_key(|(_, count)| *count);
        usual.map_or((home.child("__tests__"), "test"), |(habits, _)| habits)
    }

    fn js_setting(&self, app: &RepoPath, file: &RepoPath) -> Result<JsSetting, Error> {
        let path = testcraft_polyglot::specifier(&file.parent(), app);
        let (stem, ending) = path.rsplit_once('.').unwrap_or((&path, ""));
        let (GoJsRunner { project, package, .. }, is_typescript) = (self.runner, ending.contains("ts"));
        let source = project.ports.text(app)?;
        // TypeScript names a file by what it compiles to, or without any ending, as the project does.
        let names_endings =
            source.lines().any(|line| line.contains("from") && (line.contains(".js\"") || line.contains(".js'")));
        let specifier = match (is_typescript, names_endings || ending == "mts") {
            (false, _) => path.clone(),
            (true, true) => format!("{stem}.{}", ending.replace("tsx", "ts").replace("ts", "js")),
            (true, false) => stem.to_owned(),
        };
        let manifest = project.ports.text(&package.folder.child("package.json"))?;
        let has_supertest = manifest.contains(if is_typescript { "\"@types/supertest\"" } else { "\"supertest\"" });
        Ok(JsSetting { specifier, is_vitest: package.runner == RunnerKind::Vitest, is_typescript, has_supertest })
    }

    /// Where the service's tests could go. Each attempt gives another name.
    pub(super) fn path(&self, service: &Service, attempt: usize) -> RepoPath {
        let app = &service.place.path;
        if self.runner.is_go() {
            return app.parent().child(&format!("api{}_test.go", numbered(attempt)));
        }
        let (folder, infix) = self.habits(app);
        let (stem, ending) = app.name().rsplit_once('.').unwrap_or_default();
        let ending = match ending {
            "mjs" | "cjs" if self.runner.package.runner == RunnerKind::Jest => ending,
            _ if ending.contains("ts") => "ts",
            _ => "js",
        };
        folder.child(&format!("{stem}.api{}.{infix}.{ending}", numbered(attempt).replace('_', "-")))
    }

    /// The set-up for tests in `file`, which holds `kept` already.
    pub(super) fn harness(
        &self,
        service: &Service,
        entry: &Entry,
        file: &RepoPath,
        kept: Option<&str>,
    ) -> Result<Harness, Error> {
        let mut harness = Harness::new(entry.clone(), kept);
        if self.runner.is_go() {
            let Project { ports, index, .. } = self.runner.project;
            let beside = index.files.iter().filter(|other| other.parent() == file.parent() && *other != file);
            let sources = beside.filter(|other| Language::of(other) == Language::Go);
            harness.neighbours = sources.map(|other| ports.text(other)).collect::<Result<_, _>>()?;
        } else {
            harness.js = self.js_setting(&service.place.path, file)?;
        }
        Ok(harness)
    }

    /// Runs `source` as the probe at `file`. Each of the two reruns has a simulated machine of its own.
    pub(super) fn probe(
        &self,
        file: &RepoPath,
        source: &str,
        names: &[String],
        rerun: Option<usize>,
    ) -> Result<Results, Error> {
        let machine = rerun.map(|index| Machine::OTHERS[index]);
        let options = RunOptions::judged(time_for(names.len()), machine);
        let functions = BTreeSet::from_iter(names.iter().filter_map(|name| name.split('/').next()));
        let pattern = format!("^({})$", Vec::from_iter(functions).join("|"));
        // The inner error is the output of Go's compiler.
        let run = |copy: &ProjectCopy| -> Result<Result<RunOutput, String>, Error> {
            if !self.runner.is_go() {
                return self.runner.run_js_as_written(copy, file, source, &options).map(Ok);
            }
            match copy.with_file(file, Some(source), || self.runner.tools.compile(copy, &file.parent(), machine))?? {
                Ok(program) => program.run(&pattern, &options).map(Ok),
                Err(output) => Ok(Err(output)),
            }
        };
        let in_twin = |settings| run(&self.copy.in_twin(settings)?);
        // A test starts the application before it does anything else.
        let got_that_far = |test: &QaTest| {
            test.outcome == Outcome::Passed || is_assertion_failure(test) || test.message.contains(", want ")
        };
        let has_started = |run: &Result<RunOutput, String>| {
            run.as_ref().is_ok_and(|logged| logged.run.tests.iter().any(got_that_far))
        };
        let logged =
            match machine.map_or_else(|| run(&self.copy), |machine| on_machine(machine, in_twin, has_started))? {
                Ok(logged) => logged,
                Err(words) => {
                    let first = words.lines().find(|line| !line.starts_with('#')).unwrap_or_default();
                    let reason = format!("its package does not compile with the tests: {first}");
                    return Ok(Results { error: Some(ModuleError::DoesNotRun(reason)), ..Results::default() });
                }
            };
        let first_line = logged.lines.first().map_or("", String::as_str);
        let silence = format!("{} ran no test of {file}: {first_line}", self.runner.package.runner.name());
        let error = logged.run.tests.is_empty().then(|| ModuleError::DoesNotRun(logged.run.problem.unwrap_or(silence)));
        let worst = logged.violations.into_iter().filter_map(|(number, all)| Some((number, all.into_iter().next()?)));
        let mut violations = BTreeMap::from_iter(worst);
        let error = violations.remove(&Mark::FILE).map(super::probing::blocked).or(error);
        let violations = violations.into_iter().map(|(number, violation)| (number as usize - 1, violation)).collect();
        Ok(Results { error, tests: logged.run.tests.iter().map(result).collect(), violations, answers: logged.answers })
    }
}

fn result(test: &QaTest) -> (String, TestResult) {
    let message = test.message.lines().next().unwrap_or("it does not pass").chars().take(300).collect();
    let error = Some(RunError::from_output(message));
    let result = TestResult { error, ..TestResult::new(TestId(test.id.clone()), test.outcome) };
    (test.id.strip_prefix(&format!("{}::", test.unit)).unwrap_or(&test.id).to_owned(), result)
}
