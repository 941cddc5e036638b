//! The text that `gaps` prints: each gap under its place, and then a count.

use std::collections::BTreeSet;

use testcraft_domain::{GapsReport, JudgedMutant, ModuleGaps, MutantCounts, MutantStatus, TestId, Uncovered, count};

use crate::layout::{first_few, listed, paragraphs, section};

const MAX_TESTS: usize = 2;
const MAX_FAILING: usize = 10;
const NEXT: &str = "hint: after adding a test, try one again with --recheck ID. If it changes nothing, put \
                    `testcraft: equivalent ID` in a comment on its line.\n";
const NO_TESTS: &str = "hint: no test runs this code; `testcraft generate` writes some.\n";

/// With `names_all`, a killed mutant is listed too.
pub(super) fn console(report: &GapsReport, names_all: bool, explains: bool) -> String {
    let modules = Vec::from_iter(
        report.modules.iter().map(|module| of_module(module, names_all)).filter(|text| !text.is_empty()),
    );
    let failing = report.failing.iter().take(MAX_FAILING).map(|test| [test.id.to_string(), test.reason.clone()]);
    let more = Some(report.failing.len().saturating_sub(MAX_FAILING)).filter(|more| *more > 0);
    let failing = section(
        "These tests fail as it is, and so kill nothing:",
        failing.chain(more.map(|more| [format!("and {more} more"), String::new()])),
    );
    let unknown = match &report.unknown_ids[..] {
        [] => String::new(),
        ids => format!("No mutant has the id {}. Its line may have changed.\n", listed(ids, ids.len())),
    };
    let (counts, since) = (report.counts(), report.base.as_ref().map(|base| format!(" since {base:.10}")));
    let total = match (&report.modules[..], since) {
        ([], Some(since)) => format!("No source has changed{since}.\n"),
        ([], None) => String::new(),
        (all, since) => format!(
            "{}{}: {}.\n",
            count(all.len(), "module"),
            since.map(|since| format!(" changed{since}")).unwrap_or_default(),
            figures(counts)
        ),
    };
    let survivors = report.modules.iter().flat_map(|module| module.with_status(MutantStatus::Survived));
    let unexplained = match survivors.filter(|mutant| explains && mutant.example.is_none()).count() {
        0 => String::new(),
        number => format!("The search found no input for {}, though there may be one.\n", count(number, "survivor")),
    };
    let hint = match counts {
        _ if names_all => "",
        MutantCounts { survived: 1.., .. } => NEXT,
        MutantCounts { killed: 0, not_measured: 0, uncovered: 1.., .. } => NO_TESTS,
        _ => "",
    };
    paragraphs([modules.join("\n"), failing, unknown, unexplained + &total + hint])
}

fn of_module(module: &ModuleGaps, names_all: bool) -> String {
    let path = &module.path;
    let uncovered = module.uncovered.iter().map(|gap| {
        let (first, last) = gap.lines().into_inner();
        let text = match gap {
            Uncovered::Branch { words, .. } => format!("{path}:{first}  {words}\n"),
            Uncovered::Lines(_) if first == last => format!("{path}:{first}  never runs\n"),
            Uncovered::Lines(_) => format!("{path}:{first}-{last}  never runs\n"),
        };
        (first, text)
    });
    let shown = module.mutants.iter().filter(|mutant| names_all || mutant.status == MutantStatus::Survived);
    let mut all = Vec::from_iter(uncovered.chain(shown.map(|mutant| (mutant.line, of_mutant(module, mutant)))));
    all.sort_by_key(|(line, _)| *line);
    let mut lines = Vec::from_iter(module.with_status(MutantStatus::NotMeasured).map(|mutant| mutant.line));
    let number = lines.len();
    lines.dedup();
    let unmeasured = (number > 0 && !names_all).then(|| {
        let silent = module.with_status(MutantStatus::NotMeasured).flat_map(|mutant| &mutant.reached_by);
        let silent = Vec::from_iter(BTreeSet::from_iter(silent).into_iter().map(short));
        let why = match &silent[..] {
            [] => "--budget ran out".to_owned(),
            tests => format!("{} failed, or did not pass alone, or --budget ran out", listed(tests, MAX_TESTS)),
        };
        format!(
            "{path}  {} not measured, on line {}: {why}\n",
            count(number, "mutant"),
            first_few(lines.iter(), 8).join(", ")
        )
    });
    let problem = module.problem.iter().map(|problem| format!("{path}  not measured: {problem}\n"));
    all.into_iter().map(|(_, text)| text).chain(unmeasured).chain(problem).collect()
}

fn of_mutant(module: &ModuleGaps, mutant: &JudgedMutant) -> String {
    let JudgedMutant { id, line, before, after, .. } = mutant;
    let fate = match mutant.status {
        MutantStatus::Killed => "is killed",
        MutantStatus::Survived => "survives",
        MutantStatus::Uncovered => "never runs",
        MutantStatus::Equivalent => "is marked as equivalent",
        MutantStatus::NotMeasured => "is not measured",
    };
    let mut text = format!("{}:{line}  {id} {fate}\n  - {before}\n  + {after}\n", module.path);
    text += &match (&mutant.killed_by, mutant.status) {
        (Some(test), _) => format!("  by {test}\n"),
        (None, MutantStatus::Survived) => format!("  {}\n", reach(mutant)),
        _ => String::new(),
    };
    let example = mutant.example.iter().flat_map(|example| example.lines()).enumerate();
    text.extend(
        example
            .map(|(at, line)| format!("{}    {line}\n", if at == 0 { "  this tells it from the code:\n" } else { "" })),
    );
    text
}

fn short(id: &TestId) -> String {
    testcraft_domain::shortened(&id.0, 100)
}

pub(super) fn reach(mutant: &JudgedMutant) -> String {
    match &mutant.reached_by[..] {
        _ if mutant.is_on_import => "it takes effect on import, and no test notices".to_owned(),
        [] => "no test gets to this part of the line".to_owned(),
        tests => format!("reached by {}", listed(&Vec::from_iter(tests.iter().map(short)), MAX_TESTS)),
    }
}

pub(super) fn figures(counts: MutantCounts) -> String {
    let MutantCounts { killed, survived, uncovered, equivalent, not_measured } = counts;
    let others = [
        (survived, "survived"),
        (uncovered, "never run"),
        (not_measured, "not measured"),
        (equivalent, "marked as equivalent"),
    ];
    let others =
        others.into_iter().filter(|(number, _)| *number > 0).map(|(number, fate)| format!(", {number} {fate}"));
    others.fold(format!("{killed} of {} killed", count(counts.total(), "mutant")), |text, more| text + &more)
}
