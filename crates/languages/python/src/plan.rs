//! `plan`: lists the tests to write, in words that a person can edit.

use std::time::{Duration, Instant};

use serde_json::Value;
use testcraft_application::{AskError, Error, Guidance, Selection};
use testcraft_domain::{Assistance, DefinitionKind, RepoPath, Step, TestPlan};
use testcraft_parser::python::tail;

use crate::context::{Context, likely_test_folder};
use crate::prompt::{PromptFeedback, Prompter, Question};
use crate::source_cache::SourceCache;
use crate::subjects::SourceModule;
use crate::{PythonPorts, subjects};

/// A test plan, and how it was made.
pub struct Planned {
    pub plan: TestPlan,
    pub assistance: Option<Assistance>,
    /// Why the plan was derived from the source although a model or an agent was asked.
    pub problem: Option<String>,
    /// The file in which the plan awaits review, if it was left pending.
    pub kept: Option<RepoPath>,
}

pub fn plan(
    ports: &PythonPorts,
    selection: &Selection,
    guidance: &Guidance,
    budget: Duration,
    keeps: bool,
) -> Result<Planned, Error> {
    let index = subjects::python_index(ports, "plan", &selection.paths())?;
    let subject = subjects::only_subject(&index, ports, selection)?;
    let cache = SourceCache::new(ports, &index, &guidance.secrets);
    let folder = likely_test_folder(&cache, &subject.module, selection);
    let mut context = Context::gather(&cache, &subject.module, &subject.names(), &folder, guidance)?;
    let (llm, target) = (Prompter::new(&cache, guidance)?, subject.as_argument());
    let (plan, problem) = match &llm {
        None => (from_source(&cache, &context, target), None),
        Some(llm) => ask(llm, &mut context, &mut PromptFeedback::default(), target, Instant::now() + budget).map_err(
            |error| match error {
                AskError::LlmError(error) => Error::Unanswered(error),
                AskError::Fatal(error) => error,
            },
        )?,
    };
    let kept = keeps.then(|| keep(&cache, &subject, &plan)).transpose()?;
    Ok(Planned { plan, assistance: llm.as_ref().map(|llm| llm.assistance()), problem, kept })
}

/// Stores the plan for review, and returns its path.
pub(crate) fn keep(cache: &SourceCache, subject: &SourceModule, plan: &TestPlan) -> Result<RepoPath, Error> {
    let text = cache.secrets().redact(&serde_json::to_string_pretty(plan).map_err(std::io::Error::from)?) + "\n";
    cache.ports.workspace.keep(&TestPlan::folder().child(&format!("{}.json", subject.record_name())), &text, false)
}

/// Asks for a plan, and asks again if the model needs more definitions or its answer has no plan. If no answer has one,
/// it returns a plan derived from the source, together with the problem.
pub(crate) fn ask(
    llm: &Prompter,
    context: &mut Context,
    feedback: &mut PromptFeedback,
    target: String,
    deadline: Instant,
) -> Result<(TestPlan, Option<String>), AskError> {
    let (mut best, mut asked_for) = (None, Vec::new());
    for _ in 0..=llm.guidance.max_replans {
        let reply = llm.ask(Question { step: Step::Plan, context, feedback, temperature: None, deadline })?;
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
        feedback.problem = if missing.is_empty() { reply.problem("JSON object with a plan") } else { String::new() };
        feedback.unknown_symbols.extend(unknown);
        asked_for.extend(missing);
        if is_plan && !has_learnt {
            break;
        }
    }
    let problem = Some(std::mem::take(&mut feedback.problem)).filter(|problem| !problem.is_empty());
    Ok(match best {
        Some(mut plan) => {
            plan.missing_symbols = asked_for;
            (plan, None)
        }
        None => (from_source(llm.cache, context, target), problem.or(Some("it only asked for definitions".into()))),
    })
}

/// Plans a test for each public function, and one for each of its branches.
fn from_source(cache: &SourceCache, context: &Context, target: String) -> TestPlan {
    let focal = context.focal.iter().map(|found| &found.symbol);
    let symbols = focal.flat_map(|symbol| context.file.facts.members(Some(&symbol.name)).chain([symbol]));
    let is_public = |name: &str| context.focal.len() == 1 || !name.starts_with('_') || name == "__init__";
    let mut steps = Vec::new();
    for function in symbols.filter(|symbol| symbol.kind == DefinitionKind::Func && is_public(tail(&symbol.name))) {
        let name = &function.name;
        steps.push(format!("{name}: an ordinary call, and its exact result or effect"));
        let lines = function.statements.iter().flat_map(|statement| statement.source.lines()).map(str::trim);
        for (keyword, rest) in lines.filter_map(|line| line.strip_suffix(':')?.split_once(' ')) {
            steps.push(match keyword {
                "if" | "elif" => format!("{name}: when `{rest}` holds, and when it only just does not"),
                "except" => format!("{name}: when it meets `{rest}`"),
                "case" => format!("{name}: the case `{rest}`"),
                _ => continue,
            });
        }
    }
    of_steps(cache, context, target, &steps)
}

pub(crate) fn of_steps(cache: &SourceCache, context: &Context, target: String, steps: &[String]) -> TestPlan {
    let steps = steps.iter().map(|step| Value::String(cache.secrets().redact(step))).collect();
    TestPlan::new(target, context.bare.import_map.target_import.clone(), steps)
}
