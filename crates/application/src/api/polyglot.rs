//! A Go module or a JavaScript package, tested with its own runner.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use testcraft_api::{Harness, JsSetting};
use testcraft_domain::{
    Event, FileChange, Language, Machine, Mark, ModuleError, Outcome, QaProject, QaTest, RepoPath, Report, RunnerKind,
    SuiteRun, Verdict,
};

use testcraft_polyglot::{Dialect, JS_PRELUDE, js_prelude, with_prelude};

use super::discovery::Service;
use super::stack::{Ran, Results, Stack, time_for};
use crate::bench::SUITE_LIMIT;
use crate::packages::TEST_FOLDERS;
use crate::placement::numbered;
use crate::survey::ProjectIndex;
use crate::{Error, Logged, Ports, ProjectCopy, RunOptions, Scratch, Workshop, elsewhere};

/// What the checks of a test say when they fail, in Go, jest and vitest.
const COMPLAINTS: [&str; 3] = [", want ", "expect(", "AssertionError"];

pub(super) struct PolyglotStack<'a> {
    ports: &'a Ports<'a>,
    workshop: &'a dyn Workshop,
    survey: &'a ProjectIndex,
    project: QaProject,
    scratch: Box<dyn Scratch>,
    baseline: SuiteRun,
}

impl<'a> PolyglotStack<'a> {
    pub(super) fn new(
        ports: &'a Ports<'a>,
        workshop: &'a dyn Workshop,
        survey: &'a ProjectIndex,
        project: QaProject,
    ) -> Result<Self, Error> {
        ports.events.emit(Event::RunningSuite { member: project.folder.clone(), is_baseline: true });
        let stack = Self {
            ports,
            workshop,
            survey,
            project,
            scratch: ports.workspace.scratch()?,
            baseline: SuiteRun::default(),
        };
        workshop.equip(&stack.place(&*stack.scratch))?;
        let baseline = stack.suite_with(&[], SUITE_LIMIT)?;
        Ok(Self { baseline, ..stack })
    }

    fn place<'b>(&'b self, scratch: &'b dyn Scratch) -> ProjectCopy<'b> {
        ProjectCopy::of(scratch, &self.project)
    }

    fn is_go(&self) -> bool {
        self.project.runner == RunnerKind::Go
    }

    /// Go's compiler may refuse, and then has the word.
    fn run_in(
        &self,
        place: &ProjectCopy,
        file: &RepoPath,
        names: &[String],
        machine: Option<&'static Machine>,
    ) -> Result<Result<Logged, String>, Error> {
        let errand = RunOptions::judged(time_for(names), machine);
        let Some(dialect) = Dialect::of(file).filter(|_| !self.is_go()) else {
            let functions: BTreeSet<&str> = names.iter().filter_map(|name| name.split('/').next()).collect();
            return match self.workshop.compile(place, &file.parent(), machine)? {
                Ok(program) => program.run(&format!("^({})$", Vec::from_iter(functions).join("|")), &errand).map(Ok),
                Err(words) => Ok(Err(words)),
            };
        };
        let (source, prelude) = (self.scratch.text(file)?, file.parent().child(JS_PRELUDE));
        self.scratch.put(file, Some(&with_prelude(dialect, &source)))?;
        self.scratch.put(&prelude, Some(&js_prelude(machine)))?;
        let logged = self.workshop.run(place, std::slice::from_ref(file), &errand)?;
        self.scratch.put(file, Some(&source))?;
        self.scratch.put(&prelude, None).map(|()| Ok(logged))
    }

    /// In a copy of its own, since the existing tests may write to it.
    fn suite_with(&self, files: &[&FileChange], limit: Duration) -> Result<SuiteRun, Error> {
        let scratch = self.ports.workspace.scratch()?;
        self.workshop.equip(&self.place(&*scratch))?;
        files.iter().try_for_each(|file| scratch.put(&file.path, file.after.as_deref()))?;
        Ok(self.workshop.run(&self.place(&*scratch), &[], &RunOptions::within(limit))?.run)
    }

