//! `plan`: which tests to write, in words that a person can edit.

use std::time::{Duration, Instant};

use serde_json::Value;
use testcraft_domain::{Assistance, DefinitionKind, RepoPath, Step, TestPlan};

use crate::context::{Context, SourceCache, likely_test_folder};
use crate::counsel::{LlmSession, PromptFeedback, Question};
use crate::facts::tail;
use crate::survey::{ProjectIndex, Subject};
use crate::{AskError, Error, Guidance, Ports, Selection};

pub struct Planned {
    pub plan: TestPlan,
    pub assistance: Option<Assistance>,
    /// Why the plan was read off the source, though there was somebody to ask.
    pub problem: Option<String>,
    /// Where it awaits its review, if it was to be left pending.
    pub kept: Option<RepoPath>,
}

pub fn plan(
    ports: &Ports,
    selection: &Selection,
    guidance: &Guidance,
    budget: Duration,
    keeps: bool,
) -> Result<Planned, Error> {
    let survey = ProjectIndex::take(ports)?;
    survey.expect_python("plan", &selection.paths())?;
    let subject = survey.only_subject(ports, selection)?;
    let library = SourceCache::new(ports, &survey, &guidance.secrets);
    let folder = likely_test_folder(&library, &subject.module, selection);
    let mut context = Context::gather(&library, &subject.module, &subject.names(), &folder, guidance)?;
    let (counsel, target) = (LlmSession::new(&library, guidance)?, subject.as_argument());
    let (plan, problem) = match &counsel {
        None => (from_source(&library, &context, target), None),
        Some(counsel) => ask(counsel, &mut context, &mut PromptFeedback::default(), target, Instant::now() + budget)
            .map_err(|error| match error {
                AskError::LlmError(trouble) => Error::Unanswered(trouble),
                AskError::Fatal(error) => error,
            })?,
    };
    let kept = keeps.then(|| keep(&library, &subject, &plan)).transpose()?;
    Ok(Planned { plan, assistance: counsel.as_ref().map(LlmSession::assistance), problem, kept })
}

/// Where plans await their review, within the state folder.
pub(crate) fn folder() -> RepoPath {
    RepoPath::root().child("plans")
}

/// Leaves the plan for a review, and says where.
pub(crate) fn keep(library: &SourceCache, subject: &Subject, plan: &TestPlan) -> Result<RepoPath, Error> {
    let text = library.secrets().redact(&serde_json::to_string_pretty(plan).map_err(std::io::Error::from)?) + "\n";
    library.ports.workspace.keep(&folder().child(&format!("{}.json", subject.record_name())), &text, false)
}

/// Asks again when definitions are missing or the answer is no plan. If no answer ever is one, the source gives
/// the plan, and the problem comes with it.
pub(crate) fn ask(
    counsel: &LlmSession,
    context: &mut Context,
    briefing: &mut PromptFeedback,
    target: String,
    deadline: Instant,
) -> Result<(TestPlan, Option<String>), AskError> {
    let (mut best, mut asked_for) = (None, Vec::new());
    for _ in 0..=counsel.guidance.max_replans {
        let reply = counsel.ask(Question { step: Step::Plan, context, briefing, temperature: None, deadline })?;
        let items = reply.object_with(&["plan"]).and_then(|mut object| object.remove("plan"));
        let items = items.map(|items| if let Value::Array(items) = items { items } else { vec![items] });
        let import_line = context.bare.import_map.target_import.clone();
        let plan = TestPlan::new(target.clone(), import_line, items.unwrap_or_default());
        let is_plan = !plan.steps().is_empty();
        best = is_plan.then_some(plan).or(best);
        let mut missing = reply.missing_symbols();
        missing.retain(|name| !asked_for.contains(name));
        let unknown = context.resolve(&missing);
        let has_learnt = unknown.len() < missing.len();
        briefing.problem = if missing.is_empty() { reply.problem("JSON object with a plan") } else { String::new() };
        briefing.unknown_symbols.extend(unknown);
        asked_for.extend(missing);
        if is_plan && !has_learnt {
            break;
        }
    }
    let problem = Some(std::mem::take(&mut briefing.problem)).filter(|problem| !problem.is_empty());
    Ok(match best {
        Some(mut plan) => {
            plan.missing_symbols = asked_for;
            (plan, None)
        }
        None => {
            (from_source(counsel.library, context, target), problem.or(Some("it only asked for definitions".into())))
        }
    })
}

/// A test for each public function, and one for each way through it.
fn from_source(library: &SourceCache, context: &Context, target: String) -> TestPlan {
    let symbols =
        context.focal.iter().flat_map(|own| context.file.facts.members(Some(&own.symbol.name)).chain([&own.symbol]));
    let is_public = |name: &str| context.focal.len() == 1 || !name.starts_with('_') || name == "__init__";
    let mut steps = Vec::new();
    for function in symbols.filter(|own| own.kind == DefinitionKind::Func && is_public(tail(&own.name))) {
        steps.push(format!("{}: an ordinary call, and its exact result or effect", function.name));
        let lines = function.statements.iter().flat_map(|statement| statement.source.lines()).map(str::trim);
        for (keyword, rest) in lines.filter_map(|line| line.strip_suffix(':')?.split_once(' ')) {
            steps.extend(match keyword {
                "if" | "elif" => {
                    Some(format!("{}: when `{rest}` holds, and when it only just does not", function.name))
                }
                "except" => Some(format!("{}: when it meets `{rest}`", function.name)),
                "case" => Some(format!("{}: the case `{rest}`", function.name)),
                _ => None,
            });
        }
    }
    let steps = steps.iter().map(|step| Value::String(library.secrets().redact(step))).collect();
    TestPlan::new(target, context.bare.import_map.target_import.clone(), steps)
}
