//! One page with the source, its coverage and its survivors. It has no script, and loads nothing.

use minijinja::{AutoEscape, Environment, context};
use serde::Serialize;
use testcraft_domain::{GapsReport, JudgedMutant, ModuleGaps, MutantCounts, MutantStatus, Uncovered, printable};

use super::text::{figures, reach};

const TEMPLATE: &str = include_str!("page.html");
const MAX_TESTS: usize = 30;

#[derive(Serialize)]
struct Module {
    path: String,
    figures: String,
    problem: Option<String>,
    counts: MutantCounts,
    /// The numbers of the lines that have a gap.
    gaps: Vec<u32>,
    lines: Vec<Line>,
}

#[derive(Serialize)]
struct Line {
    number: u32,
    text: String,
    /// The name of its class in the style sheet.
    state: &'static str,
    branches: Vec<String>,
    mutants: Vec<Mutant>,
}

#[derive(Serialize)]
struct Mutant {
    id: String,
    is_measured: bool,
    before: String,
    after: String,
    reach: String,
    tests: Vec<String>,
    example: Option<String>,
}

pub(super) fn html(report: &GapsReport) -> Result<String, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_auto_escape_callback(|_| AutoEscape::Html);
    let failing = Vec::from_iter(report.failing.iter().map(|test| printable(&format!("{}: {}", test.id, test.reason))));
    let modules = Vec::from_iter(report.modules.iter().map(module));
    let modules = minijinja::Value::from(minijinja::value::Serde(&modules));
    environment.render_str(
        TEMPLATE,
        context! { modules, failing, base => report.base.clone(), figures => figures(report.counts()) },
    )
}

fn module(module: &ModuleGaps) -> Module {
    let lines = Vec::from_iter((1..).zip(module.source.lines()).map(|(number, text)| line(module, number, text)));
    let has_mutants = lines.iter().filter(|line| !line.mutants.is_empty()).map(|line| line.number);
    let mut gaps = Vec::from_iter(module.uncovered.iter().map(|gap| *gap.lines().start()).chain(has_mutants));
    gaps.sort_unstable();
    gaps.dedup();
    let counts = MutantCounts::of(&module.mutants);
    Module {
        path: printable(module.path.as_str()),
        figures: figures(counts),
        problem: module.problem.clone(),
        counts,
        gaps,
        lines,
    }
}

fn line(module: &ModuleGaps, number: u32, text: &str) -> Line {
    let branches = Vec::from_iter(module.uncovered.iter().filter_map(|gap| match gap {
        Uncovered::Branch { line, words } if *line == number => Some(printable(words)),
        _ => None,
    }));
    let own = || module.mutants.iter().filter(|mutant| mutant.line == number);
    let open = own().filter(|mutant| matches!(mutant.status, MutantStatus::Survived | MutantStatus::NotMeasured));
    let mutants = Vec::from_iter(open.map(mutant));
    let state = match () {
        () if !module.lines.contains(number) => "outside",
        () if module.uncovered.iter().any(|gap| gap.holds(number)) => "uncovered",
        () if !mutants.is_empty() || !branches.is_empty() => "weak",
        () if module.coverage.covered_lines.contains(&number) || own().next().is_some() => "covered",
        () => "",
    };
    Line { number, text: printable(text), state, branches, mutants }
}

fn mutant(mutant: &JudgedMutant) -> Mutant {
    Mutant {
        id: mutant.id.clone(),
        is_measured: mutant.status == MutantStatus::Survived,
        before: printable(&mutant.before),
        after: printable(&mutant.after),
        reach: printable(&reach(mutant)),
        tests: crate::layout::first_few(mutant.reached_by.iter().map(|test| printable(&test.0)), MAX_TESTS),
        example: mutant.example.as_deref().map(printable),
    }
}
