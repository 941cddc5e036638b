//! The text about models and agents, and that of `plan` and `manual-fix`.

use testcraft::internal::{Planned, ReproducedBugs, unified_diff};
use testcraft_domain::{Assistance, Contribution, ModuleReport, Report, TestPlan, count};

use crate::layout::{section, table};
use crate::summary::{pending, would_write};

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
    let rounds = &contribution.rounds;
    let proposed = count(rounds.iter().map(|round| round.proposed).sum(), "test");
    let accepted: usize = rounds.iter().map(|round| round.accepted).sum();
    let result = match rounds.iter().any(|round| round.percent.is_some()) {
        true => format!("{accepted} of {proposed} accepted in {}", count(rounds.len(), "round")),
        false => format!("{proposed} proposed"),
    };
    [module.module.import.clone(), result, contribution.ending.clone().unwrap_or_default()]
}

pub(crate) fn cost(Assistance { author, requests, usage, error }: &Assistance) -> String {
    let stopped = error.as_ref().map(|error| format!("  Stopped: {error}\n    hint: {}\n", error.hint()));
    if *requests == 0 && stopped.is_none() {
        return format!("{author} was not asked.\n");
    }
    let tokens = format!("{} tokens in, {} out", usage.input_tokens, usage.output_tokens);
    format!("{author}: {}, {tokens}\n{}", count(*requests, "request"), stopped.unwrap_or_default())
}

pub(crate) fn plan_to_approve(plan: &TestPlan) -> String {
    let steps: String = (1..).zip(plan.steps()).map(|(number, step)| format!("{number:>3}. {step}\n")).collect();
    let target = plan.target.as_deref().unwrap_or_default();
    format!("Test plan for {target}:\n{steps}Spend tokens on writing these tests?")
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
    let tests = count(planned.plan.steps().len(), "test");
    format!("A plan of {tests} is pending in {path}.\nhint: edit or accept it in `testcraft review`\n")
}

pub(crate) fn shown(shown: &ReproducedBugs) -> String {
    let mut text = match (&shown.delivery.previewed, &shown.delivery.applied) {
        (Some(patch), _) => format!("{}\n{}\n", unified_diff(patch), would_write(patch)),
        (_, applied) => {
            let notes = shown.bugs.iter().map(|(_, note)| format!("{note}\n"));
            let written = applied.iter().flat_map(|(_, patch)| patch.paths()).map(|path| format!("Wrote {path}\n"));
            let pending = shown.delivery.pending.iter().map(|(id, patch)| pending(*id, patch) + "\n");
            notes.chain(written).collect::<String>()
                + "Each test fails until its bug is fixed. The source was not changed.\n"
                + &pending.collect::<String>()
        }
    };
    text.extend(shown.assistance.as_ref().map(cost));
    text
}