    /// The folder that most of the package's tests are in, unless they lie beside their sources; and `test` or `spec`.
    fn habits(&self, app: &RepoPath) -> (RepoPath, &'static str) {
        let own = self
            .survey
            .files
            .iter()
            .filter(|file| file.is_within(&self.project.folder) && Language::of(file) == Language::JavaScript);
        let mut counts: BTreeMap<(RepoPath, &str), usize> = BTreeMap::new();
        for file in own.filter(|file| self.baseline.tests.iter().any(|test| test.unit == file.as_str())) {
            let above = file.parent().ancestors().take_while(|folder| *folder != self.project.folder);
            let folder = above.filter(|folder| TEST_FOLDERS.contains(&folder.name())).last().unwrap_or(app.parent());
            *counts.entry((folder, if file.name().contains(".spec.") { "spec" } else { "test" })).or_default() += 1;
        }
        let usual = counts.into_iter().max_by_key(|(_, count)| *count);
        usual.map_or((self.project.folder.child("__tests__"), "test"), |(habits, _)| habits)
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
        let package = self.ports.text(&self.project.folder.child("package.json"))?;
        let has_supertest = package.contains(if is_typescript { "\"@types/supertest\"" } else { "\"supertest\"" });
        Ok(JsSetting { specifier, is_vitest: self.project.runner == RunnerKind::Vitest, is_typescript, has_supertest })
    }
}

