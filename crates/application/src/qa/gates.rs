//! The verdicts of `qa`, each with its reason.

use std::collections::BTreeSet;

use testcraft_domain::GateStatus::{Failed, NotApplicable, NotMeasured, Passed};
use testcraft_domain::{
    Counts, FileTally, GateStatus, GatedMutants, Language, MutantCounts, Omission, Outcome, QaGate, QaReport, Ratio,
    RepoPath, Shard, SuiteReport, TestCounts,
};

use super::{QaRequest, ShardResult};

type Verdict = (GateStatus, String);

pub(super) fn judge(report: &QaReport, request: &QaRequest) -> Vec<QaGate> {
    let mut gates = Vec::new();
    let mut add = |gate, scope: &str, (status, reason): Verdict| {
        gates.push(QaGate { gate, scope: scope.to_owned(), status, reason })
    };
    for suite in &report.suites {
        add("tests", &suite.project.to_string(), tests(suite, report));
    }
    if !request.shards.is_empty() {
        add("tests", "shards", shards(&request.shards));
    }
    if request.runs_tests {
        add("flakiness", "all", flakiness(report, request));
    } else if request.shards.is_empty() {
        add("tests", "all", (NotApplicable, "--no-tests runs none".into()));
    }
    // Of the files that are left out, only those under the named paths remain.
    let has_named = |language| {
        request.paths.is_empty()
            || report
                .left_out
                .iter()
                .any(|(path, left_out)| Language::of(path) == language && left_out.reason == Omission::NoCoverage)
    };
    let is_whole = |language| report.changed.is_none() && has_named(language);
    let of_suites = report.suites.iter().map(|suite| suite.project.runner.language()).filter(|each| is_whole(*each));
    let languages: BTreeSet<Language> = report.gated().keys().map(Language::of).chain(of_suites).collect();
    let is_gated = |suite: &&SuiteReport| {
        request.thresholds.get(&suite.project.runner.language()).is_some_and(|thresholds| thresholds.lines > 0.0)
    };
    let mut ran = report.suites.iter().filter(is_gated).filter(|suite| suite.steady(Outcome::Passed).next().is_some());
    if let Some(suite) = ran.find(|suite| report.shard.is_some() && suite.run.coverage.is_none()) {
        add("lines", "all", (NotMeasured, format!("{} gave no coverage", suite.project)));
    } else if report.shard.is_some() {
        add("lines", "all", (NotApplicable, "a shard sees only a part; merge them with --no-tests --coverage".into()));
    } else if languages.is_empty() && report.changed.is_some() {
        add("lines", "all", (NotApplicable, "no statement has changed".into()));
    } else if languages.is_empty() {
        add("lines", "all", (NotMeasured, "no report covers a file here".into()));
    }
    for (language, thresholds) in
        request.thresholds.iter().filter(|(language, _)| languages.contains(language) && report.shard.is_none())
    {
        let files =
            || report.gated().iter().filter(|(path, _)| Language::of(path) == *language).map(|(_, tally)| tally);
        let counts: Counts = files().map(FileTally::counts).sum();
        // Changed files that no report mentions are uncovered already.
        let unmeasured = unmeasured_suite(report, *language).filter(|_| is_whole(*language));
        let gap = unmeasured.map(|suite| match suite.project.runner.how_to_get_coverage() {
            _ if suite.run.coverage.is_some() => format!("{} measures no source file", suite.project),
            Some(advice) => format!("{} gave no coverage; {advice}", suite.project),
            None => format!("{} gave no coverage", suite.project),
        });
        let unit = if language.measures_only_statements() { "statements" } else { "lines" };
        add("lines", language.name(), threshold(counts.lines, thresholds.lines, unit, gap.clone()));
        let blind = (!files().any(|tally| tally.has_branch_data)).then(|| "no report measures its branches".to_owned());
        let branches = match language.measures_only_statements() {
            true => (NotApplicable, format!("{} measures no branches", language.title())),
            false => threshold(counts.branches, thresholds.branches, "branches", gap.or(blind)),
        };
        add("branches", language.name(), branches);
    }
    if let Some(GatedMutants { mutants, problem, .. }) = &report.mutants {
        let languages = BTreeSet::from_iter(mutants.iter().map(|(path, _)| Language::of(path)));
        match problem {
            Some(problem) => add("mutants", "all", (NotMeasured, problem.clone())),
            None if report.shard.is_some() => {
                add("mutants", "all", (NotApplicable, "a shard tries only a part".into()))
            }
            None if languages.is_empty() => add("mutants", "all", (NotApplicable, "there are no mutants".into())),
            None => {}
        }
        let is_gated = |language| languages.contains(language) && report.shard.is_none();
        for (language, thresholds) in request.thresholds.iter().filter(|(language, _)| is_gated(*language)) {
            let own = mutants.iter().filter(|(path, _)| Language::of(path) == *language);
            add("mutants", language.name(), kills(MutantCounts::of(own.map(|(_, mutant)| mutant)), thresholds.mutants));
        }
    }
    gates
}

/// Mutants that were not measured leave the gate open only if the verdict hangs on them.
fn kills(counts: MutantCounts, least: f64) -> Verdict {
    let with = |covered| threshold(Ratio { covered, total: counts.total() }, least, "mutants killed", None);
    match (with(counts.killed), with(counts.killed + counts.not_measured).0) {
        ((status, figure), at_best) if counts.not_measured > 0 => {
            let status = if status == at_best { status } else { NotMeasured };
            (status, format!("{figure}, and {} not measured", counts.not_measured))
        }
        ((NotApplicable, _), _) => (NotApplicable, "every mutant is marked as equivalent".into()),
        (verdict, _) => verdict,
    }
}

