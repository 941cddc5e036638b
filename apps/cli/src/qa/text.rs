//! The console's table, and the same in Markdown for a pull request.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_domain::{
    FileTally, GatedMutants, JudgedMutant, LineBranches, Omission, Outcome, QaReport, RepoPath, count,
};

use crate::layout::{first_few, paragraphs, section, table};

const MAX_ROWS: usize = 10;
const MAX_SURVIVORS: usize = 50;
const MAX_PLACES: usize = 4;
const MAX_STRETCHES: usize = 6;
const MAX_MESSAGE_CHARS: usize = 120;

pub(super) fn console(report: &QaReport) -> String {
    let sections = lists(report).map(|(title, rows)| section(&format!("{title}:"), rows)).concat();
    paragraphs([table("", gate_rows(report)), sections, format!("{}\n", verdict(report))])
}

pub(super) fn markdown(report: &QaReport) -> String {
    let row =
        |cells: &[String]| format!("| {} |\n", cells.iter().map(|cell| as_text(cell)).collect::<Vec<_>>().join(" | "));
    let mut text = format!("## {}\n\n| Verdict | Gate | Of | Reason |\n|---|---|---|---|\n", verdict(report));
    text.extend(gate_rows(report).map(|cells| row(&cells)));
    for (title, rows) in lists(report).into_iter().filter(|(_, rows)| !rows.is_empty()) {
        text += &format!("\n| {title} | |\n|---|---|\n");
        text.extend(rows.iter().map(|cells| row(cells)));
    }
    text
}

fn verdict(report: &QaReport) -> String {
    let since =
        report.changed.as_ref().map(|(base, _)| format!(" for the changes since {base:.10}")).unwrap_or_default();
    format!("QA {}{since}", if report.passes() { "passed" } else { "failed" })
}

fn gate_rows(report: &QaReport) -> impl Iterator<Item = [String; 4]> {
    report
        .gates
        .iter()
        .map(|gate| [gate.status.to_string(), gate.gate.to_owned(), gate.scope.clone(), first_line(&gate.reason, 300)])
}

