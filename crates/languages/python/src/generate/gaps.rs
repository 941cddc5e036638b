//! Finds what no test covers yet, and describes it for a prompt.

use std::collections::BTreeSet;

use testcraft_application::Guidance;
use testcraft_application::pipeline::baseline::Baseline;
use testcraft_domain::{CoverageGaps, DefinitionKind, Survivor, shortened};
use testcraft_parser::python::{Definition, Symbol, tail};

use crate::source_cache::File;

/// A module of up to this many characters is shown whole.
const SHORT_MODULE: usize = 3000;
const LONGEST_MUTANT: usize = 120;
const MAX_CALLERS: usize = 2;

/// The lines, branches and mutants of one module that no test covers yet.
#[derive(Default)]
pub(super) struct Gaps {
    pub(super) coverage: CoverageGaps,
    pub(super) survivors: Vec<Survivor>,
    pub(super) in_words: Vec<String>,
    /// The functions that contain the gaps, in source order.
    pub(super) functions: Vec<String>,
}

impl Gaps {
    /// Finds the gaps in `symbols`, or in the whole module if there are none. Code that runs on import is ignored.
    pub(super) fn find(file: &File, symbols: &[Definition], standing: &Baseline, guidance: &Guidance) -> Self {
        let (coverage, lines): (_, Vec<&str>) =
            (&standing.covered.coverage, file.source.lines().map(str::trim).collect());
        let quoted = |line: u32| {
            lines.get((line as usize).wrapping_sub(1)).map_or(String::new(), |text| text.chars().take(120).collect())
        };
        let is_wanted = |line: u32| symbols.is_empty() || symbols.iter().any(|symbol| symbol.lines.contains(&line));
        let mut open: Vec<_> =
            (0..).zip(&standing.mutants).filter(|(n, _)| !standing.covered.settled_mutants.contains(n)).collect();
        open.retain(|(_, mutant)| mutant.is_counted && coverage.runs(mutant.line) && is_wanted(mutant.line));
        let step = open.len().div_ceil(guidance.mutation_sample.max(1)).max(1);
        let sampled = open.iter().step_by(step).take(guidance.mutation_sample);
        let mutants: Vec<_> = sampled.map(|(_, mutant)| *mutant).collect();
        let mut gaps = Self::default();
        gaps.coverage.file = file.module.path.to_string();
        let functions = file.facts.symbols.iter().filter(|symbol| symbol.kind == DefinitionKind::Func);
        for function in functions.filter(|function| is_wanted(*function.lines.end())) {
            let (Some(body), said_before) = (body_of(function), gaps.in_words.len()) else { continue };
            let missing: BTreeSet<u32> = coverage.missing_lines.range(body.clone()).copied().collect();
            let branches = coverage.missing_branches.iter().filter(|(from, _)| body.contains(&from.unsigned_abs()));
            let mut say =
                |line: u32, text: String| gaps.in_words.push(format!("{}, line {line}: {text}", function.name));
            if !missing.is_empty() && coverage.covered_lines.range(body.clone()).next().is_none() {
                say(*body.start(), "no test calls it".to_owned());
            } else {
                for first_of_stretch in missing.iter().filter(|line| coverage.runs(**line - 1)) {
                    say(*first_of_stretch, format!("`{}` never runs", quoted(*first_of_stretch)));
                }
                for (from, to) in branches.clone().map(|(from, to)| (from.unsigned_abs(), u32::try_from(*to).ok())) {
                    let onward = to.map_or("the end of the function".to_owned(), |to| format!("`{}`", quoted(to)));
                    if !missing.contains(&from) && to.is_none_or(|to| !missing.contains(&to)) {
                        say(from, format!("`{}` is never followed directly by {onward}", quoted(from)));
                    }
                }
            }
            for mutant in mutants.iter().filter(|mutant| body.contains(&mutant.line)) {
                let [before, after] = [&mutant.before, &mutant.after].map(|code| shortened(code, LONGEST_MUTANT));
                let (op, hint) = (format!("`{before}` becomes `{after}`"), quoted(mutant.line));
                let within = if hint == before { String::new() } else { format!(", in `{hint}`,") };
                say(mutant.line, format!("no test fails if{within} {op}"));
                gaps.survivors.push(Survivor { op, location: format!("{}:{}", file.module.path, mutant.line), hint });
            }
            gaps.coverage.uncovered_lines.extend(missing);
            gaps.coverage.missing_branches.extend(branches);
            gaps.functions.extend((gaps.in_words.len() > said_before).then(|| function.name.clone()));
        }
        let mut room = guidance.section_chars.min(guidance.total_tokens / 2);
        gaps.in_words.retain(|gap| room.checked_sub(gap.len()).inspect(|left| room = *left).is_some());
        gaps
    }

    pub(super) fn is_empty(&self) -> bool {
        self.functions.is_empty()
    }

    /// Chooses the symbols that a prompt shows: the named ones, or the functions with gaps and their callers if the module is
    /// long or mostly done. An empty list means the whole module.
    pub(super) fn focus(&self, file: &File, symbols: &[Definition], guidance: &Guidance) -> Vec<String> {
        let mut room = guidance.section_chars.min(guidance.total_tokens * 3 / 2);
        let wanted = self.with_callers(file);
        let length: usize = wanted.iter().filter_map(|name| Some(file.facts.symbol(name)?.source.len())).sum();
        let is_mostly_done = !wanted.is_empty() && file.source.len() > SHORT_MODULE && 2 * length < file.source.len();
        if !symbols.is_empty() || (file.source.len() <= room && !is_mostly_done) {
            return symbols.iter().map(|symbol| symbol.name.clone()).collect();
        }
        let fits = |(index, name): &(usize, &String)| {
            let length = file.facts.symbol(name).map_or(0, |symbol| symbol.source.len());
            room.checked_sub(length).inspect(|left| room = *left).is_some() || *index == 0
        };
        let mut shown: Vec<String> = wanted.iter().enumerate().filter(fits).map(|(_, name)| name.clone()).collect();
        // Show each method's constructor too, since a test has to build the object.
        let starts = shown.iter().filter_map(|name| Some(format!("{}.__init__", name.rsplit_once('.')?.0)));
        let starts: BTreeSet<String> = starts.filter(|name| file.facts.symbol(name).is_some()).collect();
        shown.retain(|name| !starts.contains(name));
        starts.into_iter().chain(shown).collect()
    }

    /// A test reaches a private function through those that call it.
    fn with_callers(&self, file: &File) -> Vec<String> {
        let (mut names, mut next) = (self.functions.clone(), 0);
        while let Some(name) = names.get(next).map(|name| tail(name).to_owned()) {
            let calls_it = |symbol: &&Symbol| {
                symbol.kind == DefinitionKind::Func && symbol.uses.iter().any(|used| tail(used) == name)
            };
            let callers =
                file.facts.symbols.iter().filter(|_| name.starts_with('_') && !name.ends_with("__")).filter(calls_it);
            let new =
                Vec::from_iter(callers.map(|caller| caller.name.clone()).filter(|caller| !names.contains(caller)));
            names.extend(new.into_iter().take(MAX_CALLERS));
            next += 1;
        }
        names
    }
}

fn body_of(function: &Symbol) -> Option<std::ops::RangeInclusive<u32>> {
    Some(*function.statements.first()?.lines.start()..=*function.lines.end())
}