/// Finds a suite whose source is missing from the figures. A suite without source, such as a workspace's root, counts
/// only if the language has no figures at all.
fn unmeasured_suite(report: &QaReport, language: Language) -> Option<&SuiteReport> {
    let has_figures = report.coverage.files.keys().any(|path| Language::of(path) == language);
    report.suites.iter().filter(|suite| suite.project.runner.language() == language).find(|suite| {
        let owns = |path: &RepoPath| report.suite_of(path).is_some_and(|owner| owner.project == suite.project);
        let lacks = |reason| report.left_out.iter().any(|(path, left_out)| left_out.reason == reason && owns(path));
        !has_figures
            || lacks(Omission::NoCoverage)
            || lacks(Omission::NotIncluded) && !report.coverage.files.keys().any(owns)
    })
}

/// Coverage from shards means nothing unless all of them have run, and passed.
fn shards(results: &[ShardResult]) -> Verdict {
    let failure =
        results.iter().find_map(|result| Some(format!("shard {}: {}", result.shard, result.failure.as_ref()?)));
    match (failure, missing_shard(results), results.iter().map(|result| result.passed_tests).sum::<usize>()) {
        (Some(failure), ..) => (Failed, failure),
        (_, Some(shard), _) => (NotMeasured, format!("shard {shard} has left no result")),
        (.., 0) => (Failed, "no test passed in any shard".into()),
        (.., passed) => (Passed, format!("{passed} passed")),
    }
}

pub(super) fn missing_shard(results: &[ShardResult]) -> Option<Shard> {
    let count = results.iter().map(|result| result.shard.count).max().unwrap_or(0);
    (1..=count).map(|index| Shard { index, count }).find(|shard| results.iter().all(|result| result.shard != *shard))
}

fn tests(suite: &SuiteReport, report: &QaReport) -> Verdict {
    let TestCounts { passed, failed, skipped } = suite.counts();
    let skipped = if skipped > 0 { format!(", {skipped} skipped") } else { String::new() };
    match (&suite.run.lacks, &suite.run.problem) {
        (Some(lack), _) => (NotMeasured, lack.clone()),
        (_, Some(problem)) => (Failed, problem.clone()),
        _ if failed > 0 => (Failed, format!("{failed} failed, {passed} passed{skipped}")),
        _ if suite.steady(Outcome::Failed).next().is_some() => {
            (Failed, "its script fails, though no test is known to; see its log".into())
        }
        _ if passed > 0 => (Passed, format!("{passed} passed{skipped}")),
        _ if report.shard.is_some() => (NotApplicable, "none of its tests ran in this shard".into()),
        _ if suite.run.tests.is_empty() => (Failed, "no test is known to have run".into()),
        _ => (Failed, "each of its tests is skipped or flaky".into()),
    }
}

fn flakiness(report: &QaReport, request: &QaRequest) -> Verdict {
    match report.suites.iter().map(|suite| suite.flaky.len()).sum() {
        0 if request.reruns == 0 => (NotApplicable, "`qa.reruns` is 0".into()),
        0 => (Passed, "no failed or generated test changed its outcome".into()),
        count if request.quarantines => (NotApplicable, format!("{count} flaky, and quarantined")),
        count => (Failed, format!("{count} flaky")),
    }
}

fn threshold(ratio: Ratio, least: f64, unit: &str, gap: Option<String>) -> Verdict {
    let Ratio { covered, total } = ratio;
    // Rounded down, so that a figure below its threshold never reads as equal to it.
    let figure = format!("{covered} of {total} {unit}, {}%", (covered * 1000 / total.max(1)) as f64 / 10.0);
    match gap {
        _ if least == 0.0 && (gap.is_some() || total == 0) => (NotApplicable, "its threshold is 0".into()),
        Some(gap) => (NotMeasured, gap),
        None if total == 0 => (NotApplicable, format!("there are no {unit}")),
        None if covered as f64 * 100.0 >= least * total as f64 => (Passed, format!("{figure}, at least {least}%")),
        None => (Failed, format!("{figure}, below {least}%")),
    }
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn merged_shards_pass_only_if_each_is_there_and_has_passed() {
        let result = |index, failure: Option<&str>| ShardResult {
            shard: Shard { index, count: 2 },
            failure: failure.map(Into::into),
            passed_tests: 3,
            omitted: Default::default(),
            mutants: None,
        };
        assert_eq!(shards(&[result(1, None), result(2, None)]), (Passed, "6 passed".into()));
        assert_eq!(shards(&[result(2, None)]), (NotMeasured, "shard 1/2 has left no result".into()));
        let failed = shards(&[result(1, None), result(2, Some("1 flaky"))]);
        assert_eq!(failed, (Failed, "shard 2/2: 1 flaky".into()));
    }

    #[test]
    fn a_mutant_that_was_not_measured_counts_neither_way() {
        let status = |killed, not_measured| {
            kills(
                MutantCounts { killed, not_measured, survived: 10 - killed - not_measured, ..Default::default() },
                80.0,
            )
            .0
        };
        assert_eq!([status(8, 2), status(7, 1), status(6, 1)], [Passed, NotMeasured, Failed]);
    }

    #[test]
    fn a_threshold_is_met_exactly_and_missed_by_any_amount() {
        let verdict = |covered, total| threshold(Ratio { covered, total }, 80.0, "lines", None);
        assert_eq!(verdict(4, 5).0, Passed);
        assert_eq!(verdict(79_999, 100_000), (Failed, "79999 of 100000 lines, 79.9%, below 80%".into()));
    }
}
