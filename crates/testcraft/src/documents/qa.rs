//! `qa.json`. These names are the format, and these comments are its schema's descriptions.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use testcraft_domain::{
    Counts, FileTally, GatedMutants, JudgedMutant, Language, MutantCounts, Outcome, QaReport, Ratio, SuiteReport,
    Tallies, TestCounts,
};

use super::seconds;
use crate::status::Status;

/// The report of `testcraft qa`. Later versions may add fields.
#[derive(Serialize, JsonSchema)]
#[schemars(title = "testcraft qa")]
pub struct Document {
    version: u32,
    command: &'static str,
    /// The exit status.
    status: u8,
    /// Whether every gate passed or does not apply, whatever --soft-fail says.
    passed: bool,
    seconds: f64,
    /// Such as "2/4".
    shard: Option<String>,
    gates: Vec<Gate>,
    projects: Vec<Suite>,
    flaky: Vec<Flaky>,
    coverage: Coverage,
    /// Names in the reports that match no file of the repository.
    unmatched: Vec<String>,
    /// The files of code, apart from tests, that no figure counts. With --changed, only those that have changed.
    #[schemars(default)]
    left_out: Vec<LeftOut>,
    /// The source files that no report mentions. They count as uncovered, by an estimate of their statements.
    #[schemars(default)]
    unreported: Vec<String>,
    /// With --changed: the changed statements, which are then what is gated.
    changed: Option<Changed>,
    /// With --mutants: the mutants of the gated statements.
    #[schemars(default)]
    mutants: Option<Mutants>,
}

#[derive(Serialize, JsonSchema)]
struct Mutants {
    #[serde(flatten)]
    counts: MutantCounts,
    /// Those whose line runs, and that no test kills.
    survivors: Vec<Survivor>,
}

#[derive(Serialize, JsonSchema)]
struct Survivor {
    /// As `testcraft gaps --recheck` takes it.
    id: String,
    path: String,
    line: u32,
    before: String,
    after: String,
}

#[derive(Serialize, JsonSchema)]
struct LeftOut {
    path: String,
    /// excluded, test_support, hidden, vendored, auxiliary, migration, tooling, generated, other_platform,
    /// coverage_settings, not_included, no_coverage, no_project or no_report.
    reason: &'static str,
}

#[derive(Serialize, JsonSchema)]
struct Gate {
    /// tests, flakiness, lines, branches or mutants.
    gate: &'static str,
    /// A project, a language, "shards" or "all".
    scope: String,
    /// passed, failed, not_applicable or not_measured.
    status: String,
    reason: String,
}

#[derive(Serialize, JsonSchema)]
struct Suite {
    folder: String,
    runner: &'static str,
    language: &'static str,
    /// Flaky tests are in none of these three.
    passed: usize,
    failed: usize,
    skipped: usize,
    failures: Vec<Failure>,
    /// What went wrong apart from failing tests.
    problem: Option<String>,
    seconds: f64,
    /// From this report's folder.
    log: String,
}

#[derive(Serialize, JsonSchema)]
struct Failure {
    id: String,
    message: String,
}

#[derive(Serialize, JsonSchema)]
struct Flaky {
    id: String,
    runs: usize,
    failures: usize,
    /// From 0 to 1.
    rate: f64,
    quarantined: bool,
}

#[derive(Serialize, JsonSchema)]
struct Coverage {
    total: Figures,
    /// python, go, javascript (with TypeScript) or other.
    languages: BTreeMap<&'static str, Figures>,
    /// By their paths in the repository.
    files: BTreeMap<String, File>,
}

#[derive(Serialize, JsonSchema)]
struct Changed {
    /// The merge base.
    base: String,
    #[serde(flatten)]
    coverage: Coverage,
}

#[derive(Serialize, JsonSchema)]
struct Figures {
    /// For Go, statements.
    lines: Count,
    branches: Count,
    functions: Count,
}