impl Stack for PolyglotStack<'_> {
    fn scratch(&self) -> &dyn Scratch {
        &*self.scratch
    }

    fn path(&self, service: &Service, attempt: usize) -> RepoPath {
        let app = &service.app.place.path;
        if self.is_go() {
            return app.parent().child(&format!("api{}_test.go", numbered(attempt)));
        }
        let (folder, infix) = self.habits(app);
        let (stem, ending) = app.name().rsplit_once('.').unwrap_or_default();
        let ending = match ending {
            "mjs" | "cjs" if self.project.runner == RunnerKind::Jest => ending,
            _ if ending.contains("ts") => "ts",
            _ => "js",
        };
        folder.child(&format!("{stem}.api{}.{infix}.{ending}", numbered(attempt).replace('_', "-")))
    }

    fn harness(&self, service: &Service, file: &RepoPath, kept: Option<&str>) -> Result<Harness, Error> {
        let mut harness = Harness::new(service.app.entry.clone(), kept);
        if self.is_go() {
            let beside = self.survey.files.iter().filter(|other| other.parent() == file.parent() && *other != file);
            harness.neighbours = beside
                .filter(|other| Language::of(other) == Language::Go)
                .map(|other| self.ports.text(other))
                .collect::<Result<_, _>>()?;
        } else {
            harness.js = self.js_setting(&service.app.place.path, file)?;
        }
        Ok(harness)
    }

    fn run(&self, file: &RepoPath, names: &[String], rerun: Option<usize>) -> Result<Results, Error> {
        if let Some(what) = &self.baseline.lacks {
            return Ok(Results { obstacle: Some(ModuleError::NoToolchain(what.clone())), ..Results::default() });
        }
        let (place, machine) = (self.place(&*self.scratch), rerun.map(|index| Machine::OTHERS[index]));
        let run = |place: &ProjectCopy| self.run_in(place, file, names, machine);
        let in_twin = |settings| run(&place.in_twin(self.workshop, &*self.scratch, settings)?);
        // A test starts the application before it does anything else.
        let has_started = |own: &Result<Logged, String>| {
            own.as_ref()
                .is_ok_and(|own| own.run.tests.iter().any(|test| test.outcome == Outcome::Passed || is_complaint(test)))
        };
        let logged =
            match machine.map_or_else(|| run(&place), |machine| elsewhere::on(machine, in_twin, has_started))? {
                Ok(logged) => logged,
                Err(words) => {
                    let first = words.lines().find(|line| !line.starts_with('#')).unwrap_or_default();
                    let reason = format!("its package does not compile with the tests: {first}");
                    return Ok(Results { obstacle: Some(ModuleError::DoesNotRun(reason)), ..Results::default() });
                }
            };
        let silent = || {
            format!(
                "{} ran no test of {file}: {}",
                self.project.runner.name(),
                logged.lines.first().map_or("", String::as_str)
            )
        };
        let obstacle = logged
            .run
            .tests
            .is_empty()
            .then(|| ModuleError::DoesNotRun(logged.run.problem.clone().unwrap_or_else(silent)));
        let worst = logged.violations.into_iter().filter_map(|(number, all)| Some((number, all.into_iter().next()?)));
        let mut violations = BTreeMap::from_iter(worst);
        let obstacle = violations.remove(&Mark::FILE).map(super::probing::blocked).or(obstacle);
        let by_case = violations.into_iter().map(|(number, violation)| (number as usize - 1, violation)).collect();
        Ok(Results {
            obstacle,
            tests: logged.run.tests.iter().map(result).collect(),
            violations: by_case,
            answers: logged.answers,
        })
    }

    fn format(&self, _: &Service, file: &RepoPath, source: &str) -> Result<String, Error> {
        self.workshop.format(&self.place(&*self.scratch), file, source)
    }

    /// A Go test is in the application's own package, and any other imports its file by a relative path.
    fn imports(&self, _: &Service, _: &str) -> Verdict {
        Verdict::Passed
    }

    fn whole_suite(&self, others: &[FileChange], file: &FileChange) -> Result<(Results, Option<String>), Error> {
        let run = self.suite_with(&Vec::from_iter(others.iter().chain([file])), SUITE_LIMIT)?;
        let passing = |run: &SuiteRun| -> BTreeSet<String> {
            run.tests.iter().filter(|test| test.outcome == Outcome::Passed).map(|test| test.id.clone()).collect()
        };
        let mut lost = &passing(&self.baseline) - &passing(&run);
        if !lost.is_empty() {
            // One that fails without the new file too is flaky.
            lost = &lost & &passing(&self.suite_with(&[], SUITE_LIMIT)?);
        }
        let lost = lost.first().map(|test| format!("{test} no longer passes"));
        let folder = file.path.parent();
        let package = folder.below(&self.project.folder).unwrap_or_default();
        // Packages are named by their import paths, and of those that end alike the shortest is meant.
        let units = run.tests.iter().map(|test| test.unit.as_str());
        let unit = units
            .filter(|unit| self.is_go() && (package.is_empty() || unit.ends_with(&format!("/{package}"))))
            .min_by_key(|unit| unit.len());
        let tests =
            run.tests.iter().filter(|test| test.unit == unit.unwrap_or(file.path.as_str())).map(result).collect();
        Ok((Results { tests, ..Results::default() }, lost.or(run.problem.filter(|_| self.baseline.problem.is_none()))))
    }

    fn bootstrap(&self) -> Option<FileChange> {
        None
    }

    fn describe(&self, report: &mut Report) {
        let failed = self.baseline.tests.iter().filter(|test| test.outcome == Outcome::Failed);
        report.already_failing.extend(failed.map(|test| test.id.clone()));
    }
}

fn is_complaint(test: &QaTest) -> bool {
    COMPLAINTS.iter().any(|words| test.message.contains(words))
}

fn result(test: &QaTest) -> (String, Ran) {
    let ran = match test.outcome {
        Outcome::Passed => Ran::Passed,
        _ => Ran::Failed {
            message: test.message.lines().next().unwrap_or("it does not pass").chars().take(300).collect(),
            by_assertion: is_complaint(test),
        },
    };
    (test.id.strip_prefix(&format!("{}::", test.unit)).unwrap_or(&test.id).to_owned(), ran)
}
