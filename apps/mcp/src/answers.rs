//! Each flow's report, cut to what an agent needs for its next step. Its context is small, so lists are bounded.

use serde_json::{Value, json};
use testcraft::{Change, ChangeState, Gates, Missed, ModuleGaps, Modules, Repairs, Report, Status, Test, Verdicts};

const MAX_GAPS: usize = 30;
const MAX_ITEMS: usize = 20;
const MAX_TESTS_OF_A_MUTANT: usize = 2;
const LONGEST_DIFF: usize = 8000;
const LONGEST_TEXT: usize = 300;

pub(crate) fn gaps(report: &Report<Missed>, offset: usize) -> Value {
    let Missed { modules, failing, unknown_ids, .. } = &report.details;
    let all = Vec::from_iter(modules.iter().flat_map(gaps_of));
    let shown = Vec::from_iter(all.iter().skip(offset).take(MAX_GAPS));
    let of_kind = |is_survivor| Vec::from_iter(shown.iter().filter(|gap| gap.get("id").is_some() == is_survivor));
    let sum = |count: fn(&ModuleGaps) -> usize| modules.iter().map(count).sum::<usize>();
    let problems =
        modules.iter().filter_map(|module| Some(format!("{}: {}", module.path.display(), module.problem.as_ref()?)));
    let next = offset.saturating_add(MAX_GAPS);
    compact(json!({
        "complete": report.status == Status::Done,
        "modules": modules.len(),
        "mutants": {
            "killed": sum(|module| module.mutants.killed),
            "survived": sum(|module| module.mutants.survived),
            "in_uncovered_code": sum(|module| module.mutants.uncovered),
            "equivalent": sum(|module| module.mutants.equivalent),
            "not_measured": sum(|module| module.mutants.not_measured),
        },
        "survivors": of_kind(true),
        "uncovered": of_kind(false),
        "more": (all.len() > next).then(|| format!("{} more; name fewer paths, or pass offset {next}", all.len() - next)),
        "failing_tests": few(failing.iter().map(test)),
        "problems": few(problems.map(Value::from)),
        "unknown_ids": unknown_ids,
    }))
}

/// In the order of the source.
fn gaps_of(module: &ModuleGaps) -> Vec<Value> {
    let path = module.path.display();
    let survivors = module.survivors.iter().map(|survivor| {
        let tests = survivor.reached_by.iter().map(|id| Value::from(short(id)));
        let gap = json!({
            "id": survivor.id,
            "at": format!("{path}:{}", survivor.line),
            "before": survivor.before,
            "after": survivor.after,
            "reached_by": first(tests, MAX_TESTS_OF_A_MUTANT),
            "example": survivor.example,
        });
        (survivor.line, compact(gap))
    });
    let uncovered = module.uncovered.iter().map(|gap| {
        let (first, last) = gap.lines.clone().into_inner();
        let lines = if first == last { first.to_string() } else { format!("{first}-{last}") };
        (first, format!("{path}:{lines} {}", gap.branch.as_deref().unwrap_or("never runs")).into())
    });
    let mut all = Vec::from_iter(uncovered.chain(survivors));
    all.sort_by_key(|(line, _)| *line);
    all.into_iter().map(|(_, gap)| gap).collect()
}

pub(crate) fn verify(report: &Report<Verdicts>) -> Value {
    let document = document(report);
    let (accepted, mut others): (Vec<&Value>, Vec<&Value>) =
        items(&document["tests"]).partition(|test| test["accepted"] == true);
    others.sort_by_key(|test| test["verdict"] != "unsound");
    let described = |test: &Value| json!({ "id": short(text(&test["id"])), "verdict": test["verdict"], "reasons": test["reasons"] });
    compact(json!({
        "passed": report.status == Status::Done,
        "accepted": accepted.len(),
        "not_accepted": few(others.into_iter().map(described)),
    }))
}