#[derive(Serialize, JsonSchema)]
struct File {
    #[serde(flatten)]
    figures: Figures,
    /// Stretches such as "3-5, 9".
    uncovered: String,
}

#[derive(Serialize, JsonSchema)]
struct Count {
    covered: usize,
    total: usize,
}

impl Document {
    pub fn new(report: &QaReport, status: Status) -> Self {
        let gates = report.gates.iter().map(|gate| Gate {
            gate: gate.gate,
            scope: gate.scope.clone(),
            status: gate.status.to_string().replace(' ', "_"),
            reason: gate.reason.clone(),
        });
        let flaky = report.suites.iter().flat_map(|suite| &suite.flaky).map(|test| Flaky {
            id: test.id.clone(),
            runs: test.runs,
            failures: test.failures,
            rate: test.failures as f64 / test.runs as f64,
            quarantined: report.is_quarantining,
        });
        let left_out =
            report.left_out.iter().map(|(path, why)| LeftOut { path: path.to_string(), reason: why.reason.name() });
        let changed = |(base, files): &(String, Tallies)| Changed { base: base.clone(), coverage: coverage(files) };
        Self {
            version: 1,
            command: "qa",
            status: status as u8,
            passed: report.passes(),
            seconds: seconds(report.elapsed),
            shard: report.shard.map(|shard| shard.to_string()),
            gates: gates.collect(),
            projects: report.suites.iter().map(suite).collect(),
            flaky: flaky.collect(),
            coverage: coverage(&report.coverage.files),
            unmatched: report.coverage.unmatched.clone(),
            left_out: left_out.collect(),
            unreported: report.unreported.iter().map(ToString::to_string).collect(),
            changed: report.changed.as_ref().map(changed),
            mutants: report.mutants.as_ref().map(mutants),
        }
    }
}

fn mutants(gated: &GatedMutants) -> Mutants {
    let survivors = gated.survivors().map(|(path, mutant)| {
        let JudgedMutant { id, line, before, after, .. } = mutant.clone();
        Survivor { id, path: path.to_string(), line, before, after }
    });
    Mutants { counts: MutantCounts::of(gated.mutants.iter().map(|(_, mutant)| mutant)), survivors: survivors.collect() }
}

fn suite(suite: &SuiteReport) -> Suite {
    let failures =
        suite.steady(Outcome::Failed).map(|test| Failure { id: test.id.clone(), message: test.message.clone() });
    let TestCounts { passed, failed, skipped } = suite.counts();
    Suite {
        folder: suite.project.folder.to_string(),
        runner: suite.project.runner.name(),
        language: suite.project.runner.language().name(),
        passed,
        failed,
        skipped,
        failures: failures.collect(),
        problem: suite.run.lacks.clone().or(suite.run.problem.clone()),
        seconds: seconds(suite.time),
        log: log_name(suite),
    }
}

fn coverage(files: &Tallies) -> Coverage {
    let mut languages: BTreeMap<&str, Vec<Counts>> = BTreeMap::new();
    files.iter().for_each(|(path, tally)| languages.entry(Language::of(path).name()).or_default().push(tally.counts()));
    let file =
        |tally: &FileTally| File { figures: figures(tally.counts()), uncovered: tally.uncovered_in_words(usize::MAX) };
    Coverage {
        total: figures(languages.values().flatten().copied().sum()),
        languages: languages.into_iter().map(|(name, counts)| (name, figures(counts.into_iter().sum()))).collect(),
        files: files.iter().map(|(path, tally)| (path.to_string(), file(tally))).collect(),
    }
}

fn figures(Counts { lines, branches, functions }: Counts) -> Figures {
    let [lines, branches, functions] =
        [lines, branches, functions].map(|Ratio { covered, total }| Count { covered, total });
    Figures { lines, branches, functions }
}

/// From the JSON report's folder.
pub fn log_name(suite: &SuiteReport) -> String {
    let parts: Vec<&str> = suite.project.folder.parts().chain([suite.project.runner.name()]).collect();
    format!("logs/{}.log", parts.join("/"))
}
