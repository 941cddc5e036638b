//! Probes a Go or JS/TS application, with the project's own runner.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_api::{Harness, JsSetting};
use testcraft_application::pipeline::placement::numbered;
use testcraft_application::pipeline::trial::on_machine;
use testcraft_application::{Error, Ports, Project, ProjectCopy, ProjectIndex, TestEnvironment};
use testcraft_domain::{
    Language, Machine, Mark, ModuleError, Outcome, QaTest, RepoPath, RunError, RunnerKind, TestId, TestResult,
};
use testcraft_go_js::{GoJsRunner, is_assertion_failure};
use testcraft_parser::project::packages::TEST_FOLDERS;
use testcraft_runners::{RunOptions, RunOutput};

use super::client::{Results, TestClient, time_for};
use super::discovery::Service;

pub(super) struct GoJsClient<'a> {
    ports: &'a Ports<'a>,
    index: &'a ProjectIndex,
    runner: &'a GoJsRunner<'a>,
    environment: TestEnvironment<'a>,
    copy: ProjectCopy,
}

impl<'a> GoJsClient<'a> {
    pub(super) fn new(Project { ports, index, .. }: Project<'a>, runner: &'a GoJsRunner<'a>) -> Result<Self, Error> {
        let environment = runner.environment(&[])?;
        Ok(Self { ports, index, runner, copy: environment.copy(ports)?, environment })
    }

    /// The inner error is the output of Go's compiler.
    fn run_in(
        &self,
        copy: &ProjectCopy,
        file: &RepoPath,
        source: &str,
        names: &[String],
        machine: Option<&'static Machine>,
    ) -> Result<Result<RunOutput, String>, Error> {
        let options = RunOptions::judged(time_for(names.len()), machine);
        if !self.runner.is_go() {
            return self.runner.run_js_as_written(copy, file, source, &options).map(Ok);
        }
        let functions: BTreeSet<&str> = names.iter().filter_map(|name| name.split('/').next()).collect();
        match copy.with_file(file, Some(source), || self.runner.tools.compile(copy, &file.parent(), machine))?? {
            Ok(program) => program.run(&format!("^({})$", Vec::from_iter(functions).join("|")), &options).map(Ok),
            Err(output) => Ok(Err(output)),
        }
    }

    /// The folder that most of the package's tests are in, unless they lie beside their sources; and `test` or `spec`.
    fn habits(&self, app: &RepoPath) -> (RepoPath, &'static str) {
        let scripts =
            self.index.files.iter().filter(|file| {
                file.is_within(&self.runner.package.folder) && Language::of(file) == Language::JavaScript
            });
        let mut counts: BTreeMap<(RepoPath, &str), usize> = BTreeMap::new();
        for file in
            scripts.filter(|file| self.environment.baseline.tests.iter().any(|test| test.id.path() == file.as_str()))
        {
            let above = file.parent().ancestors().take_while(|folder| *folder != self.runner.package.folder);
            let folder = above.filter(|folder| TEST_FOLDERS.contains(&folder.name())).last().unwrap_or(app.parent());
            *counts.entry((folder, if file.name().contains(".spec.") { "spec" } else { "test" })).or_default() += 1;
        }
        let usual = counts.into_iter().max_by_key(|(_, count)| *count);
        usual.map_or((self.runner.package.folder.child("__tests__"), "test"), |(habits, _)| habits)
    }

    fn js_setting(&self, app: &RepoPath, file: &RepoPath) -> Result<JsSetting, Error> {
        let path = testcraft_polyglot::specifier(&file.parent(), app);
        let (stem, ending) = path.rsplit_once('.').unwrap_or((&path, ""));
        let (is_typescript, source) = (ending.contains("ts"), self.ports.text(app)?);
        // TypeScript names a file by what it compiles to, or without any ending, as the project does.
        let names_endings =
            source.lines().any(|line| line.contains("from") && (line.contains(".js\"") || line.contains(".js'")));
        let specifier = match (is_typescript, names_endings || ending == "mts") {
            (false, _) => path.clone(),
            (true, true) => format!("{stem}.{}", ending.replace("tsx", "ts").replace("ts", "js")),
            (true, false) => stem.to_owned(),
        };
        let package = self.ports.text(&self.runner.package.folder.child("package.json"))?;
        let has_supertest = package.contains(if is_typescript { "\"@types/supertest\"" } else { "\"supertest\"" });
        Ok(JsSetting {
            specifier,
            is_vitest: self.runner.package.runner == RunnerKind::Vitest,
            is_typescript,
            has_supertest,
        })
    }
}

impl TestClient for GoJsClient<'_> {
    fn environment(&self) -> &TestEnvironment<'_> {
        &self.environment
    }

    fn copy(&self) -> &ProjectCopy {
        &self.copy
    }

    fn path(&self, service: &Service, attempt: usize) -> RepoPath {
        let app = &service.app.place.path;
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

    fn harness(&self, service: &Service, file: &RepoPath, kept: Option<&str>) -> Result<Harness, Error> {
        let mut harness = Harness::new(service.app.entry.clone(), kept);
        if self.runner.is_go() {
            let beside = self.index.files.iter().filter(|other| other.parent() == file.parent() && *other != file);
            harness.neighbours = beside
                .filter(|other| Language::of(other) == Language::Go)
                .map(|other| self.ports.text(other))
                .collect::<Result<_, _>>()?;
        } else {
            harness.js = self.js_setting(&service.app.place.path, file)?;
        }
        Ok(harness)
    }

    fn probe(&self, file: &RepoPath, source: &str, names: &[String], rerun: Option<usize>) -> Result<Results, Error> {
        let machine = rerun.map(|index| Machine::OTHERS[index]);
        let run = |copy: &ProjectCopy| self.run_in(copy, file, source, names, machine);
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
        let silent = || {
            format!(
                "{} ran no test of {file}: {}",
                self.runner.package.runner.name(),
                logged.lines.first().map_or("", String::as_str)
            )
        };
        let error = logged
            .run
            .tests
            .is_empty()
            .then(|| ModuleError::DoesNotRun(logged.run.problem.clone().unwrap_or_else(silent)));
        let worst = logged.violations.into_iter().filter_map(|(number, all)| Some((number, all.into_iter().next()?)));
        let mut violations = BTreeMap::from_iter(worst);
        let error = violations.remove(&Mark::FILE).map(super::probing::blocked).or(error);
        let by_case = violations.into_iter().map(|(number, violation)| (number as usize - 1, violation)).collect();
        Ok(Results {
            error,
            tests: logged.run.tests.iter().map(result).collect(),
            violations: by_case,
            answers: logged.answers,
        })
    }
}

fn result(test: &QaTest) -> (String, TestResult) {
    let message = test.message.lines().next().unwrap_or("it does not pass").chars().take(300).collect();
    let result = TestResult {
        error: Some(RunError::from_output(message)),
        ..TestResult::new(TestId(test.id.clone()), test.outcome)
    };
    (test.id.strip_prefix(&format!("{}::", test.unit)).unwrap_or(&test.id).to_owned(), result)
}
