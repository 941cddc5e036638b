//! The text that `generate` and `scaffold` print.

use std::collections::BTreeSet;
use std::path::Path;

use testcraft::internal::{meets_target, unified_diff};
use testcraft_domain::{
    Confinement, Environment, FileCoverage, Language, ModuleOutcome, ModuleReport, Patch, RepoPath, Report, SessionId,
    SkipReason, Standing, UnmetNeed, Untested, count,
};

use crate::assisted;
use crate::layout::{by_cause, first_few, listed, paragraphs, section, table, titled};

const MAX_LISTED: usize = 5;
const MAX_IN_A_LINE: usize = 3;
const MODEL_HINT: &str = "    hint: a model or an agent takes on what is left; see --model and --agent\n";
const UNCOUNTED: &str =
    "-: your own tests could not all be tried against the mutants; a larger --budget may allow it\n";

pub(crate) fn report(root: &Path, report: &Report, target: Option<f64>) -> String {
    let skeletons = report.modules.iter().filter_map(|module| module.skeleton.as_ref());
    let skeletons = skeletons.map(|skeleton| [skeleton.file.to_string(), count(skeleton.tests, "function")]);
    let notes = [
        suspicious(report),
        not_reached(report),
        untested(report),
        unmet_needs(report),
        section("Skeletons, unverified and skipped until you fill them in:", skeletons),
        already_failing(&report.already_failing),
        failures(&report.modules),
    ];
    let diff = report.delivery.previewed.as_ref().map(unified_diff).unwrap_or_default();
    let asked = assisted::contributions(report);
    paragraphs([diff, header(root, report), modules(report), asked, notes.concat(), conclusion(report, target)])
}

fn suspicious(report: &Report) -> String {
    let suspicions = report.modules.iter().flat_map(|module| &module.findings.suspicions);
    let causes = by_cause(suspicions.map(|found| ((&found.place, &found.symptom), &found.reproduction)));
    let rows = causes.iter().map(|((place, symptom), calls)| [place.to_string(), format!("{} {symptom}", calls[0])]);
    section("Suspicious, so not recorded as correct:", rows)
}

fn not_reached(report: &Report) -> String {
    let mut gaps = report.modules.iter().flat_map(|module| &module.findings.unreached);
    let causes = by_cause(gaps.clone().map(|gap| (with_remedy(&gap.reason, gap.allow.as_ref()), &gap.place)));
    let rows = causes.into_iter().map(|(reason, places)| [listed(&places, MAX_IN_A_LINE), reason]);
    let suggests_a_model = report.assistance.is_none() && gaps.any(|gap| !is_python(&gap.place.path));
    section("Not reached:", rows) + if suggests_a_model { MODEL_HINT } else { "" }
}

fn untested(report: &Report) -> String {
    let of_module = |module: &ModuleReport| {
        let is_said = |gap: &Untested| module.findings.unreached.iter().any(|said| gap.reason.ends_with(&said.reason));
        let reason = |gap: &Untested| match is_said(gap) {
            true => "see \"Not reached\"".to_owned(),
            false => with_remedy(&gap.reason, gap.allow.as_ref()),
        };
        let causes = by_cause(module.findings.untested.iter().map(|gap| (reason(gap), gap.function.as_str())));
        let line = |(reason, names): (String, Vec<&str>)| {
            format!("  {}: {}: {reason}\n", module.module.path, names.join(", "))
        };
        causes.into_iter().map(line).collect::<String>()
    };
    titled("Functions without a test:", report.modules.iter().map(of_module).collect())
}

fn unmet_needs(report: &Report) -> String {
    let row = |UnmetNeed { cause, is_left_out }: &UnmetNeed| {
        let fate = if *is_left_out { "; the new tests were verified without that fixture" } else { "" };
        let place = cause.place.as_ref().map(ToString::to_string).unwrap_or_default();
        [place, with_remedy(&cause.what, cause.allow.as_ref()) + fate]
    };
    section("Cannot run in the sandbox:", report.unmet_needs.iter().map(row))
}

fn with_remedy(reason: &str, allow: Option<&String>) -> String {
    allow.map_or(reason.to_owned(), |entry| format!("{reason} (sandbox.allow: {entry:?})"))
}

fn is_python(path: &RepoPath) -> bool {
    Language::of(path) == Language::Python
}

pub(crate) fn interpreter(environment: &Environment) -> String {
    format!("Python {}.{} ({})", environment.version.0, environment.version.1, environment.origin)
}

