//! The text about models and agents, and that of `plan` and `manual-fix`.

use testcraft::internal::{Planned, ReproducedBugs, unified_diff};
use testcraft_domain::{Assistance, Contribution, ModuleReport, Report, TestPlan, count};

use crate::summary::{pending, section, table};

/// What was asked for each module and what came of it, then what it all cost.
pub(crate) fn contributions(report: &Report) -> String {
    let asked = || report.modules.iter().filter_map(|module| Some((module, module.contribution.as_ref()?)));
    let pending = asked().filter_map(|(module, contribution)| {
        let hint = format!(
            "read it in `testcraft review`, or run `testcraft generate --plan {}` with the same model",
            contribution.pending_plan.as_ref()?
        );
        Some([module.module.import.clone(), hint])
    });
    let bugs = asked().flat_map(|(_, contribution)| &contribution.held_bugs).map(|(title, session, _)| {
        let hint =
            session.map(|id| format!("see `testcraft sessions show {id}`; `testcraft resume {id} --yes` writes it"));
        [title.clone(), hint.unwrap_or_default()]
    });
    let ignored =
        asked().flat_map(|(_, contribution)| &contribution.ignored).map(|path| [path.to_string(), String::new()]);
    let Some(assistance) = &report.assistance else { return String::new() };
    let rounds = asked()
        .filter(|(_, contribution)| !contribution.rounds.is_empty())
        .map(|(module, contribution)| rounds(module, contribution));
    [
        cost(assistance) + &table("  ", rounds),
        section("Plans that await approval (--yes approves them in advance):", pending),
        section("The code looks wrong; a failing test and a BUG NOTE are pending for each:", bugs),
        section("The agent also changed these in its copy, which was not taken:", ignored),
    ]
    .concat()
}

fn rounds(module: &ModuleReport, contribution: &Contribution) -> [String; 3] {
    let (proposed, accepted) =
        contribution.rounds.iter().fold((0, 0), |sum, round| (sum.0 + round.proposed, sum.1 + round.accepted));
    let result = match contribution.rounds.iter().any(|round| round.percent.is_some()) {
        true => format!(
            "{accepted} of {} accepted in {}",
            count(proposed, "test"),
            count(contribution.rounds.len(), "round")
        ),
        false => format!("{} proposed", count(proposed, "test")),
    };
    [module.module.import.clone(), result, contribution.ending.clone().unwrap_or_default()]
}

pub(crate) fn cost(Assistance { author, requests, usage, error }: &Assistance) -> String {
    let stopped = error.as_ref().map(|error| format!("  Stopped: {error}\n    hint: {}\n", error.hint()));
    match (requests, &stopped) {
        (0, None) => format!("{author} was not asked.\n"),
        _ => format!(
            "{author}: {}, {} tokens in, {} out\n{}",
            count(*requests, "request"),
            usage.input_tokens,
            usage.output_tokens,
            stopped.unwrap_or_default()
        ),
    }
}

pub(crate) fn plan_to_approve(plan: &TestPlan) -> String {
    let steps: String = (1..).zip(plan.steps()).map(|(number, step)| format!("{number:>3}. {step}\n")).collect();
    format!(
        "Test plan for {}:\n{steps}Spend tokens on writing these tests?",
        plan.target.as_deref().unwrap_or_default()
    )
}

/// What follows a plan, on stderr, so that the plan can be sent to a file.
pub(crate) fn after_plan(planned: &Planned) -> String {
    let origin = match (&planned.assistance, &planned.problem) {
        (Some(assistance), None) => cost(assistance),
        (Some(assistance), Some(problem)) => {
            format!("{}No answer was a plan ({problem}), so this one is read off the source.\n", cost(assistance))
        }
        (None, _) => "This plan is read off the source; with --model or --agent, they write it.\n".to_owned(),
    };
    let next = "Next: save it with `> plan.json`, edit it, and run `testcraft generate --plan plan.json` with --model or --agent.";
    origin + if planned.kept.is_some() { "" } else { next }
}

pub(crate) fn kept_plan(planned: &Planned, path: &str) -> String {
    format!(
        "A plan of {} is pending in {path}.\nhint: edit or accept it in `testcraft review`\n",
        count(planned.plan.steps().len(), "test")
    )
}

pub(crate) fn shown(shown: &ReproducedBugs) -> String {
    let mut text = match (&shown.delivery.previewed, &shown.delivery.applied) {
        (Some(patch), _) => {
            format!("{}\nWould write {}. Nothing was changed.\n", unified_diff(patch), patch.in_words())
        }
        (_, applied) => {
            let notes = shown.bugs.iter().map(|(_, note)| format!("{note}\n"));
            let written = applied.iter().flat_map(|(_, patch)| patch.paths()).map(|path| format!("Wrote {path}\n"));
            let pending = shown.delivery.pending.iter().map(|(id, patch)| pending(*id, patch) + "\n");
            notes.chain(written).collect::<String>()
                + "Each test fails until its bug is mended. The source was not changed.\n"
                + &pending.collect::<String>()
        }
    };
    text.extend(shown.assistance.as_ref().map(cost));
    text
}