pub(crate) fn generate(report: &Report<Modules>) -> Value {
    let document = document(report);
    let (with_news, idle): (Vec<&Value>, Vec<&Value>) =
        items(&document["modules"]).partition(|module| module["outcome"] != "nothing_to_add");
    let module = |module: &Value| {
        compact(json!({
            "path": module["path"],
            "test_file": module["test_file"],
            "tests": module["tests"],
            "branches": module["after"]["branches"],
            "mutants": module["faults"].as_object().map(|faults| json!({ "killed": faults["caught"], "total": faults["total"] })),
            "problem": module["problem"],
            "suspected_bugs": few(items(&module["suspected_bugs"]).cloned()),
        }))
    };
    compact(json!({
        "passed": report.status == Status::Done,
        "modules": few(with_news.into_iter().map(module)),
        "modules_with_nothing_to_add": idle.len(),
        "changes": Vec::from_iter(report.changes.iter().map(change)),
    }))
}

pub(crate) fn fix(report: &Report<Repairs>) -> Value {
    let Repairs { explanations, is_only_plausible, passing, unfixed, .. } = &report.details;
    compact(json!({
        "passed": report.status == Status::Done,
        "passing_with_repairs": passing,
        "repairs": few(explanations.iter().map(|line| Value::from(short(line)))),
        "has_a_guess": is_only_plausible,
        "unfixed": few(unfixed.iter().map(test)),
        "changes": Vec::from_iter(report.changes.iter().map(change)),
    }))
}

pub(crate) fn qa(report: &Report<Gates>) -> Value {
    let document = document(report);
    let gate = |gate: &Value| {
        let [name, scope, status, reason] = ["gate", "scope", "status", "reason"].map(|field| text(&gate[field]));
        Value::from(short(&format!("{name} of {scope}: {}, {reason}", status.replace('_', " "))))
    };
    let failures = items(&document["projects"]).flat_map(|project| items(&project["failures"]));
    let failure = |test: &Value| json!({ "id": short(text(&test["id"])), "reasons": [short(text(&test["message"]))] });
    let gated = if document["changed"].is_null() { &document["coverage"] } else { &document["changed"] };
    let files = gated["files"].as_object().into_iter().flatten().filter(|(_, file)| file["uncovered"] != "");
    compact(json!({
        "passed": document["passed"],
        "gates": Vec::from_iter(items(&document["gates"]).map(gate)),
        "failing_tests": few(failures.map(failure)),
        "flaky_tests": few(items(&document["flaky"]).map(|test| test["id"].clone())),
        "uncovered": few(files.map(|(path, file)| Value::from(short(&format!("{path}: {}", text(&file["uncovered"])))))),
        "survivors": few(items(&document["mutants"]["survivors"]).cloned()),
    }))
}

fn change(change: &Change) -> Value {
    let (session, end) = (change.session.map(|id| id.0), change.diff.floor_char_boundary(LONGEST_DIFF));
    let is_pending = change.state == ChangeState::Pending;
    compact(json!({
        "session": session,
        "state": format!("{:?}", change.state).to_lowercase(),
        "standing": format!("{:?}", change.standing).to_lowercase(),
        "files": change.files,
        "diff": &change.diff[..end],
        "diff_is_cut": (end < change.diff.len()).then_some(true),
        "to_write_it": session.filter(|_| is_pending).map(|id| format!("the user runs `testcraft review` or `testcraft resume {id}`")),
    }))
}

fn test(test: &Test) -> Value {
    json!({ "id": short(&test.id), "reasons": Vec::from_iter(test.reasons.iter().map(|reason| short(reason))) })
}

fn document<Details>(report: &Report<Details>) -> Value {
    serde_json::from_str(&report.json).unwrap_or_default()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn few(items: impl Iterator<Item = Value>) -> Vec<Value> {
    first(items, MAX_ITEMS)
}

fn first(mut items: impl Iterator<Item = Value>, most: usize) -> Vec<Value> {
    let mut shown = Vec::from_iter(items.by_ref().take(most));
    shown.extend(Some(items.count()).filter(|more| *more > 0).map(|more| format!("and {more} more").into()));
    shown
}

fn short(text: &str) -> String {
    let end = text.floor_char_boundary(LONGEST_TEXT);
    format!("{}{}", &text[..end], if end < text.len() { "…" } else { "" })
}

/// Leaves out the fields that say nothing.
fn compact(mut object: Value) -> Value {
    let says_nothing = |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty);
    object.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !says_nothing(value)));
    object
}