pub(crate) fn sandbox(confinement: Confinement) -> &'static str {
    match (confinement.writes, confinement.network) {
        (true, true) => "writes and network blocked",
        (true, false) => "writes blocked, network not",
        (false, true) => "network blocked, writes only inside Python",
        (false, false) => "only inside Python",
    }
}

fn header(root: &Path, report: &Report) -> String {
    let modules = || report.modules.iter().map(|report| &report.module);
    let members: BTreeSet<_> = modules().map(|module| &module.member).collect();
    let layout = match members.len() {
        1 if modules().all(|module| !is_python(&module.path)) => count(report.modules.len(), "file"),
        0 | 1 if modules().any(|module| module.root.name() == "src") => "src layout".to_owned(),
        0 | 1 => "flat layout".to_owned(),
        projects => count(projects, "project"),
    };
    let pythons: BTreeSet<String> =
        report.environments.iter().map(|(_, environment)| interpreter(environment)).collect();
    let name = root.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let sandbox = (!report.environments.is_empty()).then(|| format!("sandbox: {}", sandbox(report.confinement)));
    Vec::from_iter([name, layout].into_iter().chain(pythons).chain(sandbox)).join(" · ") + "\n"
}

fn modules(report: &Report) -> String {
    let is_listed = |module: &&ModuleReport| {
        module.error().is_none()
            && (report.modules.len() == 1
                || !matches!(module.outcome, ModuleOutcome::NothingToAdd(SkipReason::NoLogic)))
    };
    let listed: Vec<&ModuleReport> = report.modules.iter().filter(is_listed).collect();
    if listed.is_empty() {
        return String::new();
    }
    if report.standing == Standing::Unverified {
        return table("", listed.iter().map(|module| [module.module.import.clone(), skeleton(module)]));
    }
    let heading = ["module", "branches", "mutants killed", "tests", ""].map(str::to_owned);
    let is_uncounted = |module: &&ModuleReport| {
        matches!(module.outcome, ModuleOutcome::Written(_) | ModuleOutcome::NothingToAdd(SkipReason::NotMeasured))
            && module.mutants.is_none()
            && module.before.as_ref().is_some_and(|before| before.percent() > 0.0)
    };
    let footnote = if listed.iter().any(is_uncounted) { UNCOUNTED } else { "" };
    table("", [heading].into_iter().chain(listed.into_iter().map(row))) + footnote
}

fn skeleton(module: &ModuleReport) -> String {
    match &module.outcome {
        ModuleOutcome::Written(written) if module.contribution.is_some() => {
            format!("{} ({}, unverified)", written.file, count(written.tests, "test"))
        }
        ModuleOutcome::Written(written) => format!("{} ({} to write)", written.file, count(written.tests, "test")),
        ModuleOutcome::NothingToAdd(reason) => reason.to_string(),
        ModuleOutcome::Failed(error) => error.to_string(),
    }
}

fn row(module: &ModuleReport) -> [String; 5] {
    // Rounded down, so that 100 means all.
    let percent = |coverage: &FileCoverage| coverage.percent().floor();
    let branches = match (module.before.as_ref().map(percent), module.after.as_ref().map(percent)) {
        (before, Some(after)) => format!("{:>3} → {after:>3}%", before.unwrap_or(0.0)),
        (Some(before), None) => format!("{before:>9}%"),
        (None, None) => "-".to_owned(),
    };
    let mutants = module.mutants.map_or("-".to_owned(), |mutants| format!("{}/{}", mutants.covered, mutants.total));
    let (tests, notes) = match &module.outcome {
        ModuleOutcome::Written(written) => (written.tests, written.notes.join(", ")),
        _ => (0, skeleton(module)),
    };
    [module.module.import.clone(), branches, mutants, tests.to_string(), notes]
}

pub(crate) fn already_failing(tests: &[String]) -> String {
    let rows = first_few(tests.iter(), MAX_LISTED).into_iter().map(|test| [test, String::new()]);
    section("Already failing in the sandboxed copy, and left alone:", rows)
}

/// One line for each cause. Those that share a hint share its line.
fn failures(modules: &[ModuleReport]) -> String {
    let mut causes = by_cause(modules.iter().filter_map(|module| Some((module.error()?, &module.module.path))));
    causes.sort_by_cached_key(|(error, _)| error.hint());
    let lines =
        causes.iter().map(|(error, paths)| (error.hint(), format!("  {}: {error}\n", listed(paths, MAX_IN_A_LINE))));
    let groups = by_cause(lines).into_iter().map(|(hint, lines)| format!("{}    hint: {hint}\n", lines.concat()));
    titled("No tests for:", groups.collect())
}