fn lists(report: &QaReport) -> [(&'static str, Vec<[String; 2]>); 9] {
    let failed = report.suites.iter().flat_map(|suite| suite.steady(Outcome::Failed));
    let flaky = report.suites.iter().flat_map(|suite| &suite.flaky);
    let flaky = flaky.map(|test| [test.id.clone(), format!("failed {} of {} runs", test.failures, test.runs)]);
    let noted = report.suites.iter().filter(|_| report.shard.is_none());
    let notes = noted.filter_map(|suite| Some([suite.project.to_string(), suite.run.note?.to_owned()]));
    let unmatched = report.coverage.unmatched.iter().map(|name| [name.clone(), String::new()]);
    [
        ("Failed", shortened(failed.map(|test| [test.id.clone(), first_line(&test.message, MAX_MESSAGE_CHARS)]))),
        (if report.is_quarantining { "Flaky, and quarantined" } else { "Flaky" }, flaky.collect()),
        ("Uncovered lines", uncovered(report)),
        (
            "Uncovered branches",
            shortened(open_branches(report).map(|(path, fork)| [format!("{path}:{}", fork.line), taken(fork)])),
        ),
        ("Surviving mutants", survivors(report)),
        ("In no coverage report, so counted as uncovered", unreported(report)),
        ("Left out", left_out(report)),
        ("Measured", shortened(notes)),
        ("In a report, but not in this repository", shortened(unmatched)),
    ]
}

fn uncovered(report: &QaReport) -> Vec<[String; 2]> {
    let missed = |tally: &FileTally| tally.counts().lines.total - tally.counts().lines.covered;
    let is_shown = report.shard.is_none() && (report.changed.is_some() || report.mutants.is_some() || !report.passes());
    let mut gaps: Vec<_> = report.gated().iter().filter(|(_, tally)| is_shown && missed(tally) > 0).collect();
    gaps.sort_by_cached_key(|(_, tally)| std::cmp::Reverse(missed(tally)));
    shortened(gaps.into_iter().map(|(path, tally)| [path.to_string(), tally.uncovered_in_words(MAX_STRETCHES)]))
}

/// With `--mutants`, the gated lines that run, and have a branch that does not.
pub(super) fn open_branches(report: &QaReport) -> impl Iterator<Item = (&RepoPath, &LineBranches)> {
    let files = report.gated().iter().filter(|_| report.mutants.is_some() && report.shard.is_none());
    let forks = files.flat_map(|(path, tally)| tally.forks.iter().map(move |fork| (path, fork)));
    forks.filter(|(_, fork)| (1..fork.total).contains(&fork.covered))
}

pub(super) fn taken(fork: &LineBranches) -> String {
    format!("{} of its {} branches taken", fork.covered, fork.total)
}

fn survivors(report: &QaReport) -> Vec<[String; 2]> {
    let all = report.mutants.iter().filter(|_| report.shard.is_none()).flat_map(GatedMutants::survivors);
    let row = |(path, mutant): &(RepoPath, JudgedMutant)| {
        [format!("{path}:{} {}", mutant.line, mutant.id), format!("{}   becomes   {}", mutant.before, mutant.after)]
    };
    first_rows(all.map(row), MAX_SURVIVORS)
}

/// The figures exceed the total of the project's own tool by these.
fn unreported(report: &QaReport) -> Vec<[String; 2]> {
    let files = report.unreported.iter().filter(|_| report.shard.is_none());
    let lines = |path| report.gated().get(path).map_or(0, |tally| tally.counts().lines.total);
    shortened(files.map(|path| [path.to_string(), format!("about {}", count(lines(path), "line"))]))
}

/// A row for each reason, with the folders and files that it is about.
fn left_out(report: &QaReport) -> Vec<[String; 2]> {
    let mut reasons: BTreeMap<Omission, BTreeSet<(&RepoPath, bool)>> = BTreeMap::new();
    for (path, left_out) in report.left_out.iter().filter(|_| report.shard.is_none()) {
        reasons.entry(left_out.reason).or_default().insert((&left_out.place, left_out.place != *path));
    }
    let rows = reasons.into_iter().map(|(reason, places)| {
        let named = places.iter().map(|(place, is_folder)| format!("{place}{}", if *is_folder { "/" } else { "" }));
        [reason.explanation().to_owned(), first_few(named, MAX_PLACES).join(", ")]
    });
    // Some tools count the tests too, and so print a larger total.
    let shows_tests = report.test_files > 0 && report.shard.is_none() && report.changed.is_none();
    rows.chain(shows_tests.then(|| [Omission::Test.explanation().to_owned(), count(report.test_files, "file")]))
        .collect()
}

fn shortened(rows: impl Iterator<Item = [String; 2]>) -> Vec<[String; 2]> {
    first_rows(rows, MAX_ROWS)
}

fn first_rows(mut rows: impl Iterator<Item = [String; 2]>, most: usize) -> Vec<[String; 2]> {
    let mut shown: Vec<_> = rows.by_ref().take(most).collect();
    shown.extend(Some(rows.count()).filter(|more| *more > 0).map(|more| [format!("and {more} more"), String::new()]));
    shown
}

fn first_line(text: &str, longest: usize) -> String {
    text.lines().next().unwrap_or_default().chars().take(longest).collect()
}

/// A test's name must not become markup, a link or a mention.
fn as_text(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '@' | '#' => format!("{c}&#8203;"),
        '<' | '>' | '&' | '|' | '`' | '*' | '_' | '[' | ']' | '\\' | '~' | '$' | '!' => format!("&#{};", u32::from(c)),
        _ if c.is_control() || testcraft_domain::is_terminal_control(c) => " ".to_owned(),
        _ => c.to_string(),
    });
    escaped.collect()
}