/// For a run that wrote nothing, and in which no module failed.
fn why_nothing_was_added(modules: &[ModuleReport]) -> String {
    let is_idle =
        |module: &ModuleReport, idle| matches!(module.outcome, ModuleOutcome::NothingToAdd(why) if why == idle);
    let is_searched =
        |module: &&ModuleReport| is_idle(module, SkipReason::NothingLeft) || is_idle(module, SkipReason::NotMeasured);
    let searched = || modules.iter().filter(is_searched);
    let coverage = || searched().filter_map(|module| module.before.as_ref());
    let surviving = searched().filter_map(|module| module.mutants).map(|mutants| mutants.total - mutants.covered);
    let missing_lines = |in_python: bool| {
        let modules = searched().filter(|report| is_python(&report.module.path) == in_python);
        modules.filter_map(|report| report.before.as_ref()).map(|file| file.missing_lines.len()).sum()
    };
    let left = [
        (missing_lines(true), "uncovered line", "uncovered lines"),
        // Outside Python, a probe stands for a whole block.
        (missing_lines(false), "uncovered block", "uncovered blocks"),
        (coverage().map(|file| file.missing_branches.len()).sum(), "uncovered branch", "uncovered branches"),
        (surviving.sum(), "surviving mutant", "surviving mutants"),
    ];
    let words = |(number, one, many): (usize, &str, &str)| format!("{number} {}", if number == 1 { one } else { many });
    let left = Vec::from_iter(left.into_iter().filter(|(number, ..)| *number > 0).map(words));
    let rejected: usize = searched().map(|module| module.rejections.len()).sum();
    let is_done = |module: &ModuleReport| {
        is_idle(module, SkipReason::NoLogic) || is_idle(module, SkipReason::NothingLeft) && module.mutants.is_some()
    };
    let mut text = match modules {
        [] => return "Nothing left to add: no function or class is among the changes, or in this shard.".to_owned(),
        _ if !left.is_empty() => format!("No test was added. What is left: {}.", left.join(", ")),
        _ if rejected == 0 && modules.iter().all(is_done) => "Nothing left to add.".to_owned(),
        _ => "No test was added.".to_owned(),
    };
    text.extend((rejected > 0).then(|| format!(" The gates rejected {}; -v shows why.", count(rejected, "test"))));
    text
}

fn conclusion(report: &Report, target: Option<f64>) -> String {
    let (delivery, seconds) = (&report.delivery, report.elapsed.as_secs_f64().ceil());
    let advice = match report.standing {
        Standing::Unverified if report.assistance.is_some() => {
            "They are unverified, since nothing was run: `testcraft verify` judges them."
        }
        Standing::Verified | Standing::Reproduces => "They record today's behaviour: read the expected values.",
        Standing::Unverified => "They are unverified skeletons, skipped until you fill them in.",
    };
    let applied =
        delivery.applied.iter().map(|(_, patch)| format!("Wrote {} in {seconds} s. {advice}", patch.in_words()));
    let previewed = delivery.previewed.iter().filter(|patch| !patch.is_empty()).map(would_write);
    let mut lines = Vec::from_iter(applied.chain(previewed));
    lines.extend(delivery.pending.iter().map(|(id, patch)| pending(*id, patch)));
    if lines.is_empty() {
        lines.push(match report.modules.iter().any(|module| module.error().is_some()) {
            true => "Nothing was written.".to_owned(),
            false => why_nothing_was_added(&report.modules),
        });
    }
    lines.extend(report.other_runner.iter().map(|file| {
        format!("note: {file} runs unittest, which finds none of these tests; pytest runs them, and yours too.")
    }));
    let missed = target.filter(|percent| !meets_target(&report.modules, *percent));
    lines.extend(missed.map(|percent| format!("Not every module reaches the target of {percent}%.")));
    lines.join("\n") + "\n"
}

pub(crate) fn would_write(patch: &Patch) -> String {
    format!("Would write {}. Nothing was changed.", patch.in_words())
}

pub(crate) fn pending(id: SessionId, patch: &Patch) -> String {
    format!("A change to {} is pending.\n{}", patch.in_words(), how_to_apply(id))
}

pub(crate) fn how_to_apply(id: SessionId) -> String {
    format!("hint: go through it in `testcraft review`, or apply it with `testcraft resume {id} --yes`")
}
